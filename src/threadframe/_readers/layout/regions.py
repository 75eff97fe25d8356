"""Finds the tables on a sheet, whether they lie one below another or side by side."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, takewhile, zip_longest
from operator import not_

import numpy as np

from threadframe._language.column_labels import is_id_label, is_period_label
from threadframe._notices import reading
from threadframe._notices.notice import Notice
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
from threadframe._readers.settings_file import Overrides
from threadframe._readers.text_arrays import RowIndices, nonblank_mask

MAX_STRIPS = 100
SAME_HEIGHT = 0.9


@dataclass(frozen=True)
class TableRegion:
    """One table's part of a sheet. `grid` has all the sheet's rows, and its columns from `left` on."""

    grid: TextGrid
    title_start: int
    """The row at which its titles may begin."""
    rows: RowIndices
    left: int = 0
    uncertain_gap: int | None = None
    """A blank column that may part two tables, though nothing proves it."""

    @property
    def cell_range(self) -> str:
        """The region's cells as a spreadsheet names them, such as B3:F20."""
        used = [
            self.left + position
            for position, cells in enumerate(self.grid.columns)
            if nonblank_mask(cells)[self.rows].any()
        ]
        return f"{_column_letters(used[0])}{self.rows[0] + 1}:{_column_letters(used[-1])}{self.rows[-1] + 1}"

    @property
    def notices(self) -> list[Notice]:
        """The warning of a blank column that may part two tables, if there is one."""
        if self.uncertain_gap is None:
            return []
        return [reading.BLANK_COLUMN_INSIDE(letters=_column_letters(self.uncertain_gap))]

    def slice_columns(self, left: int, right: int) -> TableRegion:
        """Returns the part of the region from column `left` up to `right`."""
        grid = TextGrid(
            self.grid.columns[left:right],
            self.grid.separator,
            merges=[
                replace(merge, left=merge.left - left, right=merge.right - left)
                for merge in self.grid.merges
                if left <= merge.left < right
            ],
            fractional={position - left for position in self.grid.fractional if left <= position < right},
        )
        return TableRegion(grid, self.title_start, self.rows[grid.filled_counts[self.rows] > 0], left)

    @cached_property
    def stacked(self) -> list[TableRegion]:
        """The tables that lie one below another in the region."""
        tables = split_tables(self.grid, self.rows, self.title_start, by_title=True)
        return [TableRegion(self.grid, title_start, rows, self.left) for title_start, rows in tables]

    @cached_property
    def outline(self) -> RegionOutline | None:
        """A summary of its first table, or None unless it opens with a header over two columns of data."""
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
        label_row = head[header.end - 2] if header.units else head[header.end - 1]
        labels = [label_row[position] for position in shape.used]

        body = rows[header.end :]
        data_rows = body[self.grid.filled_counts[body] > 1]
        if len(rows) <= TAIL_ROWS:
            data_rows = data_rows[: len(data)]

        keys = [row[shape.used[0]] for row in data]
        are_names = all(classify_cell(key) in (WORD_KIND, "date") for key in keys)
        are_codes = all(keys) and (is_id_label(labels[0]) or is_period_label(labels[0]))
        row_above = head[header.first - 1] if header.first else []
        first_run_of_cells = takewhile(bool, dropwhile(not_, row_above))
        return RegionOutline(
            title=" ".join(first_run_of_cells),
            top=int(rows[header.first]),
            labels=labels,
            rows=data_rows,
            keys=keys if are_names or are_codes else [],
            has_numbers=any(shape.kinds.get(position) == "number" for position in shape.used[1:]),
        )


@dataclass(frozen=True)
class RegionOutline:
    """What is compared to tell whether the two sides of a blank column are separate tables."""

    title: str
    top: int
    labels: TextRow
    rows: RowIndices
    keys: list[str]
    """The first cells of its first rows, if they say what each row is about."""
    has_numbers: bool


def find_table_regions(grid: TextGrid, overrides: Overrides) -> list[TableRegion]:
    """Returns the regions of a sheet's tables in reading order. With `header_row` set, it is one table."""
    rows = np.flatnonzero(grid.filled_counts)
    if not len(rows):
        return []
    if overrides.header_row is not None:
        return [TableRegion(grid, 0, rows)]
    regions = []
    for title_start, table_rows in split_tables(grid, rows):
        regions += _split_side_by_side(TableRegion(grid, title_start, table_rows))
    return regions


def _column_letters(position: int) -> str:
    prefix = _column_letters(position // 26 - 1) if position >= 26 else ""
    return prefix + chr(ord("A") + position % 26)


def _split_side_by_side(region: TableRegion) -> list[TableRegion]:
    # A title or a footnote, alone in its row, may lie in the gap.
    is_wide_row = np.zeros(region.grid.height, bool)
    is_wide_row[region.rows] = region.grid.filled_counts[region.rows] > 1
    used = np.flatnonzero([(nonblank_mask(column) & is_wide_row).any() for column in region.grid.columns])
    starts = [int(start) for start in used[1:][np.diff(used) > 1]]
    if not 0 < len(starts) < MAX_STRIPS:
        return [region]
    width = len(region.grid.columns)
    cuts = [0]
    uncertain_gap = None
    for start, end in zip(starts, [*starts[1:], width], strict=True):
        left = region.slice_columns(cuts[-1], start).outline
        right = region.slice_columns(start, end).outline
        if not (left and right):
            continue
        stand_alone = _both_stand_alone(left, right)
        have_titles = left.title and right.title
        is_wide_gap = start - 2 not in used
        if _are_unrelated(left, right) or (stand_alone and (have_titles or is_wide_gap)):
            cuts.append(start)
        elif stand_alone:
            uncertain_gap = start - 1
    if len(cuts) == 1:
        return [replace(region, uncertain_gap=uncertain_gap)]
    strips = [region.slice_columns(start, end) for start, end in zip(cuts, [*cuts[1:], width], strict=True)]
    if uncertain_gap is not None:
        holder = int(np.searchsorted(cuts, uncertain_gap)) - 1
        strips[holder].stacked[0] = replace(strips[holder].stacked[0], uncertain_gap=uncertain_gap)
    tiers = zip_longest(*(strip.stacked for strip in strips))
    return [table for tier in tiers for table in tier if table is not None]


def _are_unrelated(left: RegionOutline, right: RegionOutline) -> bool:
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
    has_no_holes = np.array_equal(right.rows, left.rows[: len(right.rows)])
    is_shorter = has_no_holes and 1 < len(right.rows) <= SAME_HEIGHT * len(left.rows)
    return is_shorter and (right.has_numbers or len(set(right.keys)) == len(right.keys))


def _both_stand_alone(left: RegionOutline, right: RegionOutline) -> bool:
    """Whether each side has numbers, and a name of its own for every one of its rows."""
    are_complete = all(
        side.has_numbers and len(set(side.keys)) == len(side.keys) > 1 for side in (left, right)
    )
    return (
        are_complete and left.keys != right.keys and np.array_equal(right.rows, left.rows[: len(right.rows)])
    )
