"""Finds the numbers in an answer that were chosen and not found: a test's level, or a supposition."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from threadframe._tracing.answer.quantities import Quantity

SIGNIFICANCE_LEVELS = frozenset(map(Decimal, ("0.1", "0.05", "0.01", "0.005", "0.001", "0.0001")))
"""The customary levels. Any other is a finding, such as Cronbach's α = 0.83 or a rule's 73% confidence."""
CRITERION_PATTERN = r"threshold|cut-?off|criteri|기준|임계"

_CONFIDENCE_LEVELS = frozenset({Decimal("0.8"), *(1 - level for level in SIGNIFICANCE_LEVELS)})
# The words before and after a confidence level: "confidence level of 95%", "95% 신뢰구간".
_CONFIDENCE_WORDS = (
    r"(?i)(?:\b(?:confidence(?: level| interval)?|CI)|신뢰 ?(?:수준|도|구간))"
    r"(?: of| is| at|[은는을를])?[ :=(]*$",
    r"(?i)[ -]?의? ?(?:[\w-]+ )?(?:CIs?(?![a-z])|confiden|credible|interval|(?:신뢰|예측) ?(?:구간|수준|도))"
    r"| power\b(?! (?!to|at|and)\w)| ?검정력",
)
# The words before and after a significance level: "α = 0.05", "5% 유의수준".
_LEVEL_WORDS = (
    r"(?i)(?:α|\balpha|\bsignificance(?: level| threshold)?|유의 ?수준|\bFDR|\bFWER)"
    r"(?: level)?(?: of| is|[은는을를인])?[ :=(]*$|\bsignifican\w+ (?:even )?at (?:the )?$",
    r"(?i) ?의? ?(?:significance|유의 ?수준|수준에서[도는]? (?:\S+ )?(?:유의|기각))",
)
# The words before and after a threshold: "a cutoff of 0.05", "0.05 기준".
_CRITERION_WORDS = (rf"(?:{CRITERION_PATTERN})\w*(?: of)?[ (]+$", rf" ?(?:{CRITERION_PATTERN})")
_TESTING = r"(?i)significan|\bp\b|유의|p ?값"
# The level as something's state, and not as a test's: "the rate stays at the 5% level".
_STANDS_AT = r"\b(?:is|are|was|were|stay\w*|remain\w*|steady|stable|flat) at the $"
# The words before and after the value of no effect: "includes 0", "0을 포함".
_NULL_VALUE_BEFORE = (
    r"\b(?:includ|exclud|contain|cross|span|straddl)\w* $|\bdiffer\w* from $|\b(?:above|below) $"
)
_NULL_VALUE_AFTER = r"[을이] (?:포함|지나)|[과와] (?:\S+ )?(?:다르|다[른릅]|구[별분])"

# A word for a rise or a fall: grew, drop, 증가, 오르면.
_CHANGE = (
    r"\b(?i:gr[eo]w|ris|rose|rais|f[ae]ll|drop|cut|increas|decreas|declin|reduc|up|down|higher|lower|chang)"
    r"|증가|감소|성장|상승|하락|인상|인하|변동|할인|[늘줄]|[오올내][르른를리린릴라려]|높[아이]|낮[아추]|떨어"
)
# A word with no digit or punctuation in it, and its space.
_WORD = r"(?:[^\s\d,;:=().|]+ )"
_SIGN = r"[±~$₩€£¥]?$"
# English words that open a supposition, or the heading "가정:".
_ASSUME = (
    r"(?i)(?:\b(?:assum(?:e[sd]?|ing)|suppos(?:e|ing)|hypothetical|let.s say) "
    r"|\bassumptions?(?: of|:) |가정: )"
)
# A Korean word that does not end a clause, and its space.
_KOREAN_WORD = r"(?:[가-힣]*(?<![며데만])(?<![^다라]고) )"
# Korean words that close a supposition: 가정하면, 가정 시, 잡으면.
_KOREAN_ASSUME = r"(?:가정|전제)(?:[하한할함했해]| ?시(?!설)| ?[):]|$)|(?:잡으|치|두)면(?![가-힣])"
# A heading "Assumptions", and the bullets under it that each have one rate.
_ASSUMPTION_LIST = r"(?im)^[#* ]*(?:assumptions?|가정)[*: ]*\n+(?: *[-*•] [^\d\n]*[\d.]+%[^\d\n]*(?:\n|$))+"
_SCENARIO = r"(?i)scenario|assum|시나리오|가정"
_OBSERVED = r"\b(?i:current|existing|observed|actual|last|today)|현재|지금|기존|실제|지난|작년"
# What may lie between two rates of one supposition: "15% growth and a 3% return rate", "5%, 10%".
_AND = rf"(?i) ?(?:[,/~–-]|,? ?{_WORD}{{0,2}}(?:and|or|to) (?:an? )?(?:{_WORD}{{1,2}}of )?) ?±?"
_KOREAN_AND = r" ?[가-힣]*(?:[,/~과와]|하고| 및| 또는) ?(?:[가-힣]+ )?±?"
# What follows a rate in a Korean condition: "10% 오르면", "10% 인상 시".
_KOREAN_IF = rf"p? ?{_KOREAN_WORD}{{0,2}}?(?:[가-힣]+(?<!반)면|[가-힣]+ (?:시|경우))(?![가-힣])"
# The words before and after the rate in "With a 10% discount, sales would …".
_WOULD_BEFORE = r"(?i)(?:^|\b(?:with|at) )(?:an? )?$"
_WOULD_AFTER = r"(?: \w+){0,4}(?:, (?!which)\w+(?: \w+)?)? would "
# A verb that leads from a supposition to its outcome: "assuming growth gives 120".
_OUTCOME_VERB = r"\b(?:would|will|reach\w*|gives?|yields?|means?)\b"
_MARKUP = r"[*`$\\]"
_MAX_CONTEXT_CHARS = 120


def find_assumed_numbers(text: str, quantities: Sequence[Quantity]) -> set[Quantity]:
    """Finds those of the quantities in `text` that claim nothing about the data."""
    sentences = {quantity: sentence_around(text, quantity) for quantity in quantities}
    assumed = {quantity for quantity in quantities if _is_hypothetical(quantity, *sentences[quantity])}
    assumed = _with_joined_rates(assumed, text, quantities)
    rates = {quantity.size for quantity in assumed if _is_rate(quantity)}
    for assumptions in re.finditer(_ASSUMPTION_LIST, text):
        start, end = assumptions.span()
        assumed.update(
            quantity for quantity in quantities if start < quantity.start < end and _is_rate(quantity)
        )
    has_scenarios = bool(re.search(_SCENARIO, text))
    for quantity, (before, after) in sentences.items():
        if (
            _is_test_level(quantity, before, after)
            or _is_null_value(quantity, before, after)
            or _is_slope_step(quantity, before, after)
            or (_is_rate(quantity) and _names_a_scenario(quantity, before, after, rates, has_scenarios))
        ):
            assumed.add(quantity)
    return assumed


def sentence_around(text: str, quantity: Quantity) -> tuple[str, str]:
    """The parts of a quantity's sentence before it and after it, without emphasis marks."""
    before = text[max(0, quantity.start - _MAX_CONTEXT_CHARS) : quantity.start]
    after = text[quantity.end : quantity.end + _MAX_CONTEXT_CHARS]
    before = re.split(r"\n|[.!?] ", before)[-1]
    after = re.split(r"\n|[.!?](?: |$)", after)[0]
    return re.sub(_MARKUP, "", before), re.sub(_MARKUP, "", after)


