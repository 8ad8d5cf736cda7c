"""The home page of a visitor who has taste, and little wish to see the same things again."""

import random

import numpy as np
import pytest
from samples import shop_frame

import nextclick

TASTES, ITEMS = 8, 40  # of each taste


def customers(count, sessions, kind):
    """Each has 12 different items of one taste, over so many sessions."""
    draw, rows = random.Random(3), []
    for visitor in range(count):
        for place, number in enumerate(draw.sample(range(ITEMS), 12)):
            turn = place * sessions // 12
            item, second = f"{visitor % TASTES}-{number}", 20 * (turn * count + visitor) + place
            rows.append((f"s{visitor}-{turn}", item, second, kind, f"v{visitor}"))
    return shop_frame(rows)


@pytest.mark.parametrize("kind", ["view", "purchase"])
@pytest.mark.parametrize(("count", "sessions"), [(64, 1), (64, 12), (800, 1), (400, 4)])
def test_a_home_page_has_new_items_of_the_visitors_taste(count, sessions, kind):
    log = customers(count, sessions, kind)
    model, known, suited = nextclick.fit(log), [], []
    for visitor in range(32):
        had = set(log.filter(visitor_id=f"v{visitor}")["item_id"])
        listed = model.recommend([], 10, visitor_id=f"v{visitor}").items
        known += [item in had for item in listed]
        suited += [item.startswith(f"{visitor % TASTES}-") for item in listed]
    assert np.mean(known) < 0.05
    assert np.mean(suited) > 0.9
