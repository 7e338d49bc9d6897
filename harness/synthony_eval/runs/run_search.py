"""Finds the run files that a user names, and the published runs to rank beside them.

A run is named by its file, a folder, a pattern such as `runs/*.jsonl`, `latest`, `latest~N` for
the Nth before that, or a part of its id or label that no other run in `runs/` has.
"""

import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from synthony_eval.errors import InputError, check_known
from synthony_eval.files.jsonl import read_lines
from synthony_eval.files.resources import BUILT_IN
from synthony_eval.reports.text import count
from synthony_eval.runs.experiment import as_list
from synthony_eval.runs.records import Header
from synthony_eval.runs.run_file import Run, read_run
from synthony_eval.runs.run_lines import read_header

logger = logging.getLogger(__name__)

RunSource = str | Path | Run

RUNS = Path("runs")
PUBLISHED = BUILT_IN / "runs" / "published"

_POSITION = re.compile(r"latest(?:~(\d+))?")
_MOST_MATCHES_SHOWN = 5


def find_runs(
    sources: RunSource | Iterable[RunSource], tags: Sequence[str], *, published: bool
) -> tuple[list[Run], dict[Path, str]]:
    """Open each run once, however often it is named.

    Args:
        sources: Runs, or any of their names. A folder's subfolders are searched too.
        tags: Keep only the runs that have one of these, if any are given.
        published: Also open the published runs that can be ranked with these, on the same cases.
            If `runs/` is the only source and holds no run, open all the published ones.

    Returns:
        The runs, and for each damaged file what is wrong with it.

    Raises:
        InputError: A name or tag stands for no run, or every file is damaged.
    """
    named = as_list(sources)
    is_default = all(not isinstance(source, Run) and Path(source) == RUNS for source in named)
    if published and is_default and not _runs_in(RUNS):
        return _tagged([read_run(path, published=True) for path in _published_headers()], tags), {}
    runs: dict[Path, Run] = {}
    damaged: dict[Path, str] = {}
    for source in named:
        if isinstance(source, Run):
            runs[source.path.resolve()] = source
            continue
        for path in run_files(source):
            try:
                runs[path.resolve()] = read_run(path)
            except InputError as error:
                damaged[path] = str(error)
    if damaged and not runs:
        raise InputError(next(iter(damaged.values())))
    given = _tagged(list(runs.values()), tags)
    return [*given, *(_published_beside(given) if published else ())], damaged


def open_run(source: RunSource) -> Run:
    """Open one run. A folder or a pattern may stand for it only if it holds no other."""
    if isinstance(source, Run):
        return source
    first, *more = run_files(source)
    if more:
        raise InputError(f"{source} holds {len(more) + 1} runs. Name one, such as {first}.")
    return read_run(first)


def run_files(sources: RunSource | Iterable[RunSource], *, subfolders: bool = True) -> list[Path]:
    """Return the files that these sources stand for, each once, without opening the runs.

    Raises:
        InputError: A source stands for no file.
    """
    files = []
    for source in as_list(sources):
        paths = [source.path] if isinstance(source, Run) else _locate(source)
        matches = [
            file
            for path in paths
            for file in (_runs_in(path, subfolders=subfolders) if path.is_dir() else [path])
        ]
        if not matches:
            below = paths[0] / PUBLISHED.name
            hint = f" The published runs are in {below}." if below.is_dir() else ""
            raise InputError(f"{source} holds no run file. `synthony-eval run` makes one.{hint}")
        files += matches
    return list({file.resolve(): file for file in files}.values())


def latest_first() -> dict[Path, Header]:
    """Return the header of each run in `runs/`, the latest first.

    Of runs that were started together, the one that was last written to is the latest.
    """
    headers = _headers_in(RUNS)
    order = sorted(headers, key=lambda path: (headers[path].created, path.stat().st_mtime_ns))
    return {path: headers[path] for path in reversed(order)}


def position_name(position: int) -> str:
    """Return the name of the run at this position in `latest_first`."""
    return f"latest~{position}" if position else "latest"


def _tagged(runs: list[Run], tags: Sequence[str]) -> list[Run]:
    known = {run.header.tag for run in runs if run.header.tag}
    if tags and not known:
        raise InputError("None of these runs has a tag. `synthony-eval run --tag` gives one.")
    check_known("tag", sorted(known), *tags)
    return [run for run in runs if not tags or run.header.tag in tags]


