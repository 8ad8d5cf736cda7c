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
from nextclick.placements.definition import arms_of, etag_of, keeping
from nextclick.placements.results import results_of
from nextclick.serving.http.events import keys_of
from nextclick.storage.records import (
    Arrival,
    Erasure,
    Impression,
    PlacementChange,
    RobotVerdict,
    SignIn,
)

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
        return results_of(own[at], own, self.held.visits_of_people(), self.now, "EUR")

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


@pytest.mark.parametrize("seed", range(10))
def test_nothing_that_happens_later_changes_a_past_day(seed):
    draw, shop, past = random.Random(seed), Shop(home={}), {}
    for day in range(1, 12):
        shop.now = START + day * DAY
        for _ in range(40):
            shop.now += HOUR // 2
            who, step = f"v{draw.randrange(12)}", draw.random()
            if step < 0.05:
                shop.save("home", draw.choice([{}, {"model": "none"}, SPLIT]))
            elif step < 0.4:
                shop.do(who, "a", list_id=shop.ask("home", who, who)[1])
            elif step < 0.95:
                time = shop.now - draw.choice([0, HOUR, 3 * DAY])
                event = Event(who, "a", time, None, PURCHASE, who, draw.choice([9, day**3, 1e9]))
                event.order_id, event.report = f"{who} {draw.randrange(4)}", shop.now
                event.is_public = draw.random() < 0.6
                shop.held.apply([Arrival(shop.now), event])
            else:
                shop.restart()
        days = {(each.day, each.experiment, each.arm): each for each in shop.results("home").days}
        assert {key: days[key] for key in days if key[0] in {key[0] for key in past}} == past
        past = days
    assert len(past) >= 11


def test_retention_moves_nobody_to_a_later_day():
    shop = Shop(home={})
    for _ in range(3):
        shop.now += DAY
        shop.ask("home", "s")
        shop.do("s", "a", PURCHASE, value=5)
    days = shop.results("home").days
    for dropped in (1, 2):
        shop.held.retain(START + (dropped + 1) * DAY)
        assert shop.results("home").days == days[dropped:]


