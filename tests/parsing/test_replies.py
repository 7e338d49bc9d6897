import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from synthony_eval.files.resources import LONGEST_PROSE
from synthony_eval.llm.chat import Reply
from synthony_eval.parsing.reply import CUT_OFF, TOO_LONG, read_names, read_ranking

SHOWN = "AIM ARF AutoDiff BayesianNetwork CART DPCART NFlow SMOTE TabDDPM TVAE".split()  # noqa: SIM905
BEST = "CART SMOTE DPCART TVAE ARF TabDDPM BayesianNetwork AIM NFlow AutoDiff".split()  # noqa: SIM905
OTHER = [*BEST[5:], *BEST[:5]]


def read(text, candidates=SHOWN, cut_off=False):
    reply = Reply(message={}, text=text, cut_off=cut_off, usage=None, cost=None, seconds=0)
    return read_ranking(reply, candidates)


def answer(names, **more):
    return json.dumps({"ranking": names, **more})


def each(names, template, between="\n"):
    return between.join(template.format(n=n, name=name) for n, name in enumerate(names, 1))


def places(names):
    return sorted((name, place) for place, name in enumerate(names, 1))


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
}
styles = pytest.mark.parametrize("write", STYLES.values(), ids=STYLES)


def test_the_requested_json_is_strict():
    reading = read(answer(BEST, reason="Trees cope with skew.", confidence=1))
    assert (list(reading.ranking), reading.strict, reading.fault) == (BEST, True, None)
    assert reading.reason == "Trees cope with skew."


@styles
def test_any_reasonable_style_is_read_leniently(write):
    reading = read(write(BEST))
    assert (reading.ranking, reading.strict) == (tuple(BEST), False)


@styles
def test_the_last_ranking_wins_over_an_echoed_example(write):
    assert read(f"{answer(SHOWN)}\n\n{write(BEST)}").ranking == tuple(BEST)


@styles
@pytest.mark.parametrize(
    "faulty", [BEST[:8], [*BEST[:9], "CART"], [*BEST[:4], "CTGAN", *BEST[4:]], ["CTGAN", *BEST[1:]]]
)
def test_a_faulty_final_ranking_never_falls_back_to_an_earlier_one(write, faulty):
    if write is STYLES["name to place"] and len(set(faulty)) < len(faulty):
        faulty = BEST[:9]
    reading = read(f"{answer(SHOWN)}\n\n{write(faulty)}")
    assert reading.ranking is None
    assert reading.fault


@pytest.mark.slow
@given(st.permutations(SHOWN), st.integers(3, 10), st.sampled_from(sorted(STYLES)))
def test_any_order_of_any_number_of_candidates_survives_any_style(order, count, style):
    order = order[:count]
    # The order shown needs saying outright, which has tests of its own.
    assume(order != sorted(order) and order != sorted(order, key=str.casefold))
    assert read(STYLES[style](order), sorted(order)).ranking == tuple(order)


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
    assert read(f"{answer(BEST)}\n\n{remark}").ranking == tuple(BEST)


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
    assert read(text).ranking == tuple(SHOWN)


@pytest.mark.parametrize(
    "text",
    [
        "[Reasoning]\nIt is skewed.\n\n" + "\n".join(BEST) + "\n\nThanks",
        f"First guess: {answer(OTHER)}\nBased on the examples and the profile:\n{answer(BEST)}",
        f"{answer(OTHER)}\n\n" + each(BEST, "{n}. {name}"),
        f"{answer(OTHER)}\nMy ranking for fidelity:\n" + each(BEST, "{n}. {name}: suits it"),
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
    ],
)
def test_a_second_order_that_is_not_clearly_the_answer_is_a_fault(second):
    assert read(f"{answer(BEST)}\n\n{second}").ranking is None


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
    ],
)
def test_an_order_that_is_not_best_first_is_a_fault(template):
    assert read(template.format(", ".join(BEST[::-1]))).ranking is None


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


@pytest.mark.parametrize(
    "unit", ["[", '{"a":', '"', " ", "1. CART\n", "CART, ", "<think>", "(", "|"]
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
