"""The steps that separate a table's data rows from its titles, header and footnotes.

The reader that loads a whole sheet and the one that streams a large file both call these.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pyarrow.compute as pc

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices.notice import Notice, Template
from threadframe._readers.grid import ParsedTable, TextGrid
from threadframe._readers.layout.header import HeaderLayout, TextRow, find_header, join_labels
from threadframe._readers.layout.regions import TableRegion
from threadframe._readers.layout.sections import count_closing_labels, count_footnotes
from threadframe._readers.layout.subheaders import (
    column_hint,
    extend_header_with_translations,
    extend_header_with_units,
)
from threadframe._readers.names import renamed_column_notices, unique_labels
from threadframe._readers.settings_file import Overrides
from threadframe._readers.text_arrays import Mask, RowIndices, as_mask, nonblank_mask

HEAD_ROWS = 200
HEAD_CELLS = 40_000
MIN_HEAD_ROWS = 40
# A long remark ends at a punctuation mark or after a word or two, and is never cut at a fixed length: no
# guard would recognise half of a name or an address.
_UNIT_REMARK = re.compile(
    r"(?i)(?:단위|\bunits?)\s*:(?:[^)\]\n]{1,40}(?![^)\]\n])|[^)\]\n]{1,40}(?=[,;]\s)|[ \t]*\S{1,40}(?!\S))|"
    r"\bin (?:thousands|millions|billions)\b(?:[\w ]{0,20}(?![\w @'’+-]|\.\w)| of \w+)?"
)


@dataclass
class TableHeader:
    """A table's header. If the table has none, it has no rows and its labels are blank."""

    layout: HeaderLayout
    row_indices: RowIndices
    rows: list[TextRow]
    labels: TextRow
    """One for each column of the grid. They may be blank or repeated."""
    width: int
    """How many cells a line of a text file should have, or 0 if that is not known."""

    @property
    def labelled_width(self) -> int:
        """The number of columns up to the last one that has a label, and at least 1."""
        return max((position for position, label in enumerate(self.labels) if label), default=0) + 1


def find_unit_remark(text: str) -> str:
    """Returns a remark such as "단위: 천원", which changes what every number means, or ""."""
    found = _UNIT_REMARK.search(text)
    return found[0].strip() if found else ""


def read_header(
    sheet: ParsedTable, region: TableRegion, overrides: Overrides
) -> tuple[TableHeader, RowIndices]:
    """Returns a region's header and the rows below it. What was skipped or assumed is noted on `sheet`."""
    grid = region.grid
    layout = _locate_header(grid, region.rows, overrides)
    labels_end = layout.end - 1 if layout.units else layout.end
    row_indices = region.rows[layout.first : labels_end]
    body = region.rows[layout.end :]

    table_start = int(row_indices[0] if len(row_indices) else body[0])
    titles = region.title_start + np.flatnonzero(grid.filled_counts[region.title_start : table_start])
    _report_skipped_rows(sheet, grid, titles, reading.SKIPPED_ROWS_ABOVE)

    rows = grid.rows(row_indices)
    width = int(grid.widths[row_indices[-1]]) if rows and grid.widths is not None else 0
    header = TableHeader(layout, row_indices, rows, _build_labels(grid, rows, row_indices, layout), width)
    sheet.notices += _header_notices(header, overrides)

    if rows and len(body) > 1 and not overrides.header_rows and _starts_with_unit_remark(grid, body):
        _report_skipped_rows(sheet, grid, body[:1], reading.SKIPPED_ROWS_BELOW_HEADER)
        body = body[1:]
    return header, body


def drop_footnotes(sheet: ParsedTable, grid: TextGrid, body: RowIndices, overrides: Overrides) -> RowIndices:
    """Returns the rows without the remarks at their end, which are noted on `sheet`."""
    if overrides.footnotes == "keep":
        return body
    end = len(body) - count_footnotes(grid, body)
    _report_skipped_rows(sheet, grid, body[end:], reading.SKIPPED_ROWS_BELOW)
    return body[:end]


