"""Finds the contact details in a table's columns, a whole column at a time, and gives them pseudonyms."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas import DataFrame, Series

from threadframe._language.column_labels import is_personal_number_label, is_possible_phone_label
from threadframe._privacy.frame_text import is_arrow_text, may_hold_text
from threadframe._privacy.pseudonym_format import canonical_text, pseudonym_array, pseudonym_of
from threadframe._privacy.redaction import (
    MAYBE_SENSITIVE_PATTERN,
    find_sensitive,
    may_be_sensitive,
    replace_spans,
)
from threadframe._text import replace_unstorable

# The commonest cells that are one detail and nothing else. `find_sensitive` would take 50 times as long.
_ONE_DETAIL = (
    r"^([A-Za-z0-9_][A-Za-z0-9._%+-]*@([A-Za-z0-9-]+\.)+[A-Za-z]{2,}"
    r"|01[016789]-?\d{3,4}-?\d{4}|0[1-9]\d{0,2}[ .-]\d{3,4}[ .-]\d{4}"
    r"|(\([2-9]\d\d\) ?|[2-9]\d\d-)\d{3}-\d{4}|\+[1-9]\d{0,2}([ -]\d{1,4}){1,2}[ -]\d{4})$"
)
# A cell that is one number of seven digits or more, with any separators and stars: 010-****-5678.
_ONE_NUMBER = r"^[+(]{0,2}\d([ ().-]{0,2}[\d*]){6,}$"
# A Korean mobile without its first zero, a North American number, or one with its country code.
_PHONE_AS_A_NUMBER = re.compile(r"10[2-9]\d{7}|[2-9]\d\d[2-9]\d{6}|\d{11,13}")
_MIN_LONG_NUMBER = 10**6
_MIN_CARD_DIGITS = 13
_MIN_REFERRING_SHARE = 0.05
_SAMPLED_ROWS = 200
_NEARLY_ALL = 0.9
_MIN_RECOGNISED = 3


@dataclass
class Masks:
    """The pseudonyms that take the place of a table's contact details."""

    columns: dict[int, Any] = field(default_factory=dict)
    """By position, each column that has any, as an Arrow array with pseudonyms in their place."""
    inside_text: dict[str, str] = field(default_factory=dict)
    """By pseudonym, the details that were only a part of their cell."""
    by_column: list[int] = field(default_factory=list)
    """The positions of the columns with details that would not be recognised anywhere else."""


def find_masks(frame: DataFrame, key: bytes, *, by_name: bool = True) -> Masks:
    """Finds the contact details in a frame's columns of plain text and of numbers, and masks them.

    Any other columns are left to `ContactDetails`. `by_name` is off for a query's result, whose labels may be
    anything that the query's author chose.
    """
    masks = Masks()
    for position, (label, column) in enumerate(frame.items()):
        name = str(label) if by_name else ""
        has_personal_label = is_personal_number_label(name) or is_possible_phone_label(name)
        if is_arrow_text(column) or (has_personal_label and may_hold_text(column)):
            texts = to_arrow_strings(column)
            # Compiling the patterns takes longer than reading a short column.
            if len(texts) > _SAMPLED_ROWS or any(map(may_be_sensitive, texts.drop_null().to_pylist())):
                _mask_text_column(masks, position, texts, has_personal_label, key)
        elif _holds_personal_numbers(name, column):
            masks.columns[position] = _to_pseudonyms(to_arrow_strings(column), key)
            masks.by_column.append(position)
    return masks


def propagate_masks(
    tables: Mapping[str, DataFrame], found: Mapping[str, Masks], key: bytes
) -> dict[str, Masks]:
    """Masks the numbers that only their column revealed wherever else they are a cell, so joins hold."""
    named = [tables[name].iloc[:, position] for name, masks in found.items() for position in masks.by_column]
    if not named:
        return dict(found)
    known = pa.concat_arrays([to_arrow_strings(column) for column in named]).drop_null()
    known = known.filter(pc.match_substring_regex(known, _ONE_NUMBER)).unique()
    labels = {column.name for column in named}
    return {
        name: _mask_known_numbers(frame, found[name], known, labels, key) for name, frame in tables.items()
    }


