"""Rebuilding a model that nobody is querying, in little more memory than the new one takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextclick.data.events import Events
from nextclick.index.retention import Retention
from nextclick.runtime.writer import Writer
from nextclick.storage.spill import spilling


@contextmanager
def compacted(
    writer: Writer, folder: Path, retention: Retention, retrain: bool = False
) -> Iterator[Events]:
    """Rebuild with what retention keeps, and yield those events, which are in files meanwhile."""
    with spilling(folder) as empty:
        events, writer.retention = writer.index.to_events(empty), retention
        if not writer.index.total("pruned_sessions"):  # Spark's counts go with the old index
            writer.retention, kept = Retention(), retention.rows_kept(events, writer.index.clock)
            events = events if kept is None else events.keep(kept)
            writer.rebuild(events.take(slice(0)))  # frees the old index before the new one is made
        writer.rebuild(events, retrain=retrain, threads=1)
        yield events
