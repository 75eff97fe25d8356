"""The Spark backend, which speaks the Spark Connect protocol.

pyspark gives the channel and the messages. Its SparkSession is not used: it retries a dead server for
minutes, collects a whole result, shares state with the program's own session, and calls the server at exit.
"""

from __future__ import annotations

import os
import re
import sys
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import grpc
import pyarrow as pa

from threadframe._dialects import SPARK
from threadframe._locations import DatabaseAddress
from threadframe._notices import queries
from threadframe._sql.backends.arrow_columns import EXACT_DECIMALS
from threadframe._sql.backends.pooled_server import CONNECT_SECONDS, PooledServer, ServerSession
from threadframe._sql.engine import (
    QueryError,
    QueryLimits,
    QueryRejected,
    QueryStopped,
    Relation,
    RelationColumn,
    ServerSchema,
)
from threadframe._sql.syntax import quote_name
from threadframe._timezone import local_zone


@contextmanager
def _importing_pyspark() -> Iterator[None]:
    # Under `python -c`, pyspark takes the program for its own doctests and exits, unless there is a prompt.
    had_prompt = hasattr(sys, "ps1")
    vars(sys).setdefault("ps1", ">>> ")
    try:
        # It also warns of its support for pandas, which is not used here.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        if not had_prompt:
            vars(sys).pop("ps1", None)


with _importing_pyspark():
    from pyspark.errors import PySparkException
    from pyspark.sql.connect import proto
    from pyspark.sql.connect.client.core import DefaultChannelBuilder
    from pyspark.sql.connect.proto.base_pb2_grpc import SparkConnectServiceStub
    from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type

# The first four change how the text is read, and the last lets a path stand for a table.
_DISABLED_SETTINGS = (
    "spark.sql.parser.escapedStringLiterals",
    "spark.sql.parser.quotedRegexColumnNames",
    "spark.sql.variable.substitute",
    "spark.sql.ansi.doubleQuotedIdentifiers",
    "spark.sql.runSQLOnFiles",
)
_CASTS = {
    **dict.fromkeys(("long", "double", "decimal", "boolean", "binary"), "{}"),
    **dict.fromkeys(("date", "timestamp", "timestamp_ntz", "daytimeinterval"), "{}"),
    **dict.fromkeys(("byte", "short", "integer"), "CAST({} AS BIGINT)"),
    **dict.fromkeys(("array", "map", "struct"), "to_json({})"),
    # By way of text, so that 1.1 does not become 1.100000023841858.
    "float": "CAST(CAST({} AS STRING) AS DOUBLE)",
}
"""How a result's column of each type is selected. Any other type is cast to text."""
_TABLES_PER_QUERY = 100
_RELEASE_SECONDS = 2
_ERROR_SUFFIX = re.compile(r"(?s)\s*(SQLSTATE:|; line \d+ pos|\n\s*(== |at |'?[A-Z]\w+ \[|JVM stack)).*")
_FAILED_TASK_PREFIX = re.compile(r"(?s)^Job aborted.*?executor \w+\): (?:[\w.$]+: )?")


class Spark(PooledServer):
    """A Spark Connect server."""

    # A session remembers each table's files, and would miss rows that were added later.
    max_idle_sessions = 0
    # A cluster that has just started is slow to answer its first query.
    describe_seconds = 60

    def __init__(self, address: DatabaseAddress) -> None:
        super().__init__(address)
        self._column_types: set[str] = set()

    def describe(self) -> ServerSchema:
        schema = super().describe()
        # A result does not say which of its decimals are computed, but their types are seldom a table's.
        self._column_types = {column.type for relation in schema.relations for column in relation.columns}
        return schema

    def _connect(self) -> ServerSession:
        options = self._address.options
        database = unquote(dict(options).get("database", ""))
        bare = replace(
            self._address, options=(), secret_options=(), location=self._address.location.rstrip("/")
        )
        try:
            # Without a pool of its own, a channel would wait out another's pause after an outage.
            builder = DefaultChannelBuilder(str(bare), [("grpc.use_local_subchannel_pool", 1)])
            for name, value in (*options, *self._address.secret_options):
                if name != "database":
                    builder.set(name, unquote(value))
            return _Session(builder, database, self._column_types)
        except (PySparkException, ValueError):
            step = queries.WRITE_URL_WITH_TOKEN(scheme=self._address.scheme)
            raise self._unreachable(queries.INVALID_URL(), step) from None

    def _translate_error(self, error: BaseException) -> QueryError | None:
        if isinstance(error, _UnknownDatabase):
            return self._unknown_database(queries.NO_SUCH_DATABASE(database=str(error)))
        if not isinstance(error, grpc.RpcError):
            return None
        code = error.code().name
        details = error.details() or ""
        if code in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
            step = queries.CHECK_TOKEN(variable=SPARK.password_variable)
            return self._unreachable(details or queries.TOKEN_REFUSED(), step)
        if code in ("UNAVAILABLE", "UNIMPLEMENTED"):
            return self._unreachable(details.rpartition("last error: ")[2])
        if code in ("DEADLINE_EXCEEDED", "CANCELLED") or "OPERATION_CANCELED" in details:
            return QueryStopped("The server stopped the query.")
        return QueryRejected(_ERROR_SUFFIX.sub("", _FAILED_TASK_PREFIX.sub("", details.strip())))


