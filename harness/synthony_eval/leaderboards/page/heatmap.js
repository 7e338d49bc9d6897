// The case x agent heat map. One listener serves all of its cells, of which there may be thousands.

// Beyond these many tables and cases, the columns are too narrow for level names and whole words.
const MOST_LEVEL_NAMES = 10;
const MOST_WHOLE_INTENTS = 24;
const MOST_IN_VIEW = 75;
// More rows than this, of hundreds of cells each, would make the page slow to open.
const FIRST_ROWS = 40;

function inSlice(evalCase, slice) {
  const stresses = evalCase.stresses.length ? evalCase.stresses : ["none"];
  return ["", `intent: ${evalCase.intent}`, ...stresses.map((name) => `stress: ${name}`)].includes(slice);
}

function drawHeatmap(target, legend, board, view, open, most = FIRST_ROWS) {
  const { metric, column } = caseMetric(view.metric);
  // Colour runs from chance to perfect. A loss takes a square root, since good agents lie near 0.
  const cold = board.rows.at(-1).slices[""][metric.name]?.value;
  const hot = metric.lower ? 0 : 1;
  const heat = (value) => 1 - clamp((value - hot) / (cold - hot || 1), 0, 1) ** (metric.lower ? 0.5 : 1);
  const cases = board.cases.filter((evalCase) => inSlice(evalCase, view.slice));
  const rows = board.runs.slice(0, most);
  const places = cases.map((evalCase) => board.cases.indexOf(evalCase));
  const starts = (i) => i === 0 || cases[i - 1].table !== cases[i].table;
  const tables = cases.filter((_, i) => starts(i)).map((evalCase) => evalCase.table);

  const cell = (row, i) => {
    const values = row.cells[places[i]];
    const [invalid, value] = [values[0], values[column]];
    const kind = value == null ? "missing" : invalid === 1 ? "invalid" : "scored";
    return html("td", {
      class: [kind, invalid && invalid < 1 && "some-invalid", starts(i) && "first"].filter(Boolean).join(" "),
      style: `--heat:${Math.round(100 * heat(value))}%`,
      title: `${cases[i].id}: ${{ missing: "not scored", invalid: "invalid" }[kind] ?? figure(metric, value)}`,
      tabindex: -1,
    });
  };
  const corner = () => html("th", { class: "label" });
  const tableHead = (name) =>
    html("th", { colspan: cases.filter((evalCase) => evalCase.table === name).length, title: name }, html("span", {}, name));
  const initials = (name) => name.split("-", 2).map((word) => word[0]);
  const intentHead = ({ intent }) => html("th", { title: intent }, cases.length > MOST_WHOLE_INTENTS ? initials(intent) : intent);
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
  listenToCells(body, (row, i) => open(rows[row], cases[i]));

  const table = html(
    "table",
    { class: tables.length > MOST_LEVEL_NAMES && "upright", style: `--cases:${cases.length}` },
    html("colgroup", {}, html("col", { class: "names" }), html("col", { span: cases.length })),
    html("thead", {}, html("tr", {}, corner(), tables.map(tableHead)), html("tr", {}, corner(), cases.map(intentHead))),
    body,
  );
  const wide = cases.length > MOST_IN_VIEW && " Scroll sideways for more, or choose an intent above.";
  const showAll = () => drawHeatmap(target, legend, board, view, open, Infinity);
  const more = board.runs.length > most && [" ", html("button", { class: "more", onclick: showAll }, `Show all ${board.runs.length} runs`)];
  refill(target, html("div", { class: "scroll" }, table), note("Click a cell, or use the arrow keys and Enter, for its prompt, its reply and the oracle.", wide, more));
  refill(
    legend,
    `${metric.title}: chance or worse`,
    html("span", { class: "ramp" }),
    html("span", {}, "perfect"),
    [html("span", { class: "invalid" }), "invalid", html("span", { class: "missing" }), "not scored"],
  );
}

function listenToCells(body, open) {
  const placeOf = (cell) => [cell.parentElement.sectionRowIndex, cell.cellIndex - 1];
  body.addEventListener("click", ({ target }) => target.matches("td") && open(...placeOf(target)));
  // One cell at a time is a tab stop, and it is scrolled clear of the names and the controls.
  body.addEventListener("focusin", ({ target }) => {
    body.querySelector("[tabindex='0']").tabIndex = -1;
    target.tabIndex = 0;
    if (target.matches(":focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  body.addEventListener("keydown", (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    const [row, column] = placeOf(event.target);
    if (step) body.rows[row + step[0]]?.querySelectorAll("td")[column + step[1]]?.focus();
    else open(row, column);
  });
}
