"""The object that users hold: ids in, ids out.

The readers are imported where they are used: polars is slow to import, and `load` needs none.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from nextclick.data.moment import to_microseconds
from nextclick.data.order import time_order
from nextclick.data.units import MAX_SESSION_CLICKS
from nextclick.errors import InputError
from nextclick.index.catalogue import Catalogue
from nextclick.index.ids import Id, session_key
from nextclick.index.index import Index, Stats
from nextclick.index.log import Log, log_of
from nextclick.index.retention import Retention
from nextclick.models.base import Model
from nextclick.models.spec import parse_spec
from nextclick.progress import progress
from nextclick.recommender import storing
from nextclick.recommender.answer import Repeats
from nextclick.recommender.keeper import Keeper
from nextclick.recommender.reasons import Explainer, Explanation, Reason
from nextclick.recommender.results import Batch, Recommendations
from nextclick.recommender.runner import Runner, as_list, in_parts, new_lists
from nextclick.recommender.training import train

Where = Mapping[str, Any] | None


class Recommender:
    """A fitted model. Make one with `fit` or `load`. All methods are safe from many threads."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper

    @property
    def config(self) -> Model:
        return self._keeper.runner.model

    @property
    def stats(self) -> Stats:
        return self._keeper.runner.index.stats

    def __repr__(self) -> str:
        stats = self.stats
        return (
            f"<Recommender {self.config}: {stats.clicks:,} clicks, "
            f"{stats.sessions:,} sessions, {stats.items:,} items>"
        )

    def __contains__(self, item: Id) -> bool:
        """Whether any session that the model holds has this item."""
        index = self._keeper.runner.index
        return index.degree(index.vocabulary.find(item)) > 0

    def recommend(
        self,
        session: Iterable[Id],
        n: int = 20,
        *,
        repeats: Repeats = "skip-last",
        fill: bool = True,
        exclude: Iterable[Id] | None = None,
        only: Iterable[Id] | None = None,
        where: Where = None,
        session_id: Id | None = None,
        explain: bool = False,
    ) -> Recommendations:
        """The `n` items most likely to follow these clicks, which come oldest first.

        Args:
            session: Item ids. Unknown ones are passed over.
            n: The length of the list.
            repeats: `skip-last` never returns the current item, `skip-seen` no item of the
                session, and `allow` any.
            fill: Complete a short list with trending items.
            exclude: Items never to return.
            only: The items that may be returned.
            where: Conditions on attributes: a value, a list of values, or a dict with `min`,
                `max` or `not`.
            session_id: The session's id, if it was learned, so that it is not its own neighbour.
            explain: Give the strongest reason for each item.
        """
        runner, session = self._keeper.runner, as_list("a session", session)
        key = 0 if session_id is None else session_key(session_id)
        found = runner.one(runner.request(n, repeats, fill, exclude, only, where), session, key)
        if explain:
            reasons = self._reasons(session, found.items, found.items, key, 1)
            return replace(found, reasons=[strongest.text for strongest, *_ in reasons])
        return found

    def explain(
        self, session: Iterable[Id], item: Id, *, session_id: Id | None = None
    ) -> Explanation:
        """What speaks for an item after these clicks. `str` gives it in words."""
        session = as_list("a session", session)
        listed = self.recommend(session, session_id=session_id).items
        key = 0 if session_id is None else session_key(session_id)
        return Explanation(item, self._reasons(session, listed, [item], key, None)[0])

    def _reasons(
        self, session: list[Id], listed: list[Id], items: list[Id], key: int, most: int | None
    ) -> list[list[Reason]]:
        runner = self._keeper.runner
        clicks, best, numbers = map(runner.index.vocabulary.find_all, (session, listed, items))
        with runner.reading():
            explainer = Explainer(runner, clicks, best, numbers, key)
            return [list(islice(explainer.reasons(item), most)) for item in numbers]

    def recommend_many(
        self,
        sessions: Iterable[Iterable[Id]],
        n: int = 20,
        *,
        repeats: Repeats = "skip-last",
        fill: bool = True,
        exclude: Iterable[Id] | None = None,
        only: Iterable[Id] | None = None,
        where: Where = None,
        session_ids: Iterable[Id | None] | None = None,
        threads: int | None = None,
    ) -> Sequence[Recommendations]:
        """`recommend` for each session, on all cores or on `threads` of them."""
        runner = self._keeper.runner
        vocabulary = runner.index.vocabulary
        request = runner.request(n, repeats, fill, exclude, only, where)
        rows = as_list("sessions", sessions)
        queries, lists = np.zeros((len(rows), 3), np.int64), new_lists(len(rows), request.n)
        if session_ids is not None:
            ids = as_list("session_ids", session_ids)
            if len(ids) != len(rows):
                raise InputError(f"there are {len(rows)} sessions but {len(ids)} session_ids")
            queries[:, 2] = [0 if value is None else session_key(value) for value in ids]

        def work(part: slice) -> None:
            chosen = [as_list("each session", session) for session in rows[part]]
            clicks = np.array(vocabulary.find_all(list(chain.from_iterable(chosen))), np.uint32)
            queries[part, 1] = np.cumsum(np.fromiter(map(len, chosen), np.int64))
            queries[part, 0][1:] = queries[part, 1][:-1]
            runner.many(request, clicks, queries, lists, part)

        runner.compile()
        with progress("Recommending", len(rows)) as advance:
            in_parts(len(rows), threads, work, advance)
        return Batch(lists, vocabulary.ids, runner.model.name)

    def export(
        self,
        path: str | os.PathLike[str],
        sessions: Any = None,
        n: int = 20,
        *,
        repeats: Repeats = "skip-last",
        fill: bool = True,
        where: Where = None,
        threads: int | None = None,
        **reading: Any,
    ) -> int:
        """Write a list for every item, or for each session of a log, and return the rows written.

        The path ends in .parquet, .csv or .jsonl.
        """
        from nextclick.data.read import read_clicks
        from nextclick.recommender.export import list_frames, write_frames

        table = None if sessions is None else read_clicks(sessions, **reading)
        with self._keeper.lock:  # the lists name no item that came after they began
            runner = self._keeper.runner
            request = runner.request(n, repeats, fill, where=where)
            return write_frames(list_frames(runner, request, table, threads), path)

    def learn(self, clicks: Any, **reading: Any) -> None:
        """Add clicks from a path or frame: new sessions, or more of known ones, in any order.

        Clicks without times come after all others. Other keywords go to `read_clicks`.
        """
        from nextclick.data.read import read_clicks

        table = read_clicks(clicks, **reading)
        if len(table) < len(table.session_ids) or len(table) < len(table.item_ids):
            table = table.trimmed()
        log = log_of(table)
        with self._keeper.lock:
            items = self._keeper.runner.index.vocabulary.add_all(log.item_ids)[log.items]
            keys, times = log.keys[log.sessions], log.times if table.timed else None
            if times is not None and len(times) > 1:
                order = time_order(times)
                keys, items, times = keys[order], items[order], times[order]
            self._keeper.learn(keys, items, times)

    def learn_click(self, session_id: Id, item_id: Id, time: Any = None) -> None:
        """Add one click, without the cost of a frame.

        `time` is a datetime, ISO text or an epoch number. Without it, the click comes last.
        """
        keys = np.array([session_key(session_id)])
        times = None if time is None else np.array([to_microseconds(time)])
        with self._keeper.lock:
            self._keeper.learn(keys, self._keeper.runner.index.vocabulary.add_all([item_id]), times)

    def forget(self, session_id: Id) -> bool:
        """Erase a session, as if it had never been learned. Returns whether it was known."""
        key = session_key(session_id)
        with self._keeper.lock:
            return self._keeper.forget(key)

    def session(self, session_id: Id) -> list[Id]:
        """The clicks that the model holds of a session, oldest first."""
        key = session_key(session_id)
        with self._keeper.lock:
            ids = self._keeper.runner.index.vocabulary.ids
            return [ids[item] for item in self._keeper.session(key)[0].tolist()]

    def item(self, item: Id) -> dict[str, Any]:
        """An item's title, attributes and `available`, as far as they are set."""
        return self._keeper.runner.catalogue.get(item)

    def set_item(self, item: Id, /, **attributes: Any) -> None:
        """Set attributes, such as `available=False`, or remove them with None. Others stay."""
        with self._keeper.lock:
            self._keeper.set_item(item, attributes)

    def set_items(self, items: Any, **reading: Any) -> None:
        """`set_item` for each row of an item table. Items with few clicks then borrow afresh."""
        from nextclick.data.items import read_items

        table = read_items(items, **reading)
        with self._keeper.lock:
            with (catalogue := self._keeper.runner.catalogue).lock:
                catalogue.merge(table)
            self._keeper.relate_items()

    def retain(self, *, days: float | None = None, clicks: int | None = None) -> None:
        """Drop older sessions now, and whenever the index fills up, so that memory levels off."""
        with self._keeper.lock:
            self._keeper.retention = Retention(days, clicks)
            self._keeper.rebuild()

    def retrain(self, threads: int | None = None) -> None:
        """Become what `fit` would make of the clicks held now. Queries go on meanwhile."""
        with self._keeper.lock:
            self._keeper.retrain(threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a folder. An earlier model there stays whole until this one is."""
        with self._keeper.lock:
            storing.save(self._keeper, Path(path))


def read_catalogue(items: Any, reading: dict[str, Any]) -> Catalogue:
    catalogue = Catalogue()
    if items is not None:
        from nextclick.data.items import read_items

        catalogue.merge(read_items(items, **reading))
    return catalogue


def fit(
    clicks: Any,
    model: str | Model | None = None,
    *,
    items: Any = None,
    threads: int | None = None,
    max_session_clicks: int = MAX_SESSION_CLICKS,
    **reading: Any,
) -> Recommender:
    """Fit a model to a click log.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`.
        model: A spec such as "cknn:beta=1", or a config such as `CKNN(beta=1)`.
        items: An item table, as a path or frame: id, title and any attributes.
        threads: For training. The model is the same with any number.
        max_session_clicks: A longer session is taken for a robot and set aside.
        **reading: Options of `read_clicks`.
    """
    config, catalogue = parse_spec(model), read_catalogue(items, reading)
    from nextclick.data.read import read_clicks

    table = read_clicks(clicks, **reading)
    log, timed = log_of(table), table.timed
    del table  # its ids can take more memory than the index
    return fit_log(log, timed, config, catalogue, max_session_clicks, threads)


def fit_log(
    log: Log, timed: bool, config: Model, catalogue: Catalogue, bound: int, threads: int | None
) -> Recommender:
    index = Index.build(log, bound, timed, len(catalogue))
    learned = train(config, log, index, catalogue, threads)
    return Recommender(Keeper(Runner(index, config, learned, catalogue)))


def load(path: str | os.PathLike[str]) -> Recommender:
    """Open a saved model. Its arrays are mapped, and learning never writes to its files."""
    return Recommender(storing.load(Path(path))[0])
