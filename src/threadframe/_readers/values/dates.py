"""Dates and times in Korean and Western spellings."""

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


@dataclass
class ParsedDates:
    values: Moments
    valid: Mask
    short_years: Mask
    """The cells whose year has two digits."""
    order: str | None = None
    """The order taken for dates such as 03/04/2026; None when no cell needed one."""
    open_question: bool = False
    """True when another order would read the same cells as other dates."""
    zone: str = ""

    def move_to_past(self, years_ahead: int) -> bool:
        """If a two-digit year lies further ahead, the column is of the past, and none of it is to come."""
        ahead = np.where(self.short_years, self.values - np.datetime64(date.today()), np.timedelta64(0, "D"))
        if ahead.max() < np.timedelta64(1 + 365 * years_ahead, "D"):
            return False
        self.values[ahead >= np.timedelta64(1, "D")] -= _CENTURY
        return True


def is_date(cell: str) -> bool:
    found = _SPLIT_PATTERN.fullmatch(cell)
    if not found or (found["time"] and _time(found["time"]) is None):
        return False
    return bool(_readings(found["day"]))


def read_iso_dates(texts: TextArray) -> Moments | None:
    """The quick way, for columns that a program wrote."""
    if not regex_mask(texts[:100], _ISO).all():
        return None
    try:
        values: Moments = pc.cast(texts, pa.timestamp("us")).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values


def read_dates(texts: TextArray, orders: Sequence[str]) -> ParsedDates:
    """Of `orders`, the one that reads most cells is taken; the earlier wins a tie."""
    # A million moments share a few thousand days and times, so each half is parsed once per value.
    texts, codes = factorize_texts(texts)
    day_texts, time_texts = (part.fill_null("") for part in pc.extract_regex(texts, _SPLIT).flatten())
    days, day_codes = factorize_texts(day_texts)
    spellings = days.to_pylist()
    readings = [_readings(text) for text in spellings]
    counts = {order: sum(order in reading for reading in readings) for order in orders}
    order = max(orders, key=counts.__getitem__)
    rivals = [other for other in orders if other != order and counts[other] == counts[order]]
    chosen = [reading.get("", reading.get(order)) for reading in readings]

    times, time_codes = factorize_texts(time_texts)
    clocks = [_time(text) if text else (0, None) for text in times.to_pylist()]
    offsets = {clock[1] for clock in clocks if clock and clock[1] is not None}
    # One offset throughout keeps its wall clock, since that decides which day a sale belongs to.
    are_instants = len(offsets) > 1 or offsets == {0}
    shift = MICROSECONDS * 60 if are_instants else 0
    micros = np.array([clock[0] - (clock[1] or 0) * shift if clock else 0 for clock in clocks], np.int64)
    day_codes, time_codes = day_codes[codes], time_codes[codes]
    midnight = np.array([day or 0 for day in chosen], np.int64) * DAY_SECONDS * MICROSECONDS
    short = [day is not None and not re.search(r"\d{4}", s) for day, s in zip(chosen, spellings, strict=True)]
    moments = (midnight[day_codes] + micros[time_codes]).astype("datetime64[us]")
    zone = _zone_name(offsets)
    if are_instants:
        zone = "UTC" if is_utc(local_zone()) else local_zone().key
        zoned = np.array([bool(clock and clock[1] is not None) for clock in clocks], bool)[time_codes]
        local = pd.DatetimeIndex(moments[zoned], tz="UTC").tz_convert(local_zone())
        moments[zoned] = local.tz_localize(None).to_numpy()
    return ParsedDates(
        moments,
        np.array([day is not None for day in chosen], bool)[day_codes]
        & np.array([clock is not None for clock in clocks], bool)[time_codes],
        np.array(short, bool)[day_codes],
        order if counts[order] else None,
        any(reading.get(other) != reading.get(order) for other in rivals for reading in readings),
        zone,
    )


def dates_from_serials(numbers: NDArray[np.float64]) -> Moments:
    """A spreadsheet's count of days."""
    moments: Moments = _SERIAL_EPOCH + (numbers * DAY_SECONDS).round().astype("timedelta64[s]")
    return moments


def is_possible_serial_date_column(numbers: NDArray[Any], label: str) -> bool:
    """Without a name that says so, it takes several uneven numbers that all fall in recent years."""
    if is_date_label(label):
        return bool(SERIAL_DAYS[0] < numbers.min() <= numbers.max() < SERIAL_DAYS[1])
    today = (date.today() - _SERIAL_EPOCH.item().date()).days
    first, last = (today + 365 * years for years in RECENT_YEARS)
    if not (first < numbers[0] < last and first < numbers.min() <= numbers.max() < last):
        return False
    named = is_amount_label(label) or is_measure_label(label) or is_code_label(label)
    return not named and len(np.unique(numbers)) > 2 and bool((numbers % 10).any())


def _zone_name(offsets: set[int]) -> str:
    if not offsets:
        return ""
    minutes = min(offsets)
    hours, rest = divmod(abs(minutes), 60)
    return f"UTC{'-' if minutes < 0 else '+'}{hours:02}:{rest:02}"


def _readings(text: str) -> dict[str, int]:
    """Days since 1970 for each order that gives a real date. The key "" means that order is no question."""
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
    return {order: day for order, parts in options.items() if (day := _day(*parts)) is not None}


def _day(year: str, month: str | int, day: str) -> int | None:
    century = 0 if len(year) == 4 else 2000 if int(year) < CENTURY_PIVOT else 1900
    try:
        return date(century + int(year), int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return None


def _time(text: str) -> tuple[int, int | None] | None:
    """Microseconds since midnight, and the offset from UTC in minutes if one is given."""
    found = _TIME.fullmatch(text.lower().replace("\u202f", " "))
    if not found:
        return None
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    half = found["korean"] or found["half"]
    if half and hour <= 12:
        hour = hour % 12 + (12 if half in ("pm", "오후") else 0)
    seconds = hour * 3600 + minute * 60 + second
    if minute > 59 or second > 59 or seconds > DAY_SECONDS:
        return None
    micros = seconds * MICROSECONDS + int((found["fraction"] or "").ljust(6, "0")[:6])
    zone = found["zone"]
    if zone is None or zone.isalpha():
        return micros, None if zone is None else 540 if zone == "kst" else 0
    return micros, int(f"{zone[0]}1") * (int(zone[1:3]) * 60 + int(zone[3:].lstrip(":") or 0))
