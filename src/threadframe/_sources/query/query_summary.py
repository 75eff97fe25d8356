"""Reads from a query that ran which rows it was about, and what each column of its result means."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import sqlglot
from pandas import DataFrame
from sqlglot import exp

from threadframe._sandbox.codec.results import format_result_rows
from threadframe._sources.routing import dialect_name_of
from threadframe._sources.tables import Table
from threadframe._sql.check.query_check import CheckedQuery
from threadframe._sql.syntax import conjuncts, joins_of
from threadframe._turns import Condition, OutputColumn, QuerySummary

PREVIEW_ROWS = 8
OPERATOR_SYMBOLS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.Like: "like",
    exp.ILike: "like",
    exp.In: "=",
    exp.Sub: "-",
}
AGGREGATE_NAMES: dict[type[exp.Expr], str] = {
    exp.Sum: "sum",
    exp.Avg: "avg",
    exp.Median: "median",
    exp.Min: "min",
    exp.Max: "max",
    exp.Count: "count",
}
_KINDS_BY_DTYPE = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date"}


def summarize_query(query: CheckedQuery, result: DataFrame, tables: Mapping[str, Table]) -> QuerySummary:
    """Describes each column of a query's result, with its first rows and whether the query picks out rows."""
    tree = query.tree
    selected = tree.selects if isinstance(tree, exp.Select) and not tree.is_star else []
    expressions = [output.unalias().unnest() for output in selected]
    if len(expressions) != result.shape[1]:
        expressions = [exp.column(str(label)) for label in result.columns]
    outputs = tuple(
        _describe_output(query, expression, expressions, str(label), _KINDS_BY_DTYPE.get(dtype.kind, "text"))
        for expression, (label, dtype) in zip(expressions, result.dtypes.items(), strict=True)
    )
    outputs = tuple(_with_defined_operands(output, outputs, tables) for output in outputs)
    order = tree.args.get("order")
    keys = {column.name for column in order.find_all(exp.Column)} if order else set()
    outputs = tuple(replace(output, sorts=bool(keys & {output.label, output.column})) for output in outputs)
    compares_rows = any(where.find(exp.AggFunc, exp.Limit) for where in tree.find_all(exp.Where))
    picks_rows = compares_rows or bool(tree.args.get("limit") or tree.args.get("having"))
    return QuerySummary(outputs, format_result_rows(result.head(PREVIEW_ROWS)), picks_rows)


def defined_operation(table: Table, label: str) -> tuple[str, list[str]] | None:
    """Returns the operator and its sides, if a column is defined by comparing or subtracting two others."""
    for applied in table.definitions:
        if applied.definition.table and applied.definition.name == label:
            tree = sqlglot.parse_one(applied.definition.sql, dialect=dialect_name_of(table)).unnest()
            sides = [side.name for side in tree.iter_expressions() if isinstance(side, exp.Column)]
            if (
                type(tree) in OPERATOR_SYMBOLS
                and isinstance(tree, exp.Binary)
                and len({*sides} - {label}) == 2
            ):
                return OPERATOR_SYMBOLS[type(tree)], sides
    return None


def conditions_of(query: CheckedQuery) -> list[Condition]:
    """Lists the conditions that a row had to meet. One that is no plain comparison has only its SQL."""
    return list(dict.fromkeys(_find_conditions(query, query.tree)))


def literal_text(node: exp.Expr) -> str | None:
    """Returns the text of a literal, which may have a cast or a sign. Returns None for any other node."""
    node = node.this if isinstance(node, exp.Cast) else node
    if isinstance(node, exp.Literal):
        return node.name
    is_signed = isinstance(node, exp.Neg) and node.this.is_number
    return node.sql() if is_signed or isinstance(node, exp.Boolean) else None


def _find_conditions(query: CheckedQuery, select: exp.Expr) -> Iterator[Condition]:
    for inner in select.find_all(exp.Select):
        # A subquery inside a condition is read with that condition.
        if inner is not select and _is_inside_condition(inner, select):
            continue
        join_conditions = [join.args.get("on") for join in joins_of(inner) if not join.side]
        for clause in (inner.args.get("where"), *join_conditions, inner.args.get("having")):
            for test in conjuncts(clause):
                yield from _read_condition(query, test)


