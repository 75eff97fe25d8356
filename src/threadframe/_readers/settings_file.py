"""Reads threadframe.toml, which says how to read files, and holds their definitions and notes."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.encoding import decode_text
from threadframe._readers.names import tidy_label
from threadframe._records import Definition, Note
from threadframe._text import clip_line

SETTINGS_FILE = "threadframe.toml"
COLUMN_TYPES = ("text", "number", "date")
LABEL_HASHES = "label_hashes"
"""The entry of a layout that describes its header. It is no setting, and no other section may have it."""
# The required and the optional fields of each entry.
_ENTRY_FIELDS = {
    "definitions": (("name", "sql"), ("table", "meaning")),
    "notes": (("key", "text"), ("date",)),
}


@dataclass(frozen=True)
class Overrides:
    """The settings for one file or sheet. None leaves the choice to the reader."""

    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    header_rows: int | None = None
    day_first: bool | None = None
    year_first: bool | None = None
    decimal: str | None = None
    dash: str | None = None
    totals: str | None = None
    footnotes: str | None = None
    fill_down: list[str] | None = None
    key: list[str] | None = None
    skip: bool = False
    private: tuple[str, ...] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)
    rename: Mapping[str, str] = field(default_factory=dict)
    sheets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    shared_columns: frozenset[str] = frozenset()
    """Columns named for many files at once, which any one of them may lack."""

    def non_defaults(self) -> list[tuple[str, Any]]:
        """Returns the settings that differ from their defaults.

        A file's version is made from these, so that a new setting does not change every version.
        """
        defaults = vars(Overrides())
        return [
            (name, value)
            for name, value in vars(self).items()
            if value != defaults[name] and name != "shared_columns"
        ]

    @property
    def named_columns(self) -> frozenset[str]:
        """The columns that any of the settings name."""
        listed = [*(self.fill_down or ()), *(self.key or ()), *self.private]
        return frozenset([*self.types, *self.descriptions, *listed])

    def updated(self, entry: Mapping[str, Any]) -> Overrides:
        """Returns these settings with a section of the settings file laid over them."""
        changes = dict(entry)
        if "key" in entry:
            labels = [entry["key"]] if isinstance(entry["key"], str) else entry["key"]
            changes["key"] = [tidy_label(label) for label in labels]
        changes["private"] = tuple(dict.fromkeys([*self.private, *map(tidy_label, entry.get("private", ()))]))
        mappings = {
            "types": self.types,
            "descriptions": self.descriptions,
            "rename": self.rename,
            "sheets": self.sheets,
        }
        for setting, current in mappings.items():
            added = {tidy_label(name): value for name, value in entry.get(setting, {}).items()}
            changes[setting] = {**current, **added}
        return replace(self, **changes)

    def renamed(self, labels: Sequence[str]) -> list[str]:
        """Returns a table's labels with `rename` applied. A column keeps its name if the new one is taken."""
        result = list(labels)
        for old, new in self.rename.items():
            if old in result and tidy_label(new) not in result:
                result[result.index(old)] = tidy_label(new)
        return result

    def for_sheet(self, name: str) -> Overrides:
        """Returns the settings for one sheet or table of the file."""
        return self.updated(self.sheets.get(tidy_label(name), {}))


