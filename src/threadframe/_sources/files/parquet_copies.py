"""The Parquet copies of text files and SQLite databases that are too large to load."""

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
from threadframe._notices.notice import notice_from_json, notice_to_json
from threadframe._process import scratch
from threadframe._readers.grid import ParsedTable
from threadframe._readers.progress import ProgressCallback
from threadframe._readers.settings_file import Overrides
from threadframe._readers.streaming.conversion import convert_to_parquet
from threadframe._settings import Limits
from threadframe._sources.files.discovery import DataFile, FileStamp, file_stamp
from threadframe._sources.files.table_cache import (
    MANIFEST,
    cache_header,
    cache_path,
    conversion_lock,
    make_private_folder,
    remove_cache_entry,
)

WAIT_STEP_SECONDS = 0.5


class TempFolder:
    """Only the user can enter it. It goes with this object, or at the latest after the process."""

    def __init__(self) -> None:
        scratch.sweep()
        self.path = scratch.create()
        weakref.finalize(self, _remove_own, self.path, os.getpid())


def _remove_own(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A fork's end is not the catalog's.
        scratch.remove(folder)


@dataclass(frozen=True)
class ParquetCopy:
    source: DataFile
    sheet: ParsedTable
    """Without rows."""
    file: Path
    stamp: FileStamp
    keeper: TempFolder | None = field(default=None, compare=False)

    def is_whole(self) -> bool:
        return file_stamp(self.file)[:2] == self.stamp


def ensure_parquet_copies(
    file: DataFile, overrides: Overrides, limits: Limits, cache: Path | None, advance: ProgressCallback
) -> list[ParquetCopy]:
    """One for each of its tables, made now unless `cache` has them. Without a cache, they are temporary."""
    keeper = None if cache else TempFolder()
    folder = keeper.path if keeper else cache
    assert folder
    place = cache_path(folder, file).with_suffix(".converted")
    # No other limit bears on it, and programs that differ in one would replace each other's copy.
    origin = cache_header(file, overrides, Limits(max_columns=limits.max_columns))
    try:
        make_private_folder(folder)
        while not (copies := _read(place, origin, file, keeper)):
            advance(0)
            # Another process may be at it. Waiting in steps lets Ctrl-C through.
            with suppress(TimeoutError), conversion_lock(place, WAIT_STEP_SECONDS):
                if not _read(place, origin, file, keeper):
                    _write(place, origin, file, overrides, limits, advance)
                if not (copies := _read(place, origin, file, keeper)):
                    raise DataError("its copy was removed as soon as it was made. Open it again.")
                break
    except OSError as error:
        raise DataError(
            f"its copy cannot be written in {folder} ({error.strerror}). "
            f"Make room there, or set {'TMPDIR' if keeper else 'THREADFRAME_HOME'} to another folder."
        ) from None
    except DataError as error:
        raise DataError(str(error).replace("THREADFRAME_HOME", "TMPDIR")) if keeper else error from None
    return copies


def _read(place: Path, origin: bytes, source: DataFile, keeper: TempFolder | None) -> list[ParquetCopy]:
    with suppress(OSError, ValueError, TypeError), (place / MANIFEST).open("rb") as stream:
        if stream.readline() == origin:
            copies = [
                ParquetCopy(
                    source,
                    ParsedTable(
                        name,
                        DataFrame(),
                        [notice_from_json(each) for each in notices],
                        descriptions,
                        caption,
                        view,
                    ),
                    place / Path(file).name,
                    tuple(stamp),
                    keeper,
                )
                for name, notices, descriptions, caption, view, file, stamp in json.load(stream)
            ]
            if all(copy.is_whole() for copy in copies):
                return copies
    return []


def _write(
    place: Path,
    origin: bytes,
    file: DataFile,
    overrides: Overrides,
    limits: Limits,
    advance: ProgressCallback,
) -> None:
    remove_cache_entry(place)  # First, since the disk may not hold both.
    partial = Path(tempfile.mkdtemp(".converting", f"{place.stem}.", place.parent))
    try:
        about = []
        for each in convert_to_parquet(file.path, partial, overrides, limits, advance):
            # It has no checksum, which would take a reading of it all, so it must survive a power cut.
            with each.file.open("rb+") as stream:
                os.fsync(stream.fileno())
            sheet, stamp = each.sheet, file_stamp(each.file)[:2]
            notices = list(map(notice_to_json, sheet.notices))
            about.append(
                [sheet.name, notices, sheet.descriptions, sheet.caption, sheet.view, each.file.name, stamp]
            )
        if file_stamp(file.path) != file.stamp:
            raise DataError("it changed while it was being read. Ask again once it is complete.")
        (partial / MANIFEST).write_bytes(origin + json.dumps(about).encode())
        partial.rename(place)
    finally:
        remove_cache_entry(partial)
