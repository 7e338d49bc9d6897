// One case of one run: its ranking beside the oracle, and the conversation that led to it.

const dialog = document.querySelector("dialog");
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function showCase(board, unpacked, at) {
  const one = board.cases[at.place];
  const attempts = unpacked.attempts[at.row][at.place];
  const attempt = attempts[at.attempt];
  const oracle = unpacked.oracles[at.place];

  // Drawing again replaces the control that was used, so its successor takes the focus.
  const go = (label, change) => {
    showCase(board, unpacked, { ...at, attempt: 0, ...change });
    dialog.querySelector(`[aria-label="${label}"]`).focus();
  };
  const step = (label, sign, place) =>
    html("button", { "aria-label": label, disabled: !board.cases[place], onclick: () => go(label, { place }) }, sign);
  const choice = (label, key, titles) =>
    html(
      "select",
      { "aria-label": label, onchange: ({ target }) => go(label, { [key]: Number(target.value) }) },
      titles.map((title, value) => title && html("option", { value, selected: value === at[key] }, title)),
    );

  const top = html(
    "div",
    { class: "top" },
    html(
      "div",
      { class: "heading" },
      html("h2", { id: "case-title" }, one.id),
      html(
        "div",
        { class: "steps" },
        step("Previous case", "←", at.place - 1),
        step("Next case", "→", at.place + 1),
        html("button", { "aria-label": "Close", autofocus: true, onclick: () => dialog.close() }, "✕"),
      ),
    ),
    html(
      "div",
      { class: "choices" },
      choice("Agent", "row", board.rows.map((row) => row.cells && row.label)),
      attempts.length > 1 && choice("Repeat", "attempt", attempts.map(({ repeat }) => `repeat ${repeat}`)),
      html("span", { class: "rest" }, `stress: ${one.stresses.join(", ") || "none"}`),
    ),
  );
  const body = html(
    "div",
    { class: "body" },
    html("div", {}, attempt && outcome(attempt), sideBySide(attempt?.places, oracle)),
    html("div", {}, attempt ? turns(attempt, unpacked.lines) : note("The run stopped before this case.")),
  );
  refill(dialog, top, body);
  if (!dialog.open) dialog.showModal();
}

function outcome({ status, metrics, readAs, echo }) {
  const title = (name) => data.metrics.find((metric) => metric.name === name).title;
  const facts = [
    { failed: "invalid", unanswered: "unanswered" }[status],
    ...(metrics ?? []).map((value, i) => `${title(data.ofCase[i])} ${figure(value)}`),
    readAs && `read: ${readAs}`,
    echo && "repeats the order shown",
  ];
  return html("ul", { class: "facts" }, facts.filter(Boolean).map((fact) => html("li", {}, fact)));
}

function sideBySide(places, oracle) {
  const name = (place) => html("span", { class: place === 0 && "best" }, oracle[place].name);
  const row = ({ score, contender }, i) =>
    html(
      "tr",
      {},
      html("td", { class: "place" }, i + 1),
      html("td", {}, places && [name(places[i]), html("span", { class: "place" }, ` (${places[i] + 1})`)]),
      html("td", {}, name(i)),
      html("td", { class: "place" }, score?.toFixed(3), i > 0 && contender && " ~"),
    );
  const heads = ["#", "Agent", "Oracle", "Score"].map((title) => html("th", { scope: "col" }, title));
  return [
    html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, oracle.map(row))),
    note("In brackets: the oracle's rank. ~ is within seed noise of the best."),
  ];
}

function turns(attempt, lines) {
  const turn = (role, remark, numbers) => {
    const text = numbers.map((number) => lines[number]).join("\n");
    return html(
      "details",
      { class: "turn", "data-role": role, open: true },
      html("summary", {}, html("b", {}, role), " ", html("span", { class: "rest" }, remark)),
      text !== "" && html("pre", {}, text),
    );
  };
  return [
    attempt.error && turn("error", "", attempt.error),
    attempt.turns.map((parts) => turn(...parts)),
    attempt.reason && turn("reason", "", attempt.reason),
    !attempt.turns.length && note("No model reply is recorded for this case."),
  ].filter(Boolean);
}