def to_arrow_strings(column: Series[Any]) -> Any:
    """A column as an Arrow array of strings, each as `canonical_text` would give it."""
    if is_arrow_text(column) or (column.dtype.kind in "iu" and not isinstance(column.dtype, pd.SparseDtype)):
        array = pa.array(column.array, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        return array.cast(pa.large_string())
    cells = zip(column, column.isna(), strict=True)
    return pa.array(
        [None if missing else replace_unstorable(canonical_text(cell)) for cell, missing in cells],
        pa.large_string(),
    )


def _mask_known_numbers(
    frame: DataFrame, masks: Masks, known: Any, labels: Collection[Any], key: bytes
) -> Masks:
    """Adds masks for the known numbers in a table. If it has none, the very same masks come back."""
    added = {}
    for position, (label, column) in enumerate(frame.items()):
        is_text = is_arrow_text(column)
        if position in masks.by_column or not (is_text or _has_long_numbers(column)):
            continue
        texts = to_arrow_strings(column)
        is_known = pc.is_in(texts, known)
        if is_text and is_known.true_count:
            before = masks.columns.get(position, texts)
            added[position] = pc.replace_with_mask(
                before, is_known, _to_pseudonyms(texts.filter(is_known), key)
            )
        # An amount may equal a phone number by chance, and a column of numbers is masked whole or not at all.
        elif not is_text and (label in labels or is_known.true_count > _MIN_REFERRING_SHARE * column.count()):
            added[position] = _to_pseudonyms(texts, key)
    if not added:
        return masks
    return Masks(masks.columns | added, masks.inside_text, [*masks.by_column, *added])


def _mask_text_column(masks: Masks, position: int, texts: Any, has_personal_label: bool, key: bytes) -> None:
    whole = pc.match_substring_regex(texts, _ONE_DETAIL).fill_null(False)
    if has_personal_label:
        numbers = pc.and_not(pc.match_substring_regex(texts, _ONE_NUMBER).fill_null(False), whole)
        if pc.any(numbers).as_py():
            masks.by_column.append(position)
            whole = pc.or_(whole, numbers)
    masked = texts
    if pc.any(whole).as_py():
        masked = pc.replace_with_mask(texts, whole, _to_pseudonyms(texts.filter(whole), key))
    others = texts.filter(pc.invert(whole))
    changed = {}
    for text in others.filter(pc.match_substring_regex(others, MAYBE_SENSITIVE_PATTERN)).unique().to_pylist():
        if (new := mask_cell(text, key, masks.inside_text)) != text:
            changed[text] = new
    if changed:
        indices = pc.index_in(texts, pa.array(changed, texts.type))
        masked = pc.coalesce(pa.array(changed.values(), texts.type).take(indices), masked)
    if masked is not texts:
        masks.columns[position] = masked


def mask_cell(text: str, key: bytes, found: dict[str, str]) -> str:
    """A cell's text with its details replaced. They are added to `found`, by pseudonym."""
    composed = unicodedata.normalize("NFC", text)
    # A replacement can free its neighbour, as in "a@b.com01012345678".
    while spans := find_sensitive(composed):
        details = [composed[span.start : span.end] for span in spans]
        names = [pseudonym_of(key, detail) for detail in details]
        found.update(zip(names, details, strict=True))
        replaced = [span._replace(placeholder=name) for span, name in zip(spans, names, strict=True)]
        text = composed = replace_spans(composed, replaced)
    return text


def _to_pseudonyms(texts: Any, key: bytes) -> Any:
    """The pseudonym of each text in an Arrow array. A missing value stays missing."""
    sample = texts[: _SAMPLED_ROWS * 100]
    if not texts.null_count and len(sample.unique()) > _NEARLY_ALL * len(sample):
        return pseudonym_array(key, _to_bytes(texts))  # Looking for repeats would cost more than it saves.
    coded = texts.dictionary_encode()
    return pseudonym_array(key, _to_bytes(coded.dictionary)).take(coded.indices)


def _to_bytes(texts: Any) -> Any:
    return texts.cast(pa.large_binary()).to_numpy(zero_copy_only=False)


def _holds_personal_numbers(label: str, column: Series[Any]) -> bool:
    """Whether a column of numbers holds phones or cards, as a spreadsheet may store them."""
    if not _has_long_numbers(column):
        return False
    if is_personal_number_label(label):
        return True
    sample = [str(int(number)) for number in _sample(column)]
    if is_possible_phone_label(label):
        phones = sum(bool(_PHONE_AS_A_NUMBER.fullmatch(text)) and not text.endswith("00") for text in sample)
        return phones > len(sample) / 2
    recognised = sum(bool(find_sensitive(text)) for text in sample if len(text) >= _MIN_CARD_DIGITS)
    return recognised >= max(_NEARLY_ALL * len(sample), _MIN_RECOGNISED)


def _has_long_numbers(column: Series[Any]) -> bool:
    """Whether most of a column's values are whole numbers of seven digits or more."""
    if column.dtype.kind not in "iuf":
        return False
    sample = _sample(column)
    return sum(number >= _MIN_LONG_NUMBER and number % 1 == 0 for number in sample) > len(sample) / 2


def _sample(column: Series[Any]) -> list[Any]:
    present = column.dropna() if column.hasnans else column
    return list(filter(math.isfinite, present.array[:: len(present) // _SAMPLED_ROWS + 1]))
