"""The time of a prediction beside Serenade's core. docs/speed.md says what its command must do."""

import json
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from speed.bench import Bench
from speed.figures import Figures, Table, least
from speed.kernels import Kernel, fold_of

LOGS = ["diginetica", "yoochoose1_64", "nowplaying", "globo"]
K_RECENT, K_TOP = 1000, 500
SPECS = {"vmis": f"vmis:k_recent={K_RECENT},k_top={K_TOP}", "cknn": "cknn", "blend": "blend"}


def run_peer(command: str, train: Path, test: Path) -> Figures:
    arguments = map(str, (train, test, K_RECENT, K_TOP))
    output = subprocess.check_output([*shlex.split(command), *arguments], text=True)
    return json.loads(output.splitlines()[-1])


def predicting(folder: str) -> Iterator[Figures]:
    fold = fold_of(folder)
    kernels = {name: Kernel(fold, spec, fill=False) for name, spec in SPECS.items()}
    yield {}
    while True:
        times = {name: min(k.seconds_each(), k.seconds_each()) for name, k in kernels.items()}
        yield times | {"hits": kernels["vmis"].hits(), "predictions": len(fold.targets)}


def _beside_peer(bench: Bench, log: str) -> list[Figures]:
    """The peer has a turn before the installs' turns, and one after."""
    files = bench.tsv(log, "train"), bench.tsv(log, "test")
    before = run_peer(bench.peer, *files)
    found = bench.in_turns(bench.choose(2, 1), predicting, bench.data / log)
    peer = least([before, run_peer(bench.peer, *files)])
    if any(figures["predictions"] != peer["predictions"] for figures in found):
        raise RuntimeError(f"the peer made another number of predictions on {log}")
    theirs = {"peer": peer["predict_seconds"] / peer["predictions"], "peer_hits": peer["hits"]}
    return [figures | theirs for figures in found]


def _table(logs: list[str], columns: tuple[Figures, ...]) -> Table:
    rows = [["µs", *logs, "Geometric mean"]]
    rows.append(["Serenade", *(f"{each['peer'] * 1e6:.1f}" for each in columns), ""])
    for name in SPECS:
        cells = [f"{each[name] * 1e6:.1f} ({each['peer'] / each[name]:.1f}x)" for each in columns]
        mean = geometric_mean(each["peer"] / each[name] for each in columns)
        rows.append([f"`{name}`", *cells, f"**{mean:.2f}x**"])
    shares = [f"{each['hits'] / each['peer_hits']:.1%}" for each in columns]
    return [*rows, ["`vmis`'s hits, of Serenade's", *shares, ""]]


def measure(bench: Bench) -> list[Table]:
    logs = bench.choose(LOGS, ["rsc15_100k"])
    by_log = [_beside_peer(bench, log) for log in logs]
    return [_table(logs, columns) for columns in zip(*by_log, strict=True)]
