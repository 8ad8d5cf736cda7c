"""The known layouts, and the one call that recognises and applies them."""

from typing import NamedTuple

import polars as pl

from nextclick.catalogue.roles import ROLES, plain
from nextclick.data.reading import Reading
from nextclick.readers.feeds.layouts import shop_exports


class Arranged(NamedTuple):
    frame: pl.DataFrame
    layout: str | None
    are_variants: bool  # rows that share an id are variants of one product


def arranged(frame: pl.DataFrame, key: str, own: str, reading: Reading) -> Arranged:
    """A table of stored values as its maker means it. `key` holds the ids; `own` is left alone."""
    layout = shop_exports.shop_layout(frame)
    if layout == shop_exports.SHOPIFY:
        frame = shop_exports.shopify_variants(frame, key, own)
    elif layout == shop_exports.WOOCOMMERCE:
        frame = shop_exports.woocommerce_products(frame)
    if layout and "sku" in plain(key) and (blank := (frame[key] == "").sum()):
        reading.remark(f"Left out {blank:,} row(s) of the item table without a SKU.")
        frame = frame.filter(pl.col(key) != "")
    is_group = key == shop_exports.handle_column(frame) or plain(key) in ROLES["variant"]
    return Arranged(frame, layout, is_group)
