"""Adds the joins that a small model left out, and points each column at the table that has it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp

from threadframe._sources.profile.join_keys import JoinCandidate
from threadframe._sources.profile.sql_guide import sql_name
from threadframe._sources.tables import Table

TablesByAlias = dict[str, Table]
"""Tables, by the name that a query calls each."""
_MAX_JOINS_ADDED = 2


def add_missing_joins(tree: exp.Expr, tables: TablesByAlias, joins: Sequence[JoinCandidate]) -> None:
    """Qualifies each column that its SELECT's tables lack, and joins the table that has it.

    Only a query that could not run is changed, and only where it has one reading. `tables` has every table,
    by its name in lower case.
    """
    for column in list(tree.find_all(exp.Column)):
        _resolve_column(column, tables, joins)


def tables_in_select(select: exp.Select, tables: TablesByAlias) -> TablesByAlias:
    """A SELECT's own tables. A subquery among them raises KeyError."""
    clauses = filter(None, [select.args.get("from_"), *(select.args.get("joins") or [])])
    return {clause.this.alias_or_name: tables[clause.this.name.casefold()] for clause in clauses}


def _resolve_column(column: exp.Column, tables: TablesByAlias, joins: Sequence[JoinCandidate]) -> None:
    name = column.name
    qualifier = column.table.casefold()
    select = column.parent_select
    scopes = list(_scopes(select, tables))
    if (
        not select
        or column.is_star
        or column.db
        or name.casefold() in map(str.casefold, _invented_names(select))
    ):
        return
    visible = [
        table for scope in scopes for alias, table in scope.items() if qualifier in ("", alias.casefold())
    ]
    if any(_has_column(table, name) for table in visible):
        return
    selected = scopes[0]
    if any(_has_column(table, qualifier) for table in selected.values()):  # a field of a record
        return
    # A table that is named, and has the column, is the one that was meant.
    if qualifier in tables and _has_column(tables[qualifier], name):
        owners = {tables[qualifier].name}
    else:
        owners = {table.name for table in tables.values() if _has_column(table, name)}
    aliases = [alias for alias, table in selected.items() if table.name in owners]
    if not aliases and len(paths := _join_paths(selected, owners, joins)) == 1:
        alias, steps = paths[0]
        for step in steps:
            alias = _add_join(select, selected, alias, step, tables[step.right.table.casefold()])
        aliases = [alias]
    if len(aliases) == 1:
        column.set("table", sql_identifier(aliases[0]))


def _scopes(select: exp.Select | None, tables: TablesByAlias) -> Iterator[TablesByAlias]:
    """The tables of a SELECT, and then those of each query around it."""
    while select:
        yield tables_in_select(select, tables)
        select = select.parent_select


def _invented_names(select: exp.Select) -> list[str]:
    """The names that the query makes up. In `t.stock AS stock`, the column must still be a real one."""
    return [
        aliased.alias
        for aliased in select.find_all(exp.Alias)
        if all(column.name != aliased.alias for column in aliased.find_all(exp.Column))
    ]


def _join_paths(
    selected: TablesByAlias, owners: set[str], joins: Sequence[JoinCandidate]
) -> list[tuple[str, list[JoinCandidate]]]:
    """The shortest paths to an owner, each from an alias, in steps that each find at most one row."""
    lookups = [step for join in joins for step in join.lookups()]

    def steps_from(table: str) -> list[JoinCandidate]:
        return [step for step in lookups if step.left.table == table]

    seen = {table.name for table in selected.values()}
    paths = [(alias, [step]) for alias, table in selected.items() for step in steps_from(table.name)]
    for _ in range(_MAX_JOINS_ADDED):
        paths = [(alias, path) for alias, path in paths if path[-1].right.table not in seen]
        if found := [(alias, path) for alias, path in paths if path[-1].right.table in owners]:
            return found
        seen |= {path[-1].right.table for _, path in paths}
        paths = [(alias, [*path, step]) for alias, path in paths for step in steps_from(path[-1].right.table)]
    return []


def _add_join(
    select: exp.Select, selected: TablesByAlias, alias: str, step: JoinCandidate, table: Table
) -> str:
    """Joins a table, and returns its name. A left join to a unique key neither drops nor repeats a row."""
    # A bare column that the new table has too would become ambiguous.
    for column in select.find_all(exp.Column):
        aliases = [name for name, source in selected.items() if _has_column(source, column.name)]
        is_bare = column.parent_select is select and not column.table
        if is_bare and len(aliases) == 1 and _has_column(table, column.name):
            column.set("table", sql_identifier(aliases[0]))
    left = exp.column(sql_identifier(step.left.label), sql_identifier(alias))
    right = exp.column(sql_identifier(step.right.label), sql_identifier(table.name))
    select.append(
        "joins", exp.Join(this=exp.Table(this=sql_identifier(table.name)), side="LEFT", on=left.eq(right))
    )
    selected[table.name] = table
    return table.name


def sql_identifier(name: str) -> exp.Identifier:
    """A name as a sqlglot identifier, quoted only if it has to be."""
    return exp.to_identifier(name, quoted=sql_name(name) != name)


def _has_column(table: Table, name: str) -> bool:
    return any(label.casefold() == name.casefold() for label in table.schema)
