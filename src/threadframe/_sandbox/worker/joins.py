"""Notices a join that matched nothing, or that repeated the rows which the cell then adds up.

A look-up repeats the rows of its smaller side on purpose, so repetition alone is no fault. Each join
leaves a record of which input row became which output rows, and a sum is checked against those records.
The host makes the same records for a query's result, and probes the sums inside the query itself.
A key that repeats on both sides is reported even with no sum, unless the cell undoes the repeat.
"""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.groupby.generic import SeriesGroupBy
from pandas.core.groupby.groupby import GroupBy
from pandas.core.reshape import merge

from threadframe._language.column_labels import is_measure_label
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import FetchedResult, inflated_sum_warning
from threadframe._sandbox.worker import blanks
from threadframe._turns import JoinInflation

MAX_RECORDS = 16
MAX_NOTICES = 3
_SUMMED = "iufbm"
_VALUE_BY_VALUE = ("astype", "fillna", "round", "abs", "clip", "where", "mask", "map", "apply", "rename")


@dataclass(frozen=True)
class _Repeats:
    """In `frame`, `columns` were copied from the input rows `origins` (-1 for none), some more than once."""

    frame: pd.DataFrame
    columns: list[Any]
    origins: Any
    cause: str
    read_from: Any = None
    """If the columns were computed from a joined one, its name."""

    @property
    def join(self) -> str:
        return self.cause.rpartition(" turned ")[0]

    def origins_of(self, column: Any) -> Any:
        """The origins of a column's rows, if it is still the joined column or a selection from it."""
        if column.name not in self.columns or column.empty:
            return None
        joined = self.frame[column.name]
        if column.index.equals(joined.index) and column.equals(joined):
            return self.origins
        # One value all the way down, under new row numbers, would pass for the join's first rows.
        if column.index.equals(pd.RangeIndex(len(column))) and column.eq(column.iloc[0]).all():
            return None
        if joined.index.is_unique and column.index.names == joined.index.names:
            rows = joined.index.get_indexer(column.index)
            if rows.min() >= 0 and joined.iloc[rows].equals(column):
                return self.origins[rows]
        return None

    def inflates(self, column: Any) -> bool:
        origins = self.origins_of(column)
        if origins is not None:
            # A row that adds nothing may repeat.
            return _has_repeats(origins[(column.notna() & column.ne(column - column)).to_numpy(dtype=bool)])
        # Sorted, relabelled or with its gaps filled, it is still the same column.
        if column.name not in self.columns or len(column) != len(self.frame):
            return False
        return bool(np.isclose(_total(column), _total(self.frame[column.name]), rtol=1e-9, atol=0))


