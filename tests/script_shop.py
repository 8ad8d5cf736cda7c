"""A shop whose pages the tests of the page script write, and ways to look at its visitor."""

from itertools import count
from pathlib import Path

from pages import arms, place, until
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

DOCS = Path(__file__).parents[1] / "docs"
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
LINKS = {"a": "/a", "b": "/b", "c": "javascript:document.title=1", "d": " JaVa\tScript:alert(1)"}
CONSENT = 'nextclick("consent", true);'
EVENTS = "**/v1/public/events"
_serials = count()


class Shop:
    """Each test writes its own pages, which all hold its own placement."""

    def __init__(self, site, server):
        self.url, self.server, self.pages = site.url, server, {}

    async def __call__(self, scope, receive, send):
        await HTMLResponse(self.pages.get(scope["path"], ""))(scope, receive, send)

    def start(self, **definition):
        self.placement = f"spot-{next(_serials)}"
        fields = ["title", "link", "image", "price"]
        place(self.server, self.placement, **{"n": 3, "fields": fields} | definition)

    def write(self, path, calls, own="Our own widget", above="", attributes=""):
        self.pages[path] = f"""<!doctype html><html lang="en"><title>Shop</title>
            <script>window.nextclick ??= (...call) => (nextclick.queue ??= []).push(call)</script>
            <script async src="{self.server.url}/nextclick.js" data-currency="EUR" {attributes}>
            </script><script>{calls}</script>{above}
            <div data-nextclick="{self.placement}" data-heading="For you">{own}</div>
            <script>document.title = "Whole"</script>"""
        return self.url + path

    def counts(self, *names):
        found = arms(self.server, self.placement).values()
        return [sum(arm[name] for arm in found) for name in names]

    def events(self, visitor):
        clicks = self.server.http.get(f"/v1/visitors/{visitor}").json()["clicks"]
        return [(click["item_id"], click["event"]) for click in clicks]


def ids(page):
    return {c["name"].removeprefix("nextclick_"): c["value"] for c in page.context.cookies()}


def visitor(page):
    return "page:" + until(page, lambda: ids(page).get("visitor"))


def state(page, value):
    expect(page.locator("[data-nextclick]")).to_have_attribute("data-nextclick-state", value)


def sent(page):
    """Wait until the script has run, and has nothing left to send."""
    page.locator("[data-nextclick-state]").wait_for(state="attached")
    page.wait_for_function("!Object.keys(localStorage).some((key) => key.includes('outbox'))")
