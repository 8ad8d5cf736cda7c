"""Reading a whole log into memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextclick.data.events import EVENT, Event, Events
from nextclick.data.ids import Vocabulary
from nextclick.folder.links import Links
from nextclick.runtime.orders import Orders
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.records import Erasure, Record, SignIn, Statement


class Logged(NamedTuple):
    """All that a log holds up to a cursor, apart from impressions and repeated orders."""

    events: Events
    statements: list[Statement]  # in the log's order
    orders: Orders
    links: Links
    end: Cursor


def scan(log: Log, until: Cursor | None = None, known: Orders | None = None) -> Logged:
    """`known` has orders whose first report may have left the log."""
    vocabulary, orders, of_links = Vocabulary([]), known or Orders(), list[Record]()
    parts, order_keys = [np.empty(0, EVENT)], [np.empty(0, np.int64)]
    statements: list[Statement] = []
    positions, erased_at = [np.empty(0, np.int64)], dict[int, int]()
    for page in log.pages(START, until):
        events, places = [], []
        for position, record in zip(page.positions, page.records, strict=True):
            if isinstance(record, Event) and orders.first_time(record) is None:
                orders.add([record])
                events.append(record)
                places.append(position)
            elif isinstance(record, Statement):
                statements.append(record)
            if isinstance(record, Erasure):  # it may have come while the log was being read
                erased_at |= dict.fromkeys(record.session_keys, position)
        parts.append(np.array([event.to_record(vocabulary) for event in events], EVENT))
        order_keys.append(np.array([event.order for event in events], np.int64))
        positions.append(np.array(places, np.int64))
        of_links += [each for each in page.records if isinstance(each, SignIn | Erasure)]
    records, all_positions = np.concatenate(parts), np.concatenate(positions)
    is_kept = np.ones(len(records), bool)
    for row in np.flatnonzero(np.isin(records["session"], list(erased_at))):
        is_kept[row] = all_positions[row] > erased_at[records["session"][row]]
    logged = Events.from_records(records[is_kept], vocabulary.ids)
    logged = replace(logged, orders=np.concatenate(order_keys)[is_kept])
    return Logged(logged, statements, orders, Links().after(of_links), page.end)
