"""Recognises a sheet by its header, so that settings can follow a layout and not a file's name.

A layout is a hash, so a settings file that names one holds nothing of the file.

A sheet is similar to a layout if it has most of its columns. It then inherits the private ones, which must
not lapse when an export changes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pyarrow.parquet as pq

from threadframe._errors import DataError
from threadframe._language.calendar_order import MONTH_NAMES
from threadframe._notices import corrections, reading
from threadframe._readers.archives import open_archive
from threadframe._readers.files import DELIMITED_SUFFIXES, RawFile, read_raw_file
from threadframe._readers.first_rows import Rows, read_first_rows
from threadframe._readers.names import tidy_label
from threadframe._readers.own_reports import ZIP_MAGIC
from threadframe._readers.settings_file import LABEL_HASHES, Overrides, merge_sections
from threadframe._readers.size_limits import MEGABYTE
from threadframe._settings import Limits
from threadframe._sources.files.discovery import DataFile
from threadframe._sources.tables import version_hash

_TEXT_BYTES = 128 * 1024
_LABEL_HASH_DIGITS = 6
_MONTHS = {form for name in MONTH_NAMES for form in (name, name[:3])}

LayoutSettings = Mapping[str, Any]
"""The settings for one layout."""


@dataclass(frozen=True)
class LayoutMatch:
    """A sheet that has a layout or is similar to it, with the layout's settings as they apply to it."""

    sheet: str
    layout: str
    settings: LayoutSettings
    is_only_sheet: bool
    is_exact: bool = True

    def apply(self, overrides: Overrides) -> Overrides:
        """Lays the settings over those of the sheet's file."""
        if not self.is_exact:
            may_lack = overrides.shared_columns | set(self.settings["private"])
            overrides = replace(overrides, shared_columns=may_lack)
        whole = {
            name: value for name, value in self.settings.items() if self.is_only_sheet or name == "encoding"
        }
        overrides = overrides.updated(whole)
        if not self.sheet:
            return overrides
        section = merge_sections(overrides.sheets.get(tidy_label(self.sheet), {}), self.settings)
        return overrides.updated({"sheets": {self.sheet: section}})


def first_rows_of(file: DataFile, overrides: Overrides, limits: Limits) -> dict[str, Rows]:
    """Returns the first rows of each of a file's sheets. Raises DataError if they cannot be had."""
    try:
        if file.path.suffix.lower() == ".parquet" and not file.parts:
            return {"": [pq.read_schema(file.path).names]}
        raw = _read_start(file, limits)
        if overrides.encoding and not overrides.encoding.lower().startswith("utf") and _is_utf8(raw.data):
            raise DataError(corrections.IS_UTF8())
        return read_first_rows(raw, overrides, limits)
    except DataError:
        raise
    except Exception as error:
        # As in the loader, a file that trips a reader must not take the others with it.
        raise DataError(reading.CANNOT_OPEN(cause=type(error).__name__)) from error


def layout_of(rows: Rows, header_row: int, file_name: str) -> str:
    """Returns the layout of a sheet whose header is in this row, counted from 1, or that has none, for 0.

    Dates and numbers in a header change from month to month, and are left out. Without a header there is too
    little to go by, so the words of the file's name count too.
    """
    if header_row:
        labels = rows[header_row - 1]
        width = max((position for position, label in enumerate(labels, 1) if label), default=0)
        words = [_lasting_words(label) for label in labels[:width]]
        if any(words):
            return version_hash(words)
    fullest = max(rows, key=lambda row: sum(map(bool, row)))
    has_letters = [bool(re.search(r"[^\W\d]", cell)) for cell in fullest]
    return version_hash(has_letters, _lasting_words(file_name.rpartition("/")[2]))


def hash_labels(row: Iterable[str]) -> list[str]:
    """Returns a short hash of each label in a row, by which a similar sheet is recognised."""
    labels = filter(None, map(_lasting_words, row))
    return sorted({version_hash(words)[:_LABEL_HASH_DIGITS] for words in labels})


def find_header_row(rows: Rows, labels: Iterable[str]) -> int:
    """Returns the row, counted from 1, that gave a table the most of these labels, or 0 if none gave any."""
    names = [label for label in labels if not re.fullmatch(r"column_\d+", label)]
    counts = [
        sum(any(tidy_label(cell) in name for name in names) for cell in set(row) if cell) for row in rows
    ]
    return counts.index(max(counts)) + 1 if any(counts) else 0


