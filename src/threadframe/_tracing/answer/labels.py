"""Masks digits that name something and do not measure it: ids, dates, ordinals, list numbering and code."""

from __future__ import annotations

import re
from functools import cache

MASK = "\x00"
"""Stands in for each character of a label, so that every position in the text stays as it was."""

_MONTH = (
    r"(?<![A-Za-z])(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)(?![A-Za-z])\.?"
)
# The edges of a number that is not part of a longer one, or of a percentage.
_START = r"(?<![\d.])(?<!\d,)"
_END = r"(?!\d|[.,]\d|\s?%)"
_YEAR = r"(?:19|20)\d\d"
_MM = r"(?:1[0-2]|0?[1-9])"
_DD = r"(?:3[01]|[12]\d|0?[1-9])"
_DAY = rf"{_DD}(?:st|nd|rd|th)?"
_TO = r" ?(?:[-–~]|to|and|through) ?"
# "In May 30 units were sold": what follows shows that the number is no part of the date.
_NOT_COUNTED = (
    r"(?! ?(?:units?|orders|items|pieces|won|dollars|thousand|million|billion|[kKMB])\b|[개건명원만억])"
)
_CURRENCY = r"(?:KRW|USD|EUR|JPY|GBP|CNY)"

_DATES = (
    # 2026-10-05, 2026. 10. 5, 2026-10-05T09:30Z, 2026.10.5~10.9
    rf"{_START}{_YEAR}(?P<mark>[-/.]) ?{_MM}(?P=mark) ?{_DD}(?!\d)(?:T[\d:.]+Z?)?"
    rf"(?: ?~ ?{_MM}[-/.]{_DD}{_END})?",
    # 5/10/2026
    rf"{_START}{_DD}(?P<dash>[-/.]){_DD}(?P=dash){_YEAR}{_END}",
    # 26/10/05, 5/10/26, 26.10.05
    rf"{_START}(?:\d\d/{_MM}/{_DD}|{_DD}/{_DD}/\d\d|\d\d\.[01]\d\.[0-3]\d){_END}",
    # 2026-10, 10/2026, 10/5
    rf"{_START}(?:{_YEAR}[-/]{_MM}|{_MM}/{_YEAR}|{_MM}/{_DD}){_END}{_NOT_COUNTED}",
    # 2026 Q3, 2024 to 2026
    rf"{_START}{_YEAR}(?:[- ]?[QHW]\d\d?|{_TO}{_YEAR}{_NOT_COUNTED}){_END}",
    # 5th of October 2026, 5-9 Oct
    rf"{_START}{_DAY}(?:{_TO}{_DAY})?(?: of |[ -])?{_MONTH}(?:[,-]? ?{_YEAR}{_END}{_NOT_COUNTED})?",
    # October 5, 2026
    rf"{_MONTH} {_DAY}(?:{_TO}{_DAY})?{_END}{_NOT_COUNTED}(?:,? {_YEAR}{_END}{_NOT_COUNTED})?",
    # October 2026, Q3 '26
    rf"(?:{_MONTH},?|\b(?:[QH][1-4]|FY))(?: of)?[ -](?:{_YEAR}|'\d\d){_END}{_NOT_COUNTED}",
    # 2026년, 26년도
    rf"{_START}(?:{_YEAR} ?년|\d\d년(?=도| ?(?:{_MM} ?월|[1-4] ?분기|[상하]반기)))",
    # 10월, 9~10월, 10월 5일부터 9일
    rf"{_START}(?:{_MM}(?:[-~·]|, )){{0,5}}{_MM} ?월"
    rf"(?:[ (]?(?:{_DD}일?(?: ?[-–~] ?|부터 |[과,] ))?{_DD} ?일)?",
    # 5일자, 5일에, 5일(월)
    rf"{_START}{_DD}일(?=자|에(?![가-힣])|에는| ?\([월화수목금토일])",
)
_TIMES = (
    # 09:30, 9 am, 9시 30분
    rf"{_START}(?:[01]?\d|2[0-4]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:[+-]\d\d:\d\d)?{_END}",
    rf"{_START}\d\d? ?(?i:[ap]\.?m)\b",
    rf"{_START}(?:\d\d?[-~])?\d\d?시(?!간)(?: ?\d\d?분)?(?: ?\d\d?초)?",
    # A window of time says which rows were read, as a date does.
    r"\b(?i:last|past|previous|next|trailing) \d{1,3}[ -](?:hour|day|week|month|quarter|year)s?\b",
    r"(?:최근|지난|향후|직전) ?\d{1,3} ?(?:시간|일|주|개월|달|년)",
)
_ORDINALS = (
    # 3rd, 3번째, 3위, 3번 상품, 제3조
    rf"{_START}\d{{1,6}}(?:st|nd|rd|th)\b",
    rf"{_START}(?:\d[-~·])?\d{{1,6}} ?(?:번째|째|순위|분기|주차|단계|등급|호점|회차)",
    rf"{_START}(?:\d[-~·])?\d{{1,6}}(?:위(?!안)|등(?!분)|차(?![이례])"
    rf"|번 (?:상품|제품|항목|고객|매장|지점|행))",
    r"(?<![가-힣])제\d{1,4}[조항장절호]",
    # #3, No. 3, week 3, 번호 3
    r"(?:#|(?<![A-Za-z])(?:No\.|(?i:id|sku|step|rank|(?<!this )(?<!last )(?:week|quarter)"
    r"|section)) #?|(?:번호|ID):? ?)"
    rf"\d+{_END}{_NOT_COUNTED}",
)
_FIGURES_OF_SPEECH = (
    # 5점 만점, (out of 5), a scale of 1 to 10, 5-star, 1인당
    rf"{_START}(?:5|10|100)점 ?(?:만점|척도)",
    r"\((?:out of (?:5|10)|(?:5|10)점 기준)\)|out of (?:5|10)(?= stars)",
    rf"scale of [01]{_TO}(?:5|10){_END}|{_START}[01]{_TO}(?:5|10) scale",
    rf"{_START}(?:[1-5]-star|(?:5|10)-point scale|1 ?(?:개|건|명|인|회|일)당|1일 ?평균)",
    # R^2, χ2, a 2×3 table, a 2-sided test, and the comma of F(2,157), which separates no thousands.
    r"(?<=[A-Za-zχηω])\^\{?2(?!\d)|(?<=[χηω])2(?!\d)|(?:(?<=F\(\d)|(?<=F\(\d\d)),",
    rf"{_START}(?:\d ?[x×] ?\d(?= (?:table|contingency|분할표|교차표))|[12]-(?:sided|tailed|sample|way))",
    rf"(?i:\btype [12] error)|{_START}[12]종 오류",
)
# A rating and then its scale, of which only the scale is masked: 4.2/5.
_RATING_SCALE = rf"(\.\d\d?(?:\*\*|점| stars)?)( ?(?:/|out of) ?(?:5|10)(?:\.0)?){_END}"
_ADDRESSES = (
    r"https?://[!-~]+",
    r"(?<![A-Za-z0-9._+-])[A-Za-z0-9._+-]{1,64}@[A-Za-z0-9.-]+",
)
_IDS = (
    # P0003, result_2, BR-17, v1.2; but not KRW5000, or the multiplier in "x3".
    rf"(?<![A-Za-z0-9_])(?!{_CURRENCY}-?\d|x\d)[A-Za-z_]++(?:-[A-Z]++){{0,3}}+(?:(?<=[A-Z])-)?\d"
    r"(?:[A-Za-z0-9_]|[-.](?=\d))*+",
    # 7f3a9c, 2026_sales
    r"(?<![A-Za-z0-9_.])\d++(?![eE][-+]?\d+\b|x\d)(?:[A-Za-z]++\d|_[^\W\d])[A-Za-z0-9_]*+",
    # 00123, 123-45-678
    rf"{_START}(?<!\d[eE][-+])(?:0\d++|\d++(?=-\d++-\d))(?:-\d++)*+(?![.,]\d)",
)

