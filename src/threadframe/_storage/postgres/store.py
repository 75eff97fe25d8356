"""The backend for more than one machine: PostgreSQL, with an advisory lock for each thread."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.sql import SQL, Identifier

from threadframe._errors import StoreError
from threadframe._notices import storage
from threadframe._storage.backend import LockQueues, LockWait, Transaction
from threadframe._storage.migrations import MIGRATION_STEPS, ColumnTypes, migrate, stored_version
from threadframe._storage.postgres.connections import (
    Connection,
    ConnectionPool,
    LockSession,
    PostgresConnector,
)

if TYPE_CHECKING:
    from threadframe._storage.postgres.saver import PooledSaver

_TYPES = ColumnTypes(
    serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    blob="BYTEA",
    clustered="",
    if_missing="IF NOT EXISTS",
)
_OPEN_SECONDS = 120
_SAVER_TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
_OWN_SCHEMA = (
    "Give threadframe a database of its own, or a schema: add ?options=-csearch_path%3DNAME to the URL."
)


class _PostgresTransaction:
    """A `Transaction` on a psycopg connection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def run(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        # In text form, a variable would double in size on its way.
        cursor = self._connection.execute(statement.replace("?", "%s"), parameters, binary=True)
        return cursor.fetchall() if cursor.description else []

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        if rows := list(rows):
            self._connection.cursor().executemany(statement.replace("?", "%s"), rows)


class PostgresDatabase:
    """The `StoreBackend` on PostgreSQL. Opening it creates or migrates the tables."""

    def __init__(self, url: str) -> None:
        self._connector = PostgresConnector(url)
        self._pool = ConnectionPool(self._connector)
        self._session = LockSession(self._connector)
        self._queues = LockQueues()
        self._write_lock = threading.Lock()
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._schema = self._usable_schema()
            with self.translate_errors(), self.lock("open", LockWait(_OPEN_SECONDS)):
                migrated = self._migrate_if_needed()
            if migrated:
                _ = self.saver  # Its tables too are made now, since a later role may not have the right.
            on_failure.pop_all()

    @cached_property
    def saver(self) -> PooledSaver:
        from threadframe._storage.postgres.saver import PooledSaver

        saver = PooledSaver(self._pool)
        # Waiters poll. One that blocked in a query would deadlock with the saver's
        # CREATE INDEX CONCURRENTLY, which waits for every query that began before it.
        with self.translate_errors(), self.lock("open", LockWait(_OPEN_SECONDS)):
            with self.read() as sql:
                has_tables = "checkpoint_migrations" in _table_names(sql)
                steps = sql.run("SELECT count(*) FROM checkpoint_migrations")[0][0] if has_tables else 0
            if steps < len(saver.MIGRATIONS):
                saver.setup()
        return saver

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as sql:
            yield sql

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        # One writer at a time, as in SQLite: what a transaction has checked then stays true until it
        # commits, so that a background note cannot land on a turn that is being undone or erased.
        with self._write_lock, self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED") as sql:
            sql.run("SELECT 1 FROM pg_advisory_xact_lock(?::bigint)", self._lock_key("write"))
            yield sql

    write_on_full_disk = write

    @contextmanager
    def lock(self, name: str, wait: LockWait, *, discard: bool = False) -> Iterator[None]:
        key = self._lock_key(name)
        with self._queues.hold_front(name, wait):
            try:
                with self.translate_errors():
                    wait.until(lambda: self._session.try_lock(key))
                yield
            finally:
                self._session.unlock(key)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            if isinstance(error, psycopg.errors.DiskFull):
                next_step = storage.FREE_SERVER_SPACE()
            elif isinstance(error, psycopg.OperationalError):
                next_step = storage.CHECK_SERVER()
            else:
                next_step = storage.CHECK_RIGHTS()
            detail = self._connector.describe_error(error)
            cause = storage.POSTGRES_UNUSABLE(detail=detail, next_step=next_step)
            # Not chained: the driver's error holds the connection, and with it the password.
            raise StoreError(storage.TURNS_KEPT.around(cause)) from None

    def checkpoint_tables(self, sql: Transaction) -> list[str]:
        return sorted(_table_names(sql).intersection(_SAVER_TABLES))

    def prune(self, checkpoint_id: str) -> None:
        with self.translate_errors():
            self.saver.prune([checkpoint_id])

    def scrub(self) -> None:
        """Frees the deleted rows' space for reuse. Their bytes stay until the server writes over them."""
        with self.translate_errors(), self._pool.connection() as connection:
            tables = _table_names(_PostgresTransaction(connection))
            ours = [table for table in tables if table in _SAVER_TABLES or table.startswith("tf_")]
            names = SQL(", ").join(map(Identifier, ours))
            if ours:
                connection.execute(SQL("VACUUM (SKIP_LOCKED) {}").format(names))

    def close(self) -> None:
        self._session.close()
        self._pool.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        # On an error the pool closes the connection, which rolls the transaction back.
        with self.translate_errors(), self._pool.connection() as connection:
            connection.execute(begin)
            yield _PostgresTransaction(connection)
            connection.execute("COMMIT")

    def _lock_key(self, name: str) -> int:
        """Hashes a lock's name with the schema: locks span a database, and each schema may hold a store."""
        digest = hashlib.sha256(f"threadframe {self._schema} {name}".encode()).digest()
        return int.from_bytes(digest[:8], signed=True)

    def _usable_schema(self) -> str:
        with self.read() as sql:
            schema, encoding = sql.run("SELECT current_schema(), current_setting('server_encoding')")[0]
        if schema is None:
            raise StoreError("The store's search_path names no schema that exists. Create the schema first.")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(
                f"The database's encoding, {encoding}, cannot hold all text. Use a UTF8 database."
            )
        return str(schema)

    def _migrate_if_needed(self) -> bool:
        """Runs any missing migrations, and returns whether there were any.

        A store that is current needs no right to create tables, and one that is refused is not touched.
        """
        with self.read() as sql:
            tables = _table_names(sql)
            version = stored_version(sql) if "tf_migrations" in tables else 0
        if not version and tables & set(_SAVER_TABLES):
            # Sharing them would mix the two programs' threads, and erasure would take the other's too.
            raise StoreError(f"This database holds another program's checkpoints. {_OWN_SCHEMA}")
        if version == len(MIGRATION_STEPS):
            return False
        with self.write() as sql:
            migrate(sql, _TYPES)
        return True


def _table_names(sql: Transaction) -> set[str]:
    return {
        name for (name,) in sql.run("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    }
