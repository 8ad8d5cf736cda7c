from folders import write
from samples import L

import nextclick
from nextclick.data.events import Event
from nextclick.data.timestamps import wall_clock
from nextclick.folder.opening import open_state
from nextclick.storage.records import Impression, PlacementChange
from nextclick.storage.sqlite import SqliteLog


class CountingLog(SqliteLog):
    records_read = 0

    def read(self, after):
        page = super().read(after)
        self.records_read += len(page.records)
        return page


def test_a_log_that_began_after_the_fit_is_counted_as_it_is_learned(tmp_path):
    nextclick.fit(L, "cknn").save(tmp_path)
    write(tmp_path, PlacementChange("product", {}, wall_clock()))
    with SqliteLog(tmp_path) as log:
        (prefix,) = open_state(tmp_path, log).placements.running["product"].prefixes
    write(tmp_path, Impression(f"{prefix}1", 1, 0, wall_clock()), Event("s", "new", wall_clock()))
    with CountingLog(tmp_path) as log:
        state = open_state(tmp_path, log)
    assert log.records_read == 2 * 3  # once to see when it began
    assert state.has_figures and state.placements.visits.rows["lists"].tolist() == [1]
    assert state.writer.index.total("held_clicks") == len(L) + 1
