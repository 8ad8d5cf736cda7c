"""Magento 2's product export, which Adobe Commerce shares."""

import polars as pl

from nextclick.readers.feeds.layouts.layout import Layout, Rule, cell

_VISIBILITIES = {
    "1": "Not Visible Individually",
    "2": "Catalog",
    "3": "Search",
    "4": "Catalog, Search",
}
_SETTINGS = (
    "storeviewcode|attributesetcode|producttype|useconfig.*|custom(design|layout|options).*"
    "|(small|thumbnail|swatch|additional)image.*|baseimagelabel|hidefromproductpage|pagelayout"
    "|(configurable|bundle|downloadable|related|crosssell|upsell|msrp|map|giftmessage).*"
    "|(display)?productoptions.*|additionalattributes|associatedskus|websiteid|managestock"
    "|outofstockqty|is(qtydecimal|decimaldivided)|(min|max)cartqty|notifyonstockbelow"
    "|(enable)?qtyincrements|deferredstockupdate"
)


def _products(rows: pl.Series) -> pl.Series:
    """A configurable product lists its variants, as in `sku=A-S,size=S|sku=A-M,size=M`."""
    table = rows.struct.unnest()
    listed = cell("configurablevariations").str.split("|")
    pairs = table.select("sku", variant=listed).explode("variant")
    pairs = pairs.with_columns(pl.col("variant").str.extract("(?:^|,)sku=([^,]+)"))
    pairs = pairs.drop_nulls().unique("variant", keep="first")
    return table["sku"].replace(pairs["variant"], pairs["sku"])


def _additional(code: str) -> Rule:
    """An attribute among others, as in `color=Red,material="Wool"|"Silk"`."""
    value = cell("additionalattributes").str.extract(rf"(?:^|,){code}=(.*?)(?:,\w+=|$)")
    return Rule("additionalattributes", value.str.replace_all('"', ""), code)


def _address(source: str, before: str, after: str = "") -> pl.Expr:
    text = cell(source)
    is_whole = text.str.contains("^$|^https?://")
    return pl.when(is_whole).then(text).otherwise(before + text.str.strip_prefix("/") + after)


_sku, _is_default_view = cell("sku"), cell("storeviewcode") == ""
_has_only_other_views = ~_is_default_view.any().over(_sku)
# Every path starts at the root category, which shoppers never see. A name's own slash is escaped.
_categories = (
    cell("categories")
    .str.replace_all(r"(^|,)(Default Category\b/?|[^,/]+/)", "$1")
    .str.replace_all(r"([^\\])/", "$1 > ")
    .str.replace_all(r"\/", "/", literal=True)
)

MAGENTO = Layout(
    "Magento",
    local_times="specialprice(from|to)date",
    marks=["sku", "storeviewcode|attributesetcode|productonline"],
    product=Rule(
        "configurablevariations",
        pl.struct(_sku, cell("configurablevariations")).map_batches(_products, pl.String),
    ),
    is_variant=(cell("itemgroupid") != _sku) | ~_is_default_view,
    inherited="categories|baseimage",
    prices=["price", "specialprice", "specialpricefromdate", "specialpricetodate"],
    rules=[
        Rule("categories", _categories),
        Rule("visibility", cell("visibility").replace(_VISIBILITIES)),
        Rule("isinstock", pl.when(cell("managestock") == "0").then(pl.lit("1"))),
        Rule("baseimage", cell("baseimage").replace("no_selection", "")),
        Rule("baseimage", _address("baseimage", "/media/catalog/product/")),
        Rule("urlkey", _address("urlkey", "/", ".html"), "link"),
        Rule("createdat", cell("createdat").str.replace(", ", " ")),
        *map(_additional, ["manufacturer", "brand", "color", "size", "material"]),
    ],
    # Another store view's row holds only what differs there.
    rows=_is_default_view | (_has_only_other_views & _sku.is_first_distinct()),
    unused=_SETTINGS,
)
