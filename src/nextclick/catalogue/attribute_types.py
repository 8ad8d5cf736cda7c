"""From cells as they were written to typed attributes, for a table and for one item alike."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeAlias

import numpy as np

from nextclick.catalogue.availability import is_available, is_quantity, stock_columns
from nextclick.catalogue.change import CatalogueChange, Cells
from nextclick.catalogue.column import Values
from nextclick.catalogue.prices import AMBIGUOUS, decimal_mark, read_price
from nextclick.catalogue.roles import (
    ROLES,
    is_dated,
    is_identifier,
    is_price,
    is_prose,
    is_scheduled,
    plain,
)
from nextclick.catalogue.values import (
    BOOLEANS,
    TEXT,
    Value,
    as_text,
    as_word,
    decode,
    encode,
    shortened,
)
from nextclick.data.text_arrays import Texts
from nextclick.data.timestamps import to_text
from nextclick.errors import InputError
from nextclick.jit import Array

# Takes the positions of the items with one kind of fault, and the first one's cause.
Reject: TypeAlias = Callable[[Array, str], None]
_Reader: TypeAlias = Callable[[Value], Value]

_COMMA_LISTS = re.compile("tags|categories|genres|keywords|labels|collections|kategorien")
_NUMERIC = re.compile(r"-?(?!0\d)[\d.,'\u2019\s]{1,24}(e[-+]?\d\d?)?", re.IGNORECASE)
_MISSING = frozenset(["", "-", "n/a", "na", "#n/a", "nan", "null", "none", "\\n"])
_DAY_AND_MONTH = re.compile(r"\d\d?[-/.]\d\d?[-/.](\d{4}|(?P<short>\d\d))(\s.*)?")
_FLAGS = Texts.of([encode(False), encode(True)])


def _is_missing(value: Value) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _MISSING)


def _read_each(cells: Cells, name: str, read: _Reader, reject: Reject) -> tuple[Texts, Array]:
    """The readings of the distinct values, and each cell's number among them."""
    distinct, numbers = cells.values.distinct()
    parts, failed, cause = [], np.zeros(len(distinct), bool), ""
    first = 0
    for part in distinct.in_turns():
        readings = []
        for number, stored in enumerate(part, first):
            try:
                readings.append(encode(read(decode(stored))))
            except InputError as error:
                readings.append(b"")
                failed[number], cause = True, cause or f"in the column {name!r}, {error}"
        parts.append(Texts.of(readings))
        first += len(part)
    if cause:
        reject(cells.positions[failed[numbers]], cause)
    return Texts.joined(parts), numbers


def _amounts(values: Texts, are_counts: bool = False) -> _Reader:
    """Where nothing shows the decimal mark, a count of 1,200 is a whole number."""
    mark = decimal_mark(text[1:].decode() for text in values.distinct()[0] if text[:1] == b"t")

    def read(value: Value) -> Value:
        if isinstance(value, bool | tuple):
            raise InputError(f"{shortened(value)} is not a price")
        if _is_missing(value):
            return None
        if are_counts and mark is None and AMBIGUOUS.fullmatch(str(value)):
            return int(re.sub("[.,]", "", value)) if isinstance(value, str) else value
        return read_price(value, mark) if isinstance(value, str) else value

    return read


def _lists(separator: str) -> _Reader:
    def read(value: Value) -> Value:
        if not isinstance(value, str):
            return value if value is None or isinstance(value, tuple) else (as_text(value),)
        if re.fullmatch(r"""\[\s*(["'].*["'])?\s*\]""", value):  # as JSON or Python wrote it
            return tuple(a or b for a, b in re.findall(r'"([^"]*)"' r"|'([^']*)'", value))
        parts = (part.strip().replace("\\,", ",") for part in re.split(separator, value))
        return tuple(filter(None, parts))

    return read


def _boolean(value: Value) -> Value:
    return BOOLEANS[as_word(value)] if isinstance(value, str) else value


def _is_flag(text: str) -> bool:
    return len(text) > 1 and as_word(text) in BOOLEANS and not text.isupper() * (len(text) == 2)


def _is_number(text: str) -> bool:
    """Longer runs of digits are codes, which a float would round."""
    return text.lower() in _MISSING or bool(
        _NUMERIC.fullmatch(text) and not re.match(r"\d{13}", text)
    )


def _all_texts(values: Texts, holds: Callable[[str], bool]) -> bool:
    """Whether there is text, and all of it passes. Most columns fail within a few rows."""
    filled = np.flatnonzero(values.lengths())
    texts = filled[values.data[values.starts[filled]] == TEXT]
    if not all(holds(values[at][1:].decode()) for at in islice(texts, 20)):
        return False
    distinct = values.take(texts).distinct()[0]
    return len(texts) > 0 and all(holds(text[1:].decode()) for text in distinct)


def _reader(name: str, values: Texts, from_text: bool) -> tuple[_Reader | None, bool]:
    """How to read a column if not as it stands, and whether a failure is an error."""
    if is_price(name):
        return _amounts(values), plain(name) in ROLES["price"]
    if plain(name) in ROLES["variant"] and not _only_text(values):
        return lambda v: v if v is None or isinstance(v, tuple) else as_text(v), True
    if is_prose(name) or is_identifier(name):
        return None, False
    if name.endswith(":token_seq"):
        return _lists(r"\s+"), True
    if _COMMA_LISTS.fullmatch(plain(name)) and (from_text or (values.data == ord(",")).any()):
        return _lists(r"(?<!\\),|[|;]"), True
    if (values.data == ord("|")).any() or (from_text and _all_texts(values, lambda t: t[0] == "[")):
        return _lists(r"\|"), True
    if from_text and _all_texts(values, _is_flag):
        return _boolean, True
    if from_text and not name.endswith(":token") and _all_texts(values, _is_number):
        return _amounts(values, is_quantity(name)), False
    return None, False


