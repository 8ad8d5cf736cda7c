"""How far an erasure reaches: to all that is linked to the person, and never to another."""

import numpy as np

from nextclick.data.events import EVENT
from nextclick.data.ids import id_key
from nextclick.data.units import MINUTE
from nextclick.folder.logged_rows import only_in_log
from nextclick.folder.state import State
from nextclick.jit import Array
from nextclick.runtime.erasures import erasure_of
from nextclick.runtime.searcher import Searcher
from nextclick.storage.log import Log
from nextclick.storage.records import Erasure, ErasureTraces, Statement


def _ids_of(visitor: int, links: Array) -> set[int]:
    """The visitor, the guests who signed in as them, and the ids that files have only for these."""
    signed, paired = links[~links["is_paired"]], links[links["is_paired"]]
    ids = {visitor, *signed["alias"][signed["visitor"] == visitor].tolist()} - {0}
    known = [0, *ids]
    for ours, theirs in (("alias", "visitor"), ("visitor", "alias")):
        is_ours = np.isin(paired[ours], list(ids))
        is_others = ~np.isin(paired[ours], known)
        shared = [*paired[theirs][is_others], *signed["visitor"], 0]
        ids |= set(np.setdiff1d(paired[theirs][is_ours], shared).tolist())
    return ids


def _sessions_of(visitor: int, state: State, links: Array) -> set[int]:
    """Where a guest signed in before their first event, the session is the customer's alone."""
    held = state.writer.searcher.records_of(visitor, by_visitor=True)["session"]
    is_alias = links["alias"] == visitor
    linked = links["session"][(links["visitor"] == visitor) | is_alias]
    counted = state.placements.visits.sessions_of(visitor)
    customers = links["session"][is_alias & ~links["is_paired"]]
    return {*held.tolist(), *np.setdiff1d(np.append(linked, counted), customers).tolist()} - {0}


def _visitors_in(session: int, searcher: Searcher, links: Array) -> set[int]:
    signed = links["visitor"][(links["session"] == session) & ~links["is_paired"]]
    return {*searcher.records_of(session)["visitor"].tolist(), *signed.tolist()} - {0}


def _of_person(erasure: Erasure, state: State) -> list[Erasure]:
    """On a browser that customers share, the sessions in which another signed in are spared."""
    links, searcher = state.links.to_array(), state.writer.searcher
    ids = _ids_of(erasure.key, links)
    sessions = _sessions_of(erasure.key, state, links) | set(erasure.sessions)
    of_aliases = []
    for alias in sorted(ids - {erasure.key}):
        theirs = _sessions_of(alias, state, links)
        spared = {key for key in theirs - sessions if _visitors_in(key, searcher, links) - ids}
        sessions |= theirs - spared
        if not spared:
            of_aliases.append(Erasure(alias, erasure.time, by_visitor=True))
    return [Erasure(erasure.key, erasure.time, True, sorted(sessions)), *of_aliases]


def _traces(erasures: list[Erasure], state: State, log: Log | None) -> ErasureTraces:
    erasure, searcher = erasures[0], state.writer.searcher
    rows = np.concatenate([np.empty(0, EVENT), *map(searcher.records_of, erasure.session_keys)])
    ids = searcher.index.vocabulary.ids
    events = [
        (id_key(ids[item]), kind, time // MINUTE)
        for item, kind, time in rows[["item", "type", "time"]].tolist()
    ]
    if log is not None:
        visitors = [each.key for each in erasures if each.by_visitor]
        logged = log.events_of(visitors, erasure.session_keys, state.cursor)
        for event in only_in_log(logged, state.writer):
            events.append((id_key(event.item_id), event.type, event.time // MINUTE))
    return ErasureTraces(sorted(events), erasure.time)


def reach(erasure: Erasure, state: State, log: Log | None) -> list[Statement]:
    """What to log for an erasure. The first names every session that goes."""
    searcher = state.writer.searcher
    if erasure.by_visitor:
        erasures = _of_person(erasure, state)
    else:
        visits = erasure_of(erasure.key, False, erasure.time, searcher).visits
        erasures = [Erasure(erasure.key, erasure.time, visits=visits or erasure.visits)]
    traces = _traces(erasures, state, log)
    return [*erasures, traces] if traces.events else list(erasures)
