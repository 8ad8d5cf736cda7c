"""A table arrives in parts, each of which knows where its rows came from."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Part:
    frame: pl.DataFrame
    source: str
    place: Callable[[int], str]  # "line 12", for a row of the frame
    typed_by_hand: bool = False  # text or a workbook, where numbers and spaces need care
    has_spaces: bool = False
    layout: str = ""  # a layout known without a header
    guarded: bool = False  # text that looks like a formula may have an apostrophe before it


def shown(value: object) -> str:
    """A value as it goes into a message: short, and with no control characters."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: list[str], most: int = 20) -> str:
    return ", ".join(map(shown, values[:most])) + (", ..." if len(values) > most else "")
