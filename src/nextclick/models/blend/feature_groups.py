"""The names of the ranker's inputs, in groups of WIDTH. A ranker reads only the groups it needs.

A group has features of each candidate, and features of the query, which are its context. Each lies
from 0 to about 4, so that one byte holds it well enough for training. Rankers are saved with these
names, so a group that has been released never changes: new features go in a new group.
"""

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from nextclick.jit import inline
from nextclick.jit.intrinsics import float_bits
from nextclick.jit.simd import WIDTH
from nextclick.models.blend.signals import SIGNALS


def _positions(names: str, first: int = 0) -> Any:
    """Each name's column, as an attribute that kernels can read."""
    kind: Any = namedtuple("Positions", names)  # type: ignore[misc]
    return kind(*range(first, first + len(kind._fields)))


# Every ranker starts with these two groups, so their positions are fixed.
SIGNAL = _positions(" ".join(name.replace(" ", "_") for name in SIGNALS))
ITEM = _positions(
    "diffused second_hop sessions seen current previous first back clicks followed "
    "trend_minutes trend_hours trend_days",
    WIDTH,
)
SESSION = _positions(
    "is_learned steps terms neighbours is_first_click is_reload repeat_share current_clicks "
    "current_sessions last_pair current_trend_minutes current_trend_hours current_trend_days "
    "top_trend_minutes top_trend_hours top_trend_days",
    WIDTH,
)

# These count from the start of their group.
EVENT = _positions(
    "carted bought carts purchases cart_rate purchase_rate neighbours_carted neighbours_bought "
    "converted_with"
)
EVENT_CONTEXT = _positions("current_carted current_bought conversions conversion_share")
HISTORY = _positions(
    "sessions recent_sessions last_sessions hour day fortnight half_year conversions "
    "recent_conversions purchases recent_purchases events short_sessions last_clicks "
    "session_share return_rate"
)
HISTORY_CONTEXT = _positions("sessions items absence overlap own_return_rate")
ATTRIBUTE = _positions(
    " ".join(f"{way}_{n}" for way in ("as_current", "in_session", "in_history") for n in range(4))
    + " price dearer_than_current cheaper_than_current off_session_price"
)
ATTRIBUTE_CONTEXT = _positions("current_price")
_STATISTICS = (
    " has_vector sessions_then first_share last_share repeat_share reload_share session_length "
    "first_seen last_seen mean_age"
)
SEQUENCE = _positions(
    "to_session log_probability to_centre to_wide_centre to_current to_previous" + _STATISTICS
)
SEQUENCE_CONTEXT = _positions(  # its statistics are the current item's
    "log_odds likeness last_step focus agreement current_to_centre" + _STATISTICS
)
CONTENT = _positions(
    "to_current to_previous to_third to_closest to_session to_title to_attributes to_likeliest "
    "to_history to_earlier likeness has_words is_new rarity lift_if_rare with_behaviour"
)
CONTENT_CONTEXT = _positions(
    "leads coherence last_step current_to_likeliest current_rarity current_is_new new_share "
    "has_unlearned_clicks"
)
TASTE = _positions(
    "customers customers_lately closest_customers short_sessions sessions closest_sessions known "
    "unlikely_return"
)
TASTE_CONTEXT = _positions("customers items")

GROUPS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "signals": (SIGNAL._fields, SIGNAL._fields),
    "item": (ITEM._fields, SESSION._fields),
    "events": (EVENT._fields, EVENT_CONTEXT._fields),
    "history": (HISTORY._fields, HISTORY_CONTEXT._fields),
    "attributes": (ATTRIBUTE._fields, ATTRIBUTE_CONTEXT._fields),
    "sequence": (SEQUENCE._fields, SEQUENCE_CONTEXT._fields),
    "content": (CONTENT._fields, CONTENT_CONTEXT._fields),
    "taste": (TASTE._fields, TASTE_CONTEXT._fields),
}
BASIC = "signals", "item"
MOST_FEATURES = WIDTH * len(GROUPS)


class FeatureLayout(NamedTuple):
    """A ranker's number of inputs, and the first column of each further group, or 0 without it."""

    width: int
    events: int
    history: int
    attributes: int
    sequence: int
    content: int
    taste: int


def layout_of(groups: tuple[str, ...]) -> FeatureLayout:
    starts = {name: WIDTH * place for place, name in enumerate(groups)}
    return FeatureLayout(
        WIDTH * len(groups), *(starts.get(name, 0) for name in FeatureLayout._fields[1:])
    )


@inline
def log_feature(value: float) -> float:
    """A fifth of log2(1 + value), roughly."""
    return float(
        np.float32(float_bits(np.float32(1 + value)) - (127 << 23)) * np.float32(0.2 / 2**23)
    )
