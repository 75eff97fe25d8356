"""The sandbox as the rest of the program sees it: a bounded pool of workers that run cells."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadframe._background import POLL_SECONDS, raise_if_cancelled, start_in_background
from threadframe._errors import AnalystError, Cancelled
from threadframe._language.near_matches import closest_matches
from threadframe._process import wire
from threadframe._process.confinement import Isolation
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


class Sandbox:
    """Safe to share between threads. It stores nothing: variables come in and go out with each cell."""

    def __init__(self, *, timeout_seconds: float, limits: Limits, cache: Path) -> None:
        self._timeout_seconds = timeout_seconds
        self._memory_mb = limits.max_cell_memory_mb
        self._cache = cache
        self._max_workers = limits.max_workers
        self._closed = False
        self._owner: int | None = None
        self._claim_pool()

    def start(self) -> None:
        """Start one worker in the background, before there are tables for it."""
        self._claim_pool()
        with self._changed:
            if self._idle and not self._closed and not self._idle[-1].isolation:
                start_in_background("sandbox", partial(self._idle[-1].prepare, {}, None))

    def warm(self, tables: Mapping[str, DataFrame], version: str) -> None:
        """Start one worker in the background. If that fails, the first cell says why."""
        self._claim_pool()
        with self._changed:
            if self._idle and not self._closed and not self._idle[-1].holds(version):
                start_in_background("sandbox", partial(self._idle[-1].prepare, dict(tables), version))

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
        """`unlisted` are the tables that the cell's `tables` gives only by name, since another holds them."""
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
            max_reply_bytes=2 * room_bytes
            + file_bytes
            + RESULT_ALLOWANCE_BYTES
            + MAX_CHARTS * MAX_CHART_BYTES,
            run_query=answer,
            real_texts=real_texts,
        )
        with self._worker(cancel) as worker:
            self._see_through(
                job, start_in_background("sandbox", partial(worker.run, job, tables, version)), cancel
            )
            start_in_background("sandbox", partial(worker.renew, dict(tables), version, job.draws))
        if job.reply is None:
            return self._explain_death(job)
        try:
            result = replies.unpack(*job.reply, tables, variables, room_bytes, file_bytes)
        except ValueError:
            return replies.stopped_cell_result("The cell crashed: its reply could not be read.")
        if job.redrawn is not None:
            result = replies.with_unmasked_images(result, job.redrawn)
        if result.failed and (missing := cell_syntax.undefined_name(result.output)):
            return replace(result, output=result.output + _other_variables(missing, variable_names()))
        return result

    def isolation(self) -> Isolation:
        known = next((worker.isolation for worker in self._workers if worker.isolation), None)
        if known:
            return known
        with self._worker(threading.Event()) as worker:
            worker.prepare({}, None)
        assert worker.isolation
        return worker.isolation

    def close(self) -> None:
        self._claim_pool()
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.close()

    def _claim_pool(self) -> None:
        """A server that forks after opening the sandbox needs its own workers in each process."""
        if self._owner != os.getpid():
            self._workers = [WorkerProcess(self._cache, self._memory_mb) for _ in range(self._max_workers)]
            # A stack, so that the warmest worker is taken and the others start only under load.
            self._idle = list(self._workers)
            self._changed = threading.Condition()
            self._owner = os.getpid()

    @contextlib.contextmanager
    def _worker(self, cancel: threading.Event) -> Iterator[WorkerProcess]:
        self._claim_pool()
        with self._changed:
            if self._closed:
                raise AnalystError("This analyst is closed. Open a new one.")
            self._check(cancel)
            while not self._idle:
                self._changed.wait(POLL_SECONDS)
                self._check(cancel)
            worker = self._idle.pop()
        try:
            yield worker
        finally:
            with self._changed:
                self._idle.append(worker)
                self._changed.notify()

    def _check(self, cancel: threading.Event) -> None:
        raise_if_cancelled(cancel)
        if self._closed:
            raise Cancelled("The analyst was closed during the turn.")

    def _see_through(self, job: CellJob, work: Future[None], cancel: threading.Event) -> None:
        """The pipes are served by another thread, so Ctrl-C here cannot leave a message half sent."""
        try:
            while not wait([work], POLL_SECONDS).done:
                self._check(cancel)
                if job.started_at is not None and time.monotonic() - job.started_at > self._timeout_seconds:
                    job.abort()
        except BaseException:
            job.abort()
            if job.started_at is not None:
                wait([work], CLEAN_UP_SECONDS)
            raise
        self._check(cancel)
        work.result()

    def _explain_death(self, job: CellJob) -> CellResult:
        if job.aborted:
            return replies.stopped_cell_result(
                f"The cell timed out at its time limit of {self._timeout_seconds:g} s (cell_timeout_seconds)."
            )
        if job.exit_code == wire.OUT_OF_MEMORY_EXIT:
            return replies.out_of_memory_result(self._memory_mb)
        if job.exit_code is None:
            cause = "its worker died"
        elif job.exit_code < 0:
            cause = signal.strsignal(-job.exit_code) or f"signal {-job.exit_code}"
        else:
            cause = f"exit code {job.exit_code}"
        return replies.stopped_cell_result(f"The cell crashed ({cause}).")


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


def _other_variables(missing: str, known: Sequence[str]) -> str:
    listed = list(dict.fromkeys([*closest_matches(missing, known), *known[-LISTED_VARIABLES:]]))
    if not listed:
        return ""
    more = f" and {len(known) - len(listed):,} more" if len(known) > len(listed) else ""
    return f"\nVariables: {', '.join(listed)}{more}"
