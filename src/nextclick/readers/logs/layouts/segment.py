"""Segment's track and page calls."""

from nextclick.readers.logs.layouts.published import PLAIN_EVENTS, Published

SEGMENT = Published(
    "Segment",
    "anonymousid event timestamp receivedat|messageid",
    "visitor=anonymousid time=timestamp event=event "
    "item=productid|sku|properties.product_id price=price|properties.price "
    "quantity=quantity|properties.quantity",
    product_events="productviewed=view viewedproduct=view productadded=cart addedproduct=cart "
    f"ordercompleted=purchase completedorder=purchase {PLAIN_EVENTS}",
    page_events="=view",  # a page call has no event
    lines="properties.products",
    spares="visitor=userid",
)
