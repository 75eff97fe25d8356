"""Writes a query's `:name` parameters as literals, before it is checked."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal

from sqlglot import Dialect, TokenType, exp

from threadframe._sql.engine import QueryError
from threadframe._timezone import local_zone

_NAME = re.compile(r":([^\W\d]\w*)")
# In MySQL and Spark, TIMESTAMP is read in the session's zone, as their columns are.
_TIMES = {"mysql": "DATETIME(6)"}


def bind_parameters(query: str, params: Mapping[str, object], dialect: str) -> str:
    """A colon inside a string, a comment or a cast is no parameter."""
    tokens = Dialect.get_or_raise(dialect).tokenize(query)
    pieces, done = [], 0
    for place, token in enumerate(tokens):
        found = _NAME.match(query, token.start) if token.token_type == TokenType.COLON else None
        if not found or found[1] not in params:
            continue
        value = params[found[1]]
        if isinstance(value, list):
            text = ", ".join(literal_expression(item, dialect).sql(dialect) for item in value)
            opened = place > 0 and tokens[place - 1].token_type in (TokenType.L_PAREN, TokenType.L_BRACKET)
            text = text if opened else f"({text})"
            if opened and place > 1 and tokens[place - 2].text.upper() in ("ANY", "ALL"):
                text = f"ARRAY[{text}]"
        else:
            text = literal_expression(value, dialect).sql(dialect)
        pieces += [query[done : token.start], f" {text} "]
        done = found.end()
    return "".join([*pieces, query[done:]])


def literal_expression(value: object, dialect: str) -> exp.Expr:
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
            kind = _TIMES.get(dialect, "TIMESTAMPTZ" if value.tzinfo and dialect != "spark" else "TIMESTAMP")
            if value.tzinfo and dialect == "mysql":
                value = value.astimezone(local_zone()).replace(tzinfo=None)
            return exp.Cast(
                this=exp.Literal.string(value.isoformat(" ")), to=exp.DataType.build(kind, dialect)
            )
        case date():
            return exp.Cast(this=exp.Literal.string(value.isoformat()[:10]), to=exp.DataType.build("DATE"))
    raise QueryError("A parameter must be text, a finite number, a date, None, or a list of those.")
