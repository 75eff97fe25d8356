"""The MySQL and MariaDB backend, which connects through PyMySQL."""

from __future__ import annotations

import configparser
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.compute as pc
import pymysql
from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.optionfile import Parser

from threadframe._dialects import MYSQL
from threadframe._errors import SettingsError
from threadframe._locations import DatabaseAddress
from threadframe._notices import queries
from threadframe._sql.backends import arrow_columns, mysql_catalog
from threadframe._sql.backends.pooled_server import (
    CONNECT_SECONDS,
    PooledServer,
    ServerSession,
)
from threadframe._sql.engine import QueryError, QueryLimits, QueryRejected, QueryStopped, ServerSchema
from threadframe._timezone import local_zone

_SSL_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
_SSL_SWITCHES = {
    "ssl_disabled": "disabled",
    "ssl_verify_cert": "verify_ca",
    "ssl_verify_identity": "verify_identity",
}
# The charset is always utf8mb4, but many URLs name one.
_OPTIONS = (
    "unix_socket",
    "ssl_mode",
    "ssl_ca",
    "ssl_cert",
    "ssl_key",
    "ssl_key_password",
    *_SSL_SWITCHES,
    "charset",
)
# Other modes change how the text is read. The limits would cut a result, or round a quotient, silently.
_SESSION_SETTINGS = """
    SET SESSION sql_mode = IF(FIND_IN_SET('ONLY_FULL_GROUP_BY', @@sql_mode), 'ONLY_FULL_GROUP_BY', ''),
    sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824, div_precision_increment = 16
"""
_PRIVILEGED_GRANT = re.compile(r"GRANT .*\b(ALL PRIVILEGES|FILE|SUPER)\b.* ON \*\.\* ")
_BINARY_CHARSET = 63

_WRONG_PASSWORD = (1045, 1698)
_WRONG_DATABASE = (1044, 1049)
_INTERRUPTED = (1317, 1969, 3024)
_DISCONNECTED = (1053, 1927, 4031)
_CLIENT_ERRORS = range(2000, 3000)


def _zero_dates_as_null(parse: arrow_columns.ColumnParser) -> arrow_columns.ColumnParser:
    """Wraps a parser so that the zero date, which stands for no date, becomes NULL."""
    return lambda values: parse(pc.if_else(pc.starts_with(values, "0000-00-00"), None, values))


_PARSERS: dict[int, arrow_columns.ColumnParser] = {
    **dict.fromkeys(
        (FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG),
        arrow_columns.integers,
    ),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), arrow_columns.floats),
    **dict.fromkeys(
        (FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), _zero_dates_as_null(arrow_columns.timestamps)
    ),
    **dict.fromkeys((FIELD_TYPE.JSON, FIELD_TYPE.NULL), arrow_columns.text),
    FIELD_TYPE.DATE: _zero_dates_as_null(arrow_columns.dates),
    FIELD_TYPE.TIME: arrow_columns.durations,
    FIELD_TYPE.YEAR: arrow_columns.integers,
}


class MySql(PooledServer):
    """A MySQL or MariaDB server."""

    def _connect(self) -> ServerSession:
        try:
            parameters = _connection_parameters(self._address)
        except SettingsError as error:
            raise self._unreachable(error.notice, queries.CHECK_URL()) from None
        except (ValueError, OSError) as error:
            raise self._unreachable(str(error), queries.CHECK_URL()) from None
        try:
            session = _Session(self._address, parameters)
        except (pymysql.Error, OSError, RuntimeError) as error:
            code, message = _code_and_message(error)
            if code in _WRONG_PASSWORD:
                raise self._wrong_password(message) from None
            if code in _WRONG_DATABASE:
                raise self._unknown_database(message) from None
            raise self._unreachable(message) from None
        self.title = "MariaDB" if session.is_mariadb else MYSQL.title
        self.has_named_time_zones = session.has_named_time_zones
        return session

    def _translate_error(self, error: BaseException) -> QueryError | None:
        if not isinstance(error, pymysql.Error):
            return None
        code, message = _code_and_message(error)
        if code in _INTERRUPTED:
            return QueryStopped(f"The server stopped the query: {message}.")
        if not code or code in _CLIENT_ERRORS or code in _DISCONNECTED:
            return self._unreachable(message or queries.CONNECTION_LOST())
        return QueryRejected(re.sub("; check the manual .*? to use", "", message))


