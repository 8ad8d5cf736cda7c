"""A message names an option as its flag, and each interface spells that in its own way."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

_SWITCHES = "confirm force lists open_catalogue orders replace skip_bad_rows".split()  # noqa: SIM905
_KEYWORDS = (  # noqa: SIM905
    "dates encoding event event_types events idle_minutes item item_sheet items max_session_clicks "
    "random_days session sheet store stream time time_unit value visitor "
    "cancelled discount order price quantity status"
).split()
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)"""  # the user's own text, or a whole command
_VALUE = r"none|\d+|(?:day|month)-first|days|[mun]?s|utf-\d+|cp\d+|\w+=\w+"
_OPTION = re.compile(
    rf"{_QUOTED}|(?<![^\s(])--(?P<name>[a-z][a-z-]*[a-z])(?: (?P<value>{_VALUE})\b)?"
)

_uses_flags = False


def _respelled(message: str, spell: Callable[[str, str], str | None]) -> str:
    """`spell` takes an option's name and any value. It gives None for one that it does not know."""

    def replacement(found: re.Match[str]) -> str:
        if not found["name"]:
            return found[0]
        return spell(found["name"].replace("-", "_"), found["value"] or "") or found[0]

    return _OPTION.sub(replacement, message)


def _keyword(name: str, value: str) -> str | None:
    if name == "column":
        role, _, column = value.partition("=")
        return f'columns={{"{role}": "{column}"}}' if value else "columns="
    if name in _SWITCHES:
        return f"{name}=True {value}".strip()
    if name not in _KEYWORDS:
        return None
    return f'{name}="{value}"' if value else f"{name}="


def worded(message: str) -> str:
    """With the library's keywords, unless the command line is running."""
    return message if _uses_flags else _respelled(message, _keyword)


def for_http(message: str, parameters: Collection[str], settings: Collection[str]) -> str:
    """With a route's query parameters, and the variables that hold the server's settings."""

    def spell(name: str, value: str) -> str | None:
        if name in parameters:
            return f"?{name}={'true' if name in _SWITCHES else value.replace('=', ':') or '...'}"
        if name in settings:
            return f"NEXTCLICK_{name.upper()} {value}".strip()
        return None

    return _respelled(message, spell)


@contextmanager
def using_flags(uses_flags: bool = True) -> Iterator[None]:
    """For the whole process, as a command's threads speak for it too."""
    global _uses_flags
    before, _uses_flags = _uses_flags, uses_flags
    try:
        yield
    finally:
        _uses_flags = before
