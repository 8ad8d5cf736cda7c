"""Every known layout. The first that fits a log counts."""

from nextclick.readers.logs.layouts.amplitude import AMPLITUDE
from nextclick.readers.logs.layouts.data_sets import DATA_SETS
from nextclick.readers.logs.layouts.ga4 import GA4
from nextclick.readers.logs.layouts.mixpanel import MIXPANEL
from nextclick.readers.logs.layouts.published import Published
from nextclick.readers.logs.layouts.segment import SEGMENT
from nextclick.readers.logs.layouts.shopify import SHOPIFY
from nextclick.readers.logs.layouts.snowplow import SNOWPLOW, SNOWPLOW_SHOP
from nextclick.readers.logs.layouts.woocommerce import WOOCOMMERCE

_STANDARD = Published(
    "standard",
    "sessionid itemid time",
    "session=sessionid item=itemid time=time visitor=visitorid event=event value=value",
)

PUBLISHED = [
    *DATA_SETS,
    GA4,
    SEGMENT,
    SNOWPLOW_SHOP,
    SNOWPLOW,
    AMPLITUDE,
    SHOPIFY,
    WOOCOMMERCE,
    _STANDARD,
    MIXPANEL,
]
