"""What the simulated shop sells. The range is the same for every seed."""

from typing import NamedTuple

import numpy as np
import polars as pl

from nextclick.jit import Array


class Product(NamedTuple):
    name: str
    price: float
    complement: str  # what people buy with it


# The last product of each category is used up, and so is bought again.
RANGE = {
    "Camping": [
        Product("tent", 180, "sleeping bag"),
        Product("sleeping bag", 70, "lantern"),
        Product("backpack", 60, "raincoat"),
        Product("lantern", 20, "gas canister"),
        Product("hammock", 40, "cushion"),
        Product("gas canister", 6, "kettle"),
    ],
    "Kitchen": [
        Product("kettle", 35, "teapot"),
        Product("frying pan", 30, "toaster"),
        Product("teapot", 25, "mug"),
        Product("toaster", 40, "kettle"),
        Product("mug", 9, "coffee"),
        Product("coffee", 8, "mug"),
    ],
    "Clothing": [
        Product("jacket", 110, "scarf"),
        Product("sweater", 55, "socks"),
        Product("scarf", 22, "cap"),
        Product("raincoat", 80, "cap"),
        Product("cap", 16, "scarf"),
        Product("socks", 7, "sweater"),
    ],
    "Home": [
        Product("desk lamp", 45, "wall clock"),
        Product("armchair", 290, "cushion"),
        Product("rug", 120, "cushion"),
        Product("wall clock", 28, "batteries"),
        Product("cushion", 18, "candle"),
        Product("candle", 10, "cushion"),
    ],
    "Audio": [
        Product("headphones", 90, "microphone"),
        Product("speaker", 75, "radio"),
        Product("turntable", 210, "speaker"),
        Product("radio", 50, "batteries"),
        Product("microphone", 65, "headphones"),
        Product("batteries", 5, "radio"),
    ],
}
COLOURS = ["Black", "Olive", "Navy", "Red", "Sand", "White", "Teal", "Amber", "Grey", "Plum"]
STYLES = ["classic", "compact", "deluxe", "everyday", "retro", "slim", "sturdy", "travel"]
BRANDS = ["Alder", "Brisk", "Cobble", "Dune"]
_PRICE_BY_STYLE = np.array([1.0, 0.85, 1.6, 0.7, 1.25, 1.1, 1.35, 0.9])

# Item n is a colour of group n // VARIANTS, and group g is model g // PRODUCTS of a product.
VARIANTS = 4
PRODUCT_LIST = [product for products in RANGE.values() for product in products]
PRODUCTS, PER_CATEGORY = len(PRODUCT_LIST), len(RANGE["Home"])
_NAMES = [product.name for product in PRODUCT_LIST]
COMPLEMENTS = np.array([_NAMES.index(product.complement) for product in PRODUCT_LIST])


def titles(colours: Array, styles: Array, names: pl.Series, series: Array) -> pl.Series:
    suffix = (" Mk " + pl.Series(series + 1).cast(str)).replace(" Mk 1", "")
    return pl.Series(COLOURS)[colours] + " " + pl.Series(STYLES)[styles] + " " + names + suffix


def item_table(count: int) -> pl.DataFrame:
    group, variant = np.divmod(np.arange(count), VARIANTS)
    model, product = np.divmod(group, PRODUCTS)
    series, style = np.divmod(model, len(STYLES))
    colour = (model + product + 3 * variant) % len(COLOURS)
    usual = np.array([product.price for product in PRODUCT_LIST])[product]
    ids = pl.Series(np.arange(1, count + 1))
    return pl.DataFrame(
        {
            "item_id": ids,
            "title": titles(colour, style, pl.Series(_NAMES)[product], series),
            "category": pl.Series(list(RANGE))[product // PER_CATEGORY],
            "price": np.ceil(usual * _PRICE_BY_STYLE[style] * (1 + series % 5 / 10)),
            "brand": pl.Series(BRANDS)[model % len(BRANDS)],
            "colour": pl.Series(COLOURS)[colour],
            "item_group_id": "G" + pl.Series(group + 1).cast(str),
            "link": "/shop/items/" + ids.cast(str),
            "image": "/shop/images/" + ids.cast(str) + ".svg",
        }
    )
