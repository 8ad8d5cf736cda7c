"""The error for anything that the caller can put right."""


class InputError(ValueError):
    """Bad input. The message gives the cause, the place and the remedy."""


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """Return `value` as an int, or refuse it by its name."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    number: int = value.__index__()
    if not least <= number <= most:
        raise InputError(f"{name} must be from {least:,} to {most:,}, not {number}")
    return number
