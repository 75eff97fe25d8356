"""A DataFrame on the terminal."""

from __future__ import annotations

import math
from datetime import datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from threadframe._display.number_format import add_thousands_separators, is_number, needs_thousands_separators
from threadframe._display.table_text import multiline_text
from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._frontends.terminal.text_grid import GridColumn, draw_grid, fits_in_pane
from threadframe._text import format_count

SHOWN_ROWS = 20
_MISSING = "–"
_RECORD_FIELDS = 40
# A fraction with more digits than this came from a division, not from a file.
_EXACT_DIGITS = 12
_ROUNDED_DIGITS = 4
_PLAIN_MAGNITUDES = range(-9, 18)


def show_frame(pane: Pane, frame: pd.DataFrame, rows: int = SHOWN_ROWS, *, name: str = "") -> None:
    """With the table's `name`, it says how to see what is left out."""
    if text := multiline_text(frame):
        pane.line(text)
        return
    top = frame.iloc[:rows]
    # No more columns than this can fit, so the rest need only their names.
    columns, remarks = _columns(top, frame, max(pane.width // 2, _RECORD_FIELDS))
    if frame.empty:
        remarks.append("no rows" if not len(frame) else f"{format_count(len(frame), 'row')}, no columns")
    if len(frame) > len(top):
        remarks.append(f"{format_count(len(frame), 'row')}, {len(frame) - len(top):,} not shown")
    if name and (len(frame) > len(top) or (len(frame) > 1 and not fits_in_pane(pane, columns))):
        remarks.append(f"/show {name} has it all")
    if len(frame) == 1 and not fits_in_pane(pane, columns):
        _show_record(pane, columns, remarks)
    else:
        draw_grid(pane, columns, remarks)


def show_page(pane: Pane, frame: pd.DataFrame, first: int, rows: int) -> None:
    """Every column of some rows. Those that do not fit go on below, beside the first column again."""
    page = frame.iloc[first : first + rows]
    if page.empty or multiline_text(frame):
        show_frame(pane, frame)
        return
    (key, *rest), remarks = _columns(page, frame, frame.shape[1])
    groups = [[key]]
    for column in rest:
        if groups[-1][1:] and not fits_in_pane(pane, [*groups[-1], column]):
            groups.append([key])
        groups[-1].append(column)
    for group in groups:
        last = group is groups[-1]
        draw_grid(
            pane, group, [f"rows {first + 1:,} to {first + len(page):,} of {len(frame):,}", *remarks] * last
        )
        if not last:
            pane.line()


def single_value_text(frame: pd.DataFrame) -> str:
    """Of a table that is a single value."""
    return _column(_label(frame.columns[0]), [frame.iloc[0, 0]]).cells[0]


def _columns(part: pd.DataFrame, frame: pd.DataFrame, most: int) -> tuple[list[GridColumn], list[str]]:
    values = [list(part.iloc[:, place].array) if place < most else [] for place in range(part.shape[1])]
    columns = _index_columns(part, frame)
    columns += [_column(_label(name), cells) for name, cells in zip(part.columns, values, strict=True)]
    return columns, ["long decimals are rounded"] * any(_is_rounded(v) for cells in values for v in cells)


def cell_text(value: Any) -> str:
    if _is_missing(value):
        return _MISSING
    if isinstance(value, float | np.floating):
        return _float_text(value)
    if type(value) is int:
        # str() refuses a whole number of more than 4,300 digits.
        return str(Decimal(value))
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    return str(value)


def _show_record(pane: Pane, columns: list[GridColumn], remarks: list[str]) -> None:
    """One wide row reads better down the page."""
    shown = columns[:_RECORD_FIELDS]
    names = [escape_line(column.header) for column in shown]
    width = min(max(map(cell_len, names)), pane.width // 2)
    for name, column in zip(names, shown, strict=True):
        pane.say(escape_line(column.cells[0]), lead=name + " " * (max(0, width - cell_len(name)) + 2))
    if len(columns) > len(shown):
        remarks = [*remarks, f"{format_count(len(columns) - len(shown), 'column')} not shown"]
    if remarks:
        pane.say(" · ".join(remarks), "dim")


def _index_columns(top: pd.DataFrame, frame: pd.DataFrame) -> list[GridColumn]:
    index = top.index
    if index.nlevels == 1 and index.name is None and pd.api.types.is_integer_dtype(index):
        if len(frame) == 1 or frame.index.equals(pd.RangeIndex(len(frame))):
            return []
        # Most likely the rows' places before a filter, but they may be years, so they stay.
        return [GridColumn("", [cell_text(label) for label in index], right=True, style="dim")]
    return [
        _column(
            "" if name is None else _label(name), list(index.get_level_values(level).array), labels_rows=True
        )
        for level, name in enumerate(index.names)
    ]


def _column(header: str, values: list[Any], *, labels_rows: bool = False) -> GridColumn:
    cells = [cell_text(value) for value in values]
    present = [value for value in values if not _is_missing(value)]
    if not (present and all(map(is_number, present))):
        return GridColumn(header, cells, never_clip=any(isinstance(value, datetime) for value in present))
    if needs_thousands_separators(header, present, labels_rows=labels_rows):
        cells = list(map(add_thousands_separators, cells))
    fractions = [len(cell) - cell.index(".") if "." in cell else 0 for cell in cells]
    aligned = [cell + " " * (max(fractions) - own) for cell, own in zip(cells, fractions, strict=True)]
    return GridColumn(header, aligned, right=True)


def _label(name: Any) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return " / ".join(text for part in parts if (text := cell_text(part)))


def _is_missing(value: Any) -> bool:
    return bool(pd.api.types.is_scalar(value) and pd.isna(value))


def _float_text(value: float | np.floating[Any]) -> str:
    exact = Decimal(str(value))
    if not exact.is_finite() or exact.adjusted() not in _PLAIN_MAGNITUDES:
        return f"{value:.{_ROUNDED_DIGITS}g}" if abs(exact) < 1 else str(value)
    text = f"{exact:f}"
    if len(exact.as_tuple().digits) > _EXACT_DIGITS:
        text = f"{exact:.{max(_ROUNDED_DIGITS, _ROUNDED_DIGITS - 1 - exact.adjusted())}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _is_rounded(value: Any) -> bool:
    """Binary noise, as in 0.1 + 0.2, does not count."""
    if not isinstance(value, float | np.floating) or not math.isfinite(value):
        return False
    return not math.isclose(float(_float_text(value)), float(str(value)), rel_tol=1e-15)
