"""Gives a query's column to its own table, joining that table if need be. Small models leave joins out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp

from threadframe._data.joins import Join
from threadframe._data.sql_guide import sql_name
from threadframe._data.tables import Table

Sources = dict[str, Table]
"""By the name that the query calls each."""
_MOST_STEPS = 2


def add_missing_joins(tree: exp.Expr, named: Sources, joins: Sequence[Join]) -> None:
    """Only a query that could not run is changed, and only where it has one reading."""
    for column in list(tree.find_all(exp.Column)):
        _mend(column, named, joins)


def sources_of(select: exp.Select, named: Sources) -> Sources:
    """A SELECT's own tables. A subquery among them raises KeyError."""
    clauses = filter(None, [select.args.get("from_"), *(select.args.get("joins") or [])])
    return {clause.this.alias_or_name: named[clause.this.name.casefold()] for clause in clauses}


def _mend(column: exp.Column, named: Sources, joins: Sequence[Join]) -> None:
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
        column.set("table", identifier(holders[0]))


def _scopes(select: exp.Select | None, named: Sources) -> Iterator[Sources]:
    """Its own tables, then those of the queries round it."""
    while select:
        yield sources_of(select, named)
        select = select.parent_select


def _made(select: exp.Select) -> list[str]:
    """Names that the query makes up. In `t.stock AS stock`, the column must still be a real one."""
    aliases = select.find_all(exp.Alias)
    return [a.alias for a in aliases if all(c.name != a.alias for c in a.find_all(exp.Column))]


def _paths(here: Sources, owners: set[str], joins: Sequence[Join]) -> list[tuple[str, list[Join]]]:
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


def _join(select: exp.Select, here: Sources, alias: str, step: Join, table: Table) -> str:
    """A left join to a unique key neither drops a row nor repeats one."""
    for column in select.find_all(exp.Column):
        holders = [name for name, held in here.items() if _has(held, column.name)]
        is_bare = column.parent_select is select and not column.table
        if is_bare and len(holders) == 1 and _has(table, column.name):
            column.set("table", identifier(holders[0]))
    left = exp.column(identifier(step.left.label), identifier(alias))
    right = exp.column(identifier(step.right.label), identifier(table.name))
    select.append(
        "joins", exp.Join(this=exp.Table(this=identifier(table.name)), side="LEFT", on=left.eq(right))
    )
    here[table.name] = table
    return table.name


def identifier(name: str) -> exp.Identifier:
    return exp.to_identifier(name, quoted=sql_name(name) != name)


def _has(table: Table, name: str) -> bool:
    return any(label.casefold() == name.casefold() for label in table.schema)
