"""What each number in an answer claims, judged from the words around it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from threadframe._checks.answer.labels import mask_markup
from threadframe._checks.answer.p_values import Relation, is_criterion, relation_to_p
from threadframe._checks.answer.quantities import Quantity, Reading, plain, read_quantities
from threadframe._checks.answer.settings import settings_in, surroundings

_EARLIEST_YEAR = 1800
MAX_ROUGH_ERROR = Decimal("0.15")
"""How far "about 100" may be from the value, as a share of it."""
MIN_SILENTLY_ROUNDED = 10_000
"""From here up, people round to trailing zeros without saying "about"."""
YEARS = range(1990, 2050)

_OPENING = r"[ *_$₩€£¥]*$"
_ABOUT = (
    r"(?i)(?:\b(?:about|around|roughly|approx\w*\.?|some|nearly|almost|close to)"
    rf"|(?<![가-힣])(?:약|대략|거의)|(?<!\d)~|≈){_OPENING}",
    r"\** ?[가-힣]{0,2} ?(?:정도|가량|쯤|내외|안팎|수준|남짓|가까이)",
)
_OVER = (
    rf"(?i)(?:\b(?:over|more than|above|at least)|[\w²|] ?[>≥]){_OPENING}",
    r"\+|여|\** ?[가-힣]{0,3} ?(?:이상|넘|초과)|\** ?원대",
)
_UNDER = (
    rf"(?i)(?:\b(?:under|less than|fewer than|below|nearly|almost)|[<≤]){_OPENING}",
    r"\** ?[가-힣]{0,2} ?(?:미만|이하|가까이)",
)
_MEASURED = (
    r"(?i)(?:[$₩€£¥]|KRW|USD|EUR|(?:재고|량|기준점?)[은는이가도:]? (?:총 )?)[ *]*$",
    r"(?i)\** ?(?:(?:units?|pieces?|pcs|won|dollars?|krw|usd|days?|stars?|kg|left|remaining|in stock|more)\b"
    r"|원|달러|점|배|개[가만]? (?:남|부족|더|주문|발주|팔|판매))",
)
_COUNTED = r"(?i)\** ?(?:개|건|명|곳|가지|종|회|대|[a-z]{2,}s\b(?<!\bhas)(?<!\bwas))"
_ROWS = r"(?i)(?:\b(?:products|items|rows|results|matches|count):|(?:제품|상품|품목|항목)[은는이가:]?) \**$"
_STATED = (
    r"(?i)(?:\b(?:is|are|was|were|be|ha[sdv]e?|at|only|just|sold|shows?|stock"
    r"|reached|total(?:s|l?ed)?|about|(?<=[slek] )of)"
    r"|[:=|]|[은는이가약] |총)[ *`]*$"
)
_NAMED = (
    r"(?i)(?:\b(?:customer|client|user|member|product|item|order|invoice|store|branch|row|index|number|code"
    r"|employee|account|ticket|month|day|group|category|region|rating)s?"
    r"|(?:고객|회원|상품|제품|주문|매장|지점|코드|평점)|^[-*| ]*|\n[-*| ]*|\()[ *`]*$"
)
# "A1 has 3", "시계: 3", "A1의 재고는 3": the wording leaves no doubt about whose number it is.
_SUBJECT = (
    r"([^\s|*()`]+?)[*`)]*"
    r"(?: ?[:|(–—] ?| - | (?:ha[sd]|is|was|sold|shows|at)(?: only| just)? |(?:의 \w+)?[은는이가] | )"
    r"(?:about |약 |총 )?[*$₩€£]*$"
)
_MAX_SENTENCE_CHARS = 300


@dataclass(frozen=True)
class Target:
    """The sizes that would support one reading of a number."""

    low: Decimal
    high: Decimal
    reading: Reading
    coarse: bool = False
    """One digit is written, so that many unrelated values round to it."""


@dataclass(frozen=True)
class Claim:
    text: str
    targets: tuple[Target, ...]
    sign: int = 0
    may_count_rows: bool = False
    may_be_label: bool = False
    """It may name a row ("customer 17"), so an id or an index can support it."""
    may_be_date_part: bool = False
    subject: str = ""
    """The word that the number is said of, where that is plain."""
    sentence: str = ""
    p: Relation | None = None
    """How a p-value is said to stand to it."""


def read_claims(answer: str, *, settings_too: bool) -> list[Claim]:
    text = plain(answer)
    quantities = [q for q in read_quantities(mask_markup(text)) if not _is_year(q)]
    if settings_too:
        return [_claim(answer, quantity) for quantity in quantities]
    claims, settings = [], settings_in(text, quantities)
    for quantity in quantities:
        around = surroundings(text, quantity)
        p = relation_to_p(quantity, *around)
        if quantity not in settings and not (p in ("<", ">") and is_criterion(quantity, *around)):
            claims.append(replace(_claim(answer, quantity), p=p))
    return claims


def exact_claim(size: Decimal) -> Claim:
    """The claim that a literal in code makes: 3.8 may stand for 3.83, but 4 may not."""
    reading = Reading(size, Decimal(1).scaleb(min(0, int(size.as_tuple().exponent))))
    margin = 0 if size < 10 * reading.step else reading.step / 2
    return Claim(str(size), (Target(size - margin, size + margin, reading),))


def _claim(answer: str, quantity: Quantity) -> Claim:
    text = answer[quantity.start : quantity.end]
    before = answer[max(0, quantity.start - _MAX_SENTENCE_CHARS) : quantity.start].rpartition("\n")[2]
    after = answer[quantity.end : quantity.end + _MAX_SENTENCE_CHARS].partition("\n")[0]
    subject = re.search(_SUBJECT, before[-60:])
    first = quantity.readings[0]
    whole = first.step == 1 and not (first.scale or first.percent or quantity.sign)
    unitless = whole and not _says(_MEASURED, quantity)
    counted = bool(re.match(_COUNTED, quantity.after))
    stated = bool(re.search(_STATED, quantity.before))
    named = bool(re.search(_NAMED, quantity.before)) or quantity.after.startswith(("번", "호", "일"))
    # "A1 has 4." gives a measure, while "There are 4." and "it has 4 variants" may count rows.
    measure = bool(re.search(r"(?i)\b(?:ha[sdv]e?|at|stock(?: is|:)?|sold)[ *]*$", quantity.before))
    listed = bool(re.search(r"[:|=][ *]*$", quantity.before))
    of_rows = bool(re.search(_ROWS, quantity.before))
    return Claim(
        text,
        tuple(_target(reading, quantity) for reading in quantity.readings),
        quantity.sign,
        may_count_rows=(whole and of_rows) or (unitless and (counted or not (measure or listed))),
        may_be_label=unitless
        and "," not in text
        # A long number does not equal an id by chance.
        and (first.size >= 1000 or (named and not counted) or not (stated or counted)),
        may_be_date_part=unitless
        and (
            len(text) == 4
            or quantity.after.startswith("일")
            or bool(re.search(r"(?i)\b(?:month|day) $", quantity.before))
        ),
        subject=subject[1].casefold() if subject else "",
        sentence=f"{before} {after}".casefold(),
    )


def _target(reading: Reading, quantity: Quantity) -> Target:
    size, step = reading.size, reading.step
    about, over, under = (_says(words, quantity) for words in (_ABOUT, _OVER, _UNDER))
    hedged = about or over or under
    below = above = step / 2
    last_nonzero = Decimal(1).scaleb(int(size.normalize().as_tuple().exponent))
    large = size >= MIN_SILENTLY_ROUNDED and size > 10 * last_nonzero
    if size and step >= 10**reading.scale and (hedged or large):
        step = max(step, last_nonzero)
        below = above = max(below, min(step / 2, size * MAX_ROUGH_ERROR))
    if over:
        above = max(above, min(step, size * MAX_ROUGH_ERROR))
    if under:
        below = max(below, min(step, size * MAX_ROUGH_ERROR))
    # Korean amounts are as often cut as rounded: 47,719,200 is read out as 4,771만.
    if reading.scale in (4, 8, 12) and size >= 100 * reading.step:
        above = max(above, reading.step * Decimal("0.9999"))
    # A statistic such as "r = 0.7" or 0.06 is seldom exact.
    statistic = step < Decimal("0.1") or (step < 1 and re.search(r"= ?[-+]?$", quantity.before))
    coarse = size < 10 * step and not (hedged or statistic or reading.scale or reading.percent)
    return Target(size - below, size + above, reading, coarse)


def _is_year(quantity: Quantity) -> bool:
    reading = quantity.readings[0]
    dated = re.search(r"(?i)\b(?:since|in|until|before|after) $", quantity.before)
    return (
        quantity.end - quantity.start == 4
        and reading.step == 1
        and (_EARLIEST_YEAR if dated else YEARS.start) <= reading.size < YEARS.stop
        and not _says(_MEASURED, quantity)
        and not re.match(r"[개건명곳회대]", quantity.after)
        and not re.search(_STATED, quantity.before)
        and (
            not re.match(_COUNTED, quantity.after)
            or bool(re.search(r"(?i)(?:^|\b(?:in|the|your|our|for) )$", quantity.before))
        )
    )


def _says(words: tuple[str, str], quantity: Quantity) -> bool:
    before, after = words
    return bool(re.search(before, quantity.before) or re.match(after, quantity.after))
