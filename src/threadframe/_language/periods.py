"""Finds the periods that a text names, as date ranges.

Words about time that stand together make one phrase, which is understood whole or not at all. So the words
that are never worked out ("since", "early", 중순) are listed too, lest a part pass for the whole.

A phrase is read in two steps. Each word is given a letter for its kind, so that "from March to May" becomes
"fEtE". Then small regular expressions over those letters find the periods, and how they are joined.
"""

from __future__ import annotations

import calendar
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

Span = tuple[date, date]
"""A period's first and last day."""

PERIOD_LABEL = "period"
"""What a span of dates is called in the focus, and beside a question."""
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_ORDINALS = "first second third fourth".split()  # noqa: SIM905
_MONTHS_PER_UNIT = {"month": 1, "quarter": 3, "year": 12}
_PARTICLES = "[은는이가을를의에도만요야엔]|동안|하고|이?랑|[과와]|으?로|보다|대비|부터|까지|서"
# The end of a Korean word, after any particles.
_END = rf"(?=(?:{_PARTICLES})*(?![가-힣]))"
# For each English unit, its Korean word.
_UNITS = {"week": f"주{_END}", "month": "달(?![력러걀])", "quarter": "분기", "year": f"해{_END}"}
# The words for each offset from now, with {0} for an English unit and {1} for a Korean one.
# "The last month" is the 30 days up to now, or the end of something else.
_OFFSET_WORDS = {
    -2: "{0} before last|(?:지지난|저저번) ?{1}",
    -1: "(?<!the )last {0}|(?:지난|저번) ?{1}",
    0: "this {0}|이번 ?{1}",
    1: "(?<!the )next {0}|(?<!그 )다음 ?{1}",
}
# The words for each relative period, with its unit and its offset from now.
_RELATIVE = {
    "day before yesterday|그저께|그제": ("day", -2),
    "yesterday|어제|어저께": ("day", -1),
    "today|오늘|금일": ("day", 0),
    "tomorrow|내일": ("day", 1),
    "day after tomorrow|모레": ("day", 2),
    "이달": ("month", 0),
    "재작년": ("year", -2),
    "작년도?": ("year", -1),
    "올해|금년도?": ("year", 0),
    "내년도?": ("year", 1),
} | {
    words.format(*unit): (unit[0], offset)
    for unit in _UNITS.items()
    for offset, words in _OFFSET_WORDS.items()
}
_ANY_RELATIVE = "|".join(_RELATIVE)
_UNIT = "(?:hour|day|week|month|quarter|year)"
# Korean words that pick a part of a period, or the time beside it: 초, 말, 이후, 중순.
_EDGE = "초|말|전|후|이[전후래]|직[전후]|날|밤|낮|쯤|경|무렵|[상중하초]순|[초중후]반|연[초말]|[월주][초말중]"

