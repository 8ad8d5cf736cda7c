"""What the figures were measured on."""

import platform
import re
from pathlib import Path

import numba

from nextclick.serving.growth import machine_memory
from nextclick.threads import thread_count
from speed.bench import Bench
from speed.figures import Table


def measure(bench: Bench) -> list[Table]:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = {
        "Processor": named[1] if named else platform.machine(),
        "Cores": str(thread_count(None)),
        "Memory": f"{machine_memory() / 2**30:.0f} GB",
        "Python": platform.python_version(),
        "Numba": numba.__version__,
    }
    return [[list(facts), list(facts.values())]]
