"""Questions to begin with, made from the columns. The page puts them into words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING

from threadframe._language.labels import names_amount, names_code, names_id, names_measure, names_period

if TYPE_CHECKING:
    from threadframe._analyst.views import Table

_MOST = 4
_ROWS_SEEN = 2_000
_GROUPS = range(2, 21)


def starters(tables: Iterable[Table]) -> list[dict[str, str]]:
    """The largest tables take turns."""
    largest = sorted(tables, key=lambda table: -(table.rows or 0))[:2]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*map(_of, largest)))), _MOST))


def _of(table: Table) -> Iterator[dict[str, str]]:
    frame = table.frame.head(_ROWS_SEEN)
    plain = {str(n): c for n, c in frame.items() if not (names_id(str(n)) or names_code(str(n)))}
    numbers = [n for n, column in plain.items() if column.dtype.kind in "iuf" and not names_period(n)]
    numbers.sort(key=lambda name: (not names_amount(name), -plain[name].astype(float).abs().mean()))
    groups = [
        name
        for name, column in plain.items()
        if column.dtype == "str" and name != table.file_column
        if column.nunique() in _GROUPS and column.nunique() <= len(frame) / 2
    ]
    names = {"table": table.name, "number": next(iter(numbers), ""), "group": next(iter(groups), "")}
    adds_up = bool(numbers) and names_amount(numbers[0]) and not names_measure(numbers[0])
    if numbers and groups:
        yield names | {"kind": "total" if adds_up else "average"}
    if table.dates:
        yield names | {"kind": "trend" if adds_up else "monthly"}
    if numbers:
        yield names | {"kind": "top"}
    yield names | {"kind": "count" if groups else "size"}
