"""Going through a delimited file until what was learnt on the way changes nothing."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable, TextGrid
from threadframe._readers.layout import assemble
from threadframe._readers.layout.hierarchy import END_ROWS
from threadframe._readers.layout.merged_cells import fill_merged_cells, forward_fill
from threadframe._readers.layout.regions import TableRegion, column_letters, find_table_regions
from threadframe._readers.layout.sections import MAX_GAPS, TAIL_ROWS, count_footnotes, split_tables
from threadframe._readers.layout.subheaders import column_hint
from threadframe._readers.names import unique_labels
from threadframe._readers.progress import ProgressCallback
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import MEGABYTE
from threadframe._readers.streaming.digest import TotalsDigest
from threadframe._readers.streaming.incremental_types import IncrementalTyper
from threadframe._readers.streaming.parquet_output import ParquetOutput
from threadframe._readers.streaming.row_blocks import GridExcerpt, RowBlock, RowBlockReader
from threadframe._readers.streaming.tally import NoticeTally
from threadframe._readers.text_arrays import ARROW_TEXT, Mask, RowIndices, TextArray, nonblank_mask
from threadframe._readers.values.conventions import RawTable
from threadframe._text import format_names

HELD_ROWS = END_ROWS
"""The last rows so far wait, as they may turn out to be footnotes or totals."""
BLOCK_ROWS = 20_000
BLOCK_BYTES = 48 * MEGABYTE
"""Each column of each block costs some Python, so a wide file's pieces are gathered up to either size."""
EARLY_SHARE = 0.1
EMPTY_FILE_MESSAGE = "it is empty, or holds no table. Export it again."


@dataclass
class PassFindings:
    """What earlier passes found out."""

    used: set[int] = field(default_factory=set)
    """The columns that hold something."""
    aside: RowIndices | None = None
    crowded: bool = False
    typist: IncrementalTyper | None = None


