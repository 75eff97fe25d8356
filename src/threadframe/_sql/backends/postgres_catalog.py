"""Reads tables, columns, keys and statistics from PostgreSQL's own catalog.

information_schema is not used, since it hides keys from a read-only role.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from threadframe._sql.engine import Relation, RelationColumn

Record = dict[str, Any]

_MAX_COMMON_VALUES = 30
# A threadframe store holds other users' turns. Reading a view's query would wait for a table's ALTER to end.
_RELATIONS = """
    WITH stores AS MATERIALIZED (
        SELECT relnamespace FROM pg_class WHERE relname IN ('tf_migrations', 'tf_turns')
        GROUP BY 1 HAVING count(*) = 2)
    SELECT c.oid, n.nspname AS schema, c.relname AS name, c.relkind AS kind, d.description AS comment,
        CASE WHEN c.relkind IN ('v', 'm') AND NOT EXISTS (
            SELECT FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IN (
                SELECT refobjid FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
                WHERE classid = 'pg_rewrite'::regclass AND r.ev_class = c.oid))
        THEN pg_get_viewdef(c.oid) END AS definition
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT c.relispartition
        AND n.nspname !~ '^(pg_|information_schema$)'
        AND ({everywhere} OR n.nspname = ANY(current_schemas(false)))
        AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
        AND NOT (n.oid IN (SELECT * FROM stores)
            AND c.relname ~ '^(tf_|checkpoint(s|_blobs|_writes|_migrations)$)')
        AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
    ORDER BY NOT pg_table_is_visible(c.oid), n.nspname, c.relname
"""
_COLUMNS = """
    SELECT attrelid AS oid, attnum AS number, attname AS name, format_type(atttypid, atttypmod) AS type,
        d.description AS comment, CASE WHEN attlen > 0 THEN attlen ELSE 16 END AS bytes,
        t.typcategory = 'N' AND t.typname <> 'money' AND t.typname !~ '^reg' AND t.typtype = 'b' AS is_number,
        t.typcategory = 'D' AS is_date, attnotnull AS is_required
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_description d ON d.objoid = attrelid
        AND d.classoid = 'pg_class'::regclass AND d.objsubid = attnum
    WHERE attrelid = ANY({oids}) AND attnum > 0 AND NOT attisdropped
        AND has_column_privilege(attrelid, attnum, 'SELECT')
    ORDER BY attrelid, attnum
"""
_INDEXES = """
    SELECT indrelid AS oid, (indkey::int2[])[:indnkeyatts - 1] AS columns, indisprimary AS is_primary,
        indisunique AND indpred IS NULL AS is_unique
    FROM pg_index WHERE indrelid = ANY({oids}) AND indisvalid
"""
_FOREIGN_KEYS = """
    SELECT conrelid AS oid, pair.own AS number, confrelid AS other, pair.other AS other_number
    FROM pg_constraint, unnest(conkey, confkey) pair(own, other)
    WHERE contype = 'f' AND conrelid = ANY({oids}) ORDER BY cardinality(conkey) DESC, conname
"""
# Asking for the size of a table that is being altered would wait for that to end.
_SIZES = """
    SELECT coalesce(pg_partition_root(oid)::oid, oid) AS oid, reltuples AS rows,
        relpages * current_setting('block_size')::int8 AS analyzed_bytes,
        CASE WHEN oid NOT IN (
            SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
        ) THEN pg_relation_size(oid) END AS bytes
    FROM pg_class WHERE relkind IN ('r', 'm') AND coalesce(pg_partition_root(oid)::oid, oid) = ANY({oids})
"""
# The view leaves out what the role may not read, and tables whose rows are filtered for it.
_STATISTICS = """
    SELECT c.oid, s.attname AS name,
        CASE WHEN n_distinct < 0 THEN -n_distinct * c.reltuples ELSE n_distinct END AS distinct_count,
        most_common_vals::text::text[] AS common, histogram_bounds::text::text[] AS histogram
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (
        SELECT * FROM pg_stats WHERE schemaname = n.nspname AND tablename = c.relname OFFSET 0) s
    WHERE c.oid = ANY({oids}) AND NOT c.relrowsecurity AND s.inherited = c.relhassubclass
        AND s.avg_width < 200
