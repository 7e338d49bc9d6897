"""Stops an experiment by signals while its calls are in flight, and resumes it after each."""

import multiprocessing
import os
import random
import signal
from contextlib import suppress
from functools import cache
from tempfile import TemporaryDirectory

import synthony_eval as api
from synthony_eval.cli import main
from tests.provider.script import Say, echo
from tests.provider.server import Provider

SIGNALS = ("SIGKILL", "SIGTERM", "SIGHUP")
# Only output is priced, and each reply fills its limit, so a call costs its worst case.
MAX_TOKENS, PRICE, CALL_COST = 100, (0, 100), 0.01


@cache
def _load_the_client():
    """Make one call here, so that the forked processes need not each import LiteLLM."""
    with Provider() as other, TemporaryDirectory() as folder:
        api.run(agent="zero-shot", suite="paper", sample=1, model=other.settings(), runs_dir=folder)


def _command(words):
    # A shell may have started the tests with some of these ignored.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main([str(word) for word in words])


def forked(words):
    """Return a process that will run a command, without importing the package again."""
    _load_the_client()
    return multiprocessing.get_context("fork").Process(target=_command, args=(words,))


def stop_by(provider, words, number, calls):
    """Run a command, send it a signal when so many calls have arrived, and return its exit code."""
    process = forked(words)
    last = provider.count + calls

    def script(seen):
        is_cut_off = provider.count >= last
        if is_cut_off and process.exitcode is None:
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)
        return Say(echo(seen), output_tokens=MAX_TOKENS, delay=30 if is_cut_off else 0.02)

    provider.price, provider.script = PRICE, script
    process.start()
    try:
        process.join(120)
    finally:
        process.kill()
    provider.script = lambda seen: Say(echo(seen), output_tokens=MAX_TOKENS)
    return process.exitcode


def start_words(provider, limit, *more):
    return [
        *("run", "--json", "--agent", "zero-shot", "--model", "openai/a", "openai/b", *more),
        *("--api-base", provider.url, "--price", ",".join(map(str, PRICE)), "--no-cache"),
        *("--max-tokens", MAX_TOKENS, "--max-cost", limit, "--concurrency", 4),
    ]


def kill_and_resume(provider, seed, limit, *more, runs_dir="runs", kills=3):
    """Return the runs, after seeded stops and then a resume that goes on to the limit."""
    rng, words = random.Random(seed), start_words(provider, limit, "--runs-dir", runs_dir, *more)
    for _ in range(kills):
        stop_by(provider, words, getattr(signal, rng.choice(SIGNALS)), rng.randint(1, 8))
        files = sorted(os.scandir(runs_dir), key=lambda entry: entry.name)
        words = ["resume", "--json", *(file.path for file in rng.sample(files, rng.randint(1, 2)))]
    return api.resume(runs_dir, progress=False)
