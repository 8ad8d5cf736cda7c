"""A server that reads each request's body and does nothing: empty_handler.py {starlette,own}"""

import asyncio
import socket
import sys

import uvicorn
import uvloop
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from nextclick.serving.http.call import Call
from nextclick.serving.http.process import serve_http
from nextclick.serving.settings import Settings


async def with_starlette(listener: socket.socket) -> None:
    async def empty(request: Request) -> Response:
        await request.body()
        return Response(b"{}", media_type="application/json")

    app = Starlette(routes=[Route("/v1/recommend", empty, methods=["POST"])])
    config = uvicorn.Config(
        app, http="httptools", log_level="warning", server_header=False, proxy_headers=False
    )
    await uvicorn.Server(config).serve([listener])


async def with_own_http(listener: socket.socket) -> None:
    async def empty(call: Call) -> tuple[int, bytes, bytes]:
        await call.content()
        return 200, b"content-type: application/json\r\n", b"{}"

    await serve_http(empty, listener, Settings.stall_seconds, asyncio.Event())


if __name__ == "__main__":
    serve = {"starlette": with_starlette, "own": with_own_http}[sys.argv[1]]
    with socket.create_server(("127.0.0.1", 0)) as listening:
        print(f"Ready at http://127.0.0.1:{listening.getsockname()[1]}/", file=sys.stderr)
        uvloop.run(serve(listening))
