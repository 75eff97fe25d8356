"""Finds the literals that a query's author typed into its result, which no table vouches for."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

LiteralGroup = tuple[str | float, ...]
"""One literal, or those that a number is worked out from."""

_PASSING_VALUE_ON = (
    exp.Alias,
    exp.Paren,
    exp.Neg,
    exp.Round,
    exp.Abs,
    exp.Floor,
    exp.Ceil,
    exp.Window,
    exp.Filter,
    exp.Cast,
    exp.Min,
    exp.Max,
    exp.Avg,
    exp.Sum,
    exp.AnyValue,
    exp.Median,
    exp.Nullif,
    exp.Explode,
)
_COMBINING = (exp.Coalesce, exp.Greatest, exp.Least, exp.Concat, exp.DPipe, exp.Array, exp.Tuple, exp.Unnest)
_READING_DATA = (exp.Column, exp.Star, exp.Count, exp.Query, exp.Window)


def has_data_in_result(tree: exp.Query) -> bool:
    """Tells whether a query's result depends on its tables.

    `count(*)` and `sum(1)` do, though they name no column. `SELECT 12345 FROM orders` does not.
    """
    if isinstance(tree, exp.SetOperation):
        return has_data_in_result(tree.left) or has_data_in_result(tree.right)
    for output in tree.selects:
        if output.find(*_READING_DATA) or any(total.this.name == "1" for total in output.find_all(exp.Sum)):
            return True
    return False


def find_result_literals(tree: exp.Query) -> list[LiteralGroup]:
    """Lists the literals that may reach a query's result, from every level, since any may be passed up.

    A 0 or a 1 is taken for a flag or a default, unless it is an output by itself.
    """
    groups = []
    for node in tree.find_all(exp.Select, exp.Values, exp.Unnest):
        for value in node.expressions:
            groups += [group for group in _literal_groups(value) if group not in ((0,), (1,))]
    for output in tree.selects:
        if output.unalias().is_number:
            groups += _literal_groups(output.unalias())
    return list(dict.fromkeys(groups))


def _literal_groups(node: exp.Expr | None) -> Iterator[LiteralGroup]:
    if node is None or (isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEMPORAL_TYPES)):
        return
    if isinstance(node, exp.Literal):
        yield (_literal_value(node),)
    elif isinstance(node, _PASSING_VALUE_ON):
        yield from _literal_groups(node.this)
    elif isinstance(node, exp.Case):
        for branch in (*node.args["ifs"], node.args.get("default")):
            yield from _literal_groups(branch)
    elif isinstance(node, exp.If):
        yield from _literal_groups(node.args.get("true"))
        yield from _literal_groups(node.args.get("false"))
    elif isinstance(node, _COMBINING):
        for part in node.iter_expressions():
            yield from _literal_groups(part)
    elif isinstance(node, exp.Add | exp.Sub) and any(map(_is_times_zero, node.iter_expressions())):
        yield from _literal_groups(node.this)
        yield from _literal_groups(node.expression)
    elif not node.find(*_READING_DATA, exp.Interval, exp.CurrentDate, exp.CurrentTimestamp):
        literals = list(node.find_all(exp.Literal))
        if literals and all(literal.is_number for literal in literals):
            # Twice, so that even one number is told from a bare literal.
            yield tuple(map(_literal_value, literals)) * 2


def _is_times_zero(node: exp.Expr) -> bool:
    node = node.unnest()
    return isinstance(node, exp.Mul) and any(side.name == "0" for side in node.iter_expressions())


def _literal_value(literal: exp.Literal) -> str | float:
    if literal.is_string:
        return literal.name
    try:
        return int(literal.name) if literal.is_int else float(literal.name)
    except ValueError:
        return literal.name
