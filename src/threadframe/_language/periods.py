"""Periods that a text names, as date ranges.

Words about time that stand together make one phrase, which is understood whole or not at all. So the words
that are never worked out ("since", "early", 중순) are listed too, lest a part pass for the whole.
"""

from __future__ import annotations

import calendar
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

Span = tuple[date, date]

PERIOD_LABEL = "period"
"""What a span of dates is called in the focus, and beside a question."""
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_ORDINALS = "first second third fourth".split()  # noqa: SIM905
_LENGTHS = {"month": 1, "quarter": 3, "year": 12}
_PARTICLES = "[은는이가을를의에도만요야엔]|동안|하고|이?랑|[과와]|으?로|보다|대비|부터|까지|서"
_ENDS = rf"(?=(?:{_PARTICLES})*(?![가-힣]))"
_UNITS = {"week": f"주{_ENDS}", "month": "달(?![력러걀])", "quarter": "분기", "year": f"해{_ENDS}"}
# "The last month" is the 30 days up to now, or the end of something else.
_STEPS = {
    -2: "{0} before last|(?:지지난|저저번) ?{1}",
    -1: "(?<!the )last {0}|(?:지난|저번) ?{1}",
    0: "this {0}|이번 ?{1}",
    1: "(?<!the )next {0}|(?<!그 )다음 ?{1}",
}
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
} | {words.format(*unit): (unit[0], step) for unit in _UNITS.items() for step, words in _STEPS.items()}
_ANY_RELATIVE = "|".join(_RELATIVE)
_UNIT = "(?:hour|day|week|month|quarter|year)"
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
    rf"|(?:봄|전[년월주일날]|전 ?분기|연[초말]|월[초말]){_ENDS}|{_ANY_RELATIVE}",
    # A unit, a word that picks one, and a word that moves or cuts a period.
    "U": rf"{_UNIT}s?|(?<![가-힣])(?:주|달|해|날|분기|기간|시기){_ENDS}",
    "O": rf"{'|'.join(_ORDINALS)}|last|next|past|previous|prior|following|final|same|this"
    r"|(?:첫|[둘셋넷]|다섯|\d ?번?)째|첫|마지막|같은|최근|지난|다음|(?<![가-힣])[한두세네](?= )",
    "X": r"since|before|after|until|till|between|ago|as (?:of|at)|up to|prior to|ahead of|starting|ending"
    r"|beginning|start|end|middle|mid|early|late|earlier|later|onwards?|on(?=[.?!]|$)|rest|half|time|period|eve"
    rf"|(?<=[월달년주해일제늘기])(?:{_EDGE})|(?<![가-힣])(?:{_EDGE}|이맘때|사이|현재|지금){_ENDS}",
    "N": r"\d+(?:[.,]\d+)*(?![\w%])",
    # What joins them.
    "f": "from",
    "t": "to",
    "b": "by",
    "~": "[~–—-]|through|thru",
    "<": "부터|에서(?= ?\\d)",
    ">": "까지",
    ",": "[,·&/]|and|or|vs\\.?|versus|[과와은는]|이?랑|하고|및|대비",
    " ": rf"of|the|in|on|during|for|about|at|['\u2019]s|[()]|(?<=[a-z]{{3}})\.(?= \d)|(?:중|[의에]){_ENDS}",
}
_KINDS = list(_WORDS)
_WORD = re.compile(
    "|".join(
        rf"((?:(?<![a-z\d])|(?![a-z\d])|(?<=\d)(?=q))(?:{words})(?:(?<![a-z])|(?![a-z\d])))"
        for words in _WORDS.values()
    ),
    re.IGNORECASE,
)
_PERIOD = re.compile(r"[RI]|Y?MD?|(?:[ND]E|E[ND])(?:,?Y)?|EY|Y?E|YQ|QY|Y")
_LIST = re.compile(r"(?!,*f.*t)[,t]*f?p(?:,+f?p)*[,ftbO]*")
_RANGE = re.compile(r",*(?:fptp|f?p~p>?|p<p>)[,fb]*")
_ABOUT_TIME = re.compile(r"[RIYQMEDP]|[ONX]U|UX")
_CUE = re.compile(r"(?i)\b(?:in|for|of|on|during|about|and|from|to|since) $")
_SURNAME = re.compile(r" [A-Z][a-z]")
_FILLER = re.compile(r"(?i)(?:\W|\b(?:now|then|so|ok|just|only|instead|too|please)\b)*")


