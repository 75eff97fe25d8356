"""Reads a view's definition, to find which columns of which tables each of its columns is made from."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.lineage import Node, lineage

from threadframe._sources import routing
from threadframe._sources.tables import Table

_KEEPING_TEXT_WHOLE = (exp.Lower, exp.Upper, exp.Coalesce, exp.Case, exp.If, exp.Min, exp.Max, exp.Connector)


class ViewColumnSource(NamedTuple):
    """A column that a view's column is made from. `table` is blank if the account cannot read that table."""

    table: str
    column: str
    is_cut: bool
    """Whether a function that may cut text stands between the two."""


def view_lineage(view: Table, tables: Mapping[str, Table]) -> dict[str, list[ViewColumnSource] | None]:
    """For each of the view's columns. None means that the definition does not tell."""
    labels, dialect = list(view.schema), "sqlite" if view.sqlite_view else routing.dialect_of(view)
    definition = view.sqlite_view or (view.external.relation.definition if view.external else "")
    beside = [t for t in tables.values() if not t.members and t.source.name == view.source.name]
    try:
        query = _with_plain_names(sqlglot.parse_one(definition, dialect), beside)
        schema = {table.name: dict.fromkeys(map(str.lower, table.schema), "UNKNOWN") for table in beside}
        outputs = lineage(None, query, schema={name.lower(): columns for name, columns in schema.items()})
        names = {table.name.lower(): table for table in beside}
        return {label: _origins(node, names) for label, node in zip(labels, outputs.values(), strict=True)}
    except Exception:
        # A definition may be blank, for want of a privilege, or use anything that its engine allows.
        return dict.fromkeys(labels)


def columns_cut_from(
    tables: Mapping[str, Table], columns: Collection[tuple[str, str]]
) -> set[tuple[str, str]]:
    """The columns of loaded views that may hold pieces of these, through any number of views."""
    views = [table for table in tables.values() if table.is_view and not table.external]
    made_from = {
        (view.name, label): found or ()
        for view in views
        for label, found in view_lineage(view, tables).items()
    }
    holding, pieces = set(columns), set[tuple[str, str]]()
    for _ in views:
        for label, found in made_from.items():
            sources = [origin for origin in found if (origin.table, origin.column) in holding]
            if sources:
                holding.add(label)
            if any(origin.is_cut or (origin.table, origin.column) in pieces for origin in sources):
                pieces.add(label)
    return pieces


def _with_plain_names(statement: exp.Expr, beside: list[Table]) -> exp.Expr:
    """The view's query, with each table under its name in the catalog, and every name in lower case."""
    query = statement.expression if isinstance(statement, exp.Create) else statement
    own = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    paths = {
        tuple(map(str.lower, t.external.relation.path[-2:] if t.external else [t.sheet])): t.name
        for t in beside
    }
    by_last_name = {path[-1]: name for path, name in reversed(paths.items())}
    for table in query.find_all(exp.Table):
        schema, name = table.db.lower(), table.name.lower()
        if name and (schema or name not in own):
            known = paths.get((schema, name)) or by_last_name.get(name) or f"unread {name}"
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy()))
            table.set("this", exp.to_identifier(known, quoted=True))
    for node in query.find_all(exp.Table, exp.Column):
        node.set("db", None)
        node.set("catalog", None)
    for identifier in query.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
    return query


def _origins(output: Node, tables: Mapping[str, Table]) -> list[ViewColumnSource] | None:
    found = list(_walk(output, tables, is_cut=False))
    return None if None in found else [origin for origin in found if origin]


def _walk(node: Node, tables: Mapping[str, Table], *, is_cut: bool) -> Iterator[ViewColumnSource | None]:
    expression = node.expression.unalias().unnest()
    if isinstance(expression, exp.Table):
        table, column = tables.get(expression.name), exp.to_column(node.name).name
        label = next((label for label in table.schema if label.lower() == column), None) if table else column
        yield ViewColumnSource(table.name if table else "", label, is_cut) if label and label != "*" else None
    elif isinstance(expression, exp.Placeholder) or expression.find(exp.Anonymous):
        yield None  # The database's own function may read any table.
    elif not isinstance(expression, exp.Count):
        is_cut = is_cut or any(
            not isinstance(each, _KEEPING_TEXT_WHOLE) for each in expression.find_all(exp.Func, exp.Bracket)
        )
        for source in node.downstream:
            yield from _walk(source, tables, is_cut=is_cut)
