import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import synthony_eval as api
from synthony_eval import Reply
from synthony_eval.agents.parsing.reply import (
    CUT_OFF,
    LONGEST_PROSE,
    TOO_LONG,
    read_names,
    read_ranking,
)

SHOWN = "AIM ARF AutoDiff BayesianNetwork CART DPCART NFlow SMOTE TabDDPM TVAE".split()  # noqa: SIM905
BEST = "CART SMOTE DPCART TVAE ARF TabDDPM BayesianNetwork AIM NFlow AutoDiff".split()  # noqa: SIM905
OTHER = [*BEST[5:], *BEST[:5]]


def read(text, candidates=SHOWN, cut_off=False):
    reply = Reply(message={}, text=text, cut_off=cut_off, usage=None, cost=None, seconds=0)
    return read_ranking(reply, candidates)


def if_repeated(text, candidates=SHOWN):
    """The ranking that is scored if the model gives this reply to the repair turn too."""
    reading = read(text, candidates)
    return reading.ranking or reading.unconfirmed


def answer(names, **more):
    return json.dumps({"ranking": names, **more})


def each(names, template, between="\n"):
    return between.join(template.format(n=n, name=name) for n, name in enumerate(names, 1))


def places(names):
    return sorted((name, place) for place, name in enumerate(names, 1))


