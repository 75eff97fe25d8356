"""Looks inside a zipped workbook for what calamine hides or cannot survive.

Calamine gives error cells and uncalculated formulas as blanks, drops the zeros of a 00000 format,
and allocates a sheet's whole rectangle, so one stray cell at XFD1048576 would end the process.
"""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import unescape

from threadframe._readers.size_limits import check_shape, check_size
from threadframe._settings import Limits

CHUNK_BYTES = 4 * 1024 * 1024
CALAMINE_CELL_COST = 10
"""Calamine's cells take this many times the memory of ours."""
_CELL = rb"<(?:\w+:)?c\s"
_FILLED_CELL = re.compile(_CELL + rb'[^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_ERROR_CELL = re.compile(_CELL + rb'([^>]*\bt="e"[^>]*)>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>([^<]*)')
_UNCALCULATED = re.compile(rb"(?:</f>|<f\b[^>]*/>)(?:<v ?/>|<v></v>)?</c>")
_FORMULA_RESULT = re.compile(
    rb'<c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)<v>([^<]+)'
)
_REFERENCE = re.compile(rb'\br="([A-Z]{1,3})(\d+)"')
_HIDDEN_ROW = re.compile(rb'<row [^>]*hidden="(?:1|true)"')
_ODS_ELEMENT = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^>]*)>")
_ODS_REPEATS = re.compile(rb'number-(?:rows|columns)-repeated="(\d{1,18})"')
_ODS_NAME = re.compile(rb'table:name="([^"]*)"')
CellPosition = tuple[int, int]
"""A cell's row and column, counted from 0."""


@dataclass
class SheetDetails:
    """What a sheet's XML shows that calamine does not."""

    errors: dict[CellPosition, str] = field(default_factory=dict)
    padded: dict[CellPosition, int] = field(default_factory=dict)
    """Cells that are shown with leading zeros, and their number of digits."""
    uncalculated: int = 0
    zeros: list[CellPosition] = field(default_factory=list)
    """Formulas whose saved result is 0, in columns where no formula has another."""
    has_results: bool = False
    """Whether any formula has a result other than 0."""
    dummies: list[CellPosition] = field(default_factory=list)
    """The zeros that a program wrote in place of results."""
    hidden_rows: int = 0
    unread_errors: int = 0
    """Error cells that are only counted, as in ods."""


def inspect_zipped_workbook(data: bytes, limits: Limits) -> dict[str, SheetDetails]:
    """Enforces the limits on any zipped workbook, and returns the details by sheet for xlsx and ods."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(entry.file_size for entry in archive.infolist()), limits)
        sheets = _sheet_names(archive)
        padding = _padding_styles(archive)
        details = {}
        for name in archive.namelist():
            if name in sheets:
                details[sheets[name]] = _inspect_sheet(_read_chunks(archive, name), padding, limits)
                _classify_zero_formulas(details[sheets[name]], archive)
            elif name == "content.xml":
                details = _inspect_ods(_read_chunks(archive, name), limits)
            else:
                # Reading to the end proves the declared size, since zipfile stops there and checks the sum.
                with archive.open(name) as stream:
                    while stream.read(CHUNK_BYTES):
                        pass
        return details


def _classify_zero_formulas(sheet: SheetDetails, archive: zipfile.ZipFile) -> None:
    """Decides whether the formulas that gave 0 are true results, dummies, or uncertain.

    A program that cannot calculate saves 0, and most such ask the spreadsheet to calculate on opening.
    """
    if not sheet.zeros:
        return
    settings = _find_elements(_read_part(archive, "xl/workbook.xml"), "calcPr")
    asks_to_calculate = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in settings)
    if asks_to_calculate and not sheet.has_results:
        sheet.dummies, sheet.zeros = sheet.zeros, []
    elif not asks_to_calculate and (sheet.has_results or "xl/calcChain.xml" in archive.namelist()):
        sheet.zeros = []


def _read_part(archive: zipfile.ZipFile, name: str) -> str:
    return archive.read(name).decode("utf-8", "replace") if name in archive.namelist() else ""


def _find_elements(xml: str, tag: str) -> list[dict[str, str]]:
    """Returns the attributes of each element with this tag, without their prefixes."""
    return [
        {key: unescape(value) for key, value in re.findall(r'(\w+)="([^"]*)"', attributes)}
        for attributes in re.findall(rf'<(?:\w+:)?{tag}\b((?:[^>"]|"[^"]*")*+)>', xml)
    ]


def _sheet_names(archive: zipfile.ZipFile) -> dict[str, str]:
    relations = _find_elements(_read_part(archive, "xl/_rels/workbook.xml.rels"), "Relationship")
    paths = {
        relation.get("Id"): "xl/" + relation.get("Target", "").lstrip("/").removeprefix("xl/")
        for relation in relations
    }
    sheets = _find_elements(_read_part(archive, "xl/workbook.xml"), "sheet")
    return {paths.get(sheet.get("id"), ""): sheet.get("name", "") for sheet in sheets}


def _padding_styles(archive: zipfile.ZipFile) -> dict[int, int]:
    """Returns the number of digits for each cell style that pads numbers with zeros, by its index."""
    xml = _read_part(archive, "xl/styles.xml")
    digits = {}
    for number_format in _find_elements(xml, "numFmt"):
        code = number_format.get("formatCode", "")
        if re.fullmatch("00+", code):
            digits[number_format.get("numFmtId")] = len(code)
    cell_styles = _find_elements(xml.partition("cellXfs")[2].partition("cellXfs")[0], "xf")
    format_ids = [style.get("numFmtId") for style in cell_styles]
    return {index: digits[format_id] for index, format_id in enumerate(format_ids) if format_id in digits}


def _read_chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Yields a sheet's XML in chunks that are cut between rows."""
    rest = b""
    with archive.open(name) as stream:
        while block := stream.read(CHUNK_BYTES):
            whole, mark, tail = block.rpartition(b"row>")
            if mark or len(rest) > CHUNK_BYTES:
                yield rest + whole + mark
                rest = b""
            rest += tail
    yield rest


