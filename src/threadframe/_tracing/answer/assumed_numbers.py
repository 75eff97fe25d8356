"""Numbers that the analyst chose instead of finding: the level of a test, and what is supposed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from threadframe._tracing.answer.quantities import Quantity

SIGNIFICANCE_LEVELS = frozenset(map(Decimal, ("0.1", "0.05", "0.01", "0.005", "0.001", "0.0001")))
"""The customary levels. Any other is a finding, such as Cronbach's α = 0.83 or a rule's 73% confidence."""
CRITERION_PATTERN = r"threshold|cut-?off|criteri|기준|임계"

_CONFIDENCE = frozenset({Decimal("0.8"), *(1 - level for level in SIGNIFICANCE_LEVELS)})
_CONFIDENCE_WORDS = (
    r"(?i)(?:\b(?:confidence(?: level| interval)?|CI)|신뢰 ?(?:수준|도|구간))"
    r"(?: of| is| at|[은는을를])?[ :=(]*$",
    r"(?i)[ -]?의? ?(?:[\w-]+ )?(?:CIs?(?![a-z])|confiden|credible|interval|(?:신뢰|예측) ?(?:구간|수준|도))"
    r"| power\b(?! (?!to|at|and)\w)| ?검정력",
)
_LEVEL_WORDS = (
    r"(?i)(?:α|\balpha|\bsignificance(?: level| threshold)?|유의 ?수준|\bFDR|\bFWER)"
    r"(?: level)?(?: of| is|[은는을를인])?[ :=(]*$|\bsignifican\w+ (?:even )?at (?:the )?$",
    r"(?i) ?의? ?(?:significance|유의 ?수준|수준에서[도는]? (?:\S+ )?(?:유의|기각))",
)
_TESTING = r"(?i)significan|\bp\b|유의|p ?값"

_CHANGE = (
    r"\b(?i:gr[eo]w|ris|rose|rais|f[ae]ll|drop|cut|increas|decreas|declin|reduc|up|down|higher|lower|chang)"
    r"|증가|감소|성장|상승|하락|인상|인하|변동|할인|[늘줄]|[오올내][르른를리린릴라려]|높[아이]|낮[아추]|떨어"
)
_WORD = r"(?:[^\s\d,;:=().|]+ )"
_SIGN = r"[±~$₩€£¥]?$"
_ASSUME = (
    r"(?i)(?:\b(?:assum(?:e[sd]?|ing)|suppos(?:e|ing)|hypothetical|let.s say) "
    r"|\bassumptions?(?: of|:) |가정: )"
)
_KOREAN_WORD = r"(?:[가-힣]*(?<![며데만])(?<![^다라]고) )"
_KOREAN_ASSUME = r"(?:가정|전제)(?:[하한할함했해]| ?시(?!설)| ?[):]|$)|(?:잡으|치|두)면(?![가-힣])"
_LISTED = r"(?im)^[#* ]*(?:assumptions?|가정)[*: ]*\n+(?: *[-*•] [^\d\n]*[\d.]+%[^\d\n]*(?:\n|$))+"
_SCENARIO = r"(?i)scenario|assum|시나리오|가정"
_OBSERVED = r"\b(?i:current|existing|observed|actual|last|today)|현재|지금|기존|실제|지난|작년"
# What may lie between two rates of one supposition: "15% growth and a 3% return rate", "5%, 10%".
_AND = rf"(?i) ?(?:[,/~–-]|,? ?{_WORD}{{0,2}}(?:and|or|to) (?:an? )?(?:{_WORD}{{1,2}}of )?) ?±?"
_KOREAN_AND = r" ?[가-힣]*(?:[,/~과와]|하고| 및| 또는) ?(?:[가-힣]+ )?±?"


def find_assumed_numbers(text: str, quantities: Sequence[Quantity]) -> set[Quantity]:
    """Those of the quantities in `text` that claim nothing about the data."""
    around = {quantity: sentence_around(text, quantity) for quantity in quantities}
    supposed = {quantity for quantity in quantities if _is_supposed(quantity, *around[quantity])}
    pairs = list(pairwise(quantities))
    for joint, ordered in ((_AND, pairs), (_KOREAN_AND, [pair[::-1] for pair in reversed(pairs)])):
        for known, other in ordered:
            between = text[min(known.end, other.end) : max(known.start, other.start)]
            if known in supposed and _is_rate(known) and _is_rate(other) and re.fullmatch(joint, between):
                supposed.add(other)
    rates = {quantity.size for quantity in supposed if _is_rate(quantity)}
    for listed in re.finditer(_LISTED, text):
        supposed |= {q for q in quantities if listed.start() < q.start < listed.end() and _is_rate(q)}
    scenarios = bool(re.search(_SCENARIO, text))
    return supposed | {
        quantity
        for quantity, (before, after) in around.items()
        if _is_level(quantity, before, after)
        or _is_reference(quantity, before, after)
        or (_is_rate(quantity) and _names_a_case(quantity, before, after, rates, scenarios))
    }


def sentence_around(text: str, quantity: Quantity) -> tuple[str, str]:
    """Its sentence, before and after it, without emphasis."""
    before, after = (
        text[max(0, quantity.start - 120) : quantity.start],
        text[quantity.end : quantity.end + 120],
    )
    before, after = re.split(r"\n|[.!?] ", before)[-1], re.split(r"\n|[.!?](?: |$)", after)[0]
    return re.sub(r"[*`$\\]", "", before), re.sub(r"[*`$\\]", "", after)


def _is_rate(quantity: Quantity) -> bool:
    return quantity.readings[-1].percent


def _is_level(quantity: Quantity, before: str, after: str) -> bool:
    def beside(words: tuple[str, str]) -> bool:
        return bool(re.search(words[0], before) or re.match(words[1], after))

    level = quantity.size / 100 if _is_rate(quantity) else quantity.size
    if level in _CONFIDENCE:
        # In "CI: 0.95 to 1.20", it is an end of the interval.
        ends = re.match(r" ?(?:[-–~]|to|,) ?-?\.?\d", after) or (
            not _is_rate(quantity) and re.search(r"(?:CI|interval|구간)\W*(?:\w+ )?$", before)
        )
        return beside(_CONFIDENCE_WORDS) and not ends
    if level not in SIGNIFICANCE_LEVELS or quantity.sign or after.startswith(" of "):
        return False
    if re.match(r" level\b", after):
        stands = re.search(r"\b(?:is|are|was|were|stay\w*|remain\w*|steady|stable|flat) at the $", before)
        return bool(re.search(rf"{_TESTING}|\bat (?:the|an?) $", before) and not stands)
    criterion = re.match(rf" ?(?:{CRITERION_PATTERN})", after) or re.search(
        rf"(?:{CRITERION_PATTERN})\w*(?: of)?[ (]+$", before
    )
    return beside(_LEVEL_WORDS) or bool(criterion and re.search(_TESTING, before + after))


def _is_reference(quantity: Quantity, before: str, after: str) -> bool:
    """The value of no effect ("the interval includes 0"), or a slope's step ("each extra 1,000 won")."""
    if quantity.size in (0, 1) and re.search(rf"{_TESTING}|interval|\bCI|구간", before + after):
        compared = (
            r"\b(?:includ|exclud|contain|cross|span|straddl)\w* $|\bdiffer\w* from $|\b(?:above|below) $"
        )
        if (re.search(compared, before) and not after.startswith(" to")) or re.match(
            r"[을이] (?:포함|지나)|[과와] (?:\S+ )?(?:다르|다[른릅]|구[별분])", after
        ):
            return True
    if quantity.size.normalize().as_tuple().digits != (1,):
        return False
    return bool(
        re.search(r"(?i)\b(?:each|every|per) (?:additional |extra )?[₩€£¥]?$", before)
        or (re.search(r"(?i)\ban? $", before) and re.match(r"-\w+ (?:increase|rise|drop|decrease) in", after))
        or re.match(rf" ?[가-힣p]{{0,3}} (?:더 )?(?:{_CHANGE})[가-힣]*(?: 때|면 |수록)", after)
    )


