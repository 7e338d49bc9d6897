// One run's cases, the worst first.

const FIRST_WORST = 10;

function drawWorst(target, board, view, open, most = FIRST_WORST) {
  const { metric, column } = caseMetric(view.metric);
  const sign = metric.lower ? -1 : 1;
  const scored = board.cases
    .map((evalCase, place) => ({ evalCase, invalid: view.run.cells[place][0], value: view.run.cells[place][column] }))
    .filter(({ evalCase, value }) => value !== null && inSlice(evalCase, view.slice))
    .sort((a, b) => sign * (a.value - b.value));
  const item = ({ evalCase, invalid, value }) =>
    html(
      "li",
      {},
      html("button", { onclick: () => open(view.run, evalCase) }, evalCase.id),
      invalid > 0 && html("span", { class: "mark" }, "invalid"),
      html("b", {}, figure(metric, value)),
    );
  const showAll = () => drawWorst(target, board, view, open, Infinity);
  refill(
    target,
    html("ol", {}, scored.slice(0, most).map(item)),
    note(
      scored.length ? `By ${metric.title}, the worst first. Click a case for its prompt, its reply and the oracle. ` : "It finished none of these cases.",
      scored.length > most && html("button", { class: "more", onclick: showAll }, `Show all ${scored.length}`),
    ),
  );
}
