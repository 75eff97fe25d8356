"""The description of a report, which every format is written from. Its texts are plain, and never markup."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from threadframe._export.report.tables import FlatTable
from threadframe._notices.notice import Language


@dataclass(frozen=True)
class Span:
    """A run of text in one style."""

    text: str
    bold: bool = False
    italic: bool = False


@dataclass(frozen=True)
class Heading:
    """A section's heading at level 1, or one within a section at level 2."""

    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    """A paragraph of the text itself, a note in small print, or a warning."""

    spans: Sequence[Span]
    style: Literal["body", "note", "warning"] = "body"


@dataclass(frozen=True)
class ListItem:
    """One item of a list. A further paragraph of the same item has a blank marker."""

    spans: Sequence[Span]
    marker: str = "•"
    depth: int = 0


@dataclass(frozen=True)
class KeyFigure:
    """One figure, with the row or rows that it is about, and how it compares with last time's."""

    label: str
    value: str
    about: str = ""
    comparison: str = ""


@dataclass(frozen=True)
class KeyFigures:
    """The figures that open a report."""

    figures: Sequence[KeyFigure]


@dataclass(frozen=True)
class Table:
    """A whole result. A workbook gives it a sheet, and `paper_blocks` turns it into grids."""

    caption: str
    title: str
    table: FlatTable


@dataclass(frozen=True)
class Grid:
    """A table of text that fits across a page. Its first line is the headings."""

    lines: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    widths: Sequence[float]
    """Each column's share of the page's width."""


@dataclass(frozen=True)
class Chart:
    """A chart, as a PNG."""

    png: bytes

    @property
    def pixels(self) -> tuple[int, int]:
        """Its width and height."""
        return max(1, int.from_bytes(self.png[16:20])), max(1, int.from_bytes(self.png[20:24]))


@dataclass(frozen=True)
class Preformatted:
    """Text whose lines and spaces matter, such as a regression's summary."""

    text: str


@dataclass(frozen=True)
class Code:
    """The code behind a section. Only HTML has it, folded away and never printed."""

    cells: Sequence[str]


Block: TypeAlias = Heading | Paragraph | ListItem | KeyFigures | Table | Grid | Chart | Preformatted | Code


@dataclass(frozen=True)
class Report:
    """A report, for a reader who was not in the conversation."""

    title: str
    date_line: str
    language: Language
    blocks: Sequence[Block]


def plain_text(spans: Sequence[Span]) -> str:
    """Returns the text without its styles."""
    return "".join(span.text for span in spans)
