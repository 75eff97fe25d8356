"""Fits a report's tables on A4, for the formats that are read as pages."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from rich.cells import cell_len

from threadframe._export.report.blocks import Block, Grid, Heading, Paragraph, Report, Span, Table
from threadframe._notices import interface
from threadframe._notices.notice import Language

MAX_ROWS = 200
MAX_COLUMNS = 60
ROWS_KEPT_TOGETHER = 15
"""A table of up to this many rows is not split between pages."""
FIGURES_ACROSS = 3
_PAGE_CELLS = 112
"""About as many characters of a table as fit across A4."""
_NARROWEST_TABLE_CELLS = 56
_WRAPPED_CELLS = 28
_PADDING_CELLS = 3
_ROOM_TO_SPARE = 1.3


def paper_blocks(report: Report) -> Iterator[Block]:
    """Yields the report's blocks, with a caption, grids and remarks in place of each `Table`."""
    for block in report.blocks:
        if isinstance(block, Table):
            yield from _table_blocks(block, report.language)
        else:
            yield block


def fit_grids(
    lines: Sequence[Sequence[str]], numeric: Sequence[bool], repeated: int = 1, attached: Collection[int] = ()
) -> Iterator[Grid]:
    """Splits the columns into grids that fit across the page, each with the first `repeated` columns again.

    Paper cannot scroll, so a wide table goes on below. An `attached` column stays with the one before it.
    """
    widths = list(map(_column_width, zip(*lines, strict=True), numeric))
    if sum(widths[:repeated]) > _PAGE_CELLS / 2:
        repeated = 1
    labels = list(range(len(widths)))[:repeated]
    groups = [labels.copy()] if widths else []
    for index in range(repeated, len(widths)):
        followers = takewhile(attached.__contains__, range(index + 1, len(widths)))
        width = sum(widths[member] for member in (*groups[-1], index, *followers))
        if groups[-1] != labels and index not in attached and width > _PAGE_CELLS:
            groups.append(labels.copy())
        groups[-1].append(index)
    for group in groups:
        width = sum(widths[index] for index in group)
        unwrapped = sum(max(cell_len(line[index]) for line in lines) + _PADDING_CELLS for index in group)
        page_share = min(1, max(unwrapped * _ROOM_TO_SPARE, _NARROWEST_TABLE_CELLS) / _PAGE_CELLS)
        yield Grid(
            [[line[index] for index in group] for line in lines],
            [numeric[index] for index in group],
            [widths[index] / width * page_share for index in group],
        )


def _table_blocks(block: Table, language: Language) -> Iterator[Block]:
    table = block.table
    height, width = table.frame.shape
    columns = range(min(width, MAX_COLUMNS))
    lines = [table.headings[:MAX_COLUMNS]]
    lines += [[table.text(row[index], index) for index in columns] for row in table.rows(MAX_ROWS)]
    yield Heading(block.caption, level=2)
    leading_labels = min(table.figures, default=1)
    # Last time's figure comes just before its change, and both belong beside the figure itself.
    attached = {*table.changes, *(index - 1 for index in table.changes)}
    yield from fit_grids(
        lines, [index in table.figures for index in columns], max(1, leading_labels), attached
    )
    remarks = []
    if not height:
        remarks.append(interface.NO_ROWS())
    if height > MAX_ROWS:
        remarks.append(interface.FIRST_ROWS(count=MAX_ROWS, total=height))
    if width > MAX_COLUMNS:
        remarks.append(interface.FIRST_COLUMNS(count=MAX_COLUMNS, total=width))
    if remarks:
        yield Paragraph([Span("; ".join(remark.text(language) for remark in remarks))], "note")


def _column_width(column: Sequence[str], is_number: bool) -> int:
    heading, *texts = column
    widest = max(map(cell_len, texts), default=0)
    longest_word = max(map(cell_len, heading.split()), default=0)
    wrapped = min(max(longest_word, widest), _WRAPPED_CELLS)
    return max(wrapped, widest if is_number else 0) + _PADDING_CELLS
