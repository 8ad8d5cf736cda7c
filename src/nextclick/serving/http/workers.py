"""Several processes on one port. Each follows the same log, and the first also saves snapshots."""

import logging
import selectors
import signal
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from nextclick.errors import InputError
from nextclick.progress import notes
from nextclick.serving.children import Child, receive_order, start_child
from nextclick.serving.http.process import new_service, run
from nextclick.serving.peers import Peers, scratch_folder, shared_file
from nextclick.serving.sessions import empty_last_lists
from nextclick.serving.settings import Settings
from nextclick.serving.shared_addresses import empty_rings

_READY, _REFUSED = "ready", "refused"  # the first word of a worker's one line of output
_RESTART_SECONDS = 1.0


@dataclass
class _Order:
    folder: str
    settings: Settings
    scratch: str
    listener: int  # descriptors
    last_lists: int
    addresses: int
    number: int
    is_first_start: bool


class _Workers:
    def __init__(self, order: _Order, on_ready: Callable[[str], None]) -> None:
        self._order, self._on_ready, self.is_stopping = order, on_ready, False
        self._running: dict[int, Child] = {}
        self._due = {0: 0.0}  # when to start each one that is not running
        self._unready = set(range(order.settings.workers))  # those that have never been ready
        self._outputs = selectors.DefaultSelector()

    def _start_due(self) -> None:
        for number in [n for n, due in self._due.items() if due <= time.monotonic()]:
            del self._due[number]
            order, is_first = self._order, number == 0 and 0 in self._unready
            settings = replace(order.settings, force=order.settings.force or not is_first)
            order = replace(order, settings=settings, number=number, is_first_start=is_first)
            shared = [order.listener, order.last_lists, order.addresses]
            worker = start_child("nextclick.serving.http.workers", order, shared)
            self._running[number] = worker
            assert worker.stdout is not None
            self._outputs.register(worker.stdout, selectors.EVENT_READ, number)

    def _hear(self, number: int) -> None:
        worker = self._running[number]
        assert worker.stdin is not None and worker.stdout is not None
        word, _, text = worker.stdout.readline().decode().strip().partition(" ")
        if word == _READY and number in self._unready:
            self._unready.remove(number)
            if number == 0:  # it has checked the folder, and compiled for all
                self._due |= dict.fromkeys(self._unready, 0.0)
            if not self._unready:
                self._on_ready(text)
        elif word != _READY:
            self._outputs.unregister(worker.stdout)
            cause = text or f"it ended with status {worker.wait()}"
            if number == 0 and 0 in self._unready:
                raise InputError(text or f"the first worker could not start: {cause}")
            self._running.pop(number).communicate()
            notes.error("Replacing worker %d, as %s.", number + 1, cause)
            self._due[number] = time.monotonic() + _RESTART_SECONDS

    def run(self) -> None:
        try:
            while not self.is_stopping:
                self._start_due()
                for key, _ in self._outputs.select(0.1):
                    self._hear(key.data)
        finally:  # the first goes last, so that its snapshot holds what the others wrote
            for group in ([n for n in self._running if n], [n for n in self._running if not n]):
                for number in group:
                    self._running[number].terminate()
                for number in group:
                    self._running[number].wait()


def supervise(
    folder: Path, settings: Settings, listener: socket.socket, on_ready: Callable[[str], None]
) -> None:
    """Keep the workers running until SIGINT or SIGTERM."""
    with (
        scratch_folder() as scratch,
        shared_file(empty_last_lists()) as lists,
        shared_file(empty_rings(settings.workers)) as addresses,
    ):
        shared = listener.fileno(), lists, addresses
        order = _Order(str(folder), settings, str(scratch), *shared, 0, True)
        workers = _Workers(order, on_ready)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(workers, "is_stopping", True))
        workers.run()


def _work() -> None:
    order = receive_order(_Order)
    notes.addHandler(logging.StreamHandler())
    notes.setLevel(logging.INFO)
    peers = Peers(
        Path(order.scratch), order.number, order.settings.workers, order.last_lists, order.addresses
    )
    try:
        service = new_service(Path(order.folder), order.settings, peers)
        listener = socket.socket(fileno=order.listener)
        run(service, listener, lambda text: print(_READY, text, flush=True), order.is_first_start)
    except (InputError, OSError) as error:
        print(_REFUSED, *str(error).splitlines(), flush=True)
        sys.exit(2)


if __name__ == "__main__":
    _work()
