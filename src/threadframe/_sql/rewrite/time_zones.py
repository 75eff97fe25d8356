"""Corrects TIMESTAMPs for daylight saving, on a server that has no named time zones.

Only MySQL can be set up so, and the functions used here are its own.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from sqlglot import exp

from threadframe._timezone import local_zone

_DAY_SECONDS = 86_400
_LAST_TIMESTAMP = 2**31


def localize_timestamps(table: exp.Table, columns: Sequence[str], timestamps: Collection[str]) -> exp.Expr:
    """Builds a subquery of the table, with each TIMESTAMP moved from today's offset to its own day's."""
    present_offset = _offset_seconds(local_zone(), datetime.now().timestamp())
    starts, offsets = zip(*_offset_history(local_zone()), strict=True)
    outputs: list[exp.Expr] = []
    for label in columns:
        column = exp.column(label, quoted=True)
        if label.casefold() not in timestamps:
            outputs.append(column)
            continue
        period = _call("INTERVAL", _call("UNIX_TIMESTAMP", column), *starts)
        shift = _call("ELT", period, *(offset - present_offset for offset in offsets))
        moved = _call("TIMESTAMPADD", exp.var("SECOND"), shift, column.copy())
        outputs.append(exp.alias_(moved, label, quoted=True))
    return exp.Subquery(this=exp.select(*outputs).from_(table.copy()), alias=table.args["alias"].copy())


def _call(name: str, *arguments: exp.Expr | int) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(map(exp.convert, arguments)))


def _offset_seconds(zone: ZoneInfo, moment: float) -> int:
    return int((datetime.fromtimestamp(moment, zone).utcoffset() or timedelta()).total_seconds())


@cache
def _offset_history(zone: ZoneInfo) -> list[tuple[int, int]]:
    """Lists each offset that the zone has had since 1970, as the second at which it began and the offset."""
    history = [(0, _offset_seconds(zone, _DAY_SECONDS))]
    for day in range(2 * _DAY_SECONDS, _LAST_TIMESTAMP, _DAY_SECONDS):
        offset = _offset_seconds(zone, day)
        if offset != history[-1][1]:
            quarter_hours = range(day - _DAY_SECONDS, day + 1, 900)
            start = next(moment for moment in quarter_hours if _offset_seconds(zone, moment) == offset)
            history.append((start, offset))
    return history


def has_offset_changes(zone: ZoneInfo) -> bool:
    """Tells whether a zone has changed its offset from UTC in this century, or will."""
    return _offset_history(zone)[-1][0] > datetime(2000, 1, 1, tzinfo=zone).timestamp()
