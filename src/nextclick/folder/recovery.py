"""Bringing a model and a log back into agreement, when the log has lost what the model holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from nextclick.data.events import Event
from nextclick.folder.erasures import Erased, without_erased
from nextclick.folder.pairing import keyed_events
from nextclick.folder.state import State, Statement, latest, subject
from nextclick.folder.stores import REDIS_NOTE, RUNNING, has_sqlite, remove_sqlite
from nextclick.index.clock import NEVER
from nextclick.progress import notes
from nextclick.storage.log import RECORDS_PER_PAGE, START, Cursor, Log
from nextclick.storage.records import (
    CatalogueChange,
    Counted,
    Erasure,
    ItemChange,
    Record,
    encode,
)
from nextclick.storage.results import newest_results, write_results
from nextclick.storage.sqlite import FILE, SqliteLog


class Difference(NamedTuple):
    """Each is in the order in which to apply it."""

    lost: list[Record]  # what the log needs
    new: list[Record]  # what the model needs


def _paired(held: list[Event], logged: list[Event]) -> tuple[list[Event], list[Event], list[Event]]:
    """The events that are only held, those only logged, and those in both, as they are logged."""
    by_id = {(e.session, e.id): number for number, e in enumerate(logged) if e.id is not None}
    by_time, taken, only_held = defaultdict(list), set[int](), []
    for number, event in enumerate(logged):
        by_time[event.time, str(event.item_id), event.type].append(number)

    def partners(event: Event) -> Iterator[int]:
        if event.id is not None and (event.session, event.id) in by_id:
            yield by_id[event.session, event.id]
        for number in by_time.get((event.time, str(event.item_id), event.type), ()):
            other = logged[number]  # a row of the base may have another id for the session
            if other.session == event.session or other.visitor == event.visitor != 0:
                yield number

    for event in held:
        if (partner := next((n for n in partners(event) if n not in taken), None)) is None:
            only_held.append(event)
        else:
            taken.add(partner)
    only_logged = [event for number, event in enumerate(logged) if number not in taken]
    return only_held, only_logged, [logged[number] for number in sorted(taken)]


def _beyond(records: Sequence[Record], others: Sequence[Record]) -> list[Record]:
    """The impressions and sign-ins that `others` lacks."""
    counts, found = Counter(encode(r) for r in others if isinstance(r, Counted)), []
    for record in records:
        if isinstance(record, Counted):
            counts[text := encode(record)] -= 1
            found += [record] * (counts[text] < 0)
    return list[Record](found)


def compare(held: Sequence[Record], logged: Sequence[Record]) -> Difference:
    """What each of two runs of records needs, if both are to lead to the same model."""
    sides, standing = (without_erased(held), without_erased(logged)), latest([*logged, *held])
    lacking: list[list[Statement]] = []  # in the log, and in the model
    for records in reversed(sides):
        known = {(subject(r), r.time) for r in records if isinstance(r, Statement)}
        lacking.append([s for s in standing if (subject(s), s.time) not in known])
    erased = [Erased(s for s in side if isinstance(s, Erasure)) for side in lacking]
    only_held, only_logged, both = _paired(
        *(
            [r for r in side if isinstance(r, Event) and r.time > missed.time_for(r)]
            for side, missed in zip(sides, reversed(erased), strict=True)
        )
    )
    on_items = [
        [s for s in side if isinstance(s, ItemChange | CatalogueChange)] for side in lacking
    ]
    needs = []
    for side, (own, others) in enumerate(((only_held, only_logged), (only_logged, only_held))):
        # An older change must not undo a newer one, nor an erasure remove the events after it.
        statements = latest([*lacking[side], *(on_items[1 - side] if on_items[side] else [])])
        again = [event for event in both + others if erased[side].time_for(event) != NEVER]
        figures = sorted(
            _beyond(sides[side], sides[1 - side]) + own + again, key=lambda record: record.time
        )
        needs.append([*statements, *figures])
    return Difference(*needs)


def _read(log: Log, start: Cursor) -> tuple[list[Record], Cursor]:
    pages = list(log.pages(start))
    return [record for page in pages for record in page.records], pages[-1].end


def _append(log: Log, records: list[Record], after: Cursor) -> None:
    for first in range(0, len(records) or 1, RECORDS_PER_PAGE):
        after = log.append(records[first : first + RECORDS_PER_PAGE], after).end


def _compared(state: State, log: Log) -> tuple[Difference, Cursor]:
    """From the recent records if they reach back far enough, and otherwise from the model."""
    recent, ends = list[Record](), log.histories()
    for start, records in reversed(state.recent.batches):
        recent += reversed(records)
        if start.position <= ends.get(start.history, 0):
            logged, end = _read(log, start if start.position else START)
            return compare(recent[::-1], logged), end
    events = list[Event](keyed_events(state.logged_rows.among(state.writer.to_events())))
    known = [record for record in without_erased(recent[::-1]) if isinstance(record, Event)]
    without_ids, _, with_ids = _paired(events, known)
    logged, end = _read(log, START)
    logged = [record for record in logged if not isinstance(record, Counted)]
    return compare([*state.statements(), *without_ids, *with_ids], logged), end


def take_in(state: State, log: Log) -> None:
    """Add what a diverged log has and the model lacks, and leave the log as it is."""
    (_, new), end = _compared(state, log)
    state.apply(new, end)


def recover(state: State, log: Log) -> list[Record]:
    """Log again what the log has lost, and take in what the model lacks, which is returned."""
    with log.lock():
        log.mend(state.cursor)
        (lost, new), end = _compared(state, log)
        if syncs := [r for r in lost if isinstance(r, CatalogueChange) and not r.change]:
            whole = CatalogueChange(state.writer.catalogue.as_change().to_bytes(), syncs[-1].time)
            lost[lost.index(syncs[-1])] = whole
        _append(log, lost, end)
        meanwhile, end = _read(log, end)
    new += compare(lost, meanwhile).new
    state.apply(new, end)
    # Even if nothing was new, the snapshot's cursor may be unsound.
    state.unsaved, state.is_urgent = state.unsaved + 1, True
    if lost:
        notes.warning("Logged again %s records that %s lacked.", f"{len(lost):,}", log.name)
    return new


def move_to_redis(folder: Path, log: Log) -> None:
    """Give Redis all that the folder's own log holds, if it has one, and then remove that."""
    with log.lock() if has_sqlite(folder) else nullcontext():
        if has_sqlite(folder):  # unless another replica has just moved it
            with SqliteLog(folder) as source:
                if not any(log.histories().values()):
                    log.copy_from(source)
                elif not all(log.holds(Cursor(*end)) for end in source.histories().items()):
                    logged, end = _read(log, START)
                    _append(log, compare(_read(source, START)[0], logged).lost, end)
            if results := newest_results(folder, log):
                write_results(folder, results, log)
            notes.info("Moved the log from %s to Redis.", FILE)
        (folder / REDIS_NOTE).write_text(RUNNING)
        remove_sqlite(folder)
