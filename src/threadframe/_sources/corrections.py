"""Tries a correction of how a sheet is read, and keeps it for the sheet's layout if the file still reads."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w
from pandas import Series

from threadframe._errors import DataError
from threadframe._notices import corrections as notices
from threadframe._notices import reading
from threadframe._readers.first_rows import Rows, sheet_of
from threadframe._readers.settings_file import LABEL_HASHES, Overrides, merge_sections
from threadframe._settings import Limits
from threadframe._sources.catalog import Catalog
from threadframe._sources.files.discovery import DataFile
from threadframe._sources.files.layouts import (
    LayoutMatch,
    find_header_row,
    first_rows_of,
    hash_labels,
    layout_of,
)
from threadframe._sources.files.loader import LoadedInput, Loader
from threadframe._sources.kept_readings import Readings, editing_readings, is_readings_file
from threadframe._sources.tables import Table


@dataclass(frozen=True)
class Sheet:
    """One sheet of a file that was read, or a whole file that has no sheets or could not be read."""

    loaded: LoadedInput
    name: str = ""

    @property
    def file(self) -> DataFile:
        assert self.loaded.input.file
        return self.loaded.input.file

    @property
    def overrides(self) -> Overrides:
        return self.loaded.overrides.for_sheet(self.name)

    @property
    def columns(self) -> dict[str, Series]:
        """The columns of the sheet's tables, by label."""
        tables = [table for table in self.loaded.contents.sheets if sheet_of(table.name) == self.name]
        return {str(label): column for table in tables for label, column in table.frame.items()}

    def first_rows(self, limits: Limits, encoding: str | None = None) -> Rows:
        """Returns the sheet's first rows as they are written. Raises DataError if they cannot be had."""
        overrides = replace(self.overrides, encoding=encoding or self.overrides.encoding)
        sheets = first_rows_of(self.file, overrides, limits)
        if self.name not in sheets and len(sheets) != 1:
            raise DataError(reading.EMPTY_FILE())
        return sheets.get(self.name) or next(iter(sheets.values()))

    def header_row(self, rows: Rows) -> int:
        """Returns which of the first rows is the header, counted from 1, or 0 if none is."""
        chosen = self.overrides.header_row
        if chosen is not None and chosen <= len(rows):
            return chosen
        return find_header_row(rows, [*self.columns, *self.overrides.rename])

    def kept(self, readings: Readings) -> dict[str, Any]:
        """Returns the settings that these corrections gave the sheet, with those that it inherited."""
        columns = self.columns
        inherited = []
        for match in self._matches:
            if not match.is_exact and readings.get(match.layout, {}).get("private"):
                private = [label for label in match.settings["private"] if label in columns]
                if private:
                    inherited.append({**match.settings, "private": private})
        own = [readings[layout] for layout in self.layouts if layout in readings]
        settings = merge_sections(*inherited, *own)
        settings.pop(LABEL_HASHES, None)
        return settings

    @property
    def layouts(self) -> list[str]:
        """The sheet's own layouts that have settings."""
        return [match.layout for match in self._matches if match.is_exact]

    @property
    def _matches(self) -> list[LayoutMatch]:
        return [match for match in self.loaded.layouts if match.is_only_sheet or match.sheet == self.name]


def sheets_of(catalog: Catalog, table: Table) -> list[Sheet]:
    """Returns the sheet that a table was read from, or those of a combined table, the newest first."""
    names = [str(member.table) for member in reversed(table.members)] or [table.name]
    found = [(catalog.input_of(name), name) for name in names]
    return [
        Sheet(loaded, sheet_of(catalog.tables[name].sheet))
        for loaded, name in found
        if loaded and loaded.input.file and not loaded.input.parts
    ]


def keep_correction(
    path: Path,
    sheets: Sequence[Sheet],
    change: Mapping[str, Any],
    limits: Limits,
    private_columns: Collection[str] = (),
) -> None:
    """Adds settings for these sheets' layouts to a user's file. A setting of None is taken out.

    Raises DataError, and keeps nothing, if a sheet would be unreadable or lose one of `private_columns`.
    """
    with editing_readings(path) as readings:
        before = dict(readings)
        done: set[str] = set()
        for sheet in sheets:
            try:
                _correct(sheet, sheet.kept(before), change, readings, done, limits, private_columns)
            except DataError as error:
                raise DataError(notices.REFUSED(source=sheet.file.name, cause=error.notice)) from None


