"""The host's handle on one DuckDB process."""

from __future__ import annotations

import contextlib
import os
import struct
import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from threadframe._errors import AnalystError
from threadframe._process import scratch, wire
from threadframe._process.launcher import ChildProcess
from threadframe._sandbox.codec.decoding import is_compressed
from threadframe._sql.backends.duck.arrow_frames import frame_to_arrow
from threadframe._sql.backends.duck.inputs import DatabaseFileInput, DuckInput, FrameInput, ParquetFiles
from threadframe._sql.engine import (
    QueryError,
    QueryLimits,
    QueryRejected,
    QueryStopped,
    ResultTooLarge,
    SourceUnreachable,
)
from threadframe._timezone import is_utc, local_zone

SPARE_BYTES = 16 << 20
"""The allowance for what a batch holds beside its values."""
SPARE_FRAMES_SHARE = 0.25
"""The share of the memory limit that is allowed for frames sent after the limit is set."""
_MAIN_MODULE = "threadframe._sql.backends.duck.main"
_ERRORS = {kind.__name__: kind for kind in (QueryRejected, ResultTooLarge, SourceUnreachable)}


@dataclass(frozen=True)
class _SentFrame:
    """A frame that the process holds."""

    version: str
    frame: weakref.ref[Any]
    size: int
    zone: str


