"""What the names of exports say: which series each is in, which period it is for, and which is a copy."""

from __future__ import annotations

import re
import unicodedata
from datetime import date

from threadframe._language.calendar_order import MONTH_NAMES

_MONTHS = [f"{name}|{name[:3]}" + "|sept" * (name == "september") for name in MONTH_NAMES]
# What changes from one export's name to the next: a number or a date, or their likes in Q1, W05 and v2.
_SERIAL = re.compile(
    r"\d+ ?(?:년도?|분기|주차)|\d{1,2}월(?: ?\d{1,2}일)?|\d+(?:[일주차](?![가-힣]))?|(?<![a-z])[hqvw](?=\d)|"
    rf"(?<![a-z])(?:{'|'.join(_MONTHS)})(?![a-z])"
)
_YEAR = re.compile(r"(?<!\d)(20\d\d)(?:[-_./]?(0[1-9]|1[0-2])(?:\d\d)?)?(?!\d)")
_SHORT_DATE = re.compile(r"(?<!\d)(?=2\d(?:0[1-9]|1[0-2])[0-3]\d(?!\d))(?!20\d\d[01]\d)")
_KOREAN_MONTH = re.compile(r"(?<!\d)(0?[1-9]|1[0-2])월")
_DOWNLOAD_COUNT_OR_SUFFIX = re.compile(r"\(\d{1,3}\)|\.[a-z]\w*")


def export_series_key(name: str) -> tuple[str, ...]:
    """The words of a name that next month's export will have too."""
    return tuple(dict.fromkeys(_words(_SERIAL.sub(" ", _plain(name)))))


def period_in_name(name: str) -> tuple[int, int]:
    """The year and the month that a name gives, with 0 for one that it does not."""
    text = _plain(name)
    dated, korean = _YEAR.search(text), _KOREAN_MONTH.search(text)
    spelt = (n for n, month in enumerate(_MONTHS, 1) if re.search(f"(?<![a-z])(?:{month})(?![a-z])", text))
    month = dated[2] if dated and dated[2] else korean[1] if korean else next(spelt, 0)
    return int(dated[1]) if dated else 0, int(month)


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
    """Whether it gives a month and no day. A day is when the export was made, and says less of its rows."""
    has_a_day = re.search(r"20\d\d[-_./]?[01]\d[-_./]?[0-3]\d(?!\d)|월 ?\d\d?일", _plain(name))
    return bool(period_in_name(name)[1]) and not has_a_day


def is_name_variant(first: str, second: str) -> bool:
    """Whether one name only adds to the other a folder, an archive, a word or a download's "(1)"."""
    one, other = (set(_words(_DOWNLOAD_COUNT_OR_SUFFIX.sub(" ", _plain(name)))) for name in (first, second))
    return (one <= other or other <= one) and not any(word.isdecimal() for word in one ^ other)


def is_date_variant(first: str, second: str) -> bool:
    """Whether both names have a date, and differ in nothing else."""
    one, other = (re.sub(r"[\W_]", "", _undated(name)) for name in (first, second))
    return one == other and all(any(period_in_name(name)) for name in (first, second))


def _undated(name: str) -> str:
    dates = rf"20\d\d(?:[-_./ 년]*\d\d?(?:[-_./ 월]*\d\d?)?)?[년월일]?|\d\d?월|{'|'.join(_MONTHS)}"
    return re.sub(dates, "", _DOWNLOAD_COUNT_OR_SUFFIX.sub("", _plain(name)))


def _plain(name: str) -> str:
    """In lower case, and with 260131 written as 20260131."""
    return _SHORT_DATE.sub("20", unicodedata.normalize("NFKC", name).lower())


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