def _code_and_message(error: BaseException) -> tuple[int, str]:
    match error.args:
        case int(code), str(message):
            return code, message
    return 0, str(error)


def _connection_parameters(address: DatabaseAddress) -> dict[str, Any]:
    """Turns an address into PyMySQL's arguments. Raises SettingsError for an option that is wrong."""
    options = {
        unquote(name).lower().replace("-", "_").replace("sslmode", "ssl_mode"): unquote(value)
        for name, value in (*address.options, *address.secret_options)
    }
    for name in options:
        if name not in _OPTIONS:
            raise SettingsError(queries.UNKNOWN_OPTION(option=name, choices=_OPTIONS))
    location = urlsplit(f"//{address.location}")
    saved = _read_saved_login()
    password = address.password or os.environ.get(MYSQL.password_variable) or saved.get("password", "")
    return {
        "host": location.hostname,
        "port": location.port,
        "database": unquote(location.path.strip("/")) or None,
        "user": unquote(address.user) or saved.get("user"),
        # The driver would encode text as Latin-1.
        "password": password.encode(),
        "unix_socket": options.get("unix_socket"),
        **_tls_parameters(options),
    }


def _read_saved_login() -> dict[str, str]:
    """Reads the client's settings from the user's option file.

    If the driver read the file, it would also take its socket and database, and so go elsewhere than the URL
    says.
    """
    saved = Parser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        saved.read(Path(MYSQL.password_file).expanduser(), encoding="utf-8")
    return {
        name: saved.get(group, name)
        for group in ("client", "mysql")
        if saved.has_section(group)
        for name, value in saved.items(group)
        if value
    }


def _ssl_mode(options: dict[str, str]) -> str:
    """Returns the mode that `ssl_mode` names, or else the one that the other options imply."""
    if "ssl_ca" in options:
        mode = "verify_ca"
    elif "ssl_cert" in options:
        mode = "required"
    else:
        mode = "preferred"
    for name, implied_mode in _SSL_SWITCHES.items():
        value = options.get(name, "false").lower()
        if value in ("true", "1"):
            mode = implied_mode
        elif value not in ("false", "0"):
            raise SettingsError(queries.OPTION_NOT_BOOLEAN(option=name))
    mode = options.get("ssl_mode", mode).lower().replace("-", "_")
    if mode not in _SSL_MODES:
        raise SettingsError(queries.OPTION_NOT_A_CHOICE(option="ssl_mode", choices=_SSL_MODES))
    return mode


def _tls_parameters(options: dict[str, str]) -> dict[str, Any]:
    mode = _ssl_mode(options)
    if mode in ("disabled", "preferred"):
        return {"ssl_disabled": mode == "disabled"}
    try:
        context = ssl.create_default_context(cafile=options.get("ssl_ca"))
        if "ssl_cert" in options:
            context.load_cert_chain(
                options["ssl_cert"], options.get("ssl_key"), options.get("ssl_key_password", "")
            )
    except OSError as error:
        raise SettingsError(queries.CERTIFICATE_NOT_LOADED(cause=str(error.strerror))) from None
    # The certificates that MySQL makes for itself fail the strict rules.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = mode == "verify_identity"
    context.verify_mode = ssl.CERT_NONE if mode == "required" else ssl.CERT_REQUIRED
    return {"ssl": context}


