"""Notices the rows that pandas leaves out, or pairs up, because their key is blank."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from threadframe._notices import cells
from threadframe._notices.notice import Notice, Template
from threadframe._sandbox.worker.patching import (
    Call,
    caller,
    is_cell_code,
    observe,
    suppress_watcher_errors,
    wrap,
)

MAX_NOTICES = 3


class Blanks:
    """What one cell did with blank keys."""

    def __init__(self) -> None:
        self._notices: dict[tuple[object, ...], Notice] = {}
        self.groupings: list[Any] | None = None
        """While `pivot_table` or `crosstab` runs, the groupings that pandas makes on its behalf."""

    def notices(self) -> list[Notice]:
        return list(self._notices.values())[:MAX_NOTICES]

    def record_left_out(
        self, method: str, labels: Iterable[Any], blank: Any, template: Template = cells.BLANK_KEYS_LEFT_OUT
    ) -> None:
        """Records that a method left out the rows that the mask `blank` marks, if there are any."""
        if count := int(blank.sum()):
            names = _key_names(labels)
            keys = _list_keys(names)
            notice = template(
                method=method, keys=keys, column=_single_name_or_blank(names), count=count, total=len(blank)
            )
            self._notices.setdefault((method, keys), notice)

    def record_join(self, template: Template, labels: Iterable[Any], affected: Any) -> None:
        """Records that a join paired or left out the rows that the mask `affected` marks, if any."""
        if count := int(affected.sum()):
            names = _key_names(labels)
            join = cells.JOIN_ON(keys=_list_keys(names))
            notice = template(
                join=join, column=_single_name_or_blank(names), count=count, total=len(affected)
            )
            self._notices.setdefault((template, join), notice)


_current = Blanks()


def begin() -> Blanks:
    """Starts the record of a new cell."""
    global _current
    _current = Blanks()
    return _current


def watch() -> None:
    """Patches the methods that group or count rows. joins.py reports the joins."""
    for owner in (pd.DataFrame, pd.Series):
        observe(owner, "groupby", _on_groupby)
        observe(owner, "resample", _on_resample)
    wrap(pd.DataFrame, "pivot_table", partial(_tabulate, "pivot_table"))
    wrap(pd, "pivot_table", partial(_tabulate, "pivot_table"))
    wrap(pd, "crosstab", partial(_tabulate, "crosstab"))
    for counter in (pd.Series, pd.DataFrame, SeriesGroupBy, DataFrameGroupBy):
        observe(counter, "value_counts", _on_value_counts)


def check_join_keys(operation: Any, left_rows: Any, right_rows: Any) -> None:
    """Records the blank keys that a join paired or dropped. Unlike SQL, pandas matches a blank to a blank."""
    matched = (left_rows >= 0) & (right_rows >= 0)
    larger_size = max(len(operation.orig_left), len(operation.orig_right))
    sides = (
        ("left", operation.left_join_keys, operation.orig_left, left_rows),
        ("right", operation.right_join_keys, operation.orig_right, right_rows),
    )
    for side, keys, frame, rows in sides:
        keys = keys or [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        blank = np.logical_or.reduce([_is_blank(pd.Series(key, copy=False)) for key in keys])
        if not blank.any():
            continue
        _current.record_join(cells.JOIN_MATCHED_BLANKS, operation.left_on, blank[rows] & matched)
        # The blank row of a table that is only looked up in is no loss.
        if operation.how in ("inner", side) or len(frame) == larger_size:
            blank[rows[rows >= 0]] = False
            dropped = cells.JOIN_DROPPED_LEFT_BLANKS if side == "left" else cells.JOIN_DROPPED_RIGHT_BLANKS
            _current.record_join(dropped, operation.left_on, blank)


def _may_overlook_blanks(options: dict[str, Any]) -> bool:
    """Whether the cell itself made the call, without saying what to do with blanks."""
    return is_cell_code(caller()) and "dropna" not in options


def _on_groupby(call: Call) -> None:
    if _may_overlook_blanks(call.options):
        _check_grouping("groupby", call.result, call.result._grouper.names)
    elif _current.groupings is not None:
        _current.groupings.append(call.result)


def _tabulate(method: str, original: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    if not _may_overlook_blanks(options):
        return original(*args, **options)
    outer_groupings = _current.groupings
    groupings: list[Any] = []
    _current.groupings = groupings
    try:
        table = original(*args, **options)
    finally:
        _current.groupings = outer_groupings
    with suppress_watcher_errors():
        groups = groupings[0]  # It is of all the rows. Any others are for the margins.
        # `crosstab` groups under names of its own.
        labels = [*table.index.names, *table.columns.names] if method == "crosstab" else groups._grouper.names
        _check_grouping(method, groups, labels)
    return table


def _check_grouping(method: str, groups: Any, labels: list[Any]) -> None:
    if not groups.dropna:
        return
    # The aggregation needs these numbers too, and so they are worked out only once.
    grouper = groups._grouper
    blank = grouper.ids < 0
    if blank.any() and len(labels) > 1:
        labels = [label for label, codes in zip(labels, grouper.codes, strict=False) if (codes < 0).any()]
    _current.record_left_out(method, labels, blank)


def _on_resample(call: Call) -> None:
    if not _may_overlook_blanks(call.options):
        return
    if call.options.get("on") is None:
        times = call.subject.index.get_level_values(call.options.get("level") or 0)
    else:
        times = call.subject[call.options["on"]]
    _current.record_left_out("resample", [times.name], times.isna(), cells.BLANK_TIMES_LEFT_OUT)


def _on_value_counts(call: Call) -> None:
    if not _may_overlook_blanks(call.options):
        return
    data = call.subject
    if isinstance(data, SeriesGroupBy | DataFrameGroupBy):
        data = data._obj_with_exclusions
    if isinstance(data, pd.Series):
        _current.record_left_out("value_counts", [data.name], data.isna())
        return
    subset = call.args[0] if call.args else call.options.get("subset")
    blank = pd.DataFrame(data if subset is None else data[subset]).isna()
    _current.record_left_out("value_counts", blank.columns[blank.any()], blank.any(axis=1))


def _is_blank(key: Any) -> Any:
    blank = key.isna()
    if key.dtype.kind in "OU":
        blank = blank | key.isin([""])
    return blank.to_numpy(dtype=bool)


def _key_names(labels: Iterable[Any]) -> list[str]:
    return [str(label) for label in labels if isinstance(label, str | int)]


def _single_name_or_blank(names: list[str]) -> str:
    return names[0] if len(names) == 1 else ""


def _list_keys(names: list[str]) -> tuple[Notice, ...]:
    """The names as a part of a sentence: "a or b", or "the key" if there are none."""
    if not names or names == [""]:
        return (cells.THE_KEY(),)
    return (cells.NAME(name=names[0]), *(cells.OR_NAME(name=name) for name in names[1:]))
