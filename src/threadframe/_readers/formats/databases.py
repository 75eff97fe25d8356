"""Parquet and SQLite: files that already know their columns."""

from __future__ import annotations

import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import accumulate, count
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from threadframe._errors import DataError
from threadframe._locations import sqlite_uri
from threadframe._notices.notice import Notice
from threadframe._readers.grid import FileContents, ParsedTable
from threadframe._readers.layout.assemble import table_from_columns
from threadframe._readers.names import tidy_label, unique_labels
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import check_shape, check_size
from threadframe._readers.values.numbers import MAX_EXACT_DIGITS
from threadframe._settings import Limits
from threadframe._text import clip_line, format_names
from threadframe._timezone import is_utc, local_zone

BATCH_ROWS = 16_384
# What a view may take: a few seconds and some megabytes, and more in a larger file.
VIEW_STEPS, STEPS_A_BYTE, STEPS_A_CHECK = 100_000_000, 20, 100_000
VIEW_BYTES, VIEW_GROWTH = 64 << 20, 20
ReadTable = Callable[[sqlite3.Connection, str, Overrides, Limits], ParsedTable]


def read_parquet(data: bytes, overrides: Overrides, limits: Limits) -> FileContents:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        check_shape(about.num_rows, about.num_columns, limits)
        check_size(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)), limits)
        batches, size = [], 0
        for batch in file.iter_batches(BATCH_ROWS):
            # The recorded sizes leave out what dictionary and run-length encoding save.
            size += batch.nbytes
            check_size(size, limits)
            batches.append(batch)
        table = pa.Table.from_batches(batches, file.schema_arrow)
    except (pa.ArrowException, OSError) as error:
        raise DataError(
            f"it is not a whole Parquet file ({clip_line(error, 80)}). Export it again."
        ) from None
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    sheet = ParsedTable("", pd.DataFrame())
    values = {}
    for label, column in zip(unique_labels(map(tidy_label, table.column_names)), table.columns, strict=True):
        if label in overrides.types or pa.types.is_nested(column.type):
            part = table_from_columns("", [label], [column.to_pylist()], overrides)
            values[label] = part.frame[label]
            sheet.notices += part.notices
        elif not (label.startswith("__index_level_") and pa.types.is_integer(column.type)):
            values[label] = arrow_to_series(column)
    sheet.frame = pd.DataFrame(values)
    return FileContents([sheet])


def arrow_to_series(column: pa.ChunkedArray) -> Any:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return arrow_to_series(column.cast(kind.value_type))
    if pa.types.is_date(kind):
        return column.cast(pa.timestamp("us")).to_pandas()
    if pa.types.is_timestamp(kind) and is_utc(kind.tz) and not is_utc(local_zone()):
        return column.cast(pa.timestamp(kind.unit, local_zone().key)).to_pandas()
    if pa.types.is_boolean(kind) and column.null_count:
        return column.to_pandas(types_mapper={kind: pd.BooleanDtype()}.get)
    if pa.types.is_decimal(kind) and kind.scale > 0:
        # Through text, because Arrow's direct cast can miss the nearest float.
        return column.cast(pa.string()).cast(pa.float64()).to_pandas()
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        try:
            # Narrow integers overflow silently in `price * quantity`.
            column = column.cast(pa.int64())
        except pa.ArrowInvalid:
            return column.cast(pa.string()).to_pandas()
        ends = pc.min_max(column).as_py().values()
        if column.null_count and any(abs(end or 0) >= 10**MAX_EXACT_DIGITS for end in ends):
            return column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return column.to_pandas()


def wal_path(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def read_sqlite(
    path: Path, overrides: Overrides, limits: Limits, read_table: ReadTable | None = None
) -> FileContents:
    # With no log to replay, "immutable" stops SQLite from leaving -wal and -shm files in the user's folder.
    with path.open("rb") as file:
        idle_wal = file.read(20)[18:] == b"\x02\x02" and not wal_path(path).exists()
    uri = f"{sqlite_uri(path.absolute())}?{'immutable=1' if idle_wal else 'mode=ro'}"
    contents, read_table, left_out = FileContents(), read_table or _sqlite_table, []
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = lambda raw: raw.decode("utf-8", "backslashreplace")
            database.execute("PRAGMA trusted_schema=OFF")
            database.execute("BEGIN")
            entries = database.execute(
                "SELECT name, rootpage, iif(type = 'view', sql, '') FROM sqlite_master "
                "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
            ).fetchall()
            for name, stored, view in entries:
                own = overrides.for_sheet(name)
                if own.skip:
                    continue
                if stored:
                    contents.sheets.append(read_table(database, name, own, limits))
                elif view and _can_be_read(database, name, path.stat().st_size, limits):
                    contents.sheets.append(replace(read_table(database, name, own, limits), view=view))
                else:
                    left_out.append(name)
    except sqlite3.Error as error:
        raise DataError(f"SQLite cannot read it ({clip_line(error, 80)}). Load a fresh copy of it.") from None
    if left_out and contents.sheets:
        message = (
            f"Left out, as virtual tables, or as views that fail or take too long: {format_names(left_out)}."
        )
        contents.sheets[0].notices.append(Notice("read", message))
    return contents


def _can_be_read(database: sqlite3.Connection, view: str, file_bytes: int, limits: Limits) -> bool:
    """A view is a program, so it is tried first, with limits on its work and on what it gives."""
    steps = count(step=STEPS_A_CHECK)
    database.set_progress_handler(lambda: next(steps) > VIEW_STEPS + STEPS_A_BYTE * file_bytes, STEPS_A_CHECK)
    room = max(VIEW_BYTES, VIEW_GROWTH * file_bytes)
    try:
        sizes = (sum(map(sys.getsizeof, row)) for row in select_all(database, view, limits)[1])
        return all(size <= room for size in accumulate(sizes))
    except (sqlite3.Error, DataError):
        return False
    finally:
        database.set_progress_handler(None, 0)


def select_all(database: sqlite3.Connection, name: str, limits: Limits) -> tuple[list[str], sqlite3.Cursor]:
    quoted = name.replace('"', '""')
    cursor = database.execute(f'SELECT * FROM "{quoted}"')
    labels = [column[0] for column in cursor.description]
    check_shape(0, len(labels), limits)
    return labels, cursor


def _sqlite_table(
    database: sqlite3.Connection, name: str, overrides: Overrides, limits: Limits
) -> ParsedTable:
    labels, cursor = select_all(database, name, limits)
    columns = list(zip(*cursor.fetchall(), strict=True)) or [() for _ in labels]
    return table_from_columns(name, labels, columns, overrides)