def has_words_beside(words: tuple[str, str], before: str, after: str) -> bool:
    """Whether the text before a number has the first pattern, or the text after it opens with the second."""
    leading, trailing = words
    return bool(re.search(leading, before) or re.match(trailing, after))


def _with_joined_rates(supposed: set[Quantity], text: str, quantities: Sequence[Quantity]) -> set[Quantity]:
    """Adds the rates that are listed with a supposed one.

    English puts "assume" first and Korean puts it last, so one is read forwards and the other backwards.
    """
    supposed = set(supposed)
    for conjunction, ordered in ((_AND, quantities), (_KOREAN_AND, quantities[::-1])):
        for known, other in pairwise(ordered):
            between = text[min(known.end, other.end) : max(known.start, other.start)]
            are_rates = _is_rate(known) and _is_rate(other)
            if known in supposed and are_rates and re.fullmatch(conjunction, between):
                supposed.add(other)
    return supposed


def _is_rate(quantity: Quantity) -> bool:
    return quantity.readings[-1].percent


def _is_test_level(quantity: Quantity, before: str, after: str) -> bool:
    """Whether it is a confidence level or a significance level."""
    level = quantity.size / 100 if _is_rate(quantity) else quantity.size
    if level in _CONFIDENCE_LEVELS:
        # In "CI: 0.95 to 1.20", it is an end of the interval.
        opens_a_range = re.match(r" ?(?:[-–~]|to|,) ?-?\.?\d", after)
        follows_interval = re.search(r"(?:CI|interval|구간)\W*(?:\w+ )?$", before)
        if opens_a_range or (follows_interval and not _is_rate(quantity)):
            return False
        return has_words_beside(_CONFIDENCE_WORDS, before, after)
    if level not in SIGNIFICANCE_LEVELS or quantity.sign or after.startswith(" of "):
        return False
    if re.match(r" level\b", after):
        return bool(
            re.search(rf"{_TESTING}|\bat (?:the|an?) $", before) and not re.search(_STANDS_AT, before)
        )
    if has_words_beside(_LEVEL_WORDS, before, after):
        return True
    return has_words_beside(_CRITERION_WORDS, before, after) and bool(re.search(_TESTING, before + after))


