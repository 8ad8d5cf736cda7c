"""A small storefront. Its pages reach nextclick through the public script, as a real shop's do."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from nextclick.data.ids import id_key
from nextclick.placements.experiment import Experiment
from nextclick.serving.demo.history import OWN_ARM
from nextclick.serving.http.signature import sign
from nextclick.simulation.products import PRODUCT_LIST, PRODUCTS, RANGE, VARIANTS

PAINTS = {
    "Black": "#2b2d31", "Olive": "#75803f", "Navy": "#2b4372", "Red": "#c8453a", "Sand": "#d3b583",
    "White": "#dcdfe3", "Teal": "#23908d", "Amber": "#e09522", "Grey": "#8d939b", "Plum": "#7f3f6f",
}  # fmt: skip
_SHELF = 24  # items on a page
_SIGNED_IN_SECONDS = 3600

_templates = Environment(loader=PackageLoader("nextclick.serving.demo"), autoescape=True)
_templates.filters["money"] = "${:,.2f}".format


def _redirect(address: str, **cookies: str) -> Response:
    response = RedirectResponse(address, 303)
    for name, value in cookies.items():
        response.set_cookie(f"shop_{name}", value, httponly=True)
    return response


def _back(request: Request, **cookies: str) -> Response:
    return _redirect(request.headers.get("referer", "/"), **cookies)


def _keep_in_arm(experiment: Experiment, arm: str, request: Request, response: Response) -> None:
    """An arm is drawn from the visitor's id, so the browser is given an id that draws this one."""
    wanted = [each.name for each in experiment.arms].index(arm)
    held = visitor = request.cookies.get("nextclick_visitor")
    while not visitor or experiment.draw(id_key(f"page:{visitor}")) != wanted:
        visitor = secrets.token_hex(16)
    if visitor != held:
        response.set_cookie("nextclick_visitor", visitor)
        response.delete_cookie("nextclick_session")


@dataclass
class Storefront:
    items: pl.DataFrame
    service: str  # the address of nextclick
    console: str  # a link to its console
    api_key: str  # to vouch for the customer who signs in
    customer: str
    experiment: Experiment | None = None  # on the placement `product`, whose arm a person chooses
    _orders: dict[str, list[int]] = field(default_factory=dict)

    def app(self) -> Starlette:
        pages = {
            "/": self._home,
            "/shop/new": lambda asked: self._page(asked, "new.html", "Just in"),
            "/shop/categories/{name}": self._category,
            "/shop/items/{id:int}": self._item,
            "/shop/images/{id:int}.svg": self._picture,
            "/shop/cart": self._cart,
            "/shop/orders/{order}": self._order,
        }
        actions = {
            "/shop/cart/{id:int}": self._add,
            "/shop/cart/{id:int}/remove": self._remove,
            "/shop/arms/{arm}": lambda asked: _back(asked, arm=asked.path_params["arm"]),
            "/shop/orders": self._check_out,
            "/shop/consent/{answer}": lambda asked: _back(
                asked, consent=asked.path_params["answer"]
            ),
            "/shop/sign-in": lambda _: _redirect("/", signed_in="yes", arm=OWN_ARM),
            "/shop/sign-out": lambda _: _redirect("/", signed_in=""),
        }
        routes = [Route(path, page) for path, page in pages.items()]
        routes += [Route(path, action, methods=["POST"]) for path, action in actions.items()]
        return Starlette(routes=routes)

    def _row(self, item: int) -> dict[str, Any]:
        if not 1 <= item <= len(self.items):
            raise HTTPException(404)
        return self.items.row(item - 1, named=True)

    def _in_cart(self, request: Request) -> list[int]:
        held = request.cookies.get("shop_cart", "").split("-")
        return [int(item) for item in held if item.isdecimal() and 0 < int(item) <= len(self.items)]

    def _page(self, request: Request, template: str, title: str, **values: Any) -> Response:
        customer = self.customer if request.cookies.get("shop_signed_in") else None
        expires = int(time.time()) + _SIGNED_IN_SECONDS
        arms = [arm.name for arm in self.experiment.arms] if self.experiment else []
        chosen = request.cookies.get("shop_arm")
        arm = chosen if chosen in arms else OWN_ARM
        consent = request.cookies.get("shop_consent")
        page = _templates.get_template(template).render(
            values,
            title=title,
            service=self.service,
            console=self.console,
            categories=RANGE,
            cart=self._in_cart(request),
            consent=consent,
            arms=arms,
            arm=arm,
            customer=customer,
            signature=customer and sign(self.api_key, customer, expires),
        )
        response = HTMLResponse(page)
        if self.experiment and consent == "yes":
            _keep_in_arm(self.experiment, arm, request, response)
        return response

    def _home(self, request: Request) -> Response:
        title = "Welcome back" if request.cookies.get("shop_signed_in") else "For home and outdoors"
        return self._page(request, "home.html", title)

    def _category(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in RANGE:
            raise HTTPException(404)
        items = self.items.filter(category=name).gather_every(VARIANTS).head(_SHELF).to_dicts()
        return self._page(request, "shelf.html", name, items=items)

    def _item(self, request: Request) -> Response:
        item = self._row(request.path_params["id"])
        return self._page(request, "item.html", item["title"], item=item)

    def _picture(self, request: Request) -> Response:
        item = self._row(request.path_params["id"])
        product = PRODUCT_LIST[(item["item_id"] - 1) // VARIANTS % PRODUCTS].name
        drawing = _templates.get_template("picture.svg").render(
            product=product.replace(" ", "-"), colour=PAINTS[item["colour"]]
        )
        return Response(drawing, 200, {"Cache-Control": "max-age=3600"}, "image/svg+xml")

    def _cart(self, request: Request) -> Response:
        items = list(map(self._row, self._in_cart(request)))
        return self._page(request, "lines.html", "Your cart", items=items)

    def _add(self, request: Request) -> Response:
        cart = dict.fromkeys([*self._in_cart(request), request.path_params["id"]])
        return _redirect("/shop/cart", cart="-".join(map(str, cart)))

    def _remove(self, request: Request) -> Response:
        cart = [item for item in self._in_cart(request) if item != request.path_params["id"]]
        return _redirect("/shop/cart", cart="-".join(map(str, cart)))

    def _check_out(self, request: Request) -> Response:
        if not (cart := self._in_cart(request)):
            return _redirect("/shop/cart")
        self._orders[order := secrets.token_hex(4)] = cart
        return _redirect(f"/shop/orders/{order}", cart="")

    def _order(self, request: Request) -> Response:
        if (order := request.path_params["order"]) not in self._orders:
            raise HTTPException(404)
        items = list(map(self._row, self._orders[order]))
        return self._page(request, "lines.html", "Thank you", items=items, order=order)
