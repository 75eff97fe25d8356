"""Trace the numbers in an answer to the texts that could support them."""

from __future__ import annotations

import re
import textwrap
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from threadframe._language.words import STOP_WORDS, is_korean
from threadframe._records import Quote
from threadframe._tracing.answer.assumed_numbers import SIGNIFICANCE_LEVELS
from threadframe._tracing.answer.claims import Claim, MatchRange, exact_claim, read_claims
from threadframe._tracing.answer.labels import count_items, date_parts
from threadframe._tracing.answer.number_context import (
    SMALL_NUMBER_LIMIT,
    NumberContext,
    last_word_position,
    name_topic_terms,
    topic_terms,
)
from threadframe._tracing.answer.p_values import find_p_values
from threadframe._tracing.answer.printed_tables import PrintedLayout, csv_commas_to_tabs, read_printed_layout
from threadframe._tracing.answer.quantities import (
    Quantity,
    normalize_digits,
    read_number_words,
    read_quantities,
)
from threadframe._tracing.answer.table_facts import FactSubject, is_about_subject

FEW_NUMBERS = 3
"""In a text with more numbers than this, some value rounds to any single digit by chance."""
_topics_of_heading = lru_cache(1_024)(name_topic_terms)

# A heading such as "매출(만원)" or "revenue_m" says that the numbers under it are already scaled.
_SCALED_HEADINGS = {
    3: r"[(_ ]천 ?원|thousands|_k\b",
    4: r"[(_ ]만 ?원|_만\b",
    6: r"[(_ ]백만|millions|[(_]million|_mn?\b",
    8: r"[(_ ]억 ?원|_억\b",
    9: r"billions|[(_]billion|_bn?\b",
}
_PERCENT_HEADINGS = r"(?i)%|pct|perc|rate|ratio|share|margin|growth|change|discount|[율률]|비중|퍼센트|증감"
_TOTALS = frozenset({"all", "total", "sum", "mean", "average", "합계", "총계", "전체", "평균"})


class Evidence(NamedTuple):
    """A text that can support a number."""

    kind: Literal["result", "question", "note", "passage", "instructions", "tables", "summary"]
    text: str
    seen_as: str | None = None
    """All that the model still sees of it. A number that is not there too would match only by chance."""
    name: str = ""
    """Of the document, or the table or column, that it is from."""
    subject: FactSubject | None = None
    """For a fact in the tables' description, what it is about. It supports no claim about anything else."""
    earlier: EarlierTurn | None = None


class EarlierTurn(NamedTuple):
    """The turn that evidence is from, if not the present one."""

    number: int
    question: str
    answer: str


class _Owner(NamedTuple):
    """Where a value stands. Both are empty for one outside a table."""

    words: frozenset[str] = frozenset()
    """The names in its row."""
    heading: frozenset[str] = frozenset()
    """The terms of its column's name."""


TracedClaims = list[tuple[Claim, Evidence | None]]


def trace_numbers(answer: str, evidence: Iterable[Evidence], *, settings_too: bool = False) -> TracedClaims:
    """Each number in `answer` that needs support, with the first text in `evidence` that gives it.

    `evidence` is read only as far as is needed. Levels and suppositions are checked only if `settings_too`.
    """
    listed = count_items(answer)
    claims = read_claims(answer, settings_too=settings_too)
    claims = [c for c in claims if not (c.may_count_rows and _size(c) in listed and not _is_in_an_item(c))]
    return list(zip(claims, _sources(claims, evidence), strict=True))


def untraced_numbers(answer: str, evidence: Iterable[Evidence], *, settings_too: bool = False) -> list[str]:
    """The numbers in `answer`, as written and without repeats, that no text in `evidence` supports."""
    traced = trace_numbers(answer, evidence, settings_too=settings_too)
    return list(dict.fromkeys(claim.text for claim, source in traced if source is None))


def is_evidence_for(evidence: Evidence, claim: Claim) -> bool:
    return _sources([claim], [evidence]) != [None]


