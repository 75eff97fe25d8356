"""Records which files and databases a thread is about, and adds uploaded files to them."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from threadframe._api.info import read_catalog
from threadframe._errors import AnalystError, DataError
from threadframe._locations import DatabaseAddress
from threadframe._notices import turns, uploads
from threadframe._readers.archives import ZIP_SUFFIX
from threadframe._readers.files import READABLE_SUFFIXES, is_ignored, split_file_name
from threadframe._readers.settings_file import is_settings_file
from threadframe._sandbox.codec.cell_files import sanitize_file_name
from threadframe._settings import PrivacySettings, Settings, resolve_location
from threadframe._sources.catalog import Catalog, open_catalog
from threadframe._sources.files.discovery import find_files
from threadframe._turns import ThreadOrigin

Location = Path | DatabaseAddress
Locations = list[Location] | dict[str, Location]


def build_thread_origin(
    data: Any, settings: Settings, privacy: PrivacySettings, hidden_columns: Iterable[str]
) -> ThreadOrigin:
    """Records the data, date and guards of a turn, so that its thread can be opened again."""
    return ThreadOrigin(
        data=_locations_as_text(data),
        today=settings.today.isoformat() if settings.today else None,
        private_columns=privacy.private_columns,
        redact=privacy.redact,
        by_default=privacy.by_default,
        hidden_columns=tuple(hidden_columns),
    )


def _locations_as_text(data: Any) -> list[str] | dict[str, str] | None:
    if isinstance(data, list):
        return [str(location) for location in data]
    if isinstance(data, Mapping) and all(isinstance(item, Location) for item in data.values()):
        return {str(name): str(location) for name, location in data.items()}
    return None


def resolve_data_paths(data: Any) -> Any:
    """Makes the data's paths absolute, so that the files stay the same ones if the program changes folder.

    A URL becomes a `DatabaseAddress`, which is stored without its password.
    """

    def resolve(item: Any) -> Any:
        return resolve_location(item) if isinstance(item, str | os.PathLike) and item != "" else item

    if isinstance(data, Mapping):
        return {name: resolve(item) for name, item in data.items()}
    if isinstance(data, str | os.PathLike | DatabaseAddress):
        return [resolve(data)]
    if isinstance(data, list | tuple):
        return [resolve(item) for item in data]
    return data


def sanitize_upload_name(sent_name: str) -> str:
    """Returns the last part of the name that a browser sent, as a name that every system allows.

    It raises `AnalystError` for a kind of file that cannot be read.
    """
    name = sent_name.replace("\\", "/").rpartition("/")[2]
    suffix = split_file_name(Path(name))[1]
    is_readable = suffix in {*READABLE_SUFFIXES, ZIP_SUFFIX} and Path(name).suffix[1:].isalnum()
    if is_ignored(name) or not (is_readable or is_settings_file(Path(name))):
        raise AnalystError(turns.UNSUPPORTED_UPLOAD(source=name))
    return sanitize_file_name(name)


def read_upload(file: Path, settings_files: Sequence[Path], settings: Settings) -> Catalog:
    """Reads one uploaded file by itself, and raises `AnalystError` if it gives neither a table nor a text."""
    catalog = open_catalog([file, *settings_files], settings, combined=False, may_be_empty=True)
    if not (catalog.tables or catalog.documents):
        raise AnalystError(next(iter(catalog.problems), uploads.NOTHING_IN_FILE(source=file.name)))
    return catalog


def list_file_names(data: Locations) -> set[str]:
    """Returns the names of the data's files, including those in its folders."""
    locations = data.values() if isinstance(data, Mapping) else data
    return {file.name for location in locations for file in _list_files(location)}


def unused_file_name(file: Path, taken: Collection[str]) -> str:
    """Returns the file's name with a number that sets it apart, such as "sales (2).csv"."""
    stem = _stem(file)
    numbered = (f"{stem} ({number}){file.name.removeprefix(stem)}" for number in count(2))
    return next(name for name in numbered if name not in taken)


def merge_data_files(old: Locations, new: Sequence[Path], settings: Settings, *, renew: bool) -> Locations:
    """Adds new files to a thread's data. A file replaces the one with its name, or else joins the rest.

    With `renew`, it also replaces the only file that has its columns, and takes that one's name in code.
    """

    @cache
    def schema_of(location: Location) -> frozenset[tuple[str, ...]]:
        if isinstance(location, Path):
            with suppress(DataError):
                tables = read_catalog([location], settings, lambda _: None).tables
                return frozenset(tuple(table.schema) for table in tables.values())
        return frozenset()

    if isinstance(old, Mapping):
        files = list(old.items())
    else:
        files = [(_stem(file), file) for location in old for file in _list_files(location)]
    old_schemas = [schema_of(file) for _, file in files] if renew else []
    # Files that are given names form no combined table, so where there is one, no name is carried over.
    has_combined_table = any(schema and old_schemas.count(schema) > 1 for schema in old_schemas)

    def find_same_columns(file: Path) -> list[int]:
        schema = schema_of(file)
        if not schema or [schema_of(other) for other in new].count(schema) > 1:
            return []
        return [position for position, old_schema in enumerate(old_schemas) if old_schema == schema]

    needs_names = isinstance(old, Mapping)
    has_replaced = False
    added = []
    for file in new:
        positions = [
            position
            for position, (_, other) in enumerate(files)
            if isinstance(other, Path) and other.name == file.name
        ]
        if renew and not positions and not has_combined_table:
            positions = find_same_columns(file)
            # The tables in an archive are named after its files.
            if positions and file.suffix.lower() != ZIP_SUFFIX:
                needs_names = True
        if len(positions) == 1:
            name, _ = files[positions[0]]
            files[positions[0]] = (name, file)
            has_replaced = True
        else:
            added.append((_stem(file), file))
    files += added

    if needs_names:
        if len(dict(files)) < len(files):
            raise AnalystError(turns.UPLOAD_NAME_CLASH())
        return dict(files)
    if isinstance(old, list) and not has_replaced:
        # A folder stays a folder if it can, so that files which are put there later are seen.
        return [*old, *new]
    return [file for _, file in files]


def _list_files(location: Location) -> list[Location]:
    if not isinstance(location, Path):
        return [location]
    try:
        return [file.path for file in find_files(location)]
    except DataError:
        return []


def _stem(location: Location) -> str:
    return split_file_name(location)[0] if isinstance(location, Path) else location.name
