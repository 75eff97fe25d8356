"""A sheet of text cells, before anything is known about its header or its types."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import time, timedelta
from functools import cache, cached_property
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas import DataFrame

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._settings import Limits

TextArray: TypeAlias = pa.Array
"""Trimmed large_string cells, with "" for a blank and no nulls."""
Mask = NDArray[np.bool_]
RowIndices = NDArray[np.intp]
Bytes = NDArray[np.uint8]

ARROW_TEXT = pa.large_string()
MEGABYTE = 1024 * 1024
BYTES_PER_CELL = 4
SPARE_ROOM = 1.4
HOURS_UNIT = "h"
"""The unit in which a workbook's durations are spelled, so that their totals are found like any other."""
SPACES = " \t\r\n\x00\x1a\xa0\u3000\u200b\u202f\ufeff"
# Combining accents, kana voicing marks and Hangul jamo: what macOS writes in place of whole letters.
_DECOMPOSED = r"[\x{0300}-\x{036f}\x{1160}-\x{11ff}\x{3099}\x{309a}]"
_DECOMPOSED_LEADS = frozenset(b"\xcc\xcd\xe1\xe3")
# Exports write ="00123" to stop Excel from dropping the zeros.
_TEXT_FORMULA = r'^\s*="([^"]*)"\s*$'
_ASCII_SPACES = SPACES.encode("ascii", "ignore")
_WIDE_SPACE_LEADS = frozenset(space.encode()[0] for space in SPACES if not space.isascii())
_SCAN_BYTES = 256 * 1024


@dataclass(frozen=True)
class MergedRange:
    """A merged range; both ends are included."""

    top: int
    left: int
    bottom: int
    right: int


def are_rows_adjacent(upper: int, lower: int, merges: Sequence[MergedRange]) -> bool:
    """Whether no blank row parts two rows. One that merged cells run through is not blank."""
    return lower == upper + 1 or any(merge.top <= upper and lower <= merge.bottom for merge in merges)


@dataclass
class TextGrid:
    """Row i is row i + 1 as the user sees it: blank rows keep their places."""

    columns: list[TextArray]
    separator: str | None = None
    widths: RowIndices | None = None
    """How many cells each line of a text file had, where lines differ."""
    merges: Sequence[MergedRange] = ()
    fractional: set[int] = field(default_factory=set)
    """Columns that held real fractions, whose point is therefore a decimal mark."""

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def filled_counts(self) -> RowIndices:
        """The number of cells that are not blank, for each row."""
        total = np.zeros(self.height, np.min_scalar_type(len(self.columns)))
        for column in self.columns:
            total += nonblank_mask(column)
        return total.astype(np.intp)

    def rows(self, numbers: RowIndices | Sequence[int]) -> list[list[str]]:
        indices = pa.array(numbers, pa.int64())
        return [list(row) for row in zip(*(c.take(indices).to_pylist() for c in self.columns), strict=True)]


class GrowingColumn:
    """Joins pieces as they come, so that each can use the last one's memory. Fresh memory is slow."""

    def __init__(self) -> None:
        self._offsets, self._data = np.zeros(1, np.int64), np.zeros(0, np.uint8)
        self._height = 0

    def extend(self, piece: TextArray, share: float) -> None:
        """`share` is how much of the whole has come, with this piece."""
        offsets, data = _layout(piece)[0], all_bytes(piece)
        top, start = self._height + 1, int(self._offsets[self._height])
        self._offsets = _with_room(self._offsets, top, len(piece), share)
        self._data = _with_room(self._data, start, len(data), share)
        np.add(offsets[1:], start - offsets[0], out=self._offsets[top : top + len(piece)])
        self._data[start : start + len(data)] = data
        self._height += len(piece)

    def texts(self) -> TextArray:
        offsets = self._offsets[: self._height + 1]
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self._data[: offsets[-1]])]
        return tidied(pa.Array.from_buffers(ARROW_TEXT, self._height, buffers))


