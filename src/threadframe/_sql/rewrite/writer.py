"""Writes a query's tree out as text, without the translations that sqlglot would make on the way."""

from __future__ import annotations

import re

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from threadframe._dialects import DIALECTS, SqlDialect
from threadframe._sql.engine import QueryError

_TAKING_INTEGERS = (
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


def write_sql(tree: exp.Expr, dialect_name: str) -> str:
    """Writes a tree as SQL that means the same on every engine. It changes the tree. Raises QueryError."""
    dialect = DIALECTS[dialect_name]
    for node in reversed(list(tree.walk(bfs=False))):
        _refuse_unsupported(node, dialect)
        _prevent_translation(node, dialect)
    for log in reversed(list(tree.find_all(exp.Log, bfs=False))):
        # PostgreSQL's log(10, x) takes no float, and the others' is off in its last digit.
        if log.expression and log.this.name in dialect.log_function_bases:
            log.replace(exp.Anonymous(this=f"LOG{log.this.name}", expressions=[log.expression]))
    if dialect.truncates_integer_division:
        for division in list(tree.find_all(exp.Div)):
            _divide_exactly(division)
    if dialect.needs_quotes_beyond_ascii:
        for name in tree.find_all(exp.Identifier):
            name.set("quoted", name.quoted or not name.name.isascii())
    return _generate(tree, dialect)


def _generate(node: exp.Expr, dialect: SqlDialect) -> str:
    try:
        return node.sql(dialect.name, comments=False, unsupported_level=ErrorLevel.RAISE)
    except SqlglotError as error:
        cause = str(error).partition("\n")[0][:200]
        raise QueryError(f"The query cannot be written in this dialect: {cause}") from None


def _divide_exactly(division: exp.Div) -> None:
    """Makes a division of whole numbers keep its remainder, without which a rate would come to 0."""
    has_fraction = any(side.is_number and not side.is_int for side in division.iter_expressions())
    if not (has_fraction or _is_meant_to_truncate(division)):
        exact = exp.Mul(this=exp.paren(division.expression, copy=False), expression=exp.Literal.number("1.0"))
        division.set("expression", exp.paren(exact, copy=False))


def _is_meant_to_truncate(division: exp.Div) -> bool:
    """Tells whether a division's author wanted a whole number.

    That is so in `age / 10 * 10`, in `(month - 1) / 3 + 1`, in a group's key, and where nothing else will do.
    """
    parent = division.parent
    while isinstance(parent, exp.Paren):
        parent = parent.parent
    is_cast_to_integer = isinstance(parent, exp.Cast) and parent.to.is_type(*exp.DataType.INTEGER_TYPES)
    if is_cast_to_integer or isinstance(parent, _TAKING_INTEGERS):
        return True
    divisor = division.expression
    if not divisor.is_int or division.find(exp.AggFunc):
        return False
    is_band = isinstance(parent, exp.Mul) and divisor in parent.iter_expressions()
    is_ordinal = isinstance(parent, exp.Add) and isinstance(division.this.unnest(), exp.Sub)
    select = division.find_ancestor(exp.Select, exp.AggFunc, exp.Where, exp.Join)
    is_group_key = isinstance(select, exp.Select) and bool(select.args.get("group"))
    return is_band or is_ordinal or is_group_key


def _refuse_unsupported(node: exp.Expr, dialect: SqlDialect) -> None:
    """Refuses what sqlglot or the database would silently turn into something else."""
    if not dialect.has_full_join and isinstance(node, exp.Join) and node.side == "FULL":
        raise QueryError("This dialect has no FULL JOIN. Put a UNION of two LEFT JOINs in a subquery.")
    is_fetch_option = isinstance(node, exp.LimitOptions) and (
        node.args.get("with_ties") or node.args.get("percent")
    )
    if not dialect.has_fetch_options and is_fetch_option:
        raise QueryError("Write WITH TIES or PERCENT with rank() in a subquery.")
    if not dialect.has_radix_literals and isinstance(node, exp.HexString | exp.BitString):
        raise QueryError("Write a number in decimal digits.")
    if dialect.rounds_intervals and _is_fractional_interval(node):
        raise QueryError(
            f"{dialect.title} would round this interval. Give it as a whole number of a smaller unit."
        )


def _is_fractional_interval(node: exp.Expr) -> bool:
    """Tells whether a node counts a fraction of a unit. SECOND and compound units may have a dot."""
    if "unit" not in node.args or re.search("_|SECOND", node.text("unit").upper()):
        return False
    amount = node.expression if isinstance(node, exp.DateAdd | exp.DateSub) else node
    return amount is not None and "." in amount.name


def _prevent_translation(node: exp.Expr, dialect: SqlDialect) -> None:
    """Replaces a node that sqlglot would write wrongly for this dialect."""
    if not dialect.has_regexp_like and isinstance(node, exp.RegexpLike) and not node.args.get("flag"):
        text = _generate(node.this, dialect)
        pattern = _generate(node.expression, dialect)
        node.replace(exp.var(f"(({text}) REGEXP ({pattern}))"))
    elif dialect.has_short_float and isinstance(node, exp.DataType) and node.is_type("FLOAT"):
        # REAL is read as FLOAT, which in MySQL keeps only seven digits.
        node.replace(exp.DataType.build("DOUBLE"))
    elif isinstance(node, exp.Func) and node.sql_name() in dialect.verbatim_functions:
        node.replace(exp.Anonymous(this=node.sql_name(), expressions=list(node.iter_expressions())))
