"""Reads Excel 2003's XML workbooks, which business systems still hand out under the name .xls."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.grid import FileContents, MergedRange, grid_from_rows
from threadframe._readers.layout.assemble import tables_from_grid
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits

NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
_SS = f"{{{NAMESPACE}}}"


def read_spreadsheet_xml(text: str, overrides: Overrides, limits: Limits) -> FileContents:
    """Reads the tables on each sheet that the settings do not skip."""
    if "<!ENTITY" in text:
        raise DataError(reading.XML_ENTITIES())
    contents = FileContents()
    try:
        for worksheet in ElementTree.fromstring(text.lstrip()).iterfind(f"{_SS}Worksheet"):
            name = _attribute(worksheet, "Name")
            if not overrides.for_sheet(name).skip:
                rows, merges, notices = _read_cells(worksheet, limits)
                grid = grid_from_rows(rows, limits)
                grid.merges = merges
                for sheet in tables_from_grid(name, grid, overrides.for_sheet(name)):
                    sheet.notices[:0] = notices
                    contents.sheets.append(sheet)
    except (ElementTree.ParseError, ValueError) as error:
        raise DataError(reading.DAMAGED_XML_WORKBOOK(cause=str(error))) from None
    return contents


def _read_cells(
    worksheet: Element, limits: Limits
) -> tuple[list[list[Any]], list[MergedRange], list[Notice]]:
    rows: list[list[Any]] = []
    merges = []
    width = 0
    hidden_rows = 0
    uncalculated = 0
    for top, row in _with_positions(worksheet.findall(f"{_SS}Table/{_SS}Row"), "Span"):
        if _attribute(row, "Hidden") == "1":
            hidden_rows += 1
        for left, cell in _with_positions(row.findall(f"{_SS}Cell"), "MergeAcross"):
            down = int(_attribute(cell, "MergeDown") or 0)
            across = int(_attribute(cell, "MergeAcross") or 0)
            if down or across:
                merges.append(MergedRange(top, left, top + down, left + across))
            data = cell.find(f"{_SS}Data")
            if data is None:
                if _attribute(cell, "Formula"):
                    uncalculated += 1
                continue
            width = max(width, left + 1)
            check_shape(top + 1, width, limits)
            while len(rows) <= top:
                rows.append([])
            rows[top] += [""] * (left - len(rows[top]))
            rows[top].append(_cell_value(data))
    notices = []
    if hidden_rows:
        notices.append(reading.HIDDEN_ROWS(count=hidden_rows))
    if uncalculated:
        notices.append(reading.UNCALCULATED_XML_FORMULAS(count=uncalculated))
    return rows, merges, notices


def _with_positions(elements: list[Element], span_attribute: str) -> Iterator[tuple[int, Element]]:
    """Numbers rows or cells from 0. The file leaves blank ones out, and the next one states its index."""
    position = 0
    for element in elements:
        position = max(position, int(_attribute(element, "Index") or 0) - 1)
        yield position, element
        position += 1 + max(0, int(_attribute(element, span_attribute) or 0))


def _attribute(element: Element, name: str) -> str:
    return element.get(_SS + name) or element.get(name, "")


def _cell_value(data: Element) -> str | float | bool:
    text = "".join(data.itertext()).strip()
    kind = _attribute(data, "Type")
    if kind == "DateTime":
        # A time of day is stored with the day before the calendar starts.
        return text.removeprefix("1899-12-31T").removesuffix(".000").replace("T", " ")
    if kind == "Boolean" and text:
        return text == "1"
    try:
        return float(text) if kind == "Number" and not text.isdecimal() else text
    except ValueError:
        return text
