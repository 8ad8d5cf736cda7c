"""The error for anything that the caller can put right."""

from collections.abc import Iterable
from typing import Any

from nextclick.wording import worded


class InputError(ValueError):
    """Bad input. The message gives the cause, the place and the remedy."""

    def __str__(self) -> str:
        return worded(super().__str__())


class DamagedError(Exception):
    """Raised while stored data is being opened, with the cause."""


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """Return `value` as an int, or refuse it by its name."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    number: int = value.__index__()
    if not least <= number <= most:
        raise InputError(f"{name} must be from {least:,} to {most:,}, not {number}")
    return number


def as_list(name: str, values: Any) -> list[Any]:
    """Return `values` as a list, or refuse them by their name."""
    if type(values) is list:
        return values
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, such as [{values!r}], not {values!r}")
    return list(values)
