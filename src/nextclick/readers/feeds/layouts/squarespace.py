"""Squarespace's product export, where only a product's first variant describes it."""

import polars as pl

from nextclick.readers.feeds.layouts.layout import Layout, Rule, cell

_PRODUCT = "productidnoneditable"
_product = cell(_PRODUCT).replace("", None).forward_fill()
_link = "/" + cell("productpage") + "/p/" + cell("producturl")

SQUARESPACE = Layout(
    "Squarespace",
    marks=[_PRODUCT, "variantidnoneditable"],
    product=Rule(_PRODUCT, _product),
    inherited="product.*|title|description|categories|tags|visible|hostedimageurls",
    rules=[
        Rule(_PRODUCT, _product),
        Rule("saleprice", pl.when(cell("onsale") == "No").then(pl.lit(""))),
        Rule("producturl", pl.when(cell("producturl") != "").then(_link)),
        Rule("hostedimageurls", cell("hostedimageurls").str.replace(r"\s.*", ""), "image_link"),
    ],
    repeats=True,
)
