"""Item tables over HTTP: named columns, and advice that a caller can follow."""

import pytest
from samples import L
from servers import Server

import nextclick

pytestmark = pytest.mark.slow


def test_advice_works_and_named_columns_outlast_the_server(tmp_path):
    nextclick.fit(L, "cknn").save(tmp_path)
    server = Server(tmp_path)
    refusals = [
        ("POST", b"id,price\na,1\nb,cheap\n", "?skip_bad_rows=true"),
        ("POST", b"id,expiration_date\na,03/04/2999\n", "?dates=day-first"),
        ("POST", b"NAME,weight\nq,1\n", "?column=id:NAME"),
        ("PUT", b"id\nzz\n", "?confirm=true"),
    ]
    try:
        for method, table, advice in refusals:
            refused = server.http.request(method, "/v1/items", content=table)
            assert refused.status_code in (409, 422)
            assert advice in refused.text
            assert "--" not in refused.text
            assert server.http.request(method, f"/v1/items{advice}", content=table).is_success
        assert "--" not in server.http.post("/v1/public/recommend", json={}).text
        named = "/v1/items?column=id:Nr&column=price:Cost GBP"
        server.http.post(named, content=b"Nr,Cost GBP\nx,3 GBP\n").raise_for_status()
        server.http.post("/v1/items", content=b"Nr,Cost GBP\nx,4 GBP\n").raise_for_status()
        assert server.http.get("/v1/items/x").json()["attributes"] == {"price": 4}
    finally:
        server.kill()
    remembered = nextclick.load(tmp_path).item_columns.remembered
    assert remembered == {"id": "Nr", "price": "Cost GBP"}
