"""An engine's result as a DataFrame, with the types that a loaded table would have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from threadframe._notices.notice import Notice
from threadframe._readers.formats.databases import arrow_to_series
from threadframe._readers.names import unique_labels
from threadframe._readers.values.numbers import MAX_EXACT_DIGITS
from threadframe._text import format_names


def arrow_to_frame(table: pa.Table, labels: Sequence[str] = ()) -> tuple[pd.DataFrame, list[Notice]]:
    names = unique_labels(labels if len(labels) == table.num_columns else table.column_names)
    columns = dict(zip(names, table.columns, strict=True))
    exact = [name for name, column in columns.items() if _is_too_long(column)]
    frame = pd.DataFrame(
        {name: c.to_pandas() if name in exact else _series(c) for name, c in columns.items()}
    )
    message = (
        f"{format_names(exact)} has more than {MAX_EXACT_DIGITS} digits, "
        "so it is kept exact, as Decimal. To mix "
        "it with floats, use .astype(float), which rounds it."
    )
    return frame, [Notice("decimal", message)] if exact else []


def _is_too_long(column: pa.ChunkedArray) -> bool:
    kind = column.type
    if not pa.types.is_decimal(kind) or kind.precision <= MAX_EXACT_DIGITS:
        return False
    if kind.scale <= 0:
        return any(abs(end or 0) >= 2**63 for end in pc.min_max(column).as_py().values())
    digits = pc.replace_substring_regex(column.cast(pa.string()), r"E.*|\D", "")
    return (pc.max(pc.utf8_length(pc.utf8_trim(digits, "0"))).as_py() or 0) > MAX_EXACT_DIGITS


def _series(column: pa.ChunkedArray) -> Any:
    if pa.types.is_interval(column.type):
        spans = column.to_pylist()
        if not any(span and span.months for span in spans):
            times = [span and pd.Timedelta(days=span.days, nanoseconds=span.nanoseconds) for span in spans]
            return pd.Series(times, dtype="timedelta64[ns]")
        return pd.Series([span and f"{span.months} months {span.days} days" for span in spans])
    if pa.types.is_nested(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    return arrow_to_series(column)
