"""Lists under random rules, against a twin that applies them to a plain list of all items."""

import random
from collections import Counter

import polars as pl
import pytest

import nextclick
from nextclick.models.spec import MODELS

ITEMS = 150
SPECS = [
    *MODELS,
    "blend:shortlist=5,examples=0",
    "capacity:hops=false,k_visit=7",
    "capacity:structure=buckets,hops=false,k_visit=7",
    "capacity:over=sum,k_visit=30",
    "capacity:over=max",
    "bcsp:over=max",
]


@pytest.fixture(scope="module")
def clicks():
    return nextclick.simulate_shop(2500, ITEMS - 10, days=5, seed=3).clicks


@pytest.fixture(scope="module")
def table():
    """Prices and factors are powers of two, so that the twin's products are exact."""
    draw = random.Random(0)
    return {
        item: {
            "item_group_id": draw.choice([None, f"g{item // 3}", f"g{item // 3}"]),
            "brand": draw.choice([None, *"ABCDE"]),
            "colour": draw.choice(["red", "red", "red", "red", "blue"]),
            "tags": draw.sample("pqrstuvwxyz", draw.randint(0, 3)),
            "price": draw.choice([2.0, 4.0, 8.0, 64.0]),
            "available": draw.random() > 0.1,
        }
        for item in range(1, ITEMS + 1)
    }


@pytest.fixture(scope="module", params=SPECS)
def model(request, clicks, table):
    items = pl.DataFrame([{"item_id": item} | row for item, row in table.items()])
    return nextclick.fit(clicks, request.param, items=items)


class Twin:
    def __init__(self, model, clicks, table):
        self.model, self.table = model, table
        by_sessions = nextclick.fit(clicks, "popular").recommend([], 1000).items
        self.tie_break = {item: place for place, item in enumerate(by_sessions)}

    def values(self, item, name):
        value = self.table.get(item, {}).get(name)
        return set(value) if isinstance(value, list) else {value} - {None}

    def meets(self, item, where, current):
        for name, condition in where.items():
            values = self.values(item, name)
            if not isinstance(condition, dict):
                fits = condition in values
            elif "same" in condition:
                shares = any(values & self.values(other, name) for other in current)
                fits = shares == condition["same"]
            else:
                fits = min(values) <= condition["max"]
            if not fits:
                return False
        return True

    def ordering(self, session, cart, options):
        """All items that may be listed, and the order of the scored and the fill, with scores."""
        known = [event for event in session if event[0] in self.table]
        current = [item for item, _ in known[-1:]] or cart
        allowed = {
            item
            for item, row in self.table.items()
            if row["available"]
            and item not in options["exclude"]
            and self.meets(item, options["where"], current)
        }
        plain = self.model.recommend(
            session,
            1000,
            cart=cart,
            only=allowed,
            at_most={"item_group_id": None},
            goal=options["goal"].replace("revenue", "purchase"),
            repeats=options["repeats"],
            fill=options["fill"],
        )
        least = 1 if self.model.config.name == "doublerank" else 1e-37
        pairs = list(zip(plain.items, plain.scores, strict=True))
        scored = {item: score for item, score in pairs if score >= least}
        for item in scored:
            for boost in options["boost"]:
                scored[item] *= boost["by"] if self.meets(item, boost["where"], current) else 1
            scored[item] *= self.table[item]["price"] if options["goal"] == "revenue" else 1
        order = list(scored)
        if options["boost"] or options["goal"] == "revenue":
            order.sort(key=lambda item: (-scored[item], self.tie_break.get(item, 1000 + item)))
        if options["repeats"] != "allow":
            seen = options["repeats"] == "skip-seen"
            allowed -= {item for item, kind in session if seen or kind != "view"}
            allowed -= {*cart, *current}
        return allowed, [(item, scored[item]) for item in order] + pairs[len(order) :]

    def recommend(self, session, cart, options):
        allowed, ordering = self.ordering(session, cart, options)
        pins = {item: place for item, place in options["pin"].items() if item in allowed}
        caps = {name: n for name, n in ({"item_group_id": 1} | options["at_most"]).items() if n}

        def cells(item):
            return [(name, value) for name in caps for value in self.values(item, name)]

        counts, listed = Counter(cell for item in pins for cell in cells(item)), []
        for item, score in ordering:
            if item not in pins and all(counts[cell] < caps[cell[0]] for cell in cells(item)):
                counts.update(cells(item))
                listed.append((item, score))
        for item in sorted(pins, key=pins.get):
            listed.insert(pins[item] - 1, (item, 0))
        return listed


