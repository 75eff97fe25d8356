"""Reads the numbers in Korean or English text, with their scale, sign and precision."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from threadframe._tracing.answer.labels import mask_labels

_CONTEXT_CHARS = 32
_SCALES = {
    "십": 1,
    "백": 2,
    "천": 3,
    "만": 4,
    "억": 8,
    "조": 12,
    "k": 3,
    "m": 6,
    "mn": 6,
    "b": 9,
    "bn": 9,
    "thousand": 3,
    "million": 6,
    "billion": 9,
    "trillion": 12,
}
"""The power of ten that each word stands for."""

# One character for one, so that positions stay as they were.
_TO_ASCII = str.maketrans(
    "０１２３４５６７８９，．％＋－−～∼：／\u00a0\u202f\u2009", "0123456789,.%+--~~:/   "
)
# 1,234.5 or 1234.5
_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
# Those digits or a bare fraction, with any exponent: .05, 1.2e-3.
_NUMBER = re.compile(rf"(?:{_DIGITS}|(?<![\w.)\x00])\.\d+)(?:[eE][-+]?\d{{1,3}}(?!\d))?")
# A power of ten: 10^-3, 10<sup>6</sup>, 10⁻⁴.
_POWER = (
    r"10(?:(?:\^|\*\*(?=-)|<sup>)[{(]?(?P<power>[-+]?\d{1,3})(?!\d)(?:\}|</sup>)?"
    r"|(?P<raised>⁻?[⁰¹²³⁴-⁹]{1,3}))"
)
# That power, with any factor: 2.5 × 10^-3.
_SCIENTIFIC = re.compile(rf"(?:({_DIGITS}) ?(?:[×xX*·]|\\times|\\cdot) ?)?{_POWER}")
_FROM_SUPERSCRIPT = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
# 만, 천만, 억. 만큼, 만점, 만에, 조각, 천안 and the like only begin with a scale's syllable.
_KOREAN_SCALE = r"(?:[십백천]?[만억조]|[십백천])(?![큼점족약각정합치절안]|에 )"
# The space in "3 만 원", where what follows is surely a scale.
_SPACED_SCALE = r" (?=[십백천만억조]{1,2}(?: ?(?:원|개|명|건|달러)|(?![가-힣])))"
# One part of a Korean number: 2천, 3백만, 4,500.
_KOREAN_PART = re.compile(rf"({_DIGITS})(?:(?:{_SPACED_SCALE})?({_KOREAN_SCALE}))?")
# What follows the digits in 5k, 1.2bn and "3 million".
_ENGLISH_SCALE = re.compile(
    r"(?:([kKmMB]|bn|mn)|[ -]((?i:thousand|million|billion|trillion)|[MB]|bn))(?![A-Za-z])"
)
# What follows the digits in 5%, 5프로 and "5 per cent"; but not in "5 프로젝트".
_PERCENT = re.compile(r" ?(?:%|퍼센트|프로(?![가-힣]{2}(?<!입니))|(?i:percent(?:age)?|per cent|pct|pp)\b)")
# What stands between the ends of a range: 3~5, "$3 to $5".
_RANGE = r" ?(?:[-–~]|to|and|에서) ?[$₩€£]?"
# A sign just before a number, as in -$5; but not the dash of 3-5.
_SIGN = r"(?<![\w%)\x00+-])([-+])[$₩€£¥]?\Z"

# Each word stands at the index of its value.
_ENGLISH_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
_KOREAN_WORDS = "영 한 두 세 네 다섯 여섯 일곱 여덟 아홉 열 열한 열두".split()  # noqa: SIM905
_ENGLISH_WORD = rf"\b(?:{'|'.join(_ENGLISH_WORDS)})\b"
# A Korean number word with its counter: 세 개.
_KOREAN_COUNT = rf"(?<![가-힣])({'|'.join(_KOREAN_WORDS[1:])}) ?(?:개|명|건|곳|가지|달|배)"
# A scale with no digits before it: 백만 원.
_KOREAN_SCALE_ALONE = r"(?<![가-힣\d])(?<!\d )([십백천]?[만억]|[십백천]) ?(?:원|개|명|건)"


@dataclass(frozen=True)
class NumberReading:
    """One meaning of a written number.

    `size` is its absolute value, `step` the value of its last digit, and `scale` the power of ten of a word
    such as 만 or "million". So "1.5k" has the size 1500, the step 100 and the scale 3.
    """

    size: Decimal
    step: Decimal
    scale: int = 0
    percent: bool = False


@dataclass(frozen=True)
class Quantity:
    """A number in a text, with its position and the text on each side.

    The likeliest reading is first. `sign` is -1 or 1, or 0 where none is written.
    """

    start: int
    end: int
    readings: tuple[NumberReading, ...]
    sign: int = 0
    before: str = ""
    after: str = ""

    @property
    def size(self) -> Decimal:
        """The absolute value of the likeliest reading."""
        return self.readings[0].size


def normalize_digits(text: str) -> str:
    """`text` with full-width digits and signs as ASCII, at the same length."""
    return text.translate(_TO_ASCII)


def read_quantities(text: str) -> list[Quantity]:
    """Reads every number in `text` that is not part of an id, a date, a time or an ordinal."""
    text = mask_labels(normalize_digits(text))
    found: list[Quantity] = []
    end = 0
    while match := _NUMBER.search(text, end):
        readings, end = _read_number(text, match)
        start = match.start()
        before = text[max(0, start - _CONTEXT_CHARS) : start]
        sign = 0
        may_be_signed = "-" in before[-2:] or "+" in before[-2:]
        if may_be_signed and (written_sign := re.search(_SIGN, before[-4:])):
            sign = -1 if written_sign[1] == "-" else 1
            start -= len(written_sign[0])
        if found and (readings[0].scale or readings[0].percent):
            found[-1] = _as_range_start(found[-1], text[found[-1].end : start], readings[0])
        found.append(Quantity(start, end, readings, sign, before, after=text[end : end + _CONTEXT_CHARS]))
    return found


def read_number_words(text: str) -> Iterator[Decimal]:
    """Reads the numbers that are spelt out: "top five", "세 개", "백만 원"."""
    for word in re.findall(_ENGLISH_WORD, text.lower()):
        yield Decimal(_ENGLISH_WORDS.index(word))
    for word in re.findall(_KOREAN_COUNT, text):
        yield Decimal(_KOREAN_WORDS.index(word))
    for word in re.findall(_KOREAN_SCALE_ALONE, text):
        yield Decimal(10 ** sum(_SCALES[syllable] for syllable in word))
    for word in re.findall(r"\ba (thousand|million|billion)\b", text.lower()):
        yield Decimal(10 ** _SCALES[word])


def _read_number(text: str, match: re.Match[str]) -> tuple[tuple[NumberReading, ...], int]:
    """The readings of the number that begins with these digits, and where it ends."""
    bare = _read_digits(match[0])
    end = match.end()
    if power := _SCIENTIFIC.match(text, match.start()):
        exponent = (power["power"] or power["raised"]).translate(_FROM_SUPERSCRIPT)
        return (_read_digits(f"{power[1] or 1}e{exponent}"),), power.end()
    if percent := _PERCENT.match(text, end):
        return (replace(bare, percent=True),), percent.end()
    if suffix := _ENGLISH_SCALE.match(text, end):
        scaled = _apply_scale(bare, _SCALES[(suffix[1] or suffix[2]).lower()])
        # A small m may be metres or minutes.
        readings = (scaled, bare) if suffix[1] == "m" else (scaled,)
        return readings, suffix.end()
    if korean := _read_korean(text, match.start()):
        scaled, korean_end = korean
        # In "3만 남았다" the 만 means "only".
        may_mean_only = text[end:korean_end] == "만" and text.startswith((" 남", " 있"), korean_end)
        readings = (scaled, bare) if may_mean_only else (scaled,)
        return readings, korean_end
    return (bare,), end


def _read_korean(text: str, position: int) -> tuple[NumberReading, int] | None:
    """Reads a number such as 1억 2천3백만 4,500, and says where it ends.

    It is made of groups of four digits, each closed by 조, 억 or 만. The scales must fall from part to part.
    """
    total = Decimal(0)
    group = Decimal(0)
    group_limit = _SCALES["조"] + 1
    digit_limit = _SCALES["만"]
    result = None
    while part := _KOREAN_PART.match(text, position):
        bare = _read_digits(part[1])
        word = part[2] or ""
        digit_scale = sum(_SCALES[syllable] for syllable in word if syllable in "십백천")
        group_scale = sum(_SCALES[syllable] for syllable in word if syllable in "만억조")
        amount = bare.size.scaleb(digit_scale)
        if result is None and not word:
            break
        if result and (amount >= 10**digit_limit or group_scale >= group_limit):
            break
        # In "5만 3.8점" or "5만 20%", another number has begun.
        if not word and (bare.step < 1 or _PERCENT.match(text, part.end())):
            break
        group += amount
        digit_limit = digit_scale
        if group_scale:
            total += group.scaleb(group_scale)
            group = Decimal(0)
            group_limit = group_scale
            digit_limit = _SCALES["만"]
        scale = digit_scale + group_scale
        position = part.end()
        result = NumberReading(total + group, bare.step.scaleb(scale), scale), position
        if not word:
            break
        if text.startswith(" ", position):
            position += 1
    return result


def _as_range_start(first: Quantity, between: str, last: NumberReading) -> Quantity:
    """Lends the scale or the percent sign of a range's end to its start, as in "3~5만" and "10 to 20%"."""
    bare = first.readings[0]
    if bare.scale or bare.percent or not re.fullmatch(_RANGE, between):
        return first
    borrowed = replace(_apply_scale(bare, last.scale), percent=last.percent)
    return replace(first, readings=(bare, borrowed))


def _read_digits(digits: str) -> NumberReading:
    size = Decimal(digits.replace(",", ""))
    return NumberReading(size, Decimal(1).scaleb(int(size.as_tuple().exponent)))


def _apply_scale(reading: NumberReading, scale: int) -> NumberReading:
    return NumberReading(reading.size.scaleb(scale), reading.step.scaleb(scale), scale)
