"""Meta's catalogue feed: Google's columns, and a few of its own."""

import polars as pl

from nextclick.readers.feeds.layouts.layout import Layout, Rule, cell, first_of_list

META = Layout(
    "Meta",
    marks=["id", "fbproductcategory|quantitytosellonfacebook|image0url|producttags0"],
    rules=[
        Rule(
            "image0url",
            pl.when(cell("imagelink") == "").then(first_of_list("image0url")),
            "image_link",
        ),
    ],
)
