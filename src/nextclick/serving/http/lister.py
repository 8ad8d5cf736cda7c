"""Making a list for any route: on the event loop if it is sure to be quick, else in a thread."""

from functools import partial

from nextclick.data.ids import Id
from nextclick.models.base import Model
from nextclick.retrieval.options import ListOptions
from nextclick.runtime.results import Recommendations
from nextclick.runtime.searcher import UserContext
from nextclick.serving.scheduling import scheduled
from nextclick.serving.service import Service
from nextclick.threads import before_waiting

# A quick list is within all of these.
_QUICK_COST = 5000  # sessions
_QUICK_PLACES = 250
_QUICK_BODY = 4096  # bytes


def _is_quick(model: Model, options: ListOptions) -> bool:
    places = options.n + options.offset
    return not options.explain and places <= _QUICK_PLACES and model.list_cost <= _QUICK_COST


class Lister:
    """`size` is that of the request's body, which bounds what its options cost."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def _find(
        self,
        user: UserContext,
        options: ListOptions,
        model: Model | None,
        candidates: list[Id] | None,
    ) -> Recommendations:
        writer = self._service.writer
        searcher = writer.searcher_for(options.model or model)
        if not _is_quick(searcher.model, options):
            before_waiting()
        if candidates is None:
            return searcher.recommend(user, options)
        return searcher.rank(user, candidates, options)

    async def find(
        self,
        user: UserContext,
        options: ListOptions,
        model: Model | None = None,
        candidates: list[Id] | None = None,
        size: int = 0,
    ) -> Recommendations:
        work = partial(self._find, user, options, model, candidates)
        return await scheduled(work, size <= _QUICK_BODY)

    async def check(self, options: ListOptions, size: int) -> None:
        """Raise what `find` would raise for these options."""
        searcher = self._service.writer.searcher
        await scheduled(partial(searcher.request, options), size <= _QUICK_BODY)

    async def is_at(self, user: UserContext, item: Id) -> bool:
        """Whether this item is the latest of the remembered session."""
        return await scheduled(partial(self._service.writer.searcher.is_at, user, item))
