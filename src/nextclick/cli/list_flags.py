"""The options of a list as flags. Those that nest are given as short texts, and parsed here."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from cyclopts import Group, Parameter

from nextclick.cli.arguments import Fill, Length
from nextclick.errors import InputError
from nextclick.retrieval.options import Goal, ListOptions, Repeats

CURRENT = "@current"

_DEFAULTS = ListOptions()


@dataclass(frozen=True, kw_only=True)
class ListFlags:
    """The fields of `ListOptions`."""

    n: Length = _DEFAULTS.n

    model: str | None = None
    """A model that needs no training, such as together, recent, newest, popular or content."""

    goal: Goal = _DEFAULTS.goal
    """Rank by the next event, by what will be carted or bought, or by that times the price."""

    repeats: Repeats = _DEFAULTS.repeats
    """Which items of the session, and of the visitor's history, a list may hold."""

    fill: Fill = _DEFAULTS.fill

    exclude: list[str] | None = None
    """An item never to list. Repeat it, or any of the next six, for more."""

    only: list[str] | None = None
    """An item that may be listed."""

    where: list[str] | None = None
    """A condition such as category=Tents, colour!=red, price<=50, brand=@current,
    price>=@current or "published within 24h"."""

    at_most: list[str] | None = None
    """How many listed items may share a value, as in brand=2. brand=any lifts a cap."""

    boost: list[str] | None = None
    """A factor for the scores of some items, as in 1.5:brand=Acme. Below 1, it buries them."""

    pin: list[str] | None = None
    """An item and its place, as in tent=1."""

    fields: list[str] | None = None
    """An attribute to give with each item, or * for all."""

    offset: int = _DEFAULTS.offset
    """How many places to skip, for a later page."""

    explain: bool = _DEFAULTS.explain
    """Say why each item is there."""

    def keywords(self) -> dict[str, Any]:
        """For `recommend` and the calls like it."""
        return vars(self) | {
            "where": parse_where(self.where),
            "at_most": _numbers("--at-most", "brand=2", self.at_most),
            "boost": list(map(_parse_boost, self.boost or [])),
            "pin": _numbers("--pin", "tent=1", self.pin),
        }


Listing = Annotated[ListFlags, Parameter(name="*", group=Group("The list", sort_key=1))]
USUAL_LIST = ListFlags()


def parse_where(conditions: list[str] | None) -> dict[str, Any]:
    """Conditions such as price<=50. Several values for one attribute mean any of them."""
    where: dict[str, Any] = {}
    for condition in conditions or []:
        if not (match := re.fullmatch(r"(.+?)(<=|>=|!=|=| within )(.*)", condition)):
            raise InputError(
                f"a condition is name=value, or has !=, <=, >= or within, not {condition!r}"
            )
        name, sign, value = map(str.strip, match.groups())
        is_value = sign == "=" and value != CURRENT
        entry = where.setdefault(name, [] if is_value else {})
        if isinstance(entry, list) != is_value:
            raise InputError(f"--where cannot mix = and a value with other conditions on {name!r}")
        if is_value:
            entry.append(value)
        elif value == CURRENT and sign in ("=", "!="):
            entry["same"] = sign == "="
        elif sign == "within":
            entry["within"] = value
        elif sign == "!=":
            entry.setdefault("not", []).append(value)
        else:
            entry["max" if sign == "<=" else "min"] = value
    return where


def _numbers(flag: str, example: str, entries: list[str] | None) -> dict[str, int | None]:
    numbers: dict[str, int | None] = {}
    for entry in entries or []:
        if not (match := re.fullmatch(r"(.+?)\s*=\s*(-?\d{1,18}|any)", entry.strip())):
            raise InputError(f"{flag} takes a name and a number, as in {example}, not {entry!r}")
        if match[1] in numbers:
            raise InputError(f"{flag} names {match[1]!r} twice")
        numbers[match[1]] = None if match[2] == "any" else int(match[2])
    return numbers


def _parse_boost(text: str) -> Any:
    """A factor and one condition, or JSON for several."""
    factor, _, condition = text.partition(":")
    try:
        if text.startswith("{"):
            return msgspec.json.decode(text)
        by = float(factor)
    except ValueError:
        raise InputError(
            f"--boost takes a factor and a condition, as in 1.5:brand=Acme, or JSON, not {text!r}"
        ) from None
    return {"where": parse_where([condition]), "by": by}
