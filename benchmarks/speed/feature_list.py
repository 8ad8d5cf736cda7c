"""Each feature of a shop, as the library, the service and the command line give it."""

from collections.abc import Callable
from ipaddress import ip_network
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

import nextclick
from speed.bench import latest_visits
from speed.installs import Client

ORIGIN = "https://shop.example"
PAGE_PLACEMENTS = "together", "similar", "product", "recent"
CUSTOMERS = 1000
CANDIDATES = list(range(1, 201))
RULES = {
    "where": {"price": {"max": 100}},
    "boost": [{"where": {"category": "Audio"}, "by": 1.5}],
    "at_most": {"brand": 3},
}
DEARER = {"model": "content", "where": {"category": {"same": True}, "price": {"min": "@current"}}}

_ADDRESSES = ip_network("198.18.0.0/15")  # set aside for benchmarks

Call = Callable[[int], object]  # its argument counts the calls


class Feature(NamedTuple):
    name: str
    library: Call | None = None
    http: Call | None = None
    command: str | None = None  # run in the shop's folder


class Shop:
    """A shop's files and fitted model, and a connection to its service."""

    def __init__(self, folder: Path, model: nextclick.Recommender, client: Client) -> None:
        self.folder, self.model, self.send = folder, model, client.send
        self.log, self.feed = folder / "log.parquet", folder / "feed.csv"
        self.visits = list(latest_visits(self.log, 1000))
        self.visitors = list(dict.fromkeys(visitor for *_, visitor in self.visits))
        self.robot = ""  # the id of one that the service has set aside
        self._pages = count()

    def visitor(self, number: int) -> Any:
        return self.visitors[number % len(self.visitors)]

    def from_page(self, route: str, browser: int, address: int, **body: object) -> bytes:
        """A proxy's header gives the browser's address, by its place in a range."""
        forwarded = str(_ADDRESSES[address])
        ids = {"visitor": f"visitor-{browser}", "session": f"session-{browser}"}
        return self.send(route, ids | body, {"Origin": ORIGIN, "X-Forwarded-For": forwarded})

    def next_page(self) -> tuple[int, Any]:
        """A browser, which opens three pages, and the page's item."""
        page = next(self._pages)
        return page // 3, self.visits[page % len(self.visits)][0][0]

    def show_lists(self, _: int) -> None:
        browser, item = self.next_page()
        lists = [{"placement": name, "item": item} for name in PAGE_PLACEMENTS]
        self.from_page("POST /v1/public/recommend", browser, browser, lists=lists)

    def report_view(self, _: int) -> None:
        browser, item = self.next_page()
        events = [{"item": item, "id": f"view-{item}"}]
        self.from_page("POST /v1/public/events", browser, browser, events=events)


def _list(shop: Shop, name: str, flags: str, options: dict[str, Any], *parts: str) -> Feature:
    """`parts` name what a request holds of a visit: its items, events, cart or visitor."""
    bodies = []
    for items, events, visitor in shop.visits:
        given = {
            "items": {"items": items},
            "events": {"items": events},
            "cart": {"cart": items},
            "visitor": {"visitor_id": visitor},
        }
        body = {"items": []} | options
        for part in parts:
            body |= given[part]
        bodies.append(body)
    verb = "rank" if "candidates" in options else "recommend"
    method = getattr(shop.model, verb)

    def call(number: int) -> None:
        keywords = dict(bodies[number % len(bodies)])
        method(keywords.pop("items"), **keywords)

    def request(number: int) -> None:
        shop.send(f"POST /v1/{verb}", bodies[number % len(bodies)])

    return Feature(name, call, request, f"{verb} model {flags}")


def lists(shop: Shop) -> list[Feature]:
    who, purchase = f"--visitor-id {shop.visitor(0)}", {"goal": "purchase"}
    rules = "--where price<=100 --boost 1.5:category=Audio --at-most brand=3"
    dearer = "--model content --where category=@current --where price>=@current"
    ranked = "--candidates " + " ".join(map(str, CANDIDATES))
    together, best = {"model": "together", "fill": False}, purchase | {"model": "popular"}
    again = purchase | {"model": "history"}
    cases = [
        ("A plain list", "1 2", {}, "items"),
        (
            "With events and a goal",
            f"1 2:cart {who} --goal purchase",
            purchase,
            "events",
            "visitor",
        ),
        ("With reasons", f"1 2:cart {who} --explain", {"explain": True}, "events", "visitor"),
        ("With a filter, a boost and a cap", f"1 2 {rules}", RULES, "items"),
        ("Ranking 200 items", f"1 2 {ranked}", {"candidates": CANDIDATES}, "items"),
        ("A cart page, by revenue", "--cart 1 2 --goal revenue", {"goal": "revenue"}, "cart"),
        ("A home page", f"{who} --goal purchase", purchase, "visitor"),
        ("Similar products", "1 --model content", {"model": "content"}, "items"),
        ("Dearer alternatives", f"1 {dearer}", DEARER, "items"),
        ("Bought together", "1 --model together --no-fill", together, "items"),
        ("Best sellers", "--model popular --goal purchase", best),
        ("New arrivals", "--model newest", {"model": "newest"}),
        ("Recently viewed", f"1 2 {who} --model recent", {"model": "recent"}, "items", "visitor"),
        ("Buy it again", f"{who} --model history --goal purchase", again, "visitor"),
    ]
    page = Feature("A page's four lists, with impressions", http=shop.show_lists)
    return [*(_list(shop, *case) for case in cases), page]


