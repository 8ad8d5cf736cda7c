"""Logs and arrays of older format versions, read as present ones and rewritten at the first write.

| Version | SQLite                    | Redis                     | Arrays                      |
|---------|---------------------------|---------------------------|-----------------------------|
| 1       | One history; no visitors  | A stream, and sorted sets | A JSON catalogue; no clock  |
| 2       | The present tables        | A stream                  | The present ones            |
"""

import secrets
import sqlite3
from collections.abc import Mapping

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.change import PRESENT
from nextclick.catalogue.column import Column, Values
from nextclick.catalogue.stored import catalogue_arrays, reading_item_table
from nextclick.catalogue.values import Scalar, encode
from nextclick.data.id_texts import IdTexts
from nextclick.data.ids import Id
from nextclick.data.text_arrays import Dictionary, Texts
from nextclick.data.units import DAY
from nextclick.errors import InputError
from nextclick.index.clock import Clock
from nextclick.jit import Array
from nextclick.storage.index_arrays import index_from, json_array
from nextclick.storage.redis_scripts import CHECK_CURSOR, FACTS

_SQLITE_VERSION = 3
_HISTORY_OF_1 = "SELECT 1, identity, coalesce((SELECT seq FROM sqlite_sequence), 0) FROM main.log"
_ADD_VISITORS_AND_HISTORIES = [
    "ALTER TABLE events ADD COLUMN visitor INTEGER",
    "CREATE INDEX by_visitor ON events (visitor) WHERE visitor IS NOT NULL",
    "CREATE TABLE histories (number INTEGER PRIMARY KEY, name TEXT UNIQUE, last INTEGER NOT NULL)",
]
# By the version that a file has, where an empty one has 0.
_SQLITE_UPGRADES = {
    0: [
        "CREATE TABLE events"
        " (position INTEGER PRIMARY KEY, session INTEGER, click_id TEXT, event BLOB NOT NULL)",
        "CREATE UNIQUE INDEX by_session ON events (session, click_id) WHERE session IS NOT NULL",
        *_ADD_VISITORS_AND_HISTORIES,
    ],
    1: [*_ADD_VISITORS_AND_HISTORIES, f"INSERT INTO histories {_HISTORY_OF_1}", "DROP TABLE log"],
    2: [],
}
_SQLITE_HISTORIES = {0: "SELECT 0, '', 0 WHERE 0", 1: _HISTORY_OF_1}


def sqlite_version(database: sqlite3.Connection, name: str) -> int:
    version: int = database.execute("PRAGMA user_version").fetchall()[0][0]
    if version > _SQLITE_VERSION:
        raise InputError(f"{name} is from a newer nextclick; upgrade nextclick")
    return version


def view_as_present(database: sqlite3.Connection, version: int) -> None:
    """Let this connection read a log of any version, and leave the file as it is."""
    if histories := _SQLITE_HISTORIES.get(version):
        database.execute("PRAGMA temp_store = MEMORY")
        database.execute(f"CREATE TEMP VIEW histories (number, name, last) AS {histories}")


def is_older_sqlite(version: int) -> bool:
    return version < _SQLITE_VERSION


def upgrade_sqlite(database: sqlite3.Connection, version: int) -> None:
    """Make or rewrite the tables, within the caller's transaction."""
    for statement in _SQLITE_UPGRADES.get(version, []):
        database.execute(statement)
    if version == 0:
        database.execute("INSERT INTO histories VALUES (1, ?, 0)", [secrets.token_hex(8)])
    database.execute(f"PRAGMA user_version = {_SQLITE_VERSION}")


# These follow the present keys in KEYS. Version 1 listed its erased positions in the first. In
# the second it kept what retention spared, up to the position `trimmed`, as the present set does.
OLDER_REDIS_KEYS = "erased", "lasting"

_IF_STREAM = f"""
if redis.call('TYPE', KEYS[1]).ok == 'stream' then
{FACTS}
local trimmed = redis.call('HGET', facts, 'trimmed') or 0
if redis.call('HEXISTS', facts, 'length') == 0 then
  length = last - trimmed - redis.call('ZCARD', KEYS[3])
end
local function member(entry) return string.match(entry[1], '%d+') .. ' ' .. entry[2][2] end
"""

