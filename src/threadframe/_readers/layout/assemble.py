"""From a grid of text to typed tables, with a notice for each thing that was done on the way."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from threadframe._errors import DataError
from threadframe._language.column_labels import is_code_label
from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable, TextGrid, grid_from_columns
from threadframe._readers.layout.header import HeaderLayout, TextRow, find_header, join_labels
from threadframe._readers.layout.kept_totals import report_kept_totals
from threadframe._readers.layout.merged_cells import columns_in_use, fill_merged_cells
from threadframe._readers.layout.regions import TableRegion, column_letters, find_table_regions
from threadframe._readers.layout.sections import count_closing_labels, count_footnotes
from threadframe._readers.layout.subheaders import (
    column_hint,
    extend_header_with_translations,
    extend_header_with_units,
)
from threadframe._readers.layout.totals import find_totals
from threadframe._readers.names import tidy_label, unique_labels
from threadframe._readers.progress import (
    LONG_COLUMN_ROWS,
    ProgressCallback,
    ignore_progress,
    map_with_progress,
    scale_progress,
)
from threadframe._readers.settings_file import Overrides
from threadframe._readers.text_arrays import RowIndices, as_mask, nonblank_mask, take_rows
from threadframe._readers.values.cells import TypedColumn
from threadframe._readers.values.columns import read_column
from threadframe._readers.values.conventions import RawTable
from threadframe._text import clip_line, format_count, format_names

HEAD_ROWS = 200
HEAD_CELLS = 40_000
MIN_HEAD_ROWS = 40
_UNIT_REMARK = re.compile(
    r"(?i)(?:단위|\bunits?)\s*:[^)\]\n]{1,40}|\bin (?:thousands|millions|billions)\b[\w ]{0,20}"
)


def find_unit_remark(text: str) -> str:
    """A title's "(단위: 천원)" changes what every number means, so the model must see it."""
    found = _UNIT_REMARK.search(text)
    return found[0].strip() if found else ""


def tables_from_grid(
    name: str, grid: TextGrid, overrides: Overrides, advance: ProgressCallback = ignore_progress
) -> list[ParsedTable]:
    """The tables on one sheet, whose header is still to be found."""
    if not grid.filled_counts.any():
        return []
    blocks = (
        find_table_regions(grid)
        if overrides.header_row is None
        else [TableRegion(grid, 0, np.flatnonzero(grid.filled_counts))]
    )
    sheets = [
        _sheet(
            name, block, overrides, scale_progress(advance, number / len(blocks), (number + 1) / len(blocks))
        )
        for number, block in enumerate(blocks)
    ]
    beside = any(block.left for block in blocks)
    for number, (sheet, block) in enumerate(zip(sheets, blocks, strict=True), 1):
        if block.doubtful_gap is not None:
            message = (
                f"Both sides of the blank column {column_letters(block.doubtful_gap)} were read as one "
                "table. If they are two, its rows join unrelated records: move one to a sheet of its own."
            )
            sheet.notices.append(Notice("layout", message))
        if len(sheets) == 1:
            continue
        sheet.name = name if number == 1 else f"{name} part {number}".strip()
        where = f"one below another; this is rows {block.rows[0] + 1:,} to {block.rows[-1] + 1:,}"
        if beside:
            where = f"side by side; this is {block.cell_range}"
            sheet.caption = _caption_beside(sheet, block, grid)
        message = (
            f"{len(sheets)} tables lie {where}. To read them as one, set header_row in threadframe.toml."
        )
        sheet.notices.insert(0, Notice("layout", message))
    return sheets


def _caption_beside(sheet: ParsedTable, block: TableRegion, grid: TextGrid) -> str:
    """Such tables often differ only in their titles, while one line above them all gives the unit."""
    banners = np.flatnonzero(grid.filled_counts[: np.argmax(grid.filled_counts > 1)])[:HEAD_ROWS]
    unit = sheet.caption or find_unit_remark("\n".join(map("".join, grid.rows(banners))))
    title = block.outline.title.replace(unit, "").replace("()", "") if block.outline else ""
    # What follows a caption's last colon decides which tables may be combined.
    return "; ".join(filter(None, [unit, tidy_label(title.replace(":", " "))]))


