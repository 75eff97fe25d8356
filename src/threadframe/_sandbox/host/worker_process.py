"""The host's handle on one worker process."""

from __future__ import annotations

import contextlib
import os
import pickle
import select
import signal
import socket
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from threadframe._errors import AnalystError
from threadframe._notices import cells
from threadframe._process import scratch, wire
from threadframe._process.confinement import Isolation
from threadframe._process.launcher import ChildProcess
from threadframe._sandbox.cell_records import CellQueryFailed, PseudonymResolver, QueryCallback
from threadframe._sandbox.codec import sql_calls
from threadframe._sandbox.codec.replies import figure_pseudonyms

if TYPE_CHECKING:
    from pandas import DataFrame

CAN_FORK = hasattr(os, "fork")
EXIT_WAIT_SECONDS = 1
_MAIN_MODULE = "threadframe._sandbox.worker.main"
_PLAIN_MODULES = ("builtins", "datetime", "decimal", "fractions", "uuid", "numpy", "pandas")


@dataclass
class CellJob:
    """One cell on its way through a worker. `abort` may be called from any thread."""

    request: dict[str, Any]
    parts: Sequence[bytes]
    draws: bool
    max_reply_bytes: int
    run_query: QueryCallback | None = None
    real_texts: PseudonymResolver | None = None
    started_at: float | None = None
    reply: tuple[Any, list[bytearray]] | None = None
    redrawn: dict[bytes, bytes] | None = None
    """For each figure with pseudonyms, the same with real values. None if the cell drew no such figure."""
    exit_code: int | None = None
    aborted: bool = False
    _pid: int | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def abort(self) -> None:
        """Kills the cell's process, now or as soon as it has one."""
        with self._lock:
            self.aborted = True
            if self._pid:
                with contextlib.suppress(OSError):
                    os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def set_pid(self, pid: int | None) -> None:
        """Records which process `abort` is to kill, or None once the cell has left it."""
        with self._lock:
            self._pid = pid
        if self.aborted:
            self.abort()


@dataclass
class _CellProcess:
    """A confined process for one cell, forked ahead of time so that the cell need not wait for it."""

    pid: int
    folder: Path
    requests: Any
    replies: Any
    used: bool = False

    def has_ended(self) -> bool:
        """Whether it died while it waited. It says nothing until asked, so anything to read is EOF."""
        pipe = select.poll()
        pipe.register(self.replies, select.POLLIN)
        return bool(pipe.poll(0))

    def close_pipes(self) -> None:
        self.requests.close()
        self.replies.close()

    def close(self) -> None:
        self.close_pipes()
        scratch.remove(self.folder)


