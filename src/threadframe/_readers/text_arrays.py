"""Fast operations on Arrow arrays of text cells, many of them on the raw bytes."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

TextArray: TypeAlias = pa.Array
"""Trimmed large_string cells, with "" for a blank and no nulls."""
Mask = NDArray[np.bool_]
RowIndices = NDArray[np.intp]
Bytes = NDArray[np.uint8]

ARROW_TEXT = pa.large_string()
SPARE_CAPACITY = 1.4
SPACES = " \t\r\n\x00\x1a\xa0\u3000\u200b\u202f\ufeff"
# Combining accents, kana voicing marks and Hangul jamo: what macOS writes in place of whole letters.
_DECOMPOSED = r"[\x{0300}-\x{036f}\x{1160}-\x{11ff}\x{3099}\x{309a}]"
_DECOMPOSED_LEADS = frozenset(b"\xcc\xcd\xe1\xe3")
# A program that took cp1252 for Latin-1 has left these control codes in place of its quotes, dashes and €.
_CONTROL_CODES = r"[\x{80}-\x{9f}]"
_CONTROL_CODE_LEAD = 0xC2
_WINDOWS_PUNCTUATION = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
# Exports write ="00123" to stop Excel from dropping the zeros.
_TEXT_FORMULA = r'^\s*="([^"]*)"\s*$'
_ASCII_SPACES = SPACES.encode("ascii", "ignore")
_WIDE_SPACE_LEADS = frozenset(space.encode()[0] for space in SPACES if not space.isascii())
_SCAN_BYTES = 256 * 1024


class GrowingColumn:
    """A text column that is built by appending pieces.

    Each piece is copied in as it arrives, so that the next one can reuse its memory. Fresh memory is slow.
    """

    def __init__(self) -> None:
        self._offsets = np.zeros(1, np.int64)
        self._data = np.zeros(0, np.uint8)
        self._height = 0

    def extend(self, piece: TextArray, share: float) -> None:
        """Appends a piece. `share` is how much of the whole column has arrived, this piece included."""
        offsets = _offsets_and_data(piece)[0]
        data = all_bytes(piece)
        offset_count = self._height + 1
        byte_count = int(self._offsets[self._height])
        self._offsets = _ensure_capacity(self._offsets, offset_count, len(piece), share)
        self._data = _ensure_capacity(self._data, byte_count, len(data), share)
        new_offsets = self._offsets[offset_count : offset_count + len(piece)]
        np.add(offsets[1:], byte_count - offsets[0], out=new_offsets)
        self._data[byte_count : byte_count + len(data)] = data
        self._height += len(piece)

    def finish(self) -> TextArray:
        """Returns the whole column, tidied."""
        offsets = self._offsets[: self._height + 1]
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self._data[: offsets[-1]])]
        return tidy_cells(pa.Array.from_buffers(ARROW_TEXT, self._height, buffers))


def _ensure_capacity(array: NDArray[Any], used: int, more: int, share: float) -> NDArray[Any]:
    if used + more <= len(array):
        return array
    # Capacity that is never written to takes no memory.
    larger = np.empty(int((used + more) / share * SPARE_CAPACITY), array.dtype)
    larger[:used] = array[:used]
    return larger


def tidy_cells(texts: TextArray) -> TextArray:
    """Trims the cells, unwraps ="..." formulas, mends Windows punctuation and composes letters."""
    # Looking for single bytes is many times quicker than the work that their absence rules out.
    leads = {*_WIDE_SPACE_LEADS, *_DECOMPOSED_LEADS, _CONTROL_CODE_LEAD}
    found = find_bytes_present(texts, {*_ASCII_SPACES, *leads, ord("=")})
    if ord("=") in found:
        texts = pc.replace_substring_regex(texts, _TEXT_FORMULA, r"\1")
    if found & _WIDE_SPACE_LEADS:
        texts = pc.utf8_trim(texts, SPACES)
    elif not found.isdisjoint(_ASCII_SPACES) and (
        min(first_bytes(texts).min(), last_bytes(texts).min()) <= max(_ASCII_SPACES)
    ):
        texts = pc.ascii_trim(texts, _ASCII_SPACES)
    if _CONTROL_CODE_LEAD in found and regex_mask(texts, _CONTROL_CODES).any():
        texts = map_distinct(texts, lambda text: text.translate(_WINDOWS_PUNCTUATION))
    if found & _DECOMPOSED_LEADS and regex_mask(texts, _DECOMPOSED).any():
        return map_distinct(texts, lambda text: unicodedata.normalize("NFC", text))
    return texts


def map_distinct(texts: TextArray, change: Callable[[str], str]) -> TextArray:
    """Applies a Python function to every cell, calling it once for each distinct value."""
    distinct, codes = factorize_texts(texts)
    return pa.array([change(text) for text in distinct.to_pylist()], ARROW_TEXT).take(codes)


def factorize_texts(texts: TextArray) -> tuple[TextArray, RowIndices]:
    """Returns the distinct values, and each cell's index among them."""
    encoded = texts.dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def nonblank_mask(texts: TextArray) -> Mask:
    """Marks the cells that are not blank."""
    offsets = _offsets_and_data(texts)[0]
    return offsets[1:] > offsets[:-1]


