"""The one reader: any source becomes a checked table of clicks."""

from dataclasses import fields
from typing import Any, Unpack

from nextclick.data.events import Events
from nextclick.data.reading import Reading
from nextclick.errors import InputError
from nextclick.progress import notes, progress
from nextclick.readers.formats.sources import parts_of
from nextclick.readers.logs.collector import Collector
from nextclick.readers.logs.event_words import INCOMPLETE
from nextclick.readers.options import ReadOptions, ReadSettings, Source
from nextclick.readers.parts import listed, shown


def options_from(options: ReadOptions | None = None, **settings: Any) -> ReadOptions:
    names = [field.name for field in fields(ReadOptions)]
    if unknown := [name for name in settings if name not in names]:
        raise InputError(f"there is no option {unknown[0]!r}; a log takes {', '.join(names)}")
    return ReadOptions(**(vars(options) if options else {}) | settings)


def report(reading: Reading) -> None:
    for remark in reading.remarks:
        notes.warning("%s", remark)
    if reading.bad_rows:
        notes.warning(
            "Left out %s bad row(s). First: %s", f"{reading.bad_rows:,}", reading.first_bad_row
        )


def read_clicks(
    source: Source, options: ReadOptions | None = None, **settings: Unpack[ReadSettings]
) -> Events:
    """Read a click log.

    Args:
        source: A file, a folder, a pattern such as "logs/*.csv.gz", "-" for standard input, or a
            polars or pandas frame.
        options: How to read it, where that cannot be seen from the log.
        **settings: Single fields of `ReadOptions`, such as `session="visit"`.
    """
    options = options_from(options, **settings)
    if isinstance(source, Events):
        return source
    collector = Collector(options)
    reading = collector.reading
    with progress("Reading the log"):
        for part in parts_of(source, options, reading):
            collector.add(part)
        if collector.layout is None:
            raise InputError(f"{source if reading.files else 'the frame'} is empty")
        clicks = collector.events()
    collector.words.finish(reading)
    if len(clicks) == 0 and reading.other_events and not reading.bad_rows:
        if causes := {count.cause for count in reading.events} - {""}:
            item = shown(reading.columns["item"])
            advice = f"; if {item} is empty, name another column with --item"
            raise InputError(
                f"{source if reading.files else 'the frame'} has only events "
                f"{' or '.join(sorted(causes))}{advice if INCOMPLETE in causes else ''}"
            )
        words = listed([count.word for count in reading.events])
        raise InputError(
            f"no row is a view, a cart or a purchase of an item; the log's events are {words}. "
            "Say what they mean with --event-types WORD=view"
        )
    if len(clicks) == 0 and reading.files:
        cause = f"only bad rows ({reading.first_bad_row})" if reading.bad_rows else "a header only"
        raise InputError(f"{source} has no clicks: {cause}")
    report(reading)
    return clicks
