"""A result as CSV or xlsx: whole, and with no text that a spreadsheet would run."""

from __future__ import annotations

import csv
import datetime as dt
import io
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import xlsxwriter
from pandas import DataFrame
from rich.cells import cell_len

from threadframe._display.tables import flat, rows_of, text_of
from threadframe._errors import AnalystError
from threadframe._text import encodable

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CELL_CHARS = 32_767
_EXCEL_DIGITS = 15
# Excel counts a 29 February 1900 that never was, so readers disagree about the days before it.
_EXCEL_FIRST_DAY = (1900, 3)
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_HARMLESS = re.compile(r"-+|-\d[\d,]*(\.\d+)?%?")
_CSV_ROWS_A_PIECE = 10_000
_ROWS_MEASURED = 200
_WIDTHS = (8, 60)


def csv_pieces(frame: DataFrame) -> Iterator[str]:
    table = flat(frame)
    rows = chain([tuple(table.columns)], rows_of(table))
    yield "\ufeff"  # Without this mark, Excel reads UTF-8 Hangul in the local code page.
    while batch := list(islice(rows, _CSV_ROWS_A_PIECE)):
        piece = io.StringIO()
        csv.writer(piece).writerows([_csv_field(value) for value in row] for row in batch)
        yield piece.getvalue()


def xlsx_pieces(frame: DataFrame) -> Iterator[bytes]:
    table = flat(frame)
    height, width = table.shape
    for count, most, what in ((height, EXCEL_ROWS - 1, "rows"), (width, EXCEL_COLUMNS, "columns")):
        if count > most:
            raise AnalystError(f"The result has {count:,} {what}, and Excel holds {most:,}. Export to .csv.")
    content = io.BytesIO()
    # In memory, so that no copy of the table is left in a shared temporary folder.
    book = xlsxwriter.Workbook(content, {"in_memory": True, "use_zip64": True})
    sheet = _Sheet(book)
    for place, (heading, column) in enumerate(table.head(_ROWS_MEASURED).items()):
        sheet.write_text(0, place, str(heading), sheet.heading)
        widest = max(cell_len(str(text)[: _WIDTHS[1]]) for text in (heading, *map(text_of, column)))
        sheet.cells.set_column(place, place, min(max(widest + 2, _WIDTHS[0]), _WIDTHS[1]))
    for number, row in enumerate(rows_of(table), 1):
        for place, value in enumerate(row):
            sheet.write(number, place, value)
    book.close()
    yield content.getvalue()


def _csv_field(value: Any) -> str:
    text = text_of(value)
    if isinstance(value, int | Decimal) or (isinstance(value, float) and math.isfinite(value)):
        return text
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


class _Sheet:
    def __init__(self, book: Any) -> None:
        self.cells = book.add_worksheet("result")
        self.cells.freeze_panes(1, 0)
        # The text format keeps a code as text even after someone edits its cell.
        self.heading = book.add_format({"num_format": "@", "bold": True})
        self._text, self._whole, self._day, self._moment = (
            book.add_format({"num_format": pattern})
            for pattern in ("@", "0", "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )

    def write(self, row: int, column: int, value: Any) -> None:
        if value is None:
            return
        if isinstance(value, bool):
            self.cells.write_boolean(row, column, value)
        elif _is_excel_number(value):
            # The general format would show a twelve-digit amount as 1.23457E+11.
            self.cells.write_number(row, column, value, self._whole if value == int(value) else None)
        elif _is_excel_date(value):
            timed = isinstance(value, dt.datetime) and value.time() != dt.time()
            self.cells.write_datetime(row, column, value, self._moment if timed else self._day)
        else:
            self.write_text(row, column, text_of(value), self._text)

    def write_text(self, row: int, column: int, text: str, style: Any) -> None:
        text = encodable(text)
        if (length := len(text.encode("utf-16-le")) // 2) > EXCEL_CELL_CHARS:
            raise AnalystError(
                f"Row {row + 1:,}, column {column + 1:,} has {length:,} characters, and a cell in Excel "
                f"holds {EXCEL_CELL_CHARS:,}. Export to .csv."
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take such a text for its own markup, and write it unescaped.
            self.cells.write_rich_string(row, column, text[0], text[1], text[2:], style)
        else:
            self.cells.write_string(row, column, text, style)


def _is_excel_number(value: Any) -> bool:
    """A number with more digits than Excel keeps is written as text, so that none is lost."""
    if isinstance(value, Decimal):
        return value.is_finite() and len(value.as_tuple().digits) <= _EXCEL_DIGITS and math.isfinite(value)
    if isinstance(value, int):
        return bool(abs(value) < 10**_EXCEL_DIGITS)
    return isinstance(value, float) and math.isfinite(value)


def _is_excel_date(value: Any) -> bool:
    if not isinstance(value, dt.date) or (isinstance(value, dt.datetime) and value.tzinfo):
        return False
    return (value.year, value.month) >= _EXCEL_FIRST_DAY
