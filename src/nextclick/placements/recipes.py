"""The usual widgets of a shop or a news site, each as a placement."""

from typing import Any, NamedTuple


class Recipe(NamedTuple):
    widget: str
    goes_on: str
    options: dict[str, Any]

    @property
    def definition(self) -> dict[str, Any]:
        return self.options | {"n": 6, "fields": ["title", "link", "image", "price"]}


# By the placement's name.
RECIPES = {
    "product": Recipe("You may also like", "A product's page", {}),
    "similar": Recipe("Similar products", "A product's page", {"model": "content"}),
    "together": Recipe("Bought together", "A product's page", {"model": "together", "fill": False}),
    "dearer": Recipe(
        "Dearer alternatives",
        "A product's page",
        {"model": "content", "where": {"category": {"same": True}, "price": {"min": "@current"}}},
    ),
    "home": Recipe("For you", "The home page", {"goal": "purchase", "at_most": {"category": 2}}),
    "buy-again": Recipe(
        "Buy it again",
        "The home page, or a customer's account",
        {"model": "history", "goal": "purchase", "fill": False},
    ),
    "best-sellers": Recipe(
        "Best sellers",
        "The home page, or a category's",
        {"model": "popular", "goal": "purchase", "page": ["category"]},
    ),
    "new-arrivals": Recipe("New arrivals", "The home page", {"model": "newest"}),
    "trending": Recipe(
        "Trending in a category",
        "Every category's page",
        {"model": "trending", "page": ["category"]},
    ),
    "recent": Recipe("Recently viewed", "The foot of any page", {"model": "recent"}),
    "last-day": Recipe(
        "The last 24 hours' stories",
        "A news site's front page, or the end of a story",
        {"where": {"published": {"within": "24h"}}, "repeats": "skip-known"},
    ),
    "cart": Recipe("Goes with your cart", "The cart's page", {"goal": "purchase"}),
}
