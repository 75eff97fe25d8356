"""Parses dates and times in Korean and Western spellings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._language.calendar_order import MONTH_NAMES
from threadframe._language.column_labels import (
    is_amount_label,
    is_code_label,
    is_date_label,
    is_measure_label,
)
from threadframe._readers.text_arrays import Mask, TextArray, factorize_texts, regex_mask
from threadframe._timezone import is_utc, local_zone

DATE_ORDERS = ("dmy", "mdy", "ymd")
MICROSECONDS = 1_000_000
DAY_SECONDS = 86_400
CENTURY_PIVOT = 69
"""As in POSIX: 68 is 2068, and 69 is 1969. `move_to_past` corrects that."""
_CENTURY = np.timedelta64(36_525, "D")
SERIAL_DAYS = (20_000, 60_000)
"""1954 to 2064, as a spreadsheet counts days."""
RECENT_YEARS = (-10, 2)
_EPOCH = date(1970, 1, 1).toordinal()
_SERIAL_EPOCH = np.datetime64("1899-12-30", "us")
_MONTHS = {
    spelling: number
    for number, name in enumerate(MONTH_NAMES, 1)
    for spelling in (name, name[:3], "sept" if number == 9 else name)
}
_WEEKDAY = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|"
    r" *\((?:[월화수목금토일]|[a-z]{3})\)$| *[월화수목금토일]요일$"
)
_YEAR_FIRST = re.compile(r"(\d{4})([-./]) ?(\d\d?)\2 ?(\d\d?)\.?")
_KOREAN = re.compile(r"(\d{4}|\d\d) ?[년年] ?(\d\d?) ?[월月] ?(\d\d?) ?[일日]")
_THREE_NUMBERS = re.compile(r"(\d\d?)([-./]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?")
_DAY_MONTH = re.compile(r"(\d\d?)(?:st|nd|rd|th)?[-./ ]*([a-z]{3,9})[-./, ]*(\d{4}|\d\d)")
_MONTH_DAY = re.compile(r"([a-z]{3,9})[-./ ]*(\d\d?)(?:st|nd|rd|th)?[-./, ]+(\d{4}|\d\d)")
# A broker's "03/17/2026 as of 03/16/2026" was booked on the first of its dates.
_SPLIT = r"^(?P<day>.{5,40}?)(?:(?:,? +|T)(?P<time>(?:오[전후] ?)?\d\d?[:시].*?))?(?: (?i:as of) .+)?$"
_SPLIT_PATTERN = re.compile(_SPLIT)
_TIME = re.compile(
    r"(?P<korean>오[전후])? ?(?P<hour>\d\d?)(?:시|(?::|시 ?)(?P<minute>\d\d?)분?"
    r"(?:[: ]?(?P<second>\d\d?)(?:[.,](?P<fraction>\d{1,9}))?초?)?) ?(?P<half>[ap]m|오[전후])?"
    r" ?(?P<zone>z|utc|gmt|kst|[-+]\d\d(?::?\d\d)?)?"
)
_ISO = r"^\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?$"
Moments = NDArray[np.datetime64]


@dataclass(frozen=True)
class _TimeOfDay:
    """A time since midnight, and its offset from UTC if it states one."""

    microseconds: int
    offset_minutes: int | None


@dataclass
class ParsedDates:
    """Cells that were parsed as dates. `values` means nothing where `valid` is false."""

    values: Moments
    valid: Mask
    short_years: Mask
    """The cells whose year has two digits."""
    order: str | None = None
    """The order taken for dates such as 03/04/2026; None when no cell needed one."""
    is_ambiguous: bool = False
    """True when another order would read the same cells as other dates."""
    zone: str = ""

    def move_to_past(self, years_ahead: int) -> bool:
        """Moves future dates with two-digit years back a century, if one lies over `years_ahead` ahead.

        Such a date shows that the column is of the past, and none of it is to come. Returns whether any
        moved.
        """
        ahead = np.where(self.short_years, self.values - np.datetime64(date.today()), np.timedelta64(0, "D"))
        if ahead.max() < np.timedelta64(1 + 365 * years_ahead, "D"):
            return False
        self.values[ahead >= np.timedelta64(1, "D")] -= _CENTURY
        return True


def is_date(cell: str) -> bool:
    """Whether one cell can be read as a date, in any order."""
    found = _SPLIT_PATTERN.fullmatch(cell)
    if not found or (found["time"] and _parse_time(found["time"]) is None):
        return False
    return bool(_parse_day(found["day"]))


def read_iso_dates(texts: TextArray) -> Moments | None:
    """Quickly parses a column of ISO dates, as a program writes them. It returns None for any other."""
    if not regex_mask(texts[:100], _ISO).all():
        return None
    try:
        values: Moments = pc.cast(texts, pa.timestamp("us")).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values


def read_dates(texts: TextArray, orders: Sequence[str]) -> ParsedDates:
    """Parses cells as dates, in the one of `orders` that reads most of them. The earlier wins a tie."""
    # A million moments share a few thousand days and times, so each half is parsed once per value.
    texts, codes = factorize_texts(texts)
    day_texts, time_texts = (part.fill_null("") for part in pc.extract_regex(texts, _SPLIT).flatten())
    distinct_days, day_codes = factorize_texts(day_texts)
    distinct_times, time_codes = factorize_texts(time_texts)
    day_codes = day_codes[codes]
    time_codes = time_codes[codes]

    spellings = distinct_days.to_pylist()
    options = [_parse_day(text) for text in spellings]
    counts = {order: sum(order in by_order for by_order in options) for order in orders}
    order = max(orders, key=counts.__getitem__)
    rivals = [other for other in orders if other != order and counts[other] == counts[order]]
    days = [by_order.get("", by_order.get(order)) for by_order in options]
    has_short_year = [
        day is not None and not re.search(r"\d{4}", text) for day, text in zip(days, spellings, strict=True)
    ]

    times = [_parse_time(text) if text else _TimeOfDay(0, None) for text in distinct_times.to_pylist()]
    midnights = np.array([day or 0 for day in days], np.int64)[day_codes] * DAY_SECONDS * MICROSECONDS
    moments, zone = _add_times(midnights, times, time_codes)
    has_day = np.array([day is not None for day in days], bool)[day_codes]
    has_valid_time = np.array([time is not None for time in times], bool)[time_codes]
    return ParsedDates(
        values=moments,
        valid=has_day & has_valid_time,
        short_years=np.array(has_short_year, bool)[day_codes],
        order=order if counts[order] else None,
        is_ambiguous=any(
            by_order.get(other) != by_order.get(order) for other in rivals for by_order in options
        ),
        zone=zone,
    )


def _add_times(
    midnights: NDArray[np.int64], times: Sequence[_TimeOfDay | None], codes: NDArray[np.intp]
) -> tuple[Moments, str]:
    """Adds to each cell's midnight the time that its code picks. Also returns the zone's name, or ""."""
    known = [time or _TimeOfDay(0, None) for time in times]
    microseconds = np.array([time.microseconds for time in known], np.int64)
    moments: Moments = (midnights + microseconds[codes]).astype("datetime64[us]")
    offsets = {time.offset_minutes for time in known if time.offset_minutes is not None}
    if not offsets:
        return moments, ""
    # One offset throughout keeps its wall clock, since that decides which day a sale belongs to.
    if len(offsets) == 1 and offsets != {0}:
        return moments, _zone_name(offsets.pop())
    has_offset = np.array([time.offset_minutes is not None for time in known], bool)[codes]
    moments -= np.array([time.offset_minutes or 0 for time in known], "timedelta64[m]")[codes]
    local = pd.DatetimeIndex(moments[has_offset], tz="UTC").tz_convert(local_zone())
    moments[has_offset] = local.tz_localize(None).to_numpy()
    return moments, "UTC" if is_utc(local_zone()) else local_zone().key


def dates_from_serials(numbers: NDArray[np.float64]) -> Moments:
    """Converts a spreadsheet's counts of days to dates."""
    moments: Moments = _SERIAL_EPOCH + (numbers * DAY_SECONDS).round().astype("timedelta64[s]")
    return moments


