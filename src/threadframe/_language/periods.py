"""Periods that a text names, as date ranges."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterator
from datetime import date, timedelta

from threadframe._language.words import fold

Span = tuple[date, date]

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_RELATIVE = {
    ("day", 0): r"\btoday\b|오늘",
    ("day", -1): r"\byesterday\b|어제",
    ("day", 1): r"\btomorrow\b|내일",
    ("week", 0): r"\bthis week\b|이번 ?주(?![문소요식])",
    ("week", -1): r"\blast week\b|(?:지난|저번) ?주(?![문소요식말])",
    ("month", 0): r"\bthis month\b|이번 ?달|이달",
    ("month", -2): r"\bthe month before last\b|지지난 ?달",
    ("month", -1): r"\blast month\b|(?<!지)(?:지난|저번) ?달",
    ("quarter", 0): r"\bthis quarter\b|이번 ?분기",
    ("quarter", -1): r"\blast quarter\b|(?:지난|저번) ?분기",
    ("year", 0): r"\bthis year\b|올해|금년",
    ("year", -1): r"\blast year\b|(?<!재)작년|지난 ?해",
}
_KOREAN = re.compile(r"(?:(?P<year>\d{4})년 ?)?(?<!\d)(?P<month>\d\d?)월(?: ?(?P<day>\d\d?)일)?")
_NUMERIC = re.compile(r"(?<![\w.-])(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)(?:-(?P<day>\d\d))?(?![\d-])")
# "May" and "March" are also verbs and names, so a month needs a preposition before it.
_ENGLISH = re.compile(
    rf"\b(?:in|for|of|on|during|about|and|from|to|since) (?P<month>{'|'.join(_MONTHS)})\b"
    r"(?: (?P<day>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? (?P<year>\d{4}))?"
)


def periods_in(text: str, today: date) -> list[str]:
    """Each as "2026-10-01 to 2026-10-31", or as one day."""
    text = fold(text)
    relative = {key: _relative(*key, today) for key, pattern in _RELATIVE.items() if re.search(pattern, text)}
    years = [span[0].year for (unit, _), span in relative.items() if unit == "year"]
    named = list(_named(text, today, years[0] if len(years) == 1 else None))
    # In "작년 10월" the year only places the month.
    spans = [*named, *(span for (unit, _), span in relative.items() if not (named and unit == "year"))]
    return list(dict.fromkeys(str(first) if first == last else f"{first} to {last}" for first, last in spans))


def names_a_date(text: str) -> bool:
    """Outright, as "10월" does and "last month" does not."""
    return any(_named(fold(text), date(2000, 12, 31), None))


def _named(text: str, today: date, year: int | None) -> Iterator[Span]:
    for pattern in (_KOREAN, _NUMERIC, _ENGLISH):
        matches = list(pattern.finditer(text))
        stated = next((int(match["year"]) for match in matches if match["year"]), year)
        for match in matches:
            month = int(match["month"]) if match["month"].isdigit() else _MONTHS.index(match["month"]) + 1
            # A month with no year is the latest one that has begun.
            its_year = int(match["year"] or stated or today.year - (month > today.month))
            try:
                first = date(its_year, month, int(match["day"] or 1))
            except ValueError:
                continue
            yield (first, first) if match["day"] else _months(its_year * 12 + month - 1, 1)


def _relative(unit: str, offset: int, today: date) -> Span:
    if unit == "day":
        return today + timedelta(offset), today + timedelta(offset)
    if unit == "week":
        monday = today + timedelta(7 * offset - today.weekday())
        return monday, monday + timedelta(6)
    length = {"month": 1, "quarter": 3, "year": 12}[unit]
    return _months(((today.year * 12 + today.month - 1) // length + offset) * length, length)


def _months(index: int, length: int) -> Span:
    year, month = divmod(index, 12)
    last = month + length
    return date(year, month + 1, 1), date(year, last, calendar.monthrange(year, last)[1])
