"""Google Analytics 4, nested as in BigQuery or flat."""

from nextclick.readers.logs.layouts.published import PLAIN_EVENTS, Published

GA4 = Published(
    "GA4",
    "userpseudoid eventtimestamp eventname",
    "visitor=userpseudoid time=eventtimestamp event=eventname "
    "item=itemid|items.item_id session=sessionid|gasessionid|event_params.ga_session_id "
    "value=itemrevenue|items.item_revenue",
    product_events=f"viewitem=view addtocart=cart {PLAIN_EVENTS}",
    page_events="pageview=view",
)
