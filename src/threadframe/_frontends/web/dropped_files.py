"""Checks a file that was dropped on the page, and adds it to a thread's files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from threadframe._api.data_locations import (
    check_settings_files,
    has_tables,
    settings_files,
    without_locations,
)
from threadframe._api.thread_origin import list_file_names, merge_data_files, read_upload, unused_file_name
from threadframe._errors import AnalystError
from threadframe._frontends.thread_plan import DataLocations
from threadframe._frontends.web.app_state import AppState
from threadframe._keys import ThreadKey
from threadframe._notices import uploads
from threadframe._sample_shop import sample_data

if TYPE_CHECKING:
    from threadframe._api.info import Catalog

NamesakeChoice = Literal["replace", "both"]


class NamesakeError(Exception):
    """The thread has a file of the same name, and the user has not said what to do about it."""


def add_file(state: AppState, key: ThreadKey, file: Path, choice: NamesakeChoice | None) -> tuple[str, str]:
    """Adds a file of an open batch to a thread. Returns "added" or "replaced", and the name that it now has.

    Reading the file takes time, so it is added to the thread's list as that is afterwards.
    """
    catalog = _read_file(state, key, file)
    outcome = "added"

    def add(data: DataLocations) -> DataLocations:
        nonlocal file, outcome
        # This raises if the upload was stopped, or the thread erased, while the file was being read.
        state.archive.uploads.open_batch_folder(key, file.parent.name)
        if catalog and catalog.tables:
            data = without_locations(data, [sample_data()])
        names = list_file_names(data)
        if file.name in names:
            if catalog and choice == "both":
                file = file.rename(file.with_name(unused_file_name(file, names)))
            elif catalog and _is_blank(catalog):
                raise AnalystError(uploads.NO_ROWS(source=file.name))
            elif choice == "replace":
                outcome = "replaced"
            else:
                raise NamesakeError
        return _merge(state, data, file)

    state.change_data(key, add)
    return outcome, file.name


def _read_file(state: AppState, key: ThreadKey, file: Path) -> Catalog | None:
    """Returns what a data file holds, or None for a settings file. Raises if the file is of no use."""
    data = state.data(key)
    if settings_files([file]):
        check_settings_files([file])
        if has_tables(data):
            with state.services.acquire(state.plan(key, _merge(state, data, file))):
                pass
        return None
    return read_upload(file, settings_files(data), state.settings)


def _is_blank(catalog: Catalog) -> bool:
    return not catalog.documents and all(table.rows == 0 for table in catalog.tables.values())


def _merge(state: AppState, data: DataLocations, file: Path) -> DataLocations:
    # Replaced here, a settings file does not break a folder up into its files.
    old_settings = [other for other in settings_files(data) if other.name == file.name]
    return merge_data_files(without_locations(data, old_settings), [file], state.settings, renew=False)
