"""Moves the dates that a cell typed for a period such as "last month", and keeps those that were named."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from threadframe._api.rerun.date_literals import date_nodes
from threadframe._api.rerun.refusal import StepRefused
from threadframe._api.rerun.value_origins import TURNS_LOOKED_BACK
from threadframe._language.calendar_order import MONTH_NAMES
from threadframe._language.periods import find_periods, has_explicit_date, has_time_word
from threadframe._language.questions import is_asking_for_latest
from threadframe._notices import reruns
from threadframe._sandbox.cell_syntax import is_query_text
from threadframe._turns import JournalEntry

Span = tuple[date, date]

_ISO_DATE = re.compile(r"(?<![\w-])((?:19|20)\d\d)([-./])(\d\d?)(?:\2(\d\d?))?(?!\d)")
_ENGLISH_MONTHS = "|".join(f"{name.title()}|{name[:3].title()}" for name in MONTH_NAMES)
_WRITTEN_MONTH = re.compile(
    r"(?:(?P<year>\d{4})년 ?)?(?<!\d)(?P<month>1[0-2]|0?[1-9])월(?P<day> ?\d\d?일)?"
    rf"|\b(?P<name>{_ENGLISH_MONTHS})\b(?P<ordinal> \d\d?\b,?)?(?: (?P<name_year>\d{{4}}))?"
)
# As in `month(day) = 10` and `strftime(day, '%m') = '10'`.
_DATE_PART_IN_SQL = re.compile(
    r"(?i)(?:\b(?:year|quarter|month|week)\b|%[ym]')[^=<>,]{0,40}\)\s*(?:=|in)\s*\(?'?\d"
)


@dataclass(frozen=True)
class AskedPeriod:
    """The question that says which days a turn is about, with what it meant then and what it means now."""

    entry: JournalEntry
    then: list[Span]
    now: list[Span]

    @property
    def has_moved(self) -> bool:
        return self.then != self.now

    @property
    def months_moved(self) -> int | None:
        """By how many months it has moved, if it is made of calendar months."""
        pairs = [(old, new) for (old, _), (new, _) in zip(self.then, self.now, strict=False)]
        shifts = {_month_index(new) - _month_index(old) for old, new in pairs}
        starts_months = all(old.day == new.day == 1 for old, new in pairs)
        return shifts.pop() if len(shifts) == 1 and starts_months else None

    @property
    def days_moved(self) -> timedelta | None:
        """By how many days it has moved, if all of it has moved alike."""
        shifts = {
            new - old
            for spans in zip(self.then, self.now, strict=False)
            for old, new in zip(*spans, strict=True)
        }
        return shifts.pop() if len(shifts) == 1 else None


def find_asked_period(
    entries: Sequence[JournalEntry], number: int, today: date, last_day: date | None
) -> AskedPeriod | None:
    """Finds the period of a turn's question, or else of the last question before it that spoke of time."""
    for entry in reversed(entries[max(0, number - TURNS_LOOKED_BACK) : number]):
        question = entry.question
        asked_on = date.fromisoformat(entry.today)
        # A month that was named without its year keeps the year that it had.
        latest = last_day if last_day and (asked_on - last_day).days > 365 else asked_on
        then = list(map(_read_span, find_periods(question, asked_on, latest)))
        if then or has_time_word(question) or is_asking_for_latest(question):
            return AskedPeriod(entry, then, list(map(_read_span, find_periods(question, today, latest))))
    return None


