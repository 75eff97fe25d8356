"""An answer as HTML, for a notebook or a page. Every text is escaped; nothing is loaded from elsewhere."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from itertools import repeat
from typing import NamedTuple

import pandas as pd
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from threadframe._display.table_text import format_table, multiline_text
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
_SHORT_CHARS = 20
NUMBER_MARK = "\ue000"
"""Put before a number, to find it again once the Markdown has been read."""
_PRODUCT = re.compile(r"(?<=[0-9A-Za-z)\]])\*(?=\ue000?[0-9A-Za-z(])|(?<=[0-9)])\*\*(?=\ue000?[0-9(])")
_BOLD_BEFORE_PARTICLE = re.compile(r"(?<![^\s(])\*\*([^*`\s][^*`\n]*[^\w\s*`])\*\*(?=[가-힣])")


class AnswerView(NamedTuple):
    text: str
    cautions: Sequence[str] = ()
    tables: Sequence[tuple[str, pd.DataFrame]] = ()
    """Each under its title, which may be blank."""
    charts: Iterable[bytes] = ()
    files: Sequence[str] = ()
    code: Sequence[str] = ()
    footer: str = ""
    subject: str = ""


def notebook_html(answer: AnswerView) -> str:
    """The table is cut where pandas' display options would cut it."""
    rows, columns, cut = (
        pd.get_option(f"display.{name}") for name in ("max_rows", "max_columns", "min_rows")
    )
    return f"<style>{ANSWER_CSS}</style>" + answer_html(answer, rows, columns, cut)


def answer_html(answer: AnswerView, rows: int | None, columns: int | None, cut_to: int | None = None) -> str:
    parts = [f'<div class="tf-quiet">{escape(answer.subject)}</div>'] if answer.subject else []
    parts.append(markdown_parser().render(answer.text))
    parts += [f'<div class="tf-warning">⚠ {escape(text)}</div>' for text in answer.cautions]
    for title, table in answer.tables:
        parts += [f'<div class="tf-title">{escape(title)}</div>'] if title else []
        parts.append(
            _table_html(table, min(cut_to or rows, rows) if rows and len(table) > rows else rows, columns)
        )
    parts += [f'<img alt="Chart" src="{png_data_uri(chart)}">' for chart in answer.charts]
    parts += [f'<div class="tf-file">File: <code>{escape(name)}</code></div>' for name in answer.files]
    if answer.code:
        cells = "".join(f"<pre><code>{escape(code)}</code></pre>" for code in answer.code)
        parts.append(f"<details><summary>Code</summary>{cells}</details>")
    parts.append(f'<div class="tf-quiet">{escape(answer.footer)}</div>')
    # MathJax would read "$5 to $10" as a formula.
    return escape_surrogates(f'<div class="tf-turn tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>')


@cache
def markdown_parser() -> MarkdownIt:
    """Reads an answer. A model can be talked into writing links, images and HTML, so those stay text."""
    parser = MarkdownIt("zero", {"breaks": True})
    parser.enable(["heading", "list", "blockquote", "fence", "table", "hr"])
    parser.enable(["newline", "escape", "backticks", "emphasis"])
    parser.inline.ruler.before("emphasis", "stars", _stars)
    return parser


def png_data_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def grid_html(lines: Sequence[Sequence[str]], numeric: Sequence[bool], *, wraps: bool = False) -> str:
    """The first line is the headings. With `wraps`, a text says whether it is long enough to be broken."""

    def cell(tag: str, text: str, is_number: bool) -> str:
        kind = "number" if is_number else "" if not wraps else "long" if len(text) > _SHORT_CHARS else "short"
        return (f'<{tag} class="tf-{kind}">' if kind else f"<{tag}>") + f"{escape(text)}</{tag}>"

    head, *body = (
        f"<tr>{''.join(map(cell, repeat('td' if place else 'th'), line, numeric))}</tr>"
        for place, line in enumerate(lines)
    )
    return f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"


def _table_html(frame: pd.DataFrame, rows: int | None, columns: int | None) -> str:
    if text := multiline_text(frame):
        return f"<pre>{escape(text)}</pre>"
    lines, numeric, left_out = format_table(frame, rows, columns)
    note = f'<div class="tf-quiet">{left_out}</div>' if left_out else ""
    return f'<div class="tf-table">{grid_html(lines, numeric)}</div>{note}'


def _stars(state: StateInline, silent: bool) -> bool:
    """Mends two of CommonMark's readings: `2*3*4` would lose its signs, and `**5%**입니다` its bold."""
    if match := _PRODUCT.match(state.src, state.pos, state.posMax):
        if not silent:
            state.pending += match[0]
    elif match := _BOLD_BEFORE_PARTICLE.match(state.src, state.pos, state.posMax):
        if not silent:
            state.push("strong_open", "strong", 1)
            state.push("text", "", 0).content = match[1]
            state.push("strong_close", "strong", -1)
    else:
        return False
    state.pos = match.end()
    return True
