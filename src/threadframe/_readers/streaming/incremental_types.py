"""Types a column a block at a time, with the same result as if it were read whole.

A few representative cells stand for all that came so far, and each block is typed together with them. If that
changes how they are read, the cell that did it joins them, and the earlier blocks must be read again.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._readers.grid import ParsedTable
from threadframe._readers.progress import LONG_COLUMN_ROWS, ignore_progress, map_with_progress
from threadframe._readers.settings_file import Overrides
from threadframe._readers.streaming.tally import notice_key
from threadframe._readers.text_arrays import (
    ARROW_TEXT,
    RowIndices,
    TextArray,
    as_mask,
    blank_cells,
    factorize_texts,
    nonblank_mask,
)
from threadframe._readers.values.cells import TypedColumn
from threadframe._readers.values.columns import MAX_CATEGORIES, read_column
from threadframe._readers.values.conventions import CONVENTION_SAMPLE_CELLS, RawTable
from threadframe._readers.values.placeholders import PLACEHOLDERS, placeholder_mask
from threadframe._readers.values.table_types import report_column_types

MAX_DISTINCT_CELLS = MAX_CATEGORIES + len(PLACEHOLDERS) + 2
"""Enough to show that a column has too many values to be a category."""
MAX_SEARCHES = 40
GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass
class _TypedCells:
    """Some cells of a column, and how they were typed."""

    cells: TextArray
    typed: TypedColumn
    values: pa.Array

    @property
    def is_text(self) -> bool:
        return bool(self.values.type == ARROW_TEXT)

    @property
    def description(self) -> tuple[object, ...]:
        """What is said of the column, whatever the counts and row numbers."""
        return self.typed.conversion, self.typed.hints, list(map(notice_key, self.typed.notices))

    def has_same_values(self, other: _TypedCells, indices: pa.Array | None = None) -> bool:
        """Whether `other`'s cells, which lie here at `indices` or else first, have the same values."""
        values = self.values[: len(other.cells)] if indices is None else self.values.take(indices)
        return bool(self.typed.values.dtype == other.typed.values.dtype and values.equals(other.values))


