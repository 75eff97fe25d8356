"""Labels that are written once for several rows: merged cells, and what a CSV export leaves of them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from threadframe._language.column_labels import is_code_label, is_period_label
from threadframe._notices.notice import Notice
from threadframe._readers.grid import MergedRange
from threadframe._readers.layout.totals import is_total_label
from threadframe._readers.text_arrays import RowIndices, TextArray, factorize_texts, nonblank_mask
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.numbers import is_number
from threadframe._text import clip_line, format_names

MAX_LABELLED_SHARE = 0.6


def columns_in_use(
    columns: Sequence[TextArray],
    labels: Sequence[str],
    header_rows: RowIndices,
    merges: Sequence[MergedRange],
) -> list[int]:
    """An empty column stays if it has a name, unless a merged cell only lends it that of its neighbour."""
    used = [bool(nonblank_mask(column).any()) for column in columns]
    lent = set()
    tops = set(header_rows.tolist())
    for merge in merges:
        if merge.top in tops:
            span = range(merge.left, min(merge.right + 1, len(columns)))
            owners = {labels[i]: i for i in sorted(span, key=lambda i: (used[i], -i))}
            lent |= set(span) - set(owners.values())
    return [i for i, label in enumerate(labels) if used[i] or (label and i not in lent)]


def fill_merged_cells(
    table: RawTable,
    places: Sequence[int],
    rows: RowIndices,
    merges: Sequence[MergedRange],
    *,
    stacked_header: bool,
) -> list[Notice]:
    """Changes `table.columns`. `places` and `rows` say where its columns and rows lie in the sheet."""
    notices = []
    repeated, once = _fill_ranges(table, places, rows, merges)
    wanted = table.overrides.fill_down
    if wanted is None and not merges and _looks_grouped(table):
        label = table.labels[0]
        if stacked_header or _has_repeating_members(table):
            wanted = [label]
            message = "blank cells were filled from the label above. To leave them, set fill_down = []"
        else:
            message = f'most cells are blank. If they mean "as above", set fill_down = ["{clip_line(label)}"]'
        notices.append(Notice("ambiguous", f"Column {clip_line(label)}: {message} in threadframe.toml."))
    for position, label in enumerate(table.labels):
        if label in (wanted or ()):
            table.columns[position] = forward_fill(table.columns[position])
    if repeated:
        notices.append(
            Notice("read", f"Repeated merged cells on each of their rows: {format_names(repeated)}.")
        )
    if once:
        message = (
            "Merged numbers stay on their first row only, "
            f"so that sums count them once: {format_names(once)}."
        )
        notices.append(Notice("read", message))
    return notices


def _fill_ranges(
    table: RawTable, places: Sequence[int], rows: RowIndices, merges: Sequence[MergedRange]
) -> tuple[list[str], list[str]]:
    by_column: dict[int, list[MergedRange]] = {}
    for merge in merges:
        if merge.bottom > merge.top and len(rows) and rows[0] <= merge.top <= rows[-1]:
            by_column.setdefault(merge.left, []).append(merge)
    repeated, once = [], []
    for position, (place, label) in enumerate(zip(places, table.labels, strict=True)):
        if place not in by_column:
            continue
        cells = table.columns[position]
        spans = [np.searchsorted(rows, [merge.top, merge.bottom + 1]) for merge in by_column[place]]
        spans = [span for span in spans if span[0] < span[1]]
        amounts = all(is_number(cell) or not cell for cell in (cells[int(top)].as_py() for top, _ in spans))
        if amounts and position > 0 and not (is_code_label(label) or is_period_label(label)):
            once.append(label)
            continue
        sources = np.arange(len(rows))
        for top, end in spans:
            sources[top:end] = top
        table.columns[position] = cells.take(sources)
        repeated.append(label)
    return repeated, once


def forward_fill(cells: TextArray) -> TextArray:
    return cells.take(np.maximum.accumulate(np.where(nonblank_mask(cells), np.arange(len(cells)), 0)))


def _looks_grouped(table: RawTable) -> bool:
    """The first column names a few groups, once each, beside a column that is always filled."""
    if len(table.columns) < 2:
        return False
    labelled = nonblank_mask(table.columns[0])
    if not (labelled.sum() > 1 and labelled[0] and labelled.mean() <= MAX_LABELLED_SHARE):
        return False
    names = table.columns[0].filter(labelled)
    distinct = len(pc.unique(names)) == len(names) or is_total_label(names[-1].as_py())
    return distinct and bool(nonblank_mask(table.columns[1])[~labelled].all())


def _has_repeating_members(table: RawTable) -> bool:
    """The second column lists the same members under each group, and none twice in one."""
    members, codes = factorize_texts(table.columns[1])
    groups = np.cumsum(nonblank_mask(table.columns[0]))
    return len(members) * 1.5 <= len(codes) == len(np.unique(groups * len(members) + codes))
