"""The catalog with no private value in it: not in its rows, its names, or what is said of them."""

from __future__ import annotations

import re
from dataclasses import replace

from threadframe._data.catalog import Catalog
from threadframe._data.tables import Document, Table
from threadframe._privacy.guard import Guard
from threadframe._privacy.pseudonyms import Pseudonyms
from threadframe._readers.names import clipped, table_name
from threadframe._records import Notice, Source

# A quotation that was cut short may end in half of a contact detail, which no guard would know.
_CUT_DETAIL = re.compile(r"(?:[A-Za-z0-9._%+@-]+|\d[\d ().-]+)…")


def hidden(catalog: Catalog, pseudonyms: Pseudonyms, guard: Guard) -> tuple[dict[str, Table], list[Document]]:
    names: dict[str, str] = {}
    for table in catalog.tables.values():
        name = _name(table, guard)
        names[table.name] = (
            name if name == table.name else table_name(name, {*catalog.tables, *names.values()})
        )
        guard.stand_in(names[table.name], table.name)

    def source(real: Source) -> Source:
        name = real.name if real.name == real.table else guard.protect(real.name)
        return Source(guard.stand_in(name, real.name), real.version, real.table and names[real.table])

    tables = {}
    for table in catalog.tables.values():
        masked = pseudonyms.masked.get(table.name, ())
        private = [label for label in table.frame.columns if label in pseudonyms.columns]
        notices = tuple(_unquoted(notice, private) for notice in table.notices)
        if guard.privacy.redact:
            notices = tuple(replace(n, message=_CUT_DETAIL.sub("…", n.message)) for n in notices)
        tables[names[table.name]] = replace(
            guard.protected(replace(table, notices=notices, masked=masked)),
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
    lost = set(table_name(table.named_after).lower().split("_")) - set(table_name(label).lower().split("_"))
    return label if lost & set(table.name.lower().split("_")) else table.name


def _unquoted(notice: Notice, private: list[str]) -> Notice:
    """A doubt about a column may quote a value in another spelling than the one that the guard knows."""
    about = [label for label in private if f"olumn {clipped(label)}" in notice.message]
    if not about or notice.kind == "read":
        return notice
    message = (
        f"Column {clipped(about[0])} is private, and may have been misread. `threadframe tables` says how."
    )
    return replace(notice, message=message)
