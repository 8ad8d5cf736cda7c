"""The rankers' examples: the end of a log, replayed through the serving kernel as it happened."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import itemgetter

import numpy as np

from nextclick.data.event_types import PURCHASE
from nextclick.data.units import DAY
from nextclick.index.index import Index
from nextclick.index.layout import ITEM_BITS, TYPE_SHIFT
from nextclick.jit import Array
from nextclick.models.base import Trained
from nextclick.models.blend.ranker_training import Examples, examples_from
from nextclick.models.blend.rankers import OPENINGS, PURCHASES
from nextclick.models.blend.settings import BlendSettings
from nextclick.retrieval.answer import start_engine
from nextclick.retrieval.engine import Request, new_lists
from nextclick.retrieval.filters import NO_FILTERS
from nextclick.retrieval.options import ALLOW, PURCHASE_GOAL, SKIP_KNOWN, VIEW_GOAL
from nextclick.retrieval.replay import Cases, cases_in, replay
from nextclick.retrieval.scratch import query_window

STAGES = 0, 0.19, 0.38, 0.57, 0.76, 0.95, 1
LIVE_SHARE = 0.5
_TASK_SHARES = 1, 0.5, 0.15, 0.15  # of `examples`: the most queries for each task
_LINES = 8  # of an order that opens a session, which serve as targets
_PAUSE = 60 * DAY
_ROWS = 128  # queries recorded at a time


class _Collected:
    """One task's examples. They grow in place, as joining their parts would double the peak."""

    def __init__(self) -> None:
        self._columns = [bytearray() for _ in Examples._fields]

    def add(self, part: Examples) -> None:
        self._latest = part
        for column, values in zip(self._columns, part, strict=True):
            column.extend(values.tobytes())

    def examples(self) -> Examples:
        pairs = zip(self._columns, self._latest, strict=True)
        arrays = (np.frombuffer(c, like.dtype).reshape(-1, *like.shape[1:]) for c, like in pairs)
        return Examples(*arrays)


class _Recorder:
    """Runs one task's queries through the serving kernel, and keeps what its ranker would see."""

    def __init__(
        self,
        index: Index,
        model: BlendSettings,
        prepared: Trained,
        task: int,
        random: np.random.Generator,
        collected: _Collected,
    ) -> None:
        parameters = model.parameters(index, prepared, _ROWS)
        needs = model.needs(query_window(index))
        self._engine, self._answer = start_engine(index, parameters, needs)
        self._random, self._recording = random, parameters.memory.recording
        self._recording.size["wanted"] = 1
        self._linear = parameters.rankers.weights[task, : parameters.rankers.layouts[task]["width"]]
        everything = NO_FILTERS._replace(permitted=np.ones(len(index.arrays.items), bool))
        goal = PURCHASE_GOAL if task & PURCHASES else VIEW_GOAL
        # A home page is asked for twice, so that its ranker also learns from first-time choices.
        has_taste = parameters.rankers.layouts[task]["taste"]
        policies = (ALLOW, SKIP_KNOWN) if has_taste else (ALLOW,)
        self._requests = [Request(1, repeats, False, everything, goal) for repeats in policies]
        self._size = self._recording.size[0]
        self._lists, self._targets = new_lists(_ROWS, 1), np.zeros(_ROWS, np.uint32)
        self._collected = collected

    def ask(self, cases: Cases, first: int, end: int) -> None:
        for request in self._requests:
            self._ask(request, cases, first, end)

    def _ask(self, request: Request, cases: Cases, first: int, end: int) -> None:
        while first < end:
            used = int(self._size["used"])
            part = slice(first, first := min(end, first + _ROWS - used))
            self._targets[used : used + first - part.start] = cases.targets[part]
            self._answer(self._engine, request, cases.clicks, cases.queries[part], self._lists)
            if self._size["used"] == _ROWS:
                self.flush()

    def flush(self) -> None:
        targets = self._targets[: self._size["used"]]
        self._collected.add(examples_from(self._recording, targets, self._linear, self._random))
        self._size["used"] = 0