@pytest.mark.parametrize("slow", [90_000_000, HOUR // 2, 8 * HOUR])
def test_a_purchase_with_a_slow_clock_counts_on_the_day_that_it_arrives(slow):
    shop = Shop(home={})
    shop.do("s", "a", list_id=shop.ask("home", "s")[1])
    shop.held.apply([Arrival(shop.now + DAY)])
    for item in "ab":
        shop.do("s", item, PURCHASE, value=5, ago=slow)
    found = [(d.orders, d.purchases, d.credited_revenue) for d in shop.results("home").days]
    assert found == [(0, 0, 0), (1, 2, 5)]


def test_a_click_earns_credit_after_an_experiment_starts():
    shop = Shop(home={})
    for session in "st":
        shop.do(session, "a", list_id=shop.ask("home", session)[1])
    shop.save("home", SPLIT)
    shop.ask("home", "t")
    shop.restart()
    for session in "st":
        shop.do(session, "a", PURCHASE, value=5)
    before = shop.results("home", 0).arms["default"]
    assert (before.credited_revenue, before.revenue) == (10, 0)
    assert shop.total("home", "credited_revenue", "revenue") == [0, 5]


def test_the_order_of_keys_changes_nothing():
    arms = {"now": {}, "z": {"n": 3}, "2027": {"n": 4}}
    shop = Shop(home={"arms": arms})
    given, first = [shop.ask("home", n)[0] for n in range(30)], shop.held.running["home"].saved
    shop.save("home", first | {"arms": dict(sorted(arms.items()))})
    shop.restart()
    assert [shop.ask("home", n)[0] for n in range(30)] == given
    assert (shop.results("home").experiment, list(shop.results("home").arms)) == (1, list(arms))
    assert etag_of(shop.held.running["home"].saved) == etag_of(first)


def test_an_arms_rules_join_the_placements_and_keeping_it_is_noted():
    arms = {"all": {}, "hats": {"share": 0.5, "where": {"category": "Hats"}, "exclude": [2]}}
    definition = {"where": {"price": {"max": 9}}, "exclude": [1], "arms": arms}
    kept = keeping(definition, "hats")
    assert kept == {"where": {"price": {"max": 9}, "category": "Hats"}, "exclude": [1, 2]}
    assert arms_of(definition)[1].options == arms_of(kept)[0].options
    shop = Shop(home=definition)
    shop.save("home", kept)
    shop.save("home", {})
    ended = shop.results("home", 0)
    assert (ended.kept, ended.advice, '"hats" was kept' in ended.verdict) == ("hats", None, True)


def test_of_two_changes_to_one_version_the_first_in_the_log_holds():
    shop, etags = Shop(home={}), [etag_of({})]
    changes = [(START + 9, {"n": 1}), (START + 8, {"n": 2}), (START + 10, None)]
    shop.held.apply(PlacementChange("home", new, time, etags) for time, new in changes)
    shop.restart()
    assert shop.held.running["home"].saved == {"n": 1}
    assert shop.held.refused == [START + 8, START + 10]


def test_a_robot_leaves_the_figures_and_returns_when_restored():
    shop = Shop(home=SPLIT)
    for who in ("person", "robot"):
        shop.ask("home", who, who)
        shop.do(who, "a", PURCHASE, who, 5)
    for is_robot, expected in ((True, [1, 1, 5]), (False, [2, 2, 10])):
        shop.now += 1
        shop.held.apply([RobotVerdict(id_key("robot"), shop.now, is_robot, "", 0)])
        shop.restart()
        assert shop.total("home", "visitors", "orders", "revenue") == expected


@pytest.mark.parametrize(
    ("old", "new", "advice", "words"),
    [
        ((10, 30), (5, 30), "switch", "EUR a month (between +"),
        ((10, 30), (5, 15), "switch", "conversion is proven, and one in revenue is not"),
        ((10, 30), (5, 5), "switch", "but so is a loss of revenue"),
        ((5, 30), (10, 30), "stop", 'Stop, and keep "old".'),
        ((50, 30), (50, 30), "wait", "more days."),
    ],
)
def test_the_verdict_is_in_money_and_time(old, new, advice, words):
    shop, sizes = Shop(home=SPLIT), Counter()
    for n in range(4000):
        shop.now += DAY // 400
        sizes[arm := shop.ask("home", n)[0]] += 1
        one_in, value = {"old": old, "new": new}[arm]
        if sizes[arm] % one_in == 0:
            shop.do(n, "a", PURCHASE, value=value)
    results = shop.results("home")
    assert (results.advice, words in results.verdict) == (advice, True)
    gain, expected = results.gain_per_month, 400 * 30 * (new[1] / new[0] - old[1] / old[0])
    assert gain.low < gain.value == pytest.approx(expected, abs=300)
    assert results.revenue_is_proven == (gain.low > 0)
    assert results.more_days == (results.more_visitors and -(-results.more_visitors // 400))


@pytest.mark.parametrize(("days", "visitors"), [(1, 4000), (10, 20)])
def test_no_month_is_projected_from_a_day_or_from_a_few_buyers(days, visitors):
    shop = Shop(home=SPLIT)
    for n in range(visitors):
        shop.now += days * DAY // visitors
        if shop.ask("home", n)[0] == "new" or n % 5 == 0:
            shop.do(n, "a", PURCHASE, value=30)
    results = shop.results("home")
    assert (results.gain_per_month, "month" in results.verdict) == (None, False)


@pytest.mark.parametrize(
    ("definition", "named"),
    [
        ({"nn": 3}, "nn"),
        ({"n": 1001}, "1000"),
        ({"metric": "joy"}, "joy"),
        ({"model": "magic"}, "magic"),
        ({"share": 1}, "share"),
        (SPLIT | {"baseline": "older"}, "older"),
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
