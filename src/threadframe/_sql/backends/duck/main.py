"""DuckDB's process. It waits to be told which files it may read, is confined, and then runs queries."""

from __future__ import annotations

import contextlib
import glob
import os
import queue
import shutil
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa

from threadframe._process import scratch, wire
from threadframe._process.confinement import Confinement
from threadframe._sql.backends.duck.duck_session import DuckSession
from threadframe._sql.engine import QueryError, QueryLimits

PARENT_CHECK_SECONDS = 0.5
SPILL_PER_MEMORY = 16
# DuckDB counts its cores and its memory there.
_ABOUT_THE_MACHINE = ("/proc/self/cgroup", "/sys/fs/cgroup", "/sys/devices/system/cpu")


class _Engine:
    def __init__(self, folder: Path, memory_mb: int, spill_mb: int) -> None:
        self._setup = folder, memory_mb, spill_mb
        self._frames: dict[str, pa.Table] = {}
        self._orders: queue.SimpleQueue[tuple[Any, list[bytearray]]] = queue.SimpleQueue()
        self._running: DuckSession | None = None

    def listen(self, orders: Any) -> None:
        """In a thread of its own, so that a stop is heard while a query runs."""
        while True:
            message = wire.receive(orders)
            if message[0]["do"] != "stop":
                self._orders.put(message)
            elif session := self._running:
                with contextlib.suppress(Exception):  # It may have just been closed.
                    session.interrupt()
            del message

    def serve(self, replies: Any) -> None:
        while True:
            # Closed before the last reply, which therefore finds no file locked.
            with contextlib.closing(DuckSession(*self._setup)) as session:
                order = self._next_query()
                self._running = session
                last = self._answer(session, order, replies)
                self._running = None
            wire.send(replies, last)

    def _next_query(self) -> Any:
        while True:
            order, parts = self._orders.get()
            if order["do"] == "query":
                return order
            if order["do"] == "forget":
                del self._frames[order["name"]]
            else:
                self._frames[order["name"]] = pa.ipc.open_stream(parts[0]).read_all()

    def _answer(self, session: DuckSession, order: Any, replies: Any) -> dict[str, str]:
        bounds, rows, size = QueryLimits(order["rows"], order["bytes"], 0), 0, 0
        frames = {name: self._frames[name] for name, given in order["inputs"].items() if not given}
        try:
            for batch in session.batches(order, frames):
                rows, size = rows + batch.num_rows, size + batch.nbytes
                bounds.check(rows, size)
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, batch.schema) as writer:
                    writer.write_batch(batch)
                wire.send(replies, {}, [memoryview(sink.getvalue())])
        except QueryError as error:
            return {"error": type(error).__name__, "message": str(error)}
        return {}


def _await_end_of(parent: int) -> None:
    # The pipe alone would not show the parent's death if a fork of it held the other end.
    while os.getppid() == parent or sys.platform == "win32":
        time.sleep(PARENT_CHECK_SECONDS)


def _leave(folder: Path, code: int) -> NoReturn:
    scratch.remove(folder)
    os._exit(code)


def _in_thread(folder: Path, work: Any, *arguments: Any) -> None:
    def run() -> None:
        try:
            work(*arguments)
        except MemoryError:
            _leave(folder, wire.OUT_OF_MEMORY_EXIT)
        finally:
            _leave(folder, 0)

    threading.Thread(target=run, daemon=True).start()


def main(parent: int, place: str, memory_mb: int) -> NoReturn:
    # The standard streams are the link to the host. Move it aside, so that a stray print cannot reach it.
    orders, replies = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    if sys.platform != "win32":
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    folder = Path(place)
    try:
        confinement = Confinement(folder, database=True)
        grant = wire.receive(orders)[0]
    except EOFError:
        _leave(folder, 0)
    files = list(map(Path, grant["files"]))
    confinement.allow_reading([*filter(Path.is_file, files), *map(Path, _ABOUT_THE_MACHINE)])
    # DuckDB takes a name with [ or * for a pattern, and looks for its match in a listing.
    confinement.allow_listing(
        {part.parent for file in files for part in (file, *file.parents) if glob.has_magic(part.name)}
    )
    spill_mb = max(1, min(SPILL_PER_MEMORY * memory_mb, shutil.disk_usage(folder).free >> 21))
    # Only now may there be threads: the kernel's guards bind none that was started before them.
    confinement.apply(folder, memory_mb + grant["frames_mb"], spill_mb)
    os.dup2(nowhere, 2)  # Until now, the host reads it to explain a failed start.
    engine = _Engine(folder, memory_mb, spill_mb)
    _in_thread(folder, engine.listen, orders)
    _in_thread(folder, _await_end_of, parent)
    try:
        engine.serve(replies)
    except MemoryError:
        _leave(folder, wire.OUT_OF_MEMORY_EXIT)
    finally:
        _leave(folder, 1)
