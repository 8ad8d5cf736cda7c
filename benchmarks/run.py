"""Measure every figure of docs/speed.md, and write each table there as soon as it is done."""

import argparse
import re
import tempfile
from importlib import import_module
from pathlib import Path
from time import perf_counter

from speed.bench import Bench
from speed.figures import markdown
from speed.installs import Install

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
SECTIONS = [  # modules of `speed`
    "machine",
    "first_run",
    "serenade",
    "one_call",
    "service",
    "reasons",
    "features",
    "reading",
    "forest",
    "scale",
]
NEED_PEER = {"serenade", "reading"}
LARGE_LOG, QUICK_LOG = 100_000_000, 200_000  # clicks


def with_table(page: str, section: str, table: str) -> str:
    """The page with this table between the section's markers."""
    start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
    (old,) = re.findall(f"{start}.*?{end}", page, re.DOTALL)
    return page.replace(old, f"{start}\n\n{table}\n\n{end}")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder of real logs")
    add("--peer", metavar="COMMAND", help="Serenade's core, as docs/speed.md describes it")
    add("--released", metavar="PYTHON", help="another install, to time in turns and only print")
    add("--only", nargs="+", choices=SECTIONS, default=SECTIONS, metavar="SECTION")
    add("--quick", action="store_true", help="try it out on small inputs, and write nothing")
    add("--clicks", type=int, help="of the large log")
    given = parser.parse_args()
    if NEED_PEER.intersection(given.only) and not given.peer:
        parser.error(f"the sections {' and '.join(sorted(NEED_PEER))} need --peer")
    return given


def _run(bench: Bench, section: str) -> None:
    started = perf_counter()
    own, *others = map(markdown, import_module(f"speed.{section}").measure(bench))
    print(f"## {section}, in {perf_counter() - started:.0f} s\n\n{own}\n", flush=True)
    for table in others:
        print(f"The released install:\n\n{table}\n", flush=True)
    if not bench.is_quick:
        PAGE.write_text(with_table(PAGE.read_text(), section, own))


def main() -> None:
    given, installs = _arguments(), [Install.own()]
    if given.released:
        installs.append(Install.other(given.released))
    clicks = given.clicks or (QUICK_LOG if given.quick else LARGE_LOG)
    with tempfile.TemporaryDirectory() as scratch:
        data = given.data.absolute()
        bench = Bench(data, Path(scratch), installs, given.peer, given.quick, clicks)
        for section in given.only:
            _run(bench, section)


if __name__ == "__main__":
    main()
