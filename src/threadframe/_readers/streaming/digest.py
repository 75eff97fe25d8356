"""A short table that adds up as the whole one does, so that the usual search for totals can judge it.

It has the first and last rows and those that are named like totals. One row holds the sums of each run of others.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._readers.grid import TEXT, Mask, Rows, Sheet, Texts, as_mask, factorized, spread
from threadframe._readers.layout import totals
from threadframe._readers.layout.assemble import _type_columns
from threadframe._readers.layout.totals import (
    EDGE_ROWS,
    LABEL_COLUMNS,
    _are_labels,
    _may_be_labels,
    find_totals,
    is_total_label,
    warn_of_unmarked_total,
)
from threadframe._readers.values.conventions import Conventions
from threadframe._readers.values.numbers import is_number, read_numbers
from threadframe._records import Notice
from threadframe._text import counted


class Digest:
    def __init__(self, labels: Sequence[str], crowded: bool) -> None:
        self.crowded = crowded
        """Whether too many rows are named like totals to check each."""
        self._labels = list(labels)
        self._parts: list[list[Texts]] = []
        self._rows: list[Rows] = []
        self._named = self._marked = self._first_marked = 0

    def named(self, block: Sequence[Texts], rows: Rows) -> tuple[Mask, Mask]:
        """The rows whose name may be a total's, and those whose name is nothing else."""
        named, marked = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        for position, cells in enumerate(block):
            if not (possible := _may_be_labels(cells)).any():
                continue
            distinct = pc.unique(cells if possible.all() else cells.filter(possible))
            if names := distinct.filter(_are_labels(distinct)).to_pylist():
                marked |= _among(cells, list(filter(is_total_label, names)))
                named |= _among(cells, names) if position < LABEL_COLUMNS else marked
        if marked.any() and not self._marked:
            self._first_marked = int(rows[marked][0])
        self._named += int(named.sum())
        self._marked += int(marked.sum())
        self.crowded |= self._named > totals.MAX_CANDIDATES
        return named, marked

    def add(
        self,
        block: Sequence[Texts],
        rows: Rows,
        named: Mask,
        kept: Mask,
        values: Sequence[pa.Array],
        table: Conventions,
    ) -> None:
        """`values` are those of the rows that were `kept`."""
        whole = ~kept if self.crowded else named | ~kept
        if not self._parts:
            whole[:EDGE_ROWS] = True
        # A run keeps its first row too, since a total needs more than one row to be a sum.
        whole |= np.r_[True, whole[:-1]]
        shown = np.flatnonzero(whole | np.r_[False, whole[:-1]])
        if self.crowded:
            shown = shown[kept[shown]]
            whole = np.zeros(len(rows), bool)
        part = []
        for cells, typed in zip(block, values, strict=True):
            texts = cells.take(shown)
            if len(shown) and (amounts := _amounts(typed, table)) is not None:
                spaced = np.zeros(len(rows), np.longdouble)
                spaced[kept] = np.where(np.isfinite(amounts), amounts, 0)
                sums = pa.array(map(_spelled, np.add.reduceat(spaced, shown)), TEXT)
                texts = pc.if_else(np.diff(shown, append=len(rows)) > 1, sums, texts)
            part.append(texts)
        self._parts.append(part)
        self._rows.append(rows[shown])

    def audit(self, sheet: Sheet, block: Sequence[Texts], rows: Rows, table: Conventions) -> Rows:
        """Given the last rows, returns the places of all that are set aside."""
        columns = [pa.concat_arrays(parts) for parts in zip(*self._parts, block, strict=True)]
        rows = np.concatenate([*self._rows, rows])
        if self.crowded:
            last = np.arange(len(rows)) == len(rows) - 1
            columns = [pc.if_else(_are_labels(cells) & ~last, "?", cells) for cells in columns]
        found = find_totals(Conventions(self._labels, columns, table.separator, table.overrides), rows)
        sheet.notices += found.notices
        sheet.descriptions = {self._labels[i]: hint for i, hint in found.hints.items()} | sheet.descriptions
        if self.crowded and self._marked > len(found.aside):
            sheet.notices.append(self._report_crowd(table.overrides.totals == "drop"))
        ordinary = np.delete(np.arange(len(rows)), found.aside)
        short = Sheet("", pd.DataFrame())
        columns = [cells.take(ordinary) for cells in columns]
        _type_columns(
            short, Conventions(self._labels, columns, table.separator, table.overrides), ordinary, set()
        )
        short.notices, short.descriptions = sheet.notices, sheet.descriptions
        warn_of_unmarked_total(short)
        return rows[found.aside]

    def _report_crowd(self, dropped: bool) -> Notice:
        rows = f"{counted(self._marked, 'row')} named like totals, first row {self._first_marked + 1:,}"
        if dropped:
            return Notice("read", f"Set aside {rows}.")
        message = (
            f"There are {rows}: too many to check. If they are totals, a sum of all rows counts some twice. "
            'Set totals = "drop" in threadframe.toml to set them aside.'
        )
        return Notice("totals", message)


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
    return np.asarray(read_numbers(distinct, table.decimal_for, table.overrides.decimal).values[codes], float)


def _spelled(total: np.longdouble) -> str:
    """Without a decimal mark, so that it is read alike under either."""
    if total == int(total):
        return str(int(total))
    digits, exponent = f"{float(total):.16e}".split("e")
    return f"{digits.replace('.', '')}e{int(exponent) - 16:+}"
