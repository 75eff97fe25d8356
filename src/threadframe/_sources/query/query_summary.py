"""Reads from a query that ran which rows it was about, and what each column of its result means."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from pandas import DataFrame
from sqlglot import exp

from threadframe._sandbox.codec.results import format_result_rows
from threadframe._sql.check.query_check import CheckedQuery
from threadframe._sql.syntax import conjuncts
from threadframe._turns import Condition, OutputColumn, QuerySummary

PREVIEW_ROWS = 8
OPERATOR_SYMBOLS: dict[type[exp.Expr], str] = {
    **{exp.EQ: "=", exp.NEQ: "!=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="},
    **{exp.Like: "like", exp.ILike: "like", exp.In: "=", exp.Sub: "-"},
}
AGGREGATE_NAMES: dict[type[exp.Expr], str] = {
    **{exp.Sum: "sum", exp.Avg: "avg", exp.Median: "median"},
    **{exp.Min: "min", exp.Max: "max", exp.Count: "count"},
}
_KINDS = {"b": "boolean", "i": "number", "u": "number", "f": "number", "M": "date"}


def summarize_query(query: CheckedQuery, result: DataFrame) -> QuerySummary:
    tree = query.tree
    selected = tree.selects if isinstance(tree, exp.Select) and not tree.is_star else []
    expressions = [each.unalias().unnest() for each in selected]
    if len(expressions) != result.shape[1]:
        expressions = [exp.column(str(label)) for label in result.columns]
    outputs = tuple(
        _output(query, expression, expressions, str(label), _KINDS.get(dtype.kind, "text"))
        for expression, (label, dtype) in zip(expressions, result.dtypes.items(), strict=True)
    )
    order = tree.args.get("order")
    keys = {column.name for column in order.find_all(exp.Column)} if order else set()
    outputs = tuple(replace(each, sorts=bool(keys & {each.label, each.column})) for each in outputs)
    compares_rows = any(where.find(exp.AggFunc, exp.Limit) for where in tree.find_all(exp.Where))
    picks_rows = compares_rows or bool(tree.args.get("limit") or tree.args.get("having"))
    return QuerySummary(outputs, format_result_rows(result.head(PREVIEW_ROWS)), picks_rows)


def conditions_of(query: CheckedQuery) -> list[Condition]:
    """Those that a row had to meet. Any that is no plain comparison is given as its SQL alone."""
    return list(dict.fromkeys(_conditions(query, query.tree)))


def literal_text(node: exp.Expr) -> str | None:
    """The text of a literal, with or without a cast or a sign."""
    node = node.this if isinstance(node, exp.Cast) else node
    if isinstance(node, exp.Literal):
        return node.name
    is_signed = isinstance(node, exp.Neg) and node.this.is_number
    return node.sql() if is_signed or isinstance(node, exp.Boolean) else None


def _conditions(query: CheckedQuery, select: exp.Expr) -> Iterator[Condition]:
    for inner in select.find_all(exp.Select):
        # A subquery inside a condition is read with that condition.
        if inner is select or not _is_inside_a_test(inner, select):
            joins = [join for join in inner.args.get("joins") or [] if not join.side]
            clauses = [inner.args.get("where"), *(join.args.get("on") for join in joins)]
            for test in (
                test for clause in [*clauses, inner.args.get("having")] for test in conjuncts(clause)
            ):
                yield from _read(query, test)


def _is_inside_a_test(inner: exp.Select, outer: exp.Expr) -> bool:
    test = inner.find_ancestor(exp.Where, exp.Having)
    return test is not None and test.depth > outer.depth


def _read(query: CheckedQuery, test: exp.Expr) -> Iterator[Condition]:
    column = test.this.unnest() if isinstance(test.this, exp.Expr) else None
    others = [each for each in test.iter_expressions() if each is not test.this]
    values = tuple(text for each in others if (text := literal_text(each)) is not None)
    if isinstance(test, exp.EQ) and all(isinstance(side, exp.Column) for side in test.iter_expressions()):
        if test.this.table != test.expression.table:
            return  # It only joins two tables.
    elif isinstance(test, exp.EQ | exp.In) and (inner := test.find(exp.Select)):
        is_a_lookup = not inner.find(exp.AggFunc, exp.Limit) and inner.args.get("where")
        if is_a_lookup and not test.args.get("negate"):
            yield from _conditions(query, inner)
            return
    is_plain = isinstance(column, exp.Column) and others and len(values) == len(others)
    if is_plain and isinstance(column, exp.Column) and not test.args.get("negate"):
        table, label = _owner(query, column)
        if isinstance(test, exp.Between):
            for kind, end in ((exp.GTE, test.args["low"]), (exp.LTE, test.args["high"])):
                yield from _read(query, kind(this=column.copy(), expression=end.copy()))
            return
        if table and type(test) in OPERATOR_SYMBOLS:
            yield Condition(table, label, OPERATOR_SYMBOLS[type(test)], values, _bare(query, test))
            return
    yield Condition("", "", "", (), _bare(query, test))


def _bare(query: CheckedQuery, test: exp.Expr) -> str:
    """As SQL that another query can use: without this one's aliases."""
    test = test.copy()
    for table in test.find_all(exp.Table):
        if known := query.table_for(table):
            table.set("this", exp.to_identifier(known.name, quoted=not known.name.isidentifier()))
            if table.alias == known.name:
                table.set("alias", None)
    if not test.find(exp.Select):
        for column in test.find_all(exp.Column):
            column.set("table", None)
    return test.sql(query.dialect)


def _owner(query: CheckedQuery, column: exp.Column) -> tuple[str, str]:
    """The table that a column is in, and its name there. The table is blank for a name that was made up."""
    name = column.name.casefold()
    for table in query.tree.find_all(exp.Table):
        known = query.table_for(table)
        if known and known.has_column(name) and column.table.casefold() in ("", table.alias.casefold()):
            return known.name, next(label for label in known.columns if label.casefold() == name)
    return "", column.name


def _output(
    query: CheckedQuery, node: exp.Expr, selected: list[exp.Expr], label: str, kind: str
) -> OutputColumn:
    while isinstance(node, exp.Round | exp.Cast | exp.Paren):
        node = node.this
    if isinstance(node, exp.Column):
        return OutputColumn(label, kind, *_owner(query, node))
    if function := AGGREGATE_NAMES.get(type(node)):
        inner = node.this
        if isinstance(inner, exp.Column) and function != "count":
            return OutputColumn(label, kind, *_owner(query, inner), function=function)
        return OutputColumn(label, kind, function=function)
    if type(node) in OPERATOR_SYMBOLS and isinstance(node, exp.Binary):
        sides = [side.unnest() for side in (node.this, node.expression)]
        operands = [selected.index(side) if side in selected else literal_text(side) for side in sides]
        known = tuple(operand for operand in operands if operand is not None)
        if len(known) == len(sides):
            return OutputColumn(label, kind, operator=OPERATOR_SYMBOLS[type(node)], operands=known)
    return OutputColumn(label, kind)
