"""A column before and after it is typed: `RawColumn` and `TypedColumn`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._language import column_labels
from threadframe._notices import reading
from threadframe._notices.notice import Notice, Template
from threadframe._readers.text_arrays import Mask, RowIndices, TextArray, nonblank_mask
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.placeholders import SPREADSHEET_ERRORS, placeholder_mask

SAMPLE_CELLS = 60
MOSTLY = 0.6
_TYPE_NAMES = {"number": reading.NUMBER, "date": reading.DATE}


@dataclass
class TypedColumn:
    """A column's typed values, with what the user and the model are told of them."""

    values: Any
    conversion: Notice | None = None
    """What was done to it as a matter of routine. It is reported once for all the columns that share it."""
    notices: list[Notice] = field(default_factory=list)
    """They are stored, and the column may be private, so they give a row's number and never its value."""
    hints: list[str] = field(default_factory=list)
    """What the model must know to use the column, such as its unit. Never a cell's value."""
    invalid_cells: RowIndices | None = None
    """The cells that are not the number or date that others are."""


class RawColumn:
    """A column of text cells that is being typed. The steps write to its `result`."""

    def __init__(
        self,
        label: str,
        cells: TextArray,
        rows: RowIndices,
        table: RawTable,
        fractional: bool,
        weights: RowIndices | None,
    ) -> None:
        self.label = label
        self.cells = cells
        self.rows = rows
        self.table = table
        self.fractional = fractional
        self.weights = weights
        self.forced_type = table.overrides.types.get(label)
        self.filled = nonblank_mask(cells)
        self.present: Mask = self.filled & ~placeholder_mask(cells)
        """The cells that are neither blank nor a placeholder such as N/A."""
        self.texts: TextArray = cells if self.present.all() else cells.filter(self.present)
        """The text of the cells that are present."""
        self.result = TypedColumn(None)

    def count(self, cells: Mask) -> int:
        """Counts the marked cells, each by its weight if the cells are a sample."""
        return int(cells.sum() if self.weights is None else self.weights[cells].sum())

    def accept_type(self, valid: Mask, type_name: str) -> bool:
        """Decides whether the column becomes a "number" or a "date", and reports the cells that do not fit.

        `valid` marks those of `texts` that fit. All must, unless the settings force the type.
        """
        if valid.all():
            return True
        invalid = self.expand_to_all_rows(~valid, False)
        self.result.invalid_cells = np.flatnonzero(invalid)
        count = self.count(invalid)
        total = self.count(self.present)
        is_mostly_valid = total - count >= MOSTLY * total or (count == 1 and total > 1)
        rows = [self.row_number(int(valid.argmin()))]
        expected = _TYPE_NAMES[type_name]()
        if self.forced_type:
            self.add_notice(reading.DROPPED_VALUES, count=count, rows=rows, expected=expected)
        elif is_mostly_valid and not column_labels.is_code_label(self.label):
            self.add_notice(
                reading.MIXED_VALUES, count=count, rows=rows, expected=expected, type_name=type_name
            )
            self.result.hints.append(f"mostly {type_name}s but some text: convert before use")
        return bool(self.forced_type)

    def report_placeholders(self) -> None:
        """Says which placeholders were read as missing. It is a warning if one is an error, as #REF! is."""
        placeholders = self.filled & ~self.present
        if placeholders.any():
            found = sorted(pc.unique(self.cells.filter(placeholders)).to_pylist())
            self.add_notice(
                reading.PLACEHOLDER_CELLS,
                kind="missing" if set(found) & set(SPREADSHEET_ERRORS) else "read",
                count=self.count(placeholders),
                placeholders=tuple(map(repr, found)),
            )

    def expand_to_all_rows(self, values: NDArray[Any], gap: Any) -> NDArray[Any]:
        """Spreads the values of the cells that are present over all rows, with `gap` in the others."""
        if self.present.all():
            return values
        whole = np.full(len(self.cells), gap, values.dtype)
        whole[self.present] = values
        return whole

    def row_number(self, index: int) -> int:
        """Returns the row, as the user sees it, of the cell at this index of `texts`."""
        return int(self.rows[self.present][index]) + 1

    def first_row_number(self, text: str) -> int:
        """Returns the row, as the user sees it, of the first cell with this text."""
        return self.row_number(pc.index(self.texts, text).as_py())

    def add_notice(self, template: Template, **fields: Any) -> None:
        """Adds a notice about this column."""
        self.result.notices.append(template(column=self.label, **fields))
