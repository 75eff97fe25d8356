"""What MySQL's information_schema says of its tables. It is slow to join, so each part is read by itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from threadframe._sql.engine import Relation, RelationColumn

_NOT_SYSTEM = "NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"


def read_relations(ask: Callable[[str], Iterable[list[str]]], *, everywhere: bool) -> tuple[Relation, ...]:
    def by_relation(view: str, fields: str, rest: str = "") -> dict[tuple[str, str], list[list[str]]]:
        grouped = defaultdict(list)
        for schema, name, *values in ask(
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
    indexes = by_relation("statistics", "index_name, non_unique, column_name", "ORDER BY seq_in_index")
    keys = by_relation(
        "key_column_usage",
        "column_name, referenced_table_schema, referenced_table_name, referenced_column_name",
        "AND referenced_table_name IS NOT NULL ORDER BY constraint_name",
    )
    views = by_relation("views", "view_definition")
    readable = {(*path, field[0]) for path, found in fields.items() for field in found}
    described = []
    for path in sorted(tables.keys() & fields.keys()):
        members = defaultdict(list)
        for index, repeats, name in indexes[path]:
            members[index, repeats == "0"].append(name)
        targets = {name: tuple(target) for name, *target in keys[path] if tuple(target) in readable}
        columns = tuple(
            RelationColumn(
                name,
                kind,
                comment,
                # An account with rights to some columns only is shown no indexes.
                primary=name in members.get(("PRIMARY", True), ()) if members else key == "PRI",
                unique=key == "UNI" or any(only and names == [name] for (_, only), names in members.items()),
                required=nullable == "NO",
                indexed=any(names[0] == name for names in members.values()) if members else bool(key),
                refers_to=targets.get(name, ()),
            )
            for name, kind, comment, key, nullable in fields[path]
        )
        kind, comment, rows = tables[path][0]
        is_view = kind == "VIEW"
        # A view's comment is always the word VIEW.
        comment = "" if is_view else comment
        definition = "".join(text or "" for (text,) in views[path])
        described.append(Relation(path, columns, comment, is_view, int(rows) if rows else None, definition))
    return tuple(described)
