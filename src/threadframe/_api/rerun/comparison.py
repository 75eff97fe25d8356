"""Compares a cell's stored result with the one from running it again."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from pandas import DataFrame

from threadframe._display.table_text import flatten_table, has_row_numbers, iter_plain_rows
from threadframe._sandbox.cell_records import Variable
from threadframe._sandbox.codec.results import result_frame, result_tables

# Adding the same fractions in another order moves only the last digits.
_RELATIVE_TOLERANCE = 1e-13
_MAX_SEARCHED_BYTES = 2_000_000
_MAX_SEARCHED_ROWS = 500


def is_same_table(before: DataFrame | None, after: DataFrame | None) -> bool:
    """Whether two tables have the same labels and values in the same order.

    Row numbers and storage types do not count.
    """
    if before is None or after is None:
        return before is after
    old, new = _flatten(before), _flatten(after)
    if old.shape != new.shape or list(old.columns) != list(new.columns):
        return False
    return old.equals(new) or all(map(_is_same_value, iter_plain_rows(old), iter_plain_rows(new)))


def flat_tables(result: Variable | None) -> list[DataFrame]:
    """Returns a result's tables with their row labels as columns. One too long to copy from gives none."""
    if result is None or not result.data or len(result.data) > _MAX_SEARCHED_BYTES:
        return []
    tables: list[DataFrame | None] = [table for _, table in result_tables(result)]
    tables = tables or [result_frame(result)]
    return [_flatten(table.head(_MAX_SEARCHED_ROWS)) for table in tables if table is not None]


def _flatten(table: DataFrame) -> DataFrame:
    return flatten_table(table.reset_index(drop=True) if has_row_numbers(table, likely=True) else table)


def _is_same_value(old: Any, new: Any) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=_RELATIVE_TOLERANCE) or (math.isnan(old) and math.isnan(new))
    if isinstance(old, tuple | list) and isinstance(new, tuple | list):
        return len(old) == len(new) and all(map(_is_same_value, old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return _is_same_value(list(old.items()), list(new.items()))
    # A tuple or dict that a cell gives may hold whole tables and arrays.
    if isinstance(old, DataFrame) and isinstance(new, DataFrame):
        return is_same_table(old, new)
    if isinstance(old, np.ndarray) and isinstance(new, np.ndarray):
        return _is_same_value(old.tolist(), new.tolist())
    if hasattr(old, "equals"):
        return bool(old.equals(new))
    try:
        return old is new or bool(old == new)
    except (TypeError, ValueError):
        return False
