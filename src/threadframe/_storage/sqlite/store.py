"""The default backend: one SQLite file in the home folder, and a lock file for each thread.

SQLite's write-ahead log needs shared memory, so the store cannot be on a network share. Durability after a
power loss rests on `synchronous=FULL`, which flushes the log to the disk at each commit.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from threadframe._errors import DiskFull, StoreError
from threadframe._locations import is_network_path, sqlite_uri
from threadframe._notices import storage
from threadframe._notices.notice import Notice
from threadframe._storage.backend import LockQueues, LockWait, Transaction
from threadframe._storage.migrations import ColumnTypes, migrate, stored_version
from threadframe._storage.sqlite.connection import ForkSafeConnection
from threadframe._storage.sqlite.disk_reserve import RESERVE_BYTES, DiskReserve

if TYPE_CHECKING:
    from langgraph.checkpoint.sqlite import SqliteSaver

FILE_NAME = "threadframe.sqlite"
_TYPES = ColumnTypes(serial="INTEGER PRIMARY KEY AUTOINCREMENT", blob="BLOB", clustered="WITHOUT ROWID")
_BUSY_SECONDS = 60
_PAGE_BYTES = 4096
_LOG_BYTES = 4 * 2**20
_SCRUB_WAIT_SECONDS = 10
# Checking reads every page. In a larger file, damage is reported when a query meets it.
_MAX_CHECKED_BYTES = 256 * 2**20


class _SqliteTransaction:
    """A `Transaction` on a SQLite connection."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        return self._connection.execute(statement, parameters).fetchall()

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(statement, rows)