def _with_room(array: NDArray[Any], used: int, more: int, share: float) -> NDArray[Any]:
    if used + more <= len(array):
        return array
    # Room that is never written to takes no memory.
    larger = np.empty(int((used + more) / share * SPARE_ROOM), array.dtype)
    larger[:used] = array[:used]
    return larger


@dataclass
class ParsedTable:
    """One table of a file. `name` is empty where the format has no names."""

    name: str
    frame: DataFrame
    notices: list[Notice] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    caption: str = ""
    view: str = ""
    """Its definition, if it is a view in a SQLite file."""


@dataclass
class FileContents:
    """Everything that one file holds."""

    sheets: list[ParsedTable] = field(default_factory=list)
    prose: str = ""


class SizeLimitError(DataError):
    """A file unpacks to more than may be loaded."""


def check_size(size_bytes: int, limits: Limits) -> None:
    if size_bytes > limits.max_file_mb * MEGABYTE:
        raise SizeLimitError(
            f"it is over the limit of {limits.max_file_mb:,} MB, counted after unpacking. "
            "Split it, or raise THREADFRAME_MAX_FILE_MB."
        )


def check_shape(height: int, width: int, limits: Limits, cost: int = 1) -> None:
    """Blank cells take no room in a file but do in memory, so the whole rectangle counts."""
    if width > limits.max_columns:
        raise DataError(
            f"it has more than the limit of {limits.max_columns:,} columns. "
            "Remove some, or raise THREADFRAME_MAX_COLUMNS."
        )
    if height * width * BYTES_PER_CELL * cost > limits.max_file_mb * MEGABYTE:
        raise SizeLimitError(
            f"its {height:,} rows by {width:,} columns would unpack past the limit of "
            f"{limits.max_file_mb:,} MB. Remove stray cells, or raise THREADFRAME_MAX_FILE_MB."
        )


def grid_from_rows(rows: Sequence[Sequence[Any]], limits: Limits) -> TextGrid:
    check_shape(len(rows), max(map(len, rows), default=0), limits)
    return grid_from_columns(list(zip_longest(*rows, fillvalue="")))


def grid_from_columns(columns: Sequence[Sequence[Any]]) -> TextGrid:
    """Cells of every format become text, so that one set of rules types them all."""
    grid = TextGrid([])
    for position, cells in enumerate(columns):
        kinds = set(map(type, cells))
        if float in kinds and any(type(cell) is float and not cell.is_integer() for cell in cells):
            grid.fractional.add(position)
        if timedelta in kinds:
            grid.fractional.add(position)
            # Often only the sums have a format that goes past 24 hours.
            cells = [_since_midnight(cell) if isinstance(cell, time) else cell for cell in cells]
        texts = cells if kinds <= {str} else [_cell_text(cell) for cell in cells]
        try:
            grid.columns.append(tidied(pa.array(texts, ARROW_TEXT)))
        except UnicodeEncodeError:
            # JSON can hold half of an emoji, which is no character; its escape stands in for it.
            grid.columns.append(
                tidied(pa.array([t.encode("utf-8", "backslashreplace") for t in texts], ARROW_TEXT))
            )
    return grid


def _since_midnight(clock: time) -> timedelta:
    return timedelta(hours=clock.hour, minutes=clock.minute, seconds=clock.second + clock.microsecond / 1e6)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0") if abs(cell) < 1e15 else f"{cell:.16e}"
    if isinstance(cell, timedelta):
        return f"{cell / timedelta(hours=1):.12g} {HOURS_UNIT}"
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return f"<{len(cell):,} bytes>"
    return str(cell)


