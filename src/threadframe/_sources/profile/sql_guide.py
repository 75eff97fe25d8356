"""What the model is told of the tables that only `sql` reaches."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache

from threadframe._sources.tables import Table

_RULES = (
    "A table marked with an engine is no variable. Query it in a cell with sql(query, **params), which "
    "returns a DataFrame: sql('SELECT a, sum(b) AS b FROM t WHERE day >= :since AND a IN :names GROUP BY a', "
    "since=today - pd.Timedelta(days=7), names=[...]). Filter, join and aggregate in the query, and go on in "
    "pandas. A query is one SELECT over one source. Values, ranges and sizes below are only samples. "
    "sql(\"SHOW TABLES LIKE '%word%'\") and sql('DESCRIBE t') give what is not listed."
)
_DIALECTS = {
    "postgres": "here 7 / 2 is 3.5, so use div or floor for a whole number",
    "mysql": "quote names with backticks",
    "spark": "quote names with backticks",
    "duckdb": "it can also join the loaded tables",
}
_PLAIN = re.compile(r"[a-z_][a-z0-9_]*")


def preface(tables: Iterable[Table]) -> str:
    dialects = {t.engine: t.server.dialect if t.server else "duckdb" for t in tables if t.external}
    notes = "; ".join(f"{engine}'s SQL ({_DIALECTS[dialect]})" for engine, dialect in dialects.items())
    return f"{_RULES} Write {notes}." if dialects else ""


def engine_labels(tables: Collection[Table]) -> dict[str, str]:
    """For each table. Two databases of one kind are told apart by their names."""
    sources = Counter(engine for engine, _ in {(t.engine, t.source.name) for t in tables if t.server})
    return {t.name: f"{t.engine} at {t.source.name}" if sources[t.engine] > 1 else t.engine for t in tables}


def sql_name(label: str, table: Table | None = None) -> str:
    return label if _PLAIN.fullmatch(label) and label not in _reserved() else quote_identifier(label, table)


def quote_identifier(label: str, table: Table | None) -> str:
    mark = "`" if table and table.server and table.server.dialect in ("mysql", "spark") else '"'
    return f"{mark}{label.replace(mark, mark * 2)}{mark}"


def sql_literal(value: object) -> str:
    """Python would put a text with an apostrophe in double quotes, which SQL takes for a name."""
    is_plain = isinstance(value, str) and value.isprintable()
    return "'" + str(value).replace("'", "''") + "'" if is_plain else repr(value)


def describe_size(table: Table) -> str:
    """A server's estimate is rounded, so that nobody takes it for a count."""
    if table.rows is None:
        return "a view" if table.external and table.external.relation.is_view else ""
    return f"about {float(f'{table.rows:.2g}'):.0f} rows" if table.server else f"{table.rows} rows"


@cache
def _reserved() -> frozenset[str]:
    from sqlglot import Dialect

    dialects = map(Dialect.get_or_raise, ("mysql", "duckdb"))
    return frozenset({"user"}.union(*(each.generator_class.RESERVED_KEYWORDS for each in dialects)))