def unknown_literals(sizes: Iterable[Decimal], evidence: Iterable[Evidence]) -> set[Decimal]:
    """Those of the numbers typed in a cell that no text in `evidence` supports."""
    claims = [exact_claim(size) for size in sizes]
    found = zip(claims, _sources(claims, evidence), strict=True)
    return {_size(claim) for claim, source in found if source is None}


def _sources(claims: list[Claim], evidence: Iterable[Evidence]) -> list[Evidence | None]:
    found: list[Evidence | None] = [None] * len(claims)
    for item in evidence if claims else ():
        waiting = [at for at, claim in enumerate(claims) if not found[at] and _may_be_about(claim, item)]
        facts = _Facts(item) if waiting else None
        supported = [at for at in waiting if facts and facts.support(claims[at])]
        if supported and item.seen_as is not None:
            seen = _Facts(Evidence("summary", item.seen_as))
            supported = [at for at in supported if seen.support(_without_context(claims[at]))]
        for at in supported:
            found[at] = item
        if all(found):
            break
    return found


def _may_be_about(claim: Claim, evidence: Evidence) -> bool:
    """A small count equals some number in an old result or a note by chance, so it must share its topic."""
    if evidence.subject:
        return is_about_subject(claim, evidence.subject, evidence.text)
    is_at_hand = evidence.kind in ("result", "question", "summary") and not evidence.earlier
    if is_at_hand or not _is_small(claim):
        return True
    earlier = evidence.earlier
    source = f"{earlier.question} {earlier.answer} {evidence.text}" if earlier else evidence.text
    if not topic_terms(claim.around.clause) or is_korean(claim.around.line) != is_korean(source):
        # There are no words to compare: "It was 7", or the answer is in another language.
        return True
    shared = topic_terms(claim.around.line) & topic_terms(source)
    if earlier or len(shared) != 1:
        return bool(shared)
    # In prose about the same things, one word is shared by chance. The unit must agree too.
    return not claim.around.unit or f"{claim.text}{claim.around.unit}" in source.casefold()


def _is_in_an_item(claim: Claim) -> bool:
    """A number inside a list's item or a table's row does not count the items."""
    return bool(re.match(r"\s*(?:[-*•] |\||\d+[.)] )", claim.around.before))


def _is_small(claim: Claim) -> bool:
    """Whether it is a count of a digit or two in a sentence, and not a literal in code."""
    reading = claim.targets[0].reading
    return (
        bool(claim.around.line.strip())
        and reading.size < SMALL_NUMBER_LIMIT
        and reading.step == 1
        and not reading.percent
    )


def _without_context(claim: Claim) -> Claim:
    return replace(claim, p=None, subject="", around=NumberContext())


def _size(claim: Claim) -> Decimal:
    return claim.targets[0].reading.size


