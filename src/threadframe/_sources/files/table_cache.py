"""Typed copies of large files, so that they reopen without being parsed.

A copy is one file: a line of JSON that says what it was made from, a line of JSON with everything but
the frames, an Arrow IPC stream for each frame, and a checksum of all that. A file that is too large to
load has a folder instead, which conversions.py fills.
"""

from __future__ import annotations

import io
import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache as remembered
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import xxhash
from filelock import FileLock

from threadframe._errors import StoreError
from threadframe._notices.notice import notice_from_json, notice_to_json
from threadframe._readers.grid import MEGABYTE, FileContents, ParsedTable
from threadframe._readers.progress import ignore_progress, map_with_progress
from threadframe._readers.settings_file import Overrides
from threadframe._settings import Limits
from threadframe._sources.files.discovery import DataFile, file_stamp
from threadframe._timezone import local_zone

ABANDONED_SECONDS = 3_600
MAX_ORIGIN_BYTES = 64 * 1024
CHECKSUM_BYTES = 16
MANIFEST = "about.json"
BLOCK_BYTES = 8 * MEGABYTE
_LIBRARIES = ("pandas", "numpy", "pyarrow", "python_calamine")
_OURS = re.compile(r"[0-9a-f]{32}\.(table|\w+\.partial|converted|\w+\.converting)")
_FAULTS = (OSError, ValueError, TypeError, KeyError, RecursionError, MemoryError, pa.ArrowException)


class CachedCopy:
    """The place for one source file's copy. Whatever goes wrong here only means a fresh read."""

    def __init__(self, cache: Path, file: DataFile, overrides: Overrides, limits: Limits) -> None:
        self._file = file
        self._path = cache_path(cache, file).with_suffix(".table")
        self._origin = cache_header(file, overrides, limits)

    @classmethod
    def of_masks(cls, cache: Path, file: DataFile, table: str) -> CachedCopy:
        """The place for the masked columns of one of the file's tables."""
        return cls(
            _masks_folder(cache), replace(file, member=f"{file.member}/{table}"), Overrides(), Limits()
        )

    def read(self) -> tuple[str, FileContents] | None:
        """The file's version and contents. A copy that cannot be used is removed."""
        with suppress(*_FAULTS), self._path.open("rb") as stream:
            if stream.readline(MAX_ORIGIN_BYTES) == self._origin:
                return _read_body(self._path, stream, self._origin)
        with suppress(OSError):
            self._path.unlink()
        return None

    def write(self, version: str, contents: FileContents) -> None:
        with suppress(*_FAULTS):
            make_private_folder(self._path.parent)
            handle, partial = tempfile.mkstemp(".partial", f"{self._path.stem}.", self._path.parent)
            try:
                # Not synced to disk: after a power cut the checksum shows what is incomplete.
                with os.fdopen(handle, "wb") as stream:
                    _write(stream, self._origin, version, contents)
                if file_stamp(self._file.path) == self._file.stamp:
                    Path(partial).replace(self._path)
            finally:
                Path(partial).unlink(missing_ok=True)


def cache_path(cache: Path, file: DataFile) -> Path:
    return cache / xxhash.xxh3_128_hexdigest(os.fsencode(os.path.realpath(file.path) + file.member))


def cache_header(file: DataFile, overrides: Overrides, limits: Limits) -> bytes:
    """A copy's first line. With any other, it was made from something else or in another way."""
    reading = (
        file.path.name,
        overrides.non_defaults(),
        sorted(overrides.shared_columns),
        limits,
        _loader(),
        local_zone(),
    )
    key = xxhash.xxh3_128_hexdigest(ascii(reading).encode())
    return _line({"source": os.path.realpath(file.path), "stamp": file.stamp, "key": key})


