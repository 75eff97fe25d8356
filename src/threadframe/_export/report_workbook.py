"""Writes a report as a workbook: the answers on its first sheet, and a sheet for each table."""

from __future__ import annotations

import io
import math
import struct
from collections.abc import Iterator
from itertools import count
from typing import Any

from markdown_it.tree import SyntaxTreeNode
from pandas import DataFrame
from rich.cells import cell_len

from threadframe._display.markdown import parse_markdown
from threadframe._display.spreadsheets import EXCEL_CELL_CHARS, SheetWriter, WorkbookWriter
from threadframe._display.table_text import multiline_text
from threadframe._export.report import Report, report_answer, report_tables, report_values
from threadframe._notices import definitions, interface

_WIDTH_CELLS = 84
_LINE_POINTS = 16
_MAX_ROW_POINTS = 409
_ROW_PIXELS = 20
_CHART_PIXELS = 590
_HEADING = {"bold": True, "font_size": 12}


def render_report_workbook(report: Report) -> Iterator[bytes]:
    """Yields the workbook's bytes."""
    book = WorkbookWriter()
    summary = _SummarySheet(book.add_sheet(report.text(interface.SUMMARY())))
    summary.write(report.title, bold=True, font_size=18)
    summary.write(report.date_line, font_color="#5B6472")
    all_warnings = []
    table_numbers = count(1)
    for number, (view, warnings) in enumerate(report.turns(), 1):
        summary.skip()
        summary.write(f"{number}. {view.turn.question}", **_HEADING)
        for line in _plain_lines(parse_markdown(report_answer(view))):
            summary.write(line)
        if warnings:
            summary.write(f"⚠ {report.text(interface.SEE_WARNINGS())}", font_color="#8A5300")
        for label, value in report_values(view):
            summary.write(label + value)
        for title, frame in report_tables(view):
            label = report.text(interface.TABLE_NUMBER(number=next(table_numbers)))
            sheet = book.add_sheet(title or label)
            _write_table(sheet, frame)
            summary.link(f"{label}. {title}" if title else label, sheet)
        for png in view.chart_images():
            summary.draw(png)
        all_warnings += [f"[{number}] {text}" for text in warnings]
    for heading, items in (
        (definitions.HEADING(), report.definitions),
        (interface.SOURCES(), report.sources),
        (interface.WARNINGS(), all_warnings),
    ):
        if items:
            summary.skip()
            summary.write(report.text(heading), **_HEADING)
        for item in items:
            summary.write(item)
    yield book.content()


def _write_table(sheet: SheetWriter, frame: DataFrame) -> None:
    if text := multiline_text(frame):
        for row, line in enumerate(text.splitlines()):
            sheet.write_text(row, 0, line, font_name="Courier New")
    else:
        sheet.add_table(frame)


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

    def draw(self, png: bytes) -> None:
        width, height = struct.unpack(">II", png[16:24])
        scale = min(1.0, _CHART_PIXELS / max(width, 1))
        options = {"image_data": io.BytesIO(png), "x_scale": scale, "y_scale": scale, "y_offset": 6}
        self._sheet.worksheet.insert_image(self._row, 0, "chart.png", options)
        self.skip(math.ceil(height * scale / _ROW_PIXELS) + 1)


def _plain_lines(node: SyntaxTreeNode) -> Iterator[str]:
    """Yields an answer without its Markdown, a paragraph or a table's row at a time."""
    if node.type in ("inline", "fence"):
        yield _plain_text(node).rstrip()
    elif node.type == "tr":
        yield "  |  ".join(map(_plain_text, node.children))
    elif node.type == "list_item":
        marker = f"{node.info}. " if node.info else "• "
        for child in node.children:
            for line in _plain_lines(child):
                yield marker + line
                marker = "    "
    else:
        for child in node.children:
            yield from _plain_lines(child)


def _plain_text(node: SyntaxTreeNode) -> str:
    if node.children:
        return "".join(map(_plain_text, node.children))
    return "\n" if node.type.endswith("break") else node.content
