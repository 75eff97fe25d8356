"""Notices a join that matched nothing, or that repeated the rows which the cell then adds up.

A look-up repeats the rows of its smaller side on purpose, so repetition alone is no fault. Each join
leaves a record of which input row became which output rows, and a sum is checked against those records.
The host makes the same records for a query's result, and probes the sums inside the query itself.
A key that repeats on both sides is reported even with no sum, unless the cell undoes the repeat.
"""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.groupby.generic import SeriesGroupBy
from pandas.core.groupby.groupby import GroupBy
from pandas.core.reshape import merge

from threadframe._language.column_labels import is_measure_label
from threadframe._notices import cells
from threadframe._notices.notice import Notice, notice_to_json
from threadframe._sandbox.cell_records import FetchedResult, inflated_sum_notice
from threadframe._sandbox.codec.untrusted import read_notice_part
from threadframe._sandbox.worker import blanks
from threadframe._sandbox.worker.patching import Call, observe, suppress_watcher_errors

MAX_RECORDS = 16
MAX_NOTICES = 3
_SUMMABLE_KINDS = "iufbm"
_ELEMENTWISE_METHODS = ("astype", "fillna", "round", "abs", "clip", "where", "mask", "map", "apply", "rename")


@dataclass(frozen=True)
class _Repeats:
    """In `frame`, `columns` were copied from the input rows `origins` (-1 for none), some more than once."""

    frame: pd.DataFrame
    columns: list[Any]
    origins: Any
    cause: Notice
    """What the join did to the number of rows."""
    read_from: Any = None
    """If the columns were computed from a joined one, its name."""

    @property
    def join(self) -> object:
        """What tells its join from others, so that each gets one warning. A query's joins count as one."""
        return self.cause.details.get("join")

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
        """Whether adding the column up would count an input row more than once."""
        origins = self.origins_of(column)
        if origins is not None:
            # A row that adds nothing may repeat.
            zero = column - column
            adds_something = column.notna() & column.ne(zero)
            return _has_repeats(origins[adds_something.to_numpy(dtype=bool)])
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
        self._unmatched: dict[Notice, Notice] = {}
        # The warnings of wrong figures, by their join. One from a query or an earlier cell is its own key.
        self._inflated: dict[object, Notice] = {}
        # For each join whose key repeats on both sides: how many rows it gave, and the warning.
        self._many_to_many: dict[object, tuple[int, Notice]] = {}
        self._undone: set[object] = set()
        self._variables_before_inflation: dict[str, Any] = {}

    def notices(self) -> list[Notice]:
        """The notices of joins that matched nothing."""
        return list(self._unmatched.values())[:MAX_NOTICES]

    def inflation_warnings(self) -> list[Notice]:
        """The warnings of wrong figures, and of many-to-many joins that the cell did not undo."""
        standing = {
            join: warning for join, (_, warning) in self._many_to_many.items() if join not in self._undone
        }
        return list((standing | self._inflated).values())[:MAX_NOTICES]

    def warn(self, key: object, warning: Notice) -> None:
        """Records a wrong figure, unless one has been recorded under the same key."""
        if not self._inflated:
            self._variables_before_inflation = dict(self._variables.items())
        self._inflated.setdefault(key, warning)

    def warnings_to_store(self, value: Any) -> list[list[Any]]:
        """What to store beside a variable that was made after a wrong sum, and so may hold it."""
        if any(value is older for older in self._variables_before_inflation.values()):
            return []
        return [[warning.column, notice_to_json(warning)] for warning in self._inflated.values()]

    def restore_warnings(self, stored: Iterable[Iterable[Any]]) -> None:
        """Takes over the warnings of a variable that the cell read, since what it made may be wrong too."""
        for column, fields in stored:
            warning = _restore_notice(fields, column)
            self._inflated.setdefault(warning.message, warning)

    def repeats_to_store(self, value: Any) -> list[list[Any]]:
        """What to store beside a variable, so that a sum in a later cell is checked too."""
        if isinstance(value, pd.DataFrame):
            with suppress_watcher_errors():
                records = self._carried_by(value)
                return [[record.columns, record.origins, notice_to_json(record.cause)] for record in records]
        return []

    def restore_repeats(self, frame: Any, stored: Iterable[Iterable[Any]] | None) -> None:
        """Takes over the records of a stored variable, or of a query's result."""
        for columns, origins, cause in stored or ():
            self._records.append(_Repeats(frame.copy(deep=False), columns, origins, _restore_notice(cause)))

    def record_join(self, operation: Any, left_rows: Any, right_rows: Any, result: pd.DataFrame) -> None:
        """Records a join. For each row of its result, the arrays give the input row on that side, or -1."""
        left, right = operation.orig_left, operation.orig_right
        if left.empty or right.empty or operation.anti_join:
            return
        join = _name_join(operation)
        matched = (left_rows >= 0) & (right_rows >= 0)
        if not matched.any():
            self._unmatched[join] = _unmatched_notice(join, operation)
            return
        repeats_on_both_sides = _is_repeated(left_rows[matched]) & _is_repeated(right_rows[matched])
        is_many_to_many = not cells.CROSS_JOIN.made(join) and repeats_on_both_sides.any()
        frame = result.copy(deep=False)
        records = []
        sides = ((left, left_rows, operation.suffixes[0]), (right, right_rows, operation.suffixes[1]))
        for side, rows, suffix in sides:
            renamed = {name: name if name in frame.columns else f"{name}{suffix}" for name in side.columns}
            for earlier in self._carried_by(side):
                origins = np.where(rows >= 0, earlier.origins[rows], -1)
                records.append(
                    _Repeats(frame, [renamed[name] for name in earlier.columns], origins, earlier.cause)
                )
            if _has_repeats(rows):
                columns = [
                    renamed[name]
                    for name, dtype in side.dtypes.items()
                    if is_many_to_many or dtype.kind in _SUMMABLE_KINDS
                ]
                records.append(_Repeats(frame, columns, rows, _describe_growth(join, len(side), rows)))
        self._records = [*self._records, *records][-MAX_RECORDS:]
        if is_many_to_many:
            # The larger side is usually the one whose rows are being counted.
            larger_rows = left_rows if len(left) >= len(right) else right_rows
            growth = _describe_growth(join, max(len(left), len(right)), larger_rows)
            self._undone.discard(join)
            self._many_to_many[join] = (len(result), cells.MANY_TO_MANY(cause=growth))

    def check_sum(self, data: Any) -> None:
        """Warns if adding up a column of `data` counts rows more than once."""
        for record in reversed([*self._records, *self._derived]):
            for column in _columns_in(data, record.columns):
                if record.join in self._inflated or column.dtype.kind not in _SUMMABLE_KINDS:
                    continue
                if record.inflates(column):
                    label = str(record.read_from or column.name)
                    self.warn(record.join, inflated_sum_notice(record.cause, label))

    def check_count(self, data: Any) -> None:
        """Warns of a count over all the rows of a many-to-many join, whatever else is done with them."""
        for join, (rows, warning) in self._many_to_many.items():
            if len(data) == rows:
                self.warn(join, warning)

    def check_undone(self, data: Any, kept: Callable[[], Any], *, must_keep_all: bool = False) -> None:
        """Checks whether taking the rows that the mask `kept()` marks undoes a many-to-many join's repeats.

        With `must_keep_all`, every input row must also be among them.
        """
        if not self._many_to_many:
            return
        for record in self._carried_by(data):
            origins = record.origins[np.asarray(kept())]
            if not _has_repeats(origins) and (not must_keep_all or np.isin(record.origins, origins).all()):
                self._undone.add(record.join)

    def follow_computation(self, column: Any, result: Any, other: Any = None, *, adds: bool = False) -> None:
        """Follows `column` into `result`, which was computed row by row from it and perhaps from `other`.

        The result repeats as `column` does. A price times a quantity does not, since each row has its own.
        """
        if not (self._records and isinstance(result, pd.Series) and result.index.equals(column.index)):
            return
        records = self._carried_by(column)
        if pd.api.types.is_list_like(other) and not isinstance(other, dict):
            other_records = self._carried_by(other) if isinstance(other, pd.Series) else []
            if adds:
                records += other_records
            else:
                causes = {record.cause for record in other_records}
                records = [record for record in records if record.cause in causes]
        if not (records and _is_amount(result)):
            return
        frame = result.to_frame(result.name)
        for record in records:
            read_from = record.read_from or record.columns[0]
            self._derived.append(replace(record, frame=frame, columns=[result.name], read_from=read_from))

    def follow_choice(self, frame: Any, result: Any) -> None:
        """Follows a column into NumPy's `result`, as of `np.where`, if each value is that column's or 0."""
        if result.dtype.kind not in _SUMMABLE_KINDS:
            return
        for record in self._carried_by(frame):
            for column in _columns_in(frame, record.columns):
                if (
                    column.dtype.kind in _SUMMABLE_KINDS
                    and (result.eq(column) | result.fillna(0).eq(0)).all()
                ):
                    self.follow_computation(column, result)

    def follow_new_index(self, data: Any, result: Any) -> None:
        """Follows the rows of `data` to new labels, in the same order."""
        for record in self._carried_by(data):
            columns = [name for name in record.columns if name in result]
            self._derived.append(replace(record, frame=result[columns], columns=columns))

    def follow_renaming(self, data: Any, result: Any) -> None:
        """Follows the columns of `data` to their new names."""
        if not self._records:
            return
        for old, new in zip(data.columns, result.columns, strict=True):
            if old != new:
                self.follow_computation(data[old], result[new])

    def follow_renumbering(self, data: Any, kept: Any = slice(None)) -> None:
        """Follows the rows of `data` to new row numbers, under which no other record would know them."""
        for record in self._carried_by(data):
            origins = record.origins[kept]
            if _has_repeats(origins):
                frame = record.frame[record.columns][kept].set_axis(range(len(origins)))
                self._derived.append(replace(record, frame=frame, origins=origins))

    def _carried_by(self, data: Any) -> list[_Repeats]:
        """The records of the repeats that `data` still has, restated for its own rows and columns."""
        carried = {}
        for record in (*self._records, *self._derived):
            origins_by_name = {}
            for column in _columns_in(data, record.columns):
                origins = record.origins_of(column)
                if origins is not None:
                    origins_by_name[column.name] = origins
            if not origins_by_name:
                continue
            names = list(origins_by_name)
            origins = origins_by_name[names[0]]
            if _has_repeats(origins):
                frame = data.to_frame(data.name) if isinstance(data, pd.Series) else data
                carried[record.cause, *names] = _Repeats(
                    frame, names, origins.astype(np.int32), record.cause, record.read_from
                )
        return list(carried.values())


