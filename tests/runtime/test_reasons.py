"""Reasons against a slow twin, which counts every session for every item."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import frame, log, shop_frame

import nextclick
from nextclick.index import evidence
from nextclick.runtime import item_training

TYPES = ["view", "cart", "purchase"]
YOU_DID = ["looked at this", "put this in your cart", "bought this"]
THEY_DID = {
    "carted": "put it in the cart with",
    "after": "opened it right after",
    "with": "opened it in the same visit as",
}
WEIGHTS = {"bought": 12, "carted": 6, "after": 5, "with": 1}

events = st.tuples(st.sampled_from("abcdefghij"), st.sampled_from([0, 0, 0, 1, 2]))
shops = st.lists(st.lists(events, min_size=1, max_size=5), min_size=3, max_size=14)
visits = st.lists(st.one_of(events, st.just(("unknown", 0))), max_size=6)


def fitted(sessions, spec="cknn", **more):
    """Every third session is Ann's, and all happen within an hour of November 2023."""
    rows = [
        (f"s{number}", item, 10 * number + step, TYPES[kind], None if number % 3 else "ann")
        for number, session in enumerate(sessions)
        for step, (item, kind) in enumerate(session)
    ]
    return nextclick.fit(shop_frame(rows), spec, **more)


def counted(count, noun):
    return f"{count} {noun}{'s' * (count != 1)}"


def ways_in(session, source, item):
    types = defaultdict(list)
    for each, kind in session:
        types[each].append(kind)
    if not (types[source] and types[item]):
        return []
    both = min(max(types[source]), max(types[item]))
    pairs = pairwise(session)
    follows = any((one, other) == (source, item) and kind < 2 for (one, _), (other, kind) in pairs)
    holds = {"bought": both == 2, "carted": both > 0, "after": follows, "with": True}
    return [way for way in holds if holds[way]]


class Twin:
    def __init__(self, sessions, visit, own, is_ann, listed):
        self.sessions, self.visit = sessions, visit
        self.others = [session for number, session in enumerate(sessions) if number != own]
        hers = [n for n in range(0, len(sessions), 3) if is_ann and not (visit and n == own)]
        self.history = [event for number in hers for event in sessions[number]]
        seen = [item for item, _ in visit if self.degree(item)]
        latest = seen or [item for item, _ in self.history]
        self.clicked = list(dict.fromkeys(reversed(latest)))[:4]
        self.bridges = [item for item in listed if item not in seen][:3]
        self.cart = {item for item, kind in visit if kind}

    def degree(self, item):
        return sum(item in dict(session) for session in self.sessions)

    def count(self, source, item, way):
        return sum(way in ways_in(session, source, item) for session in self.others)

    def met(self, source, item, way):
        count = self.count(source, item, way)
        if way == "bought":
            return f"Bought together with {source} {counted(count, 'time')}"
        return f"{counted(count, 'visitor')} {THEY_DID[way]} {source}"

    def own(self, item):
        if item in self.cart:
            yield "Already carted or bought in this visit"
        elif item in dict(self.visit):
            back = sum([each for each, _ in session].count(item) > 1 for session in self.others)
            others = f", and {counted(back, 'visitor')} came back to it" if back else ""
            yield f"Already opened in this visit{others}"
        if types := [kind for each, kind in self.history if each == item]:
            yield f"You {YOU_DID[max(types)]} in November 2023"

    def direct(self, item):
        strengths = {}
        for rank, source in enumerate(self.clicked, 1):
            counts = {way: self.count(source, item, way) for way in WEIGHTS}
            told = {"bought": 0, "carted": counts["bought"], "after": 0, "with": counts["carted"]}
            for way, count in counts.items():
                if count > told[way] and source != item:
                    is_of_cart = source in self.cart and way in ("bought", "carted")
                    share = WEIGHTS[way] * count / self.degree(source)
                    strengths[self.met(source, item, way)] = is_of_cart, share / rank**2
        return sorted(strengths, key=strengths.get, reverse=True)[:3]

    def indirect(self, item):
        if any(self.count(source, item, "with") for source in self.clicked):
            return []
        for bridge in self.bridges:
            links = [source for source in self.clicked if self.count(source, bridge, "with")]
            if links and (count := self.count(bridge, item, "with")):
                is_bought = self.count(bridge, item, "bought") == count
                way, verb = ("bought", "chose") if is_bought else ("with", "opened")
                return [f"{self.met(bridge, item, way)}, which others {verb} with {links[0]}"]
        return []

    def totals(self, item):
        sold, degree = sum(each.count((item, 2)) for each in self.sessions), self.degree(item)
        if sold:
            yield f"Bought {counted(sold, 'time')} in all"
        if degree > 2:
            yield f"{degree} visitors opened it in the latest hour"
        elif degree > sold:
            yield f"{counted(degree, 'visitor')} opened it in all"

    def reasons(self, item):
        return [*self.own(item), *self.direct(item), *self.indirect(item), *self.totals(item)]


