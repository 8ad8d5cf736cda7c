"""Keeping the served model at the end of the log, and writing to the log in group commits."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from nextclick.data.events import Event
from nextclick.folder.erasing import reach
from nextclick.folder.recovery import recover
from nextclick.folder.state import State
from nextclick.progress import notes
from nextclick.serving.scheduling import SerialThread
from nextclick.storage.log import Appended, Cursor, DivergedError, Log, Page, UnreachableError
from nextclick.storage.model_files import stamp_of
from nextclick.storage.records import Erasure, Impression, Record, UnavailableError
from nextclick.threads import BusyError, without_waiting

Result = TypeVar("Result")
_Stepped: TypeAlias = tuple[list[bool], Counter[int]]  # as `Appended.fresh` and `State.apply` give

NEW, REPEATED, IGNORED = 1, 0, -1  # what becomes of a record

_QUICK_RECORDS = 512
# Turns of the event loop, from one commit's end until its clients' next requests have been read.
_JOIN_TURNS, _JOIN_SECONDS = 12, 0.005
_LATER_SECONDS = 0.02  # records that nobody waits for may wait this long for a commit to join
_REMOTE_PATIENCE, _LOCAL_PATIENCE = 0.25, 2.0  # seconds that a query waits for a busy store
_SETTLE_SECONDS = 0.2  # for a command that is still removing or copying the folder's files


def _outcome(record: Record, state: State) -> int:
    """As far as it is known before the store has looked for a repeated id."""
    if type(record) is not Event:
        return NEW
    if state.ignores(record):
        return IGNORED
    return NEW if state.writer.orders.first_time(record) is None else REPEATED


async def _let_others_join() -> None:
    """A commit costs as much as five requests, so those that are on their way get to share it."""
    deadline = time.monotonic() + _JOIN_SECONDS
    for _ in range(_JOIN_TURNS):
        await asyncio.sleep(0)
        if time.monotonic() > deadline:
            break


class Follower:
    """It runs on the event loop. Requests that arrive during one commit share the next."""

    def __init__(self, folder: Path, log: Log, state: State) -> None:
        self.log, self.state, self._folder = log, state, folder
        self.lock = asyncio.Lock()  # its holder may use the log, and change the state
        self.outage = self.write_problem = ""  # why the log cannot be followed, or written
        self.failures = self.recoveries = 0
        self._thread = SerialThread()
        self._records: list[Record] = []
        self._waiting: list[tuple[int, int, asyncio.Future[list[int]]]] = []  # parts of those
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._busy_since = 0.0

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """Asking for it takes a system call. A follower may be made in another thread."""
        return asyncio.get_running_loop()

    def in_thread(self, work: Callable[..., Result], *arguments: Any) -> asyncio.Future[Result]:
        return self._thread.submit(partial(work, *arguments))

    async def wait_for(self, work: Callable[..., None], *arguments: Any) -> None:
        """Use the log in between commits."""
        async with self.lock:
            self._busy_since = time.monotonic()
            try:
                await self.in_thread(work, *arguments)
            finally:
                self._busy_since = 0.0

    def append(self, records: Sequence[Record]) -> asyncio.Future[list[int]]:
        """Gives each record's outcome, once it is durable and the model has reached it.

        That is NEW, REPEATED for an event or an order that is known, or IGNORED. An erasure's is
        the number of clicks that it removed.
        """
        done: asyncio.Future[list[int]] = self._loop.create_future()
        start = len(self._records)
        self._records += records
        self._waiting.append((start, len(self._records), done))
        if self._task is None:
            self._task = asyncio.create_task(self._run())
        return done

    def append_later(self, impression: Impression) -> None:
        self._records.append(impression)
        if self._timer is None:
            self._timer = self._loop.call_later(_LATER_SECONDS, self._wake)

    def _wake(self) -> None:
        self._timer = None
        if self._records and self._task is None:
            self._task = asyncio.create_task(self._run())

    async def flush(self) -> None:
        """Write what is waiting, and take in what other processes have written."""
        with suppress(UnavailableError):
            await self.append([])

    async def refresh(self, always: bool = False) -> None:
        """`flush` if others may have written, unless the store keeps a query waiting."""
        if self.outage or (not always and self.log.is_at(self.state.cursor)):
            return
        patience = _REMOTE_PATIENCE if self.log.is_remote else _LOCAL_PATIENCE
        waited = time.monotonic() - self._busy_since if self._busy_since else 0
        if waited < patience:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience - waited):
                    await self.flush()

    async def _run(self) -> None:
        while self._waiting or self._records:
            if self._records:
                await _let_others_join()
            async with self.lock:
                records, waiting = self._records, self._waiting
                self._records, self._waiting = [], []
                outcomes, failure, self._busy_since = list[int](), "", time.monotonic()
                try:
                    outcomes = await self._commit(records)
                except Exception as error:
                    failure = self._note_failure(error, bool(records))
                self._busy_since = 0.0
            for start, end, done in waiting:
                if done.done():
                    continue
                if failure:
                    done.set_exception(UnavailableError(failure))
                else:
                    done.set_result(outcomes[start:end])
            if not self._waiting and self._timer is not None:
                break
        self._task = None

    def _note_failure(self, error: Exception, was_writing: bool) -> str:
        cause = str(error)
        if isinstance(error, OSError):
            cause = f"the folder cannot be used ({error.strerror})"
        elif not isinstance(error, UnavailableError):  # the model may now lack a part of the log
            cause, self.state.stamp = f"an internal error ({type(error).__name__})", ""
        if cause not in (self.outage, self.write_problem):
            notes.error("Refusing writes, as %s.", cause)
        if isinstance(error, UnreachableError) or not was_writing:
            self.outage = cause
        else:
            self.write_problem = cause
        self.failures += was_writing
        return f"the click log cannot be written: {cause}"

    async def _commit(self, records: list[Record]) -> list[int]:
        if self.outage:  # only a read may wait for a store that is away
            if records and self.log.is_remote:
                raise UnreachableError(self.outage)
            await self._with_recovery([])
            self.outage = ""
            notes.info("%s is usable again.", self.log.name)
        outcomes = [_outcome(record, self.state) for record in records]
        places = [place for place, outcome in enumerate(outcomes) if outcome != IGNORED]
        wanted = [records[place] for place in places]
        fresh, erased = await self._with_recovery(wanted)
        await self._erase_overtaken(wanted)
        if wanted and self.write_problem:
            self.write_problem = ""
            notes.info("Writing to %s again.", self.log.name)
        for place, record, is_fresh in zip(places, wanted, fresh, strict=True):
            if type(record) is Erasure:
                outcomes[place] = erased.pop(record.key, 0)
            elif not is_fresh:
                outcomes[place] = REPEATED
        return outcomes

    async def _erase_overtaken(self, records: list[Record]) -> None:
        """An erasure may have passed some events or lists on their way to the log."""
        erased, times = self.state.writer.statements.erased, dict[int, int]()
        for record in records if erased.count else ():
            if type(record) is Event or type(record) is Impression:
                erased_at = erased.time_for(record)
                if record.time <= erased_at and record.session:
                    times[record.session] = erased_at
        statements: list[Record] = []
        for session, erased_at in times.items():
            erasure = Erasure(session, erased_at)
            statements += await self.in_thread(reach, erasure, self.state, self.log)
        if statements:
            await self._with_recovery(statements)

    async def _with_recovery(self, records: list[Record]) -> _Stepped:
        try:
            return await self._step(records)
        except DivergedError:
            await self._recover()
            return await self._step(records)

    async def _recover(self) -> None:
        if not self.log.is_remote:
            await asyncio.sleep(_SETTLE_SECONDS)
            if not stamp_of(self._folder):
                raise UnavailableError("the folder was removed; fit a model into it, or restore it")
        await self.in_thread(recover, self.state, self.log)
        self.recoveries += 1

    def _commit_and_read(
        self, commit: Callable[[], Appended], after: Cursor
    ) -> tuple[Appended, Page | None]:
        appended = commit()
        try:
            return appended, None if appended.is_alone else self.log.read(after)
        except DivergedError as error:  # writing them again could count them twice
            raise UnavailableError(str(error)) from None

    async def _write(self, records: list[Record]) -> tuple[list[bool], Page]:
        """Gives which records were fresh, and the first page of all that the state now lacks."""
        log, after = self.log, self.state.cursor
        try:
            commit = without_waiting(partial(log.prepare, records, after))
        except BusyError:
            commit = partial(log.append, records, after)
        (fresh, end, _), page = await self.in_thread(self._commit_and_read, commit, after)
        return fresh, page or Page(list(compress(records, fresh)), [], end, True)

    async def _step(self, records: list[Record]) -> _Stepped:
        """Log the records, if there are any, and bring the state to the end of the log."""
        if records:
            fresh, page = await self._write(records)
        else:
            fresh, page = [], await self.in_thread(self.log.read, self.state.cursor)
        erased = await self._apply(page)
        while not page.is_last:
            page = await self.in_thread(self.log.read, page.end)
            erased.update(await self._apply(page))
        return fresh, erased

    async def _apply(self, page: Page) -> Counter[int]:
        apply = partial(self.state.apply, page.records, page.end)
        if len(page.records) <= _QUICK_RECORDS:
            with suppress(BusyError):
                return without_waiting(apply)
        return await self.in_thread(apply)

    async def close(self) -> None:
        if self._records:
            await self.flush()
        if self._task is not None:
            await self._task
        self._thread.close()
        self.log.close()