def some(draw, choices, most):
    return draw.sample(choices, draw.randint(0, most))


def random_where(draw, least=0):
    conditions = [
        ("brand", draw.choice(["A", {"same": True}, {"same": False}])),
        ("tags", draw.choice(["p", {"same": True}, {"same": False}])),
        ("colour", {"same": draw.random() < 0.7}),
        ("item_group_id", {"same": False}),
        ("price", {"max": 8}),
    ]
    return dict(draw.sample(conditions, draw.choice([least, least, 1, 2])))


def random_case(draw):
    items = [*range(1, 30), *range(1, ITEMS + 1)]
    kinds = ["view", "view", "view", "cart", "purchase"]
    session = [(item, draw.choice(kinds)) for item in some(draw, [*items, "unknown"], 5)]
    caps = [("brand", draw.randint(1, 4)), ("tags", 2), ("item_group_id", draw.choice([None, 2]))]
    options = {
        "goal": draw.choice(["view", "view", "purchase", "revenue"]),
        "repeats": draw.choice(["skip-last", "skip-last", "skip-seen", "allow"]),
        "fill": draw.random() < 0.8,
        "exclude": some(draw, items, 3),
        "where": random_where(draw),
        "at_most": dict(some(draw, caps, 2)),
        "boost": [
            {"where": random_where(draw, 1), "by": draw.choice([1 / 64, 0.5, 2, 1024])}
            for _ in range(draw.choice([0, 0, 1, 3]))
        ],
        "pin": dict(zip(some(draw, items, 3), draw.sample(range(1, 26), 3), strict=False)),
    }
    return session, some(draw, items, 2) if draw.random() < 0.3 else [], options


@pytest.mark.slow
def test_every_page_is_a_part_of_the_twins_list(model, clicks, table):
    twin, draw = Twin(model, clicks, table), random.Random(1)
    for _ in range(200):
        session, cart, options = random_case(draw)
        expected = twin.recommend(session, cart, options)
        for n, offset in ((1, 0), (draw.randint(2, 12), draw.choice([0, 3, 20])), (1000, 0)):
            found = model.recommend(session, n, cart=cart, offset=offset, **options)
            page = list(zip(found.items, found.scores, strict=True))
            assert page == expected[offset : offset + n], (session, cart, options, n, offset)
            assert [source == "pinned" for source in found.sources] == [
                item in options["pin"] for item in found.items
            ]


def test_a_plain_list_is_the_start_of_any_longer_one(model):
    draw = random.Random(2)
    for _ in range(100):
        session, cart, options = random_case(draw)
        plain = {"cart": cart, "repeats": options["repeats"], "at_most": {"item_group_id": None}}
        whole = model.recommend(session, 1000, **plain)
        for n in (1, 3, 8, 20, 60, 100):
            found = model.recommend(session, n, **plain)
            assert (found.items, found.scores) == (whole.items[:n], whole.scores[:n])


def test_rank_returns_each_candidate_once(model, clicks, table):
    twin, draw = Twin(model, clicks, table), random.Random(3)
    for _ in range(100):
        session, cart, options = random_case(draw)
        given = draw.choices([*table, "unknown", "typo"], k=draw.choice([0, 1, 5, 80]))
        options["repeats"] = "allow"
        found = model.rank(session, given, cart=cart, **options)
        assert Counter(found.items) == Counter(set(given))

        allowed = twin.ordering(session, cart, options)[0]
        last = [item for item in dict.fromkeys(given) if item not in allowed]
        assert found.items[len(found) - len(last) :] == last
        first = found.items[: len(found) - len(last)]
        for item, place in options["pin"].items():
            if item in first and len(options["pin"]) == 1:
                assert first.index(item) == min(place, len(first)) - 1
        if not options["pin"] and not any(options["at_most"].values()):
            if model.config.name != "doublerank":  # a buried item may score less than its fill
                assert found.scores == sorted(found.scores, reverse=True)
            if model.config.name != "blend" and "over=sum" not in str(model.config):
                changes = {"only": given, "fill": True, "at_most": {"item_group_id": None}}
                listed = model.recommend(session, 1000, cart=cart, **options | changes)
                assert first[: len(listed)] == listed.items


def test_many_lists_equal_single_ones(model):
    draw = random.Random(4)
    sessions = [random_case(draw)[0] for _ in range(30)]
    for _ in range(10):
        options = random_case(draw)[2] | {"offset": draw.choice([0, 4])}
        found = model.recommend_many(sessions, 6, **options)
        assert list(found) == [model.recommend(session, 6, **options) for session in sessions]
