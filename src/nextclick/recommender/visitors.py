"""The visitors that an export is for: those of a table of customers, or of a log."""

from itertools import chain

import polars as pl

from nextclick.data.events import Events
from nextclick.data.ids import Ids
from nextclick.data.reading import Reading
from nextclick.errors import InputError
from nextclick.readers.formats.sources import parts_of
from nextclick.readers.logs.read import options_from, read_clicks
from nextclick.readers.numbering import as_ids
from nextclick.readers.options import ReadKeywords, Source


def read_visitors(source: Source, reading: ReadKeywords) -> Ids:
    """Each once, from the column that `visitor` names, or the only one, or else from a log."""
    options = options_from(**reading)
    if not isinstance(source, Events):
        frames = (part.frame for part in parts_of(source, options, Reading()))
        first = next(frames, pl.DataFrame())
        name = first.columns[0] if first.width == 1 else options.visitor
        if name in first.columns:
            columns = [as_ids(frame[str(name)]) for frame in chain([first], frames)]
            return Ids(pl.concat(columns).drop_nulls().unique(maintain_order=True))
    advice = "for a table of customers, name the column of their ids with --visitor"
    try:
        visitors = read_clicks(source, options).visitor_ids
    except InputError as error:
        raise InputError(f"the visitors were read as a log: {error}; {advice}") from None
    if not visitors:
        raise InputError(f"the log names no visitors; {advice}")
    return visitors