def _locate(source: str | Path) -> list[Path]:
    """Return the files or folders of a path, a pattern or a name, in that order of precedence."""
    name = str(source)
    if not name.strip():
        raise InputError("A run's name is empty. `synthony-eval list runs` shows the runs.")
    for path in (Path(name), RUNS / f"{name}.jsonl"):
        if os.path.exists(path):  # noqa: PTH110 (pathlib's raises on a name that is no valid path)
            return [path]
    # A Windows shell passes a pattern on as it was typed.
    if matches := sorted(glob.glob(name, recursive=True)):  # noqa: PTH207 (it may be absolute)
        return list(map(Path, matches))
    return [_named(name)]


def _named(name: str) -> Path:
    runs = latest_first()
    if position := _POSITION.fullmatch(name):
        with suppress(IndexError):
            return list(runs)[int(position[1] or 0)]
        raise InputError(f"There is no {name}: {RUNS}/ holds {count(len(runs), 'run')}.")

    part = name.casefold()
    whole, partial = [], []
    for path, header in runs.items():
        slug = header.id.removeprefix(f"{header.experiment}-")
        names = [text.casefold() for text in (header.id, slug, header.label)]
        if part in names:
            whole.append(path)
        elif any(part in text for text in names):
            partial.append(path)
    # A whole name wins, or `synthony` could not be told from `synthony-calibrated`.
    matches = whole or partial or [path for path in PUBLISHED.rglob("*.jsonl") if path.stem == name]
    if not matches:
        raise InputError(
            f"There is no run file or folder {name}, and no run in {RUNS}/ has that in its id or "
            "label. `synthony-eval list runs` shows the runs, and `synthony-eval run` makes one."
        )
    if len(matches) > 1:
        positions = {path: position for position, path in enumerate(runs)}
        shown = ", ".join(
            f"{runs[path].id} ({position_name(positions[path])})" if path in runs else str(path)
            for path in matches[:_MOST_MATCHES_SHOWN]
        )
        raise InputError(f"{name} fits {len(matches)} runs. Name one, such as: {shown}.")
    return matches[0]


def _runs_in(folder: Path, *, subfolders: bool = True) -> list[Path]:
    """Return a folder's run files, damaged ones included, but none of `published` below it."""
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if subfolders and n[0] != "." and n != PUBLISHED.name]
        # Beside each file on a foreign disk, macOS leaves one whose name begins with "._".
        logs = (Path(parent, n) for n in names if n[0] != "." and n.lower().endswith(".jsonl"))
        files += [log for log in logs if _may_be_a_run(log, is_nested=log.parent != folder)]
    return sorted(files)


def _may_be_a_run(path: Path, *, is_nested: bool) -> bool:
    try:
        _, first = next(read_lines(path))
    except StopIteration:
        return False  # A run that was killed as it started leaves no whole line.
    except InputError:
        return True
    # A subfolder may hold other logs, such as measurements.
    return "type" in first or not is_nested


def _headers_in(folder: Path) -> dict[Path, Header]:
    headers = {}
    for path in _runs_in(folder):
        with suppress(InputError):
            headers[path] = read_header(path)
    return headers


def _published_headers() -> dict[Path, Header]:
    if headers := _headers_in(PUBLISHED):
        return headers
    raise InputError("This installation has no published runs. A git checkout has them.")


def _published_beside(runs: Sequence[Run]) -> Iterator[Run]:
    """Yield each published run that has all the cases of one of these, cut down to those cases.

    Of the others, only the header is read.
    """
    headers = _published_headers()
    given = {run.path.resolve() for run in runs}
    matches = {
        (path, frozenset(run.header.case_ids)): run.header
        for path, header in headers.items()
        for run in runs
        if _covers(header, run.header)
    }
    for (path, _), other in matches.items():
        if path.resolve() not in given:
            yield read_run(path, on_cases_of=other, published=True)
    if not matches:
        known = sorted({f"{h.oracle.suite.name} ({h.split})" for h in headers.values()})
        logger.warning("No published run has these cases. They are on: %s.", ", ".join(known))


def _covers(published: Header, other: Header) -> bool:
    return (
        (published.oracle.sha256, published.split) == (other.oracle.sha256, other.split)
        and set(published.case_ids) >= set(other.case_ids)
        and all(intent in published.intents for intent in other.intents)
    )
