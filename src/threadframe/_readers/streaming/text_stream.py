"""A text file of any size, packed or not, as pieces of UTF-8."""

from __future__ import annotations

import codecs
import lzma
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from operator import add
from pathlib import Path
from typing import Any

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.encoding import (
    SAMPLE_BYTES,
    decode_text,
    detect_wide_encoding,
    is_valid_utf8,
    repair_mixed_encoding,
    repair_windows_punctuation,
    sample_non_ascii_lines,
)
from threadframe._readers.files import DECOMPRESSORS
from threadframe._readers.size_limits import MEGABYTE
from threadframe._readers.streaming.tally import NoticeTally
from threadframe._text import clip_line

PIECE_BYTES = 8 * MEGABYTE
MAX_LINE_BYTES = 32 * MEGABYTE
PROBE_BYTES = 8 * MEGABYTE
_AS_ASCII = bytes(range(128)) + b"?" * 128
_ENCODING_NAME = re.compile(r"(?:Read as|guessed to be) ([\w-]+)\.")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The unpacked stream, and the file under it."""
    unpack = None
    try:
        if not path.is_file():
            raise DataError("it is a broken link or not an ordinary file. Point to the file itself.")
        with path.open("rb") as file:
            start = file.peek(8)
            unpack = next((opener for magic, opener in DECOMPRESSORS.items() if re.match(magic, start)), None)
            with unpack(file) if unpack else file as stream:  # type: ignore[arg-type]
                yield stream, file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if unpack:
            problem = f"it cannot be unpacked ({clip_line(error, 80)}). Download or export it again."
        else:
            problem = (
                f"it cannot be opened ({getattr(error, 'strerror', error)}). "
                "Check its permissions, and close any program that holds it."
            )
        raise DataError(problem) from None


def estimate_decompressed_bytes(path: Path) -> int:
    """A long packed file is taken to shrink throughout as its beginning does."""
    with _opened(path) as (stream, file):
        size = path.stat().st_size
        if stream is file:
            return size
        # An unpacker reads ahead, so the ratio means little until it has had a good deal.
        while stream.tell() < 32 * PROBE_BYTES and (stream.tell() < PROBE_BYTES or file.tell() < MEGABYTE):
            if not stream.read(MEGABYTE):
                return int(stream.tell())
        return int(stream.tell() * size // file.tell())


def last_line_end(data: bytes, end: int) -> int:
    """Where the last whole line before `end` stops. A final CR may be half of a CRLF."""
    return data.rfind(b"\n", 0, end) + 1 or data.rfind(b"\r", 0, max(0, end - 1)) + 1


class TextFileStream:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.share, self.tally = path, 0.0, NoticeTally()
        with _opened(path) as (stream, _):
            self.start: bytes = stream.read(SAMPLE_BYTES)
        self._told = encoding or detect_wide_encoding(self.start)

    def pieces(self) -> Generator[bytes]:
        """From the beginning, each time. Each piece is whole lines."""
        self.tally = NoticeTally()
        if not self._told:
            # Refuses what is not text.
            decode_text(self.start.translate(_AS_ASCII))
        pieces = _whole_lines(self._decoded(self._told) if self._told else self._bytes(watched=True))
        lines = 0
        for piece in pieces:
            piece = piece if lines else piece.removeprefix(codecs.BOM_UTF8)
            yield piece if self._told or piece.isascii() else self._as_utf8(piece, lines)
            lines += piece.count(b"\n") or piece.count(b"\r")

    def _bytes(self, *, watched: bool) -> Generator[bytes]:
        with _opened(self.path) as (stream, file):
            size = self.path.stat().st_size
            while data := stream.read(PIECE_BYTES):
                if watched:
                    self.share = min(1, file.tell() / size)
                yield data

    def _decoded(self, encoding: str) -> Iterator[bytes]:
        self.tally.add(decode_text(b"", encoding).notices)
        decoder, lines = codecs.getincrementaldecoder(encoding)(), 0
        try:
            for data in self._bytes(watched=True):
                yield (piece := decoder.decode(data).encode())
                lines += piece.count(b"\n")
            yield decoder.decode(b"", True).encode()
        except UnicodeError as error:
            raise _invalid(error, encoding, lines) from None

    def _as_utf8(self, piece: bytes, lines: int) -> bytes:
        if self._legacy is None:
            decoded = (
                repair_windows_punctuation(piece) if is_valid_utf8(piece) else repair_mixed_encoding(piece)
            )
            self.tally.add(decoded.notices, partial(add, lines))
            return decoded.utf8
        encoding, notice = self._legacy
        self.tally.add([notice])
        try:
            return piece.decode(encoding).encode()
        except UnicodeError as error:
            raise _invalid(error, encoding, lines) from None

    @cached_property
    def _legacy(self) -> tuple[str, Notice] | None:
        """The encoding, unless it is UTF-8. The lines that tell it may lie anywhere in the file."""
        sample = b""
        with closing(self._bytes(watched=False)) as source:
            for piece in _whole_lines(source):
                if not (piece := piece.removeprefix(codecs.BOM_UTF8)).isascii():
                    sample += sample_non_ascii_lines(piece) + b"\n"
                if len(sample) >= SAMPLE_BYTES:
                    break
        for notice in decode_text(sample_non_ascii_lines(sample)).notices:
            if found := _ENCODING_NAME.search(notice.message):
                return found[1], notice
        return None


def _whole_lines(source: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for data in source:
        if end := last_line_end(data, len(data)):
            yield rest + memoryview(data)[:end]
            rest = data[end:]
        elif len(rest := rest + data) > MAX_LINE_BYTES:
            raise DataError(f"it has a line of over {MAX_LINE_BYTES // MEGABYTE} MB. Export it as CSV.")
    if rest:
        yield rest


def _invalid(error: UnicodeError, encoding: str, lines: int) -> DataError:
    if isinstance(error, UnicodeDecodeError):
        lines += error.object.count(b"\n", 0, error.start)
    return DataError(
        f"line {lines + 1:,} is not valid {encoding.upper()}. "
        "Set the right encoding in threadframe.toml, or save the file as UTF-8."
    )
