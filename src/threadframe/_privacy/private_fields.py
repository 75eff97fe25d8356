"""Works out which columns are private: those that the user named, and those that hold the same values."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from pandas import DataFrame

from threadframe._errors import SettingsError
from threadframe._notices import privacy
from threadframe._privacy.frame_text import columns_and_index_levels, distinct_values, may_hold_text
from threadframe._privacy.pseudonym_format import canonical_text

MIN_SHARED_KEYS = 0.9
"""A column refers to a private key when at least this share of its distinct values are that key's."""

Field = tuple[str, int]
"""A table, and a position among its columns and index levels."""
QualifiedColumn = tuple[str, str]
"""A table, and the label of one of its columns."""


def resolve_private_columns(
    tables: Mapping[str, DataFrame], entries: Collection[str]
) -> set[QualifiedColumn]:
    """The columns that the entries of the `private_columns` setting name."""
    return {(table, label) for (table, _), label in find_named_fields(tables, entries).items()}


def find_named_fields(tables: Mapping[str, DataFrame], entries: Collection[str]) -> dict[Field, str]:
    """Finds the fields that entries such as "name" and "customers.name" mean, each with its label.

    An entry that names no column raises `SettingsError`.
    """
    if not entries:
        return {}
    labels = {
        (table, position): label
        for table, frame in tables.items()
        for position, label in enumerate([*frame.columns, *frame.index.names])
        if label is not None
    }
    fields_by_entry = _fields_by_entry(labels)
    found: dict[Field, str] = {}
    for entry in entries:
        fields = fields_by_entry.get(_normalize_name(entry))
        if not fields:
            nearest = ", ".join(map(repr, _nearest_entries(entry, labels)))
            raise SettingsError(privacy.UNKNOWN_PRIVATE_COLUMN(column=entry, nearest=nearest))
        found |= {field: str(labels[field]) for field in fields}
    return found


def spread_within_groups(
    fields: dict[Field, str], tables: Mapping[str, DataFrame], groups: Collection[Collection[str]]
) -> dict[Field, str]:
    """The fields, and the columns with the same labels in the other tables of their groups."""
    for group in map(set, groups):
        labels = {label for (table, _), label in fields.items() if table in group}
        fields = fields | {
            (table, position): label
            for table in group
            for position, label in enumerate(tables[table].columns)
            if label in labels
        }
    return fields


def find_referring_fields(tables: Mapping[str, DataFrame], private: Mapping[Field, str]) -> dict[Field, str]:
    """Finds the columns that refer to a private key. They are replaced whole, so short keys still join."""
    if not private:
        return {}
    columns = {
        (table, position): labelled_column
        for table, frame in tables.items()
        for position, labelled_column in enumerate(columns_and_index_levels(frame))
    }
    found = {}
    for (key_table, key_position), key_label in private.items():
        _, key_column = columns[key_table, key_position]
        key_values = distinct_values(key_column)
        if len(key_values) < key_column.count():
            continue  # A column with repeats is no key.
        keys = {canonical_text(value) for value in key_values}
        for (table, position), (label, column) in columns.items():
            if table == key_table or (table, position) in private:
                continue
            if is_same_key(label, key_label) or may_hold_text(column):
                values = distinct_values(column)
                shared = sum(canonical_text(value) in keys for value in values)
                if shared and shared >= MIN_SHARED_KEYS * len(values):
                    found[table, position] = str(label)
    return found


def is_same_key(label: object, other: object) -> bool:
    """Whether two labels name one key. A bare "id" does not: every table may have one, of like numbers."""
    name = _normalize_name(label)
    return name == _normalize_name(other) and name not in ("id", "no", "번호")


def _fields_by_entry(labels: Mapping[Field, Any]) -> dict[str, list[Field]]:
    """Each entry that the user could write, normalized, with the fields that it would name."""
    exact: dict[str, list[Field]] = {}
    without_schema: dict[str, list[Field]] = {}
    for field, label in labels.items():
        table, _ = field
        for level in label if isinstance(label, tuple) else [label]:
            for entry in (level, f"{table}.{level}"):
                exact.setdefault(_normalize_name(entry), []).append(field)
            # A table's name gains its schema's once another schema has a table of that name.
            for underscore in re.finditer("_", table):
                entry = f"{table[underscore.end() :]}.{level}"
                without_schema.setdefault(_normalize_name(entry), []).append(field)
    return without_schema | exact


def _nearest_entries(entry: str, labels: Mapping[Field, Any]) -> list[str]:
    entries = [f"{table}.{label}" if "." in entry else str(label) for (table, _), label in labels.items()]
    by_name = {_normalize_name(text): text for text in entries}
    return [
        by_name[name] for name in difflib.get_close_matches(_normalize_name(entry), by_name, n=3, cutoff=0)
    ]


def _normalize_name(name: object) -> str:
    """A name without its case, its Unicode form, or its choice of space, hyphen or underscore."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", str(name)).casefold().strip())
