// The ranking's controls. Sorting stays within each track, and keeps unranked runs and undefined figures last.

/** Makes each title sort its column and each run's name lead to its worst cases, and explains the tracks. */
function addControls(table, address, showWorst) {
  const button = (span, attributes) => span.replaceWith(html("button", attributes, nameParts(span.textContent)));
  for (const head of table.tHead.rows[0].cells) {
    const { key } = head.dataset;
    button(head.firstChild, { onclick: () => address.go({ sort: (address.get("sort") ?? "rank") === key ? `-${key}` : key }) });
  }
  for (const row of table.querySelectorAll(".row:not([data-track=reference])")) {
    button(row.querySelector(".name span"), { title: "Show its worst cases", onclick: () => showWorst(row.dataset.label) });
  }
  for (const title of table.querySelectorAll(".group span")) {
    const track = title.textContent;
    refill(fill(title, { "data-track": track }, []), html("b", {}, track), " ", data.tracks[track]);
  }
}

/** Sorts by a column's key, or the other way round by `-key`. */
function sortRanking(table, order) {
  const heads = [...table.tHead.rows[0].cells];
  const head = heads.find(({ dataset }) => [dataset.key, `-${dataset.key}`].includes(order)) ?? heads[0];
  const ascending = (head.dataset.first === "ascending") !== (order === `-${head.dataset.key}`);
  const direction = ascending ? "ascending" : "descending";
  if (head.getAttribute("aria-sort") === direction) return;
  heads.forEach((other) => other.removeAttribute("aria-sort"));
  head.setAttribute("aria-sort", direction);

  const cell = (row) => row.cells[head.cellIndex];
  const isName = head.classList.contains("name");
  const last = (row) => row.classList.contains("caution") || !(isName || "value" in cell(row).dataset);
  const before = (a, b) => (isName ? a.textContent.localeCompare(b.textContent) : a.dataset.value - b.dataset.value || 0);
  for (const body of table.tBodies) {
    // Ties keep the order in which the page was written.
    body.written ??= [...body.querySelectorAll(".row")];
    body.append(...body.written.toSorted((a, b) => last(a) - last(b) || (ascending ? 1 : -1) * before(cell(a), cell(b))));
  }
}
