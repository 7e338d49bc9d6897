import asyncio
import json
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError
from tests.provider.script import Fail, Say, echo, ranking, together

pytestmark = pytest.mark.usefixtures("tiny_suite")
PRICE = {"input": 10.0, "output": 50.0}


def test_a_failed_case_stays_in_the_denominator(provider):
    provider.script = lambda seen: "No idea." if "Intent: privacy" in seen.text else echo(seen)
    results = api.run(agent="zero-shot", suite="tiny", model=provider.model, api_base=provider.url)
    [run] = results
    assert (results.cases, results.failed, results.complete) == (9, 3, True)
    valid = [result.metrics.ndcg for result in run.results if result.ranking]
    assert run.summary.metrics["ndcg"] == pytest.approx(sum(valid) / 9)
    assert run.summary.echoed == 6


def test_the_run_file_holds_the_header_each_call_each_case_and_a_summary(provider, tmp_path):
    Path("mine.j2").write_text("Rank {{ candidates }}")
    [run] = api.run(
        agent="zero-shot",
        prompt=tmp_path / "mine.j2",
        suite=tmp_path / "registry/suites/tiny.yaml",
        model=provider.settings(price=PRICE, concurrency=1),
        runs_dir=tmp_path / "out",
    )
    text = run.path.read_text()
    header, *body = map(json.loads, text.splitlines())
    assert [line["type"] for line in body] == ["reserve", "call", "case"] * 9 + ["summary"]
    assert (header["format"], header["prompt"]["text"]) == (2, "Rank {{ candidates }}")
    assert (PRICE | {"source": "given"}).items() <= header["price"].items()
    assert {"litellm", "synthony-eval"} <= header["versions"].keys()
    assert body[-1]["spend"]["cost"] == pytest.approx(9 * (100 * 10 + 20 * 50) / 1e6)
    assert str(tmp_path) not in text
    assert api.read_run(run.path).summary == run.summary


def test_an_experiment_file_runs_models_by_prompts_by_agents(provider):
    Path("trial").mkdir()
    Path("trial/short.j2").write_text("Rank {{ candidates }}")
    Path("trial/e.yaml").write_text(f"""
        agents: [zero-shot, random]
        prompts: [zero-shot, short.j2]
        models:
          - {{name: openai/a, api_base: "{provider.url}"}}
          - {{name: openai/b, api_base: "{provider.url}", label: warm, temperature: 0.7}}
        suite: tiny
        intents: privacy
        repeats: 5
    """)
    results = api.run("trial/e.yaml", repeats=2)
    assert [run.header.label for run in results] == [
        "zero-shot · openai/a",
        "zero-shot · warm",
        "zero-shot · short · openai/a",
        "zero-shot · short · warm",
        "random",
    ]
    assert results.cases == 5 * 3 * 2
    sent = {(seen.body["model"], seen.body["temperature"]) for seen in provider.requests}
    assert sent == {("a", 0), ("b", 0.7)}


def test_a_second_run_is_free_and_marked_as_cached(provider):
    options = {"agent": "zero-shot", "suite": "tiny", "model": provider.settings(price=PRICE)}
    [first], [second] = api.run(**options), api.run(**options)
    assert provider.count == 9
    assert (second.summary.spend.cached_calls, second.summary.spend.cost) == (9, 0)
    assert second.summary.metrics == first.summary.metrics
    api.run(**options, repeats=2)
    assert provider.count == 18
    api.run(**options, cache=False)
    assert provider.count == 27


def test_runs_of_one_model_share_its_concurrency(provider):
    provider.queue(*together(*[Say(ranking(), delay=0.1)] * 3))
    api.run(agent=["zero-shot", "vanilla"], suite="tiny", model=provider.settings(concurrency=3))
    assert provider.most_at_once == 3


