"""Finds the rows of a table that add up others, whatever they are called.

It prepares what the search in sums.py needs: the amounts, the atypical rows, and series that take turns.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from threadframe._language.column_labels import is_code_label
from threadframe._readers.layout.sums import LIKELY_BITS, Floats, SumRow, find_sums
from threadframe._readers.text_arrays import (
    Mask,
    RowIndices,
    TextArray,
    byte_in_mask,
    factorize_texts,
    first_bytes,
    nonblank_mask,
    sample_evenly,
)
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.numbers import is_number, parse_plain_integers, read_numbers
from threadframe._readers.values.placeholders import PLACEHOLDERS

MAX_COLUMNS = 40
MAX_NUMBER_COLUMNS = 12
LABEL_COLUMNS = 2
FULL_SEARCH_ROWS = 2_000
END_ROWS = 500
FOOTER_ROWS = 5
APPEARANCE_BITS = 5
TYPICAL_SHARE = 0.6
MAX_AMOUNT = 1e200
"""A sum of larger ones could overflow."""

# For totals that are found by their names.
MAX_NAMED_ROWS = 50_000
MAX_RELATIVE_ERROR = 0.1
MIN_CLOSE_SHARE = 0.75
MIN_EXACT_TOTAL = 1_000
"""One of them must add up exactly, to a figure too large to do so by chance."""


@dataclass
class SumHierarchy:
    """The rows of a table that are sums of others."""

    sums: dict[int, SumRow] = field(default_factory=dict)
    """By row."""
    interleaved: set[int] = field(default_factory=set)
    """Totals whose members are not next to each other, as when each area has a row for each year."""
    atypical: set[int] = field(default_factory=set)
    """Totals that lack a name, date or code that the records have."""
    column: int = 0
    """A column that adds up."""


def parse_amounts(table: RawTable, position: int, cells: TextArray) -> Floats | None:
    """Reads `cells` of a column as amounts, with NaN for the rest. It returns None for any other column."""
    sample = [cell for cell in sample_evenly(cells, 50).to_pylist() if cell and cell not in PLACEHOLDERS]
    if sum(map(is_number, sample)) * 2 < len(sample) or is_code_label(table.labels[position]):
        return None
    if (whole := parse_plain_integers(cells)) is not None:
        return whole.astype(float)
    amounts = read_amounts(table, cells)
    return amounts if np.isfinite(amounts).any() else None


def read_amounts(table: RawTable, cells: TextArray) -> Floats:
    """Reads each cell as a number, or as NaN if it is none."""
    distinct, codes = factorize_texts(cells)
    numbers = read_numbers(distinct, table.decimal_for, table.overrides.decimal)
    valid = numbers.valid & (np.abs(numbers.values) < MAX_AMOUNT)
    return np.where(valid, numbers.values, np.nan)[codes]


def find_sum_hierarchy(table: RawTable, labelled: Iterable[int]) -> SumHierarchy:
    """Finds the sums among a table's rows. `labelled` are the rows that are named like totals."""
    columns = table.columns[:MAX_COLUMNS]
    height = len(columns[0])
    is_labelled = np.zeros(height, bool)
    is_labelled[list(labelled)] = True
    if height > FULL_SEARCH_ROWS:
        # Totals of small groups show at either end of a table, and that of a large one stands out there.
        ends = np.r_[:END_ROWS, height - END_ROWS : height]
        cells = [column.take(ends) for column in columns]
        amounts = _amount_columns(table, cells)
        large = (
            position
            for position, values in amounts.items()
            if _may_contain_total(np.where(is_labelled[ends], 0, values))
        )
        if (
            not any(_adds_up(table, position) for position in large)
            and not _search(cells, amounts, is_labelled[ends]).sums
        ):
            return SumHierarchy()
    return _search(columns, _amount_columns(table, columns), is_labelled)


def _amount_columns(table: RawTable, columns: list[TextArray]) -> dict[int, Floats]:
    amounts: dict[int, Floats] = {}
    for position, cells in enumerate(columns):
        if (values := parse_amounts(table, position, cells)) is not None:
            amounts[position] = values
        if len(amounts) == MAX_NUMBER_COLUMNS:
            break
    return amounts


def _may_contain_total(values: Floats) -> bool:
    """Whether a figure near either end is large enough to be the total of the rest."""
    values = np.where(np.isfinite(values), values, 0) / len(values)
    edge = np.abs(np.r_[values[:FOOTER_ROWS], values[-FOOTER_ROWS - 1 :]]).max()
    inner = values[FOOTER_ROWS : -FOOTER_ROWS - 1]
    return bool(edge > max(abs(inner.sum()) / 4, 2 * np.abs(inner).max()))


