"""Reading a column as numbers or durations, unless they are codes."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._language import column_labels
from threadframe._readers.grid import HOURS_UNIT
from threadframe._readers.text_arrays import (
    ARROW_TEXT,
    Mask,
    TextArray,
    as_mask,
    byte_in_mask,
    factorize_texts,
    first_bytes,
    regex_mask,
)
from threadframe._readers.values.cells import IN_SETTINGS_FILE, SAMPLE_CELLS, RawColumn
from threadframe._readers.values.dates import is_possible_serial_date_column
from threadframe._readers.values.durations import durations_from_hours
from threadframe._readers.values.numbers import (
    MAX_EXACT_DIGITS,
    ParsedNumbers,
    is_currency_unit,
    parse_plain_numbers,
    read_numbers,
)
from threadframe._readers.values.placeholders import DASHES
from threadframe._text import format_count, format_names

_CODE = r"^0\d+$|^0\d[\d.,]*$|^\+\d{9,}$"


def convert_to_numbers(column: RawColumn) -> Any:
    if not column.forced_type and _is_code(column):
        return None
    units: set[str] = set()
    valid = np.ones(len(column.texts), bool)
    values = parse_plain_numbers(column.texts)
    if values is None or not _point_is_decimal(column):
        distinct, codes = factorize_texts(column.texts)
        decimal = "." if column.fractional else column.table.overrides.decimal
        numbers = read_numbers(distinct, column.table.decimal_for, decimal)
        if not decimal and (respelt := _with_won_in_thousands(column.label, distinct, numbers)):
            numbers = read_numbers(distinct := respelt, column.table.decimal_for, ".")
        values, valid, units = numbers.values[codes], numbers.valid[codes], numbers.units
        if not column.forced_type and _is_spelled_code(column, numbers):
            return None
        if not column.accepts(valid, "number") or not _has_one_unit(column, numbers):
            return None
        if units == {HOURS_UNIT} and column.fractional and not column.forced_type:
            return _durations(column, values)
        _report_spelling(column, numbers, distinct)
    if not units:
        _report_suspects(column, values)
    known = column.expand_to_all_rows(valid, False)
    if not column.present.all() and is_dash_zero(column, units):
        dashes = as_mask(pc.is_in(column.cells, pa.array(DASHES, ARROW_TEXT)))
        if dashes.any():
            known, column.filled = known | dashes, column.filled & ~dashes
            column.add_notice(
                "read" if column.table.overrides.dash or _is_tally(column, values, units) else "ambiguous",
                f"{format_count(column.count(dashes), 'dash cell')} read as 0. "
                f'If a dash means unknown, set dash = "missing" {IN_SETTINGS_FILE}.',
            )
    column.report_placeholders()
    values = column.expand_to_all_rows(values, 0)
    if known.all():
        return values
    if values.dtype.kind == "i" and np.abs(values).max() >= 10**MAX_EXACT_DIGITS:
        return pd.arrays.IntegerArray(values, ~known)
    return np.where(known, values, np.nan)


def _with_won_in_thousands(label: str, texts: TextArray, numbers: ParsedNumbers) -> TextArray | None:
    """Nobody pays a thousandth of a won, so 89.000원 is 89,000원, unless it is a rate or among decimals."""
    if numbers.units != {"원"} or numbers.scaled or re.search("(?i)[율률]|rate", label):
        return None
    pointed = numbers.digits.filter(regex_mask(numbers.digits, r"\."))
    is_grouped = len(pointed) and regex_mask(pointed, r"^[1-9]\d{0,2}(\.\d{3})+$").all()
    return pc.replace_substring(texts, ".", ",") if is_grouped else None


def _durations(column: RawColumn, hours: NDArray[Any]) -> Any:
    column.result.step = "Read as durations"
    column.result.hints.append("divide by pd.Timedelta(hours=1) for hours")
    column.report_placeholders()
    return column.expand_to_all_rows(durations_from_hours(hours), np.timedelta64("NaT", "us"))


def convert_to_durations(column: RawColumn, hours: NDArray[np.float64]) -> Any:
    # The search for total rows does not add up cells in this spelling.
    whole = (hours if column.weights is None else hours * column.weights[column.present]).sum()
    if len(hours) > 3 and hours[-1] > hours[:-1].max() and np.isclose(hours[-1], whole - hours[-1]):
        column.add_notice("totals", f"row {column.row(-1)} looks like the total of the others. It was kept.")
        column.result.hints.append("the last row looks like the total of the others")
    return _durations(column, hours)


def _point_is_decimal(column: RawColumn) -> bool:
    """For cells that are plain numbers: whether there is no doubt about their point."""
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
    padded = column.texts.filter(byte_in_mask(first_bytes(column.texts), b"0+"))
    # 007.50 among fractions is a padded amount; 007 or 01.10 in a column of codes is not.
    if regex_mask(padded, _CODE if column_labels.is_code_label(column.label) else r"^0\d+$|^\+\d{9,}$").any():
        column.result.step = "Kept as text, to keep leading zeros and signs"
        return True
    long = column.texts.filter(pc.greater(pc.binary_length(column.texts), MAX_EXACT_DIGITS))
    if regex_mask(long, rf"^-?\d{{{MAX_EXACT_DIGITS + 1},}}$").any() and not (
        column_labels.is_amount_label(column.label) and regex_mask(column.texts, r"^-?\d{1,18}$").all()
    ):
        column.result.step = "Kept as text, to keep every digit"
        return True
    if column_labels.is_period_label(column.label):
        return bool(regex_mask(column.texts, r"^(19|20)\d\d\.(0[1-9]|1[0-2])$").all())
    # As numbers, versions 1.1 and 1.10 would be one value.
    return column_labels.is_code_label(column.label) and bool(
        regex_mask(column.texts, r"^\d+\.\d*[1-9]0+$").any()
    )


def _is_spelled_code(column: RawColumn, numbers: ParsedNumbers) -> bool:
    quantity = column_labels.is_amount_label(column.label) or column_labels.is_measure_label(column.label)
    bare_exponents = regex_mask(numbers.digits, r"^\d+[eE]\d+$").any()
    if bare_exponents and not quantity and not regex_mask(numbers.digits, r"\.|[eE][-+]").any():
        column.result.step = "Kept as text, as codes rather than exponents"
        return True
    if numbers.values.dtype.kind == "f" and regex_mask(numbers.digits, r"^(\d[,. ]?){19,}$").any():
        return not regex_mask(numbers.digits, rf"\{numbers.decimal}").any()
    if not column_labels.is_code_label(column.label):
        return False
    return bool(numbers.units) or not regex_mask(numbers.digits, r"^(\d+|\d{1,3}(,\d{3})+)$").all()


def _has_one_unit(column: RawColumn, numbers: ParsedNumbers) -> bool:
    units = numbers.units
    # Beside these, a spreadsheet's plain 0.5 is 50% or 12 hours.
    scaled = {"%": "percentages", HOURS_UNIT: "durations"}.get("".join(units))
    bare = scaled and regex_mask(column.texts, r"^[-+]?[\d.,]*[1-9][\d.,]*$").any()
    if len(units) <= 1 and not bare:
        return True
    mixture = f"{scaled} and plain numbers" if bare else f"units ({format_names(sorted(units))})"
    outcome = "Only the numbers were kept." if column.forced_type else "It was kept as text."
    column.add_notice("mixed", f"it mixes {mixture}, which cannot be added up. {outcome}")
    column.result.hints.append("mixed units")
    return bool(column.forced_type)


def is_dash_zero(column: RawColumn, units: set[str]) -> bool:
    """Accounts write a dash for zero, and `paid - discount` must not become NaN on those rows."""
    if column.table.overrides.dash:
        return column.table.overrides.dash == "zero"
    adds_up = column_labels.is_amount_label(column.label) or any(map(is_currency_unit, units))
    return adds_up and not column_labels.is_measure_label(column.label)


def _is_tally(column: RawColumn, values: NDArray[Any], units: set[str]) -> bool:
    """Counts are whole, and money has a currency or cents. Other figures may be measurements."""
    if any(map(is_currency_unit, units)) or (values == values.round()).all():
        return True
    return bool(regex_mask(column.texts, r"[.,]\d\d\)?$").any() and np.allclose(values, values.round(2), 0))


def _report_spelling(column: RawColumn, numbers: ParsedNumbers, distinct: TextArray) -> None:
    marked = numbers.valid & regex_mask(numbers.digits, r"[.,]")
    grouped = numbers.decimal == "," or regex_mask(numbers.digits, "[,' ’]").any()
    if grouped or numbers.units or numbers.scaled or numbers.signs - {"-"}:
        comma = " with a decimal comma" if numbers.decimal == "," else ""
        column.result.step = f"Read as numbers{comma}, without their marks and units"
    if len(numbers.units) == 1:
        unit = min(numbers.units)
        column.result.hints.append("in %: 12.5 means 12.5%" if unit == "%" else f"in {unit}")
    if minus := sorted(numbers.signs & {"()", "△"} - ({"△"} if numbers.signs & {"▽", "▼"} else set())):
        column.add_notice("read", f"{' and '.join(minus)} read as a minus sign.")
    if "▲" in numbers.signs and not numbers.signs & {"▽", "▼"}:
        column.add_notice(
            "ambiguous", "▲ was read as a rise. If it means minus, replace it with - in the file."
        )
    if marked.any() and _decimal_is_doubtful(column, numbers, marked):
        first = distinct[int(marked.argmax())].as_py()
        mark = "," if "," in first else "."
        decimals = "234" if numbers.open_question else "2"
        other = "," if numbers.decimal == "." else "."
        column.add_notice(
            "ambiguous",
            f"numbers such as the one in row {column.row_of(first)} have two readings: "
            f"1{mark}{decimals} would be read as 1{'.' if mark == numbers.decimal else ''}{decimals}. "
            f'If that is wrong, set decimal = "{other}" or the column\'s type {IN_SETTINGS_FILE}.',
        )


def _decimal_is_doubtful(column: RawColumn, numbers: ParsedNumbers, marked: Mask) -> bool:
    table = column.table
    if column.fractional or table.overrides.decimal:
        return False
    if not numbers.open_question:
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


def _report_suspects(column: RawColumn, values: NDArray[Any]) -> None:
    if column.forced_type or not len(values):
        return
    if is_possible_serial_date_column(values, column.label):
        column.add_notice(
            "ambiguous",
            "it was read as numbers, but they may be a spreadsheet's serial numbers for dates. "
            f'If so, set its type to "date" {IN_SETTINGS_FILE}.',
        )
        column.result.hints.append("may be Excel serial dates")
    if values.dtype.kind == "f" and column_labels.is_code_label(column.label) and values.max() >= 1e11:
        column.add_notice(
            "damaged",
            "it holds long codes that a spreadsheet has rounded, as in 1.23E+17. Export them as text.",
        )
