"""Which table a query's column belongs to."""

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
from threadframe._sql.syntax import conjuncts

_MOST_NAMED = 3


def qualify_join_keys(query: CheckedQuery) -> None:
    """An engine calls a bare key ambiguous, though an inner join has made its two sides equal."""
    for select in query.tree.find_all(exp.Select):
        joins, sources = select.args.get("joins") or [], _sources(query, select)
        is_plain = all(join.args.get("on") and not (join.side or join.method) for join in joins)
        if len(sources) <= len(joins) or not is_plain or select.is_star:
            continue
        equal = [
            {(side.table.casefold(), side.name.casefold()) for side in test.find_all(exp.Column)}
            for join in joins
            if join.kind in ("", "INNER")
            for test in conjuncts(join.args["on"])
            if isinstance(test, exp.EQ)
            and all(isinstance(side, exp.Column) for side in test.iter_expressions())
        ]
        # ORDER BY may name these bare.
        outputs = {each.alias_or_name.casefold() for each in select.expressions if not _is_bare(each)}
        own = [c for c in select.find_all(exp.Column) if c.find_ancestor(exp.Query, exp.Lambda) is select]
        for column in filter(_is_bare, own):
            name = column.name.casefold()
            holders = {table.alias.casefold(): table for table, known in sources if known.has_column(name)}
            if len(holders) < 2 or {(alias, name) for alias in holders} not in equal or name in outputs:
                continue
            # The side that the query uses elsewhere, since GROUP BY tells the two apart.
            used = (c.table.casefold() for c in own if c.name.casefold() == name and not _is_in_a_join(c))
            side = next(alias for alias in (*used, *holders) if alias in holders)
            column.set("table", holders[side].args["alias"].this.copy())


def misplaced_column_hints(query: CheckedQuery, tables: Sequence[QueryableTable]) -> list[str]:
    """For a query that its engine refused. An engine says where a column is not, but not where it is."""
    aliases = {
        table.alias: known for table in query.tree.find_all(exp.Table) if (known := query.table_for(table))
    }
    made = {each.alias.casefold() for each in query.tree.find_all(exp.Alias, exp.Subquery, exp.Table)}
    made -= {alias.casefold() for alias in aliases}
    said = []
    for column in query.tree.find_all(exp.Column):
        name, prefix = column.name.casefold(), column.table.casefold()
        looked_in = [known for alias, known in aliases.items() if prefix in ("", alias.casefold())]
        if any(known.has_column(name) for known in looked_in) or (prefix or name) in made:
            continue
        joined = [f"{alias}.{column.name}" for alias, known in aliases.items() if known.has_column(name)]
        others = [known.name for known in tables if known.has_column(name)]
        if joined:
            said.append(f"Write {' or '.join(joined[:_MOST_NAMED])}: no other table here has {column.name}.")
        elif others:
            said.append(
                f"{column.name} is in {' and '.join(others[:_MOST_NAMED])}, which the query must join."
            )
    return list(dict.fromkeys(said))[:_MOST_NAMED]


def _sources(query: CheckedQuery, select: exp.Select) -> list[tuple[exp.Table, QueryableTable]]:
    """Those whose columns are known."""
    clauses = filter(None, [select.args.get("from_"), *(select.args.get("joins") or [])])
    plain = (c.this for c in clauses if isinstance(c.this, exp.Table) and not c.this.alias_column_names)
    return [(table, known) for table in plain if (known := query.table_for(table))]


def _is_bare(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and not node.table


def _is_in_a_join(column: exp.Column) -> bool:
    return isinstance(column.find_ancestor(exp.Join, exp.Query), exp.Join)


def qualify_columns(query: CheckedQuery) -> tuple[exp.Query, list[Scope]]:
    """A copy of the tree with no `*`, USING or bare column, and its scopes, innermost first.

    Raises QueryError with sqlglot's reason.
    """

    def quoted(name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(query.dialect)

    schema: dict[str, object] = {
        quoted(table_placeholder(place)): {quoted(label): "UNKNOWN" for label in table.columns}
        for place, table in enumerate(query.tables)
    }
    tree = query.tree.copy()
    try:
        qualify(tree, dialect=query.dialect, schema=MappingSchema(schema, dialect=query.dialect))
        return tree, traverse_scope(tree)
    except (SqlglotError, RecursionError, AssertionError, LookupError, TypeError, AttributeError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise QueryError(re.sub(r"\.? Line: \d+, Col: \d+\.?|\.$", "", cause)) from None