def test_a_fatal_error_stops_that_model_and_the_others_go_on(provider):
    provider.script = lambda seen: (
        Fail(401, "Bad key.") if seen.body["model"] == "a" else echo(seen)
    )
    models = [provider.settings(name=f"openai/{name}", concurrency=1) for name in "ab"]
    stopped, other = api.run(agent="zero-shot", suite="tiny", model=models)
    assert (stopped.summary.complete, stopped.summary.failed) == (False, 0)
    assert "key" in stopped.summary.stopped
    assert other.summary.complete
    assert provider.count == 1 + 9


def test_a_provider_that_is_down_is_not_asked_every_case(provider):
    provider.script = Fail(503)
    model = provider.settings(attempts=1, concurrency=2)
    [run] = api.run(agent="zero-shot", suite="tiny", model=model, repeats=5)
    assert (run.summary.finished, run.summary.failed) == (0, 0)
    assert provider.count < 25


def test_a_bug_in_the_client_is_not_scored_as_a_wrong_answer(provider, monkeypatch):
    monkeypatch.delattr("synthony_eval.llm.client.Client._with_retries")
    [run] = api.run(agent="zero-shot", suite="tiny", model=provider.settings())
    assert (run.summary.finished, run.summary.failed) == (0, 0)
    assert "AttributeError" in run.summary.stopped


def test_a_missing_key_is_reported_before_any_model_is_called(provider):
    models = [provider.settings(), provider.settings(name="openai/b", api_key_env="NO_SUCH_KEY")]
    with pytest.raises(InputError, match="NO_SUCH_KEY"):
        api.run(agent="zero-shot", suite="tiny", model=models)
    assert provider.count == 0
    assert not Path("runs").exists()


def test_a_cost_limit_needs_a_price(provider):
    with pytest.raises(InputError, match="price"):
        api.run(agent="zero-shot", suite="tiny", model=provider.settings(), max_cost=1)
    [run] = api.run(agent="zero-shot", suite="tiny", model=provider.settings())
    assert run.summary.spend.cost is None


@pytest.mark.slow
def test_an_estimate_sends_and_writes_nothing_and_bounds_the_real_cost(provider):
    options = {"agent": ["agentic", "random"], "suite": "tiny", "repeats": 2}
    options["model"] = provider.settings(price=PRICE)
    paid, free = api.estimate(**options)
    assert (provider.count, Path("runs").exists()) == (0, False)
    assert (paid.calls, paid.most_calls, free.calls, free.cost) == (18, 180, 0, 0)
    assert paid.cost == pytest.approx((paid.input_tokens * 10 + paid.output_tokens * 50) / 1e6)

    assert api.run(**options)[0].summary.spend.cost < paid.most_cost
    paid, _ = api.estimate(**options)
    assert (paid.cached, paid.calls, paid.cost) == (18, 0, 0)


def test_an_estimate_for_a_reasoning_model_is_a_range(provider, cli):
    options = {"agent": "zero-shot", "suite": "tiny", "model": provider.settings(price=PRICE)}
    [plain], [reasoning] = api.estimate(**options), api.estimate(**options, reasoning_effort="low")
    assert plain.cost == plain.high_cost < reasoning.cost < reasoning.high_cost
    assert reasoning.high_cost <= reasoning.most_cost
    flags = ("--model", provider.model, "--api-base", provider.url, "--price", "10,50")
    flags += ("--agent", "zero-shot")
    shown = cli("run", "--suite", "tiny", *flags, "--reasoning-effort", "low", "--dry-run").out
    assert f"to ${reasoning.high_cost:.4f}" in shown


def test_an_estimate_says_what_difference_its_cases_could_show(cli):
    def detectable(**options):
        return api.estimate(agent="random", suite="tiny", **options)[0].detectable_difference

    few, many = detectable(split="all", sample=6), detectable(split="all")
    assert detectable(split="test") is None
    assert many["strong_agents"] < few["strong_agents"] < few["weak_agents"]
    flags = ("run", "--agent", "random", "--suite", "tiny", "--dry-run")
    assert f"{many['weak_agents']:.3f}" in cli(*flags, "--split", "all").out
    assert "too few families" in cli(*flags).out