@given(shops, visits, st.sampled_from([None, 0, 1]), st.booleans(), st.integers(0, 2))
def test_reasons_match_a_slow_twin(sessions, visit, own, is_ann, offset):
    model, typed = fitted(sessions), [(item, TYPES[kind]) for item, kind in visit]
    who = {
        "session_id": None if own is None else f"s{own}",
        "visitor_id": "ann" if is_ann else None,
    }
    listed = model.recommend(typed, **who).items
    twin = Twin(sessions, visit, own, is_ann, listed)
    page = model.recommend(typed, **who, offset=offset, explain=True)
    assert page.reasons == [twin.reasons(item)[0] for item in listed[offset:]]
    for item in {item for session in sessions for item, _ in session}:
        found = model.explain(typed, item, **who).reasons
        assert [reason.text for reason in found] == twin.reasons(item)


def test_counts_stop_at_the_most_recent_sessions_and_say_so():
    length = 1000
    read = evidence.SAMPLE // length
    filler = [f"x{n}" for n in range(length - 3)]
    sessions = [["a", "old", "a"]] * 5 + [["a", "b", "a", *filler]] * read
    model = nextclick.fit(log(*map(" ".join, sessions)), "cknn", max_session_clicks=length)
    who = f"{read} of the last {read} visitors to a"
    assert model.explain(["a"], "b").reasons[0].text == f"{who} opened it right after a"
    assert model.explain(["a"], "a").reasons[0].text.endswith(f"and {who} came back to it")
    assert {"after", "with"}.isdisjoint(each.kind for each in model.explain(["a"], "old").reasons)


def test_a_long_list_gets_each_items_own_count():
    counts = np.random.default_rng(1).integers(1, 4, 6000)
    sessions = [f"a i{item}" for item, count in enumerate(counts) for _ in range(count)]
    found = nextclick.fit(log(*sessions), "rules").recommend(["a"], 6000, explain=True)
    said = [int(reason.split()[0]) for reason in found.reasons]
    assert said == [counts[int(item[1:])] for item in found.items]
    assert len(said) == 6000


TITLES = {"a": "Alpine tent", "b": "Dome tent", "c": "Steel kettle", "d": "Glass kettle"}
TABLE = pl.DataFrame({"item_id": list(TITLES), "title": list(TITLES.values())})


def test_an_item_is_like_a_click_or_else_like_what_others_opened():
    model = nextclick.fit(log("a c", "a c"), items=TABLE)
    found = model.recommend(["a"], explain=True)
    assert dict(zip(found.items, found.reasons, strict=True)) == {
        "b": 'Shares the word "tent" with Alpine tent',
        "c": "2 visitors opened it right after Alpine tent",
        "d": 'Shares the word "kettle" with Steel kettle, which others opened with Alpine tent',
    }


@pytest.mark.parametrize("retitled", ["a", "b"])
def test_no_word_is_named_that_a_title_has_lost_before_the_index_follows(monkeypatch, retitled):
    model = nextclick.fit(frame([]), "content", items=TABLE)
    monkeypatch.setattr(item_training.ItemTraining, "add", lambda *_: None)
    model.set_item(retitled, title="Wool sock")
    model.set_item("new", title="Alpine tent")
    assert model.recommend(["a"], 1).items == ["b"]
    for item in ("b", "new"):
        assert str(model.explain(["a"], item)) == "No visitor has opened it yet"
