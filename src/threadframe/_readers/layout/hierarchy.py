"""What a table's cells give the search for sums: numbers, odd rows, and series that take turns."""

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
SIGN_BITS = 5
USUAL = 0.6
MAX_AMOUNT = 1e200
"""A sum of larger ones could overflow."""


@dataclass
class SumHierarchy:
    sums: dict[int, SumRow] = field(default_factory=dict)
    """By row."""
    interleaved: set[int] = field(default_factory=set)
    """Totals whose members are not next to each other, as when each area has a row for each year."""
    odd: set[int] = field(default_factory=set)
    """Totals that lack a name, date or code that the records have."""
    column: int = 0
    """A column that adds up."""


def parse_amounts(table: RawTable, position: int, cells: TextArray) -> Floats | None:
    """`cells` of a column as amounts, with NaN for the rest. None for a column of anything else."""
    sample = [cell for cell in sample_evenly(cells, 50).to_pylist() if cell and cell not in PLACEHOLDERS]
    if sum(map(is_number, sample)) * 2 < len(sample) or is_code_label(table.labels[position]):
        return None
    if (whole := parse_plain_integers(cells)) is not None:
        return whole.astype(float)
    distinct, codes = factorize_texts(cells)
    numbers = read_numbers(distinct, table.decimal_for, table.overrides.decimal)
    valid = numbers.valid & (np.abs(numbers.values) < MAX_AMOUNT)
    return np.where(valid, numbers.values, np.nan)[codes] if valid.any() else None


def find_sum_hierarchy(table: RawTable, labelled: Iterable[int]) -> SumHierarchy:
    """`labelled` are the rows that are named like totals."""
    columns = table.columns[:MAX_COLUMNS]
    height = len(columns[0])
    named = np.zeros(height, bool)
    named[list(labelled)] = True
    if height > FULL_SEARCH_ROWS:
        # Totals of small groups show at either end of a table, and that of a large one stands out there.
        ends = np.r_[:END_ROWS, height - END_ROWS : height]
        cells = [column.take(ends) for column in columns]
        numbers = _numbers(table, cells)
        large = (i for i, values in numbers.items() if _stands_out(np.where(named[ends], 0, values)))
        if not any(_adds_up(table, i) for i in large) and not _search(cells, numbers, named[ends]).sums:
            return SumHierarchy()
    return _search(columns, _numbers(table, columns), named)


def _numbers(table: RawTable, columns: list[TextArray]) -> dict[int, Floats]:
    numbers: dict[int, Floats] = {}
    for position, cells in enumerate(columns):
        if (
            len(numbers) < MAX_NUMBER_COLUMNS
            and (values := parse_amounts(table, position, cells)) is not None
        ):
            numbers[position] = values
    return numbers


def _stands_out(values: Floats) -> bool:
    values = np.where(np.isfinite(values), values, 0) / len(values)
    edge = np.abs(np.r_[values[:FOOTER_ROWS], values[-FOOTER_ROWS - 1 :]]).max()
    inner = values[FOOTER_ROWS : -FOOTER_ROWS - 1]
    return bool(edge > max(abs(inner.sum()) / 4, 2 * np.abs(inner).max()))


def _adds_up(table: RawTable, position: int) -> bool:
    """Whether a row near either end is the sum of all up to the other end, or up to another large row."""
    values = parse_amounts(table, position, table.columns[position])
    for column in () if values is None else (values, values[::-1]):
        column = np.where(np.isfinite(column), column, 0)
        running, following = np.cumsum(column), np.abs(np.roll(column, -1))
        following[-FOOTER_ROWS - 1 :] = np.inf
        for row in np.flatnonzero(column[: FOOTER_ROWS + 1]):
            sums = running[following > abs(column[row]) / 100] - running[row]
            if np.isclose(sums, column[row], rtol=1e-4, atol=0).any():
                return True
    return False