class DuckProcess:
    """Runs one query at a time. Other threads may call `interrupt` and `close`.

    Confinement cannot be widened, so a query that needs another file or more room starts a new process.
    """

    def __init__(self, memory_mb: int) -> None:
        self._memory_mb = memory_mb
        self._lifecycle_lock = threading.RLock()
        self._closed = False
        self._querying = False
        self._process: ChildProcess | None = None
        self._folder: Path | None = None
        self._confined = False
        self._readable: dict[str, object] = {}
        self._max_frame_bytes = 0
        self._sent: dict[str, _SentFrame] = {}

    def start(self) -> None:
        """Starts the process if there is none, without waiting for it to be ready."""
        if self._process is None:
            self._restart()

    def run(self, query: str, inputs: Mapping[str, DuckInput], bounds: QueryLimits) -> pa.Table:
        """Runs the query, and blocks until its whole result has come. Raises QueryError."""
        try:
            request = self._prepare(inputs) | {"query": query, "rows": bounds.rows, "bytes": bounds.bytes}
            self._send(request)
            self._querying = True
            return self._receive_result(bounds)
        except (EOFError, OSError, ValueError, TypeError, KeyError, struct.error, pa.ArrowException):
            raise self._explain_failure(self._stop()) from None
        finally:
            with self._lifecycle_lock:
                self._querying = False

    def interrupt(self) -> None:
        """Asks the running query to stop. It misses one that has not begun, so it must be repeated."""
        with self._lifecycle_lock, contextlib.suppress(OSError, EOFError):
            if self._querying:
                self._send({"do": "stop"})

    def close(self) -> None:
        """Ends the process for good."""
        with self._lifecycle_lock:
            self._closed = True
            self._stop()

    def disown(self) -> None:
        """Lets go of the process in a fork of the host, and leaves it running."""
        if self._process:
            self._process.disown()

    def _restart(self) -> None:
        with self._lifecycle_lock:
            if self._closed:
                raise QueryStopped("The query was stopped.")
            self._stop()
            try:
                self._folder = scratch.create()
                self._process = ChildProcess(_MAIN_MODULE, [str(self._folder), self._memory_mb])
            except (OSError, AnalystError) as error:
                self._stop()
                raise SourceUnreachable(f"DuckDB could not start: {error}") from None
        scratch.sweep()

    def _running_process(self) -> ChildProcess:
        process = self._process
        if process is None:  # Another thread has closed it.
            raise EOFError
        return process

    def _send(self, request: dict[str, Any], parts: Sequence[wire.Part] = ()) -> None:
        wire.send(self._running_process().requests, request, parts)

    def _prepare(self, inputs: Mapping[str, DuckInput]) -> dict[str, Any]:
        """Readies a process that can read the inputs, and returns the part of the request that names them."""
        files = _file_identities(inputs)
        frames = {name: source for name, source in inputs.items() if isinstance(source, FrameInput)}
        kept = {name: sent for name, sent in self._sent.items() if _is_current(sent, frames.get(name))}
        unsent = {name: frame_to_arrow(source.frame) for name, source in frames.items() if name not in kept}
        frame_bytes = sum(sent.size for sent in kept.values()) + sum(
            table.nbytes for table in unsent.values()
        )
        if not self._can_serve(files, frame_bytes):
            self._restart()
            unsent |= {name: frame_to_arrow(source.frame) for name, source in frames.items() if name in kept}
        if not self._confined:
            self._confine(files, frame_bytes)
        for name in self._sent.keys() - kept.keys():
            self._send({"do": "forget", "name": name})
            del self._sent[name]
        for name, table in unsent.items():
            self._send_frame(name, frames[name], table)
        zones = [self._sent[name].zone for name in frames]
        zones += [source.zone for source in inputs.values() if isinstance(source, ParquetFiles)]
        return {
            "do": "query",
            "inputs": {name: _input_to_json(source) for name, source in inputs.items()},
            "files": list(files),
            # Days and months then begin where they do in pandas.
            "zone": next(filter(None, zones), local_zone().key),
        }

    def _can_serve(self, files: dict[str, object], frame_bytes: int) -> bool:
        process = self._process
        folder = self._folder
        if not (process and process.is_alive() and folder and folder.exists()):
            return False
        if not self._confined:
            return True
        return files.items() <= self._readable.items() and frame_bytes <= self._max_frame_bytes

    def _confine(self, files: dict[str, object], frame_bytes: int) -> None:
        # Earlier files stay readable, or two tables that are queried in turn would each start a process.
        earlier = {path: identity for path in self._readable if (identity := _file_identity(path))}
        self._readable = earlier | files
        self._max_frame_bytes = frame_bytes + int(SPARE_FRAMES_SHARE * (self._memory_mb << 20))
        self._send({"files": list(self._readable), "frames_mb": frame_bytes >> 20})
        self._confined = True

    def _send_frame(self, name: str, source: FrameInput, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        self._send({"do": "frame", "name": name}, [memoryview(sink.getvalue())])
        self._sent[name] = _SentFrame(
            source.version, weakref.ref(source.frame), table.nbytes, schema_time_zone(table.schema)
        )

    def _receive_result(self, bounds: QueryLimits) -> pa.Table:
        replies = self._running_process().replies
        batches: list[pa.Table] = []
        rows = size = 0
        while True:
            reply, parts = wire.receive(replies, bounds.bytes + SPARE_BYTES)
            if "error" in reply:
                raise _ERRORS[reply["error"]](str(reply["message"])[:1000])
            if not parts:
                return pa.concat_tables(batches)
            batch = _read_batch(parts[0])
            batches.append(batch)
            rows += batch.num_rows
            size += batch.nbytes
            try:
                bounds.check(rows, size)
            except ResultTooLarge:
                self._stop()  # It keeps to the bounds itself, unless something is wrong with it.
                raise

    def _stop(self) -> str:
        """Ends the process. Returns its last line of errors, if it failed to start."""
        with self._lifecycle_lock:
            process, self._process = self._process, None
            folder, self._folder = self._folder, None
            self._confined = False
            self._sent = {}
            startup_error = process.stop() if process else ""
            if folder:
                scratch.remove(folder)
        return startup_error

    def _explain_failure(self, startup_error: str) -> QueryError:
        if self._closed:
            return QueryStopped("The query was stopped.")
        if startup_error:
            return SourceUnreachable(
                f"DuckDB could not start ({startup_error[:200]}). Check the installation."
            )
        return QueryError(
            "DuckDB's process ended during the query, perhaps for want of memory "
            "(THREADFRAME_MAX_CELL_MEMORY_MB). Run it again, or make it smaller."
        )


def schema_time_zone(schema: pa.Schema) -> str:
    """The first time zone of a column other than UTC, or "". Times in UTC are read in the user's zone."""
    zones = (kind.tz for kind in schema.types if pa.types.is_timestamp(kind))
    return next((str(zone) for zone in zones if zone and not is_utc(zone)), "")


def _is_current(sent: _SentFrame, wanted: FrameInput | None) -> bool:
    """Whether a sent frame is the version that a query wants or, if none is, still exists in the host."""
    if wanted is None:
        return sent.frame() is not None
    return sent.version == wanted.version


def _file_identity(path: str) -> object:
    """A value that changes when the file is replaced, or None if it is missing.

    The kernel grants a file and not its name, so one that was replaced must be granted again.
    """
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_ctime_ns


def _file_identities(inputs: Mapping[str, DuckInput]) -> dict[str, object]:
    """The identity of each file that the inputs need, by its path."""
    files = {}
    for source in inputs.values():
        if isinstance(source, FrameInput):
            continue
        paths = (
            [*source.paths, source.excluded_rows_file] if isinstance(source, ParquetFiles) else [source.file]
        )
        for path in filter(None, paths):
            identity = _file_identity(str(path))
            if not (identity and os.access(path, os.R_OK)):
                raise SourceUnreachable(
                    f"{path.name} has gone or cannot be read. Check the file, and ask again."
                )
            files[str(path)] = identity
        if isinstance(source, DatabaseFileInput):
            log = f"{os.path.realpath(source.file)}.wal"
            if identity := _file_identity(log):
                files[log] = identity
    return files


def _input_to_json(source: DuckInput) -> dict[str, Any]:
    """The input as the process is told of it. A frame, which it holds already, is an empty object."""
    if isinstance(source, ParquetFiles):
        return {
            "paths": list(map(str, source.paths)),
            "partitions": [[column.name, column.type, column.values] for column in source.partitions],
            "uneven": source.uneven,
            "durations": dict(source.durations),
            "excluded_rows_file": str(source.excluded_rows_file or ""),
            "numbered": source.numbered,
        }
    if isinstance(source, DatabaseFileInput):
        return {"file": str(source.file), "path": source.path}
    return {}


def _read_batch(data: wire.Part) -> pa.Table:
    """Reads and validates one batch. The process is not trusted: it parses files and runs a model's SQL."""
    for message in pa.ipc.MessageReader.open_stream(data):
        if message.type == "record batch" and is_compressed(message.metadata):
            raise ValueError("Compressed data could be of any size.")
    table = pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    table.validate(full=True)
    return table
