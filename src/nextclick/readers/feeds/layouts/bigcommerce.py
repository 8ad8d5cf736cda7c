"""BigCommerce's product export, where rows of variants and images follow their product's."""

import polars as pl

from nextclick.readers.feeds.layouts.layout import Layout, Rule, cell, number

_IMAGE = "internalimageurlexport|imageurlimport"

_kind, _tracking = cell("item"), cell("inventorytracking")
_product = (_kind == "Product").cum_sum()
_is_stocked = (number("currentstock") > 0).fill_null(False)
_is_in_stock = (
    pl.when(_tracking == "variant")
    .then((_is_stocked & (_kind == "Variant")).any().over(_product))
    .otherwise(_is_stocked | (_tracking != "product"))
)

BIGCOMMERCE = Layout(
    "BigCommerce",
    marks=["item", "id", "inventorytracking"],
    rules=[
        Rule("currentstock", _is_in_stock, "In stock"),
        Rule(_IMAGE, cell(_IMAGE).filter(cell(_IMAGE) != "").first().over(_product), "image_link"),
    ],
    rows=_kind == "Product",
    unused="item|type|options|(variant|internal)?image(?!link).*|video.*|youtubeid",
)

_is_offered = (cell("allowpurchases") != "N") & (cell("productvisible") != "N")
_is_counted = cell("trackinventory") == "by product"

BIGCOMMERCE_LEGACY = Layout(
    "BigCommerce",
    marks=["itemtype", "productcodesku"],
    rules=[
        Rule("allowpurchases|productvisible", _is_offered, "Visible"),
        Rule("currentstocklevel", ~_is_counted | (number("currentstocklevel") > 0), "In stock"),
        Rule("productimagefile1", cell("productimagefile1"), "image_link"),
    ],
    rows=cell("itemtype") == "Product",
    # Its availability is free text about delivery.
    unused="itemtype|producttype|productavailability|productimage.*|myob.*|eventdate.*",
)
