"""Reading a column as dates, and saying which way they were read."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow.compute as pc

from threadframe._language import column_labels
from threadframe._readers.text_arrays import TextArray, regex_mask
from threadframe._readers.values.cells import IN_SETTINGS_FILE, RawColumn
from threadframe._readers.values.dates import ParsedDates, dates_from_serials, read_dates, read_iso_dates
from threadframe._readers.values.numbers import cast_numbers

YEARS_AHEAD = 10
COMPACT_DATE = r"^((?:19|20)\d\d)(\d\d)(\d\d)$"
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_ORDER_EXAMPLES = {"dmy": "1 February 2003", "mdy": "2 January 2003", "ymd": "3 February 2001"}


def convert_to_dates(column: RawColumn, texts: TextArray) -> Any:
    values = read_iso_dates(texts)
    if values is None:
        dates = read_dates(texts, column.table.date_orders(texts[0].as_py()))
        if column.forced_type:
            serial = regex_mask(texts, r"^\d{1,5}(\.\d+)?$")
            dates.values[serial] = dates_from_serials(cast_numbers(texts.filter(serial)).astype(float))
            dates.valid |= serial
        elif dates.order and dates.short_years.any() and _is_dotted_code(column, texts):
            return None
        if not column.accepts(dates.valid, "date"):
            return None
        _settle_century(column, dates)
        _report_dates(column, dates)
        values = np.where(dates.valid, dates.values, np.datetime64("NaT", "us"))
    column.report_placeholders()
    return column.expand_to_all_rows(values, np.datetime64("NaT", "us"))


def expand_compact_dates(column: RawColumn) -> TextArray:
    return pc.replace_substring_regex(column.texts, COMPACT_DATE, r"\1-\2-\3")


def _is_dotted_code(column: RawColumn, texts: TextArray) -> bool:
    """1.2.10 is a version and 12-10-11 a bank's code, unless the column's name says otherwise."""
    if column_labels.is_date_label(column.label):
        return False
    return column_labels.is_code_label(column.label) or bool(
        regex_mask(texts, r"^\d[.-]|^\d\d[.-]\d[.-]").any()
    )


def _settle_century(column: RawColumn, dates: ParsedDates) -> None:
    if column_labels.is_birth_date_label(column.label):
        dates.move_to_past(0)
    elif not column_labels.is_deadline_label(column.label) and dates.move_to_past(YEARS_AHEAD):
        column.add_notice(
            "ambiguous",
            f"some two-digit years would lie over {YEARS_AHEAD} years ahead, so all were read as past. "
            "If that is wrong, write the years in full.",
        )


def _report_dates(column: RawColumn, dates: ParsedDates) -> None:
    short_years = dates.short_years.any()
    column.result.step = "Read as dates" + (f", {_ORDER_NAMES[dates.order]}" if dates.order else "")
    if short_years:
        column.result.step += ", with two-digit years"
    if dates.zone:
        column.result.hints.append(f"times in {dates.zone}")
        column.add_notice("read", f"times are given in {dates.zone}.")
    if not dates.open_question or dates.order == column.table.detected_date_order:
        return
    # Nobody who writes a decimal comma puts the month first.
    settled = dates.order == "dmy" and not short_years and column.table.detected_decimal == ","
    setting = f"day_first = {'false' if dates.order == 'dmy' else 'true'}"
    if short_years and dates.order != "ymd":
        setting += " or year_first = true"
    column.add_notice(
        "read" if settled else "ambiguous",
        f"dates were read {_ORDER_NAMES[dates.order or '']}, so 01/02/{'03' if short_years else '2003'} "
        f"would be {_ORDER_EXAMPLES[dates.order or '']}. If that is wrong, set {setting} {IN_SETTINGS_FILE}.",
    )
