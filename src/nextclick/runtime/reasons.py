"""Why an item is in a list, from counts in the index and its text, in words for a shop owner."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from itertools import chain, islice
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.likeness import Likeness
from nextclick.catalogue.words import TITLE, text_terms
from nextclick.data.event_types import CART, PURCHASE, VIEW
from nextclick.data.events import EVENT
from nextclick.data.ids import NONE, Id
from nextclick.data.timestamps import EPOCH, wall_clock
from nextclick.data.units import DAY, HOUR
from nextclick.index import evidence
from nextclick.index.evidence import AFTER, BOUGHT, CARTED, WITH
from nextclick.index.index import Index
from nextclick.index.layout import ITEM_BITS, TYPE_BITS
from nextclick.jit import Array
from nextclick.models.base import Model
from nextclick.retrieval.options import VIEW_GOAL

CLICKED, LISTED = 4, 3  # the latest clicks, and the best listed items, that reasons may name
COMPARED = 10  # the latest clicks whose text reasons may compare
_HISTORY = 2000  # the visitor's latest events that reasons may name
_ALIKE = 0.1  # beside behaviour, a lower similarity is no reason
_MONTHS = "January February March April May June July August September October November December"
_YOU_DID = {VIEW: "looked at this", CART: "put this in your cart", PURCHASE: "bought this"}

Kind = Literal[
    "after", "with", "carted", "bought", "again", "history",
    "through", "alike", "sold", "recent", "popular", "new", "none",
]  # fmt: skip
_WAYS: dict[int, tuple[Kind, str, int]] = {  # its kind, its words, and its weight
    BOUGHT: ("bought", "", 12),
    CARTED: ("carted", "put it in the cart with", 6),
    AFTER: ("after", "opened it right after", 5),
    WITH: ("with", "opened it in the same visit as", 1),
}


class Reason(msgspec.Struct, frozen=True):
    """One piece of evidence for an item.

    Attributes:
        kind: What sort of evidence it is.
        text: The evidence in words.
        visitors: The count that the text gives, if any.
        other: The item that the text names, if any.
    """

    kind: Kind
    text: str
    visitors: int = 0
    other: Id | None = None


class Explanation(msgspec.Struct, frozen=True):
    """An item and its reasons, the strongest first. `str` gives them in words."""

    item: Id
    reasons: list[Reason]

    def __str__(self) -> str:
        return "; ".join(reason.text for reason in self.reasons)


class Listing(NamedTuple):
    """One list, by item numbers, and whom it is for."""

    clicks: Array  # as the kernel takes them
    session: int  # keys, or 0
    visitor: int
    best: list[int]  # the list
    explained: list[int]  # the items that reasons will be asked for
    goal: int = VIEW_GOAL


class Content(NamedTuple):
    """The catalogue, as reasons read it."""

    catalogue: Catalogue
    rows: Array  # by item, plus one; 0 for an item that is not in it
    likeness: Likeness


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _month(time: int) -> str:
    then, now = (EPOCH + timedelta(microseconds=moment) for moment in (time, wall_clock()))
    month = _MONTHS.split()[then.month - 1]
    return month if now - then < timedelta(330) else f"{month} {then.year}"


class _Case:
    """Counts only what the reasons that are asked for need. Use it while the index is locked."""

    def __init__(self, index: Index, model: Model, content: Content, listing: Listing) -> None:
        self._index, self._model, self._content = index, model, content
        self._listing, self._ids = listing, index.vocabulary.ids
        self._own = evidence.find_session(index.directory, listing.session)
        items = (listing.clicks & ITEM_BITS)[::-1]
        self._seen = self._known(items)
        self._in_cart = set(items[listing.clicks[::-1] & TYPE_BITS != 0].tolist())
        self._clicked = list(self._seen or self._known(self._history["item"][::-1]))[:CLICKED]
        self._bridges = [item for item in listing.best if item not in self._seen][:LISTED]
        self._items = sorted({*listing.explained, *self._bridges})
        self._meetings: dict[int, tuple[Array, int]] = {}

    def _known(self, items: Array) -> dict[int, None]:
        items = items[items < self._index.total("items")]
        return dict.fromkeys(items[self._index.arrays.items["degree"][items] > 0].tolist())

    @cached_property
    def _history(self) -> Array:
        if not (visitor := self._listing.visitor):
            return np.empty(0, EVENT)
        records = self._index.records_of(visitor, by_visitor=True, most=_HISTORY)
        is_earlier = records["session"] != self._listing.session
        return records[is_earlier] if len(self._listing.clicks) else records

    def _name(self, item: int) -> str:
        return self._content.catalogue.title(self._ids[item])

    def _count(self, source: int, item: int, way: int) -> int:
        if source not in self._meetings:
            items, flags = np.array(self._items, np.int64), np.zeros(evidence.FLAGS, bool)
            flags[items % len(flags)] = True
            counts = np.zeros((len(items), len(evidence.KINDS), 2), np.int64)
            arguments = self._index.arrays, source, self._own, items, flags, counts
            self._meetings[source] = counts, evidence.count_meetings(*arguments)
        return int(self._meetings[source][0][bisect_left(self._items, item), way, 0])

    def _who(self, source: int, count: int, read: int) -> str:
        if read >= 0:
            return _counted(count, "visitor")
        return f"{count:,} of the last {-read:,} visitors to {self._name(source)}"

    def _met(self, source: int, way: int, count: int) -> str:
        read, name = self._meetings[source][1], self._name(source)
        if way != BOUGHT:
            return f"{self._who(source, count, read)} {_WAYS[way][1]} {name}"
        lately = "" if read >= 0 else f" in its last {-read:,} visits"
        return f"Bought together with {name} {_counted(count, 'time')}{lately}"

    def _ways(self, source: int, item: int) -> Iterator[tuple[int, int]]:
        """How two items met, and how often, less what a stronger way has said already."""
        stronger = 0
        for way in _WAYS:
            if (count := self._count(source, item, way)) > stronger * (way != AFTER):
                yield way, count
            stronger = max(stronger, count * (way != AFTER))

    def _direct(self, item: int) -> Iterator[Reason]:
        def strength(back: int, way: int, count: int) -> tuple[bool, float]:
            source = self._clicked[back]
            is_of_cart = source in self._in_cart and way in (BOUGHT, CARTED)
            return is_of_cart, _WAYS[way][2] * count / self._index.degree(source) / (1 + back) ** 2

        found = [
            (back, way, count)
            for back, source in enumerate(self._clicked)
            if source != item
            for way, count in self._ways(source, item)
        ]
        for back, way, count in sorted(found, key=lambda met: strength(*met), reverse=True)[:3]:
            source = self._clicked[back]
            yield Reason(_WAYS[way][0], self._met(source, way, count), count, self._ids[source])

    def _indirect(self, item: int) -> Iterator[Reason]:
        if any(self._count(source, item, WITH) for source in self._clicked):
            return
        for bridge in self._bridges:
            links = [source for source in self._clicked if self._count(source, bridge, WITH)]
            if links and bridge != item and (count := self._count(bridge, item, WITH)):
                way = BOUGHT if self._count(bridge, item, BOUGHT) == count else WITH
                text = (
                    f"{self._met(bridge, way, count)}, which others "
                    f"{'chose' if way == BOUGHT else 'opened'} with {self._name(links[0])}"
                )
                yield Reason("through", text, count, self._ids[bridge])
                return

    @cached_property
    def _described(self) -> list[int]:
        """The latest clicked items that are in the catalogue, with or without sessions."""
        clicks = self._listing.clicks & ITEM_BITS
        return self._in_catalogue((clicks if len(clicks) else self._history["item"])[::-1])

    def _in_catalogue(self, items: Array) -> list[int]:
        rows = self._content.rows
        items = items[items < len(rows)]
        return list(dict.fromkeys(items[rows[items] > 0].tolist()))[:COMPARED]

    def _like_one_of(self, item: int, others: list[int], least: float) -> Reason | None:
        _, rows, likeness = self._content
        sources = {int(rows[source]) - 1: source for source in others if source != item}
        if not sources or item >= len(rows) or not rows[item]:
            return None
        row = int(rows[item]) - 1
        match = likeness.best_match(row, list(sources))
        if match is None or match.similarity < least:
            return None
        source = sources[match.row]
        text = f"Shares {likeness.in_words(row, match)} with {self._name(source)}"
        return Reason("alike", text, 0, self._ids[source])

    def _alike(self, item: int, least: float) -> Iterator[Reason]:
        if reason := self._like_one_of(item, self._described, least):
            yield reason

    def _like_a_follower(self, item: int) -> Iterator[Reason]:
        """The item is like a listed one that visitors opened with the clicked ones."""
        for bridge in self._in_catalogue(np.array(self._bridges, np.int64)):
            links = [source for source in self._clicked if self._count(source, bridge, WITH)]
            if links and (reason := self._like_one_of(item, [bridge], _ALIKE)):
                text = f"{reason.text}, which others opened with {self._name(links[0])}"
                yield msgspec.structs.replace(reason, text=text)
                return

    def _own_events(self, item: int) -> Iterator[Reason]:
        if item in self._in_cart:
            yield Reason("again", "Already carted or bought in this visit")
        elif item in self._seen:
            count, read = evidence.count_returns(self._index.arrays, item, self._own)
            others = f", and {self._who(item, count, read)} came back to it" if count else ""
            yield Reason("again", f"Already opened in this visit{others}", count)
        if len(events := self._history[self._history["item"] == item]):
            kind = int(events["type"].max())
            time, clock = int(events["time"][events["type"] == kind].max()), self._index.clock
            when = f"in {_month(time)}" if time > clock.untimed_until else "before"
            yield Reason("history", f"You {_YOU_DID[kind]} {when}")

    def _times_sold(self, item: int) -> int:
        index = self._index
        return int(index.arrays.conversions[item, PURCHASE - 1]) if index.degree(item) else 0

    def _sales(self, item: int) -> Iterator[Reason]:
        if sold := self._times_sold(item):
            yield Reason("sold", f"Bought {_counted(sold, 'time')} in all", sold)

    def _visits(self, item: int) -> Iterator[Reason]:
        index, degree = self._index, self._index.degree(item)
        for span, words in ((HOUR, "hour"), (DAY, "day")) if index.clock.timed and degree else ():
            if (count := evidence.count_recent(index.arrays, item, index.total("now") - span)) > 2:
                text = f"{_counted(count, 'visitor')} opened it in the latest {words}"
                yield Reason("recent", text, count)
                return
        if not degree:
            yield Reason("none", "No visitor has opened it yet")
        elif degree > self._times_sold(item):
            yield Reason("popular", f"{_counted(degree, 'visitor')} opened it in all", degree)

    def _bought_with(self, item: int) -> Iterator[Reason]:
        sources = [source for source in self._clicked if source != item]
        counts = [(self._count(source, item, BOUGHT), source) for source in sources]
        count, source = max(counts, default=(0, NONE))
        if count:
            yield Reason("bought", self._met(source, BOUGHT, count), count, self._ids[source])

    def _arrival(self, item: int) -> Iterator[Reason]:
        catalogue, ids = self._content.catalogue, self._ids
        name = catalogue.role("published")
        date = catalogue.get(ids[item]).get(name) if name and item < len(ids) else None
        text = "In order of first appearance" if date is None else f"Published {date}"
        yield Reason("new", text)

    def _by_model(self, item: int) -> Iterator[Reason]:
        """The evidence that the model goes by, if it is of one kind."""
        match self._model.name:
            case "content":
                yield from self._alike(item, 0)
            case "together":
                yield from self._bought_with(item)
            case "newest":
                yield from self._arrival(item)
            case "popular" | "trending" if self._listing.goal != VIEW_GOAL:
                yield from self._sales(item)
            case "popular" | "trending":
                yield from self._visits(item)

    def _by_any_model(self, item: int) -> Iterator[Reason]:
        yield from self._own_events(item)
        yield from self._direct(item)
        yield from self._indirect(item)
        if self._model.needs_training:  # no other weighs words against behaviour
            yield from islice(chain(self._alike(item, _ALIKE), self._like_a_follower(item)), 1)
        yield from self._sales(item)
        yield from self._visits(item)

    def reasons(self, item: int) -> Iterator[Reason]:
        """The strongest first."""
        given: set[Reason] = set()
        for reason in chain(self._by_model(item), self._by_any_model(item)):
            if reason not in given:
                given.add(reason)
                yield reason


class Explainer:
    """Gives the reasons for one model's lists. Use it while the index is locked."""

    def __init__(self, index: Index, model: Model, catalogue: Catalogue, rows: Array) -> None:
        self._held = index, model, Content(catalogue, rows, Likeness(catalogue))

    def strongest(self, listing: Listing) -> list[str]:
        """The first reason for each explained item, in words."""
        case = _Case(*self._held, listing)
        return [next(case.reasons(item)).text for item in listing.explained]

    def all_reasons(self, listing: Listing) -> list[Reason]:
        """Those for the one explained item, the strongest first."""
        return list(_Case(*self._held, listing).reasons(*listing.explained))


def compile_reasons(index: Index) -> None:
    """Load the kernels that only some reasons call."""
    arrays, items, flags = index.arrays, np.zeros(1, np.int64), np.zeros(evidence.FLAGS, bool)
    evidence.count_meetings(arrays, 0, NONE, items, flags, np.zeros((1, 4, 2), np.int64))
    evidence.count_returns(arrays, 0, NONE)
    evidence.count_recent(arrays, 0, 0)
    text_terms(["a"], TITLE)
