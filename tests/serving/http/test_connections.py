"""Many connections, and connections that stall, on a real server."""

import resource
import socket
from contextlib import ExitStack, suppress
from functools import partial

import pytest
from machine import wait_for

pytestmark = pytest.mark.slow

PROBE = b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n"
UPLOAD = b"PUT /v1/items HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n"


@pytest.fixture
def connect():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    with ExitStack() as opened:

        def connect(server, first=b""):
            address = "127.0.0.1", server.http.base_url.port
            connection = opened.enter_context(socket.create_connection(address, 60))
            connection.sendall(first)
            return connection

        yield connect
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def status_of(connection):
    """0 if it was closed without a reply."""
    with suppress(ConnectionError):
        return int(connection.recv(4096)[9:12] or 0)
    return 0


def until_closed(connection):
    with suppress(ConnectionError):
        while connection.recv(4096):
            pass


def with_file_limit(soft, hard):
    return {"preexec_fn": partial(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))}


def test_the_limit_on_files_is_raised(serve, quick_folder, connect):
    server = serve(quick_folder, **with_file_limit(1024, 4096))
    connections = [connect(server, PROBE) for _ in range(1100)]
    assert set(map(status_of, connections)) == {200}
    assert server.send(("s", "a")).json()["accepted"] == 1


def test_past_the_hard_limit_connections_are_refused_and_the_rest_goes_on(
    serve, quick_folder, connect
):
    server = serve(quick_folder, "--snapshot-seconds", 0.2, **with_file_limit(1024, 1024))
    server.http.get("/healthz")
    connections = [connect(server, PROBE) for _ in range(1100)]
    statuses = list(map(status_of, connections))
    assert statuses.count(200) == 1024 - 128 - 1 and set(statuses) <= {200, 503, 0}
    assert server.send(("s", "a")).json()["accepted"] == 1
    wait_for(lambda: server.metric("snapshots_total"))
    for connection in connections:
        connection.close()
    wait_for(lambda: status_of(connect(server, PROBE)) == 200)
    assert server.metric("problems") == 0


def test_stalled_connections_are_closed_and_block_no_sync(serve, quick_folder, connect):
    server = serve(quick_folder, "--stall-seconds", 1)
    idle = connect(server, PROBE)
    assert status_of(idle) == 200
    refused = b"POST /none HTTP/1.1\r\ncontent-length: 9\r\n\r\n"
    stalled = [connect(server, first) for first in (b"", PROBE[:20], UPLOAD % 99, UPLOAD % 99)]
    for first, then in ((PROBE, b"\r\n"), (PROBE, PROBE[:20]), (refused, b"half")):
        stalled.append(connect(server, first))
        assert status_of(stalled[-1]) in (200, 404)
        stalled[-1].sendall(then)
    feed = "id,title\n" + "".join(f"item-{number},Item {number}\n" for number in range(20_000))
    reply = server.http.post("/v1/items?item=id", content=feed)
    assert reply.json().get("added") == 20_000, reply.text
    for connection in stalled:
        until_closed(connection)  # or it times out
    idle.sendall(PROBE)
    assert wait_for(lambda: b"HTTP/1.1 200" in idle.recv(4096), 5)