_current = Joins({})


def begin(variables: Mapping[str, Any]) -> Joins:
    """Starts the record of a new cell, whose globals are `variables`."""
    global _current
    _current = Joins(variables)
    return _current


def record_query_result(result: FetchedResult) -> None:
    """Takes over what the host found out about the joins of a query."""
    for inflation in result.inflated:
        warning = _restore_notice(inflation.notice or inflation.message, inflation.column)
        _current.warn(warning.message, warning)
    _current.restore_repeats(result.frame, result.repeated)


def builtin_sum(values: Any, /, *args: Any, **options: Any) -> Any:
    """Stands in for Python's `sum` in a cell, so that its sums are checked too."""
    if isinstance(values, pd.Series):
        with suppress_watcher_errors():
            _current.check_sum(values)
    return sum(values, *args, **options)


def watch() -> None:
    """Patches the methods that join, that add up or count, that derive columns, and that drop repeats."""
    # `merge` and `join` both go through this private class, which alone knows how the rows were paired.
    operation = getattr(merge, "_MergeOperation", None)
    observe(operation, "_get_join_info", _on_pairing)
    observe(operation, "get_result", _on_join)

    for name in ("sum", "cumsum"):
        observe(pd.Series, name, _on_sum)
        observe(pd.DataFrame, name, _on_sum)
        # `agg("sum")`, `resample` and `pivot_table` arrive here too.
        observe(GroupBy, name, lambda call: _current.check_sum(call.subject._obj_with_exclusions))
    observe(np, "nansum", lambda call: _current.check_sum(call.subject))
    for owner in (pd.Series, pd.DataFrame):
        observe(owner, "value_counts", lambda call: _current.check_count(call.subject))
    for name in ("size", "count"):
        observe(GroupBy, name, lambda call: _current.check_count(call.subject.obj))

    observe(pd.Series, "_arith_method", _on_arithmetic)
    for name in _ELEMENTWISE_METHODS:
        observe(pd.Series, name, lambda call: _current.follow_computation(call.subject, call.result))
    observe(pd.DataFrame, "__setitem__", _on_assignment)
    observe(pd.DataFrame, "set_index", lambda call: _current.follow_new_index(call.subject, call.result))
    observe(pd.DataFrame, "rename", lambda call: _current.follow_renaming(call.subject, call.result))
    observe(pd.DataFrame, "reset_index", lambda call: _current.follow_renumbering(call.subject))

    for owner in (pd.Series, pd.DataFrame):
        observe(owner, "duplicated", _on_duplicated)  # `drop_duplicates` arrives here too.
    observe(pd.Series, "nunique", lambda call: _check_distinct_count(call.subject))
    observe(SeriesGroupBy, "nunique", lambda call: _check_distinct_count(call.subject.obj))
    for name in ("first", "last", "head", "tail"):
        observe(GroupBy, name, partial(_on_one_row_per_group, must_keep_all=False))
    # A maximum or a mean undoes the repeat only where each group is one input row.
    for name in ("max", "min", "mean"):
        observe(GroupBy, name, partial(_on_one_row_per_group, must_keep_all=True))


