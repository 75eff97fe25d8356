"""Pages of a table, in any order. The last few tables stay in memory, with their last order."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from pandas import DataFrame

from threadframe._display.tables import flat, lone_text, rows_of, shown_text, styles, text_of
from threadframe._records import CUT

MOST_COLUMNS = 200
_MOST_KEPT = 4
_LONGEST_TEXT = 2_000


class Grid:
    def __init__(self, frame: DataFrame) -> None:
        self.frame, self._table = frame, flat(frame)
        self._looks = styles(self._table.iloc[:, :MOST_COLUMNS], self._table.shape[1] - frame.shape[1])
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
            "rows": [[_short(text) for text in map(shown_text, row, self._looks)] for row in rows_of(part)],
            "total": len(self._table),
            "unshown": self._table.shape[1] - part.shape[1],
            "text": lone_text(self.frame),
            "cut": self.frame.attrs.get(CUT, ""),
        }

    def _order(self, place: int, descending: bool) -> np.ndarray:
        column = self._table.iloc[:, place]
        try:
            ordered = column.sort_values(ascending=not descending, kind="stable")
        except (TypeError, ValueError, NotImplementedError):  # Its values are of several kinds, or lists.
            ordered = column.astype(object).map(text_of).sort_values(ascending=not descending, kind="stable")
        return ordered.index.to_numpy()


class Grids:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[Hashable, Grid] = {}

    def get(self, identity: Hashable, load: Callable[[], DataFrame]) -> Grid:
        with self._lock:
            grid = self._kept.pop(identity, None)
        grid = grid or Grid(load())
        with self._lock:
            self._kept = dict([*self._kept.items(), (identity, grid)][-_MOST_KEPT:])
        return grid

    def clear(self) -> None:
        with self._lock:
            self._kept = {}


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
