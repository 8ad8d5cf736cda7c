"""Fits that are probably mistakes, and would spoil a served folder."""

from nextclick.catalogue.catalogue import Catalogue
from nextclick.catalogue.coverage import LEAST_COVERED, Coverage
from nextclick.catalogue.roles import plain
from nextclick.data.id_texts import IdTexts
from nextclick.data.timestamps import wall_clock
from nextclick.errors import InputError
from nextclick.index.retention import Retention
from nextclick.runtime.writer import Writer

SMALLEST_SHARE = 1 / 5


def check_size(clicks: int, before: int, name: str) -> None:
    if clicks < SMALLEST_SHARE * before:
        raise InputError(
            f"the new {name} has {clicks:,} clicks, under a fifth of the {before:,} of the one "
            "that it would replace; check the file, or give --force"
        )


def check_retention(writer: Writer, retention: Retention) -> None:
    """The first live event would make most of an old export expire."""
    if retention.days is None:
        return
    events = writer.to_events()
    kept = len(Retention(retention.days).apply(events, writer.index.clock, wall_clock()))
    if kept < SMALLEST_SHARE * len(events):
        raise InputError(
            f"--retain-days {retention.days:g} would drop {len(events) - kept:,} of the model's "
            f"{len(events):,} clicks; fit a newer log, retain more days, or give --force"
        )


def check_named_columns(fitted: Catalogue, served: Catalogue) -> None:
    """A table that was read without the folder's named columns would lose their roles."""
    for role, column in served.named_columns.items():
        is_unused = plain(column) in set(map(plain, fitted.columns)) - {
            plain(fitted.role(role) or "")
        }
        if is_unused and role not in fitted.named_columns:
            raise InputError(
                f"this folder reads the {role} from the column {column!r}, and the fit did not; "
                "fit with `columns=nextclick.load(folder).item_columns`, or give --force"
            )


def _coverage(catalogue: Catalogue, writer: Writer) -> Coverage | None:
    known = writer.clicked_ids
    return Coverage.of(known, catalogue.find(IdTexts.of(known.ids).texts))


def check_catalogue(catalogue: Catalogue, fitted: Writer, served: Writer) -> None:
    """A catalogue that is kept must not close the lists to the new base's items."""
    new, old = _coverage(catalogue, fitted), _coverage(catalogue, served)
    if new and new.events < LEAST_COVERED <= (old.events if old else 1):
        raise InputError(
            f"the served catalogue holds the items of only {new.events:.0%} of this file, and no "
            f"other item would be listed. The file has ids such as "
            f"{', '.join(map(repr, new.missing))}; check its item column, or give --items, "
            "--open-catalogue or --force"
        )
