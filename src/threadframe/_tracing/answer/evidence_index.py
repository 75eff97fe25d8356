"""Indexes the numbers in one text of evidence, and tests claims against them."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, Protocol

from threadframe._language.words import STOP_WORDS
from threadframe._tracing.answer.assumed_numbers import SIGNIFICANCE_LEVELS
from threadframe._tracing.answer.claims import Claim, MatchRange
from threadframe._tracing.answer.labels import date_parts
from threadframe._tracing.answer.number_context import (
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
# A heading under which a plain 12.5 may be a percentage: "rate", "비중".
_PERCENT_HEADINGS = r"(?i)%|pct|perc|rate|ratio|share|margin|growth|change|discount|[율률]|비중|퍼센트|증감"
# Words that label a row of totals.
_TOTALS = frozenset({"all", "total", "sum", "mean", "average", "합계", "총계", "전체", "평균"})
_NEVER_ROW_NAMES = STOP_WORDS - {"a"}  # A row may be called A.


class _Turn(Protocol):
    """The question and the answer of an earlier turn."""

    @property
    def question(self) -> str: ...

    @property
    def answer(self) -> str: ...


class _Cell(NamedTuple):
    """Where a value stands in a printed table. Both fields are empty for one outside a table."""

    row_words: frozenset[str] = frozenset()
    """The names in its row."""
    heading: frozenset[str] = frozenset()
    """The terms of its column's name."""


