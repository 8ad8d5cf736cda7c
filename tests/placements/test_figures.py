import random
from collections import Counter
from itertools import count

import pytest

from nextclick.data.event_types import CART, PURCHASE, VIEW
from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.data.units import DAY, HOUR
from nextclick.errors import InputError
from nextclick.placements import Placements, placements
from nextclick.placements.definition import arms_of
from nextclick.placements.results import results_of
from nextclick.serving.http.events import keys_of
from nextclick.storage.records import Erasure, Impression, PlacementChange, SignIn

START = 20_000 * DAY
SPLIT = {"arms": {"old": {"model": "none"}, "new": {}}}


class Shop:
    def __init__(self, **definitions):
        self.held, self.now, self._serials = Placements(), START, count()
        for name, definition in definitions.items():
            self.save(name, definition)

    def save(self, name, definition):
        self.now += 1
        self.held.apply([PlacementChange(name, definition, self.now)])

    def restart(self):
        self.held = Placements.from_arrays(self.held.to_arrays())

    def ask(self, placement, session, visitor=None, anonymous=0, retry=None):
        experiment, keys = self.held.running[placement], keys_of(session, visitor)
        arm = self.held.arm_of(experiment, *keys, anonymous)
        arm = experiment.draw(keys[1] or keys[0]) if arm is None else arm
        list_id = f"{experiment.prefixes[arm]}{retry or next(self._serials)}"
        self.held.apply([Impression(list_id, *keys, self.now, anonymous, may_repeat=bool(retry))])
        return experiment.arms[arm].name, list_id

    def do(self, session, item, kind=VIEW, visitor=None, value=None, list_id=None, ago=0):
        self.held.apply([Event(session, item, self.now - ago, None, kind, visitor, value, list_id)])

    def results(self, placement, at=-1):
        own = self.held.of(placement)
        return results_of(own[at], own, self.held.visits.rows, self.now, "EUR")

    def total(self, placement, *names):
        arms = self.results(placement).arms.values()
        return [sum(getattr(arm, name) for arm in arms) for name in names]


