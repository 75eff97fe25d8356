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

_FRAGMENT_WORDS = 4
_NAME_ENDING = re.compile(r"(?i)(?:[ _](?:name|title)|[ _]?id|명|이름|코드|번호)$")
_LITERAL = re.compile(r"'((?:[^']|'')*)'|(?<![\w\"`.])(\d+(?:\.\d+)?)(?![\w\"`])")


@dataclass(frozen=True)
class InheritedConditions:
    """What a question takes over from the turns before it."""

    kept: tuple[Condition, ...] = ()
    """The conditions that the model is reminded of."""
    dropped: frozenset[str] = frozenset()
    """The literals of the conditions that it must not copy from its earlier queries."""
    doubtful: frozenset[str] = frozenset()
    """The names of the one thing under discussion, which the query must not rank or total."""

    @property
    def reminder(self) -> str:
        tests = dict.fromkeys(each.sql for each in self.kept)
        return f"still {' AND '.join(tests)}" if tests else ""


def resolve_follow_up(situation: PromptInputs) -> InheritedConditions:
    question, dataset = situation.turn.question, situation.dataset
    named = [item for item in situation.focus if item.by == "user" and item.turn == situation.turn.number]
    conditions, picked = _standing(situation)
    everything = [*conditions, *filter(None, [picked])]
    refers = questions.has_back_reference(question)

    def literals(old: Sequence[Condition]) -> frozenset[str]:
        found = {text for each in old for text in _literals(each, dataset)}
        return frozenset(text for text in found if not _is_named(text, question, named))

    if questions.is_asking_for_share(question) and questions.is_about_everything(question):
        return InheritedConditions()  # It needs the subject for the part, and must leave it for the whole.
    if questions.is_comparison_with_subject(question):
        return (
            InheritedConditions()
        )  # It needs the subject for the figure to beat, and must leave it for the rest.
    if not refers and _starts_afresh(question, everything, named, dataset):
        return InheritedConditions(dropped=literals(everything))

    asked_for = [] if questions.has_singular_reference(question) else _asked_for(question, everything)
    rivals = named if refers else [*named, *_named_in_part(situation)]
    replaced = [each for each in everything if any(_replaces(item, each, dataset) for item in rivals)]
    replaced += asked_for
    kept = [each for each in conditions if each not in replaced]
    # "And the oldest?" and "Which of those?" go back to the set that one row was picked from.
    wants_the_set = questions.has_plural_reference(question) or (
        questions.has_superlative(question) and not refers
    )
    # After a top three, a question without a pronoun may as well ask for another ranking.
    is_meant = picked and (refers if len(picked.values) > 1 else not wants_the_set)
    if picked and is_meant and picked not in replaced and (refers or not replaced):
        own_table = picked.table if dataset.entities.is_unique(picked.table, picked.column) else None
        kept = [picked, *(each for each in kept if each.table and each.table != own_table)]
    single = [each for each in kept if _is_one_thing(each, dataset)]
    compares = not refers and (
        questions.has_superlative(question) or questions.is_asking_for_sum_or_mean(question)
    )
    doubtful = literals(single) if compares else frozenset()
    if not (refers or questions.is_continuation(question)) and _may_stand_alone(
        situation, named, replaced, single
    ):
        kept = []
    return InheritedConditions(
        tuple(_by_join_key(each, dataset) for each in kept), literals(asked_for), doubtful
    )


def _standing(situation: PromptInputs) -> tuple[list[Condition], Condition | None]:
    """The subject's conditions and picked rows, or what the user has named since in a turn that failed."""
    subject, dataset = situation.subject, situation.dataset
    since = [
        equality_condition(item.table, item.column, [item.value], dataset)
        for item in current_user_focus(situation.focus, dataset.values)
        if item.table and subject.turn < item.turn < situation.turn.number
    ]
    if since:
        return since, None

    def is_current(condition: Condition) -> bool:
        table = dataset.tables.get(condition.table)
        return not condition.table or bool(table and condition.column in table.schema)

    picked = subject.picked if subject.picked and is_current(subject.picked) else None
    return list(filter(is_current, subject.conditions)), picked


