"""Test sessions as queries: each click but the first, to be predicted from those before it."""

from dataclasses import dataclass

import numpy as np

from nextclick.compiled import Array
from nextclick.data.clicks import Clicks
from nextclick.data.order import time_order
from nextclick.index.ids import Vocabulary
from nextclick.recommender.answer import SKIP_LAST, SKIP_SEEN


@dataclass(frozen=True)
class Targets:
    clicks: Array  # uint32 item numbers, session after session
    queries: Array  # as `answer` takes them; the target is the click at a query's end
    sessions: Array  # the session of each query, numbered from 0
    forbidden: int  # targets left out, as the repeats policy would never return them

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def items(self) -> Array:
        return self.clicks[self.queries[:, 1]]


def targets_of(test: Clicks, vocabulary: Vocabulary, policy: int) -> Targets:
    order = time_order(test.times)
    # Sessions go by their first click, so the intervals do not depend on the order of rows.
    _, firsts, numbers = np.unique(test.sessions[order], return_index=True, return_inverse=True)
    grouped = np.argsort(firsts[numbers], kind="stable")
    sessions, items = firsts[numbers][grouped], test.items[order][grouped]
    starts = np.searchsorted(sessions, sessions)
    is_target = starts < np.arange(len(items))

    allowed = np.ones(len(items), bool)
    if policy == SKIP_LAST:
        allowed[1:] = items[1:] != items[:-1]
    elif policy == SKIP_SEEN:
        allowed[:] = False
        allowed[np.unique(sessions << 32 | items, return_index=True)[1]] = True
    ends = np.flatnonzero(is_target & allowed)

    used, positions = np.unique(items, return_inverse=True)
    known = np.array(vocabulary.find_all(test.item_ids.gather(used).to_list()), np.uint32)
    return Targets(
        clicks=known[positions],
        queries=np.column_stack([starts[ends], ends, np.zeros_like(ends)]),
        sessions=np.unique(sessions[ends], return_inverse=True)[1],
        forbidden=int(np.count_nonzero(is_target & ~allowed)),
    )