class _Session(ServerSession):
    """One connection to MySQL or MariaDB."""

    def __init__(self, address: DatabaseAddress, parameters: dict[str, Any]) -> None:
        self._address = address
        self._parameters = parameters
        self._connection = self._open()
        self._cursor = self._connection.cursor(pymysql.cursors.SSCursor)
        self.is_mariadb = "MariaDB" in self._connection.get_server_info()
        # A calendar of three years would be over the default of either.
        recursion_limit = "max_recursive_iterations" if self.is_mariadb else "cte_max_recursion_depth"
        self._connection.query(f"{_SESSION_SETTINGS}, {recursion_limit} = 4294967295")
        # Most servers were never given the tables of named zones.
        [[converted]] = self._fetch_texts(f"SELECT CONVERT_TZ('2000-01-01', '+00:00', '{local_zone().key}')")
        self.has_named_time_zones = bool(converted)
        # A read-only transaction alone would let CREATE TABLE through.
        self._connection.query("SET SESSION TRANSACTION READ ONLY")

    def begin(self, seconds: float) -> None:
        self._connection._read_timeout = seconds + CONNECT_SECONDS
        limit = (
            f"max_statement_time = {seconds:f}"
            if self.is_mariadb
            else f"max_execution_time = {seconds * 1000:.0f}"
        )
        zone = local_zone().key if self.has_named_time_zones else datetime.now(local_zone()).isoformat()[-6:]
        self._connection.query(f"SET SESSION {limit}, time_zone = '{zone}'")
        self._connection.query("START TRANSACTION READ ONLY")

    def describe(self) -> ServerSchema:
        relations = mysql_catalog.read_relations(
            self._fetch_texts, everywhere=not self._parameters["database"]
        )
        if any(_PRIVILEGED_GRANT.match(grant) for (grant,) in self._fetch_texts("SHOW GRANTS")):
            return ServerSchema(relations, (queries.FILE_OR_SUPER_ACCOUNT(source=self._address.name),))
        return ServerSchema(relations)

    def fetch(self, query: str, limits: QueryLimits) -> pa.Table:
        self._cursor.execute(query)
        if not self._cursor.description:
            raise QueryRejected("Only a query that gives rows can run.")
        fields = [(field.name, _column_parser(field)) for field in self._cursor._result.fields]
        return arrow_columns.rows_to_arrow(fields, self._cursor.fetchall_unbuffered(), limits)

    def rollback(self) -> None:
        self._connection.rollback()

    def cancel(self) -> None:
        with self._open() as other:
            other.query(f"KILL QUERY {self._connection.thread_id()}")

    def close(self) -> None:
        if self._connection._result:
            # Or else the driver would read all the remaining rows.
            self._connection._result.unbuffered_active = False
        self._connection.close()

    def _open(self) -> Any:
        return pymysql.connect(
            **self._parameters,
            charset="utf8mb4",
            conv={},
            use_unicode=False,
            autocommit=True,
            local_infile=False,
            program_name="threadframe",
            connect_timeout=CONNECT_SECONDS,
            read_timeout=CONNECT_SECONDS,
        )

    def _fetch_texts(self, query: str) -> Iterator[list[str]]:
        self._cursor.execute(query)
        return ([(value or b"").decode(errors="replace") for value in row] for row in self._cursor.fetchall())


def _column_parser(field: Any) -> arrow_columns.ColumnParser:
    if field.type_code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        is_stored = field.db or (field.org_table and not field.flags & FLAG.BINARY)
        return arrow_columns.decimals(declared=bool(is_stored), scale=field.scale)
    if field.type_code == FIELD_TYPE.BIT:
        return arrow_columns.per_value_parser(lambda value: _parse_bits(field, value), pa.int64())
    return _PARSERS.get(
        field.type_code, arrow_columns.binary if field.charsetnr == _BINARY_CHARSET else arrow_columns.text
    )


def _parse_bits(field: Any, value: bytes) -> int:
    """Reads a BIT as a number. A stored one comes as bytes, and a computed one as bytes or digits."""
    number = int.from_bytes(value)
    if field.org_table or not value.isdigit():
        return number
    if len(value) == (field.length + 7) // 8 and number.bit_length() <= field.length:
        raise QueryRejected(
            f"The BIT column {field.name} can be read in two ways. Add + 0 to make it a number."
        )
    return int(value)
