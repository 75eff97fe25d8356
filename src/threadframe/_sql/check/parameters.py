"""Writes a query's `:name` parameters as literals, before it is checked."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal

from sqlglot import Dialect, TokenType, exp
from sqlglot.tokenizer_core import Token

from threadframe._dialects import SqlDialect
from threadframe._sql.engine import QueryError
from threadframe._timezone import local_zone

_PARAMETER = re.compile(r":([^\W\d]\w*)")


def bind_parameters(query: str, params: Mapping[str, object], dialect: SqlDialect) -> str:
    """Replaces each `:name` with its value. A colon inside a string, a comment or a cast is no parameter."""
    tokens = Dialect.get_or_raise(dialect.name).tokenize(query)
    pieces = []
    copied_to = 0
    for position, token in enumerate(tokens):
        found = _PARAMETER.match(query, token.start) if token.token_type == TokenType.COLON else None
        if not found or found[1] not in params:
            continue
        value = params[found[1]]
        if isinstance(value, list):
            text = _write_list(value, tokens[max(position - 2, 0) : position], dialect)
        else:
            text = literal_expression(value, dialect).sql(dialect.name)
        pieces += [query[copied_to : token.start], f" {text} "]
        copied_to = found.end()
    return "".join([*pieces, query[copied_to:]])


def _write_list(values: list[object], before: Sequence[Token], dialect: SqlDialect) -> str:
    """Writes a list to suit the two tokens before it: `IN :ids`, `IN (:ids)` or `ANY(:ids)`."""
    items = ", ".join(literal_expression(value, dialect).sql(dialect.name) for value in values)
    if not before or before[-1].token_type not in (TokenType.L_PAREN, TokenType.L_BRACKET):
        return f"({items})"
    if before[0].text.upper() in ("ANY", "ALL"):
        return f"ARRAY[{items}]"
    return items


def literal_expression(value: object, dialect: SqlDialect) -> exp.Expr:
    """Makes the literal for a Python value. Raises QueryError for one that SQL cannot hold."""
    match value:
        case None:
            return exp.null()
        case bool():
            return exp.Boolean(this=value)
        case str():
            if "\0" in value:
                raise QueryError("A parameter holds a NUL character, which SQL cannot.")
            return exp.Literal.string(value)
        case int() | float() | Decimal() if math.isfinite(value):
            number = exp.Literal.number(format(abs(Decimal(str(value))), "f"))
            return exp.paren(exp.Neg(this=number)) if value < 0 else number
        case datetime() if value.tzinfo or value.time() != time.min:
            return _timestamp_literal(value, dialect)
        case date():
            return exp.Cast(this=exp.Literal.string(value.isoformat()[:10]), to=exp.DataType.build("DATE"))
    raise QueryError("A parameter must be text, a finite number, a date, None, or a list of those.")


def _timestamp_literal(value: datetime, dialect: SqlDialect) -> exp.Expr:
    type_name = dialect.timestamp_type
    if value.tzinfo and dialect.zoned_timestamp_type:
        type_name = dialect.zoned_timestamp_type
    elif value.tzinfo:
        value = value.astimezone(local_zone()).replace(tzinfo=None)
    text = exp.Literal.string(value.isoformat(" "))
    return exp.Cast(this=text, to=exp.DataType.build(type_name, dialect.name))
