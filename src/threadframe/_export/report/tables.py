"""`FlatTable`: a result whose columns are sorted into labels and figures."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pandas import DataFrame

from threadframe._display.number_format import YEAR_RANGE, NumberFormat, is_number
from threadframe._display.table_text import (
    column_number_formats,
    flatten_table,
    format_rounded,
    has_row_numbers,
    iter_plain_rows,
    plain_value,
)
from threadframe._language.column_labels import (
    is_amount_label,
    is_code_label,
    is_measure_label,
    is_period_label,
    split_words,
)

_SAMPLED_ROWS = 1_000
_WEEKS_IN_A_YEAR = 53
_YEAR_OR_DAY = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])([0-3]\d)?)?")


@dataclass(frozen=True)
class FlatTable:
    """A table with one row of headings and no index. Its columns go by position, as headings may repeat."""

    frame: DataFrame
    formats: Sequence[NumberFormat]
    figures: Sequence[int]
    """The columns that hold what was measured. The others say which row it is."""
    changes: Collection[int] = ()
    """The figures that are differences, and are written with their sign."""

    @classmethod
    def of(cls, result: DataFrame, title: str = "") -> FlatTable:
        """Flattens a result. The title of a single value helps to tell a year from an amount."""
        if has_row_numbers(result, likely=True):
            result = result.reset_index(drop=True)
        frame = flatten_table(result)
        label_count = frame.shape[1] - result.shape[1]
        formats = column_number_formats(frame, label_count)
        sample = frame.iloc[:: max(1, len(frame) // _SAMPLED_ROWS)]
        figures = []
        for index in range(label_count, frame.shape[1]):
            values = [plain_value(value) for value in sample.iloc[:, index].array]
            if _holds_figures(frame.columns[index], values, title if result.shape == (1, 1) else ""):
                figures.append(index)
            formats[index] = replace(formats[index], separators=index in figures)
        return cls(frame, formats, figures)

    @property
    def headings(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def labels(self) -> list[int]:
        """The columns that say which row it is."""
        return [index for index in range(self.frame.shape[1]) if index not in self.figures]

    def rows(self, limit: int | None = None) -> list[tuple[Any, ...]]:
        """Returns the first rows, or all, as plain values."""
        return list(iter_plain_rows(self.frame.iloc[:limit]))

    def text(self, value: Any, column: int) -> str:
        """Writes a value as its column shows it."""
        text = format_rounded(value, self.formats[column])
        return f"+{text}" if column in self.changes and value is not None and value > 0 else text


def _holds_figures(heading: str, values: Sequence[Any], title: str) -> bool:
    """Whether a column holds amounts, rather than text, codes or periods."""
    present = [value for value in values if value is not None]
    if not all(map(is_number, present)) or is_code_label(heading) or is_code_label(title):
        return False
    if not present:
        return is_amount_label(heading) or is_measure_label(heading)
    if not all(isinstance(value, int) or (math.isfinite(value) and value == int(value)) for value in present):
        return True
    name = f"{title} {heading}"
    if is_amount_label(name):
        return True
    if is_period_label(name) and all(
        0 < value < 1e8 and _YEAR_OR_DAY.fullmatch(str(int(value))) for value in present
    ):
        return False
    if is_measure_label(name):
        return True
    # "month" numbers the months, while "last month" and "10월" hold a month's figures.
    names_a_unit = is_period_label(heading) and heading.isalpha() and len(split_words(heading)) == 1
    if names_a_unit and all(0 <= value <= _WEEKS_IN_A_YEAR for value in present):
        return False
    return len(present) == 1 or not all(YEAR_RANGE[0] <= value <= YEAR_RANGE[1] for value in present)
