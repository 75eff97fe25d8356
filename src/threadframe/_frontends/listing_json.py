"""Tables, threads and notes as JSON, for `--json` and for the page."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

from threadframe._notices.notice import Language, Notice
from threadframe._records import Note, ThreadInfo

if TYPE_CHECKING:
    from threadframe._api.info import Catalog, Table


def catalog_json(catalog: Catalog, language: Language = "en") -> dict[str, Any]:
    """Returns the tables, the documents, and the files that could not be read."""
    return {
        "tables": [_table_json(table, language) for table in catalog.tables.values()],
        "documents": [{"source": d.source.name, "version": d.source.version} for d in catalog.documents],
        "problems": _notices_json(catalog.problems, language),
    }


def record_json(record: Note | ThreadInfo) -> dict[str, Any]:
    """Returns a record's fields, with times in ISO format."""
    fields = asdict(record).items()
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in fields}


def _table_json(table: Table, language: Language) -> dict[str, Any]:
    return {
        "name": table.name,
        "source": table.source.name,
        "version": table.source.version,
        "engine": table.engine or None,
        "rows": table.rows,
        "members": [member.table for member in table.members],
        "columns": [
            {"name": name, "type": dtype, "description": table.descriptions.get(name)}
            for name, dtype in table.schema.items()
        ],
        "notices": _notices_json(table.notices, language),
    }


def _notices_json(notices: Iterable[Notice], language: Language) -> list[dict[str, str]]:
    return [{"kind": notice.kind, "message": notice.text(language)} for notice in notices]
