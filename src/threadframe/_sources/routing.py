"""Sends a query to the engine that holds its tables, and names a table as that engine knows it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from threadframe._dialects import DUCKDB, SqlDialect
from threadframe._sources.tables import Table
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.backends.duck.inputs import DuckInput, FrameInput
from threadframe._sql.engine import DatabaseServer, QueryLimits, RelationColumn

if TYPE_CHECKING:
    import pyarrow as pa
    from pandas import DataFrame
    from sqlglot import exp

_MAX_FETCH_BYTES = 256 << 20


def path_of(table: Table) -> tuple[str, ...]:
    """Returns the name under which a table is sent to its engine, with its schema on a server."""
    return table.external.relation.path if table.external and table.server else (table.name,)


def sql_dialect(table: Table) -> SqlDialect:
    """Returns the dialect in which a table is queried. Files and loaded tables use DuckDB's."""
    return table.server.dialect if table.server else DUCKDB


def dialect_name_of(table: Table) -> str:
    """Returns sqlglot's name for a table's dialect."""
    return sql_dialect(table).name


def engine_columns(table: Table) -> tuple[RelationColumn, ...]:
    """Returns a table's columns as its engine describes them. A loaded table has none."""
    return table.external.relation.columns if table.external else ()


def run(
    duck: DuckDBPool, query: str, tables: Sequence[Table], limits: QueryLimits, version: str = ""
) -> pa.Table:
    """Runs a query on the engine that holds these tables. `version` is that of the loaded ones' frames."""
    inputs: dict[str, DuckInput] = {}
    for table in tables:
        location = table.external.location if table.external else FrameInput(version, table.frame)
        if isinstance(location, DatabaseServer):
            return location.run(query, limits)
        inputs[table.name] = location
    return duck.run(query, inputs, limits)


def select_from(table: Table, columns: Sequence[str] = ()) -> exp.Select:
    """Builds a SELECT of these columns from a table, for `fetch`."""
    from threadframe._sql.syntax import build_select

    return build_select(columns, path_of(table))


def fetch(duck: DuckDBPool, table: Table, query: exp.Select, rows: int, seconds: float) -> DataFrame:
    """Returns the first rows of a query that threadframe itself built. Raises QueryError."""
    from threadframe._sql.result_frames import arrow_to_frame
    from threadframe._sql.rewrite.writer import write_sql

    text = write_sql(query.limit(rows), dialect_name_of(table))
    frame, _ = arrow_to_frame(run(duck, text, [table], QueryLimits(rows, _MAX_FETCH_BYTES, seconds)))
    return frame
