"""Reads Parquet and SQLite files, which already know their columns."""

from __future__ import annotations

import sqlite3
import sys
from collections.abc import Callable, Sequence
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
from threadframe._notices import reading
from threadframe._readers.grid import FileContents, ParsedTable
from threadframe._readers.layout.assemble import table_from_columns
from threadframe._readers.names import tidy_label, unique_labels
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import MEGABYTE, check_shape, check_size
from threadframe._readers.values.numbers import MAX_EXACT_DIGITS
from threadframe._settings import Limits
from threadframe._timezone import is_utc, local_zone

BATCH_ROWS = 16_384
# What a view may take: a few seconds and some megabytes, and more in a larger file.
VIEW_STEPS = 100_000_000
VIEW_STEPS_PER_FILE_BYTE = 20
VIEW_BYTES = 64 * MEGABYTE
VIEW_BYTES_PER_FILE_BYTE = 20
STEPS_PER_CHECK = 100_000
ReadTable = Callable[[sqlite3.Connection, str, Overrides, Limits], ParsedTable]


def read_parquet(data: bytes, overrides: Overrides, limits: Limits) -> FileContents:
    """Reads a Parquet file as one table. Structs become columns, and lists become JSON text."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        metadata = file.metadata
        check_shape(metadata.num_rows, metadata.num_columns, limits)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), limits)
        batches = []
        size = 0
        for batch in file.iter_batches(BATCH_ROWS):
            # The recorded sizes leave out what dictionary and run-length encoding save.
            size += batch.nbytes
            check_size(size, limits)
            batches.append(batch)
        table = pa.Table.from_batches(batches, file.schema_arrow)
    except (pa.ArrowException, OSError) as error:
        raise DataError(reading.DAMAGED_PARQUET(cause=str(error))) from None
    while any(pa.types.is_struct(arrow_type) for arrow_type in table.schema.types):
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
    """Converts an Arrow column to pandas, with the same few dtypes that a text file's columns get."""
    arrow_type = column.type
    if pa.types.is_dictionary(arrow_type):
        return arrow_to_series(column.cast(arrow_type.value_type))
    if pa.types.is_date(arrow_type):
        return column.cast(pa.timestamp("us")).to_pandas()
    if pa.types.is_timestamp(arrow_type) and is_utc(arrow_type.tz) and not is_utc(local_zone()):
        return column.cast(pa.timestamp(arrow_type.unit, local_zone().key)).to_pandas()
    if pa.types.is_boolean(arrow_type) and column.null_count:
        return column.to_pandas(types_mapper={arrow_type: pd.BooleanDtype()}.get)
    if pa.types.is_decimal(arrow_type) and arrow_type.scale > 0:
        # Through text, because Arrow's direct cast can miss the nearest float.
        return column.cast(pa.string()).cast(pa.float64()).to_pandas()
    if pa.types.is_integer(arrow_type) or pa.types.is_decimal(arrow_type):
        try:
            # Narrow integers overflow silently in `price * quantity`.
            column = column.cast(pa.int64())
        except pa.ArrowInvalid:
            return column.cast(pa.string()).to_pandas()
        extremes = pc.min_max(column).as_py().values()
        if column.null_count and any(abs(value or 0) >= 10**MAX_EXACT_DIGITS for value in extremes):
            return column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return column.to_pandas()


def wal_path(path: Path) -> Path:
    """Returns where a SQLite database keeps its write-ahead log."""
    return path.with_name(f"{path.name}-wal")


def read_sqlite(
    path: Path, overrides: Overrides, limits: Limits, read_table: ReadTable | None = None
) -> FileContents:
    """Reads a database's tables and views, each with `read_table`. The default loads it into memory."""
    read_table = read_table or _load_table
    contents = FileContents()
    skipped = []
    try:
        with closing(sqlite3.connect(_read_only_uri(path), uri=True)) as database:
            database.text_factory = lambda raw: raw.decode("utf-8", "backslashreplace")
            database.execute("PRAGMA trusted_schema=OFF")
            database.execute("BEGIN")
            entries = database.execute(
                "SELECT name, rootpage, iif(type = 'view', sql, '') FROM sqlite_master "
                "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
            ).fetchall()
            for name, root_page, view in entries:
                table_overrides = overrides.for_sheet(name)
                if table_overrides.skip:
                    continue
                # Views and virtual tables have no root page.
                if root_page or (view and _is_view_readable(database, name, path.stat().st_size, limits)):
                    sheet = read_table(database, name, table_overrides, limits)
                    contents.sheets.append(replace(sheet, view=view))
                else:
                    skipped.append(name)
    except sqlite3.Error as error:
        raise DataError(reading.DAMAGED_SQLITE(cause=str(error))) from None
    if skipped and contents.sheets:
        contents.sheets[0].notices.append(reading.SKIPPED_VIEWS(tables=tuple(skipped)))
    return contents


def _read_only_uri(path: Path) -> str:
    with path.open("rb") as file:
        is_in_wal_mode = file.read(20)[18:] == b"\x02\x02"
    # With no log to replay, "immutable" stops SQLite from leaving -wal and -shm files in the user's folder.
    option = "immutable=1" if is_in_wal_mode and not wal_path(path).exists() else "mode=ro"
    return f"{sqlite_uri(path.absolute())}?{option}"


def _is_view_readable(database: sqlite3.Connection, view: str, file_bytes: int, limits: Limits) -> bool:
    """Tries a view within limits on its work and on its output, because a view is a program."""
    max_steps = VIEW_STEPS + VIEW_STEPS_PER_FILE_BYTE * file_bytes
    max_bytes = max(VIEW_BYTES, VIEW_BYTES_PER_FILE_BYTE * file_bytes)
    steps = count(step=STEPS_PER_CHECK)
    database.set_progress_handler(lambda: next(steps) > max_steps, STEPS_PER_CHECK)
    try:
        _, cursor = select_all(database, view, limits)
        return all(size <= max_bytes for size in accumulate(map(row_bytes, cursor)))
    except (sqlite3.Error, DataError):
        return False
    finally:
        database.set_progress_handler(None, 0)


def select_all(database: sqlite3.Connection, name: str, limits: Limits) -> tuple[list[str], sqlite3.Cursor]:
    """Returns the labels of a table or view, and a cursor over its rows."""
    cursor = database.execute(f"SELECT * FROM {_quote(name)}")
    labels = [column[0] for column in cursor.description]
    check_shape(0, len(labels), limits)
    return labels, cursor


def count_rows(database: sqlite3.Connection, name: str) -> int:
    """Returns the number of rows in a table or view."""
    return int(database.execute(f"SELECT count(*) FROM {_quote(name)}").fetchone()[0])


def row_bytes(row: Sequence[object]) -> int:
    """Returns the memory that a row's values take."""
    return sum(map(sys.getsizeof, row))


def rows_to_columns(rows: Sequence[Sequence[Any]], width: int) -> list[tuple[Any, ...]]:
    """Transposes rows. With no rows, there are still `width` columns."""
    return list(zip(*rows, strict=True)) if rows else [()] * width


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _load_table(database: sqlite3.Connection, name: str, overrides: Overrides, limits: Limits) -> ParsedTable:
    labels, cursor = select_all(database, name, limits)
    return table_from_columns(name, labels, rows_to_columns(cursor.fetchall(), len(labels)), overrides)
