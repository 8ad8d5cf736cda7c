"""Making lists with one model on one index, from many threads."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import TypeAlias

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.event_types import EventType, type_number
from nextclick.data.ids import Id
from nextclick.errors import InputError, as_list
from nextclick.index.index import Index
from nextclick.index.layout import ITEM_BITS, TYPE_SHIFT
from nextclick.jit import Array
from nextclick.models.base import Model, Trained
from nextclick.models.content.index import renew_content
from nextclick.retrieval.engine import (
    FILL_HALF_LIFE,
    Lists,
    Request,
    new_lists,
)
from nextclick.retrieval.filter_cache import FilterCache
from nextclick.retrieval.options import MAX_CART, ListOptions
from nextclick.retrieval.query import IN_CART, QUERY
from nextclick.retrieval.replay import Cases, answer_live
from nextclick.runtime.ranking import Ranking
from nextclick.runtime.reasons import Explainer, Listing, Reason
from nextclick.runtime.requests import Requests
from nextclick.runtime.results import Recommendations, items_in, read_row, with_rule
from nextclick.runtime.workspace import Workspace

Session: TypeAlias = Iterable[Id | tuple[Id, EventType]]

ROWS_PER_CALL = 256  # a change to the index waits for at most this many queries a thread


class UserContext(msgspec.Struct, gc=False):
    """Whom a list is for. Keys are from `id_key`, and 0 is none."""

    events: Session = ()
    cart: Iterable[Id] | None = None
    session: int = 0
    visitor: int = 0
    pause: int = 0  # if set, `events` follow the session's learned ones since a pause this long


class Searcher:
    """Every method is safe beside a writer, and uses one version of the index throughout."""

    def __init__(
        self,
        index: Index,
        model: Model,
        trained: Trained | None = None,
        catalogue: Catalogue | None = None,
        numbers: Array | None = None,
    ) -> None:
        self.index = index
        self._use_catalogue(Catalogue() if catalogue is None else catalogue, numbers)
        renew_content(self.catalogue)
        self._measured = model.measure_log(index)
        self._use(model, trained or {})

    def _use_catalogue(self, catalogue: Catalogue, numbers: Array | None) -> None:
        self.catalogue = catalogue
        self.filter_cache = FilterCache(self.index, catalogue, numbers)
        self._requests = Requests(self.index, catalogue, self.filter_cache)

    def _use(self, model: Model, trained: Trained) -> None:
        index = self.index
        trained = model.retained(trained, index)
        self.model, self.trained = model, trained
        self._name, self._takes_fill = model.name, model.takes_fill  # quicker to read here
        prepared = model.prepare(index, self.catalogue, self.filter_cache.numbers, trained)
        self.prepared = prepared | self._measured
        model.parameters(index, self.prepared)  # builds what the model keeps in the index
        self.prepare_fill()
        self._explainer = Explainer(index, model, self.catalogue, self.filter_cache.rows)
        self._idle: list[Workspace] = []
        self.is_compiled = False

    def prepare_fill(self) -> None:
        """Rank by trend, and by sales once there are any. No writer may be at work."""
        self.index.popularity_for(FILL_HALF_LIFE)
        if self.index.total("conversions"):
            self.index.popularity_for(FILL_HALF_LIFE, by_sales=True)

    def with_model(self, model: Model, trained: Trained) -> "Searcher":
        """Another searcher on the same index and catalogue. No writer may be at work."""
        other = copy(self)
        if model != self.model:
            other._measured = model.measure_log(self.index)
        other._use(model, trained)
        return other

    def with_catalogue(self, catalogue: Catalogue) -> "Searcher":
        """Another searcher on the same index, with a changed copy of its catalogue."""
        other = copy(self)
        other._use_catalogue(catalogue, self.filter_cache.numbers)
        other._use(self.model, self.trained)
        return other

    def _take_workspace(self) -> Workspace:
        try:
            return self._idle.pop()
        except IndexError:
            workspace = Workspace(self.index, self.model, self.prepared)
        self.is_compiled = True
        return workspace

    def compile(self) -> None:
        """Do now what the first query would otherwise wait for."""
        self._idle.append(self._take_workspace())

    def request(self, options: ListOptions) -> Request:
        """Check the options, and turn them into what the kernel takes."""
        return self._requests.make(options, self._takes_fill)

    def note_on(self, options: ListOptions) -> str | None:
        """How lists differ from what these options ask for, if they do."""
        if options.goal == "view" or self.index.total("conversions"):
            return None
        return f"Views stand in for the goal {options.goal!r} until there are carts or purchases."

    def clicks_of(self, events: Session) -> list[int]:
        """A session's items and types, as the kernel takes them."""
        session = events if type(events) is list else as_list("a session", events)
        vocabulary = self.index.vocabulary
        if (views := vocabulary.find_known(session)) is not None:
            return views
        clicks = []
        for event in session:
            is_pair = isinstance(event, tuple | list) and len(event) == 2
            item, kind = event if is_pair else (event, "view")
            clicks.append(vocabulary.find(item) | type_number(kind) << TYPE_SHIFT)
        return clicks

    def _clicks_for(self, user: UserContext, workspace: Workspace) -> list[int]:
        clicks = self.clicks_of(user.events)
        if user.pause:
            clicks = workspace.remembered(user.session, user.pause) + clicks
        if user.cart is not None:
            cart = self.index.vocabulary.find_all(sorted(as_list("cart", user.cart), key=str))
            if len(cart) > MAX_CART:
                raise InputError(f"a cart holds at most {MAX_CART:,} items, not {len(cart):,}")
            clicks = [item | IN_CART << TYPE_SHIFT for item in dict.fromkeys(cart)] + clicks
        return clicks

    def recommend(
        self, user: UserContext, options: ListOptions, ranking: Ranking | None = None
    ) -> Recommendations:
        request = self._requests.make(options, self._takes_fill, ranking is not None)
        if ranking is not None:
            request = ranking.narrow(request)
        workspace, index = self._take_workspace(), self.index
        try:
            index.lock.acquire_read()
            try:
                clicks = self._clicks_for(user, workspace)
                row = workspace.make_list(request, clicks, user.session, user.visitor)
                ids = index.vocabulary.ids if ranking is None else ranking.ids
                found = read_row(row, ids, self._name, request)
                if options.explain:
                    found = self._with_reasons(
                        found, user, clicks, items_in(row), request, workspace
                    )
                if ranking is not None:
                    ranking.complete(found, items_in(row))
            finally:
                index.lock.release_read()
        finally:
            self._idle.append(workspace)
        is_bare = options.goal == "view" and options.fields is None
        return found if is_bare else self._with_note_and_fields(found, options)

    def recommend_each(
        self, users: Sequence[UserContext], options: ListOptions
    ) -> list[Recommendations]:
        """`recommend` for a few users in one call of the kernel, which gives no reasons."""
        request, workspace, index = self.request(options), self._take_workspace(), self.index
        clicks, queries, lists = list[int](), [], new_lists(len(users), request.n)
        try:
            index.lock.acquire_read()
            try:
                for user in users:
                    start = len(clicks)
                    clicks += self._clicks_for(user, workspace)
                    queries.append((start, len(clicks), user.session, user.visitor))
                asked = np.array(clicks, np.uint32), np.array(queries, QUERY)
                workspace.answer(workspace.engine_for(request), request, *asked, lists)
                rows = zip(lists.items.tolist(), lists.scores, lists.counts.tolist(), strict=True)
                found = [read_row(row, index.vocabulary.ids, self._name, request) for row in rows]
            finally:
                index.lock.release_read()
        finally:
            self._idle.append(workspace)
        return [self._with_note_and_fields(each, options) for each in found]

    def rank(
        self, user: UserContext, candidates: Iterable[Id], options: ListOptions
    ) -> Recommendations:
        """Order the candidates. Each comes back once, so `n` and `fill` do not apply."""
        return self.recommend(user, options, Ranking(self.index, self.filter_cache, candidates))

    def _with_reasons(
        self,
        found: Recommendations,
        user: UserContext,
        clicks: list[int],
        listed: list[int],
        request: Request,
        workspace: Workspace,
    ) -> Recommendations:
        page = listed[request.offset :]
        listing = Listing(clicks, user.session, user.visitor, listed, page, request.goal)
        best, boosts = self._explainer.strongest(listing), workspace.boosts(request, page)
        reasons = list(map(with_rule, best, found.sources, boosts))
        return msgspec.structs.replace(found, reasons=reasons)

    def _with_note_and_fields(
        self, found: Recommendations, options: ListOptions
    ) -> Recommendations:
        if options.goal != "view":
            found = msgspec.structs.replace(found, note=self.note_on(options))
        if options.fields is not None:
            fields = self.catalogue.fields(found.items, options.fields)
            found = msgspec.structs.replace(found, fields=fields)
        return found

    def explain(self, user: UserContext, item: Id) -> list[Reason]:
        """All that speaks for an item, the strongest first."""
        find_all, workspace = self.index.vocabulary.find_all, self._take_workspace()
        listed = find_all(self.recommend(user, ListOptions()).items)
        self.index.lock.acquire_read()
        try:
            clicks = self._clicks_for(user, workspace)
            listing = Listing(clicks, user.session, user.visitor, listed, find_all([item]))
            return self._explainer.all_reasons(listing)
        finally:
            self.index.lock.release_read()
            self._idle.append(workspace)

    def many(
        self, request: Request, clicks: Array, queries: Array, lists: Lists, part: slice
    ) -> None:
        """Fill a part of `lists`. The other arguments are as `answer` takes them."""
        workspace, lock = self._take_workspace(), self.index.lock
        for start in range(part.start, part.stop, ROWS_PER_CALL):
            rows = slice(start, min(start + ROWS_PER_CALL, part.stop))
            found = Lists(lists.items[rows], lists.scores[rows], lists.counts[rows])
            lock.acquire_read()
            try:
                engine = workspace.engine_for(request)
                workspace.answer(engine, request, clicks, queries[rows], found)
            finally:
                lock.release_read()
        self._idle.append(workspace)

    def many_live(
        self, request: Request, records: Array, cases: Cases, lists: Lists, done: int
    ) -> int:
        """`answer_live`, for an index that no other thread uses."""
        workspace = self._take_workspace()
        self._idle.append(workspace)
        engine = workspace.engine_for(request)
        return answer_live(self.index, engine, request, records, cases, lists, done)

    def records_of(self, key: int, by_visitor: bool = False) -> Array:
        """The EVENT records of a session, or of all of a visitor's sessions, oldest first."""
        self.index.lock.acquire_read()
        try:
            return self.index.records_of(key, by_visitor)
        finally:
            self.index.lock.release_read()

    def is_at(self, user: UserContext, item: Id) -> bool:
        """Whether the user's remembered session ends with this item."""
        index, workspace = self.index, self._take_workspace()
        index.lock.acquire_read()
        try:
            held = self._clicks_for(UserContext(session=user.session, pause=user.pause), workspace)
            return len(held) > 0 and held[-1] & ITEM_BITS == index.vocabulary.find(item)
        finally:
            index.lock.release_read()
            self._idle.append(workspace)

    def sessions_with(self, item: Id) -> int:
        return self.index.degree(self.index.vocabulary.find(item))
