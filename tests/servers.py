"""Real servers on 127.0.0.1, which end with the test that started them."""

import re
import shutil
import socket
import subprocess
from contextlib import suppress

import httpx
import redis
from machine import NEXTCLICK, need, wait_for


class Server:
    def __init__(self, folder, *arguments, ready=True, port=0, **options):
        self._port = str(port)
        self.folder, self._arguments, self._options = folder, arguments, options
        self._notes = folder.parent / f"{folder.name}-{id(self)}.log"
        self.start(ready)

    def start(self, ready=True):
        command = [*NEXTCLICK, "serve", self.folder, "--port", self._port]
        command += map(str, self._arguments)
        with self._notes.open("w") as notes:
            self.process = subprocess.Popen(command, stderr=notes, stdout=notes, **self._options)

        def said(pattern):
            assert self.process.poll() is None, self.notes
            return re.search(pattern, self.notes)

        self.url = wait_for(lambda: said(r"Listening on (\S+),"))[1]
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        if ready:
            wait_for(lambda: said("Ready"))

    @property
    def notes(self):
        return self._notes.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def recommend(self, **body):
        return self.http.post("/v1/recommend", json=body).raise_for_status().json()

    def send(self, *clicks):
        body = [
            dict(zip(("session_id", "item_id", "time", "id"), click, strict=False))
            for click in clicks
        ]
        return self.http.post("/v1/clicks", json={"clicks": body})

    def metric(self, name):
        return float(
            re.search(rf"^nextclick_{name} (\S+)", self.http.get("/metrics").text, re.M)[1]
        )


class Redis:
    def __init__(self, folder):
        self._folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self._port}"
        self.client = redis.from_url(self.url, protocol=2)
        self.start()

    def start(self):
        options = [
            "--bind",
            "127.0.0.1",
            "--port",
            str(self._port),
            "--appendonly",
            "yes",
            "--save",
            "",
        ]
        program = need("redis-server", "valkey-server")
        self.process = subprocess.Popen(
            [program, *options], cwd=self._folder, stdout=subprocess.DEVNULL
        )
        wait_for(self._answers)

    def keep_copy(self):
        shutil.rmtree(self._folder / "older", ignore_errors=True)
        shutil.copytree(self._folder / "appendonlydir", self._folder / "older")

    def go_back_to_copy(self):
        self.kill()
        shutil.rmtree(self._folder / "appendonlydir")
        shutil.copytree(self._folder / "older", self._folder / "appendonlydir")
        self.start()

    def _answers(self):
        with suppress(redis.RedisError):
            return self.client.ping()
        return False

    def kill(self):
        self.process.kill()
        self.process.wait()
