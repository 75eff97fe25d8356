"""Adds up the notices that each block of a file gives into those of the whole file."""

from __future__ import annotations

from collections.abc import Iterable

from threadframe._notices.notice import Notice, reworded
from threadframe._readers.text_arrays import RowIndices


def notice_key(notice: Notice) -> tuple[object, ...]:
    """Returns what a notice says, whatever its counts and row numbers."""
    details = [detail for detail in notice.details.values() if not isinstance(detail, int)]
    return (notice.template, notice.kind, notice.column, *details)


class NoticeTally:
    """Joins notices that differ only in counts and rows, summing the counts and keeping the first rows."""

    def __init__(self) -> None:
        self._notices: dict[tuple[object, ...], Notice] = {}

    def add(self, notices: Iterable[Notice], row_indices: RowIndices | None = None) -> None:
        """Adds notices. If their rows count within a block, `row_indices` maps them to the file's."""
        for notice in notices:
            key = notice_key(notice)
            if earlier := self._notices.get(key):
                notice = reworded(earlier, count=earlier.count + notice.count)
            elif row_indices is not None:
                notice = reworded(notice, rows=tuple(int(row_indices[row - 1]) + 1 for row in notice.rows))
            self._notices[key] = notice

    @property
    def notices(self) -> list[Notice]:
        return list(self._notices.values())
