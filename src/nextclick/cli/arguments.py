"""Arguments that several commands take, and how results are printed."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

import nextclick
from nextclick.errors import InputError
from nextclick.evaluation.protocol import Protocol
from nextclick.progress import notes
from nextclick.readers.options import ReadOptions
from nextclick.storage.store import STREAM, Store

Log = Annotated[
    str,
    Parameter(
        help="A click log: a file, a folder, a quoted pattern, or - for standard input.",
        allow_leading_hyphen=True,
    ),
]
Folder = Annotated[str, Parameter(help="A model's folder.")]
TestLog = Annotated[
    str | None, Parameter(help="The log to test on. Without it, LOG is cut in time.")
]
Items = Annotated[str | None, Parameter(help="An item table: id, title and any attributes.")]
Column = Annotated[
    list[str] | None,
    Parameter(help='The item table\'s column for a role, as in price="Cost GBP". Repeatable.'),
]
Spec = Annotated[str | None, Parameter(help="A model, as name or name:key=value,key=value.")]
Report = Annotated[str | None, Parameter(help="Also write the result as one HTML page.")]
Spark = Annotated[
    str | None, Parameter(help="Run on this Spark master, such as local[*]. Logs must be Parquet.")
]
Json = Annotated[bool, Parameter(help="Print the result as JSON.")]
Threads = Annotated[int | None, Parameter(help="Default: all cores.")]
Length = Annotated[int, Parameter(name=["-n", "--n"], help="The length of each list.")]
Fill = Annotated[
    bool, Parameter(negative="--no-fill", help="Complete short lists with trending items.")
]
Bound = Annotated[int, Parameter(help="Take a longer session for a robot, and set it aside.")]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading the log", sort_key=2))]
PROTOCOL = Group("Protocol", sort_key=1)
Rules = Annotated[Protocol, Parameter(name="*", group=PROTOCOL)]


@dataclass(frozen=True, kw_only=True)
class StoreArguments(Store):
    address: Annotated[str | None, Parameter(name="--store", env_var="NEXTCLICK_STORE")] = None
    """The redis:// address, for a folder that is served on Redis."""

    stream: Annotated[str, Parameter(env_var="NEXTCLICK_STREAM")] = STREAM
    """The name of its log in Redis."""


Stored = Annotated[StoreArguments, Parameter(name="*")]

IN_FOLDER = StoreArguments()
AS_FOUND, USUAL_RULES = ReadOptions(), Protocol()

invocation: list[str] = []  # the arguments of the running command


def show(result: Any, as_json: bool) -> None:
    """Print an object that has `to_dict`, and whose `str` is for people."""
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)


def load(folder: str, store: Store) -> "nextclick.Recommender":
    return nextclick.load(folder, store=store.address, stream=store.stream)


def check_report(path: str | None) -> None:
    """Refuse before the work, not after it."""
    if path is not None and Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a page, so {path} must end in .html")
    if path is not None and not os.access(Path(path).parent, os.W_OK):
        raise InputError(f"the folder of {path} does not exist, or cannot be written to")


def publish(result: Any, document: Any, path: str | None, as_json: bool) -> None:
    if document is not None:
        document.command = shlex.join(["nextclick", *invocation])
    show(result, as_json)
    if path is not None:
        document.save(path)
        notes.info("Wrote %s", path)


@contextmanager
def verb(name: str, spark: str | None, threads: int | None) -> Iterator[Any]:
    """One of the library's functions, on this machine or on Spark."""
    if spark is None:
        yield partial(getattr(nextclick, name), threads=threads)
        return
    jobs = import_module("nextclick.spark")
    with jobs.session_for(spark) as session:
        yield partial(getattr(jobs, name), session)
