"""A short table that adds up as a large file does, so that the usual search for totals can judge it.

It has the first and last rows, and those that look like totals. One row holds the sums of each run of others.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable
from threadframe._readers.layout import totals
from threadframe._readers.layout.hierarchy import (
    END_ROWS,
    FOOTER_ROWS,
    LABEL_COLUMNS,
    SumHierarchy,
    atypical_cell_mask,
    find_sum_hierarchy,
    read_amounts,
)
from threadframe._readers.layout.kept_totals import (
    add_totals_hint,
    advise_excluding_by_value,
    warn_of_kept_totals,
)
from threadframe._readers.text_arrays import (
    ARROW_TEXT,
    Mask,
    RowIndices,
    TextArray,
    is_in_mask,
    sample_evenly,
)
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.numbers import is_number


class TotalsDigest:
    """Builds the short table from a file's blocks, and finds the file's totals in it."""

    def __init__(self, labels: Sequence[str], has_too_many_totals: bool) -> None:
        self.has_too_many_totals = has_too_many_totals
        """Whether too many rows are named like totals to check each."""
        self._labels = list(labels)
        self._parts: list[list[TextArray]] = []
        self._rows: list[RowIndices] = []
        self._weights: list[NDArray[np.intp]] = []
        """For each part, how many figures each cell is the sum of."""
        self._named_rows: list[RowIndices] = []
        self._atypical_rows: list[RowIndices] = []
        self._height = 0
        self._labelled_count = 0
        self._first_labelled_row = 0

    def screen(self, block: Sequence[TextArray], rows: RowIndices) -> tuple[Mask, Mask]:
        """Marks the rows that may be totals by their looks, and those that are plainly labelled as totals."""
        if not len(rows):
            return np.zeros(0, bool), np.zeros(0, bool)
        named, labelled = _find_total_names(block, len(rows))
        if labelled.any() and not self._labelled_count:
            self._first_labelled_row = int(rows[labelled][0])
        self._labelled_count += int(labelled.sum())
        if not self.has_too_many_totals:
            self._named_rows.append(rows[named])
            self.has_too_many_totals = _are_too_many(self._named_rows)
        atypical = np.any([atypical_cell_mask(cells) for cells in block[:LABEL_COLUMNS]], axis=0)
        if not _are_too_many(self._atypical_rows):
            self._atypical_rows.append(rows[atypical])
        if self.has_too_many_totals:
            return np.zeros(len(rows), bool), labelled
        if _are_too_many(self._atypical_rows):
            return named, labelled
        return named | atypical, labelled

    def add(
        self,
        block: Sequence[TextArray],
        rows: RowIndices,
        suspected: Mask,
        kept: Mask,
        values: Sequence[pa.Array],
        table: RawTable,
    ) -> None:
        """Adds a block to the short table. `values` are the typed columns of the rows that were `kept`."""
        stands_alone = suspected | ~kept
        stands_alone[: max(0, END_ROWS - self._height)] = True
        self._height += len(rows)
        # A run keeps its first row too, since it takes more than one row to make a sum.
        stands_alone |= np.r_[True, stands_alone[:-1]]
        starts = np.flatnonzero(stands_alone | np.r_[False, stands_alone[:-1]])
        sizes = np.diff(starts, append=len(rows))
        is_run = sizes > 1
        part = [cells.take(starts) for cells in block]
        weights = np.tile(sizes, (len(block), 1))
        for position, typed in enumerate(values):
            kept_amounts = _as_amounts(typed, table)
            if kept_amounts is None:
                continue
            amounts = np.full(len(rows), np.nan)
            amounts[kept] = kept_amounts
            known = np.isfinite(amounts)
            sums = np.add.reduceat(np.where(known, amounts, 0), starts, dtype=np.longdouble)
            part[position] = pc.if_else(is_run, pa.array(map(_format_sum, sums), ARROW_TEXT), part[position])
            weights[position, is_run] = np.add.reduceat(known, starts, dtype=np.intp)[is_run]
        self._parts.append(part)
        self._rows.append(rows[starts])
        self._weights.append(weights)

    def audit(
        self, sheet: ParsedTable, block: Sequence[TextArray], rows: RowIndices, table: RawTable
    ) -> RowIndices:
        """Takes the file's last rows, reports its totals on `sheet`, and returns all rows to set aside."""
        columns = [pa.concat_arrays(parts) for parts in zip(*self._parts, block, strict=True)]
        weights = np.hstack([*self._weights, np.ones((len(block), len(rows)), np.intp)])
        rows = np.concatenate([*self._rows, rows])
        table = replace(table, columns=columns)
        if len(rows) < 2:
            return rows[:0]
        candidates = totals.find_total_candidates(table, len(rows))
        hierarchy = find_sum_hierarchy(table, (candidate.row for candidate in candidates))
        # A row that stands for a run equals its neighbours' sum only by chance.
        hierarchy.sums = {row: found for row, found in hierarchy.sums.items() if weights[:, row].max() == 1}
        if self.has_too_many_totals:
            candidates = totals.only_closing_total(candidates, len(rows))
        unwatched = self._unwatched_totals(hierarchy, rows) if weights.max() > 1 else []
        if unwatched:
            hierarchy = SumHierarchy()
        found = totals.audit_totals(table, rows, candidates, hierarchy, weights)
        sheet.notices += found.notices
        if self.has_too_many_totals and self._labelled_count > len(found.set_aside):
            self._report_unchecked(sheet, were_dropped=table.overrides.totals == "drop")
        elif unwatched:
            self._warn(sheet, reading.UNFOUND_TOTALS(rows=[rows[unwatched[0]] + 1]))
        elif found.kept:
            self._report_kept(sheet, found, columns, rows)
        return rows[found.set_aside]

    def _unwatched_totals(self, hierarchy: SumHierarchy, rows: RowIndices) -> list[int]:
        """Returns the totals that were seen only for lying near an end. There will be more in between."""
        watched = [rows[:0]]
        if not self.has_too_many_totals:
            watched += self._named_rows
            if not _are_too_many(self._atypical_rows):
                watched += self._atypical_rows
        is_watched = np.isin(rows, np.concatenate(watched))
        return [
            row
            for row, found in sorted(hierarchy.sums.items())
            if not is_watched[row] and found.end - found.start < len(rows) - 2 * (FOOTER_ROWS + 1)
        ]

    def _report_unchecked(self, sheet: ParsedTable, *, were_dropped: bool) -> None:
        rows = [self._first_labelled_row + 1]
        if were_dropped:
            sheet.notices.append(reading.UNCHECKED_TOTALS_SET_ASIDE(count=self._labelled_count, rows=rows))
        else:
            self._warn(sheet, reading.UNCHECKED_TOTALS_KEPT(count=self._labelled_count, rows=rows))

    def _report_kept(
        self, sheet: ParsedTable, found: totals.TotalRows, columns: list[TextArray], rows: RowIndices
    ) -> None:
        """Warns of kept totals. Only a value can tell them apart in a query, as its rows have no index."""
        label = self._labels[found.column]
        frame = pa.table(columns, self._labels).to_pandas().drop(index=found.set_aside).reset_index(drop=True)
        if advice := advise_excluding_by_value(frame, found.kept_indices):
            warn_of_kept_totals(sheet, found, label, advice)
            return
        numbers = (rows[found.kept] + 1).tolist()
        notice = reading.KEPT_TOTALS_IN_LARGE_FILE(
            count=len(numbers), rows=numbers, numbers=tuple(map(str, numbers)), label=label
        )
        self._warn(sheet, notice, found.column)

    def _warn(self, sheet: ParsedTable, notice: Notice, position: int = 0) -> None:
        sheet.notices.append(notice)
        add_totals_hint(sheet, self._labels[position], "filter before summing")


