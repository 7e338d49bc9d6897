"""`--max-cost` against the server's own ledger, however the process ends."""

import json
import os
import signal
from pathlib import Path

import pytest

import synthony_eval as api
from tests.provider.script import Say, echo
from tests.runs import kills

pytestmark = [
    pytest.mark.usefixtures("tiny_suite"),
    pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
CASES = ("--suite", "tiny", "--repeats", 4)


@pytest.mark.parametrize("seed", range(3))
def test_the_cap_holds_across_signals_and_resumes(provider, seed):
    results = kills.kill_and_resume(provider, seed, 0.4, *CASES)
    assert not results.complete
    assert 0.25 < provider.billed <= 0.4 + 1e-9


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_closes_the_runs_as_ctrl_c_does(provider, name):
    words = kills.start_words(provider, 10, *CASES)
    assert kills.stop_by(provider, words, getattr(signal, name), calls=10) == 1
    for path in Path("runs").iterdir():
        assert json.loads(path.read_text().splitlines()[-1])["type"] == "summary"
    assert api.resume("runs").complete


def test_a_hosts_signal_handlers_are_left_as_they_were(request):
    def hosts(*_): ...

    def rank(case):
        during.append(signal.getsignal(signal.SIGTERM))
        return case.candidates

    during = []
    for number, handler in ((signal.SIGTERM, hosts), (signal.SIGHUP, signal.SIG_DFL)):
        before = signal.signal(number, handler)
        request.addfinalizer(lambda n=number, h=before: signal.signal(n, h))
    api.run(agent=rank, suite="tiny")
    assert {*during, signal.getsignal(signal.SIGTERM)} == {hosts}
    assert signal.getsignal(signal.SIGHUP) == signal.SIG_DFL


def test_under_a_cap_models_advance_in_step(provider):
    def script(seen):
        is_hopeless = seen.body["model"] == "hopeless"
        return Say(echo(seen), output_tokens=100, delay=0 if is_hopeless else 0.05)

    provider.script, provider.price = script, (0, 100)
    settings = {"price": {"input": 0, "output": 100}, "max_tokens": 100, "concurrency": 2}
    models = [provider.settings(name=f"openai/{n}", **settings) for n in ("hopeless", "slow")]
    *runs, free = api.run(
        agent=["zero-shot", "random"], model=models, suite="tiny", split="all", max_cost=0.16
    )
    fast, slow = ({r.case for r in run.results if r.metrics} for run in runs)
    assert provider.billed == pytest.approx(0.16)
    assert len(fast ^ slow) <= 2
    assert len({case.partition("/")[0] for case in fast & slow}) == 6
    assert all("cost limit" in run.summary.stopped for run in runs)
    assert free.summary.complete
