"""Writes out, inside a query, the SELECT behind each table that definitions have made or changed."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from threadframe._sql.check.query_check import CheckedQuery, QueryableTable, table_placeholder
from threadframe._sql.syntax import set_table_path


def expand_views(query: CheckedQuery) -> CheckedQuery:
    """Returns the query over stored tables alone. One that reads no view is returned as it is."""
    if not any(table.view for table in query.tables):
        return query
    stored: list[QueryableTable] = []
    views: list[QueryableTable] = []

    def expand(part: CheckedQuery, tree: exp.Query) -> exp.Query:
        needed = _names_needed(tree)
        for node, table in list(part.table_nodes(tree)):
            if not table.view:
                if table not in stored:
                    stored.append(table)
                set_table_path(node, [table_placeholder(stored.index(table))])
                continue
            views.append(table)
            body = table.view.tree.copy()
            if needed is not None and table.view_keeps_rows:
                _drop_other_columns(body, needed)
            parts = {name: node.args.get(name) for name in ("alias", "joins", "laterals", "pivots", "sample")}
            node.replace(exp.Subquery(this=expand(table.view, body), **parts))
        return tree

    tree = expand(query, query.tree.copy())
    return replace(query, tree=tree, tables=tuple(_with_facts_of(views, table) for table in stored))


def _names_needed(tree: exp.Query) -> set[str] | None:
    """Returns every name in a query, in lower case, or None if it may read a column without naming it."""
    aliases = list(tree.find_all(exp.TableAlias))
    bare_names = {column.name.casefold() for column in tree.find_all(exp.Column) if not column.table}
    may_read_any = (
        any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
        or tree.find(exp.Columns, exp.Pivot, exp.PositionalColumn)
        or any(join.method == "NATURAL" for join in tree.find_all(exp.Join))
        or any(alias.columns or alias.name.casefold() in bare_names for alias in aliases)
    )
    return None if may_read_any else {name.name.casefold() for name in tree.find_all(exp.Identifier)}


def _drop_other_columns(view: exp.Query, needed: set[str]) -> None:
    """Leaves out the columns that the query does not use, so that they need no check and cost nothing."""
    used = [output for output in view.selects if output.alias_or_name.casefold() in needed]
    view.set("expressions", used or [exp.alias_(exp.Literal.number(1), "one")])


def _with_facts_of(views: list[QueryableTable], table: QueryableTable) -> QueryableTable:
    """Gives a stored table what the rewrites must know of the views' columns, which they look up by name."""
    return replace(
        table,
        timestamp_columns=table.timestamp_columns.union(*(view.timestamp_columns for view in views)),
        month_label_examples=tuple(pair for known in (table, *views) for pair in known.month_label_examples),
        not_null_columns=frozenset(),
    )
