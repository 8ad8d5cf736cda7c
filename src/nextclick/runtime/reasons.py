"""Why an item is in a list, from counts in the index and its text, in words for a shop owner."""

from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse, islice
from time import gmtime
from typing import Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np

from nextclick.catalogue.catalogue import Catalogue
from nextclick.data.event_types import CART, PURCHASE, VIEW
from nextclick.data.events import EVENT
from nextclick.data.ids import NONE, Id
from nextclick.data.timestamps import wall_clock
from nextclick.data.units import DAY, HOUR, SECOND
from nextclick.index import evidence
from nextclick.index.evidence import AFTER, BOUGHT, CARTED, WITH, Meetings
from nextclick.index.index import Index
from nextclick.index.layout import ITEM_BITS, TYPE_BITS
from nextclick.jit import Array
from nextclick.models.base import Model
from nextclick.models.content.likeness import Likeness
from nextclick.retrieval.options import VIEW_GOAL

CLICKED, LISTED = 4, 3  # the latest clicks, and the best listed items, that reasons may name
COMPARED = 10  # the latest clicks whose text reasons may compare
_HISTORY = 2000  # the visitor's latest events that reasons may name
_ALIKE = 0.1  # beside behaviour, a lower similarity is no reason
_MONTHS = "January February March April May June July August September October November December"
_YOU_DID = {VIEW: "looked at this", CART: "put this in your cart", PURCHASE: "bought this"}
_SPANS = (HOUR, "hour"), (DAY, "day")
_NO_EVENTS = np.empty(0, EVENT)