@pytest.mark.parametrize("seed", range(12))
def test_figures_equal_those_of_a_plain_list_of_what_happened(seed):
    draw, shop = random.Random(seed), Shop(home=SPLIT, product=SPLIT)
    facts, lists = [], []  # a fact: placement, arm, visitor, figure, amount, item, time
    visits = {f"v{n}": 0 for n in range(12)}

    def arm_in(placement, visitor):
        return next((f[1] for f in facts if f[0] == placement and f[2] == visitor), None)

    for _ in range(400):
        shop.now += draw.choice([1, HOUR, 5 * HOUR])
        visitor, item, step = draw.choice(list(visits)), draw.randrange(3), draw.random()
        visits[visitor] += draw.random() < 0.2
        session = f"{visitor}-{visits[visitor]}"
        own = [each for each in lists if each[0] == visitor]
        if step < 0.3:
            placement = draw.choice(["home", "product"])
            arm, list_id = shop.ask(placement, session, visitor)
            assert arm_in(placement, visitor) in (None, arm)
            facts.append((placement, arm, visitor, "requests", 1, None, shop.now))
            lists.append((visitor, placement, list_id))
        elif step < 0.55 and own:
            lists.remove(clicked := draw.choice(own))
            for _ in range(2):
                shop.do(session, item, visitor=visitor, list_id=clicked[2])
            arm = arm_in(clicked[1], visitor)
            facts.append((clicked[1], arm, visitor, "clicks", 1, item, shop.now))
        elif step < 0.9:
            kind, value = draw.choice([CART, PURCHASE]), draw.randrange(10, 30)
            shop.do(session, item, kind, visitor, value)
            amounts = {"carts": 1} if kind == CART else {"purchases": 1, "revenue": value}
            clicks = [f for f in facts if (f[2], f[3], f[5]) == (visitor, "clicks", item)]
            last = [f[0] for f in clicks[-1:] if shop.now - f[6] <= 7 * DAY]
            for prefix, names in (("", ["home", "product"]), ("credited_", last)):
                facts += [
                    (name, arm, visitor, prefix + figure, amount, None, shop.now)
                    for name in names
                    for figure, amount in amounts.items()
                    if (arm := arm_in(name, visitor))
                ]
        elif step < 0.93:
            shop.held.apply([Erasure(id_key(visitor), shop.now, True)])
            facts = [fact for fact in facts if fact[2] != visitor]
            lists = [each for each in lists if each[0] != visitor]
        else:
            shop.restart()

    for placement in ("home", "product"):
        results, own = shop.results(placement), [f for f in facts if f[0] == placement]
        expected, found = Counter(), Counter()
        for fact in own:
            expected[fact[1], fact[3], fact[6] // DAY] += fact[4]
        for day in results.days:
            for figure in {fact[3] for fact in facts}:
                found[day.arm, figure, day.day.toordinal() - 719_163] += getattr(day, figure)
        assert +found == expected
        for name, arm in results.arms.items():
            assert arm.visitors == len({f[2] for f in own if f[1] == name})
            assert arm.buyers == len({f[2] for f in own if (f[1], f[3]) == (name, "purchases")})
        assert (results.arms["old"].lists, results.arms["new"].lists > 0) == (0, True)


def test_signing_in_changes_nobodys_arm_and_counts_one_visitor():
    shop, arms = Shop(home=SPLIT), Counter()
    for n in range(60):
        arm, _ = shop.ask("home", f"guest{n}")
        shop.do(f"guest{n}", "a", visitor=f"customer{n}")
        browser_arm, _ = shop.ask("home", f"first{n}", f"browser{n}")
        keys = keys_of(f"second{n}", f"member{n}")
        shop.held.apply([SignIn(*keys, shop.now, id_key(f"browser{n}"))])
        if n % 2:
            shop.restart()
        assert shop.ask("home", f"phone{n}", f"customer{n}")[0] == arm
        assert shop.ask("home", None, f"member{n}")[0] == browser_arm
        assert shop.ask("home", f"tablet{n}", f"member{n}", id_key(f"new{n}"))[0] == browser_arm
        assert shop.ask("home", f"signed out{n}", f"new{n}")[0] == browser_arm
        arms.update([arm, browser_arm])
    assert {name: arm.visitors for name, arm in shop.results("home").arms.items()} == arms
    assert min(arms["old"], arms["new"]) > 40


def test_erasing_one_session_leaves_the_visitors_arm_and_other_sessions():
    shop = Shop(home=SPLIT)
    for n in range(20):
        arm, _ = shop.ask("home", f"guest{n}")
        shop.do(f"guest{n}", "a", PURCHASE, f"v{n}", 5)
        shop.do(f"later{n}", "a", PURCHASE, f"v{n}", 7)
        shop.held.apply([Erasure(id_key(f"guest{n}"), shop.now)])
        assert shop.ask("home", None, f"v{n}")[0] == arm
    assert shop.total("home", "visitors", "requests", "revenue") == [20, 20, 140]
    saved = b"".join(array.tobytes() for array in shop.held.to_arrays().values())
    keys = (id_key(name).to_bytes(8, "little", signed=True) for name in ("guest3", "later3"))
    assert [key in saved for key in keys] == [False, True]


def test_retries_strangers_and_earlier_purchases():
    shop = Shop(home={})
    for _ in range(2):
        _, list_id = shop.ask("home", "s", retry="page 1")
        shop.held.apply([Impression(list_id, id_key("s"), 0, shop.now, seen=True)])
        shop.do("s", "a", list_id=list_id)
        shop.restart()
    shop.do("s", "b", list_id="invented")
    shop.do("s", "a", PURCHASE, value=9, ago=DAY + HOUR)
    shop.do("stranger", "a", PURCHASE, value=9)
    assert shop.total("home", "lists", "seen", "clicks", "purchases") == [1, 1, 1, 0]
    shop.do("t", "a", list_id=shop.ask("home", None)[1])
    assert shop.total("home", "visitors", "lists", "clicks") == [1, 2, 2]


def test_what_starts_a_new_experiment():
    shop = Shop(home={})
    for definition, number in [
        ({"n": 4}, 1),
        (SPLIT, 2),
        (SPLIT | {"fields": ["title"]}, 2),
        ({"arms": {"old": {"model": "none", "share": 0.5}, "new": {"n": 20}}}, 2),
        (SPLIT | {"n": 4}, 3),
        (SPLIT | {"n": 4, "metric": "revenue"}, 4),
        ({}, 5),
    ]:
        shop.save("home", definition)
        shop.ask("home", "s")
        assert shop.results("home").experiment == number
    shop.restart()
    assert [shop.results("home", at).ended is None for at in range(5)] == [False] * 4 + [True]
    assert sum(arm.requests for arm in shop.results("home", 1).arms.values()) == 3
    for n in range(1, 30):
        shop.save("home", SPLIT | {"n": n})
    assert len(shop.results("home").experiments) == 20
    shop.save("home", None)
    assert (shop.held.experiments, len(shop.held.to_arrays()["placements_visits"])) == ([], 0)


def test_an_implausible_value_swings_nothing():
    shop = Shop(home=SPLIT | {"metric": "revenue"})
    for n in range(2000):
        shop.ask("home", n)
        if n % 4 == 0:
            shop.do(n, "a", PURCHASE, value=20)
    shop.do(1, "a", PURCHASE, value=1e12)
    results = shop.results("home")
    assert shop.total("home", "revenue") == [500 * 20 + 2000]
    assert abs(results.arms["new"].lift.revenue_per_visitor.value) < 0.25
    assert (results.status, "implausible" in results.verdict) == ("too_early", True)


def test_a_winner_and_a_wrong_split_are_put_in_words():
    shop = Shop(home=SPLIT)
    for n in range(1000):
        if n % {"old": 10, "new": 3}[shop.ask("home", n)[0]] == 0:
            shop.do(n, "a", PURCHASE)
    assert shop.results("home").verdict.startswith('Switch to "new". Its conversion is ')
    assert shop.results("home").warnings == []
    lopsided = shop.held.running["home"].prefixes[0]
    shop.held.apply([Impression(lopsided, key, 0, shop.now) for key in range(1, 400)])
    assert "not what was set" in shop.results("home").verdict


def test_storage_is_bounded_and_follows_retention(monkeypatch):
    monkeypatch.setattr(placements, "MAX_VISITS", 150)
    shop, names = Shop(home={}, product=SPLIT), ("visitors", "requests", "buyers", "revenue")
    for n in range(1000):
        shop.now = START + n // 100 * DAY + 5
        for placement in ("home", "product"):
            shop.ask(placement, n)
        shop.do(n, "a", PURCHASE, value=2)
        if n % 70 == 69:
            shop.restart()
    shop.restart()
    assert shop.held.visits.count <= 150 + 10 * 3
    assert shop.total("home", *names) == shop.total("product", *names) == [1000] * 3 + [2000]
    assert "the latest 150 visitors" in shop.results("product").verdict
    shop.held.retain(START + 7 * DAY)
    assert shop.total("home", *names) == [300] * 3 + [600]
    assert shop.total("product", *names) == [1000] * 3 + [2000]


@pytest.mark.parametrize(
    ("definition", "named"),
    [
        ({"nn": 3}, "nn"),
        ({"n": 1001}, "1000"),
        ({"metric": "joy"}, "joy"),
        ({"model": "magic"}, "magic"),
        ({"share": 1}, "share"),
        ({"arms": {"a": {}}}, "2 to 10"),
        ({"arms": {"a": {}, "=b": {}}}, "=b"),
        ({"arms": {"a": {}, "b": 3}}, "'b'"),
        ({"arms": {"a": {}, "b": {"share": 0}}}, "'b'"),
        ({"arms": {"a": {"share": 0.5}, "b": {"share": 0.2}}}, "add up to 1"),
        ({"arms": {"a": {"share": 1}, "b": {}}}, "add up to 1"),
    ],
)
def test_bad_definitions_are_named(definition, named):
    with pytest.raises(InputError, match=named):
        arms_of(definition)
