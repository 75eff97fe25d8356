"""Reads a column as numbers or durations, unless its cells are codes."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._language import column_labels
from threadframe._notices import reading
from threadframe._readers.grid import HOURS_UNIT
from threadframe._readers.text_arrays import (
    Mask,
    TextArray,
    byte_in_mask,
    factorize_texts,
    first_bytes,
    is_in_mask,
    regex_mask,
)
from threadframe._readers.values.cells import SAMPLE_CELLS, RawColumn
from threadframe._readers.values.dates import is_possible_serial_date_column
from threadframe._readers.values.durations import durations_from_hours
from threadframe._readers.values.numbers import (
    DOWNWARD_TRIANGLES,
    MAX_EXACT_DIGITS,
    ParsedNumbers,
    is_currency_unit,
    negative_signs,
    parse_plain_numbers,
    read_numbers,
)
from threadframe._readers.values.placeholders import DASHES

_PADDED_INTEGER = r"^0\d+$|^\+\d{9,}$"
_PADDED_CODE = rf"{_PADDED_INTEGER}|^0\d[\d.,]*$"
# Beside these units, a spreadsheet's plain 0.5 is 50% or 12 hours.
_MIXTURES_WITH_PLAIN_NUMBERS = {
    "%": reading.PERCENTAGES_AND_NUMBERS,
    HOURS_UNIT: reading.DURATIONS_AND_NUMBERS,
}


def convert_to_numbers(column: RawColumn) -> Any:
    """Returns the column's values as numbers, or None if it stays text."""
    if not column.forced_type and _is_code(column):
        return None
    units: set[str] = set()
    valid = np.ones(len(column.texts), bool)
    values = parse_plain_numbers(column.texts)
    if values is None or not _point_is_decimal(column):
        distinct, codes = factorize_texts(column.texts)
        decimal = "." if column.fractional else column.table.overrides.decimal
        numbers = read_numbers(distinct, column.table.decimal_for, decimal)
        if not decimal and (regrouped := _with_won_in_thousands(column.label, distinct, numbers)):
            distinct = regrouped
            numbers = read_numbers(distinct, column.table.decimal_for, ".")
        values = numbers.values[codes]
        valid = numbers.valid[codes]
        units = numbers.units
        if not column.forced_type and _is_formatted_code(column, numbers):
            return None
        if not column.accept_type(valid, "number") or not _accept_units(column, numbers):
            return None
        if units == {HOURS_UNIT} and column.fractional and not column.forced_type:
            return _finish_durations(column, values)
        _report_notation(column, numbers, distinct)
    if not units:
        _report_dates_and_codes(column, values)
    known = column.expand_to_all_rows(valid, False)
    if not column.present.all() and is_dash_zero(column, units):
        dashes = is_in_mask(column.cells, DASHES)
        if dashes.any():
            known = known | dashes
            column.filled = column.filled & ~dashes
            is_certain = column.table.overrides.dash or _is_count_or_money(column, values, units)
            column.add_notice(
                reading.DASHES_AS_ZERO, kind="read" if is_certain else "ambiguous", count=column.count(dashes)
            )
    column.report_placeholders()
    values = column.expand_to_all_rows(values, 0)
    if known.all():
        return values
    if values.dtype.kind == "i" and np.abs(values).max() >= 10**MAX_EXACT_DIGITS:
        return pd.arrays.IntegerArray(values, ~known)
    return np.where(known, values, np.nan)


def _with_won_in_thousands(label: str, texts: TextArray, numbers: ParsedNumbers) -> TextArray | None:
    """Returns the cells with 89.000원 rewritten as 89,000원, or None if their points are decimal marks.

    Nobody pays a thousandth of a won, unless it is a rate or stands among decimals.
    """
    if numbers.units != {"원"} or numbers.scaled or re.search("(?i)[율률]|rate", label):
        return None
    pointed = numbers.digits.filter(regex_mask(numbers.digits, r"\."))
    is_grouped = len(pointed) and regex_mask(pointed, r"^[1-9]\d{0,2}(\.\d{3})+$").all()
    return pc.replace_substring(texts, ".", ",") if is_grouped else None


def _finish_durations(column: RawColumn, hours: NDArray[Any]) -> Any:
    column.result.conversion = reading.AS_DURATIONS()
    column.result.hints.append("divide by pd.Timedelta(hours=1) for hours")
    column.report_placeholders()
    return column.expand_to_all_rows(durations_from_hours(hours), np.timedelta64("NaT", "us"))


