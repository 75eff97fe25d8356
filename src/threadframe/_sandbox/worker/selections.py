"""Records the conditions by which a cell selects rows, so that its answer can say what it is about.

A comparison is recorded on the mask that it gives. It counts once the cell selects rows with that mask, or
adds the mask up. Watching the cell run sees through variables, and through dates worked out from `today`.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from threadframe._display.table_text import format_exact
from threadframe._sandbox.cell_records import MAX_CONDITION_VALUES, MAX_CONDITIONS
from threadframe._sandbox.worker.patching import Call, caller, is_cell_code, observe
from threadframe._turns import UNKNOWN_CONDITION, Condition

_OPERATORS = {"eq": "=", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_ATTRIBUTE = "_threadframe_comparisons"


@dataclass(frozen=True)
class _Comparison:
    """One comparison behind a mask."""

    condition: Condition
    dtype: Any = None
    """The type of what was compared. `day.dt.month` has the name of its column, but another type."""
    passed: Any = None
    """For each row, whether it passed."""


_Comparisons = tuple[_Comparison, ...]
_UNKNOWN: _Comparisons = (_Comparison(UNKNOWN_CONDITION),)
_selected: dict[Condition, None] = {}


def begin() -> dict[Condition, None]:
    """Starts the record of a new cell, which fills as the cell runs."""
    global _selected
    _selected = {}
    return _selected


def watch() -> None:
    """Patches the methods that make masks, and those that use them."""
    for name, operator in _OPERATORS.items():
        for method in (name, f"__{name}__"):
            _mark_masks(method, partial(_read_comparison, operator))
    _mark_masks("isin", _read_isin)
    _mark_masks("__invert__", _read_not)
    _mark_masks("__and__", _read_and)
    _mark_masks("__or__", _read_or)
    for method in ("__iand__", "__ior__"):
        _mark_masks(method, lambda *_: _UNKNOWN)
    for owner in (pd.DataFrame, pd.Series, type(pd.DataFrame().loc)):
        _record_conditions(owner, "__getitem__", _conditions_of_indexing)
    _record_conditions(pd.Series, "sum", _conditions_of_count)


def _mark_masks(method: str, read: Callable[..., _Comparisons]) -> None:
    """Has a method of Series record, on the mask that it gives, the comparisons that `read` finds."""

    def mark(call: Call) -> None:
        if _is_mask(call.result):
            vars(call.result)[_ATTRIBUTE] = read(call.result, call.subject, *call.args)[:MAX_CONDITIONS]

    observe(pd.Series, method, mark)


def _record_conditions(owner: type, method: str, read: Callable[..., Iterator[Condition]]) -> None:
    """Has a method record the conditions that `read` finds in a call, if the cell itself made the call."""

    def record(call: Call) -> None:
        frame = caller()
        is_from_cell = is_cell_code(frame) or frame.f_code.co_name == "query"
        if is_from_cell and len(_selected) < MAX_CONDITIONS:
            _selected.update(dict.fromkeys(read(call.subject, *call.args)))

    observe(owner, method, record)


def _is_mask(value: Any) -> bool:
    return isinstance(value, pd.Series | np.ndarray) and value.dtype.kind == "b"


def _comparisons_of(mask: Any) -> _Comparisons:
    return getattr(mask, "__dict__", {}).get(_ATTRIBUTE) or _UNKNOWN


def _read_comparison(operator: str, mask: Any, column: Any, value: Any) -> _Comparisons:
    if not isinstance(value, str | int | float | np.number | datetime.date | pd.Period):
        return _UNKNOWN
    condition = Condition("", str(column.name), operator, (format_exact(value),))
    return (_Comparison(condition, column.dtype, mask.array),)


def _read_isin(mask: Any, column: Any, values: Any) -> _Comparisons:
    if not 0 < len(values) <= MAX_CONDITION_VALUES:
        return _UNKNOWN
    condition = Condition("", str(column.name), "=", tuple(map(format_exact, values)))
    return (_Comparison(condition, column.dtype, mask.array),)


def _read_not(mask: Any, operand: Any) -> _Comparisons:
    (comparison,) = _comparisons_of(operand)
    opposite = replace(comparison.condition, operator=_OPPOSITES[comparison.condition.operator])
    return (_Comparison(opposite, comparison.dtype, mask.array),)


def _read_and(mask: Any, left: Any, right: Any) -> _Comparisons:
    return (*_comparisons_of(left), *_comparisons_of(right))


def _read_or(mask: Any, left: Any, right: Any) -> _Comparisons:
    """Only two values of one column can be told as a condition."""
    (first,) = _comparisons_of(left)
    (second,) = _comparisons_of(right)
    is_one_column = first.condition.column == second.condition.column
    if not (is_one_column and first.condition.operator == second.condition.operator == "="):
        return _UNKNOWN
    either = replace(first.condition, values=(*first.condition.values, *second.condition.values))
    return (_Comparison(either, first.dtype, mask.array),)


def _conditions_of_indexing(indexed: Any, key: Any) -> Iterator[Condition]:
    """A mask selects rows, and so does a row's label, except on a DataFrame itself."""
    rows = key[0] if isinstance(key, tuple) else key
    target = indexed if isinstance(indexed, pd.DataFrame | pd.Series) else indexed.obj
    if isinstance(rows, str) and not isinstance(indexed, pd.DataFrame) and target.index.name:
        yield Condition("", str(target.index.name), "=", (rows,))
    elif _is_mask(rows):
        for comparison in _comparisons_of(rows):
            label = comparison.condition.column
            column = target.get(label) if isinstance(target, pd.DataFrame) else target
            if isinstance(column, pd.Series) and (column.name, column.dtype) == (label, comparison.dtype):
                yield comparison.condition
            else:
                yield from _period_bounds(comparison, column) or [UNKNOWN_CONDITION]


def _period_bounds(comparison: _Comparison, dates: Any) -> list[Condition]:
    """The bounds of the whole months that a test on a part of a date lets through. Empty for any other."""
    if not isinstance(dates, pd.Series) or dates.dtype.kind != "M":
        return []
    condition = comparison.condition
    is_one_value = condition.operator == "=" and len(condition.values) == 1
    if isinstance(comparison.dtype, pd.PeriodDtype) and is_one_value:
        first = last = pd.Period(condition.values[0])
    else:
        months = dates.dt.tz_localize(None).dt.to_period("M")
        passed = np.asarray(comparison.passed, dtype=bool)
        first = months[passed].min()
        last = months[passed].max()
        if not passed.any() or not np.array_equal((months >= first) & (months <= last), passed):
            return []
    return [
        Condition("", condition.column, ">=", (str(first.start_time.date()),)),
        Condition("", condition.column, "<=", (str(last.end_time.date()),)),
    ]


def _conditions_of_count(mask: Any) -> Iterator[Condition]:
    """With no table at hand to check against, only a comparison of texts is certain to be on the column."""
    if not _is_mask(mask):
        return
    for comparison in _comparisons_of(mask):
        if comparison.dtype == "str":
            yield comparison.condition
