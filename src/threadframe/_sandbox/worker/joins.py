"""Notices a join that matched nothing, or that repeated the rows which the cell then adds up.

A look-up repeats the rows of its smaller side on purpose, so repetition alone is no fault. Each join
leaves a record of which input row became which output rows, and a sum is checked against those records.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.groupby.groupby import GroupBy
from pandas.core.reshape import merge

from threadframe._records import Notice

MAX_RECORDS = 16
MAX_NOTICES = 3


@dataclass(frozen=True)
class _Repeats:
    """In `frame`, `columns` were copied from the input rows `origins` (-1 for none), some more than once."""

    frame: pd.DataFrame
    columns: list[Any]
    origins: Any
    cause: str

    def origins_of(self, column: Any) -> Any:
        """The origins of a column's rows, if it is still the joined column or a selection from it."""
        if column.name not in self.columns or column.empty:
            return None
        joined = self.frame[column.name]
        if column.index.equals(joined.index) and column.equals(joined):
            return self.origins
        if joined.index.is_unique and column.index.nlevels == joined.index.nlevels:
            rows = joined.index.get_indexer(column.index)
            if rows.min() >= 0 and joined.iloc[rows].equals(column):
                return self.origins[rows]
        return None

    def inflates(self, column: Any) -> bool:
        origins = self.origins_of(column)
        if origins is not None:
            return _has_repeats(origins)
        # Sorted, relabelled or with its gaps filled, it is still the same column.
        if column.name not in self.columns or len(column) != len(self.frame):
            return False
        return bool(np.isclose(_total(column), _total(self.frame[column.name]), rtol=1e-9, atol=0))


class Joins:
    def __init__(self) -> None:
        self._records: list[_Repeats] = []
        self._messages: dict[str, str] = {}

    def notices(self) -> list[Notice]:
        return [Notice("join", message) for message in list(self._messages.values())[:MAX_NOTICES]]

    def repeats(self, value: Any) -> list[list[Any]]:
        """What to store beside a variable, so that a sum in a later cell is checked too."""
        with contextlib.suppress(Exception):
            if isinstance(value, pd.DataFrame):
                return [[each.columns, each.origins, each.cause] for each in self._carried_by(value)]
        return []

    def recall(self, value: Any, repeats: list[list[Any]] | None) -> None:
        self._records += [_Repeats(value.copy(deep=False), *fields) for fields in repeats or ()]

    def joined(self, operation: Any, left_rows: Any, right_rows: Any, result: pd.DataFrame) -> None:
        left, right = operation.orig_left, operation.orig_right
        if left.empty or right.empty or operation.anti_join:
            return
        # pandas gives no rows for a side that it takes whole and in order.
        left_rows, right_rows = (np.arange(len(result)) if r is None else r for r in (left_rows, right_rows))
        keys = ", ".join(str(key) for key in operation.left_on if isinstance(key, str | int))
        # pandas 3.0 makes a cross join from a constant key; later releases have a class for it.
        is_cross = keys.startswith("_cross_") or type(operation).__name__ == "_CrossMergeOperation"
        join = "A cross join" if is_cross else f"The join on {keys or 'the index'}"
        matched = (left_rows >= 0) & (right_rows >= 0)
        if not matched.any():
            self._messages[join] = (
                f"{join} matched no rows: 0 of the {len(left):,} on the left and {len(right):,} on the right."
                f"{_key_samples(operation)}"
            )
            return
        frame, records = result.copy(deep=False), []
        sides = ((left, left_rows, operation.suffixes[0]), (right, right_rows, operation.suffixes[1]))
        for side, rows, suffix in sides:
            renamed = {name: name if name in frame.columns else f"{name}{suffix}" for name in side.columns}
            for earlier in self._carried_by(side):
                origins = np.where(rows >= 0, earlier.origins[rows], -1)
                records.append(_Repeats(frame, [renamed[n] for n in earlier.columns], origins, earlier.cause))
            if _has_repeats(rows):
                numeric = [renamed[name] for name, dtype in side.dtypes.items() if dtype.kind in "iufbm"]
                records.append(_Repeats(frame, numeric, rows, f"{join} turned {_growth(len(side), rows)}"))
        self._records = [*self._records, *records][-MAX_RECORDS:]
        if not is_cross and (_repeated(left_rows[matched]) & _repeated(right_rows[matched])).any():
            # The larger side is usually the one whose rows are being counted.
            size, rows = (len(left), left_rows) if len(left) >= len(right) else (len(right), right_rows)
            self._messages[join] = (
                f"{join} turned {_growth(size, rows)}: the key repeats on both sides, so sums and counts "
                "over the result count rows more than once. Aggregate one side or drop its duplicates."
            )

    def summed(self, data: Any) -> None:
        for record in reversed(self._records):
            join = record.cause.rpartition(" turned ")[0]
            columns = (
                [data] if isinstance(data, pd.Series) else [data[n] for n in record.columns if n in data]
            )
            for column in columns:
                if join not in self._messages and record.inflates(column):
                    self._messages[join] = (
                        f"{record.cause}, so the sum of {column.name} counts some rows more than once. "
                        "Sum it before joining, or make the other side's key unique."
                    )

    def _carried_by(self, frame: pd.DataFrame) -> list[_Repeats]:
        carried = []
        for record in self._records:
            found = {name: record.origins_of(frame[name]) for name in record.columns if name in frame.columns}
            found = {name: origins for name, origins in found.items() if origins is not None}
            if found and _has_repeats(origins := next(iter(found.values()))):
                carried.append(_Repeats(frame, list(found), origins.astype(np.int32), record.cause))
        return carried


