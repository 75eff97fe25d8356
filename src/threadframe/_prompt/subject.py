"""The subject of a conversation: the rows that the last answer was about.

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

_MOST_SHOWN = 5
_MOST_VALUES_SHOWN = 3
_SQL_CHARS = 60
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T](?:00:00:00|23:59:59(?:\.\d+)?))?(?:[+-]\d\d:\d\d)?")
_SIGNS = {"!=": "≠", "<=": "≤", ">=": "≥", "like": "~"}


def next_subject(turn: Exchange, before: Subject, dataset: Dataset) -> Subject:
    """A turn that computed nothing, such as thanks or a failure, leaves the subject as it was."""
    cells = _shown_cells(turn)
    if not cells:
        return before
    cell = cells[-1]
    conditions = tuple(condition for condition in cell.conditions if condition.sql)
    # With no row found there is no "those", and the same conditions would empty every later answer.
    is_about_a_thing = any(dataset.entities.kind(each.table, each.column) for each in conditions)
    if not cell.rows and (cell.absent or not is_about_a_thing):
        return Subject(turn=turn.number)
    return Subject(conditions, _picked(cell, dataset), turn.number, _gap(cell, dataset))


def equality_condition(table: str, column: str, values: Sequence[str], dataset: Dataset) -> Condition:
    written = [sql_literal(dataset.values.cast_value(column, value)) for value in values]
    test = f"= {written[0]}" if len(written) == 1 else f"IN ({', '.join(written)})"
    return Condition(
        table, column, "=", tuple(values), f"{sql_name(column, dataset.tables.get(table))} {test}"
    )


def describe_subject(turn: Exchange, dataset: Dataset, today: date) -> str:
    """What a turn's results are about, such as "스마트워치 (P0003), 10월", in the question's language."""
    korean, cells = is_korean(turn.question), _shown_cells(turn)
    parts: list[str] = []
    for cell in cells:
        bounds = [each for each in cell.conditions if is_date_bound(each)]
        others = [each for each in cell.conditions if each not in bounds and each != UNKNOWN_CONDITION]
        parts += [*(_in_words(each, dataset, korean) for each in others), *_periods(bounds, today, korean)]
    is_incomplete = any(UNKNOWN_CONDITION in cell.conditions for cell in cells)
    if parts:
        return _few([*parts, "…"] if is_incomplete else parts, _MOST_SHOWN)
    tables = _few((table for cell in cells for table in cell.versions), _MOST_SHOWN)
    if tables and is_incomplete:
        return f"{tables} 일부" if korean else f"some rows of {tables}"
    # Only a query shows for certain that it left no row out.
    if tables and all(cell.query for cell in cells):
        return f"{tables} 전체" if korean else f"all of {tables}"
    return tables


def is_date_bound(condition: Condition) -> bool:
    """Whether it sets the start or the end of a period."""
    return condition.operator in ("<", "<=", ">", ">=") and bool(_DAY.fullmatch(condition.values[0]))


def _few(texts: Iterable[str], most: int) -> str:
    distinct = list(dict.fromkeys(texts))
    return ", ".join(distinct[:most] if len(distinct) <= most else [*distinct[:most], "…"])


def _shown_cells(turn: Exchange) -> list[CellReport]:
    cells = (outcome.cell for _, outcome in turn.completed_calls() if not outcome.failed)
    return [cell for cell in cells if cell and not cell.supporting and (cell.kept_as or cell.drew)]


def _picked(cell: CellReport, dataset: Dataset) -> Condition | None:
    """The rows of a ranking, or a single row, by the column that tells them apart."""
    query = cell.query
    if not query or not 0 < cell.rows == len(query.rows) or not (query.picks_rows or cell.rows == 1):
        return None
    given = {(each.table, each.column) for each in cell.conditions if each.operator == "="}
    if any(dataset.entities.is_unique(*place) for place in given) and not query.picks_rows:
        return None
    for place, output in enumerate(query.outputs):
        is_entity = bool(dataset.entities.kind(output.table, output.column))
        names_rows = is_entity or (query.picks_rows and output.kind in ("text", "date"))
        values = list(dict.fromkeys(row[place] for row in query.rows))
        if output.table and not output.function and names_rows and all(values):
            return equality_condition(output.table, output.column, values, dataset)
    return None


def _gap(cell: CellReport, dataset: Dataset) -> str:
    query = cell.query
    if not query or cell.rows != 1:
        return ""
    for output, verdict in zip(query.outputs, query.rows[0], strict=True):
        sides = [query.outputs[place] for place in output.operands if isinstance(place, int)]
        columns = [each for each in sides if each.table and each.kind == "number" and not each.function]
        if output.operator.startswith(("<", ">")) and len(columns) == 2:
            if output.operator.startswith("<") == (verdict == str(True)):
                columns.reverse()
            return " - ".join(sql_name(each.column, dataset.tables.get(each.table)) for each in columns)
    return ""


def _in_words(condition: Condition, dataset: Dataset, korean: bool) -> str:
    if not condition.operator:
        return clip_line(condition.sql.replace('"', ""), _SQL_CHARS)
    values = [found[1] if (found := _DAY.fullmatch(each)) else clip_line(each) for each in condition.values]
    if condition.operator == "=" and dataset.entities.kind(condition.table, condition.column):
        titles = [
            dataset.entities.title(condition.table, condition.column, value, korean=korean)
            for value in condition.values[:_MOST_VALUES_SHOWN]
        ]
        if any(name for name, _ in titles):
            named = [f"{clip_line(name)} ({key})" if name and key else name or key for name, key in titles]
            return _few([*named, *values[_MOST_VALUES_SHOWN:]], _MOST_VALUES_SHOWN)
    sign = _SIGNS.get(condition.operator, condition.operator)
    return f"{condition.column} {sign} {_few(values, _MOST_VALUES_SHOWN)}"


def _periods(bounds: Sequence[Condition], today: date, korean: bool) -> Iterator[str]:
    """Pairs each start with the next end on the same column."""
    starts = [each for each in bounds if each.operator.startswith(">")]
    ends = [each for each in bounds if each.operator.startswith("<")]
    for start in starts:
        if end := next((each for each in ends if each.column == start.column), None):
            ends.remove(end)
        first, last = _day(start), end and _day(end)
        yield _span(first, last, today, korean) if first and last else _as_written(start, end)
    yield from map(_as_written, ends)


def _as_written(*bounds: Condition | None) -> str:
    return ", ".join(
        f"{each.column} {_SIGNS.get(each.operator, each.operator)} {each.values[0][:10]}"
        for each in bounds
        if each
    )


def _day(bound: Condition) -> date | None:
    """The first or last day that a bound lets in."""
    try:
        day = date.fromisoformat(bound.values[0][:10])
        is_midnight = "23:59" not in bound.values[0]
        return day + timedelta({">": 1, "<": -is_midnight}.get(bound.operator, 0))
    except (ValueError, OverflowError):
        return None


def _span(first: date, last: date, today: date, korean: bool) -> str:
    year = first.year
    if (first, last) == (date(year, 1, 1), date(year, 12, 31)):
        return f"{year}년" if korean else str(year)
    if first.day == 1 and last == first.replace(day=calendar.monthrange(year, first.month)[1]):
        if year == today.year:
            return f"{first.month}월" if korean else f"{first:%B}"
        return f"{year}년 {first.month}월" if korean else f"{first:%B} {year}"
    return str(first) if first == last else f"{first} – {last}"
