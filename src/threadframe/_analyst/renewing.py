"""A thread's data with newer files in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from threadframe._addresses import Address
from threadframe._analyst.views import read_catalog
from threadframe._data.discovery import find_files
from threadframe._errors import AnalystError, DataError
from threadframe._readers.archives import ARCHIVE
from threadframe._readers.files import SUFFIXES, is_ignored, split_name
from threadframe._sandbox.codec.files import plain_name
from threadframe._settings import Settings

Item = Path | Address
Paths = list[Item] | dict[str, Item]


def upload_name(given: str) -> str:
    """Only the last part of what a browser sent, as a name that every system allows."""
    name = given.replace("\\", "/").rpartition("/")[2]
    suffix = split_name(Path(name))[1]
    if is_ignored(name) or suffix not in {*SUFFIXES, ARCHIVE} or not Path(name).suffix[1:].isalnum():
        raise AnalystError(
            f"{name!r} is not a kind of file that can be read. Drop CSV, Excel, Parquet, JSON, SQLite or zip "
            "files, or notes in Markdown."
        )
    return plain_name(name)


def with_files(old: Paths, new: Sequence[Path], settings: Settings, *, renew: bool) -> Paths:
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
            named |= bool(places) and file.suffix.lower() != ARCHIVE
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
    return split_name(item)[0] if isinstance(item, Path) else item.name
