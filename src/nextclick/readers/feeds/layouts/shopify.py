"""Shopify's exports of products and of inventory, which have a row for each variant."""

import polars as pl

from nextclick.readers.feeds.layouts.layout import Layout, Rule, cell, number

_HANDLE = "handle|urlhandle"
_SKU, _BARCODE = "variantsku|sku", "variantbarcode|barcode|barcodes"
_PRICE, _IMAGE = "variantprice|price", "imagesrc|productimageurl"
_QUANTITY = "variantinventoryqty|inventoryquantity"
_TRACKER = "variantinventorytracker|inventorytracker"
_POLICY = "variantinventorypolicy|continuesellingwhenoutofstock"
_AVAILABLE = "availablenoteditable|available"
_OF_A_VARIANT = (
    r"variant.*|option\dvalue|sku|barcodes?|price.*|compareatprice.*|costperitem|inventory.*"
    "|continuesellingwhenoutofstock|weight.*"
)

_may_be_oversold = cell(_POLICY).str.to_lowercase().is_in(["continue", "true"])
_is_in_stock = (number(_QUANTITY) > 0).fill_null(True) | _may_be_oversold
_variant_cells = map(cell, ["option1value", _SKU, _BARCODE, _PRICE, _QUANTITY])
# An apostrophe keeps a spreadsheet from taking a code for a number.
_CODES = [Rule(names, cell(names).str.replace(r"^'(\d)", "$1")) for names in (_SKU, _BARCODE)]

SHOPIFY = Layout(
    "Shopify",
    marks=[_HANDLE, "option1value|variantsku|variantprice|inventoryquantity"],
    product=Rule(_HANDLE, cell(_HANDLE)),
    inherited=f"(?!({_OF_A_VARIANT})$).*",
    rules=[
        *_CODES,
        Rule(_IMAGE, cell(_IMAGE).first().over(cell(_HANDLE))),
        Rule(_QUANTITY, _is_in_stock, "In stock"),
        Rule(_TRACKER, pl.when(cell(_TRACKER) == "", cell("instock") != "").then(True), "In stock"),
        Rule(_HANDLE, pl.when(cell("link|url") == "").then("/products/" + cell(_HANDLE)), "link"),
    ],
    # The other rows only add an image.
    rows=cell(_HANDLE).is_first_distinct() | (pl.concat_str(_variant_cells) != ""),
    of_one_variant=r"option\dvalue|(variant)?(sku|barcodes?)",
    repeats=True,
    stock=_QUANTITY,
)

# A row for each variant at each location, where the count may be "not stocked".
SHOPIFY_INVENTORY = Layout(
    "Shopify inventory",
    marks=[_HANDLE, "location", _AVAILABLE],
    rules=[*_CODES, Rule(_AVAILABLE, (number(_AVAILABLE) > 0).fill_null(False), "In stock")],
    unused="(?!instock$).*",
    repeats=True,
)
