"""Turns a file that a cell wrote from its stored form into the one that the user gets.

A cell's own bytes reach the user only as a figure. Tables are written again by the host, which alone has
the private values, and which can hold every file to the same rules as an export.
"""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pandas import DataFrame

from threadframe._display.spreadsheets import WorkbookWriter, render_rows_csv
from threadframe._errors import AnalystError
from threadframe._notices import interface
from threadframe._sandbox.codec.decoding import Decoder
from threadframe._text import UNSAFE_CHARS

SheetBlock = tuple[str, int, int, bool, DataFrame]
"""A table in a workbook: its sheet, its first row and column, and whether it has a header."""

CSV_OUTPUT_SUFFIXES = (".csv", ".tsv", ".txt")
"""Stored as UTF-8: the delimiter, and then the text."""
WORKBOOK_SUFFIX = ".xlsx"
"""Stored as a list of blocks, in the format of a variable."""
FIGURE_SIGNATURES = {
    ".png": b"\x89PNG",
    ".jpg": b"\xff\xd8",
    ".jpeg": b"\xff\xd8",
    ".pdf": b"%PDF",
    ".svg": b"<?xml",
}
_MAX_NAME_BYTES = 160
_WINDOWS_DEVICE_NAME = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d) *(\.|$)")
_MAX_FIELD_CHARS = 2**31 - 1


def _suffix_of(name: str) -> str:
    return "." + name.rpartition(".")[2].lower()


def sanitize_file_name(name: str) -> str:
    """A name that is one file in its folder, on any system. Its suffix stays."""
    stem, _, suffix = unicodedata.normalize("NFC", UNSAFE_CHARS.sub("_", name)).rpartition(".")
    stem = re.sub(r'[<>:"/\\|?*\t\n]', "_", stem).strip(". ").lstrip("-~")
    stem = stem.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") or "result"
    if _WINDOWS_DEVICE_NAME.match(stem):
        stem = f"_{stem}"
    return f"{stem}.{suffix}"


def distinct_names(names: Iterable[str]) -> list[str]:
    """The names, sanitized and numbered so that they differ even where a system ignores case."""
    taken: dict[str, str] = {}
    for name in map(sanitize_file_name, names):
        stem, _, suffix = name.rpartition(".")
        number = 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem} ({number}).{suffix}"
        taken[name.casefold()] = name
    return list(taken.values())


def is_deliverable_file(name: str, data: bytes) -> bool:
    """Whether the file is a table, or a figure whose content is of the format that its name says."""
    suffix = _suffix_of(name)
    if suffix in FIGURE_SIGNATURES:
        return data.startswith(FIGURE_SIGNATURES[suffix])
    return suffix in (*CSV_OUTPUT_SUFFIXES, WORKBOOK_SUFFIX)


def render_workbook(blocks: Sequence[SheetBlock]) -> bytes:
    """Writes the tables as an Excel workbook."""
    book = WorkbookWriter()
    sheets = {name: book.add_sheet(name) for name in dict.fromkeys(block[0] for block in blocks)}
    for name, top, left, header, frame in blocks:
        sheets[name].add_table(frame, top, left, header=header)
    return book.content()


def render_cell_file(
    name: str, data: bytes, reveal: Callable[[str], str], reveal_frame: Callable[[DataFrame], DataFrame]
) -> bytes:
    """The file as the user gets it. `reveal` and `reveal_frame` put real values in place of pseudonyms."""
    try:
        if _suffix_of(name) == WORKBOOK_SUFFIX:
            blocks: Any = Decoder(data).get()
            revealed = [
                (reveal(sheet), top, left, header, reveal_frame(frame))
                for sheet, top, left, header, frame in blocks
            ]
            return render_workbook(revealed)
        if _suffix_of(name) in CSV_OUTPUT_SUFFIXES:
            text = data.decode()
            delimiter = text[0]
            csv.field_size_limit(_MAX_FIELD_CHARS)
            rows = csv.reader(io.StringIO(text[1:], newline=""), delimiter=delimiter)
            return "".join(render_rows_csv((map(reveal, row) for row in rows), delimiter)).encode()
    except Exception as error:
        # A cell's process wrote these bytes, so they can be wrong in any way.
        raise AnalystError(interface.FILE_DAMAGED(name=str(name))) from error
    return data