def _find_total_names(block: Sequence[TextArray], height: int) -> tuple[Mask, Mask]:
    """Marks the rows that are named like totals, even loosely, and those that are plainly labelled so."""
    named = np.zeros(height, bool)
    labelled = np.zeros(height, bool)
    for position, cells in enumerate(block):
        possible = totals.possible_total_label_mask(cells)
        if not possible.any():
            continue
        distinct = pc.unique(cells if possible.all() else cells.filter(possible))
        if names := distinct.filter(totals.total_label_mask(distinct)).to_pylist():
            labelled |= is_in_mask(cells, list(filter(totals.is_total_label, names)))
            named |= is_in_mask(cells, names) if position < LABEL_COLUMNS else labelled
    return named, labelled


def _are_too_many(rows: list[RowIndices]) -> bool:
    return sum(map(len, rows)) > totals.MAX_CANDIDATES


def _as_amounts(values: pa.Array, table: RawTable) -> NDArray[np.float64] | None:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return np.asarray(values.to_numpy(zero_copy_only=False), float)
    if values.type != ARROW_TEXT:
        return None
    # A column that a few words keep as text still has its total.
    sample = sample_evenly(values, 50).drop_null().to_pylist()
    if sum(map(is_number, sample)) * 2 <= len(sample):
        return None
    return read_amounts(table, values.fill_null(""))


def _format_sum(total: np.longdouble) -> str:
    """Writes a sum without a decimal mark, so that it is read alike under either."""
    if total == int(total):
        return str(int(total))
    digits, exponent = f"{float(total):.16e}".split("e")
    return f"{digits.replace('.', '')}e{int(exponent) - 16:+}"
