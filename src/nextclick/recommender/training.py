"""Training the blend's ranker on the end of its own log, replayed as it happened."""

from functools import partial
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from nextclick.data.order import time_order
from nextclick.data.units import DAY
from nextclick.index.catalogue import Catalogue
from nextclick.index.index import Index
from nextclick.index.log import Log
from nextclick.models.base import Learned, Model
from nextclick.models.blend.descent import LEAST_EXAMPLES, Examples, descend, examples_from
from nextclick.models.blend.model import Blend
from nextclick.models.likeness import find_loans
from nextclick.progress import progress
from nextclick.recommender.replay import Questions, Stream, questions_in, replay
from nextclick.recommender.runner import Runner, new_lists, thread_count

MAX_CLICKS = 8_000_000  # older clicks are left out of training, which caps its cost
REPLAYED_SHARE = 0.4
STAGES = 0, 0.19, 0.38, 0.57, 0.76, 0.95, 1
LIVE_SHARE = 0.5
_PAUSE = 60 * DAY
_ROWS = 256  # queries recorded at a time


class _Recorder:
    """Runs queries through the serving kernel, and keeps what the ranker would have seen."""

    def __init__(self, index: Index, model: Blend, random: np.random.Generator) -> None:
        self._random = random
        self._runner = Runner(index, model)
        parameters = model.parameters(index, {}, _ROWS)
        self._desk = self._runner.new_desk(parameters)
        self._recording = parameters.memory.recording
        self._recording.size["wanted"] = 1
        self._request, self._lists = self._runner.request(1, "allow", False), new_lists(1, 1)
        self._size = self._recording.size[0]
        self._targets = np.zeros(_ROWS, np.uint32)
        self.parts: list[Examples] = []

    def ask(self, questions: Questions, number: int) -> None:
        used = self._size["used"]
        query = questions.queries[number : number + 1]
        self._targets[used] = questions.clicks[query[0, 1]]
        self._runner.run(self._desk, self._request, questions.clicks, query, self._lists)
        if self._size["used"] == _ROWS:
            self.flush()

    def flush(self) -> None:
        targets = self._targets[: self._size["used"]]
        self.parts.append(examples_from(self._recording, targets, self._random))
        self._size["used"] = 0


def _sample(questions: Questions, most: int, random: np.random.Generator) -> Questions:
    return questions.take(np.sort(random.permutation(len(questions))[:most]))


def collect(log: Log, source: Index, model: Blend, random: np.random.Generator) -> Examples | None:
    """Examples of two kinds: from an index that is frozen for a stage, and from a live one."""
    order, lengths = time_order(log.times)[-MAX_CLICKS:], np.bincount(log.sessions)
    order = order[lengths[log.sessions[order]] <= source.total("max_session_clicks")]
    replayed = min(int(len(order) * REPLAYED_SHARE), 2 * model.examples)
    if replayed < LEAST_EXAMPLES:
        return None
    early, late = np.split(order, [len(order) - replayed])
    index = source.rebuilt(log.take(early), room=replayed)
    used, items = np.unique(log.items[late], return_inverse=True)
    numbers = index.vocabulary.add_all([log.item_ids[item] for item in used.tolist()])
    stream = Stream(log.keys[log.sessions[late]], numbers[items], log.times[late])
    # A model is often served long after its log ends, when all trends have faded. The last stage
    # comes after such a pause, so that the ranker learns what to do then.
    ends = [int(replayed * share) for share in STAGES]
    stream.times[max(ends[-2] - 20, 0) :] += _PAUSE
    recorder, questions, done = _Recorder(index, model, random), questions_in(stream), 0
    index.compile_learning()

    begun = np.zeros(len(log.keys), bool)
    begun[log.sessions[early]] = True
    questions = questions.take(~begun[log.sessions[late[questions.rows]]])
    with progress("Replaying the log", replayed) as advance:
        for first, end in pairwise(ends):
            most = model.examples * (end - first) // replayed
            live_most = int(most * LIVE_SHARE)
            index.learn_all(
                stream.keys[done:first], stream.items[done:first], stream.times[done:first]
            )
            inside = questions.take((first <= questions.rows) & (questions.rows < end))
            # A session that the frozen index has begun would be its own neighbour.
            fresh = inside.take(~np.isin(inside.queries[:, 2], stream.keys[:first]))
            frozen = _sample(fresh, most - live_most, random)
            for number in range(len(frozen)):
                recorder.ask(frozen, number)
            live = _sample(inside, live_most, random)
            done = replay(stream, live.rows, index.learn_all, partial(recorder.ask, live), first)
            advance(end - first)
    recorder.flush()
    return Examples(*map(np.concatenate, zip(*recorder.parts, strict=True)))


def loans_for(model: Model, index: Index, catalogue: Catalogue) -> Learned:
    if not isinstance(model, Blend) or not len(catalogue):
        return {}
    numbers = np.array(index.vocabulary.find_all(catalogue.rows.ids))
    known, degrees = numbers < index.total("items"), np.zeros(len(numbers), np.int64)
    degrees[known] = index.store.items["degree"][numbers[known]]
    return find_loans(catalogue, degrees)


def train(
    model: Model, log: Log, index: Index, catalogue: Catalogue, threads: int | None
) -> Learned:
    """What a model learns from a log beyond its index, which must hold much the same clicks."""
    learned = loans_for(model, index, catalogue)
    if isinstance(model, Blend):
        random = np.random.default_rng(model.seed)
        with threadpool_limits(1, "blas"):  # its threads gain nothing on matrices this small
            if examples := collect(log, index, model, random):
                with progress("Training the ranker", 100) as advance:
                    learned["ranker"] = descend(examples, random, thread_count(threads), advance)
    return learned
