"""The object that users hold: ids in, ids out."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import numpy as np

import nextclick  # its readers load on first use: polars is slow to import, and `load` needs none
from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import CatalogueChange, ItemCounts
from nextclick.catalogue.difference import changes_for
from nextclick.catalogue.named_columns import Columns, NamedColumns
from nextclick.catalogue.report import ItemReport
from nextclick.catalogue.values import Value
from nextclick.data.event_types import EventType, type_number
from nextclick.data.events import Event, Events, checked_value
from nextclick.data.ids import Id, Ids, checked_id, id_key
from nextclick.data.timestamps import Time, to_microseconds, wall_clock
from nextclick.data.units import DAY, MAX_SESSION_CLICKS
from nextclick.errors import InputError, as_list
from nextclick.folder import bases, opening
from nextclick.folder.refit import Refit
from nextclick.index.index import Stats
from nextclick.index.retention import Retention
from nextclick.models.base import Model
from nextclick.models.spec import parse_spec
from nextclick.progress import progress
from nextclick.readers.options import ItemSource, ReadKeywords, Source
from nextclick.retrieval.engine import new_lists
from nextclick.retrieval.options import ListKeywords, ListOptions, list_options
from nextclick.retrieval.query import QUERY
from nextclick.runtime import storing
from nextclick.runtime.compiling import compiling_ahead
from nextclick.runtime.erasures import erasure_of
from nextclick.runtime.orders import new_report
from nextclick.runtime.reasons import Explanation
from nextclick.runtime.results import Batch, Recommendations
from nextclick.runtime.searcher import Searcher, Session, UserContext
from nextclick.runtime.statements import table_time
from nextclick.runtime.writer import Writer
from nextclick.storage.records import BulkChange, ItemChange
from nextclick.storage.store import STREAM, Store
from nextclick.threads import in_parts


class ExportKeywords(ListKeywords, ReadKeywords, total=False):
    """The fields of `ListOptions` and of `ReadOptions`."""


def _key(value: Id | None) -> int:
    return 0 if value is None else id_key(value)


class Recommender:
    """A fitted model. Make one with `fit` or `load`.

    All methods are safe from many threads. It can be pickled and copied, and a copy is independent.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    @property
    def config(self) -> Model:
        """The model's settings. `str` gives them as a spec."""
        return self._writer.searcher.model

    @property
    def stats(self) -> Stats:
        """How many clicks, sessions and items the model holds."""
        return self._writer.index.stats

    def __repr__(self) -> str:
        stats = self.stats
        return (
            f"<Recommender {self.config}: {stats.clicks:,} clicks, "
            f"{stats.sessions:,} sessions, {stats.items:,} items>"
        )

    def __contains__(self, item: Id) -> bool:
        """Whether any session that the model holds has this item."""
        return self._writer.searcher.sessions_with(item) > 0

    def __reduce__(self) -> tuple[Any, ...]:
        with self._writer.lock:
            arrays, settings = storing.to_arrays(self._writer)
            copies = {name: np.array(array) for name, array in arrays.items()}
        return _unpickle, (copies, settings, self._writer.retention)

    def recommend(
        self,
        session: Session,
        n: int = 20,
        *,
        cart: Iterable[Id] | None = None,
        visitor_id: Id | None = None,
        session_id: Id | None = None,
        **options: Unpack[ListKeywords],
    ) -> Recommendations:
        """The `n` best items to show after these events.

        Args:
            session: The session so far, oldest first: an item's id for a view, or a pair such as
                ("tent", "cart"). Unknown items are passed over.
            n: The length of the list.
            cart: The items in the cart, in any order.
            visitor_id: Whose earlier sessions to draw on.
            session_id: The session's id, if it was learned, so that it is not its own neighbour.
            **options: Fields of `ListOptions`, such as `model`, `goal`, `where` and `at_most`.
        """
        user, writer = UserContext(session, cart), self._writer
        if session_id is not None or visitor_id is not None:
            user.session, user.visitor = _key(session_id), _key(visitor_id)
        if not options:
            return writer.searcher.recommend(user, ListOptions(n=n))
        listing = list_options(n, options)
        return writer.searcher_for(listing.model).recommend(user, listing)

    def rank(
        self,
        session: Session,
        candidates: Iterable[Id],
        *,
        cart: Iterable[Id] | None = None,
        visitor_id: Id | None = None,
        session_id: Id | None = None,
        **options: Unpack[ListKeywords],
    ) -> Recommendations:
        """Order given items for this session, as for a category page or search results.

        Each comes back once, the current item too. Those that a list could not hold, such as
        unavailable and unknown ones, come last, in their given order.

        Args:
            session: As for `recommend`.
            candidates: Up to 1,000 items.
            cart: The items in the cart, in any order.
            visitor_id: Whose earlier sessions to draw on.
            session_id: The session's id, if it was learned, so that it is not its own neighbour.
            **options: Fields of `ListOptions`, but not `offset`.
        """
        user = UserContext(session, cart, _key(session_id), _key(visitor_id))
        listing = list_options(1, options)
        return self._writer.searcher_for(listing.model).rank(user, candidates, listing)

    def explain(
        self,
        session: Session,
        item: Id,
        *,
        cart: Iterable[Id] | None = None,
        visitor_id: Id | None = None,
        session_id: Id | None = None,
    ) -> Explanation:
        """What speaks for an item, which `str` gives in words. The rest is as for `recommend`."""
        events, in_cart = as_list("a session", session), cart and as_list("cart", cart)
        user = UserContext(events, in_cart, _key(session_id), _key(visitor_id))
        return Explanation(item, self._writer.searcher.explain(user, item))

    def recommend_many(
        self,
        sessions: Iterable[Session],
        n: int = 20,
        *,
        visitor_ids: Iterable[Id | None] | None = None,
        session_ids: Iterable[Id | None] | None = None,
        threads: int | None = None,
        **options: Unpack[ListKeywords],
    ) -> Sequence[Recommendations]:
        """`recommend` for each session.

        Args:
            sessions: Each as for `recommend`.
            n: The length of each list.
            visitor_ids: One for each session, or None for a guest.
            session_ids: One for each session, or None for one that was not learned.
            threads: By default, all cores.
            **options: Fields of `ListOptions`.
        """
        listing, rows = list_options(n, options), as_list("sessions", sessions)
        queries = np.zeros(len(rows), QUERY)
        for name, given in (("session", session_ids), ("visitor", visitor_ids)):
            if given is not None:
                if len(ids := as_list(f"{name}_ids", given)) != len(rows):
                    raise InputError(f"there are {len(rows)} sessions but {len(ids)} {name}_ids")
                queries[name] = list(map(_key, ids))
        return _many(self._writer.searcher_for(listing.model), rows, queries, listing, threads)

    def export(
        self,
        path: str | os.PathLike[str],
        sessions: Source | None = None,
        n: int = 20,
        *,
        visitors: Source | None = None,
        threads: int | None = None,
        **options: Unpack[ExportKeywords],
    ) -> int:
        """Write a list for every item, or for given sessions or visitors. Returns the rows.

        Args:
            path: A file that ends in .parquet, .csv or .jsonl.
            sessions: A log. Without it, each item is taken as the first click of a session.
            n: The length of each list.
            visitors: A log, or a table of customers, each of whom gets their home page's list.
                If the table has several columns, `visitor` names the one with their ids.
            threads: By default, all cores.
            **options: Fields of `ListOptions` for the lists, and of `ReadOptions` for the log.
        """
        from nextclick.recommender.export import list_frames, split_keywords, write_frames
        from nextclick.recommender.visitors import read_visitors

        lists, reading = split_keywords(n, options)
        if sessions is not None and visitors is not None:
            raise InputError("an export is for sessions or for visitors, not both")
        whom: Events | Ids | None = None
        if sessions is not None:
            whom = nextclick.read_clicks(sessions, **reading)
        if visitors is not None:
            whom = read_visitors(visitors, reading)
        with self._writer.lock:  # the lists name no item that came after they began
            searcher = self._writer.searcher_for(lists.model)
            return write_frames(list_frames(searcher, lists, whom, threads), path)

    def learn(self, clicks: Source, **reading: Unpack[ReadKeywords]) -> None:
        """Add events: new sessions, or more of known ones, in any order.

        Args:
            clicks: A path or a frame. Events without times come after all others.
            **reading: Fields of `ReadOptions`.
        """
        self._writer.learn(nextclick.read_clicks(clicks, **reading))

    def learn_click(
        self,
        session_id: Id | None,
        item_id: Id,
        time: Time | None = None,
        *,
        event: EventType = "view",
        value: float | None = None,
        visitor_id: Id | None = None,
        order_id: Id | None = None,
    ) -> None:
        """Add one event, without the cost of a frame.

        Args:
            session_id: With None, the visitor's events are cut into sessions at pauses.
            item_id: It may be new.
            time: A datetime, ISO text or an epoch number. Without it, the event comes last: at the
                end of the model's log, plus the real time that has passed since.
            event: view, cart or purchase.
            value: The line's total, in money.
            visitor_id: Whose session it is.
            order_id: A purchase's order. An order's item counts once in 7 days, in any session.
        """
        if session_id is None and visitor_id is None:
            raise InputError("an event needs a session_id or a visitor_id")
        learned = Event(
            None if session_id is None else checked_id(session_id, "session_id"),
            checked_id(item_id, "item_id"),
            0 if time is None else to_microseconds(time),
            type=type_number(event),
            visitor_id=None if visitor_id is None else checked_id(visitor_id, "visitor_id"),
            value=checked_value(value),
        )
        if order_id is not None:
            learned.order_id, learned.report = checked_id(order_id, "order_id"), new_report()
        if learned.time > (now := wall_clock()) + DAY:
            raise InputError(f"the time {time!r} is over a day ahead")
        with self._writer.lock:
            learned.time = self._writer.next_time() if time is None else min(learned.time, now)
            self._writer.learn_each([learned], timed=time is not None)

    def forget(self, session_id: Id) -> bool:
        """Erase a session, as if it had never been learned. Returns whether it was known."""
        return self._erase(id_key(session_id), by_visitor=False)

    def forget_visitor(self, visitor_id: Id) -> bool:
        """Erase all of a visitor's sessions. Returns whether the model held any."""
        return self._erase(id_key(visitor_id), by_visitor=True)

    def _erase(self, key: int, by_visitor: bool) -> bool:
        writer = self._writer
        with writer.lock:
            before = self.stats
            writer.apply([erasure_of(key, by_visitor, wall_clock(), writer.searcher)])
            return self.stats != before

    def _change_items(self, change: CatalogueChange) -> None:
        writer = self._writer
        writer.apply([BulkChange(change.to_bytes(), writer.statements.next_time())])

    def session(self, session_id: Id) -> list[Id]:
        """The items of the events that the model holds of a session, oldest first."""
        searcher = self._writer.searcher
        items = searcher.records_of(id_key(session_id))["item"]
        return [searcher.index.vocabulary.ids[item] for item in items.tolist()]

    def item(self, item: Id) -> dict[str, Value]:
        """An item's title, attributes and `available`, as far as they are set."""
        return self._writer.catalogue.get(item)

    def set_item(self, item: Id, /, **attributes: Value | list[str]) -> None:
        """Set attributes, such as `available=False`, or remove them with None. Others stay.

        An item that is new joins the catalogue.
        """
        writer = self._writer
        with writer.lock:
            checked = writer.catalogue.check(attributes)
            writer.apply([ItemChange(checked_id(item), checked, writer.statements.next_time())])

    def set_items(
        self,
        items: ItemSource,
        *,
        replace: bool = False,
        confirm: bool = False,
        open_catalogue: bool | None = None,
        columns: Columns = None,
        **reading: Unpack[ReadKeywords],
    ) -> ItemCounts:
        """Merge an item table into the catalogue, or replace the catalogue, all or nothing.

        Args:
            items: A path, a polars or pandas frame, or a list of dicts that each have an `id`.
            replace: Make the table the whole catalogue. Other items are no longer listed.
            confirm: Allow a replacement that drops most of the catalogue, or matches little of
                the log. Without it, that raises `UnconfirmedError`.
            open_catalogue: With `replace`, whether items outside the table may be listed, now
                and after later replacements. By default the setting stays as it is.
            columns: The column for a role, such as `{"price": "Cost GBP"}`. Later tables that
                have it are read in the same way.
            **reading: Of `ReadOptions`, `item`, `encoding`, `sheet` and `skip_bad_rows` apply.

        Returns:
            How many items were added, changed, removed and found unchanged.
        """
        from nextclick.readers.feeds.read import read_table
        from nextclick.readers.logs.read import options_from

        writer = self._writer
        table = read_table(items, options_from(**reading), writer.clicked_ids, columns)
        with writer.lock:
            change = changes_for(writer.catalogue, table, replace, confirm, open_catalogue)
            self._change_items(change)
        writer.item_training.finish()
        return change.counts

    def remove_item(self, item: Id) -> bool:
        """Take an item out of the catalogue and off all lists. Returns whether it was in it.

        Its clicks stay, and `set_item` brings it back.
        """
        with self._writer.lock:
            change = self._writer.catalogue.removal_of([item])
            self._change_items(change)
        return change.counts.removed > 0

    @property
    def item_columns(self) -> NamedColumns:
        """The columns that it remembers for roles. Give them to the next `fit` as `columns`."""
        return NamedColumns(remembered=self._writer.catalogue.named_columns)

    @property
    def item_report(self) -> ItemReport | None:
        """How `fit` understood its item table. A model that was loaded has none."""
        return self._writer.catalogue.report

    def retain(self, *, days: float | None = None, clicks: int | None = None) -> None:
        """Drop older sessions now, and whenever the index fills up, so that memory levels off.

        Args:
            days: Keep the sessions with an event in this many days before the newest one.
            clicks: Keep the sessions with an event among this many newest ones.
        """
        self._writer.retain(Retention(days, clicks))

    def retrain(self, threads: int | None = None) -> None:
        """Become what `fit` would make of the events held now. Queries go on meanwhile."""
        self._writer.rebuild(retrain=True, threads=threads)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        replace: bool = False,
        force: bool = False,
        store: str | None = None,
        stream: str = STREAM,
    ) -> Refit | None:
        """Write the model to a folder. An earlier model there stays whole until this one is.

        In a folder that is or was served, the model becomes the base, to which the log adds.

        Args:
            path: The folder.
            replace: Drop the logged events of its period that it lacks.
            force: Save it even if it is far smaller than the base, or matches little of the log.
            store: The Redis address, for a folder that is served on Redis.
            stream: The name of its log in Redis.

        Returns:
            For a served folder, how the model met the log.
        """
        return bases.save(self._writer, Path(path), Store(store, stream), replace, force)


