"""One query in a database of its own, so that it finds nothing of another's. Never imported by the host."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from threadframe._sql.backends.duck.identifiers import (
    CaseSensitiveNames,
    quote_duckdb_name,
    quote_duckdb_string,
)
from threadframe._sql.backends.duck.inputs import LINE_BITS
from threadframe._sql.engine import QueryError, QueryRejected, SourceUnreachable

BATCH_ROWS = 16_384
MAX_ERROR_CHARS = 400
MEMORY_SHARE = 0.4
"""Of the address space. DuckDB does not count all that it takes."""
MB_PER_THREAD = 125
_IN_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}
_HELD = ("Could not set lock", "being used by another process", "File is already open")


class DuckSession:
    def __init__(self, spill: Path, memory_mb: int, spill_mb: int) -> None:
        self._spill = spill
        self._paths: list[str] = []
        self._spellings = CaseSensitiveNames([])
        self._attached: dict[str, str] = {}
        memory_mb = max(1, int(memory_mb * MEMORY_SHARE))
        off = (
            *("autoinstall_known_extensions", "autoload_known_extensions", "allow_community_extensions"),
            *("allow_persistent_secrets", "enable_external_file_cache"),
        )
        self._database = duckdb.connect(
            config={
                **dict.fromkeys(off, "false"),
                "memory_limit": f"{memory_mb}MiB",
                "temp_directory": str(spill / "spill"),
                "max_temp_directory_size": f"{spill_mb}MiB",
                "pin_threads": "off",
            }
        )
        self._database.execute("SET python_enable_replacements = false; SET enable_progress_bar = false")
        if (most := max(1, memory_mb // MB_PER_THREAD)) < (os.cpu_count() or 1):
            self._database.execute(f"SET threads = least({most}, current_setting('threads'))")

    def batches(self, order: Mapping[str, Any], frames: Mapping[str, pa.Table]) -> Iterator[pa.RecordBatch]:
        """At least one, so that an empty result has its columns. Raises QueryError."""
        try:
            self._open(order, frames)
            query = self._spellings.query(order["query"])
            self._check(query)
            reader = self._database.sql(query).to_arrow_reader(BATCH_ROWS)
            # DuckDB's own label for count(*) reads as a count of stars.
            labels = (name.replace("count_star()", "count(*)") for name in reader.schema.names)
            names = list(map(self._spellings.restored, labels))
            empty = True
            for batch in reader:
                empty = False
                yield batch.rename_columns(names)
            if empty:
                yield pa.RecordBatch.from_pylist([], reader.schema).rename_columns(names)
        except (duckdb.Error, pa.ArrowException, OSError, MemoryError, UnicodeError) as error:
            raise self._failure(error) from None

    def interrupt(self) -> None:
        self._database.interrupt()

    def close(self) -> None:
        self._database.close()

    def _open(self, order: Mapping[str, Any], frames: Mapping[str, pa.Table]) -> None:
        inputs, run = order["inputs"], self._database.execute
        self._paths = order["files"]
        self._spellings = CaseSensitiveNames([inputs, *(frame.column_names for frame in frames.values())])
        allowed = {*self._paths, *map(glob.escape, self._paths)}
        for file in {os.path.realpath(given["file"]) for given in inputs.values() if "file" in given}:
            allowed |= {f"{file}.wal{ending}" for ending in ("", ".checkpoint", ".recovery")}
        run(f"SET allowed_paths = {_list(allowed)}")
        run("SET enable_external_access = false")
        run(f"SET TimeZone = {quote_duckdb_string(_named_zone(order['zone']))}")
        run("SET lock_configuration = true")
        for position, (name, given) in enumerate(inputs.items()):
            if name in frames:
                frame, hidden = frames[name], f"frame_{position}_{secrets.token_hex(4)}"
                self._database.register(
                    hidden, frame.rename_columns(list(map(self._spellings.name, frame.column_names)))
                )
                select = f"FROM {hidden}"
            elif "paths" in given:
                select = self._parquet(**given)
            elif given["path"]:
                select = f"FROM {quote_duckdb_name(self._database_of(given['file']), *given['path'])}"
            else:
                self._attach(given["file"], name)
                continue
            # Not a temporary view, which would also stand in for a table inside a database's own views.
            run(f"CREATE VIEW {quote_duckdb_name(self._spellings.name(name))} AS {select}")

    def _check(self, query: str) -> None:
        """The paths that DuckDB may read it may also write, and not every kernel would stop it."""
        kinds = [statement.type.name for statement in self._database.extract_statements(query)]
        if kinds == ["SELECT"] and "copy" not in query.lower():
            return
        # A COPY in a WITH passes for a SELECT, and a PIVOT does not. Only what reads can be a subquery.
        if len(kinds) == 1:
            with contextlib.suppress(duckdb.ParserException):
                self._database.execute(f"DESCRIBE FROM ({query}\n)")
                return
        raise QueryRejected("Only one SELECT can be run at a time.")

    def _parquet(
        self,
        paths: list[str],
        partitions: list[Any],
        uneven: bool,
        durations: dict[str, str],
        left_out: str,
        numbered: bool,
    ) -> str:
        def scan(paths: list[str], more: str = "") -> str:
            # DuckDB's own reading of `key=value` would take in the folders above the table as well.
            options = f"hive_partitioning = false, can_have_nan = true, union_by_name = {uneven}{more}"
            return f"read_parquet({_list(map(glob.escape, paths))}, {options})"

        own = self._database.sql(f"FROM {scan(paths if uneven else paths[:1])}")
        columns = {
            # A NaN is a missing value, as it is when the file is loaded.
            name: f"nullif({quote_duckdb_name(name)}, 'NaN')"
            if str(kind) in ("DOUBLE", "FLOAT")
            else quote_duckdb_name(name)
            for name, kind in zip(own.columns, own.types, strict=True)
        }
        for name in columns.keys() & durations.keys():
            columns[name] = f"to_microseconds({quote_duckdb_name(name)} {_IN_MICROSECONDS[durations[name]]})"
        position, more = "file_index::BIGINT + 1", ""
        if "file_index" in map(str.lower, columns):
            position, more = f"list_position({_list(paths)}, _path_of_file)", ", filename = '_path_of_file'"
        columns |= {name: f"({_list(values)}::{kind}[])[{position}]" for name, kind, values in partitions}
        if numbered:
            columns |= {"threadframe file": f"{position} - 1", "threadframe line": "file_row_number"}
        listed = ", ".join(f"{value} AS {quote_duckdb_name(name)}" for name, value in columns.items())
        row = f"(({position} - 1)::BIGINT << {LINE_BITS}) + file_row_number"
        kept = f" WHERE {row} NOT IN (FROM {scan([left_out])})" if left_out else ""
        return f"SELECT {listed} FROM {scan(paths, more)}{kept}"

    def _database_of(self, file: str) -> str:
        if file not in self._attached:
            name, stem = f"file_{secrets.token_hex(8)}", Path(file).name.partition(".")[0]
            self._attach(file, name)
            # A view may call its database by the name that it has when the file is opened by itself.
            if self._database.sql(
                f"FROM duckdb_views() WHERE database_name = '{name}' AND NOT EXISTS "
                f"(FROM duckdb_databases() WHERE lower(database_name) = lower({quote_duckdb_string(stem)})) "
                f"AND contains(lower(replace(sql, '\"', '')), lower({quote_duckdb_string(stem + '.')}))"
            ).fetchall():
                self._database.execute(f"DETACH {name}")
                self._attach(file, name := stem)
            self._attached[file] = name
        return self._attached[file]

    def _attach(self, file: str, name: str) -> None:
        try:
            self._database.execute(
                f"ATTACH {quote_duckdb_string(file)} AS {quote_duckdb_name(name)} (TYPE duckdb, READ_ONLY)"
            )
        except duckdb.Error as error:
            if any(words in str(error) for words in _HELD):
                raise SourceUnreachable(
                    f"Another program has {Path(file).name} open for writing. "
                    "Close it there, or open it there as read-only, and try again."
                ) from None
            raise

    def _failure(self, error: Exception) -> QueryError:
        if isinstance(error, MemoryError) or "Out of Memory" in str(error)[:60]:
            return QueryRejected(
                "The query ran out of memory (THREADFRAME_MAX_CELL_MEMORY_MB) or of room to spill to disk. "
                "Filter first, group by fewer columns, or use approx_count_distinct and approx_quantile."
            )
        text = self._spellings.restored(str(error)).partition("\n\nLINE ")[0]
        for folder in sorted({Path(path).parent for path in self._paths} | {self._spill}, reverse=True):
            if folder.name:
                for spelt in (str(folder), glob.escape(str(folder))):
                    text = text.replace(spelt + os.sep, "")
        text = " ".join(text.split())
        return QueryRejected(text if len(text) <= MAX_ERROR_CHARS else text[: MAX_ERROR_CHARS - 1] + "…")


def _list(texts: Iterable[str | None]) -> str:
    return f"[{', '.join('NULL' if text is None else quote_duckdb_string(text) for text in texts)}]"


def _named_zone(zone: str) -> str:
    offset = re.fullmatch(r"([+-])(\d\d):(\d\d)", zone)
    return f"GMT{offset[0]}" if offset else zone
