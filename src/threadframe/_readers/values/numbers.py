"""Parses numbers as people write them: 1,200원, 1.234,5, △300, (45), 12%, 3만."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._readers.text_arrays import (
    ARROW_TEXT,
    Mask,
    TextArray,
    all_bytes,
    byte_in_mask,
    byte_lengths,
    factorize_texts,
    find_bytes_present,
    first_bytes,
    last_bytes,
    map_distinct,
    regex_mask,
)

MAX_EXACT_DIGITS = 15
DOWNWARD_TRIANGLES = {"▽", "▼"}
_PLAIN = r"^-?(?:(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]\d{1,3})?|(?i:inf|infinity))$"
_CURRENCY = r"(?:US|A|C|NZ|HK|R)?\$|[₩€£¥₹₽₫฿\\]|KRW|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|INR"
_CURRENCY_WORD = r"원|달러|엔|유로|위안|円|元|won|zł|kr|Kč"
_MEASURE = (
    r"%p?|개|명|건|회|점|세|대|권|장|병|박스|톤|평|개월|시간|[kKm]g|g|[kcm]?m|m2|m[lL]|lbs?|oz|EA|ea|pcs|°[CF]|"
    r"kWh|[KMGT]B|units?|days?|hours?|hrs?|h|min|ms"
)
_SCALES = {"천": 3, "만": 4, "십만": 5, "백만": 6, "천만": 7, "억": 8, "조": 12}
_MONEY_SCALES = {"k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}
_SAME_UNIT = {"₩": "원", "\\": "원", "KRW": "원", "won": "원", "USD": "$", "US$": "$", "EUR": "€", "GBP": "£"}
_SIGN = "[-+−–△▲▽▼]"
_AFFIXES = re.compile(
    rf"(?P<lead>{_SIGN}|\()?(?P<currency>{_CURRENCY})?(?P<sign>{_SIGN}|\()?#"
    rf"(?P<scale>{'|'.join([*_SCALES, *_MONEY_SCALES])})??(?P<early>\))?"
    rf"(?P<unit>{_CURRENCY}|{_CURRENCY_WORD}|{_MEASURE})?(?P<end>[-−)])?"
)
_PARTS = r"^(?P<before>[^\d.]{0,8})(?P<digits>\.?\d(?:[\d.,'’ ]*\d)?(?:[eE][-+]?\d+)?)(?P<after>\D{0,8})$"
_PARTS_PATTERN = re.compile(_PARTS)
_EXPONENT = r"(?:[eE][-+]?\d{1,3})?"
_SPELLINGS = {
    ".": rf"^(?:\d*|[1-9]\d{{0,2}}(?:[,'’ ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d+)?{_EXPONENT}$",
    ",": rf"^(?:\d+|[1-9]\d{{0,2}}(?:[.'’ ]\d{{3}})+)(?:,\d+)?{_EXPONENT}$",
}
_BARE_POINT = r"^(\D{0,2}\d+(?:,\d{3})*)\.$"
_AGE_BAND = re.compile(r"(?:[1-9]|10)0 ?대")
_COMPATIBLE = r"[\x{ff01}-\x{ff5e}\x{ffe0}-\x{ffe6}\x{a0}\x{2009}\x{202f}\x{2103}\x{3380}-\x{33df}]"


@dataclass(frozen=True)
class Affixes:
    """What stands around a number's digits: its sign, its unit, and a scale as a power of ten."""

    sign: str
    unit: str
    power: int


@dataclass
class ParsedNumbers:
    """Cells that were parsed as numbers. `values` holds zero where `valid` is false."""

    values: NDArray[Any]
    valid: Mask
    digits: TextArray
    decimal: str = "."
    is_ambiguous: bool = False
    """True when the other decimal mark would read the same cells as other numbers."""
    units: set[str] = field(default_factory=set)
    signs: set[str] = field(default_factory=set)
    scaled: bool = False


def is_currency_unit(unit: str) -> bool:
    """Whether a unit is a currency's sign, code or name."""
    return bool(re.fullmatch(f"{_CURRENCY}|{_CURRENCY_WORD}", unit))