def _on_pairing(call: Call) -> None:
    call.subject.paired_rows = call.result[1:]


def _on_join(call: Call) -> None:
    operation = call.subject
    # pandas gives no rows for a side that it takes whole and in order.
    left_rows, right_rows = (
        np.arange(len(call.result)) if rows is None else rows for rows in operation.paired_rows
    )
    with suppress_watcher_errors():
        blanks.check_join_keys(operation, left_rows, right_rows)
    _current.record_join(operation, left_rows, right_rows, call.result)


def _on_sum(call: Call) -> None:
    data = call.subject
    axis = call.args[0] if call.args else call.options.get("axis")
    if axis not in (1, "columns"):
        _current.check_sum(data)
    elif not any(is_measure_label(str(name)) for name in data.columns):
        for _, column in data.items():
            _current.follow_computation(column, call.result)


def _on_arithmetic(call: Call) -> None:
    other, operator = call.args
    # A price less a cost is one row's margin, where an amount plus a fee is two amounts.
    is_per_unit = any(is_measure_label(str(getattr(side, "name", ""))) for side in (call.subject, other))
    adds = operator.__name__ in ("add", "sub", "radd", "rsub") and not is_per_unit
    _current.follow_computation(call.subject, call.result, other, adds=adds)


def _on_assignment(call: Call) -> None:
    frame = call.subject
    key, value = call.args
    if isinstance(value, pd.Series):
        _current.follow_computation(value, frame[key])
    elif isinstance(value, np.ndarray):
        _current.follow_choice(frame, frame[key])


