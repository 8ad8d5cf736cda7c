"""Paths, folders, patterns, standard input and frames, each as a run of parts."""

import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, TextIO

import polars as pl

from nextclick.data.reading import Reading
from nextclick.errors import InputError
from nextclick.readers.formats.header import HEAD_ROWS, find_header
from nextclick.readers.formats.pandas_frames import from_pandas
from nextclick.readers.formats.paths import files_of, partition_values
from nextclick.readers.formats.text_files import TextFile
from nextclick.readers.options import ReadOptions
from nextclick.readers.parts import Part, listed

TextReader = Callable[[TextIO, str, ReadOptions, Reading], Iterator[Part]]

ROWS_PER_PART = 1 << 20
# Real logs pack 5 to 30 times smaller. A file may unpack to the larger of these two.
MAX_UNPACKED, MAX_PACKING = 100_000_000, 200
MAX_WORKBOOK = 2_000_000_000  # unpacked bytes; a sheet is read whole
MAX_CELLS = 50_000_000
_PICTURES_AND_PDF = b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"%PDF"  # RIFF begins WebP

# Only a time's instant matters here. Without this, polars panics at a zone such as +05:30.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


class SeveralSheetsError(InputError):
    """More than one sheet of a workbook could be meant."""


def _by_row(first: int) -> Callable[[int], str]:
    return lambda row: f"row {first + row}"


