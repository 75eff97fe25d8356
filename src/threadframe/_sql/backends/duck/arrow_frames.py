"""A loaded table as Arrow data that means in DuckDB what the frame means in pandas."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_PLAIN = {
    *("string", "bytes", "boolean", "decimal", "date", "time", "datetime", "timedelta"),
    *("integer", "floating", "mixed-integer-float"),
}


def frame_to_arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.table([_array(column) for _, column in frame.items()], names=list(map(str, frame.columns)))


def _array(column: pd.Series[Any]) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = _array(pd.Series(column.cat.categories))
        codes = column.cat.codes.to_numpy()
        return values.take(pa.array(codes, mask=codes < 0))
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    try:
        array = pa.array(column, from_pandas=True)
        # Among objects, Arrow goes by the first: a date would cut the times off those after it.
        if column.dtype == object and not (pa.types.is_nested(array.type) or _is_of_one_kind(column)):
            return _as_text(column)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return _as_text(column)
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_null(kind):
        return _as_text(column)
    if pa.types.is_floating(kind):
        array = array.cast(pa.float64())
        return pc.if_else(missing, None, array) if pc.any(missing := pc.is_nan(array)).as_py() else array
    # DuckDB refuses `price * quantity` if the product outgrows a narrow type.
    return array.cast(pa.int64()) if pa.types.is_integer(kind) and kind.bit_width < 64 else array


def _is_of_one_kind(column: pd.Series[Any]) -> bool:
    values = column.dropna()
    kind = pd.api.types.infer_dtype(values)
    return kind in _PLAIN and (kind != "date" or len(set(map(type, values))) == 1)


def _as_text(column: pd.Series[Any]) -> Any:
    texts = [
        None if missing else str(value).encode("utf-8", "backslashreplace")
        for value, missing in zip(column, column.isna(), strict=True)
    ]
    return pa.array(texts, pa.large_string())
