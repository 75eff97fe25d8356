"""Finds the dates and numbers that were typed into a cell, which a rerun would leave stale."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from threadframe._export.cell_runs import CellRun
from threadframe._language.periods import find_periods, has_explicit_date
from threadframe._notices import turns
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_syntax import free_names
from threadframe._tracing.answer.tracer import Evidence, unknown_literals
from threadframe._tracing.cell.hardcoded_dates import find_hardcoded_dates
from threadframe._turns import JournalEntry

FIXED_DATES = turns.TYPED_DATES.kind
_MAX_QUOTED = 3
_TURNS_LOOKED_BACK = 20
# The newest date in the data moves on as today's does.
_FOLLOWS_THE_DATE = re.compile(r"\btoday\b|\bnow\(|\.max\(\)")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


class RerunChecks:
    """Checks the cells of one rerun, in the order that they run.

    A cell inherits the warnings of the cells whose variables it uses.
    """

    def __init__(self, entries: Sequence[JournalEntry], today: date) -> None:
        self._entries = entries
        self._today = today
        self._warnings_by_variable: dict[str, list[Notice]] = {}
        self._variables_following_date: set[str] = set()
        self._turns_following_date: set[int] = set()

    def check_cell(self, run: CellRun, written: set[str]) -> list[Notice]:
        """Returns a cell's warnings, and hands them on to the variables that it has `written`."""
        read = free_names(run.code)
        warnings = []
        if dates := self._find_stale_dates(run):
            warnings.append(turns.TYPED_DATES(dates=_list_first(dates)))
        if numbers := self._find_copied_numbers(run):
            warnings.append(turns.TYPED_NUMBERS(numbers=_list_first(numbers)))
        for name in read:
            warnings += self._warnings_by_variable.get(name, [])
        warnings = list(dict.fromkeys(warnings))
        self._warnings_by_variable |= dict.fromkeys(written, warnings)
        if _FOLLOWS_THE_DATE.search(run.code) or self._variables_following_date.intersection(read):
            self._variables_following_date |= written
            self._turns_following_date.add(run.entry.number)
        else:
            self._variables_following_date -= written
        return warnings

    def check_turn(self, old: JournalEntry) -> list[Notice]:
        """Warns if only one of a turn's question and its code moves with the date. Check its cells first.

        This is needed because a date can be typed in more ways than can be recognised.
        """
        if old.number not in self._turns_following_date:
            return [turns.PERIOD_MOVED()] if self._has_period_moved(old, old) else []
        works_from_today = any("today" in free_names(cell.code) for cell in old.cells)
        if works_from_today and old.today != str(self._today) and has_explicit_date(old.question):
            return [turns.NAMED_DATE_FOLLOWS_TODAY()]
        return []

    def _has_period_moved(self, asked_in: JournalEntry, ran_in: JournalEntry) -> bool:
        """Whether the period that one turn asked for means other days now than when a turn's code ran."""
        periods = find_periods(asked_in.question, date.fromisoformat(ran_in.today))
        if not periods:
            return False
        # After a rerun the code is older than its turn, so only a named period is safe.
        if ran_in.again and not has_explicit_date(asked_in.question):
            return True
        return periods != find_periods(asked_in.question, self._today)

    def _find_stale_dates(self, run: CellRun) -> list[str]:
        """Finds the dates typed into a cell, unless the user asked for a period that is still the same."""
        entry = run.entry
        if not entry.again and entry.today == str(self._today):
            return []
        typed = find_hardcoded_dates(run.code)
        if not typed:
            return []
        for earlier in reversed(self._entries[: entry.number]):
            if find_periods(earlier.question, self._today):
                return typed if self._has_period_moved(earlier, entry) else []
        years = _YEAR.findall(entry.question)
        return [text for text in typed if not any(year in text for year in years)]

    def _find_copied_numbers(self, run: CellRun) -> list[Decimal]:
        """Finds the numbers that the model copied into a cell from a result, and not from a question."""
        typed = _find_precise_numbers(run.code)
        if not typed:
            return []
        recent = self._entries[max(0, run.entry.number - _TURNS_LOOKED_BACK) : run.entry.number]
        questions = (Evidence("question", entry.question) for entry in recent)
        results = (
            Evidence("result", outcome.output)
            for entry in recent
            for _, outcome in entry.completed_calls()
            if outcome.cell and outcome is not run.outcome
        )
        not_asked = unknown_literals(typed, questions)
        return sorted(not_asked - unknown_literals(not_asked, results))


def _find_precise_numbers(code: str) -> set[Decimal]:
    """Finds the code's numbers that are no year and not round. A round one is likely a threshold or unit."""
    numbers = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float) and 1 < node.value < 1e18:
            number = Decimal(str(node.value))
            if len(number.normalize().as_tuple().digits) > 3 and not 1900 <= number <= 2100:
                numbers.add(number)
    return numbers


def _list_first(items: Sequence[object]) -> str:
    return ", ".join(str(item)[:60] for item in items[:_MAX_QUOTED])
