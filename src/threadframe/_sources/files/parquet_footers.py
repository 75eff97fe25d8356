"""Reads the row counts, types and ranges that Parquet files record in their footers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices import tables as table_notices
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits

_RANGED_TYPES = (
    pa.types.is_integer,
    pa.types.is_float32,
    pa.types.is_float64,
    pa.types.is_decimal,
    pa.types.is_date,
    pa.types.is_timestamp,
)


@dataclass
class Footers:
    """What the footers of one table's Parquet files say, taken together."""

    rows: int = 0
    schemas: list[pa.Schema] = field(default_factory=list)
    """The distinct schemas."""
    labels: list[list[str]] = field(default_factory=list)
    """Each file's columns."""
    ranges: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The least and greatest of numbers and times. A text's would be two values, which may be private."""


def read_footers(paths: Sequence[Path], limits: Limits) -> Footers:
    """Reads the footers of one table's files. Raises DataError if one is damaged or has too many columns."""
    from pyarrow import parquet

    footers = Footers()
    extremes: dict[str, list[Any]] = {}
    for path in paths:
        try:
            with parquet.ParquetFile(path) as file:
                metadata = file.metadata
                schema = file.schema_arrow
        except (pa.ArrowException, OSError) as error:
            reason = str(error).replace(str(path), path.name)
            if len(paths) == 1:
                raise DataError(reading.DAMAGED_PARQUET(cause=reason)) from None
            raise DataError(table_notices.DAMAGED_PARQUET_PART(part=path.name, reason=reason)) from None
        check_shape(0, metadata.num_columns, limits)
        footers.rows += metadata.num_rows
        footers.labels.append(schema.names)
        if schema not in footers.schemas:
            footers.schemas.append(schema)
        types = {column.name: column.type for column in schema if _has_range(column.type)}
        for position in range(metadata.num_columns):
            name = metadata.schema.column(position).path
            if name in types:
                extremes.setdefault(name, []).extend(_min_and_max(metadata, position, types[name]))
    for name, values in extremes.items():
        with suppress(TypeError, ValueError):  # Some are unknown, or the files disagree on the type.
            if None not in values:
                footers.ranges[name] = (str(min(values)), str(max(values)))
    return footers


def _has_range(data_type: pa.DataType) -> bool:
    return any(is_type(data_type) for is_type in _RANGED_TYPES)


def _min_and_max(metadata: Any, position: int, data_type: pa.DataType) -> list[Any]:
    """Returns a column's extremes in one file: [] if it has no values, and [None] if some are unknown."""
    values = []
    try:
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            statistics = group.column(position).statistics
            if statistics and statistics.has_min_max:
                values += [statistics.min, statistics.max]
            elif group.num_rows and not (statistics and statistics.null_count == group.num_rows):
                return [None]
        extremes = [min(values), max(values)] if values else []
        if pa.types.is_timestamp(data_type):
            # They are recorded in UTC.
            return list(pa.array(extremes, data_type).to_pylist())
        return extremes
    except (pa.ArrowException, ValueError, OverflowError):
        return [None]
