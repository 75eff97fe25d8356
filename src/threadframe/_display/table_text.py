"""A table as flat rows of plain values, and as the text that a page shows."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from threadframe._display.number_format import (
    NO_EXPONENT_RANGE,
    YEAR_RANGE,
    NumberFormat,
    add_thousands_separators,
    is_number,
)
from threadframe._language.column_labels import is_code_label

GAP = "…"
_ROWS_STYLED = 1_000
_SHOWN_DIGITS = 6
_FLOAT_DIGITS = 15


def flatten_table(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with one row of text headings, and its row labels as columns. Row numbers are dropped."""
    index = frame.index
    labels = [] if has_row_numbers(frame) else list(enumerate(index.names))
    # `groupby("a").head()` and `set_index(drop=False)` leave a label that repeats a column.
    labels = [(level, name) for level, name in labels if not _repeats_column(frame, level, name)]
    parts = [pd.Series(index.get_level_values(level)) for level, _ in labels]
    table = (
        pd.concat([*parts, frame.reset_index(drop=True)], axis=1) if parts else frame.reset_index(drop=True)
    )
    headings = ["" if name is None else name for _, name in labels] + list(frame.columns)
    return table.set_axis(pd.Index([column_heading(label) for label in headings], dtype=object), axis=1)


def format_table(
    frame: pd.DataFrame, rows: int | None, columns: int | None, *, rounded: bool = False
) -> tuple[list[list[str]], list[bool], str]:
    """The headings and rows as text, which columns hold numbers, and a line that says what was left out."""
    table = flatten_table(frame)
    height, width = frame.shape
    labels = table.shape[1] - width
    down = _ends(height, rows)
    across = [*range(labels), *(None if at is None else labels + at for at in _ends(width, columns))]
    part = table.iloc[[at for at in down if at is not None], [at for at in across if at is not None]]
    write, looks = format_rounded if rounded else format_for_display, column_number_formats(part, labels)
    lines = [list(part.columns), *(list(map(write, row, looks)) for row in iter_plain_rows(part))]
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


def multiline_text(frame: pd.DataFrame) -> str:
    """The text, if the table is only one of several lines, such as a regression's summary."""
    value = frame.iloc[0, 0] if frame.shape == (1, 1) else None
    return value if isinstance(value, str) and "\n" in value.strip() else ""


def is_single_value(frame: pd.DataFrame) -> bool:
    return frame.shape == (1, 1) and not multiline_text(frame)


def column_number_formats(table: pd.DataFrame, labels: int) -> list[NumberFormat]:
    """For each column of a flat table, of which the first `labels` label its rows."""
    spread = table.iloc[:: max(1, len(table) // _ROWS_STYLED)]
    return [
        NumberFormat.of(str(label), map(_plain, column.array), labels_rows=place < labels)
        for place, (label, column) in enumerate(spread.items())
    ]


def format_rounded(value: Any, style: NumberFormat) -> str:
    """As a workbook shows it."""
    finite = is_number(value) and (isinstance(value, int) or math.isfinite(value))
    return style.text(value) if finite and isinstance(value, int | float | Decimal) else format_exact(value)


def iter_plain_rows(table: pd.DataFrame) -> Iterable[tuple[Any, ...]]:
    """Rows of plain Python values, with None for every kind of gap."""
    return zip(*(map(_plain, column.array) for _, column in table.items()), strict=True)


def format_exact(value: Any) -> str:
    if isinstance(value, dt.datetime) and value.tzinfo is None:
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, float):
        plain = not value or NO_EXPONENT_RANGE[0] <= abs(value) < NO_EXPONENT_RANGE[1]
        return np.format_float_positional(value, trim="-") if plain else str(value)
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


def format_for_display(value: Any, style: NumberFormat) -> str:
    if isinstance(value, float) and not value.is_integer():
        digits = _SHOWN_DIGITS if abs(value) < 1 else _FLOAT_DIGITS
        value = float(f"{value:.{digits}g}")
        value = round(value, _SHOWN_DIGITS) if abs(value) >= 1 else value
    return add_thousands_separators(format_exact(value)) if style.separators else format_exact(value)


def column_heading(label: Any) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " / ".join(filter(None, (format_exact(_plain(part)) for part in parts)))


def has_row_numbers(frame: pd.DataFrame, *, likely: bool = False) -> bool:
    """Surely enough to leave them out, unless `likely` will do."""
    index = frame.index
    if index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu":
        return False
    if index.equals(pd.RangeIndex(len(index))):
        return True
    # Whole numbers can be labels too: years, or the keys of a Series that was made from a dict.
    # And where nothing else could label a row, it is safer to show them.
    only_figures = all(
        kind.kind in "iuf" and not is_code_label(str(label)) for label, kind in frame.dtypes.items()
    )
    return (
        (likely or not only_figures)
        and list(frame.columns) != ["value"]
        and not YEAR_RANGE[0] <= index.min() <= index.max() <= YEAR_RANGE[1]
    )


def _repeats_column(frame: pd.DataFrame, level: int, name: Any) -> bool:
    same = [column for label, column in frame.items() if label == name]
    return any(frame.index.get_level_values(level).equals(pd.Index(column)) for column in same)


def _ends(count: int, most: int | None) -> Sequence[int | None]:
    """The first and last places, with None where the rest would be."""
    if not most or count <= most:
        return list(range(count))
    return [*range(most - most // 2), None, *range(count - most // 2, count)]
