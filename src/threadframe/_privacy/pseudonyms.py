"""Stand-ins for private values, so that the worker, the store and the model never hold the real ones."""

from __future__ import annotations

import difflib
import re
import threading
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping
from functools import cached_property
from typing import Any

from pandas import DataFrame

from threadframe._errors import SettingsError
from threadframe._privacy.contacts import ContactDetails
from threadframe._privacy.frame_text import (
    columns_and_index_levels,
    distinct_values,
    may_hold_text,
    pseudonyms_in,
    rewrite_frame,
)
from threadframe._privacy.masks import Masks, find_masks, propagate_masks
from threadframe._privacy.pseudonym_format import canonical_text, pseudonym_array
from threadframe._privacy.redaction import merge_spans, replace_spans
from threadframe._privacy.value_matcher import PrivateValueMatcher
from threadframe._settings import PrivacySettings

MIN_SHARED_KEYS = 0.9
"""A column refers to a private key when at least this share of its distinct values are that key's."""

Field = tuple[str, int]
"""A table, and a position among its columns and index levels."""
QualifiedColumn = tuple[str, str]
"""A table, and the label of one of its columns."""


class Pseudonyms:
    """The user's tables with their private values replaced, and the means to replace those in any text.

    A pseudonym depends on nothing but the key and the value, so it outlives restarts and changed files.
    Each group of tables in `alike` holds the same rows, so a column that is private in one is private in all.
    Of a table that is not loaded there are only a few rows, so `also` and `values` can add to what they show.
    `masks` are those of the tables whose contact details have been found already.
    `previous` had the same key and settings. What it met late is kept, as is its work on unchanged tables.
    """

    def __init__(
        self,
        tables: Mapping[str, DataFrame],
        privacy: PrivacySettings,
        key: bytes,
        *,
        alike: Collection[Collection[str]] = (),
        also: Collection[QualifiedColumn] = (),
        values: Iterable[Any] = (),
        masks: Mapping[str, Masks] | None = None,
        previous: Pseudonyms | None = None,
    ) -> None:
        self._key, self._given = key, tables
        self._learning = threading.Lock()
        self._met_late: list[Any] = list(previous._met_late) if previous else []
        self._pseudonyms: dict[str, str] = {}
        self._values: dict[str, Any] = {}
        self._matcher: PrivateValueMatcher | None = None
        self._queried_lookalikes: set[str] = set()
        labels = _spread(_find_private(tables, privacy.private_columns), tables, alike)
        self.columns = frozenset(labels.values())
        """The labels of the columns that the user named."""
        tied = {(t, list(tables[t].columns).index(label)): label for t, label in also if label in tables[t]}
        private = _spread(labels | tied | _find_references(tables, labels), tables, alike)
        self.private: set[QualifiedColumn] = {(name, label) for (name, _), label in private.items()}
        self.masked: dict[str, tuple[str, ...]] = dict.fromkeys(tables, ())
        """For each table, the columns that are private or hold contact details."""
        self._learn([*values, *self._met_late])
        for name, position in sorted(private):
            label, column = list(columns_and_index_levels(tables[name]))[position]
            self._learn(distinct_values(column))
            self.masked[name] += (str(label),)
        if previous and previous.private != self.private:
            previous = None
        self.tables = tables
        self._contacts: ContactDetails | None = None
        if privacy.redact:
            self._mask_contacts(privacy, private, masks or {}, previous)
        self._without_contacts = self.tables
        if private or self._pseudonyms:
            self._replace_private(private, previous)

    def hide(self, text: str, spared: Container[str] = ()) -> str:
        """`text` with each private value replaced, unless it is spelt as one of `spared`, and each detail."""
        composed = unicodedata.normalize("NFC", text)
        spans = self._matcher.spans(composed, spared) if self._matcher else []
        spans += self._contacts.spans(composed) if self._contacts else []
        return self.hide_contacts(replace_spans(composed, merge_spans(spans))) if spans else text

    def hide_contacts(self, text: str) -> str:
        # A replacement can free its neighbour, as in "a@b.com01012345678".
        while spans := self._contacts and self._contacts.spans(text):
            text = replace_spans(text, merge_spans(spans))
        return text

    def learn(self, values: Iterable[Any]) -> bool:
        """Takes in private values that were met late, and says whether any was new."""
        with self._learning:
            known = len(self._pseudonyms)
            self._learn(values)
            if len(self._pseudonyms) > known:
                self._met_late += list(self._values.values())[known:]
                self._matcher = PrivateValueMatcher(self._pseudonyms)
            return len(self._pseudonyms) > known

    def hide_frame(self, frame: DataFrame, private: Collection[int]) -> DataFrame:
        """A frame from elsewhere. The columns at the places `private` are replaced whole, once learnt."""
        if self._contacts:
            frame = self._contacts.hide_result(frame, find_masks(frame, self._key, by_name=False), private)
        if not self._matcher:
            return frame
        return rewrite_frame(frame, self._hide_private, dict.fromkeys(private, self._whole))

    def keep_lookalikes(self, frame: DataFrame) -> None:
        """Takes note of the ids in a frame of real values that happen to have the form of a pseudonym."""
        self._queried_lookalikes |= pseudonyms_in(frame)

    def values(self, pseudonyms: Collection[str]) -> dict[str, Any]:
        """The real value of each known pseudonym. A user's own id of the same form stands for itself."""
        found = {name: self._values[name] for name in pseudonyms if name in self._values}
        if self._contacts:
            found |= self._contacts.values([name for name in pseudonyms if name not in found])
        for name in pseudonyms:
            if name not in found and (name in self._lookalikes or name in self._queried_lookalikes):
                found[name] = name
        return found

    def known_by_column(self, table: str) -> list[str]:
        """The labels of the columns with contact details that would not be recognised anywhere else."""
        masked = self._contacts.tables[table] if self._contacts else None
        return [str(masked.real.columns[position]) for position in masked.masks.by_column] if masked else []

    def is_private(self, pseudonym: str) -> bool:
        """Whether it may stand for a value of a private column, and not for a contact detail."""
        is_a_detail = self._contacts and self._contacts.values([pseudonym])
        return pseudonym in self._values or bool(self.private and not is_a_detail)

    @property
    def is_empty(self) -> bool:
        """Whether nothing has been given a pseudonym yet, and the data has nothing that looks like one."""
        has_contacts = self._contacts and not self._contacts.is_empty
        return not (self._values or has_contacts or self._queried_lookalikes or self._lookalikes)

    def undecided(self, text: str) -> int:
        return self._matcher.undecided(text) if self._matcher else len(text)

    @cached_property
    def _lookalikes(self) -> set[str]:
        return {name for frame in self._given.values() for name in pseudonyms_in(frame)}

    def _mask_contacts(
        self,
        privacy: PrivacySettings,
        private: Container[Field],
        masks: Mapping[str, Masks],
        previous: Pseudonyms | None,
    ) -> None:
        before = previous._contacts if previous else None
        self._contacts = contacts = ContactDetails(self._key, keeps_new=privacy.by_default, previous=before)
        found = {name: masks.get(name) or find_masks(frame, self._key) for name, frame in self._given.items()}
        found = propagate_masks(self._given, found, self._key)
        for name, frame in self._given.items():
            table = before.tables.get(name) if before else None
            if table is None or table.real is not frame or table.masks is not found[name]:
                skip = {position for position in range(frame.shape[1]) if (name, position) in private}
                table = contacts.mask(frame, found[name], skip)
            contacts.tables[name] = table
            self.masked[name] = tuple(dict.fromkeys([*self.masked[name], *table.labels]))
        self.tables = {name: table.frame for name, table in contacts.tables.items()}

    def _replace_private(self, private: Collection[Field], previous: Pseudonyms | None) -> None:
        # A value that has become private may stand in any table's text.
        if previous and previous._pseudonyms != self._pseudonyms:
            previous = None
        self._matcher = previous._matcher if previous else PrivateValueMatcher(self._pseudonyms)
        self.tables = {
            name: previous.tables[name]
            if previous and not self._met_late and previous._without_contacts.get(name) is frame
            else rewrite_frame(
                frame,
                self._hide_private,
                {position: self._whole for table, position in private if table == name},
            )
            for name, frame in self.tables.items()
        }

    def _learn(self, values: Iterable[Any]) -> None:
        spelt = {canonical_text(value): value for value in values}
        if new := [text for text in spelt if text not in self._pseudonyms and text.strip()]:
            names = pseudonym_array(self._key, (text.encode(errors="surrogatepass") for text in new))
            for text, name in zip(new, names.to_pylist(), strict=True):
                self._pseudonyms[text], self._values[name] = name, spelt[text]

    def _whole(self, value: Any) -> Any:
        # A blank has no pseudonym.
        return self._pseudonyms.get(canonical_text(value), value)

    def _hide_private(self, text: str) -> str:
        composed = unicodedata.normalize("NFC", text)
        spans = self._matcher.spans(composed) if self._matcher else []
        return replace_spans(composed, merge_spans(spans)) if spans else text


