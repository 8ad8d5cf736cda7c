"""What browser tests share: keys, a second origin, and signing in to the console."""

import socket
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import uvicorn
from machine import need
from playwright.sync_api import expect

API_KEY, ADMIN_KEY = "api-key-of-the-tests", "admin-key-of-the-tests"
PATIENCE_MS = 30_000
MARKUP = '<img src=x onerror="document.title=1"> Café table'
AXE = Path(__file__).parents[1] / "node_modules/axe-core/axe.min.js"  # ./run installs it

expect.set_options(timeout=PATIENCE_MS)


class Site:
    """A shop's own origin. It has an address before it has pages."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.options = "--api-key", API_KEY, "--admin-key", ADMIN_KEY, "--allow-origin", self.url

    @contextmanager
    def serving(self, app):
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = Thread(target=server.run, args=[[self._listener]], daemon=True)
        thread.start()
        try:
            yield self
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def as_admin(server):
    server.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
    return server


def place(server, name, **definition):
    reply = server.http.put(f"/v1/placements/{name}", json=definition)
    assert reply.status_code == 200, reply.text


def arms(server, name):
    return server.http.get(f"/v1/placements/{name}/results").raise_for_status().json()["arms"]


def until(page, condition):
    """Wait, while letting the page's routes and listeners run."""
    for _ in range(PATIENCE_MS // 50):
        if result := condition():
            return result
        page.wait_for_timeout(50)
    raise AssertionError("gave up waiting")


def sign_in(page, key=ADMIN_KEY):
    press_keys(page.get_by_label("Admin key"), key)
    page.keyboard.press("Enter")


def go_to(page, screen):
    page.get_by_role("navigation").get_by_role("link", name=screen).click()
    expect(page.locator("h1")).to_have_text(screen)


def cell(page, row, column):
    rows = page.locator("tr:visible").filter(has=page.get_by_role("rowheader", name=row))
    return rows.locator(f'[data-label="{column}"]')


def tile(page, name):
    return page.locator(".tile", has=page.get_by_text(name, exact=True)).locator("dd")


def overview(server):
    return server.http.get("/v1/overview").json()


def recommendations(page):
    return page.locator(".list button.item")


def press_keys(control, text):
    """Replace a field's text with real key presses, which `fill` does not send."""
    control.focus()
    control.page.keyboard.press("ControlOrMeta+a")
    control.page.keyboard.press("Delete")
    control.page.keyboard.type(text)


def accessibility_faults(page):
    """What axe-core finds serious or critical, as (rule, markup) pairs."""
    need("npm")
    page.evaluate(f"() => {{ {AXE.read_text()} }}")
    return [
        (rule["id"], node["html"])
        for rule in page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        if rule["impact"] in ("serious", "critical")
        for node in rule["nodes"]
    ]
