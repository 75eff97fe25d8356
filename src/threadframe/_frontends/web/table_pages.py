"""Pages of a table, in any order. The last few tables stay in memory, with their last order."""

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
from threadframe._records import TRUNCATED_KEY

MOST_COLUMNS = 200
_MOST_KEPT = 4
_LONGEST_TEXT = 2_000


class TablePager:
    def __init__(self, frame: DataFrame) -> None:
        self.frame, self._table = frame, flatten_table(frame)
        self._looks = column_number_formats(
            self._table.iloc[:, :MOST_COLUMNS], self._table.shape[1] - frame.shape[1]
        )
        self._sorted: tuple[tuple[int, bool], np.ndarray] | None = None

    def rows(self, places: slice, sort: int | None, descending: bool) -> DataFrame:
        if sort is None or sort >= self._table.shape[1]:
            return self._table.iloc[places]
        if not (known := self._sorted) or known[0] != (sort, descending):
            self._sorted = known = (sort, descending), self._order(sort, descending)
        return self._table.iloc[known[1][places]]

    def page(self, first: int, count: int, sort: int | None, descending: bool) -> dict[str, Any]:
        part = self.rows(slice(first, first + count), sort, descending).iloc[:, :MOST_COLUMNS]
        return {
            "columns": [{"name": str(n), "numeric": kind.kind in "iuf"} for n, kind in part.dtypes.items()],
            "rows": [
                [_short(text) for text in map(format_for_display, row, self._looks)]
                for row in iter_plain_rows(part)
            ],
            "total": len(self._table),
            "unshown": self._table.shape[1] - part.shape[1],
            "text": multiline_text(self.frame),
            "cut": self.frame.attrs.get(TRUNCATED_KEY, ""),
        }

    def _order(self, place: int, descending: bool) -> np.ndarray:
        column = self._table.iloc[:, place]
        try:
            ordered = column.sort_values(ascending=not descending, kind="stable")
        except (TypeError, ValueError, NotImplementedError):  # Its values are of several kinds, or lists.
            ordered = (
                column.astype(object).map(format_exact).sort_values(ascending=not descending, kind="stable")
            )
        return ordered.index.to_numpy()


class TablePagerCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[Hashable, TablePager] = {}

    def get(self, identity: Hashable, load: Callable[[], DataFrame]) -> TablePager:
        with self._lock:
            grid = self._kept.pop(identity, None)
        grid = grid or TablePager(load())
        with self._lock:
            self._kept = dict([*self._kept.items(), (identity, grid)][-_MOST_KEPT:])
        return grid

    def clear(self) -> None:
        with self._lock:
            self._kept = {}


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
