"""threadframe.toml: what the user says about files, where guessing is not enough."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from threadframe._errors import DataError
from threadframe._readers.encoding import decode_text
from threadframe._readers.names import tidy_label
from threadframe._text import clip_line

SETTINGS_FILE = "threadframe.toml"
COLUMN_TYPES = ("text", "number", "date")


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
    types: Mapping[str, str] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)
    sheets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    shared_columns: frozenset[str] = frozenset()
    """Columns named for many files at once, which any one of them may lack."""

    def non_defaults(self) -> list[tuple[str, Any]]:
        """What differs from the defaults, so that a new setting does not change every file's version."""
        defaults = vars(Overrides())
        return [(k, v) for k, v in vars(self).items() if v != defaults[k] and k != "shared_columns"]

    @property
    def named_columns(self) -> frozenset[str]:
        return frozenset([*self.types, *self.descriptions, *(self.fill_down or ()), *(self.key or ())])

    def updated(self, entry: Mapping[str, Any]) -> Overrides:
        changes = dict(entry)
        if "key" in entry:
            changes["key"] = list(
                map(tidy_label, [entry["key"]] if isinstance(entry["key"], str) else entry["key"])
            )
        for key, known in (
            ("types", self.types),
            ("descriptions", self.descriptions),
            ("sheets", self.sheets),
        ):
            changes[key] = {**known, **{tidy_label(name): v for name, v in entry.get(key, {}).items()}}
        return replace(self, **changes)

    def for_sheet(self, name: str) -> Overrides:
        return self.updated(self.sheets.get(tidy_label(name), {}))


@dataclass(frozen=True)
class SettingsFile:
    defaults: Mapping[str, Any]
    files: Mapping[str, Mapping[str, Any]]

    def apply(self, overrides: Overrides, relative_name: str) -> Overrides:
        """Defaults first, then patterns in the order written, then the file's own entry."""
        name = unicodedata.normalize("NFC", relative_name)
        overrides = overrides.updated(self.defaults)
        for pattern, entry in self.files.items():
            if pattern != name and "*" in pattern and fnmatchcase(name, pattern):
                overrides = overrides.updated(entry)
        if (archive := _on_disk(name)) != name:
            overrides = overrides.updated(self.files.get(archive, {}))
        return replace(overrides, shared_columns=overrides.named_columns).updated(self.files.get(name, {}))

    def missing_files(self, path: Path) -> list[str]:
        """A misspelt file name would otherwise leave its settings without effect, in silence."""
        return [
            f"{path.name} has settings for {clip_line(name, 100)}, "
            "which is not there. Correct or remove them."
            for name in self.files
            if "*" not in name
            and not any(
                os.path.lexists(path.parent / unicodedata.normalize(form, _on_disk(name)))
                for form in ("NFC", "NFD")
            )
        ]


def _on_disk(name: str) -> str:
    """The file itself, or the archive that it is in."""
    return re.sub(r"(?i)(?<=\.zip)/.*", "", name)


def _is_encoding(value: Any) -> bool:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _texts(values: Iterable[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "encoding": (_is_encoding, 'the name of an encoding, such as "cp949"'),
    "separator": (
        lambda v: isinstance(v, str) and len(v) == 1 and v not in '"\r\n',
        'one character, such as ";" or "\\t"',
    ),
    "header_row": (lambda v: type(v) is int and v >= 0, "a row number from 1, or 0 for no header"),
    "header_rows": (lambda v: type(v) is int and v >= 1, "a whole number above 0"),
    "day_first": (lambda v: isinstance(v, bool), "true or false"),
    "year_first": (lambda v: isinstance(v, bool), "true or false"),
    "decimal": (lambda v: v in (".", ","), '"." or ","'),
    "dash": (lambda v: v in ("zero", "missing"), '"zero" or "missing"'),
    "totals": (lambda v: v in ("keep", "drop"), '"keep" or "drop"'),
    "footnotes": (lambda v: v == "keep", '"keep"'),
    "fill_down": (lambda v: isinstance(v, list) and _texts(v), "a list of column names"),
    "key": (lambda v: isinstance(v, list | str) and _texts(v), 'a list of columns, such as ["order_id"]'),
    "skip": (lambda v: isinstance(v, bool), "true or false"),
    "types": (
        lambda v: isinstance(v, dict) and all(kind in COLUMN_TYPES for kind in v.values()),
        'a table of column = "text", "number" or "date"',
    ),
    "descriptions": (lambda v: isinstance(v, dict) and _texts(v.values()), 'a table of column = "text"'),
}


def read_settings_file(path: Path) -> SettingsFile:
    try:
        content = tomllib.loads(decode_text(path.read_bytes()).text)
    except (OSError, ValueError, RecursionError, DataError) as error:
        raise DataError(f"{path} cannot be read: {clip_line(error, 200)}. Correct or remove it.") from None
    _check(content, str(path), ("files", "sheets"))
    files = content.pop("files", {})
    return SettingsFile(content, {unicodedata.normalize("NFC", name): e for name, e in files.items()})


def _check(entry: Any, place: str, sections: tuple[str, ...]) -> None:
    if not isinstance(entry, dict):
        raise DataError(f'{place} must be a section, such as [files."orders.csv"].')
    for key, value in entry.items():
        if sections and key == sections[0] and isinstance(value, dict):
            for name, inner in value.items():
                _check(inner, f'{place}, {key}."{clip_line(name)}"', sections[1:])
        elif key not in _RULES:
            close = difflib.get_close_matches(key, [*_RULES, *sections[:1]], 1)
            advice = f"Did you mean {close[0]}?" if close else f"The keys are: {', '.join(_RULES)}."
            if isinstance(value, dict) and not close:
                advice = 'A file\'s section is written [files."orders.csv"], with the quotes.'
            raise DataError(f"{place}: unknown key {clip_line(key)!r}. {advice}")
        elif not _RULES[key][0](value):
            raise DataError(f"{place}: {key} must be {_RULES[key][1]}, not {clip_line(repr(value))}.")
