"""A second process that compiles what this one will need later. Numba uses one core for each."""

import atexit
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_planned: list[list[str]] = []


@contextmanager
def if_compiling_run(module: str, *arguments: str) -> Iterator[None]:
    """Run a module beside the block, from the moment that the block has to compile a kernel."""
    _planned[:] = [[sys.executable, "-P", "-m", module, *arguments]]
    try:
        yield
    finally:
        _planned.clear()


def start_planned() -> None:
    """It ends with this process. Should it fail, this one compiles for itself."""
    with suppress(IndexError, OSError):
        nowhere = subprocess.DEVNULL
        child = subprocess.Popen(_planned.pop(), stdin=nowhere, stdout=nowhere, stderr=nowhere)
        atexit.register(child.wait)
        atexit.register(child.kill)
