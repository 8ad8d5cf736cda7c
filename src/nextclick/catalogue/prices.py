"""The one parser of money, for logs, item tables and conditions: 9.50 USD or 1.299,00 €."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from nextclick.catalogue.values import shortened
from nextclick.errors import InputError

_PLAIN = re.compile(r"-?\d{1,15}(\.\d{1,2}|\.\d{4,})?", re.ASCII)
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE][-+]?\d{1,2}")
_DIGITS = r"\d(?:[\d.,'\u2019\s]{0,30}\d)?|[.,]\d+"
# price-parser takes the first number of any text, so "2 for 5" and "10-20" are kept from it.
_AMOUNT = re.compile(rf"(-?)([^\d-]{{0,8}}?)(-?)({_DIGITS})(?:[.,][-\u2013]{{1,2}})?([^\d]{{0,8}})")
# Its mark could be the decimal one, or stand between thousands.
AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"\d*|\d{1,3}([.,'\u2019\s]\d{2,3})*[.,'\u2019\s]\d{3}")
_CURRENCY_CODE = re.compile(r"[A-Z]{3}")
# As accountants write it: (9.50) or 9.50-. The dash in 9,- stands for no cents.
_NEGATIVE = re.compile(r"\(([^-]+)\)|([^-]*[^-.,])-")
# price-parser takes the k of 12k for a currency.
_ABBREVIATED = re.compile(r"\d\s*(k|m|mn|mio|mil|b|bn|tsd)\b", re.IGNORECASE)
_THREE_DECIMALS = re.compile("BHD|IQD|JOD|KWD|LYD|OMR|TND")


def _normalized(text: str) -> str:
    """With plain digits and spaces, and a hyphen in front of a negative amount."""
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    negative = _NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _decimal_mark_of(digits: str) -> str | None:
    """None where the digits do not tell, as in 1299 and 1,299."""
    marks = re.findall("[.,]", digits)
    if not marks or AMBIGUOUS.fullmatch(digits):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else ",."[marks[-1] == ","]


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark of a column, if all of its values that show one agree."""
    amounts = (_AMOUNT.fullmatch(_normalized(text)) for text in texts if "." in text or "," in text)
    marks = {_decimal_mark_of(amount[4]) for amount in amounts if amount} - {None}
    return marks.pop() if len(marks) == 1 else None


def _is_currency(text: str) -> bool:
    from price_parser import Price

    if not text or _CURRENCY_CODE.fullmatch(text):
        return True
    named = Price.fromstring(text).currency or Price.fromstring(text.upper()).currency
    return named is not None and len(named) >= len(text.replace(" ", "")) - 3


def why_ambiguous(digits: str) -> str:
    whole, fraction = re.sub("[.,]", "", digits), digits.replace(",", ".")
    return f"{digits!r} could be {whole} or {fraction}0; write it in one of those ways"


def _mark_by_currency(digits: str, currency: str) -> str:
    """The decimal mark of an amount such as 1.299, which few currencies can have as a fraction."""
    if not currency:
        raise InputError(why_ambiguous(digits))
    written = digits[-4]
    if _THREE_DECIMALS.search(currency):
        return written
    return "." if written == "," else ","


def _written_amount(text: str, mark: str | None) -> float | None:
    from price_parser import Price

    amount = _AMOUNT.fullmatch(text)
    if amount is None or _ABBREVIATED.search(text):
        return None
    first_sign, before, second_sign, digits, after = map(str.strip, amount.groups())
    if not (_is_currency(before) and _is_currency(after)):
        return None
    mark = _decimal_mark_of(digits) or mark
    if mark is None:
        mark = _mark_by_currency(digits, before + after) if AMBIGUOUS.fullmatch(digits) else "."
    bare = re.sub(r"['\u2019\s]", "", digits)
    number = Price.fromstring(bare, decimal_separator=mark).amount_float
    if number is None or not _GROUPED.fullmatch(digits.split(mark)[0]):
        return None
    return -number if first_sign or second_sign else number


def read_price(text: str, mark: str | None = None) -> float:
    """`mark` is the decimal mark for a value that does not show its own."""
    if _PLAIN.fullmatch(text):
        return float(text)
    normalized = _normalized(text)
    if _PLAIN.fullmatch(normalized) or _SCIENTIFIC.fullmatch(normalized):
        return float(normalized)
    if normalized.lower() == "free":
        return 0.0
    number = _written_amount(normalized, mark)
    if number is None:
        raise InputError(f"{shortened(text)} is not a price; write one such as 9.50 or 9,50 EUR")
    return number


def as_number(text: str, priced: bool = False) -> float | None:
    """The number in a text, if it is surely one. Only a price may have a currency."""
    if priced or (text[-1:].isdigit() and text[0] in "-.0123456789"):
        with suppress(InputError):
            return read_price(text, None if "," in text else ".")
    return None
