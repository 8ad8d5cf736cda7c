"""One request, and the description of an endpoint that answers it."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias, TypeVar
from urllib.parse import parse_qsl

import msgspec
from starlette.exceptions import HTTPException

from nextclick.errors import InputError
from nextclick.serving.http.guard import Access

Body = TypeVar("Body")
Reply: TypeAlias = tuple[int, bytes, bytes]  # a status, lines of headers, and a body

JSON = "application/json"
MAX_BODY = 2_000_000
MAX_SMALL_BODY = 65_536  # of an item, or from a page


@cache
def _decoder(kind: Any) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(kind).decode


def decoded(content: bytes, kind: type[Body]) -> Body:
    try:
        return _decoder(kind)(content)  # type: ignore[no-any-return,arg-type]
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError("the body is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HTTPException(400, f"the body is not usable JSON: {error}") from None


class Call(msgspec.Struct):
    """One request. Its connection adds the parts of its body as they come."""

    method: str
    path: str
    query: bytes
    lines: list[tuple[bytes, bytes]]  # of its headers, with names in lower case
    headers: dict[bytes, bytes]  # the last line of each name
    client: str  # the address at the other end of the connection
    receive: Callable[["Call", int], Awaitable[None]]  # waits for the body, up to a size
    keeps_alive: bool
    parts: list[bytes] = []
    size: int = 0
    limit: int = MAX_SMALL_BODY  # past this size, the rest of the body is left unread
    is_whole: bool = False
    path_id: str = ""
    reply_headers: bytes = b""  # besides the endpoint's own

    @property
    def awaits_go_ahead(self) -> bool:
        """Whether the client holds the body back until it is asked for."""
        return not self.size and self.headers.get(b"expect", b"").lower() == b"100-continue"

    async def content(self, limit: int = MAX_BODY) -> bytes:
        declared = 0 if self.is_whole else int(self.headers.get(b"content-length", 0))
        if not self.is_whole and declared <= limit:
            await self.receive(self, limit)
        if declared > limit or self.size > limit:
            self.keeps_alive = False
            raise HTTPException(413, f"the body is over {limit:,} bytes")
        if not self.is_whole:  # half of a table must not pass for all of it
            raise HTTPException(400, "the connection was closed before the body's end")
        parts, self.parts = self.parts, []
        if self.size > MAX_BODY:
            return await asyncio.to_thread(b"".join, parts)
        return b"".join(parts)

    async def body(self, kind: type[Body], limit: int = MAX_BODY) -> Body:
        return decoded(await self.content(limit), kind)

    def parameters(self, kind: type[Body]) -> Body:
        """The query string."""
        given = parse_qsl(self.query.decode(errors="replace"), True)
        try:
            return msgspec.convert(dict(given), kind, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"in the query string: {error}") from None


def header_line(name: str, value: str) -> bytes:
    if not value.isprintable():
        raise ValueError("a line break in a header would begin another")
    return f"{name.lower()}: {value}\r\n".encode()


def reply_headers(media: str, extra: Mapping[str, str] | None = None) -> bytes:
    named = {
        "content-type": f"{media}; charset=utf-8" if re.fullmatch(r"text/\w+", media) else media,
        "cache-control": "no-cache, no-store, must-revalidate",
        "x-content-type-options": "nosniff",
        **(extra or {}),
    }
    return b"".join(header_line(name, value) for name, value in named.items())


@dataclass
class Endpoint:
    """The handler's name and its docstring's first line go into the API description."""

    method: str
    path: str  # with at most one {id}, which may hold any text, or one {name}
    access: Access
    handle: Callable[[Call], Awaitable[Any]]  # gives bytes, or something to send as JSON
    body: Any = None
    parameters: type[msgspec.Struct] | None = None
    media: str = JSON
    extra_headers: dict[str, str] = field(default_factory=dict)
    is_traffic: bool = False  # whether the console counts it as the shop's requests
    takes_tables: bool = False  # whether the body may also be a file

    def __post_init__(self) -> None:
        self.label = f"{self.method} {self.path}"
        self.headers = reply_headers(self.media, self.extra_headers)
        pattern = re.escape(self.path).replace(r"\{id\}", "(.+)").replace(r"\{name\}", "([^/]+)")
        self.match = re.compile(pattern, re.DOTALL).fullmatch