class _Facts:
    """The numbers in one text of evidence."""

    def __init__(self, evidence: Evidence) -> None:
        text = csv_commas_to_tabs(normalize_digits(evidence.text))
        # A passage is prose: nothing in it is a row, or a list whose items could be counted.
        self._layout = layout = (
            PrintedLayout() if evidence.kind in ("passage", "tables") else read_printed_layout(text)
        )
        self._earlier = earlier = evidence.earlier
        self._topics = topic_terms(f"{earlier.question} {text}") if earlier else frozenset()
        self._date_parts = date_parts(text)
        self._labels: set[Decimal] = set()
        self._scales = {
            scale for scale, words in _SCALED_HEADINGS.items() if re.search(rf"(?i)(?<!\d)(?:{words})", text)
        }
        self._row_words = Counter(word for row in layout.rows for word in row.words - layout.headings)
        self._owners: defaultdict[Decimal, set[_Owner]] = defaultdict(set)
        for value in read_number_words(text):
            self._owners[value].add(_Owner())
        label_starts = {position for start, end in layout.label_spans for position in range(start, end)}
        quantities = read_quantities(text)
        self._kind = evidence.kind
        self._p_values = find_p_values(text, quantities) if evidence.kind == "result" else []
        for quantity in quantities:
            if quantity.start in label_starts or _ends_a_name(quantity):
                self._labels.add(quantity.size)
                continue
            owner = _Owner(
                layout.words_at(quantity.start), _topics_of_heading(layout.heading_at(quantity.start))
            )
            for reading in quantity.readings:
                value = -reading.size if quantity.sign < 0 else reading.size
                self._owners[value].add(owner)
                if reading.percent:
                    self._owners[value / 100].add(owner)
        # A letter such as F or p also stands beside numbers that are not its own.
        named = {term for owners in self._owners.values() for each in owners for term in each.heading}
        self._measures = {term for term in named if len(term) > 1 or not term.isascii()}
        self._owner_words = {
            word for owners in self._owners.values() for each in owners for word in each.words
        }
        self._few = len(quantities) <= FEW_NUMBERS
        self._values = sorted(self._owners)
        self._fractions = [value for value in self._values if _has_fraction(value)]
        # A share is a fraction, or else all or nothing: a count of 3 is not 300%.
        self._shares = [value for value in self._values if _has_fraction(value) or abs(value) <= 1]
        has_percentages = self._few or re.search(_PERCENT_HEADINGS, text)
        self._percentages = self._values if has_percentages else self._shares

    def support(self, claim: Claim) -> bool:
        if claim.p and self._kind == "result":
            target = claim.targets[0]
            if claim.p != "=":
                return any(p <= _size(claim) if claim.p == "<" else p >= _size(claim) for p in self._p_values)
            # With one digit, as in "p = 0.03", some other number in a test's output would match by chance.
            if target.reading.step < 1 and _size(claim) < 10 * target.reading.step:
                return any(target.low <= p <= target.high for p in self._p_values)
        if claim.p in ("<", ">") and _size(claim) in SIGNIFICANCE_LEVELS and self._kind != "passage":
            return False  # That the user named the level does not show that it was met.
        # What is said of one row, under its own name, is not a count of the rows.
        counts_rows = claim.may_count_rows and self._row_words[claim.subject] != 1
        counts_rows = counts_rows and not (_is_small(claim) and self._counts_something_else(claim))
        return (
            any(self._fits(value, claim) for t in claim.targets for value in self._matches(t, claim.sign))
            or (counts_rows and _size(claim) in self._layout.row_counts)
            or (claim.may_be_label and _size(claim) in self._labels)
            or (claim.may_be_date_part and _size(claim) in self._date_parts)
        )

    def _matches(self, target: MatchRange, sign: int) -> Iterator[Decimal]:
        low, high, reading = target.low, target.high, target.reading
        if target.coarse and not (self._few and reading.size):
            low = high = reading.size
        if reading.percent:
            yield from _between(self._percentages, low, high, sign)
            yield from _between(self._shares, low / 100, high / 100, sign)
            return
        yield from _between(self._values, low, high, sign)
        low, high = low.scaleb(-reading.scale), high.scaleb(-reading.scale)
        if reading.scale in self._scales:
            yield from _between(self._values, low, high, sign)
        elif reading.scale and reading.size >= 100 * reading.step:
            # The cell may have divided already: 47.7192 for "47.7M". Three digits rarely match by chance.
            yield from _between(self._fractions, low, high, sign)

    def _fits(self, value: Decimal, claim: Claim) -> bool:
        """A2's 50 does not support "A1 has 50", unless the sentence speaks of A2 as well."""
        owners = self._owners[value]
        if _is_small(claim):
            owners = {each for each in owners if self._is_its_column(each, claim)}
            return any(self._is_its_row(each, claim) for each in owners)
        return claim.subject not in self._row_words or any(
            not words or words & _TOTALS or any(word in claim.around.line for word in words)
            for words, _ in owners
        )

    def _is_its_column(self, owner: _Owner, claim: Claim) -> bool:
        """The count of cancellations does not support "5 returns", nor "A had 3 returns and B had 5"."""
        around = claim.around
        # Words that the result does not explain may be the other column's name in other words.
        unexplained = (
            topic_terms(around.clause)
            - self._measures
            - topic_terms(" ".join(self._rows_named(around.clause)))
        )
        if around.is_the_whole or (len(unexplained) > 1 and around.clause.isascii()):
            return True
        if owner.heading and around.nearest & self._measures:
            return bool(owner.heading & topic_terms(around.clause))
        rows = self._rows_named(around.clause)
        is_only_a_row = rows and topic_terms(around.clause) <= topic_terms(" ".join(rows))
        if owner.heading and is_only_a_row and topic_terms(around.line) & self._measures:
            return bool(owner.heading & topic_terms(around.line))
        return True

    def _is_its_row(self, owner: _Owner, claim: Claim) -> bool:
        around = claim.around
        if not owner.words or owner.words & _TOTALS:
            return True
        if self._rows_named(around.clause):
            return bool(owner.words & self._rows_named(f"{around.clause} {around.unclaimed}"))
        if named := self._rows_named(around.line):
            # In "A had 5 returns, and the most was 9", the 9 may be anyone's.
            is_one_subject = bool(around.nearest & self._measures)
            return bool(owner.words & named) or not (is_one_subject or self._earlier) or self._was_said(claim)
        # With no row named, it is that of an earlier answer, or of the row that the conversation was on.
        earlier = self._earlier
        if not earlier or self._was_said(claim):
            return True
        if around.is_a_total:
            return False
        return bool(owner.words & self._rows_named(f"{earlier.question} {earlier.answer}".casefold()))

    def _counts_something_else(self, claim: Claim) -> bool:
        """Whether its words are those of a column or a row of the result, or of no part of an old one."""
        around = claim.around
        if self._earlier and not (self._was_said(claim) or topic_terms(around.clause) <= self._topics):
            return True
        if around.is_the_whole:
            return False
        if any(topic_terms(word) & around.nearest for word in self._rows_named(around.clause)):
            return True
        is_of_a_row = self._rows_named(around.line) or not self._layout.rows or self._earlier
        return bool(around.nearest & self._measures and is_of_a_row)

    def _rows_named(self, text: str) -> set[str]:
        """The words of `text` that name a row with a number. A word that every row has names none."""
        telling = (word for word in self._owner_words if self._row_words[word] < len(self._layout.rows))
        return {
            word
            for word in telling
            if word in text and word not in STOP_WORDS - {"a"} and last_word_position(word, text) >= 0
        }

    def _was_said(self, claim: Claim) -> bool:
        said = read_quantities(self._earlier.answer) if self._earlier else []
        return any(each.size == _size(claim) for each in said)


def _ends_a_name(quantity: Quantity) -> bool:
    """매장3 is an id, just as S3 is."""
    short = quantity.end - quantity.start < 4 and not quantity.after[:1].strip()
    return short and bool(re.search(r"[가-힣]{2}[-_]?\Z", quantity.before[-3:]))


def _has_fraction(value: Decimal) -> bool:
    return value != value.to_integral_value()


def _between(values: list[Decimal], low: Decimal, high: Decimal, sign: int) -> Iterator[Decimal]:
    """With no sign written, either will do: "fell by 12%" says it in words."""
    if sign >= 0:
        yield from values[bisect_left(values, low) : bisect_right(values, high)]
    if sign <= 0:
        yield from values[bisect_left(values, -high) : bisect_right(values, -low)]


_EXCERPT_CHARS = 300


def find_quoted_numbers(traced: TracedClaims) -> tuple[Quote, ...]:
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
    holding = [each for each in sentences if is_evidence_for(Evidence("question", each), claim)]
    best = max(
        holding, key=lambda each: len(topic_terms(each) & topic_terms(claim.around.line)), default=text
    )
    return textwrap.shorten(best, _EXCERPT_CHARS, placeholder=" …")
