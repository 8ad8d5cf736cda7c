"""How a log was understood. A reader writes it, and it travels with the events."""

from dataclasses import dataclass, field

from nextclick.errors import InputError


@dataclass(frozen=True)
class WordCount:
    """How the rows with one word in the event column were read."""

    word: str
    read_as: str  # view, cart, purchase or ignore
    rows: int
    cause: str = ""  # why these rows were left out, if not for their word


@dataclass
class Reading:
    """How a log was understood."""

    files: int = 0
    layout: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # by role
    times: str = "none; rows are taken in order"
    sessions: str = "as given"
    events: list[WordCount] = field(default_factory=list)  # the commonest first
    other_events: int = 0  # rows left out by their event type
    bad_rows: int = 0
    first_bad_row: str = ""
    remarks: list[str] = field(default_factory=list)
    skip_bad_rows: bool = False

    def reject(self, place: str, cause: str, count: int = 1) -> None:
        """Stop at a bad row, or count it if the user asked to skip such rows."""
        if not self.skip_bad_rows:
            raise InputError(
                f"{place}: {cause}. Correct it, or leave such rows out with --skip-bad-rows"
            )
        self.first_bad_row = self.first_bad_row or f"{place}: {cause}"
        self.bad_rows += count

    def remark(self, text: str) -> None:
        if text not in self.remarks and len(self.remarks) < 10:
            self.remarks.append(text)
