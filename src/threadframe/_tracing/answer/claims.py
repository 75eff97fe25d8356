"""Works out what each number in an answer claims, from the words around it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from decimal import Decimal

from threadframe._tracing.answer.assumed_numbers import (
    find_assumed_numbers,
    has_words_beside,
    sentence_around,
)
from threadframe._tracing.answer.labels import mask_markup
from threadframe._tracing.answer.number_context import SMALL_NUMBER_LIMIT, NumberContext
from threadframe._tracing.answer.p_values import PValueRelation, is_criterion, relation_to_p
from threadframe._tracing.answer.quantities import NumberReading, Quantity, normalize_digits, read_quantities

_EARLIEST_YEAR = 1800
MAX_ROUGH_ERROR = Decimal("0.15")
"""How far "about 100" may be from the value, as a share of it."""
MIN_SILENTLY_ROUNDED = 10_000
"""From here up, people round to trailing zeros without saying "about"."""
_LIKELY_YEARS = range(1990, 2050)

# Emphasis marks or a currency sign, between a word and its number.
_LEAD_IN = r"[ *_$₩€£¥]*$"
# Each of these pairs has the words before a number, and those after it. "about 100", "100개 정도".
_ABOUT = (
    r"(?i)(?:\b(?:about|around|roughly|approx\w*\.?|some|nearly|almost|close to)"
    rf"|(?<![가-힣])(?:약|대략|거의)|(?<!\d)~|≈){_LEAD_IN}",
    r"\** ?[가-힣]{0,2} ?(?:정도|가량|쯤|내외|안팎|수준|남짓|가까이)",
)
# "over 100", "100+", "100여 개".
_OVER = (
    rf"(?i)(?:\b(?:over|more than|above|at least)|[\w²|] ?[>≥]){_LEAD_IN}",
    r"\+|여|\** ?[가-힣]{0,3} ?(?:이상|넘|초과)|\** ?원대",
)
# "under 100", "100개 미만".
_UNDER = (
    rf"(?i)(?:\b(?:under|less than|fewer than|below|nearly|almost)|[<≤]){_LEAD_IN}",
    r"\** ?[가-힣]{0,2} ?(?:미만|이하|가까이)",
)
# A measure, and not a count: "$4", "판매량은 4", "4 units", "4원".
# No rule here names what is counted or measured: "the stock is 4" and "the dose is 4" are one sentence.
_MEASURED = (
    r"(?i)(?:[$₩€£¥]|KRW|USD|EUR|[량액률율][은는이가도:]? (?:총 )?)[ *]*$",
    r"(?i)\** ?(?:(?:(?:unit|piece|pc|dollar|euro|point|star|minute|hour|day)s?|won|krw|usd|kg|more)\b"
    r"|원|달러|점|배|개[가만]? (?:남|부족|더))",
)
# A Korean counter or a plural noun after a number: "4건", "4 orders".
_COUNTED = r"(?i)\** ?(?:개|건|명|곳|가지|종|회|대|people|[a-z]{2,}s\b(?<!\bhas)(?<!\bwas))"
_VERB = r"(?:is|are|was|were|be|ha[sdv]e?|shows?|[a-z]{2,}ed|sold|bought|paid|spent|sent|got|made|took|gave)"
# Words that state a number as a value: "sold 4", "total: 4", "재고는 4".
_STATED = rf"(?i)(?:\b(?:{_VERB}|at|only|just|totals?|about|(?<=[slek] )of)|[:=|]|[은는이가약] |총)[ *`]*$"
# The start of a line, a bullet, a table's cell or a bracket.
_ITEM_START = r"(?:^[-*| ]*|\n[-*| ]*|\()[ *`]*$"
_HEDGE = r"(?:(?:only|just|exactly|now|still|about) )?\**$"
# "There are 4", "the number of wards is 4", "Late flights: 4", "모두 4개", "부족한 것은 4개".
_SAYS_HOW_MANY = (
    rf"(?i)(?:\b(?:there(?: is| are| was| were|'s)|found|all|the|these|those|top|of(?<=out of))"
    rf"|\b(?:number|count)\b[^.,;\d]*(?:\bis|\bwas|:)|^(?![-*•|] ).*\w\w(?<![su])s\**:"
    r"|(?:^|[ 개건])수[는가:]|모두|전부|총"
    rf"|(?:결과|항목|행)[은는이가:]|[가-힣]*[한된인는난린진운은른] [가-힣]+[은는이가:])\** {_HEDGE}"
)
# "is 4", "was only 4".
_EQUATED = rf"(?i)\b(?:is|was) {_HEDGE}"
# "4 of them", "4 late flights".
_NOUN_FOLLOWS = r"(?i)\** (?:of\b|(?:(?!(?:in|on|at|to|for|per|and|as|by|so)\b)[a-z-]+ ){0,2}[a-z]{2,}s\b)"
# "A1 has 3", "시계: 3", "A1의 재고는 3": the wording leaves no doubt about whose number it is.
_SUBJECT = (
    r"([^\s|*()`]+?)[*`)]*"
    rf"(?: ?[:|(–—] ?| - | (?:{_VERB}|at)(?: only| just)? |(?:의 \w+)?[은는이가] | )"
    r"(?:about |약 |총 )?[*$₩€£]*$"
)
# 개 after a bare subject, with no noun to count: "재고는 4개", but not "4개의" or "4개 상품이".
_AFTER_SUBJECT = r"[은는이가:] \**$"
_BARE_COUNTER = r"\** ?개(?!의| [가-힣]+[은는이가을를입])"
_CLAUSE_START = rf"(?i)(?:^|[.,;:!] |\band )[-* ]*{_HEDGE}"
_MAX_SENTENCE_CHARS = 300


@dataclass(frozen=True)
class MatchRange:
    """The range of absolute values that would support one reading of a number."""

    low: Decimal
    high: Decimal
    reading: NumberReading
    coarse: bool = False
    """Whether only one digit is written, so that many unrelated values round to it."""


@dataclass(frozen=True)
class Claim:
    """A number in an answer, as it is written, with what would count as evidence for it."""

    text: str
    ranges: tuple[MatchRange, ...]
    sign: int = 0
    may_count_rows: bool = False
    """Whether the number of rows in a result can support it."""
    may_be_label: bool = False
    """Whether it may name a row ("customer 17"), so that an id or an index can support it."""
    may_be_date_part: bool = False
    """Whether the year, month or day of a date can support it."""
    subject: str = ""
    """The word that the number is said of, where that is plain."""
    context: NumberContext = field(default_factory=NumberContext)
    p_relation: PValueRelation | None = None
    """How a p-value is said to stand to it."""
    start: int = 0
    """Its position in the answer."""

    @property
    def size(self) -> Decimal:
        """The absolute value of the likeliest reading."""
        return self.ranges[0].reading.size

    @property
    def is_small_count(self) -> bool:
        """Whether it is a whole number of a digit or two in a sentence, and not a literal in code."""
        reading = self.ranges[0].reading
        is_small = reading.size < SMALL_NUMBER_LIMIT and reading.step == 1 and not reading.percent
        return is_small and bool(self.context.line.strip())


def read_claims(answer: str, *, settings_too: bool) -> list[Claim]:
    """Reads the numbers in an answer that need evidence.

    A test's level and a supposed number are left out, unless `settings_too`.
    """
    text = normalize_digits(answer)
    quantities = [quantity for quantity in read_quantities(mask_markup(text)) if not _is_year(quantity)]
    if settings_too:
        return [_read_claim(answer, quantity) for quantity in quantities]
    assumed = find_assumed_numbers(text, quantities)
    claims = []
    for quantity in quantities:
        if quantity in assumed:
            continue
        before, after = sentence_around(text, quantity)
        relation = relation_to_p(quantity, before, after)
        if relation in ("<", ">") and is_criterion(quantity, before, after):
            continue
        claims.append(replace(_read_claim(answer, quantity), p_relation=relation))
    return claims


def exact_claim(size: Decimal) -> Claim:
    """The claim that a literal in code makes: 3.8 may stand for 3.83, but 4 may not."""
    reading = NumberReading(size, Decimal(1).scaleb(min(0, int(size.as_tuple().exponent))))
    margin = 0 if size < 10 * reading.step else reading.step / 2
    return Claim(str(size), (MatchRange(size - margin, size + margin, reading),))


def _read_claim(answer: str, quantity: Quantity) -> Claim:
    text = answer[quantity.start : quantity.end]
    before = answer[max(0, quantity.start - _MAX_SENTENCE_CHARS) : quantity.start].rpartition("\n")[2]
    after = answer[quantity.end : quantity.end + _MAX_SENTENCE_CHARS].partition("\n")[0]
    subject = re.search(_SUBJECT, before[-60:])
    reading = quantity.readings[0]
    is_whole = reading.step == 1 and not (reading.scale or reading.percent or quantity.sign)
    is_unitless = is_whole and not _has_words(_MEASURED, quantity)
    return Claim(
        text,
        tuple(_match_range(reading, quantity) for reading in quantity.readings),
        quantity.sign,
        may_count_rows=is_unitless and _may_count(before[-80:], quantity),
        may_be_label=is_unitless and _may_be_label(text, quantity),
        may_be_date_part=is_unitless and _may_be_date_part(text, quantity),
        subject=subject[1].casefold() if subject else "",
        context=NumberContext(before.casefold(), after.casefold()),
        start=quantity.start,
    )


def _may_be_label(text: str, quantity: Quantity) -> bool:
    if "," in text:
        return False
    if quantity.size >= 1000:
        return True  # A long number does not equal an id by chance.
    if re.match(_COUNTED, quantity.after):
        return False
    is_name = bool(re.search(_ITEM_START, quantity.before)) or quantity.after.startswith(("번", "호", "일"))
    return is_name or not re.search(_STATED, quantity.before)


def _may_be_date_part(text: str, quantity: Quantity) -> bool:
    is_called_so = quantity.after.startswith("일") or re.search(r"(?i)\b(?:month|day) $", quantity.before)
    return len(text) == 4 or bool(is_called_so)


def _may_count(before: str, quantity: Quantity) -> bool:
    """Whether a number may count things.

    "There are 4" and "it has 4 variants" count, while "A1 has 4" and "the dose is 4" give a measure.
    """
    if re.search(_SAYS_HOW_MANY, before):
        return True
    # 개 counts things and amounts alike, so with a bare subject it is taken as "is" would be.
    is_amount = re.search(_AFTER_SUBJECT, before) and re.match(_BARE_COUNTER, quantity.after)
    if is_amount or re.search(_EQUATED, before):
        return False
    if re.match(_COUNTED, quantity.after) or re.match(_NOUN_FOLLOWS, quantity.after):
        return True
    # As a subject ("4 are late"), or as one of a kind ("it has 1 variant").
    if re.search(_CLAUSE_START, before) or quantity.size == 1:
        return bool(re.match(r"\** (?!left|in\b|on\b)[a-z]", quantity.after))
    return False


def _match_range(reading: NumberReading, quantity: Quantity) -> MatchRange:
    """The values that round to a reading. A word such as "about" or "over" widens the range."""
    size, step = reading.size, reading.step
    is_over = _has_words(_OVER, quantity)
    is_under = _has_words(_UNDER, quantity)
    is_hedged = is_over or is_under or _has_words(_ABOUT, quantity)
    below = above = step / 2
    last_nonzero = Decimal(1).scaleb(int(size.normalize().as_tuple().exponent))
    is_silently_rounded = size >= MIN_SILENTLY_ROUNDED and size > 10 * last_nonzero
    if size and step >= 10**reading.scale and (is_hedged or is_silently_rounded):
        step = max(step, last_nonzero)
        below = above = max(below, min(step / 2, size * MAX_ROUGH_ERROR))
    if is_over:
        above = max(above, min(step, size * MAX_ROUGH_ERROR))
    if is_under:
        below = max(below, min(step, size * MAX_ROUGH_ERROR))
    # Korean amounts are as often cut as rounded: 47,719,200 is read out as 4,771만.
    if reading.scale in (4, 8, 12) and size >= 100 * reading.step:
        above = max(above, reading.step * Decimal("0.9999"))
    # A statistic such as "r = 0.7" or 0.06 is seldom exact.
    is_statistic = step < Decimal("0.1") or (step < 1 and re.search(r"= ?[-+]?$", quantity.before))
    coarse = size < 10 * step and not (is_hedged or is_statistic or reading.scale or reading.percent)
    return MatchRange(size - below, size + above, reading, coarse)


def _is_year(quantity: Quantity) -> bool:
    """Whether four digits are a year, as in "in 2024" and "the 2024 orders", and not an amount."""
    is_dated = re.search(r"(?i)\b(?:since|in|until|before|after) $", quantity.before)
    earliest = _EARLIEST_YEAR if is_dated else _LIKELY_YEARS.start
    has_four_digits = quantity.end - quantity.start == 4 and quantity.readings[0].step == 1
    if not (has_four_digits and earliest <= quantity.size < _LIKELY_YEARS.stop):
        return False
    has_counter = re.match(r"[개건명곳회대]", quantity.after)
    if has_counter or _has_words(_MEASURED, quantity) or re.search(_STATED, quantity.before):
        return False
    if re.match(_COUNTED, quantity.after):
        return bool(re.search(r"(?i)(?:^|\b(?:in|the|your|our|for) )$", quantity.before))
    return True


def _has_words(words: tuple[str, str], quantity: Quantity) -> bool:
    return has_words_beside(words, quantity.before, quantity.after)
