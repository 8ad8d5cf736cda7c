import pytest
from samples import L
from servers import Redis, Server

import nextclick


@pytest.fixture
def folder(tmp_path):
    nextclick.fit(L).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def serve():
    started = []

    def serve(*arguments, **options):
        started.append(server := Server.__new__(Server))
        server.__init__(*arguments, **options)
        return server

    yield serve
    for server in started:
        server.kill()


@pytest.fixture
def store(tmp_path):
    server = Redis(tmp_path)
    yield server
    server.kill()
