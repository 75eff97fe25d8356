"""Fills in labels that are written once for several rows: merged cells, and what a CSV leaves of them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from threadframe._language.column_labels import is_code_label, is_period_label
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.grid import MergedRange
from threadframe._readers.layout.totals import is_total_label
from threadframe._readers.text_arrays import RowIndices, TextArray, factorize_texts, nonblank_mask
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.numbers import is_number

MAX_LABELLED_SHARE = 0.6


def columns_in_use(
    columns: Sequence[TextArray],
    labels: Sequence[str],
    header_rows: RowIndices,
    merges: Sequence[MergedRange],
) -> list[int]:
    """Returns the positions of the columns to keep.

    An empty column stays if it has a label, unless a merged cell only lends it that of its neighbour.
    """
    used = [bool(nonblank_mask(column).any()) for column in columns]
    borrowed = set()
    header_row_set = set(header_rows.tolist())
    for merge in merges:
        if merge.top in header_row_set:
            span = range(merge.left, min(merge.right + 1, len(columns)))
            owners = {labels[i]: i for i in sorted(span, key=lambda i: (used[i], -i))}
            borrowed |= set(span) - set(owners.values())
    return [i for i, label in enumerate(labels) if used[i] or (label and i not in borrowed)]


def fill_merged_cells(
    table: RawTable,
    positions: Sequence[int],
    rows: RowIndices,
    merges: Sequence[MergedRange],
    *,
    stacked_header: bool,
) -> list[Notice]:
    """Repeats such labels on each of their rows, changing `table.columns`.

    `positions` and `rows` say where the table's columns and rows lie in the sheet.
    """
    notices = []
    repeated, numeric = _fill_ranges(table, positions, rows, merges)
    fill_down = table.overrides.fill_down
    if fill_down is None and not merges and _looks_grouped(table):
        label = table.labels[0]
        if stacked_header or _has_repeating_members(table):
            fill_down = [label]
            notices.append(reading.FILLED_DOWN(column=label))
        else:
            notices.append(reading.MOSTLY_BLANK(column=label))
    for position, label in enumerate(table.labels):
        if label in (fill_down or ()):
            table.columns[position] = forward_fill(table.columns[position])
    if repeated:
        notices.append(reading.REPEATED_MERGED_CELLS(columns=tuple(repeated)))
    if numeric:
        notices.append(reading.MERGED_NUMBERS(columns=tuple(numeric)))
    return notices


def _fill_ranges(
    table: RawTable, positions: Sequence[int], rows: RowIndices, merges: Sequence[MergedRange]
) -> tuple[list[str], list[str]]:
    """Fills merged ranges. Returns the labels of the filled columns, and of those left as amounts."""
    by_column: dict[int, list[MergedRange]] = {}
    for merge in merges:
        if merge.bottom > merge.top and len(rows) and rows[0] <= merge.top <= rows[-1]:
            by_column.setdefault(merge.left, []).append(merge)
    repeated = []
    numeric = []
    for index, (position, label) in enumerate(zip(positions, table.labels, strict=True)):
        if position not in by_column:
            continue
        cells = table.columns[index]
        spans = [np.searchsorted(rows, [merge.top, merge.bottom + 1]) for merge in by_column[position]]
        spans = [span for span in spans if span[0] < span[1]]
        merged_values = (cells[int(top)].as_py() for top, _ in spans)
        are_amounts = all(is_number(value) or not value for value in merged_values)
        if are_amounts and index > 0 and not (is_code_label(label) or is_period_label(label)):
            numeric.append(label)
            continue
        sources = np.arange(len(rows))
        for top, end in spans:
            sources[top:end] = top
        table.columns[index] = cells.take(sources)
        repeated.append(label)
    return repeated, numeric


def forward_fill(cells: TextArray) -> TextArray:
    """Fills each blank cell from the nearest filled one above it."""
    return cells.take(np.maximum.accumulate(np.where(nonblank_mask(cells), np.arange(len(cells)), 0)))


def _looks_grouped(table: RawTable) -> bool:
    """Whether the first column names a few groups, once each, beside a column that is always filled."""
    if len(table.columns) < 2:
        return False
    labelled = nonblank_mask(table.columns[0])
    if not (labelled.sum() > 1 and labelled[0] and labelled.mean() <= MAX_LABELLED_SHARE):
        return False
    names = table.columns[0].filter(labelled)
    distinct = len(pc.unique(names)) == len(names) or is_total_label(names[-1].as_py())
    return distinct and bool(nonblank_mask(table.columns[1])[~labelled].all())


def _has_repeating_members(table: RawTable) -> bool:
    """Whether the second column lists the same members under each group, and none twice in one."""
    members, codes = factorize_texts(table.columns[1])
    groups = np.cumsum(nonblank_mask(table.columns[0]))
    distinct_pairs = len(np.unique(groups * len(members) + codes))
    return len(codes) >= 1.5 * len(members) and distinct_pairs == len(codes)