@dataclass(frozen=True)
class _Word:
    kind: str
    text: str


@dataclass(frozen=True)
class _Named:
    """Some months of a year, or one day. With no year, it is the latest that has begun."""

    year: int | None
    month: int
    months: int = 1
    day: int | None = None
    year_leads: bool = True

    def span(self, today: date) -> Span:
        year = self.year or today.year - (self.month > today.month)
        first = date(year, self.month, 1 if self.day is None else self.day)
        return (first, first) if self.day else _months(year * 12 + self.month - 1, self.months)


def has_time_word(text: str) -> bool:
    """Whether it has a word for a day or a period, whether or not that can be worked out."""
    return any(_KINDS[(found.lastindex or 1) - 1] in "RQMEDPUO" for found in _WORD.finditer(text))


def find_periods(text: str, today: date, latest: date | None = None) -> list[str]:
    """Each as "2026-10-01 to 2026-10-31", or as one day. None at all, if any is not understood.

    A month without a year is the last that had begun by `latest`, or else by today.
    """
    try:
        spans = _spans(text, today, latest or today)
    except ValueError:
        return []
    return list(dict.fromkeys(str(first) if first == last else f"{first} to {last}" for first, last in spans))


def has_explicit_date(text: str) -> bool:
    """Outright, as "10월" does and "last month" does not."""
    return any(
        word.kind in "IME" and 1 <= _month_of(word) <= len(_MONTHS)
        for phrase in _phrases(text)
        for word in phrase
    )


def _phrases(text: str) -> Iterator[list[_Word]]:
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    runs: list[list[re.Match[str]]] = []
    for match in _WORD.finditer(text):
        if not runs or text[runs[-1][-1].end() : match.start()].strip():
            runs.append([])
        runs[-1].append(match)
    for run in runs:
        words = [_Word(_KINDS[(match.lastindex or 0) - 1], match[0].lower()) for match in run]
        words = [replace(w, kind="Y") if w.kind == "R" and _step(w)[0] == "year" else w for w in words]
        kinds = _kinds(words)
        # May and June are also names, so a month needs a preposition and no surname, or to stand alone.
        if re.fullmatch(r"[^A-Z]*E[^A-Z]*", kinds):
            month = run[at := kinds.index("E")]
            cued = _CUE.search(text[max(0, month.start() - 8) : month.start()])
            is_alone = _FILLER.fullmatch(f"{text[: month.start()]} {text[month.end() :]}")
            if not is_alone and (not cued or _SURNAME.match(text, month.end())):
                words[at] = replace(words[at], kind="P")
        yield [word for word in words if word.kind not in " _"]


def _spans(text: str, today: date, latest: date) -> list[Span]:
    """Raises ValueError unless every phrase is understood."""
    periods: list[Span | _Named] = []
    ranges = []
    for phrase in _phrases(text):
        if not _ABOUT_TIME.search(kinds := _kinds(phrase)):
            continue
        # The number in "rated 5 last month" is no day.
        shape = _PERIOD.sub("p", re.sub(r"^N(?=[RY])|(?<=[RYM])N$", "", kinds))
        if _RANGE.fullmatch(shape):
            ranges.append(len(periods))
        elif not _LIST.fullmatch(shape):
            raise ValueError(shape)
        periods += [_period(phrase[slice(*found.span())], today) for found in _PERIOD.finditer(kinds)]
    years = [isinstance(period, _Named) and period.months == len(_MONTHS) for period in periods]
    if any(years) and not all(years):
        raise ValueError("in 'October, this year and last year', a year stands for its October")
    periods = _with_years(periods)
    spans = [period.span(latest) if isinstance(period, _Named) else period for period in periods]
    for at in reversed(ranges):
        first, last, end = spans[at][0], spans[at + 1][1], periods[at + 1]
        if isinstance(end, _Named) and not end.year:
            last = replace(end, year=first.year + (end.month < first.month)).span(today)[1]
        if last < first:
            raise ValueError("the range runs backwards")
        spans[at : at + 2] = [(first, last)]
    return spans


