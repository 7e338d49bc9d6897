// Wiring: each board has one metric, one slice of its cases and one unit of cost.

function startBoard(article, board) {
  const find = (selector) => article.querySelector(selector);
  makeSortable(find(".ranking"));
  if (!board.cases.length) return;

  const view = { metric: data.metrics.find((m) => m.name === "spearman"), slice: "", unit: tellingUnit(board) };
  let unpacking;
  const open = async (row, place) => {
    unpacking ??= unpack(find(".packed").textContent);
    showCase(board, await unpacking, { row, place, attempt: 0 });
  };
  const costs = () => drawCosts(find(".costs"), board, view);
  const change = (changes) => {
    Object.assign(view, changes);
    drawIntervals(find(".intervals"), board, view);
    drawHeatmap(find(".heatmap"), find(".legend"), board, view, open);
    costs();
  };

  makeSwitch(find(".metric"), data.metrics, view.metric, (metric) => change({ metric }));
  makeSwitch(find(".unit"), UNITS, view.unit, (unit) => change({ unit }));
  find(".unit").hidden = !board.rows.some((row) => row.spend?.calls);
  const slices = [...new Set(board.rows.flatMap((row) => Object.keys(row.slices)))].sort();
  fill(
    find(".slice"),
    { onchange: ({ target }) => change({ slice: target.value }) },
    slices.map((value) => html("option", { value }, value || "All cases")),
  );
  find(".charts").hidden = false;
  change({});
  addEventListener("resize", costs);
}

document.querySelectorAll(".board").forEach((article, i) => startBoard(article, data.boards[i]));
