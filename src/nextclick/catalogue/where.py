"""Conditions on attributes: their limits, their meaning, and which rows meet them."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nextclick.catalogue.column import Values
from nextclick.catalogue.prices import as_number
from nextclick.catalogue.roles import ROLES, is_price, plain
from nextclick.catalogue.terms import (
    Splitter,
    by_category_levels,
    by_levels,
    by_members,
    path_levels,
    slashes_as_levels,
)
from nextclick.catalogue.values import BOOLEANS, Scalar, as_text, checked_scalar, shortened
from nextclick.data.ids import NONE
from nextclick.data.text_arrays import Texts
from nextclick.data.timestamps import to_microseconds
from nextclick.data.units import DAY, HOUR, MINUTE, SECOND
from nextclick.errors import InputError
from nextclick.jit import Array

MAX_CONDITIONS, MAX_VALUES, MAX_CHARACTERS = 32, 10_000, 500_000

_BOUNDS = {"min": np.greater_equal, "max": np.less_equal}
_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}


def _operands(operand: Any) -> list[Any]:
    given = operand.tolist() if hasattr(operand, "tolist") else operand
    return list(given) if isinstance(given, list | tuple | set | frozenset) else [given]


def check_where(where: Any) -> None:
    """Refuse a `where` of the wrong shape or size, without reading past the limits."""
    if not isinstance(where, Mapping) or len(where) > MAX_CONDITIONS:
        raise InputError(
            f'where takes up to {MAX_CONDITIONS} conditions, as in {{"category": "Tents"}}'
        )
    count = characters = 0
    for name, condition in where.items():
        if not isinstance(name, str):
            raise InputError(f"where names attributes by text, not by {shortened(name)}")
        for key, operand in (
            condition.items() if isinstance(condition, Mapping) else [("", condition)]
        ):
            values = _operands(operand)
            if (count := count + len(values) + (not values)) > MAX_VALUES:
                raise InputError(f"where takes up to {MAX_VALUES:,} values in all")
            if not set(map(type, values)).isdisjoint((dict, list, tuple)):
                raise InputError(
                    f"the condition on {shortened(name)} is nested too deeply; give a value, a "
                    "list of values, or an object with min, max or not"
                )
            characters += len(str(key)) + sum(len(v) for v in values if type(v) is str)
        if (characters := characters + len(name)) > MAX_CHARACTERS:
            raise InputError(f"where takes up to {MAX_CHARACTERS:,} characters in all")


def _mismatch(values: Values, problem: str) -> InputError:
    holds = {
        "number": "numbers",
        "boolean": "true or false",
        "list": "lists of texts",
        "date": "dates",
    }
    example = f", such as {shortened(values[1])}" if values.kind() == "text" else ""
    kind = holds.get(values.kind(), "text")
    return InputError(f"the attribute {values.name!r} holds {kind}{example}, so {problem}")


def _number(values: Values, operand: Scalar) -> float | None:
    return as_number(operand, is_price(values.name)) if isinstance(operand, str) else float(operand)


def _time(name: str, key: str, operand: Scalar) -> int:
    """A day as `max` includes all of it."""
    if not (match := re.fullmatch(r"\d{4}-\d\d-\d\d(.*)", str(operand))):
        raise InputError(
            f"{name} takes min and max in ISO 8601, such as 2024-03-25 or 2024-03-25T18:00Z, "
            f"not {shortened(operand)}"
        )
    is_whole_day = key == "max" and not match[1]
    return to_microseconds(operand) + (DAY - 1 if is_whole_day else 0)


def _duration(name: str, operand: Any) -> int:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", str(operand))
    if not match or not float(match[1]):
        raise InputError(
            f'{name} takes within as a number above 0 and s, m, h, d or w, such as "24h" or "7d", '
            f"not {shortened(operand)}"
        )
    return round(float(match[1]) * _UNITS[match[2]])


def check_ordered(values: Values) -> None:
    """Refuse an attribute that has neither dates nor numbers."""
    if values.kinds() and not (values.holds_dates() or values.has_numbers()):
        raise _mismatch(values, "min and max cannot apply to it")


def _levels_of(values: Values) -> Splitter:
    return by_category_levels if plain(values.name) in ROLES["category"] else by_levels


def _is_term(values: Values, text: str) -> bool:
    sought = Texts.of([text.encode(errors="replace")])
    return bool(values.terms(_levels_of(values)).dictionary.find(sought)[0] != NONE)


class _OneOf:
    """Equality with any of some values, whatever their case, and whichever type spells them."""

    def __init__(self, values: Values, operand: Any) -> None:
        name, kinds = f"the condition on {values.name!r}", values.kinds()
        compares_numbers = "number" in kinds or is_price(values.name)
        terms, numbers = set(), set()
        for given in _operands(operand):
            scalar = checked_scalar(name, given)
            text = by_members(as_text(scalar).strip())
            flag = BOOLEANS.get(text)
            number = _number(values, scalar) if compares_numbers else None
            if kinds == {"boolean"} and flag is None:
                raise _mismatch(values, f"it cannot be {shortened(scalar)}")
            if kinds == {"number"} and number is None:
                raise _mismatch(values, f"it cannot be {shortened(scalar)}")
            terms.add(" > ".join(path_levels(text)) if ">" in text else text)
            if "/" in text and _levels_of(values) is by_category_levels:
                terms.add(slashes_as_levels(text))
            if "list" in kinds and re.search("[|,]", text) and not _is_term(values, text):
                terms.update(part.strip() for part in re.split("[|,]", text))  # as a file has it
            if isinstance(scalar, bool):
                terms.update(word for word, meaning in BOOLEANS.items() if meaning == scalar)
            elif "boolean" in kinds and flag is not None:
                terms.add(as_text(flag))
            if number is not None:
                numbers.add(number)
        self._values, self._numbers = values, np.array(sorted(numbers))
        self._terms = Texts.of([term.encode(errors="replace") for term in terms])
        self._refuse_other_type(_operands(operand))

    def _refuse_other_type(self, operands: list[Any]) -> None:
        """Numbers or booleans against an attribute that has nothing of their kind."""
        values = self._values
        if not operands or any(isinstance(operand, str) for operand in operands):
            return
        if values.kinds() and values.kinds() <= {"text", "list"}:
            words = Texts.of([word.encode() for word in BOOLEANS if len(word) > 2])
            terms = values.terms(_levels_of(values)).dictionary
            is_flag = isinstance(operands[0], bool)
            if (terms.find(Texts.joined([self._terms] + [words] * is_flag)) < len(terms)).any():
                return
            firsts = terms.texts.data[terms.texts.starts[:-1]]
            has_digits = ((firsts >= ord("0")) & (firsts <= ord("9"))).any()
            if is_flag or not (has_digits or values.has_numbers()):
                raise _mismatch(values, f"it cannot be {shortened(operands[0])}")

    def __call__(self, codes: Array) -> Array:
        values, fits = self._values, np.zeros(len(codes), bool)
        if values.kinds() != {"number"}:
            terms = values.terms(_levels_of(values))
            fits = terms.have_any(codes, terms.dictionary.find(self._terms))
        if len(self._numbers):
            numbers = values.numbers()[codes]
            places = np.searchsorted(self._numbers, numbers).clip(max=len(self._numbers) - 1)
            fits |= self._numbers[places] == numbers
        return fits


class Condition:
    """One entry of a `where`. An item without the attribute meets no condition on it.

    Attributes:
        within: The microseconds before the present in which a date must lie, if it must.
    """

    def __init__(self, values: Values, condition: Any) -> None:
        self._values = values
        self._wanted = self._unwanted = None
        self._bounds: list[tuple[str, Callable[[], Array], float]] = []
        self.within: int | None = None
        if not isinstance(condition, Mapping):
            self._wanted = _OneOf(values, condition)
            return
        name = f"the condition on {values.name!r}"
        for key, operand in condition.items():
            if key == "not":
                self._unwanted = _OneOf(values, operand)
            elif key == "within":
                self.within = _duration(name, operand)
                if values.kinds() and not values.holds_dates():
                    raise _mismatch(values, "within cannot apply to it; write dates as YYYY-MM-DD")
            elif key in _BOUNDS:
                self._add_bound(name, key, checked_scalar(name, operand))
            else:
                raise InputError(
                    f"{name} takes min and max, within, or not, but no {shortened(key)}"
                )

    def _add_bound(self, name: str, key: str, operand: Scalar) -> None:
        values, number = self._values, _number(self._values, operand)
        if values.holds_dates() and (number is None or "number" not in values.kinds()):
            self._bounds.append((key, values.times, _time(name, key, operand)))
            return
        if number is None and values.has_numbers():
            raise InputError(f"{name} takes min and max with numbers, not {shortened(operand)}")
        check_ordered(values)
        self._bounds.append((key, values.numbers, math.nan if number is None else number))

    def __call__(self, codes: Array, now: int) -> Array:
        """Whether the value of each of these codes meets it at this time."""
        if len(codes) > len(self._values):
            return self(np.arange(len(self._values), dtype=np.uint32), now)[codes]
        fits: Array = codes > 0 if self._wanted is None else self._wanted(codes)
        if self._unwanted is not None:
            fits &= ~self._unwanted(codes)
        for key, by_code, bound in self._bounds:
            fits &= _BOUNDS[key](by_code()[codes], bound)
        if self.within is not None:
            times = self._values.times()[codes]
            fits &= (now - self.within < times) & (times <= now)
        return fits