def _sample(cases: Cases, most: int, random: np.random.Generator) -> Cases:
    return cases.take(np.sort(random.permutation(len(cases))[:most]))


def _with_other_lines(cases: Cases) -> Cases:
    """If a session opens with an order, any of its lines is as good a target as the first."""
    starts, count = cases.queries["start"], len(cases.clicks)
    places = starts[:, None] + np.arange(_LINES)
    inside = places < np.append(starts, count)[1:, None]
    words = cases.clicks[places.clip(max=count - 1)]
    is_line = np.logical_and.accumulate(inside & (words >> TYPE_SHIFT == PURCHASE), axis=1)
    opening, line = np.nonzero(is_line[:, 1:])
    repeated = cases.take(np.concatenate([np.arange(len(cases)), opening]))
    repeated.targets[len(cases) :] = words[opening, line + 1] & ITEM_BITS
    return repeated.take(np.argsort(repeated.rows, kind="stable"))


def _cases_by_task(records: Array, learned: int, tasks: list[int]) -> dict[int, Cases]:
    """Their rows count from the first record that is not `learned`, so earlier ones are below 0."""
    found = {}
    for task in tasks:
        cases = cases_in(records, bool(task & PURCHASES), bool(task & OPENINGS))
        cases = _with_other_lines(cases) if task & OPENINGS else cases
        found[task] = replace(cases, rows=cases.rows - learned)
    return found


def _ask_one(queries: list[tuple[int, _Recorder, Cases, int]], number: int) -> None:
    _, recorder, cases, place = queries[number]
    recorder.ask(cases, place, place + 1)


def stage_starts(records: int) -> list[int]:
    """Where each stage starts among so many records, and then their number."""
    return [int(records * share) for share in STAGES]


def collect(
    index: Index,
    records: Array,
    learned: int,
    model: BlendSettings,
    tasks: list[int],
    prepared: Iterator[Trained],
    random: np.random.Generator,
    advance: Callable[[int], None],
) -> dict[int, Examples]:
    """Ask queries of two kinds: of an index that is frozen for a stage, and of a live one.

    The index has the first `learned` records, which begin sessions that go on, and learns the
    rest. `prepared` gives the model's arrays as each stage starts.
    """
    by_task, done = _cases_by_task(records, learned, tasks), 0
    records = records[learned:]
    # A model is often served long after its log ends, when all trends have faded. The last stage
    # comes after such a pause, so that the ranker learns what to do then.
    ends = stage_starts(len(records))
    records["time"][ends[-2] :] += _PAUSE
    collected = {task: _Collected() for task in tasks}
    for first, end in pairwise(ends):
        start = min(first + 20, end) if first == ends[-2] else first
        index.learn_all(records[done:start])
        index.compile_learning()  # first, as another process may still be compiling the scorer
        arrays = next(prepared)
        recorders = {
            task: _Recorder(index, model, arrays, task, random, collected[task]) for task in tasks
        }
        live: list[tuple[int, _Recorder, Cases, int]] = []
        for task, cases in by_task.items():
            share = 1 if len(by_task) < 4 and not task & OPENINGS else _TASK_SHARES[task]
            most = int(model.examples * share) * (end - first) // len(records)
            inside = cases.take((start <= cases.rows) & (cases.rows < end))
            frozen = _sample(inside, most - int(most * LIVE_SHARE), random)
            recorders[task].ask(frozen, 0, len(frozen))
            later = _sample(inside, int(most * LIVE_SHARE), random)
            live += [(row, recorders[task], later, n) for n, row in enumerate(later.rows.tolist())]
        live.sort(key=itemgetter(0))
        rows = np.array([row for row, *_ in live], np.int64)
        done = replay(records, rows, index.learn_all, partial(_ask_one, live), start)
        for recorder in recorders.values():
            recorder.flush()
        advance(end - first)
    return {task: collected[task].examples() for task in tasks}
