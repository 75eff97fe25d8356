"""Tracks the subject of a conversation, which is the rows that the last answer was about.

The focus holds the values that were named. The subject adds what a query made of them: its conditions, and
the rows that it picked. It is carried from turn to turn, and each answer shows it in a few words.
"""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta

from threadframe._language.words import is_korean
from threadframe._sources.dataset import Dataset
from threadframe._sources.profile.sql_guide import sql_literal, sql_name
from threadframe._text import clip_line
from threadframe._turns import UNKNOWN_CONDITION, CellReport, Condition, Exchange, Subject

_MAX_SHOWN = 5
_MAX_VALUES_SHOWN = 3
_SQL_CHARS = 60
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T](?:00:00:00|23:59:59(?:\.\d+)?))?(?:[+-]\d\d:\d\d)?")
_SIGNS = {"!=": "≠", "<=": "≤", ">=": "≥", "like": "~"}


def next_subject(turn: Exchange, before: Subject, dataset: Dataset) -> Subject:
    """Returns the subject after a turn.

    A turn that computed nothing, such as thanks or a failure, leaves the subject as it was.
    """
    cells = _shown_cells(turn)
    if not cells:
        return before
    cell = cells[-1]
    conditions = tuple(condition for condition in cell.conditions if condition.sql)
    # If no row matched, the conditions are dropped, or every follow-up would be empty too.
    is_about_an_entity = any(
        dataset.entities.identifying_columns(condition.table, condition.column) for condition in conditions
    )
    if not cell.rows and (cell.absent or not is_about_an_entity):
        return Subject(turn=turn.number)
    return Subject(conditions, _picked_rows(cell, dataset), turn.number, _difference_sql(cell, dataset))


def equality_condition(table: str, column: str, values: Sequence[str], dataset: Dataset) -> Condition:
    """Builds the condition that a column equals any of these values."""
    written = [sql_literal(dataset.values.cast_value(column, value)) for value in values]
    test = f"= {written[0]}" if len(written) == 1 else f"IN ({', '.join(written)})"
    return Condition(
        table, column, "=", tuple(values), f"{sql_name(column, dataset.tables.get(table))} {test}"
    )


def describe_subject(turn: Exchange, dataset: Dataset, today: date) -> str:
    """Says in the question's language what a turn's results are about, as "스마트워치 (P0003), 10월"."""
    korean = is_korean(turn.question)
    cells = _shown_cells(turn)
    parts: list[str] = []
    for cell in cells:
        bounds = []
        for condition in cell.conditions:
            if is_date_bound(condition):
                bounds.append(condition)
            elif condition != UNKNOWN_CONDITION:
                parts.append(_describe_condition(condition, dataset, korean))
        parts += _describe_periods(bounds, today, korean)
    is_incomplete = any(UNKNOWN_CONDITION in cell.conditions for cell in cells)
    if parts:
        return _list_first([*parts, "…"] if is_incomplete else parts, _MAX_SHOWN)
    tables = _list_first((table for cell in cells for table in cell.versions), _MAX_SHOWN)
    if tables and is_incomplete:
        return f"{tables} 일부" if korean else f"some rows of {tables}"
    # Only a query shows for certain that it left no row out.
    if tables and all(cell.query for cell in cells):
        return f"{tables} 전체" if korean else f"all of {tables}"
    return tables


def is_date_bound(condition: Condition) -> bool:
    """Whether the condition sets the start or the end of a period."""
    return condition.operator in ("<", "<=", ">", ">=") and bool(_DAY.fullmatch(condition.values[0]))


def _list_first(texts: Iterable[str], limit: int) -> str:
    distinct = list(dict.fromkeys(texts))
    return ", ".join(distinct[:limit] if len(distinct) <= limit else [*distinct[:limit], "…"])


def _shown_cells(turn: Exchange) -> list[CellReport]:
    cells = (outcome.cell for _, outcome in turn.completed_calls() if not outcome.failed)
    return [cell for cell in cells if cell and not cell.supporting and (cell.kept_as or cell.drew)]


