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
_LOW_SPACE_BYTES = 16 * 2**20
_PAGES_PER_STEP = 24


class DiskReserve:
    """Manages a spare file that is given up when the disk is full, and the size of SQLite's log.

    Its caller holds the connection's lock.
    """

    def __init__(self, path: Path, handle: ForkSafeConnection) -> None:
        self._path = path
        self._handle = handle
        self._reserve_file = path.with_name("reserve")

    def has_free(self, size_bytes: float) -> bool:
        """Whether the store's disk has this much free space."""
        return shutil.disk_usage(self._path.parent).free >= size_bytes

    def is_low(self) -> bool:
        """Whether the store's disk is close to full."""
        return not self.has_free(_LOW_SPACE_BYTES)

    def pending_growth_bytes(self) -> int:
        """Returns how much the file must grow to take in its log. Until it can, the log cannot be emptied."""
        return self._pragma("page_count") * self._pragma("page_size") - self._path.stat().st_size

    def reserve(self) -> None:
        """Writes the spare file, if it is missing and there is space for it."""
        with suppress(OSError):
            if not self._reserve_file.exists() and self.has_free(1.5 * RESERVE_BYTES):
                self._reserve_file.touch(mode=0o600)
                # Random, since a file system may store zeros in no room at all.
                self._reserve_file.write_bytes(os.urandom(RESERVE_BYTES))

    def release(self) -> None:
        """Deletes the spare file."""
        self._reserve_file.unlink(missing_ok=True)

    @contextmanager
    def use_reserve(self) -> Iterator[None]:
        """Gives up the spare file during the block, if the disk could not hold a second copy of the store."""
        if not self.has_free(self._path.stat().st_size + RESERVE_BYTES):
            self.release()
            self.shorten_log()
        try:
            yield
        finally:
            self.shorten_log()
            self.reserve()

    def release_free_pages(self) -> None:
        """Returns the free pages to the disk, a few at a time.

        An older store can do this only after its first scrub, which turns on incremental vacuuming.
        """
        self.shorten_log()
        free_pages = self._pragma("freelist_count")
        while free_pages:
            self._handle.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
            self.shorten_log()
            remaining = self._pragma("freelist_count")
            if remaining >= free_pages:
                break
            free_pages = remaining

    def shorten_log(self, mode: str = "TRUNCATE") -> None:
        """Moves the log into the file, as far as the disk and other programs allow just now."""
        with suppress(sqlite3.OperationalError):
            self.try_checkpoint_log(mode)

    def try_checkpoint_log(self, mode: str = "TRUNCATE") -> bool:
        """Checkpoints the log without waiting, and returns False if another connection was in the way."""
        busy_timeout = self._pragma("busy_timeout")
        self._pragma("busy_timeout=0")
        try:
            return not self._pragma(f"wal_checkpoint({mode})")
        finally:
            self._pragma(f"busy_timeout={busy_timeout}")

    def _pragma(self, text: str) -> int:
        return int(self._handle.connection.execute(f"PRAGMA {text}").fetchone()[0])
