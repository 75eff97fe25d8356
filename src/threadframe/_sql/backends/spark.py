"""Spark, through the Spark Connect protocol.

pyspark gives the channel and the messages. Its SparkSession is not used: it retries a dead server for
minutes, collects a whole result, shares state with the program's own session, and calls the server at exit.
"""

from __future__ import annotations

import os
import re
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import grpc
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql.connect import proto
from pyspark.sql.connect.client.core import DefaultChannelBuilder
from pyspark.sql.connect.proto.base_pb2_grpc import SparkConnectServiceStub
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type

from threadframe._locations import DatabaseAddress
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
from threadframe._timezone import local_zone

# The first four change how the text is read, and the last lets a path stand for a table.
_SWITCHED_OFF = (
    "spark.sql.parser.escapedStringLiterals",
    "spark.sql.parser.quotedRegexColumnNames",
    "spark.sql.variable.substitute",
    "spark.sql.ansi.doubleQuotedIdentifiers",
    "spark.sql.runSQLOnFiles",
)
_AS_THEY_ARE = ("long", "double", "decimal", "boolean", "binary", "date", "timestamp", "timestamp_ntz")
_CASTS = {
    **dict.fromkeys((*_AS_THEY_ARE, "daytimeinterval"), "{}"),
    **dict.fromkeys(("byte", "short", "integer"), "CAST({} AS BIGINT)"),
    **dict.fromkeys(("array", "map", "struct"), "to_json({})"),
    # By way of text, so that 1.1 does not become 1.100000023841858.
    "float": "CAST(CAST({} AS STRING) AS DOUBLE)",
}
_TABLES_AT_ONCE = 100
_RELEASE_SECONDS = 2
_AFTER_THE_MESSAGE = re.compile(r"(?s)\s*(SQLSTATE:|; line \d+ pos|\n\s*(== |at |'?[A-Z]\w+ \[|JVM stack)).*")
_FAILED_TASK = re.compile(r"(?s)^Job aborted.*?executor \w+\): (?:[\w.$]+: )?")


class Spark(PooledServer):
    title = "Spark"
    dialect = "spark"
    password_variable = "SPARK_CONNECT_AUTHENTICATE_TOKEN"
    password_step = f"Put the right token in the URL, as ;token=..., or in {password_variable}."
    # A session remembers each table's files, and would miss rows that were added later.
    kept_sessions = 0
    # A cluster that has just started is slow to answer its first query.
    describe_seconds = 60

    def __init__(self, address: DatabaseAddress) -> None:
        super().__init__(address)
        self._declared: set[str] = set()

    def describe(self) -> ServerSchema:
        schema = super().describe()
        # A result does not say which of its decimals are computed, but their types are seldom a table's.
        self._declared = {column.type for relation in schema.relations for column in relation.columns}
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
            return _Session(builder, database, self._declared)
        except (PySparkException, ValueError):
            step = "Write sc://host:port/;token=...;database=..."
            raise self._unreachable("the URL is not valid", step) from None

    def _explain(self, error: BaseException) -> QueryError | None:
        if isinstance(error, _NoDatabase):
            return self._no_database(f"it has no database {error}")
        if not isinstance(error, grpc.RpcError):
            return None
        code, said = error.code().name, error.details() or ""
        if code in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
            return self._refused(said or "it refused the token")
        if code in ("UNAVAILABLE", "UNIMPLEMENTED"):
            return self._unreachable(said.rpartition("last error: ")[2])
        if code in ("DEADLINE_EXCEEDED", "CANCELLED") or "OPERATION_CANCELED" in said:
            return QueryStopped("The server stopped the query.")
        return QueryRejected(_AFTER_THE_MESSAGE.sub("", _FAILED_TASK.sub("", said.strip())))


class _NoDatabase(Exception):
    pass


