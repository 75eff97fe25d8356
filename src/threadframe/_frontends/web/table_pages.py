"""Sorts and pages tables for the page."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from pandas import DataFrame

from threadframe._display.table_text import (
    column_number_formats,
    flatten_table,
    format_exact,
    format_for_display,
    iter_plain_rows,
    multiline_text,
)
from threadframe._display.turn_view import cut_notice
from threadframe._notices.notice import Language

_MAX_COLUMNS = 200
_MAX_CACHED = 4
_MAX_TEXT_CHARS = 2_000


class TablePager:
    """Gives any rows of one table, in the order of any column. It remembers the last order."""

    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame
        self._table = flatten_table(frame)
        self._formats = column_number_formats(
            self._table.iloc[:, :_MAX_COLUMNS], self._table.shape[1] - frame.shape[1]
        )
        self._sorted: tuple[tuple[int, bool] | None, np.ndarray] = (None, np.empty(0))

    def rows(self, positions: slice, sort: int | None, descending: bool) -> DataFrame:
        """Returns some rows of the flat table, after sorting by the column with the index `sort`."""
        if sort is None or sort >= self._table.shape[1]:
            return self._table.iloc[positions]
        # Read once, since another request may sort the table another way meanwhile.
        sorted_by, order = self._sorted
        if sorted_by != (sort, descending):
            order = self._sort_order(sort, descending)
            self._sorted = ((sort, descending), order)
        return self._table.iloc[order[positions]]

    def page(
        self, first: int, count: int, sort: int | None, descending: bool, language: Language
    ) -> dict[str, Any]:
        """Returns some rows as text, with what the page says about the whole table."""
        cut = cut_notice(self.frame)
        part = self.rows(slice(first, first + count), sort, descending).iloc[:, :_MAX_COLUMNS]
        return {
            "columns": [{"name": str(n), "numeric": kind.kind in "iuf"} for n, kind in part.dtypes.items()],
            "rows": [
                [_clip(text) for text in map(format_for_display, row, self._formats)]
                for row in iter_plain_rows(part)
            ],
            "total": len(self._table),
            "unshown": self._table.shape[1] - part.shape[1],
            "text": multiline_text(self.frame),
            "cut": cut.text(language) if cut else "",
        }

    def _sort_order(self, index: int, descending: bool) -> np.ndarray:
        column = self._table.iloc[:, index]
        try:
            ordered = column.sort_values(ascending=not descending, kind="stable")
        except (TypeError, ValueError, NotImplementedError):  # Its values are of several kinds, or lists.
            ordered = (
                column.astype(object).map(format_exact).sort_values(ascending=not descending, kind="stable")
            )
        return ordered.index.to_numpy()


class TablePagerCache:
    """Keeps the pagers of the last few tables in memory."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pagers: dict[Hashable, TablePager] = {}

    def get(self, identity: Hashable, load: Callable[[], DataFrame]) -> TablePager:
        """Returns the pager with this identity, and calls `load` if there is none."""
        with self._lock:
            pager = self._pagers.pop(identity, None)
        pager = pager or TablePager(load())
        with self._lock:
            self._pagers[identity] = pager
            if len(self._pagers) > _MAX_CACHED:
                del self._pagers[next(iter(self._pagers))]
        return pager

    def clear(self) -> None:
        """Forgets every table, as after an undo or an erasure."""
        with self._lock:
            self._pagers = {}


def _clip(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_CHARS else text[:_MAX_TEXT_CHARS] + "…"