def with_medals(names, template):
    medals = "\U0001f947\U0001f948\U0001f949"
    podium = [f"{medal} {name}" for medal, name in zip(medals, names, strict=False)]
    return "\n".join([*podium, *each(names, template).split("\n")[3:]])


ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh".split()  # noqa: SIM905
STYLES = {
    "fenced": lambda r: (
        f"Here you go:\n```json\n{json.dumps({'ranking': r}, indent=2)}\n```\nDone."
    ),
    "python": lambda r: str({"ranking": r}),
    "trailing comma": lambda r: "{ranking: [" + each(r, '"{name}",', " ") + "],}",
    "comments": lambda r: '{"ranking": [\n' + each(r, '"{name}", // beats CART, ARF') + "\n]}",
    "curly quotes": lambda r: (
        "{\u201cranking\u201d: [" + each(r, "\u201c{name}\u201d", ", ") + "]}"
    ),
    "no last brace": lambda r: answer(r)[:-1],
    "nested": lambda r: json.dumps({"result": {"ranking": r, "candidates": SHOWN}}),
    "encoded twice": lambda r: json.dumps(answer(r)),
    "written tool call": lambda r: json.dumps({"name": "submit", "arguments": answer(r)}),
    "array": lambda r: json.dumps(r),
    "unquoted": lambda r: f"[{', '.join(r)}]",
    "numbered in brackets": lambda r: f"[{each(r, '{n}. {name}', ', ')}]",
    "objects": lambda r: answer([{"name": name, "rank": n} for name, n in places(r)]),
    "objects in order": lambda r: answer([{"synthesizer": n, "why": "Like CART."} for n in r]),
    "name to place": lambda r: answer(dict(places(r))),
    "place to name": lambda r: json.dumps(dict(enumerate(r, 1))),
    "one string": lambda r: answer(", ".join(r)),
    "yaml": lambda r: "ranking:\n" + each(r, "  - {name}"),
    "bold": lambda r: each(r, "{n}. **{name}**"),
    "bold numbers": lambda r: each(r, "**{n}. {name}** \u2013 unlike CART, ARF or AIM", "\r\n"),
    "backticks": lambda r: each(r, "{n}) `{name}`: better than DPCART"),
    "headings": lambda r: each(r, "### {n}. {name}\nIt beats AIM.\n- CART is close\n- fast\n"),
    "sublists": lambda r: each(r, "{n}. {name} is good\n   1. fast\n   2. ARF is not"),
    "all ones": lambda r: each(r, "1. {name}"),
    "aligned": lambda r: each(r, "{n:2}. {name}"),
    "rank n": lambda r: each(r, "Rank {n}: {name}"),
    "countdown": lambda r: "\n".join(each(r, "{n}. {name}").split("\n")[::-1]),
    "scored": lambda r: "\n".join(f"{n}. {name} ({1 / n:.2f})" for n, name in enumerate(r, 1)),
    "bullets": lambda r: each(r, "* {name}"),
    "described": lambda r: "Best first:\n" + each(r, "- **{name}**: does well on skew"),
    "lines": lambda r: "\n".join(r),
    "place after": lambda r: "\n".join(f"{name}: #{n}" for name, n in places(r)),
    "table": lambda r: (
        "| Rank | Name | Why |\n|--|--|--|\n" + each(r, "| {n} | {name} | not AIM |")
    ),
    "table by name": lambda r: (
        "|Name|Rank|\n|-|-|\n" + "\n".join(f"|{a}|{n}|" for a, n in places(r))
    ),
    "commas": lambda r: ", ".join(r) + ".",
    "wrapped": lambda r: f"{', '.join(r[:2])},\n{', '.join(r[2:])}",
    "introduced": lambda r: "Given the available options, I suggest:\n" + each(r, "{n}. {name}"),
    "chain": lambda r: "I would say " + " > ".join(r),
    "arrows": lambda r: " -> ".join(r),
    "inline numbers": lambda r: each(r, "{n}. {name}", " "),
    "prose": lambda r: (
        f"AIM and DPCART add noise. So my ranking is {', '.join(r[:-1])} and {r[-1]}."
    ),
    "then": lambda r: f"The best is {', then '.join(r[:-1])}, and finally {r[-1]}.",
    "final answer": lambda r: (
        f"Steps:\n1. Skew is high.\n2. CART copes.\n\n**Final answer:** {', '.join(r)}"
    ),
    "html": lambda r: f"<ol>{each(r, '<li>{name}</li>', '')}</ol>",
    "boxed": lambda r: "$\\boxed{" + each(r, "\\text{{{name}}}", ", ") + "}$",
    "yaml objects": lambda r: (
        "ranking:\n" + "\n".join(f"  - name: {name}\n    rank: {n}" for name, n in places(r))
    ),
    "yaml, rank first": lambda r: "\n".join(f"- rank: {n}\n  name: {a}" for a, n in places(r)),
    "priorities": lambda r: answer([{"name": name, "priority": n} for name, n in places(r)]),
    "ordinals": lambda r: answer([{"name": a, "rank": ORDINALS[n - 1]} for a, n in places(r)]),
    "places in names": lambda r: answer([f"{name} (rank {n})" for name, n in places(r)]),
    "ordinals after": lambda r: "\n".join(f"- {a}: {ORDINALS[n - 1]} place" for a, n in places(r)),
    "pairs": lambda r: answer(places(r)),
    "xml": lambda r: (
        "<ranking>" + "".join(f'<item rank="{n}">{a}</item>' for a, n in places(r)) + "</ranking>"
    ),
    "xml fields": lambda r: "\n".join(
        f"<item>\n  <name>{a}</name>\n  <rank>{n}</rank>\n</item>" for a, n in places(r)
    ),
    "medals": lambda r: with_medals(r, "{n}. {name}"),
    "medals and bullets": lambda r: with_medals(r, "- {name}"),
    "medals and lines": lambda r: with_medals(r, "{name}"),
    "enumeration commas": lambda r: "\u3001".join(r) + "\u3002",
    "wide commas": lambda r: "\uff0c".join(r),
    "wide chain": lambda r: " \uff1e ".join(r),
    "arabic commas": lambda r: "\u060c ".join(r),
    "suitability": lambda r: (
        "Here are the synthesizers in order of suitability:\n"
        + each(r, "{n}. **{name}**: good fit.")
    ),
    "french": lambda r: "Voici mon classement :\n\n" + each(r, "{n}. **{name}**: good fit."),
    "german": lambda r: "Vom besten zum schlechtesten:\n" + each(r, "{n}. {name}"),
    "chinese": lambda r: "\u6392\u540d\uff1a" + "\u3001".join(r),
}
# Words around these lists say what they are, or name a candidate again.
TO_CONFIRM = {"headings", "sublists", "introduced", "chain", "then"}
TO_CONFIRM |= {"suitability", "french", "german", "chinese"}
styles = pytest.mark.parametrize("write", STYLES.values(), ids=STYLES)


