"""A look inside a zipped workbook, for what calamine hides or cannot survive.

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
_VALUED = re.compile(_CELL + rb'[^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_ERROR = re.compile(_CELL + rb'([^>]*\bt="e"[^>]*)>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>([^<]*)')
_UNCALCULATED = re.compile(rb"(?:</f>|<f\b[^>]*/>)(?:<v ?/>|<v></v>)?</c>")
_RESULT = re.compile(rb'<c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)<v>([^<]+)')
_REFERENCE = re.compile(rb'\br="([A-Z]{1,3})(\d+)"')
_HIDDEN_ROW = re.compile(rb'<row [^>]*hidden="(?:1|true)"')
_ODS_ELEMENT = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^>]*)>")
_ODS_REPEATS = re.compile(rb'number-(?:rows|columns)-repeated="(\d{1,18})"')
_ODS_NAME = re.compile(rb'table:name="([^"]*)"')
Place = tuple[int, int]


@dataclass
class SheetDetails:
    errors: dict[Place, str] = field(default_factory=dict)
    padded: dict[Place, int] = field(default_factory=dict)
    """Cells that are shown with leading zeros, and their number of digits."""
    uncalculated: int = 0
    zeros: list[Place] = field(default_factory=list)
    """Formulas whose saved result is 0, in columns where no formula has another."""
    has_results: bool = False
    """Whether any formula has a result other than 0."""
    dummies: list[Place] = field(default_factory=list)
    """The zeros that a program wrote in place of results."""
    hidden_rows: int = 0
    unread_errors: int = 0
    """Error cells that are only counted, as in ods."""


def inspect_zipped_workbook(data: bytes, limits: Limits) -> dict[str, SheetDetails]:
    """Enforces the limits on any zipped workbook; the details are by sheet name, for xlsx and ods."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(entry.file_size for entry in archive.infolist()), limits)
        sheets = _sheet_names(archive)
        padding = _padding_styles(archive)
        details = {}
        for name in archive.namelist():
            if name in sheets:
                details[sheets[name]] = _inspect_sheet(_chunks(archive, name), padding, limits)
                _judge_zeros(details[sheets[name]], archive)
            elif name == "content.xml":
                details = _inspect_ods(_chunks(archive, name), limits)
            else:
                # Reading to the end proves the declared size, since zipfile stops there and checks the sum.
                with archive.open(name) as stream:
                    while stream.read(CHUNK_BYTES):
                        pass
        return details


def _judge_zeros(sheet: SheetDetails, archive: zipfile.ZipFile) -> None:
    """A program that cannot calculate saves 0, and most such ask the spreadsheet to calculate on opening."""
    if not sheet.zeros:
        return
    settings = _elements(_part(archive, "xl/workbook.xml"), "calcPr")
    asks = any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings)
    if asks and not sheet.has_results:
        sheet.dummies, sheet.zeros = sheet.zeros, []
    elif not asks and (sheet.has_results or "xl/calcChain.xml" in archive.namelist()):
        sheet.zeros = []


def _part(archive: zipfile.ZipFile, name: str) -> str:
    return archive.read(name).decode("utf-8", "replace") if name in archive.namelist() else ""


def _elements(xml: str, tag: str) -> list[dict[str, str]]:
    """The attributes of each such element, without their prefixes."""
    return [
        {key: unescape(value) for key, value in re.findall(r'(\w+)="([^"]*)"', attributes)}
        for attributes in re.findall(rf'<(?:\w+:)?{tag}\b((?:[^>"]|"[^"]*")*+)>', xml)
    ]


def _sheet_names(archive: zipfile.ZipFile) -> dict[str, str]:
    relations = _elements(_part(archive, "xl/_rels/workbook.xml.rels"), "Relationship")
    paths = {
        each.get("Id"): "xl/" + each.get("Target", "").lstrip("/").removeprefix("xl/") for each in relations
    }
    sheets = _elements(_part(archive, "xl/workbook.xml"), "sheet")
    return {paths.get(sheet.get("id"), ""): sheet.get("name", "") for sheet in sheets}