class SqliteDatabase:
    """The `StoreBackend` on SQLite. Opening it creates or migrates the file."""

    def __init__(self, home: Path) -> None:
        if is_network_path(home):
            raise StoreError(storage.HOME_ON_NETWORK(path=str(home)))
        self._path = home / FILE_NAME
        self._locks = home / "locks"
        self._handle = ForkSafeConnection(partial(self._connect, synchronous="FULL"))
        # A checkpoint is a copy of the journal, so it need not wait for the disk.
        self._saver_handle = ForkSafeConnection(partial(self._connect, synchronous="NORMAL"))
        self._mutex = self._handle.lock
        self._disk = DiskReserve(self._path, self._handle)
        self._queues = LockQueues()
        self._closed = False
        self._saver: SqliteSaver | None = None
        try:
            self._open()
        except DiskFull:
            self._disk.release()  # Or nobody could get in to erase.
            self._open()
        self._disk.reserve()

    @property
    def saver(self) -> SqliteSaver:
        with self.translate_errors(), self._saver_handle.lock:
            if self._saver is None:
                from threadframe._storage.sqlite.saver import ForkSafeSaver

                self._saver = ForkSafeSaver(self._saver_handle)
            return self._saver

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.translate_errors(), self._mutex:
            if self._closed:
                with closing(self._connect_read_only()) as connection:
                    yield _SqliteTransaction(connection)
            else:
                with self._transaction("BEGIN") as sql:
                    yield sql

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.translate_errors(), self._mutex:
            if self._disk.is_low():
                self._disk.shorten_log()
            with self._transaction("BEGIN IMMEDIATE") as sql:
                growth_before = self._disk.pending_growth_bytes()
                yield sql
                growth = self._disk.pending_growth_bytes()
                if growth > growth_before and not self._disk.has_free(2 * growth):
                    raise self._disk_full_error(storage.DISK_NEARLY_FULL())
            if growth > RESERVE_BYTES / 2:
                self._disk.shorten_log("PASSIVE")

    @contextmanager
    def write_on_full_disk(self) -> Iterator[Transaction]:
        # Zeroing a page would copy it to the log. Instead, the file is cut short by as many pages.
        with self.translate_errors(), self._mutex, self._disk.use_reserve():
            self._connection.execute("PRAGMA secure_delete=FAST")
            try:
                with self._transaction("BEGIN IMMEDIATE") as sql:
                    yield sql
                self._disk.release_free_pages()
            finally:
                self._connection.execute("PRAGMA secure_delete=ON")

    @contextmanager
    def lock(self, name: str, wait: LockWait, *, discard: bool = False) -> Iterator[None]:
        with self._queues.hold_front(name, wait), self._file_lock(self._locks / name, wait, discard):
            yield

    @contextmanager
    def _file_lock(self, path: Path, wait: LockWait, discard: bool) -> Iterator[None]:
        lock = FileLock(path, mode=0o600, thread_local=False)

        def acquired() -> bool:
            with suppress(Timeout):
                lock.acquire(blocking=False)
            return bool(lock.is_locked)

        try:
            try:
                self._locks.mkdir(mode=0o700, exist_ok=True)
                wait.until(acquired)
            except OSError as error:
                raise StoreError(
                    storage.LOCKS_UNWRITABLE(path=str(self._locks), detail=str(error.strerror))
                ) from error
            yield
            if discard:
                # filelock notices when the file that it has just locked was unlinked, and tries again.
                with suppress(OSError):
                    path.unlink()
        finally:
            lock.release(force=True)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise self._damaged_error(str(error)) from error
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise self._disk_full_error(str(error)) from error
            if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                next_step = storage.CLOSE_OTHER_PROGRAM()
            else:
                next_step = storage.CHECK_FILE()
            raise StoreError(self._unusable_notice(str(error), next_step)) from error

    def checkpoint_tables(self, sql: Transaction) -> list[str]:
        rows = sql.run("SELECT name FROM sqlite_master WHERE name IN ('checkpoints', 'writes')")
        return [name for (name,) in rows]

    def prune(self, checkpoint_id: str) -> None:
        newest = "(SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = ?1)"
        with self.translate_errors(), self.saver.cursor() as cursor:
            for table in ("writes", "checkpoints"):
                cursor.execute(
                    f"DELETE FROM {table} WHERE thread_id = ?1 AND checkpoint_id < {newest}", (checkpoint_id,)
                )

    def scrub(self) -> None:
        # secure_delete zeroes a deleted row, but not the copies that earlier page splits left in
        # unused space, nor old pages in the WAL. Rewriting the file and emptying the WAL does.
        with self.translate_errors(), self._mutex, self._disk.use_reserve():
            self._connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
            self._connection.execute("VACUUM")
            try:
                LockWait(_SCRUB_WAIT_SECONDS).until(self._disk.try_checkpoint_log)
            except StoreError:
                raise StoreError(storage.STILL_BEING_READ(path=str(self._path))) from None

    def close(self) -> None:
        self._saver_handle.disconnect(permanently=True)
        with self._mutex:
            self._closed = True
            self._handle.disconnect(permanently=True)

    @property
    def _connection(self) -> sqlite3.Connection:
        return self._handle.connection

    def _open(self) -> None:
        # Switching a new file to WAL ignores the busy timeout, so processes take turns to open it.
        with self.translate_errors(), self.lock("open", LockWait(_BUSY_SECONDS)), self._mutex:
            self._refuse_if_unusable()
            # Only created when missing: closing any descriptor of the file drops this process's locks on it.
            if not self._path.exists():
                self._path.touch(mode=0o600)
                self._connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
            self._connection.execute("PRAGMA journal_mode=WAL")
            with self.write() as sql:
                migrate(sql, _TYPES)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        try:
            self._connection.execute(begin)
            yield _SqliteTransaction(self._connection)
            self._connection.commit()
        finally:
            if self._connection.in_transaction:
                self._connection.rollback()

    def _connect(self, synchronous: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA secure_delete=ON")
        # Or the log would stay as large as the largest value that was ever written.
        connection.execute(f"PRAGMA journal_size_limit={_LOG_BYTES}")
        connection.execute(f"PRAGMA synchronous={synchronous}")
        return connection

    def _connect_read_only(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{sqlite_uri(self._path)}?mode=ro", uri=True, timeout=_BUSY_SECONDS)

    def _refuse_if_unusable(self) -> None:
        """Refuses a file that is damaged, too new or another program's, without writing to it."""
        if not self._path.exists():
            return
        # A kill during the very first opening leaves a journal, which only a writer can roll back.
        if self._path.stat().st_size <= _PAGE_BYTES and Path(f"{self._path}-journal").exists():
            return
        with closing(self._connect_read_only()) as connection:
            sql = _SqliteTransaction(connection)
            tables = {name for (name,) in sql.run("SELECT name FROM sqlite_master")}
            if not tables:
                return
            if "tf_migrations" not in tables:
                raise StoreError(f"{self._path} is another program's database. Choose another home.")
            stored_version(sql)
            if self._path.stat().st_size <= _MAX_CHECKED_BYTES and sql.run("PRAGMA quick_check(1)") != [
                ("ok",)
            ]:
                raise self._damaged_error(storage.INTEGRITY_CHECK_FAILED())

    def _unusable_notice(self, detail: str | Notice, next_step: Notice) -> Notice:
        cause = storage.SQLITE_UNUSABLE(path=str(self._path), detail=detail, next_step=next_step)
        return storage.TURNS_KEPT.around(cause)

    def _disk_full_error(self, detail: str | Notice) -> DiskFull:
        return DiskFull(self._unusable_notice(detail, storage.FREE_DISK_SPACE()))

    def _damaged_error(self, detail: str | Notice) -> StoreError:
        return StoreError(storage.STORE_DAMAGED(path=str(self._path), detail=detail))
