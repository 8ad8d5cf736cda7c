import pytest
from pages import MARKUP
from servers import Server

import nextclick


@pytest.fixture(scope="module")
def running(full_shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("console") / "model"
    nextclick.fit(full_shop.clicks, "cknn", items=full_shop.items).save(folder)
    server = Server(folder)
    server.http.put("/v1/items/2", json={"title": MARKUP, "image": "javascript:alert(1)"})
    yield server
    server.kill()


@pytest.fixture
def server(running):
    for name in running.http.get("/v1/placements").json()["placements"]:
        running.http.delete(f"/v1/placements/{name}")
    return running
