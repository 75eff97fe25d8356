"""Keeps typed copies of large files, so that they reopen without being parsed.

A copy is one file: a header line of JSON that says what it was made from, a line of JSON with everything but
the frames, an Arrow IPC stream for each frame, and a checksum of all that. A file that is too large to
load has a folder instead, which parquet_copies.py fills.
"""

from __future__ import annotations

import functools
import io
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import xxhash
from filelock import FileLock
from pandas import DataFrame

from threadframe._atomic_write import atomic_file
from threadframe._errors import StoreError
from threadframe._notices.notice import notice_from_json, notice_to_json
from threadframe._readers.grid import FileContents, ParsedTable
from threadframe._readers.progress import ignore_progress, map_with_progress
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import MEGABYTE
from threadframe._settings import Limits
from threadframe._sources.files.discovery import DataFile, file_stamp, size_and_mtime
from threadframe._timezone import local_zone

ABANDONED_SECONDS = 3_600
MAX_HEADER_BYTES = 64 * 1024
CHECKSUM_BYTES = 16
MANIFEST = "about.json"
BLOCK_BYTES = 8 * MEGABYTE
# A copy holds notices too, so their templates are among the rules that made it.
_RULE_PACKAGES = ("_sources", "_language", "_notices", "_privacy", "_readers")
_RULE_LIBRARIES = ("pandas", "numpy", "pyarrow", "python_calamine")
# A half-written copy is named by `atomic_file`, or ends in .partial if an earlier release left it.
_ENTRY_NAME = re.compile(
    r"[0-9a-f]{32}\.(table|\w+\.partial|converted|\w+\.converting)|\.threadframe-\w+\.part"
)
_CACHE_ERRORS = (OSError, ValueError, TypeError, KeyError, RecursionError, MemoryError, pa.ArrowException)


class CachedCopy:
    """Reads and writes the copy of one source file. Whatever goes wrong here only means a fresh read."""

    def __init__(self, cache: Path, file: DataFile, overrides: Overrides, limits: Limits) -> None:
        self._file = file
        self._path = cache_path(cache, file).with_suffix(".table")
        self._header = cache_header(file, overrides, limits)

    @classmethod
    def for_masks(cls, cache: Path, file: DataFile, table: str) -> CachedCopy:
        """Returns the copy that holds the masked columns of one of the file's tables."""
        table_in_file = replace(file, member=f"{file.member}/{table}")
        return cls(_masks_folder(cache), table_in_file, Overrides(), Limits())

    def read(self) -> tuple[str, FileContents] | None:
        """Returns the file's version and contents, if there is a copy. One that cannot be used is removed."""
        with suppress(*_CACHE_ERRORS), self._path.open("rb") as stream:
            if stream.readline(MAX_HEADER_BYTES) == self._header:
                return _read_copy(self._path, stream, self._header)
        with suppress(OSError):
            self._path.unlink()
        return None

    def write(self, version: str, contents: FileContents) -> None:
        """Stores the copy, unless its source has changed since it was found."""
        with suppress(*_CACHE_ERRORS):
            make_private_folder(self._path.parent)
            with atomic_file(self._path) as stream:
                _write_copy(stream, self._header, version, contents)
                if file_stamp(self._file.path) != self._file.stamp:
                    raise ValueError("The source has changed, so the copy is discarded.")


def cache_path(cache: Path, file: DataFile) -> Path:
    """Returns the path of a file's cache entry, without a suffix."""
    return cache / xxhash.xxh3_128_hexdigest(os.fsencode(os.path.realpath(file.path) + file.member))


def cache_header(file: DataFile, overrides: Overrides, limits: Limits) -> bytes:
    """Returns a copy's first line. A copy with any other was made from something else or in another way."""
    conditions = (
        file.path.name,
        overrides.non_defaults(),
        sorted(overrides.shared_columns),
        limits,
        _rules_fingerprint(),
        local_zone(),
    )
    key = xxhash.xxh3_128_hexdigest(ascii(conditions).encode())
    return _json_line({"source": os.path.realpath(file.path), "stamp": file.stamp, "key": key})


def sheet_to_json(sheet: ParsedTable) -> list[Any]:
    """Returns everything in a parsed table but its rows, as JSON values."""
    return [
        sheet.name,
        list(map(notice_to_json, sheet.notices)),
        sheet.descriptions,
        sheet.caption,
        sheet.view,
    ]


def sheet_from_json(stored: list[Any], frame: DataFrame) -> ParsedTable:
    """Returns the parsed table that `sheet_to_json` wrote, with these rows."""
    name, notices, descriptions, caption, view = stored
    return ParsedTable(name, frame, list(map(notice_from_json, notices)), descriptions, caption, view)


@contextmanager
def conversion_lock(entry: Path, timeout_seconds: float) -> Iterator[None]:
    """Keeps other processes from converting the same file meanwhile. Raises TimeoutError if one is."""
    path = entry.with_name(f"{entry.name.partition('.')[0]}.lock")
    with FileLock(path, timeout=timeout_seconds, mode=0o600):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def make_private_folder(folder: Path) -> None:
    """Makes a folder, and any parents that it lacks, for the user alone."""
    # mkdir(parents=True) would leave the parents, home among them, open to others.
    if not folder.parent.exists() and folder.parent != folder:
        make_private_folder(folder.parent)
    folder.mkdir(0o700, exist_ok=True)


