"""Writes values as the model reads them: compact, in plain digits, and honest about what is left out."""

from __future__ import annotations

import io
import math
from collections.abc import Collection, Iterable, MappingView
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from threadframe._display.number_format import NO_EXPONENT_RANGE
from threadframe._sandbox.codec.encoding import named_fields
from threadframe._text import format_count

MAX_ROWS = 60
MAX_ITEMS = 200
MAX_CHARS = 8_000
MAX_FIELD_CHARS = 400
MAX_SUMMARY_CHARS = 100
MIN_ROWS = 5
MAX_DEPTH = 5
# A double holds 15 digits for certain; beyond them lies noise such as 0.30000000000000004.
FLOAT_DIGITS = 15

_BRACKETS: dict[type, str] = {tuple: "()", set: "{}", frozenset: "{}"}
_COLLECTIONS = (dict, list, *_BRACKETS, MappingView, np.ndarray, pd.Index, pd.api.extensions.ExtensionArray)


class CappedStdout(io.TextIOBase):
    """Standard output for a cell. It keeps the start, and counts the rest."""

    def __init__(self) -> None:
        self._kept: list[str] = []
        self._chars = 0

    def write(self, text: str) -> int:
        if self._chars < 2 * MAX_CHARS:
            self._kept.append(text[: 2 * MAX_CHARS])
        self._chars += len(text)
        return len(text)

    def text(self) -> str:
        return clip("".join(self._kept), 2 * MAX_CHARS, self._chars).rstrip()


def clip(text: str, max_chars: int, true_chars: int = 0) -> str:
    """The start of a text that is too long, under a line that says so. `true_chars` is its uncut length."""
    true_chars = max(true_chars, len(text))
    if true_chars <= max_chars:
        return text
    # Never inside a number, which would then read as a smaller one.
    kept = text[:max_chars]
    lines = kept.rpartition("\n")[0]
    kept = lines if len(lines) > max_chars // 2 else kept.rstrip("0123456789.,")
    return f"[{true_chars:,} characters; only the first {len(kept):,} are shown]\n{kept}"


def show(value: Any, tables: Collection[pd.DataFrame] = ()) -> str:
    """A value as the model is shown it. `tables` are the sources, whose row numbers are left out."""
    if isinstance(value, pd.Series):
        value = value.to_frame("value" if value.name is None else value.name)
    if isinstance(value, pd.DataFrame):
        return _show_table(value, tables)
    if isinstance(value, dict | list | tuple):
        items = list(islice(value.items() if isinstance(value, dict) else enumerate(value), MAX_ITEMS))
        if len(value) <= MAX_ITEMS and any(isinstance(item, pd.DataFrame | pd.Series) for _, item in items):
            label = "{}:\n" if isinstance(value, dict) else ""
            return clip("\n\n".join(label.format(key) + show(item, tables) for key, item in items), MAX_CHARS)
    return clip(_inline(value, quoted=False), MAX_CHARS)


def summarise(value: Any) -> str:
    """One short line on a variable's type and content."""
    kind = type(value).__name__
    if isinstance(value, pd.DataFrame):
        text = f"DataFrame, {format_count(len(value), 'row')}: {', '.join(map(_label, value.columns[:40]))}"
    elif isinstance(value, pd.Series):
        by = ", ".join(str(name) for name in value.index.names if name is not None)
        text = f"Series, {format_count(len(value), 'row')}"
        if value.name is not None:
            text += f": {value.name}"
        if by:
            text += f" by {by}"
    elif callable(value) or kind == "module":
        text = f"{'class' if isinstance(value, type) else kind} {getattr(value, '__name__', '')}"
    elif isinstance(value, dict) and any(
        isinstance(item, pd.DataFrame | pd.Series) for item in value.values()
    ):
        text = f"{kind} of tables: {', '.join(map(_inline, islice(value, 40)))}"
    elif _is_collection(value):
        text = f"{kind}, {format_count(len(value), 'item')}"
        if 0 < len(value) <= MIN_ROWS:
            text += f": {_inline(value)}"
    elif pd.api.types.is_scalar(value):
        text = f"{type(value.item()).__name__ if isinstance(value, np.generic) else kind} {_inline(value)}"
    else:
        text = kind
    return _shorten(" ".join(text[: 2 * MAX_SUMMARY_CHARS].split()), MAX_SUMMARY_CHARS)


