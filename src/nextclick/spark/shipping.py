"""Sending a model to each executor once."""

import atexit
import functools
import secrets
import shutil
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyspark import SparkFiles

from nextclick.runtime import storing
from nextclick.runtime.searcher import Searcher
from nextclick.runtime.writer import Writer


def ship(spark: Any, save: Callable[[Path], object]) -> str:
    """Send the model that `save` writes to a folder. Returns the name to find it under."""
    scratch = Path(tempfile.mkdtemp(prefix="nextclick-"))
    # Executors fetch it when they need it, so it stays until this process ends.
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    folder = scratch / f"nextclick-{secrets.token_hex(8)}"
    save(folder)
    archive = folder.with_suffix(".tar")
    with tarfile.open(archive, "w") as packed:
        for file in folder.iterdir():
            packed.add(file, file.name)
    shutil.rmtree(folder)
    spark.sparkContext.addArchive(str(archive))
    return archive.name


@functools.lru_cache(2)
def _loaded(name: str) -> Writer:
    """A machine's workers map the same files, and each keeps the model between tasks."""
    return storing.load(Path(SparkFiles.get(name)))


def shipped(name: str, model: str | None = None) -> Searcher:
    """The searcher for a list's `model` option."""
    return _loaded(name).searcher_for(model)
