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

from threadframe._readers.formats import delimited
from threadframe._readers.formats.delimited import Dialect, find_dialect, read_quickly, read_slowly
from threadframe._readers.grid import TEXT, Grid, Rows, Texts
from threadframe._readers.layout.assemble import _rows_of
from threadframe._readers.pacing import unwatched
from threadframe._readers.streaming.tally import Tally
from threadframe._readers.streaming.text import MAX_LINE_BYTES, Text, last_line_end
from threadframe._records import Notice
from threadframe._settings import Limits

MAX_CELL_LINES = 200


@dataclass
class Stretch:
    """Some rows of a file, in order."""

    columns: list[Texts]
    numbers: Rows
    widths: Rows

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, positions: Rows) -> Stretch:
        columns = [_rows_of(cells, positions) for cells in self.columns]
        return Stretch(columns, self.numbers[positions], self.widths[positions])

    def column(self, position: int) -> Texts:
        blank = position >= len(self.columns)
        return pa.repeat(pa.scalar("", TEXT), len(self)) if blank else self.columns[position]

    def __add__(self, other: Stretch) -> Stretch:
        width = max(len(self.columns), len(other.columns))
        columns = [pa.concat_arrays([self.column(i), other.column(i)]) for i in range(width)]
        return Stretch(columns, np.r_[self.numbers, other.numbers], np.r_[self.widths, other.widths])


@dataclass
class Excerpt(Grid):
    """A stretch as a grid whose `rows` are asked for by their places in the file."""

    numbers: Rows = field(kw_only=True)

    def rows(self, numbers: Rows | Sequence[int]) -> list[list[str]]:
        return super().rows(np.searchsorted(self.numbers, numbers))


class Records:
    def __init__(self, text: Text, separator: str | None, limits: Limits) -> None:
        self.text, self.limits, self._separator = text, limits, separator
        self.dialect, self.tally = Dialect(""), Tally()

    def blocks(self) -> Generator[Stretch]:
        """From the beginning, each time. Blank rows are included."""
        self.tally = Tally()
        height = 0
        with closing(self.text.pieces()) as pieces:
            for grid, notices in self._grids(pieces):
                self.tally.add(notices, partial(add, height))
                widths = np.full(grid.height, len(grid.columns)) if grid.widths is None else grid.widths
                yield Stretch(grid.columns, np.arange(height, height + grid.height), widths)
                height += grid.height

    def _grids(self, pieces: Iterator[bytes]) -> Iterator[tuple[Grid, list[Notice]]]:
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
                yield (grid, []) if grid else read_slowly(data[:end], self.dialect, self.limits)
            data = data[end:] + piece
        end, grid = self._quickly(data, width)
        if grid:
            yield grid, []
        if data[end:]:
            yield read_slowly(data[end:], self.dialect, self.limits)

    def _quickly(self, data: bytes, width: int) -> tuple[int, Grid | None]:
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
            if stop and (grid := read_quickly(data[:stop], self.dialect, width, self.limits, unwatched)):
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
