"""How fast a service grows, and how near it is to what its disk, memory and Redis can hold."""

import os
import shutil
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nextclick.progress import notes
from nextclick.serving.settings import Settings
from nextclick.storage import sqlite
from nextclick.storage.log import Log
from nextclick.storage.model_files import PREVIOUS, stamp_of

MB = 1_000_000
WARNING_SHARE = 0.8
_SPARE_DISK = 64 * MB
_COPIES_ON_DISK = 3  # that a snapshot may add: its own, the service's, and the previous base's
_COPIES_IN_MEMORY = 4  # of the saved files, at a snapshot; a model in use is larger than they are
_BYTES_PER_RECORD = 24  # in the saved files
_SAMPLE_SECONDS, _DAY = 60, 86_400
_LEAST_SECONDS = 6 * 3600  # growth is spread over at least this long, so a start raises no alarm
_CGROUP_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
_REMEDIES = {
    "disk": "make room, raise --max-disk-mb",
    "memory": "add memory, raise --max-memory-mb",
    "redis": "raise Redis's maxmemory",
}


class Use(NamedTuple):
    used: int  # bytes
    limit: int


def machine_memory() -> int:
    """In a container, what it may use."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def _bytes_in(folder: Path, pattern: str) -> int:
    total = 0
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def _model_bytes(folder: Path) -> int:
    """Without the files of a snapshot that is being written."""
    return _bytes_in(folder, f"{stamp_of(folder)}.*.npy")


class Growth:
    """`refusal` says why writes must stop, and `warnings` what will soon stop them."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings, self._memory = folder, settings, machine_memory()
        self._uses: dict[str, Use] = {}
        self._samples: deque[tuple[float, dict[str, Use]]] = deque(maxlen=_DAY // _SAMPLE_SECONDS)
        self.refusal, self.warnings = "", list[str]()
        self._levels: dict[str, int] = {}
        self._log_bytes = 0

    def measure(self, log: Log, unsaved: int) -> None:
        folder, settings = self._folder, self._settings
        model = _model_bytes(folder) + unsaved * _BYTES_PER_RECORD
        self._log_bytes, store_limit = log.size()
        local = 0 if log.is_remote else self._log_bytes
        used = model + _model_bytes(folder / PREVIOUS) + local
        reusable = max(_bytes_in(folder, sqlite.FILE) - local, 0)  # pages that retention freed
        free = shutil.disk_usage(folder).free + reusable - _SPARE_DISK - _COPIES_ON_DISK * model
        disk = min(used + free, round((settings.max_disk_mb or 1e12) * MB))
        memory = round(settings.max_memory_mb * MB) if settings.max_memory_mb else self._memory
        uses = {"disk": Use(used, max(disk, 1)), "memory": Use(_COPIES_IN_MEMORY * model, memory)}
        if store_limit:  # the rest is for erasures, retention and the placements' figures
            uses["redis"] = Use(self._log_bytes, store_limit * 95 // 100)
        self._uses, now = uses, time.monotonic()
        if not self._samples or now - self._samples[-1][0] >= _SAMPLE_SECONDS:
            self._samples.append((now, uses))
        self._check_limits()

    def _check_limits(self) -> None:
        refusal, warnings = "", []
        for name, (used, limit) in self._uses.items():
            level = (used >= WARNING_SHARE * limit) + (used >= limit)
            text = (
                f"the service needs {used / MB:,.1f} MB of the {limit / MB:,.1f} MB of {name} that "
                f"it may use; {_REMEDIES[name]}, or set --retain-days or --retain-clicks"
            )
            if level != self._levels.get(name, 0):
                news = f"There is enough {name} again.", f"Nearly full: {text}."
                notes.warning("%s", (*news, f"Refusing writes, as {text}.")[level])
            self._levels[name], refusal = level, text if level == 2 else refusal
            warnings += [text] * bool(level)
        self.refusal, self.warnings = refusal, warnings

    def figures(self) -> dict[str, tuple[str, float]]:
        figures: dict[str, tuple[str, float]] = {"log_bytes": ("The log's size", self._log_bytes)}
        days_left = float("inf")
        for name, (used, limit) in self._uses.items():
            then, before = self._samples[0]
            days = max(time.monotonic() - then, _LEAST_SECONDS) / _DAY
            daily = (used - before.get(name, Use(used, 0)).used) / days
            if used >= limit:
                days_left = 0
            elif daily > 0:
                days_left = min(days_left, (limit - used) / daily)
            figures |= {
                f"{name}_needed_bytes": (f"The {name} that the service needs", used),
                f"{name}_limit_bytes": (f"The need of {name} at which writes are refused", limit),
                f"{name}_growth_bytes_per_day": ("Its growth, over up to a day", round(daily)),
            }
        meaning = "Days until writes are refused, at the present growth, up to ten years"
        return figures | {"days_until_full": (meaning, round(min(days_left, 3650), 2))}
