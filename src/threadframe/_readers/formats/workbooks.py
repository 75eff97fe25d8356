"""Reads Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.formats.xlsx import SheetDetails, inspect_zipped_workbook
from threadframe._readers.grid import FileContents, MergedRange, TextGrid, grid_from_rows
from threadframe._readers.layout.assemble import tables_from_grid
from threadframe._readers.layout.header import WORD_KIND, classify_cell
from threadframe._readers.layout.trimming import find_unit_remark
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits

MAX_NOTE_ROWS = 200
SENTENCE_CHARS = 30
_NOTES_SHEET = re.compile(r"(?i)notes?|read ?me|cover|about|info|instructions|안내|표지|설명|메모|참고")
_ENCRYPTED_MARKER = "EncryptedPackage".encode("utf-16-le")


def read_workbook(data: bytes, overrides: Overrides, limits: Limits) -> FileContents:
    """Reads the tables and notes on each worksheet that the settings do not skip."""
    grids, notices = read_grids(data, overrides, limits)
    return _read_sheets(grids, notices, overrides)


def read_grids(
    data: bytes, overrides: Overrides, limits: Limits, max_rows: int | None = None
) -> tuple[dict[str, TextGrid], dict[str, list[Notice]]]:
    """Returns the cells of each worksheet, or its first `max_rows`, and the notices about each."""
    grids: dict[str, TextGrid] = {}
    notices: dict[str, list[Notice]] = {}
    try:
        details_by_sheet = inspect_zipped_workbook(data, limits) if data.startswith(b"PK") else {}
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            for entry in book.sheets_metadata:
                if entry.typ == SheetTypeEnum.WorkSheet and not overrides.for_sheet(entry.name).skip:
                    details = details_by_sheet.get(entry.name, SheetDetails())
                    is_hidden = entry.visible != SheetVisibleEnum.Visible
                    sheet = book.get_sheet_by_name(entry.name)
                    grids[entry.name] = _read_grid(sheet, details, limits, max_rows)
                    notices[entry.name] = _sheet_notices(details, is_hidden)
    except PasswordError:
        raise DataError(reading.LOCKED_WORKBOOK()) from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        if _ENCRYPTED_MARKER in data:
            raise DataError(reading.LOCKED_WORKBOOK()) from None
        raise DataError(reading.NOT_A_WORKBOOK(cause=str(error))) from None
    except BaseException as error:
        # A panic in calamine's Rust code arrives as a class that cannot be imported and is no Exception.
        if type(error).__name__ != "PanicException":
            raise
        raise DataError(reading.DAMAGED_WORKBOOK()) from None
    return grids, notices


def _read_grid(sheet: CalamineSheet, details: SheetDetails, limits: Limits, max_rows: int | None) -> TextGrid:
    if sheet.end is None:
        return TextGrid([])
    check_shape(sheet.end[0] + 1, sheet.end[1] + 1, limits)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=max_rows)
    for (row, column), text in (details.errors | dict.fromkeys(details.dummies, "")).items():
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = text
    for (row, column), digits in details.padded.items():
        value = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
        if isinstance(value, int | float) and value >= 0 and value % 1 == 0:
            rows[row][column] = f"{int(value):0{digits}}"
    grid = grid_from_rows(rows, limits)
    grid.merges = [MergedRange(*start, *end) for start, end in sheet.merged_cell_ranges or ()]
    return grid


def _sheet_notices(details: SheetDetails, is_hidden: bool) -> list[Notice]:
    notices = []
    if is_hidden:
        notices.append(reading.HIDDEN_SHEET())
    if details.hidden_rows:
        notices.append(reading.HIDDEN_ROWS(count=details.hidden_rows))
    if details.unread_errors:
        notices.append(reading.ERROR_CELLS(count=details.unread_errors))
    if uncalculated := details.uncalculated + len(details.dummies):
        notices.append(reading.UNCALCULATED_FORMULAS(count=uncalculated))
    if len(details.zeros) > 1:
        first_row, _ = details.zeros[0]
        notices.append(reading.ZERO_FORMULAS(count=len(details.zeros), rows=[first_row + 1]))
    return notices


def _read_sheets(
    grids: dict[str, TextGrid], notices: dict[str, list[Notice]], overrides: Overrides
) -> FileContents:
    """Reads each sheet as tables or as notes. If all look like notes, all are read as tables."""
    used = {name: grid for name, grid in grids.items() if grid.filled_counts.any()}
    notes = {}
    for name, grid in used.items():
        if overrides.for_sheet(name).header_row is None and (text := _notes_text(name, grid)):
            notes[name] = text
    if len(notes) == len(used):
        notes = {}
    contents = FileContents(prose="\n\n".join(f"# {name}\n\n{text}" for name, text in notes.items()))
    for name, grid in used.items():
        if name in notes:
            continue
        for sheet in tables_from_grid(name, grid, overrides.for_sheet(name)):
            sheet.notices[:0] = notices[name]
            sheet.caption = sheet.caption or find_unit_remark(contents.prose)
            contents.sheets.append(sheet)
    if notes:
        contents.sheets[0].notices.append(reading.NOTES_SHEETS(sheets=tuple(notes)))
    return contents


def _notes_text(name: str, grid: TextGrid) -> str:
    """Returns the text of a cover or notes sheet, or "" for a sheet of data, even of one column."""
    rows = np.flatnonzero(grid.filled_counts)
    if len(rows) > MAX_NOTE_ROWS or grid.filled_counts.max() > 1:
        return ""
    lines = ["".join(row) for row in grid.rows(rows)]
    sentences = sum(len(line) > SENTENCE_CHARS or line.endswith(".") or ": " in line for line in lines)
    has_only_words = all(classify_cell(line) == WORD_KIND for line in lines)
    is_prose = has_only_words and sentences * 2 >= len(lines) and len(lines) < 10
    if _NOTES_SHEET.fullmatch(name.strip()) or len(lines) == 1 or is_prose:
        return "\n".join(lines)
    return ""
