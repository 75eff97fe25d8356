"""Reads files that are compressed with gzip, bzip2 or xz, whole or as a stream."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._readers.size_limits import MEGABYTE, check_size
from threadframe._settings import Limits

PROBE_BYTES = 8 * MEGABYTE
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)


def decompress(data: bytes, limits: Limits) -> bytes:
    """Returns the decompressed bytes, or `data` itself if it is not compressed."""
    decompressor = _find_decompressor(data)
    if decompressor is None:
        return data
    if decompressor is gzip.open:
        # The last four bytes give the size modulo 4 GB, which refuses most bombs at once. A cut file ends in
        # arbitrary bytes, so a size that gzip's best ratio could not reach is ignored.
        stated_size = int.from_bytes(data[-4:], "little")
        if 100 * len(data) < stated_size < 1100 * len(data):
            check_size(stated_size, limits)
    try:
        # It is measured before it is kept, so that refusing a bomb takes no memory.
        with decompressor(io.BytesIO(data)) as stream:
            while stream.read(MEGABYTE):
                check_size(stream.tell(), limits)
            stream.seek(0)
            return bytes(stream.read())
    except _READ_ERRORS as error:
        raise DataError(reading.CANNOT_DECOMPRESS(cause=str(error))) from None


@contextmanager
def open_decompressed(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yields the decompressed stream and the file under it, which are one if the file is not compressed."""
    decompressor = None
    try:
        if not path.is_file():
            raise DataError(reading.NOT_A_FILE())
        with path.open("rb") as file:
            decompressor = _find_decompressor(file.peek(8))
            with decompressor(file) if decompressor else file as stream:
                yield stream, file
    except _READ_ERRORS as error:
        if decompressor:
            raise DataError(reading.CANNOT_DECOMPRESS(cause=str(error))) from None
        raise DataError(reading.CANNOT_OPEN(cause=str(getattr(error, "strerror", error)))) from None


def estimate_decompressed_bytes(path: Path) -> int:
    """Returns a file's decompressed size. A long one is taken to shrink throughout as its start does."""
    with open_decompressed(path) as (stream, file):
        size = path.stat().st_size
        if stream is file:
            return size
        # A decompressor reads ahead, so the ratio means little until it has read a good deal.
        while stream.tell() < 32 * PROBE_BYTES and (stream.tell() < PROBE_BYTES or file.tell() < MEGABYTE):
            if not stream.read(MEGABYTE):
                return stream.tell()
        return stream.tell() * size // file.tell()


def _find_decompressor(start: bytes) -> Callable[[IO[bytes]], Any] | None:
    for magic, decompressor in _DECOMPRESSORS.items():
        if re.match(magic, start):
            return decompressor
    return None
