"""The data that a thread is about, as it is remembered."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pandas import DataFrame

from threadframe._api.info import read_catalog
from threadframe._errors import AnalystError, DataError
from threadframe._locations import DatabaseAddress
from threadframe._readers.archives import ZIP_SUFFIX
from threadframe._readers.files import READABLE_SUFFIXES, is_ignored, split_file_name
from threadframe._sandbox.codec.cell_files import sanitize_file_name
from threadframe._settings import PrivacySettings, Settings, resolve_location
from threadframe._sources.files.discovery import find_files
from threadframe._turns import ThreadOrigin


def build_thread_origin(
    data: Any, settings: Settings, privacy: PrivacySettings, hidden: Iterable[str]
) -> ThreadOrigin:
    if isinstance(data, Mapping):
        paths: Any = {
            str(name): str(path) for name, path in data.items() if isinstance(path, Path | DatabaseAddress)
        }
        paths = paths if len(paths) == len(data) else None
    else:
        paths = [str(path) for path in data] if isinstance(data, list) else None
    today = settings.today.isoformat() if settings.today else None
    return ThreadOrigin(
        paths, today, privacy.private_columns, privacy.redact, privacy.by_default, tuple(hidden)
    )


def resolve_data_paths(data: Any) -> Any:
    """Paths made absolute, so that the files stay the same ones if the program changes folder.

    A URL becomes an Address, which is stored without its password.
    """

    def anchor(item: Any) -> Any:
        return resolve_location(item) if item != "" and isinstance(item, str | os.PathLike) else item

    if isinstance(data, DataFrame):
        return data
    if isinstance(data, Mapping):
        return {name: item if isinstance(item, DataFrame) else anchor(item) for name, item in data.items()}
    if isinstance(data, str | os.PathLike | DatabaseAddress):
        return [anchor(data)]
    if isinstance(data, list | tuple):
        return [item if isinstance(item, DataFrame) else anchor(item) for item in data]
    return data


Item = Path | DatabaseAddress
Paths = list[Item] | dict[str, Item]


def sanitize_upload_name(given: str) -> str:
    """Only the last part of what a browser sent, as a name that every system allows."""
    name = given.replace("\\", "/").rpartition("/")[2]
    suffix = split_file_name(Path(name))[1]
    if (
        is_ignored(name)
        or suffix not in {*READABLE_SUFFIXES, ZIP_SUFFIX}
        or not Path(name).suffix[1:].isalnum()
    ):
        raise AnalystError(
            f"{name!r} is not a kind of file that can be read. Drop CSV, Excel, Parquet, JSON, SQLite or zip "
            "files, or notes in Markdown."
        )
    return sanitize_file_name(name)


def merge_data_files(old: Paths, new: Sequence[Path], settings: Settings, *, renew: bool) -> Paths:
    """A file takes the place of one with its name, and otherwise joins the rest.

    To `renew`, it also replaces the only file with its columns, and takes that one's name in code.
    """

    @cache
    def shape(item: Item) -> frozenset[tuple[str, ...]]:
        if isinstance(item, Path):
            with suppress(DataError):
                tables = read_catalog([item], settings, lambda _: None).tables
                return frozenset(tuple(table.schema) for table in tables.values())
        return frozenset()

    files = list(old.items()) if isinstance(old, Mapping) else [(_stem(f), f) for i in old for f in _files(i)]
    shapes = [shape(item) for _, item in files] if renew else []
    # Files that are given names form no combined table, so where there is one, no name is carried over.
    piled = any(each and shapes.count(each) > 1 for each in shapes)
    added, named, replaced = [], isinstance(old, Mapping), False
    for file in new:
        places = [
            at for at, (_, item) in enumerate(files) if isinstance(item, Path) and item.name == file.name
        ]
        if renew and not places and not piled and shape(file) and [*map(shape, new)].count(shape(file)) == 1:
            places = [at for at, each in enumerate(shapes) if each == shape(file)]
            # The tables in an archive are named after its files.
            named |= bool(places) and file.suffix.lower() != ZIP_SUFFIX
        if len(places) == 1:
            files[places[0]], replaced = (files[places[0]][0], file), True
        else:
            added.append((_stem(file), file))
    if not named:
        # A folder stays a folder if it can, so that files which are put there later are seen.
        return [*old, *new] if isinstance(old, list) and not replaced else [i for _, i in files + added]
    if len(dict(files + added)) < len(files + added):
        raise AnalystError("Two of these files would give their tables one name. Rename one, and try again.")
    return dict(files + added)


def _files(item: Item) -> list[Item]:
    with suppress(DataError):
        return [file.path for file in find_files(item)] if isinstance(item, Path) else [item]
    return []


def _stem(item: Item) -> str:
    return split_file_name(item)[0] if isinstance(item, Path) else item.name
