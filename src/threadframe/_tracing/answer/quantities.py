"""Read the numbers in Korean or English text, with their scale, sign and precision."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from threadframe._tracing.answer.labels import mask_labels

CONTEXT_CHARS = 32
SCALES = {
    **{"십": 1, "백": 2, "천": 3, "만": 4, "억": 8, "조": 12},
    **{"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9},
    **{"thousand": 3, "million": 6, "billion": 9, "trillion": 12},
}
"""Powers of ten."""

# One character for one, so that positions stay as they were.
_PLAIN = str.maketrans("０１２３４５６７８９，．％＋－−～∼：／\u00a0\u202f\u2009", "0123456789,.%+--~~:/   ")
_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_NUMBER = rf"(?:{_DIGITS}|(?<![\w.)\x00])\.\d+)(?:[eE][-+]?\d{{1,3}}(?!\d))?"
_POWER = (
    r"10(?:(?:\^|\*\*(?=-)|<sup>)[{(]?(?P<power>[-+]?\d{1,3})(?!\d)(?:\}|</sup>)?"
    r"|(?P<raised>⁻?[⁰¹²³⁴-⁹]{1,3}))"
)
_RAISED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
# 만큼, 만점, 만에, 조각, 천안 and the like only begin with a scale's syllable.
_KOREAN_SCALE = r"(?:[십백천]?[만억조]|[십백천])(?![큼점족약각정합치절안]|에 )"
_SPACED_SCALE = r" (?=[십백천만억조]{1,2}(?: ?(?:원|개|명|건|달러)|(?![가-힣])))"
_KOREAN_PART = rf"({_DIGITS})(?:(?:{_SPACED_SCALE})?({_KOREAN_SCALE}))?"
_ENGLISH_SCALE = r"(?:([kKmMB]|bn|mn)|[ -]((?i:thousand|million|billion|trillion)|[MB]|bn))(?![A-Za-z])"
_PERCENT = r" ?(?:%|퍼센트|프로(?![가-힣]{2}(?<!입니))|(?i:percent(?:age)?|per cent|pct|pp)\b)"
_RANGE = r" ?(?:[-–~]|to|and|에서) ?[$₩€£]?"
_SIGN = r"(?<![\w%)\x00+-])([-+])[$₩€£¥]?\Z"

_ENGLISH_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_KOREAN_WORDS = "영 한 두 세 네 다섯 여섯 일곱 여덟 아홉 열 열한 열두"


@dataclass(frozen=True)
class NumberReading:
    """What a written number may mean. `step` is the size of its last digit; `scale` is a power of ten."""

    size: Decimal
    step: Decimal
    scale: int = 0
    percent: bool = False


@dataclass(frozen=True)
class Quantity:
    """A number in a text. The likeliest reading is first. `sign` is 0 where none is written."""

    start: int
    end: int
    readings: tuple[NumberReading, ...]
    sign: int = 0
    before: str = ""
    after: str = ""

    @property
    def size(self) -> Decimal:
        return self.readings[0].size


def normalize_digits(text: str) -> str:
    """`text` with full-width digits and signs as ASCII, at the same length."""
    return text.translate(_PLAIN)


def read_quantities(text: str) -> list[Quantity]:
    """Every number in `text` that is not part of an id, a date, a time or an ordinal."""
    text = mask_labels(normalize_digits(text))
    found: list[Quantity] = []
    position, number = 0, re.compile(_NUMBER)
    while match := number.search(text, position):
        readings, position = _read_number(text, match)
        start = match.start()
        before = text[max(0, start - CONTEXT_CHARS) : start]
        sign = re.search(_SIGN, before[-4:]) if "-" in before[-2:] or "+" in before[-2:] else None
        if sign:
            start -= len(sign[0])
        if found and (readings[0].scale or readings[0].percent):
            found[-1] = _as_range_start(found[-1], text[found[-1].end : start], readings[0])
        after = text[position : position + CONTEXT_CHARS]
        found.append(Quantity(start, position, readings, int(f"{sign[1]}1") if sign else 0, before, after))
    return found


def read_number_words(text: str) -> Iterator[Decimal]:
    """Numbers that a person spelt out: "top five", "세 개", "백만 원"."""
    english, korean = _ENGLISH_WORDS.split(), _KOREAN_WORDS.split()
    for word in re.findall(rf"\b(?:{'|'.join(english)})\b", text.lower()):
        yield Decimal(english.index(word))
    for word in re.findall(rf"(?<![가-힣])({'|'.join(korean[1:])}) ?(?:개|명|건|곳|가지|달|배)", text):
        yield Decimal(korean.index(word))
    for word in re.findall(r"(?<![가-힣\d])(?<!\d )([십백천]?[만억]|[십백천]) ?(?:원|개|명|건)", text):
        yield Decimal(10 ** sum(SCALES[syllable] for syllable in word))
    for word in re.findall(r"\ba (thousand|million|billion)\b", text.lower()):
        yield Decimal(10 ** SCALES[word])


def _read_number(text: str, match: re.Match[str]) -> tuple[tuple[NumberReading, ...], int]:
    bare, end = _bare(match[0]), match.end()
    power = re.compile(rf"(?:({_DIGITS}) ?(?:[×xX*·]|\\times|\\cdot) ?)?{_POWER}").match(text, match.start())
    if power:
        exponent = (power["power"] or power["raised"]).translate(_RAISED)
        return (_bare(f"{power[1] or 1}e{exponent}"),), power.end()
    if percent := re.compile(_PERCENT).match(text, end):
        return (replace(bare, percent=True),), percent.end()
    if suffix := re.compile(_ENGLISH_SCALE).match(text, end):
        scaled = _scaled(bare, SCALES[(suffix[1] or suffix[2]).lower()])
        # A small m may be metres or minutes.
        return (scaled, bare) if suffix[1] == "m" else (scaled,), suffix.end()
    if korean := _read_korean(text, match.start()):
        reading, last = korean
        # In "3만 남았다" the 만 means "only".
        only = text[end:last] == "만" and text.startswith((" 남", " 있"), last)
        return (reading, bare) if only else (reading,), last
    return (bare,), end


def _read_korean(text: str, position: int) -> tuple[NumberReading, int] | None:
    """A number such as 1억 2천3백만 4,500: groups of four digits, each closed by 조, 억 or 만."""
    total = group = Decimal(0)
    group_limit, digit_limit = SCALES["조"] + 1, SCALES["만"]
    result = None
    while part := re.compile(_KOREAN_PART).match(text, position):
        bare, word = _bare(part[1]), part[2] or ""
        small = sum(SCALES[syllable] for syllable in word if syllable in "십백천")
        large = sum(SCALES[syllable] for syllable in word if syllable in "만억조")
        amount = bare.size.scaleb(small)
        if result is None and not word:
            break
        if result and (amount >= 10**digit_limit or large >= group_limit):
            break
        # In "5만 3.8점" or "5만 20%", another number has begun.
        if not word and (bare.step < 1 or re.compile(_PERCENT).match(text, part.end())):
            break
        group += amount
        digit_limit = small
        if large:
            total, group = total + group.scaleb(large), Decimal(0)
            group_limit, digit_limit = large, SCALES["만"]
        result = NumberReading(total + group, bare.step.scaleb(small + large), small + large), part.end()
        if not word:
            break
        position = part.end() + text.startswith(" ", part.end())
    return result


def _as_range_start(first: Quantity, between: str, last: NumberReading) -> Quantity:
    """In "3~5만" and "10 to 20%", the first number borrows from the second."""
    bare = first.readings[0]
    if bare.scale or bare.percent or not re.fullmatch(_RANGE, between):
        return first
    borrowed = replace(_scaled(bare, last.scale), percent=last.percent)
    return replace(first, readings=(bare, borrowed))


def _bare(digits: str) -> NumberReading:
    size = Decimal(digits.replace(",", ""))
    return NumberReading(size, Decimal(1).scaleb(int(size.as_tuple().exponent)))


def _scaled(reading: NumberReading, scale: int) -> NumberReading:
    return NumberReading(reading.size.scaleb(scale), reading.step.scaleb(scale), scale)
