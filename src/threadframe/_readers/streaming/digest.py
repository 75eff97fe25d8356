"""A short table that adds up as the whole one does, so that the usual search for totals can judge it.

It has the first and last rows, and those that look like totals. One row holds the sums of each run of others.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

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
)
from threadframe._readers.layout.kept_totals import report_kept_totals
from threadframe._readers.layout.totals import TotalRows, is_total_label
from threadframe._readers.text_arrays import (
    ARROW_TEXT,
    Mask,
    RowIndices,
    TextArray,
    as_mask,
    factorize_texts,
    sample_evenly,
)
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.numbers import is_number, read_numbers
from threadframe._text import clip_line, format_count, format_names

_DROP = 'Set totals = "drop" in threadframe.toml to set them aside.'


class _WeighedAudit(totals.TotalsAudit):
    """Knows how many figures each cell stands for, which an average and a rounded sum depend on."""

    def __init__(self, counts: NDArray[np.intp], *arguments: Any) -> None:
        self.counts = counts
        self._weighed: object = None
        super().__init__(*arguments)

    def _agreeing(self, row: int, start: int, end: int, average: bool) -> list[int]:
        if self._weighed is not self.sums:
            self._weighed = self.sums
            for position, sums in self.sums.items():
                counts = np.diff(sums.counts) * self.counts[position]
                sums.counts = np.r_[0, np.cumsum(counts)]
                if counts.any():
                    sums.largest = (sums.values[counts > 0] / counts[counts > 0]).max()
        return super()._agreeing(row, start, end, average)


class TotalsDigest:
    def __init__(self, labels: Sequence[str], crowded: bool) -> None:
        self.crowded = crowded
        """Whether too many rows are named like totals to check each."""
        self._labels = list(labels)
        self._parts: list[list[TextArray]] = []
        self._rows: list[RowIndices] = []
        self._counts: list[NDArray[np.intp]] = []
        self._named: list[RowIndices] = []
        self._odd: list[RowIndices] = []
        self._height = self._marked = self._first_marked = 0

    def suspects(self, block: Sequence[TextArray], rows: RowIndices) -> tuple[Mask, Mask]:
        """The rows that may be totals by their looks, and those that are called nothing else."""
        named, marked = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        if not len(rows):
            return named, marked
        for position, cells in enumerate(block):
            if not (possible := totals.possible_total_label_mask(cells)).any():
                continue
            distinct = pc.unique(cells if possible.all() else cells.filter(possible))
            if names := distinct.filter(totals.total_label_mask(distinct)).to_pylist():
                marked |= _among(cells, list(filter(is_total_label, names)))
                named |= _among(cells, names) if position < LABEL_COLUMNS else marked
        if marked.any() and not self._marked:
            self._first_marked = int(rows[marked][0])
        self._marked += int(marked.sum())
        if not self.crowded:
            self._named.append(rows[named])
            self.crowded = _too_many(self._named)
        odd = np.any([atypical_cell_mask(cells) for cells in block[:LABEL_COLUMNS]], axis=0)
        if not _too_many(self._odd):
            self._odd.append(rows[odd])
        return (named | (odd & (not _too_many(self._odd)))) & (not self.crowded), marked

    def add(
        self,
        block: Sequence[TextArray],
        rows: RowIndices,
        suspects: Mask,
        kept: Mask,
        values: Sequence[pa.Array],
        table: RawTable,
    ) -> None:
        """`values` are those of the rows that were `kept`."""
        alone = suspects | ~kept
        alone[: max(0, END_ROWS - self._height)] = True
        self._height += len(rows)
        # A run keeps its first row too, since it takes more than one row to make a sum.
        alone |= np.r_[True, alone[:-1]]
        shown = np.flatnonzero(alone | np.r_[False, alone[:-1]])
        sizes = np.diff(shown, append=len(rows))
        part, counts = [cells.take(shown) for cells in block], np.tile(sizes, (len(block), 1))
        for position, typed in enumerate(values):
            if (amounts := _amounts(typed, table)) is not None:
                spaced = np.full(len(rows), np.nan)
                spaced[kept] = amounts
                known = np.isfinite(spaced)
                sums = np.add.reduceat(np.where(known, spaced, 0), shown, dtype=np.longdouble)
                part[position] = pc.if_else(
                    sizes > 1, pa.array(map(_spelled, sums), ARROW_TEXT), part[position]
                )
                counts[position, sizes > 1] = np.add.reduceat(known, shown, dtype=np.intp)[sizes > 1]
        self._parts.append(part)
        self._rows.append(rows[shown])
        self._counts.append(counts)

    def audit(
        self, sheet: ParsedTable, block: Sequence[TextArray], rows: RowIndices, table: RawTable
    ) -> RowIndices:
        """Given the last rows, returns the places of all that are set aside."""
        columns = [pa.concat_arrays(parts) for parts in zip(*self._parts, block, strict=True)]
        counts = np.hstack([*self._counts, np.ones((len(block), len(rows)), np.intp)])
        rows = np.concatenate([*self._rows, rows])
        table = RawTable(self._labels, columns, table.separator, table.overrides)
        if len(rows) < 2:
            return rows[:0]
        candidates = totals.find_total_candidates(table, len(rows))
        hierarchy = find_sum_hierarchy(table, (each.row for each in candidates))
        # A row of ours that equals its neighbours' sum does so by chance.
        sums = {row: each for row, each in hierarchy.sums.items() if counts[:, row].max() == 1}
        hierarchy = replace(hierarchy, sums=sums)
        if self.crowded:
            candidates = [c for c in candidates if c.row == len(rows) - 1 and is_total_label(c.label)]
        unchecked = self._unchecked(hierarchy, rows) if counts.max() > 1 else []
        hierarchy = SumHierarchy() if unchecked else hierarchy
        found = TotalRows()
        if candidates or hierarchy.sums:
            found = _WeighedAudit(counts, table, rows, candidates, hierarchy).run()
        sheet.notices += found.notices
        if self.crowded and self._marked > len(found.aside):
            self._report_crowd(sheet, table.overrides.totals == "drop")
        elif unchecked:
            message = (
                f"Some rows, such as row {rows[unchecked[0]] + 1:,}, are the sum of their neighbours. "
                "The file is too large to find them all, so they stay, and a sum counts some rows twice."
            )
            self._warn(sheet, message)
        elif found.kept:
            self._report_kept(sheet, found, columns, rows)
        return rows[found.aside]

    def _unchecked(self, hierarchy: SumHierarchy, rows: RowIndices) -> list[int]:
        """Totals that were seen only for lying near an end. There will be more between the ends."""
        watched = [] if self.crowded else self._named + ([] if _too_many(self._odd) else self._odd)
        seen = np.isin(rows, np.concatenate([rows[:0], *watched]))
        return [
            row
            for row, each in sorted(hierarchy.sums.items())
            if not seen[row] and each.end - each.start < len(rows) - 2 * (FOOTER_ROWS + 1)
        ]

    def _report_crowd(self, sheet: ParsedTable, dropped: bool) -> None:
        rows = f"{format_count(self._marked, 'row')} named like totals, first row {self._first_marked + 1:,}"
        if dropped:
            sheet.notices.append(Notice("read", f"Set aside {rows}."))
        else:
            self._warn(sheet, f"Kept {rows}: too many to check. A sum may count some rows twice. {_DROP}")

    def _report_kept(
        self, sheet: ParsedTable, found: TotalRows, columns: list[TextArray], rows: RowIndices
    ) -> None:
        """Only a name can tell the totals in a query, as its rows have no index."""
        label = self._labels[found.column]
        frame = pd.DataFrame(dict(zip(self._labels, (cells.to_pandas() for cells in columns), strict=True)))
        short = ParsedTable(
            "", frame.drop(index=found.aside).reset_index(drop=True), [], dict(sheet.descriptions)
        )
        report_kept_totals(short, found)
        if "the rows whose" in short.descriptions[label]:
            sheet.notices += short.notices
            sheet.descriptions = short.descriptions
            return
        message = (
            f"Kept {format_count(len(found.kept), 'total')} of other rows "
            f"(row {format_names(rows[found.kept] + 1)}), "
            f"so a sum of all rows in {clip_line(label)} counts some more than once. {_DROP}"
        )
        self._warn(sheet, message, found.column)

    def _warn(self, sheet: ParsedTable, message: str, column: int = 0) -> None:
        sheet.notices.append(Notice("totals", message))
        label, hint = self._labels[column], "some rows are totals of others: filter before summing"
        sheet.descriptions[label] = "; ".join(filter(None, (hint, sheet.descriptions.get(label))))


def _too_many(rows: list[RowIndices]) -> bool:
    return sum(map(len, rows)) > totals.MAX_CANDIDATES


def _among(cells: TextArray, names: list[str]) -> Mask:
    return as_mask(pc.is_in(cells, pa.array(names, ARROW_TEXT)))


def _amounts(values: pa.Array, table: RawTable) -> NDArray[np.float64] | None:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return np.asarray(values.to_numpy(zero_copy_only=False), float)
    # A column that a few words keep as text still has its total.
    sample = sample_evenly(values, 50).drop_null().to_pylist() if values.type == ARROW_TEXT else []
    if sum(map(is_number, sample)) * 2 <= len(sample):
        return None
    distinct, codes = factorize_texts(values.fill_null(""))
    numbers = read_numbers(distinct, table.decimal_for, table.overrides.decimal)
    return np.where(numbers.valid, numbers.values, np.nan)[codes]


def _spelled(total: np.longdouble) -> str:
    """Without a decimal mark, so that it is read alike under either."""
    if total == int(total):
        return str(int(total))
    digits, exponent = f"{float(total):.16e}".split("e")
    return f"{digits.replace('.', '')}e{int(exponent) - 16:+}"
