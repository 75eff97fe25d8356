"""Converts an engine's result to a DataFrame, with the types that a loaded table would have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from threadframe._notices import queries
from threadframe._notices.notice import Notice
from threadframe._readers.formats.databases import arrow_to_series
from threadframe._readers.names import unique_labels
from threadframe._readers.values.numbers import MAX_EXACT_DIGITS


def arrow_to_frame(table: pa.Table, labels: Sequence[str] = ()) -> tuple[pd.DataFrame, list[Notice]]:
    """Converts a result to a frame, with a notice if some numbers were too long for floats.

    `labels` replace the result's own names, if there is one for each column.
    """
    names = unique_labels(labels if len(labels) == table.num_columns else table.column_names)
    columns = {}
    exact = []
    for name, column in zip(names, table.columns, strict=True):
        if _needs_decimal(column):
            exact.append(name)
            columns[name] = column.to_pandas()
        else:
            columns[name] = _to_series(column)
    frame = pd.DataFrame(columns)
    if not exact:
        return frame, []
    only_column = exact[0] if len(exact) == 1 else ""
    return frame, [queries.KEPT_AS_DECIMAL(column=only_column, columns=tuple(exact), digits=MAX_EXACT_DIGITS)]


def _needs_decimal(column: pa.ChunkedArray) -> bool:
    """Tells whether a column has a number that neither a float nor a 64-bit integer holds exactly."""
    arrow_type = column.type
    if not pa.types.is_decimal(arrow_type) or arrow_type.precision <= MAX_EXACT_DIGITS:
        return False
    if arrow_type.scale <= 0:
        return any(abs(end or 0) >= 2**63 for end in pc.min_max(column).as_py().values())
    digits = pc.replace_substring_regex(column.cast(pa.string()), r"E.*|\D", "")
    return (pc.max(pc.utf8_length(pc.utf8_trim(digits, "0"))).as_py() or 0) > MAX_EXACT_DIGITS


def _to_series(column: pa.ChunkedArray) -> Any:
    if pa.types.is_interval(column.type):
        spans = column.to_pylist()
        if not any(span and span.months for span in spans):
            times = [span and pd.Timedelta(days=span.days, nanoseconds=span.nanoseconds) for span in spans]
            return pd.Series(times, dtype="timedelta64[ns]")
        return pd.Series([span and f"{span.months} months {span.days} days" for span in spans])
    if pa.types.is_nested(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    return arrow_to_series(column)
