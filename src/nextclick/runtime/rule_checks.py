"""Checking the list rules that a caller gives, as far as that needs no catalogue."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from nextclick.catalogue.values import shortened
from nextclick.catalogue.where import MAX_CONDITIONS, check_where
from nextclick.data.ids import Id, plain_id
from nextclick.errors import InputError, as_list, whole_number
from nextclick.retrieval.options import MAX_BOOSTS, MAX_N, MAX_PINS

CURRENT = "@current"

_MOST_BOOST = 1e9
_SIGNS = {"min": 1, "max": -1}


class Comparison(NamedTuple):
    """An attribute as it is compared with the current item's."""

    name: str
    sign: int = 0  # 1 if the current item's number is the min, -1 if the max, 0 for `same`


class Conditions(NamedTuple):
    absolute: dict[str, Any]  # a `where` for the filter cache
    relative: dict[Comparison, bool]  # whether each must hold, or must not


def split_where(where: Any) -> Conditions:
    if where is None:
        return Conditions({}, {})
    check_where(where)
    absolute, relative = dict(where), {}
    for name, condition in where.items():
        if not isinstance(condition, Mapping) or not condition:
            continue
        absolute[name] = {}
        for key, operand in condition.items():
            if key == "same":
                if not isinstance(operand, bool):
                    raise InputError(
                        f"in the condition on {shortened(name)}, same must be true or false, "
                        f"not {shortened(operand)}"
                    )
                relative[Comparison(name)] = operand
            elif key in _SIGNS and isinstance(operand, str) and operand == CURRENT:
                relative[Comparison(name, _SIGNS[key])] = True
            else:
                absolute[name][key] = operand
        if not absolute[name]:
            del absolute[name]
    return Conditions(absolute, relative)


def _entries(name: str, given: Any, most: int, example: str) -> Mapping[Any, Any]:
    if given is not None and (not isinstance(given, Mapping) or len(given) > most):
        raise InputError(f"{name} takes up to {most:,} entries, as in {example}")
    return given or {}


def checked_caps(at_most: Any) -> dict[str, int]:
    """0 stands for no cap."""
    return {
        str(name): 0 if most is None else whole_number(f"at_most {shortened(name)}", most, 1, MAX_N)
        for name, most in _entries("at_most", at_most, MAX_CONDITIONS, '{"brand": 2}').items()
    }


def checked_boosts(boost: Any) -> list[tuple[Conditions, float]]:
    example = '[{"where": {"brand": "Acme"}, "by": 1.5}]'
    if isinstance(boost, Mapping):
        raise InputError(f"boost must be a list, as in {example}")
    if len(boosts := [] if boost is None else as_list("boost", boost)) > MAX_BOOSTS:
        raise InputError(f"a list takes up to {MAX_BOOSTS} boosts, not {len(boosts):,}")
    for number, entry in enumerate(boosts, 1):
        if not isinstance(entry, Mapping) or set(entry) != {"where", "by"} or not entry["where"]:
            raise InputError(f"boost {number} needs just a where and a by, as in {example}")
        by = entry["by"] if isinstance(entry["by"], Real) else math.nan
        if isinstance(by, bool) or not 0 < float(min(by, 2 * _MOST_BOOST)) <= _MOST_BOOST:
            raise InputError(
                f"boost {number} has by={shortened(entry['by'])}, but by must be a number above 0, "
                f"and at most {_MOST_BOOST:,.0f}; one below 1, such as 0.1, buries items"
            )
    return [(split_where(entry["where"]), float(entry["by"])) for entry in boosts]


def checked_pins(pin: Any) -> list[tuple[int, Id]]:
    """Places from 1, in order, and their items."""
    by_place: dict[int, Id] = {}
    for item, given in _entries("pin", pin, MAX_PINS, '{"tent": 1}').items():
        place = whole_number(f"the place of the pin {shortened(item)}", given, 1, MAX_N)
        if place in by_place:
            raise InputError(
                f"pin puts both {shortened(by_place[place])} and {shortened(item)} in place {place}"
            )
        by_place[place] = plain_id(item)
    return sorted(by_place.items())
