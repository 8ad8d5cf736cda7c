"""Quick work runs on the event loop, and all other work in a thread."""

import asyncio
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

from nextclick.threads import BusyError, without_waiting

Result = TypeVar("Result")


async def scheduled(work: Callable[[], Result], is_quick: bool = True) -> Result:
    """Try quick work at once. If it turns out to be slow, or would wait, a thread does it."""
    if is_quick:
        try:
            return without_waiting(work)
        except BusyError:
            pass
    return await asyncio.to_thread(work)


def _settle(done: asyncio.Future[Any], result: Any, error: BaseException | None) -> None:
    if done.cancelled():
        return
    if error is None:
        done.set_result(result)
    else:
        done.set_exception(error)


class SerialThread:
    """Does work for the event loop, in order. An executor's handover costs as much as a request."""

    def __init__(self) -> None:
        self._jobs = SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """The work is done even if the future is cancelled."""
        done = asyncio.get_running_loop().create_future()
        self._jobs.put((work, done))
        return done

    def _serve(self) -> None:
        for work, done in iter(self._jobs.get, None):
            on_loop = done.get_loop().call_soon_threadsafe
            try:
                on_loop(_settle, done, work(), None)
            except BaseException as error:
                on_loop(_settle, done, None, error)
            del work, done  # which may hold a whole model

    def close(self) -> None:
        """Wait for the work in hand."""
        self._jobs.put(None)
        self._thread.join()
