"""The public call that simulates a shop."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nextclick.data.events import Events
from nextclick.data.units import DAY, SECOND
from nextclick.errors import whole_number
from nextclick.simulation.browsing import simulate_views
from nextclick.simulation.draws import Releases
from nextclick.simulation.shopping import simulate_shopping

OPENING = 1_767_225_600 * SECOND  # 1 January 2026, UTC
_LONGEST = 180 * DAY  # a longer log starts earlier, as a log that reaches the future is refused


@dataclass(frozen=True)
class SimulatedShop:
    """A made-up log and its item table.

    Attributes:
        clicks: The events, session by session.
        items: `item_id`, `title`, `category` and `price`. Unless the log has views only, also
            `brand`, `colour`, `item_group_id` (shared by a product's colours), `link` and `image`.
    """

    clicks: Events
    items: pl.DataFrame


def simulate_shop(
    clicks: int = 200_000,
    items: int = 2_000,
    days: int = 30,
    seed: int = 0,
    *,
    views_only: bool = False,
) -> SimulatedShop:
    """Simulate a shop's log. The same arguments give the same shop.

    Popularity is skewed, and new items keep arriving. Visitors follow links, compare colours, add
    items and their complements to a cart, and order. Most are known and have a favourite category.
    They come back for what they left in the cart, and reorder what they use up.

    Args:
        clicks: The exact number of events.
        items: The size of the catalogue.
        days: How long the log lasts.
        seed: Another seed gives other traffic, on the same item table unless `views_only` is set.
        views_only: Give a plain click log instead, with no carts, orders, visitors or variants.
    """
    clicks = whole_number("clicks", clicks, 1, 1_000_000_000)
    items = whole_number("items", items, 1, 100_000_000)
    span = whole_number("days", days, 1, 10_000) * DAY
    random = np.random.default_rng(whole_number("seed", seed, 0, 2**63))
    opening = OPENING - max(span - _LONGEST, 0)
    releases = Releases.drawn(random, items, opening, span)
    simulate = simulate_views if views_only else simulate_shopping
    return SimulatedShop(*simulate(random, clicks, releases, opening, span))
