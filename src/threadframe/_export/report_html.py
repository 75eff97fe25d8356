"""A report as one HTML file that needs nothing else, and prints on A4."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from itertools import count

from pandas import DataFrame
from rich.cells import cell_len

from threadframe._display.answer_html import grid_html, markdown_parser, png_data_uri
from threadframe._display.table_text import format_table, multiline_text
from threadframe._export.report import Finding, Report
from threadframe._export.thread_html import html_page_head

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
    yield html_page_head(report.title, _STYLE, "ko" if report.korean else "en")
    yield f"<header><h1>{escape(report.title)}</h1><p>{report.dated}</p></header>\n"
    warnings, numbers = [], count(1)
    for finding in report.findings():
        yield f"<section>{''.join(_finding(report, finding, numbers))}</section>\n"
        warnings += [f"[{finding.number}] {text}" for text in finding.warnings]
    yield "<footer>"
    for name, items in (("sources", report.sources), ("warnings", warnings)):
        if items:
            listed = "".join(f"<li>{escape(item)}</li>" for item in items)
            yield f"<h2>{report.localize(name)}</h2><ul>{listed}</ul>"
    yield "</footer>\n</body>\n</html>\n"


def _finding(report: Report, finding: Finding, numbers: Iterator[int]) -> Iterator[str]:
    yield f"<h2>{finding.number}. {escape(finding.question)}</h2>"
    yield f'<div class="answer">{markdown_parser().render(finding.answer)}</div>'
    if finding.warnings:
        yield f'<p class="warned">⚠ {report.localize("warned")}</p>'
    for label, value in finding.values:
        yield f"<p>{escape(label)}<strong>{escape(value)}</strong></p>"
    for title, frame in finding.tables:
        heading = ". ".join(filter(None, [report.localize("table", next(numbers)), title]))
        together = ' class="whole"' if len(frame) <= _ROWS_KEPT_TOGETHER else ""
        yield f"<div{together}><h3>{escape(heading)}</h3>{''.join(_table(report, frame))}</div>"
    yield from (f'<img alt="Chart" src="{png_data_uri(chart)}">' for chart in finding.charts)
    if finding.code:
        cells = "".join(f"<pre><code>{escape(code)}</code></pre>" for code in finding.code)
        yield f"<details><summary>{report.localize('code')}</summary>{cells}</details>"


def _table(report: Report, frame: DataFrame) -> Iterator[str]:
    if text := multiline_text(frame):
        yield f"<pre>{escape(text)}</pre>"
        return
    height, width = frame.shape
    lines, numeric, _ = format_table(frame.iloc[:MAX_ROWS, :MAX_COLUMNS], None, None, rounded=True)
    for places in _across_the_page(lines, numeric):
        part = grid_html(
            [[line[place] for place in places] for line in lines], [numeric[p] for p in places], wraps=True
        )
        yield f'<div class="wide">{part}</div>'
    notes = [report.localize("first rows", MAX_ROWS, height)] * (height > MAX_ROWS)
    notes += [report.localize("first columns", MAX_COLUMNS, width)] * (width > MAX_COLUMNS)
    if notes or not height:
        yield f'<p class="quiet">{"; ".join(notes) or report.localize("no rows")}</p>'


def _across_the_page(lines: list[list[str]], numeric: list[bool]) -> list[list[int]]:
    """Paper cannot scroll, so a wide table goes on below, with its first column again."""
    widths = []
    for (heading, *texts), is_number in zip(zip(*lines, strict=True), numeric, strict=True):
        widest = max(map(cell_len, texts), default=0)
        word = max(map(cell_len, heading.split()), default=0)
        widths.append(max(word, widest if is_number else min(widest, _WRAPPED_CELLS)) + 3)
    groups = [[0]] if widths else []
    for place in range(1, len(widths)):
        if groups[-1][1:] and sum(widths[each] for each in (*groups[-1], place)) > _PAGE_CELLS:
            groups.append([0])
        groups[-1].append(place)
    return groups