def _padding_styles(archive: zipfile.ZipFile) -> dict[int, int]:
    xml = _part(archive, "xl/styles.xml")
    digits = {
        each.get("numFmtId"): len(code)
        for each in _elements(xml, "numFmt")
        if re.fullmatch("00+", code := each.get("formatCode", ""))
    }
    styles = _elements(xml.partition("cellXfs")[2].partition("cellXfs")[0], "xf")
    return {
        i: digits[style.get("numFmtId")] for i, style in enumerate(styles) if style.get("numFmtId") in digits
    }


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """The sheet's XML, cut between rows."""
    rest = b""
    with archive.open(name) as stream:
        while block := stream.read(CHUNK_BYTES):
            whole, mark, tail = block.rpartition(b"row>")
            if mark or len(rest) > CHUNK_BYTES:
                yield rest + whole + mark
                rest = b""
            rest += tail
    yield rest


def _place(letters: bytes, row: bytes) -> Place:
    column = 0
    for letter in letters:
        column = column * 26 + letter - ord("A") + 1
    return int(row) - 1, column - 1


def _inspect_ods(chunks: Iterator[bytes], limits: Limits) -> dict[str, SheetDetails]:
    """OpenDocument writes a run of equal rows or cells as one element with a count."""
    row = rows = column = width = 0
    details: dict[str, SheetDetails] = {}
    sheet = SheetDetails()
    for chunk in chunks:
        for tag, attributes in _ODS_ELEMENT.findall(chunk):
            repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if tag == b"table":
                row = rows = width = 0
                named = _ODS_NAME.search(attributes)
                sheet = details[unescape(named[1].decode("utf-8", "replace")) if named else ""] = (
                    SheetDetails()
                )
            elif tag == b"table-row":
                row, rows, column = row + rows, repeats, 0
            else:
                column += repeats
                if b"value" in attributes:
                    width = max(width, column)
                    check_shape(row + rows, width, limits, CALAMINE_CELL_COST)
                if b'value-type="error"' in attributes:
                    sheet.unread_errors += rows * repeats
    return details


def _inspect_sheet(chunks: Iterator[bytes], padding: dict[int, int], limits: Limits) -> SheetDetails:
    details = SheetDetails()
    styled = re.compile(_CELL + rb'([^>]*\bs="(%b)"[^>]*)>' % "|".join(map(str, padding)).encode())
    height = width = 0
    zeros: list[tuple[bytes, bytes]] = []
    calculated: set[bytes] = set()
    for chunk in chunks:
        if cells := _VALUED.findall(chunk):
            letters, rows = map(set, zip(*cells, strict=True))
            height = max(height, *map(int, rows))
            width = max(width, *(_place(each, b"1")[1] + 1 for each in letters))
            check_shape(height, width, limits, CALAMINE_CELL_COST)
        for attributes, error in _ERROR.findall(chunk) if b't="e"' in chunk else ():
            if found := _REFERENCE.search(attributes):
                details.errors[_place(*found.groups())] = error.decode("utf-8", "replace")
        for attributes, style in styled.findall(chunk) if padding else ():
            if found := _REFERENCE.search(attributes):
                details.padded[_place(*found.groups())] = padding[int(style)]
        for formula in _UNCALCULATED.finditer(chunk) if b"<f" in chunk else ():
            # A formula whose result is "" is stored as an empty value of type str.
            details.uncalculated += (
                b't="str"' not in chunk[chunk.rfind(b"<c ", 0, formula.start()) : formula.start()]
            )
        results = _RESULT.findall(chunk) if b"<f" in chunk else []
        calculated |= {column for column, _, value in results if value not in (b"0", b"0.0")}
        zeros += [(column, row) for column, row, _ in results if column not in calculated]
        details.hidden_rows += len(_HIDDEN_ROW.findall(chunk))
    details.zeros = [_place(column, row) for column, row in zeros if column not in calculated]
    details.has_results = bool(calculated)
    return details
