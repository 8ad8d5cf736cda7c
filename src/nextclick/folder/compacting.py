"""Rebuilding a model that nobody is querying, in little more memory than the new one takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextclick.data.events import Events
from nextclick.index.retention import Retention
from nextclick.runtime.writer import Writer
from nextclick.storage.spill import spilling


def _replace_index(writer: Writer, events: Events, retrain: bool) -> None:
    """The old index goes before the new one is made.

    Training comes first, as the old index shares most of its pages with the service.
    """
    model, trained = writer.searcher.model, writer.searcher.trained
    if retrain:
        trained = model.train(events, writer.index, writer.catalogue, threads=1)
    writer.rebuild(events.take(slice(0)))  # it also drops what was learned of each item
    writer.rebuild(events)
    writer.searcher = writer.searcher.with_model(model, trained)


@contextmanager
def compacted(
    writer: Writer, folder: Path, retention: Retention, retrain: bool = False
) -> Iterator[Events]:
    """Rebuild with what retention keeps, and yield those events, which are in files meanwhile."""
    with spilling(folder) as empty:
        events = writer.index.to_events(empty)
        if writer.index.total("pruned_sessions"):  # Spark's counts would go with the old index
            writer.retention = retention
            writer.rebuild(events, retrain=retrain, threads=1)
        else:
            writer.retention, kept = Retention(), retention.rows_kept(events, writer.index.clock)
            events = events if kept is None else events.keep(kept)
            _replace_index(writer, events, retrain)
        yield events