@dataclass(frozen=True)
class SettingsFile:
    """One threadframe.toml: its settings for all files, and its sections by file name, pattern or layout."""

    defaults: Mapping[str, Any]
    files: Mapping[str, Mapping[str, Any]]
    definitions: tuple[Definition, ...] = ()
    notes: tuple[Note, ...] = ()
    layouts: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def apply(self, overrides: Overrides, relative_name: str) -> Overrides:
        """Lays over `overrides` the defaults, then the patterns in order, then the file's own entry."""
        name = unicodedata.normalize("NFC", relative_name)
        overrides = overrides.updated(self.defaults)
        for pattern, entry in self.files.items():
            if pattern != name and "*" in pattern and fnmatchcase(name, pattern):
                overrides = overrides.updated(entry)
        if (archive := _name_on_disk(name)) != name:
            overrides = overrides.updated(self.files.get(archive, {}))
        return replace(overrides, shared_columns=overrides.named_columns).updated(self.files.get(name, {}))

    def missing_files(self, path: Path, loaded: Collection[str]) -> list[str]:
        """Returns a message for each file that has settings in the file at `path` but does not exist.

        `loaded` names the files that were found, wherever they are. A misspelt name would otherwise leave its
        settings without effect, in silence.
        """
        return [
            f"{path.name} has settings for {clip_line(name, 100)}, "
            "which is not there. Correct or remove them."
            for name in self.files
            if "*" not in name and name not in loaded and not _exists(path.parent, _name_on_disk(name))
        ]


def merge_sections(*sections: Mapping[str, Any]) -> dict[str, Any]:
    """Joins sections of settings. A later one wins, but adds to a table of columns and to `private`."""
    merged: dict[str, Any] = {}
    for section in sections:
        for name, value in section.items():
            if isinstance(value, Mapping):
                merged[name] = {**merged.get(name, {}), **value}
            elif name == "private" and value:
                merged[name] = list(dict.fromkeys([*merged.get(name, ()), *value]))
            else:
                merged[name] = value
    return merged


def check_correction(section: Mapping[str, Any]) -> None:
    """Raises DataError unless these are usable settings for a layout."""
    _check_section(dict(section), "layouts", ())
    if "skip" in section:
        raise DataError("skip is set by a file's name, and not by its layout.")


def _name_on_disk(name: str) -> str:
    """Returns the name of the file itself, or of the archive that it is in."""
    return re.sub(r"(?i)(?<=\.zip)/.*", "", name)


def _exists(folder: Path, name: str) -> bool:
    return any(os.path.lexists(folder / unicodedata.normalize(form, name)) for form in ("NFC", "NFD"))