def match_layouts(
    file: DataFile,
    overrides: Overrides,
    settings_files: Sequence[Mapping[str, LayoutSettings]],
    limits: Limits,
) -> tuple[LayoutMatch, ...]:
    """Finds the sheets of a file that have, or are similar to, the layouts in each of these settings files.

    Exact matches come last, so that their settings win.
    """

    @cache
    def first_rows(encoding: str | None) -> dict[str, Rows]:
        try:
            return first_rows_of(file, replace(overrides, encoding=encoding), limits)
        except DataError:
            return {}

    @cache
    def header_rows(encoding: str | None, sheet: str) -> dict[str, int]:
        """Returns the row that would be a sheet's header under each layout that it may have."""
        rows = first_rows(encoding)[sheet]
        return {layout_of(rows, number, file.name): number for number in range(len(rows), -1, -1)}

    @cache
    def row_hashes(encoding: str | None, sheet: str) -> list[list[str]]:
        return [hash_labels(row) for row in first_rows(encoding)[sheet]]

    def match(layout: str, section: LayoutSettings, *, is_exact: bool) -> list[LayoutMatch]:
        encoding = section.get("encoding", overrides.encoding)
        sheets = first_rows(encoding)
        found = []
        for sheet in sheets:
            if is_exact:
                row = header_rows(encoding, sheet).get(layout)
                settings = {name: value for name, value in section.items() if name != LABEL_HASHES}
            else:
                row = _find_similar_header(row_hashes(encoding, sheet), section[LABEL_HASHES])
                settings = _inherited_settings(section)
            if row is not None:
                # A title may have gained a line.
                moved = {"header_row": row} if section.get("header_row") and row else {}
                found.append(LayoutMatch(sheet, layout, settings | moved, len(sheets) == 1, is_exact))
        if found or "encoding" not in section:
            return found
        # The same export, saved in another encoding, still needs the other settings.
        others = {name: value for name, value in section.items() if name != "encoding"}
        return match(layout, others, is_exact=is_exact)

    matches: list[LayoutMatch] = []
    for sections in settings_files:
        exact = [one for layout, section in sections.items() for one in match(layout, section, is_exact=True)]
        # A sheet whose own layout lists its private columns, even as none, inherits no others.
        settled = {one.sheet for one in exact if "private" in one.settings}
        for layout, section in sections.items():
            if section.get("private") and LABEL_HASHES in section:
                matches += [one for one in match(layout, section, is_exact=False) if one.sheet not in settled]
        matches += exact
    return tuple(sorted(matches, key=lambda one: one.is_exact))


def _find_similar_header(row_hashes: Sequence[Sequence[str]], hashes: Sequence[str]) -> int | None:
    """Returns the row, counted from 1, that has the most of these labels, if that is over half of them."""
    counts = [len(set(hashes).intersection(row)) for row in row_hashes]
    most = max(counts, default=0)
    return counts.index(most) + 1 if most > len(hashes) / 2 else None


def _inherited_settings(section: LayoutSettings) -> dict[str, Any]:
    """Returns a layout's private columns, under their old names too, and the settings for its header."""
    private = [tidy_label(label) for label in section["private"]]
    private += [tidy_label(old) for old, new in section.get("rename", {}).items() if new in private]
    header = {name: section[name] for name in ("encoding", "header_row", "header_rows") if name in section}
    return {**header, "private": private}


def _lasting_words(text: str) -> list[str]:
    """Returns the words of a text, less its numbers and months. Stored layouts are hashes of these."""
    return [word for word in re.findall(r"[^\W\d_]+", tidy_label(text).casefold()) if word not in _MONTHS]


def _read_start(file: DataFile, limits: Limits) -> RawFile:
    """Reads a file whole, or the first lines of delimited text."""
    if file.member:
        with open_archive(file.path, limits) as members:
            return next(member for member in members if member.name == file.member).fetch()
    if file.path.suffix.lower() in DELIMITED_SUFFIXES and (file.size or 0) > _TEXT_BYTES:
        with file.path.open("rb") as stream:
            start = stream.read(_TEXT_BYTES)
        end = start.rfind(b"\n") + 1 or start.rfind(b"\r") + 1
        if end and not start.startswith(ZIP_MAGIC):
            # In UTF-16, the line break has a second byte.
            return RawFile(file.path, start[: end + end % 2 if b"\0" in start else end], "")
    if file.parts or (file.size or 0) > limits.in_memory_mb * MEGABYTE:
        raise DataError(corrections.TOO_LARGE())
    return read_raw_file(file.path, limits)


def _is_utf8(data: bytes) -> bool:
    """Whether the bytes are UTF-8 beyond ASCII, which text in another encoding hardly ever is by chance."""
    try:
        return not data.decode().isascii()
    except UnicodeDecodeError:
        return False
