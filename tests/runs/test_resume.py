import json
import resource
import signal
from collections import Counter
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError
from synthony_eval.benchmark.registry import REGISTRIES
from synthony_eval.files.jsonl import JsonlWriter
from tests.provider.script import Call, Fail, Say, echo, ranking

pytestmark = pytest.mark.usefixtures("tiny_suite")

ALPHABETICAL = """
from synthony_eval import Answer

class Alphabetical:
    async def rank(self, case):
        return Answer(sorted(case.candidates))
"""


def start(provider, agent="zero-shot", **options):
    model = provider.settings(attempts=1, concurrency=1, price={"input": 10, "output": 50})
    return api.run(agent=agent, suite="tiny", model=model, cache=False, **options)


def cut(run, lines):
    kept = run.path.read_bytes().splitlines(keepends=True)[:lines]
    run.path.write_bytes(b"".join(kept))


def keep_cases(run, cases):
    """Leave the file as a crash after so many cases would."""
    types = [json.loads(line)["type"] for line in run.path.read_text().splitlines()]
    cut(run, [n for n, kind in enumerate(types, start=1) if kind == "case"][cases - 1])


def look_twice_then_answer(seen):
    looks = sum(message["role"] == "tool" for message in seen.messages)
    return Say(calls=(Call("inspect_profile"),)) if looks < 2 else echo(seen)


def test_a_providers_failure_is_not_a_wrong_answer_and_resume_asks_again(provider):
    provider.queue(echo, Fail(503), echo, Fail(500))
    [run] = start(provider)
    assert (run.summary.complete, run.summary.finished, run.summary.failed) == (False, 7, 0)

    [resumed] = api.resume(run)
    assert resumed.summary.complete
    assert provider.count == 9 + 2
    assert resumed.summary.metrics == pytest.approx(start(provider)[0].summary.metrics)


@pytest.mark.slow
def test_after_a_crash_at_any_line_no_returned_call_is_made_again(provider):
    provider.script = look_twice_then_answer
    [run] = start(provider, "agentic", intent="privacy")
    lines = run.path.read_bytes().splitlines(keepends=True)
    for whole in range(1, len(lines) - 1):
        kept = b"".join(lines[:whole])
        run.path.write_bytes(kept + lines[whole][:50])
        before = provider.count

        [resumed] = api.resume(run.path)

        assert provider.count - before == 9 - kept.count(b'{"type":"call"')
        assert run.path.read_bytes().startswith(kept)
        assert resumed.summary.metrics == run.summary.metrics
        assert [result.spend.calls for result in resumed.results] == [3, 3, 3]


def test_a_run_that_went_through_git_on_windows_resumes(provider):
    [run] = start(provider, intent="privacy")
    keep_cases(run, 1)
    run.path.write_text(run.path.read_text(), "utf-8-sig", newline="\r\n")
    assert api.resume(run.path)[0].summary.metrics == run.summary.metrics
    assert provider.count == 3 + 2


def test_resuming_a_finished_run_changes_nothing(provider):
    [run] = start(provider)
    before = run.path.read_bytes()
    assert api.resume(run).complete
    assert (run.path.read_bytes(), provider.count) == (before, 9)


def test_ctrl_c_closes_the_run_and_it_resumes(provider, request):
    # A shell starts a background job with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt(_):
        signal.raise_signal(signal.SIGINT)
        return Say(ranking(), delay=0.5)

    provider.queue(echo, echo, interrupt)
    with pytest.raises(api.Interrupted) as stop:
        start(provider)
    [run] = stop.value.results
    assert not run.summary.complete
    assert api.resume(run).complete
    assert provider.count <= 9 + 1


