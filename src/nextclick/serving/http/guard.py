"""Who may call what: keys, other sites' pages, and names that only pretend to be this machine."""

from base64 import b64decode
from contextlib import suppress
from enum import IntEnum
from hmac import compare_digest

from starlette.exceptions import HTTPException

from nextclick.serving.settings import Settings, is_loopback, origin_of

_CROSS_ORIGIN = (
    b"access-control-allow-origin: %s\r\n"
    b"access-control-expose-headers: retry-after\r\n"
    b"vary: origin\r\n"
)


class Access(IntEnum):
    PROBE = 0  # holds no data
    SANDBOX = 1  # as PUBLIC, and for sandboxed frames. Any site can make one, so trust none
    PUBLIC = 2  # for the pages of the allowed origins
    SERENADE = 3
    API = 4
    ADMIN = 5


def _offered_key(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":  # with any user name
        with suppress(ValueError):
            return b64decode(value).partition(b":")[2]
    return value.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._api, self._admin = (
            (key or "").encode() for key in (settings.api_key, settings.admin_key)
        )
        self._open_serenade, self._known_host = settings.open_serenade, b"localhost"
        self.origins = {origin_of(origin).encode() for origin in settings.allow_origin}
        self._allowed = {Access.PUBLIC: self.origins, Access.SANDBOX: self.origins | {b"null"}}

    def _check_host(self, host: bytes) -> None:
        """Another site can point its own name at 127.0.0.1, and would then pass for this one."""
        text = host.decode("latin-1")
        if not is_loopback(
            text[1:].partition("]")[0] if text[:1] == "[" else text.partition(":")[0]
        ):
            raise HTTPException(403, "without keys, the Host header must be localhost or 127.0.0.1")
        self._known_host = host

    def _check_origin(self, origin: bytes | None, access: Access) -> None:
        if not self.origins:
            raise HTTPException(404, "the public routes are off; start with --allow-origin")
        if origin not in self._allowed[access]:
            named = origin.decode("latin-1")[:100] if origin else "a request without an Origin"
            raise HTTPException(403, f"--allow-origin does not name {named}")

    def cross_origin_headers(self, headers: dict[bytes, bytes], access: Access) -> bytes:
        """What lets an allowed page read a reply, a refusal too."""
        origin = headers.get(b"origin", b"")
        return _CROSS_ORIGIN % origin if origin in self._allowed.get(access, ()) else b""

    def check(self, headers: dict[bytes, bytes], access: Access) -> None:
        if access <= Access.PUBLIC:
            if access:
                self._check_origin(headers.get(b"origin"), access)
            return
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        site = headers.get(b"sec-fetch-site")
        if site is None:
            foreign = origin is not None and origin.partition(b"://")[2] != host
        else:
            foreign = site not in (b"same-origin", b"none")
        if foreign:
            raise HTTPException(403, "pages on other sites may not call this service")
        if not self._admin:
            if host != self._known_host:
                self._check_host(host)
        elif not (access == Access.SERENADE and self._open_serenade):
            key = _offered_key(headers)
            is_api = compare_digest(key, self._api)
            if not (compare_digest(key, self._admin) or (is_api and access <= Access.API)):
                if is_api:
                    raise HTTPException(403, "this route needs the admin key")
                # Naming Basic here would make a browser prompt over the console's own form.
                message = "send a key as Authorization: Bearer KEY"
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