class _Session(ServerSession):
    def __init__(self, builder: Any, database: str, declared: set[str]) -> None:
        self._database, self._declared = database, declared
        self._channel = builder.toChannel()
        self._stub = SparkConnectServiceStub(self._channel)
        self._metadata = [(name.lower(), value) for name, value in builder.metadata()]
        user = builder.userId or os.environ.get("SPARK_USER") or os.environ.get("USER", "")
        self._sender: dict[str, Any] = {
            "session_id": str(uuid.uuid4()),
            "user_context": proto.UserContext(user_id=user),
            "client_type": builder.userAgent,
        }
        self._deadline = 0.0

    def begin(self, seconds: float) -> None:
        """Spark has no transactions. Ending a session that never was is the cheapest proof of the token."""
        self._call("ReleaseSession", CONNECT_SECONDS + 1, session_id=str(uuid.uuid4()))
        self._deadline = time.monotonic() + seconds

    def describe(self) -> ServerSchema:
        self._prepare()
        databases = [self._database] if self._database else [row[0] for row in self._rows("SHOW DATABASES")]
        tables = {}
        for database in databases:
            if database.lower() != "information_schema":
                tables.update(self._tables(database))
        current = self._database or self._rows("SELECT current_database()")[0][0]
        paths = sorted(tables, key=lambda path: (path[0] != current, path))
        found: dict[tuple[str, ...], Any] = {}
        for start in range(0, len(paths), _TABLES_AT_ONCE):
            found.update(self._fields(paths[start : start + _TABLES_AT_ONCE]))
        return ServerSchema(tuple(_relation(path, fields, tables[path]) for path, fields in found.items()))

    def fetch(self, query: str, bounds: QueryLimits) -> pa.Table:
        self._prepare()
        # Spark runs a command as soon as it reads one, but none can stand in brackets.
        fields = self._schema(f"SELECT * FROM ({query}\n)")
        names = [f"c{place}" for place in range(len(fields))]
        casts = [self._cast(field.dataType).format(name) for name, field in zip(names, fields, strict=True)]
        # The limit spares the cluster's driver, which gathers rows faster than they are read.
        bounded = (
            f"SELECT {', '.join(casts)} FROM ({query}\n) AS result({', '.join(names)}) "
            f"LIMIT {min(bounds.rows + 1, 2**31 - 1)}"
        )
        parts, rows, size = [], 0, 0
        for part in self._execute(bounded):
            parts.append(part)
            rows, size = rows + part.num_rows, size + part.nbytes
            bounds.check(rows, size)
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
        request = getattr(proto, f"{method}Request")(**{**self._sender, **fields})
        timeout = seconds or max(self._deadline - time.monotonic(), 0)
        return getattr(self._stub, method)(request, metadata=self._metadata, timeout=timeout)

    def _prepare(self) -> None:
        settings = dict.fromkeys(_SWITCHED_OFF, "false") | {"spark.sql.session.timeZone": local_zone().key}
        pairs = [{"key": key, "value": value} for key, value in settings.items()]
        self._call("Config", operation={"set": {"pairs": pairs}})
        if self._database:
            try:
                self._rows(f"USE {_quoted(self._database)}")
            except grpc.RpcError as error:
                if "SCHEMA_NOT_FOUND" in (error.details() or ""):
                    raise _NoDatabase(self._database) from None
                raise

    def _execute(self, statement: str) -> Iterator[pa.Table]:
        """As a reattachable execution, the only kind that the server ends when its client has died."""
        place: dict[str, Any] = {"operation_id": str(uuid.uuid4())}
        options = [{"reattach_options": {"reattachable": True}}]
        responses = self._call("ExecutePlan", plan=_plan(statement), request_options=options, **place)
        while True:
            for response in responses:
                place["last_response_id"] = response.response_id
                if response.HasField("result_complete"):
                    return
                if response.HasField("arrow_batch"):
                    yield pa.ipc.open_stream(response.arrow_batch.data).read_all()
            # The server ends a stream every two minutes.
            responses = self._call("ReattachExecute", **place)

    def _rows(self, statement: str) -> list[list[Any]]:
        return [list(row.values()) for part in self._execute(statement) for row in part.to_pylist()]

    def _schema(self, query: str) -> Any:
        answer = self._call("AnalyzePlan", schema={"plan": _plan(query)})
        return proto_schema_to_pyspark_data_type(answer.schema.schema)

    def _cast(self, kind: Any) -> str:
        name = kind.typeName().partition("(")[0]
        if name == "decimal" and kind.scale > EXACT_DECIMALS and kind.simpleString() not in self._declared:
            return "CAST({} AS DOUBLE)"
        return _CASTS.get(name, "CAST({} AS STRING)")

    def _tables(self, database: str) -> dict[tuple[str, ...], str]:
        """With the text that describes each. A database that may not be read has none."""
        try:
            rows = self._rows(f"SHOW TABLE EXTENDED IN {_quoted(database)} LIKE '*'")
        except grpc.RpcError as error:
            if self._database or not _is_refusal(error):
                raise
            return {}
        return {(database, name): about for _, name, is_temporary, about in rows if not is_temporary}

    def _fields(self, paths: list[tuple[str, ...]]) -> dict[tuple[str, ...], Any]:
        """Many tables' columns from one query, which is not run. It leaves out those that cannot be read."""
        each = ", ".join(f"(SELECT struct(*) FROM {_quoted(*path)} LIMIT 1)" for path in paths)
        try:
            return {
                path: field.dataType
                for path, field in zip(paths, self._schema(f"SELECT {each}"), strict=True)
            }
        except grpc.RpcError as error:
            if not _is_refusal(error):
                raise
        half = len(paths) // 2
        return {**self._fields(paths[:half]), **self._fields(paths[half:])} if half else {}


def _plan(statement: str) -> dict[str, Any]:
    return {"root": {"sql": {"query": statement}}}


def _is_refusal(error: grpc.RpcError) -> bool:
    return error.code().name in ("INTERNAL", "UNKNOWN", "PERMISSION_DENIED")


def _quoted(*path: str) -> str:
    return ".".join(f"`{part.replace('`', '``')}`" for part in path)


def _relation(path: tuple[str, ...], fields: Any, about: str) -> Relation:
    facts = dict(re.findall(r"(?ms)^([A-Z][\w ]+): (.*?)(?=\n[A-Z][\w ]+: |\Z)", about))
    rows = re.search(r"(\d+) rows", facts.get("Statistics", ""))
    columns = tuple(
        RelationColumn(
            field.name,
            field.dataType.simpleString(),
            field.metadata.get("comment", ""),
            indexed=_quoted(field.name) in facts.get("Partition Columns", ""),
        )
        for field in fields
    )
    is_view = facts.get("Type", "").endswith("VIEW")
    size = int(rows[1]) if rows else None
    return Relation(path, columns, facts.get("Comment", ""), is_view, size, facts.get("View Text", ""))
