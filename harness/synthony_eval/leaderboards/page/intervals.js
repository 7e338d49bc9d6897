// The interval plot: every row on one axis, best first.

function drawIntervals(target, board, { metric, slice }) {
  const estimate = (row) => row.slices[slice]?.[metric.name];
  const sign = metric.lower ? 1 : -1;
  const rows = board.rows
    .filter(estimate)
    .sort((a, b) => b.complete - a.complete || sign * (estimate(a).value - estimate(b).value));
  if (!rows.length) return refill(target, note(`${metric.title} is undefined on these cases.`));

  // The wide interval of a run that has barely begun would squash the rest.
  const whole = rows.filter((row) => row.complete);
  // So would agents far behind best-fixed, where some beat it.
  const floor = metric.loss && whole.some((row) => row.verdicts.skill === "better") ? -1 : -Infinity;
  const axis = axisFor(metric, (whole.length ? whole : rows).map(estimate), floor);
  const x = (value) => `${100 * axis.share(value)}%`;
  const upright = (name, value) => svg("line", { class: name, x1: x(value), x2: x(value), y2: "100%" });
  const baseline = rows.find((row) => row.baseline && row.complete);

  const line = (row) => {
    const { value, low, high, text } = estimate(row);
    const verdict = slice ? null : row.verdicts[metric.name];
    const arrow = { better: " ▲", worse: " ▼" }[verdict];
    const plot = svg(
      "svg",
      { "aria-hidden": true },
      axis.ticks.map((tick) => upright("grid", tick)),
      baseline && upright("guide", estimate(baseline).value),
      (high ?? Infinity) > axis.low && svg("line", { class: "span", x1: x(low), x2: x(high), y1: "50%", y2: "50%" }),
      (low === null || low < axis.low) && svg("text", { x: -13, y: "50%", dy: 4 }, "‹"),
      high > axis.high && svg("text", { x: "100%", dx: 8, y: "50%", dy: 4 }, "›"),
      value >= axis.low && value <= axis.high && svg("circle", { class: "dot", cx: x(value), cy: "50%", r: 5 }),
    );
    return html(
      "div",
      { class: row.complete ? "interval" : "interval incomplete", "data-track": row.track },
      html("div", { class: "label" }, agentName(row)),
      html("div", { class: "plot" }, plot),
      html(
        "div",
        { class: "value" },
        html("b", {}, text[0]),
        text[1],
        arrow && html("span", { class: verdict, title: `${verdict} than best-fixed` }, arrow),
      ),
    );
  };

  const ticks = axis.ticks.map((tick) => svg("text", { x: x(tick), y: 16, "text-anchor": "middle" }, tick));
  const [{ extent }] = rows.map((row) => row.slices[slice]).sort((a, b) => b.tables - a.tables);
  refill(
    target,
    swatches(board.rows),
    rows.map(line),
    html("div", { class: "interval" }, html("div"), html("div", { class: "plot" }, svg("svg", {}, ticks))),
    note(
      `${metric.title}: ${metric.meaning} ${metric.lower ? "Lower" : "Higher"} is better. `,
      `95% intervals over ${extent}. Overlap is no test: go by the letters or ranks in the table, and the arrows.`,
      baseline && " The dashed line is best-fixed.",
    ),
  );
}
