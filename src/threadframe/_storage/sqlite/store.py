"""The default backend: one SQLite file in the home folder, and a lock file for each thread."""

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
from threadframe._storage.backend import TURNS_KEPT_MESSAGE, LockQueues, LockWait, Transaction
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
_CHECKED_BYTES = 256 * 2**20


class _Sql:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        return self._connection.execute(statement, parameters).fetchall()

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(statement, rows)


class SqliteDatabase:
    def __init__(self, home: Path) -> None:
        if is_network_path(home):
            raise StoreError(
                f"{home} is on a network share, where SQLite cannot keep the store safely. "
                "Set THREADFRAME_HOME to a folder on this computer, or use a postgresql:// store."
            )
        self._path = home / FILE_NAME
        self._locks = home / "locks"
        # A checkpoint is a copy of the journal, so it need not wait for the disk.
        self._link, self._savers_link = (
            ForkSafeConnection(partial(self._connect, way)) for way in ("FULL", "NORMAL")
        )
        self._mutex = self._link.lock
        self._room = DiskReserve(self._path, self._link)
        self._queues = LockQueues()
        self._closed = False
        self._saver: SqliteSaver | None = None
        try:
            self._open()
        except DiskFull:
            self._room.release()  # Or nobody could get in to erase.
            self._open()
        self._room.reserve()

    @property
    def saver(self) -> SqliteSaver:
        with self.translate_errors(), self._savers_link.lock:
            if self._saver is None:
                from threadframe._storage.sqlite.saver import ForkSafeSaver

                self._saver = ForkSafeSaver(self._savers_link)
            return self._saver

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.translate_errors(), self._mutex:
            if self._closed:
                with closing(self._connect_read_only()) as connection:
                    yield _Sql(connection)
            else:
                with self._transaction("BEGIN") as sql:
                    yield sql

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.translate_errors(), self._mutex:
            if self._room.is_short():
                self._room.shorten_log()
            with self._transaction("BEGIN IMMEDIATE") as sql:
                before = self._room.pending_growth_bytes()
                yield sql
                owed = self._room.pending_growth_bytes()
                if owed > before and not self._room.has(2 * owed):
                    raise self._full("the disk is nearly full")
            if owed > RESERVE_BYTES / 2:
                self._room.shorten_log("PASSIVE")

    @contextmanager
    def write_on_full_disk(self) -> Iterator[Transaction]:
        # Zeroing a page would copy it to the log. Instead, the file is cut short by as many pages.
        with self.translate_errors(), self._mutex, self._room.on_the_reserve():
            self._connection.execute("PRAGMA secure_delete=FAST")
            try:
                with self._transaction("BEGIN IMMEDIATE") as sql:
                    yield sql
                self._room.release_free_pages()
            finally:
                self._connection.execute("PRAGMA secure_delete=ON")

    @contextmanager
    def lock(self, name: str, wait: LockWait, *, discard: bool = False) -> Iterator[None]:
        with self._queues.first(name, wait), self._file_lock(self._locks / name, wait, discard):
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
                    f"Cannot write in {self._locks} ({error.strerror}). Check its free space and permissions."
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
                raise self._damaged(str(error)) from error
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise self._full(str(error)) from error
            if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                step = "Close the other program that is using it"
            else:
                step = "Check the file and its permissions"
            raise StoreError(
                f"Cannot use {self._path} ({error}). {step}, then try again. {TURNS_KEPT_MESSAGE}"
            ) from error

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
        with self.translate_errors(), self._mutex, self._room.on_the_reserve():
            self._connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
            self._connection.execute("VACUUM")
            try:
                LockWait(_SCRUB_WAIT_SECONDS).until(self._room.try_checkpoint_log)
            except StoreError:
                raise StoreError(f"Another program is still reading {self._path}. Close it.") from None

    def close(self) -> None:
        self._savers_link.hang_up(for_good=True)
        with self._mutex:
            self._closed = True
            self._link.hang_up(for_good=True)

    @property
    def _connection(self) -> sqlite3.Connection:
        return self._link.connection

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
            yield _Sql(self._connection)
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
        """Looks through a read-only connection, so that a store that is refused is not touched."""
        if not self._path.exists():
            return
        # A kill during the very first opening leaves a journal, which only a writer can roll back.
        if self._path.stat().st_size <= _PAGE_BYTES and Path(f"{self._path}-journal").exists():
            return
        with closing(self._connect_read_only()) as connection:
            sql = _Sql(connection)
            tables = {name for (name,) in sql.run("SELECT name FROM sqlite_master")}
            if not tables:
                return
            if "tf_migrations" not in tables:
                raise StoreError(f"{self._path} is another program's database. Choose another home.")
            stored_version(sql)
            if self._path.stat().st_size <= _CHECKED_BYTES and sql.run("PRAGMA quick_check(1)") != [("ok",)]:
                raise self._damaged("its integrity check failed")

    def _full(self, cause: str) -> DiskFull:
        step = "Free some disk space, or erase a thread"
        return DiskFull(f"Cannot use {self._path} ({cause}). {step}, then try again. {TURNS_KEPT_MESSAGE}")

    def _damaged(self, cause: str) -> StoreError:
        return StoreError(
            f"{self._path} is damaged ({cause}), and was left as it is. "
            "Restore it from a backup, or move it away to start afresh."
        )
