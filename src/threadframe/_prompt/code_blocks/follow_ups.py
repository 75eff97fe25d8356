"""Decides how much of the conversation's subject a question inherits.

A small model cannot be asked: left alone it loses the subject, and once reminded it never lets go.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from threadframe._language import questions
from threadframe._language.words import fold_text, is_korean
from threadframe._prompt.focus import current_user_focus
from threadframe._prompt.request import PromptInputs
from threadframe._prompt.subject import equality_condition, is_date_bound
from threadframe._records import Focus
from threadframe._sources.dataset import Dataset
from threadframe._turns import Condition

_MAX_FRAGMENT_WORDS = 4
# The ending of a column that names its rows: van_name, van_id, 상품명.
_NAME_ENDING = re.compile(r"(?i)(?:[ _](?:name|title)|[ _]?id|명|이름|코드|번호)$")
# A quoted text or a bare number: 'Lee''s', 4.5.
_SQL_LITERAL = re.compile(r"'((?:[^']|'')*)'|(?<![\w\"`.])(\d+(?:\.\d+)?)(?![\w\"`])")
_DATE_START = re.compile(r"\d{4}-\d\d")


@dataclass(frozen=True)
class InheritedConditions:
    """The conditions that a question takes over from the turns before it, and those that it leaves."""

    kept: tuple[Condition, ...] = ()
    """The conditions that the model is reminded of."""
    dropped: frozenset[str] = frozenset()
    """The literals of the conditions that it must not copy from its earlier queries."""
    dropped_if_ranked: frozenset[str] = frozenset()
    """The names of the one thing under discussion, which the query must not rank or total."""

    @property
    def reminder(self) -> str:
        """The kept conditions as they are written beside the question: "still genre = 'Poetry'"."""
        tests = dict.fromkeys(condition.sql for condition in self.kept)
        return f"still {' AND '.join(tests)}" if tests else ""


def resolve_follow_up(inputs: PromptInputs) -> InheritedConditions:
    """Decides which of the subject's conditions the question keeps, and which its query must not copy."""
    question, dataset = inputs.turn.question, inputs.dataset
    if _needs_subject_and_other_rows(question):
        return InheritedConditions()

    follow_up = _FollowUp(inputs)
    if follow_up.starts_afresh():
        return InheritedConditions(dropped=follow_up.unnamed_literals(follow_up.conditions))

    asked_for = follow_up.conditions_asked_for()
    replaced = [*follow_up.conditions_replaced(), *asked_for]
    kept = follow_up.conditions_kept(replaced)
    single_things = [condition for condition in kept if _is_one_thing(condition, dataset)]
    if follow_up.may_stand_alone(replaced, single_things):
        kept = []
    return InheritedConditions(
        kept=tuple(_by_join_key(condition, dataset) for condition in kept),
        dropped=follow_up.unnamed_literals(asked_for),
        dropped_if_ranked=follow_up.unnamed_literals(single_things if follow_up.ranks_or_totals() else []),
    )


def _needs_subject_and_other_rows(question: str) -> bool:
    """Whether the query needs the subject for one figure, and must leave it for another.

    A share needs it for the part but not the whole, and "cheaper than that" only for the figure to beat.
    """
    is_share_of_all = questions.is_asking_for_share(question) and questions.is_about_everything(question)
    return is_share_of_all or questions.is_comparison_with_subject(question)


