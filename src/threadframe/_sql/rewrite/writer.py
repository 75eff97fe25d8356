"""Writes a query's tree out as text, without the translations that sqlglot would make on the way."""

from __future__ import annotations

import re

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from threadframe._sql.engine import QueryError

# sqlglot writes these in another way. All but the first are MariaDB's alone.
_KEPT_FUNCTIONS = (exp.UtcDate, exp.Median, exp.PercentileCont, exp.PercentileDisc, exp.ToChar)
_WHOLE = exp.DataType.INTEGER_TYPES
_WHOLE_ARGUMENTS = (
    exp.Ntile,
    exp.Substring,
    exp.Left,
    exp.Right,
    exp.Repeat,
    exp.Pad,
    exp.Limit,
    exp.Offset,
    exp.Mod,
)


def write_sql(tree: exp.Expr, dialect: str) -> str:
    """It changes the tree."""
    for node in reversed(list(tree.walk(bfs=False))) if dialect == "mysql" else ():
        _keep_mysql_as_it_is(node)
    for node in reversed(list(tree.find_all(exp.Log, bfs=False))):
        # PostgreSQL's log(10, x) takes no float, and the others' is off in its last digit.
        if node.expression and node.this.name in (("10",) if dialect == "postgres" else ("10", "2")):
            node.replace(exp.Anonymous(this=f"LOG{node.this.name}", expressions=[node.expression]))
    for node in list(tree.find_all(exp.Div)) if dialect == "postgres" else ():
        _divide_exactly(node)
    for name in tree.find_all(exp.Identifier) if dialect == "spark" else ():
        # The other engines take a Korean name without quotes.
        name.set("quoted", name.quoted or not name.name.isascii())
    return _text(tree, dialect)


def _text(node: exp.Expr, dialect: str) -> str:
    try:
        return node.sql(dialect, comments=False, unsupported_level=ErrorLevel.RAISE)
    except SqlglotError as error:
        cause = str(error).partition("\n")[0][:200]
        raise QueryError(f"The query cannot be written in this dialect: {cause}") from None


def _divide_exactly(division: exp.Div) -> None:
    """PostgreSQL alone drops the remainder of two whole numbers, so that a rate comes to 0."""
    has_a_fraction = any(side.is_number and not side.is_int for side in division.iter_expressions())
    if not (has_a_fraction or _is_meant_whole(division)):
        exact = exp.Mul(this=exp.paren(division.expression, copy=False), expression=exp.Literal.number("1.0"))
        division.set("expression", exp.paren(exact, copy=False))


def _is_meant_whole(division: exp.Div) -> bool:
    """As in `age / 10 * 10`, `(month - 1) / 3 + 1`, a group's key, or where only a whole number will do."""
    divisor, around = division.expression, division.parent
    while isinstance(around, exp.Paren):
        around = around.parent
    if isinstance(around, _WHOLE_ARGUMENTS) or (isinstance(around, exp.Cast) and around.to.is_type(*_WHOLE)):
        return True
    if not divisor.is_int or division.find(exp.AggFunc):
        return False
    is_a_band = isinstance(around, exp.Mul) and divisor in around.iter_expressions()
    is_an_ordinal = isinstance(around, exp.Add) and isinstance(division.this.unnest(), exp.Sub)
    select = division.find_ancestor(exp.Select, exp.AggFunc, exp.Where, exp.Join)
    is_a_key = isinstance(select, exp.Select) and bool(select.args.get("group"))
    return is_a_band or is_an_ordinal or is_a_key


def _keep_mysql_as_it_is(node: exp.Expr) -> None:
    if isinstance(node, exp.Join) and node.side == "FULL":
        raise QueryError("This dialect has no FULL JOIN. Put a UNION of two LEFT JOINs in a subquery.")
    if isinstance(node, exp.LimitOptions) and any(node.args.get(each) for each in ("with_ties", "percent")):
        raise QueryError("Write WITH TIES or PERCENT with rank() in a subquery.")
    if isinstance(node, exp.HexString | exp.BitString):
        raise QueryError("Write a number in decimal digits.")
    span = node.expression if isinstance(node, exp.DateAdd | exp.DateSub) else node
    if (
        "unit" in node.args
        and span
        and "." in span.name
        and not re.search("_|SECOND", node.text("unit").upper())
    ):
        raise QueryError("MySQL would round this interval. Give it as a whole number of a smaller unit.")
    if isinstance(node, exp.RegexpLike) and not node.args.get("flag"):
        text, pattern = (_text(side, "mysql") for side in (node.this, node.expression))
        node.replace(exp.var(f"(({text}) REGEXP ({pattern}))"))
    elif isinstance(node, exp.DataType) and node.is_type("FLOAT"):
        # REAL is read as FLOAT, which in MySQL keeps only seven digits.
        node.replace(exp.DataType.build("DOUBLE"))
    elif isinstance(node, _KEPT_FUNCTIONS):
        node.replace(exp.Anonymous(this=node.sql_name(), expressions=list(node.iter_expressions())))
