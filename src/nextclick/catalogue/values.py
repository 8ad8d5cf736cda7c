"""An attribute's value: text, a number, true or false, or a list of texts; and its bytes."""

import math
import unicodedata
from datetime import date
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from nextclick.errors import InputError

Scalar: TypeAlias = str | bool | int | float
Value: TypeAlias = Scalar | tuple[str, ...] | None
Kind: TypeAlias = Literal["text", "number", "boolean", "list", "date"]  # a date is stored as text

# A stored value is one of these letters and then its text. A missing one is empty.
TEXT, NUMBER, BOOLEAN, LIST = b"tnbl"
KINDS: dict[int, Kind] = {LIST: "list", TEXT: "text", NUMBER: "number", BOOLEAN: "boolean"}
SEPARATOR = "\x1f"  # between the members of a list

_TRUE = "true t yes y 1 ja oui si sí sì sim wahr vrai verdadero vero waar"
_FALSE = "false f no n 0 nein non nee não nao falsch faux falso onwaar"
BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def shortened(value: object) -> str:
    """A value as it goes into a message."""
    if isinstance(value, dict | list | tuple):
        return "an object" if isinstance(value, dict) else "a list"
    return repr(value if not isinstance(value, str) or len(value) <= 60 else value[:57] + "...")


def as_text(value: Scalar) -> str:
    """One spelling for 7, 7.0 and "7", and for True and "true"."""
    if isinstance(value, bool):
        return "true" if value else "false"
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return str(int(value) if is_whole else value)


def as_word(text: str) -> str:
    """As a table of words has it. Macs often write a letter and its accent apart."""
    return unicodedata.normalize("NFC", text.lower())


def members(value: Value) -> tuple[Scalar, ...]:
    return () if value is None else value if isinstance(value, tuple) else (value,)


def checked_scalar(name: str, value: Any) -> Scalar:
    """A plain Python value, also from NumPy's kinds, a Decimal or a date."""
    value = value.tolist() if hasattr(value, "tolist") else value
    value = float(value) if isinstance(value, Decimal) else value
    if isinstance(value, str | date):
        return value if isinstance(value, str) else str(value)
    if isinstance(value, int | float) and abs(value) < 1e308:
        return value
    raise InputError(
        f"{name} must be text, a number, true or false, or a list of those, not {shortened(value)}"
    )


def encode(value: Any, name: str = "an attribute") -> bytes:
    """The stored form of whatever can be a value."""
    if type(value) is str:
        text = "t" + value
    elif value is None:
        return b""
    elif isinstance(value := value.tolist() if hasattr(value, "tolist") else value, list | tuple):
        parts = [as_text(checked_scalar(name, part)) for part in value if part is not None]
        text = "l" + SEPARATOR.join(parts) if parts else ""
    else:
        value = checked_scalar(name, value)
        letter = "t" if isinstance(value, str) else "b" if isinstance(value, bool) else "n"
        text = letter + as_text(value)
    try:
        return text.encode()
    except UnicodeError:
        raise InputError(f"{name} holds half of a character (a lone surrogate)") from None


def decode(stored: bytes) -> Value:
    if not stored:
        return None
    kind, text = stored[0], stored[1:].decode(errors="replace")
    if kind == NUMBER:
        try:
            return int(text) if text.lstrip("-").isdigit() else float(text)
        except ValueError:
            return math.nan
    if kind == BOOLEAN:
        return text == "true"
    return tuple(text.split(SEPARATOR)) if kind == LIST else text