def table_from_columns(
    name: str, labels: Sequence[str], columns: Sequence[Sequence[Any]], overrides: Overrides
) -> ParsedTable:
    """For formats that name their columns and hold nothing but data."""
    sheet = ParsedTable(name, pd.DataFrame())
    names = unique_labels(map(tidy_label, labels))
    kinds = [set(map(type, cells)) - {type(None)} for cells in columns]
    if any(each & {int, float} for each in kinds):
        # The writer tells numbers from text, so a code that it stored as text was meant as text.
        codes = [
            label for label, each in zip(names, kinds, strict=True) if each == {str} and is_code_label(label)
        ]
        overrides = replace(overrides, types={**dict.fromkeys(codes, "text"), **overrides.types})
    grid = grid_from_columns(columns)
    _type_columns(
        sheet, RawTable(names, grid.columns, None, overrides), np.arange(grid.height), grid.fractional
    )
    return sheet


def _sheet(name: str, block: TableRegion, overrides: Overrides, advance: ProgressCallback) -> ParsedTable:
    sheet, grid, rows = ParsedTable(name, pd.DataFrame()), block.grid, block.rows
    found = resolve_header(grid, rows, overrides)
    header_rows, body = rows[found.first : found.end - bool(found.units)], rows[found.end :]
    start = int(header_rows[0] if len(header_rows) else body[0])
    report_skipped_rows(
        sheet, grid, block.titles + np.flatnonzero(grid.filled_counts[block.titles : start]), "above"
    )
    header = grid.rows(header_rows)
    labels = build_column_labels(header, header_rows, found, grid)
    report_header(sheet, header_rows, found, overrides)
    if header and len(body) > 1 and not overrides.header_rows and is_unit_line(grid, body):
        report_skipped_rows(sheet, grid, body[:1], "below the header of")
        body = body[1:]
    if overrides.footnotes != "keep" and (notes := count_footnotes(grid, body)):
        report_skipped_rows(sheet, grid, body[-notes:], "below")
        body = body[:-notes]
    if header:
        body = drop_repeated_headers(sheet, grid, body, header)
        if overrides.footnotes != "keep":
            body = drop_closing_labels(sheet, grid, body, header[0])
        labels = check_row_widths(sheet, grid, body, int(header_rows[-1]), labels)

    cut = [take_rows(column, body) for column in grid.columns]
    kept = columns_in_use(cut, labels, header_rows, grid.merges)
    table = RawTable(
        unique_labels(labels[i] for i in kept), [cut[i] for i in kept], grid.separator, overrides
    )
    if header and (renamed := [new for i, new in zip(kept, table.labels, strict=True) if new != labels[i]]):
        sheet.notices.append(
            Notice("read", f"Columns with a blank or repeated name became {format_names(renamed)}.")
        )
    sheet.notices += fill_merged_cells(table, kept, body, grid.merges, stacked_header=len(header) > 1)
    totals = find_totals(table, body)
    sheet.notices += totals.notices
    if totals.aside:
        ordinary = np.delete(np.arange(len(body)), totals.aside)
        columns = [take_rows(column, ordinary) for column in table.columns]
        table, body = RawTable(table.labels, columns, grid.separator, overrides), body[ordinary]
    for i, label in zip(kept, table.labels, strict=True):
        if hint := column_hint(found, header, i):
            sheet.descriptions[label] = hint
    _type_columns(
        sheet, table, body, {place for place, i in enumerate(kept) if i in grid.fractional}, advance
    )
    report_kept_totals(sheet, totals)
    return sheet