class EvidenceIndex:
    """The numbers in one text of evidence, each with the row and the column that it stands in.

    The arguments are the fields of an `Evidence`.
    """

    def __init__(self, kind: str, text: str, earlier: _Turn | None = None) -> None:
        text = csv_commas_to_tabs(normalize_digits(text))
        quantities = read_quantities(text)
        self._kind = kind
        self._earlier = earlier
        self._earlier_topics = topic_terms(f"{earlier.question} {text}") if earlier else frozenset()
        # A passage is prose: nothing in it is a row, or a list whose items could be counted.
        self._layout = PrintedLayout() if kind in ("passage", "tables") else read_printed_layout(text)
        self._rows_per_word = Counter(
            word for row in self._layout.rows for word in row.words - self._layout.headings
        )
        self._date_parts = date_parts(text)
        self._p_values = find_p_values(text, quantities) if kind == "result" else []
        self._heading_scales = {
            scale for scale, words in _SCALED_HEADINGS.items() if re.search(rf"(?i)(?<!\d)(?:{words})", text)
        }

        self._labels: set[Decimal] = set()
        self._cells_by_value: defaultdict[Decimal, set[_Cell]] = defaultdict(set)
        self._add_numbers(text, quantities)
        cells = {cell for cells in self._cells_by_value.values() for cell in cells}
        self._row_names = {word for cell in cells for word in cell.row_words}
        # A letter such as F or p also stands beside numbers that are not its own.
        self._column_terms = {
            term for cell in cells for term in cell.heading if len(term) > 1 or not term.isascii()
        }

        self._has_few_numbers = len(quantities) <= FEW_NUMBERS
        self._values = sorted(self._cells_by_value)
        self._fractions = [value for value in self._values if _has_fraction(value)]
        # A share is a fraction, or else all or nothing: a count of 3 is not 300%.
        self._shares = [value for value in self._values if _has_fraction(value) or abs(value) <= 1]
        has_percentages = self._has_few_numbers or re.search(_PERCENT_HEADINGS, text)
        self._percentages = self._values if has_percentages else self._shares

    def supports(self, claim: Claim) -> bool:
        """Whether the text has the claim's number: as a value, a count of rows, an id or a part of a date."""
        if claim.p_relation and (verdict := self._judge_p_value(claim)) is not None:
            return verdict
        values = (value for target in claim.ranges for value in self._matching_values(target, claim.sign))
        return (
            any(self._is_in_the_right_cell(value, claim) for value in values)
            or (claim.size in self._layout.row_counts and self._may_count_these_rows(claim))
            or (claim.may_be_label and claim.size in self._labels)
            or (claim.may_be_date_part and claim.size in self._date_parts)
        )

    def _add_numbers(self, text: str, quantities: list[Quantity]) -> None:
        layout = self._layout
        for value in read_number_words(text):
            self._cells_by_value[value].add(_Cell())
        label_positions = {position for start, end in layout.label_spans for position in range(start, end)}
        for quantity in quantities:
            if quantity.start in label_positions or _ends_a_name(quantity):
                self._labels.add(quantity.size)
                continue
            cell = _Cell(
                layout.words_at(quantity.start), _topics_of_heading(layout.heading_at(quantity.start))
            )
            for reading in quantity.readings:
                value = -reading.size if quantity.sign < 0 else reading.size
                self._cells_by_value[value].add(cell)
                if reading.percent:
                    self._cells_by_value[value / 100].add(cell)

    def _judge_p_value(self, claim: Claim) -> bool | None:
        """Whether a claim about a p-value holds, or None if it is to be traced as any other number is."""
        if self._kind != "result":
            # That the user named the level does not show that it was met.
            is_level = claim.p_relation != "=" and claim.size in SIGNIFICANCE_LEVELS
            return False if is_level and self._kind != "passage" else None
        if claim.p_relation == "<":
            return any(p_value <= claim.size for p_value in self._p_values)
        if claim.p_relation == ">":
            return any(p_value >= claim.size for p_value in self._p_values)
        # With one digit, as in "p = 0.03", some other number in a test's output would match by chance.
        target = claim.ranges[0]
        if target.reading.step < 1 and claim.size < 10 * target.reading.step:
            return any(target.low <= p_value <= target.high for p_value in self._p_values)
        return None

    def _matching_values(self, target: MatchRange, sign: int) -> Iterator[Decimal]:
        reading = target.reading
        low, high = target.low, target.high
        if target.coarse and not (self._has_few_numbers and reading.size):
            low = high = reading.size
        if reading.percent:
            yield from _values_between(self._percentages, low, high, sign)
            yield from _values_between(self._shares, low / 100, high / 100, sign)
            return
        yield from _values_between(self._values, low, high, sign)
        low, high = low.scaleb(-reading.scale), high.scaleb(-reading.scale)
        if reading.scale in self._heading_scales:
            yield from _values_between(self._values, low, high, sign)
        elif reading.scale and reading.size >= 100 * reading.step:
            # The cell may have divided already: 47.7192 for "47.7M". Three digits rarely match by chance.
            yield from _values_between(self._fractions, low, high, sign)

    def _is_in_the_right_cell(self, value: Decimal, claim: Claim) -> bool:
        """Whether the value stands where the claim says it does.

        A2's 50 does not support "A1 has 50", unless the sentence speaks of A2 as well.
        """
        cells = self._cells_by_value[value]
        if claim.is_small_count:
            return any(self._is_its_column(cell, claim) and self._is_its_row(cell, claim) for cell in cells)
        if claim.subject not in self._rows_per_word:
            return True
        return any(
            _is_of_no_one_row(cell) or any(word in claim.context.line for word in cell.row_words)
            for cell in cells
        )

    def _is_its_column(self, cell: _Cell, claim: Claim) -> bool:
        """Whether the claim may be about the cell's column.

        The count of cancellations does not support "5 returns", nor "A had 3 returns and B had 5".
        """
        around = claim.context
        if not cell.heading or around.is_the_whole:
            return True
        clause_terms = topic_terms(around.clause)
        rows = self._rows_named(around.clause)
        row_terms = topic_terms(" ".join(rows))
        # Words that the result does not explain may be the other column's name in other words.
        unexplained = clause_terms - self._column_terms - row_terms
        if len(unexplained) > 1 and around.clause.isascii():
            return True
        if around.nearest_terms & self._column_terms:
            return bool(cell.heading & clause_terms)
        line_terms = topic_terms(around.line)
        names_only_a_row = rows and clause_terms <= row_terms
        if names_only_a_row and line_terms & self._column_terms:
            return bool(cell.heading & line_terms)
        return True

    def _is_its_row(self, cell: _Cell, claim: Claim) -> bool:
        """Whether the claim may be about the cell's row."""
        around = claim.context
        if _is_of_no_one_row(cell):
            return True
        if self._rows_named(around.clause):
            return bool(cell.row_words & self._rows_named(f"{around.clause} {around.numberless_clauses}"))
        if rows := self._rows_named(around.line):
            if cell.row_words & rows or self._was_in_earlier_answer(claim):
                return True
            # In "A had 5 returns, and the most was 9", the 9 may be anyone's.
            names_a_column = bool(around.nearest_terms & self._column_terms)
            return not (names_a_column or self._earlier)
        # With no row named, it is that of an earlier answer, or of the row that the conversation was on.
        earlier = self._earlier
        if not earlier or self._was_in_earlier_answer(claim):
            return True
        if around.is_a_total:
            return False
        return bool(cell.row_words & self._rows_named(f"{earlier.question} {earlier.answer}".casefold()))

    def _may_count_these_rows(self, claim: Claim) -> bool:
        # What is said of one row, under its own name, is not a count of the rows.
        if not claim.may_count_rows or self._rows_per_word[claim.subject] == 1:
            return False
        return not (claim.is_small_count and self._counts_something_else(claim))

    def _counts_something_else(self, claim: Claim) -> bool:
        """Whether its words are those of a column or a row of the result, or of no part of an old one."""
        around = claim.context
        if self._earlier:
            is_on_its_topic = topic_terms(around.clause) <= self._earlier_topics
            if not (is_on_its_topic or self._was_in_earlier_answer(claim)):
                return True
        if around.is_the_whole:
            return False
        if any(topic_terms(word) & around.nearest_terms for word in self._rows_named(around.clause)):
            return True
        is_of_a_row = self._rows_named(around.line) or not self._layout.rows or self._earlier
        return bool(around.nearest_terms & self._column_terms and is_of_a_row)

    def _rows_named(self, text: str) -> set[str]:
        """The words of `text` that name a row with a number. A word that every row has names none."""
        distinctive = (word for word in self._row_names if self._rows_per_word[word] < len(self._layout.rows))
        return {
            word
            for word in distinctive
            if word in text and word not in _NEVER_ROW_NAMES and last_word_position(word, text) >= 0
        }

    def _was_in_earlier_answer(self, claim: Claim) -> bool:
        if not self._earlier:
            return False
        return any(quantity.size == claim.size for quantity in read_quantities(self._earlier.answer))


def _is_of_no_one_row(cell: _Cell) -> bool:
    """Whether a value is outside any named row, or in a row of totals."""
    return not cell.row_words or bool(cell.row_words & _TOTALS)


def _ends_a_name(quantity: Quantity) -> bool:
    """Whether the digits end a Korean name: 매장3 is an id, just as S3 is."""
    is_short_suffix = quantity.end - quantity.start < 4 and not quantity.after[:1].strip()
    return is_short_suffix and bool(re.search(r"[가-힣]{2}[-_]?\Z", quantity.before[-3:]))


def _has_fraction(value: Decimal) -> bool:
    return value != value.to_integral_value()


def _values_between(values: list[Decimal], low: Decimal, high: Decimal, sign: int) -> Iterator[Decimal]:
    """The sorted `values` in a range. With no sign written, either will do: "fell by 12%" has it in words."""
    if sign >= 0:
        yield from values[bisect_left(values, low) : bisect_right(values, high)]
    if sign <= 0:
        yield from values[bisect_left(values, -high) : bisect_right(values, -low)]
