"""Excel and OpenDocument workbooks."""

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
from threadframe._notices.notice import Notice
from threadframe._readers.formats.xlsx import SheetDetails, inspect_zipped_workbook
from threadframe._readers.grid import FileContents, MergedRange, TextGrid, grid_from_rows
from threadframe._readers.layout.assemble import find_unit_remark, tables_from_grid
from threadframe._readers.layout.header import WORD_KIND, classify_cell
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits
from threadframe._text import clip_line, format_count, format_names

MAX_NOTE_ROWS = 200
SENTENCE_CHARS = 30
_NOTES_SHEET = re.compile(r"(?i)notes?|read ?me|cover|about|info|instructions|안내|표지|설명|메모|참고")
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_CALCULATE = "Open the workbook in a spreadsheet, have it calculate them, and save it."
_LOCKED = "it is password-protected. Save a copy without the password and load that."


def read_workbook(data: bytes, overrides: Overrides, limits: Limits) -> FileContents:
    grids: dict[str, tuple[TextGrid, list[Notice]]] = {}
    try:
        details = inspect_zipped_workbook(data, limits) if data.startswith(b"PK") else {}
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            for entry in book.sheets_metadata:
                if entry.typ == SheetTypeEnum.WorkSheet and not overrides.for_sheet(entry.name).skip:
                    extra = details.get(entry.name, SheetDetails())
                    grid = _grid(book.get_sheet_by_name(entry.name), extra, limits)
                    grids[entry.name] = grid, _remarks(extra, entry.visible != SheetVisibleEnum.Visible)
    except PasswordError:
        raise DataError(_LOCKED) from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        if _ENCRYPTED in data:
            raise DataError(_LOCKED) from None
        raise DataError(
            f"it is damaged or not a workbook ({clip_line(error, 80)}). Save it again as xlsx or CSV; "
            "if it is an archive, unpack it first."
        ) from None
    except BaseException as error:
        # A panic in calamine's Rust code arrives as a class that cannot be imported and is no Exception.
        if type(error).__name__ != "PanicException":
            raise
        raise DataError("it is a damaged workbook. Save it again as xlsx or CSV.") from None
    return _contents(grids, overrides)


def _grid(sheet: CalamineSheet, details: SheetDetails, limits: Limits) -> TextGrid:
    if sheet.end is None:
        return TextGrid([])
    check_shape(sheet.end[0] + 1, sheet.end[1] + 1, limits)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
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


def _remarks(details: SheetDetails, hidden: bool) -> list[Notice]:
    notices = [Notice("read", "This sheet is hidden in the workbook.")] if hidden else []
    if details.hidden_rows:
        message = (
            f"{format_count(details.hidden_rows, 'row')} that the sheet hides or filters out were read too."
        )
        notices.append(Notice("hidden", message))
    if details.unread_errors:
        message = (
            f"{format_count(details.unread_errors, 'cell')} held an error "
            "such as #DIV/0! in place of a value. "
            "Correct the formulas, or save the workbook as xlsx to see which columns have them."
        )
        notices.append(Notice("missing", message))
    if uncalculated := details.uncalculated + len(details.dummies):
        message = f"{format_count(uncalculated, 'formula')} had no saved result, which reads as missing."
        notices.append(Notice("missing", f"{message} {_CALCULATE}"))
    if len(details.zeros) > 1:
        message = (
            f"{len(details.zeros):,} formulas all gave 0, first in row {details.zeros[0][0] + 1:,}. "
            "They may never have been calculated."
        )
        notices.append(Notice("ambiguous", f"{message} {_CALCULATE}"))
    return notices


def _contents(grids: dict[str, tuple[TextGrid, list[Notice]]], overrides: Overrides) -> FileContents:
    used = {name: grid for name, (grid, _) in grids.items() if grid.filled_counts.any()}
    notes = {
        name: text
        for name, grid in used.items()
        if overrides.for_sheet(name).header_row is None and (text := _prose(name, grid))
    }
    if len(notes) == len(used):
        notes = {}
    contents = FileContents(prose="\n\n".join(f"# {name}\n\n{text}" for name, text in notes.items()))
    for name, grid in used.items():
        for sheet in tables_from_grid(name, grid, overrides.for_sheet(name)) if name not in notes else ():
            sheet.notices[:0] = grids[name][1]
            sheet.caption = sheet.caption or find_unit_remark(contents.prose)
            contents.sheets.append(sheet)
    if notes:
        contents.sheets[0].notices.append(
            Notice("read", f"Read as notes, not as a table: sheet {format_names(notes)}.")
        )
    return contents


def _prose(name: str, grid: TextGrid) -> str:
    """The text of a cover or notes sheet; "" for a sheet of data, even of one column."""
    rows = np.flatnonzero(grid.filled_counts)
    if len(rows) > MAX_NOTE_ROWS or grid.filled_counts.max() > 1:
        return ""
    lines = ["".join(row) for row in grid.rows(rows)]
    sentences = sum(len(line) > SENTENCE_CHARS or line.endswith(".") or ": " in line for line in lines)
    values = sum(classify_cell(line) != WORD_KIND for line in lines)
    named = _NOTES_SHEET.fullmatch(name.strip())
    is_prose = named or len(lines) == 1 or (not values and sentences * 2 >= len(lines) and len(lines) < 10)
    return "\n".join(lines) if is_prose else ""
