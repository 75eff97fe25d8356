"""Suggests questions to begin with, from the columns. The page puts them into words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from threadframe._language.column_labels import (
    is_amount_label,
    is_code_label,
    is_id_label,
    is_measure_label,
    is_period_label,
)

if TYPE_CHECKING:
    from threadframe._api.info import Table

_MAX_QUESTIONS = 4
_SAMPLED_ROWS = 2_000
_GROUP_COUNTS = range(2, 21)


def suggest_starter_questions(tables: Iterable[Table]) -> list[dict[str, str]]:
    """Returns a few questions, about each of the two largest tables in turn."""
    largest = sorted(tables, key=lambda table: -(table.rows or 0))[:2]
    rounds = zip_longest(*map(_questions_about, largest))
    questions = [question for question in chain.from_iterable(rounds) if question]
    return questions[:_MAX_QUESTIONS]


def _questions_about(table: Table) -> Iterator[dict[str, str]]:
    frame = table.frame.head(_SAMPLED_ROWS)
    columns = {
        str(label): column
        for label, column in frame.items()
        if not (is_id_label(str(label)) or is_code_label(str(label)))
    }
    numbers = []
    groups = []
    for name, column in columns.items():
        if column.dtype.kind in "iuf" and not is_period_label(name):
            numbers.append(name)
        elif column.dtype == "str" and name != table.file_column:
            distinct = column.nunique()
            if distinct in _GROUP_COUNTS and distinct <= len(frame) / 2:
                groups.append(name)
    numbers.sort(key=lambda name: (not is_amount_label(name), -columns[name].astype(float).abs().mean()))
    names = {"table": table.name, "number": next(iter(numbers), ""), "group": next(iter(groups), "")}
    adds_up = bool(numbers) and is_amount_label(numbers[0]) and not is_measure_label(numbers[0])
    if numbers and groups:
        yield names | {"kind": "total" if adds_up else "average"}
    if table.date_columns:
        yield names | {"kind": "trend" if adds_up else "monthly"}
    if numbers:
        yield names | {"kind": "top"}
    yield names | {"kind": "count" if groups else "size"}
