"""Starts DuckDB's processes and hands them queries."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Mapping
from concurrent.futures import wait
from typing import TYPE_CHECKING

from threadframe import _background
from threadframe._background import POLL_SECONDS
from threadframe._settings import Limits
from threadframe._sql.backends.duck.duck_process import DuckProcess
from threadframe._sql.backends.duck.inputs import DuckInput
from threadframe._sql.engine import QueryError, QueryLimits, QueryStopped

if TYPE_CHECKING:
    import pyarrow as pa

GRACE_SECONDS = 2
"""How long an interrupted query has to end, before its process is ended."""
_POOLS: weakref.WeakSet[DuckDBPool] = weakref.WeakSet()


class DuckDBPool:
    """Safe to share between threads and across a fork. It starts no process until one is needed."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._changed = threading.Condition()
        self._all: list[DuckProcess] = []
        self._idle: list[DuckProcess] = []
        weakref.finalize(self, _close, self._all)
        _POOLS.add(self)

    def warm(self) -> None:
        """Starts a process in the background."""
        with self._changed, contextlib.suppress(QueryError):
            if not self._all:
                self._idle.append(self._new())
                self._idle[0].start()

    def run(self, query: str, inputs: Mapping[str, DuckInput], bounds: QueryLimits) -> pa.Table:
        """Runs one checked query, in which each key of `inputs` is a table. Raises QueryError."""
        deadline = time.monotonic() + bounds.seconds
        with self._changed:
            while not self._idle and len(self._all) >= self._limits.max_workers:
                self._changed.wait(POLL_SECONDS)
                if stopped := _stopped(bounds, deadline):
                    raise stopped
            process = self._idle.pop() if self._idle else self._new()
        future = _background.start_in_background("duckdb", lambda: process.run(query, inputs, bounds))
        try:
            while not wait([future], POLL_SECONDS).done:
                if stopped := _stopped(bounds, deadline):
                    end = time.monotonic() + GRACE_SECONDS
                    while not future.done() and time.monotonic() < end:
                        process.interrupt()
                        wait([future], POLL_SECONDS)
                    raise stopped
            return future.result()
        finally:
            self._release(process, future.done())

    def close(self) -> None:
        with self._changed:
            self._idle.clear()
            _close(self._all)

    def _new(self) -> DuckProcess:
        self._all.append(DuckProcess(self._limits.max_cell_memory_mb))
        return self._all[-1]

    def _release(self, process: DuckProcess, idle: bool) -> None:
        if not idle:
            process.close()
        with self._changed:
            if process in self._all:
                (self._idle.append if idle else self._all.remove)(process)
            self._changed.notify()

    def _disown(self) -> None:
        for process in self._all:
            process.disown()
        self._changed = threading.Condition()
        self._all.clear()
        self._idle.clear()


def _stopped(bounds: QueryLimits, deadline: float) -> QueryStopped | None:
    if bounds.stop():
        return QueryStopped("The query was stopped.")
    if time.monotonic() > deadline:
        return QueryStopped(
            f"The query was stopped after {bounds.seconds:.3g} seconds. Filter it, or simplify it."
        )
    return None


def _close(processes: list[DuckProcess]) -> None:
    while processes:
        processes.pop().close()


def _after_fork() -> None:
    for pool in list(_POOLS):
        pool._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
