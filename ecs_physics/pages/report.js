// Draws a profile's charts and fills its tables.

const SLOWEST = 10, MOST_COLUMNS = 900, LEFT = 52, TOP = 8, BOTTOM = 22;
const COLOURS = ["#e88f3e", "#3ea0aa", "#ce6870", "#84ae52", "#8c70c4", "#deb268", "#508cd6", "#c478b0", "#966e50"];
const GREY = "#a9b1bc";
const { steps, counters } = data.history;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const ms = (seconds) => (seconds * 1e3).toFixed(3);
const words = (name) => name.replace("_", " ");

// The costliest come first, and get the colours.
const systems = data.history.nanoseconds
  .map(([name, times]) => ({ name, values: times.map((time) => time / 1e6), total: sum(times) / 1e6 }))
  .filter(({ total }) => total > 0)
  .sort((a, b) => b.total - a.total)
  .map((system, rank) => ({ ...system, colour: COLOURS[rank] ?? GREY }));
const totals = steps.map((_, at) => sum(systems.map(({ values }) => values[at])));

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function fillTable(id, headings, rows) {
  [headings, ...rows].forEach((cells, index) => {
    const row = add(byId(id), "tr");
    for (const cell of cells) add(row, index ? "td" : "th", {}, cell);
  });
}

// Stacks the layers. Where steps outnumber columns, a column shows its highest step, so that no spike is lost.
function chart(parent, layers, width, height, ceiling = Infinity) {
  const svg = add(parent, "svg", { viewBox: `0 0 ${width} ${height}` }), count = Math.min(steps.length, MOST_COLUMNS);
  const heights = steps.map((_, at) => sum(layers.map(({ values }) => values[at]))), shown = [];
  heights.forEach((value, at) => {
    const column = Math.floor((at * count) / steps.length);
    if (!(heights[shown[column]] >= value)) shown[column] = at;
  });
  const most = Math.min(ceiling, Math.max(...shown.map((at) => heights[at]))) || 1;
  const unit = 10 ** Math.floor(Math.log10(most / 3));
  const tick = unit * [1, 2, 5, 10].find((factor) => unit * factor >= most / 4), top = tick * Math.ceil(most / tick);
  const x = (column) => LEFT + (column * (width - LEFT)) / count;
  const y = (value) => height - BOTTOM - (value / top) * (height - TOP - BOTTOM);
  for (let value = 0; value < top + tick / 2; value += tick) {
    add(svg, "line", { x1: LEFT, x2: width, y1: y(value), y2: y(value), stroke: "#e3e7ec" });
    add(svg, "text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, +value.toPrecision(6));
  }
  for (const [share, anchor] of [[0, "start"], [0.5, "middle"], [1, "end"]]) {
    const step = steps[Math.round(share * (steps.length - 1))];
    add(svg, "text", { x: x(share * count), y: height - 5, "text-anchor": anchor }, `step ${step}`);
  }
  const levels = shown.map((at) => heights[at]);
  for (const { values, colour } of layers.toReversed()) { // each is drawn over the one above it
    const edge = levels.map((level, column) => `V${y(level).toFixed(1)}H${x(column + 1).toFixed(1)}`).join("");
    add(svg, "path", { d: `M${LEFT} ${y(0)}${edge}V${y(0)}Z`, fill: colour });
    shown.forEach((at, column) => (levels[column] -= values[at]));
  }
  svg.onpointermove = ({ offsetX }) => describe(shown[Math.floor(((offsetX * width) / svg.clientWidth - LEFT) / (x(1) - LEFT))]);
  svg.onpointerleave = () => describe(undefined);
}

function describe(at) {
  const counts = () => Object.entries(counters).map(([name, values]) => `${values[at]} ${words(name)}`).join(", ");
  byId("readout").textContent = at === undefined
    ? "Means. Point at a chart to see one step."
    : `Step ${steps[at]}: ${totals[at].toFixed(3)} ms, ${counts()}`;
  byId("legend").replaceChildren();
  for (const { name, values, total, colour } of systems) {
    const entry = add(byId("legend"), "span");
    add(entry, "i", { style: `background: ${colour}` });
    entry.append(`${name} ${(values[at] ?? total / steps.length).toFixed(3)}`);
  }
}

function showHistory() {
  const usual = totals.toSorted((a, b) => a - b)[Math.floor(0.9 * totals.length)];
  chart(byId("times"), systems, 960, 300, 3 * usual); // a spike runs off the top, or it would flatten all else
  describe(undefined);
  for (const [name, values] of Object.entries(counters)) {
    const figure = add(byId("counters"), "figure");
    add(figure, "figcaption", {}, words(name));
    chart(figure, [{ values, colour: "#508cd6" }], 470, 130);
  }
  const slowest = [...steps.keys()].sort((a, b) => totals[b] - totals[a]).slice(0, SLOWEST);
  fillTable("slowest", ["step", "ms", "costliest system", "its ms", ...Object.keys(counters).map(words)], slowest.map((at) => {
    const worst = systems.reduce((a, b) => (b.values[at] > a.values[at] ? b : a));
    const counts = Object.values(counters).map((values) => values[at]);
    return [steps[at], totals[at].toFixed(3), worst.name, worst.values[at].toFixed(3), ...counts];
  }));
}

function showComparison({ systems, total, steps }) {
  const headings = ["ms a step", `before (${steps.before} steps)`, `now (${steps.now} steps)`, "change"];
  const percent = (share) => (share === null ? "new" : `${share < 0 ? "" : "+"}${(100 * share).toFixed(1)}%`);
  fillTable("comparison", headings, [...systems, total].map((row) => [row.name, ms(row.before), ms(row.now), percent(row.change)]));
  byId("compared").hidden = false;
}

const once = Object.entries(data.once).map(([name, seconds]) => `${name} ${ms(seconds)} ms`).join(", ");
byId("title").textContent = document.title;
byId("summary").textContent = `${data.steps} steps, ${ms(data.total / Math.max(data.steps, 1))} ms a step.`
  + (once && ` Once, and left out of all else: ${once}.`)
  + (steps.length < data.steps ? ` The charts cover the last ${steps.length}.` : "");
const TIMES = ["total", "mean", "p50", "p99", "max"];
fillTable("systems", ["system", "calls", ...TIMES.map((time) => `${time} ms`), "share"], data.systems.map(([name, timing]) =>
  [name, timing.calls, ...TIMES.map((time) => ms(timing[time])), `${((100 * timing.total) / (data.total || 1)).toFixed(1)}%`]));
byId("idle").textContent = data.idle.length ? `Idle: ${data.idle.join(", ")}` : "";
if (data.comparison) showComparison(data.comparison);
if (steps.length) showHistory();
else byId("history").hidden = true;
