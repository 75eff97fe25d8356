"""A turn as HTML, for a notebook or a page. Every text is escaped, and nothing is loaded from elsewhere."""

from __future__ import annotations

import base64
import contextlib
import datetime as dt
import re
from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markdown_it import MarkdownIt

if TYPE_CHECKING:
    from markdown_it.rules_inline import StateInline

    from threadframe._records import Turn, Usage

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
GAP = "…"
_YEARS = (1900, 2100)
_SHOWN_DIGITS = 6
_FLOAT_DIGITS = 15
_PRODUCT = re.compile(r"(?<=[0-9A-Za-z)\]])\*(?=[0-9A-Za-z(])|(?<=[0-9)])\*\*(?=[0-9(])")
_BOLD_BEFORE_PARTICLE = re.compile(r"(?<![^\s(])\*\*([^*`\s][^*`\n]*[^\w\s*`])\*\*(?=[가-힣])")


def turn_html(turn: Turn) -> str:
    """For a notebook. The table is cut where pandas' display options would cut it."""
    charts = []
    for path in turn.charts:
        with contextlib.suppress(OSError):  # The turn may have been undone or erased since.
            charts.append(path.read_bytes())
    frame, rows = turn.df, pd.get_option("display.max_rows")
    if frame is not None and rows and len(frame) > rows:
        rows = min(pd.get_option("display.min_rows") or rows, rows)
    return f"<style>{STYLE}</style>" + turn_body(turn, charts, rows, pd.get_option("display.max_columns"))


def turn_body(turn: Turn, charts: Iterable[bytes], rows: int | None, columns: int | None) -> str:
    parts = [markdown().render(turn.answer)]
    parts += [f'<div class="tf-warning">⚠ {escape(text)}</div>' for text in cautions(turn)]
    if turn.df is not None:
        parts.append(_table_html(turn.df, rows, columns))
    parts += [f'<img alt="Chart" src="{png_address(chart)}">' for chart in charts]
    if turn.code:
        cells = "".join(f"<pre><code>{escape(code)}</code></pre>" for code in turn.code)
        parts.append(f"<details><summary>Code</summary>{cells}</details>")
    parts.append(f'<div class="tf-quiet">{escape(footer(turn))}</div>')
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


def cautions(turn: Turn) -> list[str]:
    untraced = [f"No computation supports: {'; '.join(turn.untraced)}"] if turn.untraced else []
    others = [notice.message for notice in turn.warnings if not (untraced and notice.kind == "untraced")]
    return [*untraced, *others]


def footer(turn: Turn) -> str:
    sources = ", ".join(dict.fromkeys(source.name for source in turn.sources))
    return " · ".join(filter(None, [sources, usage_line(turn.usage)]))


def usage_line(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    line = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
    line += " (estimated)" if usage.estimated else ""
    return line + (f" · ${usage.cost_usd:.4f}" if usage.cost_usd else "")


def png_address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def encodable(text: str) -> str:
    """UTF-8 cannot hold half of a surrogate pair."""
    return text.encode(errors="backslashreplace").decode()


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with one row of text headings, and its row labels as columns. Row numbers are dropped."""
    index = frame.index
    labels = [] if _is_row_numbers(frame) else list(enumerate(index.names))
    # `groupby("a").head()` and `set_index(drop=False)` leave a label that repeats a column.
    labels = [(level, name) for level, name in labels if not _repeats_column(frame, level, name)]
    parts = [pd.Series(index.get_level_values(level)) for level, _ in labels]
    table = (
        pd.concat([*parts, frame.reset_index(drop=True)], axis=1) if parts else frame.reset_index(drop=True)
    )
    headings = ["" if name is None else name for _, name in labels] + list(frame.columns)
    return table.set_axis(pd.Index([_heading(label) for label in headings], dtype=object), axis=1)


def shown(
    frame: pd.DataFrame, rows: int | None, columns: int | None
) -> tuple[list[list[str]], list[bool], str]:
    """The headings and rows as text, which columns hold numbers, and a line that says what was left out."""
    table = flat(frame)
    height, width = frame.shape
    labels = table.shape[1] - width
    down = _ends(height, rows)
    across = [*range(labels), *(None if at is None else labels + at for at in _ends(width, columns))]
    part = table.iloc[[at for at in down if at is not None], [at for at in across if at is not None]]
    lines = [list(part.columns), *([_shown_text(value) for value in row] for row in rows_of(part))]
    numeric = [dtype.kind in "iuf" for dtype in part.dtypes]
    said = [] if height else ["No rows"]
    if None in across:
        for line in lines:
            line.insert(across.index(None), GAP)
        numeric.insert(across.index(None), False)
        said.append(f"{columns:,} of {width:,} columns shown")
    if None in down:
        lines.insert(down.index(None) + 1, [GAP] * len(across))
        said.insert(0, f"{len(part):,} of {height:,} rows shown")
    return lines, numeric, "; ".join(said)


def rows_of(table: pd.DataFrame) -> Iterable[tuple[Any, ...]]:
    """Rows of plain Python values, with None for every kind of gap."""
    return zip(*(map(_plain, column.array) for _, column in table.items()), strict=True)


def text_of(value: Any) -> str:
    if isinstance(value, dt.datetime) and value.tzinfo is None:
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, float):
        return np.format_float_positional(value, trim="-")
    return "" if value is None else str(value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, np.timedelta64):
        value = pd.Timedelta(value)
    elif isinstance(value, np.float32 | np.float16):
        value = float(str(value))  # Widened directly, 0.1 would become 0.10000000149.
    elif isinstance(value, np.generic):
        value = value.item()
    is_gap = value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value)
    return None if is_gap else value


def _shown_text(value: Any) -> str:
    if isinstance(value, float) and not value.is_integer():
        digits = _SHOWN_DIGITS if abs(value) < 1 else _FLOAT_DIGITS
        value = float(f"{value:.{digits}g}")
        value = round(value, _SHOWN_DIGITS) if abs(value) >= 1 else value
    return text_of(value)


def _heading(label: Any) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " / ".join(filter(None, (text_of(_plain(part)) for part in parts)))


def _is_row_numbers(frame: pd.DataFrame) -> bool:
    index = frame.index
    if index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu":
        return False
    if index.equals(pd.RangeIndex(len(index))):
        return True
    # Whole numbers can be labels too: years, or the keys of a Series that was made from a dict.
    return list(frame.columns) != ["value"] and not _YEARS[0] <= index.min() <= index.max() <= _YEARS[1]


def _repeats_column(frame: pd.DataFrame, level: int, name: Any) -> bool:
    same = [column for label, column in frame.items() if label == name]
    return any(frame.index.get_level_values(level).equals(pd.Index(column)) for column in same)


def _ends(count: int, most: int | None) -> Sequence[int | None]:
    """The first and last places, with None where the rest would be."""
    if not most or count <= most:
        return list(range(count))
    return [*range(most - most // 2), None, *range(count - most // 2, count)]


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
