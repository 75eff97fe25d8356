"""Makes a date stand for its whole day where a query compares it with a time.

In SQL `time <= '2026-10-31'` stops at that day's first instant, and so loses the last day of a period.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta

from sqlglot import exp

from threadframe._sql.engine import QueryError

_TIME_WRAPPERS = (exp.Paren, exp.AtTimeZone, exp.Min, exp.Max, exp.Coalesce)
_MIRRORED: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.LT: exp.GT,
    exp.LTE: exp.GTE,
    exp.GT: exp.LT,
    exp.GTE: exp.LTE,
    exp.EQ: exp.EQ,
    exp.NEQ: exp.NEQ,
}
_MAY_HAVE_TIME = (exp.Column, exp.Query, exp.CurrentTimestamp, exp.Anonymous)


def expand_dates_to_whole_days(tree: exp.Expr, time_columns: Collection[str]) -> None:
    """Changes the tree's comparisons of a time with a date. `time_columns` has names in lower case."""
    aliases = [alias for alias in tree.find_all(exp.Alias) if _is_time(alias.this, time_columns)]
    names = {*time_columns, *(alias.alias.casefold() for alias in aliases)}
    for test in list(tree.find_all(exp.Between, exp.In, *_MIRRORED)):
        if expanded := _whole_day_test(test, names):
            test.replace(exp.not_(expanded) if test.args.get("negate") else exp.paren(expanded))


def _whole_day_test(test: exp.Expr, names: Collection[str]) -> exp.Expr | None:
    """Builds the comparison that takes in whole days. Returns None if the test needs no change."""
    operator = type(test)
    time = test.this
    bound = test.args.get("high") or test.expression
    if operator in _MIRRORED and _is_time(bound, names):
        operator = _MIRRORED[operator]
        time, bound = bound, time
    days = test.expressions if operator is exp.In else [bound]
    if not (days and _is_time(time, names)) or operator in (exp.LT, exp.GTE):
        return None
    ends = [end for end in map(_day_after, days) if end]
    if len(ends) < len(days):
        return None
    if operator is exp.GT:
        _refuse_after_month_start(bound)
        return exp.GTE(this=time.copy(), expression=ends[0])
    if operator is exp.LTE:
        return exp.LT(this=time.copy(), expression=ends[0])
    if operator is exp.Between:
        _refuse_between_month_starts(test.args["low"], bound)
        days = [test.args["low"]]
    within = exp.or_(*(exp.and_(time >= day, time < end) for day, end in zip(days, ends, strict=True)))
    return exp.not_(within) if operator is exp.NEQ else within


def _is_time(node: exp.Expr, names: Collection[str]) -> bool:
    while isinstance(node, _TIME_WRAPPERS):
        node = node.this
    return isinstance(node, exp.Column) and node.name.casefold() in names


def _day_after(bound: exp.Expr) -> exp.Expr | None:
    if day := _literal_date(bound):
        literal = exp.Literal.string(str(day + timedelta(1)))
        return literal if bound.is_string else exp.cast(literal, "DATE")
    if _is_last_day(bound.unnest()):
        one_day = exp.Interval(this=exp.Literal.string("1"), unit=exp.var("DAY"))
        return exp.Add(this=exp.paren(bound), expression=one_day)
    return None


def _literal_date(node: exp.Expr | None) -> date | None:
    """Returns the date that a node spells out, if it has no time of day."""
    node = node.unnest() if node else None
    is_date_cast = isinstance(node, exp.Cast) and node.to.is_type("DATE")
    if node and (is_date_cast or isinstance(node, exp.Date | exp.TsOrDsToDate)):
        node = node.this
    if node and node.is_string and re.fullmatch(r"[0-8]\d{3}-\d\d-\d\d", node.name):
        with suppress(ValueError):
            return date.fromisoformat(node.name)
    return None


def _is_last_day(node: exp.Expr) -> bool:
    """Tells whether a computed date surely ends a period. Any other may begin the next one.

    These do: today, a month's last day, and some days before a date.
    """
    while isinstance(node, exp.Cast):
        node = node.this.unnest()
    if isinstance(node, exp.CurrentDate | exp.LastDay):
        return True
    if not isinstance(node, exp.Sub | exp.DateSub):
        return False
    step = node.expression
    unit = node.text("unit") or step.text("unit") or ("DAY" if step.is_int else "")
    is_midnight = isinstance(node.this, exp.CurrentDate) or node.this.find(exp.DateTrunc, exp.TimestampTrunc)
    has_time = node.this.find(*_MAY_HAVE_TIME) or any(
        ":" in literal.name for literal in node.find_all(exp.Literal)
    )
    return unit.upper().startswith("DAY") and bool(is_midnight or not has_time)


def _refuse_after_month_start(bound: exp.Expr) -> None:
    if (day := _literal_date(bound)) and day.day == 1:
        raise QueryError(
            f"With > it is not clear whether {day} belongs to the period. Write >= its first day instead."
        )


def _refuse_between_month_starts(first: exp.Expr, last: exp.Expr) -> None:
    start, end = _literal_date(first), _literal_date(last)
    if start and end and start < end and start.day == end.day == 1:
        raise QueryError(
            f"BETWEEN takes in both ends, so it is not clear whether {end} belongs to the period. "
            f"Write >= '{start}' AND < the first day after the period."
        )