def test_the_requested_json_is_strict():
    reading = read(answer(BEST, reason="Trees cope with skew.", confidence=1))
    assert (list(reading.ranking), reading.strict, reading.fault) == (BEST, True, None)
    assert reading.reason == "Trees cope with skew."


@pytest.mark.parametrize("style", STYLES)
def test_any_reasonable_style_is_read_at_once_or_when_it_is_confirmed(style):
    reading = read(STYLES[style](BEST))
    expected = (None, tuple(BEST)) if style in TO_CONFIRM else (tuple(BEST), None)
    assert (reading.ranking, reading.unconfirmed, reading.strict) == (*expected, False)


@styles
def test_the_last_ranking_wins_over_an_echoed_example(write):
    assert if_repeated(f"{answer(SHOWN)}\n\n{write(BEST)}") == tuple(BEST)


@styles
@pytest.mark.parametrize(
    "faulty", [BEST[:8], [*BEST[:9], "CART"], [*BEST[:4], "CTGAN", *BEST[4:]], ["CTGAN", *BEST[1:]]]
)
def test_a_faulty_final_ranking_never_falls_back_to_an_earlier_one(write, faulty):
    if write is STYLES["name to place"] and len(set(faulty)) < len(faulty):
        faulty = BEST[:9]
    reading = read(f"{answer(SHOWN)}\n\n{write(faulty)}")
    assert (reading.ranking, reading.unconfirmed) == (None, None)
    assert reading.fault


@pytest.mark.slow
@given(st.permutations(SHOWN), st.integers(3, 10), st.sampled_from(sorted(STYLES)))
def test_any_order_of_any_number_of_candidates_survives_any_style(order, count, style):
    order = order[:count]
    # The order shown needs saying outright, which has tests of its own.
    assume(order != sorted(order) and order != sorted(order, key=str.casefold))
    assert if_repeated(STYLES[style](order), sorted(order)) == tuple(order)


@pytest.mark.slow
@given(st.lists(st.text(min_size=1), min_size=1, max_size=12, unique=True), st.booleans())
def test_any_names_survive_json(names, fenced):
    text = f"```json\n{answer(names)}\n```" if fenced else answer(names)
    assert read(text, sorted(names)).ranking == tuple(names)


@given(
    st.lists(st.sampled_from([*SHOWN[:3], *'[]{}",:\n|>-\\', "1. ", "2. ", "ranking", "</think>"]))
)
def test_a_ranking_is_only_ever_made_of_names_that_were_written(parts):
    reading = read("".join(parts), SHOWN[:3])
    assert (reading.ranking is None) != (reading.fault is None)
    if reading.ranking:
        assert sorted(reading.ranking) == SHOWN[:3]
        assert set(reading.ranking) <= set(parts)


@pytest.mark.parametrize(
    "thought", ["<think>{}</think>", "{}</think>", "[THINK]{}[/THINK]", "<Thinking>{}</Thinking>"]
)
def test_a_draft_inside_reasoning_is_not_the_answer(thought):
    draft = thought.format(answer(SHOWN))
    assert read(draft + answer(BEST)).ranking == tuple(BEST)
    assert read(draft + "I cannot say.").ranking is None


@pytest.mark.parametrize(
    ("text", "cut_off"),
    [
        ("<think>" + answer(BEST), False),
        ("", True),
        (each(BEST, "{n}. {name}: decent on skew") + "\nWeighing these, the strongest is", True),
        (answer(SHOWN) + "\n" + answer(BEST)[:30], True),
        (answer(SHOWN) + "\nWait, the table is skewed, so", True),
    ],
)
def test_an_unfinished_reply_is_cut_off(text, cut_off):
    assert read(text, cut_off=cut_off).fault == CUT_OFF


def test_a_whole_ranking_stands_when_only_its_reason_is_cut_off():
    assert read(answer(BEST, reason="Trees cope")[:-5], cut_off=True).ranking == tuple(BEST)