class _UnknownDatabase(Exception):
    """The server has no database with the name that the URL gives."""


class _Session(ServerSession):
    """One Spark session, on a channel of its own."""

    def __init__(self, builder: Any, database: str, column_types: set[str]) -> None:
        self._database = database
        self._column_types = column_types
        self._channel = builder.toChannel()
        self._stub = SparkConnectServiceStub(self._channel)
        self._metadata = [(name.lower(), value) for name, value in builder.metadata()]
        user = builder.userId or os.environ.get("SPARK_USER") or os.environ.get("USER", "")
        self._request_fields: dict[str, Any] = {
            "session_id": str(uuid.uuid4()),
            "user_context": proto.UserContext(user_id=user),
            "client_type": builder.userAgent,
        }
        self._deadline = 0.0

    def begin(self, seconds: float) -> None:
        """Checks the token and starts the clock, since Spark has no transactions.

        Ending a session that never existed is the cheapest call that needs the token.
        """
        self._call("ReleaseSession", CONNECT_SECONDS + 1, session_id=str(uuid.uuid4()))
        self._deadline = time.monotonic() + seconds

    def describe(self) -> ServerSchema:
        self._prepare()
        databases = (
            [self._database] if self._database else [row[0] for row in self._fetch_rows("SHOW DATABASES")]
        )
        tables = {}
        for database in databases:
            if database.lower() != "information_schema":
                tables.update(self._list_tables(database))
        current = self._database or self._fetch_rows("SELECT current_database()")[0][0]
        paths = sorted(tables, key=lambda path: (path[0] != current, path))
        found: dict[tuple[str, ...], Any] = {}
        for start in range(0, len(paths), _TABLES_PER_QUERY):
            found.update(self._read_columns(paths[start : start + _TABLES_PER_QUERY]))
        return ServerSchema(
            tuple(_build_relation(path, fields, tables[path]) for path, fields in found.items())
        )

    def fetch(self, query: str, limits: QueryLimits) -> pa.Table:
        self._prepare()
        # Spark runs a command as soon as it reads one, but none can stand in brackets.
        fields = self._result_schema(f"SELECT * FROM ({query}\n)")
        names = [f"c{position}" for position in range(len(fields))]
        casts = [
            self._cast_template(field.dataType).format(name)
            for name, field in zip(names, fields, strict=True)
        ]
        # The limit spares the cluster's driver, which gathers rows faster than they are read.
        bounded = (
            f"SELECT {', '.join(casts)} FROM ({query}\n) AS result({', '.join(names)}) "
            f"LIMIT {min(limits.rows + 1, 2**31 - 1)}"
        )
        parts = []
        rows = size = 0
        for part in self._execute(bounded):
            parts.append(part)
            rows += part.num_rows
            size += part.nbytes
            limits.check(rows, size)
        return pa.concat_tables(parts).rename_columns([field.name for field in fields])

    def rollback(self) -> None:
        pass

    def cancel(self) -> None:
        self._deadline = 0.0
        self._call("Interrupt", CONNECT_SECONDS, interrupt_type="INTERRUPT_TYPE_ALL")

    def close(self) -> None:
        with self._channel:
            self._call("ReleaseSession", _RELEASE_SECONDS)

    def _call(self, method: str, seconds: float | None = None, **fields: Any) -> Any:
        """Calls one method of the service, within `seconds` or else the time that the session has left."""
        request = getattr(proto, f"{method}Request")(**{**self._request_fields, **fields})
        timeout = seconds or max(self._deadline - time.monotonic(), 0)
        return getattr(self._stub, method)(request, metadata=self._metadata, timeout=timeout)

    def _prepare(self) -> None:
        """Applies our settings to the session, and chooses the URL's database."""
        settings = dict.fromkeys(_DISABLED_SETTINGS, "false") | {
            "spark.sql.session.timeZone": local_zone().key
        }
        pairs = [{"key": key, "value": value} for key, value in settings.items()]
        self._call("Config", operation={"set": {"pairs": pairs}})
        if self._database:
            try:
                self._fetch_rows(f"USE {quote_name(SPARK, self._database)}")
            except grpc.RpcError as error:
                if "SCHEMA_NOT_FOUND" in (error.details() or ""):
                    raise _UnknownDatabase(self._database) from None
                raise

    def _execute(self, statement: str) -> Iterator[pa.Table]:
        """Runs a statement and yields its rows in batches.

        The execution is reattachable, which is the only kind that the server ends when its client has died.
        """
        operation: dict[str, Any] = {"operation_id": str(uuid.uuid4())}
        options = [{"reattach_options": {"reattachable": True}}]
        responses = self._call("ExecutePlan", plan=_plan(statement), request_options=options, **operation)
        while True:
            for response in responses:
                operation["last_response_id"] = response.response_id
                if response.HasField("result_complete"):
                    return
                if response.HasField("arrow_batch"):
                    yield pa.ipc.open_stream(response.arrow_batch.data).read_all()
            # The server ends a stream every two minutes.
            responses = self._call("ReattachExecute", **operation)

    def _fetch_rows(self, statement: str) -> list[list[Any]]:
        return [list(row.values()) for part in self._execute(statement) for row in part.to_pylist()]

    def _result_schema(self, query: str) -> Any:
        answer = self._call("AnalyzePlan", schema={"plan": _plan(query)})
        return proto_schema_to_pyspark_data_type(answer.schema.schema)

    def _cast_template(self, data_type: Any) -> str:
        name = data_type.typeName().partition("(")[0]
        if (
            name == "decimal"
            and data_type.scale > EXACT_DECIMALS
            and data_type.simpleString() not in self._column_types
        ):
            return "CAST({} AS DOUBLE)"
        return _CASTS.get(name, "CAST({} AS STRING)")

    def _list_tables(self, database: str) -> dict[tuple[str, ...], str]:
        """Maps each table's path to the text that describes it. A database that may not be read has none."""
        try:
            rows = self._fetch_rows(f"SHOW TABLE EXTENDED IN {quote_name(SPARK, database)} LIKE '*'")
        except grpc.RpcError as error:
            if self._database or not _is_refusal(error):
                raise
            return {}
        return {
            (database, name): description for _, name, is_temporary, description in rows if not is_temporary
        }

    def _read_columns(self, paths: list[tuple[str, ...]]) -> dict[tuple[str, ...], Any]:
        """Reads many tables' columns by analysing one query, and leaves out those that cannot be read."""
        subqueries = ", ".join(
            f"(SELECT struct(*) FROM {quote_name(SPARK, *path)} LIMIT 1)" for path in paths
        )
        try:
            return {
                path: field.dataType
                for path, field in zip(paths, self._result_schema(f"SELECT {subqueries}"), strict=True)
            }
        except grpc.RpcError as error:
            if not _is_refusal(error):
                raise
        if len(paths) == 1:
            return {}
        half = len(paths) // 2
        return self._read_columns(paths[:half]) | self._read_columns(paths[half:])


def _plan(statement: str) -> dict[str, Any]:
    return {"root": {"sql": {"query": statement}}}


def _is_refusal(error: grpc.RpcError) -> bool:
    return error.code().name in ("INTERNAL", "UNKNOWN", "PERMISSION_DENIED")


def _build_relation(path: tuple[str, ...], fields: Any, description: str) -> Relation:
    facts = dict(re.findall(r"(?ms)^([A-Z][\w ]+): (.*?)(?=\n[A-Z][\w ]+: |\Z)", description))
    rows = re.search(r"(\d+) rows", facts.get("Statistics", ""))
    columns = tuple(
        RelationColumn(
            field.name,
            field.dataType.simpleString(),
            field.metadata.get("comment", ""),
            indexed=quote_name(SPARK, field.name) in facts.get("Partition Columns", ""),
        )
        for field in fields
    )
    is_view = facts.get("Type", "").endswith("VIEW")
    size = int(rows[1]) if rows else None
    return Relation(path, columns, facts.get("Comment", ""), is_view, size, facts.get("View Text", ""))
