"""Parses a stream of delimited text into blocks of whole rows, which know where they lie in the file."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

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
from threadframe._readers.text_arrays import RowIndices, TextArray, blank_cells, take_rows
from threadframe._settings import Limits

MAX_CELL_LINES = 200


@dataclass
class RowBlock:
    """Some rows of a file, in order, with each one's index in the file and its number of cells."""

    columns: list[TextArray]
    row_indices: RowIndices
    widths: RowIndices

    def __len__(self) -> int:
        return len(self.row_indices)

    def take(self, positions: RowIndices) -> RowBlock:
        """Returns the rows at these ascending positions in the block."""
        columns = [take_rows(cells, positions) for cells in self.columns]
        return RowBlock(columns, self.row_indices[positions], self.widths[positions])

    def column(self, position: int) -> TextArray:
        """Returns a column, which is blank if these rows do not reach that far."""
        return self.columns[position] if position < len(self.columns) else blank_cells(len(self))

    def without_blank_rows(self) -> RowBlock:
        """Returns the rows that hold anything."""
        return self.take(np.flatnonzero(TextGrid(self.columns).filled_counts))

    def __add__(self, other: RowBlock) -> RowBlock:
        width = max(len(self.columns), len(other.columns))
        columns = [pa.concat_arrays([self.column(i), other.column(i)]) for i in range(width)]
        return RowBlock(columns, np.r_[self.row_indices, other.row_indices], np.r_[self.widths, other.widths])


@dataclass
class GridExcerpt(TextGrid):
    """A block as a grid, whose `rows` are asked for by their indices in the file."""

    row_indices: RowIndices = field(kw_only=True)

    def rows(self, indices: RowIndices | Sequence[int]) -> list[list[str]]:
        return super().rows(np.searchsorted(self.row_indices, indices))


class RowBlockReader:
    """Reads a delimited file in blocks. Its `dialect` is known once the first block is read."""

    def __init__(self, text: TextFileStream, separator: str | None, limits: Limits) -> None:
        self.text = text
        self.dialect = CsvDialect("")
        self._separator = separator
        self._limits = limits
        self._tally = NoticeTally()

    @property
    def notices(self) -> list[Notice]:
        """The notices about the encoding and the parsing, from the latest reading."""
        return self.text.notices + self._tally.notices

    def blocks(self) -> Generator[RowBlock]:
        """Yields all rows from the beginning of the file, blank ones included."""
        self._tally = NoticeTally()
        height = 0
        with closing(self.text.pieces()) as pieces:
            for grid, notices in self._parse_pieces(pieces):
                row_indices = np.arange(height, height + grid.height)
                self._tally.add(notices, row_indices)
                widths = np.full(grid.height, len(grid.columns)) if grid.widths is None else grid.widths
                yield RowBlock(grid.columns, row_indices, widths)
                height += grid.height

    def _parse_pieces(self, pieces: Iterator[bytes]) -> Iterator[tuple[TextGrid, list[Notice]]]:
        data = b""
        while len(data) <= delimited.SAMPLE_BYTES and (piece := next(pieces, None)) is not None:
            data += piece
        data, self.dialect, width, notices = find_dialect(data, self._separator, self._limits)
        self._tally.add(notices)
        for piece in pieces:
            end, grid = self._parse_whole_rows(data, width)
            if grid:
                yield grid, []
            else:
                # A quote that stays open for so long is a stray one.
                end = len(data) if len(data) > MAX_LINE_BYTES else self._last_row_end(data)
                if end:
                    yield parse_with_regex(data[:end], self.dialect, self._limits)
            data = data[end:] + piece
        end, grid = self._parse_whole_rows(data, width)
        if grid:
            yield grid, []
        if data[end:]:
            yield parse_with_regex(data[end:], self.dialect, self._limits)

    def _parse_whole_rows(self, data: bytes, width: int) -> tuple[int, TextGrid | None]:
        """Parses the whole rows in `data` with Arrow, if it can. Returns where they end, and their grid.

        Counting quotes suggests where the last whole row ends. The parser refuses a wrong guess.
        """
        # Only the slow parser knows the ruled lines of a drawn table.
        if not data or (self.dialect.separator == "|" and (b"---" in data or b"===" in data)):
            return 0, None
        end = len(data)
        quotes = data.count(b'"')
        for _ in range(MAX_CELL_LINES):
            if quotes % 2 == 0 or end == 0:
                break
            line_start = last_line_end(data, end - 1)
            quotes -= data.count(b'"', line_start, end)
            end = line_start
        guesses = [end, len(data)] if 0 < end < len(data) else [len(data)]
        for guess in guesses:
            if grid := parse_with_arrow(data[:guess], self.dialect, width, self._limits, ignore_progress):
                return guess, grid
        return 0, None

    def _last_row_end(self, data: bytes) -> int:
        """Returns where the last row ends that lies before any cell whose quote the next piece may close."""
        dialect = self.dialect
        if dialect.quote.encode() not in data:
            return len(data)
        text = data.decode()
        end = 0
        still_open = re.compile(rf"[{dialect.padding}]*+{dialect.quote}{dialect.quoted}\Z", re.DOTALL)
        for cell in dialect.pattern.finditer(text):
            if still_open.match(text, cell.start()):
                break
            if cell[3] is None:
                end = cell.end()
        return len(text[:end].encode())
