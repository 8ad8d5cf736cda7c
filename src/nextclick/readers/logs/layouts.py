"""The layouts of public data sets, analytics tools and shops. Names are as `plain_name` gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    name: str
    marks: str  # the columns by which it is known
    roles: str = ""  # role=column, where the first of column|column that exists counts
    orders: bool = False  # every row is a line of an order
    # Analytics tools log much else, so only these events count: word=type, for products and pages.
    product_events: str = ""
    page_events: str = ""
    lines: str = ""  # the list in which an event with several products keeps their fields
    spare_visitor: str = ""  # for rows without the usual one

    def is_marked_by(self, columns: set[str]) -> bool:
        return all(columns.intersection(mark.split("|")) for mark in self.marks.split())


_PLAIN = "view=view cart=cart purchase=purchase"

PUBLISHED = [
    Published(
        "Diginetica purchases",
        "sessionid itemid timeframe eventdate ordernumber",
        "time=eventdate offset=timeframe",
        orders=True,
    ),
    Published(
        "Diginetica", "sessionid itemid timeframe eventdate", "time=eventdate offset=timeframe"
    ),
    Published("Globo", "sessionid clickarticleid clicktimestamp", "time=clicktimestamp"),
    Published("OTTO", "session aid ts type", "item=aid time=ts"),
    Published("RetailRocket", "timestamp visitorid event itemid", "visitor=visitorid item=itemid"),
    Published("MovieLens", "userid movieid rating timestamp", "visitor=userid item=movieid"),
    Published(
        "GA4",
        "userpseudoid eventtimestamp eventname",
        "visitor=userpseudoid time=eventtimestamp event=eventname "
        "item=itemid|items.item_id session=sessionid|gasessionid|event_params.ga_session_id "
        "value=itemrevenue|items.item_revenue",
        product_events=f"viewitem=view addtocart=cart {_PLAIN}",
        page_events="pageview=view",
    ),
    Published(
        "Segment",
        "anonymousid event timestamp receivedat|messageid",
        "visitor=anonymousid time=timestamp event=event "
        "item=productid|sku|properties.product_id price=price|properties.price "
        "quantity=quantity|properties.quantity",
        product_events="productviewed=view viewedproduct=view productadded=cart addedproduct=cart "
        f"ordercompleted=purchase completedorder=purchase {_PLAIN}",
        page_events="=view",  # a page call has no event
        lines="properties.products",
        spare_visitor="userid",
    ),
    Published(
        "Snowplow",
        "domainuserid collectortstamp event",
        "session=domainsessionid visitor=domainuserid time=derivedtstamp|collectortstamp "
        "event=event item=itemid|productid|pageurlpath|pageurl",
        page_events="pageview=view",
    ),
    Published(
        "Shopify orders",
        "name createdat lineitemquantity lineitemname",
        "order=name visitor=email time=createdat item=lineitemsku|lineitemname "
        "quantity=lineitemquantity price=lineitemprice",
        orders=True,
        product_events=_PLAIN,  # so that tips and other lines without a SKU are left out
    ),
    Published(
        "standard",
        "sessionid itemid time",
        "session=sessionid item=itemid time=time visitor=visitorid event=event value=value",
    ),
]
