"""The forms that only item tables take: JSON objects, RSS and Atom feeds, and MovieLens's list."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import count, islice
from typing import Any, TextIO
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

import polars as pl

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.values import encode
from nextclick.data.reading import Reading
from nextclick.data.text_arrays import give_way
from nextclick.errors import InputError
from nextclick.readers.formats.text_files import MAX_LINE, TextFile
from nextclick.readers.options import ReadOptions
from nextclick.readers.parts import Part

# Parts in these layouts hold values in their stored form, and null where an item states none.
JSON, XML, MOVIES = STORED_LAYOUTS = "JSON", "RSS or Atom", "MovieLens"

_ROWS_PER_TURN, _PIECE = 250, 1 << 15
_WRAPPER = re.compile(r'\s*(\{\s*"(items|products|data)"\s*:\s*(?=\[\s*[{\]]))?')
_ITEM_TAGS = "item", "entry", "product", "listing"
_BETWEEN = re.compile(r"[\s,]*")


def _place(unit: str, first: int, row: int) -> str:
    return f"{unit} {first + row}"


def stored_parts(rows: Iterable[Any], name: str, layout: str, unit: str = "item") -> Iterator[Part]:
    """Parts from mappings of attributes."""
    source, names = iter(rows), dict[str, None]()
    for first in count(1, _ROWS_PER_TURN):
        if not (some := list(islice(source, _ROWS_PER_TURN))) and first > 1:
            return
        columns: dict[str, list[bytes | None]] = {}
        for at, row in enumerate(some):
            try:
                if type(row) is not dict and not isinstance(row, Mapping):
                    raise InputError('an item is an object, such as {"id": "a", "price": 9.5}')
                for key, value in row.items():
                    cells = columns.get(key) or columns.setdefault(key, [None] * len(some))
                    cells[at] = encode(value, key)
                if len(columns) > len(names):
                    Catalogue().check_names(names := names | dict.fromkeys(columns))
            except InputError as error:
                raise InputError(f"{name}, {unit} {first + at}: {error}") from None
        frame = pl.DataFrame([pl.Series(str(key), v, pl.Binary) for key, v in columns.items()])
        if frame.width == 0:
            frame = pl.DataFrame({"id": [None] * len(some)}, {"id": pl.Binary})
        yield Part(frame, name, partial(_place, unit, first), layout == XML, layout=layout)
        give_way()


def _json_objects(stream: TextIO, name: str) -> Iterator[Any]:
    """Those of an array, of {"items": [...]} or of JSON Lines, without decoding all at once."""
    decode = json.JSONDecoder(parse_constant=lambda _: None).raw_decode
    text = stream.read(_PIECE).removeprefix("\ufeff")
    wrapper: Any = _WRAPPER.match(text)
    at = wrapper.end()
    is_array = text[at : at + 1] == "["
    at += is_array
    for number in count(1):
        while True:
            at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
            if is_array and text[at : at + 1] == "]":
                rest = (text[at + 1 :] + stream.read(_PIECE)).strip()
                if rest != ("}" if wrapper[1] else ""):
                    raise InputError(f"{name} must hold one list of items, and nothing after it")
                return
            try:
                row, at = decode(text, at)
                break
            except (ValueError, RecursionError) as error:
                more = stream.read(max(_PIECE, len(text) - at))
                if not more and at == len(text) and not is_array:
                    return
                if not more or len(text) - at > MAX_LINE or isinstance(error, RecursionError):
                    cause = getattr(error, "msg", "it is too large, or nested too deeply")
                    raise InputError(
                        f"{name}, item {number} is not valid JSON, or is cut short: {cause}"
                    ) from None
                text, at = text[at:] + more, 0
        yield row


def _feed_item(element: Element) -> dict[str, Any]:
    """Repeated fields are lists. Of those with parts, such as shipping, only an image counts."""
    own: dict[str, list[str]] = {}
    googles: dict[str, list[str]] = {}
    for child in element:
        text = child.findtext("url") if child.tag == "image" and len(child) else None
        if len(child) == 0:
            text = child.text or child.get("href")
        if text := (text or "").strip():
            space, _, name = child.tag.rpartition("}")
            (googles if "google" in space else own).setdefault(name, []).append(text)
    return {name: v[0] if len(v) == 1 else v for name, v in (own | googles).items()}


def _feed_items(stream: Any, name: str) -> Iterator[dict[str, Any]]:
    parser: Any = XMLPullParser(["start", "end"])
    inside: list[Element] = []
    try:
        for number, piece in enumerate(iter(lambda: stream.read(_PIECE), b"")):
            parser.feed(piece if number else piece.lstrip())
            for event, element in parser.read_events():
                if event == "start":
                    inside.append(element)
                    continue
                inside.pop()
                is_near_top = 0 < len(inside) < 3
                if is_near_top and element.tag.rpartition("}")[2] in _ITEM_TAGS:
                    yield _feed_item(element)
                    inside[-1].clear()
        parser.close()
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{name} is not well-formed XML, or is cut short: {error}") from None


def _movie(line: str) -> dict[str, str]:
    return dict(zip(("item_id", "title", "genres"), line.strip().split("::", 2), strict=False))


def item_parts(stream: TextIO, name: str, options: ReadOptions, reading: Reading) -> Iterator[Part]:
    """The parts of a text file of items."""
    buffer: Any = stream.buffer
    start = buffer.peek(1024)[:1024].decode(options.encoding, "ignore").lstrip("\ufeff \t\r\n")
    if start.startswith("<"):
        return stored_parts(_feed_items(buffer, name), name, XML)
    if re.match(r"\{|\[\s*[\]{]", start):
        return stored_parts(_json_objects(stream, name), name, JSON)
    if re.match(r"\d+::", start):
        lines = (line.removeprefix("\ufeff") for line in stream if line.strip())
        return stored_parts(map(_movie, lines), name, MOVIES, "line")
    return TextFile(stream, name, options, reading).parts()
