"""What processes take of the machine's memory, in bytes, as Linux counts it."""

from contextlib import suppress
from pathlib import Path


def _field(path: str, name: str) -> int:
    return 1024 * int(Path(path).read_text().partition(f"\n{name}:")[2].split()[0])


def own_peak() -> int:
    return _field("/proc/self/status", "VmHWM")


def proportional(pid: int) -> int:
    """A page that several processes have mapped is divided among them."""
    return _field(f"/proc/{pid}/smaps_rollup", "Pss")


def with_children(pid: int) -> int:
    total = proportional(pid)
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError, IndexError):  # the thread or its child has just ended
            total += sum(with_children(int(child)) for child in children.read_text().split())
    return total
