"""Requests a second, beside an empty handler. The server gets one core and wrk the other."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from statistics import median

from speed.bench import Bench
from speed.figures import Figures, Table
from speed.installs import Client, Install, Server

CONNECTIONS = 24
LEARN, ASK, PLACED = '"click":ITEM,"click_id":NUMBER', '"items":[ITEM]', ',"placement":"product"'
STARLETTE = "An empty Starlette handler"
EMPTY = {STARLETTE: "starlette", "An empty handler on the service's own HTTP": "own"}
LOADS = {  # the rest of each request's body
    "Asking": ASK,
    "Asking through a placement, with its impression": ASK + PLACED,
    "Learning": LEARN,
    "Learning through a placement": LEARN + PLACED,
}


def _load(bench: Bench, server: Server, clicks: Path, name: str, body: str) -> Figures:
    """`name` keeps this load's session ids apart from the others'."""
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{bench.choose(3, 1)}s"]
    script, address = Path(__file__).with_name("replay.lua"), f"http://{server.address}"
    wrk = ["wrk", *options, "-s", script, address, "--", clicks, name, body]
    found = json.loads(subprocess.check_output(["taskset", "-c", "1", *wrk]).splitlines()[-1])
    if found["errors"]:
        raise RuntimeError(f"{found['errors']} requests with {body} failed")
    return found


def _round(bench: Bench, install: Install, fitted: Path, clicks: Path) -> dict[str, Figures]:
    """On a fresh copy of the model, so that every round starts alike."""
    folder = shutil.copytree(fitted, bench.scratch / "served")
    os.sync()  # or the first commits wait for these files
    found = {}
    for label, kind in EMPTY.items():
        with bench.own.server("-m", "speed.empty_handler", kind, core=0) as server:
            found[label] = _load(bench, server, clicks, kind, LEARN)
    with install.service(folder, core=0) as server:
        Client(server).send("PUT /v1/placements/product", {"arms": {"a": {}, "b": {}}})
        for number, (label, body) in enumerate(LOADS.items()):
            found[label] = _load(bench, server, clicks, str(number), body)
    shutil.rmtree(folder)
    return found


def _table(rounds: tuple[dict[str, Figures], ...]) -> Table:
    rows = [["", "Requests a second", "Range", "Of Starlette's", "p99, ms"]]
    empty = median(found[STARLETTE]["rate"] for found in rounds)
    for label in (*EMPTY, *LOADS):
        rates = [found[label]["rate"] for found in rounds]
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        share = f"{median(rates) / empty:.0%}"
        slow = median(found[label]["p99_ms"] for found in rounds)
        rows.append([label, f"{median(rates):,.0f}", spread, share, f"{slow:.1f}"])
    return rows


def measure(bench: Bench) -> list[Table]:
    log = bench.choose("diginetica", "rsc15_100k")
    clicks, fitted = bench.tsv(log, "test"), []
    for install in bench.installs:
        folder = bench.scratch / f"{log}-{install.name}"
        install.time("-m", "nextclick", "fit", bench.data / log / "train.parquet", "-o", folder)
        fitted.append((install, folder))
    rounds = []
    for _ in range(bench.choose(3, 1)):
        rounds.append([_round(bench, install, folder, clicks) for install, folder in fitted])
    return list(map(_table, zip(*rounds, strict=True)))
