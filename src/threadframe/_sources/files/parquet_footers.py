"""Reads the row counts, types and ranges that Parquet files record in their footers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from threadframe._errors import DataError
from threadframe._readers.grid import check_shape
from threadframe._settings import Limits
from threadframe._text import clip_line


@dataclass
class Footers:
    rows: int = 0
    schemas: list[pa.Schema] = field(default_factory=list)
    """Each different one."""
    labels: list[list[str]] = field(default_factory=list)
    """Each file's columns."""
    ends: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For numbers and times. Those of a text would be two of its values, which may be private."""


def read_footers(paths: Sequence[Path], limits: Limits) -> Footers:
    from pyarrow import parquet

    footers = Footers()
    seen: dict[str, list[Any]] = {}
    for path in paths:
        try:
            with parquet.ParquetFile(path) as file:
                about, schema = file.metadata, file.schema_arrow
        except (pa.ArrowException, OSError) as error:
            subject = "it" if len(paths) == 1 else f"its part {clip_line(path.name, 80)}"
            cause = clip_line(str(error).replace(str(path), path.name), 80)
            raise DataError(f"{subject} is not a whole Parquet file ({cause}). Export it again.") from None
        check_shape(0, about.num_columns, limits)
        footers.rows += about.num_rows
        footers.labels.append(schema.names)
        if schema not in footers.schemas:
            footers.schemas.append(schema)
        kinds = {each.name: each.type for each in schema if _is_ordered(each.type)}
        for position in range(about.num_columns):
            if (name := about.schema.column(position).path) in kinds:
                seen.setdefault(name, []).extend(_ends(about, position, kinds[name]))
    for name, values in seen.items():
        with suppress(TypeError, ValueError):  # Some are unknown, or the files disagree on the type.
            if None not in values:
                footers.ends[name] = str(min(values)), str(max(values))
    return footers


def _is_ordered(kind: pa.DataType) -> bool:
    checks = ("integer", "float32", "float64", "decimal", "date", "timestamp")
    return any(getattr(pa.types, f"is_{check}")(kind) for check in checks)


def _ends(about: Any, position: int, kind: pa.DataType) -> list[Any]:
    """With None for rows whose values are not known."""
    values = []
    try:
        for group in map(about.row_group, range(about.num_row_groups)):
            known = group.column(position).statistics
            if known and known.has_min_max:
                values += [known.min, known.max]
            elif group.num_rows and not (known and known.null_count == group.num_rows):
                return [None]
        ends = [min(values), max(values)] if values else []
        # They are recorded in UTC.
        return list(pa.array(ends, kind).to_pylist()) if pa.types.is_timestamp(kind) else ends
    except (pa.ArrowException, ValueError, OverflowError):
        return [None]
