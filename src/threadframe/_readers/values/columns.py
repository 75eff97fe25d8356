"""Giving a column its type. Every cell must fit, or the column stays text and the user is told."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._language import labels
from threadframe._readers.grid import (
    HOURS,
    TEXT,
    Mask,
    Rows,
    Texts,
    as_mask,
    factorized,
    filled,
    first_bytes,
    matches,
    one_of,
    spread,
)
from threadframe._readers.names import clipped, listed
from threadframe._readers.values.conventions import Conventions
from threadframe._readers.values.dates import (
    Dates,
    from_serials,
    is_date,
    may_be_serials,
    read_dates,
    read_iso_dates,
)
from threadframe._readers.values.durations import CLOCK, from_hours, read_hours
from threadframe._readers.values.numbers import (
    MAX_EXACT_DIGITS,
    Numbers,
    cast_numbers,
    is_age_band,
    is_money,
    is_number,
    plain_integers,
    plain_numbers,
    read_numbers,
)
from threadframe._readers.values.placeholders import DASHES, ERRORS, are_placeholders
from threadframe._records import Notice
from threadframe._text import counted

SAMPLE_CELLS = 60
MAX_CATEGORIES = 500
MOSTLY = 0.6
YEARS_AHEAD = 10
_CODE = r"^0\d+$|^0\d[\d.,]*$|^\+\d{9,}$"
_COMPACT_DATE = r"^((?:19|20)\d\d)(\d\d)(\d\d)$"
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_ORDER_EXAMPLES = {"dmy": "1 February 2003", "mdy": "2 January 2003", "ymd": "3 February 2001"}
_SETTING = "in threadframe.toml"


@dataclass
class TypedColumn:
    values: Any
    step: str = ""
    """A routine step, reported once for all the columns that it was applied to."""
    notices: list[Notice] = field(default_factory=list)
    """They are stored, and the column may be private, so they give a row's number and never its value."""
    hints: list[str] = field(default_factory=list)
    """What the model must know to use the column, such as its unit. Never a cell's value."""
    misfits: Rows | None = None
    """The cells that are not the number or date that others are."""


def read_column(
    label: str, cells: Texts, rows: Rows, table: Conventions, fractional: bool, weights: Rows | None = None
) -> TypedColumn:
    """`rows` are the cells' places in the sheet; `fractional` says that the file stored real fractions.

    Where the cells are a sample, `weights` says how many each stands for.
    """
    if label not in table.overrides.types:
        integers = plain_integers(cells)
        if integers is not None and not (labels.names_date(label) or may_be_serials(integers, label)):
            return TypedColumn(integers)
    return _ColumnReader(label, cells, rows, table, fractional, weights).read()


