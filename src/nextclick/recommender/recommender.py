"""The object that users hold: ids in, ids out."""

import os
import threading
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from nextclick.compiled import Array
from nextclick.data.moment import to_microseconds
from nextclick.data.order import time_order
from nextclick.data.units import MAX_SESSION_CLICKS, SECOND
from nextclick.errors import InputError
from nextclick.index.folder import open_folder, write_folder
from nextclick.index.ids import Id, session_key
from nextclick.index.index import Index, Stats
from nextclick.index.log import extended, log_of
from nextclick.index.saved import arrays_of, index_from
from nextclick.models.base import Model
from nextclick.models.spec import parse_spec
from nextclick.progress import progress
from nextclick.recommender.answer import Repeats
from nextclick.recommender.results import Batch, Recommendations
from nextclick.recommender.runner import Runner, as_list, in_parts, new_lists

_CLICKS_PER_PAUSE = 512  # queries get a turn after this many learned clicks
_REBUILD_FROM = 20_000  # a batch of this size, and an eighth of the index, is quicker to rebuild


class Recommender:
    """A fitted model. Make one with `fit` or `load`. All methods are safe from many threads."""

    def __init__(self, index: Index, config: Model) -> None:
        self._runner = Runner(index, config)
        self._writing = threading.Lock()

    @property
    def config(self) -> Model:
        return self._runner.model

    @property
    def stats(self) -> Stats:
        return self._runner.index.stats

    def __repr__(self) -> str:
        stats = self.stats
        return (
            f"<Recommender {self.config}: {stats.clicks:,} clicks, "
            f"{stats.sessions:,} sessions, {stats.items:,} items>"
        )

    def __contains__(self, item: Id) -> bool:
        """Whether any session that the model holds has this item."""
        index = self._runner.index
        number = index.vocabulary.find(item)
        return number < index.total("items") and bool(index.store.items[number]["degree"])

    def recommend(
        self,
        session: Iterable[Id],
        n: int = 20,
        *,
        repeats: Repeats = "skip-last",
        fill: bool = True,
        exclude: Iterable[Id] | None = None,
        only: Iterable[Id] | None = None,
        session_id: Id | None = None,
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
            session_id: The session's id, if it was learned, so that it is not its own neighbour.
        """
        runner = self._runner
        key = 0 if session_id is None else session_key(session_id)
        return runner.one(runner.request(n, repeats, fill, exclude, only), session, key)

    def recommend_many(
        self,
        sessions: Iterable[Iterable[Id]],
        n: int = 20,
        *,
        repeats: Repeats = "skip-last",
        fill: bool = True,
        exclude: Iterable[Id] | None = None,
        only: Iterable[Id] | None = None,
        session_ids: Iterable[Id | None] | None = None,
        threads: int | None = None,
    ) -> Sequence[Recommendations]:
        """`recommend` for each session, on all cores or on `threads` of them."""
        runner = self._runner
        vocabulary = runner.index.vocabulary
        request = runner.request(n, repeats, fill, exclude, only)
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

    def learn(self, clicks: Any, **reading: Any) -> None:
        """Add clicks from a path or frame: new sessions, or more of known ones, in any order.

        Clicks without times come after all others. Other keywords go to `read_clicks`.
        """
        from nextclick.data.read import read_clicks

        table = read_clicks(clicks, **reading)
        if len(table) < len(table.session_ids) or len(table) < len(table.item_ids):
            table = table.trimmed()
        log = log_of(table)
        with self._writing:
            items = self._runner.index.vocabulary.add_all(log.item_ids)[log.items]
            keys, times = log.keys[log.sessions], log.times if table.timed else None
            if times is not None and len(times) > 1:
                order = time_order(times)
                keys, items, times = keys[order], items[order], times[order]
            self._learn(keys, items, times)

    def learn_click(self, session_id: Id, item_id: Id, time: Any = None) -> None:
        """Add one click, without the cost of a frame.

        `time` is a datetime, ISO text or an epoch number. Without it, the click comes last.
        """
        keys = np.array([session_key(session_id)])
        times = None if time is None else np.array([to_microseconds(time)])
        with self._writing:
            self._learn(keys, self._runner.index.vocabulary.add_all([item_id]), times)

    def _learn(self, keys: Array, items: Array, times: Array | None) -> None:
        runner = self._runner
        index, rows = runner.index, len(keys)
        if rows == 0:
            return
        held = index.total("held_clicks")
        index.timed = times is not None or (index.timed and held > 0)
        if times is None:  # among real times they happen now; otherwise row r is at second r
            steps = np.arange(rows) + (held > 0)
            times = index.total("now") + steps * (0 if index.timed else SECOND)
        index.compile_learning()
        done = 0
        while done < rows < max(_REBUILD_FROM, held // 8):
            part = slice(done, min(done + _CLICKS_PER_PAUSE, rows))
            done += runner.change(index.learn, keys[part], items[part], times[part])
            if done < part.stop:
                break  # the index is full
        if done < rows:
            log = extended(index.to_log(), keys[done:], items[done:], times[done:])
            self._runner = Runner(index.rebuilt(log), runner.model)

    def forget(self, session_id: Id) -> bool:
        """Erase a session, as if it had never been learned. Returns whether it was known."""
        key = session_key(session_id)
        with self._writing:
            self._runner.index.compile_learning()
            return self._runner.change(self._runner.index.forget, key)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a folder. An earlier model there stays whole until this one is."""
        with self._writing:
            index = self._runner.index
            if index.changed:  # only a fresh index has no gaps, and no trace of what was forgotten
                index = index.rebuilt(index.to_log())
                self._runner = Runner(index, self.config)
            write_folder(
                Path(path),
                arrays_of(index),
                model=self.config.full_spec(),
                timed=index.timed,
                max_session_clicks=index.total("max_session_clicks"),
            )


def fit(
    clicks: Any,
    model: str | Model | None = None,
    *,
    max_session_clicks: int = MAX_SESSION_CLICKS,
    **reading: Any,
) -> Recommender:
    """Fit a model to a click log.

    Args:
        clicks: A path, a polars or pandas frame, or the result of `read_clicks`.
        model: A spec such as "cknn:beta=1", or a config such as `CKNN(beta=1)`.
        max_session_clicks: A longer session is taken for a robot and set aside.
        **reading: Options of `read_clicks`.
    """
    from nextclick.data.read import read_clicks  # polars is slow to import, and `load` needs none

    config = parse_spec(model)
    table = read_clicks(clicks, **reading)
    return Recommender(Index.build(log_of(table), max_session_clicks, table.timed), config)


def load(path: str | os.PathLike[str]) -> Recommender:
    """Open a saved model. Its arrays are mapped, and learning never writes to its files."""
    with open_folder(Path(path)) as (manifest, arrays):
        return Recommender(index_from(Path(path), manifest, arrays), parse_spec(manifest.model))
