"""The sandbox as the rest of the program sees it: a bounded pool of workers that run cells."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadframe._background import POLL_SECONDS, raise_if_cancelled, start_in_background
from threadframe._errors import Cancelled
from threadframe._language.near_matches import closest_matches
from threadframe._notices import cells
from threadframe._notices.notice import Notice
from threadframe._process import wire
from threadframe._process.confinement import Isolation
from threadframe._process.pool import ProcessPool
from threadframe._sandbox import cell_syntax
from threadframe._sandbox.cell_records import (
    MAX_CHART_BYTES,
    MAX_CHARTS,
    RESULT_ALLOWANCE_BYTES,
    CellResult,
    MaskedTextPolicy,
    PseudonymResolver,
    QueryCallback,
    Variable,
)
from threadframe._sandbox.codec import replies
from threadframe._sandbox.host.worker_process import CellJob, WorkerProcess
from threadframe._settings import Limits

if TYPE_CHECKING:
    from pandas import DataFrame

CLEAN_UP_SECONDS = 5
LISTED_VARIABLES = 12
_REPLY_ALLOWANCE_BYTES = RESULT_ALLOWANCE_BYTES + MAX_CHARTS * MAX_CHART_BYTES


class Sandbox:
    """Runs cells in confined processes. It is safe to share between threads and across a fork.

    It stores nothing: variables come in and go out with each cell.
    """

    def __init__(self, *, timeout_seconds: float, limits: Limits, cache: Path) -> None:
        self._timeout_seconds = timeout_seconds
        self._memory_mb = limits.max_cell_memory_mb
        self._pool = ProcessPool(partial(WorkerProcess, cache, self._memory_mb), limits.max_workers)

    def start(self) -> None:
        """Starts one worker in the background, before there are tables for it."""

        def start_worker(worker: WorkerProcess) -> None:
            if not worker.isolation:
                start_in_background("sandbox", partial(worker.prepare, {}, None))

        self._pool.prepare_next(start_worker)

    def warm(self, tables: Mapping[str, DataFrame], version: str) -> None:
        """Sends one worker the tables, in the background. If that fails, the first cell says why."""

        def send_tables(worker: WorkerProcess) -> None:
            if not worker.holds(version):
                start_in_background("sandbox", partial(worker.prepare, dict(tables), version))

        self._pool.prepare_next(send_tables)

    def run(
        self,
        code: str,
        *,
        tables: Mapping[str, DataFrame],
        version: str,
        load: Callable[[str], Variable | None],
        variable_names: Callable[[], Sequence[str]],
        thread: Mapping[str, Any],
        room_bytes: int,
        cancel: threading.Event,
        file_bytes: int = 0,
        unlisted: Collection[str] = (),
        answer: QueryCallback | None = None,
        real_texts: PseudonymResolver | None = None,
        on_masked_text: MaskedTextPolicy = "ignore",
    ) -> CellResult:
        """Runs one cell. A cell that raises, crashes or meets a limit gives a failed result.

        `load` fetches a stored variable, and `answer` runs a query for the cell's `sql`. `room_bytes` and
        `file_bytes` limit the variables and files that it may keep. `unlisted` are the tables that the cell's
        `tables` gives only by name, since another holds their rows.
        """
        room_bytes = max(room_bytes, 0)
        variables, mentioned = _load_variables(code, tables, load)
        job = CellJob(
            request={
                "code": code,
                "variables": list(variables),
                "thread": dict(thread) if "thread" in mentioned else {"today": thread.get("today")},
                "room_bytes": room_bytes,
                "file_bytes": file_bytes,
                "unlisted": list(unlisted),
                "on_masked_text": on_masked_text,
                "memory_mb": self._memory_mb,
            },
            parts=[variable.data for variable in variables.values()],
            draws=cell_syntax.may_draw(code) or "plt" in mentioned,
            max_reply_bytes=2 * room_bytes + file_bytes + _REPLY_ALLOWANCE_BYTES,
            run_query=answer,
            real_texts=real_texts,
        )
        with self._pool.lease(partial(self._raise_if_stopped, cancel)) as worker:
            self._raise_if_stopped(cancel)
            # Another thread serves the pipes, so that Ctrl-C here cannot leave a message half sent.
            running = start_in_background("sandbox", partial(worker.run, job, tables, version))
            self._supervise(job, running, cancel)
            start_in_background("sandbox", partial(worker.renew, dict(tables), version, job.draws))
        if job.reply is None:
            return replies.stopped_cell_result(self._explain_death(job))
        try:
            result = replies.unpack(*job.reply, tables, variables, room_bytes, file_bytes)
        except ValueError:
            return replies.stopped_cell_result(cells.UNREADABLE_REPLY())
        if job.redrawn is not None:
            result = replies.with_unmasked_images(result, job.redrawn)
        if result.failed and (missing := cell_syntax.undefined_name(result.output)):
            return replace(result, output=result.output + _variables_hint(missing, variable_names()))
        return result

    def isolation(self) -> Isolation:
        """The protection that cells get. It starts a worker to find out, if none has started yet."""
        for worker in self._pool.processes:
            if worker.isolation:
                return worker.isolation
        with self._pool.lease(partial(self._raise_if_stopped, threading.Event())) as worker:
            worker.prepare({}, None)
        assert worker.isolation
        return worker.isolation

    def close(self) -> None:
        """Ends the workers, and cancels the cells that are running."""
        self._pool.close()

    def _raise_if_stopped(self, cancel: threading.Event) -> None:
        raise_if_cancelled(cancel)
        if self._pool.closed:
            raise Cancelled("The analyst was closed during the turn.")

    def _supervise(self, job: CellJob, running: Future[None], cancel: threading.Event) -> None:
        """Waits for the job, and aborts it at its time limit, on cancellation or on Ctrl-C."""
        try:
            while not wait([running], POLL_SECONDS).done:
                self._raise_if_stopped(cancel)
                if job.started_at is not None and time.monotonic() - job.started_at > self._timeout_seconds:
                    job.abort()
        except BaseException:
            job.abort()
            if job.started_at is not None:
                wait([running], CLEAN_UP_SECONDS)
            raise
        self._raise_if_stopped(cancel)
        running.result()

    def _explain_death(self, job: CellJob) -> Notice:
        if job.aborted:
            return cells.TIMED_OUT(seconds=f"{self._timeout_seconds:g}")
        if job.exit_code == wire.OUT_OF_MEMORY_EXIT:
            return cells.OUT_OF_MEMORY(megabytes=self._memory_mb)
        if job.exit_code is None:
            return cells.CRASHED(cause=cells.WORKER_DIED())
        if job.exit_code < 0:
            number = -job.exit_code
            return cells.CRASHED(cause=signal.strsignal(number) or cells.SIGNAL(number=str(number)))
        return cells.CRASHED(cause=cells.EXIT_CODE(number=str(job.exit_code)))


def _load_variables(
    code: str, tables: Collection[str], load: Callable[[str], Variable | None]
) -> tuple[dict[str, Variable], set[str]]:
    """The variables that the code can reach, and every name that was considered."""
    variables: dict[str, Variable] = {}
    seen: set[str] = set()
    wanted = cell_syntax.free_names(code)
    while wanted:
        name = wanted.pop()
        if name in seen:
            continue
        seen.add(name)
        if name not in tables and name not in cell_syntax.LIBRARY_ALIASES and (variable := load(name)):
            variables[name] = variable
            wanted += variable.needs
    return variables, seen


def _variables_hint(missing: str, known: Sequence[str]) -> str:
    """A line for the model that lists the variables nearest to a missing name, and the latest ones."""
    listed = list(dict.fromkeys([*closest_matches(missing, known), *known[-LISTED_VARIABLES:]]))
    if not listed:
        return ""
    more = f" and {len(known) - len(listed):,} more" if len(known) > len(listed) else ""
    return f"\nVariables: {', '.join(listed)}{more}"