@pytest.mark.parametrize(
    "remark",
    [
        "Top three: CART, SMOTE, DPCART.",
        "Why:\n" + each(BEST[:7], "{n}. {name}: it suits this table"),
        "Notes:\n" + each(SHOWN, "- {name}: one of the usual methods"),
        "The candidates were: " + ", ".join(SHOWN),
        'This follows the form {"ranking": ["<name>", ...]}.',
        "Final note: AIM and DPCART add noise.",
        "Why:\n" + each(SHOWN, "{n}. **{name}**: has some strengths"),
        "Scores used:\n\n| # | Name | Quality |\n|--|--|--|\n"
        + each(SHOWN, "| {n} | {name} | 0.5 |"),
        f"This ranking covers all ten: {', '.join(SHOWN)}.",
        "If you need privacy, use AIM, DPCART or BayesianNetwork instead.",
        "Explanation of each:\n" + each(SHOWN, "{n}. {name}: one of the usual methods"),
        "Only [AIM, DPCART] are private.",
    ],
)
def test_remarks_after_a_ranking_do_not_replace_it(remark):
    reading = read(f"{answer(BEST)}\n\n{remark}")
    assert (reading.unconfirmed if "AIM" in remark or "CART" in remark else reading.ranking) == (
        tuple(BEST)
    )


@pytest.mark.parametrize(
    "text",
    [
        "I cannot help with that.",
        f"I cannot rank {', '.join(SHOWN)} without more information.",
        f"Do you want me to rank {', '.join(SHOWN)}?",
        f"You asked me to rank these: {', '.join(SHOWN)}. I need the data first.",
        f"To find the best one I would compare {', '.join(SHOWN)}.",
        f"Candidates, in no particular order: {', '.join(BEST)}.",
        f"{', '.join(BEST)} are all equally good.",
        each(BEST, "- {name}") + "\n\nThey are all equally good.",
        "The synthesizers:\n" + each(SHOWN, "{n}. {name}"),
        "Before the ranking, a look at each:\n" + each(SHOWN, "{n}. {name}: a usual method"),
        json.dumps({"candidates": SHOWN, "error": "cannot decide"}),
        "Analysis:\n" + each(SHOWN, "{n}. {name}: one of the usual methods"),
        f"The candidates are {', '.join(SHOWN)}. I cannot choose.",
        f"For example: {answer(SHOWN)}",
        "Here is what I know:\n" + each(SHOWN, "- {name}: one of the usual methods"),
        each(BEST, "{n}. {name}").replace("3.", "2."),
        answer([BEST[:2], *BEST[2:]]),
        answer(dict.fromkeys(BEST, "good")),
    ],
)
def test_names_in_no_stated_order_are_not_a_ranking(text):
    assert read(text).ranking is None


@pytest.mark.parametrize(
    "text",
    [
        ", ".join(SHOWN),
        json.dumps(SHOWN),
        each(SHOWN, "{n}. {name}"),
        "I would recommend the following:\n" + each(SHOWN, "- {name}"),
        f"My ranking is {', '.join(SHOWN)}.",
        "Final ranking:\n" + each(SHOWN, "{n}. {name}: a usual method"),
    ],
)
def test_the_order_shown_is_scored_when_it_is_the_answer(text):
    assert if_repeated(text) == tuple(SHOWN)


@pytest.mark.parametrize(
    "text",
    [
        f"First guess: {answer(OTHER)}\nHaving seen the profile, my final answer:\n{answer(BEST)}",
        f"AIM is the worst here. CART is safe.\n\n{answer(BEST)}\nI hope that this helps!",
        "A look at each:\n" + each(OTHER, "{n}. {name}: suits it") + f"\nSo:\n{answer(BEST)}",
        f"{answer(OTHER)}\n\n" + each(BEST, "{n}. {name}"),
        f"{answer(OTHER)}\nMy ranking:\n" + each(BEST, "{n}. {name}: suits it"),
        f"```json\n{answer(BEST, reason='No <think> was needed')}\n```",
        f"```json\n{answer(BEST, reason='No </think> was needed')}\n```",
        each(BEST, "{n}. {name}: suits it") + f"\n\nHere is the JSON for you:\n{answer(BEST)}",
        f"Candidates, in no particular order: {', '.join(SHOWN)}.\n{answer(BEST)}",
        f"Since privacy is not needed, my ranking is: {', '.join(BEST)}",
        "Best first, worst last:\n" + each(BEST, "{n}. {name}"),
    ],
)
def test_words_around_an_answer_do_not_hide_it(text):
    assert read(text).ranking == tuple(BEST)


