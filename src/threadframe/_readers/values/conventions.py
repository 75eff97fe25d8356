"""Finds the decimal mark and date order of a table as a whole, for columns that fit more than one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from threadframe._language.column_labels import is_code_label
from threadframe._readers.settings_file import Overrides
from threadframe._readers.text_arrays import TextArray, regex_mask, sample_evenly
from threadframe._readers.values.dates import DATE_ORDERS, read_dates
from threadframe._readers.values.numbers import decimal_evidence, is_number

CONVENTION_SAMPLE_CELLS = 500


@dataclass
class RawTable:
    """A table's columns of text before they are typed, and the conventions that they show."""

    labels: list[str]
    columns: list[TextArray]
    separator: str | None
    overrides: Overrides

    @cached_property
    def _samples(self) -> list[TextArray]:
        pairs = zip(self.labels, self.columns, strict=True)
        return [
            sample_evenly(column, CONVENTION_SAMPLE_CELLS)
            for label, column in pairs
            if not is_code_label(label)
        ]

    @cached_property
    def is_korean(self) -> bool:
        """Whether any column's label has Hangul in it."""
        return bool(re.search("[가-힣]", "".join(self.labels)))

    @cached_property
    def detected_decimal(self) -> str | None:
        """The mark that the table's columns of numbers prove, if they agree."""
        numeric = []
        for sample in self._samples:
            cells = [cell for cell in sample[:20].to_pylist() if cell]
            if sum(map(is_number, cells)) * 2 >= len(cells):
                numeric.append(sample)
        marks = decimal_evidence(pa.concat_arrays(numeric)) if numeric else set()
        return marks.pop() if len(marks) == 1 else None

    def decimal_for(self, digits: TextArray) -> str:
        """Returns the likelier decimal mark for a column of numbers such as 1,250 or 1.250."""
        if self.detected_decimal:
            return self.detected_decimal
        # Those who write 1.250 for a thousand part their columns with semicolons, and write 50 beside it.
        points = regex_mask(digits, r"\.")
        suggests_comma = regex_mask(digits, ",").any() or not points.all()
        return "," if self.separator == ";" and suggests_comma else "."

    @cached_property
    def detected_date_order(self) -> str | None:
        """The date order that the table's columns prove, if they agree."""
        dated = [sample for sample in self._samples if regex_mask(sample, r"^\d\d?[-./]\d\d?[-./]\d\d").any()]
        readings = [read_dates(sample, DATE_ORDERS) for sample in dated]
        orders = {dates.order for dates in readings if dates.order and not dates.is_ambiguous}
        return orders.pop() if len(orders) == 1 else None

    def date_orders(self, example: str) -> list[str]:
        """Returns the date orders allowed for a column with this example, likeliest first."""
        day_first = self.overrides.day_first
        year_first = self.overrides.year_first
        if year_first:
            return ["ymd"]
        if day_first is not None:
            return ["dmy" if day_first else "mdy"]
        is_european = (
            "." in example[:6]
            or self.separator == ";"
            or self.detected_decimal == ","
            or any(regex_mask(sample, "[£€]").any() for sample in self._samples)
        )
        orders = ["dmy", "mdy"] if is_european else ["mdy", "dmy"]
        if year_first is None:
            orders.insert(0 if self.is_korean else 2, "ymd")
        return sorted(orders, key=lambda order: order != self.detected_date_order)
