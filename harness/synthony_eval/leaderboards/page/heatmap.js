// The case x agent heat map. One listener serves all of its cells, of which there may be 7,000.

// The values drawn coldest and hottest. Chance is near the cold end of the first three.
const HEAT = { spearman: [0, 1], ndcg: [0.8, 1], regret: [0.5, 0] };
// Beyond these many tables and cases, the columns are too narrow for level names and whole words.
const MOST_LEVEL_NAMES = 10;
const MOST_WHOLE_INTENTS = 24;
const MOST_IN_VIEW = 75;

function inSlice(one, slice) {
  const stresses = one.stresses.length ? one.stresses : ["none"];
  return ["", `intent: ${one.intent}`, ...stresses.map((name) => `stress: ${name}`)].includes(slice);
}

function drawHeatmap(target, legend, board, { metric: chosen, slice }, open) {
  const metric = chosen.name === "closed_gap" ? data.metrics.find((m) => m.name === "regret") : chosen;
  const column = 1 + data.ofCase.indexOf(metric.name);
  const [cold, hot] = HEAT[metric.name] ?? [0, 1];
  const cases = board.cases.filter((one) => inSlice(one, slice));
  const rows = board.rows.filter((row) => row.cells);
  const places = cases.map((one) => board.cases.indexOf(one));
  const starts = (i) => i === 0 || cases[i - 1].table !== cases[i].table;
  const tables = cases.filter((_, i) => starts(i)).map((one) => one.table);

  const cell = (row, i) => {
    const values = row.cells[places[i]];
    const [invalid, value] = [values?.[0], values?.[column]];
    const kind = value == null ? "missing" : invalid === 1 ? "invalid" : "scored";
    return html("td", {
      class: [kind, invalid && invalid < 1 && "some-invalid", starts(i) && "first"].filter(Boolean).join(" "),
      style: `--heat:${Math.round(100 * clamp((value - cold) / (hot - cold), 0, 1))}%`,
      title: `${cases[i].id}: ${{ missing: "not scored", invalid: "invalid" }[kind] ?? figure(value)}`,
      tabindex: -1,
    });
  };
  const corner = () => html("th", { class: "label" });
  const tableHead = (name) =>
    html("th", { colspan: cases.filter((one) => one.table === name).length, title: name }, html("span", {}, name));
  const intentHead = (one) => html("th", { title: one.intent }, cases.length > MOST_WHOLE_INTENTS ? one.intent[0] : one.intent);
  const body = html(
    "tbody",
    {},
    rows.map((row) =>
      html(
        "tr",
        { "data-track": row.track },
        html("th", { class: "label", scope: "row" }, agentName(row)),
        cases.map((_, i) => cell(row, i)),
      ),
    ),
  );
  body.querySelector("td")?.setAttribute("tabindex", 0);
  listenToCells(body, (row, i) => open(board.rows.indexOf(rows[row]), places[i]));

  const table = html(
    "table",
    { class: tables.length > MOST_LEVEL_NAMES && "upright", style: `--cases:${cases.length}` },
    html("colgroup", {}, html("col", { class: "names" }), html("col", { span: cases.length })),
    html("thead", {}, html("tr", {}, corner(), tables.map(tableHead)), html("tr", {}, corner(), cases.map(intentHead))),
    body,
  );
  const wide = cases.length > MOST_IN_VIEW && " Scroll sideways for more, or choose an intent above.";
  refill(target, html("div", { class: "scroll" }, table), note("Click a cell for its prompt, its reply and the oracle.", wide));
  refill(
    legend,
    `${metric.title} ${metric.name in HEAT ? (metric.lower ? "≥ " : "≤ ") : ""}${cold}`,
    html("span", { class: "ramp" }),
    html("span", {}, hot),
    [html("span", { class: "invalid" }), "invalid", html("span", { class: "missing" }), "not scored"],
  );
}

function listenToCells(body, open) {
  const placeOf = (cell) => [cell.parentElement.sectionRowIndex, cell.cellIndex - 1];
  body.addEventListener("click", ({ target }) => target.matches("td") && open(...placeOf(target)));
  body.addEventListener("keydown", (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    const [row, column] = placeOf(event.target);
    if (step) body.rows[row + step[0]]?.querySelectorAll("td")[column + step[1]]?.focus();
    else open(row, column);
  });
}
