"""Put the CPU times of newly measured cells or trials on the scale of `standard`'s.

    python benchmarks/calibrate_times.py AGAIN.jsonl [--data-dir DIR] [--scale FILE...]

A pilot forecasts its budget from other tables' times and is charged this table's, so all must be
of one machine's speed. The script measures a few of `standard`'s cells again into AGAIN.jsonl, and
prints how the times compare. Run it on the machine and under the load that the new cells had.
`--scale` multiplies the times in those files by the ratios, in place, so give a file only once.
"""

import argparse
from collections import Counter
from pathlib import Path

from printing import table

import synthony_eval as se
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.synthesis.oracle.cells import Cell, read_cells, read_trials
from synthony_eval.synthesis.tables.table import derive

TABLES = 7


def measure_again(out: Path, data_dir: Path | None) -> list[tuple[Cell, Cell]]:
    """Return the stored and the new cell of each candidate, on evenly spaced tables."""
    benchmark = load_benchmark("standard")
    suite, tables = benchmark.suite, []
    for name in suite.all_tables[:: len(suite.all_tables) // TABLES]:
        source = se.load_table(suite.family(name), data_dir=data_dir)
        twin = suite.derived.get(name)
        tables.append(
            derive(source, name, **twin.model_dump(exclude={"source"})) if twin else source
        )
    again = se.measure(tables, synthesizers=suite.candidates, seeds=1, out=out, workers=1)
    stored = {c.key: c for file in benchmark.measurement_files for c in read_cells(file.path)}
    return [(stored[cell.key], cell) for cell in again.cells]


def job(cell: Cell, phase: str) -> str:
    """Return the name of the code that a phase ran. Machines differ more on some than on others."""
    return "scoring" if phase == "score" else cell.synthesizer


def seconds_by_job(cells: list[Cell]) -> Counter[str]:
    seconds: Counter[str] = Counter()
    for cell in cells:
        for phase, spent in cell.phase_seconds.items():
            seconds[job(cell, phase)] += spent
    return seconds


def scaled(cell: Cell, ratios: dict[str, float]) -> Cell:
    """Return the cell with its times scaled. The controls, which take next to none, keep theirs."""
    phases = {
        phase: round(spent * ratios.get(job(cell, phase), 1), 3)
        for phase, spent in cell.phase_seconds.items()
    }
    total = round(phases.get("fit", 0) + phases.get("sample", 0), 3)
    return cell.model_copy(update={"phase_seconds": phases, "cpu_seconds": total})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("again", type=Path)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--scale", type=Path, nargs="+", default=[])
    args = parser.parse_args()
    pairs = measure_again(args.again, args.data_dir)
    then, now = (seconds_by_job(list(cells)) for cells in zip(*pairs, strict=True))
    ratios = {name: then[name] / now[name] for name in now}
    rows = ([n, f"{then[n]:.1f}", f"{now[n]:.1f}", f"{ratios[n]:.2f}"] for n in sorted(now))
    table(["Job", "Stored CPU s", "Here", "Ratio"], rows)
    same = sum(stored.scores == cell.scores for stored, cell in pairs)
    print(f"{same} of {len(pairs)} cells have exactly their stored scores.")
    for path in args.scale:
        read = read_trials if "trials" in str(path) else read_cells
        lines = [f"{scaled(cell, ratios).model_dump_json()}\n" for cell in read(path)]
        path.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
