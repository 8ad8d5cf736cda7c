"""Uvicorn's HTTP/1.1, with limits on connections, headers and stalls, and without upgrades."""

import asyncio
import sys
from typing import Any

import httptools
import msgspec
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from nextclick.serving.http.messages import Problem

MAX_HEAD = 65_536  # bytes of a request's address and headers
PROGRESS = 65_536  # bytes of an unfinished request that earn it more time


def _refusal(status: int, cause: str) -> bytes:
    body = msgspec.json.encode(Problem(cause))
    headers = b"content-type: application/json\r\nconnection: close\r\ncontent-length: %d\r\n"
    return STATUS_LINE[status] + headers % len(body) + b"\r\n" + body


_TOO_LARGE = _refusal(431, f"the address and headers are over {MAX_HEAD:,} bytes")
_TOO_MANY = _refusal(503, "too many connections are open; raise the limit on open files")


class Connection(HttpToolsProtocol):
    def __init__(self, most_connections: int, stall_seconds: float, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self._most_connections, self._stall_seconds = most_connections, stall_seconds
        self._data, self._is_refused = b"", False
        self._earlier = 0  # bytes of an unfinished head
        self._stall: asyncio.TimerHandle | None = None  # it runs while it is the client's turn
        self._progress = 0  # bytes since it was set

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > self._most_connections:  # the log and snapshots need files too
            transport.write(_TOO_MANY)
            transport.close()
        else:
            self._start_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        self._data, before = data, self.scope
        super().data_received(data)
        self._data = b""
        if self.scope is not None and "method" not in self.scope:
            self._earlier = self._earlier + len(data) if self.scope is before else 1
            if self._earlier > MAX_HEAD:
                self._refuse()
        self._progress += len(data)
        if self.cycle and not (self.cycle.more_body or self.cycle.response_complete):
            self._stop_clock()  # the request is whole; uvicorn times the pause after its reply
        elif self._stall is None or self.scope is not before or self._progress >= PROGRESS:
            self._start_clock()

    def _stop_clock(self) -> None:
        if self._stall is not None:
            self._stall.cancel()
            self._stall = None

    def _start_clock(self) -> None:
        self._stop_clock()
        self._stall, self._progress = self.loop.call_later(self._stall_seconds, self._time_up), 0

    def _time_up(self) -> None:
        if self.flow.read_paused or (self.cycle and self.cycle.waiting_for_100_continue):
            self._start_clock()  # an upload is waiting for its turn
        else:
            self.transport.abort()

    def on_headers_complete(self) -> None:
        if self._earlier or len(self._data) > MAX_HEAD:
            self._earlier = 0
            if (
                len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)
                > MAX_HEAD
            ):
                self._is_refused = True
                raise ValueError  # which stops the parser, and leads to `send_400_response`
        super().on_headers_complete()

    def send_400_response(self, msg: str) -> None:
        if self._is_refused:
            self._refuse()
        else:
            super().send_400_response(msg)

    def _refuse(self) -> None:
        """Closing at once could reset the connection before the client has read why."""
        self._is_refused = True
        self.transport.write(_TOO_LARGE)
        self.loop.call_later(1, self.transport.close)

    def _should_upgrade(self) -> bool:
        return True

    def handle_websocket_upgrade(self) -> None:
        """The parser stops at any offer to upgrade, so it gets the request again without one."""
        headers = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        if len(headers) == len(self.headers):
            self.send_400_response("Invalid HTTP request received.")
            return
        stop, version = sys.exception(), self.scope["http_version"].encode()
        assert isinstance(stop, httptools.HttpParserUpgrade)
        line = b"%s %s HTTP/%s\r\n" % (self.scope["method"].encode(), self.url, version)
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"".join([line, *headers, b"\r\n", self._data[stop.args[0] :]]))