def _picked_rows(cell: CellReport, dataset: Dataset) -> Condition | None:
    """Identifies the rows of a ranking, or a single row, by the column that tells them apart."""
    query = cell.query
    if not query or not 0 < cell.rows == len(query.rows) or not (query.picks_rows or cell.rows == 1):
        return None
    equalities = [condition for condition in cell.conditions if condition.operator == "="]
    was_looked_up = any(
        dataset.entities.is_unique(equality.table, equality.column) for equality in equalities
    )
    if was_looked_up and not query.picks_rows:
        return None
    for position, output in enumerate(query.outputs):
        is_entity = bool(dataset.entities.identifying_columns(output.table, output.column))
        names_rows = is_entity or (query.picks_rows and output.kind in ("text", "date"))
        values = list(dict.fromkeys(row[position] for row in query.rows))
        if output.table and not output.function and names_rows and all(values):
            return equality_condition(output.table, output.column, values, dataset)
    return None


def _difference_sql(cell: CellReport, dataset: Dataset) -> str:
    """Returns the SQL for the larger less the smaller, if the cell compared two columns of one row."""
    query = cell.query
    if not query or cell.rows != 1:
        return ""
    for output, verdict in zip(query.outputs, query.rows[0], strict=True):
        sides = [query.outputs[operand] for operand in output.operands if isinstance(operand, int)]
        columns = [side for side in sides if side.table and side.kind == "number" and not side.function]
        if output.operator.startswith(("<", ">")) and len(columns) == 2:
            holds = verdict == "True"
            left_is_smaller = holds if output.operator.startswith("<") else not holds
            if left_is_smaller:
                columns.reverse()
            return " - ".join(sql_name(side.column, dataset.tables.get(side.table)) for side in columns)
    return ""


def _describe_condition(condition: Condition, dataset: Dataset, korean: bool) -> str:
    if not condition.operator:
        return clip_line(condition.sql.replace('"', ""), _SQL_CHARS)
    values = [_shorten_value(value) for value in condition.values]
    if condition.operator == "=" and dataset.entities.identifying_columns(condition.table, condition.column):
        titles = [
            dataset.entities.title(condition.table, condition.column, value, korean=korean)
            for value in condition.values[:_MAX_VALUES_SHOWN]
        ]
        if any(name for name, _ in titles):
            named = [f"{clip_line(name)} ({key})" if name and key else name or key for name, key in titles]
            return _list_first([*named, *values[_MAX_VALUES_SHOWN:]], _MAX_VALUES_SHOWN)
    sign = _SIGNS.get(condition.operator, condition.operator)
    return f"{condition.column} {sign} {_list_first(values, _MAX_VALUES_SHOWN)}"


def _shorten_value(value: str) -> str:
    day = _DAY.fullmatch(value)
    return day[1] if day else clip_line(value)


def _describe_periods(bounds: Sequence[Condition], today: date, korean: bool) -> Iterator[str]:
    """Describes date bounds as periods, pairing each start with the next end on the same column."""
    starts = [bound for bound in bounds if bound.operator.startswith(">")]
    ends = [bound for bound in bounds if bound.operator.startswith("<")]
    for start in starts:
        end = next((bound for bound in ends if bound.column == start.column), None)
        if end is None:
            yield _describe_bound(start)
            continue
        ends.remove(end)
        first, last = _included_day(start), _included_day(end)
        if first and last:
            yield _describe_span(first, last, today, korean)
        else:
            yield f"{_describe_bound(start)}, {_describe_bound(end)}"
    yield from map(_describe_bound, ends)


def _describe_bound(bound: Condition) -> str:
    return f"{bound.column} {_SIGNS.get(bound.operator, bound.operator)} {bound.values[0][:10]}"


def _included_day(bound: Condition) -> date | None:
    """Returns the first or last day that a bound lets in."""
    try:
        day = date.fromisoformat(bound.values[0][:10])
        is_midnight = "23:59" not in bound.values[0]
        if bound.operator == ">":
            return day + timedelta(days=1)
        if bound.operator == "<" and is_midnight:
            return day - timedelta(days=1)
        return day
    except (ValueError, OverflowError):
        return None


def _describe_span(first: date, last: date, today: date, korean: bool) -> str:
    year = first.year
    if (first, last) == (date(year, 1, 1), date(year, 12, 31)):
        return f"{year}년" if korean else str(year)
    if first.day == 1 and last == first.replace(day=calendar.monthrange(year, first.month)[1]):
        if year == today.year:
            return f"{first.month}월" if korean else f"{first:%B}"
        return f"{year}년 {first.month}월" if korean else f"{first:%B} {year}"
    return str(first) if first == last else f"{first} – {last}"
