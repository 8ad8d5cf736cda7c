"""The known layouts, and the one call that recognises and applies them.

Frames hold values in their stored form: a letter for the type and then the text, or "" for a blank.
"""

import re
from typing import NamedTuple

import polars as pl

from nextclick.catalogue.roles import ROLES, plain
from nextclick.data.reading import Reading
from nextclick.errors import InputError
from nextclick.readers.feeds.frames import stored_frame
from nextclick.readers.feeds.layouts.bigcommerce import BIGCOMMERCE, BIGCOMMERCE_LEGACY
from nextclick.readers.feeds.layouts.google import GOOGLE
from nextclick.readers.feeds.layouts.layout import GROUP, Layout, Rule
from nextclick.readers.feeds.layouts.magento import MAGENTO
from nextclick.readers.feeds.layouts.meta import META
from nextclick.readers.feeds.layouts.prestashop import PRESTASHOP
from nextclick.readers.feeds.layouts.shopify import SHOPIFY, SHOPIFY_INVENTORY
from nextclick.readers.feeds.layouts.squarespace import SQUARESPACE
from nextclick.readers.feeds.layouts.wix import WIX
from nextclick.readers.feeds.layouts.woocommerce import WOOCOMMERCE

# The first that fits is taken.
LAYOUTS = [
    SHOPIFY_INVENTORY,
    SHOPIFY,
    WOOCOMMERCE,
    MAGENTO,
    PRESTASHOP,
    BIGCOMMERCE,
    BIGCOMMERCE_LEGACY,
    SQUARESPACE,
    WIX,
    META,
    GOOGLE,
]

_HANDLE = "handle|urlhandle"
_ZONE = r"(?i):\d\d ?(z|utc|gmt|[+-]\d\d)"
_OPTIONAL_IDS = re.compile(".*sku.*|reference")


class Arranged(NamedTuple):
    frame: pl.DataFrame
    layout: str | None
    are_variants: bool  # rows that share an id are variants of one product


def _column(frame: pl.DataFrame, names: str) -> str | None:
    by_plain = {plain(name): name for name in frame.columns}
    return next((by_plain[name] for name in names.split("|") if name in by_plain), None)


def _matching(frame: pl.DataFrame, pattern: str, spared: tuple[str, ...]) -> list[str]:
    names = [name for name in frame.columns if name not in spared and plain(name)]
    return [name for name in names if re.fullmatch(pattern, plain(name))]


def _evaluated(frame: pl.DataFrame, value: pl.Expr) -> pl.Series:
    """A layout's expression, over the texts of the columns that it names."""
    texts = {"row": pl.int_range(len(frame), eager=True)}
    for names in value.meta.root_names():
        name = _column(frame, names)
        blanks = pl.repeat("", len(frame), eager=True)
        written = frame[name].str.slice(1).fill_null("") if name else blanks
        # A data frame saves whole numbers as 2.0, if their column has blanks.
        texts[names] = written.str.replace(r"^(-?\d+)\.0$", "$1")
    return pl.DataFrame(texts).with_columns(value.alias("value"))["value"]


def _with_rule(frame: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    source = _column(frame, rule.source)
    if source is None:
        return frame
    values = _evaluated(frame, rule.value)
    if values.is_null().all():
        return frame
    name = rule.name or source
    stored = stored_frame(values.to_frame(), name).to_series()
    before = pl.col(name) if name in frame.columns else pl.lit("")
    return frame.with_columns(pl.when(values.is_null()).then(before).otherwise(stored).alias(name))


def _shared(frame: pl.DataFrame, layout: Layout, spared: tuple[str, ...]) -> pl.DataFrame:
    """Variants take what their product's row says, and a product its first variant's prices."""
    flag = "\0variant"  # no table's column has this name
    is_variant, filled = pl.col(flag), []
    for name in _matching(frame, layout.inherited, spared):
        is_stated = pl.col(name) != ""
        of_product = pl.col(name).filter(is_stated & ~is_variant).first().over(GROUP)
        filled.append(pl.coalesce(pl.when(is_stated).then(name), of_product, name))
    prices = [_column(frame, names) for names in layout.prices]
    if prices and prices[0]:
        is_priced = pl.col(prices[0]) != ""
        for name in filter(None, prices):  # a sale goes with the price that it reduces
            of_variant = pl.col(name).filter(is_variant & is_priced).first().over(GROUP)
            filled.append(pl.coalesce(pl.when(is_priced | is_variant).then(name), of_variant, name))
    flags = _evaluated(frame, layout.is_variant).alias(flag)
    return frame.with_columns(flags).with_columns(filled).drop(flag)


def _applied(frame: pl.DataFrame, layout: Layout, key: str, own: str) -> pl.DataFrame:
    spared = key, own
    if layout.product:
        frame = _with_rule(frame, layout.product._replace(name=GROUP))
    if GROUP in frame.columns:
        frame = _shared(frame, layout, spared)
    for rule in layout.rules:
        frame = _with_rule(frame, rule)
    if layout.rows is not None:
        frame = frame.filter(_evaluated(frame, layout.rows))
    if layout.product and key == _column(frame, layout.product.source):
        frame = frame.drop(GROUP, *_matching(frame, layout.of_one_variant, spared), strict=False)
    return frame.drop(_matching(frame, layout.unused, spared))


def _fits(frame: pl.DataFrame, layout: Layout) -> bool:
    return all(_column(frame, names) for names in layout.marks)


def arranged(frame: pl.DataFrame, key: str, own: str, reading: Reading) -> Arranged:
    """A table as its maker means it. `key` holds the ids, and `own` is left alone."""
    is_group = key == _column(frame, _HANDLE) or plain(key) in ROLES["variant"]
    layout = next((layout for layout in LAYOUTS if _fits(frame, layout)), None)
    if layout is None:
        return Arranged(frame, None, is_group)
    if layout.stock and not _column(frame, layout.stock):
        reading.remark(
            f"This {layout.name} export holds no stock, so it marks nothing as sold out. "
            "Merge a stock file, such as the inventory export, after it."
        )
    for name in _matching(frame, layout.local_times, ()):
        if (frame[name].str.contains("[1-9]") & ~frame[name].str.contains(_ZONE)).any():
            reading.remark(
                f"This {layout.name} export names no time zone, so its sales start and end by UTC. "
                "For another zone, write their dates as in 2026-03-01 00:00+01:00."
            )
    frame = _applied(frame, layout, key, own)
    if _OPTIONAL_IDS.fullmatch(plain(key)) and (blank := (frame[key] == "").sum()):
        if blank == len(frame):
            raise InputError(f"the item table's column {key!r} is empty, so its items have no ids")
        reading.remark(f"Left out {blank:,} row(s) of the item table without a SKU.")
        frame = frame.filter(pl.col(key) != "")
    return Arranged(frame, layout.name, is_group or layout.repeats)