def _loose(name: object) -> str:
    """A name without its case, its Unicode form, or its choice of space, hyphen or underscore."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", str(name)).casefold().strip())


def is_same_key(label: object, other: object) -> bool:
    """Every table may have an "id" of its own, and numbers overlap by chance."""
    return _loose(label) == _loose(other) and _loose(label) not in ("id", "no", "번호")


def resolve_private_columns(
    tables: Mapping[str, DataFrame], entries: Collection[str]
) -> set[QualifiedColumn]:
    return {(name, label) for (name, _), label in _find_private(tables, entries).items()}


def _find_private(tables: Mapping[str, DataFrame], entries: Collection[str]) -> dict[Field, str]:
    if not entries:
        return {}
    labels = {
        (name, position): label
        for name, frame in tables.items()
        for position, label in enumerate([*frame.columns, *frame.index.names])
        if label is not None
    }
    named: dict[str, list[Field]] = {}
    in_a_schema: dict[str, list[Field]] = {}
    for (name, position), label in labels.items():
        for part in label if isinstance(label, tuple) else [label]:
            for written in (part, f"{name}.{part}"):
                named.setdefault(_loose(written), []).append((name, position))
            # A table's name gains its schema's once another schema has a table of that name.
            for start in re.finditer("_", name):
                in_a_schema.setdefault(_loose(f"{name[start.end() :]}.{part}"), []).append((name, position))
    named = in_a_schema | named
    found: dict[Field, str] = {}
    for entry in entries:
        if _loose(entry) not in named:
            choices = {
                _loose(text): text
                for (name, _), label in labels.items()
                for text in [f"{name}.{label}" if "." in entry else str(label)]
            }
            near = difflib.get_close_matches(_loose(entry), choices, n=3, cutoff=0)
            nearest = ", ".join(repr(choices[name]) for name in near)
            raise SettingsError(
                f"private_columns names {entry!r}, but no table has that column. "
                f"Correct it or remove it; the nearest are: {nearest}."
            )
        found |= {field: str(labels[field]) for field in named[_loose(entry)]}
    return found


def _spread(
    found: dict[Field, str], tables: Mapping[str, DataFrame], alike: Collection[Collection[str]]
) -> dict[Field, str]:
    for group in map(set, alike):
        labels = {label for (name, _), label in found.items() if name in group}
        found = found | {
            (name, position): label
            for name in group
            for position, label in enumerate(tables[name].columns)
            if label in labels
        }
    return found


def _find_references(tables: Mapping[str, DataFrame], private: Mapping[Field, str]) -> dict[Field, str]:
    """Columns that refer to a private key. They are replaced whole, so that short keys still join."""
    if not private:
        return {}
    columns = {
        (name, n): field
        for name, frame in tables.items()
        for n, field in enumerate(columns_and_index_levels(frame))
    }
    found = {}
    for field, key_label in private.items():
        key_values = distinct_values(columns[field][1])
        if len(key_values) < columns[field][1].count():
            continue
        keys = {canonical_text(value) for value in key_values}
        for other, (label, values) in columns.items():
            same_name = is_same_key(label, key_label)
            if other[0] == field[0] or other in private or not (same_name or may_hold_text(values)):
                continue
            found_values = distinct_values(values)
            shared = sum(canonical_text(value) in keys for value in found_values)
            if shared and shared >= MIN_SHARED_KEYS * len(found_values):
                found[other] = str(label)
    return found
