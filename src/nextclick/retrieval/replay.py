"""A log's later events as test cases, to be answered from a frozen index or one that learns."""

from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np

from nextclick.data.order import time_order
from nextclick.index.index import Index
from nextclick.index.live import learn_events
from nextclick.jit import Array, bind, kernel
from nextclick.jit.internals import address_of, call_by_address
from nextclick.retrieval.answer import answer
from nextclick.retrieval.engine import Engine, Lists, Request
from nextclick.retrieval.query import QUERY, as_clicks

_call_learn, _call_answer = call_by_address(numba.int64), call_by_address(numba.none)


@dataclass(frozen=True)
class Cases:
    """Queries with the item that each should predict."""

    clicks: Array  # as `answer` takes them, session after session
    queries: Array  # QUERY
    targets: Array  # uint32 items
    rows: Array  # how many of the records came before each query

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Array | slice) -> "Cases":
        return Cases(self.clicks, self.queries[chosen], self.targets[chosen], self.rows[chosen])


def cases_in(records: Array, purchases: bool = False, openings: bool = False) -> Cases:
    """The cases in EVENT records that are in time order, also in time order.

    Args:
        records: Whole sessions.
        purchases: The target is the next item that the session carts or buys and has not yet. It
            is otherwise the item of the next event.
        openings: Ask once for each session, before its first event. Otherwise, ask
            after each event.
    """
    # Sessions go by their first event, so that nothing depends on their ids.
    _, firsts, numbers = np.unique(records["session"], return_index=True, return_inverse=True)
    order = time_order(firsts[numbers])
    grouped, sessions, places = records[order], firsts[numbers][order], np.arange(len(order))
    starts, targets = np.searchsorted(sessions, sessions), places
    if purchases:
        converting = np.flatnonzero(grouped["type"])
        pairs = starts[converting] << 32 | grouped["item"][converting]
        new = np.append(np.sort(converting[np.unique(pairs, return_index=True)[1]]), len(order))
        targets = new[np.searchsorted(new, places)]
    # A query knows the visitor once its session has named them: a guest may sign in only to buy.
    named = np.maximum.accumulate(np.where(grouped["visitor"] != 0, places, -1))
    named = named if openings else np.roll(named, 1)
    visitors = np.where(named >= starts, grouped["visitor"][named], 0)
    asked = starts == places if openings else starts < places
    asked &= np.append(starts, -1)[targets] == starts
    chosen = np.flatnonzero(asked)
    chosen = chosen[np.argsort(order[chosen])]
    queries = np.empty(len(chosen), QUERY)
    queries["start"], queries["end"] = starts[chosen], chosen
    queries["session"], queries["visitor"] = grouped["session"][chosen], visitors[chosen]
    clicks = as_clicks(grouped["item"], grouped["type"])
    return Cases(clicks, queries, grouped["item"][targets[chosen]], order[chosen].astype(np.int64))


def replay(
    records: Array,
    rows: Array,
    learn: Callable[[Array], object],
    ask: Callable[[int], object],
    done: int = 0,
) -> int:
    """Call `ask(number)` for each of the rising `rows`, once all records before it are learned.

    Takes and returns how many records are learned.
    """
    for number, row in enumerate(rows.tolist()):
        learn(records[done:row])
        done = row
        ask(number)
    return done


@kernel
def _learn_and_answer(
    addresses: tuple[int, int],
    engine: Engine,
    request: Request,
    records: Array,
    cases: tuple[Array, Array, Array],
    lists: Lists,
    done: int,
) -> int:
    clicks, queries, rows = cases
    for at in range(len(rows)):
        arrived = records[done : rows[at]]
        done += _call_learn(
            addresses[0], (engine.arrays, engine.directory, engine.popularity, arrived, 0)
        )
        if done < rows[at]:
            raise RuntimeError("the index is full")
        rest = Lists(lists.items[at:], lists.scores[at:], lists.counts[at:])
        _call_answer(addresses[1], (engine, request, clicks, queries[at : at + 1], rest))
    return done


def answer_live(
    index: Index,
    engine: Engine,
    request: Request,
    records: Array,
    cases: Cases,
    lists: Lists,
    done: int = 0,
) -> int:
    """Make a list for each case, once the index has learned all the records before it.

    The cases' rows must rise, the index needs room for the records, and no other thread may use
    it. Takes and returns how many records are learned.
    """
    clicks, queries = cases.clicks, np.ascontiguousarray(cases.queries)
    if index.derived:  # only Python can tell them of each event
        bound = bind(answer, engine, request, clicks, queries, lists)

        def ask(at: int) -> None:
            bound(engine, request, clicks, queries[at : at + 1], Lists(*(c[at:] for c in lists)))

        return replay(records, cases.rows, index.learn_all, ask, done)
    addresses = (
        address_of(learn_events, engine.arrays, engine.directory, engine.popularity, records, 0),
        address_of(answer, engine, request, clicks, queries, lists),
    )
    index.changed = True
    given = clicks, queries, cases.rows
    return _learn_and_answer(addresses, engine, request, records, given, lists, done)
