"""Reads a view's definition, to find which columns of which tables each of its columns is made from."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.lineage import Node, lineage

from threadframe._sources import routing
from threadframe._sources.tables import Table
from threadframe._sql.syntax import find_tables, identifier

_KEEPING_TEXT_WHOLE = (exp.Lower, exp.Upper, exp.Coalesce, exp.Case, exp.If, exp.Min, exp.Max, exp.Connector)
_MAX_CACHED_SCHEMAS = 16


class ViewColumnSource(NamedTuple):
    """A column that a view's column is made from. `table` is blank if the account cannot read that table."""

    table: str
    column: str
    is_cut: bool
    """Whether a function that may cut text stands between the two."""


ViewLineage = Mapping[str, tuple[ViewColumnSource, ...] | None]
"""The sources of each of a view's columns. None means that the definition does not tell."""


class _TableSchema(NamedTuple):
    """All that tracing a view needs to know about a table in the same database."""

    name: str
    path: tuple[str, ...]
    """Its schema and name in its database, in lower case."""
    columns: tuple[str, ...]


def view_lineage(view: Table, tables: Mapping[str, Table]) -> ViewLineage:
    """Traces each column of a view to its sources.

    A definition is parsed once, and again only if it or the schema of its database changes.
    """
    same_source = [
        table for table in tables.values() if not table.members and table.source.name == view.source.name
    ]
    tracer = _tracer_for(tuple(map(_table_schema, same_source)))
    if view.sqlite_view:
        return tracer.trace(view.sqlite_view, "sqlite", tuple(view.schema))
    definition = view.external.relation.definition if view.external else ""
    return tracer.trace(definition, routing.dialect_name_of(view), tuple(view.schema))


def columns_cut_from(
    tables: Mapping[str, Table], columns: Collection[tuple[str, str]]
) -> set[tuple[str, str]]:
    """Finds the columns of loaded views that may hold pieces of these, through any number of views."""
    views = [table for table in tables.values() if table.is_view and not table.external]
    made_from = {
        (view.name, label): sources or ()
        for view in views
        for label, sources in view_lineage(view, tables).items()
    }
    derived = set(columns)
    pieces: set[tuple[str, str]] = set()
    # Each round follows the columns through one more view.
    for _ in views:
        for column, sources in made_from.items():
            reached = [source for source in sources if (source.table, source.column) in derived]
            if reached:
                derived.add(column)
            if any(source.is_cut or (source.table, source.column) in pieces for source in reached):
                pieces.add(column)
    return pieces


def _table_schema(table: Table) -> _TableSchema:
    path = table.external.relation.path[-2:] if table.external else (table.sheet,)
    return _TableSchema(table.name, tuple(map(str.lower, path)), tuple(table.schema))


@lru_cache(maxsize=_MAX_CACHED_SCHEMAS)
def _tracer_for(tables: tuple[_TableSchema, ...]) -> _ViewTracer:
    return _ViewTracer(tables)


class _ViewTracer:
    """Traces the views of one database, and remembers each result."""

    def __init__(self, tables: tuple[_TableSchema, ...]) -> None:
        self._tables = {table.name.lower(): table for table in tables}
        self._names_by_path = {table.path: table.name for table in tables}
        self._names_by_last_part = {path[-1]: name for path, name in reversed(self._names_by_path.items())}
        self._traced: dict[tuple[str, str, tuple[str, ...]], ViewLineage] = {}

    def trace(self, definition: str, dialect_name: str, labels: tuple[str, ...]) -> ViewLineage:
        """Returns the lineage of the view that has this definition and these columns."""
        key = (definition, dialect_name, labels)
        if key not in self._traced:
            try:
                self._traced[key] = self._parse_and_trace(definition, dialect_name, labels)
            except Exception:
                # A definition may be blank, for want of a privilege, or use anything that its engine allows.
                self._traced[key] = dict.fromkeys(labels)
        return self._traced[key]

    def _parse_and_trace(self, definition: str, dialect_name: str, labels: tuple[str, ...]) -> ViewLineage:
        statement = sqlglot.parse_one(definition, dialect_name)
        query = statement.expression if isinstance(statement, exp.Create) else statement
        self._use_catalog_names(query)
        schema = {
            name: dict.fromkeys(map(str.lower, table.columns), "UNKNOWN")
            for name, table in self._tables.items()
        }
        outputs = lineage(None, query, schema=schema)
        return {label: self._sources_of(node) for label, node in zip(labels, outputs.values(), strict=True)}

    def _use_catalog_names(self, query: exp.Expr) -> None:
        """Changes a query so that each table has its name in the catalog, and every name is in lower case."""
        for table in find_tables(query):
            name = table.name.lower()
            if name:
                catalog_name = self._names_by_path.get((table.db.lower(), name))
                catalog_name = catalog_name or self._names_by_last_part.get(name, f"unread {name}")
                table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy()))
                table.set("this", identifier(catalog_name))
        for node in query.find_all(exp.Table, exp.Column):
            node.set("db", None)
            node.set("catalog", None)
        for node in query.find_all(exp.Identifier):
            node.set("this", node.name.lower())

    def _sources_of(self, output: Node) -> tuple[ViewColumnSource, ...] | None:
        sources = list(self._walk(output, is_cut=False))
        return None if None in sources else tuple(filter(None, sources))

    def _walk(self, node: Node, *, is_cut: bool) -> Iterator[ViewColumnSource | None]:
        """Yields the columns that a node of sqlglot's lineage is made from, and None for any unknown one."""
        expression = node.expression.unalias().unnest()
        if isinstance(expression, exp.Table):
            yield self._find_column(expression.name, exp.to_column(node.name).name, is_cut)
        elif isinstance(expression, exp.Placeholder) or expression.find(exp.Anonymous):
            yield None  # The database's own function may read any table.
        elif not isinstance(expression, exp.Count):
            calls = expression.find_all(exp.Func, exp.Bracket)
            is_cut = is_cut or any(not isinstance(call, _KEEPING_TEXT_WHOLE) for call in calls)
            for source in node.downstream:
                yield from self._walk(source, is_cut=is_cut)

    def _find_column(self, table_name: str, column: str, is_cut: bool) -> ViewColumnSource | None:
        if column in ("", "*"):
            return None
        table = self._tables.get(table_name)
        if not table:
            return ViewColumnSource("", column, is_cut)
        for label in table.columns:
            if label.lower() == column:
                return ViewColumnSource(table.name, label, is_cut)
        return None
