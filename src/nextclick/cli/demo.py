"""The demo command: a tour of a simulated shop."""

import sys
from typing import TYPE_CHECKING

import nextclick
from nextclick.cli.arguments import Json, show
from nextclick.errors import whole_number
from nextclick.serving.settings import Settings
from nextclick.tables import text_table

if TYPE_CHECKING:
    from nextclick.serving.demo.shop import DemoShop

_SHOWN = 4  # items of each list


def _wants_console() -> bool:
    try:
        question = "\nOpen this shop's storefront and console? [Y/n] "
        return sys.stdin.isatty() and input(question).strip().lower() in ("", "y", "yes")
    except EOFError:
        return False


def _tour(shop: "DemoShop", model: "nextclick.Recommender") -> None:
    def title(item: str | int) -> str:
        return str(model.item(item)["title"])

    def tell(story: str, found: "nextclick.Recommendations") -> None:
        rows = zip(map(title, found.items), found.reasons or [], strict=True)
        print(f"\n{story}\n\n{text_table(rows, '<<')}")

    first = shop.bestseller()
    tell(
        f"A visitor opens the {title(first)}. Next, most likely, with one colour of each product:",
        model.recommend([first], _SHOWN, explain=True),
    )
    group = model.item(first)["item_group_id"]
    colours = shop.items.filter(item_group_id=group)["colour"]
    print(f"\nIt comes in {', '.join(colours[:-1])} and {colours[-1]}, which are its variants.")
    tell(
        "They put it in the cart. What goes with it:",
        model.recommend([], _SHOWN, cart=[first], goal="purchase", explain=True),
    )
    regular = shop.regular()
    orders = shop.export.filter(visitor_id=regular, event="purchase")["session_id"].n_unique()
    tell(
        f"Visitor {regular} comes back after {orders} orders. Their home page, with reorders:",
        model.recommend([], _SHOWN, visitor_id=regular, goal="purchase", explain=True),
    )


def demo(
    *, serve: bool | None = None, port: int = 8000, shop_port: int = 0, json: Json = False
) -> None:
    """Try nextclick on a simulated shop.

    Args:
        serve: End by serving its storefront and console, with simulated visitors, without asking.
        port: The console's port.
        shop_port: The storefront's port. 0 takes a free one.
    """
    from nextclick.runtime.compiling import compiling_ahead
    from nextclick.serving.demo.shop import DemoShop

    whole_number("shop_port", shop_port, 0, 65_535)
    settings, models = Settings(port=port), ["blend", "trending"]
    with compiling_ahead(models):
        shop = DemoShop.simulated()
        result = nextclick.evaluate(shop.export, models)
    if json:
        show(result, json)
        return
    print(f"A simulated shop. Its figures say nothing of a real one.\n\n{result}")
    model = nextclick.fit(shop.export, items=shop.items)
    _tour(shop, model)
    print("\nOn your own log: nextclick evaluate clicks.csv", flush=True)
    if not (serve or _wants_console()):
        print("To shop in its storefront, and watch an experiment: nextclick demo --serve")
        return
    from nextclick.serving.demo.run import serve_demo

    serve_demo(shop, model, settings, shop_port)
