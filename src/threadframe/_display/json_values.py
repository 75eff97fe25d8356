"""Tables and their values as strict JSON, which has no NaN, no infinity and no half of a surrogate pair."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from pandas import DataFrame

from threadframe._display.table_text import flatten_table, format_exact, iter_plain_rows
from threadframe._records import TRUNCATED_KEY
from threadframe._text import escape_surrogates


def table_json(frame: DataFrame | None) -> dict[str, Any] | None:
    """Returns a whole table as its columns, types and rows."""
    if frame is None:
        return None
    table = flatten_table(frame)
    written = {
        "columns": to_strict_json(list(table.columns)),
        "types": [str(dtype) for dtype in table.dtypes],
        "rows": [to_strict_json(row) for row in iter_plain_rows(table)],
    }
    if TRUNCATED_KEY in frame.attrs:
        written[TRUNCATED_KEY] = frame.attrs[TRUNCATED_KEY]
    return written


def to_strict_json(value: Any) -> Any:
    """Converts any value to a JSON value. NaN becomes null, and what JSON has no type for becomes text."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else format_exact(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple):
        return [to_strict_json(item) for item in value]
    if isinstance(value, dict):
        return {escape_surrogates(format_exact(key)): to_strict_json(item) for key, item in value.items()}
    return escape_surrogates(format_exact(value))
