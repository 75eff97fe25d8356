"""Renders a turn as HTML. Every text is escaped, and nothing is loaded from elsewhere."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from html import escape

import pandas as pd

from threadframe._display.markdown import markdown_parser
from threadframe._display.table_text import format_table, multiline_text
from threadframe._display.turn_view import TurnView
from threadframe._notices import interface
from threadframe._notices.notice import Language
from threadframe._records import Turn
from threadframe._text import escape_surrogates

# Text takes the page's own colour and every tint is translucent, so one style suits light and dark themes.
ANSWER_CSS = """
.tf-turn { line-height: 1.5; overflow-wrap: anywhere; word-break: keep-all; }
.tf-turn p { margin: .4em 0; }
.tf-turn .tf-warning { margin: .5em 0; padding: .35em .7em; border-left: 4px solid #e69500;
  background: rgba(255, 170, 0, .16); white-space: pre-wrap; }
.tf-turn .tf-title { margin-top: .8em; font-weight: bold; font-size: .9em; }
.tf-turn .tf-table { max-height: 32em; overflow: auto; margin: .6em 0 .3em; }
.tf-turn table { border-collapse: collapse; margin: 0; font-size: .9em; table-layout: auto;
  overflow-wrap: normal; font-variant-numeric: tabular-nums; }
.tf-turn th, .tf-turn td { padding: .25em .8em; text-align: left; vertical-align: top;
  border-bottom: 1px solid rgba(128, 128, 128, .3); }
.tf-turn .tf-table td { white-space: pre-wrap; }
.tf-turn th.tf-number, .tf-turn td.tf-number { text-align: right; }
.tf-turn img { display: block; max-width: 100%; margin: .6em 0; background: white; }
.tf-turn pre { margin: .4em 0; padding: .6em .8em; white-space: pre-wrap;
  background: rgba(128, 128, 128, .12); }
.tf-turn pre code { background: none; }
.tf-turn summary { cursor: pointer; }
.tf-turn summary, .tf-turn .tf-quiet { font-size: .85em; opacity: .7; }
"""
_MAX_UNWRAPPED_CHARS = 20


def notebook_html(turn: Turn) -> str:
    """Renders a turn for Jupyter. Its tables are cut where pandas' display options would cut them."""
    body = render_turn_html(
        TurnView(turn),
        max_rows=pd.get_option("display.max_rows"),
        max_columns=pd.get_option("display.max_columns"),
        rows_when_cut=pd.get_option("display.min_rows"),
    )
    return f"<style>{ANSWER_CSS}</style>{body}"


def notebook_draft_html(draft: str) -> str:
    """Renders the answer so far for Jupyter."""
    return f"<style>{ANSWER_CSS}</style>{_wrap_turn(markdown_parser().render(draft))}"


def render_turn_html(
    view: TurnView, max_rows: int | None, max_columns: int | None, rows_when_cut: int | None = None
) -> str:
    """Renders all of a turn but its question. A table of over `max_rows` shows at most `rows_when_cut`."""
    language = view.language
    parts = []
    if view.subject:
        parts.append(f'<div class="tf-quiet">{escape(view.subject)}</div>')
    parts.append(markdown_parser().render(view.turn.answer))
    parts += [f'<div class="tf-quiet">{escape(text)}</div>' for text in view.defined]
    parts += [f'<div class="tf-warning">⚠ {escape(text)}</div>' for text in view.warnings()]
    for title, table in view.tables():
        if title:
            parts.append(f'<div class="tf-title">{escape(title)}</div>')
        rows = max_rows
        if max_rows and rows_when_cut and len(table) > max_rows:
            rows = min(rows_when_cut, max_rows)
        parts.append(_table_html(table, rows, max_columns, language))
    parts += [chart_html(png, language) for png in view.chart_images()]
    for name in view.file_labels():
        label = interface.FILE().text(language)
        parts.append(f'<div class="tf-file">{label}: <code>{escape(name)}</code></div>')
    if view.turn.code:
        parts.append(code_html(view.turn.code, language))
    parts.append(f'<div class="tf-quiet">{escape(view.footer)}</div>')
    return _wrap_turn("".join(parts))


def png_data_uri(png: bytes) -> str:
    """Returns an address that holds the image itself."""
    return "data:image/png;base64," + base64.b64encode(png).decode()


def chart_html(png: bytes, language: Language) -> str:
    """Renders a chart as an embedded image."""
    return f'<img alt="{interface.CHART().text(language)}" src="{png_data_uri(png)}">'


def code_html(cells: Sequence[str], language: Language) -> str:
    """Renders the code of some cells, folded away."""
    blocks = "".join(f"<pre><code>{escape(code)}</code></pre>" for code in cells)
    return f"<details><summary>{interface.CODE().text(language)}</summary>{blocks}</details>"


def grid_html(lines: Sequence[Sequence[str]], numeric: Sequence[bool], *, wraps: bool = False) -> str:
    """Renders lines of text as a table, with the first line as its headings.

    With `wraps`, each text has a class that says whether it is long enough to be broken.
    """

    def cell(tag: str, text: str, is_number: bool) -> str:
        if is_number:
            attribute = ' class="tf-number"'
        elif not wraps:
            attribute = ""
        elif len(text) > _MAX_UNWRAPPED_CHARS:
            attribute = ' class="tf-long"'
        else:
            attribute = ' class="tf-short"'
        return f"<{tag}{attribute}>{escape(text)}</{tag}>"

    def row(tag: str, line: Sequence[str]) -> str:
        cells = (cell(tag, text, is_number) for text, is_number in zip(line, numeric, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row("td", line) for line in lines[1:])
    return f"<table><thead>{row('th', lines[0])}</thead><tbody>{body}</tbody></table>"


def _table_html(frame: pd.DataFrame, rows: int | None, columns: int | None, language: Language) -> str:
    if text := multiline_text(frame):
        return f"<pre>{escape(text)}</pre>"
    table = format_table(frame, rows, columns)
    html = f'<div class="tf-table">{grid_html(table.lines, table.numeric)}</div>'
    if table.remarks:
        html += f'<div class="tf-quiet">{table.remark_line(language)}</div>'
    return html


def _wrap_turn(html: str) -> str:
    # MathJax would read "$5 to $10" as a formula.
    return escape_surrogates(f'<div class="tf-turn tex2jax_ignore mathjax_ignore">{html}</div>')