def convert_to_durations(column: RawColumn, hours: NDArray[np.float64]) -> Any:
    """Returns the column's values as durations, given the hours of the cells that are present."""
    # The search for total rows does not add up cells in this spelling.
    weighted = hours if column.weights is None else hours * column.weights[column.present]
    if len(hours) > 3 and hours[-1] > hours[:-1].max() and np.isclose(hours[-1], weighted.sum() - hours[-1]):
        column.add_notice(reading.TOTAL_OF_DURATIONS, rows=[column.row_number(-1)])
        column.result.hints.append("the last row looks like the total of the others")
    return _finish_durations(column, hours)


def _point_is_decimal(column: RawColumn) -> bool:
    """Whether the points in a column of plain numbers are surely decimal marks."""
    if column.fractional or column.table.overrides.decimal == ".":
        return True
    thousands = r"^-?[1-9]\d{0,2}\.\d{3}$"
    for texts in (column.texts[:SAMPLE_CELLS], column.texts):
        points = texts.filter(pc.match_substring(texts, "."))
        if len(points) and column.table.overrides.decimal == ",":
            return False
        if not regex_mask(points, thousands).all():
            return True
    return not len(points)


def _is_code(column: RawColumn) -> bool:
    """Whether the cells' text shows them to be codes, which numbers would damage. It notes the reason."""
    padded = column.texts.filter(byte_in_mask(first_bytes(column.texts), b"0+"))
    # 007.50 among fractions is a padded amount; 007 or 01.10 in a column of codes is not.
    has_code_label = column_labels.is_code_label(column.label)
    if regex_mask(padded, _PADDED_CODE if has_code_label else _PADDED_INTEGER).any():
        column.result.conversion = reading.AS_PADDED_CODES()
        return True
    long = column.texts.filter(pc.greater(pc.binary_length(column.texts), MAX_EXACT_DIGITS))
    if regex_mask(long, rf"^-?\d{{{MAX_EXACT_DIGITS + 1},}}$").any() and not (
        column_labels.is_amount_label(column.label) and regex_mask(column.texts, r"^-?\d{1,18}$").all()
    ):
        column.result.conversion = reading.AS_LONG_CODES()
        return True
    if column_labels.is_period_label(column.label):
        return bool(regex_mask(column.texts, r"^(19|20)\d\d\.(0[1-9]|1[0-2])$").all())
    # As numbers, versions 1.1 and 1.10 would be one value.
    return has_code_label and bool(regex_mask(column.texts, r"^\d+\.\d*[1-9]0+$").any())


def _is_formatted_code(column: RawColumn, numbers: ParsedNumbers) -> bool:
    """Whether cells that were parsed as numbers are codes after all, such as 12E3 or a card number."""
    is_quantity = column_labels.is_amount_label(column.label) or column_labels.is_measure_label(column.label)
    bare_exponents = regex_mask(numbers.digits, r"^\d+[eE]\d+$").any()
    if bare_exponents and not is_quantity and not regex_mask(numbers.digits, r"\.|[eE][-+]").any():
        column.result.conversion = reading.AS_CODES_WITH_E()
        return True
    if numbers.values.dtype.kind == "f" and regex_mask(numbers.digits, r"^(\d[,. ]?){19,}$").any():
        return not regex_mask(numbers.digits, rf"\{numbers.decimal}").any()
    if not column_labels.is_code_label(column.label):
        return False
    return bool(numbers.units) or not regex_mask(numbers.digits, r"^(\d+|\d{1,3}(,\d{3})+)$").all()


def _accept_units(column: RawColumn, numbers: ParsedNumbers) -> bool:
    """Decides whether the numbers can be added up, and reports it if their units differ."""
    with_plain_numbers = _MIXTURES_WITH_PLAIN_NUMBERS.get("".join(numbers.units))
    if with_plain_numbers and regex_mask(column.texts, r"^[-+]?[\d.,]*[1-9][\d.,]*$").any():
        mixture = with_plain_numbers()
    elif len(numbers.units) > 1:
        mixture = reading.SEVERAL_UNITS(units=tuple(sorted(numbers.units)))
    else:
        return True
    column.add_notice(
        reading.MIXED_UNITS_DROPPED if column.forced_type else reading.MIXED_UNITS, mixture=mixture
    )
    column.result.hints.append("mixed units")
    return bool(column.forced_type)


