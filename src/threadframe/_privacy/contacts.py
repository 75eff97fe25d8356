"""Keeps the contact details that were found in tables and in text, with their pseudonyms."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Collection, Container
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas import DataFrame, Series

from threadframe._privacy.frame_text import (
    columns_and_index_levels,
    is_arrow_text,
    may_hold_text,
    rewrite_frame,
)
from threadframe._privacy.masks import Masks, mask_cell, to_arrow_strings
from threadframe._privacy.pseudonym_format import canonical_text, pseudonym_of
from threadframe._privacy.redaction import RedactionSpan, find_sensitive, may_be_sensitive, to_halfwidth
from threadframe._text import PSEUDONYM_PATTERN

# Seven digits or more with any separators, that are no date, decimal or part of a code: (02) 123-4567.
_LONG_NUMBER = re.compile(
    r"(?<![0-9A-Za-z.,_-])(?!\d{4}[-.]\d\d[-.]\d\d(?!\d))\+?\(?\d(?:[ ().-]{0,2}\d){6,}(?![0-9A-Za-z]|\.\d)"
)
_MIN_CODE = 10**9
_MAX_QUERIED_COLUMNS = 16


@dataclass
class _MaskedColumn:
    """A masked column beside the real one. It stays in Arrow, since a million details are slow to list."""

    real: Series[Any]
    masked: Any

    def values(self, pseudonyms: Any) -> dict[str, Any]:
        """The real value behind each of these pseudonyms that the column has."""
        rows = pc.indices_nonzero(pc.is_in(self.masked, pseudonyms))
        return dict(zip(self.masked.take(rows).to_pylist(), self.real.iloc[rows.to_numpy()], strict=True))

    def spellings(self, keys: Any) -> list[tuple[str, str]]:
        """Each detail that has one of these keys, with its pseudonym."""
        rows = pc.indices_nonzero(pc.is_in(self._keys, keys))
        real = to_arrow_strings(self.real.iloc[rows.to_numpy()])
        pairs = zip(real.to_pylist(), self.masked.take(rows).to_pylist(), strict=True)
        return [(text, name) for text, name in pairs if re.fullmatch(PSEUDONYM_PATTERN, name)]

    @cached_property
    def _keys(self) -> Any:
        """The `_spelling_key` of each cell."""
        texts = to_arrow_strings(self.real)
        is_email = pc.match_substring(texts, "@")
        digits = pc.replace_substring_regex(pc.if_else(is_email, None, texts), "[^0-9]+", "")
        return pc.coalesce(digits, pc.utf8_lower(texts))


@dataclass(frozen=True)
class MaskedTable:
    """A table with pseudonyms for its contact details."""

    real: DataFrame
    masks: Masks
    frame: DataFrame
    labels: tuple[str, ...]
    """The labels of the columns that changed."""
    columns: tuple[_MaskedColumn, ...]
    codes: tuple[Series[Any], ...]
    """Its columns of long whole numbers that are no details, though one of them may look like a card's."""


