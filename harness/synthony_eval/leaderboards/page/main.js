// Wiring. A control only changes the address, and each board draws what the address says.

function readBoard(article) {
  const board = JSON.parse(article.querySelector(".data").textContent);
  const figures = (cell) => cell.split(" ").map((text) => (text === "nan" ? null : +text));
  board.runs = board.rows.filter((row) => row.cells);
  for (const row of board.runs) row.cells = row.cells.map(figures);
  return board;
}

/** Returns a sentence for each part of the address that names something this board lacks. */
function linkFaults(board, address, slices, columns) {
  const labels = board.runs.map(({ label }) => label);
  const known = [
    ["cases", "set of cases", slices],
    ["metric", "metric", data.metrics.map(({ name }) => name)],
    ["cost", "unit of cost", UNITS.map(({ name }) => name)],
    ["sort", "column", columns.flatMap((key) => [key, `-${key}`])],
    ["worst", "agent", labels],
    ["agent", "agent", labels],
    ["case", "case", board.cases.map(({ id }) => id)],
  ];
  return known
    .filter(([key, , values]) => address.get(key) && !values.includes(address.get(key)))
    .map(([key, kind]) => `This link names the ${kind} “${address.get(key)}”, which this board does not have. `);
}

function startBoard(article, address) {
  const find = (selector) => article.querySelector(selector);
  const board = readBoard(article);
  const slices = [...new Set(board.rows.toReversed().flatMap((row) => Object.keys(row.slices)))];
  // The report's renderer wrote and escaped this markup, as it did the rest of the page.
  const standings = { "": find(".standings").innerHTML };
  const columns = [...find(".ranking thead tr").cells].map(({ dataset }) => dataset.key);
  // Skill tells good agents apart best, but has little to show if none beats best-fixed.
  const skilled = board.rows.some((row) => row.verdicts.skill === "better");
  const usualMetric = metricNamed(skilled ? "skill" : "pair_regret");
  const usualRun = board.runs.find((row) => row.marks.includes("choice")) ?? board.runs[0];
  const currentView = () => ({
    metric: metricNamed(address.get("metric")) ?? usualMetric,
    slice: slices.includes(address.get("cases")) ? address.get("cases") : "",
    unit: UNITS.find(({ name }) => name === address.get("cost")) ?? tellingUnit(board),
    run: board.runs.find(({ label }) => label === address.get("worst")) ?? usualRun,
  });

  const pressMetric = makeSwitch(find(".metric"), data.metrics, ({ name }) => address.go({ metric: name }));
  const pressUnit = makeSwitch(find(".unit"), UNITS, ({ name }) => address.go({ cost: name }));
  const offer = (select, key, options) =>
    fill(select, { onchange: () => address.go({ [key]: select.value }) }, options.map(([value, text]) => html("option", { value }, text)));
  offer(find(".slice"), "cases", slices.map((value) => [value, value || "All cases"]));
  offer(find(".worst select"), "worst", board.runs.map(({ label, name }) => [label, name]));
  find(".unit").hidden = !board.rows.some((row) => row.calls);
  find(".charts").hidden = find(".filter label").hidden = !board.cases.length;

  const showWorst = (label) => {
    address.go({ worst: label });
    find(".worst").scrollIntoView();
  };
  const drawStandings = ({ slice }, isNew) => {
    if (isNew && slice in standings) {
      find(".standings").innerHTML = standings[slice];
      addControls(find(".ranking"), address, showWorst);
    }
    sortRanking(find(".ranking"), address.get("sort"));
  };
  unpack(find(".slices")).then(([text]) => {
    Object.assign(standings, JSON.parse(text));
    drawStandings(drawn, drawn.slice !== "");
  });
  const openCase = (row, evalCase) => address.go({ case: evalCase.id, agent: row.label });
  const drawDialog = makeCaseDialog(board, find(".packed"), address);
  let drawn = {};
  const draw = () => {
    const view = currentView();
    const changed = (...keys) => keys.some((key) => view[key] !== drawn[key]);
    const faults = linkFaults(board, address, slices, columns);
    refill(find(".bad-link"), faults);
    find(".bad-link").hidden = !faults.length;
    drawStandings(view, changed("slice"));
    find(".slice").value = view.slice;
    find(".worst select").value = view.run.label;
    pressMetric(view.metric);
    pressUnit(view.unit);
    // Opening a case leaves the charts alone, so that closing it gives its cell the focus again.
    if (board.cases.length) {
      if (changed("metric", "slice")) drawIntervals(find(".intervals"), board, view);
      if (changed("metric", "slice")) drawHeatmap(find(".heatmap"), find(".legend"), board, view, openCase);
      if (changed("metric", "slice", "unit")) drawCosts(find(".costs"), board, view);
      if (changed("metric", "slice", "run")) drawWorst(find(".worst .cases"), board, view, openCase);
    }
    drawn = view;
    drawDialog();
    if (faults.length) find(".bad-link").scrollIntoView({ block: "nearest" });
  };
  addEventListener("popstate", draw);
  addEventListener("resize", () => board.cases.length && drawCosts(find(".costs"), board, drawn));
  draw();
}

document.querySelectorAll(".board").forEach((article, i) => startBoard(article, addressOf(i)));