def is_dash_zero(column: RawColumn, units: set[str]) -> bool:
    """Whether a dash in this column means zero.

    Accounts write a dash for zero, and `paid - discount` must not become NaN on those rows.
    """
    if column.table.overrides.dash:
        return column.table.overrides.dash == "zero"
    adds_up = column_labels.is_amount_label(column.label) or any(map(is_currency_unit, units))
    return adds_up and not column_labels.is_measure_label(column.label)


def _is_count_or_money(column: RawColumn, values: NDArray[Any], units: set[str]) -> bool:
    """Whether the figures are counts, which are whole, or money, which has a currency or cents.

    Other figures may be measurements.
    """
    if any(map(is_currency_unit, units)) or (values == values.round()).all():
        return True
    return bool(regex_mask(column.texts, r"[.,]\d\d\)?$").any() and np.allclose(values, values.round(2), 0))


def _report_notation(column: RawColumn, numbers: ParsedNumbers, distinct: TextArray) -> None:
    """Reports how the numbers' marks, units and signs were read."""
    if numbers.decimal == ",":
        column.result.conversion = reading.AS_DECIMAL_COMMA_NUMBERS()
    elif (
        numbers.units or numbers.scaled or numbers.signs - {"-"} or regex_mask(numbers.digits, "[,' ’]").any()
    ):
        column.result.conversion = reading.AS_NUMBERS()
    if len(numbers.units) == 1:
        (unit,) = numbers.units
        column.result.hints.append("in %: 12.5 means 12.5%" if unit == "%" else f"in {unit}")
    _report_signs(column, numbers.signs)

    marked = numbers.valid & regex_mask(numbers.digits, r"[.,]")
    if marked.any() and _is_decimal_uncertain(column, numbers, marked):
        first = distinct[int(marked.argmax())].as_py()
        mark = "," if "," in first else "."
        # The example is made up, since the column may be private.
        digits = "234" if numbers.is_ambiguous else "2"
        column.add_notice(
            reading.AMBIGUOUS_DECIMAL,
            rows=[column.first_row_number(first)],
            written=f"1{mark}{digits}",
            value=f"1.{digits}" if mark == numbers.decimal else f"1{digits}",
            other_mark="," if numbers.decimal == "." else ".",
        )


def _report_signs(column: RawColumn, signs: set[str]) -> None:
    minus_signs = signs & negative_signs(signs) & {"()", "△"}
    if len(minus_signs) == 2:
        column.add_notice(reading.BOTH_MINUS_SIGNS)
    elif minus_signs:
        column.add_notice(reading.MINUS_SIGN, sign=minus_signs.pop())
    if "▲" in signs and not signs & DOWNWARD_TRIANGLES:
        column.add_notice(reading.TRIANGLE_AS_RISE)


def _is_decimal_uncertain(column: RawColumn, numbers: ParsedNumbers, marked: Mask) -> bool:
    table = column.table
    if column.fractional or table.overrides.decimal:
        return False
    if not numbers.is_ambiguous:
        # "1,2" between commas may as well be a list.
        return numbers.decimal == "," and table.separator == "," and not numbers.units
    if regex_mask(numbers.digits, ",").any() and regex_mask(numbers.digits, r"\.\d00$").any():
        return True  # 89.000 between 12,500 and 45,000
    if table.detected_decimal or numbers.scaled:
        return False
    if table.separator == ";" or "€" in numbers.units:
        return True
    if regex_mask(numbers.digits, ",").any():
        return not (table.separator == "," or table.is_korean or numbers.units)
    # A program that writes 50 would write 1.5, not 1.500.
    return not marked.all() and bool(regex_mask(numbers.digits, r"\.\d\d0$").any())


def _report_dates_and_codes(column: RawColumn, values: NDArray[Any]) -> None:
    """Warns of numbers that may be serial dates, or codes that a spreadsheet has rounded."""
    if column.forced_type or not len(values):
        return
    if is_possible_serial_date_column(values, column.label):
        column.add_notice(reading.POSSIBLE_SERIAL_DATES)
        column.result.hints.append("may be Excel serial dates")
    if values.dtype.kind == "f" and column_labels.is_code_label(column.label) and values.max() >= 1e11:
        column.add_notice(reading.ROUNDED_CODES)
