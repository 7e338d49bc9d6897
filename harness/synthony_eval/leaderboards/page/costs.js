// Quality against cost. A log axis has no 0, so what is free gets a band of its own.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });
const UNITS = [
  { name: "dollars", title: "Dollars", format: (value) => `$${compact.format(value)}` },
  { name: "tokens", title: "Tokens", format: (value) => compact.format(value) },
  { name: "seconds", title: "Seconds", format: (value) => `${compact.format(value)} s` },
];

/** The first unit in which any run spent something. */
const tellingUnit = (board) =>
  UNITS.find((unit) => board.rows.some((row) => row.slices[""].spend?.[unit.name] > 0)) ?? UNITS[0];

function drawCosts(target, board, { metric, slice, unit }) {
  if (!board.rows.some((row) => row.calls)) {
    return refill(target, note("No agent on this board called a model, so there is no cost to plot."));
  }
  const sign = metric.lower ? 1 : -1;
  const points = board.rows
    .filter((row) => row.slices[slice]?.spend && row.slices[slice][metric.name])
    .map((row) => ({ row, cost: row.slices[slice].spend[unit.name], ...row.slices[slice][metric.name] }))
    .sort((a, b) => (a.cost === null) - (b.cost === null) || sign * (a.value - b.value));
  if (!points.length) return refill(target, note(`${metric.title} is undefined on these cases.`));

  const known = points.filter((point) => point.cost !== null);
  const price = ({ row, cost }) => {
    if (cost === null) return "unknown";
    return row.calls ? unit.format(cost) : "no calls";
  };
  const key = points.map((point, i) =>
    html(
      "li",
      { "data-track": point.row.track },
      html("i", {}, point.cost === null ? "" : i + 1),
      html("span", { class: "label" }, agentName(point.row)),
      html("small", {}, price(point)),
    ),
  );
  const frame = svg("svg", { width: "100%", height: 380, role: "img", "aria-label": `${metric.title} against cost` });
  refill(
    target,
    html("div", { class: "scatter" }, frame, html("ol", {}, key)),
    note(
      "Cost is the mean for one of these cases. A cached reply counts as it did when it was made. ",
      known.length < points.length && "A run whose cost is unknown is listed and not plotted.",
    ),
  );
  if (known.length) plotCosts(frame, known, metric, unit);
}

function plotCosts(frame, points, metric, unit) {
  const RADIUS = 9;
  const { width, height } = frame.getBoundingClientRect();
  const [left, right, top, bottom] = [46, width - 24, 14, height - 42];
  const axis = axisFor(metric, points);
  const y = (value) => bottom - axis.share(value) * (bottom - top);

  const free = points.filter((point) => !point.cost).sort((a, b) => a.row.label.localeCompare(b.row.label));
  const logs = points.filter((point) => point.cost).map((point) => Math.log10(point.cost));
  const band = free.length ? (right - left) * (logs.length ? 0.3 : 1) : 0;
  const [least, most] = [Math.floor(Math.min(...logs) - 0.05), Math.ceil(Math.max(...logs) + 0.05)];
  const start = left + band + 24;
  const x = (cost) => start + ((Math.log10(cost) - least) / (most - least)) * (right - start);
  const decades = logs.length ? Array.from({ length: most - least + 1 }, (_, i) => 10 ** (least + i)) : [];
  const stride = Math.ceil((decades.length * 48) / (right - start));

  // Within the band, x means nothing, so its points are spread out by name, which suggests no trend.
  const across = (point) =>
    point.cost ? x(point.cost) : left + RADIUS + ((band - 2 * RADIUS) * (free.indexOf(point) + 0.5)) / free.length;
  const label = (text, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, text);
  const group = (point, ...children) =>
    svg("g", { class: point.row.complete ? "point" : "point incomplete", "data-track": point.row.track }, children);

  refill(
    frame,
    band > 0 && svg("rect", { class: "band", x: left, y: top, width: band, height: bottom - top, rx: 6 }),
    band > 0 && label(unit.format(0), { x: left + band / 2, y: bottom + 18 }),
    axis.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      label(tick, { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }),
    ]),
    decades.map((cost, i) => [
      svg("line", { class: "grid", x1: x(cost), x2: x(cost), y1: top, y2: bottom }),
      i % stride === 0 && label(unit.format(cost), { x: x(cost), y: bottom + 18 }),
    ]),
    label(`${unit.title} per case${logs.length ? " (log scale)" : ""}`, { x: (left + right) / 2, y: height - 4 }),
    label(metric.title, { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` }),
    points.map((p) => group(p, svg("line", { class: "span", x1: across(p), x2: across(p), y1: y(p.low), y2: y(p.high) }))),
    points.map((p, i) =>
      group(
        p,
        svg("title", {}, `${p.row.name}: ${p.text.join(" ")}`),
        svg("circle", { class: "dot", cx: across(p), cy: y(p.value), r: RADIUS }),
        label(i + 1, { x: across(p), y: y(p.value) + 3.7 }),
      ),
    ),
  );
}
