"""What has been worked out about each table, kept for as long as that table stays as it is."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")
StatsCache = Mapping[str, dict[str, Any]]
"""By table, and then by subject."""


def cached_stat(studies: StatsCache | None, table: str, subject: str, study: Callable[[], T]) -> T:
    known: dict[str, T] = studies[table] if studies else {}
    if subject not in known:
        known[subject] = study()
    return known[subject]
