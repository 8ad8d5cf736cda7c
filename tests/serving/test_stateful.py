"""A real service takes random steps, and after each the folder must agree with `ExpectedFolder`.

A store that loses its tail has no place in that model, as it must change nothing.
Set NEXTCLICK_TEST_STEPS, up to 2,500, and NEXTCLICK_TEST_SEED for a longer or another run.
"""

import os
import pickle
import random
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from copy import deepcopy

import polars as pl
import pytest
from expected_folder import Base, Click, ExpectedFolder
from machine import wait_for
from simulated_site import DAY, ITEMS, PAGE, SimulatedSite, alias, shifted
from traces import files_with, keys_with

import nextclick
from nextclick.cli import main
from nextclick.serving.http.signature import sign

pytestmark = pytest.mark.slow

DECK = Counter(click=40, retry=6, click_elsewhere=8, click_late=5, order=5, order_again=5)
DECK += Counter(put=6, sync=4, erase=4, erase_in_library=2, change_in_library=2)
DECK += Counter(refit=4, refit_under_other_ids=3, refit_in_another_zone=2, rollback=2)
DECK += Counter(backup=2, note_log=2, snapshot=1, retention=1, restore=1)
DECK += Counter(kill=1, lose_tail=2, lose_tail_while_down=1)
STEPS = int(os.environ.get("NEXTCLICK_TEST_STEPS", DECK.total()))
SEED = int(os.environ.get("NEXTCLICK_TEST_SEED", 0))
CHANGING = ITEMS[:8]
API_KEY, ADMIN_KEY, ORIGIN = "a" * 32, "b" * 32, "https://shop.example"
ACCESS = ["--api-key", API_KEY, "--admin-key", ADMIN_KEY, "--allow-origin", ORIGIN]
CLEAR_OVERLAP = 15  # events, which leaves room for those at the edges of a file's period


def browser_of(click):
    """The id that a page made up for a visitor."""
    return click.visitor.removeprefix(PAGE).replace("buyer", "browser")


