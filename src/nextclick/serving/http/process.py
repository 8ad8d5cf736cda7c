"""One process of the service, from its start to its stop."""

import asyncio
import resource
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvloop

from nextclick.errors import InputError
from nextclick.recommender.recommender import Recommender
from nextclick.serving.http.app import create_app
from nextclick.serving.http.connection import App, Connection
from nextclick.serving.peers import Peers, SharedMetrics
from nextclick.serving.service import Service
from nextclick.serving.sessions import OpenSessions
from nextclick.serving.settings import Settings
from nextclick.storage.records import UnavailableError

GRACE_SECONDS = 10
BACKLOG = 2048  # connections that are yet to be accepted
_MOST_FILES = 65_536
_OWN_FILES = 128  # for the log, the model and snapshots


def _raise_file_limit() -> int:
    """Gives how many files this process may then have open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS may allow fewer than its hard limit says
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


async def serve_http(
    app: App, listener: socket.socket, stall_seconds: float, stopping: asyncio.Event
) -> None:
    """Once it is told to stop, it lets the requests in hand finish."""
    files, connections = _raise_file_limit(), set[Connection]()
    most = max(files - _OWN_FILES, files // 2)
    server = await asyncio.get_running_loop().create_server(
        partial(Connection, app, connections, most, stall_seconds), sock=listener, backlog=BACKLOG
    )
    await stopping.wait()
    server.close()
    with suppress(TimeoutError):
        async with asyncio.timeout(GRACE_SECONDS):
            while connections:  # one may have been accepted just before the close
                for connection in connections:
                    connection.stop()
                await asyncio.gather(*(each.task for each in connections), return_exceptions=True)


async def _run(
    service: Service, listener: socket.socket, on_ready: Callable[[str], None], at_once: bool
) -> None:
    settings, stopping = service.settings, asyncio.Event()
    metrics = SharedMetrics(service.peers, OpenSessions(settings.max_open_sessions))
    app = create_app(service, metrics)

    async def live() -> None:
        try:
            if at_once:
                await service.start()
            on_ready(repr(Recommender(service.writer)))
            await asyncio.gather(service.keep_up(), metrics.keep_publishing())
        finally:
            stopping.set()

    try:
        if not at_once:
            await service.start()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        life = asyncio.create_task(live())
        await serve_http(app, listener, settings.stall_seconds, stopping)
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
