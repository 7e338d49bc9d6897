"""Agents that ask the harness's model several times in a case."""

import asyncio
import itertools
import json
from pathlib import Path

import pytest
from pydantic import BaseModel

import synthony_eval as api
from tests.provider.script import Fail

pytestmark = pytest.mark.usefixtures("tiny_suite")


class Grade(BaseModel):
    score: int


def question(text, **form):
    return api.Request(messages=[{"role": "user", "content": text}], **form)


async def three_times(case, model):
    replies = [await model.complete(question("Pick one.", seed=case.seed)) for _ in range(3)]
    return api.Answer(case.candidates, reason=" ".join(reply.text for reply in replies))


async def each_candidate(case, model):
    asked = (question(f"{name}?", response_schema=Grade) for name in case.candidates)
    replies = await asyncio.gather(*map(model.complete, asked))
    scores = (Grade.model_validate_json(reply.text).score for reply in replies)
    return case.rank_by(dict(zip(case.candidates, scores, strict=True)))


async def own_format(case, model):
    return json.loads((await model.complete(question("Rank them."))).text)["order"]


@pytest.fixture
def options(provider):
    model = provider.settings(temperature=1, attempts=1, price={"input": 1, "output": 1})
    return {"suite": "tiny", "case": "t0/privacy", "model": model}


def test_the_same_request_three_times_is_three_samples_each_cached(provider, options):
    numbers = itertools.count()
    provider.script = lambda _: str(next(numbers))
    assert api.estimate(agent=three_times, **options)[0].calls == 3
    [first], [again] = (api.run(agent=three_times, **options) for _ in range(2))
    assert first.results[0].reason == again.results[0].reason == "0 1 2"
    assert len({seen.body["seed"] for seen in provider.requests}) == provider.count == 3


def test_a_resume_asks_only_the_samples_that_are_missing(provider, options):
    provider.queue("a", "b", Fail(503), "c")
    [run] = api.run(agent=three_times, cache=False, **options)
    [resumed] = api.resume(run, agent=three_times)
    assert (resumed.results[0].reason, provider.count) == ("a b c", 4)


def test_a_dry_run_counts_each_call_of_a_python_agent_and_each_vote(provider, options):
    [one], [voted] = (api.estimate(agent="zero-shot", votes=n, **options) for n in (1, 5))
    assert (voted.calls, voted.most_calls) == (5, 5 * one.most_calls)
    assert voted.cost == pytest.approx(5 * one.cost)
    assert api.estimate(agent=each_candidate, **options)[0].calls == 10
    assert provider.count == 0


def test_a_dry_run_looks_in_each_models_own_cache(provider, options):
    a, b, c = (provider.settings(name=f"openai/{name}") for name in "abc")
    api.run(agent="zero-shot", **options | {"model": b})
    estimates = api.estimate(agent="zero-shot", **options | {"model": [a, b, c]})
    assert [(each.cached, each.calls) for each in estimates] == [(0, 1), (1, 0), (0, 1)]


def test_a_dry_run_says_when_it_cannot_count_the_calls(options, caplog):
    estimates = api.estimate(agent=own_format, **options)
    assert (estimates[0].calls, estimates[0].cost) == (None, None)
    assert "cannot count the calls" in caplog.text
    assert "unknown" in str(estimates)


def test_what_an_agent_prints_stays_out_of_the_json_of_a_dry_run(cli):
    Path("loud.py").write_text(
        "class Loud:\n"
        "    def __init__(self, model): ...\n"
        "    async def rank(self, case):\n"
        "        print('Thinking.')\n"
        "        return case.candidates\n"
    )
    words = ("--agent", "loud.py", "--model", "openai/a", "--suite", "tiny", "--dry-run", "--json")
    assert cli("run", *words).json["estimates"][0]["calls"] == 0


def test_estimates_and_previews_show_in_a_notebook(options):
    assert "<table" in api.estimate(agent="zero-shot", **options)._repr_html_()
    preview = api.preview("zero-shot", suite="tiny")
    assert isinstance(preview, api.Request)
    assert preview.candidates[0] in preview._repr_html_()


def test_progress_in_a_notebook_needs_no_widgets(options, monkeypatch, recwarn):
    monkeypatch.setattr("synthony_eval.runs.progress.err.is_jupyter", True)
    monkeypatch.setattr("synthony_eval.runs.progress.err._force_terminal", True)
    assert api.run(agent="zero-shot", **options).complete
    assert not [warning for warning in recwarn if "ipywidgets" in str(warning.message)]