def _offsets_and_data(texts: TextArray) -> tuple[NDArray[np.int64], Bytes]:
    """Returns where each cell starts and the last one ends, and the bytes that those offsets point into."""
    if not len(texts):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    if texts.type != ARROW_TEXT:
        texts = texts.cast(ARROW_TEXT)
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset :][: len(texts) + 1]
    return offsets, np.frombuffer(data_buffer or b"", np.uint8)


def byte_lengths(texts: TextArray) -> NDArray[np.int64]:
    """Returns the length of each cell in bytes."""
    return np.diff(_offsets_and_data(texts)[0])


def all_bytes(texts: TextArray) -> Bytes:
    """Returns the bytes of all cells, end to end."""
    offsets, data = _offsets_and_data(texts)
    return data[offsets[0] : offsets[-1]]


def first_bytes(texts: TextArray) -> Bytes:
    """Returns each cell's first byte, which is arbitrary for a blank cell.

    It is a quick way to rule cells out before a pattern is tried.
    """
    offsets, data = _offsets_and_data(texts)
    return data.take(offsets[:-1], mode="clip") if len(data) else np.zeros(len(texts), np.uint8)


def last_bytes(texts: TextArray) -> Bytes:
    """Returns each cell's last byte, which is arbitrary for a blank cell."""
    offsets, data = _offsets_and_data(texts)
    return data.take(offsets[1:] - 1, mode="clip") if len(data) else np.zeros(len(texts), np.uint8)


def byte_in_mask(data: Bytes, wanted: bytes) -> Mask:
    """Marks the bytes of `data` that are among `wanted`."""
    return np.frombuffer(bytearray(data.data).translate(_membership_table(wanted)), bool)


@cache
def _membership_table(wanted: bytes) -> bytes:
    return bytes(byte in wanted for byte in range(256))


def find_bytes_present(texts: TextArray, wanted: set[int]) -> set[int]:
    """Returns the bytes among `wanted` that occur in some cell."""
    data = all_bytes(texts)
    found: set[int] = set()
    for start in range(0, len(data), _SCAN_BYTES):
        block = data[start : start + _SCAN_BYTES].tobytes()
        found |= {byte for byte in wanted - found if byte in block}
    return found


def buffer_as_array(data: pa.Buffer) -> pa.Array:
    """Wraps a buffer as an array of one cell, so that Arrow can work on it without a copy."""
    offsets = pa.py_buffer(np.array([0, data.size], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])


def regex_mask(texts: TextArray, pattern: str) -> Mask:
    """Marks the cells in which the RE2 pattern is found."""
    # Compiling the pattern costs more than searching a short column, and there can be 10,000 of those.
    return as_mask(pc.match_substring_regex(texts, pattern)) if len(texts) else np.zeros(0, bool)


def as_mask(flags: pa.Array) -> Mask:
    """Converts Arrow's booleans to NumPy's."""
    mask: Mask = flags.to_numpy(zero_copy_only=False)
    return mask


def sample_evenly(texts: TextArray, limit: int) -> TextArray:
    """Returns up to `limit` cells, spread evenly over the column."""
    if len(texts) <= limit:
        return texts
    return texts.take(np.linspace(0, len(texts) - 1, limit).astype(np.intp))


def take_rows(column: TextArray, rows: RowIndices) -> TextArray:
    """Returns the cells at some ascending row indices, without a copy if the rows are consecutive."""
    is_consecutive = len(rows) > 0 and rows[-1] - rows[0] + 1 == len(rows)
    return column.slice(int(rows[0]), len(rows)) if is_consecutive else column.take(rows)


def blank_cells(count: int) -> TextArray:
    """Returns a column of `count` blank cells."""
    return pa.repeat(pa.scalar("", ARROW_TEXT), count)


def is_in_mask(texts: TextArray, wanted: Sequence[str]) -> Mask:
    """Marks the cells that are one of `wanted`."""
    return as_mask(pc.is_in(texts, pa.array(wanted, ARROW_TEXT)))
