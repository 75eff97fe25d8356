"""Finds the real names or values that are closest to a mistaken one."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

MAX_CANDIDATES = 200_000
MAX_SPELLING_CANDIDATES = 5_000
MAX_COMPARED_CHARS = 80
MIN_SIMILARITY = 0.6
_SEPARATORS = re.compile(r"[\W_]+")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")

T = TypeVar("T")


def closest_matches(wanted: object, candidates: Iterable[T], limit: int = 3) -> list[T]:
    """Finds the candidates that are closest to `wanted`.

    They are those that differ only in case, spacing, padding or type; failing that, those spelt most alike.
    """
    target = _normalize(wanted)
    by_form: dict[str, list[T]] = {}
    for candidate in islice(candidates, MAX_CANDIDATES):
        by_form.setdefault(_normalize(candidate), []).append(candidate)
    if target in by_form or not target:
        return by_form.get(target, [])[:limit]
    overlapping = [form for form in by_form if target in form or (len(form) > 1 and form in target)]
    overlapping.sort(key=lambda form: abs(len(form) - len(target)))
    likely = sorted(by_form, key=lambda form: (form[:2] != target[:2], abs(len(form) - len(target))))
    alike = difflib.get_close_matches(target, likely[:MAX_SPELLING_CANDIDATES], limit, MIN_SIMILARITY)
    closest = dict.fromkeys(overlapping[:limit] + alike)
    return [value for form in closest for value in by_form[form]][:limit]


def is_same_when_normalized(one: object, other: object) -> bool:
    """Whether two values differ only in case, spacing, punctuation, leading zeros or type."""
    return _normalize(one) == _normalize(other)


def is_near_match(one: str, other: str) -> bool:
    """Whether one may be the other misspelt or shortened. An id with other digits is another thing."""
    digits = re.findall(r"\d+", _normalize(one))
    if digits and digits != re.findall(r"\d+", _normalize(other)):
        return False
    return bool(closest_matches(one, [other]))


def _normalize(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # Decomposed, a Hangul syllable with one wrong letter is still mostly right.
    text = unicodedata.normalize("NFKD", str(value)[:MAX_COMPARED_CHARS]).casefold()
    return _SEPARATORS.sub("", _LEADING_ZEROS.sub("", text))
