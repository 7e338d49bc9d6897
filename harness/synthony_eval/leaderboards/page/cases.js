// One case of one run: its ranking beside the oracle, and the conversation that led to it.

const dialog = document.querySelector("dialog");
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());

async function unpackCases(packed) {
  const documents = await unpack(packed);
  const [oracles, lines] = documents.splice(-2).map((text) => JSON.parse(text));
  return { oracles, lines, attemptsOf: (row) => JSON.parse(documents[row]) };
}

/** Returns a function that shows the case that the address names, or closes it if there is none. */
function makeCaseDialog(board, packed, address) {
  let unpacking;
  const leave = () => address.go({ case: null, agent: null, repeat: null });
  dialog.addEventListener("close", () => dialog.open || dialog.board !== board || leave());
  return async () => {
    const unpacked = address.get("case") && (await (unpacking ??= unpackCases(packed)));
    // The address may have moved on during the wait.
    const place = board.cases.findIndex(({ id }) => id === address.get("case"));
    const row = board.runs.find(({ label }) => label === (address.get("agent") ?? label));
    if (place < 0 || !row) {
      if (dialog.board !== board) return;
      // The address stays as it is, so that a bad link's notice does too.
      dialog.board = null;
      return dialog.close();
    }
    dialog.board = board;
    showCase(board, unpacked, address, row, place);
  };
}

function showCase(board, unpacked, address, row, place) {
  const evalCase = board.cases[place];
  const attempts = unpacked.attemptsOf(board.rows.indexOf(row))[place];
  const attempt = attempts.find(({ repeat }) => repeat === (address.get("repeat") ?? repeat));
  const lacking = attempts.length ? `This run has no repeat “${address.get("repeat")}” of this case.` : "The run stopped before this case.";
  const oracle = unpacked.oracles[place];

  const step = (label, sign, next) =>
    html("button", { "aria-label": label, disabled: !next, onclick: () => address.go({ case: next.id, repeat: null }) }, sign);
  const choice = (label, key, chosen, values, title = (value) => value) =>
    html(
      "select",
      { "aria-label": label, onchange: ({ target }) => address.go({ repeat: null, [key]: target.value }) },
      values.map((value) => html("option", { value, selected: value === chosen }, title(value))),
    );

  const top = html(
    "div",
    { class: "top" },
    html(
      "div",
      { class: "heading" },
      html("h2", { id: "case-title" }, evalCase.id),
      html(
        "div",
        { class: "steps" },
        step("Previous case", "←", board.cases[place - 1]),
        step("Next case", "→", board.cases[place + 1]),
        html("button", { "aria-label": "Close", autofocus: true, onclick: () => dialog.close() }, "✕"),
      ),
    ),
    html(
      "div",
      { class: "choices" },
      choice("Agent", "agent", row.label, board.runs.map(({ label }) => label), (label) => board.runs.find((run) => run.label === label).name),
      attempts.length > 1 &&
        choice("Repeat", "repeat", attempt?.repeat, attempts.map(({ repeat }) => repeat), (n) => `repeat ${n}`),
      html("span", { class: "rest" }, `stress: ${evalCase.stresses.join(", ") || "none"}`),
    ),
  );
  const body = html(
    "div",
    { class: "body" },
    html("div", {}, attempt && outcome(attempt, row.cells[place].slice(1)), sideBySide(attempt?.places, oracle)),
    html("div", {}, attempt ? turns(attempt, unpacked.lines) : note(lacking)),
  );
  // Drawing again replaces the control that was used, so its successor takes the focus.
  const used = dialog.open && document.activeElement.getAttribute("aria-label");
  refill(dialog, top, body);
  if (!dialog.open) dialog.showModal();
  else (dialog.querySelector(`[aria-label="${used}"]:enabled`) ?? dialog.querySelector("[autofocus]")).focus();
}

function outcome({ status, metrics, readAs, echo }, means) {
  const fact = (metric, value) => `${metric.title} ${figure(metric, value)}`;
  const facts = [
    { failed: "invalid", unanswered: "unanswered" }[status],
    ...(status === "unanswered" ? [] : (metrics ?? means)).map((value, i) => fact(metricNamed(data.ofCase[i]), value)),
    readAs && `read: ${readAs}`,
    echo && "repeats the order shown",
  ];
  return html("ul", { class: "facts" }, facts.filter(Boolean).map((text) => html("li", {}, text)));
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
    (attempt.turns ?? []).map((parts) => turn(...parts)),
    attempt.reason && turn("reason", "", attempt.reason),
    !attempt.turns && note("No model reply is recorded for this case."),
  ].filter(Boolean);
}
