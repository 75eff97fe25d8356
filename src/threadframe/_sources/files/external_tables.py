"""Describes the tables that stay in their files: their columns, their size and their first rows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from threadframe._errors import DataError
from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
from threadframe._readers.formats.databases import arrow_to_series
from threadframe._readers.grid import ParsedTable
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import MEGABYTE
from threadframe._sources.files.parquet_footers import Footers
from threadframe._sources.tables import SAMPLE_ROWS, ExternalTable
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.backends.duck.duck_process import schema_time_zone
from threadframe._sql.backends.duck.inputs import DatabaseFileInput, DuckInput, ParquetFiles, PartitionColumn
from threadframe._sql.engine import (
    QueryError,
    QueryLimits,
    QueryRejected,
    Relation,
    RelationColumn,
    ResultTooLarge,
)

MAX_TABLES_PER_QUERY = 50
MAX_LISTED_PARTITION_VALUES = 20
_QUERY_LIMITS = QueryLimits(rows=10_000_000, bytes=256 * MEGABYTE, seconds=300)
_SAME_TABLE = (
    "c.database_name = r.database_name AND c.schema_name = r.schema_name AND c.table_name = r.table_name"
)
_CATALOG_QUERY = f"""
    WITH relations AS (
        SELECT database_name, schema_name, table_name, comment, false AS is_view, '' AS definition
        FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, comment, true, sql FROM duckdb_views()
        WHERE NOT internal
    )
    SELECT schema_name, table_name, coalesce(comment, '') AS comment, is_view, definition,
        (SELECT list([column_name, c.comment]) FROM duckdb_columns() c
            WHERE {_SAME_TABLE} AND c.comment <> '') AS comments,
        (SELECT list({{kind: constraint_type, columns: constraint_column_names,
            referenced_table: referenced_table, referenced_columns: referenced_column_names}})
            FROM duckdb_constraints() c WHERE {_SAME_TABLE}) AS constraints
    FROM relations r WHERE database_name = 'source' ORDER BY schema_name <> 'main', schema_name, table_name
"""

DescribedTable = tuple[ParsedTable, ExternalTable]
"""A table's first rows and notices, and where the rest of it is."""


class PendingParquetTable(NamedTuple):
    """A table in Parquet files whose first rows DuckDB has yet to read."""

    name: str
    sheet: ParsedTable
    """What is known of it without its rows."""
    files: ParquetFiles
    footers: Footers


class _PreviewRequest(NamedTuple):
    location: DuckInput
    is_view: bool = False
    """A view is only described, and never run."""


@dataclass(frozen=True)
class _Preview:
    """A table's columns, its first rows, and its number of rows if that is cheap to know."""

    columns: list[list[str]]
    """Each column's name and type."""
    frame: pd.DataFrame
    rows: int | None


def parquet_files(
    paths: Sequence[Path], footers: Footers, partitions: Sequence[PartitionColumn]
) -> ParquetFiles:
    """Makes the input by which DuckDB reads these files as one table."""
    schema = footers.schemas[0]
    durations = tuple((field.name, field.type.unit) for field in schema if pa.types.is_duration(field.type))
    schemas_differ = len(footers.schemas) > 1
    return ParquetFiles(tuple(paths), tuple(partitions), schemas_differ, schema_time_zone(schema), durations)


def describe_parquet_tables(
    duck: DuckDBPool, tables: Sequence[PendingParquetTable]
) -> list[DescribedTable | DataError]:
    """Reads the columns and first rows of each table, or gives an error in its place.

    It takes many at once, since DuckDB's process starts anew whenever it must read another file.
    """
    described: list[DescribedTable | DataError] = []
    previews = _preview_tables(duck, [_PreviewRequest(table.files) for table in tables])
    for (name, sheet, files, footers), preview in zip(tables, previews, strict=True):
        if isinstance(preview, QueryError):
            described.append(DataError(table_notices.PARQUET_REJECTED(reason=str(preview))))
            continue
        partitions = {partition.name: partition for partition in files.partitions}
        columns = tuple(
            _partition_column(partitions[label])
            if label in partitions
            else RelationColumn(label, sql_type, value_range=footers.ranges.get(label, ()))
            for label, sql_type in preview.columns
        )
        relation = Relation((sheet.name or name,), columns, rows=footers.rows)
        sheet = replace(sheet, frame=preview.frame, notices=[*sheet.notices, *_mixed_type_notices(footers)])
        described.append((sheet, ExternalTable(relation, files)))
    return described


def describe_duckdb_tables(duck: DuckDBPool, file: Path, overrides: Overrides) -> list[DescribedTable]:
    """Reads the columns, keys, comments and first rows of each table and view in a DuckDB file."""
    entries = [entry for entry in _read_catalog(duck, file) if not overrides.for_sheet(entry["name"]).skip]
    requests = [
        _PreviewRequest(DatabaseFileInput(file, entry["path"]), entry["is_view"]) for entry in entries
    ]
    described = []
    broken = []
    for entry, request, preview in zip(entries, requests, _preview_tables(duck, requests), strict=True):
        if isinstance(preview, QueryError):
            broken.append(entry["name"])
            continue
        columns = _database_columns(entry, preview)
        relation = Relation(
            entry["path"], columns, entry["comment"], entry["is_view"], preview.rows, entry["definition"]
        )
        comments = {column.name: column.comment for column in columns if column.comment}
        sheet = ParsedTable(entry["name"], preview.frame, [], comments, relation.comment)
        described.append((sheet, ExternalTable(relation, request.location)))
    if not described:
        raise DataError(table_notices.DATABASE_WITHOUT_TABLES())
    if broken:
        first_sheet, _ = described[0]
        first_sheet.notices.append(table_notices.BROKEN_TABLES_LEFT_OUT(tables=tuple(broken)))
    return described


