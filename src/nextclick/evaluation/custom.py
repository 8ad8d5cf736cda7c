"""Anyone's model under our protocol. Its lists pass through the same repeats policy and fill."""

import inspect
import pkgutil
import typing
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from time import perf_counter
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.event_types import EVENT_TYPES, PURCHASE
from nextclick.data.events import Events
from nextclick.data.ids import NONE, Id
from nextclick.data.split import Split
from nextclick.errors import InputError, as_list
from nextclick.index.index import Index
from nextclick.index.layout import ITEM_BITS, TYPE_SHIFT, IndexArrays
from nextclick.index.reorders import HISTORY_EVENTS
from nextclick.jit import Array, by_pointer
from nextclick.models.base import Model, Trained
from nextclick.progress import notes, progress
from nextclick.retrieval.engine import Lists, Needs, Request
from nextclick.retrieval.neighbours import accumulate
from nextclick.retrieval.options import ALLOW, CHOICES, SKIP_KNOWN, SKIP_SEEN
from nextclick.retrieval.replay import Cases, replay
from nextclick.retrieval.scoring import NO_RANKING, ScoringContext, scorer
from nextclick.retrieval.scratch import Scratch
from nextclick.runtime.results import Recommendations
from nextclick.runtime.searcher import Searcher


class CustomModel(typing.Protocol):
    """What `evaluate` needs of a model of your own. There is nothing to inherit from.

    For `live`, add `learn(clicks)`, which takes a frame of the events since the last list.
    """

    def fit(self, clicks: pl.DataFrame) -> object:
        """Learn from the training events, which are in time order.

        The columns are `session_id` and `item_id`, and whichever of `time`, `visitor_id`, `event`
        and `value` the log has.
        """

    def recommend(self, session: list[Id], n: int) -> Iterable[Id] | Recommendations:
        """At most `n` item ids, best first, for the item ids of the session so far.

        Add any of these parameters to be given it: `events`, the type of each event of the
        session; `visitor_id`, which is None for a guest; `session_id`; and `goal`.
        """


def _imported(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"the model {path!r} cannot be imported: {error}") from None


class Custom:
    """Someone's model as it was given: an object, a class, or the dotted path of either."""

    def __init__(self, given: Any) -> None:
        model = _imported(given) if isinstance(given, str) else given
        kind = model if isinstance(model, type) else type(model)
        self.name = given if isinstance(given, str) else kind.__name__
        if not all(callable(getattr(model, method, None)) for method in ("fit", "recommend")):
            raise InputError(
                "a model is a spec such as 'cknn:beta=1', a config, or an object with the methods "
                f"fit and recommend, not {given!r}"
            )
        if model is kind:
            try:
                inspect.signature(kind).bind()
            except TypeError as error:
                raise InputError(f"{self.name} must need no arguments, but is {error}") from None
            model = kind()
        self.can_learn = callable(getattr(model, "learn", None))
        self._unused, self._template = [model], model

    def prepare(self, live: bool, refits: bool) -> None:
        """With `refits`, keep an unfitted copy, so that no fit starts from an earlier one."""
        if live and not self.can_learn:
            raise InputError(f"{self.name} needs a method learn(clicks) to be tested live")
        if refits:
            try:
                self._template = deepcopy(self._template)
            except TypeError as error:
                raise InputError(
                    f"{self.name} is fitted more than once here, and cannot be copied ({error}); "
                    "make such parts in its fit method"
                ) from None

    def fitted(self, events: Events, seed: int) -> tuple[CustomModel, float]:
        """Also gives the seconds that its fit took."""
        model = self._unused.pop() if self._unused else deepcopy(self._template)
        frame, started = events.take(events.order(seed)).to_frame(), perf_counter()
        with progress(f"Fitting {self.name}"):
            model.fit(frame)
        return model, perf_counter() - started


@by_pointer
class GivenParameters(NamedTuple):
    items: Array  # uint32, best first, and ended by NONE


class _Given(Model, frozen=True):
    """Scores the items of a list that was made elsewhere, in their order."""

    name: ClassVar[str] = "custom"

    def parameters(self, index: Index, trained: Trained) -> GivenParameters:
        return GivenParameters(trained["items"])

    def needs(self, window: int) -> Needs:
        return Needs(0, always=True)


@scorer(GivenParameters)
def _score(
    model: GivenParameters, index: IndexArrays, scratch: Scratch, scoring: ScoringContext
) -> int:
    for place in range(len(model.items)):
        if model.items[place] == NONE:
            break
        if model.items[place] < index.totals[0].items:  # else only the test log has it so far
            accumulate(scratch.accumulator, model.items[place], 1 / (place + 1), False)
    return NO_RANKING