# Each kind of word has a letter, so that a phrase can be matched as a string. The first that fits is taken.
_WORDS = {
    # Not about any one time.
    "_": rf"(?:by|per|each|every|which|what) {_UNIT}|month(?= of)|(?:top|bottom) \d+",
    # Relative, an ISO date, a year, a quarter or half, a Korean or an English month, and a day.
    "R": rf"(?<![^\W\d과와랑터])(?:{_ANY_RELATIVE})",
    "I": r"(?<![a-z.-])(?:19|20)\d\d(?:-\d\d(?:-\d\d)?|[./]\d\d?[./]\d\d?)(?![\d-])",
    "Y": r"(?<![.-])(?:19|20)\d\d(?: ?년도?|(?![\w%]|[.,/-]\d))",
    "Q": rf"q[1-4]|(?:{'|'.join(_ORDINALS)}) quarter|[1-4] ?분기|[상하]반기",
    "M": r"(?:지난 ?)?\d\d? ?월달?",
    "E": r"(?:jan|febr?)(?:uary)?|mar(?:ch)?|apr(?:il)?|may(?! (?:i|we|you|be|have|not)\b)|june?|july?"
    r"|aug(?:ust)?|sept?|oct(?:ober)?|(?:sept|nov|dec)ember|nov|dec",
    "D": r"\d\d?(?:st|nd|rd|th| ?일)",
    # A period that is not worked out.
    "P": r"(?:mon|tues|wednes|thurs|fri|satur|sun|week|holi)days?|weekends?|fortnight|spring|summer|autumn"
    r"|winter|christmas|easter|thanksgiving|morning|afternoon|evening|(?:to)?night|(?:mid)?noon|[ymq]td|h[12]"
    r"|fy ?\d*|fiscal|financial(?= year)|to (?:date|now)|\d\d?(?::\d\d| ?[ap]m)|\d+[/.]\d+[/.]\d+|\d+/\d+"
    r"|(?:19|20)\d\d[/.-]\d+|\d+ ?(?:년|개월|달|주|시|일)[간차]?|[월화수목금토일]요일|[상중하초]순|회계|음력"
    r"|주말|평일|연휴|추석|설날|명절|크리스마스|여름|가을|겨울|오[전후]|아침|점심|저녁|새벽|동[기월]|일주일|보름"
    rf"|(?:봄|전[년월주일날]|전 ?분기|연[초말]|월[초말]){_END}|{_ANY_RELATIVE}",
    # A unit, a word that picks one, and a word that moves or cuts a period.
    "U": rf"{_UNIT}s?|(?<![가-힣])(?:주|달|해|날|분기|기간|시기){_END}",
    "O": rf"{'|'.join(_ORDINALS)}|last|next|past|previous|prior|following|final|same|this"
    r"|(?:첫|[둘셋넷]|다섯|\d ?번?)째|첫|마지막|같은|최근|지난|다음|(?<![가-힣])[한두세네](?= )",
    "X": r"since|before|after|until|till|between|ago|as (?:of|at)|up to|prior to|ahead of|starting|ending"
    r"|beginning|start|end|middle|mid|early|late|earlier|later|onwards?|on(?=[.?!]|$)|rest|half|time|period|eve"
    rf"|(?<=[월달년주해일제늘기])(?:{_EDGE})|(?<![가-힣])(?:{_EDGE}|이맘때|사이|현재|지금){_END}",
    "N": r"\d+(?:[.,]\d+)*(?![\w%])",
    # What joins them.
    "f": "from",
    "t": "to",
    "b": "by",
    "~": "[~–—-]|through|thru",
    "<": "부터|에서(?= ?\\d)",
    ">": "까지",
    ",": "[,·&/]|and|or|vs\\.?|versus|[과와은는]|이?랑|하고|및|대비",
    " ": rf"of|the|in|on|during|for|about|at|['\u2019]s|[()]|(?<=[a-z]{{3}})\.(?= \d)|(?:중|[의에]){_END}",
}
_KINDS = list(_WORDS)
# Any of those words, with one group for each kind. It is not part of a longer English word or number.
_WORD = re.compile(
    "|".join(
        rf"((?:(?<![a-z\d])|(?![a-z\d])|(?<=\d)(?=q))(?:{words})(?:(?<![a-z])|(?![a-z\d])))"
        for words in _WORDS.values()
    ),
    re.IGNORECASE,
)
# These four match the letters of a phrase.
# One period: "2026년 10월 5일" is YMD, and "Q3 2026" is QY.
_PERIOD = re.compile(r"[RI]|Y?MD?|(?:[ND]E|E[ND])(?:,?Y)?|EY|Y?E|YQ|QY|Y")
# With p for each period, a list: "March and May" is "p,p".
_LIST = re.compile(r"(?!,*f.*t)[,t]*f?p(?:,+f?p)*[,ftbO]*")
# A range: "from March to May" is "fptp", and "3월부터 5월까지" is "p<p>".
_RANGE = re.compile(r",*(?:fptp|f?p~p>?|p<p>)[,fb]*")
# A phrase that is about time at all, as a lone "last" or "from" is not.
_ABOUT_TIME = re.compile(r"[RIYQMEDP]|[ONX]U|UX")
# A word that shows a following May or June to be a month.
_CUE = re.compile(r"(?i)\b(?:in|for|of|on|during|about|and|from|to|since) $")
_SURNAME = re.compile(r" [A-Z][a-z]")
# What may stand beside a month that is the whole question: "Now May, please".
_FILLER = re.compile(r"(?i)(?:\W|\b(?:now|then|so|ok|just|only|instead|too|please)\b)*")


@dataclass(frozen=True)
class _Word:
    """A word about time, in lower case, and the letter of its kind in `_WORDS`."""

    kind: str
    text: str


