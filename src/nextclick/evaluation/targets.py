"""Test sessions as queries: each click but the first, to be predicted from those before it."""

from dataclasses import dataclass

import numpy as np

from nextclick.compiled import Array
from nextclick.data.clicks import Clicks
from nextclick.data.order import time_order
from nextclick.data.units import SECOND
from nextclick.index.index import Index
from nextclick.recommender.answer import SKIP_LAST, SKIP_SEEN
from nextclick.recommender.replay import Questions, Stream, questions_in


@dataclass(frozen=True)
class Targets:
    stream: Stream
    questions: Questions
    sessions: Array  # the session of each question, numbered from 0
    firsts: Array  # by session: the row of its first click in the stream
    forbidden: int  # targets left out, as the repeats policy would never return them

    def __len__(self) -> int:
        return len(self.questions)


def stream_of(test: Clicks, index: Index) -> Stream:
    """Test sessions get keys of their own, as a test file may reuse the training file's ids."""
    order = time_order(test.times)
    _, firsts, items = np.unique(test.items[order], return_index=True, return_inverse=True)
    by_arrival = np.argsort(firsts)
    numbers = np.empty(len(firsts), np.uint32)
    ids = test.item_ids.gather(test.items[order[firsts[by_arrival]]]).to_list()
    numbers[by_arrival] = index.vocabulary.add_all(ids)
    times = test.times[order]
    if len(times) and not (test.timed and index.timed):
        times = times - times[0] + index.total("now") + SECOND
    keys = (test.sessions[order] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return Stream(keys.view(np.int64), numbers[items], times)


def targets_of(test: Clicks, index: Index, policy: int) -> Targets:
    stream = stream_of(test, index)
    questions = questions_in(stream)
    clicks, (starts, ends, _) = questions.clicks, questions.queries.T
    allowed = np.ones(len(questions), bool)
    if policy == SKIP_LAST:
        allowed = clicks[ends] != clicks[ends - 1]
    elif policy == SKIP_SEEN:
        allowed[:] = False
        allowed[np.unique(starts << 32 | clicks[ends], return_index=True)[1]] = True
        allowed &= clicks[ends] != clicks[starts]
    chosen = np.flatnonzero(allowed)
    chosen = chosen[np.argsort(ends[chosen])]  # a session's queries read much the same memory
    kept = questions.take(chosen)
    _, leaders, sessions = np.unique(kept.queries[:, 0], return_index=True, return_inverse=True)
    keys, firsts = np.unique(stream.keys, return_index=True)
    firsts = firsts[np.searchsorted(keys, kept.queries[leaders, 2])]
    return Targets(stream, kept, sessions, firsts, len(questions) - len(kept))