@pytest.mark.parametrize(
    "second",
    [
        "If privacy were the goal, the order would be:\n" + each(OTHER, "{n}. {name}"),
        f"If privacy were the goal: {answer(OTHER)}",
        "Ranking by speed:\n" + each(OTHER, "{n}. {name}"),
        "Why:\n" + each(OTHER, "{n}. {name}: has some strengths"),
        "Explanation of the ranking:\n" + each(OTHER, "{n}. {name}: has some strengths"),
        f"For example: {answer(OTHER)}",
        "On reflection, swap the first two.",
        "On reflection, move SMOTE to the top.",
        f"Under a strict privacy need it would be {answer(OTHER)}",
        f"Bei strengem Datenschutz hingegen:\n{answer(OTHER)}",
        f"Based on the examples and the profile:\n{answer(OTHER)}",
    ],
)
def test_a_second_order_that_is_not_clearly_the_answer_is_a_fault(second):
    assert if_repeated(f"{answer(BEST)}\n\n{second}") is None


@pytest.mark.parametrize(
    "text",
    [
        f"{answer(BEST)}\nNach reiflicher \u00dcberlegung geh\u00f6rt SMOTE nach vorn.",
        "En uygun olmayandan ba\u015flayarak:\n" + each(BEST, "{n}. {name}"),
        "[Reasoning]\nIt is skewed.\n\n" + "\n".join(BEST) + "\n\nThanks",
    ],
)
def test_words_in_any_language_leave_a_list_to_be_confirmed(text):
    assert (read(text).ranking, read(text).unconfirmed) == (None, tuple(BEST))


@pytest.mark.parametrize(
    "text",
    [
        answer([{"name": name, "rang": n} for name, n in places(BEST)]),
        answer([{"name": name, "tier": "ABCDEFGHIJ"[n - 1]} for name, n in places(BEST)]),
        "\n".join(f'<item score="{11 - n}">{name}</item>' for name, n in places(BEST)),
        f"I cannot rank {', '.join(SHOWN)} without more information.",
        f"For example: {answer(SHOWN)}",
    ],
)
def test_the_order_shown_is_never_scored_when_something_else_is_meant(text):
    assert if_repeated(text) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replies", "scored"),
    [
        ([STYLES["french"](BEST)] * 2, BEST),
        ([STYLES["french"](BEST), STYLES["suitability"](BEST)], BEST),
        ([STYLES["french"](BEST), STYLES["french"](OTHER)], None),
        ([STYLES["french"](BEST[::-1]), answer(BEST)], BEST),
    ],
)
def test_a_model_that_twice_gives_the_same_single_order_has_answered(
    tiny_suite, provider, replies, scored
):
    provider.queue(*replies)
    [run] = api.run(agent="zero-shot", suite="tiny", case="t0/privacy", model=provider.settings())
    [result] = run.results
    assert (result.ranking, result.read_as) == (scored and tuple(scored), scored and "repaired")
    assert api.verify(run).verified


def test_two_rankings_in_one_object_are_a_fault():
    text = f"Here: {answer(BEST, otherwise={'ranking': OTHER})}"
    assert "more than one order" in read(text).fault


@pytest.mark.parametrize("order", [SHOWN, BEST[::-1]])
@pytest.mark.parametrize(
    "write",
    [
        lambda scores: json.dumps(scores),
        lambda scores: json.dumps({"scores": scores}),
        lambda scores: answer([{"name": k, "score": v / 10} for k, v in scores.items()]),
        lambda scores: "\n".join(f"{k}: {v}" for k, v in scores.items()),
        lambda scores: "Ranking:\n" + "\n".join(f"- {k} ({v}/10)" for k, v in scores.items()),
        lambda scores: "Ranking: " + ", ".join(f"{k} ({v})" for k, v in scores.items()),
        lambda scores: (
            "Ranking:\n|Name|Fit|\n" + "\n".join(f"|{k}|{v}|" for k, v in scores.items())
        ),
    ],
)
def test_scores_are_never_read_as_places_or_overruled_by_their_rows(write, order):
    assert read(write({name: 10 - BEST.index(name) for name in order})).ranking is None


