"""Reads a text file of any size, compressed or not, as pieces of UTF-8."""

from __future__ import annotations

import codecs
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.compression import open_decompressed
from threadframe._readers.encoding import Encoding, convert_to_utf8, detect_encoding
from threadframe._readers.size_limits import MEGABYTE

START_BYTES = 200_000
PIECE_BYTES = 8 * MEGABYTE
MAX_LINE_BYTES = 32 * MEGABYTE


def last_line_end(data: bytes, end: int) -> int:
    """Returns where the last whole line before `end` stops, or 0. A final CR may be half of a CRLF."""
    return data.rfind(b"\n", 0, end) + 1 or data.rfind(b"\r", 0, max(0, end - 1)) + 1


class TextFileStream:
    """A text file that can be read from its beginning any number of times."""

    def __init__(self, path: Path, encoding_name: str | None) -> None:
        self.path = path
        self.share_read = 0.0
        self.encoding = Encoding.named(encoding_name) if encoding_name else None
        """None while only ASCII has been read. Detecting it may take a reading of the whole file."""
        with open_decompressed(path) as (stream, file):
            self.is_compressed = stream is not file
            self.start = stream.read(START_BYTES)
            """The first bytes, decompressed but not decoded."""

    @property
    def notices(self) -> list[Notice]:
        """What the user is told of the encoding."""
        return list(self.encoding.notices) if self.encoding else []

    def pieces(self) -> Generator[bytes]:
        """Yields the whole text as UTF-8, in pieces of whole lines."""
        with closing(self._read_chunks(track_progress=True)) as chunks:
            pieces = _whole_lines(self._decode(_whole_lines(chunks)))
            if first := next(pieces, b"").removeprefix(codecs.BOM_UTF8):
                yield first
            yield from pieces

    def _decode(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        line = 1
        for piece in pieces:
            # NULs are ASCII too, but they may be a sign of UTF-16.
            if self.encoding is None and (not piece.isascii() or b"\0" in piece):
                with closing(self._read_chunks(track_progress=False)) as chunks:
                    self.encoding = detect_encoding(_whole_lines(chunks))
            if self.encoding:
                yield from convert_to_utf8(chain([piece], pieces), self.encoding.name, line)
                return
            yield piece
            line += piece.count(b"\n")

    def _read_chunks(self, *, track_progress: bool) -> Generator[bytes]:
        with open_decompressed(self.path) as (stream, file):
            size = self.path.stat().st_size
            while chunk := stream.read(PIECE_BYTES):
                if track_progress:
                    self.share_read = min(1, file.tell() / size)
                yield chunk


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Cuts the same bytes anew, at the ends of lines."""
    rest = b""
    for chunk in chunks:
        end = last_line_end(chunk, len(chunk))
        if end and end == len(chunk) and not rest:
            yield chunk
        elif end:
            yield rest + memoryview(chunk)[:end]
            rest = chunk[end:]
        else:
            rest += chunk
            if len(rest) > MAX_LINE_BYTES:
                raise DataError(reading.LINE_TOO_LONG(count=MAX_LINE_BYTES // MEGABYTE))
    if rest:
        yield rest
