import os
import subprocess
import sys
import time
from urllib.parse import quote

import pytest
from machine import run
from samples import frame

import nextclick

pytestmark = pytest.mark.slow

API, ADMIN = "a" * 16, "b" * 16


def test_http_and_the_library_give_the_same_lists(serve, blend, shop, tmp_path):
    blend.save(tmp_path / "model")
    server, model = serve(tmp_path / "model"), nextclick.load(tmp_path / "model")
    now = int(time.time())
    clicks = [(f"v{n % 40}", n * n % 90 + 1, now - 500 + n * 7 % 300) for n in range(300)]
    for start in range(0, 300, 50):
        assert server.send(*clicks[start : start + 50]).json() == {
            "accepted": 50,
            "duplicates": 0,
            "ignored": 0,
        }
    for click in clicks:
        model.learn_click(*click)
    rules = {"n": 7, "exclude": [1], "where": {"category": "Camping"}, "explain": True}
    for visitor in ("v1", "v2", "unknown"):
        found = model.recommend(model.session(visitor), session_id=visitor, **rules)
        expected = {
            name: getattr(found, name) for name in ("items", "scores", "sources", "reasons")
        }
        assert server.recommend(session_id=visitor, **rules) == expected
    assert server.recommend(items=[1, "2"])["items"] == model.recommend([1, 2]).items


def test_it_starts_from_nothing_and_any_id_works_in_every_route(serve, tmp_path):
    server, ids = serve(tmp_path / "new"), ["007", "7", "NA", "9007199254740993", "a/b", "é x"]
    assert server.recommend(items=["007"])["items"] == []
    for item in ids:
        server.recommend(session_id="é/1", click=item, click_id=item)
        server.recommend(session_id="é/1", click=item, click_id=item)
        assert (
            server.http.put(f"/v1/items/{quote(item, safe='')}", json={"kind": item}).json()[
                "sessions"
            ]
            == 1
        )
    assert server.metric("model_clicks") == len(ids)
    assert server.recommend(session_id="other", click="007")["items"][0] == "7"
    assert server.recommend(items=["7"], where={"kind": "a/b"})["items"] == ["a/b"]
    assert set(server.recommend(items=["unknown"])["sources"]) == {"trending"}
    server.http.delete(f"/v1/sessions/{quote('é/1', safe='')}").raise_for_status()
    assert server.metric("model_clicks") == 1
    assert not any(item in server.notes + server.http.get("/metrics").text for item in ("a/b", "é"))


def test_a_visitor_is_not_their_own_neighbour(serve, tmp_path):
    server = serve(tmp_path / "new", "--model", "cknn")
    server.send(("me", "x"), ("me", "y"))
    assert server.recommend(session_id="me", fill=False)["items"] == []
    assert server.recommend(session_id="you", click="y", fill=False)["items"] == ["x"]


def test_item_changes_consent_and_the_hit_rate(serve, folder):
    server = serve(folder)
    server.http.put("/v1/items/b", json={"available": False, "category": "old"})
    for visit in (["a"], ["unknown"], []):
        found = server.recommend(items=visit, n=3)["items"]
        assert len(found) == 3
        assert "b" not in found
    server.http.put("/v1/items/c", json={"attributes": {"category": "old"}})
    assert server.recommend(items=["a"], where={"category": "old"})["items"] == ["c"]
    assert server.recommend(session_id="v", click="a", consent=False) == server.recommend(
        items=["a"]
    )
    assert server.metric("model_clicks") == 8
    for item in ("a", "c", "unlisted"):
        server.recommend(session_id="v", click=item)
    assert (server.metric("live_hit_rate"), server.metric("open_sessions")) == (0.5, 1)