class Joins:
    """What one cell's joins did. `variables` are the cell's own."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables = variables
        self._records: list[_Repeats] = []
        self._derived: deque[_Repeats] = deque(maxlen=MAX_RECORDS)
        self._unmatched: dict[str, str] = {}
        self._inflated: dict[str, JoinInflation] = {}
        # For each join whose key repeats on both sides: how many rows it gave, and what to say of it.
        self._many_to_many: dict[str, tuple[int, str]] = {}
        self._undone: set[str] = set()
        self._made_before: dict[str, Any] = {}

    def notices(self) -> list[Notice]:
        return [Notice("join", text) for text in list(self._unmatched.values())[:MAX_NOTICES]]

    def inflated(self) -> list[JoinInflation]:
        standing = {
            join: JoinInflation("", text)
            for join, (_, text) in self._many_to_many.items()
            if join not in self._undone
        }
        return list((standing | self._inflated).values())[:MAX_NOTICES]

    def inflated_in(self, value: Any) -> list[list[str]]:
        """What to store beside a variable that was made after a wrong sum, and so may hold it."""
        is_older = any(value is each for each in self._made_before.values())
        return [] if is_older else [[each.column, each.message] for each in self._inflated.values()]

    def warn(self, join: str, inflation: JoinInflation) -> None:
        if not self._inflated:
            self._made_before = dict(self._variables.items())
        self._inflated.setdefault(join, inflation)

    def warn_again(self, column: str, message: str) -> None:
        """The cell has read a variable that holds a wrong sum, so whatever it made may hold it too."""
        self._inflated.setdefault(message, JoinInflation(column, message))

    def repeats(self, value: Any) -> list[list[Any]]:
        """What to store beside a variable, so that a sum in a later cell is checked too."""
        with contextlib.suppress(Exception):
            if isinstance(value, pd.DataFrame):
                return [[each.columns, each.origins, each.cause] for each in self._carried_by(value)]
        return []

    def recall(self, value: Any, repeats: Iterable[Iterable[Any]] | None) -> None:
        self._records += [_Repeats(value.copy(deep=False), *fields) for fields in repeats or ()]

    def joined(self, operation: Any, left_rows: Any, right_rows: Any, result: pd.DataFrame) -> None:
        left, right = operation.orig_left, operation.orig_right
        if left.empty or right.empty or operation.anti_join:
            return
        keys = ", ".join(str(key) for key in operation.left_on if isinstance(key, str | int))
        # pandas 3.0 makes a cross join from a constant key; later releases have a class for it.
        is_cross = keys.startswith("_cross_") or type(operation).__name__ == "_CrossMergeOperation"
        join = "A cross join" if is_cross else f"The join on {keys or 'the index'}"
        matched = (left_rows >= 0) & (right_rows >= 0)
        if not matched.any():
            self._unmatched[join] = (
                f"{join} matched no rows: 0 of the {len(left):,} on the left and {len(right):,} on the right."
                f"{_key_samples(operation)}"
            )
            return
        many = not is_cross and (_repeated(left_rows[matched]) & _repeated(right_rows[matched])).any()
        frame, records = result.copy(deep=False), []
        sides = ((left, left_rows, operation.suffixes[0]), (right, right_rows, operation.suffixes[1]))
        for side, rows, suffix in sides:
            renamed = {name: name if name in frame.columns else f"{name}{suffix}" for name in side.columns}
            for earlier in self._carried_by(side):
                origins = np.where(rows >= 0, earlier.origins[rows], -1)
                records.append(_Repeats(frame, [renamed[n] for n in earlier.columns], origins, earlier.cause))
            if _has_repeats(rows):
                names = [
                    renamed[name] for name, dtype in side.dtypes.items() if many or dtype.kind in _SUMMED
                ]
                records.append(_Repeats(frame, names, rows, f"{join} turned {_growth(len(side), rows)}"))
        self._records = [*self._records, *records][-MAX_RECORDS:]
        if many:
            # The larger side is usually the one whose rows are being counted.
            size, rows = (len(left), left_rows) if len(left) >= len(right) else (len(right), right_rows)
            self._undone.discard(join)
            self._many_to_many[join] = (
                len(result),
                (
                    f"{join} turned {_growth(size, rows)}: the key repeats on both sides, so sums and counts "
                    "over the result count rows more than once. Aggregate one side or drop its duplicates."
                ),
            )

    def summed(self, data: Any) -> None:
        for record in reversed([*self._records, *self._derived]):
            for column in _columns(data, record.columns):
                fresh = record.join not in self._inflated and column.dtype.kind in _SUMMED
                if fresh and record.inflates(column):
                    self.warn(
                        record.join, inflated_sum_warning(record.cause, str(record.read_from or column.name))
                    )

    def computed(self, column: Any, result: Any, other: Any = None, *, adds: bool = False) -> None:
        """`result` was worked out from each value of `column`, and of `other` if that is a column too.

        It repeats as `column` does. A price times a quantity does not, since each row has its own.
        """
        if not (self._records and isinstance(result, pd.Series) and result.index.equals(column.index)):
            return
        records = self._carried_by(column)
        if pd.api.types.is_list_like(other) and not isinstance(other, dict):
            theirs = self._carried_by(other) if isinstance(other, pd.Series) else []
            causes = {record.cause for record in theirs}
            records = [*records, *theirs] if adds else [each for each in records if each.cause in causes]
        # Flags are added up to count rows.
        is_an_amount = result.dtype.kind == "m" or (result.dtype.kind in "iuf" and result.abs().max() > 1)
        for record in records if is_an_amount else ():
            frame, read_from = result.to_frame(result.name), record.read_from or record.columns[0]
            self._derived.append(replace(record, frame=frame, columns=[result.name], read_from=read_from))

    def chosen_from(self, frame: Any, result: Any) -> None:
        """`result` came from NumPy, as by `np.where`. It repeats if each value is a repeated one or 0."""
        for record in self._carried_by(frame) if result.dtype.kind in _SUMMED else ():
            for column in _columns(frame, record.columns):
                if column.dtype.kind in _SUMMED and (result.eq(column) | result.fillna(0).eq(0)).all():
                    self.computed(column, result)

    def reindexed(self, data: Any, result: Any) -> None:
        """Follows the rows of `data` to new labels, in the same order."""
        for record in self._carried_by(data):
            columns = [name for name in record.columns if name in result]
            self._derived.append(replace(record, frame=result[columns], columns=columns))

    def renamed(self, data: Any, result: Any) -> None:
        for old, new in zip(data.columns, result.columns, strict=True) if self._records else ():
            if old != new:
                self.computed(data[old], result[new])

    def counted(self, data: Any) -> None:
        """A count over all the joined rows is inflated, whatever else the cell does with them."""
        for join, (rows, message) in self._many_to_many.items():
            if len(data) == rows:
                self.warn(join, JoinInflation("", message))

    def thinned(self, data: Any, kept: Callable[[], Any], *, losing_none: bool = False) -> None:
        """The cell took the rows of `data` that the mask `kept()` marks, such as one for each key."""
        for record in self._carried_by(data) if self._many_to_many else ():
            origins = record.origins[np.asarray(kept())]
            if not _has_repeats(origins) and (not losing_none or np.isin(record.origins, origins).all()):
                self._undone.add(record.join)

    def renumbered(self, data: Any, kept: Any = slice(None)) -> None:
        """Follows the rows of `data` to new row numbers, under which no other record would know them."""
        for record in self._carried_by(data):
            if _has_repeats(origins := record.origins[kept]):
                # Not `reset_index`, which is watched.
                frame = record.frame[record.columns][kept].set_axis(range(len(origins)))
                self._derived.append(replace(record, frame=frame, origins=origins))

    def _carried_by(self, data: Any) -> list[_Repeats]:
        carried = {}
        for record in (*self._records, *self._derived):
            columns = _columns(data, record.columns)
            found = {c.name: origins for c in columns if (origins := record.origins_of(c)) is not None}
            if found and _has_repeats(origins := next(iter(found.values()))):
                frame = data.to_frame(data.name) if isinstance(data, pd.Series) else data
                carried[record.cause, *found] = _Repeats(
                    frame, list(found), origins.astype(np.int32), record.cause, record.read_from
                )
        return list(carried.values())


_current = Joins({})


def begin(variables: Mapping[str, Any]) -> Joins:
    global _current
    _current = Joins(variables)
    return _current


def record_query_result(result: FetchedResult) -> None:
    for inflation in result.inflated:
        _current.warn(inflation.message, inflation)
    _current.recall(result.frame, result.repeated)


def builtin_sum(values: Any, /, *args: Any, **options: Any) -> Any:
    """A cell's `sum`."""
    if isinstance(values, pd.Series):
        with contextlib.suppress(Exception):
            _current.summed(values)
    return sum(values, *args, **options)


