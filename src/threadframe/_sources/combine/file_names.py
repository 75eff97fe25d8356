"""Reads the names of exports: which series each is in, which period it is for, and which is a copy."""

from __future__ import annotations

import re
import unicodedata
from datetime import date

from threadframe._language.calendar_order import MONTH_NAMES

_MONTH_PATTERNS = [
    "september|sep|sept" if name == "september" else f"{name}|{name[:3]}" for name in MONTH_NAMES
]
_ANY_MONTH = "|".join(_MONTH_PATTERNS)
# What changes from one export's name to the next: a number or a date, or their likes in Q1, W05 and v2.
_SERIAL = re.compile(
    r"\d+ ?(?:년도?|분기|주차)|\d{1,2}월(?: ?\d{1,2}일)?|\d+(?:[일주차](?![가-힣]))?|(?<![a-z])[hqvw](?=\d)|"
    rf"(?<![a-z])(?:{_ANY_MONTH})(?![a-z])"
)
_YEAR_AND_MONTH = re.compile(r"(?<!\d)(20\d\d)(?:[-_./]?(0[1-9]|1[0-2])(?:\d\d)?)?(?!\d)")
_SHORT_DATE = re.compile(r"(?<!\d)(?=2\d(?:0[1-9]|1[0-2])[0-3]\d(?!\d))(?!20\d\d[01]\d)")
_KOREAN_MONTH = re.compile(r"(?<!\d)(0?[1-9]|1[0-2])월")
_DAY = re.compile(r"20\d\d[-_./]?[01]\d[-_./]?[0-3]\d(?!\d)|월 ?\d\d?일")
_ANY_DATE = re.compile(rf"20\d\d(?:[-_./ 년]*\d\d?(?:[-_./ 월]*\d\d?)?)?[년월일]?|\d\d?월|{_ANY_MONTH}")
_DOWNLOAD_COUNT_OR_SUFFIX = re.compile(r"\(\d{1,3}\)|\.[a-z]\w*")


def export_series_key(name: str) -> tuple[str, ...]:
    """Returns the words of a name that next month's export will have too."""
    return tuple(dict.fromkeys(_words(_SERIAL.sub(" ", _normalize(name)))))


def table_series_key(table: str) -> tuple[str, ...]:
    """Returns the words of a table's name that later exports, and their combined table, will have too."""
    words = export_series_key(table)
    # A name cannot begin with a digit, so such a table's has gained a "t".
    words = words[1:] if re.match(r"t_\d", table) else words
    return words[:-1] if words[-1:] in (("전체",), ("all",)) else words


def period_in_name(name: str) -> tuple[int, int]:
    """Returns the year and the month that a name gives, with 0 for one that it does not."""
    text = _normalize(name)
    dated = _YEAR_AND_MONTH.search(text)
    year = int(dated[1]) if dated else 0
    if dated and dated[2]:
        return year, int(dated[2])
    if korean := _KOREAN_MONTH.search(text):
        return year, int(korean[1])
    for month, pattern in enumerate(_MONTH_PATTERNS, 1):
        if re.search(f"(?<![a-z])(?:{pattern})(?![a-z])", text):
            return year, month
    return year, 0


def is_plausible_day_for_name(name: str, day: date) -> bool:
    """Whether a day is as late as the period that a name gives, or the month before.

    An export is named for the period that it covers, or for the day soon after on which it was made.
    """
    year, month = period_in_name(name)
    if not month:
        return not year or day.year >= year - 1
    if not year:
        return (day.month - month) % 12 in (11, 0, 1)
    return day.year * 12 + day.month >= year * 12 + month - 1


def is_named_for_month(name: str) -> bool:
    """Whether a name gives a month and no day. A day says when an export was made, not what it holds."""
    _, month = period_in_name(name)
    return bool(month) and not _DAY.search(_normalize(name))


def is_name_variant(first: str, second: str) -> bool:
    """Whether one name only adds to the other a folder, an archive, a word or a download's "(1)"."""
    one, other = (
        set(_words(_DOWNLOAD_COUNT_OR_SUFFIX.sub(" ", _normalize(name)))) for name in (first, second)
    )
    return (one <= other or other <= one) and not any(word.isdecimal() for word in one ^ other)


def is_date_variant(first: str, second: str) -> bool:
    """Whether both names have a date, and differ in nothing else."""
    are_dated = any(period_in_name(first)) and any(period_in_name(second))
    return are_dated and _without_date(first) == _without_date(second)


def _without_date(name: str) -> str:
    stem = _DOWNLOAD_COUNT_OR_SUFFIX.sub("", _normalize(name))
    return "".join(_words(_ANY_DATE.sub("", stem)))


def _normalize(name: str) -> str:
    """Puts a name in lower case, and writes 260131 as 20260131."""
    return _SHORT_DATE.sub("20", unicodedata.normalize("NFKC", name).lower())


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
