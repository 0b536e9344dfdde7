// A card for each metric, and one more where it was timed against an anchor.

// The whole error is under Failing, and at each commit that failed.
const REASON_LETTERS = 130;
const MOST_ANCHORS_NAMED = 4;
const ANCHOR_TONES = { regressed: "worse", improved: "better" };
const ANCHOR_WORDS = { regressed: "worse than the anchor", improved: "better than the anchor" };

const changesShown = (item) =>
  item.changes.filter((change) => (change.kind === "creep" ? overlapsShown(change) : isShown(change.commit)));
const valueOf = (item, value, digits) =>
  item.anchors ? percent(value) : `${number(value, digits)} ${item.unit}`.trim();
const anchorName = ({ name, commit }) => (commit.startsWith(name) ? name : `${name} (${commit.slice(0, 7)})`);
const intervalOf = ({ interval }) => (interval ? `${percent(interval[0])} to ${percent(interval[1])}` : "");

function pointOf(item, index) {
  if (item.anchors) return item.ratios[index];
  return { at: item.commits[index], value: item.values[index], group: item.hardware[index] };
}

function latestOf(item) {
  const index = item.commits.findLastIndex(isShown);
  return index < 0 ? null : pointOf(item, index);
}

// As in `History.newest_ratios`, a metric is gone once its case has passed without it.
const isGone = ({ row, lastMeasured }) =>
  isRemoved(row) ||
  row.spans.some(
    ({ status, first, last }) =>
      status === "passed" && first <= lastShown() && Math.min(last, lastShown()) > lastMeasured,
  );

// The newest ratio says how things stand, so it alone can be a finding.
function anchorFinding(item) {
  const latest = item.anchors && !isGone(item) && latestOf(item);
  return ANCHOR_TONES[latest?.verdict] ? latest : null;
}

function describePoint(item, point) {
  if (!item.anchors)
    return [line(bold(valueOf(item, point.value)), " ", muted(`on ${hardware[point.group]}`))];
  const verdict = badge(ANCHOR_TONES[point.verdict] ?? "changed", point.verdict);
  const facts = [
    point.interval && `interval ${intervalOf(point)}`,
    point.pairs && counted(point.pairs, "pair"),
  ];
  return [
    line(bold(percent(point.value)), ` against ${anchorName(item.anchors[point.group])} `, verdict),
    line(muted(facts.filter(Boolean).join(" · "))),
  ];
}

function describeCommit(item, at) {
  const points = item.points().filter((point) => point.at === at);
  const span = spanAt(item.row, at);
  const steps = item.changes.filter((change) => change.kind === "step" && change.commit === at);
  const reading = [
    ...(points.length ? points.flatMap((point) => describePoint(item, point)) : [line(bold("No value"))]),
    ...steps.map(({ label, amount, levels }) =>
      line(badge(label), ` ${amount}, from ${levels[0]} to ${levels[1]}`),
    ),
    ...(span && isTrouble(span) ? [line(badge(TONES[span.status], span.status), " ", bold(item.case))] : []),
  ];
  return { reading, error: errorOf(span, at) };
}

