"""The running service, as its routes see it."""

import asyncio
import fcntl
import gc
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cachetools import FIFOCache

from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.folder import stores
from nextclick.folder.erasures import described
from nextclick.folder.opening import empty_writer
from nextclick.folder.recovery import move_to_redis
from nextclick.folder.state import PAUSE as PAUSE
from nextclick.index.retention import Retention
from nextclick.models.spec import parse_spec
from nextclick.placements import Placements
from nextclick.progress import notes
from nextclick.runtime import storing
from nextclick.runtime.writer import Writer
from nextclick.serving.follower import Follower
from nextclick.serving.growth import Growth
from nextclick.serving.peers import Peers, scratch_folder
from nextclick.serving.settings import Settings
from nextclick.serving.upkeep import Upkeep
from nextclick.storage.log import Log
from nextclick.storage.model_files import stamp_of
from nextclick.storage.records import Erasure, Impression, Record, SignIn, UnavailableError

_POLL_SECONDS = 0.1
_MEASURE_SECONDS = 1.0
_LINKS_KEPT = 50_000
_LINK_SECONDS = 0.25  # that a request waits for its link to be durable


class ErasureOutcome(NamedTuple):
    clicks: int
    sessions: list[int]  # their keys
    was_known: bool  # whether anything was held under the key


def _check_retention(writer: Writer, days: float) -> None:
    events = writer.to_events()
    kept = len(Retention(days).apply(events, writer.index.clock, wall_clock()))
    if kept < len(events) / 5:
        raise InputError(
            f"--retain-days {days:g} would drop {len(events) - kept:,} of the model's "
            f"{len(events):,} clicks; fit a newer log, retain more days, or give --force"
        )