def _only_text(values: Texts) -> bool:
    return bool((values.data[values.starts[:-1][values.lengths() > 0]] == TEXT).all())


def _typed(name: str, cells: Cells, from_text: bool, reject: Reject) -> Cells:
    read, is_strict = _reader(name, cells.values, from_text)
    if read is None:
        return cells
    faults: list[str] = []
    noting: Reject = reject if is_strict else lambda _, cause: faults.append(cause)
    readings, numbers = _read_each(cells, name, read, noting)
    return cells if faults else Cells(cells.positions, readings.take(numbers))


def _has_day_and_month(name: str, text: str) -> bool:
    """With a year of two digits it may be a version or a size, unless the name says otherwise."""
    match = _DAY_AND_MONTH.fullmatch(text)
    return _is_missing(text) or bool(match and (is_dated(name) or not match["short"]))


def _in_iso(name: str, cells: Cells, order: str | None, doubt: Reject) -> Cells:
    """Dates such as 25/03/2024 in ISO 8601, as only their whole column shows how to read them."""
    if is_identifier(name) or not _all_texts(cells.values, partial(_has_day_and_month, name)):
        return cells
    from nextclick.catalogue.dates import read_periods

    distinct, numbers = cells.values.distinct()
    starts, ends = read_periods(distinct, order)
    unclear = np.isnan(starts) & np.isfinite(read_periods(distinct, "day-first")[0])
    if unclear.any() and np.isfinite(read_periods(distinct, "month-first")[0][unclear]).all():
        example = shortened(decode(distinct[int(unclear.argmax())]))
        doubt(
            cells.positions[unclear[numbers]],
            f"in the column {name!r}, {example} could have the day or the month first; write it "
            "as YYYY-MM-DD, or read the table with --dates day-first or --dates month-first",
        )
        return cells
    written = list(distinct)
    for at in np.flatnonzero(np.isfinite(starts)):
        day, clock, _ = to_text(int(starts[at])).split()
        written[at] = encode(day if ends[at] > starts[at] else f"{day}T{clock}Z")
    return Cells(cells.positions, Texts.of(written).take(numbers))


def _check_schedule(name: str, cells: Cells, reject: Reject) -> None:
    """A date that cannot be read would keep an item listed, or on sale, for good."""
    values = Values(name)
    codes = values.dictionary.add(cells.values)
    unread = np.isnan(np.add(*values.periods()))
    for code in np.flatnonzero(unread).tolist():
        unread[code] = not _is_missing(values[code])
    if unread.any():
        reject(
            cells.positions[unread[codes]],
            f"in the column {name!r}, {shortened(values[int(unread.argmax())])} is not a date; "
            "write one such as 2024-03-25 or 2024-03-25T18:00Z, and a period as start/end",
        )


def _dated(
    name: str, cells: Cells, order: str | None, reject: Reject, remark: Reject | None
) -> Cells:
    if is_scheduled(name) or (remark is None and is_dated(name)):
        remark = reject
    cells = _in_iso(name, cells, order, remark or (lambda *_: None))
    if is_scheduled(name) and len(cells.values.data):
        _check_schedule(name, cells, reject)
    return cells


def _availability(table: CatalogueChange, reject: Reject) -> Cells | None:
    """For the items that have a column of stock: available unless one says that they are not."""
    stated, available = np.zeros(len(table), bool), np.ones(len(table), bool)
    for name in stock_columns(table.columns):
        cells = table.columns[name]
        flags, numbers = _read_each(cells, name, partial(is_available, name), reject)
        available[cells.positions[flags.lengths()[numbers] == len(_FLAGS[0])]] = False
        if len(flags.data) or not len(cells.values.data):  # or else it is about something else
            stated[cells.positions] = True
    return Cells(np.flatnonzero(stated), _FLAGS.take(available[stated])) if stated.any() else None


def understood(
    table: CatalogueChange,
    reject: Reject,
    title: str | None = None,
    from_text: bool = False,
    dates: str | None = None,
    remark: Reject | None = None,
) -> CatalogueChange:
    """With prices as numbers, lists as lists, and `available` worked out.

    Args:
        table: Items as they were given.
        reject: Called for values that cannot be read.
        title: The column that becomes `title`.
        from_text: The source has no types, so numbers and booleans are told by their looks.
        dates: day-first or month-first, for columns that do not show which.
        remark: Called for dates that stay text, as they could be read both ways.
    """
    columns = {}
    for name, cells in table.columns.items():
        short = "title" if name == title else re.sub(r"^g:|:(token|float)(_seq)?$", "", name)
        typed = cells
        if name != title:
            typed = _typed(name, _dated(name, cells, dates, reject, remark), from_text, reject)
        columns["available" if plain(name) == "available" else short] = typed
    table = replace(table, columns=columns)
    if (available := _availability(table, reject)) is not None:
        columns["available"] = available
    return table
