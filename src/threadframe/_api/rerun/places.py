"""Finds the place of a value in a result, and what stands in that place once the result is computed again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from numbers import Real
from typing import Any

import pandas as pd
from pandas import DataFrame

from threadframe._language.column_labels import is_code_label, is_id_label


@dataclass(frozen=True)
class Place:
    """A column of one of a result's tables, and what sets one of its rows apart. Tables are flat."""

    table: int
    column: int
    row: int = 0
    is_fixed: bool = False
    """Whether the row is known by its position alone, as the only row or "the second one" is."""
    sorted_by: tuple[tuple[int, bool], ...] = ()
    """The columns of numbers that the table was in the order of, each with whether it was rising."""
    extremes: tuple[tuple[int, bool], ...] = ()
    """The columns of numbers in which the row stood out, each with whether it was the highest."""
    is_attribute: bool = False
    """Whether the row is named by an earlier column, which this one only describes."""
    length: int | None = None
    """For a list, how many rows it took from the top, or 0 for all of them."""


def find_value(
    tables: Sequence[DataFrame], text: str, *, by_position: bool, ids_only: bool
) -> tuple[Place, list[str]] | None:
    """Returns the place of a value that stands in just one row, and the other rows' values in its column."""
    for position, table in enumerate(tables):
        for column in _label_columns(table):
            heading = str(table.columns[column])
            texts = _column_texts(table, column)
            if texts.count(text) != 1 or (ids_only and not (is_code_label(heading) or is_id_label(heading))):
                continue
            row = texts.index(text)
            if len(table) == 1 or _is_record(table, column):
                is_attribute = len(table) == 1 and column != _label_columns(table)[0]
                return Place(position, column, row, is_fixed=True, is_attribute=is_attribute), []
            extremes = tuple(
                (measure, is_highest)
                for measure in _measure_columns(table)
                for is_highest in (True, False)
                if _extreme_row(table, measure, is_highest) == row
            )
            if row == len(table) - 1 and not by_position:
                row = -1
            place = Place(position, column, row, by_position, _orders(table), extremes)
            return place, [other for other in texts if other != text]
    return None


def find_list(tables: Sequence[DataFrame], texts: Sequence[str]) -> Place | None:
    """Returns the place of values that are a whole column, or the first rows of a ranking."""
    for position, table in enumerate(tables):
        for column in _label_columns(table):
            held = _column_texts(table, column)
            if set(held) == set(texts):
                return Place(position, column, length=0)
            if set(held[: len(texts)]) == set(texts) and _orders(table):
                return Place(position, column, length=len(texts))
    return None


def find_figure(tables: Sequence[DataFrame], number: Decimal) -> Place | None:
    """Returns the place of a number that is, or is rounded from, just one value of a one-row result."""
    decimals = max(0, -int(number.as_tuple().exponent))
    places = [
        Place(position, column, row, is_fixed=True)
        for position, table in enumerate(tables)
        for column in range(table.shape[1])
        if len(table) == 1 or _is_record(table, column)
        for row, value in enumerate(table.iloc[:, column])
        if _is_number(value) and round(float(value), decimals) == float(number)
    ]
    return places[0] if len(places) == 1 else None


def values_at(place: Place, old: DataFrame, new: DataFrame) -> list[Any]:
    """Returns what now stands in a place: one value, or a list's values. It is empty if that is unclear."""
    if new.empty or list(old.columns) != list(new.columns):
        return []
    values = new.iloc[:, place.column].tolist()
    if place.length is not None:
        return list(dict.fromkeys(values[: place.length or None]))
    if len(old) == 1 and len(new) > 1:
        return []  # There is a tie, or more than one match.
    is_still_sorted = set(place.sorted_by) & set(_orders(new))
    if place.is_fixed or is_still_sorted:
        return [values[place.row]] if place.row < len(values) else []
    rows = {_extreme_row(new, measure, is_highest) for measure, is_highest in place.extremes}
    return [values[row] for row in rows if row is not None] if len(rows) == 1 else []


def text_values(table: DataFrame) -> list[str]:
    """Returns the texts in a table."""
    return [
        value for column in _label_columns(table) for value in table.iloc[:, column] if isinstance(value, str)
    ]


def as_text(value: object) -> str:
    """Writes a result's value as a cell would type it."""
    if isinstance(value, datetime) and not pd.isna(value) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def _column_texts(table: DataFrame, column: int) -> list[str]:
    return list(map(as_text, table.iloc[:, column]))


def _label_columns(table: DataFrame) -> list[int]:
    measures = _measure_columns(table)
    return [column for column in range(table.shape[1]) if column not in measures]


def _measure_columns(table: DataFrame) -> list[int]:
    return [
        column
        for column, (heading, dtype) in enumerate(table.dtypes.items())
        if dtype.kind in "iuf" and not (is_code_label(str(heading)) or is_id_label(str(heading)))
    ]


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_record(table: DataFrame, column: int) -> bool:
    """Whether a column holds the fields of one thing, as a dict does, and so mixes texts and numbers."""
    values = table.iloc[:, column]
    return values.dtype == object and len(set(map(_is_number, values.dropna()))) > 1


def _orders(table: DataFrame) -> tuple[tuple[int, bool], ...]:
    orders = []
    for column in _measure_columns(table):
        values = table.iloc[:, column]
        if values.is_monotonic_increasing != values.is_monotonic_decreasing:
            orders.append((column, bool(values.is_monotonic_increasing)))
    return tuple(orders)


def _extreme_row(table: DataFrame, column: int, is_highest: bool) -> int | None:
    """Returns the one row with a column's highest or lowest value, or None if there is a tie."""
    values = pd.to_numeric(table.iloc[:, column], errors="coerce")
    rows = values.index[values.eq(values.max() if is_highest else values.min()).fillna(False)]
    return int(rows[0]) if len(rows) == 1 else None