@lru_cache(maxsize=4096)
def _parse_affixes(shape: str) -> Affixes | None:
    """Parses a cell that has # in place of its digits. It returns None if no number is written so."""
    found = _AFFIXES.fullmatch(shape.replace(" ", ""))
    if not found:
        return None
    marks = "".join(found[part] or "" for part in ("lead", "sign", "early", "end"))
    units = {_SAME_UNIT.get(unit, unit) for unit in (found["currency"], found["unit"]) if unit}
    if len(units) > 1 or not re.fullmatch(rf"{_SIGN}?|\(\)", marks):
        return None
    unit = "".join(units)
    scale = found["scale"]
    if scale in _MONEY_SCALES and not is_currency_unit(unit):
        return None
    return Affixes(marks, unit, (_SCALES | _MONEY_SCALES).get(scale, 0))


def is_age_band(cell: str) -> bool:
    """Whether a cell is like 20대: people in their twenties, unless it is among counts like 3대."""
    return bool(_AGE_BAND.fullmatch(cell))


def is_number(cell: str) -> bool:
    """Whether one cell can be read as a number, with either decimal mark."""
    if cell.isascii() and cell.isdecimal():
        return True
    if is_age_band(cell):
        return False
    if cell.endswith("."):
        cell = re.sub(_BARE_POINT, r"\1", cell)
    found = _PARTS_PATTERN.fullmatch(cell if cell.isascii() else unicodedata.normalize("NFKC", cell))
    if not found or not _parse_affixes(f"{found['before']}#{found['after']}"):
        return False
    return any(re.match(spelling, found["digits"]) for spelling in _SPELLINGS.values())


def decimal_evidence(texts: TextArray) -> set[str]:
    """Returns the decimal marks that some cell can only be read with."""
    fits = _fitting_cells(*_split_cells(texts))
    marks = set()
    if (fits["."] & ~fits[","]).any():
        marks.add(".")
    if (fits[","] & ~fits["."]).any():
        marks.add(",")
    return marks


def negative_signs(signs: set[str]) -> set[str]:
    """Returns the signs that mean minus in a column that uses `signs`.

    Beside ▽ or ▼, an upward triangle means a rise. Alone, △ is the accountant's minus.
    """
    negative = {"-", "−", "–", "()", *DOWNWARD_TRIANGLES}
    if not signs & DOWNWARD_TRIANGLES:
        negative.add("△")
    return negative


def read_numbers(
    texts: TextArray, choose_decimal: Callable[[TextArray], str], decimal: str | None = None
) -> ParsedNumbers:
    """Parses cells as numbers, with the decimal mark that fits most of them unless `decimal` says which.

    `choose_decimal` is asked only when the cells themselves fit both marks equally well.
    """
    digits, affixes, codes = _split_cells(texts)
    fits = _fitting_cells(digits, affixes, codes)
    is_ambiguous = False
    if decimal is None:
        point_lead = int(fits["."].sum() - fits[","].sum())
        is_ambiguous = point_lead == 0 and bool((fits["."] & regex_mask(digits, "[.,]")).any())
        if is_ambiguous:
            decimal = choose_decimal(digits.filter(fits["."]))
        elif point_lead < 0:
            decimal = ","
        else:
            decimal = "."
    valid = fits[decimal]
    plain = _normalize_marks(pc.if_else(valid, digits, pa.scalar("0", ARROW_TEXT)), decimal)

    used = [affix for code in np.unique(codes[valid]) if (affix := affixes[code])]
    signs = {affix.sign for affix in used} - {""}
    units = {affix.unit for affix in used} - {""}
    negative = negative_signs(signs)
    factors = np.array([-1 if affix and affix.sign in negative else 1 for affix in affixes], np.int64)
    powers = np.array([affix.power if affix else 0 for affix in affixes], np.int64)
    cell_powers = np.where(valid, powers[codes], 0)
    is_scaled = bool(cell_powers.any())
    values = _apply_scales(plain, cell_powers) if is_scaled else cast_numbers(plain)
    return ParsedNumbers(
        values * factors[codes], valid, digits, decimal, is_ambiguous, units, signs, is_scaled
    )


def _fitting_cells(
    digits: TextArray, affixes: list[Affixes | None], codes: NDArray[np.intp]
) -> dict[str, Mask]:
    """Marks, for each decimal mark, the cells that can be read as numbers with it."""
    has_known_affixes = np.array([affix is not None for affix in affixes], bool)[codes]
    return {mark: has_known_affixes & regex_mask(digits, pattern) for mark, pattern in _SPELLINGS.items()}


