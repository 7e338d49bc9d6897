// Wiring. A control only changes the address, and each board draws what the address says.

function startBoard(article, board, address) {
  const find = (selector) => article.querySelector(selector);
  const sortBy = makeSortable(find(".ranking"), address);
  const slices = [...new Set(board.rows.flatMap((row) => Object.keys(row.slices)))].sort();
  // Skill tells good agents apart best, but has little to show if none beats best-fixed.
  const skilled = board.rows.some((row) => row.verdicts.skill === "better");
  const usualMetric = metricNamed(skilled ? "skill" : "pair_regret");
  const currentView = () => ({
    metric: metricNamed(address.get("metric")) ?? usualMetric,
    slice: slices.includes(address.get("cases")) ? address.get("cases") : "",
    unit: UNITS.find(({ name }) => name === address.get("cost")) ?? tellingUnit(board),
  });

  const pressMetric = makeSwitch(find(".metric"), data.metrics, ({ name }) => address.go({ metric: name }));
  const pressUnit = makeSwitch(find(".unit"), UNITS, ({ name }) => address.go({ cost: name }));
  find(".unit").hidden = !board.rows.some((row) => row.spend?.calls);
  fill(
    find(".slice"),
    { onchange: ({ target }) => address.go({ cases: target.value }) },
    slices.map((value) => html("option", { value }, value || "All cases")),
  );
  find(".charts").hidden = !board.cases.length;

  const openCase = (row, evalCase) => address.go({ case: evalCase.id, agent: row.label });
  const drawDialog = makeCaseDialog(board, find(".packed"), address);
  let drawn = {};
  const draw = () => {
    sortBy(address.get("sort"));
    if (!board.cases.length) return;
    const view = currentView();
    // Opening a case leaves the charts alone, so that closing it gives its cell the focus again.
    if (Object.keys(view).some((key) => view[key] !== drawn[key])) {
      drawn = view;
      pressMetric(view.metric);
      pressUnit(view.unit);
      find(".slice").value = view.slice;
      drawIntervals(find(".intervals"), board, view);
      drawHeatmap(find(".heatmap"), find(".legend"), board, view, openCase);
      drawCosts(find(".costs"), board, view);
    }
    drawDialog();
  };
  addEventListener("popstate", draw);
  addEventListener("resize", () => board.cases.length && drawCosts(find(".costs"), board, drawn));
  draw();
}

document.querySelectorAll(".board").forEach((article, i) => startBoard(article, data.boards[i], addressOf(i)));