class _ColumnSample:
    """The representative cells of one column, each a distinct value, in the order of their rows."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.fractional = False
        self.cells = blank_cells(0)
        self.rows = np.zeros(0, np.intp)
        self.weights = np.zeros(0, np.intp)
        """How many of the column's cells each one stands for."""
        self.is_complete = True
        """Whether it has every distinct value so far."""
        self.searches = 0
        self.last_used: _TypedCells | None = None

    def read_block(self, table: RawTable, cells: TextArray, rows: RowIndices) -> tuple[_TypedCells, pa.Array]:
        """Takes in a block. Returns the representatives as they are now read, and the block's values."""
        indices = self._count_cells(cells, rows)
        if indices is not None:
            alone = self.read(table)
            return alone, alone.values.take(indices)
        while True:
            alone = self.read(table)
            together = self.read(table, cells, rows)
            if not self._admit_deciding_cell(table, cells, rows, alone, together):
                break
        self._count_by_validity(cells, rows, together)
        return alone, together.values[len(alone.cells) :]

    def _admit(self, cells: TextArray, rows: RowIndices, limit: int | None = None) -> None:
        """Makes representatives of the first `limit` values that are none yet."""
        new = np.flatnonzero(~as_mask(pc.is_in(cells, self.cells)))
        if not len(new):
            return
        _, codes = factorize_texts(cells.take(new))
        _, first_occurrences = np.unique(codes, return_index=True)
        new = new[first_occurrences[:limit]]
        all_rows = np.r_[self.rows, rows[new]]
        order = np.argsort(all_rows, kind="stable")
        self.cells = pa.concat_arrays([self.cells, cells.take(new)]).take(order)
        self.rows = all_rows[order]
        self.weights = np.r_[self.weights, np.zeros_like(new)][order]

    def _count_cells(self, cells: TextArray, rows: RowIndices) -> pa.Array | None:
        """Adds a block to the weights, and returns each cell's index among the representatives.

        If the column has too many distinct values for that, it counts only the gaps and returns None.
        """
        if self.is_complete:
            indices = pc.index_in(cells, self.cells)
            if indices.null_count:
                self._admit(cells, rows, max(0, MAX_DISTINCT_CELLS - len(self.cells)))
                indices = pc.index_in(cells, self.cells)
            self.is_complete = not indices.null_count
            if self.is_complete:
                self.weights += np.bincount(indices.to_numpy(), minlength=len(self.cells))
                return indices
        gaps = np.flatnonzero(~nonblank_mask(cells) | placeholder_mask(cells))
        gap_cells = cells.take(gaps)
        self._admit(gap_cells, rows[gaps])
        self.weights += np.bincount(pc.index_in(gap_cells, self.cells).to_numpy(), minlength=len(self.cells))
        return None

    def read(
        self, table: RawTable, cells: TextArray | None = None, rows: RowIndices | None = None
    ) -> _TypedCells:
        """Types the representatives, followed by `cells` if there are any."""
        if cells is None or rows is None:
            weights = self.weights
            cells = self.cells
            rows = self.rows
        else:
            weights = np.r_[self.weights, np.ones_like(rows)]
            cells = pa.concat_arrays([self.cells, cells])
            rows = np.r_[self.rows, rows]
        typed = read_column(self.label, cells, rows, table, self.fractional, weights)
        return _TypedCells(cells, typed, pa.array(typed.values, from_pandas=True))

    def _admit_deciding_cell(
        self, table: RawTable, cells: TextArray, rows: RowIndices, alone: _TypedCells, together: _TypedCells
    ) -> bool:
        """Admits the first cell that changes how the column is read, and returns whether one did."""
        same_values = together.has_same_values(alone)
        if same_values and (together.description == alone.description or self.searches >= MAX_SEARCHES // 2):
            return False

        def changes(position: int) -> bool:
            result = self.read(table, cells[: position + 1], rows[: position + 1])
            return not result.has_same_values(alone) or (
                same_values and result.description != alone.description
            )

        self.searches += 1
        if self.searches > MAX_SEARCHES:
            raise DataError(reading.INCONSISTENT_COLUMN(column=self.label))
        first = bisect_left(range(len(cells) - 1), True, key=changes)
        self._admit(cells[first:], rows[first:], 1)
        return True

    def _count_by_validity(self, cells: TextArray, rows: RowIndices, together: _TypedCells) -> None:
        """Lets one of the block's invalid cells stand for them all, and one valid cell for the rest."""
        invalid = np.zeros(len(together.cells), bool)
        if together.typed.invalid_cells is not None:
            invalid[together.typed.invalid_cells] = True
        invalid = invalid[len(invalid) - len(cells) :]
        for group in (invalid, nonblank_mask(cells) & ~placeholder_mask(cells) & ~invalid):
            if group.any():
                first = int(group.argmax())
                self._admit(cells[first : first + 1], rows[first : first + 1])
                self.weights[pc.index(self.cells, cells[first]).as_py()] += group.sum()

    def record_use(self, result: _TypedCells) -> bool:
        """Remembers how a block was read, and returns whether the earlier ones would be the same."""
        before = self.last_used
        self.last_used = result
        if before is None or (before.is_text and result.is_text):
            return True
        same = result.has_same_values(before, pc.index_in(before.cells, result.cells))
        return same and (self.is_complete or result.description == before.description)


class IncrementalTyper:
    """Types a table's blocks. Its representative cells stay from one pass over the file to the next."""

    def __init__(self, labels: Sequence[str], separator: str | None, overrides: Overrides) -> None:
        self.labels = list(labels)
        self.overrides = overrides
        self.changed_column: str | None = None
        """A column that the earlier blocks of this pass had read differently."""
        self._separator = separator
        self._columns = [_ColumnSample(label) for label in labels]
        self._sample = [blank_cells(0) for _ in labels]
        self._priorities = np.zeros(0)
        self._last_row = -1

    def restart(self) -> None:
        """Begins a new pass."""
        self.changed_column = None
        for column in self._columns:
            column.weights[:] = 0
            column.last_used = None
            column.searches = 0

    def read(
        self, block: Sequence[TextArray], rows: RowIndices, fractional: Collection[int] = ()
    ) -> list[pa.Array]:
        """Returns a block's typed columns. `fractional` has the positions of those that stored fractions."""
        columns = self._columns
        positions = range(len(columns))
        threads = len(rows) >= LONG_COLUMN_ROWS
        for position in fractional:
            columns[position].fractional = True
        self._update_sample(block, rows)
        table = self.sample_table()

        def read_one(position: int) -> tuple[_TypedCells, pa.Array]:
            return columns[position].read_block(table, block[position], rows)

        values = []
        results = map_with_progress(read_one, positions, ignore_progress, threads=threads)
        for column, (representatives, block_values) in zip(columns, results, strict=True):
            self._record_use(column, representatives)
            values.append(block_values)
        return values

    def finish(self, sheet: ParsedTable) -> None:
        """Adds the notices and hints of the whole table, and gives `sheet.frame` its dtypes."""
        table = self.sample_table()
        typed = {}
        for column in self._columns:
            result = column.read(table)
            self._record_use(column, result)
            typed[column.label] = result.typed
        report_column_types(sheet, typed)
        if not self.changed_column:
            sheet.frame = sheet.frame.astype({label: column.values.dtype for label, column in typed.items()})

    def sample_table(self) -> RawTable:
        """Returns rows from all over the table, which show its decimal mark and date order."""
        return RawTable(self.labels, self._sample, self._separator, self.overrides)

    def _update_sample(self, block: Sequence[TextArray], rows: RowIndices) -> None:
        """Keeps an even sample of rows. Among the representatives, one odd cell would sway other columns."""
        new = np.flatnonzero(rows > self._last_row)
        if not len(new):
            return
        # Multiples of an irrational number spread evenly, and fall in step with no cycle in the rows.
        priorities = np.r_[self._priorities, rows[new] * GOLDEN_RATIO % 1]
        size = min(CONVENTION_SAMPLE_CELLS, len(priorities))
        chosen = np.sort(np.argpartition(priorities, size - 1)[:size])
        old_size = len(self._priorities)
        from_sample = chosen[chosen < old_size]
        from_block = new[chosen[chosen >= old_size] - old_size]
        self._sample = [
            pa.concat_arrays([sample.take(from_sample), cells.take(from_block)])
            for sample, cells in zip(self._sample, block, strict=True)
        ]
        self._priorities = priorities[chosen]
        self._last_row = int(rows[-1])

    def _record_use(self, column: _ColumnSample, result: _TypedCells) -> None:
        if not column.record_use(result):
            self.changed_column = column.label
