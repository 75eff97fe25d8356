"""What is written beside a question for a small model, to tie its words to the data."""

from __future__ import annotations

from datetime import date, timedelta

from threadframe._language.periods import find_periods, has_time_word
from threadframe._language.questions import (
    find_names_by_unique_word,
    find_quantity_phrase,
    is_asking_for_sum_or_mean,
    is_yes_or_no,
)
from threadframe._language.value_index import ValueMatch
from threadframe._prompt.code_blocks.follow_ups import InheritedConditions
from threadframe._prompt.focus import HintFormatter, build_question_hint, reference_date
from threadframe._prompt.request import PromptInputs
from threadframe._prompt.subject import equality_condition
from threadframe._sources.profile.sql_guide import sql_literal, sql_name
from threadframe._sources.tables import Table


def build_sql_hint(situation: PromptInputs, inherited: InheritedConditions) -> str:
    question = situation.turn.question
    named = ", ".join(situation.dataset.profiler.named_columns(question))
    hints = (
        build_question_hint(situation, _SqlSpelling(situation)),
        f"today is {situation.today}" if _needs_today(situation) else "",
        f"column {named}" if named else _unsaid_column(situation) if inherited.kept else "",
        "yes or no" if is_yes_or_no(question) else "",
        inherited.reminder,
    )
    return "; ".join(filter(None, hints))


def _unsaid_column(situation: PromptInputs) -> str:
    """What a follow-up that spells out no column may be asking for."""
    question, tables = situation.turn.question, situation.dataset.shown
    if situation.subject.gap and find_quantity_phrase(question) and not is_asking_for_sum_or_mean(question):
        return f"{find_quantity_phrase(question)} may mean {situation.subject.gap}"
    columns = {label: table for table in tables.values() for label in table.schema}
    meant = [name for name in find_names_by_unique_word(question, {*columns, *tables}) if name in columns]
    return f"column {sql_name(meant[0], columns[meant[0]])}" if len(meant) == 1 else ""


def _needs_today(situation: PromptInputs) -> bool:
    """Only for a time that was not worked out. Any other answer then cannot depend on the day of asking."""
    question, dataset, today = situation.turn.question, situation.dataset, situation.today
    is_dated = any(table.date_columns for table in dataset.shown.values())
    # A small model would put today's date into old data.
    is_current = is_dated and reference_date((), 0, dataset, today) == today
    return is_current and has_time_word(question) and not find_periods(question, today)


class _SqlSpelling(HintFormatter):
    """Writes what a question names as conditions that a query can copy."""

    def __init__(self, situation: PromptInputs) -> None:
        self._situation = situation

    def value(self, value: object) -> str:
        return sql_literal(value)

    def period(self, span: str) -> str:
        """With its last day as the end, a model would lose that day's later hours."""
        columns = _date_columns(self._situation)
        if not columns:
            return ""
        first, *others = columns
        test = f"{first} >= '{span[:10]}' AND {first} < '{date.fromisoformat(span[-10:]) + timedelta(1)}'"
        return f"{test}, or the same on {others[0]}" if others else test

    def of(self, match: ValueMatch) -> str:
        """A thing is given by its id alone. Told which table has its name, the model joins that table."""
        dataset, value = self._situation.dataset, str(match.value)
        key = dataset.entities.join_key(match.table, match.column, value)
        if key is None:
            return super().of(match)
        test = equality_condition(match.table, key[0], [key[1]], dataset).sql
        return test if key[1] == value else f"{value} is {test}"


def _date_columns(situation: PromptInputs) -> list[str]:
    """The columns that a period may be about, as SQL writes them, with the likeliest first."""
    dataset = situation.dataset
    places = [(table, label) for table in dataset.shown.values() for label in table.date_columns]
    if len(places) == 1:
        return [sql_name(label, table) for table, label in places]
    likely = dataset.profiler.ranked_columns(situation.turn.question)
    likely += [(each.table, each.column) for each in situation.subject.conditions]
    tables = [table for table, _ in likely]

    def rank(place: tuple[Table, str]) -> tuple[int, int]:
        name, label = place[0].name, place[1]
        return [*tables, name].index(name), [*likely, (name, label)].index((name, label))

    return [f"{table.name}.{sql_name(label, table)}" for table, label in sorted(places, key=rank)]
