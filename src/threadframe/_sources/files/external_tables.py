"""Describes the tables that stay in their files: their columns, their size and their first rows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.formats.databases import arrow_to_series
from threadframe._readers.grid import MEGABYTE, ParsedTable
from threadframe._readers.settings_file import Overrides
from threadframe._sources.files.parquet_footers import Footers
from threadframe._sources.files.stacking import COMBINED_NOTICE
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
from threadframe._text import clip_line, format_names

TABLES_AT_ONCE = 50
FEW_VALUES = 20
_BOUNDS = QueryLimits(rows=10_000_000, bytes=256 * MEGABYTE, seconds=300)
_CATALOGUE = """
    WITH relations AS (
        SELECT database_name, schema_name, table_name, comment, false AS is_view, '' AS definition
        FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, comment, true, sql FROM duckdb_views()
        WHERE NOT internal
    )
    SELECT schema_name, table_name, coalesce(comment, '') AS comment, is_view, definition,
        (SELECT list([column_name, c.comment]) FROM duckdb_columns() c WHERE {same} AND c.comment <> '')
            AS comments,
        (SELECT list({{kind: constraint_type, own: constraint_column_names, other: referenced_table,
            theirs: referenced_column_names}}) FROM duckdb_constraints() c WHERE {same}) AS constraints
    FROM relations r WHERE database_name = 'source' ORDER BY schema_name <> 'main', schema_name, table_name
""".format(same=" AND ".join(f"c.{name}_name = r.{name}_name" for name in ("database", "schema", "table")))


PendingParquetTable = tuple[str, ParsedTable, ParquetFiles, Footers]
"""A table's name, what is known of it without its rows, its files and their footers."""


@dataclass(frozen=True)
class _Glimpse:
    columns: list[list[str]]
    """Each one's name and type."""
    frame: pd.DataFrame
    rows: int | None


def parquet_files(
    paths: Sequence[Path], footers: Footers, partitions: Sequence[PartitionColumn]
) -> ParquetFiles:
    first = footers.schemas[0]
    durations = tuple((each.name, each.type.unit) for each in first if pa.types.is_duration(each.type))
    return ParquetFiles(
        tuple(paths), tuple(partitions), len(footers.schemas) > 1, schema_time_zone(first), durations
    )


def describe_parquet_tables(
    duck: DuckDBPool, tables: Sequence[PendingParquetTable]
) -> list[tuple[ParsedTable, ExternalTable] | DataError]:
    """Many at once, since DuckDB's process starts anew whenever it must read another file."""
    placed: list[tuple[ParsedTable, ExternalTable] | DataError] = []
    glimpses = _glimpses(duck, [(files, False) for _, _, files, _ in tables])
    for (name, sheet, files, footers), glimpse in zip(tables, glimpses, strict=True):
        if isinstance(glimpse, QueryError):
            placed.append(DataError(f"DuckDB cannot read it ({clip_line(glimpse, 160)}). Export it again."))
            continue
        partitions = {each.name: each for each in files.partitions}
        columns = tuple(
            _partition_column(partitions[label])
            if label in partitions
            else RelationColumn(label, kind, value_range=footers.ends.get(label, ()))
            for label, kind in glimpse.columns
        )
        relation = Relation((sheet.name or name,), columns, rows=footers.rows)
        sheet = replace(sheet, frame=glimpse.frame, notices=[*sheet.notices, *_mixed_types(footers)])
        placed.append((sheet, ExternalTable(relation, files)))
    return placed


def describe_duckdb_tables(
    duck: DuckDBPool, file: Path, overrides: Overrides
) -> list[tuple[ParsedTable, ExternalTable]]:
    try:
        entries = duck.run(_CATALOGUE, {"source": DatabaseFileInput(file, ())}, _BOUNDS).to_pylist()
    except QueryRejected as error:
        raise DataError(
            f"DuckDB cannot read it ({clip_line(error, 160)}). Load a fresh copy of it."
        ) from None
    holders = Counter(entry["table_name"].casefold() for entry in entries)
    for entry in entries:
        schema, table = entry["path"] = entry["schema_name"], entry["table_name"]
        entry["name"] = table if schema == "main" and holders[table.casefold()] == 1 else f"{schema}_{table}"
    entries = [entry for entry in entries if not overrides.for_sheet(entry["name"]).skip]
    inputs = [DatabaseFileInput(file, entry["path"]) for entry in entries]
    glimpses = _glimpses(
        duck, [(each, entry["is_view"]) for each, entry in zip(inputs, entries, strict=True)]
    )
    placed, broken = [], []
    for entry, given, glimpse in zip(entries, inputs, glimpses, strict=True):
        if isinstance(glimpse, QueryError):
            broken.append(entry["name"])
            continue
        columns = _database_columns(entry, glimpse)
        relation = Relation(
            entry["path"], columns, entry["comment"], entry["is_view"], glimpse.rows, entry["definition"]
        )
        comments = {column.name: column.comment for column in columns if column.comment}
        placed.append(
            (
                ParsedTable(entry["name"], glimpse.frame, [], comments, relation.comment),
                ExternalTable(relation, given),
            )
        )
    if not placed:
        raise DataError("it holds no table that can be read. Export it again.")
    if broken:
        message = f"Left out, as damaged or in need of another file or an extension: {format_names(broken)}."
        placed[0][0].notices.append(Notice("left_out", message))
    return placed


