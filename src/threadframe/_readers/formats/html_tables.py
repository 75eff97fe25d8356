"""HTML tables, which many banks and portals hand out under the name .xls."""

from __future__ import annotations

import codecs
import email
from contextlib import suppress
from html.parser import HTMLParser

from threadframe._errors import DataError
from threadframe._readers.encoding import decode_text
from threadframe._readers.grid import FileContents, MergedRange, grid_from_rows
from threadframe._readers.layout.assemble import tables_from_grid
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits


class _Table:
    def __init__(self) -> None:
        self.rows: list[list[str]] = []
        self.merges: list[MergedRange] = []
        self.covered_until: dict[int, int] = {}
        self.in_cell = False

    def open_cell(self, height: int, width: int) -> None:
        if not self.rows:
            self.rows.append([])
        row, number = self.rows[-1], len(self.rows) - 1
        while self.covered_until.get(len(row), -1) >= number:
            row.append("")
        if height > 1 or width > 1:
            self.merges.append(MergedRange(number, len(row), number + height - 1, len(row) + width - 1))
            self.covered_until |= dict.fromkeys(range(len(row), len(row) + width), number + height - 1)
        row.append("")
        self.in_cell = True


class _Parser(HTMLParser):
    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self.limits = limits
        self.tables: list[_Table] = []
        self.open: list[_Table] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table":
            self.open.append(_Table())
            self.tables.append(self.open[-1])
        elif tag == "tr" and self.open:
            self.open[-1].rows.append([])
            self.open[-1].in_cell = False
        elif tag in ("td", "th") and self.open:
            spans = {
                key: int(value) for key, value in attrs if value and value.isdecimal() and len(value) < 9
            }
            height, width = (max(1, spans.get(key, 1)) for key in ("rowspan", "colspan"))
            check_shape(0, width + len(self.open[-1].covered_until), self.limits)
            self.open[-1].open_cell(height, width)
        elif tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == "table" and self.open:
            self.open.pop()
        elif tag in ("td", "th") and self.open:
            self.open[-1].in_cell = False

    def handle_data(self, data: str) -> None:
        if self.open and self.open[-1].in_cell:
            self.open[-1].rows[-1][-1] += data


def read_web_archive(data: bytes, overrides: Overrides, limits: Limits) -> FileContents:
    """MHTML: web pages, one for each sheet, packed as the parts of an email."""
    pages = []
    for part in email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip()).walk():
        if part.get_content_type() == "text/html" and isinstance(
            page := part.get_payload(decode=True), bytes
        ):
            # Some exporters copy a template's charset, whatever they then write.
            with suppress(LookupError, UnicodeError):
                page = page if overrides.encoding else page.decode(part.get_content_charset("utf-8")).encode()
            pages.append(decode_text(page, overrides.encoding))
    contents = read_html("".join(page.text for page in pages), overrides, limits)
    for sheet in contents.sheets:
        sheet.notices[:0] = dict.fromkeys(notice for page in pages for notice in page.notices)
    return contents


def read_html(text: str, overrides: Overrides, limits: Limits) -> FileContents:
    parser = _Parser(limits)
    parser.feed(text)
    contents = FileContents()
    for number, table in enumerate((table for table in parser.tables if len(table.rows) > 1), 1):
        grid = grid_from_rows(table.rows, limits)
        grid.merges = table.merges
        contents.sheets += tables_from_grid(f"table {number}", grid, overrides)
    if not contents.sheets:
        raise DataError("it is a web page or XML with no HTML table in it. Export it again as CSV or xlsx.")
    return contents
