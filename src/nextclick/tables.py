"""Text for a terminal."""

import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(value: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(value))


def text_table(rows: Iterable[Sequence[object]], align: str = "<") -> str:
    """Columns padded to one width. `align` has a < or > for each; any further ones get >."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(widths), ">")
    return "\n".join("  ".join(map("{:{}{}}".format, row, sides, widths)).rstrip() for row in cells)