class WorkerProcess:
    """A warm worker that holds the tables and runs one cell at a time. Its calls block, and take turns.

    It starts its process on first use, and again if that has died.
    """

    def __init__(self, cache: Path, memory_mb: int) -> None:
        self._cache = cache
        self._memory_mb = memory_mb
        self._forking = CAN_FORK
        self._call_lock = threading.Lock()
        # Held only briefly, so that `close` can kill the process in the middle of a call.
        self._lifecycle_lock = threading.Lock()
        self._closed = False
        self._process: ChildProcess | None = None
        self._cell: _CellProcess | None = None
        self._version: str | None = None
        self._sent: WeakValueDictionary[str, DataFrame] = WeakValueDictionary()
        self._has_matplotlib = False
        self.isolation: Isolation | None = None

    def holds(self, version: str) -> bool:
        """Whether the worker has this version of the tables."""
        return self._version == version

    def prepare(self, tables: Mapping[str, DataFrame], version: str | None) -> None:
        """Starts the process if need be, and sends it the tables unless `version` is None."""
        with self._call_lock:
            self._prepare(tables, version, draws=False)

    def renew(self, tables: Mapping[str, DataFrame], version: str, draws: bool) -> None:
        """Clears away the last cell's process and readies the next one's. A failure is met by that cell."""
        with self._call_lock, contextlib.suppress(EOFError, OSError, AnalystError):
            if self._forking and self._process:
                self._unused_cell_process()
            elif not self._forking and not self._process:
                self._prepare(tables, version, draws)

    def run(self, job: CellJob, tables: Mapping[str, DataFrame], version: str) -> None:
        """Runs the cell and fills in the job's reply, which stays None if the cell died."""
        with self._call_lock:
            # A worker that died while idle may be noticed only now, and the cell is not to blame.
            for _ in range(2):
                self._prepare(tables, version, job.draws)
                if job.aborted:
                    return
                try:
                    if self._forking:
                        self._run_in_fork(job)
                    else:
                        self._run_in_worker(job)
                except (EOFError, OSError):
                    self._stop()
                finally:
                    job.set_pid(None)
                if job.started_at is not None:
                    return

    def close(self) -> None:
        """Ends the process for good, with any cell that it is running."""
        with self._lifecycle_lock:
            self._closed = True
            if self._process:
                self._process.kill()
        with self._call_lock:
            self._stop()

    def disown(self) -> None:
        """Lets go of the process in a fork of the host, and leaves it running."""
        if self._process:
            self._process.disown()
        if self._cell:
            self._cell.close_pipes()

    def _prepare(self, tables: Mapping[str, DataFrame], version: str | None, draws: bool) -> None:
        reason = ""
        for _ in range(2):
            try:
                if self._process is None or not self._process.is_alive():
                    self._stop()
                    self._start()
                if version is not None and version != self._version:
                    self._send_tables(tables, version)
                if draws and not self._has_matplotlib:
                    self._ask({"do": "charts"}, subject="matplotlib")
                    self._has_matplotlib = True
                return
            except (EOFError, OSError) as error:
                reason = self._stop() or str(error)
        raise AnalystError(cells.WORKER_NOT_STARTED(reason=reason or cells.KILLED()))

    def _start(self) -> None:
        environment = {"MPLBACKEND": "Agg", "MPLCONFIGDIR": str(self._cache.absolute() / "matplotlib")}
        test_folder = scratch.create()
        try:
            with self._lifecycle_lock:
                if self._closed:
                    raise OSError("the analyst is closed")
                self._process = ChildProcess(
                    _MAIN_MODULE,
                    [self._forking, str(test_folder)],
                    environment=environment,
                    use_socket=self._forking,
                )
            scratch.sweep()
            self.isolation = Isolation(**self._receive())
        finally:
            scratch.remove(test_folder)

    def _stop(self) -> str:
        """Ends the process. Returns its last line of errors, if it failed to start."""
        with self._lifecycle_lock:
            process, self._process = self._process, None
            if process:
                process.kill()
        startup_error = process.stop() if process else ""
        if self._cell:
            self._cell.close()
        self._cell = None
        self._version = None
        self._has_matplotlib = False
        self._sent.clear()
        return startup_error

    def _send_tables(self, tables: Mapping[str, DataFrame], version: str) -> None:
        self._version = None
        kept = {name: table for name, table in tables.items() if self._sent.get(name) is table}
        self._sent = WeakValueDictionary(kept)
        self._ask({"do": "forget", "names": list(tables), "kept": list(kept)})
        for name, table in tables.items():
            if name not in kept:
                self._ask({"do": "table", "name": name}, _pickle_parts(_plain(table)), subject=name)
                self._sent[name] = table
        self._version = version

    def _ask(self, command: dict[str, Any], parts: Sequence[wire.Part] = (), subject: str = "") -> Any:
        """Sends the worker a command and returns its reply. `subject` names what it loads, for an error."""
        assert self._process
        if command["do"] != "end":
            self._end_cell_process()  # It was forked from the worker as that was before this command.
        wire.send(self._process.requests, command, parts)
        reply = self._receive()
        if "error" in reply:
            cause = reply["error"].splitlines()[0]
            raise AnalystError(
                f"The pandas worker could not load {subject} ({cause}). Check that it is sound."
            )
        return reply

    def _receive(self) -> Any:
        assert self._process
        return wire.receive(self._process.replies, 0)[0]

    def _unused_cell_process(self) -> _CellProcess:
        cell = self._cell
        # While it waited, it may have been killed, or its folder cleared away.
        if cell and not cell.used and cell.folder.exists() and not cell.has_ended():
            return cell
        self._cell = self._fork_cell_process()
        return self._cell

    def _fork_cell_process(self) -> _CellProcess:
        assert self._process and self._process.control
        folder = scratch.create()
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as cell_ends:
            on_failure.callback(scratch.remove, folder)
            self._ask(self._cell_command(folder))
            request_read, request_write = os.pipe()
            reply_read, reply_write = os.pipe()
            # These stay open until the reply, since macOS can lose a descriptor that is closed on its way.
            cell_ends.callback(os.close, request_read)
            cell_ends.callback(os.close, reply_write)
            requests = on_failure.enter_context(os.fdopen(request_write, "wb", 0))
            replies = on_failure.enter_context(os.fdopen(reply_read, "rb", 0))
            socket.send_fds(self._process.control, [b"."], [request_read, reply_write])
            cell = _CellProcess(self._receive()["pid"], folder, requests, replies)
            on_failure.pop_all()
        return cell

    def _end_cell_process(self) -> int | None:
        """Has the worker kill and reap its fork, if it has one, and returns that one's exit code."""
        cell, self._cell = self._cell, None
        if cell is None:
            return None
        with contextlib.closing(cell):
            return int(self._ask({"do": "end"})["exit"])

    def _cell_command(self, folder: Path) -> dict[str, Any]:
        return {"do": "cell", "scratch": str(folder), "memory_mb": self._memory_mb}

    def _run_in_fork(self, job: CellJob) -> None:
        cell = self._unused_cell_process()
        cell.used = True
        job.set_pid(cell.pid)
        _exchange(job, cell.requests, cell.replies)
        job.set_pid(None)
        if job.reply is None:
            job.exit_code = self._end_cell_process()
        else:
            # It runs no further and its files go now. Waiting for its end is left to `renew`.
            with contextlib.suppress(ProcessLookupError):
                os.kill(cell.pid, signal.SIGKILL)
            cell.close()

    def _run_in_worker(self, job: CellJob) -> None:
        """Runs the cell where there is no fork, which uses the worker up."""
        process = self._process
        assert process
        folder = scratch.create()
        try:
            wire.send(process.requests, self._cell_command(folder))
            job.set_pid(process.pid)
            _exchange(job, process.requests, process.replies)
            job.set_pid(None)
            if job.reply is None:
                job.exit_code = process.wait(EXIT_WAIT_SECONDS)
        finally:
            self._stop()
            scratch.remove(folder)


