"""Converts a loaded table to Arrow data that means in DuckDB what the frame means in pandas."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_UNIFORM_TYPES = {
    "string",
    "bytes",
    "boolean",
    "decimal",
    "date",
    "time",
    "datetime",
    "timedelta",
    "integer",
    "floating",
    "mixed-integer-float",
}


def frame_to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Converts a frame to Arrow. A column of mixed types, or of one that Arrow lacks, becomes text."""
    return pa.table(
        [_column_to_arrow(column) for _, column in frame.items()], names=list(map(str, frame.columns))
    )


def _column_to_arrow(column: pd.Series[Any]) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = _column_to_arrow(pd.Series(column.cat.categories))
        codes = column.cat.codes.to_numpy()
        return values.take(pa.array(codes, mask=codes < 0))
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    try:
        array = pa.array(column, from_pandas=True)
        # Among objects, Arrow goes by the first: a date would cut the times off those after it.
        if column.dtype == object and not (pa.types.is_nested(array.type) or _has_one_type(column)):
            return _as_text(column)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return _as_text(column)
    arrow_type = array.type
    if isinstance(arrow_type, pa.BaseExtensionType) or pa.types.is_null(arrow_type):
        return _as_text(column)
    if pa.types.is_floating(arrow_type):
        array = array.cast(pa.float64())
        is_nan = pc.is_nan(array)
        return pc.if_else(is_nan, None, array) if pc.any(is_nan).as_py() else array
    # DuckDB refuses `price * quantity` if the product outgrows a narrow type.
    return array.cast(pa.int64()) if pa.types.is_integer(arrow_type) and arrow_type.bit_width < 64 else array


def _has_one_type(column: pd.Series[Any]) -> bool:
    values = column.dropna()
    inferred = pd.api.types.infer_dtype(values)
    return inferred in _UNIFORM_TYPES and (inferred != "date" or len(set(map(type, values))) == 1)


def _as_text(column: pd.Series[Any]) -> Any:
    texts = [
        None if missing else str(value).encode("utf-8", "backslashreplace")
        for value, missing in zip(column, column.isna(), strict=True)
    ]
    return pa.array(texts, pa.large_string())
