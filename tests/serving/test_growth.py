from contextlib import closing

from nextclick.serving.growth import Growth
from nextclick.serving.settings import Settings
from nextclick.storage.sqlite import SqliteLog


def test_a_snapshot_that_is_being_written_does_not_count_as_growth(quick_folder):
    folder = quick_folder
    saved = sum(path.stat().st_size for path in folder.glob("*.npy"))
    growth = Growth(folder, Settings(max_memory_mb=1))
    (folder / f"nextclick-{'0' * 16}.postings.npy").write_bytes(bytes(1_000_000))
    with closing(SqliteLog(folder, write=True)) as log:
        growth.measure(log, unsaved=0)
    assert growth.figures()["memory_needed_bytes"][1] == 4 * saved
    assert (growth.refusal, growth.warnings) == ("", [])