@contextmanager
def conversion_lock(place: Path, seconds: float) -> Iterator[None]:
    """Held while a file is converted. Raises TimeoutError."""
    path = place.with_name(f"{place.name.partition('.')[0]}.lock")
    with FileLock(path, timeout=seconds, mode=0o600):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def remove_cache_entry(path: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(path) if path.suffix in (".converted", ".converting") else path.unlink()


def remove_stale_entries(cache: Path) -> None:
    """Remove the copies whose source has changed or gone, and what a killed process left half-written."""
    with suppress(OSError):
        for path in (*_copies(cache), *_copies(_masks_folder(cache))):
            with suppress(OSError):
                if path.suffix == ".converting":
                    with conversion_lock(path, 0):
                        remove_cache_entry(path)
                elif _is_stale(path):
                    remove_cache_entry(path)


def clear(cache: Path) -> int:
    """Remove every copy, and say how many there were."""
    try:
        paths, masks = _copies(cache), _copies(_masks_folder(cache))
    except OSError as error:
        raise StoreError(f"{cache} cannot be listed ({error.strerror}). Check its permissions.") from None
    causes = []
    for path in (*paths, *masks):
        try:
            remove_cache_entry(path)
        except OSError as error:
            causes.append(error.strerror)
    if causes:
        raise StoreError(
            f"{len(causes):,} of the cached copies in {cache} cannot be removed ({causes[0]}). "
            "Check the folder's permissions, or delete it yourself."
        )
    return len(paths)


def _masks_folder(cache: Path) -> Path:
    return cache.with_name("masks")


def _copies(cache: Path) -> list[Path]:
    try:
        return [path for path in cache.iterdir() if _OURS.fullmatch(path.name)]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _is_stale(path: Path) -> bool:
    if path.suffix == ".partial":
        return time.time() - path.stat().st_mtime > ABANDONED_SECONDS
    try:
        with (path / MANIFEST if path.is_dir() else path).open("rb") as stream:
            origin = json.loads(stream.readline(MAX_ORIGIN_BYTES))
        return file_stamp(Path(origin["source"])) != tuple(origin["stamp"])
    except _FAULTS:
        return True


@remembered
def _loader() -> object:
    """Differs after any change to the reading rules or an upgrade of a library that they use."""
    package = Path(__file__).parents[2]
    packages = ("_sources", "_language", "_privacy", "_readers")
    rules = sorted(path for name in packages for path in package.glob(f"{name}/**/*.py"))
    libraries = [Path(spec.origin) for name in _LIBRARIES if (spec := find_spec(name)) and spec.origin]
    return sys.version, [file_stamp(path)[:2] for path in rules + libraries]


def make_private_folder(folder: Path) -> None:
    # mkdir(parents=True) would leave the parents, home among them, open to others.
    if not folder.parent.exists() and folder.parent != folder:
        make_private_folder(folder.parent)
    folder.mkdir(0o700, exist_ok=True)


def _line(content: object) -> bytes:
    return json.dumps(content).encode() + b"\n"


class _Checksummed(io.RawIOBase):
    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.checksum = stream, xxhash.xxh3_128()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.checksum.update(data)
        return self.stream.write(data)


def _write(stream: IO[bytes], origin: bytes, version: str, contents: FileContents) -> None:
    sheets = [
        [sheet.name, list(map(notice_to_json, sheet.notices)), sheet.descriptions, sheet.caption, sheet.view]
        for sheet in contents.sheets
    ]
    sink = _Checksummed(stream)
    sink.write(origin + _line({"version": version, "prose": contents.prose, "sheets": sheets}))
    for sheet in contents.sheets:
        table = pa.Table.from_pandas(sheet.frame, preserve_index=False, nthreads=1)
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    stream.write(sink.checksum.digest())


def _read_body(path: Path, stream: IO[bytes], origin: bytes) -> tuple[str, FileContents]:
    line = stream.readline()
    offset = stream.tell()
    # Read, not mapped: a mapped copy that is cut short while its tables are in use would end the process.
    body = pa.allocate_buffer(max(0, os.fstat(stream.fileno()).st_size - offset - CHECKSUM_BYTES))

    def read_block(start: int) -> None:
        with path.open("rb") as own:
            own.seek(offset + start)
            own.readinto(memoryview(body)[start : start + BLOCK_BYTES])

    map_with_progress(read_block, range(0, body.size, BLOCK_BYTES), ignore_progress)
    checksum = xxhash.xxh3_128(origin + line)
    checksum.update(body)
    stream.seek(offset + body.size)
    if stream.read() != checksum.digest():
        raise ValueError("The copy is damaged.")
    about = json.loads(line)
    frames = pa.BufferReader(body)
    contents = FileContents(prose=about["prose"])
    for name, notices, *rest in about["sheets"]:
        frame = pa.ipc.open_stream(frames).read_all().to_pandas()
        contents.sheets.append(ParsedTable(name, frame, list(map(notice_from_json, notices)), *rest))
    return about["version"], contents