def _read_catalog(duck: DuckDBPool, file: Path) -> list[dict[str, Any]]:
    """Returns the rows of `_CATALOG_QUERY`, each with its `path` and a `name` that is unique in the file."""
    try:
        result = duck.run(_CATALOG_QUERY, {"source": DatabaseFileInput(file, ())}, _QUERY_LIMITS)
    except QueryRejected as error:
        raise DataError(table_notices.DATABASE_REJECTED(reason=str(error))) from None
    entries: list[dict[str, Any]] = result.to_pylist()
    name_counts = Counter(entry["table_name"].casefold() for entry in entries)
    for entry in entries:
        schema = entry["schema_name"]
        table = entry["table_name"]
        needs_schema = schema != "main" or name_counts[table.casefold()] > 1
        entry["path"] = (schema, table)
        entry["name"] = f"{schema}_{table}" if needs_schema else table
    return entries


def _database_columns(entry: dict[str, Any], preview: _Preview) -> tuple[RelationColumn, ...]:
    facts: dict[str, dict[str, Any]] = defaultdict(dict)
    for label, comment in entry["comments"] or ():
        facts[label]["comment"] = comment
    for constraint in entry["constraints"] or ():
        kind = constraint["kind"]
        labels = constraint["columns"]
        if kind == "FOREIGN KEY":
            for label, referenced in zip(labels, constraint["referenced_columns"], strict=False):
                facts[label]["refers_to"] = (entry["schema_name"], constraint["referenced_table"], referenced)
        if kind in ("PRIMARY KEY", "UNIQUE"):
            facts[labels[0]]["indexed"] = True
            if len(labels) == 1:
                facts[labels[0]]["unique"] = True
        if kind == "PRIMARY KEY":
            for label in labels:
                facts[label]["primary"] = True
    return tuple(RelationColumn(label, sql_type, **facts[label]) for label, sql_type in preview.columns)


def _partition_column(partition: PartitionColumn) -> RelationColumn:
    column = RelationColumn(partition.name, partition.type, indexed=True)
    is_numeric = partition.type in ("BIGINT", "DOUBLE")
    values = sorted({value for value in partition.values if value}, key=float if is_numeric else str)
    if values and (is_numeric or partition.type == "DATE"):
        return replace(column, value_range=(values[0], values[-1]))
    if partition.type == "VARCHAR" and len(values) <= MAX_LISTED_PARTITION_VALUES:
        return replace(column, common_values=tuple(values))
    return column


def _mixed_type_notices(footers: Footers) -> list[Notice]:
    families = defaultdict(set)
    for schema in footers.schemas:
        for field in schema:
            if not pa.types.is_null(field.type):
                families[field.name].add(_type_family(field.type))
    return [table_notices.COLUMN_TYPES_DISAGREE(column=name) for name in families if len(families[name]) > 1]


def _type_family(data_type: pa.DataType) -> str:
    if pa.types.is_integer(data_type) or pa.types.is_floating(data_type) or pa.types.is_decimal(data_type):
        return "number"
    if "string" in str(data_type):
        return "text"
    return str(data_type).partition("[")[0]


def _preview_tables(duck: DuckDBPool, requests: Sequence[_PreviewRequest]) -> list[_Preview | QueryError]:
    """Previews many tables in one query. A batch that fails is halved, to find the tables at fault."""
    if not requests:
        return []
    if len(requests) <= MAX_TABLES_PER_QUERY:
        try:
            return list(_query_previews(duck, requests, SAMPLE_ROWS))
        except ResultTooLarge:
            if len(requests) == 1:
                return list(_query_previews(duck, requests, 0))
        except QueryRejected as error:
            if len(requests) == 1:
                return [error]
    half = len(requests) // 2
    return _preview_tables(duck, requests[:half]) + _preview_tables(duck, requests[half:])


def _query_previews(duck: DuckDBPool, requests: Sequence[_PreviewRequest], rows: int) -> list[_Preview]:
    """Runs one query whose one row has three values for each table: its columns, first rows and count."""
    inputs = {}
    selected = []
    for number, (location, is_view) in enumerate(requests):
        name = f"t{number}"
        inputs[name] = location
        # A DuckDB file stores its row counts, so counting is cheap.
        is_counted = isinstance(location, DatabaseFileInput) and not is_view
        count = f"(SELECT count(*) FROM {name})" if is_counted else "NULL"
        limit = 0 if is_view else rows
        selected += [
            f"(SELECT list([column_name, column_type]) FROM (DESCRIBE {name})) AS {name}_columns",
            f"(SELECT list(_whole_row) FROM (FROM {name} LIMIT {limit}) _whole_row) AS {name}_sample",
            f"{count} AS {name}_count",
        ]
    result = duck.run(f"SELECT {', '.join(selected)}", inputs, _QUERY_LIMITS)
    previews = []
    for name in inputs:
        columns = result[f"{name}_columns"][0].as_py()
        arrays = result[f"{name}_sample"].chunk(0).flatten().flatten()
        frame = pd.DataFrame(
            {label: _to_series(array) for (label, _), array in zip(columns, arrays, strict=True)}
        )
        previews.append(_Preview(columns, frame, result[f"{name}_count"][0].as_py()))
    return previews


def _to_series(array: pa.Array) -> Any:
    if pa.types.is_nested(array.type) or pa.types.is_interval(array.type):
        return pd.Series([None if value is None else str(value) for value in array.to_pylist()], dtype="str")
    return arrow_to_series(pa.chunked_array([array]))
