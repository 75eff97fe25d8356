"""Runs one query in a DuckDB database of its own, so that it finds nothing of another query's.

Only DuckDB's process imports this module. The host never does.
"""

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

from threadframe._dialects import DUCKDB
from threadframe._notices import queries
from threadframe._sql.backends.duck.identifiers import CaseSensitiveNames
from threadframe._sql.backends.duck.inputs import LINE_BITS
from threadframe._sql.engine import QueryError, QueryRejected, SourceUnreachable
from threadframe._sql.syntax import quote_name, quote_string

BATCH_ROWS = 16_384
MAX_ERROR_CHARS = 400
MEMORY_SHARE = 0.4
"""The share of the address space that DuckDB is told it may use. It does not count all that it takes."""
MB_PER_THREAD = 125
_TO_MICROSECONDS = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}
_LOCK_ERRORS = ("Could not set lock", "being used by another process", "File is already open")
_DISABLED_SETTINGS = (
    "autoinstall_known_extensions",
    "autoload_known_extensions",
    "allow_community_extensions",
    "allow_persistent_secrets",
    "enable_external_file_cache",
)


class DuckSession:
    """An in-memory DuckDB database that runs one query, and may read only that query's inputs."""

    def __init__(self, spill: Path, memory_mb: int, spill_mb: int) -> None:
        self._spill = spill
        self._paths: list[str] = []
        self._names = CaseSensitiveNames([])
        self._attached: dict[str, str] = {}
        memory_mb = max(1, int(memory_mb * MEMORY_SHARE))
        self._database = duckdb.connect(
            config={
                **dict.fromkeys(_DISABLED_SETTINGS, "false"),
                "memory_limit": f"{memory_mb}MiB",
                "temp_directory": str(spill / "spill"),
                "max_temp_directory_size": f"{spill_mb}MiB",
                "pin_threads": "off",
            }
        )
        self._database.execute("SET python_enable_replacements = false; SET enable_progress_bar = false")
        max_threads = max(1, memory_mb // MB_PER_THREAD)
        if max_threads < (os.cpu_count() or 1):
            self._database.execute(f"SET threads = least({max_threads}, current_setting('threads'))")

    def batches(self, request: Mapping[str, Any], frames: Mapping[str, pa.Table]) -> Iterator[pa.RecordBatch]:
        """Runs the request's query and yields its rows. Raises QueryError.

        It yields at least one batch, so that an empty result has its columns.
        """
        try:
            self._open(request, frames)
            query = self._names.mark_query(request["query"])
            self._refuse_writes(query)
            reader = self._database.sql(query).to_arrow_reader(BATCH_ROWS)
            # DuckDB's own label for count(*) reads as a count of stars.
            labels = (name.replace("count_star()", "count(*)") for name in reader.schema.names)
            names = list(map(self._names.unmark, labels))
            empty = True
            for batch in reader:
                empty = False
                yield batch.rename_columns(names)
            if empty:
                yield pa.RecordBatch.from_pylist([], reader.schema).rename_columns(names)
        except (duckdb.Error, pa.ArrowException, OSError, MemoryError, UnicodeError) as error:
            raise self._translate_error(error) from None

    def interrupt(self) -> None:
        """Stops the running query. It may be called from another thread."""
        self._database.interrupt()

    def close(self) -> None:
        """Closes the database, and so releases its files."""
        self._database.close()

    def _open(self, request: Mapping[str, Any], frames: Mapping[str, pa.Table]) -> None:
        """Locks the database down to the request's files, and makes a view for each input."""
        inputs = request["inputs"]
        run = self._database.execute
        self._paths = request["files"]
        self._names = CaseSensitiveNames([inputs, *(frame.column_names for frame in frames.values())])
        allowed = {*self._paths, *map(glob.escape, self._paths)}
        for file in {os.path.realpath(spec["file"]) for spec in inputs.values() if "file" in spec}:
            allowed |= {f"{file}.wal{ending}" for ending in ("", ".checkpoint", ".recovery")}
        run(f"SET allowed_paths = {_list_literal(allowed)}")
        run("SET enable_external_access = false")
        run(f"SET TimeZone = {quote_string(DUCKDB, _duckdb_zone_name(request['zone']))}")
        run("SET lock_configuration = true")
        for position, (name, spec) in enumerate(inputs.items()):
            if name in frames:
                frame = frames[name]
                hidden = f"frame_{position}_{secrets.token_hex(4)}"
                self._database.register(
                    hidden, frame.rename_columns(list(map(self._names.mark_name, frame.column_names)))
                )
                select = f"FROM {hidden}"
            elif "paths" in spec:
                select = self._select_parquet(**spec)
            elif spec["path"]:
                select = f"FROM {quote_name(DUCKDB, self._attach_once(spec['file']), *spec['path'])}"
            else:
                self._attach(spec["file"], name)
                continue
            # Not a temporary view, which would also stand in for a table inside a database's own views.
            run(f"CREATE VIEW {quote_name(DUCKDB, self._names.mark_name(name))} AS {select}")

    def _refuse_writes(self, query: str) -> None:
        """Allows one SELECT only, because DuckDB can write to any path that it may read."""
        kinds = [statement.type.name for statement in self._database.extract_statements(query)]
        if kinds == ["SELECT"] and "copy" not in query.lower():
            return
        # A COPY in a WITH passes for a SELECT, and a PIVOT does not. Only what reads can be a subquery.
        if len(kinds) == 1:
            with contextlib.suppress(duckdb.ParserException):
                self._database.execute(f"DESCRIBE FROM ({query}\n)")
                return
        raise QueryRejected("Only one SELECT can be run at a time.")

    def _select_parquet(
        self,
        paths: list[str],
        partitions: list[Any],
        uneven: bool,
        durations: dict[str, str],
        excluded_rows_file: str,
        numbered: bool,
    ) -> str:
        """Writes the SELECT that reads Parquet files as one table. `ParquetFiles` explains the arguments."""

        def scan(paths: list[str], more_options: str = "") -> str:
            # DuckDB's own reading of `key=value` would take in the folders above the table as well.
            options = f"hive_partitioning = false, can_have_nan = true, union_by_name = {uneven}"
            return f"read_parquet({_list_literal(map(glob.escape, paths))}, {options}{more_options})"

        stored = self._database.sql(f"FROM {scan(paths if uneven else paths[:1])}")
        columns = {}
        for name, column_type in zip(stored.columns, stored.types, strict=True):
            column = quote_name(DUCKDB, name)
            if name in durations:
                columns[name] = f"to_microseconds({column} {_TO_MICROSECONDS[durations[name]]})"
            elif str(column_type) in ("DOUBLE", "FLOAT"):
                # A NaN is a missing value, as it is when the file is loaded.
                columns[name] = f"nullif({column}, 'NaN')"
            else:
                columns[name] = column

        if "file_index" in map(str.lower, columns):
            # The files' own column hides DuckDB's.
            file_number = f"list_position({_list_literal(paths)}, _path_of_file)"
            more_options = ", filename = '_path_of_file'"
        else:
            file_number = "file_index::BIGINT + 1"
            more_options = ""
        for name, column_type, values in partitions:
            columns[name] = f"({_list_literal(values)}::{column_type}[])[{file_number}]"
        if numbered:
            columns |= {"threadframe file": f"{file_number} - 1", "threadframe line": "file_row_number"}

        outputs = ", ".join(f"{value} AS {quote_name(DUCKDB, name)}" for name, value in columns.items())
        select = f"SELECT {outputs} FROM {scan(paths, more_options)}"
        if excluded_rows_file:
            row_number = f"(({file_number} - 1)::BIGINT << {LINE_BITS}) + file_row_number"
            select += f" WHERE {row_number} NOT IN (FROM {scan([excluded_rows_file])})"
        return select

    def _attach_once(self, file: str) -> str:
        """Attaches a database file unless it is attached already, and returns the name that it has here."""
        if file not in self._attached:
            name = f"file_{secrets.token_hex(8)}"
            self._attach(file, name)
            stem = Path(file).name.partition(".")[0]
            if self._views_need_name(name, stem):
                self._database.execute(f"DETACH {name}")
                name = stem
                self._attach(file, name)
            self._attached[file] = name
        return self._attached[file]

    def _views_need_name(self, database: str, stem: str) -> bool:
        """Tells whether a view calls its database `stem`, and that name is free.

        That is the name that the database has when its file is opened by itself.
        """
        name = quote_string(DUCKDB, stem)
        prefix = quote_string(DUCKDB, f"{stem}.")
        views = self._database.sql(
            f"FROM duckdb_views() WHERE database_name = '{database}' AND NOT EXISTS "
            f"(FROM duckdb_databases() WHERE lower(database_name) = lower({name})) "
            f"AND contains(lower(replace(sql, '\"', '')), lower({prefix}))"
        )
        return bool(views.fetchall())

    def _attach(self, file: str, name: str) -> None:
        try:
            self._database.execute(
                f"ATTACH {quote_string(DUCKDB, file)} AS {quote_name(DUCKDB, name)} (TYPE duckdb, READ_ONLY)"
            )
        except duckdb.Error as error:
            if any(words in str(error) for words in _LOCK_ERRORS):
                raise SourceUnreachable(queries.FILE_LOCKED(source=Path(file).name)) from None
            raise

    def _translate_error(self, error: Exception) -> QueryError:
        """Turns DuckDB's error into one short line that names none of the user's folders."""
        if isinstance(error, MemoryError) or "Out of Memory" in str(error)[:60]:
            return QueryRejected(
                "The query ran out of memory (THREADFRAME_MAX_CELL_MEMORY_MB) or of room to spill to disk. "
                "Filter first, group by fewer columns, or use approx_count_distinct and approx_quantile."
            )
        text = self._names.unmark(str(error)).partition("\n\nLINE ")[0]
        for folder in sorted({Path(path).parent for path in self._paths} | {self._spill}, reverse=True):
            if folder.name:
                for prefix in (str(folder), glob.escape(str(folder))):
                    text = text.replace(prefix + os.sep, "")
        text = " ".join(text.split())
        return QueryRejected(text if len(text) <= MAX_ERROR_CHARS else text[: MAX_ERROR_CHARS - 1] + "…")


def _list_literal(texts: Iterable[str | None]) -> str:
    return f"[{', '.join('NULL' if text is None else quote_string(DUCKDB, text) for text in texts)}]"


def _duckdb_zone_name(zone: str) -> str:
    offset = re.fullmatch(r"([+-])(\d\d):(\d\d)", zone)
    return f"GMT{offset[0]}" if offset else zone
