"""Types all the columns of a table, and gathers their notices and hints on it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from threadframe._language.column_labels import is_code_label
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable
from threadframe._readers.progress import (
    LONG_COLUMN_ROWS,
    ProgressCallback,
    ignore_progress,
    map_with_progress,
)
from threadframe._readers.settings_file import Overrides
from threadframe._readers.text_arrays import RowIndices
from threadframe._readers.values.cells import TypedColumn
from threadframe._readers.values.columns import read_column
from threadframe._readers.values.conventions import RawTable

MAX_NOTICES_PER_KIND = 5


def stored_types(cells: Iterable[Any]) -> set[type]:
    """Returns the Python types of a column's values, leaving out its gaps."""
    return set(map(type, cells)) - {type(None)}


def keep_text_codes(overrides: Overrides, labels: Sequence[str], types: Sequence[set[type]]) -> Overrides:
    """Returns settings under which codes that were stored as text stay text. `types` is by column.

    It applies only if some column was stored as numbers, which shows that the writer tells the two apart.
    """
    if not any(column_types & {int, float} for column_types in types):
        return overrides
    codes = {
        label: "text"
        for label, column_types in zip(labels, types, strict=True)
        if column_types == {str} and is_code_label(label)
    }
    return replace(overrides, types={**codes, **overrides.types})


def type_columns(
    sheet: ParsedTable,
    table: RawTable,
    rows: RowIndices,
    fractional: set[int],
    advance: ProgressCallback = ignore_progress,
) -> None:
    """Gives `sheet` its frame. `fractional` has the positions of the columns that stored real fractions."""

    def read(position: int) -> TypedColumn:
        return read_column(
            table.labels[position], table.columns[position], rows, table, position in fractional
        )

    typed = map_with_progress(read, range(len(table.labels)), advance, threads=len(rows) >= LONG_COLUMN_ROWS)
    columns = dict(zip(table.labels, typed, strict=True))
    values = {label: column.values for label, column in columns.items()}
    sheet.frame = pd.DataFrame(values, index=pd.RangeIndex(len(rows)))
    report_column_types(sheet, columns)


def report_column_types(sheet: ParsedTable, columns: Mapping[str, TypedColumn]) -> None:
    """Adds the notices and hints of typed columns to `sheet`, which has its frame already."""
    labels_by_conversion: dict[Notice, list[str]] = {}
    for label, column in columns.items():
        if column.conversion:
            labels_by_conversion.setdefault(column.conversion, []).append(label)
        if hints := [hint for hint in (sheet.descriptions.get(label), *column.hints) if hint]:
            sheet.descriptions[label] = "; ".join(dict.fromkeys(hints))
    for conversion, labels in labels_by_conversion.items():
        sheet.notices.append(reading.CONVERTED_COLUMNS(conversion=conversion, columns=tuple(labels)))
    sheet.notices += _condense(notice for column in columns.values() for notice in column.notices)
    if not len(sheet.frame):
        sheet.notices.append(reading.NO_ROWS())


def _condense(notices: Iterable[Notice]) -> list[Notice]:
    """Keeps a few notices of each kind in full, and adds one that names the columns of the rest."""
    by_kind: dict[str, list[Notice]] = {}
    for notice in notices:
        by_kind.setdefault(notice.kind, []).append(notice)
    condensed = []
    for kind, group in by_kind.items():
        condensed += group[:MAX_NOTICES_PER_KIND]
        if labels := tuple(dict.fromkeys(notice.column for notice in group[MAX_NOTICES_PER_KIND:])):
            condensed.append(reading.SIMILAR_COLUMNS(kind=kind, columns=labels))
    return condensed