def test_a_full_disk_stops_the_run_and_loses_only_the_call_in_hand(provider):
    [whole] = start(provider)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (whole.path.stat().st_size // 2, before[1]))
    try:
        [run] = start(provider)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "Cannot write" in run.summary.stopped

    [resumed] = api.resume(run)
    assert resumed.summary.metrics == pytest.approx(whole.summary.metrics)
    assert Counter(call.case for call in resumed.calls()) == Counter(run.header.case_ids)
    assert provider.count <= 9 + 9 + 1


def test_the_cost_limit_covers_the_whole_experiment_across_resumes(provider):
    provider.script = lambda seen: Say(echo(seen), input_tokens=500, output_tokens=100)

    def spent():
        return sum(api.read_run(file).summary.spend.cost for file in Path("runs").glob("*.jsonl"))

    results = start(provider, ["zero-shot", "vanilla"], max_cost=0.1, max_tokens=100, concurrency=8)
    assert not results.complete
    assert 0.05 < spent() <= 0.1
    api.resume(results[0])
    assert spent() <= 0.1
    api.resume(results, max_cost=0.15)
    assert 0.1 < spent() <= 0.15
    assert api.resume(results, max_cost=1).complete
    assert provider.count == 18


def test_a_run_that_was_moved_away_still_counts_against_its_experiments_limit(provider, capsys):
    provider.script = lambda seen: Say(echo(seen), input_tokens=500, output_tokens=100)
    agents = ["zero-shot", "vanilla", "random"]
    kept, other, free = start(provider, agents, max_cost=0.1, max_tokens=100)
    moved, asked = other.path.rename("elsewhere.jsonl"), provider.count
    free.path.unlink()
    with pytest.raises(InputError, match=f"shares its cost limit with {other.header.id},"):
        api.resume(kept)
    api.resume([kept, moved])
    assert asked <= provider.count <= 10
    assert api.resume(kept, max_cost=1).complete
    assert other.header.id in capsys.readouterr().err


def test_calls_of_unknown_cost_still_count_against_the_limit_after_a_resume(provider):
    provider.script = lambda seen: Say(echo(seen), usage=False)
    [run] = start(provider, max_cost=0.5)
    assert 0 < provider.count < 9
    asked = provider.count
    assert not api.resume(run).complete
    assert provider.count == asked


def test_a_timeout_is_logged_as_a_possible_charge_and_counts_against_the_limit(provider):
    provider.script = Say(ranking(), delay=5)
    [run] = start(provider, max_cost=0.3, timeout=0.3, intent="privacy")
    assert (run.summary.spend.unsure_attempts, run.summary.spend.calls) == (1, 0)
    provider.script = echo
    assert api.resume(run)[0].summary.finished == 0
    assert api.resume(run, max_cost=10, timeout=60).complete


def test_each_experiment_in_a_folder_keeps_its_own_limit(provider):
    [small], [large] = start(provider, max_cost=0), start(provider, max_cost=10, intent="privacy")
    keep_cases(large, 1)
    Path("runs/killed-as-it-started.jsonl").write_text('{"type":"hea')
    Path("runs/._left-by-macos.jsonl").write_bytes(b"\0\5\26\7\n")
    complete = {run.header.id: run.summary.complete for run in api.resume("runs")}
    assert complete == {small.header.id: False, large.header.id: True}


def test_under_a_limit_two_runs_of_an_experiment_cannot_be_resumed_apart_at_once(provider):
    first, second = start(provider, ["zero-shot", "vanilla"], max_cost=0)
    with JsonlWriter(second.path), pytest.raises(InputError, match="Another process"):
        api.resume(first, max_cost=1)


@pytest.mark.slow
def test_cases_that_are_always_refused_do_not_block_the_rest(provider):
    def refuse_the_small_table(seen):
        return Fail(400, "Flagged.") if "700 rows" in seen.text else echo(seen)

    provider.script = refuse_the_small_table
    [run] = start(provider, repeats=8)
    keep_cases(run, 63)
    [resumed] = api.resume(run)
    assert resumed.summary.finished == 6 * 8


def test_changed_data_in_the_prompt_is_refused(provider):
    [run] = start(provider, "vanilla", intent="privacy")
    keep_cases(run, 1)
    file = Path("registry/capabilities/published.yaml")
    file.parent.mkdir()
    file.write_text(REGISTRIES.find("published").text.replace("Decision trees", "Trees"))
    with pytest.raises(InputError, match="data that fills the prompt has changed"):
        api.resume(run)


def test_a_changed_prompt_is_refused_but_a_deleted_one_is_not_needed(provider):
    prompt = Path("mine.j2")
    prompt.write_text("Rank {{ candidates }}")
    [run] = start(provider, prompt=prompt, intent="privacy")
    keep_cases(run, 1)
    prompt.write_text("Order {{ candidates }}")
    with pytest.raises(InputError, match=r"prompt \(mine.j2\) has changed"):
        api.resume(run)
    prompt.unlink()
    assert api.resume(run).complete
    assert provider.requests[-1].text.startswith("Rank")


def test_a_changed_oracle_is_refused(tiny_suite):
    [run] = api.run(agent="knn", suite="tiny")
    keep_cases(run, 1)
    tiny_suite.cells[0]["scores"]["shapes"] += 0.1
    tiny_suite.write()
    with pytest.raises(InputError, match="oracle has changed"):
        api.resume(run)


def test_a_change_of_the_served_model_across_a_stop_is_noticed(provider, capsys):
    [run] = start(provider, intent="privacy")
    keep_cases(run, 1)
    served = f'"served_model":"{next(run.calls()).reply.served_model}"'
    run.path.write_text(run.path.read_text().replace(served, '"served_model":"older"'))
    api.resume(run)
    assert "changed from 'older'" in capsys.readouterr().err


def test_another_model_is_refused(provider):
    [run] = start(provider, intent="privacy")
    keep_cases(run, 1)
    with pytest.raises(InputError, match="two models"):
        api.resume(run, model="openai/other")


@pytest.mark.parametrize("agent", ["synthony-calibrated", "synthony-no-factors", "tree", "example"])
@pytest.mark.slow
def test_an_offline_agent_resumes_to_the_same_rankings(agent):
    [run] = api.run(agent=agent, suite="tiny", intent="privacy=2,utility=1")
    rankings = [result.ranking for result in run.results]
    keep_cases(run, 1)
    [resumed] = api.resume(run.path)
    assert [result.ranking for result in resumed.results] == rankings


def test_a_python_agent_must_be_the_same_code():
    Path("mine.py").write_text(ALPHABETICAL)
    [run] = api.run(agent="mine.py", suite="tiny")
    keep_cases(run, 1)
    Path("mine.py").rename("moved.py")
    with pytest.raises(InputError, match="--agent"):
        api.resume(run)
    Path("mine.py").write_text(ALPHABETICAL + "# changed")
    with pytest.raises(InputError, match="has changed"):
        api.resume(run)
    assert api.resume(run, agent="moved.py").complete


def test_a_changed_helper_module_is_refused():
    Path("mine.py").write_text("from rule import order\ndef rank(case): return order(case)")
    Path("rule.py").write_text("def order(case): return sorted(case.candidates)")
    [run] = api.run(agent="mine.py", suite="tiny")
    keep_cases(run, 1)
    original = Path("rule.py").read_text()
    Path("rule.py").write_text("def order(case): return case.candidates")
    with pytest.raises(InputError, match=r"code \(rule.*has changed"):
        api.resume(run)
    Path("rule.py").write_text(original)
    assert api.resume(run).complete


def test_a_resume_does_not_drop_the_schema_that_the_run_has_been_sending(provider):
    [run] = start(provider, intent="privacy")
    keep_cases(run, 1)
    refusal = Fail(400, "response_format is not supported.")
    provider.script = lambda seen: refusal if "response_format" in seen.body else echo(seen)
    [resumed] = api.resume(run)
    assert not resumed.summary.complete
    assert {call.reply.decoding for call in resumed.calls()} == {"schema"}


def test_a_run_that_is_being_written_cannot_be_resumed():
    [run] = api.run(agent="random", suite="tiny")
    keep_cases(run, 1)
    Path("latest.jsonl").symlink_to(run.path)
    with JsonlWriter(run.path), pytest.raises(InputError, match="Another process"):
        api.resume("latest.jsonl")
