"""A second process that compiles what this one will need later. Numba uses one core for each."""

import atexit
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_planned: list[list[str]] = []
_planning = threading.Lock()


@contextmanager
def if_compiling_run(module: str, *arguments: str) -> Iterator[None]:
    """Run a module beside the block, from the moment that the block has to compile a kernel.

    Of nested blocks, only the outermost counts.
    """
    with ExitStack() as stack:
        if _planning.acquire(blocking=False):
            stack.callback(_planning.release)
            stack.callback(_planned.clear)
            _planned.append([sys.executable, "-P", "-m", module, *arguments])
        yield


def start_planned() -> None:
    """It ends with this process. Should it fail, this one compiles for itself."""
    with suppress(IndexError, OSError):
        nowhere = subprocess.DEVNULL
        child = subprocess.Popen(_planned.pop(), stdin=nowhere, stdout=nowhere, stderr=nowhere)
        threading.Thread(target=child.wait, daemon=True).start()
        atexit.register(child.kill)