def _correct(
    sheet: Sheet,
    kept: Mapping[str, Any],
    change: Mapping[str, Any],
    readings: Readings,
    done: set[str],
    limits: Limits,
    private_columns: Collection[str],
) -> None:
    """Changes one sheet's settings among `readings`, unless its layout is among those that are `done`."""
    if sheet.layouts and done.issuperset(sheet.layouts):
        return
    settings = without_nones(merge_sections(kept, change))
    if "private" in change:
        settings["private"] = change["private"] or []
    rows, header_row = _header_under(sheet, settings, change, limits)
    layout = layout_of(rows, header_row, sheet.file.name)
    if settings.get("private") and header_row:
        settings[LABEL_HASHES] = hash_labels(rows[header_row - 1])
    if layout in done:
        return
    done.add(layout)
    for old in sheet.layouts:
        readings.pop(old, None)
    readings[layout] = settings

    corrected = _read_again(sheet, readings, limits)
    if layout not in corrected.layouts:
        raise DataError(notices.NOT_RECOGNISED())
    _check_columns(sheet, corrected, settings, private_columns)
    # Under a wrong header, the columns were named after cells. Those names are not kept.
    labels = corrected.columns
    settings["types"] = {label: kind for label, kind in settings.get("types", {}).items() if label in labels}
    readings[layout] = {
        name: value
        for name, value in settings.items()
        if value not in ({}, []) or name in ("key", "fill_down", "private")
    }
    if not readings[layout]:
        del readings[layout]


def without_nones(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings less those that a change takes out."""
    return {
        name: without_nones(value) if isinstance(value, Mapping) else value
        for name, value in settings.items()
        if value is not None
    }


def _header_under(
    sheet: Sheet, settings: Mapping[str, Any], change: Mapping[str, Any], limits: Limits
) -> tuple[Rows, int]:
    """Returns a sheet's first rows, and which is the header, once it is read with these settings."""
    if change.keys() & {"header_row", "encoding"} and "header_row" not in settings:
        # The header is to be found anew, perhaps in other letters.
        sheet = _read_again(sheet, {}, limits, settings.get("encoding"))
    rows = sheet.first_rows(limits, settings.get("encoding"))
    header_row = change.get("header_row")
    if header_row is None:
        header_row = sheet.header_row(rows)
    if header_row > len(rows) or (header_row and not any(rows[header_row - 1])):
        raise DataError(notices.NO_SUCH_HEADER(number=str(header_row)))
    return rows, header_row


def _read_again(sheet: Sheet, readings: Readings, limits: Limits, encoding: str | None = None) -> Sheet:
    """Reads a sheet's file with other corrections in place of the user's, and perhaps in another encoding."""
    spec = sheet.loaded.archive or sheet.loaded.input
    assert spec.file
    with TemporaryDirectory() as folder, closing(Loader((), limits, None, None, True)) as loader:
        trial = Path(folder, "trial.toml")
        defaults = {"encoding": encoding} if encoding else {}
        trial.write_text(tomli_w.dumps({**defaults, "layouts": readings}), "utf-8")
        others = [(path, stamp) for path, stamp in spec.file.settings if not is_readings_file(path)]
        file = replace(spec.file, settings=(*others, (trial, ())))
        found = loader.load([replace(spec, file=file)])
    loaded = next(
        (one for one in found if one.input.identity[1:] == sheet.loaded.input.identity[1:]), found[0]
    )
    if loaded.problem:
        raise DataError(loaded.problem)
    names = [sheet_of(table.name) for table in loaded.contents.sheets]
    return Sheet(loaded, names[0] if sheet.loaded.problem and names else sheet.name)


def _check_columns(
    old: Sheet, new: Sheet, settings: Mapping[str, Any], private_columns: Collection[str]
) -> None:
    """Raises DataError if a correction leaves no rows, empties a column, or loses a private one."""
    before = old.columns
    after = new.columns
    if not any(map(len, after.values())):
        raise DataError(notices.NO_ROWS_LEFT())
    for label in settings.get("types", {}):
        if label in before and label in after and before[label].count() and not after[label].count():
            raise DataError(notices.NO_VALUE_FITS(column=label))
    for label in [*private_columns, *settings.get("private", ())]:
        if label in before and label not in after and label not in new.overrides.rename:
            raise DataError(notices.PRIVATE_COLUMN_LOST(column=label))
