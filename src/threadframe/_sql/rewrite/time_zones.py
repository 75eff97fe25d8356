"""Summer time, for a MySQL server that knows no zone by name and so has one offset for the whole year."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from sqlglot import exp

from threadframe._timezone import local_zone

_DAY = 86_400
_LAST_TIMESTAMP = 2**31


def localize_timestamps(table: exp.Table, columns: Sequence[str], instants: Collection[str]) -> exp.Expr:
    """The table with each TIMESTAMP moved from today's offset to that of its own day."""
    now = _offset(local_zone(), datetime.now().timestamp())
    starts, offsets = zip(*_offsets(local_zone()), strict=True)
    values = []
    for label in columns:
        column = exp.column(label, quoted=True)
        period = _call("INTERVAL", _call("UNIX_TIMESTAMP", column), *starts)
        shift = _call("ELT", period, *(offset - now for offset in offsets))
        moved = _call("TIMESTAMPADD", exp.var("SECOND"), shift, column.copy())
        values.append(
            exp.alias_(moved, label, quoted=True) if label.casefold() in instants else column.copy()
        )
    return exp.Subquery(this=exp.select(*values).from_(table.copy()), alias=table.args["alias"].copy())


def _call(name: str, *arguments: exp.Expr | int) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(map(exp.convert, arguments)))


def _offset(zone: ZoneInfo, moment: float) -> int:
    return int((datetime.fromtimestamp(moment, zone).utcoffset() or timedelta()).total_seconds())


@cache
def _offsets(zone: ZoneInfo) -> list[tuple[int, int]]:
    """Each offset that the zone has had since 1970, after the second at which it began."""
    found = [(0, _offset(zone, _DAY))]
    for day in range(2 * _DAY, _LAST_TIMESTAMP, _DAY):
        if (offset := _offset(zone, day)) != found[-1][1]:
            quarter_hours = range(day - _DAY, day + 1, 900)
            found.append((next(each for each in quarter_hours if _offset(zone, each) == offset), offset))
    return found


def has_offset_changes(zone: ZoneInfo) -> bool:
    """Whether it has done so in this century, or will."""
    return _offsets(zone)[-1][0] > datetime(2000, 1, 1, tzinfo=zone).timestamp()
