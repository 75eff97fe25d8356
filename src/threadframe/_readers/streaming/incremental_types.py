"""Typing a column a block at a time, as if it were read whole.

A few cells, the witnesses, stand for all that came so far, and each block is read in their company. If that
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
from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable
from threadframe._readers.layout.assemble import condense_notices
from threadframe._readers.progress import LONG_COLUMN_ROWS, ignore_progress, map_with_progress
from threadframe._readers.settings_file import Overrides
from threadframe._readers.streaming.tally import notice_key
from threadframe._readers.text_arrays import (
    ARROW_TEXT,
    RowIndices,
    TextArray,
    as_mask,
    factorize_texts,
    nonblank_mask,
)
from threadframe._readers.values.cells import TypedColumn
from threadframe._readers.values.columns import MAX_CATEGORIES, read_column
from threadframe._readers.values.conventions import CONVENTION_SAMPLE_CELLS, RawTable
from threadframe._readers.values.placeholders import PLACEHOLDERS, placeholder_mask
from threadframe._text import clip_line, format_names

FIRST_CELLS = MAX_CATEGORIES + len(PLACEHOLDERS) + 2
"""Enough to show that a column has too many values to be a category."""
MAX_SEARCHES = 40
GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass
class _Reading:
    cells: TextArray
    typed: TypedColumn
    values: pa.Array

    @property
    def is_text(self) -> bool:
        return bool(self.values.type == ARROW_TEXT)

    @property
    def manner(self) -> tuple[object, ...]:
        return self.typed.step, self.typed.hints, list(map(notice_key, self.typed.notices))

    def keeps(self, other: _Reading, places: pa.Array | None = None) -> bool:
        """Whether `other`'s cells, which lie here at `places` or else first, have the same values."""
        values = self.values[: len(other.cells)] if places is None else self.values.take(places)
        return bool(self.typed.values.dtype == other.typed.values.dtype and values.equals(other.values))