# It goes before the script that reads, and answers in its place.
READ_OLDER_REDIS = (
    _IF_STREAM
    + "if redis.call('XLEN', records) ~= length then return redis.error_reply('BROKEN log') end"
    + CHECK_CURSOR
    + """
local after, most = ARGV[2], tonumber(ARGV[3])
local found = redis.call('ZRANGEBYSCORE', KEYS[4], '(' .. after, trimmed, 'LIMIT', 0, most)
if #found > 0 then return {history, last, 0, found} end
for number, entry in ipairs(redis.call('XRANGE', records, after .. '-1', '+', 'COUNT', most)) do
  found[number] = member(entry)
end
return {history or '', last, #found < most and 1 or 0, found}
end
"""
)

# It goes before each script that writes. It moves a part of the stream to the spared records and
# replies nil, to be called again, so Redis is never held for long, nor holds the log twice. Once
# the stream is empty, they take its place.
UPGRADE_REDIS = (
    _IF_STREAM
    + """
redis.call('UNLINK', KEYS[3])  -- a full Redis lets a script go on that begins by deleting
local entries = redis.call('XRANGE', records, '-', '+', 'COUNT', 2000)
for _, entry in ipairs(entries) do
  trimmed = string.match(entry[1], '%d+')
  redis.call('ZADD', KEYS[4], trimmed, member(entry))
  length = length - redis.call('XDEL', records, entry[1])
end
if #entries > 0 then
  redis.call('HSET', facts, 'trimmed', trimmed, 'length', length)
  return nil
end
local spared = redis.call('ZCARD', KEYS[4])
redis.call('UNLINK', records)
if spared > 0 then redis.call('RENAME', KEYS[4], records) end
redis.call('HDEL', facts, 'trimmed')
redis.call('HSET', facts, 'length', length + spared)
end
"""
)

_JsonCatalogue = tuple[list[Id], dict[str, list[Scalar | list[Scalar] | None]]]
_ROW_TIMES_END = 3650 * DAY  # no real click is from the 1970s


def _json_catalogue(text: Array, codes: Array) -> Catalogue:
    """Its values stay as they were, so that its lists do. Filters read its text prices."""
    ids, values = msgspec.json.decode(text.tobytes(), type=_JsonCatalogue)
    all_codes = np.array(codes, np.uint32).reshape(len(values), len(ids))
    catalogue, held_ids = Catalogue(), IdTexts.of(ids)
    catalogue.ids, catalogue.integers = Dictionary(held_ids.texts), held_ids.integers
    catalogue.rows = len(ids)
    catalogue.states, catalogue.reads_feeds = np.full(len(ids), PRESENT, np.uint8), False
    for (name, distinct), own_codes in zip(values.items(), all_codes, strict=True):
        held = Values(name)
        renumbered = held.dictionary.add(Texts.of(list(map(encode, distinct))))
        catalogue.columns[name] = Column(held, renumbered[own_codes])
    return catalogue


def _inferred_clock(arrays: Mapping[str, Array], bound: int, timed: bool) -> Clock:
    clock = Clock(timed)
    index = index_from({**arrays, "clock": json_array(clock)}, bound, 0)
    if index.total("clicks"):
        clock.advance(index.total("now"))
        if timed and index.total("now") > _ROW_TIMES_END:  # clicks were learned over untimed rows
            clock.untimed_until = _ROW_TIMES_END
    return clock


def present_arrays(saved: Mapping[str, Array], bound: int, timed: bool) -> dict[str, Array]:
    """A model's arrays as they are now saved. `bound` and `timed` are from its manifest."""
    arrays = dict(saved)
    if "catalogue" in arrays:
        with reading_item_table():
            catalogue = _json_catalogue(arrays.pop("catalogue"), arrays.pop("attributes"))
        arrays |= catalogue_arrays(catalogue, None)
    if "clock" not in arrays:
        arrays["clock"] = json_array(_inferred_clock(arrays, bound, timed))
    return arrays
