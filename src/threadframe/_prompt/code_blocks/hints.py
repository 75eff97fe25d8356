"""Writes the hint that stands beside a question for a small model, to tie its words to the data."""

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


def build_sql_hint(inputs: PromptInputs, inherited: InheritedConditions) -> str:
    """Builds the hint: the values, periods and columns that the question names, and what it inherits."""
    question = inputs.turn.question
    hints = [build_question_hint(inputs, _SqlHintFormatter(inputs))]
    if _needs_today(inputs):
        hints.append(f"today is {inputs.today}")
    if named := ", ".join(inputs.dataset.profiler.named_columns(question)):
        hints.append(f"column {named}")
    elif inherited.kept:
        hints.append(_implied_column_hint(inputs))
    if is_yes_or_no(question):
        hints.append("yes or no")
    hints.append(inherited.reminder)
    return "; ".join(filter(None, hints))


def _implied_column_hint(inputs: PromptInputs) -> str:
    """A hint at what a follow-up that spells out no column may be asking for, or a blank."""
    question = inputs.turn.question
    how_much = find_quantity_phrase(question)
    if inputs.subject.gap and how_much and not is_asking_for_sum_or_mean(question):
        return f"{how_much} may mean {inputs.subject.gap}"
    tables = inputs.dataset.shown
    columns = {label: table for table in tables.values() for label in table.schema}
    meant = [name for name in find_names_by_unique_word(question, {*columns, *tables}) if name in columns]
    return f"column {sql_name(meant[0], columns[meant[0]])}" if len(meant) == 1 else ""


def _needs_today(inputs: PromptInputs) -> bool:
    """Whether the question has a time that was not worked out, so that the model needs today's date.

    Any other answer then cannot depend on the day of asking.
    """
    question, dataset, today = inputs.turn.question, inputs.dataset, inputs.today
    is_dated = any(table.date_columns for table in dataset.shown.values())
    # A small model would put today's date into old data.
    is_current = is_dated and reference_date((), 0, dataset, today) == today
    return is_current and has_time_word(question) and not find_periods(question, today)


class _SqlHintFormatter(HintFormatter):
    """Writes what a question names as conditions that a query can copy."""

    def __init__(self, inputs: PromptInputs) -> None:
        self._inputs = inputs

    def value(self, value: object) -> str:
        return sql_literal(value)

    def period(self, span: str) -> str:
        """Writes a period as a half-open range. Ending on its last day would lose that day's hours."""
        columns = _date_columns(self._inputs)
        if not columns:
            return ""
        first, *others = columns
        day_after = date.fromisoformat(span[-10:]) + timedelta(days=1)
        test = f"{first} >= '{span[:10]}' AND {first} < '{day_after}'"
        return f"{test}, or the same on {others[0]}" if others else test

    def format_match(self, match: ValueMatch) -> str:
        """Writes a thing by its id alone. Told which table has its name, the model would join that table."""
        dataset = self._inputs.dataset
        value = str(match.value)
        key = dataset.entities.join_key(match.table, match.column, value)
        if key is None:
            return super().format_match(match)
        key_column, key_value = key
        test = equality_condition(match.table, key_column, [key_value], dataset).sql
        return test if key_value == value else f"{value} is {test}"


def _date_columns(inputs: PromptInputs) -> list[str]:
    """The columns that a period may be about, as SQL writes them, with the likeliest first."""
    dataset = inputs.dataset
    candidates = [(table, label) for table in dataset.shown.values() for label in table.date_columns]
    if len(candidates) == 1:
        return [sql_name(label, table) for table, label in candidates]
    likely = dataset.profiler.ranked_columns(inputs.turn.question)
    likely += [(condition.table, condition.column) for condition in inputs.subject.conditions]
    tables = [table for table, _ in likely]

    def rank(candidate: tuple[Table, str]) -> tuple[int, int]:
        """By its table, and then by itself. One that is not likely comes last."""
        table, label = candidate
        column = (table.name, label)
        return [*tables, table.name].index(table.name), [*likely, column].index(column)

    return [f"{table.name}.{sql_name(label, table)}" for table, label in sorted(candidates, key=rank)]
