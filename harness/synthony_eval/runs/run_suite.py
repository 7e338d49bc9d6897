"""Finds the suite that a run names, and loads it once for all the runs on it."""

from collections.abc import Mapping
from contextlib import suppress

from synthony_eval.benchmark.benchmark import Benchmark, EvalCase, load_benchmark
from synthony_eval.benchmark.suites import MEASUREMENTS, SUITES, find_suite
from synthony_eval.errors import InputError
from synthony_eval.files.resources import digest, file_digest
from synthony_eval.runs.records import Header, Source
from synthony_eval.synthesis.oracle.cells import profiles_path

Cases = Mapping[str, EvalCase]
"""The cases of a run's split, by id."""

_loaded_cases: dict[tuple[object, ...], Cases] = {}


def suite_digest(suite: Source) -> str | None:
    """Return a hash of the suite's files as they are on disk, or `None` if one is missing.

    It takes a fraction of the time of loading them.
    """
    with suppress(InputError):
        if source := suite.find(SUITES):
            entries = find_suite(source.path)[0].measurements
            files = [MEASUREMENTS.find(entry, source.path.parent) for entry in entries]
            profiles = [file_digest(profiles_path(file.path)) for file in files]
            return digest(" ".join([source.sha256, *(file.sha256 for file in files), *profiles]))
    return None


def run_cases(header: Header, benchmark: Benchmark | None = None) -> Cases:
    """Return a run's cases, or none if its suite is missing or has another oracle.

    By default the suite is the one that the run names.
    """
    suite = benchmark.sha256 if benchmark else suite_digest(header.oracle.suite)
    intents = (intent.model_dump_json() for intent in header.intents)
    key = suite, header.oracle.sha256, header.split, *intents
    if key not in _loaded_cases:
        cases: list[EvalCase] = []
        with suppress(InputError):
            if not benchmark and (source := header.oracle.suite.find(SUITES)):
                benchmark = load_benchmark(source.path)
            if benchmark and benchmark.sha256 == header.oracle.sha256:
                cases = benchmark.eval_cases(header.split, header.intents)
        _loaded_cases[key] = {case.id: case for case in cases}
    return _loaded_cases[key]
