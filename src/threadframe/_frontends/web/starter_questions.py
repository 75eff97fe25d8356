"""Questions to begin with, made from the columns. The page puts them into words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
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

_MOST = 4
_ROWS_SEEN = 2_000
_GROUPS = range(2, 21)


def suggest_starter_questions(tables: Iterable[Table]) -> list[dict[str, str]]:
    """The largest tables take turns."""
    largest = sorted(tables, key=lambda table: -(table.rows or 0))[:2]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*map(_of, largest)))), _MOST))


def _of(table: Table) -> Iterator[dict[str, str]]:
    frame = table.frame.head(_ROWS_SEEN)
    plain = {str(n): c for n, c in frame.items() if not (is_id_label(str(n)) or is_code_label(str(n)))}
    numbers = [n for n, column in plain.items() if column.dtype.kind in "iuf" and not is_period_label(n)]
    numbers.sort(key=lambda name: (not is_amount_label(name), -plain[name].astype(float).abs().mean()))
    groups = [
        name
        for name, column in plain.items()
        if column.dtype == "str" and name != table.file_column
        if column.nunique() in _GROUPS and column.nunique() <= len(frame) / 2
    ]
    names = {"table": table.name, "number": next(iter(numbers), ""), "group": next(iter(groups), "")}
    adds_up = bool(numbers) and is_amount_label(numbers[0]) and not is_measure_label(numbers[0])
    if numbers and groups:
        yield names | {"kind": "total" if adds_up else "average"}
    if table.date_columns:
        yield names | {"kind": "trend" if adds_up else "monthly"}
    if numbers:
        yield names | {"kind": "top"}
    yield names | {"kind": "count" if groups else "size"}
