"""Takes every private value out of a catalog: out of its rows, its names, and what is said of them."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pandas import DataFrame

from threadframe._notices import reading
from threadframe._notices.notice import Detail, Notice
from threadframe._privacy.guard import Guard
from threadframe._privacy.masks import Masks, find_masks, to_arrow_strings
from threadframe._privacy.pseudonym_format import pseudonym_of
from threadframe._privacy.pseudonyms import Pseudonyms
from threadframe._readers.grid import FileContents, ParsedTable
from threadframe._readers.names import make_table_name
from threadframe._records import Source
from threadframe._sources.catalog import Catalog
from threadframe._sources.files.discovery import DataFile
from threadframe._sources.files.table_cache import CachedCopy
from threadframe._sources.tables import Document, Table, version_hash

_MIN_CACHED_ROWS = 50_000


def mask_catalog(
    catalog: Catalog, pseudonyms: Pseudonyms, guard: Guard
) -> tuple[dict[str, Table], list[Document]]:
    """Returns the catalog's tables and documents as the model may see them.

    The guard replaces private values in a notice's fields before its sentence cuts them short.
    """
    names: dict[str, str] = {}
    for table in catalog.tables.values():
        name = _protected_name(table, guard)
        if name != table.name:
            name = make_table_name(name, {*catalog.tables, *names.values()})
        names[table.name] = guard.register_alias(name, table.name)

    def mask_source(real: Source) -> Source:
        name = real.name if real.name == real.table else guard.protect(real.name)
        return Source(guard.register_alias(name, real.name), real.version, real.table and names[real.table])

    tables = {}
    for table in catalog.tables.values():
        masked = pseudonyms.masked.get(table.name, ())
        private = {label for label in table.frame.columns if label in pseudonyms.columns}
        notices = tuple(_withhold_if_private(notice, private) for notice in table.notices)
        tables[names[table.name]] = replace(
            guard.protect_record(replace(table, notices=notices, masked=masked)),
            name=names[table.name],
            frame=pseudonyms.tables[table.name],
            source=mask_source(table.source),
            members=tuple(map(mask_source, table.members)),
        )
    documents = [
        Document(mask_source(document.source), guard.protect(document.text)) for document in catalog.documents
    ]
    return tables, documents


def _protected_name(table: Table, guard: Guard) -> str:
    """Returns a table's name without private values.

    A name that the caller chose stays. One from a file or a sheet may be a customer's.
    """
    if not (table.named_after or table.members):
        return table.name
    if (name := guard.protect(table.name)) != table.name:
        return name
    # Making a name of "kim@example.com" or "O'Marrick" took out what the guard knows them by.
    label = guard.protect(table.named_after)
    private_words = _words(make_table_name(table.named_after)) - _words(make_table_name(label))
    return label if private_words & _words(table.name) else table.name


def _words(name: str) -> set[str]:
    return set(name.lower().split("_"))


def _withhold_if_private(notice: Notice, private: Collection[str]) -> Notice:
    """Replaces a warning about a private column with one that quotes nothing.

    The warning may quote a value in another spelling than the one that the guard knows.
    """
    if notice.kind == "read":
        return notice
    for label in _possible_labels(notice):
        if label in private:
            return reading.PRIVATE_COLUMN(kind=notice.kind, column=notice.column, label=label)
    return notice


def _possible_labels(detail: Detail) -> Iterator[str]:
    """Yields a notice's column and the texts in its lists, and those of every notice nested in it."""
    if isinstance(detail, Notice):
        yield detail.column
        for inner in detail.details.values():
            yield from _possible_labels(inner)
    elif isinstance(detail, tuple):
        for item in detail:
            if isinstance(item, str):
                yield item
            else:
                yield from _possible_labels(item)


def load_or_find_masks(table: Table, file: DataFile | None, key: bytes, cache: Path | None) -> Masks:
    """Finds a table's masks, or for a large table loads them from `cache`.

    The cached copy goes when `file` changes, as the file's own typed copy does.
    """
    if not (file and cache) or len(table.frame) < _MIN_CACHED_ROWS:
        return find_masks(table.frame, key)
    copy = CachedCopy.for_masks(cache, file, table.name)
    version = version_hash(table.source.version, pseudonym_of(key, "this key"))
    if cached := copy.read():
        cached_version, contents = cached
        if cached_version == version:
            return _from_contents(contents)
    masks = find_masks(table.frame, key)
    copy.write(version, _as_contents(masks))
    return masks


def _as_contents(masks: Masks) -> FileContents:
    """Packs masks as tables, so that the cache of typed copies can store them."""
    columns = DataFrame(
        {str(position): pd.array(array, dtype="str") for position, array in masks.columns.items()}
    )
    details = DataFrame({"name": list(masks.inside_text), "real": list(masks.inside_text.values())})
    sheets = [ParsedTable("columns", columns, [], {}), ParsedTable("details", details, [], {})]
    return FileContents(sheets, prose=json.dumps(masks.by_column))


def _from_contents(contents: FileContents) -> Masks:
    columns, details = (sheet.frame for sheet in contents.sheets)
    return Masks(
        {int(str(position)): to_arrow_strings(column) for position, column in columns.items()},
        dict(zip(details["name"].tolist(), details["real"].tolist(), strict=True)),
        json.loads(contents.prose),
    )
