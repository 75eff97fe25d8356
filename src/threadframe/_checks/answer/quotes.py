"""The numbers of an answer that were taken from a text, and not computed."""

from __future__ import annotations

import re
import textwrap

from threadframe._checks.answer.claims import Claim
from threadframe._checks.answer.clauses import topics
from threadframe._checks.answer.numbers import Evidence, Traced, supports
from threadframe._records import Quote

_EXCERPT_CHARS = 300


def quotes_in(traced: Traced) -> tuple[Quote, ...]:
    """A number that is written twice counts as computed if either was."""
    computed = {claim.text for claim, source in traced if not source or source.kind == "result"}
    found = {claim.text: _quote(claim, source) for claim, source in reversed(traced) if source}
    return tuple(found[text] for text in dict.fromkeys(c.text for c, _ in traced) if text not in computed)


def _quote(claim: Claim, source: Evidence) -> Quote:
    if source.kind == "passage":
        return Quote(claim.text, "document", source.name, _sentence_with(claim, source.text))
    return Quote(claim.text, source.kind, source.name, source.text if source.kind == "tables" else "")


def _sentence_with(claim: Claim, text: str) -> str:
    sentences = re.split(r"(?<=[.!?])\s+|\n", text)
    holding = [each for each in sentences if supports(Evidence("question", each), claim)]
    best = max(holding, key=lambda each: len(topics(each) & topics(claim.around.line)), default=text)
    return textwrap.shorten(best, _EXCERPT_CHARS, placeholder=" …")