def _search(columns: list[TextArray], numbers: dict[int, Floats], named: Mask) -> SumHierarchy:
    found = SumHierarchy()
    if not numbers or len(named) < 3:
        return found
    values = np.column_stack(list(numbers.values()))
    odd = np.any(
        [atypical_cell_mask(cells) for i, cells in enumerate(columns) if not i or i not in numbers], axis=0
    )
    signs = SIGN_BITS * (odd | named).astype(float)
    found.sums = {each.row: each for each in find_sums(values, signs)}
    if (order := _by_series(columns)) is not None:
        for each in find_sums(values[order], signs[order]):
            if (row := int(order[each.row])) not in found.sums:
                members = order[each.start : each.end]
                found.sums[row] = replace(each, row=row, start=int(members.min()), end=int(members.max()) + 1)
                found.interleaved.add(row)
    for cells in columns[:LABEL_COLUMNS]:
        found.sums = {each.row: each for each in find_sums_by_name(cells, values)} | found.sums
    if found.sums:
        found.odd = {row for row in found.sums if odd[row]}
        found.column = list(numbers)[np.sum([each.columns for each in found.sums.values()], axis=0).argmax()]
    return found


def atypical_cell_mask(cells: TextArray) -> Mask:
    """Blanks in a column that is usually filled, and words in one of dates or serial numbers."""
    written = nonblank_mask(cells)
    digits = written & byte_in_mask(first_bytes(cells), b"0123456789")
    return next((~usual for usual in (digits, written) if usual.mean() >= USUAL), np.zeros(len(cells), bool))


def _by_series(columns: list[TextArray]) -> RowIndices | None:
    """An order that brings each year's rows together, if some columns' values come round in a cycle."""
    keys = []
    for cells in columns:
        distinct, codes = factorize_texts(cells)
        runs = codes[np.r_[True, codes[1:] != codes[:-1]]].astype(np.int64)
        if len(runs) >= 3 * len(distinct) - 1 > 2:
            steps = np.unique(runs[:-1] * len(distinct) + runs[1:], return_counts=True)[1]
            if np.sort(steps)[-len(distinct) :].sum() >= 0.8 * steps.sum():
                keys.append(codes)
    return np.lexsort(keys) if keys else None


MOST_ROWS = 50_000
CLOSE = 0.1
"""How far such a total may be from its members' sum, as a share of it."""
LEAST_SHARE = 0.75
LEAST_EXACT = 1_000
"""One of them must add up exactly, to a figure too large to do so by chance."""


def find_sums_by_name(names: TextArray, values: Floats) -> list[SumRow]:
    """The rows whose name begins the names below them, if nearly all are close to those rows' sum."""
    if len(names) > MOST_ROWS:
        return []
    members: dict[int, list[int]] = {}
    ends: dict[int, int] = {}
    above: list[int] = []
    texts = names.to_pylist()
    for row, name in enumerate(texts):
        while above and not _is_under(name, texts[above[-1]]):
            above.pop()
        if above:
            members.setdefault(above[-1], []).append(row)
            ends |= dict.fromkeys(above, row + 1)
        above.append(row)
    rows = [row for row in members if len(members[row]) > 1]
    if len(rows) < 2:
        return []
    stated = values[rows]
    error = np.abs(stated - [np.nansum(values[members[row]], axis=0) for row in rows])
    is_close = (error <= CLOSE * np.abs(stated)) & (stated != 0)
    is_exact = (error == 0) & (np.abs(stated) >= LEAST_EXACT)
    adding = (is_close.mean(axis=0) >= LEAST_SHARE) & is_exact.any(axis=0)
    return [
        SumRow(row, row + 1, ends[row], LIKELY_BITS, agrees, int(agrees.sum()))
        for row, agrees in zip(rows, is_close & adding, strict=True)
        if agrees.any()
    ]


def _is_under(name: str, parent: str) -> bool:
    """A code gains digits, and a name gains words."""
    rest = name.removeprefix(parent)
    return bool(parent and rest) and rest != name and (name.isdecimal() or not rest[0].isalnum())
