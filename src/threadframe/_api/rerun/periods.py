"""Tells whether today's tables have rows for the period that a step is about."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache

import pandas as pd

from threadframe._api.rerun.refusal import StepRefused
from threadframe._api.rerun.typed_dates import AskedPeriod, Span
from threadframe._notices import reruns
from threadframe._sources.dataset import Dataset
from threadframe._sources.query.execution import query_limits, queryable_tables, run_query
from threadframe._sources.routing import sql_dialect
from threadframe._sources.tables import Table
from threadframe._sql.check.query_check import check_query
from threadframe._sql.engine import QueryError
from threadframe._sql.syntax import quote_name
from threadframe._text import mentions

_MIN_MONTH_DAYS = 27


def holds_only(table: Table, spans: Sequence[Span]) -> bool:
    """Whether a loaded table is the export of a period: some column's dates all lie within it."""
    if table.external or not spans:
        return False
    first = min(start for start, _ in spans)
    last = max(end for _, end in spans)
    columns = (table.frame[label].dropna() for label in table.date_columns)
    return any(len(days) and first <= days.min().date() and days.max().date() <= last for days in columns)


class PeriodCheck:
    """Checks periods against the dates in one dataset."""

    def __init__(self, dataset: Dataset, unchanged: frozenset[str], today: date) -> None:
        self._dataset = dataset
        self._unchanged = unchanged
        self._today = today
        self._days_of = cache(self._read_days)

    def require_rows(self, code: str, tables: Sequence[str], period: AskedPeriod) -> None:
        """Refuses a step whose tables do not reach its period, since a total would pass for a true zero."""
        dated = [(name, label) for name in tables for label in self._dataset.tables[name].date_columns]
        dated = [(name, label) for name, label in dated if mentions(code, label)] or dated
        known = {
            (name, label): days for name, label in dated if (days := self._days_of(name, label)) is not None
        }
        if not known:
            return
        name = next(iter(known))[0]
        source = self._dataset.tables[name].source.name
        last_day = max((days[-1] for days in known.values() if days), default=None)
        for start, end in (span for span in period.now if span[0] <= self._today):
            asked = str(start) if start == end else f"{start} – {end}"
            is_short = last_day is not None and last_day < min(end, self._today - timedelta(1))
            if period.has_moved and is_short and self._unchanged.issuperset(name for name, _ in known):
                raise StepRefused(reruns.FILE_NOT_RENEWED(source=source, last=str(last_day), period=asked))
            if not any(_reaches(days, start, end) for days in known.values()):
                raise StepRefused(reruns.PERIOD_HAS_NO_ROWS(source=source, period=asked))

    def _read_days(self, name: str, label: str) -> list[date] | None:
        """Returns the distinct days in a column, in order, or None if they cannot be read."""
        table = self._dataset.tables[name]
        if not table.external:
            stamps = table.frame[label].dropna().dt.normalize().unique()
            return sorted(stamp.date() for stamp in stamps)
        dialect = sql_dialect(table)
        query = f"SELECT DISTINCT CAST({quote_name(dialect, label)} AS DATE) FROM {quote_name(dialect, name)}"
        try:
            checked = check_query(query, {}, queryable_tables(self._dataset))
            found, _ = run_query(self._dataset, checked, query_limits(self._dataset, lambda: False))
        except QueryError:
            return None
        column = found.frame.iloc[:, 0].dropna()
        return sorted(pd.Timestamp(day).date() for day in column) if column.dtype.kind == "M" else None


def _reaches(days: list[date], start: date, end: date) -> bool:
    """Whether a period has rows. A few days with none, between days that have some, are a true zero."""
    is_short_gap = bool(days) and days[0] < start and end < days[-1] and (end - start).days < _MIN_MONTH_DAYS
    return is_short_gap or any(start <= day <= end for day in days)
