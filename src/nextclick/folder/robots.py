"""A robot's events stay in the log alone, from where they return if the owner restores it."""

from collections.abc import Collection

from nextclick.data.events import Event
from nextclick.storage.log import START, Cursor, Log


def events_of(visitors: Collection[int], log: Log, until: Cursor | None = None) -> list[Event]:
    """All the logged events of these visitors' sessions, in the log's order."""
    sessions, events = set[int](), []
    for page in log.pages(START, until):
        for record in page.records:
            if isinstance(record, Event) and record.visitor in visitors:
                sessions.add(record.session)
    for page in log.pages(START, until):
        events += [r for r in page.records if isinstance(r, Event) and r.session in sessions]
    return events
