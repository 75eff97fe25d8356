"""Turns rows of text, as PostgreSQL and MySQL send them, into an Arrow table.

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
"""Turns a column of bytes into an Arrow array."""

EXACT_DECIMALS = 8
"""The most decimals that a computed number keeps exactly. One with more is a quotient, and so a float."""
_BATCH_ROWS = 10_000
_BATCH_BYTES = 1 << 20
_DURATION = re.compile(r"(?:([+-]?\d+) days? ?)?(?:([+-]?)(\d+):(\d\d):([\d.]+))?")


def rows_to_arrow(
    fields: Sequence[tuple[str, ColumnParser]], rows: Iterable[RawRow], limits: QueryLimits
) -> pa.Table:
    """Reads rows into a table, and stops once it is over the limits. `fields` are names and parsers."""
    chunks: list[list[pa.Array]] = [[] for _ in fields]
    batch: list[RawRow] = []
    count = size = batch_bytes = 0

    def flush() -> None:
        nonlocal size
        for (_, parse), column_chunks, values in zip(fields, chunks, zip(*batch, strict=True), strict=False):
            column_chunks.append(pa.array(values, pa.binary()))
            # Dates and numbers will shrink, but a NUMERIC can have thousands of digits.
            size += column_chunks[-1].nbytes // (1 if parse in (text, binary) else 8)
        batch.clear()
        limits.check(count, size)

    for count, row in enumerate(rows, 1):
        batch.append(row)
        batch_bytes += sum(map(len, filter(None, row)))
        if len(batch) == _BATCH_ROWS or batch_bytes > _BATCH_BYTES or count > limits.rows:
            flush()
            batch_bytes = 0
    flush()
    columns = [
        _parse_or_keep_text(parse, pa.chunked_array(column_chunks, pa.binary()))
        for (_, parse), column_chunks in zip(fields, chunks, strict=True)
    ]
    table = pa.Table.from_arrays(columns, names=[name for name, _ in fields])
    limits.check(count, table.nbytes)
    return table


def _parse_or_keep_text(parse: ColumnParser, values: pa.ChunkedArray) -> Any:
    try:
        return parse(values)
    except (ValueError, OverflowError):
        return text(values)


def binary(values: pa.ChunkedArray) -> Any:
    """Keeps a column as bytes."""
    return values


def text(values: pa.ChunkedArray) -> Any:
    """Parses a column as text, or keeps it as bytes if it is not UTF-8."""
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid:
        return values


def _casting_parser(arrow_type: pa.DataType) -> ColumnParser:
    return lambda values: text(values).cast(arrow_type)


def per_value_parser(parse: Callable[[bytes], object], arrow_type: pa.DataType) -> ColumnParser:
    """Makes a column's parser from a function that parses one value."""
    return lambda values: pa.array(
        [None if value is None else parse(value) for value in values.to_pylist()], arrow_type
    )


def integers(values: pa.ChunkedArray) -> Any:
    """Parses a column as 64-bit integers, or as decimals if an unsigned value is too large for those."""
    try:
        return text(values).cast(pa.int64())
    except pa.ArrowInvalid:
        return text(values).cast(pa.decimal128(20, 0))


def decimals(*, declared: bool, scale: int = 0) -> ColumnParser:
    """Makes a parser for exact numbers. `declared` says that they are stored, and not computed."""

    def parse(values: pa.ChunkedArray) -> Any:
        written = text(values)
        whole_digits = _max_length(pc.replace_substring_regex(written, r"^-|\..*", ""))
        decimal_digits = max(scale, _max_length(pc.replace_substring_regex(written, r"^[^.]*\.?", "")))
        not_finite = pc.any(pc.match_substring_regex(written, "NaN|Inf")).as_py()
        digits = whole_digits + decimal_digits
        is_quotient = decimal_digits > EXACT_DECIMALS and not declared
        if is_quotient or (not_finite and digits <= 15):
            return written.cast(pa.float64())
        if digits <= 38:
            return written.cast(pa.decimal128(38, decimal_digits))
        return written.cast(pa.decimal256(max(digits, 76), decimal_digits))

    return parse


def _max_length(values: pa.ChunkedArray) -> int:
    return pc.max(pc.binary_length(values)).as_py() or 0


def zoned_timestamps(zone: str) -> ColumnParser:
    """Makes a parser for times with an offset, which gives them in the session's zone."""

    def parse(values: pa.ChunkedArray) -> Any:
        # Arrow cannot parse an offset with seconds, such as Seoul's in 1900.
        moments = [value and datetime.fromisoformat(value) for value in text(values).to_pylist()]
        try:
            column_zone: object = ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            column_zone = next((moment.tzinfo for moment in moments if moment), "UTC")
        return pa.array(moments, pa.timestamp("us", column_zone))

    return parse


def _parse_duration(value: bytes) -> timedelta:
    if not (parts := _DURATION.fullmatch(value.decode())):
        raise ValueError("A month has no fixed length.")
    days, sign, hours, minutes, seconds = parts.groups("0")
    clock = timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
    return timedelta(int(days)) + (-clock if sign == "-" else clock)


floats = _casting_parser(pa.float64())
dates = _casting_parser(pa.date32())
timestamps = _casting_parser(pa.timestamp("us"))
durations = per_value_parser(_parse_duration, pa.duration("us"))