@dataclass(frozen=True)
class _CalendarPeriod:
    """Some months of a year, or one day. With no year, it is the latest that has begun."""

    year: int | None
    month: int
    months: int = 1
    day: int | None = None
    year_leads: bool = True
    """Whether the year was written first."""

    def span(self, today: date) -> Span:
        year = self.year
        if not year:
            year = today.year - 1 if self.month > today.month else today.year
        # This raises ValueError for a date that does not exist.
        first = date(year, self.month, 1 if self.day is None else self.day)
        return (first, first) if self.day else _month_span(year * 12 + self.month - 1, self.months)


def has_time_word(text: str) -> bool:
    """Whether the text has a word for a day or a period, whether or not that can be worked out."""
    return any(_kind_of(match) in "RQMEDPUO" for match in _WORD.finditer(text))


def find_periods(text: str, today: date, latest: date | None = None) -> list[str]:
    """Finds the periods in a text, each as "2026-10-01 to 2026-10-31" or as one day.

    The list is empty if any is not understood. A month without a year is the last that had begun by `latest`,
    or else by today.
    """
    try:
        spans = _read_spans(text, today, latest or today)
    except ValueError:
        return []
    return list(dict.fromkeys(str(first) if first == last else f"{first} to {last}" for first, last in spans))


def has_explicit_date(text: str) -> bool:
    """Whether the text names a month or a date outright, as "10월" does and "last month" does not."""
    return any(
        word.kind in "IME" and 1 <= _month_of(word) <= len(_MONTHS)
        for phrase in _phrases(text)
        for word in phrase
    )


