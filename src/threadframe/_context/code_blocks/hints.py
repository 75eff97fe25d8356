"""What is written beside a question for a small model, to tie its words to the data."""

from __future__ import annotations

from datetime import date, timedelta

from threadframe._context.code_blocks.follow_ups import Inheritance
from threadframe._context.focus import Spelling, hint_for, latest_day
from threadframe._context.prompt import Situation
from threadframe._context.subject import equal_to
from threadframe._data.sql_guide import literal, sql_name
from threadframe._data.tables import Table
from threadframe._language.periods import periods_in, speaks_of_time
from threadframe._language.questions import how_much, is_yes_or_no, shares_a_word, totals
from threadframe._language.values import Match


def hints_for(situation: Situation, inherited: Inheritance) -> str:
    question = situation.turn.question
    named = ", ".join(situation.dataset.guide.named_columns(question))
    hints = (
        hint_for(situation, _SqlSpelling(situation)),
        f"today is {situation.today}" if _needs_today(situation) else "",
        f"column {named}" if named else _unsaid_column(situation) if inherited.kept else "",
        "yes or no" if is_yes_or_no(question) else "",
        inherited.reminder,
    )
    return "; ".join(filter(None, hints))


def _unsaid_column(situation: Situation) -> str:
    """What a follow-up that spells out no column may be asking for."""
    question, tables = situation.turn.question, situation.dataset.shown
    if situation.subject.gap and how_much(question) and not totals(question):
        return f"{how_much(question)} may mean {situation.subject.gap}"
    columns = {label: table for table in tables.values() for label in table.schema}
    meant = [name for name in shares_a_word(question, {*columns, *tables}) if name in columns]
    return f"column {sql_name(meant[0], columns[meant[0]])}" if len(meant) == 1 else ""


def _needs_today(situation: Situation) -> bool:
    """Only for a time that was not worked out. Any other answer then cannot depend on the day of asking."""
    question, dataset, today = situation.turn.question, situation.dataset, situation.today
    is_dated = any(table.dates for table in dataset.shown.values())
    # A small model would put today's date into old data.
    is_current = is_dated and latest_day((), 0, dataset, today) == today
    return is_current and speaks_of_time(question) and not periods_in(question, today)


class _SqlSpelling(Spelling):
    """Writes what a question names as conditions that a query can copy."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation

    def value(self, value: object) -> str:
        return literal(value)

    def period(self, span: str) -> str:
        """With its last day as the end, a model would lose that day's later hours."""
        columns = _date_columns(self._situation)
        if not columns:
            return ""
        first, *others = columns
        test = f"{first} >= '{span[:10]}' AND {first} < '{date.fromisoformat(span[-10:]) + timedelta(1)}'"
        return f"{test}, or the same on {others[0]}" if others else test

    def of(self, match: Match) -> str:
        """A thing is given by its id alone. Told which table has its name, the model joins that table."""
        dataset, value = self._situation.dataset, str(match.value)
        key = dataset.entities.join_key(match.table, match.column, value)
        if key is None:
            return super().of(match)
        test = equal_to(match.table, key[0], [key[1]], dataset).sql
        return test if key[1] == value else f"{value} is {test}"


def _date_columns(situation: Situation) -> list[str]:
    """The columns that a period may be about, as SQL writes them, with the likeliest first."""
    dataset = situation.dataset
    places = [(table, label) for table in dataset.shown.values() for label in table.dates]
    if len(places) == 1:
        return [sql_name(label, table) for table, label in places]
    likely = dataset.guide.ranked_columns(situation.turn.question)
    likely += [(each.table, each.column) for each in situation.subject.conditions]
    tables = [table for table, _ in likely]

    def rank(place: tuple[Table, str]) -> tuple[int, int]:
        name, label = place[0].name, place[1]
        return [*tables, name].index(name), [*likely, (name, label)].index((name, label))

    return [f"{table.name}.{sql_name(label, table)}" for table, label in sorted(places, key=rank)]
