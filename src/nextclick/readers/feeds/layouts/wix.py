"""Wix's product export, where rows of variants follow their product's."""

import polars as pl

from nextclick.readers.feeds.layouts.layout import Layout, Rule, cell, number, reduced

_discount, _is_percent = number("discountvalue"), cell("discountmode") == "PERCENT"
_amount = pl.when(_is_percent).then(number("price") * _discount / 100).otherwise(_discount)
_image = cell("productimageurl").str.replace(";.*", "")

WIX = Layout(
    "Wix",
    marks=["handleid", "fieldtype"],
    rules=[
        Rule("discountvalue", reduced(number("price"), _amount), "sale_price"),
        Rule("collection", cell("collection"), "categories"),
        Rule(
            "productimageurl",
            _image.str.replace("^[^/]+$", "https://static.wixstatic.com/media/$0"),
        ),
    ],
    rows=cell("fieldtype").str.to_lowercase() == "product",
    unused="fieldtype|collection|discount.*|additionalinfo.*|customtext.*|productoptiontype.*",
)
