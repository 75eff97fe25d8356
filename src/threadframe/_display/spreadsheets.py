"""Writes tables as CSV or xlsx: whole, and with no text that a spreadsheet would run as a formula."""

from __future__ import annotations

import csv
import datetime as dt
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, count, islice
from typing import Any

from pandas import DataFrame, Series
from rich.cells import cell_len

from threadframe._display.number_format import NumberFormat
from threadframe._display.table_text import (
    column_number_formats,
    flatten_table,
    format_exact,
    format_rounded,
    iter_plain_rows,
    plain_value,
)
from threadframe._errors import AnalystError
from threadframe._notices import interface
from threadframe._text import FORMULA_START, UNSAFE_CHARS, escape_surrogates

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CELL_CHARS = 32_767
_EXCEL_DIGITS = 15
_KEPT_DECIMALS = 4
_SHEET_NAME_CHARS = 31
# Excel counts a 29 February 1900 that never was, so readers disagree about the days before it.
_EXCEL_FIRST_DAY = (1900, 3)
_FORMULA = re.compile(FORMULA_START)
_HARMLESS = re.compile(r"-+|-\d[\d,]*(\.\d+)?(e[-+]\d+|%)?")
_CSV_ROWS_PER_PIECE = 10_000
_ROWS_MEASURED = 200
_MIN_COLUMN_WIDTH = 8
_MAX_COLUMN_WIDTH = 60
_HEADING = {"bold": True, "bg_color": "#EEF1F5", "bottom": 1}


def render_table_csv(frame: DataFrame, delimiter: str = ",") -> Iterator[str]:
    """Yields a table as CSV, in pieces."""
    table = flatten_table(frame)
    return render_rows_csv(chain([tuple(table.columns)], iter_plain_rows(table)), delimiter)


