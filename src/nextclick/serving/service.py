"""The running service, as its routes see it."""

import asyncio
import fcntl
import gc
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple, cast

from nextclick.data.events import Event
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import DAY, SECOND
from nextclick.errors import InputError
from nextclick.folder import stores
from nextclick.folder.bases import previous_holds
from nextclick.folder.erasing import reach
from nextclick.folder.pairing import load_pairing
from nextclick.folder.recovery import move_to_redis
from nextclick.folder.refit_checks import check_retention
from nextclick.folder.scratch import remove_leftovers
from nextclick.folder.state import PAUSE as PAUSE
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
from nextclick.storage.records import (
    Erasure,
    Impression,
    Record,
    SignIn,
    Statement,
    UnavailableError,
)

_POLL_SECONDS = 0.1
_MEASURE_SECONDS = 1.0
_LATE = SECOND // 100  # an older event did not get its time from the service
_WARN_OF_RECOUNT = 7 * DAY
_LINK_SECONDS = 0.25  # that a request waits for its link to be durable


class ErasureOutcome(NamedTuple):
    clicks: int
    sessions: list[int]  # their keys
    was_known: bool  # whether anything was held under the key


def _has_late_event(records: Sequence[Record]) -> bool:
    since = wall_clock() - _LATE
    return any(type(each) is Event and (each.time < since or each.order) for each in records)


def _recount_problem(placements: Placements) -> str:
    if wall_clock() - placements.recounted_at > _WARN_OF_RECOUNT:
        return ""
    return (
        "the placements' saved figures were damaged, and were counted again from the log; the "
        "days whose lists had left the log are lost, unless you restore a backup"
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
        return Placements() if self._following is None else self._following.state.placements

    def check_ready(self) -> None:
        """Ready means that queries are answered. Whether writes are is in `problems`."""
        self._follower  # noqa: B018 (it raises)

    def open_log(self) -> Log:
        """For a thread to read, beside the commits."""
        return self.settings.log_store.open(self.folder, write=False)

    def next_item_time(self) -> int:
        return self.writer.statements.next_time()

    async def append(self, records: Sequence[Record]) -> list[int]:
        """Make records durable and apply them, all or none. Gives `Follower.append`'s outcomes."""
        follower = self._follower
        if self._growth.refusal:
            raise UnavailableError(f"writes are refused, as {self._growth.refusal}")
        if self._is_shared and _has_late_event(records):  # another process may have erased it
            await follower.refresh()
        return await follower.append(records)

    async def link(self, session: int, visitor: int, anonymous: int, now: int) -> None:
        """Log, once, whose session this is. A store that is slow or away holds no list back."""
        if not self._follower.state.links.has(session, visitor, anonymous):
            with suppress(TimeoutError, UnavailableError):  # their next request tries again
                async with asyncio.timeout(_LINK_SECONDS):
                    await self.append([SignIn(session, visitor, now, anonymous)])

    async def erase(self, key: int, by_visitor: bool) -> ErasureOutcome:
        """Erase a session, or a visitor with all that is linked to them."""
        follower = self._follower
        await self._upkeep.take_up_base(follower)
        await follower.flush()

        def work_out() -> tuple[list[Statement], list[int], bool]:
            remove_leftovers(self.folder)
            with self.open_log() as log:
                statements = reach(Erasure(key, wall_clock(), by_visitor), follower.state, log)
            whole = cast(Erasure, statements[0])
            return statements, whole.session_keys, follower.state.holds_any_of(whole)

        statements, sessions, was_known = await asyncio.to_thread(work_out)
        clicks, *_ = await follower.append(statements)
        return ErasureOutcome(clicks, sessions, was_known)

    @asynccontextmanager
    async def changing_catalogue(self) -> AsyncIterator[None]:
        """Keep the catalogue current, and other syncs and refits out, until a sync is logged."""
        async with AsyncExitStack() as stack:
            with suppress(OSError):  # a folder that has gone is reported by the write
                lock = stack.enter_context((self.folder / stores.BASE_LOCK).open("w"))
                while not stores.try_lock(lock, fcntl.LOCK_EX):
                    await asyncio.sleep(0.01)
            of_replicas = ExitStack()
            stack.push_async_callback(asyncio.to_thread, of_replicas.close)
            await asyncio.to_thread(of_replicas.enter_context, self._follower.log.catalogue_lock())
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
                "missed_orders": (
                    "Orders that were expected, if none has come for over a day",
                    follower.state.sales.missed(wall_clock()),
                ),
                "robot_visitors": (
                    "Visitors who are set aside as robots",
                    len(follower.state.writer.statements.robots),
                ),
            }
        )

    def problems(self) -> list[str]:
        """What an operator should know of, such as why writes are being refused."""
        if (follower := self._following) is None:
            return []
        found = (
            follower.outage,
            follower.write_problem,
            _recount_problem(follower.state.placements),
            follower.state.sales.problem(wall_clock()),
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
            storing.save(Writer.empty(settings.model), self.folder, over="")
        with ExitStack() as stack:
            log = stack.enter_context(settings.log_store.open(self.folder, write=True))
            if self._leads:
                self._mark_store(log)
            remove_leftovers(self.folder)
            state, copies = self._upkeep.open(log)
            self._upkeep.keep_files(copies)
            load_pairing()
            if not settings.force:
                check_retention(state.writer, self._upkeep.retention)
            if self._leads:
                stores.note_retention(self.folder, self._upkeep.retention)
            self._growth.measure(log, state.unsaved)
            stack.pop_all()
        return Follower(self.folder, log, state)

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
            has_erased = state.has_unsaved_erasure or previous_holds(
                self.folder, state.idle_erasures
            )
            if self._leads and (is_remote or has_erased) and state.unsaved:
                is_whole = await self._upkeep.snapshot(may_train=False)
            is_whole &= self._leads and is_remote
            if is_whole and stores.try_lock(self._lock, fcntl.LOCK_EX):  # it is the last replica
                with suppress(OSError):
                    (self.folder / stores.REDIS_NOTE).write_text(stores.STOPPED)
            self._upkeep.keep_files(ExitStack())
        if self._leads:
            self._lock.close()
        self._owned.close()
