"""Gives a query's column to its own table, joining that table if need be. Small models leave joins out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp

from threadframe._sources.profile.join_keys import JoinCandidate
from threadframe._sources.profile.sql_guide import sql_name
from threadframe._sources.tables import Table

TablesByAlias = dict[str, Table]
"""By the name that the query calls each."""
_MOST_STEPS = 2


def add_missing_joins(tree: exp.Expr, named: TablesByAlias, joins: Sequence[JoinCandidate]) -> None:
    """Only a query that could not run is changed, and only where it has one reading."""
    for column in list(tree.find_all(exp.Column)):
        _mend(column, named, joins)


def tables_in_select(select: exp.Select, named: TablesByAlias) -> TablesByAlias:
    """A SELECT's own tables. A subquery among them raises KeyError."""
    clauses = filter(None, [select.args.get("from_"), *(select.args.get("joins") or [])])
    return {clause.this.alias_or_name: named[clause.this.name.casefold()] for clause in clauses}


def _mend(column: exp.Column, named: TablesByAlias, joins: Sequence[JoinCandidate]) -> None:
    name, prefix, select = column.name, column.table.casefold(), column.parent_select
    scopes = list(_scopes(select, named))
    if not select or column.is_star or column.db or name.casefold() in {*map(str.casefold, _made(select))}:
        return
    if any(
        _has(t, name) for scope in scopes for alias, t in scope.items() if prefix in ("", alias.casefold())
    ):
        return
    here = scopes[0]
    if any(_has(table, prefix) for table in here.values()):  # a field of a record
        return
    # A table that is named, and has the column, is the one that was meant.
    wanted = [named[prefix]] if prefix in named and _has(named[prefix], name) else list(named.values())
    owners = {table.name for table in wanted if _has(table, name)}
    holders = [alias for alias, table in here.items() if table.name in owners]
    if not holders and len(paths := _paths(here, owners, joins)) == 1:
        alias, steps = paths[0]
        for step in steps:
            alias = _join(select, here, alias, step, named[step.right.table.casefold()])
        holders = [alias]
    if len(holders) == 1:
        column.set("table", sql_identifier(holders[0]))


def _scopes(select: exp.Select | None, named: TablesByAlias) -> Iterator[TablesByAlias]:
    """Its own tables, then those of the queries round it."""
    while select:
        yield tables_in_select(select, named)
        select = select.parent_select


def _made(select: exp.Select) -> list[str]:
    """Names that the query makes up. In `t.stock AS stock`, the column must still be a real one."""
    aliases = select.find_all(exp.Alias)
    return [a.alias for a in aliases if all(c.name != a.alias for c in a.find_all(exp.Column))]


def _paths(
    here: TablesByAlias, owners: set[str], joins: Sequence[JoinCandidate]
) -> list[tuple[str, list[JoinCandidate]]]:
    """The shortest ways to an owner, in steps that each find at most one row."""
    steps = [step for join in joins for step in join.lookups()]
    seen = {table.name for table in here.values()}
    paths = [(alias, [step]) for alias, t in here.items() for step in steps if step.left.table == t.name]
    for _ in range(_MOST_STEPS):
        paths = [(alias, path) for alias, path in paths if path[-1].right.table not in seen]
        if found := [(alias, path) for alias, path in paths if path[-1].right.table in owners]:
            return found
        seen |= {path[-1].right.table for _, path in paths}
        paths = [(a, [*p, step]) for a, p in paths for step in steps if step.left.table == p[-1].right.table]
    return []


def _join(select: exp.Select, here: TablesByAlias, alias: str, step: JoinCandidate, table: Table) -> str:
    """A left join to a unique key neither drops a row nor repeats one."""
    for column in select.find_all(exp.Column):
        holders = [name for name, held in here.items() if _has(held, column.name)]
        is_bare = column.parent_select is select and not column.table
        if is_bare and len(holders) == 1 and _has(table, column.name):
            column.set("table", sql_identifier(holders[0]))
    left = exp.column(sql_identifier(step.left.label), sql_identifier(alias))
    right = exp.column(sql_identifier(step.right.label), sql_identifier(table.name))
    select.append(
        "joins", exp.Join(this=exp.Table(this=sql_identifier(table.name)), side="LEFT", on=left.eq(right))
    )
    here[table.name] = table
    return table.name


def sql_identifier(name: str) -> exp.Identifier:
    return exp.to_identifier(name, quoted=sql_name(name) != name)


def _has(table: Table, name: str) -> bool:
    return any(label.casefold() == name.casefold() for label in table.schema)