def number(value: Any) -> str:
    """A float in plain digits, unless it is very large or very small."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if abs(value) < 1e12 and isinstance(value, float):
        value = float(f"{value:.{FLOAT_DIGITS}g}")
    if value and not NO_EXPONENT_RANGE[0] <= abs(value) < NO_EXPONENT_RANGE[1]:
        return np.format_float_scientific(value, trim="-")
    return np.format_float_positional(value, trim="0")


def _is_collection(value: Any) -> bool:
    return isinstance(value, _COLLECTIONS) and getattr(value, "ndim", 1) > 0


def _inline(value: Any, quoted: bool = True, depth: int = 0) -> str:
    if isinstance(value, str):
        return repr(str(value)) if quoted or not value else str(value)
    if isinstance(value, float | np.floating):
        return number(value)
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if isinstance(value, pd.Timestamp) and value.tz is None:
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, np.ndarray) and not value.ndim:
        return _inline(value[()], quoted)
    if isinstance(value, pd.Series | pd.DataFrame):
        return show(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = named_fields(value)
    if not _is_collection(value):
        return str(value)
    if depth > MAX_DEPTH:
        return "..."
    return _inline_collection(value, depth)


def _inline_collection(value: Any, depth: int) -> str:
    shown = []
    chars = 0
    for item in islice(value, MAX_ITEMS):
        text = _inline(item, depth=depth + 1)
        if isinstance(value, dict):
            text += f": {_inline(value[item], depth=depth + 1)}"
        shown.append(text)
        chars += len(text) + 2
        if chars > MAX_CHARS - MAX_FIELD_CHARS:
            shown = shown[:-1] or shown
            break
    brackets = "{}" if isinstance(value, dict) else _BRACKETS.get(type(value), "[]")
    text = brackets[0] + ", ".join(shown) + brackets[1]
    if len(shown) >= len(value):
        return text
    separator = " " if depth else "\n"
    return f"[{len(value):,} items; only the first {len(shown)} are shown]{separator}{text}"


def _show_table(frame: pd.DataFrame, tables: Collection[pd.DataFrame]) -> str:
    height, width = frame.shape
    head = frame.iloc[:MAX_ROWS, :MAX_ITEMS] if height > MAX_ROWS or width > MAX_ITEMS else frame
    columns: list[tuple[Any, Any]] = list(head.items())
    levels = 0 if _has_mere_row_numbers(head, tables) else head.index.nlevels
    labels = [list(row) if isinstance(head.index, pd.MultiIndex) else [row] for row in head.index]
    names = ["index" if name is None else name for name in head.index.names]
    columns[:0] = [(names[level], [row[level] for row in labels]) for level in range(levels)]
    # One long text is probably what was asked for; in a list of them, each gets a share.
    field_chars = max(MAX_FIELD_CHARS, MAX_CHARS // (2 * max(head.size, 1)))
    fields = [
        [_field(_label(name), field_chars), *(_field(value, field_chars) for value in _values(values))]
        for name, values in columns
    ]
    # Rows give way first, but a few must fit, so a very wide table loses columns too.
    column_chars = [sum(len(text) + 3 for text in column[: MIN_ROWS + 1]) for column in fields]
    fields = fields[: max(levels + 1, _count_fitting(column_chars))]
    lines = [" | ".join(row) for row in zip(*fields, strict=True)]
    lines = lines[: max(2, _count_fitting([len(line) + 1 for line in lines]))]
    shown_rows = len(lines) - 1
    shown_columns = len(fields) - levels
    left_out = []
    if 0 <= shown_rows < height:
        left_out.append(f"only the first {shown_rows} rows are shown, {height - shown_rows:,} are left out")
    if shown_columns < width:
        hidden = _shorten(", ".join(map(_label, frame.columns[shown_columns:])), MAX_FIELD_CHARS)
        left_out.append(f"{format_count(width - shown_columns, 'column')} left out: {hidden}")
    if left_out or frame.empty:
        shape = f"{format_count(height, 'row')} x {format_count(width, 'column')}"
        lines.insert(0, f"[{'; '.join([shape, *left_out])}]")
    return "\n".join(lines)


def _count_fitting(sizes: list[int]) -> int:
    """How many of the first items fit in MAX_CHARS together."""
    return int(np.count_nonzero(np.cumsum(sizes) <= MAX_CHARS))


def _values(column: Any) -> Any:
    # As a Python float, the float32 3.8 would read 3.799999952316284.
    return column.to_numpy() if getattr(column, "dtype", None) == np.float32 else column


def has_row_numbers_of(column: pd.Series, variables: Iterable[Any], tables: Collection[pd.DataFrame]) -> bool:
    """Whether a column was computed from rows picked out of a table, as `low.reorder - low.qty` is."""
    frames = (frame for frame in variables if isinstance(frame, pd.DataFrame))
    return column.index.name is None and any(
        frame.index.equals(column.index) and _has_mere_row_numbers(frame.head(MAX_ROWS), tables)
        for frame in frames
    )


def _has_mere_row_numbers(head: pd.DataFrame, tables: Collection[pd.DataFrame]) -> bool:
    """Whether the index is mere row numbers, which a model would mistake for data."""
    index = head.index
    if index.name is not None or index.dtype.kind != "i":
        return len(index) == 0 and not any(index.names)
    rows = index.tolist()
    if rows == list(range(len(rows))):
        return True
    for table in tables:
        if isinstance(table.index, pd.RangeIndex) and min(rows) >= 0 and max(rows) < len(table):
            for name, column in head.items():
                source = table.get(name) if isinstance(name, str) else None
                if isinstance(source, pd.Series) and source.array.take(rows).equals(column.array):
                    return True
    return False


def _label(label: Any) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(_inline(part, quoted=False) for part in parts if not (isinstance(part, str) and not part))


def _field(value: Any, max_chars: int) -> str:
    text = _inline(value, quoted=False)
    if "|" in text or "\n" in text or "\r" in text or text != text.strip():
        text = repr(text)
    return text if len(text) <= max_chars else f"{_shorten(text, max_chars)} [{len(text):,} characters]"


def _shorten(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else text[: max_chars - 1].rstrip("0123456789.,") + "…"