def _exchange(job: CellJob, requests: Any, replies: Any) -> None:
    """Sends the cell, answers its queries, and takes its reply and then its redrawn figures."""
    job.started_at = time.monotonic()
    with contextlib.suppress(EOFError, OSError, ValueError, RecursionError):
        wire.send(requests, job.request, job.parts)
        while True:
            header, parts = wire.receive(replies, job.max_reply_bytes)
            if not (isinstance(header, dict) and "sql" in header):
                break
            query, params = sql_calls.unpack(header)
            wire.send(requests, *_answer_query(job, query, params))
        job.reply = header, parts
        # The reply is final, so from here on the cell's process can give back nothing but images.
        if job.real_texts and (pseudonyms := figure_pseudonyms(header)):
            job.redrawn = {}
            wire.send(requests, job.real_texts(pseudonyms))
            images = list(map(bytes, wire.receive(replies, 2 * job.max_reply_bytes)[1]))
            job.redrawn = dict(zip(images[::2], images[1::2], strict=True))


def _answer_query(job: CellJob, query: str, params: Mapping[str, object]) -> tuple[Any, list[wire.Part]]:
    try:
        if job.run_query is None:
            raise CellQueryFailed("There is nothing to query here.")
        fetched = job.run_query(query, params, lambda: job.aborted)
        return {}, _pickle_parts(fetched._replace(frame=_plain(fetched.frame)))
    except CellQueryFailed as refusal:
        return {"refused": str(refusal)}, []
    except Exception as error:
        # Engines and their types are endlessly varied. The words may quote a value, so only the kind is told.
        return {"refused": f"The query or its result could not be handled ({type(error).__name__})."}, []


def _pickle_parts(value: object) -> list[wire.Part]:
    """The value's pickle, followed by its large buffers, which are not copied."""
    buffers: list[pickle.PickleBuffer] = []
    data = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [data, *(buffer.raw() for buffer in buffers)]


def _plain(table: DataFrame) -> DataFrame:
    """The table without the caller's own classes, which the worker cannot import; they become text."""
    import pandas as pd

    def is_plain(kind: type) -> bool:
        return kind.__module__.partition(".")[0] in _PLAIN_MODULES

    table = pd.DataFrame(table).copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if pd.api.types.is_object_dtype(dtype):
            column = table.iloc[:, position]
            if not all(map(is_plain, set(map(type, column)))):
                values = [value if is_plain(type(value)) else str(value) for value in column]
                table.isetitem(position, pd.Series(values, dtype=object).array)
    return table