class ContactDetails:
    """Finds details in text, and gives each the pseudonym that it has in the tables, however it is typed.

    With `keeps_new`, a detail that is in no table gets a pseudonym too. Otherwise it is left, to be redacted.
    """

    def __init__(self, key: bytes, *, keeps_new: bool, previous: ContactDetails | None = None) -> None:
        self._key = key
        self._keeps_new = keeps_new
        self.tables: dict[str, MaskedTable] = {}
        # The details that are in no masked column: in text, in a query's result, or typed.
        self._values: dict[str, Any] = previous._values if previous else {}
        self._by_key: dict[str, str] = previous._by_key if previous else {}
        self._queried_codes: deque[Series[Any]] = deque(maxlen=_MAX_QUERIED_COLUMNS)

    @property
    def is_empty(self) -> bool:
        """Whether no detail has been found yet."""
        return not (self._values or self._columns())

    def mask(self, frame: DataFrame, masks: Masks, skip: Container[int] = ()) -> MaskedTable:
        """Applies the masks, and hides the details in the rest of the frame. Positions in `skip` stay."""
        self._remember(masks.inside_text)
        masked = frame.copy(deep=False) if masks.columns else frame
        applied = {position: array for position, array in masks.columns.items() if position not in skip}
        for position, array in applied.items():
            masked.isetitem(position, pd.array(array, dtype="str"))
        done = {
            position
            for position, (_, column) in enumerate(masked.items())
            if position in skip or is_arrow_text(column)
        }
        result = rewrite_frame(masked, self._hide_cell, {}, skip=done)
        changed = applied.keys() | _changed_text_positions(masked, result)
        labels = [*frame.columns, *frame.index.names]
        return MaskedTable(
            real=frame,
            masks=masks,
            frame=result,
            labels=tuple(str(labels[position]) for position in sorted(changed)),
            columns=tuple(
                _MaskedColumn(frame.iloc[:, position], array) for position, array in applied.items()
            ),
            codes=tuple(column for _, column in masked.items() if _holds_long_codes(column)),
        )

    def hide_result(self, frame: DataFrame, masks: Masks, skip: Container[int]) -> DataFrame:
        """Masks a query's result. Its details are remembered, since no table in memory has them."""
        table = self.mask(frame, masks, skip)
        self._queried_codes += table.codes
        for column in table.columns:
            is_whole = pc.match_substring_regex(column.masked, f"^{PSEUDONYM_PATTERN}$")
            self._remember(column.values(column.masked.filter(is_whole).unique()))
        return table.frame

    def spans(self, text: str) -> list[RedactionSpan]:
        """Finds the details in a text, which is in NFC. One that gets no pseudonym has its placeholder."""
        if not may_be_sensitive(text):
            return []
        sensitive = find_sensitive(text)
        numbers = [RedactionSpan(*found.span(), "") for found in _LONG_NUMBER.finditer(to_halfwidth(text))]
        known = self._known_pseudonyms({text[start:end] for start, end, _ in (*sensitive, *numbers)})
        spans = []
        for span in (*sensitive, *numbers):
            written = text[span.start : span.end]
            if written in known:
                spans.append(span._replace(placeholder=known[written]))
            elif span.placeholder and not self._keeps_new:
                spans.append(span)
            elif span.placeholder and not self._is_a_code(written):
                # Not by its key: one user's spelling must not take the place of another's.
                name = pseudonym_of(self._key, written)
                self._values[name] = written
                spans.append(span._replace(placeholder=name))
        return spans

    def values(self, pseudonyms: Collection[str]) -> dict[str, Any]:
        """The real value of each pseudonym that is known."""
        found = {name: self._values[name] for name in pseudonyms if name in self._values}
        for column in self._columns():
            if wanted := [name for name in pseudonyms if name not in found]:
                found |= column.values(pa.array(wanted, pa.large_string()))
        return found

    def _hide_cell(self, text: str) -> str:
        if not may_be_sensitive(text):
            return text
        found: dict[str, str] = {}
        hidden = mask_cell(text, self._key, found)
        self._remember(found)
        return hidden

    def _known_pseudonyms(self, written: Collection[str]) -> dict[str, str]:
        """The pseudonym of each of these that is a known detail. The very same spelling comes first."""
        own = {text: pseudonym_of(self._key, text) for text in written}
        exact = self.values(list(own.values()))
        found = {text: name for text, name in own.items() if name in exact}
        # A plain number may be an amount that happens to have the digits of a phone.
        others = [text for text in written if text not in found and not re.fullmatch(r"[1-9]\d*", text)]
        if not others:
            return found
        # As a number, a phone has lost its first zero.
        keys = {text: (_spelling_key(text), _spelling_key(text).lstrip("0")) for text in others}
        wanted = pa.array({key for variants in keys.values() for key in variants}, pa.large_string())
        alike = {
            _spelling_key(text): name for column in self._columns() for text, name in column.spellings(wanted)
        }
        for text, variants in keys.items():
            for key in variants:
                if name := alike.get(key) or self._by_key.get(key):
                    found[text] = name
                    break
        return found

    def _remember(self, values: dict[str, Any]) -> None:
        self._values.update(values)
        for name, value in values.items():
            self._by_key.setdefault(_spelling_key(canonical_text(value)), name)

    def _is_a_code(self, written: str) -> bool:
        columns = [
            *self._queried_codes,
            *(column for table in self.tables.values() for column in table.codes),
        ]
        return written.isdecimal() and any((column == int(written)).any() for column in columns)

    def _columns(self) -> list[_MaskedColumn]:
        return [column for table in self.tables.values() for column in table.columns]


def _changed_text_positions(old: DataFrame, new: DataFrame) -> set[int]:
    if new is old:
        return set()
    pairs = zip(columns_and_index_levels(old), columns_and_index_levels(new), strict=True)
    return {
        position
        for position, ((_, before), (_, after)) in enumerate(pairs)
        if may_hold_text(before) and not before.equals(after)
    }


def _holds_long_codes(column: Series[Any]) -> bool:
    return column.dtype.kind in "iu" and column.count() > 0 and column.max() >= _MIN_CODE


def _spelling_key(detail: str) -> str:
    """What all spellings of a detail share: an email in lower case, or a number's digits."""
    text = to_halfwidth(detail)
    return text.lower() if "@" in text else re.sub(r"[^0-9]+", "", text)
