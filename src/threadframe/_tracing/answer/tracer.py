"""Traces the numbers in an answer to the texts that support them."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Literal, NamedTuple

from threadframe._language.words import is_korean
from threadframe._records import Quote
from threadframe._tracing.answer.claims import Claim, exact_claim, read_claims
from threadframe._tracing.answer.evidence_index import EvidenceIndex
from threadframe._tracing.answer.labels import count_items
from threadframe._tracing.answer.number_context import (
    NumberContext,
    topic_terms,
)
from threadframe._tracing.answer.table_facts import FactSubject, is_about_subject

_EXCERPT_CHARS = 300
# The start of a bullet, a table's row or a numbered item.
_LIST_ITEM = r"\s*(?:[-*•] |\||\d+[.)] )"


class Evidence(NamedTuple):
    """A text that can support a number."""

    kind: Literal["result", "question", "note", "passage", "instructions", "tables", "summary", "thread"]
    text: str
    seen_as: str | None = None
    """All that the model still sees of it. A number that is not there too would match only by chance."""
    name: str = ""
    """The name of the document, table or column that it is from, or the date of another thread's turn."""
    subject: FactSubject | None = None
    """For a fact in the tables' description, what it is about. It supports no claim about anything else."""
    earlier: EarlierTurn | None = None
    turn_id: str = ""
    """The id of the turn that it is from, if that is in another thread."""


class EarlierTurn(NamedTuple):
    """The turn that evidence is from, if not the present one."""

    number: int
    question: str
    answer: str


TracedClaims = list[tuple[Claim, Evidence | None]]
"""Each claim of an answer, with the evidence for it or None."""


def trace_numbers(answer: str, evidence: Iterable[Evidence], *, settings_too: bool = False) -> TracedClaims:
    """Pairs each number in `answer` that needs support with the first text in `evidence` that gives it.

    `evidence` is read only as far as is needed. Levels and suppositions are checked only if `settings_too`.
    """
    item_counts = count_items(answer)
    claims = read_claims(answer, settings_too=settings_too)
    claims = [claim for claim in claims if not _counts_listed_items(claim, item_counts)]
    return list(zip(claims, _find_sources(claims, evidence), strict=True))


def untraced_numbers(answer: str, evidence: Iterable[Evidence], *, settings_too: bool = False) -> list[str]:
    """The numbers in `answer`, as written and without repeats, that no text in `evidence` supports."""
    traced = trace_numbers(answer, evidence, settings_too=settings_too)
    return list(dict.fromkeys(claim.text for claim, source in traced if source is None))


def is_evidence_for(evidence: Evidence, claim: Claim) -> bool:
    """Whether this one text supports the claim."""
    return _find_sources([claim], [evidence]) != [None]


def unknown_literals(sizes: Iterable[Decimal], evidence: Iterable[Evidence]) -> set[Decimal]:
    """Those of the numbers hardcoded in a cell that no text in `evidence` supports."""
    claims = [exact_claim(size) for size in sizes]
    found = zip(claims, _find_sources(claims, evidence), strict=True)
    return {claim.size for claim, source in found if source is None}


def _find_sources(claims: list[Claim], evidence: Iterable[Evidence]) -> list[Evidence | None]:
    """For each claim, the first text that supports it, or None."""
    if not claims:
        return []
    sources: dict[int, Evidence] = {}
    for item in evidence:
        candidates = {
            position: claim
            for position, claim in enumerate(claims)
            if position not in sources and _may_be_about(claim, item)
        }
        sources |= dict.fromkeys(_supported_positions(candidates, item), item)
        if len(sources) == len(claims):
            break
    return [sources.get(position) for position in range(len(claims))]


def _supported_positions(claims: dict[int, Claim], evidence: Evidence) -> list[int]:
    if not claims:
        return []
    index = EvidenceIndex(evidence.kind, evidence.text, evidence.earlier)
    supported = [position for position, claim in claims.items() if index.supports(claim)]
    if not supported or evidence.seen_as is None:
        return supported
    seen = EvidenceIndex("summary", evidence.seen_as)
    return [position for position in supported if seen.supports(_without_context(claims[position]))]


def _may_be_about(claim: Claim, evidence: Evidence) -> bool:
    """Whether a text is on the claim's topic, where that matters.

    A small count equals some number in an old result or a note by chance, so those must share its topic.
    """
    if evidence.subject:
        return is_about_subject(claim, evidence.subject, evidence.text)
    is_current = evidence.kind in ("result", "question", "summary") and not evidence.earlier
    if is_current or not claim.is_small_count:
        return True
    earlier = evidence.earlier
    source = f"{earlier.question} {earlier.answer} {evidence.text}" if earlier else evidence.text
    if not topic_terms(claim.context.clause) or is_korean(claim.context.line) != is_korean(source):
        # There are no words to compare: "It was 7", or the answer is in another language.
        return True
    shared = topic_terms(claim.context.line) & topic_terms(source)
    if earlier or len(shared) != 1:
        return bool(shared)
    # In prose about the same things, one word is shared by chance. The unit must agree too.
    return not claim.context.unit or f"{claim.text}{claim.context.unit}" in source.casefold()


def _counts_listed_items(claim: Claim, item_counts: set[int]) -> bool:
    """Whether it counts the answer's own list. A number inside an item or a table's row does not."""
    return (
        claim.may_count_rows and claim.size in item_counts and not re.match(_LIST_ITEM, claim.context.before)
    )


def _without_context(claim: Claim) -> Claim:
    return replace(claim, p_relation=None, subject="", context=NumberContext())


def find_quoted_numbers(traced: TracedClaims) -> tuple[Quote, ...]:
    """Finds the numbers that no cell computed, but that a document, a note or another text gave.

    A number that is written twice counts as computed if either was.
    """
    not_quoted = {claim.text for claim, source in traced if not source or source.kind == "result"}
    quotes: dict[str, Quote] = {}
    for claim, source in traced:
        if source and claim.text not in not_quoted and claim.text not in quotes:
            quotes[claim.text] = _make_quote(claim, source)
    return tuple(quotes.values())


def _make_quote(claim: Claim, source: Evidence) -> Quote:
    if source.kind == "passage":
        return Quote(claim.text, "document", source.name, _sentence_with(claim, source.text))
    text = source.text if source.kind == "tables" else ""
    return Quote(claim.text, source.kind, source.name, text, source.turn_id)


def _sentence_with(claim: Claim, text: str) -> str:
    """The sentence of `text` that has the number, and that shares the most terms with the claim."""
    sentences = re.split(r"(?<=[.!?])\s+|\n", text)
    supporting = [
        sentence for sentence in sentences if is_evidence_for(Evidence("question", sentence), claim)
    ]
    claim_terms = topic_terms(claim.context.line)
    best = max(supporting, key=lambda sentence: len(topic_terms(sentence) & claim_terms), default=text)
    return textwrap.shorten(best, _EXCERPT_CHARS, placeholder=" …")