def test_serenades_route(serve, tmp_path):
    nextclick.fit(frame([(f"s{n % 5}", str(n), n) for n in range(40)] + [("s1", "text", 50)])).save(
        tmp_path / "model"
    )
    server = serve(tmp_path / "model")

    def get(item, consent="true", session="v", **headers):
        query = {"session_id": session, "item_id": item, "user_consent": consent}
        return server.http.get("/v1/recommend", params=query, headers=headers)

    reply = get(6)
    assert len(reply.json()) == 21
    assert set(reply.json()) <= set(range(40)) - {6}
    assert "no-cache" in reply.headers["cache-control"]
    assert [get(6).status_code, get(7, "false").status_code, get(2**64 - 1).status_code] == [
        200
    ] * 3
    assert [get(-1).status_code, get(2**64).status_code, get(1, "yes").status_code] == [400] * 3
    assert get(8, **{"sec-fetch-site": "cross-site"}).status_code == 403
    assert server.metric("model_clicks") == 41 + 2
    server.send(("idle", 6, time.time() - 21 * 60))
    get(6, session="idle")  # a new visit, so the same item counts again
    assert server.metric("model_clicks") == 41 + 4


def test_limits_and_bad_requests_store_nothing(serve, folder):
    server = serve(folder, "--max-open-sessions", 2)
    for body in (
        {"n": 1001},
        {"items": ["a"] * 10_001},
        {"session_id": "v", "click": "x" * 2049},
        {"session_id": "v", "click": 2**70},
        {"session_id": "v", "click": "a", "where": {"colour": "red"}},
        {"click": "a"},
        {"itmes": []},
    ):
        assert server.http.post("/v1/recommend", json=body).status_code == 422, body
    assert server.http.post("/v1/recommend", content=b"{").status_code == 400
    assert server.http.put("/v1/items/a", json={"text": "x" * 70_000}).status_code == 413
    assert "future" in server.send(("v", "a"), ("v", "b", "2999-01-01")).json()["error"]
    assert server.send(*[(visitor, "a") for visitor in "uvw"]).status_code == 429
    assert server.metric("model_clicks") == 8


def test_other_sites_are_refused(serve, folder):
    http = serve(folder).http
    for headers in (
        {"origin": "https://shop.example"},
        {"origin": "null"},
        {"host": "shop.example"},
    ):
        reply = http.post("/v1/recommend", json={}, headers=headers)
        assert reply.status_code == 403
        assert "access-control-allow-origin" not in reply.headers


def test_keys(serve, folder):
    refused = run("serve", folder, "--host", "192.0.2.1")
    assert (refused.returncode, "NEXTCLICK_API_KEY" in refused.stderr) == (2, True)
    keys = {"NEXTCLICK_API_KEY": API, "NEXTCLICK_ADMIN_KEY": ADMIN}
    serenade = "/v1/recommend?session_id=v&item_id=1&user_consent=true"
    server = serve(folder, env=os.environ | keys)
    for method, path, expected in [
        ("GET", "/readyz", [200, 200, 200]),
        ("POST", "/v1/recommend", [401, 200, 200]),
        ("GET", serenade, [401, 200, 200]),
        ("GET", "/metrics", [401, 200, 200]),
        ("PUT", "/v1/items/a", [401, 403, 200]),
        ("DELETE", "/v1/sessions/x", [401, 403, 200]),
        ("GET", "/v1/overview", [401, 403, 200]),
        ("GET", "/", [200, 200, 200]),
    ]:
        replies = (
            server.http.request(method, path, json={}, headers={"authorization": f"Bearer {key}"})
            for key in ("wrong", API, ADMIN)
        )
        assert [reply.status_code for reply in replies] == expected, path
    assert server.http.get("/v1/overview", auth=("", ADMIN)).status_code == 200
    server.kill()
    opened = serve(folder, "--open-serenade", env=os.environ | keys).http
    assert [
        opened.get(serenade).status_code,
        opened.post("/v1/recommend", json={}).status_code,
    ] == [200, 401]


def test_schemathesis_finds_no_server_error(serve, folder, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{serve(folder).url}/openapi.json"]
    options = [
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--max-examples",
        "40",
        "--seed",
        "1",
    ]
    phases = ["--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
    done = subprocess.run(
        [*command, *options, *phases], cwd=tmp_path, capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-1000:]
    assert "Tested: 34" in done.stdout