def drop_repeated_headers(
    grid: TextGrid, body: RowIndices, header: TableHeader
) -> tuple[RowIndices, list[Notice]]:
    """Returns the rows without repeats of the header, which printed reports and joined files have."""
    if len(grid.columns) < 2:
        return body, []
    repeats: list[int] = []
    for labels in header.rows:
        first = next(position for position, label in enumerate(labels) if label)
        matching = np.flatnonzero(as_mask(pc.equal(grid.columns[first], labels[first])))
        is_in_body = np.searchsorted(body, matching, "right") > np.searchsorted(body, matching)
        matching = matching[is_in_body]
        for column, label in zip_longest(grid.columns, labels, fillvalue=""):
            if len(matching):
                matching = matching[as_mask(pc.equal(pc.take(column, matching), label))]
        repeats += matching.tolist()
    if not repeats:
        return body, []
    return np.setdiff1d(body, repeats), [reading.SKIPPED_HEADER_REPEATS(count=len(repeats))]


def drop_closing_labels(
    grid: TextGrid, body: RowIndices, header: TableHeader, overrides: Overrides
) -> tuple[RowIndices, list[Notice]]:
    """Returns the rows without those at their end that name the columns again in other words."""
    if not header.rows or overrides.footnotes == "keep":
        return body, []
    count = count_closing_labels(grid, body, header.rows[0])
    if not count:
        return body, []
    return body[:-count], [reading.SKIPPED_CLOSING_LABELS(count=count, rows=[body[-count] + 1])]


def shift_header_past_row_names(grid: TextGrid, body: RowIndices, header: TableHeader) -> list[Notice]:
    """Moves the header's labels one column right if each row starts with a name that has no label."""
    if not header.rows or grid.widths is None or not len(body):
        return []
    width = max(header.width, header.labelled_width)
    has_one_more_cell = (grid.widths[body] == width + 1).all() and _overflow_mask(grid, body, width).all()
    if not (has_one_more_cell and _has_row_names(grid, body)):
        return []
    header.labels = ["", *header.labels[:-1]]
    header.width = width + 1
    return [reading.ROW_NAMES()]


def ragged_row_notices(grid: TextGrid, body: RowIndices, header: TableHeader) -> list[Notice]:
    """Warns of lines with too many or too few cells, whose values may be under the wrong labels."""
    if not header.rows or grid.widths is None:
        return []
    long_rows = body[_overflow_mask(grid, body, max(header.width, header.labelled_width))]
    short_rows = body[grid.widths[body] < header.labelled_width]
    notices = []
    if len(long_rows):
        notices.append(reading.LONG_ROWS(count=len(long_rows), rows=[long_rows[0] + 1]))
    if len(short_rows):
        notices.append(reading.SHORT_ROWS(count=len(short_rows), rows=[short_rows[0] + 1]))
    return notices


def name_columns(
    sheet: ParsedTable, header: TableHeader, positions: Sequence[int]
) -> tuple[list[str], list[Notice]]:
    """Returns unique labels for the grid's columns at `positions`, which may lie beyond the header.

    What else the header says of a column, such as its unit, becomes its description on `sheet`.
    """
    width = len(header.labels)
    originals = [header.labels[position] if position < width else "" for position in positions]
    labels = unique_labels(originals)
    for position, label in zip(positions, labels, strict=True):
        if position < width and (hint := column_hint(header.layout, header.rows, position)):
            sheet.descriptions[label] = hint
    notices = renamed_column_notices(originals, labels) if header.rows else []
    return labels, notices


