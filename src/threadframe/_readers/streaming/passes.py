"""One pass over a large delimited file. It is repeated until what it finds out changes nothing.

A pass calls the same steps as layout/assemble.py does for a whole sheet, a block at a time.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable, TextGrid
from threadframe._readers.layout.hierarchy import END_ROWS
from threadframe._readers.layout.merged_cells import fill_merged_cells, forward_fill
from threadframe._readers.layout.regions import find_table_regions
from threadframe._readers.layout.sections import MAX_GAPS, TAIL_ROWS, count_footnotes, split_tables
from threadframe._readers.layout.trimming import (
    HEAD_ROWS,
    TableHeader,
    drop_closing_labels,
    drop_footnotes,
    drop_repeated_headers,
    name_columns,
    ragged_row_notices,
    read_header,
    shift_header_past_row_names,
)
from threadframe._readers.progress import ProgressCallback
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import MEGABYTE
from threadframe._readers.streaming.digest import TotalsDigest
from threadframe._readers.streaming.incremental_types import IncrementalTyper
from threadframe._readers.streaming.parquet_output import ParquetOutput
from threadframe._readers.streaming.row_blocks import GridExcerpt, RowBlock, RowBlockReader
from threadframe._readers.streaming.tally import NoticeTally
from threadframe._readers.text_arrays import Mask, RowIndices, TextArray, blank_cells, nonblank_mask
from threadframe._readers.values.conventions import RawTable

HELD_ROWS = END_ROWS
"""The last rows so far wait, as they may turn out to be footnotes or totals."""
BLOCK_ROWS = 20_000
BLOCK_BYTES = 48 * MEGABYTE
"""Each column of each block costs some Python, so a wide file's pieces are gathered up to either size."""
EARLY_SHARE = 0.1


@dataclass
class PassFindings:
    """What the earlier passes over a file found out."""

    used_columns: set[int] = field(default_factory=set)
    """The positions of the columns that hold something."""
    total_rows: RowIndices | None = None
    """The rows to set aside, once the sums have been checked."""
    has_too_many_totals: bool = False
    typer: IncrementalTyper | None = None


