"""Sets a rerun's figures beside last time's. Rows are matched by their labels, and never by position."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pandas import DataFrame, Series

from threadframe._display.number_format import NumberFormat, is_number
from threadframe._display.table_text import format_exact
from threadframe._display.turn_view import TurnView, cut_notice
from threadframe._export.report.results import ShownResult, shown_results, typed_titles
from threadframe._export.report.tables import FlatTable
from threadframe._notices import reports
from threadframe._notices.notice import Language
from threadframe._sandbox.cell_titles import MONTH_NAME

_MAX_ROWS = 10_000
_MAX_FIGURES_WITH_PERCENT = 2
_PERCENT = NumberFormat(separators=True, places=1)
_TEXT = NumberFormat(separators=False, places=0)
_ROUNDING_ERROR = 1e-12
_PERIOD = re.compile(rf"(?i)\b(19|20)\d\d(-\d\d){{0,2}}\b|\d+(년|월|일|분기)|\bQ\d\b|{MONTH_NAME}")

Row = tuple[Any, ...]


@dataclass(frozen=True)
class LastTime:
    """The table that a result was last time."""

    table: FlatTable
    other_subject: str = ""
    """What it was about, if that was something else, such as another product. Another period is not."""


def find_last_time(result: ShownResult, view: TurnView, old: TurnView) -> LastTime | None:
    """Finds the old turn's result that a rerun's result repeats, if both are whole."""
    source = view.entry.rerun_of
    old_cell = dict(source.result_names).get(result.cell) if source else None
    if not old_cell:
        return None
    found = shown_results(old, [old_cell])
    if [each.name for each in found] != [old_cell] or result.name != result.cell:
        # A cell's tables may come in another order, so only their titles can pair them.
        title = typed_titles(view)[result.name]
        old_titles = typed_titles(old)
        found = [each for each in found if title and old_titles[each.name] == title]
    if len(found) != 1 or cut_notice(found[0].frame) or cut_notice(result.frame):
        return None
    if _subject_words(old) == _subject_words(view):
        return LastTime(found[0].table)
    return LastTime(found[0].table, old.turn.subject) if old.turn.subject else None


def comparable_results(view: TurnView, old: TurnView, names: Sequence[str]) -> list[str]:
    """Returns those of a rerun's results that are about the same things as last time, in some row."""
    comparable = []
    for result in shown_results(view, names):
        last = find_last_time(result, view, old)
        if last and not last.other_subject and _row_labels(result.table) & _row_labels(last.table):
            comparable.append(result.name)
    return comparable


def compare_figure(table: FlatTable, column: int, last: LastTime, language: Language) -> str:
    """Says what a value of a one-row table was last time, and the change if it is of the same thing."""
    old = last.table
    old_column = _same_column(table, column, old)
    if old_column is None or len(old.frame) != 1:
        return ""
    (row,), (old_row,) = table.rows(), old.rows()
    value, old_value = row[column], old_row[old_column]
    before = old.text(old_value, old_column)
    if not before:
        return ""
    labels = [format_exact(row[index]) for index in table.labels if index != column]
    old_labels = [format_exact(old_row[index]) for index in old.labels if index != old_column]
    other = ", ".join(old_labels) if labels != old_labels else last.other_subject
    if other:
        return reports.LAST_TIME_ANOTHER(label=other, value=before).text(language)
    change = _change(value, old_value)
    if change is None or column not in table.figures or labels != old_labels:
        return reports.LAST_TIME(value=before).text(language)
    places = max(table.formats[column].places, old.formats[old_column].places)
    text = ("+" if change > 0 else "") + NumberFormat(True, places).text(change)
    if change and (percent := _percent(value, old_value)) is not None:
        text += f" ({percent:+,.1f}%)"
    return reports.LAST_TIME_AND_CHANGE(value=before, change=text).text(language)


