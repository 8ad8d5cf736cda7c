"""Text files in parts: delimited tables, JSON Lines, and one list a line."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

import polars as pl

from nextclick.data.reading import Reading
from nextclick.errors import InputError
from nextclick.readers.formats.header import (
    ART_OF_THE_MIX,
    HEAD_ROWS,
    MAX_COLUMNS,
    Shape,
    find_shape,
)
from nextclick.readers.formats.json_rows import (
    MAX_NESTING,
    decoded,
    objects_of,
    of_one_shape,
    too_deep,
)
from nextclick.readers.options import ReadOptions
from nextclick.readers.parts import Part, shown

BLOCK = 4_000_000  # characters read at a time; a line over MAX_LINE cannot hide inside
MAX_LINE = 4_000_000

# So starts a CSV export of our own, which quotes all text. Its ids are read exactly as written.
_EXPORTED = '\ufeff"session_id","item_id","time"'
_LINE = "\0line"  # no file's column has this name


def _by_line(lines: Sequence[int] | pl.Series) -> Callable[[int], str]:
    return lambda row: f"line {lines[row]}"


class TextFile:
    """A decoded file, whose lines all end in a line feed."""

    def __init__(self, stream: TextIO, name: str, options: ReadOptions, reading: Reading) -> None:
        self._stream, self._name, self._options, self._reading = stream, name, options, reading
        self._line = 1  # the number of the next line to parse
        self._exported = False
        self._ends_in_a_row = False  # the last line has no line end

    def _rest_of_line(self, before: str = "") -> str:
        rest = self._stream.readline(MAX_LINE + 1)
        if len(before) - before.rfind("\n") - 1 + len(rest.rstrip("\n")) > MAX_LINE:
            line = self._line + before.count("\n")
            raise InputError(f"{self._name}, line {line} is longer than {MAX_LINE:,} characters")
        return rest

    def _block(self) -> str:
        text = self._stream.read(BLOCK)
        if "\0" in text:
            raise InputError(
                f"{self._name} has zero bytes, so it is not {self._options.encoding} text; "
                "if it is UTF-16, give --encoding utf-16"
            )
        text += self._rest_of_line(text)
        self._ends_in_a_row = bool(text) and not text.endswith("\n")
        return text + "\n" if self._ends_in_a_row else text

    def _reject(self, line: int, cause: str) -> None:
        self._reading.reject(f"{self._name}, line {line}", cause)

    def parts(self) -> Iterator[Part]:
        first = self._block()
        self._exported, first = first.startswith(_EXPORTED), first.removeprefix("\ufeff")
        head = first.split("\n", HEAD_ROWS)[:-1]
        opening = "".join(head).lstrip()
        if not opening:
            if first.strip() or self._block():
                raise InputError(f"{self._name} starts with {HEAD_ROWS} empty lines; remove them")
            return
        if opening.startswith("{"):
            yield from map(self._json_lines, chain([first], iter(self._block, "")))
            return
        if opening.lstrip("[ \t").startswith("{"):
            raise InputError(f"{self._name} is one JSON array; save it as JSON Lines, a row a line")
        shape = find_shape(head, self._options)
        if len(shape.names) > MAX_COLUMNS:
            raise InputError(f"{self._name} has more than {MAX_COLUMNS:,} columns")
        if above := [line for line in head[: max(shape.skipped - 1, 0)] if line.strip()]:
            self._reading.remark(
                f"Passed over {len(above)} line(s) above the header, from {shown(above[0])}."
            )
        self._line += shape.skipped
        header = f"{head[shape.skipped - 1]}\n" if shape.skipped else ""
        for text in chain([first.split("\n", shape.skipped)[-1]], iter(self._block, "")):
            yield self._table(text, shape, header) if shape.names else self._lists(text, shape)

    def _table(self, text: str, shape: Shape, header: str) -> Part:
        separator = shape.separator
        if len(separator) > 1:
            text, separator = text.replace(separator, "\t"), "\t"
        if header and header[0] in text and header in text:  # files that were joined end to end
            text = f"\n{text}".replace("\ufeff", "").replace(f"\n{header}", "\n\n")[1:]
        schema = dict.fromkeys(shape.names, pl.String)
        frame = _clean_table(text, separator, schema)
        if self._ends_in_a_row and frame is not None and len(frame) and frame[-1, -1] is None:
            frame = None  # only a reading row by row tells an empty value from a lost one
        if frame is None:
            frame, lines = self._untidy_table(text, separator, schema)
        else:
            lines = range(self._line, self._line + len(frame))
            self._line += len(frame)
        if self._exported:
            return Part(_with_integers(frame, text), self._name, _by_line(lines), guarded=True)
        spaces = " " in text or not text.isascii() or (separator != "\t" and "\t" in text)
        return Part(
            frame, self._name, _by_line(lines), True, spaces or '"' in text, shape.layout, True
        )

    def _untidy_table(
        self, text: str, separator: str, schema: dict[str, type[pl.String]]
    ) -> tuple[pl.DataFrame, Sequence[int]]:
        """Row by row, to follow quoted line breaks and to name the line of a broken row."""
        own = [line + "\n" for line in text.split("\n")[:-1]]
        source = chain(own, iter(self._rest_of_line, ""))
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
        rows, lines, width = [], [], len(schema)
        was_full = True  # some programs leave out the empty values at the end of every row
        while (at := reader.line_num) < len(own):
            try:
                cells = next(reader)
            except csv.Error:
                unclosed = True
            else:
                ran_on = reader.line_num > at + 1 or (cells and cells[-1].endswith("\n"))
                # A quote left open swallows whole rows, which are full of separators.
                unclosed = bool(ran_on) and any(
                    cell.endswith("\n")
                    or cell.count(separator) >= cell.count("\n") * (width - 1) > 0
                    for cell in cells[-1:] + (cells if len(cells) != width else [])
                )
            if unclosed:
                raise InputError(
                    f"{self._name}, line {self._line + at}: a quote is not closed, or a value "
                    f"is over {csv.field_size_limit():,} characters, in {shown(own[at].strip())}"
                )
            is_last = self._ends_in_a_row and reader.line_num >= len(own)
            is_short = len(cells) < width and any(map(str.strip, cells))
            if is_last and is_short and was_full:
                cause = f"the row is cut short, with {len(cells)} values for {width} columns"
                self._reject(self._line + at, cause)
            elif any(map(str.strip, cells[width:])):
                cause = f"{shown(own[at].strip())} has {len(cells)} values for {width} columns"
                self._reject(self._line + at, cause)
            else:
                rows.append(cells[:width] + [""] * (width - len(cells)))
                lines.append(self._line + at)
            was_full = was_full and not is_short
        self._line += reader.line_num
        return pl.DataFrame(rows, schema, orient="row"), lines

    def _numbered_lines(self, text: str) -> pl.DataFrame:
        lines = pl.DataFrame({"text": text.split("\n")[:-1]}, {"text": pl.String})
        numbered = lines.with_row_index(_LINE, self._line)
        self._line += len(lines)
        return numbered.filter(pl.col("text").str.strip_chars() != "")

    def _lists(self, text: str, shape: Shape) -> Part:
        lines, line = self._numbered_lines(text), pl.col("text")
        if shape.layout == "Art of the Mix":  # "#list# artist: song artist: song ..."
            line = line.str.replace(ART_OF_THE_MIX.pattern, "").str.replace_all(r":\s*", ":")
        mark = shape.separator
        cells = line.str.extract_all(r"\S+" if mark == " " else rf'\s*"[^"]*"|[^{mark}]+')
        prefix = f"{self._reading.files}:" if self._reading.files > 1 else ""
        frame = (
            lines.select(_LINE, item_id=cells)
            .explode("item_id")
            .with_columns(
                pl.col("item_id").str.strip_chars().str.strip_chars('"'),
                session_id=prefix + pl.col(_LINE).cast(pl.String),
            )
            .filter(pl.col("item_id") != "")
        )
        self._reading.remark("Read each line as one session's items.")
        return Part(frame.drop(_LINE), self._name, _by_line(frame[_LINE]), layout=shape.layout)

    def _json_lines(self, text: str) -> Part:
        lines = self._numbered_lines(text)
        brackets = lines["text"].str.count_matches(r"[\[{]")
        for line, row in lines.filter(brackets > MAX_NESTING).iter_rows():
            if too_deep(row):
                raise InputError(f"{self._name}, line {line} nests over {MAX_NESTING} levels deep")
        if (frame := objects_of(lines["text"])) is None:
            rows: list[Any] = []
            for line, row in lines.iter_rows():
                try:
                    rows.append(decoded(row))
                except InputError as error:
                    rows.append(None)
                    self._reject(line, str(error))
            lines = lines.filter(pl.Series([row is not None for row in rows]))
            frame = of_one_shape([row for row in rows if row is not None])
        if frame is None:
            raise InputError(f"{self._name} has JSON values that no table can hold")
        frame = frame.with_columns(lines[_LINE])
        if frame.schema.get("events") == pl.List:  # as OTTO keeps a session on one line
            frame = frame.filter(pl.col("events").list.len() > 0).explode("events")
            if frame.schema["events"] == pl.Struct:
                frame = frame.unnest("events")
        return Part(frame.drop(_LINE), self._name, _by_line(frame[_LINE]))


def _with_integers(frame: pl.DataFrame, text: str) -> pl.DataFrame:
    """The columns of ids that have whole numbers only, none of them in quotes, become integers."""
    marked = re.sub(r'"[^"]*"', '"', text)
    for place, column in enumerate(frame):
        if column.name.endswith("_id") and not re.search(rf'(?m)^([^,\n]*,){{{place}}}"', marked):
            numbers = column.cast(pl.Int64, strict=False)
            if (numbers.cast(pl.String).fill_null("") == column.fill_null("")).all():
                frame = frame.with_columns(numbers)
    return frame


def _clean_table(
    text: str, separator: str, schema: dict[str, type[pl.String]]
) -> pl.DataFrame | None:
    """The table, if polars finds one well-formed row on each line."""
    quoted = '"' in text
    if quoted and (text.count('"') % 2 or f'{separator} "' in text or '\n "' in text):
        return None
    with suppress(pl.exceptions.PolarsError):
        frame = pl.read_csv(text.encode(), has_header=False, separator=separator, schema=schema)
        if text[:1] != "\n" and (not quoted or len(frame) == text.count("\n")):
            return frame
    return None
