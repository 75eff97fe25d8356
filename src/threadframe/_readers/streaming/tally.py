"""Notices that each block gives on its own, added up to those of the whole file."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from threadframe._notices.notice import Notice
from threadframe._text import format_count

_COUNT = re.compile(r"(?<= )(\d[\d,]*)(?= of its)|(\d[\d,]*) (row|repeat)s?\b")
_PLACE = re.compile(r"(?<=\brow )\d[\d,]*|(?<=\bline )\d[\d,]*")


def notice_key(notice: Notice) -> str:
    """What a notice says, whatever its counts and row numbers."""
    return re.sub(r"[\d,]+|s\b", "", notice.message)


class NoticeTally:
    def __init__(self) -> None:
        self._seen: dict[str, tuple[Notice, int]] = {}

    def add(self, notices: Iterable[Notice], place: Callable[[int], int] = int) -> None:
        """`place` gives the file's row for one of the block's. Both count from 0."""
        for notice in notices:
            found = _COUNT.search(notice.message)
            message = _PLACE.sub(lambda row: f"{place(_number(row[0]) - 1) + 1:,}", notice.message)
            first, count = self._seen.get(notice_key(notice), (replace(notice, message=message), 0))
            self._seen[notice_key(notice)] = first, count + (_number(found[1] or found[2]) if found else 0)

    @property
    def notices(self) -> list[Notice]:
        return [_recounted(notice, count) for notice, count in self._seen.values()]


def _recounted(notice: Notice, count: int) -> Notice:
    message = _COUNT.sub(
        lambda old: format_count(count, old[3]) if old[3] else f"{count:,}", notice.message, 1
    )
    return replace(notice, message=message)


def _number(text: str) -> int:
    return int(text.replace(",", ""))
