"""Flattens a table into rows of plain values, and writes those values as text."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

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
from threadframe._notices import interface
from threadframe._notices.notice import Language, Notice

GAP = "…"
_SAMPLED_ROWS = 1_000
_SHOWN_DIGITS = 6
_FLOAT_DIGITS = 15


class FormattedTable(NamedTuple):
    """A table as text."""

    lines: list[list[str]]
    """The headings, and then each row."""
    numeric: list[bool]
    """Whether each column holds numbers."""
    remarks: list[Notice]
    """What was left out, or that there are no rows."""

    def remark_line(self, language: Language) -> str:
        return "; ".join(remark.text(language) for remark in self.remarks)


def flatten_table(frame: pd.DataFrame) -> pd.DataFrame:
    """Returns the table with one row of text headings, and its row labels as columns.

    Row numbers are dropped.
    """
    index = frame.index
    labels = [] if has_row_numbers(frame) else list(enumerate(index.names))
    # `groupby("a").head()` and `set_index(drop=False)` leave a label that repeats a column.
    labels = [(level, name) for level, name in labels if not _repeats_column(frame, level, name)]
    table = frame.reset_index(drop=True)
    if labels:
        label_columns = [pd.Series(index.get_level_values(level)) for level, _ in labels]
        table = pd.concat([*label_columns, table], axis=1)
    headings = ["" if name is None else name for _, name in labels] + list(frame.columns)
    return table.set_axis(pd.Index([column_heading(label) for label in headings], dtype=object), axis=1)


def format_table(
    frame: pd.DataFrame, rows: int | None, columns: int | None, *, rounded: bool = False
) -> FormattedTable:
    """Writes a table as text. Beyond this many rows or columns, the middle ones are left out."""
    table = flatten_table(frame)
    height, width = frame.shape
    label_count = table.shape[1] - width
    first_rows, last_rows = _ends(range(height), rows)
    first_columns, last_columns = _ends(range(label_count, label_count + width), columns)
    part = table.iloc[[*first_rows, *last_rows], [*range(label_count), *first_columns, *last_columns]]
    write = format_rounded if rounded else format_for_display
    formats = column_number_formats(part, label_count)
    lines = [list(part.columns)]
    lines += [list(map(write, row, formats)) for row in iter_plain_rows(part)]
    numeric = [dtype.kind in "iuf" for dtype in part.dtypes]
    remarks = []
    if not height:
        remarks.append(interface.NO_ROWS())
    if len(part) < height:
        lines.insert(len(first_rows) + 1, [GAP] * len(numeric))
        remarks.append(interface.ROWS_SHOWN(count=len(part), total=height))
    if columns and columns < width:
        gap_index = label_count + len(first_columns)
        for line in lines:
            line.insert(gap_index, GAP)
        numeric.insert(gap_index, False)
        remarks.append(interface.COLUMNS_SHOWN(count=columns, total=width))
    return FormattedTable(lines, numeric, remarks)


def multiline_text(frame: pd.DataFrame) -> str:
    """Returns the text of a table that is one value of several lines, such as a regression's summary.

    For any other table it returns a blank.
    """
    value = frame.iloc[0, 0] if frame.shape == (1, 1) else None
    return value if isinstance(value, str) and "\n" in value.strip() else ""


def is_single_value(frame: pd.DataFrame) -> bool:
    """Whether the table is one value that fits on a line."""
    return frame.shape == (1, 1) and not multiline_text(frame)


def column_number_formats(table: pd.DataFrame, labels: int) -> list[NumberFormat]:
    """Chooses a format for each column of a flat table, whose first `labels` columns label its rows."""
    sample = table.iloc[:: max(1, len(table) // _SAMPLED_ROWS)]
    return [
        NumberFormat.of(str(label), map(plain_value, column.array), labels_rows=index < labels)
        for index, (label, column) in enumerate(sample.items())
    ]


def format_rounded(value: Any, number_format: NumberFormat) -> str:
    """Writes a plain value as a workbook shows it, with the decimal places of its column."""
    is_finite = is_number(value) and (isinstance(value, int) or math.isfinite(value))
    if is_finite and isinstance(value, int | float | Decimal):
        return number_format.text(value)
    return format_exact(value)


def iter_plain_rows(table: pd.DataFrame) -> Iterable[tuple[Any, ...]]:
    """Iterates over the rows, as plain Python values with None for every kind of gap."""
    return zip(*(map(plain_value, column.array) for _, column in table.items()), strict=True)


def format_exact(value: Any) -> str:
    """Writes a plain value with all its digits and no separators. A gap is blank."""
    if isinstance(value, dt.datetime) and value.tzinfo is None:
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, float):
        plain = not value or NO_EXPONENT_RANGE[0] <= abs(value) < NO_EXPONENT_RANGE[1]
        return np.format_float_positional(value, trim="-") if plain else str(value)
    if type(value) is int:
        # str() refuses a whole number of more than 4,300 digits.
        return str(Decimal(value))
    return "" if value is None else str(value)


def plain_value(value: Any) -> Any:
    """Converts a NumPy value to Python's or pandas' own, and every kind of gap to None."""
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


def format_for_display(value: Any, number_format: NumberFormat) -> str:
    """Writes a plain value as a page shows it: with separators, and at most six decimal digits."""
    if isinstance(value, float) and not value.is_integer():
        digits = _SHOWN_DIGITS if abs(value) < 1 else _FLOAT_DIGITS
        value = float(f"{value:.{digits}g}")
        value = round(value, _SHOWN_DIGITS) if abs(value) >= 1 else value
    return add_thousands_separators(format_exact(value)) if number_format.separators else format_exact(value)


def column_heading(label: Any, write: Callable[[Any], str] = format_exact) -> str:
    """Writes a column's label on one line, however many levels it has."""
    levels = label if isinstance(label, tuple) else (label,)
    texts = [write(plain_value(level)) for level in levels]
    return " / ".join(filter(None, texts))


def has_row_numbers(frame: pd.DataFrame, *, likely: bool = False) -> bool:
    """Whether the index only numbers the rows, surely enough to leave it out, unless `likely` will do."""
    index = frame.index
    if index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu":
        return False
    if index.equals(pd.RangeIndex(len(index))):
        return True
    # Whole numbers can be labels too: years, or the keys of a Series that was made from a dict.
    # And where nothing else could label a row, it is safer to show them.
    only_figures = all(
        dtype.kind in "iuf" and not is_code_label(str(label)) for label, dtype in frame.dtypes.items()
    )
    return (
        (likely or not only_figures)
        and list(frame.columns) != ["value"]
        and not YEAR_RANGE[0] <= index.min() <= index.max() <= YEAR_RANGE[1]
    )


def _repeats_column(frame: pd.DataFrame, level: int, name: Any) -> bool:
    same = [column for label, column in frame.items() if label == name]
    return any(frame.index.get_level_values(level).equals(pd.Index(column)) for column in same)


def _ends(indexes: range, limit: int | None) -> tuple[Sequence[int], Sequence[int]]:
    """Returns the first and the last of the indexes, `limit` in all."""
    if not limit or len(indexes) <= limit:
        return indexes, ()
    last_count = limit // 2
    return indexes[: limit - last_count], indexes[len(indexes) - last_count :]
