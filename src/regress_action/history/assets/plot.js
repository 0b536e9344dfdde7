// Draws one chart as SVG. Its points are `{ at, value, group }`, where the group is the hardware or the anchor.

const HEIGHT = 220;
const [TOP, BOTTOM] = [20, HEIGHT - 34];
const LETTER_WIDTH = 7;
const HARDWARE_COLORS = 5;
const MOST_HARDWARE_BREAKS = 12;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const path = (className, d) => shape("path", { class: className, d });
const colorOf = (item, group) => `var(--hardware${item.groups.indexOf(group) % HARDWARE_COLORS})`;

// Splits the points wherever two neighbours do not belong together.
function runsOf(points, belong) {
  const runs = [];
  points.forEach((point, index) =>
    index && belong(points[index - 1], point) ? runs.at(-1).push(point) : runs.push([point]),
  );
  return runs;
}

// Round ticks, each with as many digits as tell it from the next.
function valueAxis(values, suffix) {
  let low = values.reduce((one, other) => Math.min(one, other));
  let high = values.reduce((one, other) => Math.max(one, other));
  const size = Math.max(-low, high);
  const margin = Math.max(high * 0.12 - low * 0.12, size * (low === high ? 0.01 : 1e-12)) || 1;
  [low, high] = [Math.max(low - margin, -Number.MAX_VALUE), Math.min(high + margin, Number.MAX_VALUE)];
  const rough = high / 6 - low / 6;
  const gap = [1, 2, 5, 10]
    .map((factor) => factor * 10 ** Math.floor(Math.log10(rough)))
    .find((one) => one >= rough);
  const notation = size >= 1e15 || (size && size < 1e-4) ? "scientific" : gap >= 1e5 ? "compact" : "standard";
  const format = new Intl.NumberFormat("en-US", {
    notation,
    maximumSignificantDigits: 14,
    signDisplay: suffix ? "exceptZero" : "auto",
  });
  const steps = gap ? between(Math.ceil(low / gap), Math.floor(high / gap)) : [];
  return {
    ticks: steps.map((count) => ({ value: count * gap, text: format.format(count * gap || 0) + suffix })),
    y: (value) => BOTTOM - (BOTTOM - TOP) * clamp((value / 2 - low / 2) / (high / 2 - low / 2) || 0, 0, 1),
  };
}

function frameOf(item, points, width) {
  const values = item.anchors
    ? [0, ...points.flatMap((one) => [one.value, ...(one.interval ?? [])])]
    : points.map((one) => one.value);
  const levels = item.changes
    .filter(({ kind, commit }) => kind === "step" && isShown(commit))
    .map((one) => one.before);
  // The axis of a noisy metric spans its threshold at least, or small noise would fill the height.
  const [middle, room] = item.anchors ? [0, 100] : [values.at(-1), item.exact ? 0 : values.at(-1)];
  levels.push(...[-0.5, 0.5].map((side) => middle + side * room * Math.min(item.threshold, 0.1)));
  const { ticks, y } = points.length
    ? valueAxis([...values, ...levels], item.anchors ? "%" : "")
    : { ticks: [], y: () => BOTTOM };
  // The signs + and % are wider than a digit.
  const left = (item.anchors ? 16 : 8) + LETTER_WIDTH * Math.max(4, ...ticks.map(({ text }) => text.length));
  const right = width - 4;
  const cellWidth = (right - left) / countShown();
  const first = firstShown();
  const x = (at) => clamp(left + (at + 0.5 - first) * cellWidth, left, right);
  const commitAt = (position) => clamp(first + Math.floor((position - left) / cellWidth), first, lastShown());
  return { points, ticks, left, right, cellWidth, x, y, commitAt };
}

// Centres a text on x, but keeps it inside the chart.
function centred(frame, className, text, x, y) {
  const half = (text.length * LETTER_WIDTH) / 2 + 2;
  return shape(
    "text",
    { class: className, x: clamp(x, half, frame.right - half), y, "text-anchor": "middle" },
    text,
  );
}

function axes(frame) {
  const { ticks, left, right, x, y } = frame;
  const count = clamp(Math.floor((right - left) / 95), 1, countShown());
  const gap = Math.ceil(countShown() / count);
  const dated = between(0, count - 1)
    .map((index) => firstShown() + Math.floor((index + 0.5) * gap))
    .filter(isShown);
  return [
    ...ticks.flatMap(({ value, text }) => [
      path("gridline", `M${left} ${y(value)}H${right}`),
      shape("text", { class: "y-label muted", x: left - 6, y: y(value) + 4, "text-anchor": "end" }, text),
    ]),
    ...dated.flatMap((at) => [
      path("gridline", `M${x(at)} ${BOTTOM}v6`),
      centred(frame, "x-label muted", shortId(at), x(at), BOTTOM + 17),
      centred(frame, "x-label muted", commits[at].date, x(at), BOTTOM + 30),
    ]),
  ];
}

function failureBands(item, { x }) {
  return item.row.spans
    .filter((span) => span.status === "failed" && overlapsShown(span))
    .flatMap(({ first, last }) => {
      const [start, width] = [x(first - 0.5), Math.max(2, x(last + 0.5) - x(first - 0.5))];
      const band = shape("rect", { class: "band", x: start, y: TOP, width, height: BOTTOM - TOP });
      return [band, path("mark worse", `M${start} ${BOTTOM}h${width}`)];
    });
}

