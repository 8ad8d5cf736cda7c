import numpy as np
import pytest

from nextclick.folder.links import LINK, Links


@pytest.mark.parametrize(("held", "kept"), [([], [5]), ([9, -3, 2, 9], [-3, 5, 9]), ([1], [1, 5])])
def test_a_link_lasts_while_it_is_recent_or_its_session_is_held(held, kept):
    times = {-3: 0, 1: 99, 5: 100, 9: 0}
    links = Links(np.array([(key, 7, 0, time, False) for key, time in times.items()], LINK))
    left = links.of_sessions(np.array(held, np.int64), since=100)
    assert left.to_array()["session"].tolist() == kept