def _period(words: list[_Word], today: date) -> Span | _Named:
    parts = {word.kind: word for word in words}
    if "R" in parts:
        return _relative(*_step(parts["R"]), today)
    if "I" in parts:
        year, month, *days = _numbers(parts["I"])
        return _Named(year, month, day=days[0] if days else None)
    stated = _numbers(parts["Y"]) if "Y" in parts else [0]
    year = stated[0] if stated else today.year + _step(parts["Y"])[1]
    if len(words) == 1 and "Y" in parts:
        if stated:
            raise ValueError("a year on its own may be an amount, or a value of some column")
        return _Named(year, 1, len(_MONTHS))
    leads = words[0].kind == "Y"
    if word := parts.get("Q"):
        if word.text.endswith("반기"):
            return _Named(year, 1 if word.text == "상반기" else 7, 6)
        (quarter,) = _numbers(word) or [_ORDINALS.index(word.text.split()[0]) + 1]
        return _Named(year, quarter * 3 - 2, 3, year_leads=leads)
    word, day = parts.get("M") or parts["E"], parts.get("D") or parts.get("N")
    if word.text.startswith("지난") and not year and _month_of(word) == today.month:
        raise ValueError("it may be this month or the one a year ago")
    return _Named(year or None, _month_of(word), 1, _numbers(day)[0] if day else None, leads)


def _with_years(periods: list[Span | _Named]) -> list[Span | _Named]:
    """A year reaches the later months in "작년 3월과 5월", and the earlier ones in "March and May 2024"."""
    dated = [(at, each) for at, each in enumerate(periods) if isinstance(each, _Named) and each.year]

    def placed(at: int, period: _Named) -> _Named:
        earlier = [each for place, each in dated if place < at]
        lender, follows = earlier[-1] if earlier else dated[0][1], bool(earlier)
        order = (lender.month, lender.day or 0), (period.month, period.day or 0)
        if lender.year_leads != follows or not (order[0] < order[1] if follows else order[1] < order[0]):
            raise ValueError("it is not clear which year is meant")
        return replace(period, year=lender.year)

    return [
        placed(at, each) if dated and isinstance(each, _Named) and not each.year else each
        for at, each in enumerate(periods)
    ]


def _kinds(words: list[_Word]) -> str:
    return "".join(word.kind for word in words)


def _numbers(word: _Word) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,9}", word.text)]


def _month_of(word: _Word) -> int:
    return _MONTHS.index(word.text[:3]) + 1 if word.kind == "E" else _numbers(word)[word.kind == "I"]


def _step(word: _Word) -> tuple[str, int]:
    return next(step for words, step in _RELATIVE.items() if re.fullmatch(words, word.text, re.IGNORECASE))


def _relative(unit: str, offset: int, today: date) -> Span:
    if unit == "day":
        return today + timedelta(offset), today + timedelta(offset)
    if unit == "week":
        monday = today + timedelta(7 * offset - today.weekday())
        return monday, monday + timedelta(6)
    length = _LENGTHS[unit]
    return _months(((today.year * 12 + today.month - 1) // length + offset) * length, length)


def _months(index: int, length: int) -> Span:
    year, month = divmod(index, 12)
    last = month + length
    return date(year, month + 1, 1), date(year, last, calendar.monthrange(year, last)[1])
