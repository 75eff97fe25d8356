"""Excel 2003's XML workbooks, which business systems still hand out under the name .xls."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.grid import FileContents, MergedRange, grid_from_rows
from threadframe._readers.layout.assemble import tables_from_grid
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits
from threadframe._text import clip_line, format_count

NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
_SS = f"{{{NAMESPACE}}}"
_RESAVE = "Open it in a spreadsheet and save it as xlsx."


def read_spreadsheet_xml(text: str, overrides: Overrides, limits: Limits) -> FileContents:
    if "<!ENTITY" in text:
        raise DataError(f"it defines XML entities, which can unpack without limit. {_RESAVE}")
    contents = FileContents()
    try:
        for worksheet in ElementTree.fromstring(text.lstrip()).iterfind(f"{_SS}Worksheet"):
            name = _attribute(worksheet, "Name")
            if not overrides.for_sheet(name).skip:
                rows, merges, notices = _cells(worksheet, limits)
                grid = grid_from_rows(rows, limits)
                grid.merges = merges
                for sheet in tables_from_grid(name, grid, overrides.for_sheet(name)):
                    sheet.notices[:0] = notices
                    contents.sheets.append(sheet)
    except (ElementTree.ParseError, ValueError) as error:
        raise DataError(f"it is a damaged XML workbook ({clip_line(error, 80)}). {_RESAVE}") from None
    return contents


def _cells(worksheet: Element, limits: Limits) -> tuple[list[list[Any]], list[MergedRange], list[Notice]]:
    rows: list[list[Any]] = []
    merges = []
    width = hidden = uncalculated = 0
    for top, row in _placed(worksheet.findall(f"{_SS}Table/{_SS}Row"), "Span"):
        hidden += _attribute(row, "Hidden") == "1"
        for left, cell in _placed(row.findall(f"{_SS}Cell"), "MergeAcross"):
            down, across = (int(_attribute(cell, key) or 0) for key in ("MergeDown", "MergeAcross"))
            if down or across:
                merges.append(MergedRange(top, left, top + down, left + across))
            if (data := cell.find(f"{_SS}Data")) is None:
                uncalculated += bool(_attribute(cell, "Formula"))
                continue
            width = max(width, left + 1)
            check_shape(top + 1, width, limits)
            rows += ([] for _ in range(top + 1 - len(rows)))
            rows[top] += [""] * (left - len(rows[top])) + [_value(data)]
    remarks = (
        (
            "hidden",
            hidden,
            f"{format_count(hidden, 'row')} that the sheet hides or filters out were read too.",
        ),
        ("missing", uncalculated, f"{format_count(uncalculated, 'formula')} had no saved result. {_RESAVE}"),
    )
    return rows, merges, [Notice(kind, message) for kind, count, message in remarks if count]


def _placed(elements: list[Element], span: str) -> Iterator[tuple[int, Element]]:
    """Blank rows and cells are left out, and the next one gives its own place."""
    place = 0
    for element in elements:
        place = max(place, int(_attribute(element, "Index") or 0) - 1)
        yield place, element
        place += 1 + max(0, int(_attribute(element, span) or 0))


def _attribute(element: Element, name: str) -> str:
    return element.get(_SS + name) or element.get(name, "")


def _value(data: Element) -> str | float | bool:
    text, kind = "".join(data.itertext()).strip(), _attribute(data, "Type")
    if kind == "DateTime":
        # A time of day is stored with the day before the calendar starts.
        return text.removeprefix("1899-12-31T").removesuffix(".000").replace("T", " ")
    if kind == "Boolean" and text:
        return text == "1"
    try:
        return float(text) if kind == "Number" and not text.isdecimal() else text
    except ValueError:
        return text
