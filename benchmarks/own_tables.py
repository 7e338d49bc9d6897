"""Run `recommend`, the command that it ends with, and `assess` on every raw file with a header.

python benchmarks/own_tables.py DATA_DIR [PART PARTS]    # DATA_DIR holds the catalogue's files

A file is given by its path, so nothing of its catalogue entry is used but the target. The intents
take turns. A private method is only recommended, since it needs a domain from public knowledge.
It exits with 1 if any step fails, or `assess` finds a leak.
"""

import io
import json
import shlex
import sys
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from synthony_eval.benchmark.intents import named_intents
from synthony_eval.cli import main
from synthony_eval.synthesis.synthesizers.methods import PRIVATE
from synthony_eval.synthesis.tables.catalogue import read_catalogue


def call(*args: str) -> dict:
    out, err = io.StringIO(), io.StringIO()
    try:
        with redirect_stdout(out), redirect_stderr(err):
            main([*args, "--json"])
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"{args[0]}: {err.getvalue().strip()}") from None
    return json.loads(out.getvalue())


folder = Path(sys.argv[1]).resolve()
part, parts = map(int, sys.argv[2:] or (0, 1))
entries = [entry for entry in read_catalogue().values() if not entry.columns]
failed = 0
for entry, intent in list(zip(entries, cycle(named_intents())))[part::parts]:
    file, target = str(folder / entry.file), ("--target", entry.target)
    start = time.process_time()
    with TemporaryDirectory() as scratch, chdir(scratch):
        try:
            advice = call("recommend", file, "--intent", intent, *target)
            if advice["ranking"][0] not in PRIVATE:
                call(*shlex.split(advice["command"])[1:])
                call("assess", file, "releases", *target)
            outcome = f"{advice['ranking'][0]}, expected {advice['candidates'][0]['seconds']:.0f} s"
        except Exception as error:
            failed += 1
            outcome = f"FAILED {error!r}"
    print(f"{entry.file}, {intent}: {outcome}; all {time.process_time() - start:.0f} s", flush=True)
sys.exit(failed > 0)
