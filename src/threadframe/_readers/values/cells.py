"""A column's cells while they are given a type, and what is said of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._language import column_labels
from threadframe._notices.notice import Notice
from threadframe._readers.text_arrays import Mask, RowIndices, TextArray, nonblank_mask
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.placeholders import SPREADSHEET_ERRORS, placeholder_mask
from threadframe._text import clip_line, format_count, format_names

SAMPLE_CELLS = 60
MOSTLY = 0.6
IN_SETTINGS_FILE = "in threadframe.toml"


@dataclass
class TypedColumn:
    values: Any
    step: str = ""
    """A routine step, reported once for all the columns that it was applied to."""
    notices: list[Notice] = field(default_factory=list)
    """They are stored, and the column may be private, so they give a row's number and never its value."""
    hints: list[str] = field(default_factory=list)
    """What the model must know to use the column, such as its unit. Never a cell's value."""
    misfits: RowIndices | None = None
    """The cells that are not the number or date that others are."""


class RawColumn:
    def __init__(
        self,
        label: str,
        cells: TextArray,
        rows: RowIndices,
        table: RawTable,
        fractional: bool,
        weights: RowIndices | None,
    ) -> None:
        self.label, self.name = label, clip_line(label)
        self.rows, self.table, self.fractional = rows, table, fractional
        self.forced_type = table.overrides.types.get(label)
        self.cells, self.weights = cells, weights
        self.filled = nonblank_mask(cells)
        self.present: Mask = self.filled & ~placeholder_mask(cells)
        self.texts: TextArray = cells if self.present.all() else cells.filter(self.present)
        self.result = TypedColumn(None)

    def count(self, cells: Mask) -> int:
        return int(cells.sum() if self.weights is None else self.weights[cells].sum())

    def accepts(self, valid: Mask, kind: str) -> bool:
        if valid.all():
            return True
        odd = self.expand_to_all_rows(~valid, False)
        self.result.misfits = np.flatnonzero(odd)
        count, total = self.count(odd), self.count(self.present)
        mostly = total - count >= MOSTLY * total or count == 1 < total
        misfits = (
            f"{format_count(count, 'value')} could not be read as a {kind}, "
            f"first in row {self.row(int(valid.argmin()))}."
        )
        if self.forced_type:
            self.add_notice("missing", f"{misfits} Such values are now missing.")
        elif mostly and not column_labels.is_code_label(self.label):
            self.add_notice(
                "mixed",
                f'{misfits} The column was kept as text. Correct the file, or set its type to "{kind}" '
                f"{IN_SETTINGS_FILE} to treat such values as missing.",
            )
            self.result.hints.append(f"mostly {kind}s but some text: convert before use")
        return bool(self.forced_type)

    def report_placeholders(self) -> None:
        marks = self.filled & ~self.present
        if marks.any():
            found = sorted(pc.unique(self.cells.filter(marks)).to_pylist())
            kind = "missing" if set(found) & set(SPREADSHEET_ERRORS) else "read"
            self.add_notice(
                kind,
                f"{format_count(self.count(marks), 'cell')} with "
                f"{format_names(map(repr, found))} read as missing.",
            )

    def expand_to_all_rows(self, values: NDArray[Any], gap: Any) -> NDArray[Any]:
        """Values of the cells that are present, at their places among all rows."""
        if self.present.all():
            return values
        whole = np.full(len(self.cells), gap, values.dtype)
        whole[self.present] = values
        return whole

    def row(self, position: int) -> str:
        """The row, as the user sees it, of one of the cells that are present."""
        return f"{self.rows[self.present][position] + 1:,}"

    def row_of(self, text: str) -> str:
        return self.row(pc.index(self.texts, text).as_py())

    def add_notice(self, kind: str, message: str) -> None:
        self.result.notices.append(Notice(kind, f"Column {self.name}: {message}", column=self.label))
