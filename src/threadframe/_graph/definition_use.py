"""Works out which definitions a cell read."""

from __future__ import annotations

from collections.abc import Iterable

from threadframe._sandbox.cell_records import CellResult
from threadframe._sources.dataset import Dataset
from threadframe._sources.tables import AppliedDefinition
from threadframe._text import mentions


def definitions_read(
    code: str, cell: CellResult, tables: Iterable[str], dataset: Dataset
) -> list[AppliedDefinition]:
    """Returns the definitions of these tables that the cell names or shows, and any that made one of them.

    A file that it writes may hold any column.
    """
    queries = cell.queried.texts if cell.queried else ()
    text = " ".join([code, cell.output, cell.result.summary if cell.result else "", *queries])
    applied = (one for name in tables if name in dataset.tables for one in dataset.tables[name].definitions)
    writes_rows = any(file.kind in (".csv", ".xlsx") for file in cell.files)
    return [
        one
        for one in applied
        if writes_rows or not one.definition.table or mentions(text, one.definition.name)
    ]
