"""A site's traffic and its exports, kept to cases for which the folder's rules give one answer.

All of it happens within the last week, as a page can report nothing older. Events are over two
minutes apart, unless they are one double click or one order, and no item comes up twice in a day.
Sessions end together, at breaks in the traffic.
"""

import time
from itertools import count, cycle

from expected_folder import Click

ITEMS = [f"item-{number}" for number in range(1000)]
DAY, BREAK, PAGE = 86_400, 1000, "page:"


class SimulatedSite:
    def __init__(self, random):
        self.random, self._items, self._numbers = random, cycle(ITEMS), count()
        self.breaks = [int(time.time() - 6.5 * DAY)]  # the middle of each
        self.now, self.happened = self.breaks[0] + BREAK / 2, []
        self.people = [self.newcomer(place) for place in range(6)]

    def new_id(self, kind):
        """No id is a part of another."""
        return f"{kind}-{next(self._numbers):06}"

    def newcomer(self, place):
        """A session and a visitor: of a guest, a customer, or a guest whom only pages report."""
        session, visitor = self.new_id("session"), self.new_id("visitor")
        return [(session, None), (session, visitor), (PAGE + session, PAGE + visitor)][place % 3]

    def replace_people(self, name):
        """Whoever was erased comes back under new ids."""
        for place, person in enumerate(self.people):
            if name in person:
                self.people[place] = self.newcomer(place)

    def _advance(self):
        self.now += 130
        if self.random.random() < 0.05:
            self.breaks.append(self.now + BREAK / 2)
            self.now += BREAK
            self.people = [
                (self.newcomer(place)[0], visitor) for place, (_, visitor) in enumerate(self.people)
            ]
        assert self.now < time.time() - DAY, "a week has no room for so many steps"

    def click(self, person=None):
        self._advance()
        person = person or self.random.choice(self.people)
        event = self.random.choice(["view", "cart", "purchase"])
        self.happened.append(Click(*person, next(self._items), event, self.now))
        return self.happened[-1]

    def again(self, click):
        self.happened.append(click._replace(time=click.time + 2))
        return self.happened[-1]

    def order(self):
        """The lines of a new customer's order. Two of them may have the same item."""
        self._advance()
        session, customer, number = map(self.new_id, ["session", "buyer", "order"])
        items = self.random.choices([next(self._items), next(self._items)], k=3)
        lines = [
            Click(session, customer, item, "purchase", self.now + line / 100, number)
            for line, item in enumerate(items[: self.random.randint(1, 3)])
        ]
        self.happened += lines
        return lines

    def export(self, since):
        """Most of what happened. Whoever writes an export misses some events."""
        return [c for c in self.happened if c.time > since and self.random.random() < 0.8]

    def under_other_ids(self, clicks, expected):
        """As an analytics tool has them. What the service never saw is by strangers."""
        rows = []
        for click in clicks:
            if click in expected.log or click in expected.cancelled:
                session, visitor = alias("visit", click.session), alias("cookie", click.session)
                rows.append(click._replace(session=session, visitor=visitor))
            elif not expected.is_erased(click):
                rows.append(click._replace(session=self.new_id("stranger"), visitor=None))
        return rows


def alias(kind, session):
    return f"{kind}-{session[-6:]}"


def shifted(rows, seconds):
    return [row._replace(time=int(row.time) + seconds) for row in rows]