def catalogue(shop: Shop) -> list[Feature]:
    """Each call of a sync changes 5% of the prices."""
    model, send, feed = shop.model, shop.send, pl.read_csv(shop.feed)
    is_on_sale = pl.int_range(pl.len()) % 20 == 0
    files = [shop.folder / "sale.csv", shop.feed]
    feed.with_columns(price=pl.when(is_on_sale).then(5).otherwise("price")).write_csv(files[0])
    bodies, title = [file.read_bytes() for file in files], {"title": "Olive travel tent"}
    return [
        Feature(
            "A model from a feed alone",
            lambda _: nextclick.fit(items=shop.feed).recommend([1]),
            command="fit --items feed.csv -o from-feed",
        ),
        Feature(
            "Previewing a feed",
            http=lambda _: send("PUT /v1/items?dry_run=true", bodies[0]),
            command="inspect log.parquet --items sale.csv",
        ),
        Feature(
            "Replacing the feed",
            lambda number: model.set_items(files[number % 2], replace=True),
            lambda number: send("PUT /v1/items", bodies[number % 2]),
        ),
        Feature(
            "Changing a price",
            lambda number: model.set_item(1, price=number + 1),
            lambda number: send("PUT /v1/items/1", {"price": number + 1}),
        ),
        Feature(
            "Adding a product",
            lambda number: model.set_item(f"new-{number}", **title),
            lambda number: send(f"PUT /v1/items/new-{number}", title),
        ),
    ]


def console(shop: Shop) -> list[Feature]:
    routes = {
        "The overview": "/v1/overview",
        "An experiment's results": "/v1/placements/product/results",
        "The recipes": "/v1/recipes",
        "The attributes": "/v1/attributes",
        "Searching an attribute's values": "/v1/attributes/title?search=tent",
        "Searching the items": "/v1/items?search=tent",
        "The robots": "/v1/robots",
        "The metrics": "/metrics",
    }
    unsaved = {"definition": DEARER, "items": [1]}
    features = [
        Feature(name, http=lambda _, path=path: shop.send(f"GET {path}"))
        for name, path in routes.items()
    ]
    return [
        *features,
        Feature("A robot's events", http=lambda _: shop.send(f"GET /v1/robots/{shop.robot}")),
        Feature("Previewing a placement", http=lambda _: shop.send("POST /v1/preview", unsaved)),
    ]


def events(shop: Shop) -> list[Feature]:
    model, send = shop.model, shop.send

    def order(number: int) -> dict[str, Any]:
        ids = {"session_id": f"s{number}", "visitor_id": f"v{number}", "order_id": f"o{number}"}
        return ids | {"item_id": 1, "event": "purchase", "value": 9}

    return [
        Feature(
            "Learning a purchase",
            lambda number: model.learn_click(**order(number)),
            lambda number: send("POST /v1/clicks", {"clicks": [order(number)]}),
        ),
        Feature("A page's view, watched for robots", http=shop.report_view),
        Feature(
            "An access request",
            http=lambda number: send(f"GET /v1/visitors/{shop.visitor(number)}"),
        ),
    ]


def files(shop: Shop) -> list[Feature]:
    model, output = shop.model, shop.folder / "lists.parquet"
    visitors = pl.read_parquet(shop.log, columns=["visitor_id"]).drop_nulls()
    customers = shop.folder / "customers.csv"
    visitors.unique(maintain_order=True).tail(CUSTOMERS).write_csv(customers)
    return [
        Feature(
            "Exporting a list for each item",
            lambda _: model.export(output),
            command="export model -o lists.parquet",
        ),
        Feature(
            f"Exporting the lists of {CUSTOMERS:,} customers",
            lambda _: model.export(output, visitors=customers),
            command="export model --visitors customers.csv -o lists.parquet",
        ),
        Feature("Exporting the audit trail", command="export model --impressions -o shown.parquet"),
        Feature("Exporting the logged events", command="export model --clicks -o logged.parquet"),
        Feature("A backup", command="backup model model.backup"),
        Feature("Restoring it", command="restore model.backup restored"),
        Feature("A refit, with `cknn`", command="fit log.parquet --model cknn -o restored"),
        Feature("A rollback", command="rollback restored"),
    ]


def erasure(shop: Shop) -> Feature:
    return Feature(
        "Erasing a visitor",
        lambda number: shop.model.forget_visitor(shop.visitor(number)),
        lambda number: shop.send(f"DELETE /v1/visitors/{shop.visitor(number)}"),
    )


def features_of(shop: Shop) -> list[Feature]:
    """An erasure comes last, as it starts a snapshot."""
    groups = lists(shop), events(shop), console(shop), files(shop), catalogue(shop)
    return [*(feature for group in groups for feature in group), erasure(shop)]
