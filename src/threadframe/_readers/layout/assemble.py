"""Turns a grid of text into typed tables, with a notice for each thing that was done on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from threadframe._notices import reading
from threadframe._readers.grid import ParsedTable, TextGrid, grid_from_columns
from threadframe._readers.layout.kept_totals import report_kept_totals
from threadframe._readers.layout.merged_cells import columns_in_use, fill_merged_cells
from threadframe._readers.layout.regions import TableRegion, find_table_regions
from threadframe._readers.layout.totals import find_totals
from threadframe._readers.layout.trimming import (
    HEAD_ROWS,
    drop_closing_labels,
    drop_footnotes,
    drop_repeated_headers,
    find_unit_remark,
    name_columns,
    ragged_row_notices,
    read_header,
    shift_header_past_row_names,
)
from threadframe._readers.names import tidy_label, unique_labels
from threadframe._readers.progress import ProgressCallback, ignore_progress, scale_progress
from threadframe._readers.settings_file import Overrides
from threadframe._readers.text_arrays import take_rows
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.table_types import keep_text_codes, stored_types, type_columns


def tables_from_grid(
    name: str, grid: TextGrid, overrides: Overrides, advance: ProgressCallback = ignore_progress
) -> list[ParsedTable]:
    """Finds and reads the tables on one sheet."""
    regions = find_table_regions(grid, overrides)
    count = len(regions)
    are_side_by_side = any(region.left for region in regions)
    sheets = []
    for index, region in enumerate(regions):
        sheet = _read_region(
            name, region, overrides, scale_progress(advance, index / count, (index + 1) / count)
        )
        if index == 0:
            sheet.first_rows = grid.first_rows()
        else:
            sheet.name = f"{name} part {index + 1}".strip()
        if are_side_by_side:
            sheet.caption = _caption_with_title(sheet, region, grid)
            sheet.notices.insert(0, reading.ADJACENT_TABLES(count=count, cell_range=region.cell_range))
        elif count > 1:
            first = int(region.rows[0]) + 1
            last = int(region.rows[-1]) + 1
            sheet.notices.insert(
                0, reading.STACKED_TABLES(count=count, rows=[first, last], first=first, last=last)
            )
        sheets.append(sheet)
    return sheets


def table_from_columns(
    name: str, labels: Sequence[str], columns: Sequence[Sequence[Any]], overrides: Overrides
) -> ParsedTable:
    """Types a table from a format that names its columns and holds nothing but data."""
    sheet = ParsedTable(name, pd.DataFrame())
    unique = unique_labels(map(tidy_label, labels))
    overrides = keep_text_codes(overrides, unique, [stored_types(cells) for cells in columns])
    grid = grid_from_columns(columns)
    table = RawTable(unique, grid.columns, None, overrides)
    type_columns(sheet, table, np.arange(grid.height), grid.fractional)
    return sheet


def _read_region(
    name: str, region: TableRegion, overrides: Overrides, advance: ProgressCallback
) -> ParsedTable:
    sheet = ParsedTable(name, pd.DataFrame())
    grid = region.grid

    header, body = read_header(sheet, region, overrides)
    body = drop_footnotes(sheet, grid, body, overrides)
    body, repeat_notices = drop_repeated_headers(grid, body, header)
    body, closing_notices = drop_closing_labels(grid, body, header, overrides)
    sheet.notices += repeat_notices + closing_notices
    sheet.notices += shift_header_past_row_names(grid, body, header)
    sheet.notices += ragged_row_notices(grid, body, header)

    columns = [take_rows(column, body) for column in grid.columns]
    positions = columns_in_use(columns, header.labels, header.row_indices, grid.merges)
    labels, label_notices = name_columns(sheet, header, positions)
    labels = overrides.renamed(labels)
    sheet.notices += label_notices
    table = RawTable(labels, [columns[position] for position in positions], grid.separator, overrides)
    sheet.notices += fill_merged_cells(
        table, positions, body, grid.merges, stacked_header=len(header.rows) > 1
    )

    totals = find_totals(table, body)
    sheet.notices += totals.notices
    if totals.set_aside:
        remaining = np.delete(np.arange(len(body)), totals.set_aside)
        table = replace(table, columns=[take_rows(column, remaining) for column in table.columns])
        body = body[remaining]

    fractional = {index for index, position in enumerate(positions) if position in grid.fractional}
    type_columns(sheet, table, body, fractional, advance)
    report_kept_totals(sheet, totals)
    sheet.notices += region.notices
    return sheet


def _caption_with_title(sheet: ParsedTable, region: TableRegion, grid: TextGrid) -> str:
    """Returns the caption of a table that lies beside others.

    Such tables often differ only in their titles, while one line above them all gives the unit.
    """
    first_wide_row = np.argmax(grid.filled_counts > 1)
    banners = np.flatnonzero(grid.filled_counts[:first_wide_row])[:HEAD_ROWS]
    unit = sheet.caption or find_unit_remark("\n".join(map("".join, grid.rows(banners))))
    title = region.outline.title.replace(unit, "").replace("()", "") if region.outline else ""
    # What follows a caption's last colon decides which tables may be combined.
    return "; ".join(filter(None, [unit, tidy_label(title.replace(":", " "))]))
