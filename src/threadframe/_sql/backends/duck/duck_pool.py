"""Runs queries in a pool of DuckDB processes."""

from __future__ import annotations

import contextlib
import time
import weakref
from collections.abc import Mapping
from concurrent.futures import Future, wait
from functools import partial
from typing import TYPE_CHECKING

from threadframe._background import POLL_SECONDS, start_in_background
from threadframe._process.pool import ProcessPool
from threadframe._settings import Limits
from threadframe._sql.backends.duck.duck_process import DuckProcess
from threadframe._sql.backends.duck.inputs import DuckInput
from threadframe._sql.engine import QueryError, QueryLimits, QueryStopped

if TYPE_CHECKING:
    import pyarrow as pa

GRACE_SECONDS = 2
"""How long an interrupted query has to end, before its process is killed."""


class DuckDBPool:
    """Runs queries over frames and files, in confined DuckDB processes that start when they are needed.

    It is safe to share between threads and across a fork.
    """

    def __init__(self, limits: Limits) -> None:
        self._pool = ProcessPool(partial(DuckProcess, limits.max_cell_memory_mb), limits.max_workers)
        weakref.finalize(self, self._pool.clear)

    def warm(self) -> None:
        """Starts the first process, without waiting for it to be ready."""
        if not self._pool.processes:
            with contextlib.suppress(QueryError):
                self._pool.prepare_next(lambda process: process.start())

    def run(self, query: str, inputs: Mapping[str, DuckInput], bounds: QueryLimits) -> pa.Table:
        """Runs one checked query, in which each key of `inputs` is a table. Raises QueryError."""
        raise_if_stopped = partial(_raise_if_stopped, bounds, time.monotonic() + bounds.seconds)
        with self._pool.lease(raise_if_stopped) as process:
            running = start_in_background("duckdb", partial(process.run, query, inputs, bounds))
            try:
                while not wait([running], POLL_SECONDS).done:
                    raise_if_stopped()
            except QueryStopped:
                _interrupt(process, running)
                raise
            finally:
                if not running.done():
                    self._pool.discard(process)
            return running.result()

    def close(self) -> None:
        """Ends the processes. A later query starts a new one."""
        self._pool.clear()


def _raise_if_stopped(bounds: QueryLimits, deadline: float) -> None:
    if bounds.stop():
        raise QueryStopped("The query was stopped.")
    if time.monotonic() > deadline:
        raise QueryStopped(
            f"The query was stopped after {bounds.seconds:.3g} seconds. Filter it, or simplify it."
        )


def _interrupt(process: DuckProcess, running: Future[pa.Table]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while not running.done() and time.monotonic() < deadline:
        process.interrupt()
        wait([running], POLL_SECONDS)
