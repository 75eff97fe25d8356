"""Writes a report as one HTML file that needs nothing else, and prints on A4."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from itertools import count

from pandas import DataFrame
from rich.cells import cell_len

from threadframe._display.answer_html import chart_html, code_html, grid_html
from threadframe._display.markdown import markdown_parser
from threadframe._display.table_text import format_table, multiline_text
from threadframe._display.turn_view import TurnView
from threadframe._export.report import Report, report_answer, report_tables, report_values
from threadframe._export.thread_html import html_page_head
from threadframe._notices import definitions, interface

MAX_ROWS = 200
MAX_COLUMNS = 60
_PAGE_CELLS = 118
"""About as many characters of a table as fit across A4."""
_WRAPPED_CELLS = 24
_STYLE = """
@page { size: A4; margin: 18mm 16mm;
  @bottom-center { content: counter(page); font: 8pt sans-serif; color: #667; } }
body { max-width: 178mm; margin: 2.5rem auto; padding: 0 1rem; color: #1c2330; background: white;
  font: 10.5pt/1.6 system-ui, "Apple SD Gothic Neo", "Malgun Gothic", "Noto Sans KR", sans-serif;
  overflow-wrap: anywhere; word-break: keep-all; }
header { border-bottom: 2px solid; }
header h1 { font-size: 20pt; margin: 0; line-height: 1.3; }
header p, .quiet, summary { color: #5b6472; font-size: 9pt; margin: .3em 0 .6em; }
h2 { font-size: 12.5pt; margin: 1.6em 0 .4em; white-space: pre-wrap; }
section h1, .answer h2, h3, h4 { font-size: 10.5pt; margin: 1.1em 0 .3em; }
h1, h2, h3, h4 { break-after: avoid; }
p, ul, ol { margin: .4em 0; }
table { border-collapse: collapse; margin: .4em 0 .8em; font-size: 8.5pt; line-height: 1.4; min-width: 40%;
  font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: .3em .6em; text-align: left; vertical-align: top; border-bottom: 1px solid #d5d9e0; }
th { background: #eef1f5; border-bottom-color: #5b6472; print-color-adjust: exact; }
td.tf-long { overflow-wrap: anywhere; }
.tf-number { text-align: right; }
td.tf-number, td.tf-short { white-space: nowrap; }
tr, img, .whole { break-inside: avoid; }
.wide { overflow-x: auto; }
img { display: block; max-width: 100%; max-height: 105mm; margin: .8em 0; }
pre { padding: .6em .8em; background: #f4f5f7; font-size: 8pt; line-height: 1.35; white-space: pre-wrap; }
summary { cursor: pointer; }
.warned { color: #8a5300; font-size: 9pt; }
footer { margin-top: 2em; border-top: 1px solid #5b6472; font-size: 9pt; }
footer h2 { font-size: 10.5pt; margin-top: 1em; }
@media print { body { margin: 0; padding: 0; max-width: none; }
  details { display: none; } .wide { overflow: visible; } }
"""
_ROWS_KEPT_TOGETHER = 15


def render_report_html(report: Report) -> Iterator[str]:
    """Yields the page in pieces: a section for each turn, and then the sources and the warnings."""
    yield html_page_head(report.title, _STYLE, report.language)
    yield f"<header><h1>{escape(report.title)}</h1><p>{report.date_line}</p></header>\n"
    all_warnings = []
    table_numbers = count(1)
    for number, (view, warnings) in enumerate(report.turns(), 1):
        yield f"<section><h2>{number}. {escape(view.turn.question)}</h2>"
        yield f'<div class="answer">{markdown_parser().render(report_answer(view))}</div>'
        if warnings:
            yield f'<p class="warned">⚠ {report.text(interface.SEE_WARNINGS())}</p>'
        yield from _render_outputs(report, view, table_numbers)
        yield "</section>\n"
        all_warnings += [f"[{number}] {text}" for text in warnings]
    yield "<footer>"
    for heading, items in (
        (definitions.HEADING(), report.definitions),
        (interface.SOURCES(), report.sources),
        (interface.WARNINGS(), all_warnings),
    ):
        if items:
            listed = "".join(f"<li>{escape(item)}</li>" for item in items)
            yield f"<h2>{report.text(heading)}</h2><ul>{listed}</ul>"
    yield "</footer>\n</body>\n</html>\n"


def _render_outputs(report: Report, view: TurnView, table_numbers: Iterator[int]) -> Iterator[str]:
    for label, value in report_values(view):
        yield f"<p>{escape(label)}<strong>{escape(value)}</strong></p>"
    for title, frame in report_tables(view):
        label = report.text(interface.TABLE_NUMBER(number=next(table_numbers)))
        heading = f"{label}. {title}" if title else label
        together = ' class="whole"' if len(frame) <= _ROWS_KEPT_TOGETHER else ""
        yield f"<div{together}><h3>{escape(heading)}</h3>{''.join(_render_table(report, frame))}</div>"
    for png in view.chart_images():
        yield chart_html(png, report.language)
    if code := [cell.code for cell in view.cells if not cell.failed]:
        yield code_html(code, report.language)


def _render_table(report: Report, frame: DataFrame) -> Iterator[str]:
    if text := multiline_text(frame):
        yield f"<pre>{escape(text)}</pre>"
        return
    height, width = frame.shape
    lines, numeric, _ = format_table(frame.iloc[:MAX_ROWS, :MAX_COLUMNS], None, None, rounded=True)
    for group in _group_columns(lines, numeric):
        group_lines = [[line[index] for index in group] for line in lines]
        group_numeric = [numeric[index] for index in group]
        yield f'<div class="wide">{grid_html(group_lines, group_numeric, wraps=True)}</div>'
    remarks = []
    if height > MAX_ROWS:
        remarks.append(interface.FIRST_ROWS(count=MAX_ROWS, total=height))
    if width > MAX_COLUMNS:
        remarks.append(interface.FIRST_COLUMNS(count=MAX_COLUMNS, total=width))
    if not height and not remarks:
        remarks.append(interface.NO_ROWS())
    if remarks:
        yield f'<p class="quiet">{"; ".join(map(report.text, remarks))}</p>'


def _group_columns(lines: list[list[str]], numeric: list[bool]) -> list[list[int]]:
    """Splits the columns into groups that fit across the page, each with the first column again.

    Paper cannot scroll, so a wide table goes on below.
    """
    widths = []
    for (heading, *texts), is_number in zip(zip(*lines, strict=True), numeric, strict=True):
        widest = max(map(cell_len, texts), default=0)
        if not is_number:
            widest = min(widest, _WRAPPED_CELLS)
        longest_word = max(map(cell_len, heading.split()), default=0)
        widths.append(max(longest_word, widest) + 3)
    groups = [[0]] if widths else []
    for index in range(1, len(widths)):
        group_width = sum(widths[member] for member in groups[-1])
        if len(groups[-1]) > 1 and group_width + widths[index] > _PAGE_CELLS:
            groups.append([0])
        groups[-1].append(index)
    return groups