def _is_null_value(quantity: Quantity, before: str, after: str) -> bool:
    """Whether it is the value of no effect, as in "the interval includes 0"."""
    if quantity.size not in (0, 1) or not re.search(rf"{_TESTING}|interval|\bCI|구간", before + after):
        return False
    if re.search(_NULL_VALUE_BEFORE, before) and not after.startswith(" to"):
        return True
    return bool(re.match(_NULL_VALUE_AFTER, after))


def _is_slope_step(quantity: Quantity, before: str, after: str) -> bool:
    """Whether it is the power of ten by which a slope is told, as in "each extra 1,000 won"."""
    if quantity.size.normalize().as_tuple().digits != (1,):
        return False
    if re.search(r"(?i)\b(?:each|every|per) (?:additional |extra )?[₩€£¥]?$", before):
        return True
    # As in "a 1-point increase in".
    if re.search(r"(?i)\ban? $", before) and re.match(r"-\w+ (?:increase|rise|drop|decrease) in", after):
        return True
    # As in "1점 오를 때".
    return bool(re.match(rf" ?[가-힣p]{{0,3}} (?:더 )?(?:{_CHANGE})[가-힣]*(?: 때|면 |수록)", after))


def _is_hypothetical(quantity: Quantity, before: str, after: str) -> bool:
    """Whether it stands next to a word of supposing. A number further off is what follows from it."""
    is_rate = _is_rate(quantity)
    is_observed = re.search(rf"(?:{_OBSERVED})\S* {_WORD}{{0,3}}$|= ?$", before)
    if is_observed and not re.search(_CHANGE, before[-10:] + after[:8]):
        return False
    max_words_between = 6 if is_rate else 4
    if opening := re.search(rf"{_ASSUME}({_WORD}{{0,{max_words_between}}}){_SIGN}", before):
        return not re.search(_OUTCOME_VERB, opening[1])
    gap = f"{_KOREAN_WORD}{{1,4}}" if is_rate else f"{_KOREAN_WORD}(?:[가-힣]+[다라]고 )?"
    # As in "10%라고 가정하면" and "100개라면".
    if re.match(rf"(?:{gap})?(?:{_KOREAN_ASSUME})|[가-힣]{{0,3}}라면(?![가-힣])", after):
        return True
    return is_rate and _is_conditional_rate(before, after)


def _is_conditional_rate(before: str, after: str) -> bool:
    """Whether a rate is in a condition: "if sales grow 10%", "10% 오르면", "the 10% scenario"."""
    if re.match(rf"p? {_WORD}?(?:scenario|assumption|시나리오)", after):
        return True
    # "If" also opens offers and asides ("if you like, I can list the 12"), so it takes a rate of change.
    english = re.search(rf"(?i)\bif {_WORD}{{1,6}}{_SIGN}", before)
    if english and re.search(_CHANGE, english[0] + after[:10]):
        return True
    korean = re.match(_KOREAN_IF, after)
    if korean and re.search(_CHANGE, korean[0]) and not re.search(r"[한된] 경우", korean[0]):
        return True
    return bool(re.search(_WOULD_BEFORE, before) and re.match(_WOULD_AFTER, after))


def _names_a_scenario(
    quantity: Quantity, before: str, after: str, supposed_rates: set[Decimal], has_scenarios: bool
) -> bool:
    """Whether a rate repeats a supposed one as a change, or labels a scenario's row: "| High (+15%) | …"."""
    is_change = quantity.sign or before.endswith("±") or re.search(_CHANGE, before[-12:] + after[:10])
    is_row_label = re.fullmatch(r"[-| ]*[^|:\d]*", before) and re.match(r"[^|:\d]{0,12}[|:→].*\d", after)
    if quantity.size in supposed_rates:
        return bool(is_change or is_row_label)
    return bool(has_scenarios and is_row_label and (quantity.sign or quantity.size == 0))