class DateRewriter:
    """Rewrites the dates in one cell, or refuses the step if it cannot tell what they should now be."""

    def __init__(
        self, entry: JournalEntry, period: AskedPeriod | None, today: date, *, has_same_data: bool
    ) -> None:
        self._entry = entry
        self._period = period
        self._ran_on = date.fromisoformat(entry.today)
        self._today = today
        self._is_same_run = has_same_data and self._ran_on == today
        self._labels: dict[str, str] = {}
        self.kept: set[str] = set()
        """The dates that stay, because the user named them."""

    def rewrite(self, tree: ast.Module, settled: Collection[str]) -> None:
        """Changes the tree. `settled` are the names and values that need no attention."""
        typed = [node for node in _find_dates(tree) if not self._is_settled(node, settled)]
        if self._stays(typed):
            if self._period and has_explicit_date(self._period.entry.question):
                self.kept |= {ast.unparse(node) for node in typed}
            elif self._period:
                self._move_end_to_today(typed, self._period.then)
            return
        for node in typed:
            if isinstance(node, ast.Constant) and _is_label(str(node.value)):
                node.value = self._relabel_text(str(node.value))
            elif self._can_move():
                self._move(node)
            else:
                raise StepRefused(reruns.DATES_NOT_MOVED(dates=_quote_dates(node)))

    def relabel(self, title: str) -> str:
        """Moves the months in a title with the period, or takes out those that may no longer be true."""
        period = self._period
        if self._is_same_run or (period and period.then and not period.has_moved):
            return title
        if period and self._can_move() and period.months_moved is not None:
            return self._move_written_months(_ISO_DATE.sub(self._move_iso_date, title), period.months_moved)
        return " ".join(_WRITTEN_MONTH.sub("", _ISO_DATE.sub("", title)).split()).rstrip(",:")

    def _is_settled(self, node: ast.AST, settled: Collection[str]) -> bool:
        if ast.unparse(node) in self._entry.named_values:
            self.kept.add(ast.unparse(node))
            return True
        if not isinstance(node, ast.Constant):
            return False
        text = str(node.value)
        found = [match[0] for match in _ISO_DATE.finditer(text)]
        is_all_followed = (
            bool(found) and all(day in settled for day in found) and not _DATE_PART_IN_SQL.search(text)
        )
        return text in settled or is_all_followed

    def _stays(self, typed: list[ast.AST]) -> bool:
        """Whether the typed dates are for a period that the user named, or that has not moved."""
        period = self._period
        if self._is_same_run or not typed:
            return True
        texts = " ".join(map(ast.unparse, typed))
        if not (period and period.then):
            years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", self._entry.question)
            return any(year in texts for year in years)
        if period.has_moved or self._is_older_than_its_turn():
            return False
        days = [_first_day(match) for match in _ISO_DATE.finditer(texts)]
        is_inside = any(
            start.replace(day=1) <= day <= end for day in days if day for start, end in period.then
        )
        return period.entry is self._entry or is_inside or not days

    def _is_older_than_its_turn(self) -> bool:
        """Whether an earlier release reran the cell, and so left its dates as they were typed."""
        entry = self._entry
        return entry.again and not entry.rerun_of and not has_explicit_date(entry.question)

    def _can_move(self) -> bool:
        period = self._period
        if not (period and period.has_moved) or self._is_older_than_its_turn():
            return False
        has_shift = period.months_moved is not None or period.days_moved is not None
        return has_shift and not has_explicit_date(period.entry.question)

    def _move_end_to_today(self, typed: list[ast.AST], spans: list[Span]) -> None:
        """Extends a period that is still under way, such as "this year", if a cell ended it on its day."""
        moves = {str(self._ran_on + timedelta(n)): str(self._today + timedelta(n)) for n in (0, 1)}
        bounds = {str(day + timedelta(n)) for span in spans for day in span for n in (0, 1)}
        for node in typed:
            if isinstance(node, ast.Constant):
                node.value = _ISO_DATE.sub(
                    lambda day: day[0] if day[0] in bounds else moves.get(day[0], day[0]), str(node.value)
                )

    def _move(self, node: ast.AST) -> None:
        assert self._period
        months = self._period.months_moved
        match node:
            case ast.Constant(str(text)) if _ISO_DATE.search(text) and not _DATE_PART_IN_SQL.search(text):
                node.value = _ISO_DATE.sub(self._move_iso_date, text)
            case ast.Constant(str(text)) if months is not None and _WRITTEN_MONTH.fullmatch(text):
                node.value = self._move_written_months(text, months)
            case ast.Call(
                _, [ast.Constant(int(year)), ast.Constant(int(month)), ast.Constant(int(day)), *rest]
            ):
                moved = self._move_day(date(year, month, day))
                node.args = [*map(ast.Constant, (moved.year, moved.month, moved.day)), *rest]
            case ast.Compare(
                ast.Attribute(_, "month" | "year" as part), [ast.Eq()], [ast.Constant(int(number))]
            ):
                node.comparators = [ast.Constant(self._move_part(part, number))]
            case _:
                raise StepRefused(reruns.DATES_NOT_MOVED(dates=_quote_dates(node)))

    def _move_part(self, part: str, number: int) -> int:
        """Moves a year or a month that is typed by itself, if it is that of the one period asked for."""
        assert self._period
        if len(self._period.then) == 1 and self._period.months_moved is not None:
            old = {getattr(day, part) for day in self._period.then[0]}
            new = {getattr(day, part) for day in self._period.now[0]}
            if old == {number} and len(new) == 1:
                return int(new.pop())
        raise StepRefused(reruns.DATES_NOT_MOVED(dates=f"{part} = {number}"))

    def _move_iso_date(self, found: re.Match[str]) -> str:
        assert self._period
        day = _first_day(found)
        if day is None or (not found[4] and self._period.months_moved is None):
            raise StepRefused(reruns.DATES_NOT_MOVED(dates=found[0]))
        parts = self._move_day(day).isoformat().split("-")
        return found[2].join(parts if found[4] else parts[:2])

    def _move_day(self, day: date) -> date:
        assert self._period
        months = self._period.months_moved
        if months is None:
            return day + (self._period.days_moved or timedelta())
        stamp = pd.Timestamp(day)
        if day.day != 1 and not stamp.is_month_end and 0 <= (day - self._ran_on).days <= 1:
            return self._today + (day - self._ran_on)
        moved = stamp + pd.DateOffset(months=months)
        return (moved + pd.offsets.MonthEnd(0) if stamp.is_month_end else moved).date()

    def _move_written_months(self, text: str, months: int) -> str:
        def move(found: re.Match[str]) -> str:
            if found["day"] or found["ordinal"]:
                return ""
            name = found["name"]
            short_names = [month[:3] for month in MONTH_NAMES]
            number = short_names.index(name[:3].lower()) if name else int(found["month"]) - 1
            typed_year = found["year"] or found["name_year"]
            year, number = divmod(12 * int(typed_year or 0) + number + months, 12)
            if not name:
                return f"{year}년 {number + 1}월" if typed_year else f"{number + 1}월"
            new_name = (MONTH_NAMES if name.lower() in MONTH_NAMES else short_names)[number].title()
            return f"{new_name} {year}" if typed_year else new_name

        return _WRITTEN_MONTH.sub(move, text)

    def _relabel_text(self, text: str) -> str:
        """Rewrites a label in the code. Two that differ only in their months must not become one."""
        label = self.relabel(text)
        if has_explicit_date(label) and not self._can_move():
            raise StepRefused(reruns.DATES_NOT_MOVED(dates=text))
        if self._labels.setdefault(label, text) != text:
            raise StepRefused(reruns.DATES_NOT_MOVED(dates=text))
        return label