def _is_inside_condition(inner: exp.Select, outer: exp.Expr) -> bool:
    test = inner.find_ancestor(exp.Where, exp.Having)
    return test is not None and test.depth > outer.depth


def _read_condition(query: CheckedQuery, test: exp.Expr) -> Iterator[Condition]:
    column = test.this.unnest() if isinstance(test.this, exp.Expr) else None
    others = [operand for operand in test.iter_expressions() if operand is not test.this]
    values = tuple(text for operand in others if (text := literal_text(operand)) is not None)
    if isinstance(test, exp.EQ) and all(isinstance(side, exp.Column) for side in test.iter_expressions()):
        if test.this.table != test.expression.table:
            return  # It only joins two tables.
    elif isinstance(test, exp.EQ | exp.In) and (inner := test.find(exp.Select)):
        is_lookup = not inner.find(exp.AggFunc, exp.Limit) and inner.args.get("where")
        if is_lookup and not test.args.get("negate"):
            yield from _find_conditions(query, inner)
            return
    has_only_literals = others and len(values) == len(others)
    if has_only_literals and isinstance(column, exp.Column) and not test.args.get("negate"):
        table, label = _find_owner(query, column)
        if isinstance(test, exp.Between):
            for kind, end in ((exp.GTE, test.args["low"]), (exp.LTE, test.args["high"])):
                yield from _read_condition(query, kind(this=column.copy(), expression=end.copy()))
            return
        if table and type(test) in OPERATOR_SYMBOLS:
            yield Condition(table, label, OPERATOR_SYMBOLS[type(test)], values, _portable_sql(query, test))
            return
    yield Condition("", "", "", (), _portable_sql(query, test))


def _portable_sql(query: CheckedQuery, test: exp.Expr) -> str:
    """Writes a condition as SQL that another query can use, without this one's aliases."""
    test = test.copy()
    for node, table in query.table_nodes(test):
        node.set("this", exp.to_identifier(table.name, quoted=not table.name.isidentifier()))
        if node.alias == table.name:
            node.set("alias", None)
    if not test.find(exp.Select):
        for column in test.find_all(exp.Column):
            column.set("table", None)
    return test.sql(query.dialect.name)


def _find_owner(query: CheckedQuery, column: exp.Column) -> tuple[str, str]:
    """Returns a column's table and its name there. The table is blank for a name that the query made up."""
    name = column.name.casefold()
    for node, table in query.table_nodes():
        if table.has_column(name) and column.table.casefold() in ("", node.alias.casefold()):
            return table.name, next(label for label in table.columns if label.casefold() == name)
    return "", column.name


def _with_defined_operands(
    output: OutputColumn, outputs: Sequence[OutputColumn], tables: Mapping[str, Table]
) -> OutputColumn:
    """Describes a defined column as the calculation that it stands for, if both sides are in the result."""
    plain = [(other.table, other.column) if not other.function else None for other in outputs]
    if output.function or output.table not in tables:
        return output
    operation = defined_operation(tables[output.table], output.column)
    if operation is None or any((output.table, side) not in plain for side in operation[1]):
        return output
    operator, sides = operation
    return replace(
        output, operator=operator, operands=tuple(plain.index((output.table, side)) for side in sides)
    )


def _describe_output(
    query: CheckedQuery, node: exp.Expr, selected: list[exp.Expr], label: str, kind: str
) -> OutputColumn:
    while isinstance(node, exp.Round | exp.Cast | exp.Paren):
        node = node.this
    if isinstance(node, exp.Column):
        return OutputColumn(label, kind, *_find_owner(query, node))
    if function := AGGREGATE_NAMES.get(type(node)):
        inner = node.this
        if isinstance(inner, exp.Column) and function != "count":
            return OutputColumn(label, kind, *_find_owner(query, inner), function=function)
        return OutputColumn(label, kind, function=function)
    if type(node) in OPERATOR_SYMBOLS and isinstance(node, exp.Binary):
        sides = [side.unnest() for side in (node.this, node.expression)]
        operands = [selected.index(side) if side in selected else literal_text(side) for side in sides]
        known = tuple(operand for operand in operands if operand is not None)
        if len(known) == len(sides):
            return OutputColumn(label, kind, operator=OPERATOR_SYMBOLS[type(node)], operands=known)
    return OutputColumn(label, kind)
