"""Draws a DataFrame on the terminal."""

from __future__ import annotations

import math
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from threadframe._display.number_format import add_thousands_separators, is_number, needs_thousands_separators
from threadframe._display.table_text import column_heading, format_exact, multiline_text, plain_value
from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._frontends.terminal.text_grid import (
    GridColumn,
    draw_grid,
    fits_in_pane,
    pad_label,
    show_remarks,
)
from threadframe._notices import interface
from threadframe._notices.notice import Notice

SHOWN_ROWS = 20
_MISSING = "–"
_RECORD_FIELDS = 40
# A fraction with more digits than this came from a division, not from a file.
_EXACT_DIGITS = 12
_ROUNDED_DIGITS = 4
_PLAIN_MAGNITUDES = range(-9, 18)


def show_frame(pane: Pane, frame: pd.DataFrame, rows: int = SHOWN_ROWS, *, name: str = "") -> None:
    """Prints a table's first rows. Given the table's `name`, it says how to see what is left out."""
    if text := multiline_text(frame):
        pane.line(text)
        return
    top = frame.iloc[:rows]
    # No more columns than this can fit, so the rest need only their names.
    columns, remarks = _grid_columns(top, frame, max(pane.width // 2, _RECORD_FIELDS))
    if not len(frame):
        remarks.append(interface.EMPTY_TABLE())
    elif frame.empty:
        remarks.append(interface.NO_COLUMNS(count=len(frame)))
    hidden_rows = len(frame) - len(top)
    if hidden_rows:
        remarks.append(interface.ROWS_NOT_SHOWN(total=len(frame), count=hidden_rows))
    is_too_wide = not fits_in_pane(pane, columns)
    if name and (hidden_rows or (len(frame) > 1 and is_too_wide)):
        remarks.append(interface.HOW_TO_SHOW_ALL(name=name))
    if len(frame) == 1 and is_too_wide:
        _show_record(pane, columns, remarks)
    else:
        draw_grid(pane, columns, remarks)


def show_page(pane: Pane, frame: pd.DataFrame, first: int, rows: int) -> None:
    """Prints every column of some rows. Those that do not fit go on below, beside the first column again."""
    page = frame.iloc[first : first + rows]
    if page.empty or multiline_text(frame):
        show_frame(pane, frame)
        return
    columns, remarks = _grid_columns(page, frame, frame.shape[1])
    groups = [[columns[0]]]
    for column in columns[1:]:
        if len(groups[-1]) > 1 and not fits_in_pane(pane, [*groups[-1], column]):
            groups.append([columns[0]])
        groups[-1].append(column)
    for group in groups[:-1]:
        draw_grid(pane, group)
        pane.line()
    row_range = interface.ROW_RANGE(first=first + 1, last=first + len(page), total=len(frame))
    draw_grid(pane, groups[-1], [row_range, *remarks])


def single_value_text(frame: pd.DataFrame) -> str:
    """Writes the value of a table that has only one."""
    return _grid_column(_heading(frame.columns[0]), [frame.iloc[0, 0]]).cells[0]


def cell_text(value: Any) -> str:
    """Writes a value as `format_exact` does, except that a gap shows and a long fraction is rounded."""
    if _is_missing(value):
        return _MISSING
    value = plain_value(value)
    return _float_text(value) if isinstance(value, float) else format_exact(value)


def _grid_columns(
    part: pd.DataFrame, frame: pd.DataFrame, max_filled: int
) -> tuple[list[GridColumn], list[Notice]]:
    """Returns the columns for some rows of `frame`, and any remark. Only `max_filled` get their cells."""
    columns = _index_columns(part, frame)
    is_rounded = False
    for index, label in enumerate(part.columns):
        values = list(part.iloc[:, index].array) if index < max_filled else []
        columns.append(_grid_column(_heading(label), values))
        is_rounded = is_rounded or any(map(_is_rounded, values))
    return columns, [interface.DECIMALS_ROUNDED()] if is_rounded else []


def _show_record(pane: Pane, columns: list[GridColumn], remarks: list[Notice]) -> None:
    """Prints one wide row down the page, where it reads better."""
    shown = columns[:_RECORD_FIELDS]
    names = [escape_line(column.header) for column in shown]
    width = min(max(map(cell_len, names)), pane.width // 2)
    for name, column in zip(names, shown, strict=True):
        pane.say(escape_line(column.cells[0]), lead=pad_label(name, width))
    if len(columns) > len(shown):
        remarks = [*remarks, interface.COLUMNS_NOT_SHOWN(count=len(columns) - len(shown))]
    show_remarks(pane, remarks)


def _index_columns(part: pd.DataFrame, frame: pd.DataFrame) -> list[GridColumn]:
    index = part.index
    if index.nlevels == 1 and index.name is None and pd.api.types.is_integer_dtype(index):
        if len(frame) == 1 or frame.index.equals(pd.RangeIndex(len(frame))):
            return []
        # Most likely the rows' positions before a filter, but they may be years, so they stay.
        return [GridColumn("", [cell_text(label) for label in index], right=True, style="dim")]
    columns = []
    for level, name in enumerate(index.names):
        heading = "" if name is None else _heading(name)
        columns.append(_grid_column(heading, list(index.get_level_values(level).array), labels_rows=True))
    return columns


def _grid_column(header: str, values: list[Any], *, labels_rows: bool = False) -> GridColumn:
    """Writes one column's values. Numbers are lined up at the decimal point."""
    cells = [cell_text(value) for value in values]
    present = [value for value in values if not _is_missing(value)]
    if not (present and all(map(is_number, present))):
        return GridColumn(header, cells, never_clip=any(isinstance(value, datetime) for value in present))
    if needs_thousands_separators(header, present, labels_rows=labels_rows):
        cells = list(map(add_thousands_separators, cells))
    fractions = [len(cell) - cell.index(".") if "." in cell else 0 for cell in cells]
    aligned = [cell + " " * (max(fractions) - own) for cell, own in zip(cells, fractions, strict=True)]
    return GridColumn(header, aligned, right=True)


def _heading(label: Any) -> str:
    return column_heading(label, cell_text)


def _is_missing(value: Any) -> bool:
    return bool(pd.api.types.is_scalar(value) and pd.isna(value))


def _float_text(value: float | np.floating[Any]) -> str:
    """Writes a float in full, unless it has so many digits that a division must have made them."""
    exact = Decimal(str(value))
    if not exact.is_finite() or exact.adjusted() not in _PLAIN_MAGNITUDES:
        return f"{value:.{_ROUNDED_DIGITS}g}" if abs(exact) < 1 else str(value)
    text = f"{exact:f}"
    if len(exact.as_tuple().digits) > _EXACT_DIGITS:
        text = f"{exact:.{max(_ROUNDED_DIGITS, _ROUNDED_DIGITS - 1 - exact.adjusted())}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _is_rounded(value: Any) -> bool:
    """Whether a value is shown with fewer digits than it has. Noise, as in 0.1 + 0.2, does not count."""
    if not isinstance(value, float | np.floating) or not math.isfinite(value):
        return False
    return not math.isclose(float(_float_text(value)), float(str(value)), rel_tol=1e-15)
