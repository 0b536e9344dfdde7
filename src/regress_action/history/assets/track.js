// A track is a strip or a chart: commits from left to right, which mouse, finger and keys select and zoom alike.
// Its item gives `stops()`, `nearest(x, y, reach)`, `commitAt(x)`, `describe(at)` and `drawCursor()`.

const SHORTEST_DRAG = 8;
const REACH = { mouse: 3, touch: 12 };

function select(item, at, { save = true } = {}) {
  const before = view.item;
  view = { ...view, item, at };
  if (save) writeAddress(false);
  keepingInPlace(item, () => unique([before, item]).filter(Boolean).forEach(showSelection));
}

// Past the edge of a zoomed range, the range moves along.
function step(item, by, options) {
  const stops = item.stops();
  const from = stops.indexOf(selectedIn(item));
  const isEnd = !Number.isFinite(by);
  const at =
    from < 0 || isEnd
      ? stops.filter(isShown).at(by === -Infinity ? 0 : -1)
      : stops[clamp(from + by, 0, stops.length - 1)];
  if (at === undefined) return;
  if (!isShown(at)) zoomTo(at - countShown() / 2, countShown(), item);
  select(item, at, options);
}

function showSelection(item) {
  const at = selectedIn(item);
  item.drawCursor();
  if (at === null) {
    if (item.detail?.contains(document.activeElement)) item.track.focus({ preventScroll: true });
    item.detail?.remove();
    item.detail = null;
  } else {
    // The buttons are made once, so that the one in use keeps the focus.
    item.detail ??= item.node.appendChild(detailOf(item));
    const { reading, error = [] } = item.describe(at);
    item.detail.firstChild.replaceChildren(...reading, line(...commitInFull(at)));
    item.detail.lastChild.replaceChildren(...error);
    item.detail.lastChild.hidden = !error.length;
  }
  const spoken = [...(item.detail?.firstChild.children ?? [])].map((part) => part.textContent).join(". ");
  Object.assign(item.track, { ariaValueNow: at ?? NEWEST, ariaValueText: spoken || "No commit is selected" });
}

function detailOf(item) {
  const buttons = [
    button("‹", "Select the one before", () => step(item, -1)),
    button("›", "Select the one after", () => step(item, 1)),
    button("+", "Zoom in here", () => zoomBy(1 / 3, item)),
    button("−", "Zoom out", () => zoomBy(3, item)),
    button("×", "Close", () => select(item, null)),
  ];
  const onkeydown = (event) => {
    if (event.key === "Escape") select(item, null);
  };
  return element(
    "div",
    { className: "detail", onkeydown },
    element("div", { className: "reading" }),
    element("span", { className: "buttons" }, ...buttons),
    element("div", { className: "error" }),
  );
}

function onKey(item, event) {
  // Browsers limit how often the address may change, so a key that is held down saves it on release.
  const move = (by) => () => step(item, by, { save: !event.repeat });
  const actions = {
    ArrowLeft: move(event.shiftKey ? -10 : -1),
    ArrowRight: move(event.shiftKey ? 10 : 1),
    Home: move(-Infinity),
    End: move(Infinity),
    Enter: move(0),
    Escape: () => select(item, null),
    "+": () => zoomBy(1 / 3, item),
    "=": () => zoomBy(1 / 3, item),
    "-": () => zoomBy(3, item),
    0: () => zoomTo(0, commits.length, item),
  };
  if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
  event.preventDefault();
  item.drawHover?.(null);
  actions[event.key]();
  item.detail?.firstChild.scrollIntoView({ block: "nearest" });
}

function trackOf(item, className) {
  const roles = { role: "slider", ariaLabel: labelOf(item), ariaValueMin: 0, ariaValueMax: NEWEST };
  const track = element("div", { className: `track ${className}`, tabIndex: 0, ...roles });
  const place = (event) => {
    const { left, top, width } = track.getBoundingClientRect();
    return [clamp(event.clientX - left, 0, width), event.clientY - top];
  };
  // Only a mouse drags. A finger's swipe is left to the browser, which scrolls.
  let [pointer, start, brush, wasDragged] = ["mouse", null, null, false];
  const endDrag = () => {
    brush?.remove();
    start = brush = null;
  };
  track.onpointerdown = (event) => {
    [pointer, wasDragged] = [event.pointerType === "mouse" ? "mouse" : "touch", false];
    if (pointer !== "mouse" || event.button) return;
    [start] = place(event);
    track.setPointerCapture(event.pointerId);
  };
  track.onpointermove = (event) => {
    if (event.pointerType !== "mouse") return;
    const [x, y] = place(event);
    item.drawHover?.(start === null ? item.nearest(x, y, REACH.mouse) : null);
    if (start === null || (!brush && Math.abs(x - start) < SHORTEST_DRAG)) return;
    brush ??= track.appendChild(element("div", { className: "brush" }));
    Object.assign(brush.style, { left: `${Math.min(x, start)}px`, width: `${Math.abs(x - start)}px` });
  };
  track.onpointerup = (event) => {
    wasDragged = brush !== null;
    const ends = wasDragged ? [start, place(event)[0]].map(item.commitAt) : [];
    endDrag();
    if (wasDragged) zoomTo(Math.min(...ends), Math.abs(ends[1] - ends[0]) + 1, item);
  };
  track.onpointercancel = endDrag;
  track.onpointerleave = () => item.drawHover?.(null);
  track.onclick = (event) => {
    if (wasDragged) return;
    select(item, item.nearest(...place(event), REACH[pointer]));
    // A double click needs the track to stay where it is; a finger needs the answer on the screen.
    if (pointer === "touch") item.detail?.firstChild.scrollIntoView({ block: "nearest" });
  };
  track.ondblclick = () => {
    if (pointer === "mouse") zoomTo(0, commits.length, item);
  };
  track.onkeydown = (event) => onKey(item, event);
  track.onkeyup = ({ key }) => {
    // The browser brings only the track into view, and may leave its title under the bar.
    if (key === "Tab") item.node.scrollIntoView({ block: "nearest" });
    writeAddress(false);
  };
  return track;
}