def _locate_header(grid: TextGrid, rows: RowIndices, overrides: Overrides) -> HeaderLayout:
    if overrides.header_row == 0:
        return HeaderLayout(0, 0)
    head_height = max(MIN_HEAD_ROWS, min(HEAD_ROWS, HEAD_CELLS // len(grid.columns)))
    head_indices = rows[:head_height]
    head = grid.rows(head_indices)
    if overrides.header_row:
        first = int(np.searchsorted(rows, overrides.header_row - 1))
        if first == len(rows) or rows[first] != overrides.header_row - 1:
            number = overrides.header_row
            raise DataError(reading.EMPTY_HEADER_ROW(rows=[number], number=str(number)))
        layout = HeaderLayout(first, first + 1)
    else:
        layout = find_header(head, head_indices.tolist(), grid.merges)
    if overrides.header_rows:
        return HeaderLayout(layout.first, layout.first + overrides.header_rows)
    layout = extend_header_with_units(head, layout)
    return layout if overrides.header_row else extend_header_with_translations(head, layout)


def _build_labels(
    grid: TextGrid, rows: list[TextRow], row_indices: RowIndices, layout: HeaderLayout
) -> TextRow:
    if not rows:
        return [""] * len(grid.columns)
    *upper, last = rows[: len(rows) - layout.translation_rows]
    upper = [[""] * layout.corner + row[layout.corner :] for row in upper]
    return join_labels([*upper, last], row_indices[: len(upper) + 1].tolist(), grid.merges)


def _header_notices(header: TableHeader, overrides: Overrides) -> list[Notice]:
    layout = header.layout
    numbers = (header.row_indices + 1).tolist()
    notices = []
    if layout.units and layout.are_units_uncertain:
        notices.append(reading.UNCERTAIN_UNITS_ROW(count=len(numbers)))
    elif layout.units:
        notices.append(reading.UNITS_ROW())
    if len(numbers) > 1:
        if layout.translation_rows:
            notice = reading.TRANSLATED_HEADER_ROWS(
                rows=numbers[1:], first=str(numbers[1]), last=str(numbers[-1])
            )
        else:
            notice = reading.JOINED_HEADER_ROWS(rows=numbers, first=str(numbers[0]), last=str(numbers[-1]))
        if layout.is_uncertain:
            notice = reading.UNCERTAIN_HEADER_ROWS(cause=notice, rows=notice.rows)
        notices.append(notice)
    elif not numbers and overrides.header_row is None:
        notices.append(reading.NO_HEADER())
    return notices


def _report_skipped_rows(sheet: ParsedTable, grid: TextGrid, rows: RowIndices, template: Template) -> None:
    """Adds a notice that quotes the first of the rows, and takes a remark on units as the caption."""
    if not len(rows):
        return
    lines = [" ".join(cell for cell in row if cell) for row in grid.rows(rows[:HEAD_ROWS])]
    sheet.caption = sheet.caption or find_unit_remark("\n".join(lines))
    sheet.notices.append(template(count=len(rows), rows=[rows[0] + 1], line=lines[0]))


def _starts_with_unit_remark(grid: TextGrid, body: RowIndices) -> bool:
    """Whether the first row holds only a remark such as "(in thousands)", and is no section's heading."""
    text = "".join(grid.rows(body[:1])[0])
    remark = find_unit_remark(text)
    is_alone = grid.filled_counts[body[0]] == 1 and grid.filled_counts[body].max() > 1
    return bool(is_alone and remark) and (text[0] in "([" or text.startswith(remark))


def _overflow_mask(grid: TextGrid, body: RowIndices, width: int) -> Mask:
    """Marks the rows that have a value beyond the first `width` columns."""
    overflows = np.zeros(len(body), bool)
    for column in grid.columns[width:]:
        overflows |= nonblank_mask(column)[body]
    return overflows


def _has_row_names(grid: TextGrid, body: RowIndices) -> bool:
    """Whether the first column holds row names, which R writes without a label.

    A 1,200 or 19,67 that was split at its comma also adds a cell, but only of digits.
    """
    names = grid.columns[0].take(body)
    if len(pc.unique(names)) < len(names):
        return False
    if grid.separator != ",":
        return True
    counts_from_one = names[:3].to_pylist() == ["1", "2", "3"][: len(body)]
    return counts_from_one and not as_mask(pc.ascii_is_decimal(grid.columns[-1].take(body))).all()
