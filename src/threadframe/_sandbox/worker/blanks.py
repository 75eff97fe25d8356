"""Notices the rows that pandas leaves out, or pairs up, because their key is blank."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from threadframe._notices.notice import Notice
from threadframe._sandbox.worker.namespace import CELL_FILE, FUNCTION_FILE

MAX_NOTICES = 3
_KEEP_THEM = "To count them, pass dropna=False or fill the blanks first."


class Blanks:
    def __init__(self) -> None:
        self._messages: dict[tuple[str, str], str] = {}
        self.groupings: list[Any] | None = None
        """While a watched call runs, the groupings that pandas makes on its behalf."""

    def notices(self) -> list[Notice]:
        return [Notice("blank", text) for text in list(self._messages.values())[:MAX_NOTICES]]

    def note(self, action: str, keys: str, rows: Any, message: str) -> None:
        if count := int(rows.sum()):
            self._messages.setdefault((action, keys), message.replace("{count}", f"{count:,}", 1))

    def left_out(self, action: str, names: Iterable[Any], blank: Any, advice: str = _KEEP_THEM) -> None:
        keys = _listed(names)
        message = f"{action} left out {{count}} of {len(blank):,} rows, in which {keys} is blank. {advice}"
        self.note(action, keys, blank, message)


_current = Blanks()


def begin() -> Blanks:
    global _current
    _current = Blanks()
    return _current


def watch() -> None:
    owner: Any
    for owner in (pd.DataFrame, pd.Series):
        _observe(owner, "groupby", _grouped)
        _observe(owner, "resample", _resampled)
    for owner, name in ((pd.DataFrame, "pivot_table"), (pd, "pivot_table"), (pd, "crosstab")):
        _observe(owner, name, _tabulated)
    for owner in (pd.Series, pd.DataFrame, SeriesGroupBy, DataFrameGroupBy):
        _observe(owner, "value_counts", _counted)


def check_join_keys(operation: Any, left_rows: Any, right_rows: Any) -> None:
    """Unlike SQL, pandas takes one blank key to equal another."""
    keys = _listed(operation.left_on)
    join = f"The join on {keys}"
    sides = (
        ("left", operation.left_join_keys, operation.orig_left, left_rows),
        ("right", operation.right_join_keys, operation.orig_right, right_rows),
    )
    for side, columns, frame, rows in sides:
        columns = columns or [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        blank = np.logical_or.reduce([_is_blank(pd.Series(column, copy=False)) for column in columns])
        if not blank.any():
            continue
        paired = blank[rows] & (left_rows >= 0) & (right_rows >= 0)
        message = f"{join} matched blank keys to each other, in {{count}} of its {len(rows):,} rows."
        _current.note("paired", keys, paired, f"{message} Drop the blank keys from one side first.")
        # The blank row of a table that is only looked up in is no loss.
        if operation.how in ("inner", side) or len(frame) >= max(
            len(operation.orig_left), len(operation.orig_right)
        ):
            blank[rows[rows >= 0]] = False
            message = (
                f"{join} left out {{count}} of the {len(blank):,} rows on the {side}, whose key is blank."
            )
            _current.note(side, keys, blank, message)


def _observe(owner: Any, name: str, check: Callable[..., None]) -> None:
    if (original := getattr(owner, name, None)) is None:
        return

    @functools.wraps(original)
    def observed(*args: Any, **options: Any) -> Any:
        if sys._getframe(1).f_code.co_filename not in (CELL_FILE, FUNCTION_FILE) or "dropna" in options:
            result = original(*args, **options)
            if name == "groupby" and _current.groupings is not None:
                _current.groupings.append(result)
            return result
        outer, _current.groupings = _current.groupings, []
        try:
            result = original(*args, **options)
            with contextlib.suppress(Exception):
                check(name, result, *args, **options)
        finally:
            _current.groupings = outer
        return result

    setattr(owner, name, observed)


def _grouped(action: str, groups: Any, /, *_: Any, **__: Any) -> None:
    _ungrouped(action, groups, groups._grouper.names)


def _tabulated(action: str, table: Any, /, *_: Any, **__: Any) -> None:
    """The first grouping is of all the rows. Any others are for the margins."""
    assert _current.groupings
    groups = _current.groupings[0]
    # `crosstab` groups under names of its own.
    names = [*table.index.names, *table.columns.names] if action == "crosstab" else groups._grouper.names
    _ungrouped(action, groups, names)


def _ungrouped(action: str, groups: Any, names: list[Any]) -> None:
    # The aggregation needs these numbers too, and so they are worked out only once.
    grouper = groups._grouper
    if groups.dropna and (blank := grouper.ids < 0).any():
        if len(names) > 1:
            names = [name for name, codes in zip(names, grouper.codes, strict=False) if (codes < 0).any()]
        _current.left_out(action, names, blank)


def _resampled(action: str, _: Any, data: Any, /, *__: Any, on: Any = None, **options: Any) -> None:
    times = data.index.get_level_values(options.get("level") or 0) if on is None else data[on]
    _current.left_out(action, [times.name], times.isna(), "They are in no period.")


def _counted(action: str, _: Any, data: Any, /, *args: Any, subset: Any = None, **__: Any) -> None:
    if isinstance(data, SeriesGroupBy | DataFrameGroupBy):
        data = data._obj_with_exclusions
    if isinstance(data, pd.Series):
        _current.left_out(action, [data.name], data.isna())
        return
    subset = args[0] if args else subset
    blank = pd.DataFrame(data if subset is None else data[subset]).isna()
    _current.left_out(action, blank.columns[blank.any()], blank.any(axis=1))


def _is_blank(key: Any) -> Any:
    blank = key.isna() | key.isin([""]) if key.dtype.kind in "OU" else key.isna()
    return blank.to_numpy(dtype=bool)


def _listed(names: Iterable[Any]) -> str:
    return " or ".join(str(name) for name in names if isinstance(name, str | int)) or "the key"