function summaryOf(item) {
  const latest = latestOf(item);
  const finding = anchorFinding(item);
  const failure = failureOf(item.row);
  const header = element(
    "header",
    {},
    element("h3", {}, ...nameOf(item)),
    ...unique(changesShown(item).map(({ label }) => label)).map((label) => badge(label)),
    ...(finding ? [badge(ANCHOR_TONES[finding.verdict], ANCHOR_WORDS[finding.verdict])] : []),
  );
  if (latest) {
    const value = valueOf(item, latest.value, item.exact || Math.abs(latest.value) >= 1000 ? 15 : 3);
    const age = latest.at < lastShown() ? [muted(" at ", commitLink(latest.at))] : [];
    header.append(element("span", { className: "latest" }, value, ...age));
  }
  const direction = { lower: "lower is better", higher: "higher is better", same: "should stay the same" }[
    item.better
  ];
  const facts = [
    item.anchors ? "change in paired runs, with its interval" : item.unit,
    direction,
    item.exact && "exact",
  ];
  const groups =
    item.groups.length > 1 || item.anchors
      ? unique(
          item
            .points()
            .filter(({ at }) => isShown(at))
            .map(({ group }) => group),
        )
      : [];
  const keys = groups.map((group) => {
    const swatch = element("i", { style: `background: ${colorOf(item, group)}` });
    return element("span", {}, swatch, hardware[group]);
  });
  const anchors = () => {
    const names = groups.slice(-MOST_ANCHORS_NAMED).map((group) => anchorName(item.anchors[group]));
    return [
      `${counted(groups.length, "anchor")}: ${groups.length > names.length ? "…, " : ""}${names.join(", ")}`,
    ];
  };
  const legend = element(
    "p",
    { className: "legend" },
    element("span", {}, facts.filter(Boolean).join(" · ")),
    ...(item.anchors && groups.length ? anchors() : keys),
  );
  if (!failure) return [header, legend];
  const reason = failure.isRemoved
    ? []
    : [" ", shortened(errors[failure.span.error].split("\n")[0], REASON_LETTERS)];
  return [header, legend, element("p", { className: "state" }, ...stateOf(item.row), ...reason)];
}

function pointsAt(item, at, radius) {
  const { points, x, y } = item.frame;
  return points
    .filter((point) => point.at === at)
    .map(({ value }) => shape("circle", { cx: x(at), cy: y(value), r: radius }));
}

function draw(item) {
  const { frame, svg } = plot(item);
  item.frame = frame;
  item.track.replaceChildren(svg);
  item.drawCursor();
}

// Only the charts near the window are drawn, so that a large history scrolls and filters at once.
const nearWindow = new Set();
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      const { item } = target;
      nearWindow[isIntersecting ? "add" : "delete"](item);
      if (isIntersecting) draw(item);
      else item.track.replaceChildren();
    }
  },
  { rootMargin: "600px" },
);

const redraw = () => nearWindow.forEach((item) => item.node.hidden || draw(item));

function makeCard(item, row) {
  const summary = element("div", {});
  const layer = (name) => item.track.querySelector(`svg .${name}`);
  item.row = row;
  item.groups = unique(item.hardware ?? item.ratios.map(({ group }) => group));
  item.points = () => item.commits.map((_, index) => pointOf(item, index));
  item.commitAt = (x) => item.frame.commitAt(x);
  // A commit at which the case failed can be selected too, for its error.
  item.stops = () => {
    const failed = item.anchors ? [] : row.spans.filter(({ status }) => status === "failed");
    return unique([...item.commits, ...failed.flatMap(({ first, last }) => between(first, last))]).sort(
      (one, other) => one - other,
    );
  };
  // Height counts for little: enough to pick an outlier from its neighbours.
  item.nearest = (x, y) => {
    if (!item.frame) return null;
    const { frame } = item;
    const heights = new Map(frame.points.map(({ at, value }) => [at, frame.y(value)]));
    const distance = (at) =>
      Math.hypot(frame.x(at) - x, Math.min(Math.abs((heights.get(at) ?? y) - y), 60) / 6);
    return item
      .stops()
      .filter(isShown)
      .reduce((best, at) => (best === null || distance(at) < distance(best) ? at : best), null);
  };
  item.describe = (at) => describeCommit(item, at);
  item.drawCursor = () => {
    const at = selectedIn(item);
    layer("cursor")?.replaceChildren(
      ...(at === null ? [] : [path("", `M${item.frame.x(at)} ${TOP}V${BOTTOM}`), ...pointsAt(item, at, 5)]),
    );
  };
  item.drawHover = (at) => {
    const point = item.frame?.points.findLast((one) => one.at === at);
    const label = () =>
      centred(item.frame, "", valueOf(item, point.value), item.frame.x(at), item.frame.y(point.value) - 10);
    layer("hover")?.replaceChildren(...(point ? [...pointsAt(item, at, 4), label()] : []));
  };
  item.refresh = () => {
    summary.replaceChildren(...summaryOf(item));
    showSelection(item);
  };
  item.track = trackOf(item, "chart");
  item.node = element("article", { className: "card panel", item }, summary, item.track);
  register(item, "chart");
  watcher.observe(item.node);
}
