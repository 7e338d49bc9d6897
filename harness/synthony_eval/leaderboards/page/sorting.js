// Sorting stays within each track, and keeps incomplete runs and undefined figures last.

/** Returns a function that sorts by a column's key, or the other way round by `-key`. */
function makeSortable(table, address) {
  const heads = [...table.tHead.rows[0].cells];
  for (const head of heads) {
    const { key } = head.dataset;
    const onclick = () => address.go({ sort: (address.get("sort") ?? "rank") === key ? `-${key}` : key });
    fill(head.querySelector("button"), { onclick }, []);
  }
  return (order) => {
    const head = heads.find(({ dataset }) => [dataset.key, `-${dataset.key}`].includes(order)) ?? heads[0];
    const ascending = (head.dataset.first === "ascending") !== (order === `-${head.dataset.key}`);
    const direction = ascending ? "ascending" : "descending";
    heads.forEach((other) => other.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", direction);
    for (const body of table.tBodies) sortRows(body, head.cellIndex, direction);
  };
}

function sortRows(body, column, direction) {
  const value = (row) => row.cells[column].dataset.value;
  const name = (row) => row.cells[column].textContent.trim();
  const last = (row) => row.classList.contains("incomplete") || value(row) === "";
  const order = (a, b) => (value(a) === undefined ? name(a).localeCompare(name(b)) : value(a) - value(b));
  const sign = direction === "ascending" ? 1 : -1;
  const rows = [...body.querySelectorAll(".row")];
  body.append(...rows.sort((a, b) => last(a) - last(b) || sign * order(a, b)));
}
