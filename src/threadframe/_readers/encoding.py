"""Finds the encoding of a file's bytes, and converts them to UTF-8."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import charset_normalizer
import pyarrow as pa

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.text_arrays import buffer_as_array

UTF8 = "utf-8"
SAMPLE_BYTES = 200_000
_SCAN_BYTES = 64 * 1024
# Chosen by measuring real files and small samples of them. Each further candidate costs Korean or Western
# files: CP932 takes "m³" and "DESCRIÇÃO" for Japanese, cp1250 turns £ into Ł, and GB18030 fits nearly every
# Korean file as well. The library's default threshold did best: a lower one refuses Western files, and a
# higher one lets more files in other encodings pass for cp1252.
_CANDIDATES = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp949", "cp1252"]
# Whenever a Korean or Western sample was misread, either the best match had some "chaos", the library's share
# of odd text, or the next had less than half of this.
_CLOSE_RIVAL_CHAOS = 0.04
_OPENING_LINES = re.compile(rb"(?:[^\r\n]*[\r\n]+){0,10}")
_NON_ASCII_BYTE = re.compile(rb"[\x80-\xff]")
_NON_ASCII_LINE = re.compile(rb"[^\r\n\x80-\xff]{0,80}[\x80-\xff][^\r\n]*[\r\n]?")
# Up to 16 kB that cut no character of any candidate in half: all of a short file, or else a multiple of four
# bytes that ends in two ASCII bytes.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:..){1,8192}\Z|(?:.{4}){1,4096}(?<=[\0-\x7f]{2})")


@dataclass(frozen=True)
class Encoding:
    """A file's encoding, with the notices that tell the user of it."""

    name: str
    notices: tuple[Notice, ...] = ()

    @classmethod
    def named(cls, name: str) -> Encoding:
        """Returns an encoding that is known for sure, such as the one in the settings."""
        return cls(name, (reading.ENCODING(encoding=name.upper()),))


@dataclass(frozen=True)
class DecodedText:
    """A whole file as UTF-8, with the notices about the encoding that it had."""

    utf8: bytes
    notices: tuple[Notice, ...] = ()

    @property
    def text(self) -> str:
        return self.utf8.decode()


def decode_text(data: bytes, encoding_name: str | None = None) -> DecodedText:
    """Converts a whole file to UTF-8, detecting its encoding unless one is named."""
    encoding = Encoding.named(encoding_name) if encoding_name else detect_encoding([data])
    utf8 = b"".join(convert_to_utf8([data], encoding.name))
    return DecodedText(utf8.removeprefix(codecs.BOM_UTF8), encoding.notices)


def detect_encoding(pieces: Iterable[bytes]) -> Encoding:
    """Detects the encoding of a file that comes in pieces of whole lines. It takes only those that it needs.

    If another encoding fits about as well, the notice is a warning. If none fits, the file is refused.
    """
    sample = _sample(iter(pieces))
    # The library is not asked about valid UTF-8, since a few odd signs make it prefer CP949 or cp1252.
    # UTF-16 without a byte order mark can be valid UTF-8 too, but it is full of NULs.
    if _is_valid_utf8(sample) and sample.count(0) <= len(sample) / 16:
        return Encoding(UTF8)
    # A charset that the text declares is ignored, since exporters copy it from a template.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_CANDIDATES, preemptive_behaviour=False)
    best = matches.best()
    if best is None:
        raise DataError(reading.UNKNOWN_ENCODING())
    name = codecs.lookup(best.encoding).name
    if len(matches) > 1 and (best.chaos > 0 or matches[1].chaos < _CLOSE_RIVAL_CHAOS):
        return Encoding(name, (reading.GUESSED_ENCODING(encoding=name.upper()),))
    return Encoding(UTF8) if name == UTF8 else Encoding.named(name)


def convert_to_utf8(pieces: Iterable[bytes], encoding_name: str, first_line: int = 1) -> Iterator[bytes]:
    """Converts each piece of a file to UTF-8. A byte that does not fit is an error, and is never replaced."""
    decoder = codecs.getincrementaldecoder(encoding_name)()
    line = first_line
    previous = b""
    try:
        for piece in pieces:
            line += previous.count(b"\n")
            has_pending_bytes = bool(decoder.getstate()[0])
            if encoding_name != UTF8 or has_pending_bytes or not _is_valid_utf8(piece):
                piece = decoder.decode(piece).encode()
            yield piece
            previous = piece
        line += previous.count(b"\n")
        if rest := decoder.decode(b"", final=True):
            yield rest.encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise DataError(reading.WRONG_ENCODING(rows=[line], encoding=encoding_name.upper())) from None


def _sample(pieces: Iterator[bytes]) -> bytes:
    """Returns a file's first lines, and those further on that are not ASCII.

    The library looks at a few short stretches only, and the lines that tell encodings apart may lie anywhere.
    It needs the first lines too, as it misjudges a word or two with nothing around them.
    """
    first = next(pieces, b"")
    # UTF-16 and UTF-32 are full of NULs, and cannot be cut into lines as bytes.
    if (start := _WHOLE_CHARACTERS.match(first)) and b"\0" in start[0]:
        return start[0]
    opening = _OPENING_LINES.match(first, 0, SAMPLE_BYTES)
    assert opening is not None
    sample = bytearray(opening[0])
    later_lines = chain.from_iterable(map(_non_ascii_lines, pieces))
    for line in chain(_non_ascii_lines(first, opening.end()), later_lines):
        sample += line
        if len(sample) >= SAMPLE_BYTES:
            break
    return bytes(sample)


def _non_ascii_lines(data: bytes, position: int = 0) -> Iterator[bytes]:
    for start in range(position, len(data), _SCAN_BYTES):
        end = start + _SCAN_BYTES
        # This test is many times quicker than the search.
        if data[start:end].isascii():
            continue
        while found := _NON_ASCII_BYTE.search(data, max(position, start), end):
            line = _NON_ASCII_LINE.search(data, max(position, found.start() - 80))
            assert line is not None
            yield line[0]
            position = line.end()


def _is_valid_utf8(data: bytes) -> bool:
    # Arrow checks the bytes where they lie. Decoding them would take up to four times their size.
    try:
        buffer_as_array(pa.py_buffer(data)).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True
