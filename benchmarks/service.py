"""Requests a second and CPU time a request, beside an empty handler: service.py DATA [MODEL]

The server gets one core and wrk the other. Its CPU time includes that of its snapshots.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from peer import write_tsv

import nextclick
from nextclick.tables import text_table

SECONDS, CONNECTIONS, ROUNDS = 8, 24, 3

# Each load's name, the rest of its requests' bodies, and the load that it is compared with.
LEARN, ASK, PLACED = '"click":ITEM,"click_id":NUMBER', '"items":[ITEM]', ',"placement":"product"'
LOADS = [
    ("Empty handler", LEARN, "Empty handler"),
    ("Learning", LEARN, "Empty handler"),
    ("Learning, in an experiment", LEARN + PLACED, "Learning"),
    ("Asking", ASK, "Empty handler"),
    ("Asking, in an experiment", ASK + PLACED, "Asking"),
]

EMPTY = """
import socket, sys, uvicorn, uvloop
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

async def empty(request):
    await request.body()
    return Response(b"{}", media_type="application/json")

listener = socket.create_server(("127.0.0.1", 0))
print(f"Ready at http://127.0.0.1:{listener.getsockname()[1]}/", file=sys.stderr)
app = Starlette(routes=[Route("/v1/recommend", empty, methods=["POST"])])
config = uvicorn.Config(
    app, http="httptools", log_level="warning", server_header=False, proxy_headers=False
)
uvloop.run(uvicorn.Server(config).serve([listener]))
"""


@contextmanager
def running(*arguments: Any) -> Iterator[tuple[str, int]]:
    """Start Python with these arguments on core 0, and yield its address and process id."""
    command = ["taskset", "-c", "0", sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            ready = next(line for line in server.stderr if line.startswith("Ready"))
            yield re.search(r"http://\S+", ready)[0], server.pid
        finally:
            server.terminate()


def cpu_seconds(process: int) -> float:
    ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def load(address: str, process: int, clicks: Path, run: str, body: str) -> dict[str, float]:
    script, before = Path(__file__).with_name("replay.lua"), cpu_seconds(process)
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", script, address]
    command = ["taskset", "-c", "1", "wrk", *options, "--", clicks, run, body]
    found = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    return found | {"cpu_us": 1e6 * (cpu_seconds(process) - before) / found["requests"]}


def start_experiment(address: str) -> None:
    body = json.dumps({"arms": {"a": {}, "b": {}}}).encode()
    request = urllib.request.Request(f"{address}v1/placements/product", body, method="PUT")
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


def main() -> None:
    data = Path(sys.argv[1]) / "diginetica"
    rows = [["", "Requests/s", "Share", "CPU µs", "p50 ms", "p99 ms", "Errors"]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "model")
        nextclick.fit(data / "train.parquet", sys.argv[2] if sys.argv[2:] else None).save(folder)
        clicks = write_tsv(pl.read_parquet(data / "test.parquet"), Path(name, "clicks.tsv"))
        os.sync()  # or the first commits wait for these files
        with (
            running("-c", EMPTY) as empty,
            running("-m", "nextclick", "serve", folder, "--port", 0) as ours,
        ):
            start_experiment(ours[0])
            for run in range(ROUNDS):
                rates = {}
                for number, (label, body, beside) in enumerate(LOADS):
                    found = load(*(ours if number else empty), clicks, f"{run}.{number}", body)
                    rates[label] = found["rate"]
                    rows.append(
                        [
                            label,
                            f"{found['rate']:,.0f}",
                            f"{rates[label] / rates[beside]:.0%} of {beside.lower()}",
                            f"{found['cpu_us']:.0f}",
                            f"{found['p50_ms']:.1f}",
                            f"{found['p99_ms']:.1f}",
                            found["errors"],
                        ]
                    )
    print(text_table(rows))


if __name__ == "__main__":
    main()
