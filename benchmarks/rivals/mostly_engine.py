"""Fit MOSTLY AI's engine at its defaults in each folder given, and leave its releases there."""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
import pandas as pd
from mostlyai.engine import TabularARGN


def cpu_seconds() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


for folder in map(Path, sys.argv[1:]):
    real = pd.read_parquet(folder / "train.parquet")
    with TemporaryDirectory() as workspace:
        started = cpu_seconds()
        model = TabularARGN(random_state=0, workspace_dir=workspace).fit(real)
        release = model.sample(len(real))
        seconds = cpu_seconds() - started
        release.to_parquet(folder / "mostly-1.parquet")
        model.sample(10 * len(real)).to_parquet(folder / "mostly-10.parquet")
    (folder / "mostly.seconds").write_text(f"{seconds}")
    print(f"{folder.name}: {seconds:.0f} CPU s", flush=True)
