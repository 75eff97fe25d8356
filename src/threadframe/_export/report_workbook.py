"""A report as a workbook: the findings on its first sheet, and a sheet for each table."""

from __future__ import annotations

import io
import math
import struct
from collections.abc import Iterator
from itertools import count
from typing import Any

from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

from threadframe._display.answer_html import markdown_parser
from threadframe._display.spreadsheets import EXCEL_CELL_CHARS, SheetWriter, WorkbookWriter
from threadframe._display.table_text import multiline_text
from threadframe._export.report import Report

_WIDTH_CELLS = 84
_LINE_POINTS = 16
_TALLEST_ROW_POINTS = 409
_ROW_PIXELS = 20
_CHART_PIXELS = 590
_HEADING = {"bold": True, "font_size": 12}


def render_report_workbook(report: Report) -> Iterator[bytes]:
    book = WorkbookWriter()
    summary = _Summary(book.add_sheet(report.localize("summary")))
    summary.write(report.title, bold=True, font_size=18)
    summary.write(report.dated, font_color="#5B6472")
    warnings, numbers = [], count(1)
    for finding in report.findings():
        summary.skip()
        summary.write(f"{finding.number}. {finding.question}", **_HEADING)
        for line in _lines(SyntaxTreeNode(markdown_parser().parse(finding.answer))):
            summary.write(line)
        if finding.warnings:
            summary.write(f"⚠ {report.localize('warned')}", font_color="#8A5300")
        for label, value in finding.values:
            summary.write(label + value)
        for title, frame in finding.tables:
            label = report.localize("table", next(numbers))
            sheet = book.add_sheet(title or label)
            if text := multiline_text(frame):
                for row, line in enumerate(text.splitlines()):
                    sheet.write_text(row, 0, line, font_name="Courier New")
            else:
                sheet.add_table(frame)
            summary.link(". ".join(filter(None, [label, title])), sheet)
        for chart in finding.charts:
            summary.draw(chart)
        warnings += [f"[{finding.number}] {text}" for text in finding.warnings]
    for name, items in (("sources", report.sources), ("warnings", warnings)):
        if items:
            summary.skip()
            summary.write(report.localize(name), **_HEADING)
        for item in items:
            summary.write(item)
    yield book.content()


class _Summary:
    """One wide column, written from the top down."""

    def __init__(self, sheet: SheetWriter) -> None:
        self._sheet = sheet
        self._row = 0
        sheet.worksheet.set_column(0, 0, _WIDTH_CELLS)
        sheet.worksheet.hide_gridlines(2)

    def skip(self, rows: int = 1) -> None:
        self._row += rows

    def write(self, text: str, **look: Any) -> None:
        # Not every program fits a row to its wrapped text.
        scale = look.get("font_size", 11) / 11
        lines = sum(
            math.ceil(max(1, cell_len(line)) * scale * 1.1 / _WIDTH_CELLS) for line in text.split("\n")
        )
        self._sheet.worksheet.set_row(self._row, min(lines * _LINE_POINTS * scale + 2, _TALLEST_ROW_POINTS))
        self._sheet.write_text(
            self._row, 0, text[: EXCEL_CELL_CHARS // 2], text_wrap=True, valign="top", **look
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


def _lines(node: SyntaxTreeNode) -> Iterator[str]:
    """An answer without its Markdown, a paragraph or a table's row at a time."""
    if node.type in ("inline", "fence"):
        yield _text(node).rstrip()
    elif node.type == "tr":
        yield "  |  ".join(map(_text, node.children))
    elif node.type == "list_item":
        marker = f"{node.info}. " if node.info else "• "
        for place, line in enumerate(line for child in node.children for line in _lines(child)):
            yield ("    " if place else marker) + line
    else:
        for child in node.children:
            yield from _lines(child)


def _text(node: SyntaxTreeNode) -> str:
    if node.children:
        return "".join(map(_text, node.children))
    return "\n" if node.type.endswith("break") else node.content