_current = Joins()


def begin() -> Joins:
    global _current
    _current = Joins()
    return _current


def watch() -> None:
    """`merge` and `join` both go through this private class, which alone knows how the rows were paired."""
    operation: Any = getattr(merge, "_MergeOperation", None)
    if not (hasattr(operation, "_get_join_info") and hasattr(operation, "get_result")):
        return
    _after(operation, "_get_join_info", lambda self, info: setattr(self, "paired_rows", info[1:]))
    _after(operation, "get_result", _joined)
    for owner in (pd.Series, pd.DataFrame):
        _after(owner, "sum", lambda data, _: _current.summed(data))
    # `agg("sum")` and `pivot_table` arrive here too.
    _after(GroupBy, "sum", lambda groups, _: _current.summed(groups._obj_with_exclusions))


def _joined(operation: Any, result: pd.DataFrame) -> None:
    left_rows, right_rows = operation.paired_rows
    _current.joined(operation, left_rows, right_rows, result)


def _after(owner: type, name: str, observe: Callable[[Any, Any], object]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def observed(self: Any, *args: Any, **options: Any) -> Any:
        result = original(self, *args, **options)
        # Duplicate labels and the like can defeat a check; they must not fail the cell.
        with contextlib.suppress(Exception):
            observe(self, result)
        return result

    setattr(owner, name, observed)


def _growth(size: int, rows: Any) -> str:
    if len(rows) > size:
        return f"{size:,} rows into {len(rows):,}"
    # Unmatched rows were dropped, which hides the repeats in the totals.
    kept = rows[rows >= 0]
    return f"{len(np.unique(kept)):,} matching rows (of {size:,}) into {len(kept):,}"


def _repeated(rows: Any) -> Any:
    return np.bincount(rows)[rows] > 1


def _has_repeats(rows: Any) -> bool:
    return bool(np.bincount(rows[rows >= 0]).max(initial=0) > 1)


def _total(column: Any) -> float:
    return float(np.nansum(column.to_numpy(dtype=float, na_value=np.nan)))


def _key_samples(operation: Any) -> str:
    sides = (operation.left_join_keys, operation.right_join_keys)
    if not all(sides):
        return ""
    left, right = (", ".join(repr(pd.Index(key[:1]).tolist()[0])[:40] for key in keys) for keys in sides)
    return f" The keys look like {left} on the left and {right} on the right."
