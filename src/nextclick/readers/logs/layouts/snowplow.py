"""Snowplow's enriched events. Each warehouse has its own prefix and suffix for an entity."""

from nextclick.readers.logs.layouts.published import Published

SNOWPLOW_SHOP = Published(
    "Snowplow shop events",
    "domainuserid collectortstamp *ecommerce_action*.type *ecommerce_product*.id",
    "session=domainsessionid visitor=domainuserid time=derivedtstamp|collectortstamp "
    "event=*ecommerce_action*.type item=*ecommerce_product*.id",
    product_events="productview=view addtocart=cart transaction=purchase",
    page_events="pageview=view",
    spares="event=event",
)

SNOWPLOW = Published(
    "Snowplow",
    "domainuserid collectortstamp event",
    "session=domainsessionid visitor=domainuserid time=derivedtstamp|collectortstamp "
    "event=event item=itemid|productid|pageurlpath|pageurl",
    page_events="pageview=view",
)
