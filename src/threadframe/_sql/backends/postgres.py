"""PostgreSQL, through psycopg."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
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
from threadframe._sql.backends import arrow_columns, postgres_catalog
from threadframe._sql.backends.pooled_server import (
    CONNECT_SECONDS,
    PooledServer,
    ServerSession,
    privileged_account_notice,
)
from threadframe._sql.engine import QueryError, QueryLimits, QueryRejected, QueryStopped, ServerSchema
from threadframe._timezone import local_zone

# The URL overrides these. They bound the wait for a server that has vanished without a word.
_DEFAULTS = {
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
# libpq holds this many before any is measured.
_CHUNK_ROWS = 32
_READERS: dict[str, arrow_columns.ColumnParser] = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), arrow_columns.integers),
    **dict.fromkeys(("float4", "float8"), arrow_columns.floats),
    **dict.fromkeys(("time", "interval"), arrow_columns.durations),
    "bool": lambda values: pc.equal(values, b"t"),
    "bytea": arrow_columns.per_value_parser(lambda value: bytes.fromhex(value[2:].decode()), pa.binary()),
    "date": arrow_columns.dates,
    "timestamp": arrow_columns.timestamps,
}


class Postgres(PooledServer):
    title = "PostgreSQL"
    dialect = "postgres"
    password_variable = "PGPASSWORD"
    password_step = "Check the user, and put the right password in the URL, PGPASSWORD or ~/.pgpass."

    def _connect(self) -> ServerSession:
        try:
            given = conninfo_to_dict(self._address.url(with_secrets=True))
        except (psycopg.Error, ValueError) as error:
            raise self._unreachable(str(error), "Write postgresql://user:password@host/database.") from None
        if self._address.password:
            given["password"] = self._address.password
        return _Session(self._address, {**_DEFAULTS, **given, "client_encoding": "utf8"})

    def _explain(self, error: BaseException) -> QueryError | None:
        if not isinstance(error, psycopg.Error):
            return None
        said, state = error.diag, error.sqlstate or "08"
        if state == "57014":
            return QueryStopped(f"The server stopped the query: {said.message_primary}.")
        if not state.startswith(("08", "57P")) or state == "08P01":
            return QueryRejected(". ".join(filter(None, (said.message_primary, said.message_hint))))
        # An error in connecting has no code.
        reason = re.sub(r".*(failed|FATAL): +", "", str(error).partition("\n")[0])
        if "password" in reason:
            return self._refused(reason.removeprefix("fe_sendauth: "))
        if reason.startswith("database "):
            return self._no_database(reason)
        return self._unreachable(reason)


class _Session(ServerSession):
    def __init__(self, address: DatabaseAddress, parameters: dict[str, Any]) -> None:
        self._address = address
        self._on_path_only = "search_path" in parameters.get("options", "").lower()
        self._url_has_a_zone = "timezone" in parameters.get("options", "").lower()
        self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **parameters)

    def begin(self, seconds: float) -> None:
        zone = "" if self._url_has_a_zone else f"; SET LOCAL TimeZone = {quote(local_zone().key)}"
        self._connection.execute(_BEGIN.format(int(seconds * 1000)) + zone)

    def describe(self) -> ServerSchema:
        # Compiling would take longer than these queries do.
        self._connection.execute("SET LOCAL jit = off")
        relations = postgres_catalog.read_relations(self._records, on_path_only=self._on_path_only)
        is_superuser = self._connection.info.parameter_status("is_superuser") == "on"
        return ServerSchema(
            relations, (privileged_account_notice(self._address, "is a superuser"),) * is_superuser
        )

    def fetch(self, query: str, bounds: QueryLimits) -> pa.Table:
        results = self._results(query)
        first = next(results)
        fields = [((first.fname(i) or b"").decode(), self._reader(first, i)) for i in range(first.nfields)]

        def rows() -> Iterator[arrow_columns.RawRow]:
            result: PGresult | None = first
            while result is not None:
                value, places = result.get_value, range(len(fields))
                for row in range(result.ntuples):
                    yield [value(row, place) for place in places]
                result = next(results, None)

        return arrow_columns.rows_to_arrow(fields, rows(), bounds)

    def rollback(self) -> None:
        self._connection.execute("ROLLBACK")

    def cancel(self) -> None:
        self._connection.cancel_safe(timeout=CONNECT_SECONDS)

    def close(self) -> None:
        self._connection.close()

    def _results(self, query: str) -> Iterator[PGresult]:
        """As `Cursor.stream` does it, but that forgets an empty result's columns, and drains what is left.

        This protocol takes one statement only, and unlike a server's cursor it keeps parallel plans.
        """
        link = self._connection.pgconn
        link.send_query_params(query.encode(), None)
        if psycopg.capabilities.has_stream_chunked():
            link.set_chunked_rows_mode(_CHUNK_ROWS)
        else:
            link.set_single_row_mode()
        self._connection.wait(send(link))
        while (result := self._connection.wait(fetch(link))) is not None:
            if result.status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
            yield result

    def _records(self, query: str) -> list[dict[str, Any]]:
        results = self._results(f"SELECT row_to_json(found) FROM ({query}) found")
        return [json.loads(r.get_value(row, 0) or b"") for r in results for row in range(r.ntuples)]

    def _reader(self, result: PGresult, place: int) -> arrow_columns.ColumnParser:
        oid, name = result.ftype(place), ""
        with suppress(KeyError):
            # An array's number finds its element's type.
            name = kind.name if (kind := psycopg.postgres.types[oid]).oid == oid else ""
        if name == "numeric":
            return arrow_columns.decimals(declared=result.fmod(place) >= 0)
        if name == "timestamptz":
            return arrow_columns.zoned_timestamps(self._connection.info.parameter_status("TimeZone") or "UTC")
        return _READERS.get(name, arrow_columns.text)
