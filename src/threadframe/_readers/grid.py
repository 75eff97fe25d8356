"""The data model of reading: a sheet as a grid of text cells, and the tables that are made from it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import time, timedelta
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
from pandas import DataFrame

from threadframe._notices.notice import Notice
from threadframe._readers.size_limits import check_shape
from threadframe._readers.text_arrays import ARROW_TEXT, RowIndices, TextArray, nonblank_mask, tidy_cells
from threadframe._settings import Limits

FIRST_ROWS = 30
HOURS_UNIT = "h"
"""The unit in which a workbook's durations are spelled, so that their totals are found like any other."""


@dataclass(frozen=True)
class MergedRange:
    """A range of merged cells. Both ends are included."""

    top: int
    left: int
    bottom: int
    right: int


def are_rows_adjacent(upper: int, lower: int, merges: Sequence[MergedRange]) -> bool:
    """Whether no blank row lies between two rows. A row that merged cells run through is not blank."""
    return lower == upper + 1 or any(merge.top <= upper and lower <= merge.bottom for merge in merges)


@dataclass
class TextGrid:
    """A sheet of text cells, before anything is known about its header or its types.

    Blank rows are kept, so the row at index i is row i + 1 as the user sees it.
    """

    columns: list[TextArray]
    separator: str | None = None
    widths: RowIndices | None = None
    """How many cells each line of a text file had, where lines differ."""
    merges: Sequence[MergedRange] = ()
    fractional: set[int] = field(default_factory=set)
    """Columns that held real fractions, whose point is therefore a decimal mark."""

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def filled_counts(self) -> RowIndices:
        """The number of cells that are not blank, for each row."""
        total = np.zeros(self.height, np.min_scalar_type(len(self.columns)))
        for column in self.columns:
            total += nonblank_mask(column)
        return total.astype(np.intp)

    def rows(self, indices: RowIndices | Sequence[int]) -> list[list[str]]:
        """Returns the cells of the rows at these indices."""
        wanted = pa.array(indices, pa.int64())
        columns = [column.take(wanted).to_pylist() for column in self.columns]
        return [list(row) for row in zip(*columns, strict=True)]

    def first_rows(self) -> list[list[str]]:
        """Returns the rows among which a user may pick the header."""
        return self.rows(list(range(min(FIRST_ROWS, self.height))))


@dataclass
class ParsedTable:
    """One typed table of a file, with what is known about it. `name` is empty if the format has none."""

    name: str
    frame: DataFrame
    notices: list[Notice] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    caption: str = ""
    """What the table's title says of its units."""
    view: str = ""
    """Its definition, if it is a view in a SQLite file."""
    first_rows: list[list[str]] = field(default_factory=list)
    """The first rows of its sheet as they are written. A cached copy lacks them."""


@dataclass
class FileContents:
    """The tables and the prose that one file holds."""

    sheets: list[ParsedTable] = field(default_factory=list)
    prose: str = ""


def grid_from_rows(rows: Sequence[Sequence[Any]], limits: Limits) -> TextGrid:
    """Builds a grid from rows of Python values, padding the short rows with blanks."""
    check_shape(len(rows), max(map(len, rows), default=0), limits)
    return grid_from_columns(list(zip_longest(*rows, fillvalue="")))


def grid_from_columns(columns: Sequence[Sequence[Any]]) -> TextGrid:
    """Builds a grid from columns of Python values.

    The cells of every format become text, so that one set of rules types them all.
    """
    grid = TextGrid([])
    for position, cells in enumerate(columns):
        types = set(map(type, cells))
        if float in types and any(type(cell) is float and not cell.is_integer() for cell in cells):
            grid.fractional.add(position)
        if timedelta in types:
            grid.fractional.add(position)
            # Often only the sums have a format that goes past 24 hours.
            cells = [_since_midnight(cell) if isinstance(cell, time) else cell for cell in cells]
        texts = cells if types <= {str} else [_cell_text(cell) for cell in cells]
        try:
            array = pa.array(texts, ARROW_TEXT)
        except UnicodeEncodeError:
            # JSON can hold half of an emoji, which is no character; its escape stands in for it.
            array = pa.array([text.encode("utf-8", "backslashreplace") for text in texts], ARROW_TEXT)
        grid.columns.append(tidy_cells(array))
    return grid


def _since_midnight(clock: time) -> timedelta:
    return timedelta(hours=clock.hour, minutes=clock.minute, seconds=clock.second + clock.microsecond / 1e6)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0") if abs(cell) < 1e15 else f"{cell:.16e}"
    if isinstance(cell, timedelta):
        return f"{cell / timedelta(hours=1):.12g} {HOURS_UNIT}"
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return f"<{len(cell):,} bytes>"
    return str(cell)
