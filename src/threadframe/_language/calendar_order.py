"""Orders labels of months, weeks, days and hours, which sort wrongly as text: 10월 before 1월."""

from __future__ import annotations

import re
from collections.abc import Iterable

# Not calendar.month_name, which follows the locale.
MONTH_NAMES = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
# 10월, 2026년 10월, 3주차, 9시
_NUMBERED = re.compile(r"(?:(\d{4})년 ?)?(\d\d?)(월|주차?|일|시)")
# Oct, Sept., October 2026
_NAMED = re.compile(r"([A-Za-z]{3,9})\.?(?:[ -](\d{4}))?")


def calendar_sort_keys(labels: Iterable[object]) -> dict[str, int] | None:
    """For each label, a number that sorts it by the calendar. None unless all are periods of one kind."""
    keys = {}
    kinds = set()
    for label in labels:
        if not (isinstance(label, str) and (parts := _parse_label(label))):
            return None
        year, number, unit = parts
        keys[label] = 100 * year + number
        kinds.add((bool(year), unit))
    return keys if len(kinds) == 1 else None


def _parse_label(label: str) -> tuple[int, int, str] | None:
    """A label's year (0 if it has none), number and unit."""
    if found := _NUMBERED.fullmatch(label):
        return int(found[1] or 0), int(found[2]), found[3]
    if found := _NAMED.fullmatch(label):
        word = found[1].lower()
        for number, name in enumerate(MONTH_NAMES, 1):
            if word in (name, name[:3]) or (word, name) == ("sept", "september"):
                return int(found[2] or 0), number, "month"
    return None