@pytest.mark.parametrize(
    "template",
    [
        "From worst to best: {}",
        "Ranked from weakest to strongest:\n{}",
        "My ranking, least suitable first: {}",
        "Ranking (best last): {}",
        "{} (worst to best)",
        "{{worst_to_best: [{}]}}",
        "{}\n\nThat is in ascending order.",
        "Starting with the least suitable:\n{}",
        "Beginnend mit dem am wenigsten geeigneten:\n{}",
        "Vom schlechtesten zum besten:\n{}",
        "Du pire au meilleur :\n{}",
    ],
)
def test_an_order_that_is_not_best_first_is_a_fault(template):
    for written in (", ".join(BEST[::-1]), each(BEST[::-1], "{n}. {name}"), answer(BEST[::-1])):
        assert if_repeated(template.format(written)) is None


@pytest.mark.parametrize(
    "beside",
    [
        {"order": "worst to best"},
        {"order": "worst_first"},
        {"direction": "ascending"},
        {"reason": "Listed from least to most suitable."},
    ],
)
def test_a_key_that_turns_the_ranking_round_is_a_fault(beside):
    text = answer(BEST[::-1], **beside)
    assert if_repeated(text) is if_repeated(f"```json\n{text}\n```") is None
    assert read(answer(BEST, order="best to worst")).strict


def test_spellings_are_read_as_meant_but_near_misses_are_not():
    spelt = "cart|Smote|DP-Cart|T VAE|Adversarial random forest (ARF)|Tab_DDPM|Bayesian Networks"
    reading = read_names([*spelt.split("|"), "AIM (private)", "nflow", "Auto Diff"], SHOWN)
    assert (reading.ranking, reading.strict) == (tuple(BEST), False)
    for miss in ("CART-GAN", "CARTS", "DP CART", "Private CART"):
        assert read_names([miss, *BEST[1:]], SHOWN).ranking is None


def test_names_that_differ_only_in_case_or_by_a_suffix_stay_apart():
    names = ["gan", "GAN", "GAN v2", "C++", "C#"]
    assert read(each(names, "{n}. **{name}**"), sorted(names)).ranking == tuple(names)


def test_the_fault_names_duplicates_unknown_and_missing_names():
    assert read_names(["CART", "CART", "CTGAN"], ["CART", "ARF", "AIM"]).fault == (
        "The ranking repeats CART; it has unknown names: 'CTGAN'; it leaves out ARF, AIM."
    )


@pytest.mark.parametrize("value", [None, 3, {"CART": 1}, [1, 2], [BEST]])
def test_a_value_that_is_not_names_is_a_fault(value):
    assert "list of names" in read_names(value, SHOWN).fault


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit", ["[", '{"a":', '"', " ", "1. CART\n", "CART, ", "<think>", "(", "|", '\\"']
)
def test_huge_and_deeply_nested_replies_are_read(unit):
    text = f"x{unit * 10_000}</think>\n\nFinal answer:\n{answer(BEST)}"
    assert read(text).ranking == tuple(BEST)
    assert read(f"[{unit * 10_000}").ranking is None


def test_reasoning_and_a_reason_may_be_long_but_the_text_to_search_may_not():
    ramble = "CART, " * (LONGEST_PROSE // 5)
    assert read(f"<think>{ramble}</think>{BEST}").ranking == tuple(BEST)
    assert read(answer(BEST, reason=ramble)).ranking == tuple(BEST)
    assert read(ramble + answer(BEST)).fault == TOO_LONG
    assert read(answer(ramble.split())).fault == TOO_LONG


def test_real_replies_of_small_models(shared):
    lines = (shared / "reference" / "replies.jsonl").read_text().splitlines()
    readings = [
        read(row["text"], row["prompt_order"], row["finish"] == "length")
        for row in map(json.loads, lines)
    ]
    assert [n for n, reading in enumerate(readings) if reading.ranking] == [3, 7, 9, 10, 15]
    assert [n for n, reading in enumerate(readings) if reading.strict] == [3]
    assert [n for n, reading in enumerate(readings) if reading.fault == CUT_OFF] == [1, 5, 11]
    assert "repeats AutoDiff, BayesianNetwork" in readings[0].fault
    assert "'AutoDecisionTree', 'TFP'" in readings[2].fault
