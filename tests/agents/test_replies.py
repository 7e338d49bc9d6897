import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import synthony_eval as api
from synthony_eval import Reply
from synthony_eval.agents.reply_reader import (
    CUT_OFF,
    MAX_SEARCHED_CHARACTERS,
    TOO_LONG,
    read_names,
    read_reply,
)

SHOWN = "AIM ARF AutoDiff BayesianNetwork CART DPCART NFlow SMOTE TabDDPM TVAE".split()  # noqa: SIM905
BEST = "CART SMOTE DPCART TVAE ARF TabDDPM BayesianNetwork AIM NFlow AutoDiff".split()  # noqa: SIM905
OTHER = [*BEST[5:], *BEST[:5]]


def read(text, candidates=SHOWN, cut_off=False, previous=None):
    reply = Reply(message={}, text=text, cut_off=cut_off, usage=None, cost=None, seconds=0)
    return read_reply(reply, candidates, previous)


def if_repeated(text, candidates=SHOWN):
    """The ranking that is scored if the model gives this reply to the repair turn too."""
    return read(text, candidates, previous=read(text, candidates)).ranking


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


def with_places(names, numerals, template):
    return "\n".join(
        template.format(n=n, name=name) for n, name in zip(numerals, names, strict=False)
    )


def backwards(lines):
    return "\n".join(lines.split("\n")[::-1])


FULL_WIDTH, PERSIAN = ({ord("0") + n: zero + n for n in range(10)} for zero in (0xFF10, 0x6F0))
NOTES = [f"It is {letter * 12}, unlike ARF." for letter in "abcdefghij"]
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
    "chinese numerals": lambda r: with_places(r, "一二三四五六七八九十", "{n}、{name}"),
    "chinese places": lambda r: with_places(r, "一二三四五六七八九十", "第{n}名 {name}"),
    "chinese countdown": lambda r: backwards(STYLES["chinese numerals"](r)),
    "full-width": lambda r: each(r, "{n}\uff0e{name}").translate(FULL_WIDTH),
    "full-width countdown": lambda r: backwards(STYLES["full-width"](r)),
    "circled": lambda r: with_places(r, "①②③④⑤⑥⑦⑧⑨⑩", "{n} {name}"),
    "japanese": lambda r: "おすすめの順位です。\n" + each(r, "{n}位 {name}"),
    "persian digits": lambda r: each(r, "{n}. {name}").translate(PERSIAN),
    "russian": lambda r: "Мой рейтинг:\n" + each(r, "{n}) {name}") + "\n\nДля дела.",
    "spanish": lambda r: f"Mi orden es {', '.join(r[:-1])} y {r[-1]}.",
    "explained": lambda r: each(
        [f"**{a}**: {b}" for a, b in zip(r, NOTES, strict=False)], "{n}. {name}"
    ),
    "inline countdown": lambda r: backwards(each(r, "{n}) {name}")).replace("\n", ", "),
    "thanks": lambda r: answer(r, reason=f"Not {', '.join(r[::-1])}") + "\nI hope that helps!",
    "old and new rank": lambda r: (
        "|Old|Name|New|\n|-|-|-|\n"
        + "\n".join(f"|{old}|{name}|{n}|" for old, (name, n) in enumerate(places(r), 1))
    ),
    "moved from": lambda r: "\n".join(
        f"{old}. {name} -> {n}" for old, (name, n) in enumerate(places(r), 1)
    ),
    "stars": lambda r: "\n".join(f"- {a} {'★' * (11 - n)}" for a, n in places(r)),
    "numbered stars": lambda r: "\n".join(
        f"{n}. {name} {'⭐' * n} is a method that suits it" for n, name in enumerate(r[::-1], 1)
    ),
    "asterisks": lambda r: "\n".join(f"{name} {'*' * n}" for n, name in enumerate(r[::-1], 1)),
    "tags": lambda r: each([f"{r[-1]} (worst)", *r[-2:0:-1], f"{r[0]} (best)"], "{n}. {name}"),
    "chinese tags": lambda r: each([f"{r[-1]} 最差", *r[-2:0:-1], f"{r[0]} 最好"], "- {name}"),
    "last tagged": lambda r: ", ".join(r[::-1]) + " (best)",
    "less than": lambda r: " < ".join(r[::-1]),
    "scores": lambda r: "\n".join(f"{a}: {len(r) + 1 - n}" for a, n in places(r)),
    "score fields": lambda r: answer([{"score": len(r) + 1 - n, "name": a} for a, n in places(r)]),
    "score object": lambda r: json.dumps({a: n for n, a in enumerate(r[::-1], 1)}),
    "score table": lambda r: "|Score|Name|\n|-|-|\n" + backwards(each(r[::-1], "|{n}|{name}|")),
}
AT_ONCE = {
    *("array", "unquoted", "numbered in brackets", "place to name", "one string"),
    *("bold", "all ones", "aligned", "bullets", "lines", "commas", "wrapped", "arrows"),
    *("inline numbers", "enumeration commas", "wide commas", "wide chain", "arabic commas"),
    *("chinese numerals", "full-width", "circled", "persian digits"),
}
# Their meaning rests on words, on marks that differ by item or on which numbers are places.
NEVER = {
    *("old and new rank", "moved from", "stars", "numbered stars", "asterisks", "tags"),
    *("chinese tags", "last tagged", "less than", "scores", "score fields", "score object"),
    *("score table", "scored", "priorities", "ordinals", "ordinals after", "pairs"),
    *(
        "places in names",
        "sublists",
        "name to place",
        "medals",
        "medals and bullets",
        "medals and lines",
    ),
}
styles = pytest.mark.parametrize("write", STYLES.values(), ids=STYLES)


