"""Counting an order once in the results, at the value of its most trustworthy report."""

import msgspec

from nextclick.data.events import Event
from nextclick.placements.visits import Visits
from nextclick.runtime.orders import ORDER_WINDOW


class CountedLine(msgspec.Struct, array_like=True, gc=False):
    """An order's lines for one item, as the results have them."""

    time: int
    report: int  # whose value counts
    is_public: bool
    value: float
    visits: list[int] = []  # the serial numbers of those in which it counts
    credited: list[int] = []  # and is credited
    first_report: int = 0

    def is_repeated_by(self, event: Event) -> bool:
        return event.report != self.first_report and abs(event.time - self.time) <= ORDER_WINDOW

    def revalue(self, event: Event, visits: Visits) -> None:
        """Take a repeat's value, if it comes from the first report with a key after a page's."""
        if event.is_public or event.value is None:
            return
        if self.is_public:
            value = event.value
        elif event.report == self.report:  # a further line of that report
            value = self.value + event.value
        else:
            return
        visits.add_amount("revenue", self.visits, value - self.value)
        visits.add_amount("credited_revenue", self.credited, value - self.value)
        self.report, self.is_public, self.value = event.report, False, value
