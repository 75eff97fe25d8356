"""The PostgreSQL backend, which connects through psycopg."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.conninfo import conninfo_to_dict
from psycopg.generators import fetch, send
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.sql import quote

from threadframe._locations import DatabaseAddress
from threadframe._notices import queries
from threadframe._sql.backends import arrow_columns, postgres_catalog
from threadframe._sql.backends.pooled_server import (
    CONNECT_SECONDS,
    PooledServer,
    ServerSession,
)
from threadframe._sql.engine import QueryError, QueryLimits, QueryRejected, QueryStopped, ServerSchema
from threadframe._timezone import local_zone

# The URL overrides these. They bound the wait for a server that has vanished without a word.
_DEFAULT_PARAMETERS = {
    "connect_timeout": CONNECT_SECONDS,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    "fallback_application_name": "threadframe",
}
# Nothing is set for the session: behind a pooler such as PgBouncer, other programs would inherit it.
_BEGIN = """
    BEGIN READ ONLY; SET LOCAL statement_timeout = {0}; SET LOCAL idle_in_transaction_session_timeout = {0};
    SET LOCAL standard_conforming_strings = on; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex
"""
# SQLSTATE codes, or the beginnings of them.
_CONNECTION_EXCEPTION = "08"
_PROTOCOL_VIOLATION = "08P01"
_QUERY_CANCELED = "57014"
_SERVER_SHUTDOWN = "57P"
# libpq holds this many rows before any is measured.
_CHUNK_ROWS = 32
_PARSERS: dict[str, arrow_columns.ColumnParser] = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), arrow_columns.integers),
    **dict.fromkeys(("float4", "float8"), arrow_columns.floats),
    **dict.fromkeys(("time", "interval"), arrow_columns.durations),
    "bool": lambda values: pc.equal(values, b"t"),
    "bytea": arrow_columns.per_value_parser(lambda value: bytes.fromhex(value[2:].decode()), pa.binary()),
    "date": arrow_columns.dates,
    "timestamp": arrow_columns.timestamps,
}


class Postgres(PooledServer):
    """A PostgreSQL server."""

    def _connect(self) -> ServerSession:
        try:
            parameters = conninfo_to_dict(self._address.url(with_secrets=True))
        except (psycopg.Error, ValueError) as error:
            step = queries.WRITE_URL_WITH_PASSWORD(scheme=self._address.scheme)
            raise self._unreachable(str(error), step) from None
        if self._address.password:
            parameters["password"] = self._address.password
        return _Session(self._address, {**_DEFAULT_PARAMETERS, **parameters, "client_encoding": "utf8"})

    def _translate_error(self, error: BaseException) -> QueryError | None:
        if not isinstance(error, psycopg.Error):
            return None
        diagnostic = error.diag
        # An error in connecting has no code.
        state = error.sqlstate or _CONNECTION_EXCEPTION
        if state == _QUERY_CANCELED:
            return QueryStopped(f"The server stopped the query: {diagnostic.message_primary}.")
        if not state.startswith((_CONNECTION_EXCEPTION, _SERVER_SHUTDOWN)) or state == _PROTOCOL_VIOLATION:
            return QueryRejected(
                ". ".join(filter(None, (diagnostic.message_primary, diagnostic.message_hint)))
            )
        reason = re.sub(r".*(failed|FATAL): +", "", str(error).partition("\n")[0])
        if "password" in reason:
            return self._wrong_password(reason.removeprefix("fe_sendauth: "))
        if reason.startswith("database "):
            return self._unknown_database(reason)
        return self._unreachable(reason)


class _Session(ServerSession):
    """One connection to PostgreSQL."""

    def __init__(self, address: DatabaseAddress, parameters: dict[str, Any]) -> None:
        self._address = address
        self._on_path_only = "search_path" in parameters.get("options", "").lower()
        self._url_sets_time_zone = "timezone" in parameters.get("options", "").lower()
        self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **parameters)

    def begin(self, seconds: float) -> None:
        zone = "" if self._url_sets_time_zone else f"; SET LOCAL TimeZone = {quote(local_zone().key)}"
        self._connection.execute(_BEGIN.format(int(seconds * 1000)) + zone)

    def describe(self) -> ServerSchema:
        # Compiling would take longer than these queries do.
        self._connection.execute("SET LOCAL jit = off")
        relations = postgres_catalog.read_relations(self._fetch_records, on_path_only=self._on_path_only)
        if self._connection.info.parameter_status("is_superuser") == "on":
            return ServerSchema(relations, (queries.SUPERUSER_ACCOUNT(source=self._address.name),))
        return ServerSchema(relations)

    def fetch(self, query: str, limits: QueryLimits) -> pa.Table:
        results = self._stream_results(query)
        first = next(results)
        positions = range(first.nfields)
        fields = [((first.fname(i) or b"").decode(), self._column_parser(first, i)) for i in positions]

        def rows() -> Iterator[arrow_columns.RawRow]:
            for result in chain([first], results):
                get_value = result.get_value
                for row in range(result.ntuples):
                    yield [get_value(row, position) for position in positions]

        return arrow_columns.rows_to_arrow(fields, rows(), limits)

    def rollback(self) -> None:
        self._connection.execute("ROLLBACK")

    def cancel(self) -> None:
        self._connection.cancel_safe(timeout=CONNECT_SECONDS)

    def close(self) -> None:
        self._connection.close()

    def _stream_results(self, query: str) -> Iterator[PGresult]:
        """Sends a query and yields its rows in chunks, as they arrive.

        `Cursor.stream` does the same, but forgets an empty result's columns and drains what is left. This
        protocol takes one statement only, and unlike a server's cursor it keeps parallel plans.
        """
        connection = self._connection.pgconn
        connection.send_query_params(query.encode(), None)
        if psycopg.capabilities.has_stream_chunked():
            connection.set_chunked_rows_mode(_CHUNK_ROWS)
        else:
            connection.set_single_row_mode()
        self._connection.wait(send(connection))
        while (result := self._connection.wait(fetch(connection))) is not None:
            if result.status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
            yield result

    def _fetch_records(self, query: str) -> list[dict[str, Any]]:
        results = self._stream_results(f"SELECT row_to_json(found) FROM ({query}) found")
        return [json.loads(r.get_value(row, 0) or b"") for r in results for row in range(r.ntuples)]

    def _column_parser(self, result: PGresult, position: int) -> arrow_columns.ColumnParser:
        oid = result.ftype(position)
        type_info = psycopg.postgres.types.get(oid)
        # An array's oid finds its element's type.
        name = type_info.name if type_info and type_info.oid == oid else ""
        if name == "numeric":
            return arrow_columns.decimals(declared=result.fmod(position) >= 0)
        if name == "timestamptz":
            return arrow_columns.zoned_timestamps(self._connection.info.parameter_status("TimeZone") or "UTC")
        return _PARSERS.get(name, arrow_columns.text)
