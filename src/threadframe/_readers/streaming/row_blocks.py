"""Pieces of text as blocks of whole rows, which know their places in the file."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from operator import add

import numpy as np
import pyarrow as pa

from threadframe._notices.notice import Notice
from threadframe._readers.formats import delimited
from threadframe._readers.formats.delimited import (
    CsvDialect,
    find_dialect,
    parse_with_arrow,
    parse_with_regex,
)
from threadframe._readers.grid import TextGrid
from threadframe._readers.progress import ignore_progress
from threadframe._readers.streaming.tally import NoticeTally
from threadframe._readers.streaming.text_stream import MAX_LINE_BYTES, TextFileStream, last_line_end
from threadframe._readers.text_arrays import ARROW_TEXT, RowIndices, TextArray, take_rows
from threadframe._settings import Limits

MAX_CELL_LINES = 200


@dataclass
class RowBlock:
    """Some rows of a file, in order."""

    columns: list[TextArray]
    numbers: RowIndices
    widths: RowIndices

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, positions: RowIndices) -> RowBlock:
        columns = [take_rows(cells, positions) for cells in self.columns]
        return RowBlock(columns, self.numbers[positions], self.widths[positions])

    def column(self, position: int) -> TextArray:
        blank = position >= len(self.columns)
        return pa.repeat(pa.scalar("", ARROW_TEXT), len(self)) if blank else self.columns[position]

    def __add__(self, other: RowBlock) -> RowBlock:
        width = max(len(self.columns), len(other.columns))
        columns = [pa.concat_arrays([self.column(i), other.column(i)]) for i in range(width)]
        return RowBlock(columns, np.r_[self.numbers, other.numbers], np.r_[self.widths, other.widths])


@dataclass
class GridExcerpt(TextGrid):
    """A stretch as a grid whose `rows` are asked for by their places in the file."""

    numbers: RowIndices = field(kw_only=True)

    def rows(self, numbers: RowIndices | Sequence[int]) -> list[list[str]]:
        return super().rows(np.searchsorted(self.numbers, numbers))


class RowBlockReader:
    def __init__(self, text: TextFileStream, separator: str | None, limits: Limits) -> None:
        self.text, self.limits, self._separator = text, limits, separator
        self.dialect, self.tally = CsvDialect(""), NoticeTally()

    def blocks(self) -> Generator[RowBlock]:
        """From the beginning, each time. Blank rows are included."""
        self.tally = NoticeTally()
        height = 0
        with closing(self.text.pieces()) as pieces:
            for grid, notices in self._grids(pieces):
                self.tally.add(notices, partial(add, height))
                widths = np.full(grid.height, len(grid.columns)) if grid.widths is None else grid.widths
                yield RowBlock(grid.columns, np.arange(height, height + grid.height), widths)
                height += grid.height

    def _grids(self, pieces: Iterator[bytes]) -> Iterator[tuple[TextGrid, list[Notice]]]:
        data = b""
        while len(data) <= delimited.SAMPLE_BYTES and (piece := next(pieces, None)) is not None:
            data += piece
        data, self.dialect, width, notices = find_dialect(data, self._separator, self.limits)
        self.tally.add(notices)
        for piece in pieces:
            end, grid = self._quickly(data, width)
            # A quote that stays open for so long is a stray one.
            end = end or (len(data) if len(data) > MAX_LINE_BYTES else self._last_row_end(data))
            if end:
                yield (grid, []) if grid else parse_with_regex(data[:end], self.dialect, self.limits)
            data = data[end:] + piece
        end, grid = self._quickly(data, width)
        if grid:
            yield grid, []
        if data[end:]:
            yield parse_with_regex(data[end:], self.dialect, self.limits)

    def _quickly(self, data: bytes, width: int) -> tuple[int, TextGrid | None]:
        """Counting quotes suggests where the last whole row ends. The parser refuses a wrong guess."""
        # Only the slow way knows the rules of a drawn table.
        if not data or (self.dialect.separator == "|" and (b"---" in data or b"===" in data)):
            return 0, None
        end, quotes = len(data), data.count(b'"')
        for _ in range(MAX_CELL_LINES):
            if quotes % 2 and end:
                start = last_line_end(data, end - 1)
                end, quotes = start, quotes - data.count(b'"', start, end)
        for stop in dict.fromkeys((end, len(data))):
            if stop and (
                grid := parse_with_arrow(data[:stop], self.dialect, width, self.limits, ignore_progress)
            ):
                return stop, grid
        return 0, None

    def _last_row_end(self, data: bytes) -> int:
        """Before the first cell whose quote the next piece may close."""
        dialect = self.dialect
        if dialect.quote.encode() not in data:
            return len(data)
        text, end = data.decode(), 0
        still_open = re.compile(rf"[{dialect.padding}]*+{dialect.quote}{dialect.quoted}\Z", re.DOTALL)
        for cell in dialect.pattern.finditer(text):
            if still_open.match(text, cell.start()):
                break
            if cell[3] is None:
                end = cell.end()
        return len(text[:end].encode())
