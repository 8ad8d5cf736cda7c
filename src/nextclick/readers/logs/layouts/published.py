"""What a maker's layout says."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

PLAIN_EVENTS = "view=view cart=cart purchase=purchase"


@dataclass(frozen=True)
class Published:
    """Columns are named as `plain_name` gives, and nested fields by a path, which may have a *."""

    name: str
    marks: str  # the columns by which it is known
    roles: str = ""  # role=column, where the first of column|column that is plausible counts
    orders: bool = False  # every row is a line of an order
    # Analytics tools log much else, so only these events count: word=type, for products and pages.
    product_events: str = ""
    page_events: str = ""
    has_gaps: bool = False  # rows may lack an item or a visitor, as they may with the events above
    fields_in: str = ""  # the object that holds an event's own fields
    lines: str = ""  # the list in which an event with several products keeps their fields
    spares: str = ""  # role=column, for rows where the usual column is empty
    sessions_repeat: bool = False  # two visitors may have the same session id
    no_session: str = ""  # the session id that stands for none

    def is_marked_by(self, columns: set[str]) -> bool:
        return all(_has_any(columns, mark.split("|")) for mark in self.marks.split())


def matching(key: str, paths: list[str]) -> list[str]:
    return [path for path in paths if fnmatchcase(path.lower(), key)]


def _has_any(columns: set[str], keys: list[str]) -> bool:
    return any(matching(key, list(columns)) for key in keys)
