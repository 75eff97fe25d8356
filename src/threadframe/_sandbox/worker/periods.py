"""Has pandas sort months by the calendar, and refuses a comparison that would lose a period's last day."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from datetime import date
from typing import Any

import pandas as pd

from threadframe._language.calendar_order import calendar_sort_keys

_MOST_LABELS = 1_000


class PartOfADay(Exception):
    """The error that a cell gets for comparing times with a date as if that were the whole day."""


def watch() -> None:
    texts: Any = pd.arrays.ArrowStringArray
    # `groupby`, `pivot_table`, `sort_values` and `sort_index` all sort through this.
    texts.argsort = _sorting_by_calendar(texts.argsort)
    texts._reduce = _reducing_by_calendar(texts._reduce)
    texts._groupby_op = _reducing_groups_by_calendar(texts._groupby_op)
    texts._cmp_method = _comparing_by_calendar(texts._cmp_method)
    series: Any = pd.Series
    series._cmp_method = _keeping_days_whole(series._cmp_method)


def _places(texts: Any) -> Any:
    """Each label's place in the calendar, or None if they are other texts."""
    first = next((text for text in texts[:100] if isinstance(text, str)), None)
    if not calendar_sort_keys([first]) or len(labels := texts.dropna().unique()) > _MOST_LABELS:
        return None
    places = calendar_sort_keys(labels)
    return pd.Series(texts).map(places).astype("Int64").array if places else None


def _sorting_by_calendar(argsort: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(argsort)
    def by_calendar(self: Any, **options: Any) -> Any:
        places = _places(self)
        return argsort(self, **options) if places is None else places.argsort(**options | {"kind": "stable"})

    return by_calendar


def _reducing_by_calendar(reduce: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(reduce)
    def by_calendar(self: Any, name: str, **options: Any) -> Any:
        if name in ("min", "max") and (places := _places(self)) is not None:
            self = self[[getattr(places, f"arg{name}")()]]
        return reduce(self, name, **options)

    return by_calendar


def _reducing_groups_by_calendar(reduce: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(reduce)
    def by_calendar(self: Any, **options: Any) -> Any:
        if options["how"] not in ("min", "max") or (places := _places(self)) is None:
            return reduce(self, **options)
        labels = dict(zip(places, self, strict=True))
        return pd.array([labels.get(place) for place in places._groupby_op(**options)], dtype=self.dtype)

    return by_calendar


def _comparing_by_calendar(compare: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compare)
    def by_calendar(self: Any, other: Any, test: Callable[..., Any]) -> Any:
        is_an_order = isinstance(other, str) and test not in (operator.eq, operator.ne)
        if is_an_order and (bound := calendar_sort_keys([other])) and (places := _places(self)) is not None:
            return test(places, bound[other]).to_numpy(dtype=bool, na_value=False)
        return compare(self, other, test)

    return by_calendar


def _keeping_days_whole(compare: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compare)
    def checked(self: Any, other: Any, test: Callable[..., Any]) -> Any:
        mask = compare(self, other, test)
        is_a_date = isinstance(other, str) and re.fullmatch(r"\d{4}[-/.]?\d\d?[-/.]?\d\d?", other)
        is_an_end = test in (operator.le, operator.gt) and (is_a_date or isinstance(other, date))
        if self.dtype.kind == "M" and (is_an_end or (test in (operator.eq, operator.ne) and is_a_date)):
            _refuse_a_lost_day(self, pd.Timestamp(other))
        return mask

    return checked


def _refuse_a_lost_day(times: Any, day: pd.Timestamp) -> None:
    if pd.isna(day) or day != day.normalize():
        return
    start = day.tz_localize(times.dt.tz) if day.tz is None else day
    end = start + pd.DateOffset(days=1)
    if lost := int(((times.array > start) & (times.array < end)).sum()):
        raise PartOfADay(
            f"{times.name or 'The column'} has times of day, so this would cut through {day:%Y-%m-%d}, which "
            f"has {lost:,} later rows. Use >= a period's first day and < the day after its last, as in "
            f"< {end:%Y-%m-%d}. Or compare .dt.normalize() of the column."
        )
