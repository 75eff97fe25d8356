"""What a small model is told beside a question, and the rows that its cell is begun with."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from threadframe._context import focus
from threadframe._context.code_blocks.linking import TableLinks
from threadframe._context.prompt import Situation
from threadframe._language.words import WORD, terms
from threadframe._records import Note
from threadframe._turns import Exchange

_POINTS_BACK = re.compile(
    r"\b(?:it|its|they|them|their|those|these|that|ones?|his|her|also|above|among|about)\b|^(?:and|so|only)\b"
    r"|(?:^|\s)(?:그|이 |저 |거기)",
    re.IGNORECASE,
)
_PICKS_ONE_OUT = re.compile(r"\b(?:who|whose|which)\b|누구|누가|어느", re.IGNORECASE)
_NEGATED = re.compile(r"\b(?:no|not|never|without)\b|n['\u2019]t\b|없는|않은", re.IGNORECASE)
_NARROWS = re.compile(r"\b(?:among|of (?:those|these|them)|their|they)\b|그\s?중", re.IGNORECASE)
_LIMIT = re.compile(r"\['([^']+)'\] ((?:[<>]=?|[=!]=) -?[\d.]+)")
_MEMBERSHIP = re.compile(r"\.isin\([^()]*\)")
_ADDS = re.compile(r"\b(?:also|too|as well|include|add)\b|같이|함께|추가", re.IGNORECASE)
_LAST_COLUMNS = re.compile(r"\[\[?('[^\[\]]+')\]\]?$")
_SEVERAL = re.compile(r"\b(?:each|per|every|by(?! how)|they|and)\b|별|각|마다", re.IGNORECASE)
_AMOUNT = re.compile(r"\bhow (?:many|much)\b|몇|얼마", re.IGNORECASE)
_POLAR = re.compile(
    r"^(?:(?:so|and|then),? )?(?:is|are|was|were|do|does|did|has|have|should|must) (?!you\b|there any)"
    r"|^(?!.*(?:뭐|무엇|무슨|어느|어떤|어떻|어때|누구|누가|언제|어디|왜)).*(?:야|해|돼|어|나|요|까|니)\?$",
    re.IGNORECASE,
)
_BEYOND_THE_PERIOD = re.compile(
    r"\b(?:before|after|since|until|till|by|than|from|to|as of|compared?|versus|vs|share|percent\w*|change\w*"
    r"|gr[oe]w\w*|except|not|no)\b|전|후|부터|까지|보다|대비|비교|비중|비율|증[가감]|감소|빼고|제외|없",
    re.IGNORECASE,
)
_FRAGMENT_WORDS = 4
_YES_OR_NO = "yes or no"
# A small model knows little Korean.
_GLOSSARY = {
    "합계|총합|총액|합산": "the sum",
    "평균": "the mean",
    "최대|최고|(?:가장|제일) (?:큰|많|높|비싼)": "the largest",
    "최소|최저|(?:가장|제일) (?:작|적|낮|싼)": "the smallest",
}


@dataclass(frozen=True)
class Hints:
    values: str
    source: str
    """The table or merge that the cell must start from, if only one will do."""
    during: str
    """The test for rows of the question's period."""
    subject: str
    absent: str
    yes_or_no: bool