def render_rows_csv(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> Iterator[str]:
    """Yields rows of plain values as CSV, in pieces."""
    rest = iter(rows)
    yield "\ufeff"  # Without this mark, Excel reads UTF-8 Hangul in the local code page.
    while batch := list(islice(rest, _CSV_ROWS_PER_PIECE)):
        piece = io.StringIO()
        csv.writer(piece, delimiter=delimiter).writerows(map(_csv_field, row) for row in batch)
        yield piece.getvalue()


def _csv_field(value: Any) -> str:
    text = format_exact(value)
    if isinstance(value, int | Decimal) or (isinstance(value, float) and math.isfinite(value)):
        return text
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


class WorkbookWriter:
    """Builds an xlsx workbook in memory."""

    def __init__(self) -> None:
        import xlsxwriter

        self._content = io.BytesIO()
        # In memory, so that no copy of a table is left in a shared temporary folder.
        self._book = xlsxwriter.Workbook(self._content, {"in_memory": True, "use_zip64": True})
        self._formats: dict[object, Any] = {}
        self._sheet_names = {"history"}  # Excel keeps that name for itself.

    def add_sheet(self, name: str) -> SheetWriter:
        """Adds a sheet, under the nearest name that Excel allows and no other sheet has."""
        words = re.sub(r"[\[\]:*?/\\]", " ", UNSAFE_CHARS.sub(" ", name)).split()
        allowed = " ".join(words).strip("' ") or "Sheet"
        for number in count(1):
            ending = f" ({number})" if number > 1 else ""
            name = _clip_utf16(allowed, _SHEET_NAME_CHARS - len(ending)).rstrip("' ") + ending
            if name.lower() not in self._sheet_names:
                break
        self._sheet_names.add(name.lower())
        return SheetWriter(self, self._book.add_worksheet(name))

    def format(self, pattern: str, **style: Any) -> Any:
        """Returns the workbook's one cell format with this number pattern and style."""
        key = (pattern, *style.items())
        if key not in self._formats:
            self._formats[key] = self._book.add_format({"num_format": pattern, **style})
        return self._formats[key]

    def set_comments(self, text: str) -> None:
        """Sets the comments among the file's properties."""
        self._book.set_properties({"comments": text})

    def content(self) -> bytes:
        """Closes the workbook, and returns its bytes."""
        self._book.close()
        return self._content.getvalue()


class SheetWriter:
    """Writes tables and text to one sheet, and sizes its columns to fit."""

    def __init__(self, book: WorkbookWriter, worksheet: Any) -> None:
        self.worksheet = worksheet
        worksheet.set_paper(9)  # A4
        worksheet.fit_to_pages(1, 0)
        self._book = book
        self._widths: dict[int, int] = {}

    def add_table(
        self,
        frame: DataFrame,
        top: int = 0,
        left: int = 0,
        *,
        header: bool = True,
        formats: Sequence[NumberFormat] = (),
    ) -> None:
        """Writes a table whole, or refuses one that Excel cannot hold."""
        table = flatten_table(frame)
        height, width = table.shape
        heading_rows = 1 if header else 0
        max_rows = EXCEL_ROWS - heading_rows
        if top + height > max_rows:
            raise AnalystError(interface.TOO_MANY_ROWS_FOR_EXCEL(count=top + height, limit=max_rows))
        if left + width > EXCEL_COLUMNS:
            raise AnalystError(interface.TOO_MANY_COLUMNS_FOR_EXCEL(count=left + width, limit=EXCEL_COLUMNS))
        formats = formats or column_number_formats(table, width - frame.shape[1])
        for index, (heading, column) in enumerate(table.items()):
            texts = _sample_texts(column, formats[index])
            if header:
                align = "right" if column.dtype.kind in "iuf" else "left"
                self.write_text(top, left + index, str(heading), **_HEADING, align=align)
                texts.append(str(heading))
            self._widen(left + index, texts)
        if header and not top:
            self.worksheet.freeze_panes(1, 0)
            self.worksheet.repeat_rows(0)
        for row, values in enumerate(iter_plain_rows(table), top + heading_rows):
            for index, value in enumerate(values):
                self._write(row, left + index, value, formats[index])

    def write_text(self, row: int, column: int, text: str, **style: Any) -> None:
        """Writes a text that Excel will never read as a number or a formula."""
        # The text format keeps a code as text even after someone edits its cell.
        cell_format = self._book.format("@", **style)
        text = escape_surrogates(text)
        length = len(text.encode("utf-16-le")) // 2
        if length > EXCEL_CELL_CHARS:
            raise AnalystError(
                interface.TEXT_TOO_LONG_FOR_EXCEL(
                    rows=[row + 1], column_number=column + 1, count=length, limit=EXCEL_CELL_CHARS
                )
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take such a text for its own markup, and write it unescaped.
            self.worksheet.write_rich_string(row, column, text[0], text[1], text[2:], cell_format)
        else:
            self.worksheet.write_string(row, column, text, cell_format)

    def _write(self, row: int, column: int, value: Any, number_format: NumberFormat) -> None:
        if value is None:
            return
        if isinstance(value, bool):
            self.worksheet.write_boolean(row, column, value)
        elif _is_excel_number(value):
            pattern = number_format.excel_pattern(value)
            self.worksheet.write_number(row, column, value, self._book.format(pattern))
        elif _is_excel_date(value):
            has_time = isinstance(value, dt.datetime) and value.time() != dt.time()
            pattern = "yyyy-mm-dd hh:mm:ss" if has_time else "yyyy-mm-dd"
            # Excel has no zones, so a time is written as its own clock showed it.
            moment = value.replace(tzinfo=None) if isinstance(value, dt.datetime) else value
            self.worksheet.write_datetime(row, column, moment, self._book.format(pattern))
        elif isinstance(value, dt.timedelta):
            # Excel shows a negative time as ####.
            pattern = "[h]:mm:ss" if value >= dt.timedelta() else '0.000 "days"'
            self.worksheet.write_number(row, column, value / dt.timedelta(days=1), self._book.format(pattern))
        elif isinstance(value, dt.time):
            self.worksheet.write_datetime(
                row, column, value.replace(tzinfo=None), self._book.format("hh:mm:ss")
            )
        else:
            self.write_text(row, column, format_exact(value))

    def _widen(self, column: int, texts: Iterable[str]) -> None:
        widest = max((cell_len(text[:_MAX_COLUMN_WIDTH]) for text in texts), default=0) + 2
        width = min(max(widest, self._widths.get(column, _MIN_COLUMN_WIDTH)), _MAX_COLUMN_WIDTH)
        self._widths[column] = width
        self.worksheet.set_column(column, column, width)


def _sample_texts(column: Series, number_format: NumberFormat) -> list[str]:
    """Returns the texts that decide a column's width: its first values, and its largest number."""
    positions = list(range(min(len(column), _ROWS_MEASURED)))
    if column.dtype.kind in "iuf":
        positions += list(column.abs().reset_index(drop=True).nlargest(1).index)
    return [format_rounded(plain_value(value), number_format) for value in column.iloc[positions].array]


def _clip_utf16(text: str, units: int) -> str:
    """Cuts a text to a length in UTF-16 units, which is how Excel counts."""
    return text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore")


def _is_excel_number(value: Any) -> bool:
    """Whether Excel can hold a number. It may lose digits only from the tail of a quotient."""
    if isinstance(value, Decimal):
        if not (value.is_finite() and math.isfinite(value)):
            return False
        return (
            len(value.as_tuple().digits) <= _EXCEL_DIGITS or value.adjusted() < _EXCEL_DIGITS - _KEPT_DECIMALS
        )
    if isinstance(value, int):
        return bool(abs(value) < 10**_EXCEL_DIGITS)
    return isinstance(value, float) and math.isfinite(value)


def _is_excel_date(value: Any) -> bool:
    return isinstance(value, dt.date) and (value.year, value.month) >= _EXCEL_FIRST_DAY
