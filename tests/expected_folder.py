"""What a served folder should hold by its rules, worked out slowly. Times are in seconds."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class Click(NamedTuple):
    session: str
    visitor: str | None
    item: str
    event: str
    time: float
    order: str | None = None


def share_an_id(one, other):
    return one.session == other.session or (one.visitor and one.visitor == other.visitor)


def whatever_their_ids(one, other):
    return True


def unpaired(rows, clicks, may_pair):
    """The rows and the clicks that are left, once they are paired one to one."""
    left, free = [], sorted(clicks, key=lambda click: click.time)
    for row in sorted(rows, key=lambda row: row.time):
        for click in free:
            is_alike = click.item == row.item and click.event == row.event
            if is_alike and abs(click.time - row.time) <= 60 and may_pair(row, click):
                free.remove(click)
                break
        else:
            left.append(row)
    return left, free


@dataclass
class Base:
    rows: list  # those of its file that pair with no logged event
    prices: dict
    table_time: float
    replaced: list = field(default_factory=list)  # logged events that `replace` left out


@dataclass
class ExpectedFolder:
    base: Base
    retained_since: float
    previous: Base | None = None
    log: list = field(default_factory=list)
    changes: list = field(default_factory=list)  # time, item, attribute, value
    erased: list = field(default_factory=list)  # ids of sessions and visitors
    cancelled: list = field(default_factory=list)  # logged events that were erased

    def bases(self):
        return [self.base, self.previous] if self.previous else [self.base]

    def logged(self):
        """The logged events that count."""
        return [click for click in self.log if click not in self.base.replaced]

    def clicks(self):
        return Counter((click.session, click.item) for click in self.base.rows + self.logged())

    def attributes(self, item):
        """The later statement wins."""
        table = self.base.table_time, item, "price", self.base.prices[item]
        return {name: value for _, of, name, value in sorted([table, *self.changes]) if of == item}

    def is_erased(self, click):
        """Every event here happened before every erasure."""
        return click.session in self.erased or click.visitor in self.erased

    def report(self, clicks):
        """Take a batch of events, and give the counts of the reply."""
        counts, earlier = {"accepted": 0, "duplicates": 0, "ignored": 0}, list(self.log)
        lines = {(click.order, click.item) for click in earlier if click.order}
        for click in clicks:
            if self.is_erased(click) or click.time < self.retained_since:
                counts["ignored"] += 1
            elif click in earlier or (click.order, click.item) in lines:
                counts["duplicates"] += 1
            else:
                counts["accepted"] += 1
                self.log.append(click)
                for base in self.bases():
                    base.rows, _ = unpaired(base.rows, [click], share_an_id)
        return counts

    def keep(self, wanted):
        self.log = list(filter(wanted, self.log))
        for base in self.bases():
            base.rows = list(filter(wanted, base.rows))

    def erase(self, name):
        self.erased.append(name)
        self.cancelled += filter(self.is_erased, self.log)
        self.keep(lambda click: not self.is_erased(click))

    def retain(self, since):
        """No session here spans this moment."""
        self.retained_since = since
        self.keep(lambda click: click.time > since)

    def overlap(self, rows):
        """How many logged events are of a file's own types, and in its period."""
        times, types = [row.time for row in rows], {row.event for row in rows}
        first, last = min(times), max(times)
        return sum(click.event in types and first <= click.time <= last for click in self.logged())

    def is_same_traffic(self, rows):
        """By their times. Every item here is too rare to pair by chance."""
        gaps = [
            row.time - click.time for row in rows for click in self.log if row.item == click.item
        ]
        near = Counter(round(gap / 900) for gap in gaps if abs(gap - 900 * round(gap / 900)) <= 60)
        at_no_offset = near.pop(0, 0)
        return at_no_offset > 0 and at_no_offset >= 5 * max(near.values(), default=0)

    def refit(self, rows, replaces=False, **table):
        left, only_logged = unpaired(rows, self.log, share_an_id)
        left = [row for row in left if not self.is_erased(row)]
        if self.is_same_traffic(rows):
            left, only_logged = unpaired(left, only_logged, whatever_their_ids)
            left, _ = unpaired(left, self.cancelled, whatever_their_ids)
        replaced = [click for click in only_logged if click in self.base.replaced]
        if replaces:
            times = [row.time for row in rows]
            replaced += [click for click in only_logged if min(times) <= click.time <= max(times)]
        self.previous = self.base
        self.base = replace(self.base, rows=left, replaced=replaced, **table)

    def save_what_was_loaded(self):
        """A refit from all that the folder holds."""
        self.previous, self.base = self.base, replace(self.base)

    def roll_back(self):
        self.base, self.previous = self.previous, self.base
