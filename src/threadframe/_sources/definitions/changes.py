"""Tries a new or changed definition on the data, and says what it would do. Nothing here is stored."""

from __future__ import annotations

import secrets
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

from pandas import DataFrame

from threadframe._errors import AnalystError
from threadframe._notices import definitions as notices
from threadframe._notices.notice import Notice
from threadframe._readers.names import MAX_NAME_CHARS, make_table_name, tidy_label
from threadframe._records import Definition
from threadframe._sources.combine.successors import tables_of_same_kind
from threadframe._sources.dataset import Dataset
from threadframe._sources.definitions.effects import measure_effect
from threadframe._sources.definitions.evaluation import Evaluator, column_label
from threadframe._sources.definitions.planning import Application
from threadframe._sql.engine import QueryError

MAX_SQL_CHARS = 20_000
MAX_MEANING_CHARS = 2_000
_CELL_NAMES = ("sql", "today", "tables")


@dataclass(frozen=True)
class DefinitionChange:
    """A definition that has been tried, with the user's definitions and the data as they would then be."""

    definition: Definition
    own: list[Definition]
    dataset: Dataset
    effects: tuple[Notice, ...]
    rows: DataFrame
    """A few rows, before and after."""

    @property
    def notice(self) -> Notice:
        """Says what is kept, and what it changes."""
        return notices.KEPT(label=self.definition.label, sql=self.definition.sql, effects=self.effects)


def make_definition(name: object, sql: object, table: object, meaning: object) -> Definition:
    """Makes a definition of what a person or a model gave, or raises AnalystError if that is unusable."""
    if not (isinstance(name, str) and isinstance(sql, str) and isinstance(meaning, str)):
        raise AnalystError(notices.INCOMPLETE())
    if len(name) > MAX_NAME_CHARS or len(sql) > MAX_SQL_CHARS or len(meaning) > MAX_MEANING_CHARS:
        raise AnalystError(
            notices.TOO_LONG(
                name_limit=MAX_NAME_CHARS, meaning_limit=MAX_MEANING_CHARS, sql_limit=MAX_SQL_CHARS
            )
        )
    return Definition(
        tidy_label(name),
        tidy_label(str(table or "")) or None,
        unicodedata.normalize("NFC", sql).strip().rstrip("; \n"),
        unicodedata.normalize("NFC", meaning).strip(),
        updated_at=datetime.now(UTC),
    )


def find_replaced(new: Definition, among: Sequence[Definition], dataset: Dataset) -> list[Definition]:
    """Returns the definitions that a new one would take the place of: its namesakes on the same tables."""

    def targets(definition: Definition) -> set[str | None]:
        if not definition.table:
            return {None}
        return {definition.table, *tables_of_same_kind(definition.table, dataset.base.tables)}

    return [
        old for old in among if old.name.casefold() == new.name.casefold() and targets(old) & targets(new)
    ]


def as_next_wording(new: Definition, replaced: Sequence[Definition]) -> Definition:
    """Gives a definition its id, in the lineage of the one that it replaces."""
    lineage = replaced[-1].lineage if replaced else secrets.token_hex(6)
    return replace(new, id=f"{lineage}.{secrets.token_hex(4)}")


def try_definition(
    new: Definition, own: Sequence[Definition], dataset: Dataset, today: date, stop: Callable[[], bool]
) -> DefinitionChange:
    """Runs a definition beside the user's `own`, which `dataset` has. Raises AnalystError if it is unfit."""
    if not (new.name and new.sql):
        raise AnalystError(notices.INCOMPLETE())
    replaced = find_replaced(new, own, dataset)
    new = as_next_wording(dataset.guard.protect_stored_record(new), replaced)
    after = [*(old for old in own if old.lineage != new.lineage), new]
    evaluator = Evaluator(dataset.base, after, today, stop)
    applications = [item for item in evaluator.applications if item.definition.id == new.id]
    problem = _problem_with_name(new, applications, dataset)
    if not problem:
        evaluator.run()
        main = next((item for item in applications if item.target == new.table), applications[0])
        problem = main.problem or _harm_to_others(evaluator, dataset, new)
    if not problem:
        earlier = find_replaced(new, dataset.definitions, dataset)
        try:
            effects, rows = measure_effect(evaluator, main, earlier[-1] if earlier else None)
            return DefinitionChange(new, after, evaluator.dataset, effects, rows)
        except QueryError as error:
            problem = evaluator.explain(main, error)
    raise AnalystError(dataset.guard.protect_record(notices.REFUSED(name=new.name, cause=problem)))


def _problem_with_name(new: Definition, applications: list[Application], dataset: Dataset) -> Notice | None:
    """Checks the names that a definition gives, before anything runs."""
    shown = tuple(dataset.shown)
    if not new.table:
        if (usable := make_table_name(new.name, _CELL_NAMES)) != new.name:
            return notices.BAD_TABLE_NAME(table=new.name, suggestion=usable)
        if new.name.casefold() in map(str.casefold, dataset.base.tables):
            return notices.TABLE_NAME_TAKEN(table=new.name)
        return None if applications else notices.READS_NO_TABLE(tables=shown)
    if not applications:
        return notices.NO_SUCH_TABLE(table=new.table, tables=shown)
    first = applications[0]
    table = dataset.base.tables.get(first.target)
    is_cleaning = new.name.casefold() in first.columns or first.problem
    if table and (label := column_label(table, new.name)) in table.schema and not is_cleaning:
        return notices.COLUMN_NAME_TAKEN(table=table.name, column=label)
    return None


def _harm_to_others(evaluator: Evaluator, before: Dataset, new: Definition) -> Notice | None:
    """Names a definition that ran before, and would not with the new one."""
    for item in evaluator.applications:
        table = before.tables.get(item.target)
        ran_before = table and any(
            one.definition.reference() == item.definition.reference() for one in table.definitions
        )
        if item.problem and ran_before:
            return notices.BREAKS_OTHER(name=item.definition.name, cause=item.problem)
    return None
