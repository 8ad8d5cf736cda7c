"""What both stores must do alike, and what each must not leave behind."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from traces import files_with, in_redis

from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.storage import sqlite_turns
from nextclick.storage.log import START, DivergedError
from nextclick.storage.records import (
    BulkChange,
    Erasure,
    Impression,
    ImpressionBatch,
    ItemChange,
    SignIn,
    encode,
)
from nextclick.storage.redis import RedisLog
from nextclick.storage.sqlite import FILE, SqliteLog
from nextclick.threads import BusyError, without_waiting

EVENTS, FACTS = "{nextclick}:events", "{nextclick}:log"


def entries(log):
    return [pair for page in log.pages() for pair in zip(page.positions, page.records, strict=True)]


def visits(count):
    """Every tenth is private, so that each lies among others."""
    names = [f"{'other' if number % 10 else 'private'}-{number}" for number in range(count)]
    return [Event(f"{name}-s", "a", 1, f"{name}-e", visitor_id=name) for name in names]


@pytest.fixture(params=["SQLite", "Redis"])
def log(request, tmp_path):
    if request.param == "Redis":
        opened = RedisLog(request.getfixturevalue("store").url, "nextclick")
    else:
        opened = SqliteLog(tmp_path, write=True)
    with opened:
        yield opened


@pytest.fixture
def holds(log, request, tmp_path):
    """Whether the store has a text anywhere: in its files, or in Redis's memory."""

    def holds(text):
        if log.is_remote:
            return in_redis(text, request.getfixturevalue("store").client)
        return files_with([text], tmp_path)

    return holds


def test_an_erased_id_is_nowhere(log, holds):
    log.append(events := visits(200))
    assert holds("private")
    log.append([Erasure(event.visitor, 5, by_visitor=True) for event in events[::10]])
    assert not holds("private")
    kept = [record for _, record in entries(log) if isinstance(record, Event)]
    assert kept == [event for event in events if "other" in event.id]


def test_an_id_that_retention_dropped_is_nowhere(log, holds):
    log.append(visits(200))
    log.delete(entries(log)[::10])
    log.tidy()
    assert holds("other") and not holds("private")


def test_records_of_any_kind_and_size_can_be_deleted(log, holds):
    impression = Impression("gone", 1, 2, 3)
    gone = [
        ItemChange("gone", {"price": 1}, 1),
        BulkChange(bytes(range(256)) * 20_000, 2),
        ImpressionBatch([impression] * 5000, 3),
        *[SignIn(1, 2, 3, 4)] * 9000,
        Erasure(7, 8),
    ]
    kept = Event("s", "a", 1, "1")
    end = log.append([kept, *gone]).end
    assert [record for _, record in entries(log)] == [kept, *gone]
    doomed = entries(log)[1:]
    for _ in range(2):  # replicas may both do it
        log.delete(doomed)
    log.tidy()
    assert entries(log) == [(1, kept)] and not holds("gone")
    appended = log.append([kept, Event("s", "b", 2)], end)
    assert appended.fresh == [False, True] and appended.end.position > end.position


def test_a_visitor_is_erased_from_a_session_that_retention_cut(log):
    log.append([Event("s", item, 1, visitor_id="v") for item in "ab"])
    log.delete(entries(log)[:1])
    log.append([Erasure(id_key("v"), 5, by_visitor=True)])
    assert not any(isinstance(record, Event) for _, record in entries(log))


def test_no_checkpoint_begins_during_a_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_turns, "_WAIT_SECONDS", 0.01)
    with SqliteLog(tmp_path, write=True) as one, SqliteLog(tmp_path, write=True) as other:
        end, size = one.append(visits(500)).end, (tmp_path / FILE).stat().st_size
        commit = one.prepare([Event("s", "a", 1)], end)
        other.tidy()
        assert (tmp_path / FILE).stat().st_size == size
        commit()
        other.tidy()
        assert (tmp_path / FILE).stat().st_size > size


