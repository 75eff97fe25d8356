"""The main module of DuckDB's process.

It waits to be told which files it may read, confines itself, and then runs queries.
"""

from __future__ import annotations

import contextlib
import glob
import os
import queue
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa

from threadframe._process import scratch, wire
from threadframe._process.confinement import Confinement
from threadframe._process.launcher import HOST_CHECK_SECONDS, HostLink
from threadframe._sql.backends.duck.duck_session import DuckSession
from threadframe._sql.engine import QueryError, QueryLimits

SPILL_PER_MEMORY = 16
"""How many times its memory limit a query may spill to disk."""
# DuckDB counts its cores and its memory there.
_MACHINE_INFO_PATHS = ("/proc/self/cgroup", "/sys/fs/cgroup", "/sys/devices/system/cpu")


class _QueryServer:
    """Holds the frames that the host has sent, and runs each query in a new session."""

    def __init__(self, folder: Path, memory_mb: int, spill_mb: int) -> None:
        self._session_options = folder, memory_mb, spill_mb
        self._frames: dict[str, pa.Table] = {}
        self._requests: queue.SimpleQueue[tuple[Any, list[bytearray]]] = queue.SimpleQueue()
        self._running: DuckSession | None = None

    def listen(self, requests: Any) -> None:
        """Queues the requests. It has a thread of its own, so that a stop is heard while a query runs."""
        while True:
            message = wire.receive(requests)
            if message[0]["do"] != "stop":
                self._requests.put(message)
            elif session := self._running:
                with contextlib.suppress(Exception):  # It may have just been closed.
                    session.interrupt()
            del message

    def serve(self, replies: Any) -> None:
        """Runs the queued queries, one after another."""
        while True:
            # Closed before the last reply, which therefore finds no file locked.
            with contextlib.closing(DuckSession(*self._session_options)) as session:
                request = self._next_query()
                self._running = session
                last_reply = self._send_batches(session, request, replies)
                self._running = None
            wire.send(replies, last_reply)

    def _next_query(self) -> Any:
        while True:
            request, parts = self._requests.get()
            if request["do"] == "query":
                return request
            if request["do"] == "forget":
                del self._frames[request["name"]]
            else:
                self._frames[request["name"]] = pa.ipc.open_stream(parts[0]).read_all()

    def _send_batches(self, session: DuckSession, request: Any, replies: Any) -> dict[str, str]:
        """Sends the query's rows, and returns the reply that is to end them."""
        bounds = QueryLimits(request["rows"], request["bytes"], 0)
        rows = size = 0
        frames = {name: self._frames[name] for name, source in request["inputs"].items() if not source}
        try:
            for batch in session.batches(request, frames):
                rows += batch.num_rows
                size += batch.nbytes
                bounds.check(rows, size)
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, batch.schema) as writer:
                    writer.write_batch(batch)
                wire.send(replies, {}, [memoryview(sink.getvalue())])
        except QueryError as error:
            return {"error": type(error).__name__, "message": str(error)}
        return {}


def _wait_for_host_to_end(host: HostLink) -> None:
    while host.is_host_alive():
        time.sleep(HOST_CHECK_SECONDS)


def _exit(folder: Path, code: int) -> NoReturn:
    scratch.remove(folder)
    os._exit(code)


def _run_then_exit(work: Callable[[], None], folder: Path, code: int) -> NoReturn:
    """Ends the whole process when `work` returns or raises."""
    try:
        work()
    except MemoryError:
        _exit(folder, wire.OUT_OF_MEMORY_EXIT)
    finally:
        _exit(folder, code)


def _allow_files(confinement: Confinement, files: list[Path]) -> None:
    confinement.allow_reading([*filter(Path.is_file, files), *map(Path, _MACHINE_INFO_PATHS)])
    # DuckDB takes a name with [ or * for a pattern, and looks for its match in a listing.
    confinement.allow_listing(
        {part.parent for file in files for part in (file, *file.parents) if glob.has_magic(part.name)}
    )


def main(host: HostLink, scratch_folder: str, memory_mb: int) -> NoReturn:
    """Serves the host until it ends, or closes the link."""
    requests, replies = host.open_pipes()
    folder = Path(scratch_folder)
    try:
        confinement = Confinement(folder, database=True)
        grant = wire.receive(requests)[0]
    except EOFError:
        _exit(folder, 0)
    _allow_files(confinement, list(map(Path, grant["files"])))
    free_mb = shutil.disk_usage(folder).free >> 20
    spill_mb = max(1, min(SPILL_PER_MEMORY * memory_mb, free_mb // 2))
    confinement.apply(folder, memory_mb + grant["frames_mb"], spill_mb)
    host.finish_starting()
    server = _QueryServer(folder, memory_mb, spill_mb)
    # Only now may there be threads: the kernel's guards bind none that was started before them.
    for work in (lambda: server.listen(requests), lambda: _wait_for_host_to_end(host)):
        threading.Thread(target=_run_then_exit, args=(work, folder, 0), daemon=True).start()
    _run_then_exit(lambda: server.serve(replies), folder, 1)
