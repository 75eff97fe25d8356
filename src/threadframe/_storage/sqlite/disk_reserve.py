"""Keeps enough room on the disk for a SQLite store to delete from it, since deleting writes too."""

from __future__ import annotations

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from threadframe._storage.sqlite.connection import ForkSafeConnection

RESERVE_BYTES = 512 * 1024
_SHORT_BYTES = 16 * 2**20
_PAGES_A_BITE = 24


class DiskReserve:
    """Its caller holds the link's lock."""

    def __init__(self, path: Path, link: ForkSafeConnection) -> None:
        self._path, self._link = path, link
        self._reserve = path.with_name("reserve")

    def has(self, size: float) -> bool:
        return shutil.disk_usage(self._path.parent).free >= size

    def is_short(self) -> bool:
        return not self.has(_SHORT_BYTES)

    def pending_growth_bytes(self) -> int:
        """How much the file must grow to take in its log. Until it can, the log cannot be emptied."""
        return self._pragma("page_count") * self._pragma("page_size") - self._path.stat().st_size

    def reserve(self) -> None:
        with suppress(OSError):
            if not self._reserve.exists() and self.has(1.5 * RESERVE_BYTES):
                self._reserve.touch(mode=0o600)
                # Random, since a file system may store zeros in no room at all.
                self._reserve.write_bytes(os.urandom(RESERVE_BYTES))

    def release(self) -> None:
        self._reserve.unlink(missing_ok=True)

    @contextmanager
    def on_the_reserve(self) -> Iterator[None]:
        if not self.has(self._path.stat().st_size + RESERVE_BYTES):
            self.release()
            self.shorten_log()
        try:
            yield
        finally:
            self.shorten_log()
            self.reserve()

    def release_free_pages(self) -> None:
        """Returns the free pages to the disk, a few at a time. An older store can after its first scrub."""
        self.shorten_log()
        free = self._pragma("freelist_count") + 1
        while free > (free := self._pragma("freelist_count")) > 0:
            self._link.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_A_BITE})")
            self.shorten_log()

    def shorten_log(self, how: str = "TRUNCATE") -> None:
        """As far as the disk and other programs allow just now."""
        with suppress(sqlite3.OperationalError):
            self.try_checkpoint_log(how)

    def try_checkpoint_log(self, how: str = "TRUNCATE") -> bool:
        patience = self._pragma("busy_timeout")
        self._pragma("busy_timeout=0")
        try:
            return not self._pragma(f"wal_checkpoint({how})")
        finally:
            self._pragma(f"busy_timeout={patience}")

    def _pragma(self, text: str) -> int:
        return int(self._link.connection.execute(f"PRAGMA {text}").fetchone()[0])
