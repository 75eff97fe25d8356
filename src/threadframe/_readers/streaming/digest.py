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

from threadframe._readers.grid import TEXT, Mask, Rows, Sheet, Texts, as_mask, factorized, spread
from threadframe._readers.layout import totals
from threadframe._readers.layout.hierarchy import (
    END_ROWS,
    FOOTER_ROWS,
    LABEL_COLUMNS,
    Hierarchy,
    _misfits,
    find_hierarchy,
)
from threadframe._readers.layout.kept_totals import mark_totals
from threadframe._readers.layout.totals import Totals, is_total_label
from threadframe._readers.names import clipped, listed
from threadframe._readers.values.conventions import Conventions
from threadframe._readers.values.numbers import is_number, read_numbers
from threadframe._records import Notice
from threadframe._text import counted

_DROP = 'Set totals = "drop" in threadframe.toml to set them aside.'


class _WeighedAudit(totals._Audit):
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


class Digest:
    def __init__(self, labels: Sequence[str], crowded: bool) -> None:
        self.crowded = crowded
        """Whether too many rows are named like totals to check each."""
        self._labels = list(labels)
        self._parts: list[list[Texts]] = []
        self._rows: list[Rows] = []
        self._counts: list[NDArray[np.intp]] = []
        self._named: list[Rows] = []
        self._odd: list[Rows] = []
        self._height = self._marked = self._first_marked = 0

    def suspects(self, block: Sequence[Texts], rows: Rows) -> tuple[Mask, Mask]:
        """The rows that may be totals by their looks, and those that are called nothing else."""
        named, marked = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        if not len(rows):
            return named, marked
        for position, cells in enumerate(block):
            if not (possible := totals._may_be_labels(cells)).any():
                continue
            distinct = pc.unique(cells if possible.all() else cells.filter(possible))
            if names := distinct.filter(totals._are_labels(distinct)).to_pylist():
                marked |= _among(cells, list(filter(is_total_label, names)))
                named |= _among(cells, names) if position < LABEL_COLUMNS else marked
        if marked.any() and not self._marked:
            self._first_marked = int(rows[marked][0])
        self._marked += int(marked.sum())
        if not self.crowded:
            self._named.append(rows[named])
            self.crowded = _too_many(self._named)
        odd = np.any([_misfits(cells) for cells in block[:LABEL_COLUMNS]], axis=0)
        if not _too_many(self._odd):
            self._odd.append(rows[odd])
        return (named | (odd & (not _too_many(self._odd)))) & (not self.crowded), marked

    def add(
        self,
        block: Sequence[Texts],
        rows: Rows,
        suspects: Mask,
        kept: Mask,
        values: Sequence[pa.Array],
        table: Conventions,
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
                part[position] = pc.if_else(sizes > 1, pa.array(map(_spelled, sums), TEXT), part[position])
                counts[position, sizes > 1] = np.add.reduceat(known, shown, dtype=np.intp)[sizes > 1]
        self._parts.append(part)
        self._rows.append(rows[shown])
        self._counts.append(counts)

    def audit(self, sheet: Sheet, block: Sequence[Texts], rows: Rows, table: Conventions) -> Rows:
        """Given the last rows, returns the places of all that are set aside."""
        columns = [pa.concat_arrays(parts) for parts in zip(*self._parts, block, strict=True)]
        counts = np.hstack([*self._counts, np.ones((len(block), len(rows)), np.intp)])
        rows = np.concatenate([*self._rows, rows])
        table = Conventions(self._labels, columns, table.separator, table.overrides)
        if len(rows) < 2:
            return rows[:0]
        candidates = totals._candidates(table, len(rows))
        hierarchy = find_hierarchy(table, (each.row for each in candidates))
        # A row of ours that equals its neighbours' sum does so by chance.
        sums = {row: each for row, each in hierarchy.sums.items() if counts[:, row].max() == 1}
        hierarchy = replace(hierarchy, sums=sums)
        if self.crowded:
            candidates = [c for c in candidates if c.row == len(rows) - 1 and is_total_label(c.label)]
        unchecked = self._unchecked(hierarchy, rows) if counts.max() > 1 else []
        hierarchy = Hierarchy() if unchecked else hierarchy
        found = Totals()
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

    def _unchecked(self, hierarchy: Hierarchy, rows: Rows) -> list[int]:
        """Totals that were seen only for lying near an end. There will be more between the ends."""
        watched = [] if self.crowded else self._named + ([] if _too_many(self._odd) else self._odd)
        seen = np.isin(rows, np.concatenate([rows[:0], *watched]))
        return [
            row
            for row, each in sorted(hierarchy.sums.items())
            if not seen[row] and each.end - each.start < len(rows) - 2 * (FOOTER_ROWS + 1)
        ]

    def _report_crowd(self, sheet: Sheet, dropped: bool) -> None:
        rows = f"{counted(self._marked, 'row')} named like totals, first row {self._first_marked + 1:,}"
        if dropped:
            sheet.notices.append(Notice("read", f"Set aside {rows}."))
        else:
            self._warn(sheet, f"Kept {rows}: too many to check. A sum may count some rows twice. {_DROP}")

    def _report_kept(self, sheet: Sheet, found: Totals, columns: list[Texts], rows: Rows) -> None:
        """Only a name can tell the totals in a query, as its rows have no index."""
        label = self._labels[found.column]
        frame = pd.DataFrame(dict(zip(self._labels, (cells.to_pandas() for cells in columns), strict=True)))
        short = Sheet("", frame.drop(index=found.aside).reset_index(drop=True), [], dict(sheet.descriptions))
        mark_totals(short, found)
        if "the rows whose" in short.descriptions[label]:
            sheet.notices += short.notices
            sheet.descriptions = short.descriptions
            return
        message = (
            f"Kept {counted(len(found.kept), 'total')} of other rows (row {listed(rows[found.kept] + 1)}), "
            f"so a sum of all rows in {clipped(label)} counts some more than once. {_DROP}"
        )
        self._warn(sheet, message, found.column)

    def _warn(self, sheet: Sheet, message: str, column: int = 0) -> None:
        sheet.notices.append(Notice("totals", message))
        label, hint = self._labels[column], "some rows are totals of others: filter before summing"
        sheet.descriptions[label] = "; ".join(filter(None, (hint, sheet.descriptions.get(label))))


def _too_many(rows: list[Rows]) -> bool:
    return sum(map(len, rows)) > totals.MAX_CANDIDATES


def _among(cells: Texts, names: list[str]) -> Mask:
    return as_mask(pc.is_in(cells, pa.array(names, TEXT)))


def _amounts(values: pa.Array, table: Conventions) -> NDArray[np.float64] | None:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return np.asarray(values.to_numpy(zero_copy_only=False), float)
    # A column that a few words keep as text still has its total.
    sample = spread(values, 50).drop_null().to_pylist() if values.type == TEXT else []
    if sum(map(is_number, sample)) * 2 <= len(sample):
        return None
    distinct, codes = factorized(values.fill_null(""))
    numbers = read_numbers(distinct, table.decimal_for, table.overrides.decimal)
    return np.where(numbers.valid, numbers.values, np.nan)[codes]


def _spelled(total: np.longdouble) -> str:
    """Without a decimal mark, so that it is read alike under either."""
    if total == int(total):
        return str(int(total))
    digits, exponent = f"{float(total):.16e}".split("e")
    return f"{digits.replace('.', '')}e{int(exponent) - 16:+}"
