"""The console's files and the page script. They hold no data, so they need no key."""

import re
from importlib.resources import files
from pathlib import PurePath

from nextclick.serving.http.call import Call, Endpoint
from nextclick.serving.http.guard import Access

_MEDIA = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_CONSOLE = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' http: https: data: blob:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "referrer-policy": "no-referrer",
}
_SCRIPT = {
    "cache-control": "public, max-age=3600",
    "access-control-allow-origin": "*",
    "cross-origin-resource-policy": "cross-origin",
}
_ELSEWHERE = {"index.html": ("/", _CONSOLE), "nextclick.js": ("/nextclick.js", _SCRIPT)}


def _compact(script: bytes) -> bytes:
    """Every visitor downloads it, so its comments and indentation stay behind."""
    return re.sub(rb"(?m)^ +|/\*\* .* \*/$|(?:^|(?<= ))// .*$", b"", script)


def _file(name: str, content: bytes, media: str) -> Endpoint:
    if name == "nextclick.js":
        content = _compact(content)

    async def send_file(call: Call) -> bytes:
        return content

    path, headers = _ELSEWHERE.get(name, (f"/console/{name}", _CONSOLE))
    return Endpoint("GET", path, Access.PROBE, send_file, media=media, extra_headers=headers)


def file_endpoints() -> list[Endpoint]:
    return [
        _file(file.name, file.read_bytes(), media)
        for folder in ("console", "script")
        for file in (files("nextclick.serving") / folder).iterdir()
        if (media := _MEDIA.get(PurePath(file.name).suffix))
    ]
