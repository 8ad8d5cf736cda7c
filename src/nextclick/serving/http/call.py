"""One request, and the description of an endpoint that answers it."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope

from nextclick.errors import InputError
from nextclick.serving.http.guard import Access

Body = TypeVar("Body")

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


class Call:
    __slots__ = ("_receive", "headers", "path_id", "reply_headers", "scope")

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope, self._receive, self.path_id = scope, receive, ""
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.reply_headers: list[tuple[bytes, bytes]] = []  # besides the endpoint's own

    async def content(self, limit: int = MAX_BODY) -> bytes:
        message = await self._receive()
        content: bytes = message.get("body", b"")
        if len(content) <= limit and not message.get("more_body") and "body" in message:
            return content
        parts, size = [content], max(len(content), int(self.headers.get(b"content-length", 0)))
        received = len(content)
        while message.get("more_body") and max(size, received) <= limit:
            message = await self._receive()
            parts.append(message.get("body", b""))
            received += len(parts[-1])
        if max(size, received) > limit:
            raise HTTPException(413, f"the body is over {limit:,} bytes", {"Connection": "close"})
        if message["type"] == "http.disconnect":  # half of a table must not pass for all of it
            raise HTTPException(400, "the connection was closed before the body's end")
        return b"".join(parts) if received <= MAX_BODY else await asyncio.to_thread(b"".join, parts)

    async def body(self, kind: type[Body], limit: int = MAX_BODY) -> Body:
        return decoded(await self.content(limit), kind)

    def parameters(self, kind: type[Body]) -> Body:
        """The query string."""
        given = parse_qsl(self.scope["query_string"].decode(errors="replace"), True)
        try:
            return msgspec.convert(dict(given), kind, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"in the query string: {error}") from None


def reply_headers(media: str, extra: Any = None) -> list[tuple[bytes, bytes]]:
    named = {
        "content-type": f"{media}; charset=utf-8" if re.fullmatch(r"text/\w+", media) else media,
        "cache-control": "no-cache, no-store, must-revalidate",
        "x-content-type-options": "nosniff",
        **(extra or {}),
    }
    return [(name.lower().encode(), value.encode()) for name, value in named.items()]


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
