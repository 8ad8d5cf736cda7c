"""Programs that tests run."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

NEXTCLICK = [sys.executable, "-m", "nextclick"]


def need(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop(f"{names[0]} is not installed")


def unchecked(**variables):
    """An environment in which kernels check no bounds, as for users."""
    return os.environ | {"NUMBA_BOUNDSCHECK": "0"} | variables


def run(*arguments, **options):
    command = [*NEXTCLICK, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def run_on_a_loop(coroutine):
    """In a thread, as Playwright keeps a loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result
