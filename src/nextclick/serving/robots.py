"""What no person does. docs/operations.md sets these bounds beside the busiest real visitors."""

import re
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from nextclick.data.event_types import VIEW
from nextclick.data.units import DAY, HOUR, MINUTE
from nextclick.jit import Array

MAX_SESSIONS = 60  # of one visitor in a day
MAX_ALIKE = 7  # of those, that view just the same items
ADDRESS_SHARE = 0.1  # of what all other addresses do
_ACTS_KEPT = 100_000  # in each window

# Shops' own apps and tests use such tools, so they are judged by what they do.
_TOOLS = {"http-library", "browser-automation"}
_IN_APP_BROWSER = "MetaIAB Facebook"
_CRAWLERS = [
    re.compile(entry["pattern"].encode())
    for entry in CRAWLER_USER_AGENTS_DATA
    if _TOOLS.isdisjoint(entry.get("tags", ())) and entry["pattern"] != _IN_APP_BROWSER
]


@lru_cache(10_000)
def is_crawler(user_agent: bytes) -> bool:
    return any(pattern.search(user_agent) for pattern in _CRAWLERS)


def suspicion_of(records: Array, now: int) -> str | None:
    """Why the visitor with these EVENT records is taken for a robot, if they are."""
    if len(records) <= MAX_ALIKE:
        return None
    today = records[records["time"] > now - DAY]
    if len(set(today["session"].tolist())) > MAX_SESSIONS:
        return f"one visitor had over {MAX_SESSIONS} sessions in a day"
    viewed = defaultdict[int, set[int]](set)
    for session, item in today[today["type"] == VIEW][["session", "item"]].tolist():
        viewed[session].add(item)
    alike = Counter(map(frozenset, viewed.values()))
    if max(alike.values(), default=0) > MAX_ALIKE:
        return f"one visitor had the same session over {MAX_ALIKE} times in a day"
    return None


class Finding(NamedTuple):
    visitors: Sequence[int]
    reason: str
    group: int


class _Act(NamedTuple):
    time: int
    address: int
    visitor: int


class _Window:
    """One address may make `allowance` acts in a span of time, and a share of the others' more."""

    def __init__(self, allowance: int, span: int, wording: str) -> None:
        self._allowance, self._span = allowance, span
        self._reason = f"one address made an implausible share of {wording}"
        self._acts: OrderedDict[int, _Act] = OrderedDict()  # oldest first
        self._counts: Counter[int] = Counter()  # by address
        self._found = set[int]()  # the addresses that have passed the bound

    def __contains__(self, key: int) -> bool:
        return key in self._acts

    def _expire(self, now: int) -> None:
        while self._acts:
            oldest = next(iter(self._acts.values()))
            if oldest.time > now - self._span and len(self._acts) < _ACTS_KEPT:
                return
            self._acts.popitem(last=False)
            self._counts[oldest.address] -= 1
            if not self._counts[oldest.address]:
                del self._counts[oldest.address]
                self._found.discard(oldest.address)

    def add(self, key: int, act: _Act) -> Finding | None:
        """Acts with one key count once. An address's first finding names its earlier visitors."""
        if key in self._acts:
            return None
        self._expire(act.time)
        self._acts[key] = act
        self._counts[act.address] += 1
        own = self._counts[act.address]
        if own <= self._allowance + ADDRESS_SHARE * (len(self._acts) - own):
            return None
        group = (act.address + self._span) % 2**63  # alike in every worker
        if act.address in self._found:
            return Finding([act.visitor], self._reason, group)
        self._found.add(act.address)
        visitors = [each.visitor for each in self._acts.values() if each.address == act.address]
        return Finding(visitors, self._reason, group)


class Addresses:
    """Who came from where lately, in memory alone. An address is a hash."""

    def __init__(self) -> None:
        self._of_visitors = [
            _Window(100, HOUR, "an hour's visitors"),
            _Window(250, DAY, "a day's visitors"),
        ]
        self._of_orders = [
            _Window(10, MINUTE, "a minute's orders"),
            _Window(35, HOUR, "an hour's orders"),
        ]

    def knows(self, visitor: int) -> bool:
        """Whether a request of theirs without an order would change nothing."""
        return all(visitor in window for window in self._of_visitors)

    def add(self, address: int, visitor: int, orders: Sequence[int], now: int) -> list[Finding]:
        """Note a request, with a key for each order that it reports."""
        act = _Act(now, address, visitor)
        found = [window.add(visitor, act) for window in self._of_visitors]
        for order in orders:
            found += [window.add(order, act) for window in self._of_orders]
        return [finding for finding in found if finding]
