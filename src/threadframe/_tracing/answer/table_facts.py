"""Decides whether a fact in the tables' description, such as a row count, is what a claim speaks of."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from threadframe._tracing.answer.claims import Claim
from threadframe._tracing.answer.number_context import (
    SMALL_NUMBER_LIMIT,
    NumberContext,
    last_word_position,
    name_topic_terms,
    topic_terms,
)
from threadframe._tracing.answer.quantities import read_quantities

# What follows a number that gives a table's size: "120 rows", "5개 열".
_UNITS = {
    "rows": r"\W{0,3}(?:rows?\b|records?\b|entries|(?:개의? ?)?(?:행|레코드))",
    "columns": r"\W{0,3}(?:columns?\b|fields\b|(?:개의? ?)?(?:열|컬럼))",
}
_HEDGES = r"about|around|roughly|approx|약 |대략|~|정도|가량"
_MARGIN = Decimal("0.01")


@dataclass(frozen=True)
class FactSubject:
    """What a fact in the tables' description is about."""

    what: Literal["rows", "estimate", "columns", "tables", "range", "column", "value"]
    name: str
    """The table whose size it gives, the word for what it counts, the column, or the value itself."""
    is_only: bool = False
    """Whether there is no other table, so that a claim need not name this one."""


def is_about_subject(claim: Claim, subject: FactSubject, fact: str) -> bool:
    """Whether a claim speaks of the subject of a fact, so that the fact's numbers can support it."""
    around = claim.context
    line = f"{around.before}{claim.text}{around.after}"
    match subject.what:
        case "value":
            # The 20 of the age band 20대 is a name, where the answer writes it so.
            return bool(fact) and fact.casefold() in line
        case "tables":
            return subject.name in around.clause and not topic_terms(around.clause)
        case "column":
            return _is_named(subject, around)
        case "range":
            return _is_named(subject, around) and _states_both_ends(line, fact)
        case "estimate" if not re.search(_HEDGES, around.clause):
            return False
    return _states_table_size(claim, subject)


def _is_named(subject: FactSubject, around: NumberContext) -> bool:
    if name_terms := name_topic_terms(subject.name):
        return bool(name_terms & topic_terms(around.line))
    return last_word_position(subject.name, around.line) >= 0


def _states_both_ends(line: str, fact: str) -> bool:
    """Whether the line gives a whole range. One end by itself would be a claim about some row."""
    stated = [quantity.size for quantity in read_quantities(line)]
    ends = [quantity.size for quantity in read_quantities(fact)]
    return all(any(abs(size - end) <= end * _MARGIN for size in stated) for end in ends)


def _states_table_size(claim: Claim, subject: FactSubject) -> bool:
    around = claim.context
    units = [unit for unit, pattern in _UNITS.items() if re.match(pattern, around.after)]
    if (subject.what == "columns") != (units == ["columns"]):
        return False
    name_terms = name_topic_terms(subject.name)
    is_named = _is_named(subject, around)
    # A large number does not equal a table's size by chance.
    if around.is_the_whole or claim.size >= SMALL_NUMBER_LIMIT:
        if name_terms & around.nearest_terms:
            return True
        if units and (is_named or around.is_the_whole):
            return True
    # "120 orders" gives a table's size, and "120 late orders" does not.
    is_unqualified = topic_terms(around.clause) <= name_terms
    if not units:
        return is_unqualified and is_named
    return bool(name_terms & topic_terms(around.clause)) or (is_unqualified and (is_named or subject.is_only))