def has_typed_dates(tree: ast.Module) -> bool:
    """Whether a cell has a date in it, other than in a label."""
    return any(
        not (isinstance(node, ast.Constant) and _is_label(str(node.value))) for node in _find_dates(tree)
    )


def _find_dates(tree: ast.Module) -> list[ast.AST]:
    queries = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and _DATE_PART_IN_SQL.search(node.value)
    ]
    return list(dict.fromkeys([*date_nodes(tree), *queries]))


def _is_label(text: str) -> bool:
    """Whether a text has words beside its dates, as a title or a file's name does."""
    rest = _WRITTEN_MONTH.sub("", _ISO_DATE.sub("", text))
    return rest != text and bool(re.search(r"[^\W\d_]{2}", rest)) and not is_query_text(text)


def _quote_dates(node: ast.AST) -> str:
    text = ast.unparse(node)
    found = _ISO_DATE.search(text) or _DATE_PART_IN_SQL.search(text)
    return found[0] if found else text


def _first_day(found: re.Match[str]) -> date | None:
    try:
        return date(int(found[1]), int(found[3]), int(found[4] or 1))
    except ValueError:
        return None


def _read_span(period: str) -> Span:
    return date.fromisoformat(period[:10]), date.fromisoformat(period[-10:])


def _month_index(day: date) -> int:
    return 12 * day.year + day.month