class _Column:
    def __init__(self, label: str) -> None:
        self.label, self.fractional = label, False
        self.cells: TextArray = pa.array([], ARROW_TEXT)
        self.rows, self.weights = np.zeros(0, np.intp), np.zeros(0, np.intp)
        self.complete = True
        """Whether every value so far is a witness."""
        self.searches = 0
        self.used: _Reading | None = None

    def admit(self, cells: TextArray, rows: RowIndices, most: int | None = None) -> None:
        """The first `most` values that are not witnesses yet."""
        new = np.flatnonzero(~as_mask(pc.is_in(cells, self.cells)))
        if len(new):
            new = new[np.unique(factorize_texts(cells.take(new))[1], return_index=True)[1][:most]]
            order = np.argsort(joined := np.r_[self.rows, rows[new]], kind="stable")
            self.cells = pa.concat_arrays([self.cells, cells.take(new)]).take(order)
            self.rows, self.weights = joined[order], np.r_[self.weights, np.zeros_like(new)][order]

    def meet(self, cells: TextArray, rows: RowIndices) -> pa.Array | None:
        """Each cell's place among the witnesses, if they all have one."""
        if self.complete:
            places = pc.index_in(cells, self.cells)
            if places.null_count:
                self.admit(cells, rows, max(0, FIRST_CELLS - len(self.cells)))
                places = pc.index_in(cells, self.cells)
            self.complete = not places.null_count
            if self.complete:
                self.weights += np.bincount(places.to_numpy(), minlength=len(self.cells))
                return places
        gaps = np.flatnonzero(~nonblank_mask(cells) | placeholder_mask(cells))
        self.admit(marks := cells.take(gaps), rows[gaps])
        self.weights += np.bincount(pc.index_in(marks, self.cells).to_numpy(), minlength=len(self.cells))
        return None

    def read(
        self, table: RawTable, cells: TextArray | None = None, rows: RowIndices | None = None
    ) -> _Reading:
        """The witnesses, and then `cells`."""
        if cells is None or rows is None:
            cells, rows, weights = self.cells, self.rows, self.weights
        else:
            weights = np.r_[self.weights, np.ones_like(rows)]
            cells, rows = pa.concat_arrays([self.cells, cells]), np.r_[self.rows, rows]
        typed = read_column(self.label, cells, rows, table, self.fractional, weights)
        return _Reading(cells, typed, pa.array(typed.values, from_pandas=True))

    def learn(
        self, table: RawTable, cells: TextArray, rows: RowIndices, alone: _Reading, together: _Reading
    ) -> bool:
        """Finds the first cell that changes the reading, if one does."""
        same_values = together.keeps(alone)
        if same_values and (together.manner == alone.manner or self.searches >= MAX_SEARCHES // 2):
            return False

        def changes(position: int) -> bool:
            reading = self.read(table, cells[: position + 1], rows[: position + 1])
            return not reading.keeps(alone) or (same_values and reading.manner != alone.manner)

        self.searches += 1
        if self.searches > MAX_SEARCHES:
            raise inconsistent_column_error(self.label)
        first = bisect_left(range(len(cells) - 1), True, key=changes)
        self.admit(cells[first:], rows[first:], 1)
        return True

    def weigh(self, cells: TextArray, rows: RowIndices, together: _Reading) -> None:
        """One of the block's misfits stands for them all, and one of its other values for the rest."""
        odd = np.zeros(len(together.cells), bool)
        if together.typed.misfits is not None:
            odd[together.typed.misfits] = True
        odd = odd[len(odd) - len(cells) :]
        for group in (odd, nonblank_mask(cells) & ~placeholder_mask(cells) & ~odd):
            if group.any():
                first = int(group.argmax())
                self.admit(cells[first : first + 1], rows[first : first + 1])
                self.weights[pc.index(self.cells, cells[first]).as_py()] += group.sum()

    def use(self, reading: _Reading) -> bool:
        """Whether the blocks that were read before would still have the same values."""
        before, self.used = self.used, reading
        if before is None or (before.is_text and reading.is_text):
            return True
        same = reading.keeps(before, pc.index_in(before.cells, reading.cells))
        return same and (self.complete or reading.manner == before.manner)


def inconsistent_column_error(label: str) -> DataError:
    return DataError(
        f"the parts of column {clip_line(label)} disagree on how it is written. Set its type to "
        '"text" in threadframe.toml, or set decimal or day_first.'
    )


class IncrementalTyper:
    """Types a table's blocks. The witnesses stay from one pass over the file to the next."""

    def __init__(self, labels: Sequence[str], separator: str | None, overrides: Overrides) -> None:
        self.labels, self.separator, self.overrides = list(labels), separator, overrides
        self._columns = [_Column(label) for label in labels]
        self._sample: list[TextArray] = [pa.array([], ARROW_TEXT) for _ in labels]
        self._lots, self._last_row = np.zeros(0), -1
        self.changed: str | None = None
        """A column that earlier blocks of this pass had read otherwise."""

    def restart(self) -> None:
        self.changed = None
        for column in self._columns:
            column.weights[:], column.used, column.searches = 0, None, 0

    def read(
        self, block: Sequence[TextArray], rows: RowIndices, fractional: Collection[int] = ()
    ) -> list[pa.Array]:
        columns, positions = self._columns, range(len(self._columns))
        threads = len(rows) >= LONG_COLUMN_ROWS
        for position in fractional:
            columns[position].fractional = True
        places = map_with_progress(
            lambda i: columns[i].meet(block[i], rows), positions, ignore_progress, threads=threads
        )

        self._draw(block, rows)
        table = self.conventions()

        def read(i: int) -> tuple[_Reading, _Reading]:
            while True:
                alone = columns[i].read(table)
                together = alone if places[i] is not None else columns[i].read(table, block[i], rows)
                if together is alone or not columns[i].learn(table, block[i], rows, alone, together):
                    return alone, together

        readings = map_with_progress(read, positions, ignore_progress, threads=threads)
        values = []
        for column, cells, known, (alone, together) in zip(columns, block, places, readings, strict=True):
            self._use(column, alone)
            if known is None:
                column.weigh(cells, rows, together)
            values.append(together.values[len(alone.cells) :] if known is None else alone.values.take(known))
        return values

    def finish(self, sheet: ParsedTable) -> None:
        """Adds the notices and hints of the whole table, and gives `sheet.frame` its dtypes."""
        table = self.conventions()
        steps: dict[str, list[str]] = {}
        remarks: list[tuple[str, Notice]] = []
        dtypes = {}
        for column in self._columns:
            self._use(column, reading := column.read(table))
            label, typed = column.label, reading.typed
            dtypes[label] = typed.values.dtype
            remarks += [(label, notice) for notice in typed.notices]
            if typed.step:
                steps.setdefault(typed.step, []).append(label)
            if hints := [hint for hint in (sheet.descriptions.get(label), *typed.hints) if hint]:
                sheet.descriptions[label] = "; ".join(dict.fromkeys(hints))
        sheet.notices += [
            Notice("read", f"{step}: {format_names(labels, 8)}.") for step, labels in steps.items()
        ]
        sheet.notices += condense_notices(remarks)
        if not self.changed:
            sheet.frame = sheet.frame.astype(dtypes)
        if not len(sheet.frame):
            sheet.notices.append(Notice("empty", "The table has column names but no rows."))

    def conventions(self) -> RawTable:
        return RawTable(self.labels, self._sample, self.separator, self.overrides)

    def _draw(self, block: Sequence[TextArray], rows: RowIndices) -> None:
        """Rows from all over the table. Among the witnesses, one odd cell would sway the other columns."""
        new = np.flatnonzero(rows > self._last_row)
        if not len(new):
            return
        # Multiples of an irrational number spread evenly, and fall in step with no cycle in the rows.
        lots = np.r_[self._lots, rows[new] * GOLDEN_RATIO % 1]
        drawn = np.sort(
            np.argpartition(lots, min(CONVENTION_SAMPLE_CELLS, len(lots)) - 1)[:CONVENTION_SAMPLE_CELLS]
        )
        old, new = drawn[drawn < len(self._lots)], new[drawn[drawn >= len(self._lots)] - len(self._lots)]
        pairs = zip(self._sample, block, strict=True)
        self._sample = [pa.concat_arrays([sample.take(old), cells.take(new)]) for sample, cells in pairs]
        self._lots, self._last_row = lots[drawn], int(rows[-1])

    def _use(self, column: _Column, reading: _Reading) -> None:
        if not column.use(reading):
            self.changed = column.label
