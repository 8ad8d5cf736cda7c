"""Counting an order once in the results, at the value of its most trustworthy report."""

import msgspec

from nextclick.data.events import Event
from nextclick.data.ids import id_key
from nextclick.data.units import MINUTE
from nextclick.runtime.orders import ORDER_WINDOW, line_of


def order_of(event: Event) -> int:
    """A purchase's order. Without order ids, a session's purchases of one minute make one."""
    return event.order or id_key(f"{event.session} {event.time // MINUTE}")


class CountedLine(msgspec.Struct, array_like=True, gc=False):
    """An order's lines for one item, as the results have them."""

    time: int
    report: int  # whose value counts
    is_public: bool
    value: float
    visits: list[int] = []  # the serial numbers of those in which it counts
    credited: list[int] = []  # and is credited
    first_report: int = 0

    @classmethod
    def of(cls, event: Event) -> "CountedLine":
        value = event.value or 0.0
        return cls(event.time, event.report, event.is_public, value, first_report=event.report)

    def is_repeated_by(self, event: Event) -> bool:
        return event.report != self.first_report and abs(event.time - self.time) <= ORDER_WINDOW

    def revalue(self, event: Event) -> float:
        """Take a repeat's value, if it comes from the first report with a key after a page's.

        Gives what that adds.
        """
        if event.is_public or event.value is None:
            return 0.0
        if self.is_public:
            added = event.value - self.value
            self.report, self.is_public, self.value = event.report, False, event.value
            return added
        if event.report != self.report:
            return 0.0
        self.value += event.value  # a further line of that report
        return event.value


def take_line(lines: dict[int, CountedLine], event: Event) -> tuple[CountedLine, float | None]:
    """Take a purchase into the latest lines, by their keys, and give the one that it belongs to.

    With that comes what a later report adds to the line's value, or None for the first report.
    """
    line = lines.get(line_of(event))
    if line and line.is_repeated_by(event):
        return line, line.revalue(event)
    if line and line.first_report == event.report:
        line.value += event.value or 0.0
    else:
        line = lines[line_of(event)] = CountedLine.of(event)
    return line, None