class ConversionPass:
    def __init__(
        self, records: RowBlockReader, overrides: Overrides, lessons: PassFindings, output: ParquetOutput
    ) -> None:
        self.records, self.overrides, self.lessons, self.output = records, overrides, lessons, output
        self.sheet = ParsedTable("", pd.DataFrame())
        self._repeats, self._ragged = NoticeTally(), NoticeTally()
        self._left_out: list[RowIndices] = []
        self._outdated = False
        self._gaps = 0
        self._next_table: int | None = None

    def run(self, advance: ProgressCallback, *, impatient: bool) -> ParsedTable | None:
        """None if another pass is needed. An `impatient` one gives up if it learns that early on."""
        with closing(_one_ahead(self.records.blocks())) as blocks:
            held = self._open(blocks)
            for block in blocks:
                held += block.take(np.flatnonzero(TextGrid(block.columns).filled_counts))
                if len(held) >= BLOCK_ROWS or sum(cells.nbytes for cells in held.columns) >= BLOCK_BYTES:
                    held = self._release(held)
                advance(share := self.records.text.share)
                if impatient and share < EARLY_SHARE and self._is_wasted:
                    return None
        return self._close(self._release(held))

    def _release(self, held: RowBlock) -> RowBlock:
        """Writes all but the last rows."""
        self._look_for_tables(held)
        ready = max(0, len(held) - HELD_ROWS)
        if ready:
            self._write(*self._body(held.take(np.arange(ready))))
        return held.take(np.arange(ready, len(held)))

    @property
    def _is_wasted(self) -> bool:
        return self._outdated or self.typist.changed is not None

    def _open(self, blocks: Iterator[RowBlock]) -> RowBlock:
        """Reads the titles and the header. Gives the rows that came with them."""
        overrides, sheet = self.overrides, self.sheet
        head = RowBlock([], np.zeros(0, np.intp), np.zeros(0, np.intp))
        for piece in blocks:
            head += piece
            if (
                np.count_nonzero(TextGrid(head.columns).filled_counts[overrides.header_row :])
                > 2 * assemble.HEAD_ROWS
            ):
                break
        grid = TextGrid(head.columns, self.records.dialect.separator, head.widths)
        if not len(rows := np.flatnonzero(grid.filled_counts)):
            raise DataError(EMPTY_FILE_MESSAGE)
        block, *others = (
            find_table_regions(grid) if overrides.header_row is None else [TableRegion(grid, 0, rows)]
        )
        if others:
            raise _several_tables(others[0].cell_range)
        rows, self._doubtful_gap = block.rows, block.doubtful_gap
        found = assemble.resolve_header(grid, rows, overrides)
        header_rows, body = rows[found.first : found.end - bool(found.units)], rows[found.end :]
        start = int(header_rows[0] if len(header_rows) else body[0])
        assemble.report_skipped_rows(sheet, grid, np.flatnonzero(grid.filled_counts[:start]), "above")
        self.header = grid.rows(header_rows)
        self.names = assemble.build_column_labels(self.header, header_rows, found, grid)
        assemble.report_header(sheet, header_rows, found, overrides)
        if self.header and len(body) > 1 and not overrides.header_rows and assemble.is_unit_line(grid, body):
            assemble.report_skipped_rows(sheet, grid, body[:1], "below the header of")
            body = body[1:]
        sure = body[: max(1, len(body) - count_footnotes(grid, body))]
        if self.header:
            scratch = ParsedTable("", pd.DataFrame())
            sure = assemble.drop_repeated_headers(scratch, grid, sure, self.header)
            names = assemble.check_row_widths(scratch, grid, sure, int(header_rows[-1]), self.names)
            self._width = int(head.widths[header_rows[-1]]) + (names != self.names)
            self._ragged.add(scratch.notices[-1:] if names != self.names else [])
            self.names = names
        self._choose_columns(head.take(sure))
        for place, label in zip(self.kept, self.typist.labels, strict=True):
            if place < len(grid.columns) and (hint := column_hint(found, self.header, place)):
                sheet.descriptions[label] = hint
        self._first_rows = head.take(np.r_[header_rows, body[:TAIL_ROWS]])
        self._seen = int(rows[-1])
        self._gaps = int((np.diff(rows) > 1).sum())
        return head.take(body)

    def _choose_columns(self, head: RowBlock) -> None:
        lessons, separator = self.lessons, self.records.dialect.separator
        lessons.used |= _used(head) | {i for i, name in enumerate(self.names) if name}
        self.kept = sorted(lessons.used)
        names = [self.names[i] if i < len(self.names) else "" for i in self.kept]
        labels = unique_labels(names)
        if lessons.typist is None or lessons.typist.labels != labels:
            lessons.typist = IncrementalTyper(labels, separator, self.overrides)
        self.typist, self.digest = lessons.typist, TotalsDigest(labels, lessons.crowded)
        self.typist.restart()
        self._on_columns = []
        if self.header and (renamed := [new for old, new in zip(names, labels, strict=True) if old != new]):
            message = f"Columns with a blank or repeated name became {format_names(renamed)}."
            self._on_columns.append(Notice("read", message))
        before = [head.column(i) for i in self.kept]
        table = RawTable(labels, list(before), separator, self.overrides)
        self._on_columns += fill_merged_cells(
            table, self.kept, head.numbers, (), stacked_header=len(self.header) > 1
        )
        self._above = {
            i: pa.array([""], ARROW_TEXT) for i, cells in enumerate(before) if table.columns[i] is not cells
        }

    def _look_for_tables(self, held: RowBlock) -> None:
        """A gap is judged by the table's first rows and those around it."""
        gaps = np.flatnonzero(np.diff(held.numbers) > 1) + 1
        self._gaps += int((held.numbers[gaps] > self._seen).sum())
        self._seen = int(held.numbers[-1]) if len(held) else self._seen
        if self.overrides.header_row is not None or self._gaps > MAX_GAPS or self._next_table:
            return
        first = self._first_rows
        for gap in gaps[held.numbers[gaps] > first.numbers[-1]]:
            both = first + held.take(np.arange(gap, min(len(held), gap + TAIL_ROWS)))
            places = np.r_[: len(first), len(first) + 1 : len(both) + 1]
            spaced = TextGrid(
                [
                    pa.concat_arrays([c[: len(first)], pa.array([""], ARROW_TEXT), c[len(first) :]])
                    for c in both.columns
                ]
            )
            if len(split_tables(spaced, places)) > 1:
                self._next_table = int(held.numbers[gap])
                return

    def _body(self, block: RowBlock, *, last: bool = False) -> tuple[list[TextArray], RowIndices]:
        """The table's columns, without the rows that repeat its header."""
        if self.header and len(block):
            width = max(len(self.names), len(block.columns))
            more = [""] * (width - len(self.names))
            header = [row + more for row in self.header]
            # Whether the rows have names was settled at the top. The header's own width goes last.
            grid = TextGrid([block.column(i) for i in range(width)], ",", np.r_[block.widths, self._width])
            repeats, ragged = ParsedTable("", pd.DataFrame()), ParsedTable("", pd.DataFrame())
            body = assemble.drop_repeated_headers(repeats, grid, np.arange(len(block)), header)
            if last and self.overrides.footnotes != "keep":
                excerpt = GridExcerpt(grid.columns, numbers=block.numbers)
                body = body[
                    : len(assemble.drop_closing_labels(repeats, excerpt, block.numbers[body], header[0]))
                ]
            assemble.check_row_widths(ragged, grid, body, -1, self.names + more)
            self._repeats.add(repeats.notices)
            self._ragged.add(ragged.notices, block.numbers.item)
            block = block.take(body)
        self.lessons.used |= _used(block)
        self._outdated |= len(self.lessons.used) > len(self.kept)
        columns = [block.column(i) for i in self.kept]
        for position, above in self._above.items():
            cells = forward_fill(pa.concat_arrays([above, columns[position]]))
            columns[position], self._above[position] = cells[1:], cells[-1:]
        return columns, block.numbers

    def _write(self, columns: list[TextArray], rows: RowIndices) -> None:
        if not len(rows):
            return
        if self.overrides.totals == "keep":
            self._type(columns, rows, np.ones(len(rows), bool))
            return
        columns, rows, suspects, marked = self._screened(columns, rows)
        # Until the sums are known, a row is taken at its word.
        aside = marked & suspects if self.lessons.aside is None else np.isin(rows, self.lessons.aside)
        self._left_out.append(rows[aside])
        if len(rows):
            values = self._type(columns, rows, ~aside)
            self.digest.add(columns, rows, suspects, ~aside, values, self.typist.conventions())

    def _screened(
        self, columns: list[TextArray], rows: RowIndices
    ) -> tuple[list[TextArray], RowIndices, Mask, Mask]:
        """With `Digest.suspects`, and without totals that go unchecked because the user says so."""
        suspects, marked = self.digest.suspects(columns, rows)
        if self.digest.crowded and self.overrides.totals == "drop":
            return (
                [cells.filter(~marked) for cells in columns],
                rows[~marked],
                suspects[~marked],
                marked[~marked],
            )
        return columns, rows, suspects, marked

    def _type(self, columns: list[TextArray], rows: RowIndices, kept: Mask) -> list[pa.Array]:
        if not kept.all():
            columns, rows = [cells.filter(kept) for cells in columns], rows[kept]
        values = self.typist.read(columns, rows)
        if not self._is_wasted:
            self.output.add(self.typist.labels, values)
        return values

    def _close(self, tail: RowBlock) -> ParsedTable | None:
        sheet = self.sheet
        if self._next_table and self._gaps <= MAX_GAPS:
            raise _several_tables(f"row {self._next_table + 1:,}")
        excerpt = GridExcerpt(tail.columns, numbers=tail.numbers)
        if self.overrides.footnotes != "keep" and (notes := count_footnotes(excerpt, tail.numbers)):
            assemble.report_skipped_rows(sheet, excerpt, tail.numbers[-notes:], "below")
            tail = tail.take(np.arange(len(tail) - notes))
        columns, rows = self._body(tail, last=True)
        ragged = sorted(self._ragged.notices, key=lambda notice: "fewer" in notice.message)
        sheet.notices += self._repeats.notices + ragged + self._on_columns
        self._type(*self._without_totals(columns, rows))
        if not self._is_wasted:
            sheet.frame = self.output.close()
            self.typist.finish(sheet)
        if self._is_wasted:
            return None
        if self._doubtful_gap is not None:
            message = (
                f"Both sides of the blank column {column_letters(self._doubtful_gap)} were read as one "
                "table. If they are two, its rows join unrelated records: move one to a sheet of its own."
            )
            sheet.notices.append(Notice("layout", message))
        return replace(
            sheet, notices=self.records.text.tally.notices + self.records.tally.notices + sheet.notices
        )

    def _without_totals(
        self, columns: list[TextArray], rows: RowIndices
    ) -> tuple[list[TextArray], RowIndices, Mask]:
        """The last rows, and which of them stay."""
        if self.overrides.totals == "keep":
            return columns, rows, np.ones(len(rows), bool)
        columns, rows, _, _ = self._screened(columns, rows)
        aside = self.digest.audit(self.sheet, columns, rows, self.typist.conventions())
        earlier = aside[~np.isin(aside, rows)]
        if not np.array_equal(earlier, np.concatenate([rows[:0], *self._left_out])):
            # A total that was taken for a record may be what made a column text.
            self._outdated, self.lessons.typist = True, None
        self.lessons.aside, self.lessons.crowded = earlier, self.digest.crowded
        return columns, rows, ~np.isin(rows, aside)


def _one_ahead(blocks: Generator[RowBlock]) -> Generator[RowBlock]:
    """Parses the next block while this one is typed."""
    with closing(blocks), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def _used(block: RowBlock) -> set[int]:
    return {i for i, cells in enumerate(block.columns) if nonblank_mask(cells).any()}


def _several_tables(place: str) -> DataError:
    return DataError(
        f"it is too large for memory, and holds a second table at {place}. Save each as a file of its own, "
        "or set header_row in threadframe.toml to read them as one."
    )
