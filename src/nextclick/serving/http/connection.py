"""HTTP/1.1 on one connection, with limits on headers and stalls, and without upgrades."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from typing import TypeAlias, cast
from urllib.parse import unquote

import httptools
import msgspec

from nextclick.serving.http.call import JSON, Call, Reply, reply_headers
from nextclick.serving.http.messages import Problem

App: TypeAlias = Callable[[Call], Awaitable[Reply]]

MAX_HEAD = 65_536  # bytes of a request's address and headers
PROGRESS = 65_536  # bytes of an unfinished request that earn it more time
IDLE_SECONDS = 75  # after a reply
_LINGER_SECONDS = 1
_CLOSE = b"connection: close\r\n"


@lru_cache(16)
def _first_lines(status: int, second: int) -> bytes:
    date = formatdate(second, usegmt=True)
    return f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ndate: {date}\r\n".encode()


def _head(status: int, headers: bytes, length: int) -> bytes:
    first_lines = _first_lines(status, int(time.time()))
    return b"%s%scontent-length: %d\r\n\r\n" % (first_lines, headers, length)


def _refusal(status: int, cause: str) -> bytes:
    body = msgspec.json.encode(Problem(cause))
    return _head(status, reply_headers(JSON) + _CLOSE, len(body)) + body


class Connection(asyncio.Protocol):
    """The parser calls the `on_` methods, which queue requests. One task answers them in turn.

    Args:
        app: It gets a request as soon as the headers are whole.
        others: The server's open connections, which this one joins.
        most: How many of those there may be.
        stall_seconds: The wait for a whole request, or for the next `PROGRESS` bytes of one.
    """

    def __init__(self, app: App, others: set["Connection"], most: int, stall_seconds: float):
        self._app, self._others, self._most = app, others, most
        self._stall_seconds, self._loop = stall_seconds, asyncio.get_running_loop()
        self._calls: deque[Call] = deque()  # those without a reply
        self._changed: asyncio.Future[None] = self._loop.create_future()
        self._is_inside = False  # of a request
        self._is_backed_up = False  # the client is not reading its replies
        self._is_over = False  # nothing more is read or answered
        self._is_lost = False
        self._unparsed = 0  # bytes since the parser last gave a head, or a part of a body
        self._start_parser()
        self._start_clock()

    # What the event loop calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._client: str = (transport.get_extra_info("peername") or ("127.0.0.1",))[0]
        self._others.add(self)
        self.task = self._loop.create_task(self._serve())
        self._watch_clock()
        if len(self._others) > self._most:
            cause = "too many connections are open; raise the limit on open files"
            self._transport.write(_refusal(503, cause))
            self._transport.close()

    def data_received(self, data: bytes) -> None:
        if self._is_over:
            return
        self._unparsed += len(data)
        self._owed -= len(data)
        if self._owed <= 0:
            self._start_clock()
        self._parse(data)
        self._regulate()
        self._wake()

    def eof_received(self) -> bool:
        """Gives whether to stay open, as a client that has stopped sending may still read."""
        if self._calls and self._calls[-1].is_whole:
            self._calls[-1].keeps_alive = False
            return True
        return False

    def pause_writing(self) -> None:
        self._is_backed_up = True

    def resume_writing(self) -> None:
        self._is_backed_up = False
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_over = self._is_lost = True
        self._timer.cancel()
        del self._parser  # which refers back to this
        self._wake()

    # Reading requests.

    def _start_parser(self) -> None:
        self._parser = httptools.HttpRequestParser(self)
        self._parser.set_dangerous_leniencies(lenient_data_after_close=True)  # it is ignored
        self._head_size = 0

    def _parse(self, data: bytes) -> None:
        is_valid = True
        while is_valid:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as stop:
                is_valid = b"upgrade" in dict(self._lines)  # or it is a CONNECT
                data = self._head_without_upgrade() + data[stop.args[0] :]
                self._start_parser()
            except httptools.HttpParserError:
                is_valid = False
        if self._head_size > MAX_HEAD or self._unparsed > MAX_HEAD:
            self._end_with(_refusal(431, f"the address and headers are over {MAX_HEAD:,} bytes"))
        elif not is_valid:
            self._end_with(_refusal(400, "the request is not valid HTTP"))

    def _head_without_upgrade(self) -> bytes:
        """The parser stops at any offer to upgrade, so it gets the request again without one."""
        method, version = self._parser.get_method(), self._parser.get_http_version().encode()
        first = b"%s %s HTTP/%s\r\n" % (method, self._url, version)
        lines = [b"%s: %s\r\n" % line for line in self._lines if line[0] != b"upgrade"]
        return b"".join([first, *lines, b"\r\n"])

    def on_message_begin(self) -> None:
        self._url, self._head_size, self._is_inside = b"", 0, True
        self._lines: list[tuple[bytes, bytes]] = []

    def on_url(self, part: bytes) -> None:
        self._url += part
        self._head_size += len(part)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._lines.append((name.lower(), value.rstrip(b" \t")))
        self._head_size += len(name) + len(value) + 4

    def on_headers_complete(self) -> None:
        parser, self._unparsed = self._parser, 0
        if self._head_size > MAX_HEAD:
            raise ValueError  # which stops the parser
        if parser.should_upgrade():
            return
        lines, self._lines = self._lines, []  # lines after the body are no headers
        address = httptools.parse_url(self._url)
        call = Call(
            parser.get_method().decode(),
            unquote((address.path or b"/").decode("ascii")),
            address.query or b"",
            lines,
            dict(lines),
            self._client,
            self._receive,
            parser.should_keep_alive() and parser.get_http_version() != "1.0",
        )
        self._calls.append(call)

    def on_body(self, part: bytes) -> None:
        self._unparsed = 0
        if self._calls:  # or it has had its reply
            call = self._calls[-1]
            call.parts.append(part)
            call.size += len(part)

    def on_message_complete(self) -> None:
        self._is_inside = False
        if self._calls:
            self._calls[-1].is_whole = True

    def _regulate(self) -> None:
        """Read no further ahead than the first request is wanted."""
        calls = self._calls
        if len(calls) > 1 or (calls and calls[0].size > calls[0].limit):
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()

    async def _receive(self, call: Call, limit: int) -> None:
        """Wait until the body is whole, or over the limit, or the connection is over."""
        if not self._is_clients_turn():
            self._start_clock()
        if call.awaits_go_ahead and not self._is_over:
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            del call.headers[b"expect"]
        call.limit = limit
        self._regulate()
        while not (call.is_whole or call.size > limit or self._is_over):
            await self._change()

    # Answering them.

    def _change(self) -> asyncio.Future[None]:
        self._changed = self._loop.create_future()
        return self._changed

    def _wake(self) -> None:
        if not self._changed.done():
            self._changed.set_result(None)

    async def _serve(self) -> None:
        try:
            while not self._is_lost:
                if self._calls and not (self._is_backed_up or self._is_over):
                    self._send(await self._app(self._calls[0]))
                    if self._calls:  # other connections come before this one's next request
                        await asyncio.sleep(0)
                else:
                    await self._change()
        finally:
            self._transport.abort()
            self._calls.clear()
            self._others.remove(self)

    def _send(self, reply: Reply) -> None:
        if self._is_over:
            return
        call, (status, headers, body) = self._calls.popleft(), reply
        sent = b"" if call.method == "HEAD" else body
        if not call.keeps_alive or (not call.is_whole and call.awaits_go_ahead):
            self._end_with(_head(status, headers + _CLOSE, len(body)) + sent)
            return
        self._transport.write(_head(status, headers, len(body)) + sent)
        self._regulate()
        if self._is_inside:
            self._start_clock()
        else:  # the next byte starts the clock
            self._deadline, self._owed = self._loop.time() + IDLE_SECONDS, 0

    def _end_with(self, last: bytes) -> None:
        """Closing at once could reset the connection before the client has read why."""
        if not self._is_over:
            self._is_over = True
            self._calls.clear()
            self._transport.write(last)
            self._transport.write_eof()
            self._transport.resume_reading()
            self._start_clock()  # for the client to read it
            self._loop.call_later(_LINGER_SECONDS, self._transport.close)

    def stop(self) -> None:
        """Close, once the request in hand has its reply."""
        if self._calls:
            self._calls[0].keeps_alive = False
        else:
            self._transport.close()

    # Giving up on a client.

    def _is_clients_turn(self) -> bool:
        if not self._calls or self._is_backed_up:
            return True
        call = self._calls[0]
        return not (call.is_whole or call.awaits_go_ahead or call.size > call.limit)

    def _start_clock(self) -> None:
        self._deadline, self._owed = self._loop.time() + self._stall_seconds, PROGRESS

    def _watch_clock(self) -> None:
        """Requests only move the deadline, which costs far less than a timer for each."""
        if not self._is_clients_turn():
            self._start_clock()
        left = self._deadline - self._loop.time()
        if left <= 0:
            self._transport.abort()
        else:
            pause = min(left, self._stall_seconds, IDLE_SECONDS)
            self._timer = self._loop.call_later(pause, self._watch_clock)
