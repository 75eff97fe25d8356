"""Finds the things that tables are about, such as products, and the columns that tell them apart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from threadframe._language.column_labels import is_code_label
from threadframe._language.value_index import ValueIndex
from threadframe._language.words import is_korean
from threadframe._sources.profile.join_keys import JoinCandidate
from threadframe._sources.tables import Table

ColumnRef = tuple[str, str]
"""A table and a column."""


class EntityResolver:
    """Finds the columns and values that name the same thing.

    For example, `orders.product_id`, `products.product_id` and `products.name` all name one product.
    """

    def __init__(
        self, tables: Mapping[str, Table], joins: Sequence[JoinCandidate], index: ValueIndex
    ) -> None:
        self._tables = tables
        self._index = index
        self._joined: dict[ColumnRef, list[ColumnRef]] = {}
        for join in joins:
            left = (join.left.table, join.left.label)
            right = (join.right.table, join.right.label)
            self._joined.setdefault(left, []).append(right)
            self._joined.setdefault(right, []).append(left)

    def is_unique(self, table: str, column: str) -> bool:
        """Whether a text or an id in this column picks one row of its table."""
        external = self._tables[table].external if table in self._tables else None
        if external:
            return any(key.name == column for key in external.relation.columns if key.primary or key.unique)
        return self._index.is_unique(table, column)

    def identifiers(self, table: str) -> list[str]:
        """Returns the columns that pick one row of a table, in the table's order."""
        columns = self._tables[table].schema if table in self._tables else ()
        return [column for column in columns if self.is_unique(table, column)]

    def identifying_columns(self, table: str, column: str) -> list[ColumnRef]:
        """Returns the unique columns that name the same things as this one. A category has none."""
        equal_columns = self._equal_columns((table, column))
        tables = dict.fromkeys(name for name, label in equal_columns if self.is_unique(name, label))
        return [(name, label) for name in tables for label in self.identifiers(name)]

    def name_column(self, table: str, *, korean: bool = False) -> str | None:
        """Returns the column that people call rows by: a unique text in their script, or else the id."""

        def preference(column: str) -> tuple[bool, bool]:
            frame = self._tables[table].frame
            first = frame[column].head(1).tolist() if column in frame else []
            return is_code_label(column), is_korean(str(first)) != korean

        return min(self.identifiers(table), key=preference, default=None)

    def other_names(self, table: str, column: str, value: str) -> dict[ColumnRef, str]:
        """Returns what each unique column holds for the one thing that this value names."""
        names: dict[ColumnRef, str] = {}
        for name, label in self._equal_columns((table, column)):
            frame = self._tables[name].frame if name in self._tables else None
            if frame is None or label not in frame or not self.is_unique(name, label):
                continue
            first_match = frame.loc[frame[label].isin([self._index.cast_value(label, value)])].head(1)
            for identifier in self.identifiers(name):
                for cell in first_match.get(identifier, ()):
                    names[name, identifier] = str(cell)
        return names

    def title(self, table: str, column: str, value: str, *, korean: bool) -> tuple[str, str]:
        """Returns the name and the id of the thing that a value names, or "" for one that the tables lack."""
        names = self.other_names(table, column, value)
        ids = [text for (_, label), text in names.items() if is_code_label(label)]
        if not is_code_label(column):
            return value, ids[0] if ids else ""
        for owner, _ in names:
            name = names.get((owner, self.name_column(owner, korean=korean) or ""))
            if name is not None and name not in ids:
                return name, value
        return "", value

    def join_key(self, table: str, column: str, value: str) -> tuple[str, str] | None:
        """Returns the column and value by which other tables know the thing that this value names."""
        for (owner, label), text in self.other_names(table, column, value).items():
            if (owner, label) in self._joined:
                return label, text
        return None

    def _equal_columns(self, start: ColumnRef) -> list[ColumnRef]:
        """Returns a column, and all those that joins make equal to it."""
        found = [start]
        for column in found:
            found += [other for other in self._joined.get(column, ()) if other not in found]
        return found