def _on_duplicated(call: Call) -> None:
    kept = ~call.result.to_numpy()
    _current.check_undone(call.subject, lambda: kept)
    _current.follow_renumbering(call.subject, kept)


def _check_distinct_count(column: Any) -> None:
    _current.check_undone(column, lambda: ~pd.Index(column).duplicated(), must_keep_all=True)


def _on_one_row_per_group(call: Call, *, must_keep_all: bool) -> None:
    groups = call.subject
    if len(call.result) == groups.ngroups:
        _current.check_undone(groups.obj, lambda: groups.cumcount() == 0, must_keep_all=must_keep_all)


def _restore_notice(stored: Notice | dict[str, Any] | str, column: str = "") -> Notice:
    """A notice from a variable or from the host, in a form that the host will accept in a reply.

    An earlier release stored only the sentence, and another may have used a template that is gone.
    """
    if isinstance(stored, str):
        return cells.JOIN_TEXT(text=stored, column=column)
    fields = notice_to_json(stored) if isinstance(stored, Notice) else stored
    with contextlib.suppress(ValueError):
        return read_notice_part(fields)
    return cells.JOIN_TEXT(text=fields["message"], column=column)


def _name_join(operation: Any) -> Notice:
    keys = ", ".join(str(key) for key in operation.left_on if isinstance(key, str | int))
    # pandas 3.0 makes a cross join from a constant key; later releases have a class for it.
    if keys.startswith("_cross_") or type(operation).__name__ == "_CrossMergeOperation":
        return cells.CROSS_JOIN()
    return cells.JOIN_ON(keys=keys or cells.THE_INDEX())


def _describe_growth(join: Notice, input_size: int, rows: Any) -> Notice:
    if len(rows) > input_size:
        return cells.JOIN_REPEATED_ROWS(join=join, before=input_size, after=len(rows))
    # Unmatched rows were dropped, which hides the repeats in the totals.
    kept = rows[rows >= 0]
    return cells.JOIN_REPEATED_MATCHES(
        join=join, matched=len(np.unique(kept)), before=input_size, after=len(kept)
    )


def _unmatched_notice(join: Notice, operation: Any) -> Notice:
    notice = cells.JOIN_MATCHED_NOTHING(
        join=join, left=len(operation.orig_left), right=len(operation.orig_right)
    )
    if not (operation.left_join_keys and operation.right_join_keys):
        return notice
    return cells.WITH_KEY_SAMPLES(
        cause=notice, left=_first_key(operation.left_join_keys), right=_first_key(operation.right_join_keys)
    )


def _first_key(key_columns: Iterable[Any]) -> str:
    values = [pd.Index(column[:1]).tolist()[0] for column in key_columns]
    return ", ".join(repr(value)[:40] for value in values)


def _columns_in(data: Any, names: list[Any]) -> list[Any]:
    """The frame's columns of these names. A Series is its own only column, whatever its name."""
    return [data] if isinstance(data, pd.Series) else [data[name] for name in names if name in data]


def _is_amount(column: Any) -> bool:
    """Whether the column holds durations or numbers other than flags, which are added up to count rows."""
    return bool(column.dtype.kind == "m" or (column.dtype.kind in "iuf" and column.abs().max() > 1))


def _is_repeated(rows: Any) -> Any:
    """For each row number, whether it occurs more than once."""
    return np.bincount(rows)[rows] > 1


def _has_repeats(rows: Any) -> bool:
    return bool(np.bincount(rows[rows >= 0]).max(initial=0) > 1)


def _total(column: Any) -> float:
    return float(np.nansum(column.to_numpy(dtype=float, na_value=np.nan)))
