"""Makes and finds the Parquet copies of text files and SQLite databases that are too large to load.

A file's cache entry is a folder, with a Parquet file for each of its tables and a manifest that lists them.
"""

from __future__ import annotations

import json
import os
import tempfile
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pandas import DataFrame

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices import tables as table_notices
from threadframe._process import scratch
from threadframe._readers.grid import ParsedTable
from threadframe._readers.progress import ProgressCallback
from threadframe._readers.settings_file import Overrides
from threadframe._readers.streaming.conversion import convert_to_parquet
from threadframe._settings import Limits
from threadframe._sources.files.discovery import DataFile, FileStamp, file_stamp, size_and_mtime
from threadframe._sources.files.table_cache import (
    MANIFEST,
    cache_header,
    cache_path,
    conversion_lock,
    make_private_folder,
    remove_cache_entry,
    sheet_from_json,
    sheet_to_json,
)

WAIT_STEP_SECONDS = 0.5


class TempFolder:
    """A folder that only the user can enter. It goes with this object, or at the latest after the process."""

    def __init__(self) -> None:
        scratch.sweep()
        self.path = scratch.create()
        weakref.finalize(self, _remove_if_owner, self.path, os.getpid())


def _remove_if_owner(folder: Path, owner_pid: int) -> None:
    # When a forked process ends, its parent still needs the folder.
    if os.getpid() == owner_pid:
        scratch.remove(folder)


@dataclass(frozen=True)
class ParquetCopy:
    """One table of a large file, copied to Parquet."""

    source: DataFile
    sheet: ParsedTable
    """Its name, notices and descriptions, without rows."""
    file: Path
    stamp: FileStamp
    temp_folder: TempFolder | None = field(default=None, compare=False)
    """Keeps a temporary copy from being deleted while it is in use."""

    def is_intact(self) -> bool:
        """Whether the copy is still as it was written."""
        return size_and_mtime(self.file) == self.stamp


def ensure_parquet_copies(
    file: DataFile, overrides: Overrides, limits: Limits, cache: Path | None, advance: ProgressCallback
) -> list[ParquetCopy]:
    """Returns a copy of each of a file's tables, made now unless `cache` has it.

    Without a cache, the copies are temporary.
    """
    temp_folder = None if cache else TempFolder()
    folder = temp_folder.path if temp_folder else cache
    assert folder
    entry = _CacheEntry(folder, file, overrides, limits, temp_folder)
    try:
        make_private_folder(folder)
        return entry.read_or_convert(advance)
    except OSError as error:
        template = table_notices.TEMPORARY_COPY_NOT_WRITTEN if temp_folder else reading.CANNOT_WRITE_COPY
        raise DataError(template(folder=str(folder), cause=str(error.strerror))) from None
    except DataError as error:
        # The converter does not know that its folder is temporary, and so names the wrong setting.
        if temp_folder and reading.CANNOT_WRITE_COPY.made(error.notice):
            cause = error.notice.details["cause"]
            raise DataError(
                table_notices.TEMPORARY_COPY_NOT_WRITTEN(folder=str(folder), cause=cause)
            ) from None
        raise


class _CacheEntry:
    """The folder that holds one file's copies."""

    def __init__(
        self,
        cache: Path,
        source: DataFile,
        overrides: Overrides,
        limits: Limits,
        temp_folder: TempFolder | None,
    ) -> None:
        self._source = source
        self._overrides = overrides
        self._limits = limits
        self._temp_folder = temp_folder
        self._path = cache_path(cache, source).with_suffix(".converted")
        # No other limit bears on it, and programs that differ in one would replace each other's copy.
        self._header = cache_header(source, overrides, Limits(max_columns=limits.max_columns))

    def read_or_convert(self, advance: ProgressCallback) -> list[ParquetCopy]:
        while not (copies := self._read()):
            advance(0)
            # Another process may be converting it. Waiting in steps lets Ctrl-C through.
            with suppress(TimeoutError), conversion_lock(self._path, WAIT_STEP_SECONDS):
                if not self._read():
                    self._convert(advance)
                copies = self._read()
                if not copies:
                    raise DataError(table_notices.COPY_REMOVED())
                break
        return copies

    def _read(self) -> list[ParquetCopy]:
        """Returns the copies, or none unless they are all intact and made from the source as it is now."""
        with suppress(OSError, ValueError, TypeError), (self._path / MANIFEST).open("rb") as stream:
            if stream.readline() != self._header:
                return []
            copies = []
            for *stored_sheet, file_name, stamp in json.load(stream):
                sheet = sheet_from_json(stored_sheet, DataFrame())
                file = self._path / Path(file_name).name
                copies.append(ParquetCopy(self._source, sheet, file, tuple(stamp), self._temp_folder))
            if all(copy.is_intact() for copy in copies):
                return copies
        return []

    def _convert(self, advance: ProgressCallback) -> None:
        """Fills a new folder, and renames it once it is complete, so that all its files appear at once."""
        remove_cache_entry(self._path)  # First, since the disk may not hold both.
        partial = Path(tempfile.mkdtemp(".converting", f"{self._path.stem}.", self._path.parent))
        try:
            manifest = []
            for table in convert_to_parquet(
                self._source.path, partial, self._overrides, self._limits, advance
            ):
                # It has no checksum, which would take a reading of it all, so it must survive a power cut.
                with table.file.open("rb+") as stream:
                    os.fsync(stream.fileno())
                manifest.append([*sheet_to_json(table.sheet), table.file.name, size_and_mtime(table.file)])
            if file_stamp(self._source.path) != self._source.stamp:
                raise DataError(table_notices.CHANGED_WHILE_READ())
            (partial / MANIFEST).write_bytes(self._header + json.dumps(manifest).encode())
            partial.rename(self._path)
        finally:
            remove_cache_entry(partial)
