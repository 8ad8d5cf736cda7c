"""What is remembered of live sessions: which are open, and the lists that they last got."""

import mmap
import struct
from array import array
from collections import deque
from collections.abc import Sequence
from zlib import crc32

import msgspec

from nextclick.data.ids import Id
from nextclick.data.units import IDLE, MINUTE

PRIVATE_MEMORY = -1  # in place of a file's descriptor
_SLOTS, _SLOT_BYTES = 1 << 15, 1024
_PLACES_KEPT = 50
_HEADER = struct.Struct("qH")  # a slot's session, and the size of its lists

_Lists = list[tuple[str, bytes]]  # each one's placement, and its items' checksums
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(_Lists).decode
_json_lines = msgspec.json.Encoder().encode_lines


class OpenSessions:
    """The keys of the sessions with a click in the last 30 minutes, to the minute."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._last: dict[int, int] = {}  # the minute of each one's last click
        self._minutes: deque[tuple[int, list[int]]] = deque([(0, [])])

    def __len__(self) -> int:
        return len(self._last)

    def close_idle(self, now: int, most: int) -> None:
        minutes, since = self._minutes, (now - IDLE) // MINUTE
        if minutes[-1][0] < now // MINUTE:
            minutes.append((now // MINUTE, []))
        while most and minutes[0][0] < since:
            minute, keys = minutes[0]
            if not keys:
                minutes.popleft()
            elif self._last.get(key := keys.pop()) == minute:
                del self._last[key]
            most -= 1

    def admit(self, keys: list[int], now: int) -> bool:
        """Count these sessions as open, unless that would make too many."""
        last = self._last
        self.close_idle(now, 4 * len(keys))
        if len(last) + len(keys) > self.limit:
            self.close_idle(now, 10_000)
            if len(last) + len({key for key in keys if key not in last}) > self.limit:
                return False
        minute, arrivals = self._minutes[-1]
        for key in keys:
            if last.get(key) != minute:
                last[key] = minute
                arrivals.append(key)
        return True

    def erase(self, key: int) -> None:
        self._last.pop(key, None)


def empty_last_lists() -> bytes:
    return bytes(_SLOTS * _SLOT_BYTES)


def _checksums(items: Sequence[Id]) -> bytes:
    """They are alike in every process, and for 7 and "7". JSON spells ids faster than `str`."""
    texts = _json_lines(items).replace(b'"', b"").splitlines()
    return array("I", list(map(crc32, texts))).tobytes()


def _slot_of(session: int) -> int:
    return session % _SLOTS * _SLOT_BYTES


class LastLists:
    """The lists that sessions got since their last view, for the hit rate.

    A session takes its slot from whichever had it. Workers share the slots without a lock, so that
    a paused one stops no other. At worst a list goes uncounted.
    """

    def __init__(self, descriptor: int = PRIVATE_MEMORY) -> None:
        self._memory = mmap.mmap(descriptor, _SLOTS * _SLOT_BYTES)

    def _read(self, slot: int, session: int) -> _Lists:
        owner, size = _HEADER.unpack_from(self._memory, slot)
        if owner != session or not size:
            return []
        start = slot + _HEADER.size
        try:
            return _decode(self._memory[start : start + size])
        except (msgspec.DecodeError, UnicodeError):  # another worker is writing it
            return []

    def add(self, session: int, placement: str, items: Sequence[Id]) -> None:
        slot = _slot_of(session)
        lists = self._read(slot, session)
        lists.append((placement, _checksums(items[:_PLACES_KEPT])))
        content = _encode(lists)
        while _HEADER.size + len(content) > _SLOT_BYTES:
            del lists[0]
            content = _encode(lists)
        content = _HEADER.pack(session, len(content)) + content
        self._memory[slot : slot + len(content)] = content

    def take_hits(self, session: int, item: Id) -> dict[str, bool]:
        """For each placement that gave the session a list, whether the item was in it."""
        slot = _slot_of(session)
        lists = self._read(slot, session)
        hits: dict[str, bool] = {}
        if lists:
            _HEADER.pack_into(self._memory, slot, session, 0)
            wanted = _checksums([item])
            for placement, listed in lists:
                hits[placement] = hits.get(placement, False) or wanted in listed
        return hits

    def erase(self, session: int) -> None:
        slot = _slot_of(session)
        if _HEADER.unpack_from(self._memory, slot)[0] == session:
            self._memory[slot : slot + _SLOT_BYTES] = bytes(_SLOT_BYTES)