def tidied(texts: TextArray) -> TextArray:
    # Looking for single bytes is many times quicker than the work that their absence rules out.
    found = find_bytes_present(texts, {*_ASCII_SPACES, *_WIDE_SPACE_LEADS, *_DECOMPOSED_LEADS, ord("=")})
    if ord("=") in found:
        texts = pc.replace_substring_regex(texts, _TEXT_FORMULA, r"\1")
    if found & _WIDE_SPACE_LEADS:
        texts = pc.utf8_trim(texts, SPACES)
    elif not found.isdisjoint(_ASCII_SPACES) and (
        min(first_bytes(texts).min(), last_bytes(texts).min()) <= max(_ASCII_SPACES)
    ):
        texts = pc.ascii_trim(texts, _ASCII_SPACES)
    if found & _DECOMPOSED_LEADS and regex_mask(texts, _DECOMPOSED).any():
        return map_distinct(texts, lambda text: unicodedata.normalize("NFC", text))
    return texts


def map_distinct(texts: TextArray, change: Callable[[str], str]) -> TextArray:
    """Apply Python code once for each distinct value."""
    distinct, codes = factorize_texts(texts)
    return pa.array([change(text) for text in distinct.to_pylist()], ARROW_TEXT).take(codes)


def factorize_texts(texts: TextArray) -> tuple[TextArray, RowIndices]:
    encoded = texts.dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def nonblank_mask(texts: TextArray) -> Mask:
    offsets = _layout(texts)[0]
    return offsets[1:] > offsets[:-1]


def _layout(texts: TextArray) -> tuple[NDArray[np.int64], Bytes]:
    """Where each cell starts and the last one ends, and the bytes that those places refer to."""
    if not len(texts):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    texts = texts if texts.type == ARROW_TEXT else texts.cast(ARROW_TEXT)
    _, offsets, data = texts.buffers()
    return np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1], np.frombuffer(
        data or b"", np.uint8
    )


def byte_lengths(texts: TextArray) -> NDArray[np.int64]:
    """In bytes."""
    return np.diff(_layout(texts)[0])


def all_bytes(texts: TextArray) -> Bytes:
    offsets, data = _layout(texts)
    return data[offsets[0] : offsets[-1]]


def first_bytes(texts: TextArray) -> Bytes:
    """A quick way to rule cells out before a pattern is tried. A blank cell's byte is arbitrary."""
    offsets, data = _layout(texts)
    return data.take(offsets[:-1], mode="clip") if len(data) else np.zeros(len(texts), np.uint8)


def last_bytes(texts: TextArray) -> Bytes:
    offsets, data = _layout(texts)
    return data.take(offsets[1:] - 1, mode="clip") if len(data) else np.zeros(len(texts), np.uint8)


def byte_in_mask(found: Bytes, wanted: bytes) -> Mask:
    return np.frombuffer(bytearray(found.data).translate(_flags(wanted)), bool)


@cache
def _flags(wanted: bytes) -> bytes:
    return bytes(byte in wanted for byte in range(256))


def find_bytes_present(texts: TextArray, wanted: set[int]) -> set[int]:
    """Those of `wanted` that occur in some cell."""
    data = all_bytes(texts)
    found: set[int] = set()
    for start in range(0, len(data), _SCAN_BYTES):
        block = data[start : start + _SCAN_BYTES].tobytes()
        found |= {byte for byte in wanted - found if byte in block}
    return found


def buffer_as_array(data: pa.Buffer) -> pa.Array:
    """Lets Arrow work on a stretch of a file without copying it."""
    offsets = pa.py_buffer(np.array([0, data.size], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])


def regex_mask(texts: TextArray, pattern: str) -> Mask:
    # Compiling the pattern costs more than searching a short column, and there can be 10,000 of those.
    return as_mask(pc.match_substring_regex(texts, pattern)) if len(texts) else np.zeros(0, bool)


def as_mask(flags: pa.Array) -> Mask:
    mask: Mask = flags.to_numpy(zero_copy_only=False)
    return mask


def sample_evenly(texts: TextArray, most: int) -> TextArray:
    """Up to `most` cells from all over the column."""
    if len(texts) <= most:
        return texts
    return texts.take(np.linspace(0, len(texts) - 1, most).astype(np.intp))