class ConversionPass:
    """Reads a delimited file once and writes its typed rows, unless it finds that it began wrongly."""

    # These are set when the top of the file is read.
    typer: IncrementalTyper
    _header: TableHeader
    _positions: list[int]
    _digest: TotalsDigest
    _first_rows: RowBlock

    def __init__(
        self, reader: RowBlockReader, overrides: Overrides, findings: PassFindings, output: ParquetOutput
    ) -> None:
        self._reader = reader
        self._overrides = overrides
        self._findings = findings
        self._output = output
        self._sheet = ParsedTable("", pd.DataFrame())
        self._skipped_rows = NoticeTally()
        self._ragged_rows = NoticeTally()
        self._column_notices: list[Notice] = []
        self._region_notices: list[Notice] = []
        self._last_labels: dict[int, TextArray] = {}
        """For each column that is filled down, the label that carries over into the next block."""
        self._rows_set_aside: list[RowIndices] = []
        self._is_outdated = False
        self._gap_count = 0
        self._last_row_seen = 0
        self._second_table_row: int | None = None

    def run(self, advance: ProgressCallback, *, stop_early: bool) -> ParsedTable | None:
        """Returns the table, or None if another pass is needed.

        With `stop_early`, it gives up at once if it learns that near the start of the file.
        """
        with closing(_prefetch(self._reader.blocks())) as blocks:
            held = self._read_top(blocks)
            for block in blocks:
                held += block.without_blank_rows()
                if len(held) >= BLOCK_ROWS or sum(cells.nbytes for cells in held.columns) >= BLOCK_BYTES:
                    held = self._flush(held)
                share = self._reader.text.share_read
                advance(share)
                if stop_early and share < EARLY_SHARE and self._must_repeat:
                    return None
        return self._finish(self._flush(held))

    @property
    def _must_repeat(self) -> bool:
        return self._is_outdated or self.typer.changed_column is not None

    def _read_top(self, blocks: Iterator[RowBlock]) -> RowBlock:
        """Reads the titles and the header, and returns the rows of data that came with them."""
        top = RowBlock([], np.zeros(0, np.intp), np.zeros(0, np.intp))
        for block in blocks:
            top += block
            filled_counts = TextGrid(top.columns).filled_counts[self._overrides.header_row :]
            if np.count_nonzero(filled_counts) > 2 * HEAD_ROWS:
                break
        grid = TextGrid(top.columns, self._reader.dialect.separator, top.widths)
        regions = find_table_regions(grid, self._overrides)
        if not regions:
            raise DataError(reading.EMPTY_FILE())
        if len(regions) > 1:
            raise DataError(reading.CANNOT_STREAM_TWO_TABLES(location=regions[1].cell_range))
        (region,) = regions
        self._region_notices = region.notices
        self._header, body = read_header(self._sheet, region, self._overrides)

        # The columns are judged by the rows that are data even if the file ends here.
        sure_rows = body[: max(1, len(body) - count_footnotes(grid, body))]
        sure_rows, _ = drop_repeated_headers(grid, sure_rows, self._header)
        self._ragged_rows.add(shift_header_past_row_names(grid, sure_rows, self._header))
        self._choose_columns(top.take(sure_rows))

        self._first_rows = top.take(np.r_[self._header.row_indices, body[:TAIL_ROWS]])
        self._last_row_seen = int(region.rows[-1])
        self._gap_count = int((np.diff(region.rows) > 1).sum())
        return top.take(body)

    def _choose_columns(self, top: RowBlock) -> None:
        findings = self._findings
        separator = self._reader.dialect.separator
        findings.used_columns |= _used_columns(top)
        findings.used_columns |= {position for position, label in enumerate(self._header.labels) if label}
        self._positions = sorted(findings.used_columns)
        labels, self._column_notices = name_columns(self._sheet, self._header, self._positions)
        labels = self._overrides.renamed(labels)

        if findings.typer is None or findings.typer.labels != labels:
            findings.typer = IncrementalTyper(labels, separator, self._overrides)
        self.typer = findings.typer
        self.typer.restart()
        self._digest = TotalsDigest(labels, findings.has_too_many_totals)

        columns = [top.column(position) for position in self._positions]
        table = RawTable(labels, list(columns), separator, self._overrides)
        self._column_notices += fill_merged_cells(
            table, self._positions, top.row_indices, (), stacked_header=len(self._header.rows) > 1
        )
        for index, cells in enumerate(columns):
            if table.columns[index] is not cells:
                self._last_labels[index] = blank_cells(1)

    def _flush(self, held: RowBlock) -> RowBlock:
        """Writes all but the last rows, and returns those."""
        self._look_for_second_table(held)
        ready = max(0, len(held) - HELD_ROWS)
        if ready:
            self._write(*self._extract_data(held.take(np.arange(ready))))
        return held.take(np.arange(ready, len(held)))

    def _look_for_second_table(self, held: RowBlock) -> None:
        """Judges each gap by the table's first rows and the rows after the gap."""
        gaps = np.flatnonzero(np.diff(held.row_indices) > 1) + 1
        self._gap_count += int((held.row_indices[gaps] > self._last_row_seen).sum())
        if len(held):
            self._last_row_seen = int(held.row_indices[-1])
        if self._overrides.header_row is not None or self._gap_count > MAX_GAPS or self._second_table_row:
            return
        first = self._first_rows
        for gap in gaps[held.row_indices[gaps] > first.row_indices[-1]]:
            both = first + held.take(np.arange(gap, min(len(held), gap + TAIL_ROWS)))
            with_gap = [
                pa.concat_arrays([cells[: len(first)], blank_cells(1), cells[len(first) :]])
                for cells in both.columns
            ]
            filled_rows = np.delete(np.arange(len(both) + 1), len(first))
            if len(split_tables(TextGrid(with_gap), filled_rows)) > 1:
                self._second_table_row = int(held.row_indices[gap])
                return

    def _extract_data(self, block: RowBlock, *, is_last: bool = False) -> tuple[list[TextArray], RowIndices]:
        """Returns the table's columns in a block, filled down, and the indices of their rows in the file."""
        if self._header.rows and len(block):
            block = self._drop_header_rows(block, is_last)
        self._findings.used_columns |= _used_columns(block)
        if len(self._findings.used_columns) > len(self._positions):
            self._is_outdated = True
        columns = [block.column(position) for position in self._positions]
        for index, last_label in self._last_labels.items():
            cells = forward_fill(pa.concat_arrays([last_label, columns[index]]))
            columns[index] = cells[1:]
            self._last_labels[index] = cells[-1:]
        return columns, block.row_indices

    def _drop_header_rows(self, block: RowBlock, is_last: bool) -> RowBlock:
        """Drops the rows that name the columns again, and notes the ragged ones among the rest."""
        width = max(len(self._header.labels), len(block.columns))
        grid = TextGrid([block.column(position) for position in range(width)], widths=block.widths)
        body, notices = drop_repeated_headers(grid, np.arange(len(block)), self._header)
        self._skipped_rows.add(notices)
        if is_last:
            body, notices = drop_closing_labels(grid, body, self._header, self._overrides)
            self._skipped_rows.add(notices, block.row_indices)
        self._ragged_rows.add(ragged_row_notices(grid, body, self._header), block.row_indices)
        return block.take(body)

    def _write(self, columns: list[TextArray], rows: RowIndices) -> None:
        if not len(rows):
            return
        if self._overrides.totals == "keep":
            self._type_and_write(columns, rows, np.ones(len(rows), bool))
            return
        columns, rows, suspected, labelled = self._screen_for_totals(columns, rows)
        # Until the sums are known, a row is taken at its word.
        total_rows = self._findings.total_rows
        is_total = labelled & suspected if total_rows is None else np.isin(rows, total_rows)
        self._rows_set_aside.append(rows[is_total])
        if len(rows):
            values = self._type_and_write(columns, rows, ~is_total)
            self._digest.add(columns, rows, suspected, ~is_total, values, self.typer.sample_table())

    def _screen_for_totals(
        self, columns: list[TextArray], rows: RowIndices
    ) -> tuple[list[TextArray], RowIndices, Mask, Mask]:
        """Returns the rows, and their masks from `TotalsDigest.screen`.

        Totals that are too many to check are left out here, if the settings say to drop them.
        """
        suspected, labelled = self._digest.screen(columns, rows)
        if self._digest.has_too_many_totals and self._overrides.totals == "drop":
            kept = ~labelled
            return [cells.filter(kept) for cells in columns], rows[kept], suspected[kept], labelled[kept]
        return columns, rows, suspected, labelled

    def _type_and_write(self, columns: list[TextArray], rows: RowIndices, kept: Mask) -> list[pa.Array]:
        if not kept.all():
            columns = [cells.filter(kept) for cells in columns]
            rows = rows[kept]
        values = self.typer.read(columns, rows)
        if not self._must_repeat:
            self._output.add(self.typer.labels, values)
        return values

    def _finish(self, tail: RowBlock) -> ParsedTable | None:
        sheet = self._sheet
        if self._second_table_row and self._gap_count <= MAX_GAPS:
            location = reading.ROW_NUMBER(rows=[self._second_table_row + 1])
            raise DataError(reading.CANNOT_STREAM_TWO_TABLES(location=location, rows=location.rows))
        excerpt = GridExcerpt(tail.columns, row_indices=tail.row_indices)
        body = drop_footnotes(sheet, excerpt, tail.row_indices, self._overrides)
        columns, rows = self._extract_data(tail.take(np.arange(len(body))), is_last=True)
        sheet.notices += self._skipped_rows.notices
        # Long rows are reported before short ones, whichever block came first.
        sheet.notices += sorted(self._ragged_rows.notices, key=reading.SHORT_ROWS.made)
        sheet.notices += self._column_notices
        self._type_and_write(*self._audit_totals(columns, rows))
        if self._must_repeat:
            return None
        sheet.frame = self._output.close()
        self.typer.finish(sheet)
        if self._must_repeat:
            return None
        return replace(sheet, notices=self._reader.notices + sheet.notices + self._region_notices)

    def _audit_totals(
        self, columns: list[TextArray], rows: RowIndices
    ) -> tuple[list[TextArray], RowIndices, Mask]:
        """Checks the totals of the whole file, given its last rows. Returns those, and which of them stay."""
        if self._overrides.totals == "keep":
            return columns, rows, np.ones(len(rows), bool)
        columns, rows, _, _ = self._screen_for_totals(columns, rows)
        total_rows = self._digest.audit(self._sheet, columns, rows, self.typer.sample_table())
        earlier_totals = total_rows[~np.isin(total_rows, rows)]
        if not np.array_equal(earlier_totals, np.concatenate([rows[:0], *self._rows_set_aside])):
            self._is_outdated = True
            # A total that was taken for a record may be what made a column text.
            self._findings.typer = None
        self._findings.total_rows = earlier_totals
        self._findings.has_too_many_totals = self._digest.has_too_many_totals
        return columns, rows, ~np.isin(rows, total_rows)


def _prefetch(blocks: Generator[RowBlock]) -> Generator[RowBlock]:
    """Parses the next block while this one is typed."""
    with closing(blocks), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def _used_columns(block: RowBlock) -> set[int]:
    return {position for position, cells in enumerate(block.columns) if nonblank_mask(cells).any()}
