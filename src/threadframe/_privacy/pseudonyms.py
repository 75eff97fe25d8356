"""Pseudonyms for private values, so that the worker, the store and the model never hold the real ones."""

from __future__ import annotations

import threading
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping
from functools import cached_property
from typing import Any

from pandas import DataFrame

from threadframe._privacy.contacts import ContactDetails
from threadframe._privacy.frame_text import (
    columns_and_index_levels,
    distinct_values,
    pseudonyms_in,
    rewrite_frame,
)
from threadframe._privacy.masks import Masks, find_masks, propagate_masks
from threadframe._privacy.private_fields import (
    Field,
    QualifiedColumn,
    find_named_fields,
    find_referring_fields,
    spread_within_groups,
)
from threadframe._privacy.pseudonym_format import canonical_text, pseudonym_array
from threadframe._privacy.redaction import merge_spans, replace_spans
from threadframe._privacy.value_matcher import PrivateValueMatcher
from threadframe._settings import PrivacySettings


class Pseudonyms:
    """The user's tables with their private values replaced, and the means to replace those in any text.

    A pseudonym depends on nothing but the key and the value, so it outlives restarts and changed files.
    The tables of each of `table_groups` hold the same rows, so a column private in one is private in all.
    `extra_columns` and `values` are private too, though an external table's sample may not show them.
    `masks` are those of the tables whose contact details have been found already.
    `previous` had the same key and settings. What it learnt is kept, as is its work on unchanged tables.
    """

    def __init__(
        self,
        tables: Mapping[str, DataFrame],
        privacy: PrivacySettings,
        key: bytes,
        *,
        table_groups: Collection[Collection[str]] = (),
        extra_columns: Collection[QualifiedColumn] = (),
        values: Iterable[Any] = (),
        masks: Mapping[str, Masks] | None = None,
        previous: Pseudonyms | None = None,
    ) -> None:
        self._key = key
        self._real_tables = tables
        self._learning_lock = threading.Lock()
        self._late_values: list[Any] = list(previous._late_values) if previous else []
        self._pseudonyms: dict[str, str] = {}
        self._values: dict[str, Any] = {}
        self._matcher: PrivateValueMatcher | None = None
        self._queried_lookalikes: set[str] = set()
        named = spread_within_groups(find_named_fields(tables, privacy.private_columns), tables, table_groups)
        self.columns = frozenset(named.values())
        """The labels of the columns that the user named."""
        added = {
            (name, list(tables[name].columns).index(label)): label
            for name, label in extra_columns
            if label in tables[name]
        }
        private = spread_within_groups(
            named | added | find_referring_fields(tables, named), tables, table_groups
        )
        self.private: set[QualifiedColumn] = {(name, label) for (name, _), label in private.items()}
        """Every column that is replaced whole."""
        self.masked: dict[str, tuple[str, ...]] = dict.fromkeys(tables, ())
        """For each table, the columns that are private or hold contact details."""
        self._add_values([*values, *self._late_values])
        for name, position in sorted(private):
            label, column = list(columns_and_index_levels(tables[name]))[position]
            self._add_values(distinct_values(column))
            self.masked[name] += (str(label),)
        if previous and previous.private != self.private:
            previous = None
        self.tables = tables
        self._contacts: ContactDetails | None = None
        if privacy.redact:
            self._mask_contacts(privacy, private, masks or {}, previous)
        self._contact_masked_tables = self.tables
        if private or self._pseudonyms:
            self._replace_private(private, previous)

    def hide(self, text: str, spared: Container[str] = ()) -> str:
        """Replaces the contact details and private values in a text, but for values spelt as in `spared`."""
        composed = unicodedata.normalize("NFC", text)
        spans = self._matcher.spans(composed, spared) if self._matcher else []
        if self._contacts:
            spans += self._contacts.spans(composed)
        return self.hide_contacts(replace_spans(composed, merge_spans(spans))) if spans else text

    def hide_contacts(self, text: str) -> str:
        """Replaces only the contact details in a text."""
        if self._contacts:
            # A replacement can free its neighbour, as in "a@b.com01012345678".
            while spans := self._contacts.spans(text):
                text = replace_spans(text, merge_spans(spans))
        return text

    def learn(self, values: Iterable[Any]) -> bool:
        """Adds private values that were met after the tables were read, and says whether any was new."""
        with self._learning_lock:
            known = len(self._pseudonyms)
            self._add_values(values)
            if len(self._pseudonyms) > known:
                self._late_values += list(self._values.values())[known:]
                self._matcher = PrivateValueMatcher(self._pseudonyms)
            return len(self._pseudonyms) > known

    def hide_frame(self, frame: DataFrame, private: Collection[int]) -> DataFrame:
        """Hides the private values and contact details in a frame that is not one of the tables.

        The columns at the positions `private` are replaced whole. Their values must have been learnt.
        """
        if self._contacts:
            frame = self._contacts.hide_result(frame, find_masks(frame, self._key, by_name=False), private)
        if not self._matcher:
            return frame
        return rewrite_frame(frame, self._hide_private, dict.fromkeys(private, self._hide_whole_cell))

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
        """Whether a pseudonym may stand for a value of a private column, and not for a contact detail."""
        is_a_detail = self._contacts and self._contacts.values([pseudonym])
        return pseudonym in self._values or bool(self.private and not is_a_detail)

    @property
    def is_empty(self) -> bool:
        """Whether nothing has been given a pseudonym yet, and the data has nothing that looks like one."""
        has_contacts = self._contacts and not self._contacts.is_empty
        return not (self._values or has_contacts or self._queried_lookalikes or self._lookalikes)

    def unfinished_value_start(self, text: str) -> int:
        """Where the text's end may be the beginning of a private value; its length if that is nowhere."""
        return self._matcher.unfinished_value_start(text) if self._matcher else len(text)

    @cached_property
    def _lookalikes(self) -> set[str]:
        return {name for frame in self._real_tables.values() for name in pseudonyms_in(frame)}

    def _mask_contacts(
        self,
        privacy: PrivacySettings,
        private: Container[Field],
        masks: Mapping[str, Masks],
        previous: Pseudonyms | None,
    ) -> None:
        before = previous._contacts if previous else None
        contacts = ContactDetails(self._key, keeps_new=privacy.by_default, previous=before)
        self._contacts = contacts
        found = {
            name: masks.get(name) or find_masks(frame, self._key) for name, frame in self._real_tables.items()
        }
        found = propagate_masks(self._real_tables, found, self._key)
        for name, frame in self._real_tables.items():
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
        tables = {}
        for name, frame in self.tables.items():
            if previous and not self._late_values and previous._contact_masked_tables.get(name) is frame:
                tables[name] = previous.tables[name]
            else:
                whole = {position: self._hide_whole_cell for table, position in private if table == name}
                tables[name] = rewrite_frame(frame, self._hide_private, whole)
        self.tables = tables

    def _add_values(self, values: Iterable[Any]) -> None:
        by_text = {canonical_text(value): value for value in values}
        if new := [text for text in by_text if text not in self._pseudonyms and text.strip()]:
            names = pseudonym_array(self._key, (text.encode(errors="surrogatepass") for text in new))
            for text, name in zip(new, names.to_pylist(), strict=True):
                self._pseudonyms[text] = name
                self._values[name] = by_text[text]

    def _hide_whole_cell(self, value: Any) -> Any:
        # A blank has no pseudonym.
        return self._pseudonyms.get(canonical_text(value), value)

    def _hide_private(self, text: str) -> str:
        composed = unicodedata.normalize("NFC", text)
        spans = self._matcher.spans(composed) if self._matcher else []
        return replace_spans(composed, merge_spans(spans)) if spans else text
