"""Reads tables, columns and keys from MySQL's information_schema.

Its views are slow to join, so each one is read by itself.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from threadframe._sql.engine import Relation, RelationColumn

_NOT_SYSTEM = "NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"


class _Index(NamedTuple):
    is_unique: bool
    columns: list[str]


def read_relations(fetch: Callable[[str], Iterable[list[str]]], *, everywhere: bool) -> tuple[Relation, ...]:
    """Lists the tables and views that the account may read, in the current database or in all of them."""

    def by_relation(view: str, fields: str, rest: str = "") -> dict[tuple[str, str], list[list[str]]]:
        grouped = defaultdict(list)
        for schema, name, *values in fetch(
            f"SELECT table_schema, table_name, {fields} FROM information_schema.{view} "
            f"WHERE table_schema {_NOT_SYSTEM if everywhere else '= DATABASE()'} {rest}"
        ):
            grouped[schema, name].append(values)
        return grouped

    tables = by_relation("tables", "table_type, table_comment, table_rows", "AND table_type <> 'SEQUENCE'")
    fields = by_relation(
        "columns",
        "column_name, column_type, column_comment, column_key, is_nullable",
        "AND FIND_IN_SET('select', privileges) ORDER BY ordinal_position",
    )
    index_rows = by_relation("statistics", "index_name, non_unique, column_name", "ORDER BY seq_in_index")
    foreign_keys = by_relation(
        "key_column_usage",
        "column_name, referenced_table_schema, referenced_table_name, referenced_column_name",
        "AND referenced_table_name IS NOT NULL ORDER BY constraint_name",
    )
    views = by_relation("views", "view_definition")
    readable = {(*path, field[0]) for path, found in fields.items() for field in found}
    relations = []
    for path in sorted(tables.keys() & fields.keys()):
        indexes: dict[str, _Index] = {}
        for index_name, non_unique, name in index_rows[path]:
            indexes.setdefault(index_name, _Index(non_unique == "0", [])).columns.append(name)
        targets = {name: tuple(target) for name, *target in foreign_keys[path] if tuple(target) in readable}
        columns = tuple(_build_column(field, indexes, targets.get(field[0], ())) for field in fields[path])
        table_type, comment, rows = tables[path][0]
        is_view = table_type == "VIEW"
        # A view's comment is always the word VIEW.
        comment = "" if is_view else comment
        definition = "".join(text for (text,) in views[path])
        relations.append(Relation(path, columns, comment, is_view, int(rows) if rows else None, definition))
    return tuple(relations)


def _build_column(field: list[str], indexes: dict[str, _Index], refers_to: tuple[str, ...]) -> RelationColumn:
    name, column_type, comment, key, nullable = field
    if indexes:
        primary = "PRIMARY" in indexes and name in indexes["PRIMARY"].columns
        indexed = any(index.columns[0] == name for index in indexes.values())
    else:
        # An account with rights to some columns only is shown no indexes.
        primary = key == "PRI"
        indexed = bool(key)
    return RelationColumn(
        name,
        column_type,
        comment,
        primary=primary,
        unique=key == "UNI" or any(index.is_unique and index.columns == [name] for index in indexes.values()),
        required=nullable == "NO",
        indexed=indexed,
        refers_to=refers_to,
    )
