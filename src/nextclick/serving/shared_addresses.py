"""Workers tell each other who came from where, so that an address's bounds hold across them."""

import mmap
import struct
from collections.abc import Sequence
from secrets import token_bytes

from xxhash import xxh3_64_intdigest

from nextclick.serving.peers import Peers
from nextclick.serving.robots import Addresses, Finding

_NUMBER = struct.Struct("Q")  # the salt, or how many acts a worker has written
_ACT = struct.Struct("qQqq")  # the time, the address's hash, the visitor, and an order or 0
_ACTS = 4096  # the latest of each worker's
_RING_BYTES = _NUMBER.size + _ACTS * _ACT.size


def empty_rings(workers: int) -> bytes:
    """What the shared memory starts with: a salt, and a ring of acts for each worker."""
    return token_bytes(_NUMBER.size) + bytes(workers * _RING_BYTES)


class SharedAddresses:
    """Each worker writes only its own ring, so none needs a lock, and a paused one stops nobody."""

    def __init__(self, peers: Peers) -> None:
        if peers.workers == 1:
            self._memory: bytearray | mmap.mmap = bytearray(empty_rings(1))
        else:
            self._memory = mmap.mmap(peers.addresses, 0)
        (self._salt,) = _NUMBER.unpack_from(self._memory)
        rings = range(_NUMBER.size, len(self._memory), _RING_BYTES)
        self._own_ring, self._taken = rings[peers.number], dict.fromkeys(rings, 0)
        self._addresses = Addresses()

    def _written(self, ring: int) -> int:
        return int(_NUMBER.unpack_from(self._memory, ring)[0])

    def _place(self, ring: int, act: int) -> int:
        return ring + _NUMBER.size + act % _ACTS * _ACT.size

    def _write(self, *act: int) -> None:
        count = self._written(self._own_ring)
        _ACT.pack_into(self._memory, self._place(self._own_ring, count), *act)
        _NUMBER.pack_into(self._memory, self._own_ring, count + 1)

    def _take_in(self) -> list[Finding]:
        acts, findings = [], []
        for ring, taken in self._taken.items():
            written = self._taken[ring] = self._written(ring)
            for act in range(max(taken, written - _ACTS), written):
                acts.append(_ACT.unpack_from(self._memory, self._place(ring, act)))
        for time, address, visitor, order in sorted(acts):
            findings += self._addresses.add(address, visitor, [order] if order else [], time)
        return findings

    def add(self, client: str, visitor: int, orders: Sequence[int], now: int) -> list[Finding]:
        """As `Addresses.add`, with what the other workers have noted since."""
        if not orders and self._addresses.knows(visitor):
            return []
        address = xxh3_64_intdigest(client.encode(), self._salt)
        for order in set(orders) or [0]:
            self._write(now, address, visitor, order)
        return self._take_in()