def remove_cache_entry(path: Path) -> None:
    """Removes a copy, whether it is a file or a folder, if it is there."""
    with suppress(FileNotFoundError):
        if path.suffix in (".converted", ".converting"):
            shutil.rmtree(path)
        else:
            path.unlink()


def remove_stale_entries(cache: Path) -> None:
    """Removes the copies whose source has changed or gone, and what a killed process left half-written."""
    with suppress(OSError):
        for path in (*_list_entries(cache), *_list_entries(_masks_folder(cache))):
            with suppress(OSError):
                if path.suffix == ".converting":
                    with conversion_lock(path, 0):
                        remove_cache_entry(path)
                elif _is_stale(path):
                    remove_cache_entry(path)


def clear(cache: Path) -> int:
    """Removes every copy, and returns how many there were, not counting those of masked columns."""
    try:
        copies = _list_entries(cache)
        masks = _list_entries(_masks_folder(cache))
    except OSError as error:
        raise StoreError(f"{cache} cannot be listed ({error.strerror}). Check its permissions.") from None
    failures = []
    for path in (*copies, *masks):
        try:
            remove_cache_entry(path)
        except OSError as error:
            failures.append(error.strerror)
    if failures:
        raise StoreError(
            f"{len(failures):,} of the cached copies in {cache} cannot be removed ({failures[0]}). "
            "Check the folder's permissions, or delete it yourself."
        )
    return len(copies)


def _masks_folder(cache: Path) -> Path:
    return cache.with_name("masks")


def _list_entries(cache: Path) -> list[Path]:
    try:
        return [path for path in cache.iterdir() if _ENTRY_NAME.fullmatch(path.name)]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _is_stale(entry: Path) -> bool:
    if entry.suffix in (".part", ".partial"):
        return time.time() - entry.stat().st_mtime > ABANDONED_SECONDS
    try:
        with (entry / MANIFEST if entry.is_dir() else entry).open("rb") as stream:
            header = json.loads(stream.readline(MAX_HEADER_BYTES))
        return file_stamp(Path(header["source"])) != tuple(header["stamp"])
    except _CACHE_ERRORS:
        return True


@functools.cache
def _rules_fingerprint() -> object:
    """Returns a value that changes with the reading rules, and with each library that they use."""
    root = Path(__file__).parents[2]
    modules = sorted(path for package in _RULE_PACKAGES for path in root.glob(f"{package}/**/*.py"))
    libraries = [Path(spec.origin) for spec in map(find_spec, _RULE_LIBRARIES) if spec and spec.origin]
    return sys.version, [size_and_mtime(path) for path in modules + libraries]


def _json_line(content: object) -> bytes:
    return json.dumps(content).encode() + b"\n"


class _ChecksumWriter(io.RawIOBase):
    """Passes what is written on to a stream, and keeps a checksum of it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.checksum = xxhash.xxh3_128()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.checksum.update(data)
        return self._stream.write(data)


def _write_copy(stream: IO[bytes], header: bytes, version: str, contents: FileContents) -> None:
    metadata = {
        "version": version,
        "prose": contents.prose,
        "sheets": list(map(sheet_to_json, contents.sheets)),
    }
    sink = _ChecksumWriter(stream)
    sink.write(header + _json_line(metadata))
    for sheet in contents.sheets:
        table = pa.Table.from_pandas(sheet.frame, preserve_index=False, nthreads=1)
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    stream.write(sink.checksum.digest())


def _read_copy(path: Path, stream: IO[bytes], header: bytes) -> tuple[str, FileContents]:
    """Reads the rest of a copy from `stream`, which stands after the header."""
    metadata_line = stream.readline()
    offset = stream.tell()
    # Read, not mapped: a mapped copy that is cut short while its tables are in use would end the process.
    body = pa.allocate_buffer(max(0, os.fstat(stream.fileno()).st_size - offset - CHECKSUM_BYTES))

    def read_block(start: int) -> None:
        with path.open("rb") as block_stream:
            block_stream.seek(offset + start)
            block_stream.readinto(memoryview(body)[start : start + BLOCK_BYTES])

    map_with_progress(read_block, range(0, body.size, BLOCK_BYTES), ignore_progress)
    checksum = xxhash.xxh3_128(header + metadata_line)
    checksum.update(body)
    stream.seek(offset + body.size)
    if stream.read() != checksum.digest():
        raise ValueError("The copy is damaged.")
    metadata = json.loads(metadata_line)
    frames = pa.BufferReader(body)
    contents = FileContents(prose=metadata["prose"])
    for stored in metadata["sheets"]:
        frame = pa.ipc.open_stream(frames).read_all().to_pandas()
        contents.sheets.append(sheet_from_json(stored, frame))
    return metadata["version"], contents
