"""Processes that a service starts. Each gets its order through a pipe, and ends if that closes."""

import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import msgspec

Order = TypeVar("Order")
Child: TypeAlias = subprocess.Popen[bytes]


def start_child(module: str, order: object, descriptors: Sequence[int] = ()) -> Child:
    """The event loop's own way would fork, which stalls a large process and takes its locks.

    A group of its own keeps Ctrl-C from the child. A session of its own would also give it a share
    of the processors equal to the service's, as Linux then ignores `nice` between them.
    """
    command, pipe = [sys.executable, "-P", "-m", module], subprocess.PIPE
    child = subprocess.Popen(
        command, 0, stdin=pipe, stdout=pipe, pass_fds=descriptors, process_group=0
    )
    assert child.stdin is not None
    child.stdin.write(msgspec.json.encode(order) + b"\n")  # `ps` would show its keys
    return child


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def receive_order(kind: type[Order]) -> Order:
    """In the child."""
    if not (line := sys.stdin.readline()):
        os._exit(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    return msgspec.json.decode(line, type=kind)
