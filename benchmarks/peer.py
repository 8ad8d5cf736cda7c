"""Running the peer beside nextclick. docs/speed.md says what its command must do."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import polars as pl

LOGS = ["diginetica", "yoochoose1_64", "nowplaying"]


def write_tsv(frame: pl.DataFrame, path: Path) -> Path:
    columns = "session_id", "item_id", pl.col("time").dt.epoch("s")
    frame.select(*columns).write_csv(path, separator="\t")
    return path


def run_measured(command: list[Any]) -> dict[str, float]:
    """The JSON on a command's last line, with its peak memory."""
    # GNU time, as a child of this large process would inherit its peak.
    timed = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    done = subprocess.run(timed, capture_output=True, text=True, check=True, env=os.environ)
    peak = int(done.stderr.splitlines()[-1]) / 1024
    return {**json.loads(done.stdout.splitlines()[-1]), "peak_mb": peak}


def run_peer(command: str, train: Path, test: Path, k_recent: int, k_top: int) -> dict[str, float]:
    return run_measured([*shlex.split(command), train, test, k_recent, k_top])