def _normalize_marks(digits: TextArray, decimal: str) -> TextArray:
    """Removes the marks between thousands, and makes the decimal mark a point."""
    grouping_marks = "'’ ," if decimal == "." else "'’ ."
    for mark in grouping_marks:
        if find_bytes_present(digits, {mark.encode()[0]}):
            digits = pc.replace_substring(digits, mark, "")
    return pc.replace_substring(digits, ",", ".") if decimal == "," else digits


def parse_plain_integers(texts: TextArray) -> NDArray[np.int64] | None:
    """Returns the values if all cells are digits, with no leading zero and not too long, or else None.

    This is the commonest column of all, so it is read without patterns.
    """
    if not len(texts) or not texts[0].as_py().isdecimal():
        return None
    data = all_bytes(texts)
    if data.min() < ord("0") or data.max() > ord("9"):
        return None
    sizes = byte_lengths(texts)
    if sizes.min() == 0 or sizes.max() > MAX_EXACT_DIGITS:
        return None
    if (sizes[first_bytes(texts) == ord("0")] > 1).any():
        return None
    values: NDArray[np.int64] = pc.cast(texts, pa.int64()).to_numpy()
    return values


def parse_plain_numbers(texts: TextArray) -> NDArray[Any] | None:
    """Returns the values if every cell is a number as a program writes it. No cell may be blank."""
    if not regex_mask(texts[:100], _PLAIN).all():
        return None
    data = all_bytes(texts)
    if not len(data) or data.min() < ord("-") or data.max() > ord("9"):
        return cast_numbers(texts) if regex_mask(texts, _PLAIN).all() else None
    # Among digits, points and dashes, the cast refuses all that the pattern does, except in these cells.
    unusual = (first_bytes(texts) <= ord("0")) | (last_bytes(texts) < ord("0"))
    unusual |= byte_lengths(texts) > MAX_EXACT_DIGITS
    try:
        return cast_numbers(texts) if regex_mask(texts.filter(unusual), _PLAIN).all() else None
    except pa.ArrowInvalid:
        return None


def cast_numbers(plain: TextArray) -> NDArray[Any]:
    """Casts plain numbers to integers if every cell is one, and otherwise to floats."""
    values: NDArray[Any]
    try:
        # A failing cast reads the whole column first, so a few cells are tried before the rest.
        pc.cast(plain[:100], pa.int64())
        values = pc.cast(plain, pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        values = pc.cast(plain, pa.float64()).to_numpy()
    return values


def _apply_scales(plain: TextArray, powers: NDArray[np.int64]) -> NDArray[Any]:
    # Rounded, because 1.1 * 10**8 is 110000000.00000001.
    values: NDArray[Any] = pc.cast(plain, pa.float64()).to_numpy() * 10.0**powers
    values = np.where(powers > 0, values.round(4), values)
    whole = (values == values.round()).all() and np.abs(values).max() < 10**MAX_EXACT_DIGITS
    return values.astype(np.int64) if whole else values


def _are_bare(texts: TextArray) -> bool:
    """Whether nothing surrounds any cell's digits, which spares the slowest of the patterns."""
    if (
        not len(texts)
        or not byte_lengths(texts).all()
        or not byte_in_mask(all_bytes(texts), b"0123456789,.").all()
    ):
        return False
    return bool(min(first_bytes(texts).min(), last_bytes(texts).min()) >= ord("0"))


def _split_cells(texts: TextArray) -> tuple[TextArray, list[Affixes | None], NDArray[np.intp]]:
    """Returns each cell's digits, the few distinct affixes around them, and each cell's index among those."""
    if _are_bare(texts):
        return texts, [_parse_affixes("#")], np.zeros(len(texts), np.intp)
    if regex_mask(texts, _COMPATIBLE).any():
        texts = map_distinct(texts, lambda text: unicodedata.normalize("NFKC", text))
    if (last_bytes(texts) == ord(".")).any():
        texts = pc.replace_substring_regex(texts, _BARE_POINT, r"\1")
    parts = pc.extract_regex(texts, _PARTS)
    before, digits, after = (part.fill_null("") for part in parts.flatten())
    joined = pc.binary_join_element_wise(before, after, pa.scalar("#", ARROW_TEXT))
    shapes, codes = factorize_texts(pc.if_else(parts.is_valid(), joined, pa.scalar("", ARROW_TEXT)))
    return digits, [_parse_affixes(shape) for shape in shapes.to_pylist()], codes
