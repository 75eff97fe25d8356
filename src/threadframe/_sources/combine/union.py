"""Stacks several files' tables, in memory or over Parquet, and drops the rows that were exported twice."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable
from threadframe._settings import Limits
from threadframe._sources.combine.overlaps import Overlap, find_overlap
from threadframe._sources.combine.shared_records import StackedFiles
from threadframe._sources.files.external_tables import (
    PendingParquetTable,
    describe_parquet_tables,
    parquet_files,
)
from threadframe._sources.files.parquet_copies import TempFolder
from threadframe._sources.files.parquet_footers import read_footers
from threadframe._sources.files.stacking import stack_frames
from threadframe._sources.tables import ExternalTable, Table
from threadframe._sql.backends.duck.arrow_frames import frame_to_arrow
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.backends.duck.inputs import LINE_BITS, ParquetFiles, PartitionColumn
from threadframe._sql.engine import QueryLimits

_QUERY_LIMITS = QueryLimits(rows=1 << LINE_BITS, bytes=1 << 33, seconds=3_600)


@dataclass(frozen=True)
class CombinedRows:
    """The rows of several tables, less those that were exported twice."""

    frame: pd.DataFrame
    overlap: Overlap
    type_notices: Sequence[Notice]
    """Warnings about the columns whose types differ between the files."""
    external: ExternalTable | None = None


def parquet_file_of(table: Table) -> Path | None:
    """Returns the one Parquet file that holds an external table, if there is one."""
    files = table.external.location if table.external else None
    if isinstance(files, ParquetFiles) and len(files.paths) == 1 and not files.partitions:
        return files.paths[0]
    return None


def combine_in_memory(
    tables: Mapping[str, Table], file_column: str, key: Sequence[str] | None
) -> CombinedRows:
    """Stacks loaded tables, oldest first. They are keyed by their files' names, which fill `file_column`."""
    import duckdb

    file_names = list(tables)
    frames = [table.frame for table in tables.values()]
    frame, type_notices = stack_frames(frames, file_names)
    sizes = list(map(len, frames))
    first_rows = np.cumsum(sizes) - sizes
    file_of_row = np.repeat(np.arange(len(sizes)), sizes)
    numbered = frame.set_axis(_sql_names(frame), axis=1)
    numbered = numbered.assign(file=file_of_row, line=np.arange(len(frame)) - first_rows[file_of_row])
    # The queries are our own and the rows are in this process already, so no confined one is needed.
    with closing(duckdb.connect(config={"enable_external_access": False, "temp_directory": ""})) as database:
        database.execute("SET enable_progress_bar = false").register("stack", frame_to_arrow(numbered))
        stack = _stacked_files(tables, frame, lambda query: database.sql(query).to_arrow_table())
        overlap = find_overlap(stack, key)

    is_kept = np.ones(len(frame), bool)
    if overlap.dropped:
        is_kept[first_rows[overlap.dropped["file"].to_numpy()] + overlap.dropped["line"].to_numpy()] = False
    frame[file_column] = pd.array(file_names, dtype="str").take(file_of_row)
    if not is_kept.all() or list(overlap.order) != sorted(overlap.order):
        rows = np.concatenate([np.arange(sizes[file]) + first_rows[file] for file in overlap.order])
        frame = frame.take(rows[is_kept[rows]]).reset_index(drop=True)
    return CombinedRows(frame, overlap, type_notices)


def combine_external(
    name: str,
    tables: Mapping[str, Table],
    file_column: str,
    key: Sequence[str] | None,
    duck: DuckDBPool,
    limits: Limits,
) -> CombinedRows:
    """Stacks tables of which some are too large to load, as one external table over Parquet files.

    Raises DataError, QueryError or OSError.
    """
    from pyarrow import parquet

    folder = TempFolder()
    paths = []
    for number, table in enumerate(tables.values()):
        path = parquet_file_of(table) or folder.path / f"{number}.parquet"
        if not table.external:
            parquet.write_table(frame_to_arrow(table.frame), path)
        paths.append(path)
    footers = read_footers(paths, limits)
    files = parquet_files(paths, footers, [PartitionColumn(file_column, "VARCHAR", tuple(tables))])

    def describe(files: ParquetFiles) -> tuple[ParsedTable, ExternalTable]:
        pending = PendingParquetTable(name, ParsedTable("", pd.DataFrame()), files, footers)
        (described,) = describe_parquet_tables(duck, [pending])
        if isinstance(described, DataError):
            raise described
        return described

    sheet, external = describe(files)
    columns = ", ".join([*_sql_names(sheet.frame), "file", "line"])

    def run(query: str) -> pa.Table:
        sql = f"WITH stack({columns}) AS NOT MATERIALIZED (FROM numbered) FROM ({query})"
        return duck.run(sql, {"numbered": replace(files, numbered=True)}, _QUERY_LIMITS)

    overlap = find_overlap(_stacked_files(tables, sheet.frame, run), key)
    if overlap.dropped:
        file = overlap.dropped["file"].to_numpy().astype(np.int64)
        line = overlap.dropped["line"].to_numpy().astype(np.int64)
        excluded_rows_file = folder.path / "left_out.parquet"
        parquet.write_table(pa.table({"row": (file << LINE_BITS) + line}), excluded_rows_file)
        footers.rows -= overlap.dropped.num_rows
        sheet, external = describe(replace(files, excluded_rows_file=excluded_rows_file))
    return CombinedRows(sheet.frame, overlap, sheet.notices, replace(external, temp_folder=folder))


def _sql_names(frame: pd.DataFrame) -> list[str]:
    return [f"c{position}" for position in range(frame.shape[1])]


def _stacked_files(
    tables: Mapping[str, Table], frame: pd.DataFrame, run: Callable[[str], pa.Table]
) -> StackedFiles:
    common = set.intersection(*(set(table.frame.columns) for table in tables.values()))
    columns = {label: name for label, name in zip(frame, _sql_names(frame), strict=True) if label in common}
    return StackedFiles(list(tables), columns, {label: frame[label].dtype.kind for label in columns}, run)