def _database_columns(entry: dict[str, Any], glimpse: _Glimpse) -> tuple[RelationColumn, ...]:
    facts: dict[str, dict[str, Any]] = defaultdict(dict)
    for label, comment in entry["comments"] or ():
        facts[label]["comment"] = comment
    for each in entry["constraints"] or ():
        kind, own = each["kind"], each["own"]
        if kind == "FOREIGN KEY":
            for label, theirs in zip(own, each["theirs"], strict=False):
                facts[label]["refers_to"] = (entry["schema_name"], each["other"], theirs)
        elif kind in ("PRIMARY KEY", "UNIQUE"):
            facts[own[0]] |= {"indexed": True} | ({"unique": True} if len(own) == 1 else {})
            for label in own if kind == "PRIMARY KEY" else ():
                facts[label]["primary"] = True
    return tuple(RelationColumn(label, kind, **facts[label]) for label, kind in glimpse.columns)


def _partition_column(partition: PartitionColumn) -> RelationColumn:
    numeric = partition.type in ("BIGINT", "DOUBLE")
    values = sorted({each for each in partition.values if each}, key=float if numeric else str)
    ends = (values[0], values[-1]) if values and (numeric or partition.type == "DATE") else ()
    common = tuple(values) if partition.type == "VARCHAR" and len(values) <= FEW_VALUES else ()
    return RelationColumn(
        partition.name, partition.type, indexed=True, common_values=common, value_range=ends
    )


def _mixed_types(footers: Footers) -> list[Notice]:
    def family(kind: pa.DataType) -> str:
        numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        return "number" if numeric else "text" if "string" in str(kind) else str(kind).partition("[")[0]

    families = defaultdict(set)
    for each in (each for schema in footers.schemas for each in schema if not pa.types.is_null(each.type)):
        families[each.name].add(family(each.type))
    message = "Its files disagree on the type of {}. Check the values before use."
    return [
        Notice(COMBINED_NOTICE, message.format(clip_line(name)), column=name)
        for name, kinds in families.items()
        if len(kinds) > 1
    ]


def _glimpses(duck: DuckDBPool, tables: Sequence[tuple[DuckInput, bool]]) -> list[_Glimpse | QueryError]:
    """Each input comes with whether it is a view, which is never run. One query serves many."""
    if len(tables) <= TABLES_AT_ONCE:
        try:
            return list(_ask(duck, tables)) if tables else []
        except (QueryRejected, ResultTooLarge) as error:
            if len(tables) == 1:
                return list(_ask(duck, tables, rows=0)) if isinstance(error, ResultTooLarge) else [error]
    half = len(tables) // 2
    return _glimpses(duck, tables[:half]) + _glimpses(duck, tables[half:])


def _ask(
    duck: DuckDBPool, tables: Sequence[tuple[DuckInput, bool]], rows: int = SAMPLE_ROWS
) -> list[_Glimpse]:
    asked = []
    for number, (given, is_view) in enumerate(tables):
        asked += [
            f"(SELECT list([column_name, column_type]) FROM (DESCRIBE t{number}))",
            f"(SELECT list(_whole_row) FROM (FROM t{number} LIMIT {0 if is_view else rows}) _whole_row)",
            # A database counts from its metadata.
            f"(SELECT count(*) FROM t{number})"
            if isinstance(given, DatabaseFileInput) and not is_view
            else "NULL",
        ]
    query = "SELECT " + ", ".join(f"{each} AS c{number}" for number, each in enumerate(asked))
    result = duck.run(query, {f"t{number}": given for number, (given, _) in enumerate(tables)}, _BOUNDS)
    glimpses = []
    for start in range(0, len(asked), 3):
        columns, sample, count = (result.column(start + step).chunk(0) for step in range(3))
        described = columns[0].as_py()
        values = zip(described, sample.flatten().flatten(), strict=True)
        frame = pd.DataFrame({label: _values(array) for (label, _), array in values})
        glimpses.append(_Glimpse(described, frame, count[0].as_py()))
    return glimpses


def _values(array: pa.Array) -> Any:
    if pa.types.is_nested(array.type) or pa.types.is_interval(array.type):
        return pd.Series([None if each is None else str(each) for each in array.to_pylist()], dtype="str")
    return arrow_to_series(pa.chunked_array([array]))