def _test_frame(split: Split, records: Array, seed: int) -> pl.DataFrame:
    """A row for each record, with the columns of the training frame."""
    train, test = split.train, split.test.take(split.test.order(seed))
    times = pl.Series(records["time"]).cast(pl.Datetime("us", "UTC"))
    frame = replace(test, types=test.column("types")).to_frame().with_columns(time=times)
    if split.held_out is None and np.isin(test.session_keys(), train.session_keys()).any():
        # A test file has reused ids for other sessions, so its own go after the last one.
        last: Any = train.session_ids.series().max()
        numbers = pl.Series(test.sessions).cast(pl.Int64) + 1
        fresh = f"{last}+" + numbers.cast(str) if isinstance(last, str) else last + numbers
        frame = frame.with_columns(session_id=fresh)
    empty = train.take(slice(0)).to_frame()
    return pl.concat([empty, frame], how="diagonal_relaxed").select(empty.columns)


class CustomSearcher(Searcher):
    """Asks a fitted model for each list of a test, and serves that list. It takes one thread."""

    def __init__(
        self,
        index: Index,
        catalogue: Catalogue,
        name: str,
        fitted: CustomModel,
        split: Split,
        records: Array,
        seed: int,
    ) -> None:
        self._items = np.full(len(index.vocabulary.ids) + 1, NONE, np.uint32)
        super().__init__(index, _Given(), {"items": self._items}, catalogue)
        self._name, self._frame = name, _test_frame(split, records, seed)
        self._fitted: Any = fitted
        self._wanted = inspect.signature(fitted.recommend).parameters
        ids = self._frame.to_dict()
        self._sessions = dict(zip(records["session"].tolist(), ids["session_id"], strict=True))
        self._visitors = dict(
            zip(records["visitor"].tolist(), ids.get("visitor_id", ()), strict=False)
        )
        self._unknown: list[Any] = []  # an id that it listed and that no log or table has
        self._any_known = False

    def _ask(self, request: Request, clicks: list[int], query: Any) -> None:
        vocabulary = self.index.vocabulary
        session = [vocabulary.ids[click & ITEM_BITS] for click in clicks]
        context = {
            "events": [EVENT_TYPES[click >> TYPE_SHIFT] for click in clicks],
            "session_id": self._sessions[query["session"]],
            "visitor_id": self._visitors.get(query["visitor"]),
            "goal": CHOICES["goal"][request.goal],
        }
        # It is asked for more, so that `n` are left when the repeats policy has taken its share.
        seen = {click & ITEM_BITS for click in clicks}
        converted = {click & ITEM_BITS for click in clicks if click >> TYPE_SHIFT}
        skips_seen = request.repeats in (SKIP_SEEN, SKIP_KNOWN)
        spare = len(seen) if skips_seen else min(len(converted) + 1, len(seen))
        past = self.index.records_of(int(query["visitor"]), True, HISTORY_EVENTS)
        had = past if request.repeats == SKIP_KNOWN else past[past["type"] == PURCHASE]
        spare += len(np.unique(had["item"]))
        n = request.n + (request.repeats != ALLOW) * spare
        keywords = {name: value for name, value in context.items() if name in self._wanted}
        found = self._fitted.recommend(session, n, **keywords)
        found = found.items if isinstance(found, Recommendations) else found
        ids = as_list(f"what {self._name}.recommend returns", found)
        numbers = vocabulary.find_all(ids)
        known = [number for number in dict.fromkeys(numbers) if number != NONE]
        if NONE in numbers:
            self._unknown = [ids[numbers.index(NONE)]]
        self._any_known |= bool(known)
        self._items[: len(known) + 1] = [*known, NONE]

    def many(
        self, request: Request, clicks: Array, queries: Array, lists: Lists, part: slice
    ) -> None:
        for row, query in enumerate(queries[part], part.start):
            self._ask(request, clicks[query["start"] : query["end"]].tolist(), query)
            super().many(request, clicks, queries, lists, slice(row, row + 1))

    def many_live(
        self, request: Request, records: Array, cases: Cases, lists: Lists, done: int
    ) -> int:
        def learn(rows: Array) -> None:
            if len(rows):
                self.index.learn_all(records[rows])  # for the fill
                self._fitted.learn(self._frame.slice(rows[0], len(rows)))

        def ask(row: int) -> None:
            self.many(request, cases.clicks, cases.queries, lists, slice(row, row + 1))

        return replay(np.arange(len(records)), cases.rows, learn, ask, done)

    def check_ids(self) -> None:
        """After a run: the fill would hide a model that lists row numbers in place of ids."""
        if self._unknown:
            problem = f"{self._name} listed items that no log has, such as {self._unknown[0]!r}"
            if not self._any_known:
                raise InputError(f"{problem}; it must return the log's item ids")
            notes.warning("%s. They were left out of its lists.", problem)
