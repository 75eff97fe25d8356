"""Works out where a value that a cell typed came from: the user, or a place in an earlier result."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

from pandas import DataFrame

from threadframe._api.rerun.places import Place, find_figure, find_list, find_value, text_values
from threadframe._export.cell_runs import CellRun
from threadframe._language.questions import has_back_reference, has_ordinal, is_continuation
from threadframe._language.words import fold_text
from threadframe._sources.dataset import Dataset
from threadframe._sources.profile.entities import ColumnRef
from threadframe._storage.history import StateHistory
from threadframe._tracing.answer.tracer import Evidence, unknown_literals
from threadframe._turns import JournalEntry

TURNS_LOOKED_BACK = 20
_RESULTS_SEARCHED_FOR_NAMES = 6


@dataclass(frozen=True)
class Origin:
    """The earlier cell whose result a value was copied from."""

    cell: int
    """The cell's position among the thread's cells."""
    place: Place | None
    """Where it stood in that result, unless it had no one place."""
    is_sure: bool = True
    """False if the value may as well be a constant that happens to be in that result."""
    alias_column: ColumnRef | None = None
    """The column of the typed value, if the result named the same thing otherwise, as by its id."""


class ValueOrigins:
    """Traces the values in one thread's cells. The latest mention of a value decides where it came from."""

    def __init__(
        self,
        entries: Sequence[JournalEntry],
        runs: Sequence[CellRun],
        history: StateHistory,
        old_tables: Callable[[CellRun], list[DataFrame]],
        dataset: Dataset,
    ) -> None:
        self._entries = entries
        self._runs = runs
        self._history = history
        self._dataset = dataset
        self._cells_by_turn: dict[int, list[int]] = {}
        for index, run in enumerate(runs):
            self._cells_by_turn.setdefault(run.entry.number, []).append(index)
        self.tables_of = cache(lambda index: old_tables(runs[index]))
        """Loads the tables that a cell gave at the time."""
        self.other_names = cache(self._other_names)
        self.of_text = cache(self._of_text)

    def is_named_by_user(self, text: str, entry: JournalEntry) -> bool:
        """Whether a turn's question names a value, as it is spelt or by another of its names."""
        if text in entry.named_values:
            return True
        focus = self._history.after(entry.number)["focus"]
        named = {item.value for item in focus if item.by == "user" and item.turn == entry.number}
        spellings = {text, *self.other_names(text).values()}
        return bool(named & spellings) or any(names_value(entry.question, name) for name in spellings)

    def of_list(self, index: int, texts: Sequence[str]) -> Origin | None:
        """Traces a list that is a whole column of a result, or its first rows, as "those three" is."""
        for entry, cells in self._looking_back(index):
            if any(self.is_named_by_user(text, entry) for text in texts):
                return None
            for cell in cells:
                if place := find_list(self.tables_of(cell), texts):
                    return Origin(cell, place, self._refers_to(index, cell))
        return None

    def of_figure(self, index: int, number: Decimal, *, is_distinctive: bool) -> Origin | None:
        """Traces a number. One that is not distinctive counts only if a result was that very number."""
        for entry, cells in self._looking_back(index):
            is_asked = not unknown_literals({number}, [Evidence("question", entry.question)])
            if is_asked or str(number) in entry.named_values:
                return None
            for cell in cells:
                if place := find_figure(self.tables_of(cell), number):
                    return Origin(cell, place)
                shown = Evidence("result", self._runs[cell].outcome.output)
                if is_distinctive and not unknown_literals({number}, [shown]):
                    return Origin(cell, None)
        return None

    def names_in(self, index: int, label: str) -> list[str]:
        """Returns the values of recent results that a title or a label has in it, the longest first."""
        found = set()
        for cell in range(max(0, index - _RESULTS_SEARCHED_FOR_NAMES), index):
            for table in self.tables_of(cell):
                values = text_values(table)
                if len(table) == 1:
                    values += [name for value in values for name in self.other_names(value).values()]
                found |= {value for value in values if len(value) > 1 and names_value(label, value)}
        return sorted(found, key=len, reverse=True)

    def _of_text(self, index: int, text: str, *, is_id: bool = False) -> Origin | None:
        """Traces a text, or with `is_id` a whole number that names a row. None means that it stays."""
        for entry, cells in self._looking_back(index):
            if self.is_named_by_user(text, entry):
                return None
            for cell in cells:
                if re.search(rf"""['"]{re.escape(text)}['"]""", self._runs[cell].code):
                    return self.of_text(cell, text, is_id=is_id)
                if origin := self._find_in_result(index, cell, text, is_id):
                    return origin
        return None

    def _find_in_result(self, index: int, cell: int, text: str, is_id: bool) -> Origin | None:
        question = self._runs[index].entry.question
        aliases = self.other_names(text)
        own_column = next((column for column, name in aliases.items() if name == text), None)
        for spelling in dict.fromkeys([text, *aliases.values()]):
            found = find_value(
                self.tables_of(cell), spelling, by_position=has_ordinal(question), ids_only=is_id
            )
            if found:
                place, rivals = found
                origin = Origin(cell, place, alias_column=None if spelling == text else own_column)
                return self._weigh(origin, index, spelling, rivals, is_entity=bool(aliases))
        # It was printed, or it stands in several rows.
        if aliases and _points_back(question) and names_value(self._runs[cell].outcome.output, text):
            return Origin(cell, None)
        return None

    def _weigh(
        self, origin: Origin, index: int, text: str, rivals: list[str], *, is_entity: bool
    ) -> Origin | None:
        """Decides how likely it is that a value was taken from the result that holds it."""
        assert origin.place
        if origin.place.is_attribute and not is_entity:
            return replace(origin, is_sure=False)
        if not rivals:
            return replace(origin, is_sure=self._refers_to(index, origin.cell))
        source = self._runs[origin.cell].entry
        entry = self._runs[index].entry
        if source is not entry:
            is_singled_out = names_value(source.answer, text) and not any(
                names_value(source.answer, rival) for rival in rivals
            )
            if _points_back(entry.question) or (is_singled_out and self._refers_to(index, origin.cell)):
                return origin
        return replace(origin, is_sure=False) if origin.place.extremes else None

    def _refers_to(self, index: int, cell: int) -> bool:
        """Whether a cell's question points back, or follows on from the other cell's with no new subject."""
        entry = self._runs[index].entry
        between = self._entries[self._runs[cell].entry.number : entry.number - 1]
        return _points_back(entry.question) or all(_points_back(turn.question) for turn in between)

    def _looking_back(self, index: int) -> Iterator[tuple[JournalEntry, list[int]]]:
        """Yields a cell's turn and those before it, newest first, each with its cells before this one."""
        number = self._runs[index].entry.number
        for entry in reversed(self._entries[max(0, number - TURNS_LOOKED_BACK) : number]):
            yield (
                entry,
                [cell for cell in reversed(self._cells_by_turn.get(entry.number, ())) if cell < index],
            )

    def _other_names(self, text: str) -> dict[ColumnRef, str]:
        """Returns every name of the thing that a text names, such as a product's id and its name."""
        names: dict[ColumnRef, str] = {}
        for match in self._dataset.values.find_exact(text):
            names |= self._dataset.entities.other_names(match.table, match.column, text)
        return names


def names_value(text: str, value: str) -> bool:
    """Whether a text has a value in it, and not as a part of a longer number or English word."""
    pattern = re.escape(fold_text(value))
    if len(value) == 1:
        # One syllable is in many words, so no more than a particle may follow it.
        pattern = f"(?<![가-힣]){pattern}(?![가-힣](?<![은는이가을를의도만]))"
    return bool(value.strip() and re.search(f"(?<![a-z0-9]){pattern}(?![a-z0-9])", fold_text(text)))


def _points_back(question: str) -> bool:
    return has_back_reference(question) or has_ordinal(question) or is_continuation(question)
