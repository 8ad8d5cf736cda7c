"""A result as tables and charts, which can become text, a frame, JSON or one HTML file."""

import os
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.resources import files
from itertools import count, zip_longest
from pathlib import Path
from platform import python_version
from typing import Any

import polars as pl

from nextclick.reports.chart import Chart, Row
from nextclick.tables import printable, text_table


def _lines(value: Any, spec: str) -> list[str]:
    if value is None:
        return ["-"]
    return value if isinstance(value, list) else [format(value, spec)]


@dataclass(frozen=True)
class Table:
    """`columns` maps a key of the rows to its heading and its format.

    A value that is a list is shown with each of its members on a line.
    """

    columns: dict[str, tuple[str, str]]
    rows: list[Row]

    def cells(self) -> list[list[list[str]]]:
        """The lines of each cell, by row and column. The headings are the first row."""
        cells = [[[heading] for heading, _ in self.columns.values()]]
        for row in self.rows:
            cells.append([_lines(row.get(key), spec) for key, (_, spec) in self.columns.items()])
        return cells

    def to_text(self) -> str:
        lines: list[tuple[str, ...]] = []
        for row in self.cells():
            lines += zip_longest(*row, fillvalue="")
        return text_table(lines, self.align)

    @property
    def align(self) -> str:
        return "".join(">" if spec else "<" for _, spec in self.columns.values())


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: list[Table] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)


def listed(names: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _versions() -> str:
    packages = (f"{name} {version(name)}" for name in ("nextclick", "numba", "numpy", "polars"))
    return ", ".join([*packages, f"Python {python_version()}"])


@dataclass(repr=False)
class Document:
    """A report or a study. Printing it gives its tables, and a notebook shows the page.

    Attributes:
        title: The page's heading.
        verdict: The finding, in a few sentences.
        sections: Its text, tables and charts.
        results: The main figures, as the rows of one table.
        facts: How they were made.
        command: The command line that made it, if one did.
        intro: What a reader needs before the verdict, such as the source of a study.
    """

    title: str
    verdict: str
    sections: list[Section]
    results: list[Row]
    facts: dict[str, str]
    command: str = ""
    intro: str = ""

    def all_facts(self) -> dict[str, str]:
        return (
            self.facts
            | {"Versions": _versions()}
            | ({"Command": self.command} if self.command else {})
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        tables = {
            s.title: [row for t in s.tables for row in t.rows] for s in self.sections if s.tables
        }
        head = {"title": self.title, "intro": self.intro, "verdict": self.verdict}
        return head | {"facts": self.all_facts(), "results": self.results, "tables": tables}

    def to_frame(self) -> pl.DataFrame:
        """The main figures."""
        return pl.DataFrame(self.results, infer_schema_length=None)

    def to_html(self) -> str:
        """The page, with its charts inside it."""
        import jinja2

        from nextclick.reports.drawing import svg  # matplotlib is slow to import

        source = (files("nextclick.reports") / "page.html").read_text(encoding="utf-8")
        template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
        numbers = count()
        return template.render(document=self, svg=lambda chart: svg(chart, next(numbers)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file, which needs no network."""
        Path(path).write_text(self.to_html(), encoding="utf-8")

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        blocks = [printable(text) for text in (self.title, self.intro, self.verdict) if text]
        for section in self.sections:
            if section.tables:
                tables = [table.to_text() for table in section.tables]
                blocks.append(f"{section.title}\n" + "\n\n".join(tables))
        return "\n\n".join([*blocks, text_table(self.all_facts().items(), "<<")])