def _adds_up(table: RawTable, position: int) -> bool:
    """Whether a row near either end is the sum of all up to the other end, or up to another large row."""
    values = parse_amounts(table, position, table.columns[position])
    if values is None:
        return False
    values = np.where(np.isfinite(values), values, 0)
    for column in (values, values[::-1]):
        running = np.cumsum(column)
        following = np.abs(np.roll(column, -1))
        following[-FOOTER_ROWS - 1 :] = np.inf
        for row in np.flatnonzero(column[: FOOTER_ROWS + 1]):
            sums = running[following > abs(column[row]) / 100] - running[row]
            if np.isclose(sums, column[row], rtol=1e-4, atol=0).any():
                return True
    return False


def _search(columns: list[TextArray], amounts: dict[int, Floats], is_labelled: Mask) -> SumHierarchy:
    hierarchy = SumHierarchy()
    if not amounts or len(is_labelled) < 3:
        return hierarchy
    values = np.column_stack(list(amounts.values()))
    label_columns = [
        cells for position, cells in enumerate(columns) if position == 0 or position not in amounts
    ]
    atypical = np.any([atypical_cell_mask(cells) for cells in label_columns], axis=0)
    appearance_bits = APPEARANCE_BITS * (atypical | is_labelled).astype(float)
    hierarchy.sums = {total.row: total for total in find_sums(values, appearance_bits)}
    if (order := _series_order(columns)) is not None:
        for total in find_sums(values[order], appearance_bits[order]):
            if (row := int(order[total.row])) not in hierarchy.sums:
                members = order[total.start : total.end]
                hierarchy.sums[row] = replace(
                    total, row=row, start=int(members.min()), end=int(members.max()) + 1
                )
                hierarchy.interleaved.add(row)
    for cells in columns[:LABEL_COLUMNS]:
        hierarchy.sums = {total.row: total for total in _find_sums_by_name(cells, values)} | hierarchy.sums
    if hierarchy.sums:
        hierarchy.atypical = {row for row in hierarchy.sums if atypical[row]}
        sums_per_column = np.sum([total.columns for total in hierarchy.sums.values()], axis=0)
        hierarchy.column = list(amounts)[sums_per_column.argmax()]
    return hierarchy


def atypical_cell_mask(cells: TextArray) -> Mask:
    """Marks blanks in a column that is usually filled, and words in one of dates or serial numbers."""
    written = nonblank_mask(cells)
    digits = written & byte_in_mask(first_bytes(cells), b"0123456789")
    for typical in (digits, written):
        if typical.mean() >= TYPICAL_SHARE:
            return ~typical
    return np.zeros(len(cells), bool)


def _series_order(columns: list[TextArray]) -> RowIndices | None:
    """Returns an order that brings each year's rows together, if some columns' values run in a cycle."""
    keys = []
    for cells in columns:
        distinct, codes = factorize_texts(cells)
        runs = codes[np.r_[True, codes[1:] != codes[:-1]]].astype(np.int64)
        if len(distinct) > 1 and len(runs) >= 3 * len(distinct) - 1:
            steps = np.unique(runs[:-1] * len(distinct) + runs[1:], return_counts=True)[1]
            if np.sort(steps)[-len(distinct) :].sum() >= 0.8 * steps.sum():
                keys.append(codes)
    return np.lexsort(keys) if keys else None


def _find_sums_by_name(names: TextArray, values: Floats) -> list[SumRow]:
    """Finds the rows whose name begins the names below them, if nearly all are close to their sum."""
    if len(names) > MAX_NAMED_ROWS:
        return []
    members: dict[int, list[int]] = {}
    ends: dict[int, int] = {}
    ancestors: list[int] = []
    texts = names.to_pylist()
    for row, name in enumerate(texts):
        while ancestors and not _is_under(name, texts[ancestors[-1]]):
            ancestors.pop()
        if ancestors:
            members.setdefault(ancestors[-1], []).append(row)
            ends |= dict.fromkeys(ancestors, row + 1)
        ancestors.append(row)
    rows = [row for row in members if len(members[row]) > 1]
    if len(rows) < 2:
        return []
    stated = values[rows]
    error = np.abs(stated - [np.nansum(values[members[row]], axis=0) for row in rows])
    is_close = (error <= MAX_RELATIVE_ERROR * np.abs(stated)) & (stated != 0)
    is_exact = (error == 0) & (np.abs(stated) >= MIN_EXACT_TOTAL)
    adding = (is_close.mean(axis=0) >= MIN_CLOSE_SHARE) & is_exact.any(axis=0)
    return [
        SumRow(row, row + 1, ends[row], LIKELY_BITS, agrees, int(agrees.sum()))
        for row, agrees in zip(rows, is_close & adding, strict=True)
        if agrees.any()
    ]


def _is_under(name: str, parent: str) -> bool:
    """Whether `name` extends `parent`, as a code gains digits and a name gains words."""
    rest = name.removeprefix(parent)
    return bool(parent and rest) and rest != name and (name.isdecimal() or not rest[0].isalnum())
