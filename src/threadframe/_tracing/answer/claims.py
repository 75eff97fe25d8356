"""What each number in an answer claims, judged from the words around it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from decimal import Decimal

from threadframe._tracing.answer.assumed_numbers import find_assumed_numbers, sentence_around
from threadframe._tracing.answer.labels import mask_markup
from threadframe._tracing.answer.number_context import NumberContext
from threadframe._tracing.answer.p_values import PValueRelation, is_criterion, relation_to_p
from threadframe._tracing.answer.quantities import NumberReading, Quantity, normalize_digits, read_quantities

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
# No rule here names what is counted or measured: "the stock is 4" and "the dose is 4" are one sentence.
_MEASURED = (
    r"(?i)(?:[$₩€£¥]|KRW|USD|EUR|[량액률율][은는이가도:]? (?:총 )?)[ *]*$",
    r"(?i)\** ?(?:(?:(?:unit|piece|pc|dollar|euro|point|star|minute|hour|day)s?|won|krw|usd|kg|more)\b"
    r"|원|달러|점|배|개[가만]? (?:남|부족|더))",
)
_COUNTED = r"(?i)\** ?(?:개|건|명|곳|가지|종|회|대|people|[a-z]{2,}s\b(?<!\bhas)(?<!\bwas))"
_VERB = r"(?:is|are|was|were|be|ha[sdv]e?|shows?|[a-z]{2,}ed|sold|bought|paid|spent|sent|got|made|took|gave)"
_STATED = rf"(?i)(?:\b(?:{_VERB}|at|only|just|totals?|about|(?<=[slek] )of)|[:=|]|[은는이가약] |총)[ *`]*$"
_OPENS = r"(?:^[-*| ]*|\n[-*| ]*|\()[ *`]*$"
_HEDGE = r"(?:(?:only|just|exactly|now|still|about) )?\**$"
# "There are 4", "the number of wards is 4", "Late flights: 4", "모두 4개", "부족한 것은 4개".
_SAYS_HOW_MANY = (
    rf"(?i)(?:\b(?:there(?: is| are| was| were|'s)|found|all|the|these|those|top|of(?<=out of))"
    rf"|\b(?:number|count)\b[^.,;\d]*(?:\bis|\bwas|:)|^(?![-*•|] ).*\w\w(?<![su])s\**:"
    r"|(?:^|[ 개건])수[는가:]|모두|전부|총"
    rf"|(?:결과|항목|행)[은는이가:]|[가-힣]*[한된인는난린진운은른] [가-힣]+[은는이가:])\** {_HEDGE}"
)
_EQUATED = rf"(?i)\b(?:is|was) {_HEDGE}"
_NOUN_FOLLOWS = r"(?i)\** (?:of\b|(?:(?!(?:in|on|at|to|for|per|and|as|by|so)\b)[a-z-]+ ){0,2}[a-z]{2,}s\b)"
# "A1 has 3", "시계: 3", "A1의 재고는 3": the wording leaves no doubt about whose number it is.
_SUBJECT = (
    r"([^\s|*()`]+?)[*`)]*"
    rf"(?: ?[:|(–—] ?| - | (?:{_VERB}|at)(?: only| just)? |(?:의 \w+)?[은는이가] | )"
    r"(?:about |약 |총 )?[*$₩€£]*$"
)
_MAX_SENTENCE_CHARS = 300


@dataclass(frozen=True)
class MatchRange:
    """The sizes that would support one reading of a number."""

    low: Decimal
    high: Decimal
    reading: NumberReading
    coarse: bool = False
    """One digit is written, so that many unrelated values round to it."""


@dataclass(frozen=True)
class Claim:
    text: str
    targets: tuple[MatchRange, ...]
    sign: int = 0
    may_count_rows: bool = False
    may_be_label: bool = False
    """It may name a row ("customer 17"), so an id or an index can support it."""
    may_be_date_part: bool = False
    subject: str = ""
    """The word that the number is said of, where that is plain."""
    around: NumberContext = field(default_factory=NumberContext)
    p: PValueRelation | None = None
    """How a p-value is said to stand to it."""
    start: int = 0


def read_claims(answer: str, *, settings_too: bool) -> list[Claim]:
    text = normalize_digits(answer)
    quantities = [q for q in read_quantities(mask_markup(text)) if not _is_year(q)]
    if settings_too:
        return [_claim(answer, quantity) for quantity in quantities]
    claims, settings = [], find_assumed_numbers(text, quantities)
    for quantity in quantities:
        around = sentence_around(text, quantity)
        p = relation_to_p(quantity, *around)
        if quantity not in settings and not (p in ("<", ">") and is_criterion(quantity, *around)):
            claims.append(replace(_claim(answer, quantity), p=p))
    return claims


def exact_claim(size: Decimal) -> Claim:
    """The claim that a literal in code makes: 3.8 may stand for 3.83, but 4 may not."""
    reading = NumberReading(size, Decimal(1).scaleb(min(0, int(size.as_tuple().exponent))))
    margin = 0 if size < 10 * reading.step else reading.step / 2
    return Claim(str(size), (MatchRange(size - margin, size + margin, reading),))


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
    named = bool(re.search(_OPENS, quantity.before)) or quantity.after.startswith(("번", "호", "일"))
    return Claim(
        text,
        tuple(_target(reading, quantity) for reading in quantity.readings),
        quantity.sign,
        may_count_rows=unitless and _may_count(before[-80:], quantity),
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
        around=NumberContext(before.casefold(), after.casefold()),
        start=quantity.start,
    )


def _may_count(before: str, quantity: Quantity) -> bool:
    """ "A1 has 4" and "the dose is 4" give a measure, while "there are 4" and "it has 4 variants" count."""
    if re.search(_SAYS_HOW_MANY, before):
        return True
    # 개 counts things and amounts alike, so with a bare subject it is taken as "is" would be.
    amount = re.search(r"[은는이가:] \**$", before) and re.match(
        r"\** ?개(?!의| [가-힣]+[은는이가을를입])", quantity.after
    )
    if amount or re.search(_EQUATED, before):
        return False
    if re.match(_COUNTED, quantity.after) or re.match(_NOUN_FOLLOWS, quantity.after):
        return True
    # As a subject ("4 are late"), or as one of a kind ("it has 1 variant").
    opens = re.search(rf"(?i)(?:^|[.,;:!] |\band )[-* ]*{_HEDGE}", before)
    return bool((opens or quantity.size == 1) and re.match(r"\** (?!left|in\b|on\b)[a-z]", quantity.after))


def _target(reading: NumberReading, quantity: Quantity) -> MatchRange:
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
    return MatchRange(size - below, size + above, reading, coarse)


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