def resolve_header(grid: TextGrid, rows: RowIndices, overrides: Overrides) -> HeaderLayout:
    if overrides.header_row == 0:
        return HeaderLayout(0, 0)
    numbers = rows[: max(MIN_HEAD_ROWS, min(HEAD_ROWS, HEAD_CELLS // len(grid.columns)))]
    head = grid.rows(numbers)
    if overrides.header_row:
        first = int(np.searchsorted(rows, overrides.header_row - 1))
        if first == len(rows) or rows[first] != overrides.header_row - 1:
            raise DataError(f"row {overrides.header_row} is empty. Correct header_row in threadframe.toml.")
        header = HeaderLayout(first, first + 1)
    else:
        header = find_header(head, numbers.tolist(), grid.merges)
    if overrides.header_rows:
        return HeaderLayout(header.first, header.first + overrides.header_rows)
    header = extend_header_with_units(head, header)
    return header if overrides.header_row else extend_header_with_translations(head, header)


def build_column_labels(
    header: list[TextRow], numbers: RowIndices, found: HeaderLayout, grid: TextGrid
) -> TextRow:
    if not header:
        return [""] * len(grid.columns)
    *upper, last = header[: len(header) - found.translation_rows]
    upper = [[""] * found.corner + row[found.corner :] for row in upper]
    return join_labels([*upper, last], numbers[: len(upper) + 1].tolist(), grid.merges)


def is_unit_line(grid: TextGrid, body: RowIndices) -> bool:
    """Whether the first row holds only a remark such as "(in thousands)", and is no section's heading."""
    text = "".join(grid.rows(body[:1])[0])
    remark = find_unit_remark(text)
    alone = grid.filled_counts[body[0]] == 1 < grid.filled_counts[body].max()
    return bool(alone and remark) and (text[0] in "([" or text.startswith(remark))


def report_header(sheet: ParsedTable, rows: RowIndices, found: HeaderLayout, overrides: Overrides) -> None:
    if found.units:
        message = "The row below the header was read as the columns' units."
        if found.doubtful_units:
            message += f" If it is data, set header_rows = {len(rows)} in threadframe.toml."
        sheet.notices.append(Notice("ambiguous" if found.doubtful_units else "read", message))
    if len(rows) > 1:
        message = f"Joined the header's rows {rows[0] + 1} to {rows[-1] + 1} into one name a column."
        if found.translation_rows:
            message = f"Rows {rows[1] + 1} to {rows[-1] + 1} were read as the header in other words."
        if found.doubtful:
            message += " If only the first is the header, set header_rows = 1 in threadframe.toml."
        sheet.notices.append(Notice("ambiguous" if found.doubtful else "read", message))
    elif not len(rows) and overrides.header_row is None:
        message = (
            "The first row looks like data, so the columns are named column_1 and so on. "
            "If there is a header, set header_row in threadframe.toml."
        )
        sheet.notices.append(Notice("ambiguous", message))


def report_skipped_rows(sheet: ParsedTable, grid: TextGrid, rows: RowIndices, side: str) -> None:
    if not len(rows):
        return
    lines = [" ".join(cell for cell in row if cell) for row in grid.rows(rows[:HEAD_ROWS])]
    sheet.caption = sheet.caption or find_unit_remark("\n".join(lines))
    message = f"Skipped {format_count(len(rows), 'row')} {side} the table, from row {rows[0] + 1:,}"
    sheet.notices.append(Notice("read", f"{message}: {clip_line(lines[0])!r}."))


def drop_repeated_headers(
    sheet: ParsedTable, grid: TextGrid, body: RowIndices, header: list[TextRow]
) -> RowIndices:
    """Printed reports and joined files repeat their header."""
    repeats: list[int] = []
    for labels in header if len(grid.columns) > 1 else []:
        first = next(i for i, label in enumerate(labels) if label)
        same = np.flatnonzero(as_mask(pc.equal(grid.columns[first], labels[first])))
        same = same[np.searchsorted(body, same, "right") > np.searchsorted(body, same)]
        for column, label in zip(grid.columns, labels, strict=True):
            if len(same):
                same = same[as_mask(pc.equal(column.take(same), label))]
        repeats += same.tolist()
    if not repeats:
        return body
    sheet.notices.append(Notice("read", f"Skipped {format_count(len(repeats), 'repeat')} of the header."))
    return np.setdiff1d(body, repeats)


def drop_closing_labels(sheet: ParsedTable, grid: TextGrid, body: RowIndices, labels: TextRow) -> RowIndices:
    if not (count := count_closing_labels(grid, body, labels)):
        return body
    message = (
        f"Skipped {format_count(count, 'row')} that seemed to name the columns again, from row "
        f'{body[-count] + 1:,}. If that is data, set footnotes = "keep" in threadframe.toml.'
    )
    sheet.notices.append(Notice("ambiguous", message))
    return body[:-count]


def check_row_widths(
    sheet: ParsedTable, grid: TextGrid, body: RowIndices, header_row: int, labels: TextRow
) -> TextRow:
    """A line with too many or too few cells may have its values under the wrong names."""
    if grid.widths is None or not len(body):
        return labels
    widths, expected = grid.widths[body], int(grid.widths[header_row])
    expected = max(expected, max(i + 1 for i, label in enumerate(labels) if label or i == 0))
    spills = np.zeros(len(body), bool)
    for column in grid.columns[expected:]:
        spills |= nonblank_mask(column)[body]
    if spills.all() and (widths == expected + 1).all() and _has_row_names(grid, body):
        message = "The header is one name short, so the first column was taken to hold the rows' names."
        sheet.notices.append(Notice("ambiguous", message))
        return ["", *labels[:-1]]
    named = max(i + 1 for i, label in enumerate(labels) if label or i == 0)
    for odd, problem in (
        (spills, "more cells than the header, perhaps from a separator inside a value"),
        (widths < named, "fewer cells than the header; the last columns were left empty"),
    ):
        if odd.any():
            message = (
                f"{format_count(int(odd.sum()), 'row')} had {problem}. Check row {body[odd][0] + 1:,}: "
                "its values may be in the wrong columns."
            )
            sheet.notices.append(Notice("ragged", message))
    return labels


def _has_row_names(grid: TextGrid, body: RowIndices) -> bool:
    """R leaves its row names without a label. A split 1,200 or 19,67 also adds a cell, but only of digits."""
    first, last = (grid.columns[0].take(body), grid.columns[-1].take(body))
    counting = first[:3].to_pylist() == ["1", "2", "3"][: len(body)]
    split_number = grid.separator == "," and as_mask(pc.ascii_is_decimal(last)).all()
    return len(pc.unique(first)) == len(first) and not split_number and (counting or grid.separator != ",")


def _type_columns(
    sheet: ParsedTable,
    table: RawTable,
    rows: RowIndices,
    fractional: set[int],
    advance: ProgressCallback = ignore_progress,
) -> None:
    def read(position: int) -> TypedColumn:
        return read_column(
            table.labels[position], table.columns[position], rows, table, position in fractional
        )

    columns = map_with_progress(
        read, range(len(table.labels)), advance, threads=len(rows) >= LONG_COLUMN_ROWS
    )
    values = {}
    steps: dict[str, list[str]] = {}
    remarks: list[tuple[str, Notice]] = []
    for label, typed in zip(table.labels, columns, strict=True):
        values[label] = typed.values
        remarks += [(label, notice) for notice in typed.notices]
        if typed.step:
            steps.setdefault(typed.step, []).append(label)
        if hints := [hint for hint in (sheet.descriptions.get(label), *typed.hints) if hint]:
            sheet.descriptions[label] = "; ".join(dict.fromkeys(hints))
    sheet.frame = pd.DataFrame(values, index=pd.RangeIndex(len(rows)))
    sheet.notices += [Notice("read", f"{step}: {format_names(labels, 8)}.") for step, labels in steps.items()]
    sheet.notices += condense_notices(remarks)
    if not len(rows):
        sheet.notices.append(Notice("empty", "The table has column names but no rows."))


def condense_notices(remarks: list[tuple[str, Notice]], most: int = 5) -> list[Notice]:
    """Eighty columns with the same fault get a few notices in full, and one that names the rest."""
    by_kind: dict[str, list[tuple[str, Notice]]] = {}
    for label, notice in remarks:
        by_kind.setdefault(notice.kind, []).append((label, notice))
    notices = []
    for kind, group in by_kind.items():
        notices += [notice for _, notice in group[:most]]
        if rest := list(dict.fromkeys(label for label, _ in group[most:])):
            notices.append(Notice(kind, f"Similar remarks apply to {format_names(rest, 20)}."))
    return notices
