"""Reads the first rows of a file as they are written, before its header and its types are known."""

from __future__ import annotations

import re

from threadframe._readers.files import FileFormat, RawFile, detect_file_format, read_file, split_file_name
from threadframe._readers.formats.workbooks import read_grids
from threadframe._readers.grid import FIRST_ROWS
from threadframe._readers.settings_file import Overrides
from threadframe._settings import Limits

Rows = list[list[str]]


def read_first_rows(file: RawFile, overrides: Overrides, limits: Limits) -> dict[str, Rows]:
    """Returns the first rows of each sheet. A format that names its columns gives only those names."""
    file_format = detect_file_format(file.data, split_file_name(file.path)[1], was_compressed=False)
    if file_format is FileFormat.WORKBOOK:
        grids, _ = read_grids(file.data, Overrides(), limits, FIRST_ROWS)
        return {name: grid.first_rows() for name, grid in grids.items() if grid.filled_counts.any()}
    plain = Overrides(encoding=overrides.encoding, separator=overrides.separator, totals="keep")
    found: dict[str, Rows] = {}
    for table in read_file(file, plain, limits).sheets:
        found.setdefault(sheet_of(table.name), table.first_rows or [list(map(str, table.frame.columns))])
    return found


def sheet_of(table_name: str) -> str:
    """Returns the name of the sheet that a parsed table is on, which may hold several."""
    return re.sub(r"(^| )part \d+$", "", table_name)
