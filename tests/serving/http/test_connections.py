"""HTTP itself on a real server: many connections, stalls, and requests in odd shapes."""

import json
import resource
import socket
import struct
from contextlib import ExitStack, suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import partial
from http.client import parse_headers
from itertools import pairwise, product
from random import Random

import pytest
from machine import wait_for

import nextclick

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


def post(body, *lines):
    head = [b"POST /v1/recommend HTTP/1.1", b"host: localhost", b"content-length: %d" % len(body)]
    return b"\r\n".join([*head, *lines, b"", body])


def read_reply(stream, has_body=True):
    status, headers = int(stream.readline().split()[1]), parse_headers(stream)
    return status, headers, stream.read(int(headers.get("content-length", 0))) if has_body else b""


@pytest.fixture
def server(serve, quick_folder):
    return serve(quick_folder)


def test_replies_keep_the_order_of_requests_however_those_are_cut(server, connect):
    random, lengths = Random(0), [1, 2, 3] * 5
    for turn in range(20):
        queries = [{"session_id": turn, "click": "a", "n": n} for n in lengths]
        queries[::2] = [{"items": ["a"], "n": n} for n in lengths[::2]]  # which need no commit
        offer = b"connection: upgrade", b"upgrade: h2c"
        sent = b"".join(
            post(json.dumps(q).encode(), *offer[: random.randrange(3)]) for q in queries
        )
        cuts = sorted(random.sample(range(len(sent)), turn))
        connection = connect(server)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start, end in pairwise([0, *cuts, len(sent)]):
            connection.sendall(sent[start:end])
            server.http.get("/healthz")  # so that the part is read by itself
        with connection.makefile("rb") as stream:
            assert [len(json.loads(read_reply(stream)[2])["items"]) for _ in queries] == lengths


def test_any_number_of_offers_to_upgrade_are_passed_over(server, connect):
    offer = PROBE.replace(b"\r\n\r\n", b"\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\n")
    with connect(server, offer * 2000).makefile("rb") as stream:
        assert {read_reply(stream)[0] for _ in range(2000)} == {200}


def test_the_forms_of_an_address_and_of_a_body(server, connect):
    chunked = b"transfer-encoding: chunked\r\n\r\n1\r\n{\r\n1;x=y\r\n}\r\n0\r\nhost: other\r\n\r\n"
    for status, sent in (
        (200, PROBE.replace(b"/healthz", b"http://localhost/healthz?a=b")),
        (200, PROBE.replace(b"/healthz", b"http://localhost")),
        (200, PROBE.replace(b"/healthz", b"/%68ealthz")),
        (404, PROBE.replace(b"GET /healthz", b"OPTIONS *")),
        (200, b"POST /v1/recommend HTTP/1.1\r\nhost: localhost\r\n" + chunked),
    ):
        assert status_of(connect(server, sent)) == status, sent


def test_a_client_that_has_stopped_sending_gets_its_replies(server, connect):
    for count in (1, 3):
        connection = connect(server, post(b'{"session_id": "s", "click": "a"}') * count)
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as stream:
            assert [read_reply(stream)[0] for _ in range(count)] == [200] * count
            assert stream.read() == b""


def test_a_client_may_leave_at_any_byte(server, connect):
    sent = post(b'{"session_id": "s", "click": "cut"}', b"connection: close")
    for end, resets in product(range(len(sent)), (False, True)):
        with connect(server, sent[:end]) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
    for _ in range(20):
        with connect(server, sent.replace(b"cut", b"all")) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connect(server, sent.replace(b"cut", b"end")).close()
    wait_for(lambda: "end" in nextclick.load(server.folder))
    server.process.terminate()
    assert server.process.wait(120) == 0
    assert "cut" not in nextclick.load(server.folder) and "Traceback" not in server.notes


def test_a_client_that_reads_late_gets_every_reply(server, connect):
    whole = server.http.get("/openapi.json").content
    count = 30_000_000 // len(whole)  # more than the sockets hold
    connection = connect(server, PROBE.replace(b"healthz", b"openapi.json") * count)
    assert server.recommend(items=["a"])["items"]
    with connection.makefile("rb") as stream:
        assert all(read_reply(stream)[2] == whole for _ in range(count))


def test_a_body_that_waits_to_be_asked_for(server, connect):
    body = b'{"items": ["a"]}'
    head = post(body, b"expect: 100-Continue").removesuffix(body)
    with (connection := connect(server, head)).makefile("rb") as stream:
        assert read_reply(stream)[0] == 100
        connection.sendall(body)
        assert json.loads(read_reply(stream)[2]) == server.recommend(items=["a"])
        connection.sendall(head.replace(b"recommend", b"none"))
        assert read_reply(stream)[0] == 404
        assert stream.read() == b""  # or the next request would pass for the body


def test_a_body_that_nobody_reads_is_passed_over(server, connect):
    unread = post(PROBE * 50_000).replace(b"recommend", b"none")
    with connect(server, unread + PROBE.replace(b"GET", b"HEAD") + PROBE).makefile("rb") as stream:
        assert read_reply(stream)[0] == 404
        _, of_head, _ = read_reply(stream, has_body=False)
        status, headers, body = read_reply(stream)
        assert (status, int(of_head["content-length"])) == (200, len(body))
        assert parsedate_to_datetime(headers["date"]).tzinfo == UTC


def test_what_ends_a_connection(server, connect):
    chunked = b"POST /v1/recommend HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n"
    for status, sent in (
        (200, PROBE.replace(b"1.1", b"1.0")),
        (200, post(b"{}", b"connection: close") + PROBE),
        (400, b"no request\r\n\r\n"),
        (400, b"CONNECT localhost:80 HTTP/1.1\r\n\r\n"),
        (400, post(b"{}", b"transfer-encoding: chunked")),
        (400, chunked + b"2\r\n{}\r\nno size\r\n"),
        (413, post(bytes(2_000_001))),
        (413, chunked + (b"10000\r\n" + bytes(65_536) + b"\r\n") * 40),
        (431, PROBE.replace(b"healthz", b"x" * 70_000)),
        (431, chunked + b"0\r\nendless: " + b"x" * 1_000_000),
    ):
        with connect(server, sent).makefile("rb") as stream:
            found, headers, body = read_reply(stream)
            assert (found, headers["connection"], stream.read()) == (status, "close", b"")
            assert ("error" in json.loads(body)) == (status != 200)
    assert "Traceback" not in server.notes


def test_a_stop_closes_idle_connections_and_lets_a_request_finish(server, connect):
    sent = post(b'{"session_id": "s", "click": "new"}')
    busy, idle = connect(server, sent[:-5]), connect(server, PROBE)
    assert status_of(idle) == 200
    server.process.terminate()
    until_closed(idle)
    busy.sendall(sent[-5:])
    assert status_of(busy) == 200
    assert server.process.wait(120) == 0
    assert "new" in nextclick.load(server.folder)
