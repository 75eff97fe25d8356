"""Describes how each table was read, and keeps one user's corrections of that, with no model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from threadframe._api.archive import Archive
from threadframe._api.data_locations import settings_files
from threadframe._api.remedies import Remedy, find_remedies
from threadframe._api.thread_origin import Locations
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._notices import corrections as notices
from threadframe._notices.notice import Notice
from threadframe._privacy.redaction import find_sensitive
from threadframe._readers.first_rows import Rows
from threadframe._readers.settings_file import check_correction
from threadframe._settings import Settings
from threadframe._sources.catalog import Catalog
from threadframe._sources.corrections import Sheet, keep_correction, sheets_of, without_nones
from threadframe._sources.kept_readings import load_readings, readings_path
from threadframe._sources.profile.personal_columns import looks_personal

_SAMPLED_ROWS = 200
_COLUMN_SETTINGS = ("types", "rename", "private", "key", "fill_down")


@dataclass(frozen=True)
class ColumnPrivacy:
    """Whether a column's values are kept from the model, and whether they perhaps should be."""

    is_private: bool
    is_locked: bool
    """Whether it is private for a reason that the card cannot undo, such as an earlier turn's guard."""
    looks_personal: bool


@dataclass(frozen=True)
class TableCard:
    """What a user needs to check and correct the reading of one table."""

    kept: Mapping[str, Any]
    """The user's own corrections."""
    columns: Mapping[str, ColumnPrivacy]
    remedies: list[tuple[Notice, list[Remedy]]]


def may_hide_columns(settings: Settings, data: Locations) -> bool:
    """Whether some column may be private: by the settings, by a correction, or by a dropped settings file."""
    readings = load_readings(readings_path(settings, settings.user_id)).values()
    return bool(
        settings.private_columns or settings_files(data) or any(one.get("private") for one in readings)
    )


class TableCards:
    """The cards of the tables in an archive's attached data, as one thread's user reads them."""

    def __init__(self, archive: Archive, key: ThreadKey) -> None:
        self._archive = archive
        self._key = key
        self._path = readings_path(archive.settings, key.user_id)

    def card(self, name: str) -> TableCard | None:
        """Returns a table's card, or None if the table is not read from a file."""
        catalog = self._catalog
        table = catalog.tables.get(name)
        if table is None or not (sheets := sheets_of(catalog, table)):
            return None
        kept = sheets[0].kept(load_readings(self._path))
        own = kept.get("private", ())
        fixed = self._thread_private | (set(catalog.private_columns) - set(own))
        columns = {}
        for label, column in table.frame.head(_SAMPLED_ROWS).items():
            if label != table.file_column:
                values = column.dropna().unique().tolist() if column.dtype == "str" else []
                is_locked = bool({label, f"{name}.{label}"} & fixed)
                is_personal = looks_personal(name, str(label), values)
                columns[str(label)] = ColumnPrivacy(is_locked or label in own, is_locked, is_personal)
        remedies = [(notice, find_remedies(notice, table, sheets[0].overrides)) for notice in table.notices]
        return TableCard(kept, columns, remedies)

    def first_rows(self, name: str) -> tuple[Rows, int]:
        """Returns the first rows of a table's sheet as they are written, and the number of its header row."""
        sheet = self._sheets(name)[0]
        rows = sheet.first_rows(self._archive.settings.limits)
        return rows, sheet.header_row(rows)

    def correct(self, name: str, change: Mapping[str, Any]) -> None:
        """Keeps settings for the layout of a table, or of an unreadable file, and reads the data again.

        A setting of None is taken back. After an AnalystError, nothing has changed.
        """
        sheets = self._sheets(name)
        if "header_row" in change:
            sheets = sheets[:1]  # Older files of the same layout follow, wherever their header is.
        guard = self._archive.guard(self._key)
        check_correction(without_nones(change))
        labels = [label for setting in _COLUMN_SETTINGS for label in change.get(setting) or ()]
        if any(find_sensitive(label) or guard.protect(label) != label for label in labels):
            raise AnalystError(notices.PRIVATE_NAME())
        keep_correction(self._path, sheets, change, self._archive.settings.limits, self._thread_private)
        self._archive.datasets.refresh()

    @property
    def _catalog(self) -> Catalog:
        return self._archive.datasets.catalog_for(self._key.user_id)

    @property
    def _thread_private(self) -> set[str]:
        return {*self._archive.settings.private_columns, *self._archive.privacy(self._key).private_columns}

    def _sheets(self, name: str) -> list[Sheet]:
        catalog = self._catalog
        if name in catalog.tables:
            sheets = sheets_of(catalog, catalog.tables[name])
        else:
            sheets = [Sheet(loaded) for loaded in catalog.unreadable if loaded.input.name == name]
        if not sheets:
            raise AnalystError(notices.NOT_FROM_A_FILE(table=name))
        return sheets
