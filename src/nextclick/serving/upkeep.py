"""What a service does beside its requests: taking up the folder's model, and saving snapshots."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec

from nextclick.errors import InputError
from nextclick.folder.bases import previous_holds
from nextclick.folder.opening import open_state
from nextclick.folder.state import State
from nextclick.index.retention import Retention
from nextclick.progress import notes
from nextclick.runtime.compiling import compiling_ahead
from nextclick.serving.children import start_child
from nextclick.serving.follower import Follower
from nextclick.serving.settings import Settings
from nextclick.serving.snapshot import Order, Outcome, is_due_for_training, retention_of
from nextclick.storage.log import Log
from nextclick.storage.mapping import Copies
from nextclick.storage.model_files import manifest_of, stamp_of
from nextclick.storage.records import UnavailableError

_TICK = 0.25  # seconds between looks at whether anything is due
_AFTER_FAILURE = 5.0
_LEAST_BACKLOG = 30_000  # records, or a quarter of the model: a snapshot comes before it fills


def _take_over(state: State, follower: Follower) -> None:
    """The last step before a swap. It fails if the log lacks what the present model holds."""
    old, log = follower.state, follower.log
    state.catch_up(log)
    pages = log.pages(old.cursor, state.cursor)
    old.recent.add(old.cursor, [record for page in pages for record in page.records])
    state.recent = old.recent


class Upkeep:
    """`scratch` is a folder that the workers of one service share. Only one saves snapshots."""

    def __init__(self, folder: Path, settings: Settings, scratch: Path, saves: bool) -> None:
        self._folder, self._settings, self._scratch, self._saves = folder, settings, scratch, saves
        self.retention = Retention(settings.retain_days, settings.retain_clicks)
        self._copies = ExitStack()
        self._periodic_at, self._swapping = time.monotonic(), asyncio.Lock()
        self.problems: dict[object, str] = {}  # by job
        self._has_new_base = True

    def open(self, log: Log) -> tuple[State, ExitStack]:
        """The folder's model and placements at the end of the log, warm, and their files."""
        with ExitStack() as files:
            copies = files.enter_context(closing(Copies(self._scratch)))
            state = open_state(self._folder, log, mend=True, copies=copies)
            state.writer.retention = retention_of(state, self.retention)
            models = list(state.placements.models())
            with compiling_ahead([state.writer.searcher.model, *reversed(models)]):
                state.writer.warm_up()
                for model in models:
                    with suppress(InputError):
                        state.writer.searcher_for(model)
            state.catch_up(log)
            return state, files.pop_all()

    def keep_files(self, copies: ExitStack) -> None:
        self._copies, old = copies, self._copies
        old.close()

    def _open_anew(self) -> tuple[State, ExitStack]:
        with self._settings.log_store.open(self._folder, write=True) as log:
            return self.open(log)

    async def _take_up(self, follower: Follower) -> None:
        await follower.flush()  # the present model comes first in mending a log
        state, files = await asyncio.to_thread(self._open_anew)
        is_new = state.base != follower.state.base
        with files:
            async with follower.lock:
                await follower.in_thread(_take_over, state, follower)
                retired = [follower.state]
                follower.state = state
            await asyncio.to_thread(self.keep_files, files.pop_all())
        await asyncio.to_thread(retired.clear)  # freeing a large model takes a while
        self._has_new_base |= is_new
        if self._saves:
            clicks = f"{state.writer.index.total('held_clicks'):,}"
            notes.info(
                "Swapped in %s: %s clicks.", "a new base" if is_new else "a snapshot", clicks
            )

    def counts(self) -> list[int]:
        """The snapshots that were saved, and those that failed."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self._scratch / "snapshots").read_bytes(), type=list[int])
        return [0, 0]

    async def snapshot(self, may_train: bool) -> bool:
        """Returns whether the folder's snapshot now holds all that the log held."""
        started, store = time.monotonic(), self._settings.log_store
        order = Order(str(self._folder), str(self._scratch), store, self.retention, may_train)
        child = await asyncio.to_thread(start_child, "nextclick.serving.snapshot", order)
        assert child.stdin is not None and child.stdout is not None
        with (
            child.stdout as output,
            child.stdin,
        ):  # closing it ends the child, if this task is cancelled
            reply, status = await asyncio.to_thread(lambda: (output.read(), child.wait()))
        outcome = Outcome() if status else msgspec.json.decode(reply, type=Outcome)
        saved, failed = self.counts()
        with suppress(OSError):
            counts = saved + outcome.saved, failed + bool(status)
            (pending := self._scratch / "pending").write_bytes(msgspec.json.encode(counts))
            pending.replace(self._scratch / "snapshots")
        if status < 0:
            notes.error("No snapshot was saved: signal %d ended it. Is memory short?", -status)
        if outcome.saved:
            trained = ", with a newly trained ranker" * outcome.trained
            notes.info("Saved a snapshot in %.1f s%s.", time.monotonic() - started, trained)
        if outcome.dropped or outcome.trimmed:
            dropped, trimmed = f"{outcome.dropped:,}", f"{outcome.trimmed:,}"
            notes.info(
                "Retention dropped %s clicks from the model, %s from the log.", dropped, trimmed
            )
        return status == 0

    async def _save_if_due(self, follower: Follower) -> None:
        if follower.outage or stamp_of(self._folder) != (state := follower.state).stamp:
            return
        is_late = time.monotonic() - self._periodic_at > self._settings.snapshot_seconds
        held = state.writer.index.total("held_clicks")
        is_periodic = state.unsaved > max(_LEAST_BACKLOG, held // 4)
        is_periodic |= is_late and (state.unsaved > 0 or is_due_for_training(state))
        if state.idle_erasures:
            erasures, state.idle_erasures = state.idle_erasures, []
            if await asyncio.to_thread(previous_holds, self._folder, erasures):
                state.is_urgent = state.has_unsaved_erasure = True
        is_retaining = state.writer.retention != Retention()
        is_urgent = state.is_urgent or (self._has_new_base and is_retaining)
        if not (is_periodic or is_urgent):
            return
        state.is_urgent = self._has_new_base = False
        if not await self.snapshot(may_train=is_periodic):
            state.is_urgent |= is_urgent
            raise InputError("the last snapshot failed")
        self._periodic_at = time.monotonic() if is_periodic else self._periodic_at

    async def _follow_folder(self, follower: Follower) -> None:
        async with self._swapping:
            if not (stamp := stamp_of(self._folder)):
                raise InputError("the folder has no model; fit one into it, or restore it")
            if stamp != follower.state.stamp:
                await self._take_up(follower)

    async def take_up_base(self, follower: Follower) -> None:
        """If a refit or a rollback has just ended, serve its base before going on."""
        manifest = manifest_of(self._folder)
        if manifest and manifest.base and manifest.base != follower.state.base:
            with suppress(InputError):
                await self._follow_folder(follower)

    async def _repeat(
        self, work: Callable[[Follower], Awaitable[None]], follower: Follower
    ) -> None:
        while True:
            await asyncio.sleep(_TICK)
            try:
                await work(follower)
                self.problems.pop(work, None)
            except Exception as error:
                is_ours = isinstance(error, InputError | UnavailableError | OSError)
                cause = str(error) if is_ours else f"an internal error ({type(error).__name__})"
                if cause != self.problems.get(work):
                    notes.error("Upkeep failed, and the present model serves on: %s", cause)
                self.problems[work], stamp, since = cause, stamp_of(self._folder), time.monotonic()
                while time.monotonic() - since < _AFTER_FAILURE and stamp_of(self._folder) == stamp:
                    await asyncio.sleep(_TICK)

    async def run(self, follower: Follower) -> None:
        jobs = [self._follow_folder, self._save_if_due] if self._saves else [self._follow_folder]
        await asyncio.gather(*(self._repeat(job, follower) for job in jobs))
