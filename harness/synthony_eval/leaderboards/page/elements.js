// Building elements. Strings only ever become text nodes, so nothing in a run is read as HTML.

const data = JSON.parse(document.getElementById("data").textContent);

/** Returns the lines of a script element that holds gzipped text in base 64. */
async function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).text()).trimEnd().split("\n");
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const refill = (element, ...children) => {
  element.replaceChildren();
  fill(element, {}, children);
};

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const metricNamed = (name) => data.metrics.find((metric) => metric.name === name);
/** Returns the metric of one case that stands behind a metric, and its place in a cell's figures. */
const caseMetric = ({ loss, name }) => ({ metric: metricNamed(loss ?? name), column: 1 + data.ofCase.indexOf(loss ?? name) });
const figure = (metric, value) => (value == null ? "n/a" : value.toFixed(metric.decimals).replace(/^-(?=[0.]+$)/, ""));
const note = (...children) => html("p", { class: "note" }, children);

/** Returns a name with its agent in bold, and its prompt and model fainter. */
function nameParts(text) {
  const [name, ...rest] = text.split(" · ");
  return [html("b", {}, name), rest.map((part) => html("span", { class: "rest" }, ` · ${part}`))];
}

const agentName = (row) => [nameParts(row.name), row.marks.map((mark) => [" ", html("span", { class: "mark" }, mark)])];

function swatches(rows) {
  const tracks = [...new Set(rows.map((row) => row.track))];
  return html("div", { class: "swatches" }, tracks.map((t) => html("span", { "data-track": t }, t)));
}

/** Fills `group` with a button for each choice, and returns a function that shows one pressed. */
function makeSwitch(group, choices, onChoose) {
  const buttons = choices.map((choice) => html("button", { onclick: () => onChoose(choice) }, choice.title));
  refill(group, buttons);
  return (chosen) => buttons.forEach((button, i) => button.setAttribute("aria-pressed", choices[i] === chosen));
}

/** Returns round ends and ticks that hold these estimates, down to `floor`. */
function axisFor(metric, estimates, floor = -Infinity) {
  // The interval of a metric relative to best-fixed can be endless, and may run off the axis.
  const lows = estimates.map((estimate) => (metric.loss ? estimate.value : estimate.low));
  const least = Math.max(Math.min(...lows, metric.loss ? -1 : metric.lower ? 0 : 0.8), floor);
  const most = metric.lower ? Math.max(0.05, ...estimates.map((estimate) => estimate.high)) : 1;
  const rough = (most - least) / 6;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find((factor) => power * factor >= rough);
  const [first, last] = [Math.floor(least / step + 1e-9), Math.ceil(most / step - 1e-9)];
  const ticks = Array.from({ length: last - first + 1 }, (_, i) => +((first + i) * step).toFixed(3));
  const [low, high] = [ticks[0], most < 1 ? ticks.at(-1) : 1];
  return {
    low,
    high,
    ticks: ticks.filter((tick) => tick <= high),
    share: (value) => (clamp(value ?? low, low, high) - low) / (high - low),
  };
}
