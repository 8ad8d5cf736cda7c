"""Why an item is in a list, from counts in the index, in words for a shop owner."""

from collections.abc import Callable
from typing import Literal

import msgspec
import numpy as np

from nextclick.compiled import Array, i64, kernel
from nextclick.data.units import DAY, HOUR
from nextclick.index.ids import Id, session_of
from nextclick.index.layout import LOW, NONE, REPEAT, Directory, Store, posting_at, time_of
from nextclick.recommender.runner import Runner

SAMPLE = 20_000  # of an item's most recent sessions; a reason says so when there are more
CLICKED, LISTED = 4, 3  # the latest clicks, and the best listed items, that reasons may name
AFTER, WITH, AGAIN = range(3)


class Reason(msgspec.Struct, frozen=True):
    """`visitors` counts sessions. `other` is the item that the text names, if any."""

    kind: Literal["after", "with", "again", "through", "alike", "recent", "popular", "none"]
    text: str
    visitors: int = 0
    other: Id | None = None


class Explanation(msgspec.Struct, frozen=True):
    item: Id
    reasons: list[Reason]  # the strongest first

    def __str__(self) -> str:
        return "; ".join(reason.text for reason in self.reasons)


@kernel
def _count(
    store: Store,
    directory: Directory,
    key: int,
    sources: Array,
    items: Array,
    counts: Array,
    read: Array,
) -> None:
    """counts[source, item, kind]: the source's sessions of each kind. `items` are sorted."""
    own = session_of(directory, key) if key else NONE
    for row in range(len(sources)):
        entry = store.items[sources[row]]
        for depth in range(min(i64(entry.degree), SAMPLE)):
            number = posting_at(store.postings, entry, depth) & LOW
            if number == own:
                continue
            read[row] += 1
            session, before = store.sessions[number], -1
            for visit in store.visits[session.start : session.start + session.length]:
                item, at, size = i64(visit) & REPEAT - 1, 0, len(items)
                while size > 1:
                    at += (size >> 1) * (items[at + (size >> 1)] <= item)
                    size -= size >> 1
                if items[at] == item:
                    cell = counts[row, at]  # three counts, then the last session in each
                    for kind, holds in enumerate((before == sources[row], True, visit >= REPEAT)):
                        if holds and cell[3 + kind] != number + 1:
                            cell[kind], cell[3 + kind] = cell[kind] + 1, number + 1
                before = item


@kernel
def _count_since(store: Store, number: int, since: int) -> int:
    item = store.items[number]
    low, high = 0, i64(item.degree)
    while low < high:
        middle = (low + high) >> 1
        if time_of(store, posting_at(store.postings, item, middle) >> 32) >= since:
            low = middle + 1
        else:
            high = middle
    return low


def _visitors(count: int) -> str:
    return f"{count:,} visitor{'' if count == 1 else 's'}"


class Explainer:
    """Counts for some items of one session's list. Use it while the index cannot change."""

    def __init__(
        self, runner: Runner, clicks: list[int], listed: list[int], items: list[int], key: int
    ) -> None:
        index = self._index = runner.index
        self._kin, self._ids = runner.kin, index.vocabulary.ids
        self._title: Callable[[Id], str] = runner.catalogue.title
        self._seen = [item for item in dict.fromkeys(reversed(clicks)) if index.degree(item)]
        self._clicked = self._seen[:CLICKED]
        self._bridges = [item for item in listed if item not in self._seen][:LISTED]
        again = [item for item in self._seen[CLICKED:] if item in items][:20]
        self._sources = self._clicked + self._bridges + again
        self._items = sorted({*items, *self._bridges, NONE})
        self._counts = np.zeros((len(self._sources), len(self._items), 6), np.int64)
        self._read = np.zeros(len(self._sources), np.int64)
        sources, sought = np.array(self._sources, np.int64), np.array(self._items, np.int64)
        _count(index.store, index.directory, key, sources, sought, self._counts, self._read)

    def _name(self, item: int) -> str:
        return self._title(self._ids[item])

    def _counted(self, source: int, item: int, kind: int) -> tuple[int, str]:
        row = self._sources.index(source)
        count = int(self._counts[row, self._items.index(item), kind])
        if self._index.degree(source) <= SAMPLE:
            return count, _visitors(count)
        return count, f"{count:,} of the last {self._read[row]:,} visitors to {self._name(source)}"

    def _direct(self, item: int) -> list[Reason]:
        weighed = []
        for back, source in enumerate(self._clicked):
            ways: list[tuple[Literal["after", "with"], int, str, float]] = [
                ("after", AFTER, "right after", 5),
                ("with", WITH, "in the same visit as", 1),
            ]
            for kind, column, words, weight in ways if source != item else []:
                count, who = self._counted(source, item, column)
                if count:
                    text = f"{who} opened it {words} {self._name(source)}"
                    share = weight * count / self._index.degree(source) / (1 + back) ** 2
                    weighed.append((share, Reason(kind, text, count, self._ids[source])))
        return [reason for _, reason in sorted(weighed, key=lambda pair: -pair[0])][:3]

    def _indirect(self, item: int) -> list[Reason]:
        for bridge in self._bridges:
            count, who = self._counted(bridge, item, WITH)
            links = [source for source in self._clicked if self._counted(source, bridge, WITH)[0]]
            if count and links and bridge != item:
                text = (
                    f"{who} opened it in the same visit as {self._name(bridge)}, "
                    f"which others opened with {self._name(links[0])}"
                )
                return [Reason("through", text, count, self._ids[bridge])]
        return []

    def _popularity(self, item: int) -> Reason:
        index, degree = self._index, self._index.degree(item)
        for span, words in ((HOUR, "hour"), (DAY, "day")) if index.timed and degree else ():
            count = _count_since(index.store, item, index.total("now") - span)
            if count > 2:
                return Reason(
                    "recent", f"{_visitors(count)} opened it in the latest {words}", count
                )
        if degree:
            return Reason("popular", f"{_visitors(degree)} opened it in all", degree)
        return Reason("none", "No visitor has opened it yet")

    def reasons(self, item: int) -> list[Reason]:
        reasons = self._direct(item) or self._indirect(item)
        if item in self._seen:
            count, who = self._counted(item, item, AGAIN) if item in self._sources else (0, "")
            text = "Already opened in this visit" + f", and {who} came back to it" * bool(count)
            reasons.insert(0, Reason("again", text, count))
        if item < len(self._kin.stand_ins) and (like := int(self._kin.stand_ins[item])) != NONE:
            text = f"It has few clicks, and its attributes are like those of {self._name(like)}"
            reasons.append(Reason("alike", text, 0, self._ids[like]))
        return [*reasons, self._popularity(item)]
