"""Tells the user and the model how to sum a table whose total rows were kept."""

from __future__ import annotations

import re

import pandas as pd

from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable
from threadframe._readers.layout.totals import TotalRows
from threadframe._readers.names import unique_labels
from threadframe._text import clip_line

MAX_LISTED_ROWS = 10
MAX_MARKERS = 3
MAX_MARKER_CHARS = 16


def report_kept_totals(sheet: ParsedTable, totals: TotalRows) -> None:
    """Warns of the kept totals. It adds a column of flags only if nothing shorter tells them apart."""
    if not totals.kept:
        return
    rows = totals.kept_indices
    advice = advise_excluding_by_value(sheet.frame, rows)
    if advice is None and len(rows) <= MAX_LISTED_ROWS:
        advice = reading.EXCLUDE_BY_INDEX(indices=str(rows))
    if advice is None:
        advice = reading.EXCLUDE_BY_FLAG(label=_add_flag_column(sheet, rows))
    warn_of_kept_totals(sheet, totals, sheet.frame.columns[totals.column], advice)


def advise_excluding_by_value(frame: pd.DataFrame, rows: list[int]) -> Notice | None:
    """Returns advice to filter on a column, if one has a few short words in these rows and in no others."""
    is_total = frame.index.isin(rows)
    for label in frame.columns:
        markers = frame[label][is_total].unique().tolist()
        are_short_words = all(
            isinstance(marker, str) and marker == clip_line(marker, MAX_MARKER_CHARS) for marker in markers
        )
        if are_short_words and len(markers) <= MAX_MARKERS and frame[label].isin(markers).sum() == len(rows):
            return reading.EXCLUDE_BY_VALUE(label=label, values=str(markers))
    return None


def warn_of_kept_totals(sheet: ParsedTable, totals: TotalRows, label: str, advice: Notice) -> None:
    """Adds the warning, and the same advice to the description of the column that adds up."""
    add_totals_hint(sheet, label, f"before summing, {advice.message}")
    notice = reading.KEPT_TOTALS(count=len(totals.kept), label=label, advice=advice)
    if totals.is_partial:
        notice = reading.MORE_TOTALS_POSSIBLE(cause=notice, count=notice.count)
    sheet.notices.append(notice)


def add_totals_hint(sheet: ParsedTable, label: str, advice: str) -> None:
    """Opens a column's description by telling the model that some rows are totals."""
    hint = f"some rows are totals of others: {advice}"
    description = sheet.descriptions.get(label)
    sheet.descriptions[label] = f"{hint}; {description}" if description else hint


def _add_flag_column(sheet: ParsedTable, rows: list[int]) -> str:
    frame = sheet.frame
    is_korean = re.search("[가-힣]", "".join(frame.columns))
    label = unique_labels([*frame.columns, "합계행" if is_korean else "is_total"])[-1]
    sheet.frame = frame.assign(**{label: frame.index.isin(rows)})
    sheet.descriptions[label] = "not in the file; True where the row is a total of other rows"
    return label