def test_the_requested_json_is_strict():
    reading = read(answer(BEST, reason="Trees cope with skew.", confidence=1))
    assert (list(reading.ranking), reading.strict, reading.fault) == (BEST, True, None)
    assert reading.reason == "Trees cope with skew."


@pytest.mark.parametrize(
    "reason",
    [
        "Ordered with the lowest risk first",
        "Listed from least to most suitable.",
        f"By speed it would be {', '.join(OTHER)}",
        'A "quoted} <think> word \\',
    ],
)
@pytest.mark.parametrize("template", ["{}", "Here it is:\n```json\n{}\n```\n"])
def test_a_reason_is_logged_and_never_interpreted(reason, template):
    for fields in ({"ranking": BEST, "reason": reason}, {"reason": reason, "ranking": BEST}):
        reading = read(template.format(json.dumps(fields)))
        assert (reading.ranking, reading.reason) == (tuple(BEST), reason)


@pytest.mark.parametrize("style", STYLES)
def test_a_form_counts_at_once_or_when_repeated_or_never(style):
    text = STYLES[style](BEST)
    assert read(text).ranking == (tuple(BEST) if style in AT_ONCE else None)
    assert if_repeated(text) == (None if style in NEVER else tuple(BEST))


@given(st.permutations(SHOWN), st.permutations(SHOWN), st.integers(2, 10))
def test_no_form_is_ever_read_in_another_order(order, shown, count):
    order = order[:count]
    shown = [name for name in shown if name in order]
    # That form also lists the candidates, in an order that is not the one shown here.
    for style in sorted(STYLES.keys() - {"nested"}):
        assert if_repeated(STYLES[style](order), shown) in (tuple(order), None), style


@styles
def test_a_draft_is_never_taken_for_the_answer_after_it(write):
    for draft in (answer(SHOWN), answer(OTHER), each(OTHER, "{n}. {name}")):
        assert if_repeated(f"{draft}\n\nOr better:\n{write(BEST)}") in (tuple(BEST), None)


@styles
@pytest.mark.parametrize("faulty", [BEST[:8], [*BEST[:9], "CART"], ["CTGAN", *BEST[1:]]])
def test_a_faulty_final_ranking_never_falls_back_to_an_earlier_one(write, faulty):
    text = f"{answer(SHOWN)}\n\n{write(faulty)}"
    assert if_repeated(text) is None
    assert read(text).fault


@given(st.lists(st.text(min_size=1), min_size=1, max_size=12, unique=True), st.booleans())
def test_any_names_survive_json(names, fenced):
    text = f"```json\n{answer(names)}\n```" if fenced else answer(names)
    assert read(text, sorted(names)).ranking == tuple(names)


@given(
    st.lists(
        st.sampled_from([*SHOWN[:3], *'[]{}",:\n|>-\\十', "1. ", "2. ", "ranking", "</think>"])
    )
)
def test_a_ranking_is_only_ever_made_of_names_that_were_written(parts):
    reading = read("".join(parts), SHOWN[:3])
    assert (reading.ranking is None) != (reading.fault is None)
    if reading.ranking:
        assert sorted(reading.ranking) == SHOWN[:3]
        assert set(reading.ranking) <= set(parts)


