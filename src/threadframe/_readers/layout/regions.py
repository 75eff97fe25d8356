"""The tables of a sheet, whether they lie one below another or side by side."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, takewhile
from operator import not_

import numpy as np

from threadframe._language.column_labels import is_id_label, is_period_label
from threadframe._readers.grid import TextGrid
from threadframe._readers.layout.header import (
    WORD_KIND,
    BodyShape,
    TextRow,
    classify_cell,
    count_filled_cells,
    find_header,
)
from threadframe._readers.layout.sections import TAIL_ROWS, split_tables
from threadframe._readers.layout.subheaders import extend_header_with_units
from threadframe._readers.layout.totals import is_total_label
from threadframe._readers.text_arrays import RowIndices, nonblank_mask

MAX_STRIPS = 100
SAME_HEIGHT = 0.9


@dataclass(frozen=True)
class TableRegion:
    """One table's part of a sheet. `grid` has all the sheet's rows, and its columns from `left` on."""

    grid: TextGrid
    titles: int
    rows: RowIndices
    left: int = 0
    doubtful_gap: int | None = None
    """A blank column that may part two tables, though nothing proves it."""

    @property
    def cell_range(self) -> str:
        used = [
            self.left + i
            for i, cells in enumerate(self.grid.columns)
            if nonblank_mask(cells)[self.rows].any()
        ]
        return f"{column_letters(used[0])}{self.rows[0] + 1}:{column_letters(used[-1])}{self.rows[-1] + 1}"

    def strip(self, left: int, right: int) -> TableRegion:
        grid = TextGrid(
            self.grid.columns[left:right],
            self.grid.separator,
            merges=[
                replace(merge, left=merge.left - left, right=merge.right - left)
                for merge in self.grid.merges
                if left <= merge.left < right
            ],
            fractional={i - left for i in self.grid.fractional if left <= i < right},
        )
        return TableRegion(grid, self.titles, self.rows[grid.filled_counts[self.rows] > 0], left)

    @cached_property
    def stacked(self) -> list[TableRegion]:
        tables = split_tables(self.grid, self.rows, self.titles, by_title=True)
        return [TableRegion(self.grid, titles, rows, self.left) for titles, rows in tables]

    @cached_property
    def outline(self) -> _Outline | None:
        """None unless the block opens with a header over two columns of data."""
        rows = self.stacked[0].rows
        head = self.grid.rows(rows[:TAIL_ROWS])
        header = extend_header_with_units(
            head, find_header(head, rows[:TAIL_ROWS].tolist(), self.grid.merges)
        )
        data = [
            row
            for row in head[header.end :]
            if count_filled_cells(row) > 1 and not any(map(is_total_label, row))
        ]
        if header.first == header.end or not data:
            return None
        shape = BodyShape(data)
        labels = [head[header.end - 1 - bool(header.units)][i] for i in shape.used]
        body = rows[header.end :]
        keys = [row[shape.used[0]] for row in data]
        named = all(classify_cell(key) in (WORD_KIND, "date") for key in keys)
        return _Outline(
            title=" ".join(takewhile(bool, dropwhile(not_, head[header.first - 1] if header.first else []))),
            top=int(rows[header.first]),
            labels=labels,
            rows=body[self.grid.filled_counts[body] > 1][: len(data) if len(rows) <= TAIL_ROWS else None],
            keys=keys
            if named or (all(keys) and (is_id_label(labels[0]) or is_period_label(labels[0])))
            else [],
            measured=any(shape.kinds.get(i) == "number" for i in shape.used[1:]),
        )


@dataclass(frozen=True)
class _Outline:
    title: str
    top: int
    labels: TextRow
    rows: RowIndices
    keys: list[str]
    """The first cells of its first rows, if they say what each row is about."""
    measured: bool


def find_table_regions(grid: TextGrid) -> list[TableRegion]:
    """In reading order."""
    blocks = []
    for titles, rows in split_tables(grid, np.flatnonzero(grid.filled_counts)):
        blocks += _side_by_side(TableRegion(grid, titles, rows))
    return blocks


def column_letters(position: int) -> str:
    return (column_letters(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _side_by_side(band: TableRegion) -> list[TableRegion]:
    # A title or a footnote, alone in its row, may lie in the gap.
    shared = np.zeros(band.grid.height, bool)
    shared[band.rows] = band.grid.filled_counts[band.rows] > 1
    used = np.flatnonzero([(nonblank_mask(column) & shared).any() for column in band.grid.columns])
    starts = [int(start) for start in used[1:][np.diff(used) > 1]]
    if not 0 < len(starts) < MAX_STRIPS:
        return [band]
    width = len(band.grid.columns)
    cuts, doubtful_gap = [0], None
    for start, end in zip(starts, [*starts[1:], width], strict=True):
        left, right = band.strip(cuts[-1], start).outline, band.strip(start, end).outline
        if not (left and right):
            continue
        alone = _each_stands_alone(left, right)
        if _are_apart(left, right) or (alone and ((left.title and right.title) or start - 2 not in used)):
            cuts.append(start)
        elif alone:
            doubtful_gap = start - 1
    if len(cuts) == 1:
        return [replace(band, doubtful_gap=doubtful_gap)]
    strips = [band.strip(start, end) for start, end in zip(cuts, [*cuts[1:], width], strict=True)]
    if doubtful_gap is not None:
        holder = int(np.searchsorted(cuts, doubtful_gap)) - 1
        strips[holder].stacked[0] = replace(strips[holder].stacked[0], doubtful_gap=doubtful_gap)
    tiers = [(tier, block) for strip in strips for tier, block in enumerate(strip.stacked)]
    return [block for _, block in sorted(tiers, key=lambda each: each[0])]


def _are_apart(left: _Outline, right: _Outline) -> bool:
    """Whether the rows on the right are about other things than those on the left."""
    if not right.keys:
        return left.labels == right.labels and not left.keys
    if left.labels == right.labels or right.rows[0] < left.rows[0] or right.top >= left.rows[0]:
        return True
    if left.keys == right.keys:
        return False
    if left.labels[0] == right.labels[0] or right.rows[-1] > left.rows[-1]:
        return True
    # Optional columns are filled here and there, while a shorter table has no holes.
    unbroken = np.array_equal(right.rows, left.rows[: len(right.rows)])
    shorter = unbroken and 1 < len(right.rows) <= SAME_HEIGHT * len(left.rows)
    return shorter and (right.measured or len(set(right.keys)) == len(right.keys))


def _each_stands_alone(left: _Outline, right: _Outline) -> bool:
    """Each has numbers, and its own name for every one of its rows."""
    whole = all(each.measured and len(set(each.keys)) == len(each.keys) > 1 for each in (left, right))
    return whole and left.keys != right.keys and np.array_equal(right.rows, left.rows[: len(right.rows)])
