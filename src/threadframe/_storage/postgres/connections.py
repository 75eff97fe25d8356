"""Connections to a PostgreSQL server: a bounded pool, and one session that holds the advisory locks."""

from __future__ import annotations

import os
import re
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from threadframe._errors import SettingsError, StoreError
from threadframe._notices import storage

Connection = psycopg.Connection[Any]

POOL_SIZE = 6
_BUSY_SECONDS = 60
# The URL overrides these. They bound the wait for a server that has vanished without a word.
_DEFAULT_PARAMETERS = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
    "fallback_application_name": "threadframe",
}
# And these bound how long a client that has vanished or frozen keeps its locks.
_SESSION_SETTINGS = f"""
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SET idle_in_transaction_session_timeout = '{_BUSY_SECONDS}s'; SET lock_timeout = '{2 * _BUSY_SECONDS}s'
"""
_AFTER_CREDENTIALS = re.compile(r"\w+://(?:[^@/]*@)?([^?]*)")


_inherited: list[Connection | None] = []
"""A parent's connections. A child that used or closed one would do so for the parent too."""
_owners: weakref.WeakSet[ConnectionPool | LockSession] = weakref.WeakSet()


def _disown_after_fork() -> None:
    for owner in list(_owners):
        owner.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_after_fork)


class PostgresConnector:
    """Opens connections to the server that a URL names. Its messages never hold the URL or the password."""

    def __init__(self, url: str) -> None:
        url_parameters = None
        address = _AFTER_CREDENTIALS.match(url)
        # After a bare @ or / in a password, libpq would take the rest of it for the host, and quote it.
        if address and "@" not in address[1]:
            with suppress(psycopg.Error, ValueError):
                url_parameters = conninfo_to_dict(url)
        if url_parameters is None:
            raise SettingsError(
                "store is not a valid postgresql:// URL. Write postgresql://user:password@host/database, "
                "with any @, /, % or space in the password percent-encoded."
            )
        self._parameters: dict[str, Any] = {
            **_DEFAULT_PARAMETERS,
            **url_parameters,
            "client_encoding": "utf8",
        }

    def connect(self) -> Connection:
        """Opens a connection in autocommit mode, with our timeouts."""
        connection = psycopg.connect(autocommit=True, **self._parameters)
        try:
            connection.execute(_SESSION_SETTINGS)
        except BaseException:
            connection.close()
            raise
        return connection

    def describe_error(self, error: psycopg.Error) -> str:
        """Returns the error on one line, without the password or the details, which may quote a row."""
        text = error.diag.message_primary or str(error).partition("\n")[0]
        for secret in (self._parameters.get("password"), os.environ.get("PGPASSWORD")):
            if secret:
                text = text.replace(secret, "***")
        return " ".join(text.split())


class ConnectionPool:
    """A bounded pool that connects on demand, so that an outage is reported at once and with its cause.

    It also recovers as soon as the server does. psycopg_pool reconnects in the background instead: its
    callers wait out a timeout and learn no cause.
    """

    def __init__(self, connector: PostgresConnector) -> None:
        self._connector = connector
        self._slots = threading.BoundedSemaphore(POOL_SIZE)
        self._mutex = threading.Lock()
        self._idle: list[Connection] = []
        self._closed = False
        _owners.add(self)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Lends a connection for the block. After an error it is closed, and not reused."""
        if not self._slots.acquire(timeout=_BUSY_SECONDS):
            raise StoreError(storage.POSTGRES_BUSY(seconds=str(_BUSY_SECONDS)))
        connection = None
        try:
            connection = self._take_connection()
            yield connection
            with self._mutex:
                if not self._closed:
                    self._idle.append(connection)
                    connection = None
        finally:
            # After an error or Ctrl-C, a connection may be anywhere in a transaction.
            if connection:
                connection.close()
            self._slots.release()

    def close(self) -> None:
        """Closes the idle connections. The pool still serves afterwards, but keeps nothing open."""
        with self._mutex:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def disown(self) -> None:
        """Starts afresh in a forked child, and leaves the parent's connections open."""
        _inherited.extend(self._idle)
        self._slots = threading.BoundedSemaphore(POOL_SIZE)
        self._mutex = threading.Lock()
        self._idle = []

    def _take_connection(self) -> Connection:
        """Returns an idle connection that still works, or a new one."""
        while True:
            with self._mutex:
                connection = self._idle.pop() if self._idle else None
            if connection is None:
                return self._connector.connect()
            try:
                connection.execute("")
            except psycopg.Error:
                connection.close()
            else:
                return connection


class LockSession:
    """Holds all of a process's advisory locks, so that neither turns nor waiters need a connection each.

    A session is granted a lock that it has already, so its callers must exclude each other first.
    """

    def __init__(self, connector: PostgresConnector) -> None:
        self._connector = connector
        self._mutex = threading.Lock()
        self._connection: Connection | None = None
        _owners.add(self)

    def try_lock(self, key: int) -> bool:
        """Takes an advisory lock if it is free, and returns whether it did."""
        statement = "SELECT pg_try_advisory_lock(%s::bigint)"
        with self._mutex:
            if self._connection:
                try:
                    return self._connection.execute(statement, (key,)).fetchone() == (True,)
                except psycopg.Error:
                    self._disconnect()
            self._connection = self._connector.connect()
            return self._connection.execute(statement, (key,)).fetchone() == (True,)

    def unlock(self, key: int) -> None:
        """Releases an advisory lock. It is harmless if the lock is not held."""
        with self._mutex:
            try:
                if self._connection:
                    self._connection.execute("SELECT pg_advisory_unlock(%s::bigint)", (key,))
            except psycopg.Error:
                self._disconnect()

    def close(self) -> None:
        """Ends the session, which releases all its locks."""
        with self._mutex:
            self._disconnect()

    def disown(self) -> None:
        """Starts afresh in a forked child, and leaves the parent's session open."""
        _inherited.append(self._connection)
        self._mutex = threading.Lock()
        self._connection = None

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
