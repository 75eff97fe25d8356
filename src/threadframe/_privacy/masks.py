"""Finds the contact details in a table's columns, a whole column at a time, and gives them pseudonyms."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pandas import DataFrame, Series

from threadframe._language.labels import names_a_personal_number
from threadframe._privacy.naming import pseudonym_array, pseudonym_of
from threadframe._privacy.redaction import CANDIDATE, find_sensitive, may_be_sensitive, splice
from threadframe._privacy.rewriting import is_arrow_text

# The commonest cells that are one detail and nothing else. `find_sensitive` would take 50 times as long.
_ONE_DETAIL = (
    r"^([A-Za-z0-9_][A-Za-z0-9._%+-]*@([A-Za-z0-9-]+\.)+[A-Za-z]{2,}"
    r"|01[016789]-?\d{3,4}-?\d{4}|0[1-9]\d{0,2}[ .-]\d{3,4}[ .-]\d{4}"
    r"|(\([2-9]\d\d\) ?|[2-9]\d\d-)\d{3}-\d{4}|\+[1-9]\d{0,2}([ -]\d{1,4}){1,2}[ -]\d{4})$"
)
_ONE_NUMBER = r"^[+(]{0,2}\d([ ().-]{0,2}[\d*]){6,}$"
_LEAST_NUMBER = 10**8
_SAMPLED_ROWS = 200
_USUAL_SHARE = 0.9
_LEAST_RECOGNISED = 3


@dataclass
class Masks:
    """What takes the place of a table's contact details."""

    columns: dict[int, Any] = field(default_factory=dict)
    """By position, each column that has any, as an Arrow array with pseudonyms in their place."""
    inside_text: dict[str, str] = field(default_factory=dict)
    """By pseudonym, the details that were only a part of their cell."""
    by_column: list[int] = field(default_factory=list)
    """The positions of the columns with details that would not be recognised anywhere else."""


def find_masks(frame: DataFrame, key: bytes) -> Masks:
    """Reads the columns of plain text and of numbers. Any others are left to `ContactDetails`."""
    masks = Masks()
    for position, (label, column) in enumerate(frame.items()):
        if is_arrow_text(column):
            texts = as_text(column)
            # Compiling the patterns takes longer than reading a short column.
            if len(texts) > _SAMPLED_ROWS or any(map(may_be_sensitive, texts.drop_null().to_pylist())):
                _mask_text(masks, position, texts, names_a_personal_number(str(label)), key)
        elif _holds_personal_numbers(str(label), column):
            masks.columns[position] = _pseudonyms(as_text(column), key)
            masks.by_column.append(position)
    return masks


def as_text(column: Series[Any]) -> Any:
    """A column of text or of whole numbers, as an Arrow array of strings."""
    array = pa.array(column.array, from_pandas=True)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return (array.cast("int64") if column.dtype.kind == "f" else array).cast(pa.large_string())


def _mask_text(masks: Masks, position: int, texts: Any, is_named_so: bool, key: bytes) -> None:
    whole = pc.match_substring_regex(texts, _ONE_DETAIL).fill_null(False)
    if is_named_so:
        numbers = pc.and_not(pc.match_substring_regex(texts, _ONE_NUMBER).fill_null(False), whole)
        if pc.any(numbers).as_py():
            masks.by_column.append(position)
            whole = pc.or_(whole, numbers)
    masked = texts
    if pc.any(whole).as_py():
        masked = pc.replace_with_mask(texts, whole, _pseudonyms(texts.filter(whole), key))
    others = texts.filter(pc.invert(whole))
    changed = {}
    for text in others.filter(pc.match_substring_regex(others, CANDIDATE)).unique().to_pylist():
        if (new := with_pseudonyms(text, key, masks.inside_text)) != text:
            changed[text] = new
    if changed:
        places = pc.index_in(texts, pa.array(changed, texts.type))
        masked = pc.coalesce(pa.array(changed.values(), texts.type).take(places), masked)
    if masked is not texts:
        masks.columns[position] = masked


def with_pseudonyms(text: str, key: bytes, found: dict[str, str]) -> str:
    """A cell's text with its details replaced. They are added to `found`, by pseudonym."""
    composed = unicodedata.normalize("NFC", text)
    # A replacement can free its neighbour, as in "a@b.com01012345678".
    while spans := find_sensitive(composed):
        details = [composed[span.start : span.end] for span in spans]
        names = [pseudonym_of(key, detail) for detail in details]
        found.update(zip(names, details, strict=True))
        replaced = [span._replace(placeholder=name) for span, name in zip(spans, names, strict=True)]
        text = composed = splice(composed, replaced)
    return text


def _pseudonyms(texts: Any, key: bytes) -> Any:
    """A missing value stays missing."""
    sample = texts[: _SAMPLED_ROWS * 100]
    if not texts.null_count and len(sample.unique()) > _USUAL_SHARE * len(sample):
        return pseudonym_array(key, _encoded(texts))  # Looking for repeats would cost more than it saves.
    coded = texts.dictionary_encode()
    return pseudonym_array(key, _encoded(coded.dictionary)).take(coded.indices)


def _encoded(texts: Any) -> Any:
    return texts.cast(pa.large_binary()).to_numpy(zero_copy_only=False)


def _holds_personal_numbers(label: str, column: Series[Any]) -> bool:
    """A spreadsheet may store a phone or a card as a number. Unlike amounts, few of them end in zeros."""
    if column.dtype.kind not in "iuf":
        return False
    sample = column.array[:: max(1, len(column) // _SAMPLED_ROWS)].dropna().to_numpy()
    if not len(sample) or (sample >= _LEAST_NUMBER).mean() < _USUAL_SHARE or (sample % 100 == 0).mean() > 0.5:
        return False
    if column.dtype.kind == "f" and not _is_whole(column.dropna()):
        return False
    if names_a_personal_number(label):
        return True
    recognised = sum(bool(find_sensitive(str(int(number)))) for number in sample)
    return recognised >= max(_USUAL_SHARE * len(sample), _LEAST_RECOGNISED)


def _is_whole(numbers: Series[Any]) -> bool:
    return bool(((numbers % 1 == 0) & (numbers.abs() < 2**53)).all())
