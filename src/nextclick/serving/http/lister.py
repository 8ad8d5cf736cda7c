"""Making a list for any route: on the event loop if it is sure to be quick, else in a thread."""

import asyncio
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import msgspec

from nextclick.data.ids import Id
from nextclick.errors import InputError
from nextclick.models.base import Model
from nextclick.models.spec import MODELS, parse_spec
from nextclick.placements.options import OPTION_NAMES
from nextclick.retrieval.options import ListOptions
from nextclick.runtime.results import Recommendations
from nextclick.runtime.searcher import Searcher, UserContext
from nextclick.serving.metrics import Metrics
from nextclick.serving.scheduling import scheduled
from nextclick.serving.service import Service
from nextclick.threads import BusyError, before_waiting, without_waiting

MAX_TUNED_MODELS = 8  # with settings of their own, that only requests name

# A quick list is within all of these.
_QUICK_COST = 5000  # sessions
_QUICK_PLACES = 250
_QUICK_BODY = 4096  # bytes

_options_of, _encode = attrgetter(*OPTION_NAMES), msgspec.json.Encoder().encode


class _Batch(NamedTuple):
    """Those who ask with the same options in one turn of the event loop."""

    users: list[UserContext]
    lists: asyncio.Task[list[Recommendations]]


def _is_quick(model: Model, options: ListOptions) -> bool:
    places = options.n + options.offset
    return not options.explain and places <= _QUICK_PLACES and model.list_cost <= _QUICK_COST


class Lister:
    """`size` is that of the request's body, which bounds what its options cost."""

    def __init__(self, service: Service, metrics: Metrics) -> None:
        self._service, self._metrics = service, metrics
        self._tuned: set[str] = set()
        self._batches: dict[bytes, _Batch] = {}  # by their options

    def _admit(self, spec: str) -> None:
        """Each model takes memory until the process ends, and settings can make any number."""
        model = parse_spec(spec)
        spec = str(model)
        is_held = spec in self._tuned or spec in self._service.placements.models()
        if is_held or spec in MODELS or model.needs_training:  # the last is served, or refused
            return
        if len(self._tuned) >= MAX_TUNED_MODELS:
            raise InputError(
                f"requests have named {MAX_TUNED_MODELS} models with settings already; name one "
                f"of those, or a model without settings, or save {spec} in a placement"
            )
        self._tuned.add(spec)

    def _searcher(self, options: ListOptions) -> Searcher:
        if options.model and ":" in options.model:
            self._admit(options.model)
        return self._service.writer.searcher_for(options.model)

    def _searcher_for_lists(self, options: ListOptions) -> Searcher:
        searcher = self._searcher(options)
        if not _is_quick(searcher.model, options):
            before_waiting()
        return searcher

    def _find_one(
        self, user: UserContext, options: ListOptions, candidates: list[Id] | None
    ) -> Recommendations:
        searcher = self._searcher_for_lists(options)
        if candidates is None:
            return searcher.recommend(user, options)
        return searcher.rank(user, candidates, options)

    def _find_each(self, users: list[UserContext], options: ListOptions) -> list[Recommendations]:
        if len(users) == 1:
            return [self._find_one(users[0], options, None)]
        return self._searcher_for_lists(options).recommend_each(users, options)

    async def _find_batch(self, key: bytes, options: ListOptions) -> list[Recommendations]:
        return without_waiting(partial(self._find_each, self._batches.pop(key).users, options))

    def _batch_for(self, options: ListOptions) -> _Batch:
        """Lists that are made in a row find the kernel in the processor's caches."""
        key = _encode(_options_of(options))
        if key not in self._batches:
            self._batches[key] = _Batch([], asyncio.create_task(self._find_batch(key, options)))
        return self._batches[key]

    async def find(
        self,
        user: UserContext,
        options: ListOptions,
        candidates: list[Id] | None = None,
        size: int = 0,
        is_counted: bool = True,
    ) -> Recommendations:
        found, is_small = None, size <= _QUICK_BODY
        if is_small and candidates is None:
            try:
                users, lists = self._batch_for(options)
                place = len(users)
                users.append(user)
                found = (await lists)[place]
            except (BusyError, InputError, RecursionError):
                pass  # each then waits for its own thread, or meets its own error
        if found is None:
            found = await scheduled(partial(self._find_one, user, options, candidates), is_small)
        if is_counted and candidates is None:
            model = (options.model or self._service.writer.searcher.model.name).partition(":")[0]
            self._metrics.tracking.current().add_list(found.sources, model)
        return found

    async def check(self, options: ListOptions, size: int) -> None:
        """Raise what `find` would raise for these options."""
        await scheduled(lambda: self._searcher(options).request(options), size <= _QUICK_BODY)

    async def is_at(self, user: UserContext, item: Id) -> bool:
        """Whether this item is the latest of the remembered session."""
        return await scheduled(partial(self._service.writer.searcher.is_at, user, item))