def watch() -> None:
    """`merge` and `join` both go through this private class, which alone knows how the rows were paired."""
    operation: Any = getattr(merge, "_MergeOperation", None)
    _after(operation, "_get_join_info", lambda self, info: setattr(self, "paired_rows", info[1:]))
    _after(operation, "get_result", _joined)
    for name in ("sum", "cumsum"):
        for owner in (pd.Series, pd.DataFrame):
            _after(owner, name, _summed, with_arguments=True)
        # `agg("sum")`, `resample` and `pivot_table` arrive here too.
        _after(GroupBy, name, lambda groups, _: _current.summed(groups._obj_with_exclusions))
    _after(np, "nansum", lambda data, _: _current.summed(data))
    _after(pd.Series, "_arith_method", _calculated, with_arguments=True)
    for name in _VALUE_BY_VALUE:
        _after(pd.Series, name, lambda column, result: _current.computed(column, result))
    _after(pd.DataFrame, "__setitem__", _assigned, with_arguments=True)
    _after(pd.DataFrame, "set_index", lambda data, result: _current.reindexed(data, result))
    _after(pd.DataFrame, "rename", lambda data, result: _current.renamed(data, result))
    for owner in (pd.Series, pd.DataFrame):
        # `drop_duplicates` arrives here too.
        _after(owner, "duplicated", _deduplicated)
        _after(owner, "value_counts", lambda data, _: _current.counted(data))
    _after(pd.DataFrame, "reset_index", lambda data, _: _current.renumbered(data))
    _after(pd.Series, "nunique", lambda column, _: _counted_once(column))
    _after(SeriesGroupBy, "nunique", lambda groups, _: _counted_once(groups.obj))
    for name in ("size", "count"):
        _after(GroupBy, name, lambda groups, _: _current.counted(groups.obj))
    for name in ("first", "last", "head", "tail", "max", "min", "mean"):
        _after(GroupBy, name, functools.partial(_one_a_group, picks=name not in ("max", "min", "mean")))