class _FollowUp:
    """A question, set against the subject that the turns before it left."""

    def __init__(self, inputs: PromptInputs) -> None:
        self._turn = inputs.turn
        self._question = inputs.turn.question
        self._dataset = inputs.dataset
        self._refers_back = questions.has_back_reference(self._question)
        # The values and periods in the question itself. A period has no table.
        self._mentions = [
            item for item in inputs.focus if item.by == "user" and item.turn == self._turn.number
        ]
        self._names_a_value = any(item.table for item in self._mentions)
        self._filters, self._picked = _current_subject(inputs)

    @property
    def conditions(self) -> list[Condition]:
        """The subject's filters, and the condition for any rows that the last answer picked from them."""
        return [*self._filters, self._picked] if self._picked else self._filters

    def starts_afresh(self) -> bool:
        """Whether the question has no pronoun, and says in full what it is about."""
        if self._refers_back:
            return False
        if questions.is_about_everything(self._question):
            return True
        tables = {
            table
            for condition in self.conditions
            if _is_one_thing(condition, self._dataset)
            for table, _ in self._dataset.entities.identifying_columns(condition.table, condition.column)
        }
        if self._names_a_value and not questions.is_continuation(self._question):
            tables |= self._dataset.shown.keys()
        return self._speaks_in_general_of(tables)

    def conditions_asked_for(self) -> list[Condition]:
        """The conditions that would answer the question alone, as `depot = 'North'` does "Which depot?"."""
        if questions.has_singular_reference(self._question):
            return []
        return [
            condition
            for condition in self.conditions
            if condition.is_one_value
            and questions.is_asking_for_column(self._question, _NAME_ENDING.sub("", condition.column))
        ]

    def conditions_replaced(self) -> list[Condition]:
        """The conditions whose place is taken by a value or a period in the question."""
        mentions = self._mentions if self._refers_back else [*self._mentions, *self._partial_mentions()]
        return [
            condition
            for condition in self.conditions
            if any(_replaces(mention, condition, self._dataset) for mention in mentions)
        ]

    def conditions_kept(self, replaced: Sequence[Condition]) -> list[Condition]:
        """The filters that were not replaced, led by the picked rows if the question is about those."""
        kept = [condition for condition in self._filters if condition not in replaced]
        picked = self._picked
        if not picked or picked in replaced or not self._is_about_picked_rows(picked, replaced):
            return kept
        # A unique value makes the other filters on its table needless.
        own_table = picked.table if self._dataset.entities.is_unique(picked.table, picked.column) else None
        return [
            picked,
            *(condition for condition in kept if condition.table and condition.table != own_table),
        ]

    def may_stand_alone(self, replaced: Sequence[Condition], single_things: Sequence[Condition]) -> bool:
        """Whether the question can be read with the subject or without it.

        The model then has its earlier queries, and no reminder.
        """
        question = self._question
        if self._refers_back or questions.is_continuation(question):
            return False
        has_its_own_filter = self._names_a_value and not replaced
        if has_its_own_filter or (single_things and questions.has_superlative(question)):
            return True
        # Korean leaves a subject unsaid in any sentence, and English only in a fragment.
        may_omit_subject = is_korean(question) or len(question.split()) <= _MAX_FRAGMENT_WORDS
        if may_omit_subject and single_things and not self._mentions:
            return False
        return self._speaks_in_general_of(self._dataset.shown)

    def ranks_or_totals(self) -> bool:
        """Whether the question has no pronoun, and asks for a ranking, a sum or a mean."""
        if self._refers_back:
            return False
        return questions.has_superlative(self._question) or questions.is_asking_for_sum_or_mean(
            self._question
        )

    def unnamed_literals(self, conditions: Sequence[Condition]) -> frozenset[str]:
        """The literals of these conditions, but for those that the question names again."""
        literals = {literal for condition in conditions for literal in _literals(condition, self._dataset)}
        return frozenset(literal for literal in literals if not self._names(literal))

    def _is_about_picked_rows(self, picked: Condition, replaced: Sequence[Condition]) -> bool:
        if replaced and not self._refers_back:
            return False
        if len(picked.values) > 1:
            # After a top three, a question without a pronoun may as well ask for another ranking.
            return self._refers_back
        # "Which of those?" and "And the oldest?" go back to the set that one row was picked from.
        if questions.has_plural_reference(self._question):
            return False
        return self._refers_back or not questions.has_superlative(self._question)

    def _partial_mentions(self) -> list[Focus]:
        """The values that a word of the question may mean, as 마포 may mean 마포구."""
        return [
            Focus(match.column, str(match.value), match.table, "user", self._turn.number)
            for _, (match, *_) in self._dataset.values.find_partial(self._question)
        ]

    def _speaks_in_general_of(self, tables: Collection[str]) -> bool:
        """Whether it uses a general noun for their rows: `vans`, or `van` for a column `van_name`."""
        name_columns = filter(None, map(self._dataset.entities.name_column, tables))
        nouns = [_NAME_ENDING.sub("", name) for name in (*tables, *name_columns)]
        columns = [column for table in self._dataset.shown.values() for column in table.schema]
        return questions.has_generic_mention(self._question, nouns, columns)

    def _names(self, literal: str) -> bool:
        """Whether the question has the literal. Any period counts as naming any date."""
        if fold_text(literal).strip("%") in fold_text(self._question).replace(",", ""):
            return True
        is_a_date = bool(_DATE_START.match(literal))
        return any(item.value == literal if item.table else is_a_date for item in self._mentions)


def _current_subject(inputs: PromptInputs) -> tuple[list[Condition], Condition | None]:
    """The subject's conditions and picked rows, or what the user has named since in a turn that failed."""
    subject = inputs.subject
    dataset = inputs.dataset
    since = [
        equality_condition(item.table, item.column, [item.value], dataset)
        for item in current_user_focus(inputs.focus, dataset.values)
        if item.table and subject.turn < item.turn < inputs.turn.number
    ]
    if since:
        return since, None

    def is_current(condition: Condition) -> bool:
        table = dataset.tables.get(condition.table)
        return not condition.table or bool(table and condition.column in table.schema)

    picked = subject.picked if subject.picked and is_current(subject.picked) else None
    return list(filter(is_current, subject.conditions)), picked


def _replaces(mention: Focus, condition: Condition, dataset: Dataset) -> bool:
    """Whether a value or a period in the question takes a condition's place, as P0009 takes P0003's."""
    if mention.table is None:
        return is_date_bound(condition)
    kind = dataset.entities.identifying_columns(mention.table, mention.column)
    # One thing has one value in each of its columns, so no condition on those can still apply.
    return mention.column == condition.column or any(
        table == condition.table
        or (table, column) in dataset.entities.identifying_columns(condition.table, condition.column)
        for table, column in kind
    )


def _is_one_thing(condition: Condition, dataset: Dataset) -> bool:
    return condition.is_one_value and bool(
        dataset.entities.identifying_columns(condition.table, condition.column)
    )


def _by_join_key(condition: Condition, dataset: Dataset) -> Condition:
    """The condition restated on the thing's id, by which it can be looked up in any table with no join."""
    if _is_one_thing(condition, dataset):
        key = dataset.entities.join_key(condition.table, condition.column, condition.values[0])
        if key and dataset.entities.is_unique(condition.table, condition.column):
            return equality_condition(condition.table, key[0], [key[1]], dataset)
    return condition


def _literals(condition: Condition, dataset: Dataset) -> list[str]:
    """The literals in a condition, and the other names of the things that they name."""
    if not condition.operator:
        return [text.replace("''", "'") or number for text, number in _SQL_LITERAL.findall(condition.sql)]
    literals = list(condition.values)
    for value in condition.values:
        literals += dataset.entities.other_names(condition.table, condition.column, value).values()
    return literals
