import pytest

from nextclick.data.units import MINUTE
from nextclick.serving.metrics import Metrics, merged, summed
from nextclick.serving.sessions import LastLists, OpenSessions


def test_workers_counts_add_up_and_latencies_are_true():
    first, second = Metrics(), Metrics()
    for n in range(98):
        (first, second)[n % 2].observe("GET /", 200, 0.0123, True)
    second.observe("GET /", 200, 1.85, True)
    for metrics in (first, second):
        metrics.observe("GET /", 422, 9, True)
        metrics.refused("GET /", 422, "why")
    both = merged([first, second])
    total = summed(both.recent())
    assert (total.requests, total.errors) == (101, {("GET /", 422, "why"): 2})
    assert total.milliseconds(0.5) == pytest.approx(12.3, rel=0.05)
    assert total.milliseconds(0.99) == pytest.approx(1850, rel=0.05)
    assert both.routes["GET /"].statuses == {200: 99, 422: 2}
    assert first.routes["GET /"].statuses == {200: 49, 422: 1}


def test_sessions_close_after_half_an_hour_without_a_click():
    sessions, start = OpenSessions(2), 10**6 * MINUTE
    assert sessions.admit([1, 2, 2], start)
    assert sessions.admit([1], start + 20 * MINUTE)
    assert not sessions.admit([3], start + 29 * MINUTE)
    assert sessions.admit([3], start + 32 * MINUTE)
    sessions.close_idle(start + 52 * MINUTE, 100)
    assert len(sessions) == 1


def test_a_view_is_a_hit_in_any_list_since_the_last_one():
    lists = LastLists()
    for placement, items in (("", [7]), ("", ["b"]), ("side", ["c"])):
        lists.add(1, placement, items)
    assert lists.take_hits(1, "7") == {"": True, "side": False}
    assert lists.take_hits(1, "7") == {}


def test_a_hit_needs_the_whole_id():
    lists, ids = LastLists(), ["a,b", 'c"', "d\ne", "f\\", "é", 2**63, -1]
    for item in [*ids, str(2**63), "a", "c", "d", "f", "e", 1]:
        lists.add(1, "", ids)
        assert lists.take_hits(1, item) == {"": str(item) in map(str, ids)}


def test_the_latest_lists_are_kept_when_a_session_gets_many():
    lists = LastLists()
    for number in range(100):
        lists.add(-5, f"list-{number}", [f"item-{number}-{place}" for place in range(60)])
    hits = lists.take_hits(-5, "item-99-49")
    assert hits.pop("list-99") and "list-98" in hits and not any(hits.values())