def _cell_position(letters: bytes, row: bytes) -> CellPosition:
    column = 0
    for letter in letters:
        column = column * 26 + letter - ord("A") + 1
    return int(row) - 1, column - 1


def _inspect_ods(chunks: Iterator[bytes], limits: Limits) -> dict[str, SheetDetails]:
    """Checks each sheet's size and counts its error cells.

    OpenDocument writes a run of equal rows or cells as one element with a count.
    """
    row = row_repeats = column = width = 0
    details: dict[str, SheetDetails] = {}
    sheet = SheetDetails()
    for chunk in chunks:
        for tag, attributes in _ODS_ELEMENT.findall(chunk):
            repeated = _ODS_REPEATS.search(attributes)
            repeats = int(repeated[1]) if repeated else 1
            if tag == b"table":
                row = row_repeats = width = 0
                named = _ODS_NAME.search(attributes)
                name = unescape(named[1].decode("utf-8", "replace")) if named else ""
                sheet = SheetDetails()
                details[name] = sheet
            elif tag == b"table-row":
                row += row_repeats
                row_repeats = repeats
                column = 0
            else:
                column += repeats
                if b"value" in attributes:
                    width = max(width, column)
                    check_shape(row + row_repeats, width, limits, CALAMINE_CELL_COST)
                if b'value-type="error"' in attributes:
                    sheet.unread_errors += row_repeats * repeats
    return details


def _inspect_sheet(chunks: Iterator[bytes], padding: dict[int, int], limits: Limits) -> SheetDetails:
    details = SheetDetails()
    padded_cell = re.compile(_CELL + rb'([^>]*\bs="(%b)"[^>]*)>' % "|".join(map(str, padding)).encode())
    height = width = 0
    zeros: list[tuple[bytes, bytes]] = []
    calculated_columns: set[bytes] = set()
    for chunk in chunks:
        if cells := _FILLED_CELL.findall(chunk):
            columns, rows = map(set, zip(*cells, strict=True))
            height = max(height, *map(int, rows))
            width = max(width, *(_cell_position(column, b"1")[1] + 1 for column in columns))
            check_shape(height, width, limits, CALAMINE_CELL_COST)
        if b't="e"' in chunk:
            for position, error in _find_cells(_ERROR_CELL, chunk):
                details.errors[position] = error.decode("utf-8", "replace")
        if padding:
            for position, style in _find_cells(padded_cell, chunk):
                details.padded[position] = padding[int(style)]
        if b"<f" in chunk:
            details.uncalculated += _count_uncalculated(chunk)
            results = _FORMULA_RESULT.findall(chunk)
            calculated_columns |= {column for column, _, value in results if value not in (b"0", b"0.0")}
            zeros += [(column, row) for column, row, _ in results if column not in calculated_columns]
        details.hidden_rows += len(_HIDDEN_ROW.findall(chunk))
    details.zeros = [_cell_position(column, row) for column, row in zeros if column not in calculated_columns]
    details.has_results = bool(calculated_columns)
    return details


def _find_cells(pattern: re.Pattern[bytes], chunk: bytes) -> Iterator[tuple[CellPosition, bytes]]:
    """Yields each match's position and value. The pattern captures a cell's attributes, then the value."""
    for attributes, value in pattern.findall(chunk):
        if reference := _REFERENCE.search(attributes):
            yield _cell_position(*reference.groups()), value


def _count_uncalculated(chunk: bytes) -> int:
    count = 0
    for formula in _UNCALCULATED.finditer(chunk):
        cell_start = chunk.rfind(b"<c ", 0, formula.start())
        # A formula whose result is "" is stored as an empty value of type str.
        if b't="str"' not in chunk[cell_start : formula.start()]:
            count += 1
    return count
