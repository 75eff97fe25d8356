"""The catalog with no private value in it: not in its rows, its names, or what is said of them."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pandas import DataFrame

from threadframe._notices.notice import Notice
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
from threadframe._text import clip_line

# A quotation that was cut short may end in half of a contact detail, which no guard would know.
_CUT_DETAIL = re.compile(r"(?:[A-Za-z0-9._%+@-]+|\d[\d ().-]+)…")


def mask_catalog(
    catalog: Catalog, pseudonyms: Pseudonyms, guard: Guard
) -> tuple[dict[str, Table], list[Document]]:
    names: dict[str, str] = {}
    for table in catalog.tables.values():
        name = _name(table, guard)
        names[table.name] = (
            name if name == table.name else make_table_name(name, {*catalog.tables, *names.values()})
        )
        guard.register_alias(names[table.name], table.name)

    def source(real: Source) -> Source:
        name = real.name if real.name == real.table else guard.protect(real.name)
        return Source(guard.register_alias(name, real.name), real.version, real.table and names[real.table])

    tables = {}
    for table in catalog.tables.values():
        masked = pseudonyms.masked.get(table.name, ())
        private = [label for label in table.frame.columns if label in pseudonyms.columns]
        notices = tuple(_unquoted(notice, private) for notice in table.notices)
        if guard.privacy.redact:
            notices = tuple(replace(n, message=_CUT_DETAIL.sub("…", n.message)) for n in notices)
        tables[names[table.name]] = replace(
            guard.protect_record(replace(table, notices=notices, masked=masked)),
            name=names[table.name],
            frame=pseudonyms.tables[table.name],
            source=source(table.source),
            members=tuple(map(source, table.members)),
        )
    return tables, [Document(source(each.source), guard.protect(each.text)) for each in catalog.documents]


def _name(table: Table, guard: Guard) -> str:
    """A name that the caller gave stays. One from a file or a sheet may be a customer's."""
    if not (table.named_after or table.members):
        return table.name
    if (name := guard.protect(table.name)) != table.name:
        return name
    # Making a name of "kim@example.com" or "O'Marrick" took out what the guard knows them by.
    label = guard.protect(table.named_after)
    lost = set(make_table_name(table.named_after).lower().split("_")) - set(
        make_table_name(label).lower().split("_")
    )
    return label if lost & set(table.name.lower().split("_")) else table.name


def _unquoted(notice: Notice, private: list[str]) -> Notice:
    """A doubt about a column may quote a value in another spelling than the one that the guard knows."""
    about = [label for label in private if f"olumn {clip_line(label)}" in notice.message]
    if not about or notice.kind == "read":
        return notice
    message = (
        f"Column {clip_line(about[0])} is private, and may have been misread. `threadframe tables` says how."
    )
    return replace(notice, message=message)


_LEAST_CACHED_ROWS = 50_000


def load_or_find_masks(table: Table, file: DataFile | None, key: bytes, cache: Path | None) -> Masks:
    """The copy in `cache` goes when `file` changes, as the file's own typed copy does."""
    if not (file and cache) or len(table.frame) < _LEAST_CACHED_ROWS:
        return find_masks(table.frame, key)
    copy = CachedCopy.of_masks(cache, file, table.name)
    version = version_hash(table.source.version, pseudonym_of(key, "this key"))
    if (cached := copy.read()) and cached[0] == version:
        return _from_contents(cached[1])
    masks = find_masks(table.frame, key)
    copy.write(version, _as_contents(masks))
    return masks


def _as_contents(masks: Masks) -> FileContents:
    columns = DataFrame({str(place): pd.array(array, dtype="str") for place, array in masks.columns.items()})
    details = DataFrame({"name": list(masks.inside_text), "real": list(masks.inside_text.values())})
    sheets = [ParsedTable("columns", columns, [], {}), ParsedTable("details", details, [], {})]
    return FileContents(sheets, prose=json.dumps(masks.by_column))


def _from_contents(contents: FileContents) -> Masks:
    columns, details = (sheet.frame for sheet in contents.sheets)
    return Masks(
        {int(str(place)): to_arrow_strings(column) for place, column in columns.items()},
        dict(zip(details["name"].tolist(), details["real"].tolist(), strict=True)),
        json.loads(contents.prose),
    )
