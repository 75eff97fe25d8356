"""Lists a query's tables, quotes names and text, and takes clauses apart, all with sqlglot."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from threadframe._dialects import SqlDialect


def quote_name(dialect: SqlDialect, *path: str) -> str:
    """Quotes a name, or each part of a dotted one, so that no character in it is read as SQL."""
    return ".".join(identifier(name).sql(dialect.name) for name in path)


def quote_string(dialect: SqlDialect, text: str) -> str:
    """Writes a text as a string literal, so that no character in it is read as SQL."""
    return exp.Literal.string(text).sql(dialect.name)


def identifier(name: str) -> exp.Identifier:
    """Makes the node for a name that is always quoted."""
    return exp.to_identifier(name, quoted=True)


def set_table_path(table: exp.Table, path: Sequence[str]) -> None:
    """Makes a table's node name `path`, which is a table's name after any catalog and schema."""
    names = dict(zip(("this", "db", "catalog"), reversed(path), strict=False))
    for part in ("this", "db", "catalog"):
        table.set(part, identifier(names[part]) if part in names else None)


def build_select(columns: Sequence[str], path: Sequence[str]) -> exp.Select:
    """Builds a SELECT of these columns from the table at `path`."""
    table = exp.Table()
    set_table_path(table, path)
    return exp.select(*(exp.column(name, quoted=True) for name in columns)).from_(table)


def find_tables(tree: exp.Expr) -> list[exp.Table]:
    """Lists the nodes that name a stored table or view, at any depth of a query.

    Only table functions, and names that sqlglot's `Scope` shows to be a CTE's, are left out. A table in some
    construct that `Scope` does not follow is therefore still listed. It may raise SqlglotError.
    """
    tables = list(tree.find_all(exp.Table))
    if tree.find(exp.CTE):
        tables = [table for table, is_cte in zip(tables, _mark_cte_names(tree), strict=True) if not is_cte]
    return [table for table in tables if not is_table_function(table)]


def is_table_function(table: exp.Table) -> bool:
    """Tells whether a table's node is a call such as `generate_series(1, 3)`."""
    return isinstance(table.this, exp.Func) and not table.db


def _mark_cte_names(tree: exp.Expr) -> Iterator[bool]:
    """Tells for each table's node, in the order of `find_all`, whether it names a CTE, ignoring case."""
    tree = tree.copy()
    tables = list(tree.find_all(exp.Table))
    for node in list(tree.find_all(exp.CTE, exp.Subquery)):
        if isinstance(node, exp.CTE):
            # Scope does not see that a UNION in brackets is recursive.
            node.set("this", node.this.unnest())
        if not isinstance(node.this, exp.Query | exp.Table):
            # It also passes over a body that is no query, such as a PIVOT.
            node.set("this", exp.Select(from_=exp.From(this=node.this)))
    scopes = {id(scope.expression): scope for scope in traverse_scope(tree)}
    for table in tables:
        visible = {name.casefold() for name in _enclosing_scope(table, scopes).cte_sources}
        yield len(table.parts) == 1 and table.name.casefold() in visible


def _enclosing_scope(node: exp.Expr, scopes: Mapping[int, Scope]) -> Scope:
    while id(node) not in scopes and node.parent:
        node = node.parent
    return scopes.get(id(node)) or Scope(node)


def select_sources(select: exp.Select) -> list[exp.Expr]:
    """Lists what one SELECT reads, in order: its FROM, its joins and its lateral views."""
    clauses = [select.args.get("from_"), *joins_of(select)]
    return [clause.this for clause in clauses if clause] + (select.args.get("laterals") or [])


def joins_of(select: exp.Expr) -> list[exp.Join]:
    """Lists one SELECT's own joins."""
    return select.args.get("joins") or []


def conjuncts(clause: exp.Expr | None) -> list[exp.Expr]:
    """Lists the parts of a WHERE, a HAVING or an ON that AND joins."""
    if clause is None:
        return []
    test = (clause.this if isinstance(clause, exp.Where | exp.Having) else clause).unnest()
    return [*conjuncts(test.this), *conjuncts(test.expression)] if isinstance(test, exp.And) else [test]


def case_results(choice: exp.Expr) -> list[exp.Expr]:
    """Lists the values that a CASE or an IF can give."""
    branches = (choice, *choice.args.get("ifs", ()))
    values = (branch.args.get(name) for branch in branches for name in ("true", "false", "default"))
    return [value for value in values if value]


def sort_key_owner(key: exp.Ordered) -> exp.Expr | None:
    """Returns the query, window or function whose ORDER BY holds this key."""
    return key.parent.parent if key.parent else None