def _is_encoding(value: Any) -> bool:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _are_strings(values: Iterable[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "encoding": (_is_encoding, 'the name of an encoding, such as "cp949"'),
    "separator": (
        lambda value: isinstance(value, str) and len(value) == 1 and value not in '"\r\n',
        'one character, such as ";" or "\\t"',
    ),
    "header_row": (
        lambda value: type(value) is int and value >= 0,
        "a row number from 1, or 0 for no header",
    ),
    "header_rows": (lambda value: type(value) is int and value >= 1, "a whole number above 0"),
    "day_first": (lambda value: isinstance(value, bool), "true or false"),
    "year_first": (lambda value: isinstance(value, bool), "true or false"),
    "decimal": (lambda value: value in (".", ","), '"." or ","'),
    "dash": (lambda value: value in ("zero", "missing"), '"zero" or "missing"'),
    "totals": (lambda value: value in ("keep", "drop"), '"keep" or "drop"'),
    "footnotes": (lambda value: value == "keep", '"keep"'),
    "fill_down": (lambda value: isinstance(value, list) and _are_strings(value), "a list of column names"),
    "key": (
        lambda value: isinstance(value, list | str) and _are_strings(value),
        'a list of columns, such as ["order_id"]',
    ),
    "private": (lambda value: isinstance(value, list) and _are_strings(value), "a list of column names"),
    "skip": (lambda value: isinstance(value, bool), "true or false"),
    "types": (
        lambda value: isinstance(value, dict) and all(kind in COLUMN_TYPES for kind in value.values()),
        'a table of column = "text", "number" or "date"',
    ),
    "rename": (
        lambda value: isinstance(value, dict) and _are_strings(value.values()) and all(value.values()),
        'a table of column = "new name"',
    ),
    "descriptions": (
        lambda value: isinstance(value, dict) and _are_strings(value.values()),
        'a table of column = "text"',
    ),
}


def read_settings_file(path: Path) -> SettingsFile:
    """Reads a threadframe.toml, and refuses one with an unknown key or an unusable value."""
    try:
        content = tomllib.loads(decode_text(path.read_bytes()).text)
        saved_on = date.fromtimestamp(path.stat().st_mtime)
    except (OSError, ValueError, RecursionError, DataError) as error:
        cause = error.notice if isinstance(error, DataError) else str(error)
        raise DataError(reading.UNREADABLE_SETTINGS(source=str(path), cause=cause)) from None
    definitions = tuple(
        Definition(tidy_label(entry["name"]), entry.get("table"), entry["sql"], entry.get("meaning", ""))
        for entry in _pop_entries(content, "definitions", path)
    )
    notes = tuple(
        Note(
            entry["key"],
            entry["text"],
            datetime.combine(entry.get("date", saved_on), time(12)).astimezone(UTC),
        )
        for entry in _pop_entries(content, "notes", path)
    )
    layouts = content.pop("layouts", {})
    _check_section({"layouts": layouts}, str(path), ("layouts",))
    _check_section(content, str(path), ("files", "sheets"))
    files = {unicodedata.normalize("NFC", name): entry for name, entry in content.pop("files", {}).items()}
    return SettingsFile(content, files, definitions, notes, layouts)


def is_settings_file(path: Path) -> bool:
    """Whether a file is a settings file. A browser may have saved it as "threadframe (1).toml"."""
    return path.suffix.lower() == ".toml"


def _pop_entries(content: dict[str, Any], name: str, path: Path) -> list[dict[str, Any]]:
    """Takes the [[definitions]] or the [[notes]] out of a file's content, and checks their fields."""
    required, optional = _ENTRY_FIELDS[name]

    def is_valid(entry: Any) -> bool:
        if not (isinstance(entry, dict) and set(required) <= entry.keys() <= {*required, *optional}):
            return False
        has_types = all(isinstance(value, date if key == "date" else str) for key, value in entry.items())
        return has_types and all(entry[key].strip() for key in required)

    entries = content.pop(name, [])
    for number, entry in enumerate(entries if isinstance(entries, list) else [None], 1):
        if not is_valid(entry):
            raise DataError(
                reading.BAD_SETTINGS_ENTRY(
                    source=str(path), section=name, number=number, required=required, optional=optional
                )
            )
    return list(entries)


def _check_section(entry: Any, section: str, subsections: tuple[str, ...]) -> None:
    """`subsections` are the keys under which further sections may nest, outermost first."""
    if not isinstance(entry, dict):
        raise DataError(f'{section} must be a section, such as [files."orders.csv"].')
    for key, value in entry.items():
        if subsections and key == subsections[0] and isinstance(value, dict):
            for name, inner in value.items():
                settings = _without_label_hashes(inner) if key == "layouts" else inner
                _check_section(settings, f'{section}, {key}."{clip_line(name)}"', subsections[1:])
            continue
        if key not in _RULES:
            advice = _advice_for_unknown_key(key, value, subsections)
            raise DataError(reading.UNKNOWN_SETTING(section=section, key=key, advice=advice))
        is_valid, expected = _RULES[key]
        if not is_valid(value):
            raise DataError(f"{section}: {key} must be {expected}, not {clip_line(repr(value))}.")


def _without_label_hashes(layout: Any) -> Any:
    """Returns a layout's settings. Unusable hashes stay among them, and so are refused."""
    hashes = layout.get(LABEL_HASHES) if isinstance(layout, dict) else None
    if isinstance(hashes, list) and _are_strings(hashes):
        return {name: value for name, value in layout.items() if name != LABEL_HASHES}
    return layout


def _advice_for_unknown_key(key: str, value: Any, subsections: tuple[str, ...]) -> Notice:
    if similar := difflib.get_close_matches(key, [*_RULES, *_ENTRY_FIELDS, *subsections[:1]], 1):
        return reading.CLOSEST_SETTING(key=similar[0])
    if isinstance(value, dict):
        return reading.FILE_SECTION_SYNTAX()
    return reading.KNOWN_SETTINGS(keys=", ".join(_RULES))
