"""How to sum a table whose total rows were kept."""

from __future__ import annotations

import re

import numpy as np

from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable
from threadframe._readers.layout.totals import TotalRows
from threadframe._readers.names import unique_labels
from threadframe._text import clip_line, format_count

MAX_LISTED_ROWS = 10
MAX_MARKS = 3
MAX_MARK_CHARS = 16


def report_kept_totals(sheet: ParsedTable, totals: TotalRows) -> None:
    """Tells the user and the model how to leave the totals that were kept out of a sum."""
    if not totals.kept:
        return
    kept = (totals.kept - np.searchsorted(totals.aside, totals.kept)).tolist()
    label = sheet.frame.columns[totals.column]
    advice = _way_to_leave_out(sheet, kept)
    hint = f"some rows are totals of others: before summing, {advice}"
    sheet.descriptions[label] = "; ".join(filter(None, (hint, sheet.descriptions.get(label))))
    message = (
        f"Kept {format_count(len(kept), 'total')} of other rows, "
        f"so a sum of all rows in {clip_line(label)} counts "
        f'some more than once. Before summing, {advice}, or set totals = "drop" in threadframe.toml.'
    )
    if totals.partial:
        message += " Some rows are part of no total, so there may be more totals than were found."
    sheet.notices.append(Notice("totals", message))


def _way_to_leave_out(sheet: ParsedTable, rows: list[int]) -> str:
    """Adds a column only when nothing shorter tells the rows from the others."""
    frame = sheet.frame
    flags = frame.index.isin(rows)
    for label in frame.columns:
        marks = frame[label][flags].unique().tolist()
        words = all(isinstance(mark, str) and mark == clip_line(mark, MAX_MARK_CHARS) for mark in marks)
        if words and len(marks) <= MAX_MARKS and frame[label].isin(marks).sum() == len(rows):
            return f"leave out the rows whose {clip_line(label)} is in {marks}"
    if len(rows) <= MAX_LISTED_ROWS:
        return f"use .drop(index={rows}) on the file's own table"
    korean = re.search("[가-힣]", "".join(frame.columns))
    label = unique_labels([*frame.columns, "합계행" if korean else "is_total"])[-1]
    sheet.frame = frame.assign(**{label: flags})
    sheet.descriptions[label] = "not in the file; True where the row is a total of other rows"
    return f"leave out the rows where the added column {label} is True"
