"""Gives a column its type. Every cell must fit, or the column stays text and the user is told."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from threadframe._language import column_labels
from threadframe._notices import reading
from threadframe._readers.text_arrays import RowIndices, TextArray, as_mask, regex_mask, sample_evenly
from threadframe._readers.values.cells import SAMPLE_CELLS, RawColumn, TypedColumn
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.date_columns import COMPACT_DATE, convert_to_dates, expand_compact_dates
from threadframe._readers.values.dates import is_date, is_possible_serial_date_column, read_iso_dates
from threadframe._readers.values.durations import CLOCK_PATTERN, read_hours
from threadframe._readers.values.number_columns import convert_to_durations, convert_to_numbers, is_dash_zero
from threadframe._readers.values.numbers import is_age_band, is_number, parse_plain_integers
from threadframe._readers.values.placeholders import DASHES

MAX_CATEGORIES = 500


def read_column(
    label: str,
    cells: TextArray,
    rows: RowIndices,
    table: RawTable,
    fractional: bool,
    weights: RowIndices | None = None,
) -> TypedColumn:
    """Types one column of `table`.

    `rows` are the cells' indices in the sheet, and `fractional` says that the file stored real fractions.
    Where the cells are a sample, `weights` says how many each stands for.
    """
    if label not in table.overrides.types:
        integers = parse_plain_integers(cells)
        if integers is not None and not (
            column_labels.is_date_label(label) or is_possible_serial_date_column(integers, label)
        ):
            return TypedColumn(integers)
    return _convert(RawColumn(label, cells, rows, table, fractional, weights))


def _convert(column: RawColumn) -> TypedColumn:
    values = None
    if column.forced_type == "number":
        values = convert_to_numbers(column)
    elif column.forced_type == "date":
        values = convert_to_dates(column, expand_compact_dates(column))
    elif column.forced_type is None:
        values = _convert_to_inferred_type(column)
    column.result.values = _convert_to_text(column) if values is None else values
    return column.result


def _convert_to_inferred_type(column: RawColumn) -> Any:
    """Returns the column's values in the type that they seem to have, or None if it stays text."""
    sample = _sample_texts(column).to_pylist()
    if not sample:
        placeholders = set(pc.unique(column.cells).to_pylist()) - {""}
        has_dashes = len(placeholders) == 1 and placeholders.issubset(DASHES)
        return convert_to_numbers(column) if has_dashes and is_dash_zero(column, set()) else None
    if sample[0].lower() in ("true", "false"):
        return _convert_to_booleans(column)
    if re.match(CLOCK_PATTERN, sample[0]) and (hours := read_hours(column.texts, column.label)) is not None:
        return convert_to_durations(column, hours)
    may_be_compact = column_labels.is_date_label(column.label) and sample[0].isdecimal()
    if may_be_compact and regex_mask(column.texts, COMPACT_DATE).all():
        expanded = expand_compact_dates(column)
        if read_iso_dates(expanded) is not None:
            column.result.conversion = reading.AS_DATES()
            return convert_to_dates(column, expanded)
    # The sample only chooses what to try; whether it holds is decided by every cell.
    numbers = sum(is_number(cell) or cell.lower().lstrip("-") in ("inf", "infinity") for cell in sample)
    if numbers or column_labels.is_amount_label(column.label):
        numbers += sum(map(is_age_band, sample))
    dates = sum(map(is_date, sample)) if numbers < len(sample) else 0
    if dates * 3 >= len(sample):
        return convert_to_dates(column, column.texts)
    return convert_to_numbers(column) if numbers * 3 >= len(sample) else None


def _sample_texts(column: RawColumn) -> TextArray:
    if column.weights is None or not len(column.texts):
        return sample_evenly(column.texts, SAMPLE_CELLS)
    ends = np.cumsum(np.maximum(column.weights[column.present], 1))
    picks = np.linspace(0, ends[-1] - 1, min(SAMPLE_CELLS, ends[-1]))
    return column.texts.take(np.searchsorted(ends, picks, "right"))


def _convert_to_booleans(column: RawColumn) -> Any:
    lowered = pc.ascii_lower(column.texts)
    is_true = as_mask(pc.equal(lowered, "true"))
    if not (is_true | as_mask(pc.equal(lowered, "false"))).all():
        return None
    column.report_placeholders()
    if column.present.all():
        return is_true
    return pd.arrays.BooleanArray(column.expand_to_all_rows(is_true, False), ~column.present)


def _convert_to_text(column: RawColumn) -> Any:
    if len(column.cells):
        _report_spellings(column)
    cells = column.cells if column.filled.all() else pc.if_else(column.filled, column.cells, None)
    return pd.array(cells, dtype="str")


def _report_spellings(column: RawColumn) -> None:
    """Warns of values such as Seoul and seoul: they would be two groups, and a filter would miss one."""
    if len(pc.unique(column.texts[: MAX_CATEGORIES * 2])) > MAX_CATEGORIES:
        return
    distinct = pc.unique(column.texts)
    if len(distinct) > MAX_CATEGORIES:
        return
    keys = {
        text: re.sub(r"\s+", " ", unicodedata.normalize("NFKC", text).casefold()).rstrip(".")
        for text in distinct.to_pylist()
    }
    for key, count in Counter(keys.values()).items():
        if count > 1 and len(key) > 1:
            first, second, *_ = (column.first_row_number(text) for text in keys if keys[text] == key)
            column.add_notice(reading.INCONSISTENT_SPELLING, rows=[first, second], first=first, second=second)
            column.result.hints.append("spelled inconsistently: ignore case")
            return
