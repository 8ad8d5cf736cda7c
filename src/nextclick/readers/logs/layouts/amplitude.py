"""Amplitude's event export. A session's id is the millisecond at which it began."""

from nextclick.readers.logs.layouts.published import Published

AMPLITUDE = Published(
    "Amplitude",
    "amplitudeid eventtime eventtype",
    "visitor=deviceid|amplitudeid session=sessionid time=eventtime event=eventtype",
    has_gaps=True,
    fields_in="event_properties",
    lines="event_properties.products",
    spares="visitor=userid",
    sessions_repeat=True,
    no_session="-1",
)
