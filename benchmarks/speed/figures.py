"""Timing a call, and writing figures into tables."""

from collections.abc import Callable, Iterable, Sequence
from math import floor, log10
from time import perf_counter
from typing import Any, TypeAlias

Table: TypeAlias = list[list[str]]  # its first row is the header
Figures: TypeAlias = dict[str, Any]


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    started = perf_counter()
    work(*arguments)
    return perf_counter() - started


def seconds_each(work: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    started = perf_counter()
    for each in inputs:
        work(each)
    return (perf_counter() - started) / len(inputs)


def least(rounds: Iterable[Figures]) -> Figures:
    """Each figure's lowest value."""
    by_name: dict[str, list[Any]] = {}
    for figures in rounds:
        for name, value in figures.items():
            by_name.setdefault(name, []).append(value)
    return {name: min(values) for name, values in by_name.items()}


def rounded(value: float) -> str:
    """With all whole digits, and at least two digits."""
    decimals = max(1 - floor(log10(value)), 0) if value else 0
    return f"{value:,.{decimals}f}"


def duration(took: float) -> str:
    if took < 1e-3:
        return f"{rounded(took * 1e6)} µs"
    if took < 1:
        return f"{rounded(took * 1e3)} ms"
    return f"{rounded(took)} s"


def size(count: float) -> str:
    return f"{rounded(count / 1e6)} MB"


def markdown(table: Table) -> str:
    header, *rows = ("| " + " | ".join(row) + " |" for row in table)
    return "\n".join([header, "|---" * len(table[0]) + "|", *rows])
