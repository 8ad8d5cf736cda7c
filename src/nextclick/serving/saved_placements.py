"""The placements as they were saved, plus what the log has added since."""

from pathlib import Path

from nextclick.data.timestamps import wall_clock
from nextclick.errors import DamagedError, InputError
from nextclick.placements import Placements
from nextclick.storage.log import START, Cursor, Log
from nextclick.storage.results import Results, columns_of, write_results


def placements_at(saved: Results, log: Log, until: Cursor) -> Placements:
    """`until` must have been reached after `saved` was read."""
    try:
        placements = Placements.from_arrays(saved.arrays)
    except DamagedError as error:
        raise InputError(f"the folder is damaged: {error}; run `nextclick restore`") from None
    if log.holds(saved.cursor):
        for records in log.between(saved.cursor, until):
            placements.apply(records)
    else:  # positions have changed, so only times can tell what is new
        for records in log.between(START, until):
            placements.apply(record for record in records if record.time > saved.time)
    return placements


def save_placements(
    placements: Placements, folder: Path, log: Log, cursor: Cursor, time: int = 0, swept: int = 0
) -> None:
    results = Results(cursor, time or wall_clock(), swept, columns_of(placements.to_arrays()))
    write_results(folder, results, log if results.columns or log.shared_results() else None)
