import random
import resource
import time

import polars as pl
import pytest
from load import clicking
from machine import run, wait_for
from samples import L, log

import nextclick
from nextclick.storage.model_files import stamp_of

pytestmark = pytest.mark.slow


def exported(folder, *options):
    path = folder.parent / "clicks.parquet"
    assert run("export", folder, "--clicks", "-o", path, *options).returncode == 0
    return pl.read_parquet(path)


def test_kill_9_loses_no_acknowledged_click_and_counts_none_twice(serve, folder):
    server, pauses = serve(folder, "--snapshot-seconds", 0.01), random.Random(0)
    with clicking([server]) as acknowledged:
        for turn in range(20):
            before, stamp = len(acknowledged), stamp_of(folder)
            wait_for(lambda before=before: len(acknowledged) > before + 10)
            if turn % 7 == 3:  # as the snapshot's files are being written
                known = set(folder.iterdir())
                while set(folder.iterdir()) <= known and stamp_of(folder) == stamp:
                    time.sleep(0.0005)
            else:
                time.sleep(pauses.random() * 0.2)
            server.kill()
            server.start()
    assert sorted(exported(folder).select("session_id", "item_id").rows()) == sorted(acknowledged)
    assert server.metric("model_clicks") == len(L) + len(acknowledged)


def test_the_ranker_is_retrained_and_swapped_in_without_a_failed_request(serve, tmp_path, shop):
    """An erasure in every snapshot period must not put it off."""
    server = serve(tmp_path / "new", "--snapshot-seconds", 0.5)
    with clicking([server], 2, patient=False) as acknowledged:
        server.send(*shop.clicks.to_frame().head(8000).drop("time").rows()).raise_for_status()
        wait_for(
            lambda: (
                server.send(("passing", "a")).is_success
                and server.http.delete("/v1/sessions/passing").is_success
                and "Swapped" in server.notes.partition("newly trained ranker")[2]
            )
        )
    assert list(server.folder.glob("*.ranker.npy"))
    assert server.metric("model_clicks") == 8000 + len(acknowledged)
    assert server.stop() == 0


def test_a_full_disk_gives_503_and_loses_nothing(serve, folder):
    server, count = serve(folder), 0
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (300_000, unlimited))
    while (reply := server.send((f"v{count}", "a"))).status_code == 200:
        count += 1
    assert (reply.status_code, count > 0) == (503, True)
    assert server.recommend(items=["a"])["items"]
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert server.send(("last", "a")).status_code == 200
    server.kill()
    assert serve(folder).metric("model_clicks") == len(L) + count + 1


def test_a_second_server_is_refused_and_a_refit_loses_no_click(serve, folder):
    server = serve(folder)
    second = run("serve", folder, "--port", 0)
    assert (second.returncode, "another server" in second.stderr) == (2, True)
    server.send(("v", "x"), ("v", "y"))
    server.http.put("/v1/items/y", json={"title": "Why"})
    logged = exported(folder).with_columns(pl.col("time").dt.epoch("us"))
    server.send(("v", "z"))
    clicks = pl.concat([log("p q").with_columns(pl.col("time") * 10**6), logged])
    assert nextclick.fit(clicks).save(folder) == nextclick.Refit(2, 1, 0, 0)
    wait_for(lambda: server.metric("model_clicks") == 5)
    assert server.recommend(items=["x"], n=2, where={"title": "Why"})["items"] == ["y"]
    server.kill()
    assert serve(folder).metric("model_clicks") == 5


def test_erasure_reaches_every_file_and_outlasts_a_refit(serve, folder):
    server = serve(folder, "--snapshot-seconds", 0.01)
    server.send(("private-session", "a"), ("private-session", "private-item"))
    wait_for(lambda: "private-item" in nextclick.load(folder))
    for session in ("private-session", "s3"):
        server.http.delete(f"/v1/sessions/{session}").raise_for_status()
    assert sorted(server.recommend(items=["a"])["items"]) == list("bcd")
    assert server.stop() == 0
    assert not any(b"private" in path.read_bytes() for path in folder.iterdir())
    assert "private" not in server.notes
    assert "e" not in nextclick.load(folder)
    nextclick.fit(L).save(folder)
    assert sorted(serve(folder).recommend(items=["a"])["items"]) == list("bcd")


def test_retention_bounds_the_model_and_the_log(serve, tmp_path):
    server = serve(
        tmp_path / "new", "--model", "cknn", "--retain-clicks", 500, "--snapshot-seconds", 0.5
    )
    start = time.time() - 9000
    for batch in range(20):
        server.send(*[(f"{batch}-{n // 4}", n % 50, start + batch * 200 + n) for n in range(200)])
    wait_for(lambda: server.metric("model_clicks") == 500)
    wait_for(lambda: len(exported(server.folder)) == 500)
    wait_for(lambda: "Retention dropped" in server.notes)
