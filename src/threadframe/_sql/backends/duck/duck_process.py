"""The host's handle on one DuckDB process."""

from __future__ import annotations

import contextlib
import json
import os
import struct
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from threadframe._errors import AnalystError
from threadframe._process import scratch, wire
from threadframe._sandbox.codec.decoding import is_compressed
from threadframe._sandbox.host.worker_process import INHERITED_ENV_VARS, WORKER_ENV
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
"""For what a batch holds beside its values."""
SPARE_FRAMES_SHARE = 0.25
"""Of the memory limit, for frames that are sent after it is set."""
_BOOT = (
    "import json, sys; sys.path[:], *setup = json.loads(sys.argv.pop());"
    "from threadframe._sql.backends.duck.main import main; main(*setup)"
)
_ERRORS = {kind.__name__: kind for kind in (QueryRejected, ResultTooLarge, SourceUnreachable)}


@dataclass(frozen=True)
class _Sent:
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
        self._life = threading.RLock()
        self._closed = self._asked = False
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: Path | None = None
        self._confined = False
        self._readable: dict[str, object] = {}
        self._room = 0
        self._sent: dict[str, _Sent] = {}

    def start(self) -> None:
        paths = [entry for entry in map(str, sys.path) if Path(entry).is_absolute()]
        paths.append(str(Path(__file__).parents[4]))
        with self._life:
            if self._closed:
                raise QueryStopped("The query was stopped.")
            self._end()
            try:
                self._folder = scratch.create()
                setup = json.dumps([paths, os.getpid(), str(self._folder), self._memory_mb])
                self._process = subprocess.Popen(
                    [sys.executable, "-s", "-P", "-X", "utf8", "-c", _BOOT, setup],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=Path(sys.executable).anchor,
                    env={name: os.environ[name] for name in INHERITED_ENV_VARS if name in os.environ}
                    | WORKER_ENV,
                    # Out of the terminal's reach: Ctrl-C is for the host to act on.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            except (OSError, AnalystError) as error:
                self._end()
                raise SourceUnreachable(f"DuckDB could not start: {error}") from None
        scratch.sweep()

    def run(self, query: str, inputs: Mapping[str, DuckInput], bounds: QueryLimits) -> pa.Table:
        try:
            order = self._prepare(inputs) | {"query": query, "rows": bounds.rows, "bytes": bounds.bytes}
            wire.send(self._pipe("stdin"), order)
            self._asked = True
            return self._result(bounds)
        except (EOFError, OSError, ValueError, TypeError, KeyError, struct.error, pa.ArrowException):
            raise self._end() from None
        finally:
            with self._life:
                self._asked = False

    def interrupt(self) -> None:
        """It has no effect on a query that has not begun, so it must be repeated."""
        with self._life, contextlib.suppress(OSError, EOFError):
            if self._asked:
                wire.send(self._pipe("stdin"), {"do": "stop"})

    def close(self) -> None:
        with self._life:
            self._closed = True
            self._end()

    def disown(self) -> None:
        """In a fork of the host, whose copies of the pipes would keep the process from seeing their end."""
        if process := self._process:
            process.returncode = 0
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                pipe.close()

    def _pipe(self, name: str) -> Any:
        if not (process := self._process):
            raise EOFError
        return process.stdin if name == "stdin" else process.stdout

    def _prepare(self, inputs: Mapping[str, DuckInput]) -> dict[str, Any]:
        files = _files(inputs)
        loaded = {name: given for name, given in inputs.items() if isinstance(given, FrameInput)}
        kept = {
            name: sent
            for name, sent in self._sent.items()
            if (sent.version == loaded[name].version if name in loaded else sent.frame() is not None)
        }
        tables = {name: frame_to_arrow(given.frame) for name, given in loaded.items() if name not in kept}
        size = sum(sent.size for sent in kept.values()) + sum(table.nbytes for table in tables.values())
        process, folder = self._process, self._folder
        alive = process and process.poll() is None and folder and folder.exists()
        fits = files.items() <= self._readable.items() and size <= self._room
        if not alive or (self._confined and not fits):
            self.start()
            tables |= {name: frame_to_arrow(given.frame) for name, given in loaded.items() if name in kept}
        orders = self._pipe("stdin")
        if not self._confined:
            # With the earlier files too, or two tables that are asked in turn would each start a process.
            self._readable = {path: now for path in self._readable if (now := _identity(path))} | files
            self._room = size + int(SPARE_FRAMES_SHARE * (self._memory_mb << 20))
            wire.send(orders, {"files": list(self._readable), "frames_mb": size >> 20})
            self._confined = True
        for name in self._sent.keys() - kept.keys():
            wire.send(orders, {"do": "forget", "name": name})
            del self._sent[name]
        for name, table in tables.items():
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            wire.send(orders, {"do": "frame", "name": name}, [memoryview(sink.getvalue())])
            given = loaded[name]
            self._sent[name] = _Sent(
                given.version, weakref.ref(given.frame), table.nbytes, schema_time_zone(table.schema)
            )
        zones = [self._sent[name].zone for name in loaded]
        zones += [given.zone for given in inputs.values() if isinstance(given, ParquetFiles)]
        return {
            "do": "query",
            "inputs": {name: _spelt(given) for name, given in inputs.items()},
            "files": list(files),
            # Days and months then begin where they do in pandas.
            "zone": next(filter(None, zones), local_zone().key),
        }

    def _result(self, bounds: QueryLimits) -> pa.Table:
        replies, rows, size = self._pipe("stdout"), 0, 0
        tables: list[pa.Table] = []
        while True:
            reply, parts = wire.receive(replies, bounds.bytes + SPARE_BYTES)
            if "error" in reply:
                raise _ERRORS[reply["error"]](str(reply["message"])[:1000])
            if not parts:
                return pa.concat_tables(tables)
            tables.append(table := _checked(parts[0]))
            rows, size = rows + table.num_rows, size + table.nbytes
            try:
                bounds.check(rows, size)
            except ResultTooLarge:
                self._end()  # It keeps to the bounds itself, unless something is wrong with it.
                raise

    def _end(self) -> QueryError:
        """Ends the process, and says what became of it."""
        with self._life:
            process, folder = self._process, self._folder
            self._process, self._folder, self._confined, self._sent = None, None, False, {}
            said = b""
            if process:
                process.kill()
                process.wait()
                assert process.stdin and process.stdout and process.stderr
                with process.stdin, process.stdout, process.stderr:
                    said = process.stderr.read().strip().rpartition(b"\n")[2]
            if folder:
                scratch.remove(folder)
        if self._closed:
            return QueryStopped("The query was stopped.")
        if said:
            cause = said.decode(errors="replace")[:200]
            return SourceUnreachable(f"DuckDB could not start ({cause}). Check the installation.")
        return QueryError(
            "DuckDB's process ended during the query, perhaps for want of memory "
            "(THREADFRAME_MAX_CELL_MEMORY_MB). Run it again, or make it smaller."
        )


def schema_time_zone(schema: pa.Schema) -> str:
    """The first that somebody chose for its times. Those in UTC are read in the user's."""
    zones = (kind.tz for kind in schema.types if pa.types.is_timestamp(kind))
    return next((str(zone) for zone in zones if zone and not is_utc(zone)), "")


def _identity(path: str) -> object:
    """The kernel grants a file and not its name, so one that was replaced must be granted again."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_ctime_ns


def _files(inputs: Mapping[str, DuckInput]) -> dict[str, object]:
    files = {}
    for given in inputs.values():
        if isinstance(given, FrameInput):
            continue
        paths = [*given.paths, given.excluded_rows_file] if isinstance(given, ParquetFiles) else [given.file]
        for path in filter(None, paths):
            files[str(path)] = _identity(str(path))
            if not (files[str(path)] and os.access(path, os.R_OK)):
                raise SourceUnreachable(
                    f"{path.name} has gone or cannot be read. Check the file, and ask again."
                )
        if isinstance(given, DatabaseFileInput) and _identity(log := f"{os.path.realpath(given.file)}.wal"):
            files[log] = _identity(log)
    return files


def _spelt(given: DuckInput) -> dict[str, Any]:
    if isinstance(given, ParquetFiles):
        partitions = [[each.name, each.type, each.values] for each in given.partitions]
        return {
            "paths": list(map(str, given.paths)),
            "partitions": partitions,
            "uneven": given.uneven,
            "durations": dict(given.durations),
            "left_out": str(given.excluded_rows_file or ""),
            "numbered": given.numbered,
        }
    return {"file": str(given.file), "path": given.path} if isinstance(given, DatabaseFileInput) else {}


def _checked(data: wire.Part) -> pa.Table:
    """The process has parsed files and run a model's query, so what it sends is not taken on trust."""
    for message in pa.ipc.MessageReader.open_stream(data):
        if message.type == "record batch" and is_compressed(message.metadata):
            raise ValueError("Compressed data could be of any size.")
    table = pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    table.validate(full=True)
    return table
