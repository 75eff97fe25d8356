"""Writes what the model is told about the tables that only `sql` reaches, and their names as SQL.

sqlglot is slow to import and most conversations need no SQL, so it is imported where it is used.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache

from threadframe._dialects import DIALECTS, DUCKDB
from threadframe._sources import routing
from threadframe._sources.tables import Table

_RULES = (
    "A table marked with an engine is no variable. Query it in a cell with sql(query, **params), which "
    "returns a DataFrame: sql('SELECT a, sum(b) AS b FROM t WHERE day >= :since AND a IN :names GROUP BY a', "
    "since=today - pd.Timedelta(days=7), names=[...]). Filter, join and aggregate in the query, and go on in "
    "pandas. A query is one SELECT over one source. Values, ranges and sizes below are only samples. "
    "sql(\"SHOW TABLES LIKE '%word%'\") and sql('DESCRIBE t') give what is not listed."
)
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")


def preface(tables: Iterable[Table]) -> str:
    """Writes the rules for using `sql`, with advice for each dialect, unless every table is loaded."""
    dialects = {table.engine: routing.sql_dialect(table) for table in tables if table.external}
    advice = "; ".join(f"{engine}'s SQL ({dialect.advice})" for engine, dialect in dialects.items())
    return f"{_RULES} Write {advice}." if dialects else ""


def engine_labels(tables: Collection[Table]) -> dict[str, str]:
    """Returns the engine to show beside each table. Two databases of one kind are told apart by name."""
    servers = {(table.engine, table.source.name) for table in tables if table.server}
    counts = Counter(engine for engine, _ in servers)
    return {
        table.name: f"{table.engine} at {table.source.name}" if counts[table.engine] > 1 else table.engine
        for table in tables
    }


def sql_name(label: str, table: Table | None = None) -> str:
    """Writes a name as a query must: bare if it can be, and otherwise quoted for the table's dialect."""
    if _PLAIN_NAME.fullmatch(label) and label not in _reserved_words():
        return label
    return quote_identifier(label, table)


def quote_identifier(label: str, table: Table | None) -> str:
    """Quotes a name for the table's dialect, or for DuckDB if there is no table."""
    from threadframe._sql.syntax import quote_name

    return quote_name(routing.sql_dialect(table) if table else DUCKDB, label)


def sql_literal(value: object) -> str:
    """Writes a value for the model to copy into a query.

    Python would put a text with an apostrophe in double quotes, which SQL takes for a name.
    """
    from threadframe._sql.syntax import quote_string

    if isinstance(value, str) and value.isprintable():
        return quote_string(DUCKDB, value)
    return repr(value)


def describe_size(table: Table) -> str:
    """Says how many rows a table has. A server's estimate is rounded, so that nobody takes it for a count."""
    if table.rows is None:
        return "a view" if table.external and table.external.relation.is_view else ""
    if not table.server:
        return f"{table.rows} rows"
    rounded = float(f"{table.rows:.2g}")
    return f"about {rounded:.0f} rows"


@cache
def _reserved_words() -> frozenset[str]:
    """Returns the words that some dialect reserves, so that a bare name is safe in all of them."""
    from sqlglot import Dialect

    words = {"user"}
    for name in DIALECTS:
        words.update(Dialect.get_or_raise(name).generator_class.RESERVED_KEYWORDS)
    return frozenset(words)
