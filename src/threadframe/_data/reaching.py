"""Which engine answers for a table, and how that table is written there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from threadframe._data.tables import Table
from threadframe._engines.duck.host import DuckDB
from threadframe._engines.duck.inputs import Input, Loaded
from threadframe._engines.engine import Bounds, Server

if TYPE_CHECKING:
    import pyarrow as pa
    from pandas import DataFrame
    from sqlglot import exp

_OWN_BYTES = 256 << 20


def path_of(table: Table) -> tuple[str, ...]:
    return table.place.relation.path if table.place and table.server else (table.name,)


def dialect_of(table: Table) -> str:
    return table.server.dialect if table.server else "duckdb"


def run(duck: DuckDB, query: str, tables: Sequence[Table], bounds: Bounds, version: str = "") -> pa.Table:
    """On the one engine that holds these tables. `version` is that of the loaded ones' frames."""
    inputs: dict[str, Input] = {}
    for table in tables:
        holder = table.place.holder if table.place else Loaded(version, table.frame)
        if isinstance(holder, Server):
            return holder.run(query, bounds)
        inputs[table.name] = holder
    return duck.run(query, inputs, bounds)


def selecting(labels: Sequence[str], path: tuple[str, ...]) -> exp.Select:
    from sqlglot import exp

    names: Mapping[str, Any] = dict(zip(("this", "db", "catalog"), reversed(path), strict=False))
    table = exp.Table(**{part: exp.to_identifier(name, quoted=True) for part, name in names.items()})
    return exp.select(*(exp.column(label, quoted=True) for label in labels)).from_(table)


def fetch(duck: DuckDB, table: Table, query: exp.Select, rows: int, seconds: float) -> DataFrame:
    """The first rows of a query of our own. Raises QueryError."""
    from threadframe._engines.frames import to_frame
    from threadframe._engines.queries.writing import written

    text = written(query.limit(rows), dialect_of(table))
    return to_frame(run(duck, text, [table], Bounds(rows, _OWN_BYTES, seconds)))[0]
