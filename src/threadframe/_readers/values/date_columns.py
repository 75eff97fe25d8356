"""Reads a column as dates, and reports how they were read."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow.compute as pc

from threadframe._language import column_labels
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.text_arrays import TextArray, regex_mask
from threadframe._readers.values.cells import RawColumn
from threadframe._readers.values.dates import ParsedDates, dates_from_serials, read_dates, read_iso_dates
from threadframe._readers.values.numbers import cast_numbers

YEARS_AHEAD = 10
COMPACT_DATE = r"^((?:19|20)\d\d)(\d\d)(\d\d)$"
_ORDER_NAMES = {"dmy": reading.DAY_FIRST, "mdy": reading.MONTH_FIRST, "ymd": reading.YEAR_FIRST}
_ORDER_EXAMPLES = {
    "dmy": reading.DAY_FIRST_EXAMPLE,
    "mdy": reading.MONTH_FIRST_EXAMPLE,
    "ymd": reading.YEAR_FIRST_EXAMPLE,
}


def convert_to_dates(column: RawColumn, texts: TextArray) -> Any:
    """Returns the column's values as dates, or None if it stays text. `texts` are its present cells."""
    values = read_iso_dates(texts)
    if values is None:
        dates = read_dates(texts, column.table.date_orders(texts[0].as_py()))
        if column.forced_type:
            serial = regex_mask(texts, r"^\d{1,5}(\.\d+)?$")
            dates.values[serial] = dates_from_serials(cast_numbers(texts.filter(serial)).astype(float))
            dates.valid |= serial
        elif dates.order and dates.short_years.any() and _is_dotted_code(column, texts):
            return None
        if not column.accept_type(dates.valid, "date"):
            return None
        _settle_century(column, dates)
        _report_dates(column, dates)
        values = np.where(dates.valid, dates.values, np.datetime64("NaT", "us"))
    column.report_placeholders()
    return column.expand_to_all_rows(values, np.datetime64("NaT", "us"))


def expand_compact_dates(column: RawColumn) -> TextArray:
    """Returns the cells that are present, with 20260131 rewritten as 2026-01-31."""
    return pc.replace_substring_regex(column.texts, COMPACT_DATE, r"\1-\2-\3")


def _is_dotted_code(column: RawColumn, texts: TextArray) -> bool:
    """Whether the cells are like the version 1.2.10 or the code 12-10-11, and the label names no date."""
    if column_labels.is_date_label(column.label):
        return False
    return column_labels.is_code_label(column.label) or bool(
        regex_mask(texts, r"^\d[.-]|^\d\d[.-]\d[.-]").any()
    )


def _settle_century(column: RawColumn, dates: ParsedDates) -> None:
    if column_labels.is_birth_date_label(column.label):
        dates.move_to_past(0)
    elif not column_labels.is_deadline_label(column.label) and dates.move_to_past(YEARS_AHEAD):
        column.add_notice(reading.PAST_CENTURY, years=YEARS_AHEAD)


def _report_dates(column: RawColumn, dates: ParsedDates) -> None:
    conversion = (
        reading.AS_ORDERED_DATES(order=_ORDER_NAMES[dates.order]()) if dates.order else reading.AS_DATES()
    )
    has_short_years = bool(dates.short_years.any())
    if has_short_years:
        conversion = reading.WITH_SHORT_YEARS(conversion=conversion)
    column.result.conversion = conversion
    if dates.zone:
        column.result.hints.append(f"times in {dates.zone}")
        column.add_notice(reading.TIME_ZONE, zone=dates.zone)
    if dates.order and dates.is_ambiguous and dates.order != column.table.detected_date_order:
        _report_ambiguous_order(column, dates.order, has_short_years)


def _report_ambiguous_order(column: RawColumn, order: str, has_short_years: bool) -> None:
    # Nobody who writes a decimal comma puts the month first.
    is_settled = order == "dmy" and not has_short_years and column.table.detected_decimal == ","
    remedy: str | Notice = "day_first = false" if order == "dmy" else "day_first = true"
    if has_short_years and order != "ymd":
        remedy = reading.EITHER_SETTING(first=remedy, second="year_first = true")
    column.add_notice(
        reading.AMBIGUOUS_DATE_ORDER,
        kind="read" if is_settled else "ambiguous",
        order=_ORDER_NAMES[order](),
        written="01/02/03" if has_short_years else "01/02/2003",
        meaning=_ORDER_EXAMPLES[order](),
        remedy=remedy,
    )
