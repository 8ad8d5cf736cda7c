"""Shopify's and WooCommerce's product exports, which spread a product over several rows.

Frames hold values in their stored form: "t" and then the text, or "" for a blank.
"""

import re

import polars as pl

from nextclick.catalogue.roles import plain

SHOPIFY, WOOCOMMERCE = "Shopify", "WooCommerce"

_OF_A_VARIANT = re.compile(
    r"variant.*|option\dvalue|sku|barcodes?|price.*|compareatprice.*|costperitem|inventory.*"
    "|continuesellingwhenoutofstock|weight.*"
)
_OF_A_SALE = "saleprice", "datesalepricestarts", "datesalepriceends"


class _Columns:
    def __init__(self, frame: pl.DataFrame) -> None:
        self.names = {plain(name): name for name in frame.columns}

    def name(self, *choices: str) -> str | None:
        return next((self.names[choice] for choice in choices if choice in self.names), None)

    def text(self, *choices: str) -> pl.Expr:
        name = self.name(*choices)
        return pl.lit("") if name is None else pl.col(name).str.slice(1).fill_null("")


def shop_layout(frame: pl.DataFrame) -> str | None:
    name = _Columns(frame).name
    if name("handle", "urlhandle") and name(
        "option1value", "variantsku", "variantprice", "inventoryquantity"
    ):
        return SHOPIFY
    return WOOCOMMERCE if name("instock", "visibilityincatalog") and name("regularprice") else None


def handle_column(frame: pl.DataFrame) -> str | None:
    return _Columns(frame).name("handle", "urlhandle")


def _stated(name: str) -> pl.Expr:
    return pl.when(pl.col(name) != "").then(pl.col(name))


def shopify_variants(frame: pl.DataFrame, key: str, own: str) -> pl.DataFrame:
    """A row for each variant, with what only its product's first row says. `own` is left alone."""
    columns, handle = _Columns(frame), handle_column(frame)
    assert handle is not None
    text, names = columns.text, [name for name in frame.columns if name not in (own, handle)]
    of_variant = [name for name in names if _OF_A_VARIANT.fullmatch(plain(name))]
    is_variant = pl.any_horizontal(pl.col(handle).is_first_distinct(), *(pl.col(of_variant) != "",))
    quantity = text("variantinventoryqty", "inventoryquantity").str.strip_prefix("'")
    policy = text("variantinventorypolicy", "continuesellingwhenoutofstock").str.to_lowercase()
    tracker = "variantinventorytracker", "inventorytracker"
    sold_out = (
        ((text(*tracker) != "") | (columns.name(*tracker) is None))
        & (quantity.cast(pl.Float64, strict=False) <= 0).fill_null(False)
        & ~policy.is_in(["continue", "true"])
    )
    shared = [name for name in names if name not in of_variant]
    frame = frame.filter(is_variant).with_columns(
        *(_stated(name).first(ignore_nulls=True).over(handle).fill_null("") for name in shared),
        pl.when(sold_out).then(pl.lit("bfalse")).otherwise(pl.lit("btrue")).alias("In stock"),
    )
    if not columns.name("link", "url"):
        frame = frame.with_columns(link="t/products/" + text("handle", "urlhandle"))
    if key != handle:
        return frame.with_columns(item_group_id=pl.col(handle))
    return frame.drop(name for name in of_variant if re.search("option|sku|barcode", plain(name)))


def woocommerce_products(frame: pl.DataFrame) -> pl.DataFrame:
    """Variations take their parent's categories, and a parent its first variation's prices."""
    columns = _Columns(frame)
    text = columns.text
    if images := columns.name("images"):
        frame = frame.with_columns(pl.col(images).str.replace(r",\s+.*|,https?://.*", ""))
    if not columns.name("parent"):
        return frame
    rows = frame.select(
        own=pl.when(text("id") != "").then("id:" + text("id")).otherwise(text("sku")),
        sku=text("sku"),
        parent=text("parent"),
    )
    named = rows.filter(pl.col("sku") != "").unique("sku")
    parents = rows["parent"].replace(named["sku"], named["own"])
    is_variation = pl.lit(parents != "")
    group = pl.when(is_variation).then(parents).otherwise(rows["own"])
    frame = frame.with_columns(item_group_id="t" + group.str.strip_prefix("id:"))

    def first_of(name: str, which: pl.Expr) -> pl.Expr:
        return _stated(name).filter(which).first(ignore_nulls=True).over("item_group_id")

    frame, variation = frame.with_columns(is_variation.alias("\0variation")), pl.col("\0variation")
    filled = []
    for plain_name, name in columns.names.items():
        if plain_name in ("categories", "tags", "images", "brands"):
            filled.append(pl.coalesce(_stated(name), first_of(name, ~variation), pl.lit("")))
        elif plain_name == "regularprice":
            filled.append(pl.coalesce(_stated(name), first_of(name, variation), pl.lit("")))
        elif plain_name in _OF_A_SALE and (regular := columns.name("regularprice")):
            is_priced = pl.col(regular) != ""  # a sale goes with the price that it reduces
            of_first = pl.col(name).filter(variation & is_priced).first().over("item_group_id")
            own = pl.when(is_priced | variation).then(pl.col(name))
            filled.append(pl.coalesce(own, of_first, pl.col(name)).alias(name))
        elif plain_name == "published":  # a draft's variations are not on sale either
            parent = first_of(name, ~variation)
            is_draft = parent.str.contains(r"^.(0|'?-1|false)$")
            filled.append(pl.when(is_draft).then(parent).otherwise(pl.col(name)).alias(name))
    return frame.with_columns(filled).drop("\0variation")
