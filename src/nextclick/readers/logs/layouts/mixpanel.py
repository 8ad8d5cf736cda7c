"""Mixpanel's events, raw or flat. Each site names its own events and their fields."""

from nextclick.readers.logs.layouts.published import Published

MIXPANEL = Published(
    "Mixpanel",
    "distinctid|properties.distinct_id time|properties.time event|eventname|name",
    "visitor=distinctid|properties.distinct_id time=time|properties.time "
    "event=event|eventname|name",
    has_gaps=True,
    lines="properties.products",
)
