import polars as pl
import pytest
from pages import Site, as_admin
from script_shop import LINKS, MARKUP, Shop
from servers import Server

import nextclick


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    log = pl.DataFrame({"session_id": [1, 1, 2, 2, 3, 3, 4, 4], "item_id": list("ababacad")})
    items = pl.DataFrame(
        {
            "item_id": list(LINKS),
            "title": ["Tent", "Lantern", MARKUP, "Mug"],
            "link": list(LINKS.values()),
            "image": ["/a.png", "/b.png", "javascript:alert(1)", "data:text/html,x"],
            "price": [180.0, 1299.5, 1.0, 2.0],
            "sale_price": [150.0, None, None, 0.5],
            "sale_price_effective_date": [None, None, None, "2020-01-01/2020-02-01"],
            "margin": [1, 2, 3, 4],
            "category": ["Tents", "Gear", "Gear", "Kitchen"],
        }
    )
    folder, site = tmp_path_factory.mktemp("script") / "model", Site()
    nextclick.fit(log, "cknn", items=items).save(folder)
    server = as_admin(Server(folder, *site.options, "--public-rate", 100_000))
    try:
        with site.serving(shop := Shop(site, server)):
            yield shop
    finally:
        server.kill()


@pytest.fixture
def shop(running):
    running.start()
    return running
