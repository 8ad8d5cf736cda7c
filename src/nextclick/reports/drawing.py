"""Drawing a chart as SVG."""

import io
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from nextclick.reports.chart import Chart

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ as well.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999999"]
_MARKERS = "os^Dv<>P"
_STYLE: Any = {
    "font.size": 10,
    "svg.fonttype": "none",
    "text.parse_math": False,  # a label is text, whatever signs it holds
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e7ec",
}


def _distinct(chart: Chart, key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in chart.rows))


def _heat(figure: Figure, axes: Any, chart: Chart, series: tuple[str, str]) -> None:
    xs, ys = _distinct(chart, chart.x[0]), _distinct(chart, series[0])
    values = {(row[chart.x[0]], row[series[0]]): row[chart.y[0]] for row in chart.rows}
    mesh = axes.pcolormesh(xs, ys, [[values[x, y] for x in xs] for y in ys], cmap="viridis")
    figure.colorbar(mesh, label=chart.y[1])
    axes.plot(*max(values, key=values.__getitem__), "k*", markersize=10)
    axes.set(xlabel=chart.x[1], ylabel=series[1])


def _series(figure: Figure, axes: Any, chart: Chart) -> None:
    names = _distinct(chart, chart.series[0]) if chart.series else [None]
    xs, bars = _distinct(chart, chart.x[0]), chart.kind == "bars"
    for number, name in enumerate(names):
        rows = [row for row in chart.rows if not chart.series or row[chart.series[0]] == name]
        x, y = ([row[key] for row in rows] for key, _ in (chart.x, chart.y))
        look = {"color": COLOURS[number % len(COLOURS)], "label": name}
        if bars:
            places = np.array(list(map(xs.index, x))) + (number + 0.5) * 0.8 / len(names) - 0.4
            axes.barh(places, y, 0.72 / len(names), **look)
        else:
            axes.plot(x, y, marker=_MARKERS[number % len(_MARKERS)], markersize=4, **look)
    if bars:
        axes.set_yticks(range(len(xs)), xs)
        axes.invert_yaxis()
        axes.set_xlim(left=0)  # else bars that are all zero get a negative axis
        axes.set(xlabel=chart.y[1], ylabel=chart.x[1])
    else:
        axes.set(xlabel=chart.x[1], ylabel=chart.y[1])
    axes.grid(axis="x" if bars else "y")
    if chart.series:
        columns = 3 if max(len(str(name)) for name in names) < 14 and len(names) != 4 else 2
        figure.legend(loc="outside upper center", ncols=columns, frameon=False, fontsize=9)


def svg(chart: Chart, number: int) -> Markup:
    """`number` keeps the ids of its elements apart from those of a page's other charts."""
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": f"chart{number}"}):
        tall = chart.kind == "bars" and len(_distinct(chart, chart.x[0])) > 7
        figure = Figure((4.6, 4.2) if tall else (4.2, 3.3), layout="constrained")
        axes = figure.subplots()
        if chart.kind == "heat" and chart.series:
            _heat(figure, axes, chart, chart.series)
        else:
            _series(figure, axes, chart)
        drawing = io.StringIO()
        figure.savefig(
            drawing, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return Markup(drawing.getvalue()[drawing.getvalue().index("<svg") :])
