"""Bytes to text. Detectors go wrong on short files, so the usual encodings are tried first, by rule."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass

import pyarrow as pa

from threadframe._errors import DataError
from threadframe._readers.grid import as_one_cell
from threadframe._records import Notice

SAMPLE_BYTES = 200_000
MIN_PLAUSIBLE_SHARE = 0.7
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DETECTED = ["cp949", "cp932", "euc_jp", "gb18030", "big5", "koi8_r", "mac_roman", "cp850", "cp874"]
_DETECTED += [f"cp{page}" for page in range(1250, 1258)]
_NON_ASCII_LINE = re.compile(rb"[^\r\n\x80-\xff]{0,80}[\x80-\xff][^\r\n]*")
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_NOT_WESTERN = re.compile(
    # Long runs of accents, and signs inside words, are what other code pages look like in cp1252.
    r"[À-ÿ]{4}|[A-Za-z][¡-¬¯-³µ¶¸-¿†‡ˆ‰ƒ][a-z]|[a-z][¹¿¥¾]|[³¹][a-z]|[a-z][ÕŽŸŠ]"
)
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


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """Never drops or replaces a byte: what cannot be decoded is an error or a warning."""
    encoding = encoding or _wide_encoding(data)
    if encoding:
        return _decoded(data, encoding, Notice("read", f"Read as {encoding.upper()}."))
    data = data.removeprefix(codecs.BOM_UTF8)
    head = data[:SAMPLE_BYTES]
    if len(_CONTROL.findall(head)) > max(2, len(head) // 50):
        raise DataError("it is not text or a known table format. Save it as CSV or xlsx.")
    if data.isascii():
        return Decoded(data)
    if _is_utf8(data):
        return _with_windows_punctuation(data)
    sample = _non_ascii_lines(data)
    if _mostly_utf8(sample):
        return _repaired(data)
    for name, plausible in (("cp949", _is_korean), ("cp932", _is_japanese), ("cp1252", _is_western)):
        if (text := _try(sample, name)) and plausible(text):
            return _decoded(data, name, Notice("read", f"Read as {name.upper()}."))
    name = _detect(sample)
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


def _with_windows_punctuation(data: bytes) -> Decoded:
    """Converting cp1252 as if it were Latin-1 turns its quotes, dashes and € into control codes."""
    if b"\xc2" not in data or not _C1_CONTROL.search(data):
        return Decoded(data)
    data = _C1_CONTROL.sub(lambda found: (_try(found[1], "cp1252") or found[0].decode()).encode(), data)
    return Decoded(
        data, (Notice("read", "Control codes were read as the CP1252 signs that they stand for."),)
    )


def _is_utf8(data: bytes) -> bool:
    """Arrow checks the bytes where they lie; decoding them would take up to four times their room."""
    try:
        as_one_cell(pa.py_buffer(data)).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def _try(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None


def _wide_encoding(data: bytes) -> str | None:
    for bom, name in _BOMS:
        if data.startswith(bom):
            return name
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 16 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _non_ascii_lines(data: bytes) -> bytes:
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


def _repaired(data: bytes) -> Decoded:
    """Rows from an older program were appended to a UTF-8 file, or the file was cut mid-letter."""
    lines = data.splitlines(keepends=True)
    odd = [number for number, line in enumerate(lines) if _try(line, "utf-8") is None]
    for number in odd:
        text = _try(lines[number], "cp949")
        if not (text and _is_korean(text)):
            escaped = lines[number].decode("utf-8", "surrogateescape")
            text = _BAD_BYTE.sub(lambda m: _try(bytes([ord(m[0]) - 0xDC00]), "cp1252") or "\ufffd", escaped)
        lines[number] = text.encode()
    message = (
        f"The file is UTF-8 except for {len(odd):,} of its lines, first line {odd[0] + 1:,}. "
        "Their letters were guessed; check them."
    )
    return Decoded(b"".join(lines), (Notice("encoding", message),))


def _is_korean(text: str) -> bool:
    letters = [char for char in text if not char.isascii() and char.isalpha()]
    # The 2,350 syllables of EUC-KR cover nearly all real text; other code pages land outside them.
    common = sum("가" <= char <= "힣" and len(char.encode("euc_kr")) == 2 for char in letters)
    if not letters:
        return any(sign in text for sign in "℃△▲※￦㎡㎏")
    return common >= MIN_PLAUSIBLE_SHARE * len(letters)


def _is_japanese(text: str) -> bool:
    wide = [char for char in text if not char.isascii()]
    return sum("ぁ" <= char <= "ヶ" for char in wide) >= max(2, len(wide) / 10)


def _is_western(text: str) -> bool:
    accents = len(text) - len(text.encode("ascii", "ignore"))
    dense = len(re.findall(r"[^\x00-\x7f]{3}", text)) * 3 > accents / 2
    return not dense and len(_NOT_WESTERN.findall(text)) <= accents / 50


def _detect(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_DETECTED).best()
    if best:
        return best.encoding
    return "cp1252" if _try(sample, "cp1252") else "latin-1"
