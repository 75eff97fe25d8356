"""Builds one table from the tables of several files, in memory or in place."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from threadframe._errors import DataError
from threadframe._readers.grid import ParsedTable
from threadframe._settings import Limits
from threadframe._sources.combine.overlaps import Overlap, find_overlap
from threadframe._sources.combine.shared_records import StackedFiles
from threadframe._sources.files.external_tables import describe_parquet_tables, parquet_files
from threadframe._sources.files.parquet_copies import TempFolder
from threadframe._sources.files.parquet_footers import read_footers
from threadframe._sources.files.stacking import (
    stack_frames,
)
from threadframe._sources.tables import ExternalTable, Table
from threadframe._sql.backends.duck.arrow_frames import frame_to_arrow
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.backends.duck.inputs import LINE_BITS, ParquetFiles, PartitionColumn
from threadframe._sql.engine import QueryLimits

_BOUNDS = QueryLimits(rows=1 << LINE_BITS, bytes=1 << 33, seconds=3_600)


@dataclass(frozen=True)
class Combined:
    """The rows of several tables, less those that were exported twice."""

    frame: pd.DataFrame
    overlap: Overlap
    remarks: Sequence[str]
    """On the columns whose types differ between the files."""
    external: ExternalTable | None = None


def parquet_file_of(table: Table) -> Path | None:
    """The one Parquet file that holds a table which is not loaded, if there is one."""
    files = table.external.location if table.external else None
    if isinstance(files, ParquetFiles) and len(files.paths) == 1 and not files.partitions:
        return files.paths[0]
    return None


def combine_in_memory(tables: Mapping[str, Table], file_column: str, key: Sequence[str] | None) -> Combined:
    """`tables` are by the names of their files, which go into `file_column`."""
    import duckdb

    places, sizes = list(tables), [len(table.frame) for table in tables.values()]
    frame, remarks = stack_frames([table.frame for table in tables.values()], places)
    files, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    numbered = frame.set_axis(_sql_names(frame), axis=1)
    numbered = numbered.assign(file=files, line=np.arange(len(frame)) - starts[files])
    # The queries are our own and the rows are in this process already, so no confined one is needed.
    with closing(duckdb.connect(config={"enable_external_access": False, "temp_directory": ""})) as database:
        database.execute("SET enable_progress_bar = false").register("stack", frame_to_arrow(numbered))
        shared = _in_sql(tables, frame, lambda query: database.sql(query).to_arrow_table())
        overlap = find_overlap(shared, key)

    kept = np.ones(len(frame), bool)
    if overlap.dropped:
        kept[starts[overlap.dropped["file"].to_numpy()] + overlap.dropped["line"].to_numpy()] = False
    frame[file_column] = pd.array(places, dtype="str").take(files)
    if not kept.all() or list(overlap.order) != sorted(overlap.order):
        rows = np.concatenate([np.arange(sizes[file]) + starts[file] for file in overlap.order])
        frame = frame.take(rows[kept[rows]]).reset_index(drop=True)
    return Combined(frame, overlap, remarks)


def combine_external(
    name: str,
    tables: Mapping[str, Table],
    file_column: str,
    key: Sequence[str] | None,
    duck: DuckDBPool,
    limits: Limits,
) -> Combined:
    """For tables of which some are too large to load. Raises DataError, QueryError or OSError."""
    from pyarrow import parquet

    folder = TempFolder()
    paths = []
    for number, table in enumerate(tables.values()):
        paths.append(parquet_file_of(table) or folder.path / f"{number}.parquet")
        if not table.external:
            parquet.write_table(frame_to_arrow(table.frame), paths[-1])
    footers = read_footers(paths, limits)
    files = parquet_files(paths, footers, [PartitionColumn(file_column, "VARCHAR", tuple(tables))])

    def described(files: ParquetFiles) -> tuple[ParsedTable, ExternalTable]:
        (found,) = describe_parquet_tables(duck, [(name, ParsedTable("", pd.DataFrame()), files, footers)])
        if isinstance(found, DataError):
            raise found
        return found

    sheet, place = described(files)
    names = ", ".join([*_sql_names(sheet.frame), "file", "line"])
    numbered = {"numbered": replace(files, numbered=True)}

    def ask(query: str) -> pa.Table:
        return duck.run(
            f"WITH stack({names}) AS NOT MATERIALIZED (FROM numbered) FROM ({query})", numbered, _BOUNDS
        )

    overlap = find_overlap(_in_sql(tables, sheet.frame, ask), key)
    if overlap.dropped:
        file, line = (overlap.dropped[each].to_numpy().astype(np.int64) for each in ("file", "line"))
        parquet.write_table(pa.table({"row": (file << LINE_BITS) + line}), folder.path / "left_out.parquet")
        footers.rows -= overlap.dropped.num_rows
        sheet, place = described(replace(files, excluded_rows_file=folder.path / "left_out.parquet"))
    remarks = [notice.message for notice in sheet.notices]
    return Combined(sheet.frame, overlap, remarks, replace(place, keeper=folder))


def _sql_names(frame: pd.DataFrame) -> list[str]:
    return [f"c{position}" for position in range(frame.shape[1])]


def _in_sql(tables: Mapping[str, Table], frame: pd.DataFrame, ask: Callable[[str], pa.Table]) -> StackedFiles:
    everywhere = set.intersection(*(set(table.frame.columns) for table in tables.values()))
    columns = {
        label: name for label, name in zip(frame, _sql_names(frame), strict=True) if label in everywhere
    }
    return StackedFiles(list(tables), columns, {label: frame[label].dtype.kind for label in columns}, ask)