const whisker = (x, low, high) => path("whisker", `M${x} ${low}V${high}m-4 0h8M${x - 4} ${low}h8`);

// A line joins only neighbouring commits of one group: nothing is known of what lies in a gap.
function valueLines(item, { points, x, y, cellWidth }) {
  const runs = runsOf(points, (one, next) => next.at === one.at + 1 && next.group === one.group);
  const isSparse = cellWidth >= 4;
  const onward = ({ at, value }) => (item.exact ? `H${x(at)}V${y(value)}` : `L${x(at)} ${y(value)}`);
  return runs.map((run) => {
    const dots = isSparse || run.length < 3 || item.anchors ? run : [];
    const whiskers = run
      .filter((one) => one.interval)
      .map(({ at, interval }) => whisker(x(at), ...interval.map(y)));
    const d = `M${x(run[0].at)} ${y(run[0].value)}${run.slice(1).map(onward).join("")}`;
    const tone = (point) => ANCHOR_TONES[point.verdict] ?? "";
    return shape(
      "g",
      { style: `color: ${colorOf(item, item.anchors ? item.groups[0] : run[0].group)}` },
      ...(run.length > 1 ? [path(isSparse || item.exact ? "line" : "line dense", d)] : []),
      ...whiskers,
      ...dots.map((one) =>
        shape("circle", {
          class: `point ${tone(one)}`,
          cx: x(one.at),
          cy: y(one.value),
          r: item.anchors ? 3 : 2.2,
        }),
      ),
    );
  });
}

// A step is a bar between its levels, and creep is a bracket over its commits. A label that would cover another is left out.
function changeMarks(item, frame) {
  const { x, y } = frame;
  const taken = [];
  return changesShown(item)
    .reverse()
    .flatMap(({ kind, commit, first, last, before, after, label, amount }) => {
      const isCreep = kind === "creep";
      const d = isCreep
        ? `M${x(first - 1)} ${TOP + 2}v-5H${x(last)}v5`
        : `M${x(commit - 0.5)} ${y(before)}V${y(after)}`;
      const text = isCreep ? `creep ${amount}` : amount;
      const [across, down] = isCreep
        ? [(x(first - 1) + x(last)) / 2, TOP - 8]
        : [x(commit - 0.5), Math.min(y(before), y(after)) - 7];
      const isFree = taken.every(
        ([other, height]) => Math.abs(other - across) > 80 || Math.abs(height - down) > 14,
      );
      if (isFree) taken.push([across, down]);
      return [
        path(`mark ${label}`, d),
        ...(isFree ? [centred(frame, `amount ${label}`, text, across, down)] : []),
      ];
    });
}

function hardwareBreaks(frame) {
  const moves = runsOf(frame.points, (one, next) => one.group === next.group).slice(1);
  // In a mixed pool breaks would cover the chart, and the colours say the same.
  if (moves.length > MOST_HARDWARE_BREAKS) return [];
  return moves.flatMap(([{ at }]) => [
    path("break muted", `M${frame.x(at - 0.5)} ${TOP}V${BOTTOM}`),
    ...(moves.length === 1
      ? [centred(frame, "break-label muted", "new hardware", frame.x(at - 0.5) + 40, BOTTOM - 5)]
      : []),
  ]);
}

function shortened(text, letters) {
  const half = Math.floor((letters - 1) / 2);
  return text.length <= letters ? text : half < 1 ? "" : `${text.slice(0, half)}…${text.slice(-half)}`;
}

// Each anchor has its own stretch of the line at no change, under its name.
function anchorStretches(item, { points, left, right, x, y }) {
  const runs = runsOf(points, (one, next) => one.group === next.group);
  const edges = [
    left,
    ...runs.slice(1).map((run, index) => (x(runs[index].at(-1).at) + x(run[0].at)) / 2),
    right,
  ];
  return runs.flatMap(([{ group }], index) => {
    const [start, end] = [
      edges[index] + (index ? 4 : 0),
      edges[index + 1] - (index + 1 < runs.length ? 4 : 0),
    ];
    const name = shortened(item.anchors[group].name, Math.floor((end - start) / LETTER_WIDTH));
    return [
      ...(index ? [path("break muted", `M${edges[index]} 2V${BOTTOM}`)] : []),
      path("zero", `M${start} ${y(0)}H${Math.max(start, end)}`),
      shape("text", { class: "break-label", x: start, y: TOP - 8 }, name),
    ];
  });
}

function plot(item) {
  const frame = frameOf(
    item,
    item.points().filter(({ at }) => isShown(at)),
    item.track.clientWidth,
  );
  const svg = shape(
    "svg",
    { "aria-hidden": true },
    ...failureBands(item, frame),
    ...axes(frame),
    ...valueLines(item, frame),
    shape("g", { class: "cursor" }),
    ...(item.anchors
      ? anchorStretches(item, frame)
      : [...hardwareBreaks(frame), ...changeMarks(item, frame)]),
    ...(frame.points.length
      ? []
      : [centred(frame, "muted", "No value at these commits", frame.right / 2, HEIGHT / 2)]),
    shape("g", { class: "hover" }),
  );
  return { frame, svg };
}
