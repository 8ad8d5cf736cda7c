"""One process of the service, from its start to its stop."""

import asyncio
import resource
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvicorn
import uvloop

from nextclick.errors import InputError
from nextclick.recommender.recommender import Recommender
from nextclick.serving.http.app import create_app
from nextclick.serving.http.connection import Connection
from nextclick.serving.peers import Peers, SharedMetrics
from nextclick.serving.service import Service
from nextclick.serving.sessions import OpenSessions
from nextclick.serving.settings import Settings
from nextclick.storage.records import UnavailableError

GRACE_SECONDS = 10
_MOST_FILES = 65_536
_OWN_FILES = 128  # for the log, the model and snapshots


def _raise_file_limit() -> int:
    """Gives how many files this process may then have open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS may allow fewer than its hard limit says
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def uvicorn_config(app: object, stall_seconds: float = Settings.stall_seconds) -> uvicorn.Config:
    files = _raise_file_limit()
    most_connections = max(files - _OWN_FILES, files // 2)
    # No access log, as addresses hold ids.
    return uvicorn.Config(
        app,  # type: ignore[arg-type]
        interface="asgi3",
        http=partial(Connection, most_connections, stall_seconds),  # type: ignore[arg-type]
        ws="none",
        lifespan="off",
        access_log=False,
        log_level="warning",
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )


async def _run(
    service: Service, listener: socket.socket, on_ready: Callable[[str], None], at_once: bool
) -> None:
    settings = service.settings
    metrics = SharedMetrics(service.peers, OpenSessions(settings.max_open_sessions))
    server = uvicorn.Server(uvicorn_config(create_app(service, metrics), settings.stall_seconds))

    async def live() -> None:
        try:
            if at_once:
                await service.start()
            on_ready(repr(Recommender(service.writer)))
            await asyncio.gather(service.keep_up(), metrics.keep_publishing())
        finally:
            server.should_exit = True

    try:
        if not at_once:
            await service.start()
        # Uvicorn stops on these, then raises them again, which would cut the last snapshot short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        life = asyncio.create_task(live())
        await server.serve([listener])
        life.cancel()
        with suppress(asyncio.CancelledError):
            await life
    finally:
        await service.close()


def run(
    service: Service, listener: socket.socket, on_ready: Callable[[str], None], at_once: bool
) -> None:
    """With `at_once` it answers while it warms up. Otherwise it leaves that to other workers."""
    uvloop.run(_run(service, listener, on_ready, at_once))


def new_service(folder: Path, settings: Settings, peers: Peers | None = None) -> Service:
    try:
        return Service(folder, settings, peers)
    except UnavailableError as error:
        raise InputError(f"{error}; check --store") from None