class Service:
    """Everything but `__init__` runs on the event loop. With several workers, each has one."""

    def __init__(self, folder: Path, settings: Settings, peers: Peers | None = None) -> None:
        self.folder, self.settings, self._owned = folder.absolute(), settings, ExitStack()
        parse_spec(settings.model)
        self.peers = peers or Peers(self._owned.enter_context(scratch_folder()))
        self._leads = self.peers.number == 0
        self._upkeep = Upkeep(self.folder, settings, self.peers.folder, self._leads)
        self._growth, self._is_shared = Growth(self.folder, settings), bool(settings.store or peers)
        self._following: Follower | None = None
        self._starting = "warming up"
        self._links: FIFOCache[tuple[int, int, int], None] = FIFOCache(_LINKS_KEPT)
        folder.mkdir(parents=True, exist_ok=True)
        if self._leads:
            self._claim()
        if not (settings.store or settings.force) and stores.redis_may_hold_more(folder):
            raise InputError(
                f"{folder} was served on Redis, which may hold more than its last snapshot. Give "
                "--store; or move to SQLite with `nextclick backup --store` and `nextclick "
                "restore`; or give --force to go on from that snapshot"
            )
        if settings.store:
            with settings.log_store.redis() as log:
                log.histories()
                if self._leads:
                    log.warn_unless_durable()

    def _claim(self) -> None:
        try:
            self._lock = stores.claim(self.folder, is_shared=bool(self.settings.store))
        except InputError as error:
            raise InputError(
                f"{error}; for more cores give --workers, and for replicas --store redis://..."
            ) from None

    @property
    def _follower(self) -> Follower:
        if self._following is None:
            raise UnavailableError(f"not ready: {self._starting}")
        return self._following

    @property
    def writer(self) -> Writer:
        """The model that is being served. Ask again after each `await`."""
        return self._follower.state.writer

    @property
    def placements(self) -> Placements:
        return Placements() if self._following is None else self._following.placements

    def check_ready(self) -> None:
        """Ready means that queries are answered. Whether writes are is in `problems`."""
        self._follower  # noqa: B018 (it raises)

    async def append(self, records: Sequence[Record]) -> list[int]:
        """Make records durable and apply them, all or none.

        Gives a number for each: 0 for a repeated event, the clicks that an erasure removed, or 1.
        """
        follower = self._follower
        if Erasure in map(type, records):
            await self._upkeep.take_up_base(follower)
            await follower.flush()
            describe = partial(described, searcher=self.writer.searcher)
            records = await asyncio.to_thread(
                lambda: [describe(r) if isinstance(r, Erasure) else r for r in records]
            )
        elif self._growth.refusal:
            raise UnavailableError(f"writes are refused, as {self._growth.refusal}")
        return await follower.append(records)

    async def link(self, session: int, visitor: int, anonymous: int, now: int) -> None:
        """Log, once, whose session this is. A store that is slow or away holds no list back."""
        keys = session, visitor, anonymous
        if keys in self._links:
            return
        self._links[keys] = None
        try:
            async with asyncio.timeout(_LINK_SECONDS):
                await self.append([SignIn(session, visitor, now, anonymous)])
        except TimeoutError:  # the record keeps its place in the queue
            pass
        except UnavailableError:  # their next request tries again
            self._links.pop(keys, None)

    async def erase(self, key: int, by_visitor: bool) -> ErasureOutcome:
        """Erase a session, or a visitor with their sessions."""
        await self.flush()
        searcher, visits = self.writer.searcher, self.placements.visits

        def held() -> tuple[list[int], int]:
            sessions = [key]
            if by_visitor:
                sessions = list(set(searcher.records_of(key, True)["session"].tolist()))
            return sessions, len(visits.rows_of(sessions, key if by_visitor else 0))

        sessions, rows = await asyncio.to_thread(held)
        (clicks,) = await self.append([Erasure(key, wall_clock(), by_visitor)])
        self._links = FIFOCache(_LINKS_KEPT)  # a link that was erased is logged anew
        return ErasureOutcome(clicks, sessions, bool(clicks or rows))

    @asynccontextmanager
    async def changing_catalogue(self) -> AsyncIterator[None]:
        """Keep the catalogue current, and other syncs and refits out, until a sync is logged."""
        with ExitStack() as stack:
            with suppress(OSError):  # a folder that has gone is reported by the write
                lock = stack.enter_context((self.folder / stores.BASE_LOCK).open("w"))
                while not stores.try_lock(lock, fcntl.LOCK_EX):
                    await asyncio.sleep(0.01)
            await self._upkeep.take_up_base(self._follower)
            await self._follower.flush()
            yield

    def append_later(self, impression: Impression) -> None:
        """Log it with the next commit. Nobody waits for it, so a failure loses it."""
        if not self._growth.refusal:
            self._follower.append_later(impression)

    async def flush(self) -> None:
        """As `refresh`, but also wait for what `append_later` has queued."""
        if self._following is not None:
            await self._following.refresh(always=True)

    async def refresh(self) -> None:
        """Take in what other processes have acknowledged. If the store is away, go on without."""
        if self._is_shared and self._following is not None:
            await self._following.refresh()

    def figures(self) -> dict[str, tuple[str, float]]:
        """Health and growth, by name: each one's meaning and value. `_total` marks a counter."""
        saved, failed = self._upkeep.counts()
        figures: dict[str, tuple[str, float]] = {
            "snapshots_total": ("Snapshots saved", saved),
            "failed_snapshots_total": ("Snapshots that could not be saved", failed),
        }
        if (follower := self._following) is None:
            return figures
        refused = follower.outage or follower.write_problem or self._growth.refusal
        return (
            figures
            | self._growth.figures()
            | {
                "unsaved_events": ("Records since the snapshot", follower.state.unsaved),
                "writable": ("Whether writes are being accepted", int(not refused)),
                "problems": ("How many things need an operator", len(self.problems())),
            }
        )

    def problems(self) -> list[str]:
        """What an operator should know of, such as why writes are being refused."""
        if (follower := self._following) is None:
            return []
        found = (
            follower.outage,
            follower.write_problem,
            *self._growth.warnings,
            *self._upkeep.problems.values(),
        )
        return list(dict.fromkeys(filter(None, found)))

    def _mark_store(self, log: Log) -> None:
        if log.is_remote:
            move_to_redis(self.folder, log)
        else:
            (self.folder / stores.REDIS_NOTE).unlink(missing_ok=True)

    def _open(self) -> Follower:
        settings = self.settings
        if not stamp_of(self.folder):
            storing.save(empty_writer(settings.model), self.folder, over="")
        with ExitStack() as stack:
            log = stack.enter_context(settings.log_store.open(self.folder, write=True))
            if self._leads:
                self._mark_store(log)
            state, placements, copies = self._upkeep.open(log)
            self._upkeep.keep_files(copies)
            if settings.retain_days and not settings.force:
                _check_retention(state.writer, settings.retain_days)
            self._growth.measure(log, state.unsaved)
            stack.pop_all()
        return Follower(self.folder, log, state, placements)

    async def start(self) -> None:
        """Wait for Redis, if it is away. A damaged folder raises InputError."""
        while self._following is None:
            try:
                self._following = await asyncio.to_thread(self._open)
            except UnavailableError as error:
                if not self.settings.store:
                    raise InputError(str(error)) from None
                if self._starting != str(error):
                    notes.error("Not ready: %s", error)
                self._starting = str(error)
                await asyncio.sleep(1)
        gc.freeze()  # a full collection over all that was imported would stall requests
        gc.set_threshold(20_000)

    def _look_around(self, follower: Follower) -> None:
        follower.log.tidy()
        self._growth.measure(follower.log, follower.state.unsaved)
        if self._leads and os.fstat(self._lock.fileno()).st_nlink == 0 and stamp_of(self.folder):
            self._claim()  # the folder was removed and made again
            self._mark_store(follower.log)

    async def _poll(self, follower: Follower) -> None:
        measured = 0.0
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await follower.flush()
            if time.monotonic() - measured > _MEASURE_SECONDS and not follower.outage:
                with suppress(UnavailableError, InputError, OSError):
                    await follower.wait_for(self._look_around, follower)
                measured = time.monotonic()

    async def keep_up(self) -> None:
        """Follow the log and the folder until cancelled."""
        await asyncio.gather(self._poll(self._follower), self._upkeep.run(self._follower))

    async def close(self) -> None:
        """With Redis, the last snapshot is all that the folder keeps, so it is made whole."""
        if (follower := self._following) is not None:
            await follower.close()
            state, is_remote = follower.state, follower.log.is_remote
            is_whole = not (follower.outage or self._upkeep.problems)
            if self._leads and (is_remote or state.has_unsaved_erasure) and state.unsaved:
                is_whole = await self._upkeep.snapshot(may_train=False)
            is_whole &= self._leads and is_remote
            if is_whole and stores.try_lock(self._lock, fcntl.LOCK_EX):  # it is the last replica
                with suppress(OSError):
                    (self.folder / stores.REDIS_NOTE).write_text(stores.STOPPED)
            self._upkeep.keep_files(ExitStack())
        if self._leads:
            self._lock.close()
        self._owned.close()
