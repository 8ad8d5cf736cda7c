"""Public data sets that have a header."""

from nextclick.readers.logs.layouts.published import Published

DATA_SETS = [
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
]
