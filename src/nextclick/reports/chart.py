"""What a chart plots, apart from how it is drawn."""

from dataclasses import dataclass
from typing import Any, Literal

Row = dict[str, Any]
Kind = Literal["lines", "bars", "heat"]


@dataclass(frozen=True)
class Chart:
    """Plots `y` against `x`, a line or bar for each value of `series`. Each is (key, label)."""

    kind: Kind
    rows: list[Row]
    x: tuple[str, str]
    y: tuple[str, str]
    series: tuple[str, str] | None = None
