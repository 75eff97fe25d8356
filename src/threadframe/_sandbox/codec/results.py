"""Reads a cell's stored result as DataFrames, in the host."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from threadframe._display.number_format import NumberFormat, add_thousands_separators
from threadframe._display.table_text import (
    column_heading,
    column_number_formats,
    flatten_table,
    format_exact,
    iter_plain_rows,
)
from threadframe._records import TRUNCATED_KEY
from threadframe._sandbox.cell_records import RESULT_ALLOWANCE_BYTES, Variable
from threadframe._sandbox.codec.decoding import Decoder
from threadframe._sandbox.codec.encoding import Encoder, NoCode

VALUE_COLUMN = "value"
SHOWN_ROWS = 1_000
"""The most rows that a report or an exported conversation shows of a table."""
_MAX_TABLES = 200
_SEQUENCES = (list, tuple, set, frozenset, np.ndarray, pd.Index, pd.api.extensions.ExtensionArray)


def result_frame(variable: Variable) -> pd.DataFrame | None:
    """The whole value as a table, or None if its bytes are damaged. Nothing is unpickled."""
    try:
        stored = Decoder(variable.data)
        value = stored.get()
        if isinstance(value, pd.Series) and stored.get("record"):
            return value.to_frame().T.infer_objects()
        frame = _as_frame(value)
        original_lengths = stored.get("cut")
        if original_lengths and isinstance(value, list):
            frame.attrs[TRUNCATED_KEY] = "only the first rows of its tables are kept"
        elif original_lengths:
            _mark_truncated(frame, original_lengths[0])
        return frame
    except Exception:
        # A cell's process wrote these bytes, so they can be wrong in any way.
        return None


def result_row_count(variable: Variable) -> int:
    """How many rows `result_frame` has."""
    with contextlib.suppress(Exception):
        stored = Decoder(variable.data)
        if not stored.get("record") and (rows := stored.rows()) is not None:
            return rows
    frame = result_frame(variable)
    return 1 if frame is None else len(frame)


def result_tables(variable: Variable) -> list[tuple[str, pd.DataFrame]]:
    """The tables in a dict, tuple or list of them, each under its key, if any. Empty for any other value."""
    try:
        stored = Decoder(variable.data)
        tables = list(_tables_in(stored.get(), "")) if stored.is_collection() else []
        for (_, frame), rows in zip(tables, stored.get("cut") or (), strict=False):
            _mark_truncated(frame, rows)
        return tables
    except Exception:
        return []


def format_labelled_rows(frame: pd.DataFrame) -> tuple[str, ...]:
    """Each row as its labels and values: "name = cup, stock = 8"."""
    rows = (zip(flatten_table(frame).columns, row, strict=True) for row in format_result_rows(frame))
    return tuple(", ".join(f"{label} = {value or 'none'}" for label, value in row) for row in rows)


def format_result_rows(frame: pd.DataFrame) -> tuple[tuple[str, ...], ...]:
    """The values as a person would write them: rounded, with separators, and blank for a gap."""
    table = flatten_table(frame)
    number_formats = column_number_formats(table, table.shape[1] - frame.shape[1])

    def format_value(value: Any, number_format: NumberFormat) -> str:
        if isinstance(value, float) and np.isfinite(value):
            value = round(value, 2) if abs(value) >= 1 else float(f"{value:.3g}")
        return (
            add_thousands_separators(format_exact(value)) if number_format.separators else format_exact(value)
        )

    return tuple(tuple(map(format_value, row, number_formats)) for row in iter_plain_rows(table))


def truncate_stored_result(variable: Variable) -> bytes:
    """What is kept of an evicted result: the first rows of its tables. A short one stays as it is."""
    tables = [frame for _, frame in result_tables(variable)]
    frames = tables
    if not tables and (frame := result_frame(variable)) is not None:
        frames = [frame]
    if len(variable.data) <= RESULT_ALLOWANCE_BYTES and all(len(frame) <= SHOWN_ROWS for frame in frames):
        return variable.data
    cut = list(map(len, frames))
    rows = SHOWN_ROWS if frames else 0
    while rows:
        heads = [frame.iloc[:rows] for frame in frames]
        with contextlib.suppress(Exception):
            data = Encoder(NoCode(), lenient=True, packs=True).encode(heads if tables else heads[0], cut=cut)
            if len(data) <= RESULT_ALLOWANCE_BYTES:
                return data
        rows //= 4
    return b""


def _mark_truncated(frame: pd.DataFrame, whole_rows: int) -> None:
    if whole_rows > len(frame):
        frame.attrs[TRUNCATED_KEY] = f"only the first {len(frame):,} of {whole_rows:,} rows are kept"


def _tables_in(value: Any, title: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """The tables in a value, with their titles. What stands beside them makes one more, which comes first."""
    if isinstance(value, pd.DataFrame | pd.Series):
        yield title, _as_frame(value)
    elif isinstance(value, dict | list | tuple) and len(value) <= _MAX_TABLES:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        found = {key: list(_tables_in(item, _nested_title(title, key, value))) for key, item in items}
        if any(found.values()):
            if rest := {key: value[key] for key, tables in found.items() if not tables}:
                yield title, _as_frame(rest if isinstance(value, dict) else list(rest.values()))
            yield from chain.from_iterable(found.values())


def _nested_title(title: str, key: Any, holder: Any) -> str:
    heading = column_heading(key) if isinstance(holder, dict) else ""
    return " / ".join(filter(None, [title, heading]))


def _as_frame(value: Any) -> pd.DataFrame:
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, pd.Series):
        return value.to_frame(VALUE_COLUMN if value.name is None else value.name)
    if isinstance(value, pd.Index):
        return value.to_frame(index=False) if any(value.names) or value.nlevels > 1 else _one_column(value)
    if isinstance(value, dict):
        return _from_mapping(value)
    if isinstance(value, np.ndarray) and value.ndim != 1:
        return pd.DataFrame(value) if value.ndim == 2 else _one_column(value.ravel())
    if isinstance(value, set | frozenset):
        try:
            return _one_column(sorted(value))
        except TypeError:
            return _one_column(sorted(value, key=str))
    if isinstance(value, list | tuple):
        if value and all(isinstance(item, dict) for item in value):
            return pd.DataFrame(list(value))
        if value and all(isinstance(item, list | tuple) and len(item) == len(value[0]) for item in value):
            return pd.DataFrame(list(value))
        return _one_column(list(value))
    return _one_column(value if isinstance(value, _SEQUENCES) else [value])


def _from_mapping(value: dict[Any, Any]) -> pd.DataFrame:
    items = list(value.values())
    if items and all(isinstance(item, dict | pd.Series) for item in items):
        return pd.DataFrame(value)
    if items and all(isinstance(item, list | np.ndarray) and len(item) == len(items[0]) for item in items):
        return pd.DataFrame({key: list(item) for key, item in value.items()})
    return pd.DataFrame([value]) if value else pd.DataFrame()


def _one_column(values: Any) -> pd.DataFrame:
    if isinstance(values, list):
        # Left to itself, pandas would round a large whole number that stands beside a fraction or a gap.
        column = pd.Series(np.fromiter(values, dtype=object, count=len(values)), dtype=object)
        alike = len(set(map(type, values))) == 1
        return (column.infer_objects() if alike else column).to_frame(VALUE_COLUMN)
    return pd.Series(values).to_frame(VALUE_COLUMN)
