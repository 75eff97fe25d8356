"""Works out which table each column of a query belongs to."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema

from threadframe._sql.check.query_check import CheckedQuery, QueryableTable, table_placeholder
from threadframe._sql.engine import QueryError
from threadframe._sql.syntax import conjuncts, joins_of, quote_name, select_sources

_MAX_NAMED = 3


def qualify_join_keys(query: CheckedQuery) -> None:
    """Changes the tree so that a bare join key names one of its tables.

    An engine calls such a key ambiguous, though an inner join has made its two sides equal.
    """
    for select in query.tree.find_all(exp.Select):
        joins = joins_of(select)
        sources = _known_sources(query, select)
        are_plain = all(join.args.get("on") and not (join.side or join.method) for join in joins)
        if len(sources) <= len(joins) or not are_plain or select.is_star:
            continue
        equal_pairs = _equal_column_pairs(joins)
        # ORDER BY may name these bare.
        outputs = {output.alias_or_name.casefold() for output in select.expressions if not _is_bare(output)}
        columns = [
            column
            for column in select.find_all(exp.Column)
            if column.find_ancestor(exp.Query, exp.Lambda) is select
        ]
        for column in filter(_is_bare, columns):
            name = column.name.casefold()
            owners = {node.alias.casefold(): node for node, table in sources if table.has_column(name)}
            if len(owners) < 2 or {(alias, name) for alias in owners} not in equal_pairs or name in outputs:
                continue
            # The side that the query uses elsewhere comes first, since GROUP BY tells the two apart.
            used_aliases = [
                other.table.casefold()
                for other in columns
                if other.name.casefold() == name and not _is_in_join(other)
            ]
            side = next(alias for alias in (*used_aliases, *owners) if alias in owners)
            column.set("table", owners[side].args["alias"].this.copy())


def _equal_column_pairs(joins: Sequence[exp.Join]) -> list[set[tuple[str, str]]]:
    """Lists the pairs of columns that inner joins set equal, each as an alias and a name in lower case."""
    pairs = []
    for join in joins:
        if join.kind not in ("", "INNER"):
            continue
        for test in conjuncts(join.args["on"]):
            if isinstance(test, exp.EQ) and all(
                isinstance(side, exp.Column) for side in test.iter_expressions()
            ):
                pairs.append(
                    {(side.table.casefold(), side.name.casefold()) for side in test.find_all(exp.Column)}
                )
    return pairs


def misplaced_column_hints(query: CheckedQuery, tables: Sequence[QueryableTable]) -> list[str]:
    """Tells the model which table has a column that a refused query looked for in another.

    An engine says where a column is not, but not where it is.
    """
    by_alias = {node.alias: table for node, table in query.table_nodes()}
    own_names = {node.alias.casefold() for node in query.tree.find_all(exp.Alias, exp.Subquery, exp.Table)}
    own_names -= {alias.casefold() for alias in by_alias}
    hints = []
    for column in query.tree.find_all(exp.Column):
        name = column.name.casefold()
        prefix = column.table.casefold()
        searched = [table for alias, table in by_alias.items() if prefix in ("", alias.casefold())]
        if any(table.has_column(name) for table in searched) or (prefix or name) in own_names:
            continue
        joined = [f"{alias}.{column.name}" for alias, table in by_alias.items() if table.has_column(name)]
        others = [table.name for table in tables if table.has_column(name)]
        if joined:
            hints.append(f"Write {' or '.join(joined[:_MAX_NAMED])}: no other table here has {column.name}.")
        elif others:
            hints.append(
                f"{column.name} is in {' and '.join(others[:_MAX_NAMED])}, which the query must join."
            )
    return list(dict.fromkeys(hints))[:_MAX_NAMED]


def _known_sources(query: CheckedQuery, select: exp.Select) -> list[tuple[exp.Expr, QueryableTable]]:
    """Lists the sources of a SELECT whose columns are known: stored tables, with no column renamed."""
    sources = [node for node in select_sources(select) if not node.alias_column_names]
    return [(node, table) for node in sources if (table := query.table_for(node))]


def _is_bare(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and not node.table


def _is_in_join(column: exp.Column) -> bool:
    return isinstance(column.find_ancestor(exp.Join, exp.Query), exp.Join)


def qualify_columns(query: CheckedQuery) -> tuple[exp.Query, list[Scope]]:
    """Returns a copy of the tree with no `*`, USING or bare column, and its scopes, innermost first.

    Raises QueryError with sqlglot's reason.
    """
    dialect = query.dialect
    schema: dict[str, object] = {}
    for position, table in enumerate(query.tables):
        columns = {quote_name(dialect, label): "UNKNOWN" for label in table.columns}
        schema[quote_name(dialect, table_placeholder(position))] = columns
    tree = query.tree.copy()
    try:
        qualify(tree, dialect=dialect.name, schema=MappingSchema(schema, dialect=dialect.name))
        return tree, traverse_scope(tree)
    except (SqlglotError, RecursionError, AssertionError, LookupError, TypeError, AttributeError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise QueryError(re.sub(r"\.? Line: \d+, Col: \d+\.?|\.$", "", cause)) from None
