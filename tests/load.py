"""Clients that send clicks without pause, and retry each until it is acknowledged."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import httpx


@contextmanager
def clicking(servers, clients=3, patient=True):
    """Yields the acknowledged (session, item) pairs. Without `patient`, any failure is an error."""
    acknowledged, stop = [], threading.Event()

    def click(client):
        for number in count():
            body = {
                "session_id": f"c{client}-{number // 5}",
                "click": f"i{number % 97}",
                "click_id": number,
            }
            for attempt in count():
                with suppress(*(httpx.HTTPError,) * patient):
                    server = servers[(number + attempt) % len(servers)]
                    server.http.post("/v1/recommend", json=body).raise_for_status()
                    break
                assert attempt < 5000, "the servers never came back"
                time.sleep(0.02)
            acknowledged.append((body["session_id"], body["click"]))
            if stop.is_set():
                return

    with ThreadPoolExecutor(clients) as pool:
        tasks = [pool.submit(click, client) for client in range(clients)]
        try:
            yield acknowledged
        finally:
            stop.set()
        for task in tasks:
            task.result()
