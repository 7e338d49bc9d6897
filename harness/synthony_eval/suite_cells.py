"""`measure_suite`: measure the cells or trials that a suite needs, where it will find them."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from synthony_eval.benchmark.suites import MEASUREMENTS, TRIALS, Suite, find_suite
from synthony_eval.errors import InputError, UnknownNameError, nearest
from synthony_eval.files.documents import names_from
from synthony_eval.files.resources import BUILT_IN, Resource, ResourceFolder
from synthony_eval.synthesis.oracle.cells import profiles_path
from synthony_eval.synthesis.oracle.measure import Measurements, Methods, measure
from synthony_eval.synthesis.synthesizers.methods import CONTROLS
from synthony_eval.synthesis.tables.catalogue import read_catalogue
from synthony_eval.synthesis.tables.load import Source, load_table
from synthony_eval.synthesis.tables.table import derive


def measure_suite(
    suite: str | Path,
    *,
    synthesizers: Methods | None = None,
    out: str | Path | None = None,
    trials: bool = False,
    **options: Any,
) -> Measurements:
    """Measure a suite's tables, by default with its candidates and the two controls.

    Without `out`, the cells go to the suite's last measurements file, where the suite finds them,
    and those that are up to date in its earlier files are not measured again. With `trials`, the
    same goes for its trials files. The other options, the result and the errors are `measure`'s.
    """
    definition, source = find_suite(suite)
    folder, files = (
        (TRIALS, definition.trials) if trials else (MEASUREMENTS, definition.measurements)
    )
    if not out:
        if not files:
            raise InputError(f"{source.label} needs a line such as `trials: [trials.jsonl]`.")
        home = source.path.parent
        earlier = [name for name in files[:-1] if (home / name).is_file() or name in folder.names()]
        options.setdefault("reuse", [folder.find(name, home).path for name in earlier])
        out = _own_copy(folder, files[-1], home)
    methods = definition.candidates if trials else (*definition.candidates, *CONTROLS)
    try:
        return measure(
            list(_sources(definition, source, options.get("data_dir"))),
            synthesizers=synthesizers or list(dict.fromkeys(methods)),
            out=out,
            trials=trials,
            **options,
        )
    except UnknownNameError as error:
        if error.name not in definition.tables:
            raise
        close = nearest(error.name, read_catalogue())
        raise InputError(
            f"{source.label} names {error.name!r}, which is not in the catalogue."
            + (f" Did you mean {close!r}?" if close else "")
            + " Measure tables of your own by their files: synthony-eval measure FILE... "
            + f"{'--trials ' * trials}--out {out}"
        ) from error


def _sources(suite: Suite, file: Resource, data_dir: str | Path | None) -> Iterator[Source]:
    """Yield each listed table's name, and each derived table itself."""
    for name in suite.all_tables:
        if recipe := suite.derived.get(name):
            with names_from(file):
                table = load_table(recipe.source, data_dir=data_dir)
                yield derive(
                    table, name, rows=recipe.rows, columns=recipe.columns, seed=recipe.seed
                )
        else:
            yield name


def _own_copy(folder: ResourceFolder, name: str, suite_folder: Path) -> Path:
    """Return the file to append to. A built-in one is first copied to the working directory."""
    if folder.is_path(name):
        return suite_folder / name
    path = Path(folder.folder, f"{name}.jsonl")
    if not path.exists() and (BUILT_IN / path).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        for file in (profiles_path(path), path):
            if (BUILT_IN / file).exists():
                shutil.copyfile(BUILT_IN / file, file)
    return path
