"""Rows of text, as PostgreSQL and MySQL send them, made into an Arrow table.

A column stays text if any of its values has no exact form in Arrow, such as the date `infinity`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from threadframe._sql.engine import QueryLimits

RawRow = Sequence[bytes | None]
ColumnParser = Callable[[pa.ChunkedArray], Any]
"""From a column of bytes to an Arrow array."""

EXACT_DECIMALS = 8
"""A computed number with more decimals is a quotient, whose tail means nothing."""
_BATCH_ROWS = 10_000
_BATCH_BYTES = 1 << 20
_DURATION = re.compile(r"(?:([+-]?\d+) days? ?)?(?:([+-]?)(\d+):(\d\d):([\d.]+))?")


def rows_to_arrow(
    fields: Sequence[tuple[str, ColumnParser]], rows: Iterable[RawRow], bounds: QueryLimits
) -> pa.Table:
    chunks: list[list[pa.Array]] = [[] for _ in fields]
    batch: list[RawRow] = []
    count = size = waiting = 0

    def flush() -> None:
        nonlocal size
        for (_, read), kept, values in zip(fields, chunks, zip(*batch, strict=True), strict=False):
            kept.append(pa.array(values, pa.binary()))
            # Dates and numbers will shrink, but a NUMERIC can have thousands of digits.
            size += kept[-1].nbytes // (1 if read in (text, binary) else 8)
        batch.clear()
        bounds.check(count, size)

    for count, row in enumerate(rows, 1):
        batch.append(row)
        waiting += sum(map(len, filter(None, row)))
        if len(batch) == _BATCH_ROWS or waiting > _BATCH_BYTES or count > bounds.rows:
            flush()
            waiting = 0
    flush()
    columns = [
        _read(read, pa.chunked_array(kept, pa.binary()))
        for (_, read), kept in zip(fields, chunks, strict=True)
    ]
    table = pa.Table.from_arrays(columns, names=[name for name, _ in fields])
    bounds.check(count, table.nbytes)
    return table


def _read(read: ColumnParser, values: pa.ChunkedArray) -> Any:
    try:
        return read(values)
    except (ValueError, OverflowError):
        return text(values)


def binary(values: pa.ChunkedArray) -> Any:
    return values


def text(values: pa.ChunkedArray) -> Any:
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid:
        return values


def as_type(kind: pa.DataType) -> ColumnParser:
    return lambda values: text(values).cast(kind)


def per_value_parser(read: Callable[[bytes], object], kind: pa.DataType) -> ColumnParser:
    return lambda values: pa.array([None if v is None else read(v) for v in values.to_pylist()], kind)


def integers(values: pa.ChunkedArray) -> Any:
    try:
        return text(values).cast(pa.int64())
    except pa.ArrowInvalid:
        return text(values).cast(pa.decimal128(20, 0))


def decimals(*, declared: bool, scale: int = 0) -> ColumnParser:
    def read(values: pa.ChunkedArray) -> Any:
        written = text(values)
        whole = _longest(pc.replace_substring_regex(written, r"^-|\..*", ""))
        tail = max(scale, _longest(pc.replace_substring_regex(written, r"^[^.]*\.?", "")))
        not_finite = pc.any(pc.match_substring_regex(written, "NaN|Inf")).as_py()
        if (tail > EXACT_DECIMALS and not declared) or (not_finite and whole + tail <= 15):
            return written.cast(pa.float64())
        digits = whole + tail
        return written.cast(pa.decimal128(38, tail) if digits <= 38 else pa.decimal256(max(digits, 76), tail))

    return read


def _longest(values: pa.ChunkedArray) -> int:
    return pc.max(pc.binary_length(values)).as_py() or 0


def zoned_timestamps(zone: str) -> ColumnParser:
    def read(values: pa.ChunkedArray) -> Any:
        # Arrow cannot parse an offset with seconds, such as Seoul's in 1900.
        moments = [v and datetime.fromisoformat(v) for v in text(values).to_pylist()]
        try:
            shown: object = ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            shown = next((moment.tzinfo for moment in moments if moment), "UTC")
        return pa.array(moments, pa.timestamp("us", shown))

    return read


def _duration(value: bytes) -> timedelta:
    if not (parts := _DURATION.fullmatch(value.decode())):
        raise ValueError("A month has no fixed length.")
    days, sign, hours, minutes, seconds = parts.groups("0")
    clock = timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
    return timedelta(int(days)) + (-clock if sign == "-" else clock)


floats = as_type(pa.float64())
dates = as_type(pa.date32())
timestamps = as_type(pa.timestamp("us"))
durations = per_value_parser(_duration, pa.duration("us"))