def test_an_estimate_warns_of_a_missing_key_once(provider, caplog):
    model = provider.settings(api_key_env="NO_SUCH_KEY")
    api.estimate(agent=["zero-shot", "vanilla"], suite="tiny", model=model)
    assert caplog.text.count("would be refused") == 1


def test_a_run_works_inside_a_running_event_loop_and_gives_a_data_frame(provider):
    async def notebook_cell():
        return api.run(agent=["zero-shot", "random"], suite="tiny", model=provider.settings())

    results = asyncio.run(notebook_cell())
    frame = results.to_frame()
    assert len(frame) == 18
    means = frame.groupby("run")["spearman"].mean()
    assert all(means[r.header.id] == pytest.approx(r.summary.metrics["spearman"]) for r in results)


@pytest.mark.slow
def test_without_the_local_extra_the_offline_agents_are_evaluated(monkeypatch, capsys):
    monkeypatch.setattr("synthony_eval.errors.find_spec", lambda _: None)
    results = api.run(suite="tiny", intent="privacy")
    assert {"random", "best-fixed", "synthony"} <= {run.header.agent.name for run in results}
    assert not any(run.header.model for run in results)
    assert "[local]" in capsys.readouterr().err
    with pytest.raises(InputError, match="--model"):
        api.run(agent="zero-shot", suite="tiny")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agnet": "random"}, "Did you mean 'agent'"),
        ({"agent": "random", "repeats": 0}, "repeats"),
        ({"agent": "random", "split": "tset"}, "Did you mean 'test'"),
        ({"agent": "random", "model": "openai/x"}, "None of these agents uses a model"),
        ({"agent": "random", "prompt": "vanilla"}, "None of these agents uses a prompt"),
        ({"model": "openai/x", "registry": "calibrated"}, "None of these agents uses a registry"),
        ({"api_base": "http://127.0.0.1:1"}, "needs a model"),
        ({"model": "openai/x", "concurrency": 0}, "concurrency"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        api.run(suite="tiny", **options)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("agents: [random, KNN]", "Did you mean 'knn'"),
        ("agents: random, knn", "several names"),
        ("prompts: [vanila]", "Did you mean 'vanilla'"),
        ("intents: [Privacy]", "Did you mean 'privacy'"),
        ("registry: Published", "Did you mean 'published'"),
        ("split: Train", "Did you mean 'train'"),
    ],
)
def test_an_unknown_name_in_an_experiment_is_reported_with_its_line(line, message):
    agents = "" if "agents" in line else "agents: zero-shot"
    Path("e.yaml").write_text(f"suite: tiny\n# {line}\n{line}\n{agents}")
    with pytest.raises(InputError, match=rf"^e\.yaml, line 3: Unknown .*{message}"):
        api.run("e.yaml", model="openai/x")


def test_a_decimal_comma_in_weights_is_named():
    with pytest.raises(InputError, match="decimal comma"):
        api.run(agent="random", suite="tiny", intent="privacy=0,5,utility=1")


@pytest.mark.parametrize(("size", "unread"), [(3_000_000, 0), (16_000_000, 1)])
def test_a_huge_reply_is_logged_with_its_cost_and_the_run_goes_on(provider, size, unread):
    provider.queue("x" * size)
    model = provider.settings(price=PRICE, concurrency=1)
    [run] = api.run(agent="zero-shot", suite="tiny", intent="privacy", model=model)
    assert [result.status for result in run.results] == ["unanswered", "ranked", "ranked"]
    assert run.summary.spend.cost == pytest.approx((3 - unread) * (100 * 10 + 20 * 50) / 1e6)
    assert run.summary.spend.unsure_attempts == unread
    assert run.path.stat().st_size < 100_000


def test_a_path_in_an_experiment_may_begin_at_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("e.yaml").write_text("{agents: random, suite: tiny, intents: privacy, runs_dir: ~/out}")
    assert api.run("e.yaml")[0].path.parent == tmp_path / "home/out"
