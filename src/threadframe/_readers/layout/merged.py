"""Labels that are written once for several rows: merged cells, and what a CSV export leaves of them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from threadframe._language.labels import names_code, names_period
from threadframe._readers.grid import Merge, Rows, Texts, factorized, filled
from threadframe._readers.layout.totals import is_total_label
from threadframe._readers.names import clipped, listed
from threadframe._readers.values.conventions import Conventions
from threadframe._readers.values.numbers import is_number
from threadframe._records import Notice

MAX_LABELLED_SHARE = 0.6


def columns_in_use(
    columns: Sequence[Texts], labels: Sequence[str], header_rows: Rows, merges: Sequence[Merge]
) -> list[int]:
    """An empty column stays if it has a name, unless a merged cell only lends it that of its neighbour."""
    used = [bool(filled(column).any()) for column in columns]
    lent = set()
    tops = set(header_rows.tolist())
    for merge in merges:
        if merge.top in tops:
            span = range(merge.left, min(merge.right + 1, len(columns)))
            owners = {labels[i]: i for i in sorted(span, key=lambda i: (used[i], -i))}
            lent |= set(span) - set(owners.values())
    return [i for i, label in enumerate(labels) if used[i] or (label and i not in lent)]


def fill_merged(
    table: Conventions, places: Sequence[int], rows: Rows, merges: Sequence[Merge], *, stacked_header: bool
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
            message = f'most cells are blank. If they mean "as above", set fill_down = ["{clipped(label)}"]'
        notices.append(Notice("ambiguous", f"Column {clipped(label)}: {message} in threadframe.toml."))
    for position, label in enumerate(table.labels):
        if label in (wanted or ()):
            table.columns[position] = _filled_down(table.columns[position])
    if repeated:
        notices.append(Notice("read", f"Repeated merged cells on each of their rows: {listed(repeated)}."))
    if once:
        message = (
            f"Merged numbers stay on their first row only, so that sums count them once: {listed(once)}."
        )
        notices.append(Notice("read", message))
    return notices


def _fill_ranges(
    table: Conventions, places: Sequence[int], rows: Rows, merges: Sequence[Merge]
) -> tuple[list[str], list[str]]:
    by_column: dict[int, list[Merge]] = {}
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
        if amounts and position > 0 and not (names_code(label) or names_period(label)):
            once.append(label)
            continue
        sources = np.arange(len(rows))
        for top, end in spans:
            sources[top:end] = top
        table.columns[position] = cells.take(sources)
        repeated.append(label)
    return repeated, once


def _filled_down(cells: Texts) -> Texts:
    return cells.take(np.maximum.accumulate(np.where(filled(cells), np.arange(len(cells)), 0)))


def _looks_grouped(table: Conventions) -> bool:
    """The first column names a few groups, once each, beside a column that is always filled."""
    if len(table.columns) < 2:
        return False
    labelled = filled(table.columns[0])
    if not (labelled.sum() > 1 and labelled[0] and labelled.mean() <= MAX_LABELLED_SHARE):
        return False
    names = table.columns[0].filter(labelled)
    distinct = len(pc.unique(names)) == len(names) or is_total_label(names[-1].as_py())
    return distinct and bool(filled(table.columns[1])[~labelled].all())


def _has_repeating_members(table: Conventions) -> bool:
    """The second column lists the same members under each group, and none twice in one."""
    members, codes = factorized(table.columns[1])
    groups = np.cumsum(filled(table.columns[0]))
    return len(members) * 1.5 <= len(codes) == len(np.unique(groups * len(members) + codes))