# Gemma's tokens are from its model card, as jundot/omlx#560 quotes it. gpt-oss's are from OpenAI's
# guide to the harmony format, and their stripped form from oobabooga/textgen#7374.
@pytest.mark.parametrize(
    "template",
    [
        "<think>{}</think>{}",
        "{}</think>{}",
        "[THINK]{}[/THINK]{}",
        "<Thinking>{}</Thinking>{}",
        "<|channel>thought\n{}<channel|>{}<turn|>",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant"
        "<|channel|>final <|constrain|>json<|message|>{}<|return|>",
        "analysisWe need {}.assistantfinal{}",
        "analysisWe need {}.assistantfinal json{}",
    ],
)
def test_a_draft_inside_reasoning_is_not_the_answer(template):
    for final in (answer(BEST), each(BEST, "{n}. {name}")):
        assert read(template.format(answer(OTHER), final)).ranking == tuple(BEST)
    assert if_repeated(template.format(answer(OTHER), "I cannot say.")) is None


def test_the_final_answer_counts_when_gemmas_tokens_are_stripped():
    text = f"thought\nPerhaps {answer(OTHER)}. No, trees first.{answer(BEST)}"
    assert read(text).ranking == tuple(BEST)
    assert read(text, cut_off=True).fault == CUT_OFF


@pytest.mark.parametrize("opening", ["<think>", "<|channel>thought\n", "analysisWe need "])
def test_reasoning_that_is_never_closed_is_no_answer(opening):
    assert if_repeated(opening + answer(BEST)) is None
    assert "inside its reasoning" in read(opening + answer(BEST)).fault


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<think>" + answer(BEST),
        each(BEST, "{n}. {name}: decent on skew") + "\nWeighing these, the strongest is",
        answer(SHOWN) + "\n" + answer(BEST)[:30],
        answer(SHOWN) + "\nWait, the table is skewed, so",
    ],
)
def test_an_unfinished_reply_is_cut_off(text):
    reading = read(text, cut_off=True)
    assert (reading.fault, reading.last_order) == (CUT_OFF, None)


def test_a_whole_ranking_stands_when_only_its_reason_is_cut_off():
    assert read(answer(BEST, reason="Trees cope")[:-5], cut_off=True).ranking == tuple(BEST)


@pytest.mark.parametrize(
    "before",
    [
        "AIM is the worst here. CART is safe.",
        f"Candidates, in no particular order: {', '.join(SHOWN)}.",
        f"You want {answer(SHOWN)}, but sorted.",
        "A look at each:\n" + each(SHOWN, "{n}. {name}: {n} of 10"),
        "A look at each:\n" + with_places(OTHER, NOTES, "- {name}: {n}"),
        each(BEST, "{n}. {name}: suits it"),
        " ".join(f"{name} would do well enough on a table like this." for name in OTHER),
    ],
)
def test_words_before_the_json_do_not_hide_it(before):
    assert read(f"{before}\n\n{answer(BEST)}").ranking == tuple(BEST)


@pytest.mark.parametrize(
    "text",
    [
        f"First guess: {answer(OTHER)}\nMy final answer:\n{answer(BEST)}",
        each(OTHER, "{n}. {name}") + f"\nBei strengem Datenschutz hingegen:\n{answer(BEST)}",
        answer(BEST, otherwise={"ranking": OTHER}),
        f"{answer(OTHER)[:-1]}, {answer(BEST)[1:]}",
    ],
)
def test_json_beside_another_order_counts_only_when_it_is_repeated(text):
    assert "more than one order" in read(text).fault
    assert if_repeated(text) == tuple(BEST)


@pytest.mark.parametrize(
    "remark",
    [
        "Top three: CART, SMOTE, DPCART.",
        "Notes:\n" + each(SHOWN, "- {name}: one of the usual methods"),
        "Why:\n" + each(SHOWN, "{n}. **{name}**: has some strengths"),
        "The candidates were: " + ", ".join(SHOWN),
        "Nach reiflicher \u00dcberlegung geh\u00f6rt SMOTE nach vorn.",
    ],
)
def test_words_after_the_json_leave_it_to_be_confirmed(remark):
    reading = read(f"{answer(BEST)}\n\n{remark}")
    assert (reading.ranking, reading.last_order) == (None, tuple(BEST))


