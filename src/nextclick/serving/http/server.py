"""Listening on a port, and serving it with one process or several."""

import os
import socket
from pathlib import Path

from nextclick.errors import InputError
from nextclick.progress import notes
from nextclick.serving.http.process import BACKLOG, new_service, run
from nextclick.serving.http.workers import supervise
from nextclick.serving.settings import Settings


def listen(settings: Settings) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise InputError(
            f"cannot listen on {settings.host}:{settings.port}: {error.strerror}"
        ) from None


def serve(folder: str | os.PathLike[str], settings: Settings | None = None) -> None:
    """Serve a model's folder, or start one from nothing, until SIGINT or SIGTERM."""
    settings = settings or Settings()
    service = new_service(Path(folder), settings) if settings.workers == 1 else None
    listener = listen(settings)
    host, port = listener.getsockname()[:2]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"

    def on_ready(model: str) -> None:
        notes.info("Ready: %s. The console is at %s/", model, address)

    notes.info("Listening on %s, and warming up.", address)
    if service is None:
        supervise(Path(folder), settings, listener, on_ready)
    else:
        run(service, listener, on_ready, at_once=True)
    notes.info("Stopped.")
