"""What processes take of the machine's memory, in bytes, as Linux counts it."""

from contextlib import suppress
from pathlib import Path


def _sum_of(path: str, *names: str) -> int:
    text = Path(path).read_text()
    return 1024 * sum(int(text.partition(f"\n{name}:")[2].split()[0]) for name in names)


def own_peak() -> int:
    return _sum_of("/proc/self/status", "VmHWM")


def resident(pid: int) -> int:
    return _sum_of(f"/proc/{pid}/status", "VmRSS")


def _unshared(pid: int) -> int:
    return _sum_of(f"/proc/{pid}/smaps_rollup", "Private_Clean", "Private_Dirty")


def with_children(pid: int) -> int:
    """A page that they share counts once.

    Only the children's pages are walked, as a walk stalls a process that is allocating.
    """
    total = resident(pid)
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError, IndexError):  # the thread or its child has just ended
            total += sum(_unshared(int(child)) for child in children.read_text().split())
    return total
