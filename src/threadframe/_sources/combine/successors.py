"""Finds the tables that a name from an earlier month stands for today."""

from __future__ import annotations

from collections.abc import Mapping

from threadframe._sources.combine.file_names import table_series_key
from threadframe._sources.tables import Table


def combined_table_of(name: str, tables: Mapping[str, Table]) -> Table | None:
    """Returns the combined table that has this name, or that has this table as a member."""
    for table in tables.values():
        if table.members and name in (table.name, *(member.table for member in table.members)):
            return table
    return None


def tables_of_same_kind(name: str, tables: Mapping[str, Table]) -> list[str]:
    """Returns a table with the exports that are combined with it, the combined table first.

    If no table has the name any longer, those of the same series stand in, as orders_11 does for orders_10.
    """
    if name in tables:
        found = [name]
    else:
        series = table_series_key(name)
        found = [other for other in tables if table_series_key(other) == series]
    related = []
    for other in found:
        if combined := combined_table_of(other, tables):
            related += [combined.name, *(str(member.table) for member in combined.members)]
        else:
            related.append(other)
    return list(dict.fromkeys(related))


def current_table(name: str, tables: Mapping[str, Table]) -> str | None:
    """Returns the one table that now holds what this name did, or None if that is not clear.

    For a file that later ones add to, it is their combined table. For one that later ones replace, as stock
    lists do, it is the newest.
    """
    related = tables_of_same_kind(name, tables)
    if not related:
        return None
    first = tables[related[0]]
    if len(related) > len(first.members) + 1:
        return None
    # Files that are alike but not surely one export, such as two warehouses' lists, each stay themselves.
    if name in tables and not (first.replaces_members or first.overlap_notice):
        return name
    if first.holds_snapshots and name != first.name:
        return first.members[-1].table
    return first.name