def _many(
    searcher: Searcher, rows: list[Session], queries: Any, options: ListOptions, threads: int | None
) -> Sequence[Recommendations]:
    if options.explain or options.fields is not None:
        users = (
            UserContext(row, None, session, visitor)
            for row, (_, _, session, visitor) in zip(rows, queries.tolist(), strict=True)
        )
        return [searcher.recommend(user, options) for user in users]
    request = searcher.request(options)
    lists = new_lists(len(rows), request.n)

    def work(part: slice) -> None:
        chosen = [as_list("each session", session) for session in rows[part]]
        clicks = np.array(searcher.clicks_of(list(chain.from_iterable(chosen))), np.uint32)
        queries["end"][part] = ends = np.cumsum(np.fromiter(map(len, chosen), np.int64))
        queries["start"][part][1:] = ends[:-1]
        searcher.many(request, clicks, queries, lists, part)

    searcher.compile()
    with progress("Recommending", len(rows)) as advance:
        in_parts(len(rows), threads, work, advance)
    ids, note = searcher.index.vocabulary.ids, searcher.note_on(options)
    return Batch(lists, ids, searcher.model.name, request, note)


def _unpickle(
    arrays: dict[str, Any], settings: dict[str, Any], retention: Retention
) -> Recommender:
    writer = storing.from_arrays(arrays, **settings)
    writer.retention = retention
    return Recommender(writer)


