"""Labels of months, weeks, days and hours, which sort wrongly as text: 10월 before 1월, Apr before Jan."""

from __future__ import annotations

import re
from collections.abc import Iterable

# Not calendar.month_name, which follows the locale.
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NUMBERED = re.compile(r"(?:(\d{4})년 ?)?(\d\d?)(월|주차?|일|시)")
_NAMED = re.compile(r"([A-Za-z]{3,9})\.?(?:[ -](\d{4}))?")


def calendar_sort_keys(labels: Iterable[object]) -> dict[str, int] | None:
    """For each label, a number that sorts it by the calendar. None unless all are periods of one kind."""
    places, kinds = {}, set()
    for label in labels:
        if not (isinstance(label, str) and (parts := _parts(label))):
            return None
        year, number, unit = parts
        places[label] = 100 * year + number
        kinds.add((bool(year), unit))
    return places if len(kinds) == 1 else None


def _parts(label: str) -> tuple[int, int, str] | None:
    if found := _NUMBERED.fullmatch(label):
        return int(found[1] or 0), int(found[2]), found[3]
    if found := _NAMED.fullmatch(label):
        for number, name in enumerate(MONTH_NAMES, 1):
            if found[1].lower() in (name, name[:3], "sept" if number == 9 else name):
                return int(found[2] or 0), number, "month"
    return None