def test_no_commit_begins_during_a_checkpoint(tmp_path):
    """A commit this large is followed by SQLite's own checkpoint."""
    with SqliteLog(tmp_path, write=True) as one, SqliteLog(tmp_path, write=True) as other:
        large, commit = one.prepare([BulkChange(bytes(15_000_000), 1)], START), None
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(large)
            while commit is None:
                with suppress(BusyError):
                    commit = without_waiting(lambda: other.prepare([Event("s", "a", 1)], START))
            size = (tmp_path / FILE).stat().st_size
            commit()
        assert size > 20_000_000 and done.result().fresh == [True]


def test_an_empty_file_is_an_empty_log_until_it_is_written(tmp_path):
    (tmp_path / FILE).touch()
    with SqliteLog(tmp_path) as log:
        assert (entries(log), log.histories()) == ([], {})
    with SqliteLog(tmp_path, write=True), closing(sqlite3.connect(tmp_path / FILE)) as database:
        assert database.execute("PRAGMA user_version").fetchall() == [(3,)]


def test_a_trimmed_stream_of_version_1_keeps_what_was_spared(store):
    for command in json.loads((Path(__file__).parent / "version_1/redis.json").read_text()):
        store.client.execute_command(*command)
    with RedisLog(store.url, "nextclick") as log:
        expected = entries(log)[2:]
        store.client.xdel(EVENTS, "1-0", "2-0", "5-0")  # as its retention did, up to position 5
        store.client.zremrangebyscore("{nextclick}:erased", 0, 5)
        store.client.hset(FACTS, "trimmed", 5)
        assert entries(log) == expected and expected[0][0] == 5
        log.append([event := Event("new", "a", 1)])
        assert entries(log) == [*expected, (17, event)]
    assert not store.client.exists("{nextclick}:erased", "{nextclick}:lasting")


def long_stream(store):
    """As version 2 left it, after erasures."""
    events, pipeline = dict(enumerate(visits(5000), 1)), store.client.pipeline()
    for position, event in events.items():
        pipeline.xadd(EVENTS, {"event": encode(event)}, f"{position}-0")
    pipeline.xdel(EVENTS, *[f"{position}-0" for position in list(events)[::10]])
    pipeline.hset(FACTS, mapping={"identity": "old", "last": 5000, "length": 4500}).execute()
    return [(position, event) for position, event in events.items() if "other" in event.id]


def test_a_stream_is_rewritten_without_what_was_erased_even_in_a_full_redis(store):
    expected = long_stream(store)
    with RedisLog(store.url, "nextclick") as log:
        assert entries(log) == expected and in_redis("private", store.client)
        end = list(log.pages())[-1].end
        assert log._mend(log._keys, [0, "unused"]) is None  # a migration that was cut short
        assert entries(log) == expected
        store.client.config_set("maxmemory", 1)
        log.append([erasure := Erasure(7, 8)], end)
        store.client.config_set("maxmemory", 0)
        assert entries(log) == [*expected, (5001, erasure)] and not in_redis(
            "private", store.client
        )


def test_a_gap_in_a_stream_outlives_its_rewriting(store):
    long_stream(store)
    store.client.xdel(EVENTS, "2-0")
    with RedisLog(store.url, "nextclick") as log:
        for step in (log.read, lambda after: log.append([], after), log.read):
            with pytest.raises(DivergedError, match="are missing"):
                step(START)


def test_the_events_of_a_visitors_sessions_are_found_without_the_others(log):
    guest, named = Event("s", "a", 1), Event("s", "b", 2, "e", visitor_id="ann")
    end = log.append([*visits(20), guest, Impression("l", id_key("s"), 0, 1), named]).end
    log.append([later := Event(None, "c", 3, visitor_id="ann"), other := Event("t", "d", 4)])
    assert log.events_of([id_key("ann")]) == [guest, named, later]
    assert log.events_of([id_key("ann")], until=end) == [guest, named]
    assert log.events_of([], [id_key("t"), id_key("unknown")]) == [other]
