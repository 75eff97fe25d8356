"""Finds the user's time zone, in which days and months begin on every source."""

from __future__ import annotations

import os
import warnings
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import tzlocal

_UTC_NAMES = ("UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00", "UTC+00:00")


def local_zone() -> ZoneInfo:
    """Returns the zone that TZ names, or else this machine's."""
    return _find_zone(os.environ.get("TZ"))


def is_utc(zone: object) -> bool:
    """Tells whether a zone is UTC. Times in UTC are instants, and others are on somebody's chosen clock."""
    return str(zone) in _UTC_NAMES


@cache
def _find_zone(tz_variable: str | None) -> ZoneInfo:
    """Asks the system for its zone. The argument is only the cache's key, so that a change of TZ is seen."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tzlocal.reload_localzone()
            return ZoneInfo(tzlocal.get_localzone_name() or "")
    except (LookupError, ValueError, OSError):
        # It has no name, as under TZ=KST-9. The signs of the Etc/GMT names are reversed.
        hours = (datetime.now().astimezone().utcoffset() or timedelta()) / timedelta(hours=1)
        return ZoneInfo(f"Etc/GMT{-round(hours):+d}" if hours else "UTC")
