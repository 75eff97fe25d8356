"""The user's time zone, in which days and months begin on every source."""

from __future__ import annotations

import os
import warnings
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import tzlocal

_UTC_NAMES = ("UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00", "UTC+00:00")


def local_zone() -> ZoneInfo:
    """This machine's, or the one that TZ names."""
    return _zone_under(os.environ.get("TZ"))


def is_utc(zone: object) -> bool:
    """Times in UTC are instants. Times in any other zone are on a clock that somebody chose."""
    return str(zone) in _UTC_NAMES


@cache
def _zone_under(variable: str | None) -> ZoneInfo:
    try:
        with warnings.catch_warnings(action="ignore"):
            tzlocal.reload_localzone()
            return ZoneInfo(tzlocal.get_localzone_name() or "")
    except (LookupError, ValueError, OSError):
        # It has no name, as under TZ=KST-9. The signs of these names are the other way round.
        hours = (datetime.now().astimezone().utcoffset() or timedelta()) / timedelta(hours=1)
        return ZoneInfo(f"Etc/GMT{-round(hours):+d}" if hours else "UTC")