def read_catalogue(
    items: ItemSource | None,
    reading: ReadKeywords,
    events: Events | None = None,
    open_catalogue: bool = False,
    columns: Columns = None,
) -> Catalogue:
    """A new model's catalogue. `events` tell which column holds the ids, and what it covers."""
    if items is None:
        if NamedColumns.of(columns).given:
            raise InputError("--column names the columns of an item table; give one with --items")
        catalogue = Catalogue()
        catalogue.keep_open = open_catalogue
        return catalogue
    from nextclick.readers.feeds.read import catalogue_of
    from nextclick.readers.logs.read import options_from

    return catalogue_of(items, options_from(**reading), events, open_catalogue, columns)


def fit(
    clicks: Source | None = None,
    model: str | Model | None = None,
    *,
    items: ItemSource | None = None,
    open_catalogue: bool = False,
    columns: Columns = None,
    threads: int | None = None,
    max_session_clicks: int = MAX_SESSION_CLICKS,
    **reading: Unpack[ReadKeywords],
) -> Recommender:
    """Fit a model to a log, to an item table, or to both.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`. Without it, lists
            come from the item table until events are learned.
        model: A spec such as "cknn:beta=1", or a config such as `CKNN(beta=1)`.
        items: An item table, as a path or frame: id, title and any attributes. Items that it
            lacks are learned from, but never listed.
        open_catalogue: List those too, for a table that describes only some items.
        columns: The table's column for a role, such as `{"price": "Cost GBP"}`, or an earlier
            model's `item_columns`. The model remembers them for `set_items`.
        threads: For training. The model is the same with any number.
        max_session_clicks: A longer session is taken for a robot and set aside.
        **reading: Fields of `ReadOptions`, such as `session="visit"`.
    """
    if clicks is None and items is None:
        raise InputError("a model needs a click log, an item table (--items), or both")
    config, dated = parse_spec(model), None if items is None else table_time(items)
    with compiling_ahead([config], threads):
        log = None if clicks is None else nextclick.read_clicks(clicks, **reading).anonymous()
        catalogue = read_catalogue(items, reading, log, open_catalogue, columns)
        events = Events.of([]) if log is None else log
        writer = Writer.fit(
            events, config, catalogue, max_session_clicks, threads, table_time=dated
        )
    return Recommender(writer)


def load(
    path: str | os.PathLike[str], *, store: str | None = None, stream: str = STREAM
) -> Recommender:
    """Open a saved model, with all that a service has acknowledged since.

    Its arrays are mapped, and learning never writes to its files.

    Args:
        path: The folder.
        store: The Redis address, for a folder that is served on Redis.
        stream: The name of its log in Redis.
    """
    return Recommender(opening.load(Path(path), Store(store, stream)))