def _phrases(text: str) -> Iterator[list[_Word]]:
    """Each run of words about time, without those that mean nothing."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    runs: list[list[re.Match[str]]] = []
    for match in _WORD.finditer(text):
        if not runs or text[runs[-1][-1].end() : match.start()].strip():
            runs.append([])
        runs[-1].append(match)
    for run in runs:
        words = [_read_word(match) for match in run]
        kinds = _kinds(words)
        # A month that stands with no other word about time may be a person.
        if re.fullmatch(r"[^A-Z]*E[^A-Z]*", kinds):
            position = kinds.index("E")
            if not _is_surely_a_month(run[position]):
                words[position] = replace(words[position], kind="P")
        yield [word for word in words if word.kind not in " _"]


def _read_word(match: re.Match[str]) -> _Word:
    word = _Word(_kind_of(match), match[0].lower())
    if word.kind == "R" and _unit_and_offset(word)[0] == "year":
        return replace(word, kind="Y")  # "Last year" takes a month, as 2025 does.
    return word


def _kind_of(match: re.Match[str]) -> str:
    assert match.lastindex
    return _KINDS[match.lastindex - 1]


def _is_surely_a_month(month: re.Match[str]) -> bool:
    """May and June are also names, so a month needs a preposition and no surname, or to stand alone."""
    text = month.string
    if _FILLER.fullmatch(f"{text[: month.start()]} {text[month.end() :]}"):
        return True
    has_cue = _CUE.search(text[max(0, month.start() - 8) : month.start()])
    return bool(has_cue) and not _SURNAME.match(text, month.end())


def _read_spans(text: str, today: date, latest: date) -> list[Span]:
    """The first and last day of each period. Raises ValueError unless every phrase is understood."""
    periods: list[Span | _CalendarPeriod] = []
    range_starts = []
    for phrase in _phrases(text):
        kinds = _kinds(phrase)
        if not _ABOUT_TIME.search(kinds):
            continue
        # The number in "rated 5 last month" is no day.
        shape = _PERIOD.sub("p", re.sub(r"^N(?=[RY])|(?<=[RYM])N$", "", kinds))
        if _RANGE.fullmatch(shape):
            range_starts.append(len(periods))
        elif not _LIST.fullmatch(shape):
            raise ValueError(shape)
        periods += [_read_period(phrase[slice(*found.span())], today) for found in _PERIOD.finditer(kinds)]
    are_years = [isinstance(period, _CalendarPeriod) and period.months == len(_MONTHS) for period in periods]
    if any(are_years) and not all(are_years):
        raise ValueError("in 'October, this year and last year', a year stands for its October")
    periods = _with_years(periods)
    spans = [period.span(latest) if isinstance(period, _CalendarPeriod) else period for period in periods]
    for position in reversed(range_starts):
        first, _ = spans[position]
        _, last = spans[position + 1]
        end = periods[position + 1]
        if isinstance(end, _CalendarPeriod) and not end.year:
            year = first.year + 1 if end.month < first.month else first.year
            _, last = replace(end, year=year).span(today)
        if last < first:
            raise ValueError("the range runs backwards")
        spans[position : position + 2] = [(first, last)]
    return spans


def _read_period(words: list[_Word], today: date) -> Span | _CalendarPeriod:
    """The period that one match of `_PERIOD` stands for."""
    by_kind = {word.kind: word for word in words}
    if "R" in by_kind:
        return _relative_span(*_unit_and_offset(by_kind["R"]), today)
    if "I" in by_kind:
        year, month, *days = _numbers(by_kind["I"])
        return _CalendarPeriod(year, month, day=days[0] if days else None)
    stated_year = _year_of(by_kind["Y"], today) if "Y" in by_kind else None
    year_leads = words[0].kind == "Y"
    if year_leads and len(words) == 1:
        if _numbers(words[0]):
            raise ValueError("a year on its own may be an amount, or a value of some column")
        return _CalendarPeriod(stated_year, month=1, months=12)
    if word := by_kind.get("Q"):
        if word.text.endswith("반기"):
            return _CalendarPeriod(stated_year, month=1 if word.text == "상반기" else 7, months=6)
        (quarter,) = _numbers(word) or [_ORDINALS.index(word.text.split()[0]) + 1]
        return _CalendarPeriod(stated_year, month=quarter * 3 - 2, months=3, year_leads=year_leads)
    word = by_kind.get("M") or by_kind["E"]
    month = _month_of(word)
    if word.text.startswith("지난") and not stated_year and month == today.month:
        raise ValueError("it may be this month or the one a year ago")
    day = by_kind.get("D") or by_kind.get("N")
    return _CalendarPeriod(stated_year, month, day=_numbers(day)[0] if day else None, year_leads=year_leads)


def _with_years(periods: list[Span | _CalendarPeriod]) -> list[Span | _CalendarPeriod]:
    """Gives each period without a year that of its neighbour.

    A year reaches the later months in "작년 3월과 5월", and the earlier ones in "March and May 2024".
    """
    dated = {
        position: period
        for position, period in enumerate(periods)
        if isinstance(period, _CalendarPeriod) and period.year
    }
    completed = list(periods)
    for position, period in enumerate(periods):
        if not dated or position in dated or not isinstance(period, _CalendarPeriod):
            continue
        if before := [other for other in dated if other < position]:
            neighbour = dated[max(before)]
            is_clear = neighbour.year_leads and _month_and_day(neighbour) < _month_and_day(period)
        else:
            neighbour = dated[min(dated)]
            is_clear = not neighbour.year_leads and _month_and_day(period) < _month_and_day(neighbour)
        if not is_clear:
            raise ValueError("it is not clear which year is meant")
        completed[position] = replace(period, year=neighbour.year)
    return completed


def _month_and_day(period: _CalendarPeriod) -> tuple[int, int]:
    return period.month, period.day or 0


def _kinds(words: list[_Word]) -> str:
    return "".join(word.kind for word in words)


def _numbers(word: _Word) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,9}", word.text)]


def _year_of(word: _Word, today: date) -> int:
    if numbers := _numbers(word):
        return numbers[0]
    _, offset = _unit_and_offset(word)
    return today.year + offset


def _month_of(word: _Word) -> int:
    if word.kind == "E":
        return _MONTHS.index(word.text[:3]) + 1
    numbers = _numbers(word)
    return numbers[1] if word.kind == "I" else numbers[0]


def _unit_and_offset(word: _Word) -> tuple[str, int]:
    """The unit and the offset of a relative word: ("month", -1) for "last month"."""
    return next(
        offset for words, offset in _RELATIVE.items() if re.fullmatch(words, word.text, re.IGNORECASE)
    )


def _relative_span(unit: str, offset: int, today: date) -> Span:
    if unit == "day":
        return today + timedelta(offset), today + timedelta(offset)
    if unit == "week":
        monday = today + timedelta(7 * offset - today.weekday())
        return monday, monday + timedelta(6)
    length = _MONTHS_PER_UNIT[unit]
    return _month_span(((today.year * 12 + today.month - 1) // length + offset) * length, length)


def _month_span(index: int, length: int) -> Span:
    """The span of `length` months, from the one whose index is `12 * year + month - 1`."""
    year, month = divmod(index, 12)
    last = month + length
    return date(year, month + 1, 1), date(year, last, calendar.monthrange(year, last)[1])