Kind = Literal[
    "after", "with", "carted", "bought", "again", "history",
    "through", "alike", "sold", "recent", "popular", "new", "none",
]  # fmt: skip
_KINDS: dict[int, Kind] = {BOUGHT: "bought", CARTED: "carted", AFTER: "after", WITH: "with"}
_THEY_DID = {
    CARTED: "put it in the cart with",
    AFTER: "opened it right after",
    WITH: "opened it in the same visit as",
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

    clicks: list[int]  # as the kernel takes them
    session: int  # keys, or 0
    visitor: int
    best: list[int]  # the list
    explained: list[int]  # the items that reasons will be asked for
    goal: int = VIEW_GOAL


Found: TypeAlias = Iterator[tuple[int, Reason]]  # items, each with a reason
Step: TypeAlias = Callable[[list[int]], Found]  # seeks one sort of evidence for these items


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _month(time: int) -> str:
    then = gmtime(time // SECOND)
    month = _MONTHS.split()[then.tm_mon - 1]
    return month if wall_clock() - time < 330 * DAY else f"{month} {then.tm_year}"


def _first_held(items: Iterable[int], held: Array, most: int) -> list[int]:
    """The first distinct items for which `held`, an array by item, is not 0."""
    found: list[int] = []
    for item in items:
        if item not in found and item < len(held) and held[item]:
            found.append(item)
            if len(found) == most:
                break
    return found


class Explainer:
    """Gives the reasons for one model's lists. Use it while the index is locked."""

    def __init__(self, index: Index, model: Model, catalogue: Catalogue, rows: Array) -> None:
        """`rows` has each item's row of the catalogue plus one, or 0 if it has none."""
        self.index, self.model, self.catalogue, self.rows = index, model, catalogue, rows
        self.degrees = index.arrays.items["degree"]
        self.titles = catalogue.columns.get(catalogue.find_name("title") or "")

    def strongest(self, listing: Listing) -> list[str]:
        """The first reason for each explained item, in words."""
        texts: dict[int, str] = {}
        for step in _Evidence(self, listing, most_direct=1).steps():
            waiting = [item for item in listing.explained if item not in texts]
            if not waiting:
                break
            texts |= {item: reason.text for item, reason in step(waiting)}
        return [texts[item] for item in listing.explained]

    def all_reasons(self, listing: Listing) -> list[Reason]:
        """Those for the one explained item, the strongest first."""
        steps = _Evidence(self, listing, most_direct=3).steps()
        reasons = [reason for step in steps for _, reason in step(listing.explained)]
        return list(dict.fromkeys(reasons))


class _Evidence:
    """What speaks for the items of one list. A step gives an item one reason or none."""

    def __init__(self, explainer: Explainer, listing: Listing, most_direct: int) -> None:
        self._index, self._model, self._listing = explainer.index, explainer.model, listing
        self._catalogue, self._rows = explainer.catalogue, explainer.rows
        self._titles = explainer.titles
        self._degrees, self._ids = explainer.degrees, self._index.vocabulary.ids
        self._own, self._most_direct = NONE, most_direct
        if listing.session:
            self._own = evidence.find_session(self._index.directory, listing.session)
        clicks, self._history = listing.clicks, self._read_history()
        self._opened = dict.fromkeys([click & ITEM_BITS for click in reversed(clicks)])
        self._in_cart = {click & ITEM_BITS for click in clicks if click & TYPE_BITS}
        self._clicked = _first_held(self._opened, self._degrees, CLICKED)
        if not self._clicked:
            self._clicked = _first_held(self._history["item"].tolist(), self._degrees, CLICKED)
        self._bridges = list(islice(filterfalse(self._is_seen, listing.best), LISTED))
        self._of_clicked: Meetings | None = None
        self._names: dict[int, str] = {}

    def _read_history(self) -> Array:
        """The visitor's events, newest first, less those of the visit that the list is for."""
        clicks, session, visitor, *_ = self._listing
        if not visitor:
            return _NO_EVENTS
        events = self._index.records_of(visitor, by_visitor=True, most=_HISTORY)[::-1]
        return events.compress(events["session"] != session) if session and len(clicks) else events

    def _degree(self, item: int) -> int:
        return int(self._degrees.item(item)) if item < len(self._degrees) else 0

    def _is_seen(self, item: int) -> bool:
        return item in self._opened and self._degree(item) > 0

    def _name(self, item: int) -> str:
        if item not in self._names:
            row = self._rows.item(item) - 1
            title = self._titles[row] if self._titles and row >= 0 else None
            self._names[item] = str(self._ids[item] if title is None else title)
        return self._names[item]

    def _meetings(self) -> Meetings:
        """Those of the clicked items, which are counted on first use."""
        if self._of_clicked is None:
            items = list(dict.fromkeys(self._listing.explained + self._bridges))
            self._of_clicked = Meetings(self._index, self._own, self._clicked, items)
        return self._of_clicked

    def _links(self, item: int) -> list[int]:
        """The clicked items that share a session with this one."""
        return [source for source in self._clicked if self._meetings().count(source, item, WITH)]

    def _who(self, source: int, count: int, read: int) -> str:
        if read >= 0:
            return _counted(count, "visitor")
        return f"{count:,} of the last {-read:,} visitors to {self._name(source)}"

    def _met(self, meetings: Meetings, source: int, way: int, count: int) -> Reason:
        read, name = meetings.read[source], self._name(source)
        if way == BOUGHT:
            lately = "" if read >= 0 else f" in its last {-read:,} visits"
            text = f"Bought together with {name} {_counted(count, 'time')}{lately}"
        else:
            text = f"{self._who(source, count, read)} {_THEY_DID[way]} {name}"
        return Reason(_KINDS[way], text, count, self._ids[source])

    def _this_visit(self, items: list[int]) -> Found:
        for item in filter(self._opened.__contains__, items):
            if item in self._in_cart:
                yield item, Reason("again", "Already carted or bought in this visit")
            elif self._degree(item):
                count, read = evidence.count_returns(self._index.arrays, item, self._own)
                others = f", and {self._who(item, count, read)} came back to it" if count else ""
                yield item, Reason("again", f"Already opened in this visit{others}", count)

    def _earlier_visits(self, items: list[int]) -> Found:
        if not len(self._history):
            return
        events = np.full((len(items), 2), -1, np.int64)
        evidence.find_strongest_events(self._history, np.array(items, np.int64), events)
        for item, (kind, time) in zip(items, events.tolist(), strict=True):
            if kind >= 0:
                when = f"in {_month(time)}" if time > self._index.clock.untimed_until else "before"
                yield item, Reason("history", f"You {_YOU_DID[kind]} {when}")

    def _direct(self, items: list[int]) -> Found:
        """This step alone may give an item several: up to `most_direct`."""
        meetings = self._meetings()
        for item, source, way, count in meetings.strongest(items, self._in_cart, self._most_direct):
            yield item, self._met(meetings, source, way, count)

    def _bought_with(self, items: list[int]) -> Found:
        meetings = self._meetings()
        for item in items:
            sources = [source for source in self._clicked if source != item]
            counts = [(meetings.count(source, item, BOUGHT), source) for source in sources]
            count, source = max(counts, default=(0, NONE))
            if count:
                yield item, self._met(meetings, source, BOUGHT, count)

    def _linked_bridges(self) -> Iterator[tuple[int, str]]:
        """The best listed items that met a clicked one, each with the name of the latest such."""
        for bridge in self._bridges:
            if links := self._links(bridge):
                yield bridge, self._name(links[0])

    def _indirect(self, items: list[int]) -> Found:
        waiting = [item for item in items if not self._links(item)]
        for bridge, clicked in self._linked_bridges():
            if not waiting:
                return
            meetings = Meetings(self._index, self._own, [bridge], waiting)
            for item in waiting:
                if count := meetings.count(bridge, item, WITH):
                    way = BOUGHT if meetings.count(bridge, item, BOUGHT) == count else WITH
                    met = self._met(meetings, bridge, way, count)
                    verb = "chose" if way == BOUGHT else "opened"
                    text = f"{met.text}, which others {verb} with {clicked}"
                    yield item, Reason("through", text, count, met.other)
            waiting = [item for item in waiting if not meetings.count(bridge, item, WITH)]

    def _like(self, items: list[int], others: list[int], least: float, tail: str = "") -> Found:
        likeness, rows = Likeness(self._catalogue), self._rows
        by_row = {rows.item(other) - 1: other for other in others}
        for item in items:
            match = likeness.best_match(rows.item(item) - 1, by_row) if item < len(rows) else None
            if match and match.similarity >= least and (shared := likeness.in_words(match)):
                other = by_row[match.other]
                text = f"Shares {shared} with {self._name(other)}{tail}"
                yield item, Reason("alike", text, 0, self._ids[other])

    def _like_a_click(self, items: list[int], least: float = 0) -> Found:
        latest = self._opened or self._history["item"].tolist()
        return self._like(items, _first_held(latest, self._rows, COMPARED), least)

    def _much_alike(self, items: list[int]) -> Found:
        """Like a clicked item, or else like a listed one that visitors opened with those."""
        found = dict(self._like_a_click(items, _ALIKE))
        for bridge, clicked in self._linked_bridges():
            if waiting := [item for item in items if item not in found]:
                tail = f", which others opened with {clicked}"
                found |= self._like(waiting, [bridge], _ALIKE, tail)
        yield from found.items()

    def _times_sold(self, item: int) -> int:
        conversions = self._index.arrays.conversions
        return int(conversions.item(item, PURCHASE - 1)) if self._degree(item) else 0

    def _sales(self, items: list[int]) -> Found:
        for item in items:
            if sold := self._times_sold(item):
                yield item, Reason("sold", f"Bought {_counted(sold, 'time')} in all", sold)

    def _recent(self, item: int) -> Reason | None:
        for span, words in _SPANS if self._index.clock.timed else ():
            if (count := evidence.count_recent(self._index.arrays, item, span)) > 2:
                text = f"{count:,} visitors opened it in the latest {words}"
                return Reason("recent", text, count)
        return None

    def _visits(self, items: list[int]) -> Found:
        for item in items:
            degree = self._degree(item)
            if not degree:
                yield item, Reason("none", "No visitor has opened it yet")
            elif recent := self._recent(item):
                yield item, recent
            elif degree > self._times_sold(item):
                text = f"{_counted(degree, 'visitor')} opened it in all"
                yield item, Reason("popular", text, degree)

    def _arrival(self, items: list[int]) -> Found:
        catalogue, ids = self._catalogue, self._ids
        name = catalogue.role("published")
        for item in items:
            date = catalogue.get(ids[item]).get(name) if name and item < len(ids) else None
            text = "In order of first appearance" if date is None else f"Published {date}"
            yield item, Reason("new", text)

    def steps(self) -> list[Step]:
        """First the evidence that the model goes by. One of the last two always gives a reason."""
        steps: list[Step] = []
        match self._model.name:
            case "content":
                steps.append(self._like_a_click)
            case "together":
                steps.append(self._bought_with)
            case "newest":
                steps.append(self._arrival)
            case "popular" | "trending":
                steps.append(self._visits if self._listing.goal == VIEW_GOAL else self._sales)
        steps += [self._this_visit, self._earlier_visits, self._direct, self._indirect]
        if self._model.needs_training:  # no other weighs words against behaviour
            steps.append(self._much_alike)
        return [*steps, self._sales, self._visits]


def compile_reasons(index: Index) -> None:
    """Load the kernels that only some reasons call."""
    list(Meetings(index, NONE, [], []).strongest([], (), 1))
    evidence.find_session(index.directory, 0)
    evidence.find_strongest_events(_NO_EVENTS, np.empty(0, np.int64), np.empty((0, 2), np.int64))
    evidence.count_returns(index.arrays, 0, NONE)
    evidence.count_recent(index.arrays, 0, 0)