def _check_packing(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(MAX_UNPACKED, MAX_PACKING * packed):
        raise InputError(
            f"{name} unpacks to over {MAX_PACKING} times its size, which no click log does; "
            "if it is one, unpack it first"
        )


class _Counted(io.RawIOBase):
    """Counts the bytes that pass, also from a pipe, and reports each new count."""

    def __init__(self, stream: Any, report: Callable[[int], None] = lambda _: None) -> None:
        self._stream, self._report, self.count = stream, report, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self.count += size
        self._report(self.count)
        return size


def _parquet(file: Any, name: str) -> Iterator[Part]:
    table, first = pl.scan_parquet(file), 1
    for frame in table.collect_batches(chunk_size=ROWS_PER_PART):
        yield Part(frame, name, _by_row(first))
        first += len(frame)
    if first == 1:
        yield Part(table.clear().collect(), name, _by_row(1))


def _check_extents(archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is read as a full rectangle, so one stray cell far away could take all memory."""
    for member in archive.namelist():
        with archive.open(member) as part:
            corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', part.read(4096))
        if corner:
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
            if columns * int(corner[2]) > MAX_CELLS:
                raise InputError(
                    f"{name} has a sheet that reaches {(corner[1] + corner[2]).decode()}, over "
                    f"{MAX_CELLS:,} cells; delete stray cells, or save it as CSV"
                )


def _workbook(content: bytes, name: str, options: ReadOptions) -> Iterator[Part]:
    import fastexcel

    archive = zipfile.ZipFile(io.BytesIO(content))
    members = archive.infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        raise InputError(f"{name} is a zip archive, not a workbook; unpack it first")
    unpacked = sum(member.file_size for member in members)
    _check_packing(name, unpacked, len(content))
    if unpacked > MAX_WORKBOOK:
        raise InputError(f"{name} unpacks to over {MAX_WORKBOOK:,} bytes; save it as CSV")
    _check_extents(archive, name)
    try:
        book = fastexcel.read_excel(content)
        if options.sheet not in (None, *book.sheet_names):
            raise InputError(
                f"{name} has no sheet {options.sheet!r}, only {listed(book.sheet_names)}"
            )
        sheets = {
            title: book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for title in ([options.sheet] if options.sheet else book.sheet_names)
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"{name} is a damaged workbook: {str(error).splitlines()[0]}") from None
    headers = {
        title: find_header(
            [[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).rows()],
            options,
        )
        for title, cells in sheets.items()
        if len(cells)
    }
    likely = [title for title, (marks, _, _) in headers.items() if marks > 1] or list(headers)
    if len(likely) > 1:
        raise SeveralSheetsError(f"{name} has the sheets {listed(likely)}; choose one with --sheet")
    for title in likely:
        _, skipped, names = headers[title]
        frame = sheets[title].slice(skipped)
        frame.columns = names
        yield Part(
            frame, name, _by_row(skipped + 1), typed_by_hand=True, has_spaces=True, guarded=True
        )


def _text_parts(
    stream: TextIO, name: str, options: ReadOptions, reading: Reading
) -> Iterator[Part]:
    return TextFile(stream, name, options, reading).parts()


def _file_parts(
    file: Any, name: str, options: ReadOptions, reading: Reading, text_parts: TextReader
) -> Iterator[Part]:
    mark = file.peek(4)[:4]
    if mark == b"PAR1":
        yield from _parquet(file if file.seekable() else file.read(), name)
    elif mark == b"PK\3\4":
        yield from _workbook(file.read(), name, options)
    elif mark == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name} is an old or locked Excel file; save it as .xlsx or CSV")
    elif mark.startswith(_PICTURES_AND_PDF):
        raise InputError(f"{name} is a picture or a PDF, not a table")
    else:
        if mark.startswith(b"\x1f\x8b"):
            packed = _Counted(file)
            unpacked = gzip.GzipFile(fileobj=packed)
            file = io.BufferedReader(
                _Counted(unpacked, lambda size: _check_packing(name, size, packed.count))
            )
        stream = io.TextIOWrapper(file, options.encoding)
        try:
            yield from text_parts(stream, name, options, reading)
        finally:
            stream.detach()  # standard input stays open


def parts_of(
    source: Any, options: ReadOptions, reading: Reading, text_parts: TextReader = _text_parts
) -> Iterator[Part]:
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    elif type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        source = from_pandas(source)
    if isinstance(source, pl.DataFrame):
        for first in range(0, max(len(source), 1), ROWS_PER_PART):
            yield Part(source.slice(first, ROWS_PER_PART), "the frame", _by_row(first))
        return
    if not isinstance(source, str | os.PathLike | bytes):
        raise InputError(f"give a path, or a polars or pandas frame, not a {type(source).__name__}")
    # The next part is parsed while the caller checks this one.
    with (
        closing(_path_parts(source, options, reading, text_parts)) as parts,
        ThreadPoolExecutor(1) as pool,
    ):
        coming = pool.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = pool.submit(next, parts, None)
            yield part


def _openers(
    source: str | os.PathLike[str] | bytes,
) -> list[tuple[str, Callable[[], Any], dict[str, str | None]]]:
    """Each file's name in messages, a call that opens it, and the columns in its path."""
    if isinstance(source, bytes):
        return [("the request", lambda: io.BufferedReader(io.BytesIO(source)), {})]
    if str(source) == "-":
        return [("standard input", lambda: nullcontext(sys.stdin.buffer), {})]
    return [(str(p), partial(p.open, "rb"), partition_values(p, source)) for p in files_of(source)]


def _with_columns(part: Part, values: dict[str, str | None]) -> Part:
    lacking = [pl.lit(v, pl.String).alias(n) for n, v in values.items() if n not in part.frame]
    return replace(part, frame=part.frame.with_columns(lacking)) if part.frame.width else part


def _path_parts(
    source: str | os.PathLike[str] | bytes,
    options: ReadOptions,
    reading: Reading,
    text_parts: TextReader,
) -> Generator[Part, None, None]:
    for name, opened, values in _openers(source):
        reading.files += 1
        try:
            with opened() as file:
                for part in _file_parts(file, name, options, reading, text_parts):
                    yield _with_columns(part, values) if values else part
        except UnicodeError:
            raise InputError(
                f"{name} is not {options.encoding} text; name its encoding with --encoding, "
                "such as cp1252 or utf-16"
            ) from None
        except (
            EOFError,
            zlib.error,
            gzip.BadGzipFile,
            zipfile.BadZipFile,
            pl.exceptions.PolarsError,
        ) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{name} is damaged or cut short: {cause}") from None