def is_possible_serial_date_column(numbers: NDArray[Any], label: str) -> bool:
    """Whether a column of numbers may be a spreadsheet's serial dates.

    Without a label that says so, it takes several uneven numbers that all fall in recent years.
    """
    if is_date_label(label):
        return bool(SERIAL_DAYS[0] < numbers.min() <= numbers.max() < SERIAL_DAYS[1])
    today = (date.today() - _SERIAL_EPOCH.item().date()).days
    first, last = (today + 365 * years for years in RECENT_YEARS)
    if not (first < numbers[0] < last and first < numbers.min() <= numbers.max() < last):
        return False
    has_other_meaning = is_amount_label(label) or is_measure_label(label) or is_code_label(label)
    return not has_other_meaning and len(np.unique(numbers)) > 2 and bool((numbers % 10).any())


def _zone_name(offset_minutes: int) -> str:
    sign = "-" if offset_minutes < 0 else "+"
    hours, minutes = divmod(abs(offset_minutes), 60)
    return f"UTC{sign}{hours:02}:{minutes:02}"


def _parse_day(text: str) -> dict[str, int]:
    """Returns the days since 1970 for each order that gives a real date, or for "" if it needs none."""
    text = _WEEKDAY.sub("", text.lower())
    options: dict[str, tuple[str, str | int, str]] = {}
    if found := _YEAR_FIRST.fullmatch(text):
        options[""] = (found[1], found[3], found[4])
    elif found := _KOREAN.fullmatch(text):
        options[""] = (found[1], found[2], found[3])
    elif found := _DAY_MONTH.fullmatch(text):
        options[""] = (found[3], _MONTHS.get(found[2], 0), found[1])
    elif found := _MONTH_DAY.fullmatch(text):
        options[""] = (found[3], _MONTHS.get(found[1], 0), found[2])
    elif found := _THREE_NUMBERS.fullmatch(text):
        first, _, second, third = found.groups()
        options = {"dmy": (third, second, first), "mdy": (third, first, second)}
        if len(first) == len(third) == 2:
            options["ymd"] = (first, second, third)
    return {order: day for order, parts in options.items() if (day := _days_since_epoch(*parts)) is not None}


def _days_since_epoch(year: str, month: str | int, day: str) -> int | None:
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if full_year < CENTURY_PIVOT else 1900
    try:
        return date(full_year, int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return None


def _parse_time(text: str) -> _TimeOfDay | None:
    found = _TIME.fullmatch(text.lower().replace("\u202f", " "))
    if not found:
        return None
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    half = found["korean"] or found["half"]
    if half and hour <= 12:
        hour %= 12
        if half in ("pm", "오후"):
            hour += 12
    seconds = hour * 3600 + minute * 60 + second
    if minute > 59 or second > 59 or seconds > DAY_SECONDS:
        return None
    microseconds = seconds * MICROSECONDS + int((found["fraction"] or "").ljust(6, "0")[:6])
    return _TimeOfDay(microseconds, _offset_minutes(found["zone"]) if found["zone"] else None)


def _offset_minutes(zone: str) -> int:
    if zone == "kst":
        return 9 * 60
    if zone.isalpha():
        return 0
    minutes = int(zone[1:3]) * 60 + int(zone[3:].lstrip(":") or 0)
    return -minutes if zone.startswith("-") else minutes
