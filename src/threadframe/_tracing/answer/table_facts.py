"""Whether a claim is about the table or the column that a fact in the tables' description is about."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from threadframe._tracing.answer.claims import Claim
from threadframe._tracing.answer.number_context import (
    SMALL_NUMBER_LIMIT,
    last_word_position,
    name_topic_terms,
    topic_terms,
)
from threadframe._tracing.answer.quantities import read_quantities

_UNITS = {
    "rows": r"\W{0,3}(?:rows?\b|records?\b|entries|(?:개의? ?)?(?:행|레코드))",
    "columns": r"\W{0,3}(?:columns?\b|fields\b|(?:개의? ?)?(?:열|컬럼))",
}
_HEDGES = r"about|around|roughly|approx|약 |대략|~|정도|가량"
_MARGIN = Decimal("0.01")


@dataclass(frozen=True)
class FactSubject:
    """What a fact is about."""

    what: Literal["rows", "estimate", "columns", "tables", "range", "column", "value"]
    name: str
    """The table whose size it gives, the word for what it counts, the column, or the value itself."""
    is_only: bool = False
    """There is no other table, so a claim need not name it."""


def is_about_subject(claim: Claim, subject: FactSubject, fact: str) -> bool:
    around, name = claim.around, name_topic_terms(subject.name)
    is_named = bool(name & topic_terms(around.line)) or (
        not name and last_word_position(subject.name, around.line) >= 0
    )
    if subject.what == "value":
        # The 20 of the age band 20대 is a name, where the answer writes it so.
        return bool(fact) and fact.casefold() in f"{around.before}{claim.text}{around.after}"
    if subject.what == "tables":
        return subject.name in around.clause and not topic_terms(around.clause)
    if subject.what == "column":
        return is_named
    if subject.what == "range":
        # One end by itself would be a claim about some row.
        stated = [each.size for each in read_quantities(f"{around.before}{claim.text}{around.after}")]
        ends = [each.size for each in read_quantities(fact)]
        return is_named and all(any(abs(size - end) <= end * _MARGIN for size in stated) for end in ends)
    if subject.what == "estimate" and not re.search(_HEDGES, around.clause):
        return False
    units = [what for what, unit in _UNITS.items() if re.match(unit, around.after)]
    if (subject.what == "columns") != (units == ["columns"]):
        return False
    # "120 orders" gives a table's size, and "120 late orders" does not.
    is_unqualified = topic_terms(around.clause) <= name
    # A large number does not equal a table's size by chance.
    is_sure = around.is_the_whole or claim.targets[0].reading.size >= SMALL_NUMBER_LIMIT
    if is_sure and (name & around.nearest or (units and (is_named or around.is_the_whole))):
        return True
    if units:
        return bool(name & topic_terms(around.clause)) or (is_unqualified and (is_named or subject.is_only))
    return is_unqualified and is_named
