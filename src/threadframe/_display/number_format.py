"""How a column's numbers are written for people: amounts with separators, years and codes without."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

from threadframe._language.column_labels import (
    is_amount_label,
    is_code_label,
    is_measure_label,
    is_period_label,
)

YEAR_RANGE = (1900, 2100)
NO_EXPONENT_RANGE = (1e-9, 1e21)
"""Beyond these, a number is mostly zeros, and is written with an exponent."""
_MAX_AMOUNT = 10**15
_YEAR_OR_DAY = re.compile(r"[12]\d{3}|(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?")
_WHOLE_PART = re.compile(r"^-?\d{4,}(?=$|\.)")
_MAX_EXACT_PLACES = 4
_SMALLEST_FRACTION = 1e-4


def is_number(value: Any) -> bool:
    """Whether a value is a number, which a boolean is not."""
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def needs_thousands_separators(label: str, values: Iterable[Any], *, labels_rows: bool = False) -> bool:
    """Whether a column holds amounts, rather than years or codes. `values` has None for a gap.

    Numbers among text, or that label rows, may be anything, so they get no separators.
    """
    present = [value for value in values if value is not None]
    if is_code_label(label) or not all(map(is_number, present)):
        return False
    finite = [value for value in present if isinstance(value, int) or math.isfinite(value)]
    if any(value != int(value) for value in finite):
        return True
    large = [int(value) for value in finite if abs(value) >= 1_000]
    if any(abs(value) >= _MAX_AMOUNT for value in large):
        return False
    if is_period_label(label) and large and all(_YEAR_OR_DAY.fullmatch(str(value)) for value in large):
        return False
    years = large and all(YEAR_RANGE[0] <= value <= YEAR_RANGE[1] for value in large)
    return is_amount_label(label) or is_measure_label(label) or not (labels_rows or years)


def add_thousands_separators(text: str) -> str:
    """Puts a comma between the thousands in a number's text."""
    return _WHOLE_PART.sub(lambda whole: f"{Decimal(whole[0]):,}", text)


@dataclass(frozen=True)
class NumberFormat:
    """How all of a column's numbers are written, the same on a page as in a workbook."""

    separators: bool
    places: int

    @classmethod
    def of(cls, label: str, values: Iterable[Any], *, labels_rows: bool = False) -> NumberFormat:
        """Chooses a column's format: the fewest decimal places that are exact, or else it rounds."""
        values = list(values)
        fractions = [float(v) for v in values if isinstance(v, float | Decimal) and math.isfinite(v)]
        separators = needs_thousands_separators(label, values, labels_rows=labels_rows)
        for places in range(_MAX_EXACT_PLACES + 1):
            if all(math.isclose(round(value, places), value, rel_tol=1e-12) for value in fractions):
                return cls(separators, places)
        return cls(separators, 2 if any(abs(value) >= 10 for value in fractions) else _MAX_EXACT_PLACES)

    def text(self, value: Any) -> str:
        """Writes a number in this format."""
        places = self._places(value)
        if places is None:
            return f"{value:.2e}"
        exact = Decimal(str(value) if isinstance(value, float) else value)
        return f"{exact:,.{places}f}" if self.separators else f"{exact:.{places}f}"

    def excel_pattern(self, value: Any) -> str:
        """Returns Excel's pattern for a number. Its general one shows twelve digits as 1.23457E+11."""
        places = self._places(value)
        if places is None:
            return "0.00E+00"
        whole = "#,##0" if self.separators else "0"
        return f"{whole}.{'0' * places}" if places else whole

    def _places(self, value: Any) -> int | None:
        """Returns the decimal places for one value, or None if it needs an exponent.

        A small value among large ones gets more, so that it is not rounded away.
        """
        size = abs(value)
        if 0 < size < _SMALLEST_FRACTION or (isinstance(value, float) and size >= NO_EXPONENT_RANGE[1]):
            return None
        if isinstance(value, int) or math.isclose(round(float(size), self.places), size, rel_tol=1e-12):
            return self.places
        return max(self.places, 2, 1 - math.floor(math.log10(size)))
