"""Which engine answers for a table, and how that table is written there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from threadframe._sources.tables import Table
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.backends.duck.inputs import DuckInput, FrameInput
from threadframe._sql.engine import DatabaseServer, QueryLimits

if TYPE_CHECKING:
    import pyarrow as pa
    from pandas import DataFrame
    from sqlglot import exp

_OWN_BYTES = 256 << 20


def path_of(table: Table) -> tuple[str, ...]:
    return table.external.relation.path if table.external and table.server else (table.name,)


def dialect_of(table: Table) -> str:
    return table.server.dialect if table.server else "duckdb"


def run(
    duck: DuckDBPool, query: str, tables: Sequence[Table], bounds: QueryLimits, version: str = ""
) -> pa.Table:
    """On the one engine that holds these tables. `version` is that of the loaded ones' frames."""
    inputs: dict[str, DuckInput] = {}
    for table in tables:
        holder = table.external.location if table.external else FrameInput(version, table.frame)
        if isinstance(holder, DatabaseServer):
            return holder.run(query, bounds)
        inputs[table.name] = holder
    return duck.run(query, inputs, bounds)


def build_select(labels: Sequence[str], path: tuple[str, ...]) -> exp.Select:
    from sqlglot import exp

    names: Mapping[str, Any] = dict(zip(("this", "db", "catalog"), reversed(path), strict=False))
    table = exp.Table(**{part: exp.to_identifier(name, quoted=True) for part, name in names.items()})
    return exp.select(*(exp.column(label, quoted=True) for label in labels)).from_(table)


def fetch(duck: DuckDBPool, table: Table, query: exp.Select, rows: int, seconds: float) -> DataFrame:
    """The first rows of a query of our own. Raises QueryError."""
    from threadframe._sql.result_frames import arrow_to_frame
    from threadframe._sql.rewrite.writer import write_sql

    text = write_sql(query.limit(rows), dialect_of(table))
    return arrow_to_frame(run(duck, text, [table], QueryLimits(rows, _OWN_BYTES, seconds)))[0]