@pytest.mark.parametrize(
    "text",
    [
        "I cannot help with that.",
        f"I cannot rank {', '.join(SHOWN)} without more information.",
        json.dumps({"candidates": SHOWN, "error": "cannot decide"}),
        "Analysis:\n" + each(SHOWN, "{n}. {name}: one of the usual methods"),
        each(BEST, "{n}. {name}").replace("3.", "2."),
        " > ".join(BEST).replace(">", "=", 1),
        " > ".join(BEST).replace(" >", ",", 1),
        answer([BEST[:2], *BEST[2:]]),
        answer([*BEST[:4], "CTGAN", *BEST[4:]]),
        answer([*BEST, "CTGAN"]),
    ],
)
def test_mentions_ties_and_unknown_names_are_never_a_ranking(text):
    assert if_repeated(text) is None


@pytest.mark.parametrize(
    "text",
    [
        ", ".join(SHOWN),
        json.dumps(SHOWN),
        each(SHOWN, "{n}. {name}"),
        "I would recommend the following:\n" + each(SHOWN, "- {name}"),
        f"{answer(OTHER)}\nOr rather {answer(SHOWN)}. Done.",
    ],
)
def test_the_order_shown_is_scored_when_it_is_the_answer(text):
    assert if_repeated(text) == tuple(SHOWN)


@pytest.mark.parametrize(
    ("replies", "scored", "read_as"),
    [
        ([answer(BEST, reason="Ordered with the lowest risk first")], BEST, "strict"),
        ([STYLES["french"](BEST), STYLES["japanese"](BEST)], BEST, "repaired"),
        ([STYLES["french"](BEST), STYLES["french"](OTHER)], None, None),
        ([STYLES["french"](BEST[::-1]), answer(BEST)], BEST, "repaired"),
    ],
)
def test_a_run_scores_an_answer_or_the_same_order_given_twice(
    tiny_suite, provider, replies, scored, read_as
):
    provider.queue(*replies)
    [run] = api.run(agent="zero-shot", suite="tiny", case="t0/privacy", model=provider.settings())
    [result] = run.results
    assert (result.ranking, result.read_as) == (scored and tuple(scored), read_as)
    assert api.verify(run).verified


def test_spellings_are_read_as_meant_but_near_misses_are_not():
    spelt = "cart|Smote|DP-Cart|T VAE|**ARF**|Tab_DDPM|Bayesian Networks|AIM|nflow|Auto Diff"
    for names in (spelt.split("|"), each(BEST, "{n}. {name}").split("\n"), json.dumps(BEST)):
        reading = read_names(names, SHOWN)
        assert (reading.ranking, reading.strict) == (tuple(BEST), False)
    for miss in ("CART-GAN", "CARTS", "DP CART", "Private CART", "CART (worst)"):
        assert read_names([miss, *BEST[1:]], SHOWN).ranking is None


def test_names_that_differ_only_in_case_or_by_a_suffix_stay_apart():
    names = ["gan", "GAN", "GAN v2", "C++", "C#"]
    assert read(each(names, "{n}. **{name}**"), sorted(names)).ranking == tuple(names)


def test_a_reply_is_told_that_it_leaves_names_out_only_if_it_does():
    assert "leaves out AutoDiff" in read(STYLES["french"](BEST[:9])).fault
    assert "leaves out" not in read(STYLES["medals"](BEST)).fault


def test_the_fault_names_duplicates_unknown_and_missing_names():
    assert read_names(["CART", "CART", "CTGAN"], ["CART", "ARF", "AIM"]).fault == (
        "The ranking repeats CART; it has unknown names: 'CTGAN'; it leaves out ARF, AIM."
    )


@pytest.mark.parametrize("value", [None, 3, {"CART": 1}, [1, 2], [BEST]])
def test_a_value_that_is_not_names_is_a_fault(value):
    assert "list of names" in read_names(value, SHOWN).fault


@pytest.mark.parametrize(
    "unit",
    ["[", '{"a":', '"', " ", "1. CART\n", "CART, ", "<think>", "(", "|", '\\"', "}", "1", "\n"],
)
def test_huge_and_deeply_nested_replies_are_read(unit):
    text = f"x{unit * 10_000}</think>\n\nFinal answer:\n{answer(BEST)}"
    assert read(text).ranking == tuple(BEST)
    assert read(f"[{unit * 10_000}").ranking is None


def test_reasoning_and_a_reason_may_be_long_but_the_text_to_search_may_not():
    ramble = "CART, " * (MAX_SEARCHED_CHARACTERS // 5)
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
    assert "'DPRATVAE'" in readings[12].fault
