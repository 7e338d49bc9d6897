// Sorting stays within each track, and keeps incomplete runs and undefined figures last.

function makeSortable(table) {
  const heads = [...table.tHead.rows[0].cells];
  for (const head of heads) {
    head.querySelector("button").addEventListener("click", () => {
      const reversed = { ascending: "descending", descending: "ascending" };
      const direction = reversed[head.getAttribute("aria-sort")] ?? head.dataset.first;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", direction);
      for (const body of table.tBodies) sortRows(body, head.cellIndex, direction);
    });
  }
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
