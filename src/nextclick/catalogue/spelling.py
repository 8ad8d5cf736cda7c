"""A feed's text without its markup, and in one spelling, whatever its script."""

import html
import re
import unicodedata

from nextclick.catalogue.values import SEPARATOR

# Many values may be joined by zero characters, so no match goes past one.
_ENTITY = re.compile(r"&(?:amp;)*(#?[0-9A-Za-z]{1,32});")
_MARKUP = re.compile(
    r"<(script|style)\b[^\0]*?(?:</\1>|(?=\0)|\Z)"
    r"|<!--[^\0]*?(?:-->|(?=\0)|\Z)"
    r"|<!\[CDATA\["
    r"|</?[a-z][\w:-]*(?:\s[^<>\0]*|/)?>"
    r"|<[a-z]+\s+[\w-]+=[^<>\0]*",  # a tag that was cut off
    re.IGNORECASE,
)
# Accents, the optional vowels of Hebrew and Arabic, Arabic's stretch, and variation selectors.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
# Letters that Unicode does not take apart.
_BASE_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
_ZERO_WIDTH_SPACE = "\u200b"


def without_markup(text: str) -> str:
    """Entities become their characters, also if they were escaped twice, and tags become spaces."""
    text = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]};"), text)
    return _MARKUP.sub(" ", text)


def is_in_words(character: str) -> bool:
    """Letters, digits, marks such as Hindi's vowels, and what is unseen, such as a soft hyphen."""
    kind = unicodedata.category(character)
    return kind[0] in "LNM" or (kind == "Cf" and character != _ZERO_WIDTH_SPACE)


class _Folding(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __missing__(self, point: int) -> str:
        if not is_in_words(chr(point)):
            return " "
        parts = unicodedata.normalize("NFKD", chr(point)).casefold().translate(_BASE_LETTERS)
        letters = [part for part in parts if unicodedata.category(part)[0] in "LNM"]
        self[point] = _OPTIONAL_MARKS.sub("", "".join(letters))
        return self[point]


_FOLDING = _Folding({0: "\0", ord(SEPARATOR): SEPARATOR, ord(" "): " "})


def folded(text: str) -> str:
    """Without case and accents, and with a space for each character that is not part of a word."""
    return unicodedata.normalize("NFC", text.translate(_FOLDING))