"""
_ROW_HEADER_BYTES = 28


def read_relations(fetch: Callable[[str], list[Record]], *, on_path_only: bool) -> tuple[Relation, ...]:
    """Lists the tables and views that the role may read, on its search path or in every schema."""
    found = {record["oid"]: record for record in fetch(_RELATIONS.format(everywhere=not on_path_only))}
    oids = "'{" + ",".join(found) + "}'::oid[]"

    def by_relation(query: str) -> dict[str, list[Record]]:
        grouped = defaultdict(list)
        for record in fetch(query.format(oids=oids)):
            grouped[record["oid"]].append(record)
        return grouped

    fields = by_relation(_COLUMNS)
    indexes = by_relation(_INDEXES)
    foreign_keys = by_relation(_FOREIGN_KEYS)
    sizes = by_relation(_SIZES)
    statistics = by_relation(_STATISTICS)
    column_paths = {
        (oid, field["number"]): (relation["schema"], relation["name"], field["name"])
        for oid, relation in found.items()
        for field in fields[oid]
    }
    relations = []
    for oid, relation in found.items():
        targets = {}
        for key in foreign_keys[oid]:
            if target := column_paths.get((key["other"], key["other_number"])):
                targets[key["number"]] = target
        by_name = {record["name"]: record for record in statistics[oid]}
        columns = tuple(
            _build_column(field, indexes[oid], targets.get(field["number"], ()), by_name.get(field["name"]))
            for field in fields[oid]
        )
        row_bytes = _ROW_HEADER_BYTES + sum(field["bytes"] for field in fields[oid])
        relations.append(
            Relation(
                (relation["schema"], relation["name"]),
                columns,
                relation["comment"] or "",
                is_view=relation["kind"] in ("v", "m"),
                rows=_estimate_rows(sizes[oid], row_bytes),
                definition=relation["definition"] or "",
            )
        )
    return tuple(relation for relation in relations if relation.columns)


def _build_column(
    field: Record, indexes: list[Record], target: tuple[str, ...], statistics: Record | None
) -> RelationColumn:
    number = field["number"]
    common: list[str] = []
    value_range: tuple[str, ...] = ()
    if statistics:
        # The histogram leaves out the commonest values, and those that occur once are only there.
        values = [*(statistics["common"] or ()), *(statistics["histogram"] or ())]
        if 0 < statistics["distinct_count"] <= _MAX_COMMON_VALUES:
            common = [value for value in values if isinstance(value, str)]
        ordered = [value for value in values if isinstance(value, str) and value != "NaN"]
        if len(ordered) > 1 and (field["is_number"] or field["is_date"]):
            key: Callable[[str], Any] = float if field["is_number"] else str
            value_range = (min(ordered, key=key), max(ordered, key=key))
    return RelationColumn(
        field["name"],
        field["type"],
        field["comment"] or "",
        primary=any(index["is_primary"] and number in index["columns"] for index in indexes),
        unique=any(index["is_unique"] and index["columns"] == [number] for index in indexes),
        required=field["is_required"],
        indexed=any(index["columns"][0] == number for index in indexes),
        refers_to=target,
        common_values=tuple(dict.fromkeys(common)),
        value_range=value_range,
    )


def _estimate_rows(parts: list[Record], row_bytes: int) -> int | None:
    """Estimates rows as the planner does: the rows per byte when last counted, times the size now."""
    total = 0.0
    for part in parts:
        size = part["analyzed_bytes"] if part["bytes"] is None else part["bytes"]
        if part["rows"] > 0 and part["analyzed_bytes"]:
            total += size * part["rows"] / part["analyzed_bytes"]
        elif part["bytes"] is None:
            return None
        else:
            total += size / row_bytes
    return round(total) if parts else None