class _ColumnReader:
    def __init__(
        self, label: str, cells: Texts, rows: Rows, table: Conventions, fractional: bool, weights: Rows | None
    ) -> None:
        self.label, self.name = label, clipped(label)
        self.rows, self.table, self.fractional = rows, table, fractional
        self.wanted = table.overrides.types.get(label)
        self.cells, self.weights = cells, weights
        self.filled = filled(cells)
        self.present: Mask = self.filled & ~are_placeholders(cells)
        self.texts: Texts = cells if self.present.all() else cells.filter(self.present)
        self.result = TypedColumn(None)

    def read(self) -> TypedColumn:
        values = None
        if self.wanted == "number":
            values = self._numbers()
        elif self.wanted == "date":
            values = self._dates(self._compact_dates_spelled_out())
        elif self.wanted is None:
            values = self._inferred()
        self.result.values = self._text() if values is None else values
        return self.result

    def _inferred(self) -> Any:
        sample = self._sample().to_pylist()
        if not sample:
            has_dashes = set(pc.unique(self.cells).to_pylist()) - {""} in [{dash} for dash in DASHES]
            return self._numbers() if has_dashes and self._dash_is_zero(set()) else None
        if sample[0].lower() in ("true", "false"):
            return self._booleans()
        if re.match(CLOCK, sample[0]) and (hours := read_hours(self.texts, self.label)) is not None:
            return self._clock_durations(hours)
        may_be_compact = labels.names_date(self.label) and sample[0].isdecimal()
        if may_be_compact and matches(self.texts, _COMPACT_DATE).all():
            spelled = self._compact_dates_spelled_out()
            if read_iso_dates(spelled) is not None:
                self.result.step = "Read as dates"
                return self._dates(spelled)
        # The sample only chooses what to try; whether it holds is decided by every cell.
        numbers = sum(is_number(cell) or cell.lower().lstrip("-") in ("inf", "infinity") for cell in sample)
        if numbers or labels.names_amount(self.label):
            numbers += sum(map(is_age_band, sample))
        dates = sum(map(is_date, sample)) if numbers < len(sample) else 0
        if dates * 3 >= len(sample):
            return self._dates(self.texts)
        return self._numbers() if numbers * 3 >= len(sample) else None

    def _sample(self) -> Texts:
        if self.weights is None or not len(self.texts):
            return spread(self.texts, SAMPLE_CELLS)
        ends = np.cumsum(np.maximum(self.weights[self.present], 1))
        places = np.linspace(0, ends[-1] - 1, min(SAMPLE_CELLS, ends[-1]))
        return self.texts.take(np.searchsorted(ends, places, "right"))

    def _count(self, cells: Mask) -> int:
        return int(cells.sum() if self.weights is None else self.weights[cells].sum())

    def _booleans(self) -> Any:
        lowered = pc.ascii_lower(self.texts)
        true = as_mask(pc.equal(lowered, "true"))
        if not (true | as_mask(pc.equal(lowered, "false"))).all():
            return None
        self._report_placeholders()
        return (
            true if self.present.all() else pd.arrays.BooleanArray(self._placed(true, False), ~self.present)
        )

    def _clock_durations(self, hours: NDArray[np.float64]) -> Any:
        # The search for total rows does not add up cells in this spelling.
        whole = (hours if self.weights is None else hours * self.weights[self.present]).sum()
        if len(hours) > 3 and hours[-1] > hours[:-1].max() and np.isclose(hours[-1], whole - hours[-1]):
            self._say("totals", f"row {self._row(-1)} looks like the total of the others. It was kept.")
            self.result.hints.append("the last row looks like the total of the others")
        return self._durations(hours)

    def _durations(self, hours: NDArray[Any]) -> Any:
        self.result.step = "Read as durations"
        self.result.hints.append("divide by pd.Timedelta(hours=1) for hours")
        self._report_placeholders()
        return self._placed(from_hours(hours), np.timedelta64("NaT", "us"))

    def _numbers(self) -> Any:
        if not self.wanted and self._is_code():
            return None
        units: set[str] = set()
        valid = np.ones(len(self.texts), bool)
        values = plain_numbers(self.texts)
        if values is None or not self._point_is_decimal():
            distinct, codes = factorized(self.texts)
            decimal = "." if self.fractional else self.table.overrides.decimal
            numbers = read_numbers(distinct, self.table.decimal_for, decimal)
            values, valid, units = numbers.values[codes], numbers.valid[codes], numbers.units
            if not self.wanted and self._is_spelled_code(numbers):
                return None
            if not self._accepts(valid, "number") or not self._has_one_unit(numbers):
                return None
            if units == {HOURS} and self.fractional and not self.wanted:
                return self._durations(values)
            self._report_spelling(numbers, distinct)
        if not units:
            self._report_suspects(values)
        known = self._placed(valid, False)
        if not self.present.all() and self._dash_is_zero(units):
            dashes = as_mask(pc.is_in(self.cells, pa.array(DASHES, TEXT)))
            if dashes.any():
                known, self.filled = known | dashes, self.filled & ~dashes
                self._say(
                    "read" if self.table.overrides.dash or self._is_tally(values, units) else "ambiguous",
                    f"{counted(self._count(dashes), 'dash cell')} read as 0. "
                    f'If a dash means unknown, set dash = "missing" {_SETTING}.',
                )
        self._report_placeholders()
        values = self._placed(values, 0)
        if known.all():
            return values
        if values.dtype.kind == "i" and np.abs(values).max() >= 10**MAX_EXACT_DIGITS:
            return pd.arrays.IntegerArray(values, ~known)
        return np.where(known, values, np.nan)

    def _point_is_decimal(self) -> bool:
        """For cells that are plain numbers: whether there is no doubt about their point."""
        if self.fractional or self.table.overrides.decimal == ".":
            return True
        thousands = r"^-?[1-9]\d{0,2}\.\d{3}$"
        for texts in (self.texts[:SAMPLE_CELLS], self.texts):
            points = texts.filter(pc.match_substring(texts, "."))
            if len(points) and self.table.overrides.decimal == ",":
                return False
            if not matches(points, thousands).all():
                return True
        return not len(points)

    def _is_code(self) -> bool:
        padded = self.texts.filter(one_of(first_bytes(self.texts), b"0+"))
        # 007.50 among fractions is a padded amount; 007 or 01.10 in a column of codes is not.
        if matches(padded, _CODE if labels.names_code(self.label) else r"^0\d+$|^\+\d{9,}$").any():
            self.result.step = "Kept as text, to keep leading zeros and signs"
            return True
        long = self.texts.filter(pc.greater(pc.binary_length(self.texts), MAX_EXACT_DIGITS))
        if matches(long, rf"^-?\d{{{MAX_EXACT_DIGITS + 1},}}$").any() and not (
            labels.names_amount(self.label) and matches(self.texts, r"^-?\d{1,18}$").all()
        ):
            self.result.step = "Kept as text, to keep every digit"
            return True
        if labels.names_period(self.label):
            return bool(matches(self.texts, r"^(19|20)\d\d\.(0[1-9]|1[0-2])$").all())
        # As numbers, versions 1.1 and 1.10 would be one value.
        return labels.names_code(self.label) and bool(matches(self.texts, r"^\d+\.\d*[1-9]0+$").any())

    def _is_spelled_code(self, numbers: Numbers) -> bool:
        quantity = labels.names_amount(self.label) or labels.names_measure(self.label)
        bare_exponents = matches(numbers.digits, r"^\d+[eE]\d+$").any()
        if bare_exponents and not quantity and not matches(numbers.digits, r"\.|[eE][-+]").any():
            self.result.step = "Kept as text, as codes rather than exponents"
            return True
        if numbers.values.dtype.kind == "f" and matches(numbers.digits, r"^(\d[,. ]?){19,}$").any():
            return not matches(numbers.digits, rf"\{numbers.decimal}").any()
        if not labels.names_code(self.label):
            return False
        return bool(numbers.units) or not matches(numbers.digits, r"^(\d+|\d{1,3}(,\d{3})+)$").all()

    def _has_one_unit(self, numbers: Numbers) -> bool:
        units = numbers.units
        # Beside these, a spreadsheet's plain 0.5 is 50% or 12 hours.
        scaled = {"%": "percentages", HOURS: "durations"}.get("".join(units))
        bare = scaled and matches(self.texts, r"^[-+]?[\d.,]*[1-9][\d.,]*$").any()
        if len(units) <= 1 and not bare:
            return True
        mixture = f"{scaled} and plain numbers" if bare else f"units ({listed(sorted(units))})"
        outcome = "Only the numbers were kept." if self.wanted else "It was kept as text."
        self._say("mixed", f"it mixes {mixture}, which cannot be added up. {outcome}")
        self.result.hints.append("mixed units")
        return bool(self.wanted)

    def _dash_is_zero(self, units: set[str]) -> bool:
        """Accounts write a dash for zero, and `paid - discount` must not become NaN on those rows."""
        if self.table.overrides.dash:
            return self.table.overrides.dash == "zero"
        adds_up = labels.names_amount(self.label) or any(map(is_money, units))
        return adds_up and not labels.names_measure(self.label)

    def _is_tally(self, values: NDArray[Any], units: set[str]) -> bool:
        """Counts are whole, and money has a currency or cents. Other figures may be measurements."""
        if any(map(is_money, units)) or (values == values.round()).all():
            return True
        return bool(matches(self.texts, r"[.,]\d\d\)?$").any() and np.allclose(values, values.round(2), 0))

    def _report_spelling(self, numbers: Numbers, distinct: Texts) -> None:
        marked = numbers.valid & matches(numbers.digits, r"[.,]")
        grouped = numbers.decimal == "," or matches(numbers.digits, "[,' ’]").any()
        if grouped or numbers.units or numbers.scaled or numbers.signs - {"-"}:
            comma = " with a decimal comma" if numbers.decimal == "," else ""
            self.result.step = f"Read as numbers{comma}, without their marks and units"
        if len(numbers.units) == 1:
            unit = min(numbers.units)
            self.result.hints.append("in %: 12.5 means 12.5%" if unit == "%" else f"in {unit}")
        if minus := sorted(numbers.signs & {"()", "△"} - ({"△"} if numbers.signs & {"▽", "▼"} else set())):
            self._say("read", f"{' and '.join(minus)} read as a minus sign.")
        if "▲" in numbers.signs and not numbers.signs & {"▽", "▼"}:
            self._say("ambiguous", "▲ was read as a rise. If it means minus, replace it with - in the file.")
        if marked.any() and self._decimal_is_doubtful(numbers, marked):
            first = distinct[int(marked.argmax())].as_py()
            mark = "," if "," in first else "."
            decimals = "234" if numbers.open_question else "2"
            other = "," if numbers.decimal == "." else "."
            self._say(
                "ambiguous",
                f"numbers such as the one in row {self._row_of(first)} have two readings: "
                f"1{mark}{decimals} would be read as 1{'.' if mark == numbers.decimal else ''}{decimals}. "
                f'If that is wrong, set decimal = "{other}" or the column\'s type {_SETTING}.',
            )

    def _decimal_is_doubtful(self, numbers: Numbers, marked: Mask) -> bool:
        table = self.table
        if self.fractional or table.overrides.decimal:
            return False
        if not numbers.open_question:
            # "1,2" between commas may as well be a list.
            return numbers.decimal == "," and table.separator == "," and not numbers.units
        if table.shown_decimal:
            return False
        if table.separator == ";" or "€" in numbers.units:
            return True
        if matches(numbers.digits, ",").any():
            return not (table.separator == "," or table.is_korean or numbers.units)
        # A program that writes 50 would write 1.5, not 1.500.
        return not marked.all() and bool(matches(numbers.digits, r"\.\d\d0$").any())

    def _report_suspects(self, values: NDArray[Any]) -> None:
        if self.wanted or not len(values):
            return
        if may_be_serials(values, self.label):
            self._say(
                "ambiguous",
                "it was read as numbers, but they may be a spreadsheet's serial numbers for dates. "
                f'If so, set its type to "date" {_SETTING}.',
            )
            self.result.hints.append("may be Excel serial dates")
        if values.dtype.kind == "f" and labels.names_code(self.label) and values.max() >= 1e11:
            self._say(
                "damaged",
                "it holds long codes that a spreadsheet has rounded, as in 1.23E+17. Export them as text.",
            )

    def _compact_dates_spelled_out(self) -> Texts:
        return pc.replace_substring_regex(self.texts, _COMPACT_DATE, r"\1-\2-\3")

    def _dates(self, texts: Texts) -> Any:
        values = read_iso_dates(texts)
        if values is None:
            dates = read_dates(texts, self.table.date_orders(texts[0].as_py()))
            if self.wanted:
                serial = matches(texts, r"^\d{1,5}(\.\d+)?$")
                dates.values[serial] = from_serials(cast_numbers(texts.filter(serial)).astype(float))
                dates.valid |= serial
            elif dates.order and dates.short_years.any() and self._is_dotted_code(texts):
                return None
            if not self._accepts(dates.valid, "date"):
                return None
            self._settle_century(dates)
            self._report_dates(dates)
            values = np.where(dates.valid, dates.values, np.datetime64("NaT", "us"))
        self._report_placeholders()
        return self._placed(values, np.datetime64("NaT", "us"))

    def _is_dotted_code(self, texts: Texts) -> bool:
        """1.2.10 is a version and 12-10-11 a bank's code, unless the column's name says otherwise."""
        if labels.names_date(self.label):
            return False
        return labels.names_code(self.label) or bool(matches(texts, r"^\d[.-]|^\d\d[.-]\d[.-]").any())

    def _settle_century(self, dates: Dates) -> None:
        if labels.names_birth(self.label):
            dates.move_to_past(0)
        elif not labels.names_deadline(self.label) and dates.move_to_past(YEARS_AHEAD):
            self._say(
                "ambiguous",
                f"some two-digit years would lie over {YEARS_AHEAD} years ahead, so all were read as past. "
                "If that is wrong, write the years in full.",
            )

    def _report_dates(self, dates: Dates) -> None:
        short_years = dates.short_years.any()
        self.result.step = "Read as dates" + (f", {_ORDER_NAMES[dates.order]}" if dates.order else "")
        if short_years:
            self.result.step += ", with two-digit years"
        if dates.zone:
            self.result.hints.append(f"times in {dates.zone}")
            self._say("read", f"times are given in {dates.zone}.")
        if not dates.open_question or dates.order == self.table.shown_order:
            return
        # Nobody who writes a decimal comma puts the month first.
        settled = dates.order == "dmy" and not short_years and self.table.shown_decimal == ","
        setting = f"day_first = {'false' if dates.order == 'dmy' else 'true'}"
        if short_years and dates.order != "ymd":
            setting += " or year_first = true"
        self._say(
            "read" if settled else "ambiguous",
            f"dates were read {_ORDER_NAMES[dates.order or '']}, so 01/02/{'03' if short_years else '2003'} "
            f"would be {_ORDER_EXAMPLES[dates.order or '']}. If that is wrong, set {setting} {_SETTING}.",
        )

    def _accepts(self, valid: Mask, kind: str) -> bool:
        if valid.all():
            return True
        odd = self._placed(~valid, False)
        self.result.misfits = np.flatnonzero(odd)
        count, total = self._count(odd), self._count(self.present)
        mostly = total - count >= MOSTLY * total or count == 1 < total
        misfits = (
            f"{counted(count, 'value')} could not be read as a {kind}, "
            f"first in row {self._row(int(valid.argmin()))}."
        )
        if self.wanted:
            self._say("missing", f"{misfits} Such values are now missing.")
        elif mostly and not labels.names_code(self.label):
            self._say(
                "mixed",
                f'{misfits} The column was kept as text. Correct the file, or set its type to "{kind}" '
                f"{_SETTING} to treat such values as missing.",
            )
            self.result.hints.append(f"mostly {kind}s but some text: convert before use")
        return bool(self.wanted)

    def _report_placeholders(self) -> None:
        marks = self.filled & ~self.present
        if marks.any():
            found = sorted(pc.unique(self.cells.filter(marks)).to_pylist())
            kind = "missing" if set(found) & set(ERRORS) else "read"
            self._say(
                kind,
                f"{counted(self._count(marks), 'cell')} with {listed(map(repr, found))} read as missing.",
            )

    def _text(self) -> Any:
        if len(self.cells):
            self._report_spellings()
        cells = self.cells if self.filled.all() else pc.if_else(self.filled, self.cells, None)
        return pd.array(cells, dtype="str")

    def _report_spellings(self) -> None:
        """Seoul and seoul would be two groups, and a filter would miss one of them."""
        if len(pc.unique(self.texts[: MAX_CATEGORIES * 2])) > MAX_CATEGORIES:
            return
        distinct = pc.unique(self.texts)
        if len(distinct) > MAX_CATEGORIES:
            return
        keys = {
            text: re.sub(r"\s+", " ", unicodedata.normalize("NFKC", text).casefold()).rstrip(".")
            for text in distinct.to_pylist()
        }
        for key, count in Counter(keys.values()).items():
            if count > 1 and len(key) > 1:
                first, second, *_ = (self._row_of(text) for text in keys if keys[text] == key)
                self._say(
                    "spelling",
                    f"the values in rows {first} and {second} differ only in case, width or punctuation, "
                    "and were kept apart.",
                )
                self.result.hints.append("spelled inconsistently: ignore case")
                return

    def _placed(self, values: NDArray[Any], gap: Any) -> NDArray[Any]:
        """Values of the cells that are present, at their places among all rows."""
        if self.present.all():
            return values
        whole = np.full(len(self.cells), gap, values.dtype)
        whole[self.present] = values
        return whole

    def _row(self, position: int) -> str:
        """The row, as the user sees it, of one of the cells that are present."""
        return f"{self.rows[self.present][position] + 1:,}"

    def _row_of(self, text: str) -> str:
        return self._row(pc.index(self.texts, text).as_py())

    def _say(self, kind: str, message: str) -> None:
        self.result.notices.append(Notice(kind, f"Column {self.name}: {message}"))
