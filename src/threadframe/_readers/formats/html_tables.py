"""Reads HTML tables, which many banks and portals hand out under the name .xls."""

from __future__ import annotations

import codecs
import email
from contextlib import suppress
from html.parser import HTMLParser

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._readers.encoding import decode_text
from threadframe._readers.grid import FileContents, MergedRange, grid_from_rows
from threadframe._readers.layout.assemble import tables_from_grid
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits


class _HtmlTable:
    """The cells of one <table> element, as they are parsed."""

    def __init__(self) -> None:
        self.rows: list[list[str]] = []
        self.merges: list[MergedRange] = []
        self.covered_until: dict[int, int] = {}
        """By column, the last row that a merged cell covers."""
        self.in_cell = False

    def open_cell(self, height: int, width: int) -> None:
        if not self.rows:
            self.rows.append([])
        top = len(self.rows) - 1
        row = self.rows[top]
        while self.covered_until.get(len(row), -1) >= top:
            row.append("")
        if height > 1 or width > 1:
            left = len(row)
            bottom = top + height - 1
            self.merges.append(MergedRange(top, left, bottom, left + width - 1))
            self.covered_until |= dict.fromkeys(range(left, left + width), bottom)
        row.append("")
        self.in_cell = True


class _TableParser(HTMLParser):
    """Collects every table of a page, nested ones included."""

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self.limits = limits
        self.tables: list[_HtmlTable] = []
        self.open_tables: list[_HtmlTable] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self.open_tables.append(_HtmlTable())
            self.tables.append(self.open_tables[-1])
        elif tag == "tr" and self.open_tables:
            self.open_tables[-1].rows.append([])
            self.open_tables[-1].in_cell = False
        elif tag in ("td", "th") and self.open_tables:
            spans = {
                key: int(value) for key, value in attrs if value and value.isdecimal() and len(value) < 9
            }
            height = max(1, spans.get("rowspan", 1))
            width = max(1, spans.get("colspan", 1))
            check_shape(0, width + len(self.open_tables[-1].covered_until), self.limits)
            self.open_tables[-1].open_cell(height, width)
        elif tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == "table" and self.open_tables:
            self.open_tables.pop()
        elif tag in ("td", "th") and self.open_tables:
            self.open_tables[-1].in_cell = False

    def handle_data(self, data: str) -> None:
        if self.open_tables and self.open_tables[-1].in_cell:
            self.open_tables[-1].rows[-1][-1] += data


def read_web_archive(data: bytes, overrides: Overrides, limits: Limits) -> FileContents:
    """Reads MHTML: web pages, one for each sheet, packed as the parts of an email."""
    pages = []
    for part in email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip()).walk():
        page = part.get_payload(decode=True) if part.get_content_type() == "text/html" else None
        if not isinstance(page, bytes):
            continue
        if not overrides.encoding:
            # Some exporters copy a template's charset, whatever they then write.
            with suppress(LookupError, UnicodeError):
                page = page.decode(part.get_content_charset("utf-8")).encode()
        pages.append(decode_text(page, overrides.encoding))
    contents = read_html("".join(page.text for page in pages), overrides, limits)
    for sheet in contents.sheets:
        sheet.notices[:0] = dict.fromkeys(notice for page in pages for notice in page.notices)
    return contents


def read_html(text: str, overrides: Overrides, limits: Limits) -> FileContents:
    """Reads each table of a page that has more than one row."""
    parser = _TableParser(limits)
    parser.feed(text)
    contents = FileContents()
    tables = [table for table in parser.tables if len(table.rows) > 1]
    for number, table in enumerate(tables, 1):
        grid = grid_from_rows(table.rows, limits)
        grid.merges = table.merges
        name = f"table {number}"
        contents.sheets += tables_from_grid(name, grid, overrides.for_sheet(name))
    if not contents.sheets:
        raise DataError(reading.NO_HTML_TABLE())
    return contents