# A list's numbering: "1. " or "- 1) " at the start of a line.
_LIST_NUMBERING = r"(?m)^[ \t>#*-]{0,12}(\d{1,3})[.)](?=\**[ \t]+\S)"
# Numbering that takes two items to tell: a table's first column, "1) tea 2) milk", "Steps: 1. mix, 2. bake".
_OTHER_NUMBERINGS = (
    r"(?m)^ ?\| *(\d{1,3}) *\|",
    r"(?:(?<=[\s(])|^)(\d{1,2})\)(?= ?[^\W\d])",
    r"(?:(?<=[:;,.] )|^)(\d{1,2})\.(?= [^\W\d])",
)
_CODE_BLOCK = r"(?s)```(?:python|py|sql)\b.*?(?:```|\Z)"
_BULLET = r"(?m)^(?:[-*•]|\d{1,3}[.)]) "
_TABLE_LINE = r"(?m)^ ?\|"
# P0003 or BR-17, but not the quarter Q3.
_LISTED_ID = r"(?<![A-Za-z0-9])(?![QH]\d(?!\d))[A-Z]{1,5}-?\d+"


@cache
def _label_pattern() -> re.Pattern[str]:
    return re.compile("|".join((*_ADDRESSES, *_DATES, *_TIMES, *_ORDINALS, *_FIGURES_OF_SPEECH, *_IDS)))


