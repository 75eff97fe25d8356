"""Has pandas sort months by the calendar, and refuses a comparison that would lose a period's last day."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from datetime import date
from typing import Any

import pandas as pd

from threadframe._language.calendar_order import calendar_sort_keys
from threadframe._sandbox.worker.patching import wrap

_MAX_LABELS = 1_000
_DATE_TEXT = re.compile(r"\d{4}[-/.]?\d\d?[-/.]?\d\d?")

_Function = Callable[..., Any]


class PartOfADay(Exception):
    """The error that a cell gets for comparing times with a date as if that were the whole day."""


def watch() -> None:
    """Patches how pandas orders texts, and how it compares times."""
    text_array = pd.arrays.ArrowStringArray
    # `groupby`, `pivot_table`, `sort_values` and `sort_index` all sort through this.
    wrap(text_array, "argsort", _argsort_by_calendar)
    wrap(text_array, "_reduce", _reduce_by_calendar)
    wrap(text_array, "_groupby_op", _reduce_groups_by_calendar)
    wrap(text_array, "_cmp_method", _compare_by_calendar)
    wrap(pd.Series, "_cmp_method", _compare_whole_days)


def _calendar_ranks(texts: Any) -> Any:
    """Each label's rank in the calendar, or None if the texts are not such labels."""
    first = next((text for text in texts[:100] if isinstance(text, str)), None)
    if not calendar_sort_keys([first]):
        return None
    labels = texts.dropna().unique()
    if len(labels) > _MAX_LABELS:
        return None
    ranks = calendar_sort_keys(labels)
    return pd.Series(texts).map(ranks).astype("Int64").array if ranks else None


def _argsort_by_calendar(argsort: _Function, texts: Any, /, **options: Any) -> Any:
    ranks = _calendar_ranks(texts)
    if ranks is None:
        return argsort(texts, **options)
    return ranks.argsort(**options | {"kind": "stable"})


def _reduce_by_calendar(reduce: _Function, texts: Any, /, name: str, **options: Any) -> Any:
    if name in ("min", "max") and (ranks := _calendar_ranks(texts)) is not None:
        position = ranks.argmin() if name == "min" else ranks.argmax()
        texts = texts[[position]]
    return reduce(texts, name, **options)


def _reduce_groups_by_calendar(reduce: _Function, texts: Any, /, **options: Any) -> Any:
    if options["how"] in ("min", "max") and (ranks := _calendar_ranks(texts)) is not None:
        labels = dict(zip(ranks, texts, strict=True))
        return pd.array([labels.get(rank) for rank in ranks._groupby_op(**options)], dtype=texts.dtype)
    return reduce(texts, **options)


def _compare_by_calendar(compare: _Function, texts: Any, other: Any, comparison: _Function) -> Any:
    if isinstance(other, str) and comparison not in (operator.eq, operator.ne):
        bound = calendar_sort_keys([other])
        if bound and (ranks := _calendar_ranks(texts)) is not None:
            return comparison(ranks, bound[other]).to_numpy(dtype=bool, na_value=False)
    return compare(texts, other, comparison)


def _compare_whole_days(compare: _Function, column: Any, other: Any, comparison: _Function) -> Any:
    mask = compare(column, other, comparison)
    if column.dtype.kind == "M" and _means_a_whole_day(other, comparison):
        _refuse_a_lost_day(column, pd.Timestamp(other))
    return mask


def _means_a_whole_day(value: Any, comparison: _Function) -> bool:
    is_date_text = isinstance(value, str) and bool(_DATE_TEXT.fullmatch(value))
    if comparison in (operator.le, operator.gt):
        return is_date_text or isinstance(value, date)
    return is_date_text and comparison in (operator.eq, operator.ne)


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
