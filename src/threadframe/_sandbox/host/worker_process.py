"""The host's handle on one worker process."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from threadframe._errors import AnalystError
from threadframe._process import scratch, wire
from threadframe._process.confinement import Isolation
from threadframe._sandbox.cell_records import PseudonymResolver, QueryCallback, QueryRefused
from threadframe._sandbox.codec import sql_calls
from threadframe._sandbox.codec.replies import figure_pseudonyms

if TYPE_CHECKING:
    from pandas import DataFrame

CAN_FORK = hasattr(os, "fork")
EXIT_WAIT_SECONDS = 1
_BOOT = (
    "import json, sys; sys.path[:], *setup = json.loads(sys.argv.pop());"
    "from threadframe._sandbox.worker.main import main; main(*setup)"
)
INHERITED_ENV_VARS = ("TZ", "LD_LIBRARY_PATH", "PYTHONHOME", "SYSTEMROOT", "WINDIR")
WORKER_ENV = {
    # Arrow's own allocator and per-thread arenas reserve gigabytes, which the memory limit would count.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "1",
    # A process that forks must not have threads.
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "MPLBACKEND": "Agg",
    # A set is then listed in the same order after a restart.
    "PYTHONHASHSEED": "0",
}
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
        with self._lock:
            self.aborted = True
            if self._pid:
                with contextlib.suppress(OSError):
                    os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def running_as(self, pid: int | None) -> None:
        with self._lock:
            self._pid = pid
        if self.aborted:
            self.abort()


@dataclass
class _Child:
    """A confined process for one cell, forked ahead of time so that the cell need not wait for it."""

    pid: int
    folder: Path
    requests: Any
    replies: Any
    used: bool = False

    def close(self) -> None:
        self.requests.close()
        self.replies.close()
        scratch.remove(self.folder)


class WorkerProcess:
    """Starts its process on first use, and again if it has died. Calls block, and take turns."""

    def __init__(self, cache: Path, memory_mb: int) -> None:
        self._cache = cache
        self._memory_mb = memory_mb
        self._forking = CAN_FORK
        self._turn = threading.Lock()
        self._life = threading.Lock()
        self._closed = False
        self._process: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None
        self._orders: Any = None
        self._replies: Any = None
        self._version: str | None = None
        self._sent: WeakValueDictionary[str, DataFrame] = WeakValueDictionary()
        self._draws = False
        self._child: _Child | None = None
        self.isolation: Isolation | None = None

    def holds(self, version: str) -> bool:
        return self._version == version

    def prepare(self, tables: Mapping[str, DataFrame], version: str | None) -> None:
        with self._turn:
            self._prepare(tables, version, draws=False)

    def renew(self, tables: Mapping[str, DataFrame], version: str, draws: bool) -> None:
        """Clears away the last cell's process and readies the next one's. A failure is met by that cell."""
        with self._turn, contextlib.suppress(EOFError, OSError, AnalystError):
            if self._control:
                self._fresh_child()
            elif not (self._forking or self._process):
                self._prepare(tables, version, draws)

    def run(self, job: CellJob, tables: Mapping[str, DataFrame], version: str) -> None:
        """Fills in the job's reply, or leaves it None if the cell died."""
        with self._turn:
            # A worker that died while idle may be noticed only now, and the cell is not to blame.
            for _ in range(2):
                self._prepare(tables, version, job.draws)
                if job.aborted:
                    return
                try:
                    (self._run_forked if self._forking else self._run_once)(job)
                except (EOFError, OSError):
                    self._stop()
                finally:
                    job.running_as(None)
                if job.started_at is not None:
                    return

    def close(self) -> None:
        with self._life:
            self._closed = True
            self._kill()
        with self._turn:
            self._stop()

    def _prepare(self, tables: Mapping[str, DataFrame], version: str | None, draws: bool) -> None:
        reason = ""
        for _ in range(2):
            try:
                if self._process is None or self._process.poll() is not None:
                    self._stop()
                    self._start()
                if version is not None and version != self._version:
                    self._send_tables(tables, version)
                if draws and not self._draws:
                    self._ask({"do": "charts"}, (), "matplotlib")
                    self._draws = True
                return
            except (EOFError, OSError) as error:
                reason = self._stop() or str(error) or "it was killed"
        raise AnalystError(
            f"The pandas worker could not start: {reason}. Check the installation and the free memory."
        )

    def _start(self) -> None:
        trial = scratch.create()
        try:
            self._launch(trial)
            scratch.sweep()
            self.isolation = Isolation(**wire.receive(self._replies, 0)[0])
        finally:
            scratch.remove(trial)

    def _launch(self, trial: Path) -> None:
        environment = {name: os.environ[name] for name in INHERITED_ENV_VARS if name in os.environ}
        environment |= WORKER_ENV | {"MPLCONFIGDIR": str(self._cache.absolute() / "matplotlib")}
        paths = [entry for entry in map(str, sys.path) if Path(entry).is_absolute()]
        paths.append(str(Path(__file__).parents[3]))
        setup = json.dumps([paths, os.getpid(), self._forking, str(trial)])
        with self._life, contextlib.ExitStack() as stack:
            if self._closed:
                raise OSError("the analyst is closed")
            theirs: Any = subprocess.PIPE
            if self._forking:
                self._control, theirs = socket.socketpair()
                stack.enter_context(theirs)
                # The application may have set a default timeout, which would apply to both ends.
                self._control.setblocking(True)
                theirs.setblocking(True)
            self._process = subprocess.Popen(
                [sys.executable, "-s", "-P", "-X", "utf8", "-c", _BOOT, setup],
                bufsize=0,
                stdin=theirs,
                stdout=subprocess.DEVNULL if self._forking else subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=Path(sys.executable).anchor,
                env=environment,
                # Out of the terminal's reach: Ctrl-C is for the host to act on.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        if self._control:
            self._orders = self._replies = self._control.makefile("rwb", buffering=0)
        else:
            self._orders, self._replies = self._process.stdin, self._process.stdout

    def _send_tables(self, tables: Mapping[str, DataFrame], version: str) -> None:
        self._version = None
        kept = {name: table for name, table in tables.items() if self._sent.get(name) is table}
        self._sent = WeakValueDictionary(kept)
        self._ask({"do": "forget", "names": list(tables), "kept": list(kept)})
        for name, table in tables.items():
            if name not in kept:
                self._ask({"do": "table", "name": name}, _pickled(_plain(table)), name)
                self._sent[name] = table
        self._version = version

    def _ask(self, order: dict[str, Any], parts: Sequence[wire.Part] = (), subject: str = "") -> Any:
        if order["do"] != "end":
            self._end_child()  # It was forked from the worker as that was before this order.
        wire.send(self._orders, order, parts)
        reply = wire.receive(self._replies, 0)[0]
        if "error" in reply:
            cause = reply["error"].splitlines()[0]
            raise AnalystError(
                f"The pandas worker could not load {subject} ({cause}). Check that it is sound."
            )
        return reply

    def _fresh_child(self) -> _Child:
        child = self._child
        # While it waited, it may have been killed, or its folder cleared away.
        if child and not child.used and child.folder.exists() and not _has_ended(child.replies):
            return child
        assert self._control
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as theirs:
            on_failure.callback(scratch.remove, folder := scratch.create())
            self._ask(self._cell_order(folder))
            (their_request, request), (reply, their_reply) = os.pipe(), os.pipe()
            theirs.callback(os.close, their_request)
            theirs.callback(os.close, their_reply)
            pipes = [on_failure.enter_context(os.fdopen(*end, 0)) for end in ((request, "wb"), (reply, "rb"))]
            # These stay open until the reply, since macOS can lose a descriptor that is closed on its way.
            socket.send_fds(self._control, [b"."], [their_request, their_reply])
            self._child = _Child(wire.receive(self._replies, 0)[0]["pid"], folder, pipes[0], pipes[1])
            on_failure.pop_all()
        return self._child

    def _end_child(self) -> int | None:
        child, self._child = self._child, None
        if child is None:
            return None
        with contextlib.closing(child):
            return int(self._ask({"do": "end"})["exit"])

    def _cell_order(self, folder: Path) -> dict[str, Any]:
        return {"do": "cell", "scratch": str(folder), "memory_mb": self._memory_mb}

    def _run_forked(self, job: CellJob) -> None:
        child = self._fresh_child()
        child.used = True
        job.running_as(child.pid)
        _exchange(job, child.requests, child.replies)
        job.running_as(None)
        if job.reply is None:
            job.exit_code = self._end_child()
        else:
            # It runs no further and its files go now. Waiting for its end is left to `renew`.
            with contextlib.suppress(ProcessLookupError):
                os.kill(child.pid, signal.SIGKILL)
            child.close()

    def _run_once(self, job: CellJob) -> None:
        assert self._process
        folder = scratch.create()
        try:
            wire.send(self._orders, self._cell_order(folder))
            job.running_as(self._process.pid)
            _exchange(job, self._orders, self._replies)
            job.running_as(None)
            if job.reply is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    job.exit_code = self._process.wait(EXIT_WAIT_SECONDS)
        finally:
            self._stop()
            scratch.remove(folder)

    def _kill(self) -> None:
        if self._process and self._process.returncode is None:
            with contextlib.suppress(OSError):
                if os.name == "posix":
                    os.killpg(self._process.pid, signal.SIGKILL)
                else:
                    self._process.kill()

    def _stop(self) -> str:
        """End the process, and return the last thing that it said while starting."""
        with self._life:
            self._kill()
            process, self._process = self._process, None
        last_words = b""
        if process and process.stderr:
            process.wait()
            with process.stderr:
                last_words = process.stderr.read().strip().rpartition(b"\n")[2]
        for link in (self._orders, self._replies, self._control, self._child):
            if link:
                link.close()
        self._orders = self._replies = self._control = self._version = self._child = None
        self._draws = False
        self._sent.clear()
        return last_words.decode(errors="replace")


def _has_ended(replies: Any) -> bool:
    """A child says nothing until it is asked, so anything to read is the end of its pipe."""
    pipe = select.poll()
    pipe.register(replies, select.POLLIN)
    return bool(pipe.poll(0))


def _exchange(job: CellJob, requests: Any, replies: Any) -> None:
    job.started_at = time.monotonic()
    with contextlib.suppress(EOFError, OSError, ValueError, RecursionError):
        wire.send(requests, job.request, job.parts)
        while _is_a_query(message := wire.receive(replies, job.max_reply_bytes)):
            wire.send(requests, *_answered(job, *sql_calls.unpack(message[0])))
        job.reply = message
        # The reply is final, so from here on the cell's process can give back nothing but images.
        if job.real_texts and (pseudonyms := figure_pseudonyms(message[0])):
            job.redrawn = {}
            wire.send(requests, job.real_texts(pseudonyms))
            images = list(map(bytes, wire.receive(replies, 2 * job.max_reply_bytes)[1]))
            job.redrawn = dict(zip(images[::2], images[1::2], strict=True))


def _is_a_query(message: tuple[Any, list[bytearray]]) -> bool:
    return isinstance(message[0], dict) and "sql" in message[0]


def _answered(job: CellJob, query: str, params: Mapping[str, object]) -> tuple[Any, list[wire.Part]]:
    try:
        if job.run_query is None:
            raise QueryRefused("There is nothing to query here.")
        fetched = job.run_query(query, params, lambda: job.aborted)
        return {}, _pickled(fetched._replace(frame=_plain(fetched.frame)))
    except QueryRefused as refusal:
        return {"refused": str(refusal)}, []
    except Exception as error:
        # Engines and their types are endlessly varied. The words may quote a value, so only the kind is told.
        return {"refused": f"The query or its result could not be handled ({type(error).__name__})."}, []


def _pickled(value: object) -> list[wire.Part]:
    buffers: list[pickle.PickleBuffer] = []
    data = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [data, *(each.raw() for each in buffers)]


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
