// What is shown. It lives in the address, which names commits by id so that a link outlasts a rebuilt page.

const ID_LENGTH = 12;
const FEWEST_COMMITS = 5;
const EVERYTHING = { filter: "", eventful: false, last: 0, zoom: null, item: null, at: null };
const itemsByKey = new Map();
// `item` is the row or chart in use, and `at` is its selected commit.
let view = EVERYTHING;

function register(item, kind) {
  item.key = `${kind}:${labelOf(item)}`;
  // A metric whose unit changed has two charts of one name.
  while (itemsByKey.has(item.key)) item.key += "'";
  itemsByKey.set(item.key, item);
}

const firstShown = () => view.zoom?.[0] ?? (view.last ? Math.max(0, commits.length - view.last) : 0);
const lastShown = () => view.zoom?.[1] ?? NEWEST;
const countShown = () => lastShown() + 1 - firstShown();
const isShown = (at) => firstShown() <= at && at <= lastShown();
const overlapsShown = ({ first, last }) => first <= lastShown() && last >= firstShown();
const selectedIn = (item) => (view.item === item && view.at !== null && isShown(view.at) ? view.at : null);

function addressOf({ filter, eventful, last, zoom, item, at }) {
  const id = (index) => commits[index]?.id.slice(0, ID_LENGTH);
  const range = { last, from: id(zoom?.[0]), to: id(zoom?.[1]) };
  const fields = { filter, only: eventful && "changes", ...range, show: item?.key, at: id(at) };
  return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
}

// Gives the view, and what the address names that this page does not hold.
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const missing = [];
  const commit = (name) => {
    const id = fields.get(name)?.trim().toLowerCase();
    const at = id ? commits.findIndex((one) => one.id.toLowerCase().startsWith(id)) : -1;
    if (id && at < 0) missing.push(`commit ${id}`);
    return at < 0 ? null : at;
  };
  const ends = [commit("from") ?? 0, commit("to") ?? NEWEST].sort((one, other) => one - other);
  const item = itemsByKey.get(fields.get("show")) ?? null;
  if (fields.get("show") && !item) missing.push(fields.get("show").replace(/^\w+:/, ""));
  const at = item && commit("at");
  const last = clamp(parseInt(fields.get("last"), 10) || 0, 0, 1e9);
  const found = {
    filter: fields.get("filter") ?? "",
    eventful: fields.has("only"),
    // Commits that were recorded since the link was sent must not push its point out of view.
    last: last && at !== null ? Math.max(last, commits.length - at) : last,
    zoom: ends[0] > 0 || ends[1] < NEWEST ? ends : null,
    item,
    at,
  };
  return { found, missing: unique(missing) };
}

// A new entry is a step that Back undoes.
function writeAddress(isNewEntry) {
  const address = addressOf(view);
  if (address !== (location.hash || "#"))
    history[isNewEntry ? "pushState" : "replaceState"](null, "", address);
}

// Sections above may grow or shrink, and the track in use must stay under the pointer.
function keepingInPlace(item, act) {
  const before = item?.track.getBoundingClientRect();
  act();
  if (before?.height && before.bottom > 0 && before.top < innerHeight && !item.node.hidden) {
    scrollBy(0, item.track.getBoundingClientRect().top - before.top);
  }
}

function change(fields, isNewEntry = true) {
  view = { ...view, ...fields };
  writeAddress(isNewEntry);
  find("#notice").hidden = true;
  keepingInPlace(view.item, render);
}

function zoomTo(first, count, item = view.item) {
  count = clamp(Math.round(count), Math.min(FEWEST_COMMITS, commits.length), commits.length);
  first = clamp(Math.round(first), 0, commits.length - count);
  const at = item === view.item && view.at >= first && view.at < first + count ? view.at : null;
  change({ last: 0, zoom: count < commits.length ? [first, first + count - 1] : null, item, at });
}

// It closes in on the selected commit, or else on the newest that is shown.
function zoomBy(factor, item = view.item) {
  const count = Math.ceil(countShown() * factor);
  const middle = selectedIn(item) ?? (factor > 1 ? (firstShown() + lastShown()) / 2 : null);
  zoomTo(middle === null ? lastShown() + 1 - count : middle - (count - 1) / 2, count, item);
}

const pan = (direction) => zoomTo(firstShown() + direction * Math.ceil(countShown() / 2), countShown());