def hints(situation: Situation, links: TableLinks) -> Hints:
    index, history = situation.dataset.values, situation.history
    question, number = situation.turn.question, situation.turn.number
    previous = next(filter(None, map(last_working_code, reversed(history))), "")
    points_back = bool(_POINTS_BACK.search(question))
    defined = _definitions(question, situation.notes)
    named = focus.named_in(f"{question} {defined}", index, situation.today, by="user", turn=number)
    named = focus.distinct([*named, *focus.misspelled_in(question, index, number)], index)
    # A value is still the subject if the last cell used it, and the question goes on from there.
    carried = [
        item
        for item in focus.current(situation.focus, index)
        if item.turn < number and item.table and repr(index.typed(item.column, item.value)) in previous
        if points_back or not links.names_a_table(question)
    ]
    values = [item for item in (*carried, *named) if item.table]
    subjects = [item for item in values if index.identifies(item.column)]
    periods = [item.value for item in named if not item.table]
    # "And P0009?" asks the question before it again, about another value.
    asked = history[-1].question if history and named and _is_fragment(question, links) else question
    asked = f"{asked} {defined}"
    described = links.described(asked)

    recent = links.tables_in(_MEMBERSHIP.sub("", previous))
    needs = [links.holding(item.column) for item in values] + [frozenset([t]) for t, _ in described]
    # With several dated tables and nothing else to go by, the period must not choose one.
    if periods and (len(links.dated()) == 1 or recent or links.choose(asked, needs, recent)):
        needs.append(links.dated())
    tables = links.choose(asked, needs, recent)
    goes_on = points_back or (_PICKS_ONE_OUT.search(question) and {*tables} <= {*recent})
    if goes_on and not subjects:
        tables = links.choose(question, [*needs, *(frozenset([table]) for table in recent)], recent)
    # "Which have no orders?" is about the rows that a merge would drop.
    merged = len(tables) > 1 and (values or not _NEGATED.search(question))
    # "Is it overdue?" names no column, but the user's rule for "overdue" does.
    if subjects and not described and not links.mentioned(asked, tables):
        rules = situation.dataset.library.matching(asked)
        described = links.mentioned(rules[0].text, tables) if rules else []
    certain = len(tables) == 1 and (subjects or described)
    during = _during(question, periods, links.only_date(tables))
    shown = _LAST_COLUMNS.findall(previous) if _ADDS.search(question) and not subjects else []
    kind = _kind_of_answer(question, bool(subjects))
    stated = [
        focus.stated(values, index),
        *(_earlier_limits(question, previous) if _NARROWS.search(question) else ()),
        *(f"{focus.PERIOD} = {period}" for period in periods if not during),
        *(f"see {table}[{column!r}]" for table, column in described),
        f"keep {', '.join(shown)}" if shown else "",
        *(english for korean, english in _GLOSSARY.items() if re.search(korean, question)),
        kind,
    ]
    return Hints(
        values="; ".join(filter(None, stated)),
        source=links.expression(tables) if merged or during or certain else "",
        during=during,
        subject=focus.stated(subjects, index),
        absent=", ".join(item.value for item in subjects if not index.holds(item.column, item.value)),
        yes_or_no=kind == _YES_OR_NO,
    )


def last_working_code(turn: Exchange) -> str:
    return next((cell.code for cell in reversed(turn.cells) if not cell.failed), "")


def _definitions(question: str, notes: Sequence[Note]) -> str:
    """The notes whose key the question uses. Their words count as the question's."""
    asked = {*terms(question)}
    return " ".join(note.text for note in notes if terms(note.key) and {*terms(note.key)} <= asked)


def _earlier_limits(question: str, code: str) -> list[str]:
    """The last cell's tests against numbers, on columns that this question does not speak of."""
    limits = _LIMIT.findall(code)
    return [f"{label} {test}" for label, test in limits if not {*terms(label)} & {*terms(question)}]


def _kind_of_answer(question: str, about_one: bool) -> str:
    if _AMOUNT.search(question):
        return "" if _SEVERAL.search(question) else "a number"
    return _YES_OR_NO if about_one and _POLAR.search(question) else ""


def _is_fragment(question: str, links: TableLinks) -> bool:
    short = len(WORD.findall(question)) <= _FRAGMENT_WORDS
    return short and not links.described(question) and not links.choose(question, [], [])


def _during(question: str, periods: Sequence[str], column: str) -> str:
    """The test for rows of the question's period, where it can mean nothing else."""
    if len(periods) != 1 or not column or _BEYOND_THE_PERIOD.search(question):
        return ""
    first, _, last = periods[0].partition(" to ")
    return f"[{column!r}].dt.normalize().between({first!r}, {last or first!r})"
