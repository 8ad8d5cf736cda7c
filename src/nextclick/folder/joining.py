"""One model from a file's rows and the logged events, each of which keeps its own ids."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from nextclick.data.events import Events
from nextclick.data.ids import NONE, Ids
from nextclick.data.units import MINUTE
from nextclick.folder.links import LINK
from nextclick.folder.overlap import Overlap, has_time_of_day, renamed
from nextclick.folder.pairing import UNPAIRED, is_taken
from nextclick.jit import Array
from nextclick.runtime.statements import Statements
from nextclick.storage.records import ErasureTraces


@dataclass(frozen=True)
class Joined:
    """The events of a base under a log.

    Attributes:
        rows: The file's, in which logged events have taken their partners' places.
        logged: All the logged events that it holds.
        added: The logged events that have no place there.
        links: LINK records, from the file's visitors to the logged sessions that are theirs.
    """

    rows: Events
    logged: Events
    added: Events
    links: Array


def traces_in(statements: Statements) -> Events:
    """What is left of erased events, each in the middle of its minute."""
    held = [each.events for each in statements if isinstance(each, ErasureTraces)]
    items, types, minutes = np.array(list(chain.from_iterable(held)), np.int64).reshape(-1, 3).T
    return Events(
        sessions=np.zeros(len(items), np.uint32),
        items=np.arange(len(items), dtype=np.uint32),
        times=minutes * MINUTE + MINUTE // 2,
        session_ids=Ids([0]),
        item_ids=Ids(keys=items),
        types=types.astype(np.uint8),
    )


def _visitors_by_session(events: Events) -> Array:
    """The key of each session's last visitor, or 0."""
    visitors, found = events.visitor_keys(), np.zeros(len(events.session_ids), np.int64)
    found[events.sessions[visitors != 0]] = visitors[visitors != 0]
    return found


def _logged_visitors(logged: Events, sessions: Array) -> Array:
    """For each of these keys of logged sessions, or 0, the key of its last visitor, or 0."""
    keys = np.append(logged.session_ids.keys(), 0)
    order = np.argsort(keys)
    visitors: Array = np.append(_visitors_by_session(logged), 0)[order]
    return visitors[keys[order].searchsorted(sessions)]


def _links(rows: Events, sessions: Array, logged_visitors: Array) -> Array:
    visitors = _visitors_by_session(rows)
    is_other_id = (sessions != 0) & (visitors != 0) & (visitors != logged_visitors)
    links = np.zeros(np.count_nonzero(is_other_id), LINK)
    links["session"], links["visitor"] = sessions[is_other_id], visitors[is_other_id]
    links["alias"], links["is_paired"] = logged_visitors[is_other_id], True
    return links


def _with_values(logged: Events, rows: Events, partners: Array) -> Events:
    """A file often knows what a purchase was worth when the page did not say."""
    if rows.values is None:
        return logged
    values = logged.column("values").copy()
    lacking = np.flatnonzero(np.isnan(values) & (partners != UNPAIRED))
    values[lacking] = rows.values[partners[lacking]]
    return replace(logged, values=values)


def _overwritten(rows: Events, places: Array, logged: Events, has_visitor: Array) -> Events:
    """`logged` in these places. `has_visitor` marks the sessions whose visitor the log names."""
    times = rows.times.copy()
    times[places] = logged.times
    rows = replace(rows, times=times)
    if logged.values is not None:
        values = rows.column("values").copy()
        values[places] = logged.values
        rows = replace(rows, values=values)
    if logged.visitors is not None:
        visitor_ids, numbers = rows.visitor_ids.joined(logged.visitor_ids)
        visitors = np.where(has_visitor[rows.sessions], NONE, rows.column("visitors"))
        is_named = logged.visitors != NONE
        visitors[places[is_named]] = numbers[logged.visitors[is_named]]
        rows = replace(rows, visitors=visitors.astype(np.uint32), visitor_ids=visitor_ids)
    return rows


def joined(rows: Events, logged: Events, overlap: Overlap, is_dropped: Array) -> Joined:
    """A row that pairs with a logged event is left out, as are those that `is_dropped` marks."""
    partners, sessions = overlap.partners, overlap.sessions
    if not len(logged):
        return Joined(rows.take(~is_dropped), logged, logged, np.empty(0, LINK))
    logged = _with_values(logged, rows, partners)
    # Most partners are in the same session. Writing over those is far quicker than learning.
    in_place = np.flatnonzero((partners != UNPAIRED) & has_time_of_day(rows))
    own_rows = partners[in_place]
    is_same_session = sessions[rows.sessions[own_rows]] == logged.session_keys()[in_place]
    in_place = in_place[is_same_session & ~is_dropped[own_rows]]
    is_kept = ~(is_dropped | is_taken(partners, len(rows)))
    is_kept[partners[in_place]] = True

    visitors = _logged_visitors(logged, sessions)
    links = _links(rows.take(~is_dropped), sessions, visitors)
    has_visitor = (visitors != 0) & np.isin(sessions, logged.session_keys()[in_place])
    rows = _overwritten(rows, partners[in_place], logged.take(in_place), has_visitor)
    added = logged.take(~is_taken(in_place, len(logged)))
    return Joined(renamed(rows, sessions).take(is_kept), logged, added, links)