def _is_supposed(quantity: Quantity, before: str, after: str) -> bool:
    """Only the number next to the word is supposed. One further off is what follows from it."""
    rate = _is_rate(quantity)
    observed = re.search(rf"(?:{_OBSERVED})\S* {_WORD}{{0,3}}$|= ?$", before)
    if observed and not re.search(_CHANGE, before[-10:] + after[:8]):
        return False
    if lead := re.search(rf"{_ASSUME}({_WORD}{{0,{6 if rate else 4}}}){_SIGN}", before):
        return not re.search(r"\b(?:would|will|reach\w*|gives?|yields?|means?)\b", lead[1])
    gap = f"{_KOREAN_WORD}{{1,4}}" if rate else f"{_KOREAN_WORD}(?:[가-힣]+[다라]고 )?"
    if re.match(rf"(?:{gap})?(?:{_KOREAN_ASSUME})|[가-힣]{{0,3}}라면(?![가-힣])", after):
        return True
    # "If" also opens offers and asides ("if you like, I can list the 12"), so it takes a rate of change.
    condition = re.search(rf"(?i)\bif {_WORD}{{1,6}}{_SIGN}", before)
    case = re.match(rf"p? {_WORD}?(?:scenario|assumption|시나리오)", after)
    korean = re.match(
        rf"p? ?{_KOREAN_WORD}{{0,2}}?(?:[가-힣]+(?<!반)면|[가-힣]+ (?:시|경우))(?![가-힣])", after
    )
    changes = (condition and re.search(_CHANGE, condition[0] + after[:10])) or (
        korean and re.search(_CHANGE, korean[0]) and not re.search(r"[한된] 경우", korean[0])
    )
    would = re.search(r"(?i)(?:^|\b(?:with|at) )(?:an? )?$", before) and re.match(
        r"(?: \w+){0,4}(?:, (?!which)\w+(?: \w+)?)? would ", after
    )
    return rate and bool(case or changes or would)


def _names_a_case(quantity: Quantity, before: str, after: str, rates: set[Decimal], scenarios: bool) -> bool:
    """A supposed rate said again as a change, or the label of a row of scenarios: "| High (+15%) | …"."""
    change = quantity.sign or before.endswith("±") or re.search(_CHANGE, before[-12:] + after[:10])
    label = re.fullmatch(r"[-| ]*[^|:\d]*", before) and re.match(r"[^|:\d]{0,12}[|:→].*\d", after)
    if quantity.size in rates:
        return bool(change or label)
    return bool(scenarios and label and (quantity.sign or not quantity.size))
