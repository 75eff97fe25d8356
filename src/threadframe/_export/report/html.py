"""Writes a report as one HTML file that needs nothing else, and prints on A4."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from threadframe._display.answer_html import chart_html, code_html, grid_html
from threadframe._export.report.blocks import (
    Block,
    Chart,
    Code,
    Grid,
    Heading,
    KeyFigure,
    KeyFigures,
    ListItem,
    Paragraph,
    Preformatted,
    Report,
    Span,
)
from threadframe._export.report.paper import ROWS_KEPT_TOGETHER, paper_blocks
from threadframe._export.thread_html import html_page_head
from threadframe._notices.notice import Language
from threadframe._readers.own_reports import MARKDOWN_EXPORT_MARKER
from threadframe._text import escape_controls

_STYLE = """
@page { size: A4; margin: 18mm 16mm;
  @bottom-center { content: counter(page); font: 8pt sans-serif; color: #667; } }
body { max-width: 178mm; margin: 2.5rem auto; padding: 0 1rem; color: #1c2330; background: white;
  font: 10.5pt/1.6 system-ui, "Apple SD Gothic Neo", "Malgun Gothic", "Noto Sans KR", sans-serif;
  overflow-wrap: anywhere; word-break: keep-all; }
header { border-bottom: 2px solid; }
header h1 { font-size: 20pt; margin: 0; line-height: 1.3; }
header p, .note, summary { color: #5b6472; font-size: 9pt; margin: .3em 0 .6em; }
h2 { font-size: 12.5pt; margin: 1.6em 0 .4em; }
h3 { font-size: 10.5pt; margin: 1.1em 0 .3em; }
h1, h2, h3 { break-after: avoid; }
p, ul { margin: .4em 0; padding: 0; white-space: pre-line; }
li { list-style: none; }
li::before { content: attr(data-marker); display: inline-block; width: 1.6em; margin-left: -1.6em; }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(52mm, 1fr)); gap: 2mm; }
.figures div { padding: .6em .9em; background: #eef1f5; break-inside: avoid; print-color-adjust: exact; }
.figures p { margin: 0; font-size: 9pt; }
.figures strong { font-size: 15pt; }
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
.warning { color: #8a5300; font-size: 9pt; }
@media print { body { margin: 0; padding: 0; max-width: none; }
  details { display: none; } .wide { overflow: visible; } }
"""


def render_html(report: Report) -> Iterator[str]:
    """Yields the page in pieces."""
    return map(escape_controls, _render_page(report))


def _render_page(report: Report) -> Iterator[str]:
    yield MARKDOWN_EXPORT_MARKER + html_page_head(report.title, _STYLE, report.language)
    yield f"<header><h1>{escape(report.title)}</h1><p>{escape(report.date_line)}</p></header>\n"
    for is_list, blocks in groupby(paper_blocks(report), lambda block: isinstance(block, ListItem)):
        pieces = [_render_block(block, report.language) for block in blocks]
        yield f"<ul>{''.join(pieces)}</ul>\n" if is_list else "\n".join(pieces)
    yield "</body>\n</html>\n"


def _render_block(block: Block, language: Language) -> str:
    match block:
        case Heading(text, level):
            return f"<h{level + 1}>{escape(text)}</h{level + 1}>"
        case Paragraph(spans, style):
            return f'<p class="{style}">{_render_spans(spans)}</p>'
        case ListItem(spans, marker, depth):
            indent = f"margin-left: {1.6 * (depth + 1):.1f}em"
            return f'<li data-marker="{escape(marker)}" style="{indent}">{_render_spans(spans)}</li>'
        case KeyFigures(figures):
            return f'<div class="figures">{"".join(map(_render_figure, figures))}</div>'
        case Grid(lines, numeric):
            classes = "wide whole" if len(lines) <= ROWS_KEPT_TOGETHER else "wide"
            return f'<div class="{classes}">{grid_html(lines, numeric, wraps=True)}</div>'
        case Chart(png):
            return chart_html(png, language)
        case Preformatted(text):
            return f"<pre>{escape(text)}</pre>"
        case Code(cells):
            return code_html(cells, language)
    return ""


def _render_figure(figure: KeyFigure) -> str:
    notes = "".join(
        f'<p class="note">{escape(note)}</p>' for note in (figure.about, figure.comparison) if note
    )
    return f"<div><p>{escape(figure.label)}</p><strong>{escape(figure.value)}</strong>{notes}</div>"


def _render_spans(spans: Sequence[Span]) -> str:
    pieces = []
    for span in spans:
        html = escape(span.text)
        if span.italic:
            html = f"<em>{html}</em>"
        pieces.append(f"<strong>{html}</strong>" if span.bold else html)
    return "".join(pieces)
