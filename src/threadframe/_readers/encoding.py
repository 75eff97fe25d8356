"""Bytes to text. Most old encodings decode most bytes, so the text that each gives is weighed."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass

import pyarrow as pa

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.spelling import encoding_cost_bits
from threadframe._readers.text_arrays import buffer_as_array

SAMPLE_BYTES = 200_000
MAX_WORDS = 200
MAX_WORD_BYTES = 60
SURE_BITS = 3
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_USUAL = {"cp949": 0, "cp1252": 0, "cp932": 5}
# The bits that each encoding's text must make up for, so that a word or two cannot unseat a usual one.
_HANDICAPS = {
    **_USUAL,
    **dict.fromkeys(("gb18030", "cp1250", "cp1254"), 9),
    **dict.fromkeys(("cp950", "cp1251", "cp1257"), 11),
    **dict.fromkeys(("cp1253", "cp1255", "cp1256", "cp1258", "cp874", "euc_jp"), 14),
    **dict.fromkeys(("koi8_r", "mac_roman", "cp850"), 16),
}
_WORD = re.compile(rb"[0-9@-~\x80-\xff]+")
_NON_ASCII_LINE = re.compile(rb"[^\r\n\x80-\xff]{0,80}[\x80-\xff][^\r\n]*")
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_C1_CONTROL = re.compile(rb"\xc2([\x80-\x9f])")
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_HINT = "If the text looks wrong, set encoding in threadframe.toml."


@dataclass(frozen=True)
class Decoded:
    utf8: bytes
    notices: tuple[Notice, ...] = ()

    @property
    def text(self) -> str:
        return self.utf8.decode()


def decode_text(data: bytes, encoding: str | None = None) -> Decoded:
    """Never drops or replaces a byte: what cannot be decoded is an error or a warning."""
    encoding = encoding or detect_wide_encoding(data)
    if encoding:
        return _decoded(data, encoding, Notice("read", f"Read as {encoding.upper()}."))
    data = data.removeprefix(codecs.BOM_UTF8)
    head = data[:SAMPLE_BYTES]
    if len(_CONTROL.findall(head)) > max(2, len(head) // 50):
        raise DataError("it is not text or a known table format. Save it as CSV or xlsx.")
    if data.isascii():
        return Decoded(data)
    if is_valid_utf8(data):
        return repair_windows_punctuation(data)
    sample = sample_non_ascii_lines(data)
    if _mostly_utf8(sample):
        return repair_mixed_encoding(data)
    name, sure = _likeliest(sample)
    if sure:
        return _decoded(data, name, Notice("read", f"Read as {name.upper()}."))
    return _decoded(
        data, name, Notice("ambiguous", f"The encoding was guessed to be {name.upper()}. {_HINT}")
    )


def _decoded(data: bytes, encoding: str, notice: Notice) -> Decoded:
    try:
        return Decoded(data.decode(encoding).removeprefix("\ufeff").encode(), (notice,))
    except UnicodeError as error:
        line = data.count(b"\n", 0, error.start if isinstance(error, UnicodeDecodeError) else 0) + 1
        raise DataError(
            f"line {line:,} is not valid {encoding.upper()}. "
            "Set the right encoding in threadframe.toml, or save the file as UTF-8."
        ) from None


def repair_windows_punctuation(data: bytes) -> Decoded:
    """Converting cp1252 as if it were Latin-1 turns its quotes, dashes and € into control codes."""
    if b"\xc2" not in data or not _C1_CONTROL.search(data):
        return Decoded(data)
    data = _C1_CONTROL.sub(lambda found: (_try(found[1], "cp1252") or found[0].decode()).encode(), data)
    return Decoded(
        data, (Notice("read", "Control codes were read as the CP1252 signs that they stand for."),)
    )


def is_valid_utf8(data: bytes) -> bool:
    """Arrow checks the bytes where they lie; decoding them would take up to four times their room."""
    try:
        buffer_as_array(pa.py_buffer(data)).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def _try(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None


def detect_wide_encoding(data: bytes) -> str | None:
    for bom, name in _BOMS:
        if data.startswith(bom):
            return name
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 16 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def sample_non_ascii_lines(data: bytes) -> bytes:
    """Only these tell encodings apart, and the first of them may be far into the file."""
    lines: list[bytes] = []
    size = position = 0
    high = re.compile(rb"[\x80-\xff]")
    while size < SAMPLE_BYTES and (found := high.search(data, position)):
        line = _NON_ASCII_LINE.search(data, max(position, found.start() - 80))
        assert line is not None
        lines.append(line[0])
        size += len(line[0])
        position = line.end()
    return b"\n".join(lines)


def _mostly_utf8(sample: bytes) -> bool:
    text = sample.decode("utf-8", "surrogateescape")
    bad = len(_BAD_BYTE.findall(text))
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    return good >= 2 * bad


def repair_mixed_encoding(data: bytes) -> Decoded:
    """Rows from an older program were appended to a UTF-8 file, or the file was cut mid-letter."""
    lines = data.splitlines(keepends=True)
    odd = [number for number, line in enumerate(lines) if _try(line, "utf-8") is None]
    for number in odd:
        text = _try(lines[number], "cp949")
        if not text or encoding_cost_bits([lines[number]], "cp949") > encoding_cost_bits(
            [lines[number]], "cp1252"
        ):
            escaped = lines[number].decode("utf-8", "surrogateescape")
            text = _BAD_BYTE.sub(lambda m: _try(bytes([ord(m[0]) - 0xDC00]), "cp1252") or "\ufffd", escaped)
        lines[number] = text.encode()
    message = (
        f"The file is UTF-8 except for {len(odd):,} of its lines, first line {odd[0] + 1:,}. "
        "Their letters were guessed; check them."
    )
    return Decoded(b"".join(lines), (Notice("encoding", message),))


def _likeliest(sample: bytes) -> tuple[str, bool]:
    """The encoding whose text is the most like writing, and whether that is more than a guess."""
    # A word that repeats is no new evidence.
    distinct = dict.fromkeys(word[:MAX_WORD_BYTES] for word in _WORD.findall(sample) if not word.isascii())
    words = list(distinct)[:: 1 + len(distinct) // MAX_WORDS]
    readings: dict[str, tuple[float, str]] = {}
    for name, handicap in _HANDICAPS.items():
        if (text := _try(sample, name)) and text not in readings:
            readings[text] = (handicap + encoding_cost_bits(words, name), name)
    (least, name), *others = sorted(readings.values())
    return name, name in _USUAL and all(bits >= least + SURE_BITS for bits, _ in others)