def _summed(data: Any, result: Any, axis: Any = 0, **options: Any) -> None:
    if axis not in (1, "columns"):
        _current.summed(data)
    elif not any(is_measure_label(str(name)) for name in data.columns):
        for _, column in data.items():
            _current.computed(column, result)


def _calculated(column: Any, result: Any, other: Any, operator: Callable[..., Any]) -> None:
    # A price less a cost is one row's margin, where an amount plus a fee is two amounts.
    is_per_unit = any(is_measure_label(str(getattr(side, "name", ""))) for side in (column, other))
    adds = operator.__name__ in ("add", "sub", "radd", "rsub") and not is_per_unit
    _current.computed(column, result, other, adds=adds)


def _assigned(frame: Any, _: Any, key: Any, value: Any) -> None:
    if isinstance(value, pd.Series):
        _current.computed(value, frame[key])
    elif isinstance(value, np.ndarray):
        _current.chosen_from(frame, frame[key])


def _deduplicated(data: Any, repeated: Any) -> None:
    _current.thinned(data, lambda: ~repeated)
    _current.renumbered(data, ~repeated.to_numpy())


def _counted_once(column: Any) -> None:
    _current.thinned(column, lambda: ~pd.Index(column).duplicated(), losing_none=True)


def _one_a_group(groups: Any, result: Any, *, picks: bool) -> None:
    """A maximum or a mean undoes the repeat only where each group is one input row."""
    if len(result) == groups.ngroups:
        _current.thinned(groups.obj, lambda: groups.cumcount() == 0, losing_none=not picks)


def _joined(operation: Any, result: pd.DataFrame) -> None:
    left_rows, right_rows = operation.paired_rows
    # pandas gives no rows for a side that it takes whole and in order.
    left_rows, right_rows = (np.arange(len(result)) if r is None else r for r in (left_rows, right_rows))
    with contextlib.suppress(Exception):
        blanks.check_join_keys(operation, left_rows, right_rows)
    _current.joined(operation, left_rows, right_rows, result)


def _after(owner: Any, name: str, observe: Callable[..., object], *, with_arguments: bool = False) -> None:
    """`observe` is given the object and the result, and then the call's arguments if it wants them."""
    if (original := getattr(owner, name, None)) is None:
        return

    @functools.wraps(original)
    def observed(self: Any, *args: Any, **options: Any) -> Any:
        result = original(self, *args, **options)
        # Duplicate labels and the like can defeat a check; they must not fail the cell.
        with contextlib.suppress(Exception):
            if with_arguments:
                observe(self, result, *args, **options)
            else:
                observe(self, result)
        return result

    setattr(owner, name, observed)


def _columns(data: Any, names: list[Any]) -> list[Any]:
    return [data] if isinstance(data, pd.Series) else [data[name] for name in names if name in data]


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