class Run:
    def __init__(self, place, serve, redis, options):
        self.place, self.folder, self.redis, self._serve = place, place / "model", redis, serve
        self.random, self.servers = random.Random(SEED), []
        self.site, self.address = SimulatedSite(self.random), redis and redis.url
        self.store = ["--store", redis.url] if redis else []
        self.options = [*self.store, *ACCESS, "--public-rate", 10**6, *options]
        self.unsent, self.sent, self.half_reported = [], [], []
        self.backed_up, self.has_older_log = None, False
        self.erased_ids = []  # with those of the sessions and browsers that went too
        self.table_times = [time.time()]  # those that a new table may have
        rows, prices = [self.site.click() for _ in range(8)], dict.fromkeys(ITEMS, 1)
        self.expected = ExpectedFolder(Base(rows, prices, time.time()), self.site.breaks[0])
        self.fit(rows, self.table(prices, time.time())).save(self.folder)
        self.start()
        self.report([first := self.site.click()])
        assert self.traces([first.session])  # the search can find an id

    def start(self, *more):
        count = 2 if self.redis else 1
        self.servers = [self._serve(self.folder, *self.options, *more) for _ in range(count)]
        for server in self.servers:
            server.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"

    def stop(self):
        for server in self.servers:
            server.kill()

    @property
    def http(self):
        return self.random.choice(self.servers).http

    def command(self, *arguments):
        assert main([*map(str, arguments), *self.store]) == 0

    def chance(self, share):
        return self.random.random() < share

    # Events

    def send_from_server(self, clicks, http=None):
        names = "session_id", "visitor_id", "item_id", "event", "time", "order_id"
        body = [dict(zip(names, click, strict=True), id=repr(click.time)) for click in clicks]
        return (http or self.http).post("/v1/clicks", json={"clicks": body})

    def send_from_page(self, clicks):
        first, events = clicks[0], []
        body = {"session": first.session.removeprefix(PAGE), "visitor": browser_of(first)}
        if not first.visitor.startswith(PAGE):
            signature = sign(API_KEY, first.visitor, int(time.time()) + DAY)
            body |= {"customer": first.visitor, "signature": signature}
        for click in clicks:
            events.append({"item": click.item, "event": click.event, "id": repr(click.time)})
            events[-1] |= {"age": time.time() - click.time}
            events[-1] |= {"order_id": f"#{click.order}"} if click.order else {}
        headers = {"Origin": ORIGIN}
        return self.http.post("/v1/public/events", json=body | {"events": events}, headers=headers)

    def report(self, clicks, send=None):
        """The clicks are one person's."""
        if send is None:
            is_paged = clicks[0].session.startswith(PAGE)
            send = self.send_from_page if is_paged else self.send_from_server
        assert {"ignored": 0} | send(clicks).raise_for_status().json() == self.expected.report(
            clicks
        )

    def click(self):
        for _ in range(self.random.randint(1, 2)):
            clicks = [self.site.click()]
            if self.chance(0.2):
                clicks.append(self.site.again(clicks[0]))
            self.report(clicks)
            self.sent += clicks

    def retry(self):
        """It is a duplicate, or else it was erased and is ignored."""
        if self.sent:
            self.report([self.random.choice(self.sent[-20:])])

    def click_elsewhere(self):
        self.unsent.append(self.site.click())

    def click_late(self):
        if self.unsent:
            self.report([self.unsent.pop()])

    def order(self):
        first, second = self.random.sample([self.send_from_server, self.send_from_page], 2)
        self.report(lines := self.site.order(), first)
        self.half_reported.append((lines, second))

    def order_again(self):
        """From the other side. It may be logged for its value, so only the folder is checked."""
        if self.half_reported:
            lines, send = self.half_reported.pop()
            reply = send(lines).raise_for_status().json()
            assert reply.get("ignored", 0) == self.expected.report(lines)["ignored"]

    # Items

    def pause(self):
        """A moment between two changes, at which a table may have been written."""
        self.table_times.append(time.time())

    def change(self, set_item):
        item, value = self.random.choice(CHANGING), self.random.randint(1, 3)
        name = self.random.choice(["price", "weight"])
        set_item(item, **{name: value})
        self.expected.changes.append((time.time(), item, name, value))
        self.pause()

    def put(self):
        self.change(lambda id, **new: self.http.put(f"/v1/items/{id}", json=new).raise_for_status())

    def sync(self):
        prices = {item: self.random.randint(1, 3) for item in self.random.sample(CHANGING, 5)}
        rows = [{"id": item, "price": price} for item, price in prices.items()]
        self.http.post("/v1/items", json={"items": rows}).raise_for_status()
        for item, price in prices.items():
            self.expected.changes.append((time.time(), item, "price", price))
        self.pause()

    # Erasure

    def whom_to_erase(self):
        """Which of its two sessions holds an order is left open, so a buyer goes as a whole."""
        click = self.random.choice(self.site.happened[-30:])
        if click.order or (click.visitor and self.chance(0.3)):
            return "visitors", click.visitor
        return "sessions", click.session

    def expect_erased(self, name):
        """Returns how many clicks go."""
        before = self.expected.clicks().total()
        self.expected.erase(name)
        self.site.replace_people(name)
        self.erased_ids.append(name)
        for click in self.site.happened:
            if click.visitor == name:
                self.erased_ids += [click.session, browser_of(click)]
        return before - self.expected.clicks().total()

    def erase(self, kind=None, name=None, reaches=None):
        if kind is None:
            kind, name = self.whom_to_erase()
        reply = self.http.delete(f"/v1/{kind}/{name}").raise_for_status().json()
        assert reply["clicks"] == self.expect_erased(reaches or name)
        self.check_no_traces()

    def traces(self, ids):
        found = files_with(ids, self.folder)
        return found + keys_with(ids, self.redis.client) if self.redis else found

    def check_no_traces(self):
        """A process that is reading SQLite's write-ahead file keeps it for a moment."""
        if ids := sorted(set(self.erased_ids)):
            deadline = time.monotonic() + 30
            wait_for(lambda: not self.traces(ids) or time.monotonic() > deadline)
            assert self.traces(ids) == []

    # The library

    def copied(self, model):
        """A copy behaves as its original."""
        ways = [lambda same: same, deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
        return self.random.choice(ways)(model)

    def save_loaded(self, model):
        self.copied(model).save(self.folder, store=self.address)
        self.expected.save_what_was_loaded()

    def erase_in_library(self):
        model, (kind, name) = nextclick.load(self.folder, store=self.address), self.whom_to_erase()
        (model.forget_visitor if kind == "visitors" else model.forget)(name)
        self.expect_erased(name)
        self.save_loaded(model)
        self.check_no_traces()

    def change_in_library(self):
        model = nextclick.load(self.folder, store=self.address)
        self.change(model.set_item)
        self.save_loaded(model)

    # Refits

    def table(self, prices, moment):
        path = self.place / "items.csv"
        pl.DataFrame({"item_id": list(prices), "price": list(prices.values())}).write_csv(path)
        os.utime(path, (moment, moment))
        return path

    def fit(self, rows, items=None):
        names = ["session_id", "visitor_id", "item_id", "event", "time"]
        cells = [row[: len(names)] for row in rows]
        frame = pl.DataFrame(cells, names, schema_overrides={"visitor_id": str}, orient="row")
        return nextclick.fit(frame, "cknn", items=items)

    def export(self):
        return self.site.export(self.expected.retained_since)

    def refit(self, rows=None):
        """Without `force`. The export's clock is some seconds off."""
        rows = shifted(rows or self.export(), self.random.choice([-45, -20, 20, 45]))
        replaces, table, items = self.chance(0.25), {}, None
        if replaces:
            self.has_older_log = False  # what is replaced is only in the log, so none may be lost
        if self.chance(0.6):
            self.pause()
            self.table_times = self.table_times[-self.random.randint(1, 4) :]
            self.table_times[0] += 1e-5
            prices = {item: self.random.randint(1, 3) for item in ITEMS}
            table = {"prices": prices, "table_time": self.table_times[0]}
            items = self.table(*table.values())
        model = self.fit(rows, items)
        if items and self.chance(0.3):
            self.change(model.set_item)
        self.copied(model).save(self.folder, replace=replaces, store=self.address)
        self.expected.refit(rows, replaces, **table)

    def refit_under_other_ids(self):
        clicks = self.export()
        if sum(click in self.expected.log for click in clicks) < CLEAR_OVERLAP:
            return
        self.unsent = []  # the file has them as strangers' events
        self.refit(self.site.under_other_ids(clicks, self.expected))
        missed = {click.session for click in self.site.happened if click not in clicks}
        guests = {click.session for click in self.expected.log if not click.visitor} - missed
        if guests and self.chance(0.5):  # the file's visitor is linked to the logged session
            self.check()
            session = self.random.choice(sorted(guests))
            self.erase("visitors", alias("cookie", session), reaches=session)

    def refit_in_another_zone(self):
        clicks, hours = self.export(), self.random.choice([-1, -0.5, 0.75, 1, 2, 5.5])
        # These files may be too short to show their zone, which erasures need to find their rows.
        wary = {click.visitor for click in self.site.happened if self.expected.is_erased(click)}
        clicks = [click for click in clicks if not click.visitor or click.visitor not in wary]
        rows = shifted(clicks, int(hours * 3600))
        if self.expected.overlap(rows) >= CLEAR_OVERLAP:
            others = shifted(self.site.under_other_ids(clicks, self.expected), int(hours * 3600))
            with pytest.raises(nextclick.InputError, match="time zone"):
                self.fit(self.random.choice([rows, others])).save(self.folder, store=self.address)
            self.check()
        rows = [row for row in rows if row.time > self.expected.retained_since]
        if len(rows) < len(clicks):
            return
        force = max(map(self.expected.overlap, [rows, clicks])) > 5  # by either clock
        self.fit(rows).save(self.folder, force=force, store=self.address)
        self.expected.refit(rows)
        for _ in range(2):  # its sessions span the breaks, so it must not be there for retention
            self.check()
            self.refit()

    def rollback(self):
        if self.expected.previous:
            self.command("rollback", self.folder)
            self.expected.roll_back()

    # Upkeep and accidents

    def snapshot(self):
        """Erasing a link starts one. An erased click leaves the log, so a swap could miss it."""
        session, visitor = self.site.new_id("session"), self.site.new_id("visitor")
        body = {"session_id": session, "visitor_id": visitor}
        self.servers[0].http.post("/v1/recommend", json=body).raise_for_status()
        self.servers[0].http.delete(f"/v1/visitors/{visitor}").raise_for_status()
        for server in self.servers:
            wait_for(lambda server=server: server.metric("unsaved_events") == 0)

    def retention(self):
        self.click()
        since = self.site.breaks[-3:][0]
        if since <= self.expected.retained_since:
            return
        self.stop()
        self.start("--retain-days", (self.site.now - since) / DAY, "--force")
        wait_for(lambda: any("Saved a snapshot" in server.notes for server in self.servers))
        self.expected.retain(since)
        self.report([Click(self.site.new_id("session"), None, ITEMS[0], "view", since - 3600)])
        self.has_older_log, self.unsent, self.sent, self.half_reported = False, [], [], []
        self.kill()

    def kill(self):
        self.stop()
        self.check_folder()
        self.start()

    def backup(self):
        self.command("backup", self.folder, self.place / "backup")
        self.backed_up = deepcopy(self.expected)

    def restore(self):
        if self.backed_up:
            self.stop()
            self.command("restore", self.place / "backup", self.folder)
            erased, self.expected = self.expected.erased, deepcopy(self.backed_up)
            for name in erased[len(self.expected.erased) :]:
                self.expected.erase(name)
            self.has_older_log, self.sent, self.half_reported = False, [], []
            self.check_no_traces()
            self.start()

    def note_log(self):
        self.has_older_log = True
        if self.redis:
            self.redis.keep_copy()
            return
        (self.place / "older").unlink(missing_ok=True)
        source, copy = map(sqlite3.connect, [self.folder / "clicks.sqlite", self.place / "older"])
        with closing(source), closing(copy):
            source.backup(copy)

    def put_back_older_log(self):
        if self.redis:
            self.redis.go_back_to_copy()
        else:
            shutil.copy(self.place / "older", self.folder / "older")
            (self.folder / "older").replace(self.folder / "clicks.sqlite")
        self.sent, self.table_times = [], [time.time()]

    def lose_tail(self):
        if not self.has_older_log:
            return self.note_log()
        self.put_back_older_log()
        for server in self.servers:
            clicks = [self.site.click((self.site.new_id("session"), None))]
            wait_for(lambda c=clicks, s=server: self.send_from_server(c, s.http).is_success, 60)
            self.expected.report(clicks)
        self.check_no_traces()
        return self.click()

    def lose_tail_while_down(self):
        if not self.has_older_log:
            return self.note_log()
        self.snapshot()
        self.stop()
        for journal in self.folder.glob("clicks.sqlite-*"):
            journal.unlink()
        self.put_back_older_log()
        self.check_folder()
        self.start()
        return self.check_no_traces()

    # After every step

    def check_folder(self):
        loaded, clicks = nextclick.load(self.folder, store=self.address), self.expected.clicks()
        found = Counter()
        for session in {session for session, _ in clicks}:  # an order may be in its page's session
            for item in loaded.session(session) + loaded.session(PAGE + session):
                found[session, item] += 1
        assert (found - clicks, clicks - found) == ({}, {})
        assert loaded.stats.clicks == clicks.total()
        assert list(map(loaded.item, CHANGING)) == list(map(self.expected.attributes, CHANGING))

    def check(self):
        self.check_folder()
        item = self.random.choice(CHANGING)
        expected = self.expected.clicks().total(), self.expected.attributes(item)

        def agrees(server):
            attributes = server.http.get(f"/v1/items/{item}").json()["attributes"]
            return (server.metric("model_clicks"), attributes) == expected

        wait_for(lambda: all(map(agrees, self.servers)), 60)


@pytest.mark.parametrize("kind", ["sqlite", "two replicas", "two workers"])
def test_the_folder_follows_its_rules(kind, tmp_path, serve, request):
    redis = request.getfixturevalue("store") if kind == "two replicas" else None
    run = Run(tmp_path, serve, redis, ["--workers", 2] if kind == "two workers" else [])
    deck = []
    for number in range(STEPS):
        if not deck:
            deck = run.random.sample(list(DECK.elements()), DECK.total())
            deck.sort(key=lambda step: step in ("note_log", "backup") and not run.backed_up)
        print(number, step := deck.pop())
        getattr(run, step)()
        run.check()