def compare_table(table: FlatTable, last: LastTime, language: Language) -> FlatTable:
    """Adds last time's figures, the changes, and the rows that are gone.

    It returns the table as it is if the rows cannot be matched for certain.
    """
    old = last.table
    old_columns = {index: _same_column(table, index, old) for index in range(len(table.headings))}
    compared = [index for index in table.figures if old_columns[index] in old.figures]
    old_labels = [column for index in table.labels if (column := old_columns[index]) is not None]
    has_same_labels = len(old_labels) == len(table.labels) and sorted(old_labels) == old.labels
    if last.other_subject or not compared or not has_same_labels:
        return table
    rows, old_rows = _rows_by_label(table, table.labels), _rows_by_label(old, old_labels)
    if rows is None or old_rows is None:
        return table

    keys = list(rows | old_rows)
    columns: list[tuple[str, Sequence[Any], NumberFormat]] = []
    figures: list[int] = []
    changes: list[int] = []
    for index, heading in enumerate(table.headings):
        now, before = _values(rows, keys, index), _values(old_rows, keys, old_columns[index])
        if index in table.labels:
            labels = [new if key in rows else gone for key, new, gone in zip(keys, now, before, strict=True)]
            columns.append((heading, labels, table.formats[index]))
            continue
        start = len(columns)
        if index in compared:
            added = _compared_columns(heading, now, before, language)
            if rows.keys().isdisjoint(old_rows):  # No row has a change to show.
                columns += added[:2]
            else:
                columns += added if len(compared) <= _MAX_FIGURES_WITH_PERCENT else added[:-1]
        else:
            columns.append((heading, now, table.formats[index]))
        figures += range(start, len(columns))
        changes += range(start + 2, len(columns))
    if rows.keys() != old_rows.keys():
        statuses = dict.fromkeys(rows.keys() - old_rows.keys(), reports.NEW_ROW().text(language))
        statuses |= dict.fromkeys(old_rows.keys() - rows.keys(), reports.GONE_ROW().text(language))
        # It stands before the figures, so that each part of a wide table repeats it.
        place = figures[0]
        columns.insert(place, (reports.STATUS_COLUMN().text(language), list(map(statuses.get, keys)), _TEXT))
        figures, changes = [index + 1 for index in figures], [index + 1 for index in changes]
    frame = DataFrame({index: Series(values, dtype=object) for index, (_, values, _) in enumerate(columns)})
    frame = frame.convert_dtypes().set_axis([heading for heading, _, _ in columns], axis=1)
    return FlatTable(frame, [number_format for _, _, number_format in columns], figures, changes)


def _compared_columns(
    heading: str, now: Sequence[Any], before: Sequence[Any], language: Language
) -> list[tuple[str, Sequence[Any], NumberFormat]]:
    """Returns the columns for one figure: now, last time, the change, and the change in percent."""
    number_format = replace(NumberFormat.of(heading, [*now, *before]), separators=True)
    changes, percents = list(map(_change, now, before)), list(map(_percent, now, before))
    return [
        (heading, now, number_format),
        (reports.LAST_TIME_COLUMN(column=heading).text(language), before, number_format),
        (reports.CHANGE_COLUMN(column=heading).text(language), changes, number_format),
        (reports.PERCENT_COLUMN(column=heading).text(language), percents, _PERCENT),
    ]


def _same_column(table: FlatTable, column: int, old: FlatTable) -> int | None:
    heading = table.headings[column]
    is_unique = table.headings.count(heading) == old.headings.count(heading) == 1
    return old.headings.index(heading) if is_unique else None


def _rows_by_label(table: FlatTable, labels: Sequence[int]) -> dict[Row, Row] | None:
    """Returns the rows by their labels, or None if those do not tell them apart."""
    if len(table.frame) > _MAX_ROWS:
        return None
    rows = {tuple(format_exact(row[index]) for index in labels): row for row in table.rows()}
    return rows if len(rows) == len(table.frame) else None


def _row_labels(table: FlatTable) -> set[frozenset[str]]:
    return {frozenset(format_exact(row[index]) for index in table.labels) for row in table.rows()}


def _values(rows: dict[Row, Row], keys: Sequence[Row], column: int | None) -> list[Any]:
    return [rows[key][column] if key in rows and column is not None else None for key in keys]


def _change(now: Any, before: Any) -> float | None:
    if isinstance(now, int) and isinstance(before, int):
        return now - before
    if not all(is_number(value) and math.isfinite(value) for value in (now, before)):
        return None
    return 0 if math.isclose(now, before, rel_tol=_ROUNDING_ERROR) else float(now) - float(before)


def _percent(now: Any, before: Any) -> float | None:
    """Returns the change in percent. From zero or a loss, there is none that a reader would read rightly."""
    change = _change(now, before)
    if change is None or before <= 0:
        return None
    return round(change / float(before) * 100, 1) or 0.0


def _subject_words(view: TurnView) -> list[str]:
    """Returns the words of a turn's subject, without the periods and table names that a rerun may change."""
    tables = {table for table, _ in view.entry.tables_used}
    words = re.findall(r"\w+", _PERIOD.sub("", view.turn.subject))
    return [word for word in words if word not in tables]
