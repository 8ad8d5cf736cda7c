"""The usual widgets of a shop or a news site, each as a placement."""

from typing import Any, NamedTuple

import msgspec

from nextclick.catalogue.catalogue import Catalogue


class Recipe(NamedTuple):
    widget: str
    goes_on: str
    lists: str
    options: dict[str, Any]

    @property
    def definition(self) -> dict[str, Any]:
        return self.options | {"n": 6, "fields": ["title", "link", "image", "price"]}


# By the placement's name.
RECIPES = {
    "product": Recipe(
        "You may also like", "A product's page", "What this visitor is likely to open next", {}
    ),
    "similar": Recipe(
        "Similar products",
        "A product's page",
        "The most alike by the catalogue, so it needs no traffic",
        {"model": "content"},
    ),
    "together": Recipe(
        "Bought together",
        "A product's page",
        "What shared two orders or more with this product, or nothing",
        {"model": "together", "fill": False},
    ),
    "dearer": Recipe(
        "Dearer alternatives",
        "A product's page",
        "Similar products of its category that cost at least as much",
        {"model": "content", "where": {"category": {"same": True}, "price": {"min": "@current"}}},
    ),
    "home": Recipe(
        "For you",
        "The home page",
        "What this visitor is likely to buy, with at most two of a category",
        {"goal": "purchase", "at_most": {"category": 2}},
    ),
    "buy-again": Recipe(
        "Buy it again",
        "The home page, or a customer's account",
        "The visitor's own purchases, or nothing",
        {"model": "history", "goal": "purchase", "fill": False},
    ),
    "best-sellers": Recipe(
        "Best sellers",
        "The home page, or a category's",
        "The most bought, in the page's category if it gives one",
        {"model": "popular", "goal": "purchase", "page": ["category"]},
    ),
    "new-arrivals": Recipe(
        "New arrivals",
        "The home page",
        "The latest by their date of publication, or else by when they first appeared",
        {"model": "newest"},
    ),
    "trending": Recipe(
        "Trending in a category",
        "Every category's page",
        "The most opened of late, in the page's category",
        {"model": "trending", "page": ["category"]},
    ),
    "recent": Recipe(
        "Recently viewed",
        "The foot of any page",
        "The visitor's own views, newest first",
        {"model": "recent"},
    ),
    "last-day": Recipe(
        "The last 24 hours' stories",
        "A news site's front page, or the end of a story",
        "Fresh stories that this reader has not opened",
        {"where": {"published": {"within": "24h"}}, "repeats": "skip-known"},
    ),
    "cart": Recipe(
        "Goes with your cart",
        "The cart's page",
        "What is likely to be bought along with the cart",
        {"goal": "purchase"},
    ),
}


class FittedRecipe(msgspec.Struct):
    """A recipe under the names of one catalogue's attributes."""

    name: str
    widget: str
    goes_on: str
    lists: str
    definition: dict[str, Any]
    needs: list[str]  # attributes that the catalogue lacks, and that the list cannot do without


def fitted_recipe(name: str, catalogue: Catalogue) -> FittedRecipe:
    """Cards, caps and a page's attributes do without what the catalogue lacks. Filters cannot."""
    recipe, find = RECIPES[name], catalogue.find_name
    definition = recipe.definition
    needs = [attribute for attribute in definition.get("where", {}) if not find(attribute)]
    for option in ("where", "at_most"):
        rules = definition.pop(option, {})
        known = {find(key): rule for key, rule in rules.items() if find(key)}
        if known:
            definition[option] = known
    page = [find(key) for key in definition.pop("page", []) if find(key)]
    if page:
        definition["page"] = page
    # The page script reads a card's parts by their roles.
    definition["fields"] = [role for role in definition["fields"] if find(role)]
    return FittedRecipe(name, recipe.widget, recipe.goes_on, recipe.lists, definition, needs)
