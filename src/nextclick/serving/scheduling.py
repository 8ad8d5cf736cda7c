"""Quick work runs on the event loop, and all other work in a thread."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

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
