import os

# Kernels check every index in the tests, and in the processes that they start.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of those compiles the source anew
# Spark's JVMs end before their optimising compiler pays off.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")

import pytest
from hypothesis import HealthCheck, settings
from machine import need
from servers import Redis, Server

import nextclick
from nextclick.wording import using_flags

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Files with slow tests come first, so that quick ones even out the workers at the end.

    They go in reverse, as test_image.py compiles the kernels of all that run without checks.
    """
    slow = sorted({item.path for item in items if item.get_closest_marker("slow")}, reverse=True)
    items.sort(key=lambda item: slow.index(item.path) if item.path in slow else len(slow))


@pytest.fixture(autouse=True)
def messages_as_written():
    """With flags, as the source has them. test_wording.py covers each interface's spelling."""
    with using_flags():
        yield


@pytest.fixture(scope="session")
def shop():
    return nextclick.simulate_shop(20_000, 400, days=10, seed=1, views_only=True)


@pytest.fixture(scope="session")
def full_shop():
    """With carts, orders, visitors and variants."""
    return nextclick.simulate_shop(20_000, 400, days=10, seed=1)


@pytest.fixture(scope="session")
def blend(shop):
    """Shared, so no test may change it."""
    return nextclick.fit(shop.clicks, items=shop.items)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    path = need("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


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
