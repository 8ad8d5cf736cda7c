"""Running commands, services and functions in an install of nextclick."""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from pathlib import Path
from queue import Queue
from typing import Any, Self

from speed.figures import Figures, seconds

Steps = Callable[..., Iterator[Figures]]
_BENCHMARKS = Path(__file__).parents[1]


class Server:
    """A running service, with the lines that it prints."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.pid, self._lines = process.pid, Queue[str]()
        threading.Thread(target=self._listen, args=[process], daemon=True).start()
        self.address = re.search(r"http://([^/\s]+)", self.wait_for("Ready"))[1]

    def _listen(self, process: subprocess.Popen[str]) -> None:
        for line in process.stderr:
            self._lines.put(line)
        self._lines.put("")

    def wait_for(self, start: str) -> str:
        """The next line that starts with these words."""
        passed = []
        for line in iter(self._lines.get, ""):
            if line.startswith(start):
                return line
            passed.append(line)
            if line.startswith(("Upkeep failed", "Refusing")):
                break
        raise RuntimeError(f"the service never said {start!r}:\n{''.join(passed)}")


class Client:
    """One connection, for one thread."""

    def __init__(self, server: Server, key: str | None = None) -> None:
        self._connection = HTTPConnection(server.address)
        self._keyed = {"Authorization": f"Bearer {key}"} if key else {}

    def hang_up(self) -> None:
        """The service would close an idle connection. The next request opens another."""
        self._connection.close()

    def send(self, route: str, body: object = None, headers: dict[str, str] | None = None) -> bytes:
        """`route` is a method and a path. A body that is not bytes is sent as JSON."""
        method, path = route.split()
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        self._connection.request(method, path, content, headers or self._keyed)
        reply = self._connection.getresponse()
        answer = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{route} got {reply.status}: {answer!r}")
        return answer


@dataclass(frozen=True)
class Install:
    name: str
    python: str
    environment: dict[str, str]

    @classmethod
    def own(cls) -> Self:
        return cls("own", sys.executable, dict(os.environ))

    @classmethod
    def other(cls, python: str) -> Self:
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return cls("released", str(Path(python).absolute()), environment)

    def with_variables(self, **variables: object) -> Self:
        added = {name: str(value) for name, value in variables.items()}
        return replace(self, environment=self.environment | added)

    def time(self, *arguments: object, folder: Path | None = None) -> float:
        """The seconds that Python takes with these arguments, run in `folder`."""

        def run() -> None:
            done = subprocess.run(
                [self.python, *map(str, arguments)],
                cwd=folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise RuntimeError(f"{done.args} failed:\n{done.stderr}")

        return seconds(run)

    @contextmanager
    def _started(self, command: list[object], **pipes: int) -> Iterator[subprocess.Popen[str]]:
        options = {"cwd": _BENCHMARKS, "env": self.environment, "text": True}
        with subprocess.Popen(list(map(str, command)), **options, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()
                process.wait()

    @contextmanager
    def server(self, *arguments: object, core: int | None = None) -> Iterator[Server]:
        pinning = [] if core is None else ["taskset", "-c", core]
        with self._started([*pinning, self.python, *arguments], stderr=subprocess.PIPE) as process:
            yield Server(process)

    @contextmanager
    def service(self, folder: Path, *flags: object, core: int | None = None) -> Iterator[Server]:
        command = "-m", "nextclick", "serve", folder, "--port", 0, *flags
        with self.server(*command, core=core) as server:
            yield server

    @contextmanager
    def stepping(self, steps: Steps, *arguments: Any) -> Iterator[Callable[[], Figures]]:
        """Run a generator in a process of its own. Yields a function that takes its next step."""
        order = json.dumps([steps.__module__, steps.__name__, arguments], default=str)
        command = [self.python, "-m", "speed.stepper", order]
        with self._started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

            def step() -> Figures:
                print(file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            yield step

    def first_step(self, steps: Steps, *arguments: Any) -> Figures:
        with self.stepping(steps, *arguments) as step:
            return step()
