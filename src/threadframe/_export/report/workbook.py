"""Writes a report as a workbook: the text on its first sheet, and a sheet for each table."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator
from typing import Any

from rich.cells import cell_len

from threadframe._display.spreadsheets import EXCEL_CELL_CHARS, SheetWriter, WorkbookWriter
from threadframe._export.report.blocks import (
    Block,
    Chart,
    Grid,
    Heading,
    KeyFigures,
    ListItem,
    Paragraph,
    Preformatted,
    Report,
    Table,
    plain_text,
)
from threadframe._notices import interface
from threadframe._readers.own_reports import DOCUMENT_MARKER

_WIDTH_CELLS = 84
_LINE_POINTS = 16
_MAX_ROW_POINTS = 409
_ROW_PIXELS = 20
_CHART_PIXELS = 590
_COLOURS = {"body": "#000000", "note": "#5B6472", "warning": "#8A5300"}


def render_workbook(report: Report) -> Iterator[bytes]:
    """Yields the workbook's bytes."""
    book = WorkbookWriter()
    book.set_comments(DOCUMENT_MARKER)
    summary = _SummarySheet(book.add_sheet(interface.SUMMARY().text(report.language)))
    summary.write(report.title, bold=True, font_size=18)
    summary.write(report.date_line, font_color=_COLOURS["note"])
    for block in report.blocks:
        _write_block(block, summary, book)
    yield book.content()


def _write_block(block: Block, summary: _SummarySheet, book: WorkbookWriter) -> None:
    match block:
        case Heading(text, 1):
            summary.skip()
            summary.write(text, bold=True, font_size=12)
        case Heading(text):
            summary.write(text, bold=True)
        case Paragraph(spans, style):
            summary.write(plain_text(spans), font_color=_COLOURS[style])
        case ListItem(spans, marker, depth):
            summary.write(f"{marker} {plain_text(spans)}", indent=depth)
        case KeyFigures(figures):
            for figure in figures:
                summary.write(f"{figure.label}: {figure.value}", bold=True)
                for note in filter(None, (figure.about, figure.comparison)):
                    summary.write(note, font_color=_COLOURS["note"], indent=1)
        case Table(caption, title, table):
            sheet = book.add_sheet(title)
            sheet.add_table(table.frame, formats=table.formats)
            summary.link(caption, sheet)
        case Grid(lines):
            for line in lines:
                summary.write("  |  ".join(line))
        case Chart():
            summary.draw(block)
        case Preformatted(text):
            for text_line in text.splitlines():
                summary.write(text_line, font_name="Courier New", font_size=8)


class _SummarySheet:
    """The first sheet: one wide column, written from the top down."""

    def __init__(self, sheet: SheetWriter) -> None:
        self._sheet = sheet
        self._row = 0
        sheet.worksheet.set_column(0, 0, _WIDTH_CELLS)
        sheet.worksheet.hide_gridlines(2)

    def skip(self, rows: int = 1) -> None:
        self._row += rows

    def write(self, text: str, **style: Any) -> None:
        # Not every program fits a row to its wrapped text.
        scale = style.get("font_size", 11) / 11
        lines = sum(
            math.ceil(max(1, cell_len(line)) * scale * 1.1 / _WIDTH_CELLS) for line in text.split("\n")
        )
        self._sheet.worksheet.set_row(self._row, min(lines * _LINE_POINTS * scale + 2, _MAX_ROW_POINTS))
        self._sheet.write_text(
            self._row, 0, text[: EXCEL_CELL_CHARS // 2], text_wrap=True, valign="top", **style
        )
        self.skip()

    def link(self, text: str, target: SheetWriter) -> None:
        name = target.worksheet.get_name().replace("'", "''")
        self._sheet.worksheet.write_url(self._row, 0, f"internal:'{name}'!A1")
        self.write(text, font_color="#1155CC", underline=1)

    def draw(self, chart: Chart) -> None:
        width, height = chart.pixels
        scale = min(1.0, _CHART_PIXELS / width)
        options = {"image_data": io.BytesIO(chart.png), "x_scale": scale, "y_scale": scale, "y_offset": 6}
        self._sheet.worksheet.insert_image(self._row, 0, "chart.png", options)
        self.skip(math.ceil(height * scale / _ROW_PIXELS) + 1)