def mask_labels(text: str) -> str:
    """`text` with its ids, dates, times and ordinals masked."""
    text = re.sub(_RATING_SCALE, lambda match: match[1] + MASK * len(match[2]), text)
    return _label_pattern().sub(_mask_match, text)


def date_parts(text: str) -> set[int]:
    """The years, months and days of the ISO dates in `text`."""
    dates = re.findall(rf"(?<!\d)({_YEAR})-(\d\d)(?:-(\d\d))?(?!\d)", text)
    return {int(part) for date in dates for part in date if part}


def mask_markup(answer: str) -> str:
    """`answer` with its code and its list numbering masked."""
    answer = re.sub(_CODE_BLOCK, _mask_match, answer)
    answer = re.sub(r"`[^`\n]*`", _mask_if_code, answer)
    answer = _mask_sequence(_LIST_NUMBERING, answer, min_items=1)
    for numbering in _OTHER_NUMBERINGS:
        answer = _mask_sequence(numbering, answer, min_items=2)
    return answer


def count_items(answer: str) -> set[int]:
    """How many things the answer itself lists, as bullets, table rows or ids."""
    bullets = len(re.findall(_BULLET, answer))
    table_rows = len(re.findall(_TABLE_LINE, answer)) - 2  # Less the header and its rule.
    ids = len(set(re.findall(_LISTED_ID, answer)))
    return {count for count in (bullets, table_rows, ids) if count > 1}


def _mask_sequence(pattern: str, text: str, min_items: int) -> str:
    """Masks numbering that counts up from 1. A line that merely opens with "27." is a claim."""
    runs: list[list[re.Match[str]]] = []
    for match in re.finditer(pattern, text):
        number = int(match[1])
        # Look a few lists back, for an outer list that resumes after a nested one.
        run = next((run for run in reversed(runs[-8:]) if len(run) + 1 == number), None)
        if run:
            run.append(match)
        elif number == 1:
            runs.append([match])
    characters = list(text)
    for match in (match for run in runs if len(run) >= min_items for match in run):
        characters[match.start(1) : match.end(1)] = MASK * len(match[1])
    return "".join(characters)


def _mask_if_code(match: re.Match[str]) -> str:
    """In backticks, `stock.head(3)` is code, and `12` is still a claim."""
    return _mask_match(match) if re.search(r"\w[(\[]", match[0]) else match[0]


def _mask_match(match: re.Match[str]) -> str:
    return MASK * len(match[0])
