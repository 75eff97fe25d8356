"""Reads the tables in the files that a turn made, for a section that has no result to show."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from threadframe._export.report.results import ShownResult
from threadframe._export.report.tables import FlatTable
from threadframe._export.transcript import Transcript
from threadframe._sandbox.codec.cell_files import CSV_OUTPUT_SUFFIXES, WORKBOOK_SUFFIX
from threadframe._sandbox.codec.decoding import Decoder
from threadframe._turns import JournalEntry

# Digits that open with a zero, or that are too many for an amount, are a code.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


def file_tables(transcript: Transcript, entry: JournalEntry) -> Iterator[ShownResult]:
    """Yields each table of a turn's CSV files and workbooks, with the real values in it."""
    guard = transcript.guard
    for file, data in zip(entry.files, transcript.files(entry), strict=False):
        try:
            sheets = [(name, guard.reveal_frame(frame)) for name, frame in _read_sheets(file.kind, data)]
        except Exception:
            continue  # A cell's process wrote these bytes, so they can be wrong in any way.
        for name, frame in sheets:
            title = guard.reveal(name if len(sheets) > 1 else file.stem)
            yield ShownResult("", title, frame, FlatTable.of(frame))


def _read_sheets(suffix: str, data: bytes) -> list[tuple[str, pd.DataFrame]]:
    if suffix == WORKBOOK_SUFFIX:
        blocks: Any = Decoder(data).get()
        return [(sheet, frame) for sheet, _, _, _, frame in blocks]
    if suffix not in CSV_OUTPUT_SUFFIXES:
        return []
    text = data.decode()
    lines = pd.read_csv(io.StringIO(text[1:]), sep=text[0], header=None, dtype=str, keep_default_na=False)
    columns = [_as_numbers(column.iloc[1:]) for _, column in lines.items()]
    frame = pd.concat(columns, axis=1).set_axis(list(lines.iloc[0]), axis=1).reset_index(drop=True)
    # `to_csv` writes the index first, under a blank heading.
    return [("", frame.set_index("").rename_axis(None) if frame.columns[0] == "" else frame)]


def _as_numbers(column: pd.Series) -> pd.Series:
    holds_numbers = all(_NUMBER.fullmatch(text) for text in column if text)
    return pd.to_numeric(column) if holds_numbers else column
