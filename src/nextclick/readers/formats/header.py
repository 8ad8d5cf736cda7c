"""Finding the header, the separator or a publisher's headerless layout in a table's first rows."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from nextclick.readers.column_names import header_marks, named
from nextclick.readers.dates import looks_like_time
from nextclick.readers.options import ReadOptions

SEPARATORS = "\t,;|"
HEAD_ROWS = 60
MAX_COLUMNS = 5000

_RATINGS = ["user_id", "movie_id", "rating", "timestamp"]
_HEADERLESS = [
    (
        "Yoochoose",
        ",",
        r"\d+,[\d-]{10}T[\d:.]+Z,\d+,\w*",
        ["session_id", "time", "item_id", "kind"],
    ),
    ("MovieLens", "::", r"\d+::\d+::[\d.]+::\d+", _RATINGS),
    ("MovieLens", "\t", r"\d+\t\d+\t[0-5](\.[05])?\t\d{9,10}", _RATINGS),
]
ART_OF_THE_MIX = re.compile(r"#\d+#\s")
# A template's advice: a comment, a demand, a sentence, or the end of a value of several lines.
_NOTE = re.compile(r'^#\s|^(required|optional|mandatory)\b|(\S+ ){5}|^[^"]+"$', re.IGNORECASE)


@dataclass(frozen=True)
class Shape:
    separator: str
    names: list[str]  # empty for one list a line
    skipped: int = 0  # rows before the data, with the header
    layout: str = ""


def _distinct(cells: list[str]) -> list[str]:
    """Names for columns. A repeated one still reads as the same name, so its role is in doubt."""
    seen: Counter[str] = Counter()
    names = []
    for number, cell in enumerate(cells, 1):
        name = cell or f"({number})"
        names.append(name + " " * seen[name])
        seen[name] += 1
    return names


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _may_precede(row: list[str], header: list[str]) -> bool:
    return _filled(row) < _filled(header) or any(map(_NOTE.search, row))


def _is_second_header(row: list[str], labels: list[str]) -> bool:
    """A template may have labels for people above the names. Both rows then name the ids."""
    cells = [cell for cell, label in zip(row, labels, strict=False) if named("item", [label])]
    names_ids = named("item", cells) or "id" in map(str.lower, cells)
    return bool(names_ids) and not any(re.search(r"\d", cell) for cell in row)


def find_header(rows: list[list[str]], options: ReadOptions) -> tuple[int, int, list[str]]:
    """How surely the rows have a header (0: not at all), the rows up to the data, and names."""
    width = max(map(_filled, rows), default=0)
    marks = [header_marks(row, options) * (2 * _filled(row) > min(width, 3)) for row in rows]
    if any(marks):
        at = marks.index(max(marks))
        if at + 1 < len(rows) and _is_second_header(rows[at + 1], rows[at]):
            return marks[at], at + 2, _distinct(rows[at + 1])
        # Data can hold a word such as "user", but only notes and titles come before a header.
        if marks[at] > 1 or all(_may_precede(row, rows[at]) for row in rows[:at]):
            return marks[at], at + 1, _distinct(rows[at])
    at = next((at for at, row in enumerate(rows) if _filled(row) == width), 0)
    numbered = str(options.item).isdigit()
    if rows and not numbered and not any(re.search(r"\d", cell) for cell in rows[at]):
        return 0, at + 1, _distinct(rows[at])
    return 0, 0, [str(number + 1) for number in range(max(map(len, rows), default=0))]


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    return line.split(separator)


def _are_lists(rows: list[list[str]]) -> bool:
    widths = Counter(len(row) for row in rows if any(row))
    ragged = len(widths) > 1 and max(widths.values()) <= 0.7 * widths.total()
    return ragged and not any(looks_like_time(cell) for row in rows for cell in row[:20])


def find_shape(lines: list[str], options: ReadOptions) -> Shape:
    filled = [line.strip() for line in lines if line.strip()]
    if ART_OF_THE_MIX.match(filled[0]):
        return Shape(" ", [], layout="Art of the Mix")
    commonest = max(SEPARATORS, key=lambda mark: sum(mark in line for line in filled))
    if not any(commonest in line for line in filled):
        commonest = " "
    if options.lists:
        return Shape(commonest, [], layout="one list a line")
    for layout, separator, pattern, names in _HEADERLESS:
        if re.fullmatch(pattern, filled[0]) and not str(options.item).isdigit():
            return Shape(separator, names, layout=layout)

    tables = {mark: [_cells(line, mark) for line in lines] for mark in (commonest, *SEPARATORS)}
    headers = {mark: find_header(rows, options) for mark, rows in tables.items()}
    separator = max(headers, key=lambda mark: headers[mark][0])
    marks, skipped, names = headers[separator]
    if not marks and options.item is None and _are_lists(tables[separator]):
        return Shape(separator, [], layout="one list a line")
    return Shape(separator, names, skipped)
