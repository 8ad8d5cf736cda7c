"""How much one address may send from pages, and which address a proxied request came from."""

import math
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from cachetools import LRUCache
from starlette.exceptions import HTTPException

_PRIVATE = (
    *("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),
    *("169.254.0.0/16", "::1/128", "fc00::/7", "fe80::/10"),
)
_ADDRESSES_KEPT, _MOST_HOPS = 100_000, 16


def _parsed(text: str) -> IPv4Address | IPv6Address | None:
    text = text.strip()
    if text.startswith("["):  # some proxies add the port
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class RateLimit:
    """A token bucket for each address, which holds a minute's allowance."""

    def __init__(self, per_minute: int, proxies: Iterable[str] = ()) -> None:
        self._per_minute = per_minute
        self._proxies = [ip_network(each, strict=False) for each in (*_PRIVATE, *proxies)]
        self._full_at: LRUCache[str, float] = LRUCache(_ADDRESSES_KEPT)
        self._hop = lru_cache(10_000)(self._read_hop)

    def _read_hop(self, text: str) -> tuple[str, bool]:
        """The client's name for an address, and whether that is a proxy's."""
        if (address := _parsed(text)) is None:
            return "unknown", False
        if any(address in network for network in self._proxies):
            return str(address), True
        # One subscriber has a whole /64.
        return str(address) if address.version == 4 else address.packed[:8].hex(), False

    def client(self, peer: str, forwarded_for: str) -> str:
        """The nearest address that is not a proxy's. A client can invent only those before it."""
        name = "unknown"
        for text in filter(None, [peer, *forwarded_for.split(",")[: -_MOST_HOPS - 1 : -1]]):
            name, is_proxy = self._hop(text[:64])
            if not is_proxy:
                break
        return name

    def is_proxy(self, client: str) -> bool:
        """Whether `client` found no address beyond the proxies'."""
        return client == "unknown" or self._hop(client)[1]

    def spend(self, client: str, cost: int, now: float) -> None:
        """Take from the client's allowance, or refuse. `now` is in seconds."""
        seconds = 60 * min(cost / self._per_minute, 1)  # or a large batch could never pass
        full_at = max(self._full_at.get(client, now), now) + seconds
        if (wait := full_at - now - 60) > 1e-6:
            message = f"over {self._per_minute:,} events and lists a minute from one address"
            raise HTTPException(429, message, {"Retry-After": str(math.ceil(wait))})
        self._full_at[client] = full_at
