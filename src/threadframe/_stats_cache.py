"""A cache of what has been computed about each table, kept for as long as that table is unchanged."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")
StatsCache = Mapping[str, dict[str, Any]]
"""The cached statistics, by table and then by the statistic's name."""


def cached_stat(cache: StatsCache | None, table: str, name: str, compute: Callable[[], T]) -> T:
    """Returns one statistic of a table, and computes it first if the cache lacks it or there is no cache."""
    stats: dict[str, T] = cache[table] if cache else {}
    if name not in stats:
        stats[name] = compute()
    return stats[name]
