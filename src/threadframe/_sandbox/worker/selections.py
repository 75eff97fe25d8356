"""Records the conditions by which a cell selects rows, so that its answer can say what it is about.

A comparison leaves a note on the mask that it gives. The note counts once the cell selects rows with that
mask, or adds the mask up. Watching it run sees through variables and dates worked out from `today`.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from threadframe._display.table_text import format_exact
from threadframe._sandbox.cell_records import MAX_CONDITION_VALUES, MAX_CONDITIONS
from threadframe._sandbox.worker.namespace import CELL_FILE, FUNCTION_FILE
from threadframe._turns import UNKNOWN_CONDITION, Condition

_COMPARISONS = {"eq": "=", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_ATTRIBUTE = "_threadframe_tests"


@dataclass(frozen=True)
class _Test:
    """One comparison behind a mask."""

    condition: Condition
    dtype: Any = None
    """Of what was compared. `day.dt.month` has the name of its column, but another type."""
    passed: Any = None
    """For each row, whether it passed."""


Tests = tuple[_Test, ...]
_UNKNOWN: Tests = (_Test(UNKNOWN_CONDITION),)
_selected: dict[Condition, None] = {}


def begin() -> dict[Condition, None]:
    """Starts a cell's record, which fills as the cell runs."""
    global _selected
    _selected = {}
    return _selected


def watch() -> None:
    for name, operator in _COMPARISONS.items():
        for method in (name, f"__{name}__"):
            _mark(method, functools.partial(_compared, operator))
    _mark("isin", _listed)
    _mark("__invert__", _negated)
    _mark("__and__", lambda _, one, other: (*_tests_of(one), *_tests_of(other)))
    _mark("__or__", _either)
    for method in ("__iand__", "__ior__"):
        _mark(method, lambda *_: _UNKNOWN)
    for owner in (pd.DataFrame, pd.Series, type(pd.DataFrame().loc)):
        _record(owner, "__getitem__", _indexed)
    _record(pd.Series, "sum", _counted)


def _mark(method: str, read: Callable[..., Tests]) -> None:
    """Has a method of Series note on the mask that it gives what `read` makes of the call."""
    original = getattr(pd.Series, method)

    @functools.wraps(original)
    def marked(self: Any, *args: Any, **options: Any) -> Any:
        mask = original(self, *args, **options)
        if _is_a_mask(mask):
            with contextlib.suppress(Exception):
                vars(mask)[_ATTRIBUTE] = read(mask, self, *args)[:MAX_CONDITIONS]
        return mask

    setattr(pd.Series, method, marked)


def _record(owner: type, method: str, read: Callable[..., Iterator[Condition]]) -> None:
    """Has a method record the conditions that `read` finds in a call, if the cell itself made the call."""
    original = getattr(owner, method)

    @functools.wraps(original)
    def recorded(self: Any, *args: Any, **options: Any) -> Any:
        result = original(self, *args, **options)
        caller = sys._getframe(1).f_code
        is_the_cell = caller.co_filename in (CELL_FILE, FUNCTION_FILE) or caller.co_name == "query"
        if is_the_cell and len(_selected) < MAX_CONDITIONS:
            with contextlib.suppress(Exception):
                _selected.update(dict.fromkeys(read(self, *args)))
        return result

    setattr(owner, method, recorded)


def _is_a_mask(value: Any) -> bool:
    return isinstance(value, pd.Series | np.ndarray) and value.dtype.kind == "b"


def _tests_of(mask: Any) -> Tests:
    return getattr(mask, "__dict__", {}).get(_ATTRIBUTE) or _UNKNOWN


def _compared(operator: str, mask: Any, column: Any, value: Any) -> Tests:
    if isinstance(value, str | int | float | np.number | datetime.date | pd.Period):
        return (
            _Test(
                Condition("", str(column.name), operator, (format_exact(value),)), column.dtype, mask.array
            ),
        )
    return _UNKNOWN


def _listed(mask: Any, column: Any, values: Any) -> Tests:
    if 0 < len(values) <= MAX_CONDITION_VALUES:
        return (
            _Test(
                Condition("", str(column.name), "=", tuple(map(format_exact, values))),
                column.dtype,
                mask.array,
            ),
        )
    return _UNKNOWN


def _negated(mask: Any, original: Any) -> Tests:
    (test,) = _tests_of(original)
    opposite = replace(test.condition, operator=_OPPOSITES[test.condition.operator])
    return (_Test(opposite, test.dtype, mask.array),)


def _either(mask: Any, one: Any, other: Any) -> Tests:
    """Only two values of one column can be told as a condition."""
    (first,), (second,) = _tests_of(one), _tests_of(other)
    if {(test.condition.column, test.condition.operator) for test in (first, second)} != {
        (first.condition.column, "=")
    }:
        return _UNKNOWN
    both = replace(first.condition, values=(*first.condition.values, *second.condition.values))
    return (_Test(both, first.dtype, mask.array),)


def _indexed(indexed: Any, key: Any) -> Iterator[Condition]:
    """A mask selects rows, and so does a row's label, except on a DataFrame itself."""
    rows = key[0] if isinstance(key, tuple) else key
    target = indexed if isinstance(indexed, pd.DataFrame | pd.Series) else indexed.obj
    if isinstance(rows, str) and not isinstance(indexed, pd.DataFrame) and target.index.name:
        yield Condition("", str(target.index.name), "=", (rows,))
    elif _is_a_mask(rows):
        for test in _tests_of(rows):
            column = target.get(test.condition.column) if isinstance(target, pd.DataFrame) else target
            if isinstance(column, pd.Series) and (column.name, column.dtype) == (
                test.condition.column,
                test.dtype,
            ):
                yield test.condition
            else:
                yield from _as_a_period(test, column) or [UNKNOWN_CONDITION]


def _as_a_period(test: _Test, dates: Any) -> list[Condition]:
    """The bounds of the whole months that a test on a part of a date lets through. Empty for any other."""
    if not isinstance(dates, pd.Series) or dates.dtype.kind != "M":
        return []
    if (
        isinstance(test.dtype, pd.PeriodDtype)
        and test.condition.operator == "="
        and len(test.condition.values) == 1
    ):
        first = last = pd.Period(test.condition.values[0])
    else:
        months = dates.dt.tz_localize(None).dt.to_period("M")
        passed = np.asarray(test.passed, dtype=bool)
        first, last = months[passed].min(), months[passed].max()
        if not passed.any() or not np.array_equal((months >= first) & (months <= last), passed):
            return []
    bounds = ((">=", first.start_time), ("<=", last.end_time))
    return [Condition("", test.condition.column, operator, (str(end.date()),)) for operator, end in bounds]


def _counted(mask: Any) -> Iterator[Condition]:
    """With no table at hand to check against, only a comparison of texts is certain to be on the column."""
    for test in _tests_of(mask) if _is_a_mask(mask) else ():
        if test.dtype == "str":
            yield test.condition