def _starts_afresh(question: str, old: Sequence[Condition], named: Sequence[Focus], dataset: Dataset) -> bool:
    """Whether a question without a pronoun says in full what it is about."""
    if questions.is_about_everything(question):
        return True
    things = [each for each in old if _is_one_thing(each, dataset)]
    tables = {table for each in things for table, _ in dataset.entities.kind(each.table, each.column)}
    if any(item.table for item in named) and not questions.is_continuation(question):
        tables |= dataset.shown.keys()
    return questions.has_generic_mention(question, _kinds(tables, dataset), _columns(dataset))


def _named_in_part(situation: PromptInputs) -> list[Focus]:
    """The values that a word of the question may mean, as 마포 may mean 마포구."""
    turn = situation.turn
    return [
        Focus(match.column, str(match.value), match.table, "user", turn.number)
        for _, (match, *_) in situation.dataset.values.find_partial(turn.question)
    ]


def _asked_for(question: str, old: Sequence[Condition]) -> list[Condition]:
    """The conditions that would answer the question alone, as `depot = 'North'` does "Which depot?"."""
    fixed = (each for each in old if each.is_one_value)
    return [
        each for each in fixed if questions.is_asking_for_column(question, _NAME_ENDING.sub("", each.column))
    ]


def _may_stand_alone(
    situation: PromptInputs,
    named: Sequence[Focus],
    replaced: Sequence[Condition],
    single: Sequence[Condition],
) -> bool:
    """Whether a question can be read either way. The model then has its earlier queries, and no reminder."""
    question, dataset = situation.turn.question, situation.dataset
    has_its_own_filter = any(item.table for item in named) and not replaced
    if has_its_own_filter or (single and questions.has_superlative(question)):
        return True
    # Korean leaves a subject unsaid in any sentence, and English only in a fragment.
    leaves_it_unsaid = (
        single and not named and (is_korean(question) or len(question.split()) <= _FRAGMENT_WORDS)
    )
    return not leaves_it_unsaid and questions.has_generic_mention(
        question, _kinds(dataset.shown, dataset), _columns(dataset)
    )


def _kinds(tables: Collection[str], dataset: Dataset) -> list[str]:
    """What the things in these tables may be called: `vans`, or `van` for a column `van_name`."""
    names = [*tables, *filter(None, map(dataset.entities.name_column, tables))]
    return [_NAME_ENDING.sub("", name) for name in names]


def _columns(dataset: Dataset) -> list[str]:
    return [column for table in dataset.shown.values() for column in table.schema]


def _replaces(item: Focus, condition: Condition, dataset: Dataset) -> bool:
    """Whether a value or a period in the question takes a condition's place, as P0009 takes P0003's."""
    if item.table is None:
        return is_date_bound(condition)
    kind = dataset.entities.kind(item.table, item.column)
    # One thing has one value in each of its columns, so no condition on those can still apply.
    return item.column == condition.column or any(
        table == condition.table
        or (table, column) in dataset.entities.kind(condition.table, condition.column)
        for table, column in kind
    )


def _is_one_thing(condition: Condition, dataset: Dataset) -> bool:
    return condition.is_one_value and bool(dataset.entities.kind(condition.table, condition.column))


def _by_join_key(condition: Condition, dataset: Dataset) -> Condition:
    """By its id a thing can be looked up in any table, with no join."""
    if _is_one_thing(condition, dataset):
        key = dataset.entities.join_key(condition.table, condition.column, condition.values[0])
        if key and dataset.entities.is_unique(condition.table, condition.column):
            return equality_condition(condition.table, key[0], [key[1]], dataset)
    return condition


def _literals(condition: Condition, dataset: Dataset) -> list[str]:
    """Those in a condition, and the other names of the things that they name."""
    if not condition.operator:
        return [text.replace("''", "'") or number for text, number in _LITERAL.findall(condition.sql)]
    others = (
        dataset.entities.other_names(condition.table, condition.column, each) for each in condition.values
    )
    return [*condition.values, *(name for each in others for name in each.values())]


def _is_named(literal: str, question: str, named: Sequence[Focus]) -> bool:
    is_a_date = bool(re.match(r"\d{4}-\d\d", literal))
    return fold_text(literal).strip("%") in fold_text(question).replace(",", "") or any(
        item.value == literal if item.table else is_a_date for item in named
    )
