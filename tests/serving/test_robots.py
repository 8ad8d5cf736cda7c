"""The bounds on addresses, and the signs that tracking has broken."""

import numpy as np
import pytest

from nextclick.data.event_types import PURCHASE
from nextclick.data.events import Event
from nextclick.data.units import DAY, HOUR, SECOND
from nextclick.folder.sales import Sales
from nextclick.serving.peers import Peers, shared_file
from nextclick.serving.robots import Addresses, is_crawler
from nextclick.serving.shared_addresses import SharedAddresses, empty_rings

CHROME = b"Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 Chrome/120.0.0.0 Safari/537.36"


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (CHROME + b" (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)", True),
        (b"Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)", True),
        (CHROME, False),
        (CHROME + b" MetaIAB Facebook", False),
        (b"okhttp/4.12.0", False),
        (b"", False),
    ],
)
def test_crawlers_are_told_from_browsers_and_apps(agent, expected):
    assert is_crawler(agent) is expected


def test_a_carriers_address_stays_in_at_a_busy_shop_and_a_burst_of_orders_does_not():
    addresses, random = Addresses(), np.random.default_rng(1)
    for visitor in range(1, 20_000):
        address = 0 if random.random() < 0.05 else visitor
        assert not addresses.add(address, visitor, [visitor], visitor * SECOND)
    found = []
    for visitor in range(20_000, 20_040):
        found += addresses.add(-1, visitor, [visitor], visitor * SECOND)
    assert {v for finding in found for v in finding.visitors} == set(range(20_000, 20_040))
    assert len({finding.group for finding in found}) == 1


def test_an_address_that_is_most_of_the_visitors_is_found():
    addresses = Addresses()
    found = [addresses.add(1, visitor, [], visitor * SECOND) for visitor in range(101)]
    assert not any(found[:100])
    assert list(found[100][0].visitors) == list(range(101))


def test_an_address_gets_no_further_with_four_workers(tmp_path):
    with shared_file(empty_rings(4)) as memory:
        workers = [SharedAddresses(Peers(tmp_path, n, 4, addresses=memory)) for n in range(4)]
    for visitor in range(1, 20_000):  # so that each ring goes round
        assert not workers[visitor % 4].add(str(visitor), visitor, [], visitor)
    found = [
        workers[n % 4].add("198.51.100.7", 20_000 + n, [], 2 * DAY + n * SECOND) for n in range(104)
    ]
    assert not any(found[:100])
    assert list(found[100][0].visitors) == list(range(20_000, 20_101))
    assert len({finding.group for findings in found for finding in findings}) == 1


def sales_on(days, orders=12, lines=1):
    sales = Sales()
    for day in days:
        for order in range(orders):
            time = day * DAY + 8 * HOUR + order * HOUR // 2
            sales.add([Event(order, item, time, type=PURCHASE) for item in range(lines)])
    return Sales(sales.to_array())


def test_purchases_that_stop_are_missed_after_a_day():
    sales = sales_on(range(10))
    assert not sales.problem(10 * DAY + 12 * HOUR)
    assert "12 orders were expected" in sales.problem(10 * DAY + 16 * HOUR)
    assert sales_on([0]).problem(2 * DAY)


def test_a_closed_weekend_or_a_small_shop_is_no_problem():
    weekdays = sales_on(day for day in range(19) if day % 7 < 5)
    assert not weekdays.problem(21 * DAY + 7 * HOUR)
    assert weekdays.problem(22 * DAY)
    assert not sales_on(range(10), orders=2, lines=20).problem(12 * DAY)
