"""What a cell that runs again has kept from the day that it was written: its dates, and retyped numbers."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal

from threadframe._export.cell_runs import CellRun
from threadframe._language.periods import find_periods, has_explicit_date
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_syntax import free_names
from threadframe._tracing.answer.tracer import Evidence, unknown_literals
from threadframe._tracing.cell.hardcoded_dates import find_hardcoded_dates
from threadframe._turns import JournalEntry

FIXED_DATES = "fixed_dates"
_QUOTED = 3
_TURNS_LOOKED_BACK = 20
# The newest date in the data moves on as today's does.
_FOLLOWS_THE_DATE = re.compile(r"\btoday\b|\bnow\(|\.max\(\)")
_CHECK = "Check the period and its labels, or ask again."
_UNMOVED = Notice(
    FIXED_DATES, f"The period has moved, but the code does not work from today's date. {_CHECK}"
)
_MOVED = Notice(FIXED_DATES, f"The question names a date, but the code works from today's. {_CHECK}")


class RerunChecks:
    """A cell inherits those of the cells that it builds on."""

    def __init__(self, entries: Sequence[JournalEntry], today: date) -> None:
        self._entries, self._today = entries, today
        self._carried_by: dict[str, list[Notice]] = {}
        self._following: set[str] = set()
        self._turns_following: set[int] = set()

    def of_cell(self, step: CellRun, made: set[str]) -> list[Notice]:
        uses = free_names(step.code)
        inherited = (notice for name in uses for notice in self._carried_by.get(name, ()))
        found = list(dict.fromkeys([*self._dates(step), *self._numbers(step), *inherited]))
        self._carried_by |= dict.fromkeys(made, found)
        if _FOLLOWS_THE_DATE.search(step.code) or self._following.intersection(uses):
            self._following |= made
            self._turns_following.add(step.entry.number)
        else:
            self._following -= made
        return found

    def of_turn(self, old: JournalEntry) -> list[Notice]:
        """Once its cells have been seen. A date can be typed in more ways than can be recognised."""
        if old.number not in self._turns_following:
            return [_UNMOVED] * self._has_moved(old, old)
        works_from_today = any("today" in free_names(cell.code) for cell in old.cells)
        return [_MOVED] * (
            works_from_today and old.today != str(self._today) and has_explicit_date(old.question)
        )

    def _has_moved(self, asked: JournalEntry, ran: JournalEntry) -> bool:
        meant = find_periods(asked.question, date.fromisoformat(ran.today))
        # After a rerun the code is older than its turn, so only a named period is safe.
        older = ran.again and not has_explicit_date(asked.question)
        return bool(meant) and (older or meant != find_periods(asked.question, self._today))

    def _dates(self, step: CellRun) -> Iterator[Notice]:
        """Unless the user asked for a period that is still the same one."""
        ran = step.entry
        typed = find_hardcoded_dates(step.code) if ran.again or ran.today != str(self._today) else []
        earlier = reversed(self._entries[: ran.number]) if typed else ()
        if asked := next((each for each in earlier if find_periods(each.question, self._today)), None):
            typed *= self._has_moved(asked, ran)
        else:
            years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", ran.question)
            typed = [text for text in typed if not any(year in text for year in years)]
        if typed:
            yield Notice(FIXED_DATES, f"The code has dates typed into it ({_quoted(typed)}). {_CHECK}")

    def _numbers(self, step: CellRun) -> Iterator[Notice]:
        """Those that the model copied from a result. A round one is more likely a threshold or a unit."""
        constants = (node.value for node in ast.walk(ast.parse(step.code)) if isinstance(node, ast.Constant))
        sizes = {
            Decimal(str(value)) for value in constants if isinstance(value, int | float) and 1 < value < 1e18
        }
        sizes = {
            size for size in sizes if len(size.normalize().as_tuple().digits) > 3 and not 1900 <= size <= 2100
        }
        if not sizes:
            return
        turns = self._entries[max(0, step.entry.number - _TURNS_LOOKED_BACK) : step.entry.number]
        outcomes = (
            outcome for turn in turns for _, outcome in turn.completed_calls() if outcome is not step.outcome
        )
        results = (Evidence("result", outcome.output) for outcome in outcomes if outcome.cell)
        unasked = unknown_literals(sizes, (Evidence("question", turn.question) for turn in turns))
        if copied := sorted(unasked - unknown_literals(unasked, results)):
            message = f"The code has numbers from an old result typed into it ({_quoted(copied)}). Ask again."
            yield Notice("fixed_numbers", message)


def _quoted(items: Sequence[object]) -> str:
    return ", ".join(str(item)[:60] for item in items[:_QUOTED])
