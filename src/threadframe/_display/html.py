"""An answer as HTML, for a notebook or a page. Every text is escaped; nothing is loaded from elsewhere."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from typing import NamedTuple

import pandas as pd
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from threadframe._display.tables import shown
from threadframe._text import encodable

# Text takes the page's own colour and every tint is translucent, so one style suits light and dark themes.
STYLE = """
.tf-turn { line-height: 1.5; overflow-wrap: anywhere; word-break: keep-all; }
.tf-turn p { margin: .4em 0; }
.tf-turn .tf-warning { margin: .5em 0; padding: .35em .7em; border-left: 4px solid #e69500;
  background: rgba(255, 170, 0, .16); white-space: pre-wrap; }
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
_PRODUCT = re.compile(r"(?<=[0-9A-Za-z)\]])\*(?=[0-9A-Za-z(])|(?<=[0-9)])\*\*(?=[0-9(])")
_BOLD_BEFORE_PARTICLE = re.compile(r"(?<![^\s(])\*\*([^*`\s][^*`\n]*[^\w\s*`])\*\*(?=[가-힣])")


class Answer(NamedTuple):
    text: str
    cautions: Sequence[str] = ()
    table: pd.DataFrame | None = None
    charts: Iterable[bytes] = ()
    code: Sequence[str] = ()
    footer: str = ""


def notebook_html(answer: Answer) -> str:
    """The table is cut where pandas' display options would cut it."""
    rows = pd.get_option("display.max_rows")
    if answer.table is not None and rows and len(answer.table) > rows:
        rows = min(pd.get_option("display.min_rows") or rows, rows)
    return f"<style>{STYLE}</style>" + answer_html(answer, rows, pd.get_option("display.max_columns"))


def answer_html(answer: Answer, rows: int | None, columns: int | None) -> str:
    parts = [markdown().render(answer.text)]
    parts += [f'<div class="tf-warning">⚠ {escape(text)}</div>' for text in answer.cautions]
    if answer.table is not None:
        parts.append(_table_html(answer.table, rows, columns))
    parts += [f'<img alt="Chart" src="{png_address(chart)}">' for chart in answer.charts]
    if answer.code:
        cells = "".join(f"<pre><code>{escape(code)}</code></pre>" for code in answer.code)
        parts.append(f"<details><summary>Code</summary>{cells}</details>")
    parts.append(f'<div class="tf-quiet">{escape(answer.footer)}</div>')
    # MathJax would read "$5 to $10" as a formula.
    return encodable(f'<div class="tf-turn tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>')


@cache
def markdown() -> MarkdownIt:
    """Reads an answer. A model can be talked into writing links, images and HTML, so those stay text."""
    parser = MarkdownIt("zero", {"breaks": True})
    parser.enable(["heading", "list", "blockquote", "fence", "table", "hr"])
    parser.enable(["newline", "escape", "backticks", "emphasis"])
    parser.inline.ruler.before("emphasis", "stars", _stars)
    return parser


def png_address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _table_html(frame: pd.DataFrame, rows: int | None, columns: int | None) -> str:
    (headings, *lines), numeric, left_out = shown(frame, rows, columns)
    classes = [' class="tf-number"' if is_number else "" for is_number in numeric]

    def row(tag: str, texts: list[str]) -> str:
        cells = (f"<{tag}{kind}>{escape(text)}</{tag}>" for kind, text in zip(classes, texts, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row("td", line) for line in lines)
    table = f"<table><thead>{row('th', headings)}</thead><tbody>{body}</tbody></table>"
    note = f'<div class="tf-quiet">{left_out}</div>' if left_out else ""
    return f'<div class="tf-table">{table}</div>{note}'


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
