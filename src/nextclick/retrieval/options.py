"""The options of a list, for every interface. The command line reads this file, so it is light."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict, get_args

import msgspec

from nextclick.errors import InputError

Repeats: TypeAlias = Literal["skip-last", "skip-seen", "allow", "skip-bought", "skip-known"]
Goal: TypeAlias = Literal["view", "purchase", "revenue"]
Where: TypeAlias = Mapping[str, Any]

# Kernels know each choice by its position.
CHOICES: dict[str, tuple[str, ...]] = {"repeats": get_args(Repeats), "goal": get_args(Goal)}
SKIP_LAST, SKIP_SEEN, ALLOW, SKIP_BOUGHT, SKIP_KNOWN = range(5)
VIEW_GOAL, PURCHASE_GOAL, REVENUE_GOAL = range(3)

MAX_N = 2**31 - 1
MAX_CART = 2000  # items
MAX_CANDIDATES = 1000  # of `rank`
MAX_BOOSTS, MAX_PINS = 100, 1000


def choice_number(name: str, value: object) -> int:
    if value not in CHOICES[name]:
        raise InputError(f"{name} must be one of {', '.join(CHOICES[name])}, not {value!r}")
    return CHOICES[name].index(value)


class Boost(TypedDict):
    """Multiplies the scores of the items that meet `where` by `by`, which is above 0."""

    where: dict[str, Any]
    by: float


class ListOptions(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a list is made. `recommend` and the calls like it take each field as a keyword."""

    n: int = 20
    """The length of the list."""

    model: str | None = None
    """The spec of a model that needs no training, such as together, recent, newest, popular or
    content. By default, the fitted model makes the list."""

    goal: Goal = "view"
    """What to rank by: the next event of any type, what the session will cart or buy, or that
    times the price. Views stand in until there are carts or purchases."""

    repeats: Repeats = "skip-last"
    """skip-last never lists the current item, and skip-seen no item of the session. Neither lists
    what the session has carted or bought. skip-bought is skip-last without all that the visitor
    ever bought, and skip-known without all that they ever opened, carted or bought. allow lists
    any item."""

    fill: bool = True
    """Complete a short list with trending items, and then with those of the item table."""

    exclude: list[str | int] | None = None
    """Items never to list."""

    only: list[str | int] | None = None
    """The only items that may be listed."""

    where: dict[str, Any] | None = None
    """A condition for each attribute: a value, a list of values, or a dict with min, max, not, or
    within, such as "24h" for a date. {"same": true}, {"same": false}, and "@current" as min or max
    compare it with the current item's."""

    at_most: dict[str, int | None] | None = None
    """For each attribute, how many listed items may share one value, or null for any number.
    The catalogue's variant column has a cap of 1 unless it is named here."""

    boost: list[Boost] | None = None
    """Multiply the scores of the items that meet a `where`. A factor below 1 buries them."""

    pin: dict[str, int] | None = None
    """Items to put at fixed places, which count from 1."""

    offset: int = 0
    """How many places to skip, for a later page of the same list."""

    fields: list[str] | None = None
    """Attributes to return with each item, such as title and price, or * for all."""

    explain: bool = False
    """Give the strongest reason for each item."""


class ListKeywords(TypedDict, total=False):
    """The fields of `ListOptions` but `n`, as keywords."""

    model: str | None
    goal: Goal
    repeats: Repeats
    fill: bool
    exclude: Iterable[str | int] | None
    only: Iterable[str | int] | None
    where: Where | None
    at_most: Mapping[str, int | None] | None
    boost: Iterable[Boost] | None
    pin: Mapping[str, int] | Mapping[int, int] | None
    offset: int
    fields: Iterable[str] | None
    explain: bool


def list_options(n: int, keywords: ListKeywords) -> ListOptions:
    options = ListOptions(n=n, **keywords)  # type: ignore[arg-type]
    for name, value in keywords.items():
        if hasattr(value, "__next__"):  # options may be read more than once
            setattr(options, name, list(value))  # type: ignore[call-overload]
    return options
