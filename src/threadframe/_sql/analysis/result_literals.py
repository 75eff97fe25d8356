"""The numbers that a query's author typed into its result, which no table vouches for."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

LiteralGroup = tuple[str | float, ...]
"""One literal, or those that a number is worked out from."""

_PASSING = (
    *(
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
    ),
    *(exp.Min, exp.Max, exp.Avg, exp.Sum, exp.AnyValue, exp.Median, exp.Nullif, exp.Explode),
)
_GATHERING = (exp.Coalesce, exp.Greatest, exp.Least, exp.Concat, exp.DPipe, exp.Array, exp.Tuple, exp.Unnest)
_DATA = (exp.Column, exp.Star, exp.Count, exp.Query, exp.Window)


def has_data_in_result(tree: exp.Query) -> bool:
    """`count(*)` does, though it names no column. `SELECT 12345 FROM orders` does not."""
    if isinstance(tree, exp.SetOperation):
        return has_data_in_result(tree.left) or has_data_in_result(tree.right)
    counts = (total for each in tree.selects for total in each.find_all(exp.Sum) if total.this.name == "1")
    return any(each.find(*_DATA) for each in tree.selects) or any(counts)


def find_result_literals(tree: exp.Query) -> list[LiteralGroup]:
    """From every level, since any of them may be passed up. A typed 0 or 1 inside is a flag or a default."""
    values = [each for node in tree.find_all(exp.Select, exp.Values, exp.Unnest) for each in node.expressions]
    found = [group for value in values for group in _typed(value) if group not in ((0,), (1,))]
    bare = [each.unalias() for each in tree.selects if each.unalias().is_number]
    return list(dict.fromkeys([*found, *(group for value in bare for group in _typed(value))]))


def _typed(node: exp.Expr | None) -> Iterator[LiteralGroup]:
    if node is None or (isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEMPORAL_TYPES)):
        return
    if isinstance(node, exp.Literal):
        yield (_value(node),)
    elif isinstance(node, _PASSING):
        yield from _typed(node.this)
    elif isinstance(node, exp.Case):
        for branch in (*node.args["ifs"], node.args.get("default")):
            yield from _typed(branch)
    elif isinstance(node, exp.If):
        yield from (*_typed(node.args.get("true")), *_typed(node.args.get("false")))
    elif isinstance(node, _GATHERING):
        for part in node.iter_expressions():
            yield from _typed(part)
    elif isinstance(node, exp.Add | exp.Sub) and any(map(_is_nothing, node.iter_expressions())):
        yield from (*_typed(node.this), *_typed(node.expression))
    elif not node.find(*_DATA, exp.Interval, exp.CurrentDate, exp.CurrentTimestamp):
        literals = list(node.find_all(exp.Literal))
        if literals and all(each.is_number for each in literals):
            # Twice, so that even one number is told from a bare literal.
            yield tuple(map(_value, literals)) * 2


def _is_nothing(node: exp.Expr) -> bool:
    node = node.unnest()
    return isinstance(node, exp.Mul) and any(side.name == "0" for side in node.iter_expressions())


def _value(literal: exp.Literal) -> str | float:
    try:
        return (
            literal.name
            if literal.is_string
            else int(literal.name)
            if literal.is_int
            else float(literal.name)
        )
    except ValueError:
        return literal.name
