"""Tables as CSV or xlsx: whole, and with no text that a spreadsheet would run."""

from __future__ import annotations

import csv
import datetime as dt
import io
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain, count, islice
from typing import Any

from pandas import DataFrame
from rich.cells import cell_len

from threadframe._display.table_text import (
    column_number_formats,
    flatten_table,
    format_exact,
    format_rounded,
    iter_plain_rows,
)
from threadframe._errors import AnalystError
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
_CSV_ROWS_A_PIECE = 10_000
_ROWS_MEASURED = 200
_WIDTHS = (8, 60)
_HEADING = {"bold": True, "bg_color": "#EEF1F5", "bottom": 1}


def render_table_csv(frame: DataFrame, delimiter: str = ",") -> Iterator[str]:
    table = flatten_table(frame)
    return render_rows_csv(chain([tuple(table.columns)], iter_plain_rows(table)), delimiter)


def render_rows_csv(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> Iterator[str]:
    rest = iter(rows)
    yield "\ufeff"  # Without this mark, Excel reads UTF-8 Hangul in the local code page.
    while batch := list(islice(rest, _CSV_ROWS_A_PIECE)):
        piece = io.StringIO()
        csv.writer(piece, delimiter=delimiter).writerows(map(_csv_field, row) for row in batch)
        yield piece.getvalue()


def _csv_field(value: Any) -> str:
    text = format_exact(value)
    if isinstance(value, int | Decimal) or (isinstance(value, float) and math.isfinite(value)):
        return text
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


class WorkbookWriter:
    def __init__(self) -> None:
        import xlsxwriter

        self._content = io.BytesIO()
        # In memory, so that no copy of a table is left in a shared temporary folder.
        self._book = xlsxwriter.Workbook(self._content, {"in_memory": True, "use_zip64": True})
        self._formats: dict[object, Any] = {}
        self._taken = {"history"}  # Excel keeps that name for itself.

    def add_sheet(self, name: str) -> SheetWriter:
        """Under the nearest name that Excel allows."""
        allowed = (
            " ".join(re.sub(r"[\[\]:*?/\\]", " ", UNSAFE_CHARS.sub(" ", name)).split()).strip("' ") or "Sheet"
        )
        endings = (f" ({number})" if number > 1 else "" for number in count(1))
        names = (_start(allowed, _SHEET_NAME_CHARS - len(ending)).rstrip("' ") + ending for ending in endings)
        name = next(name for name in names if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return SheetWriter(self, self._book.add_worksheet(name))

    def format(self, pattern: str, **look: Any) -> Any:
        if (key := (pattern, *look.items())) not in self._formats:
            self._formats[key] = self._book.add_format({"num_format": pattern, **look})
        return self._formats[key]

    def content(self) -> bytes:
        self._book.close()
        return self._content.getvalue()


class SheetWriter:
    def __init__(self, book: WorkbookWriter, cells: Any) -> None:
        self.worksheet = cells
        cells.set_paper(9)  # A4
        cells.fit_to_pages(1, 0)
        self._book = book
        self._widths: dict[int, int] = {}

    def add_table(self, frame: DataFrame, top: int = 0, left: int = 0, *, header: bool = True) -> None:
        table = flatten_table(frame)
        height, width = table.shape
        for size, most, what in (
            (top + height, EXCEL_ROWS - header, "rows"),
            (left + width, EXCEL_COLUMNS, "columns"),
        ):
            if size > most:
                raise AnalystError(
                    f"The result has {size:,} {what}, and Excel holds {most:,}. Export to .csv."
                )
        columns = column_number_formats(table, width - frame.shape[1])
        for place, (heading, column) in enumerate(table.items()):
            values = column.iloc[:_ROWS_MEASURED]
            if is_numeric := column.dtype.kind in "iuf":
                values = column.iloc[
                    [*range(len(values)), *column.abs().reset_index(drop=True).nlargest(1).index]
                ]
            if header:
                self.write_text(
                    top, left + place, str(heading), **_HEADING, align="right" if is_numeric else "left"
                )
            texts = (format_rounded(value, columns[place]) for (value,) in iter_plain_rows(values.to_frame()))
            self._widen(left + place, [str(heading) if header else "", *texts])
        if header and not top:
            self.worksheet.freeze_panes(1, 0)
            self.worksheet.repeat_rows(0)
        for number, row in enumerate(iter_plain_rows(table), top + header):
            for place, value in enumerate(row):
                self._write(number, left + place, value, columns[place])

    def write_text(self, row: int, column: int, text: str, **look: Any) -> None:
        # The text format keeps a code as text even after someone edits its cell.
        text, style = escape_surrogates(text), self._book.format("@", **look)
        if (length := len(text.encode("utf-16-le")) // 2) > EXCEL_CELL_CHARS:
            raise AnalystError(
                f"Row {row + 1:,}, column {column + 1:,} has {length:,} characters, and a cell in Excel "
                f"holds {EXCEL_CELL_CHARS:,}. Export to .csv."
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take such a text for its own markup, and write it unescaped.
            self.worksheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
        else:
            self.worksheet.write_string(row, column, text, style)

    def _write(self, row: int, column: int, value: Any, style: Any) -> None:
        if value is None:
            return
        if isinstance(value, bool):
            self.worksheet.write_boolean(row, column, value)
        elif _is_excel_number(value):
            self.worksheet.write_number(row, column, value, self._book.format(style.excel_pattern(value)))
        elif _is_excel_date(value):
            timed = isinstance(value, dt.datetime) and value.time() != dt.time()
            # Excel has no zones, so a time is written as its own clock showed it.
            moment = value.replace(tzinfo=None) if isinstance(value, dt.datetime) else value
            self.worksheet.write_datetime(
                row, column, moment, self._book.format("yyyy-mm-dd" + " hh:mm:ss" * timed)
            )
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
        widest = max(cell_len(text[: _WIDTHS[1]]) for text in texts) + 2
        self._widths[column] = min(max(widest, self._widths.get(column, _WIDTHS[0])), _WIDTHS[1])
        self.worksheet.set_column(column, column, self._widths[column])


def _start(text: str, units: int) -> str:
    """Excel counts UTF-16 units."""
    return text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore")


def _is_excel_number(value: Any) -> bool:
    """A number with more digits than Excel keeps is written as text, unless they are a quotient's tail."""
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
