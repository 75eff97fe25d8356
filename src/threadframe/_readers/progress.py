"""Shares the work on a large file among threads, and reports how far it has come."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

from threadframe._records import Progress

LARGE_FILE_BYTES = 4 * 1024 * 1024
LONG_COLUMN_ROWS = 20_000
"""Shorter columns spend their time in Python, where threads only take turns."""
MAX_THREADS = 8

ProgressCallback = Callable[[float], None]
"""A function that is told what share of a job is done, from 0 to 1."""
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def ignore_progress(share: float) -> None:
    """Does nothing. It is the callback for a job that nobody follows."""


def scale_progress(advance: ProgressCallback, start: float, end: float) -> ProgressCallback:
    """Returns the callback for the part of a job that lies between the shares `start` and `end`."""
    return lambda share: advance(start + share * (end - start))


def map_with_progress(
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    advance: ProgressCallback,
    *,
    threads: bool = True,
) -> list[_Result]:
    """Returns the results of `work` in order. Only `work` runs in other threads, never `advance`."""
    return list(iter_with_progress(work, items, advance, len(items) if threads else 0))


def iter_with_progress(
    work: Callable[[_Item], _Result], items: Sequence[_Item], advance: ProgressCallback, ahead: int
) -> Iterator[_Result]:
    """Yields the results of `work` in order, with up to `ahead` of them being made in other threads."""
    use_threads = ahead > 0 and len(items) > 1
    pool = ThreadPoolExecutor(min(MAX_THREADS, pa.cpu_count()))
    try:
        futures = deque(pool.submit(work, item) for item in items[:ahead] if use_threads)
        for position, item in enumerate(items):
            if use_threads and position + ahead < len(items):
                futures.append(pool.submit(work, items[position + ahead]))
            yield futures.popleft().result() if use_threads else work(item)
            advance((position + 1) / len(items))
    finally:
        pool.shutdown(cancel_futures=True)


class ReadingProgress:
    """Reports the reading of one file in bytes, never backwards, and at most once a percent."""

    def __init__(self, name: str, size_bytes: int, progress: Callable[[Progress], None] | None) -> None:
        self._message = f"Reading {name}"
        self._total = size_bytes
        self._progress = progress if size_bytes >= LARGE_FILE_BYTES else None
        self._percent = -1
        self._failure: Exception | None = None

    def advance(self, share: float) -> None:
        """Reports that a share of the file is read, stopping short of 100%."""
        self._report(min(99, int(share * 100)))

    def finish(self) -> None:
        """Reports the end of the reading.

        An error that the listener raised is raised again here, so that it is not taken for a fault of the
        file.
        """
        if self._failure:
            raise self._failure
        if self._percent >= 0:
            self._report(100)

    def _report(self, percent: int) -> None:
        if self._progress and percent > self._percent:
            self._percent = percent
            try:
                self._progress(Progress(self._message, self._total * percent // 100, self._total))
            except Exception as error:
                self._failure = error
                raise
