"""The things that tables are about, such as products, and the columns that tell them apart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from threadframe._language.column_labels import is_code_label
from threadframe._language.value_index import ValueIndex
from threadframe._language.words import is_korean
from threadframe._sources.profile.join_keys import JoinCandidate
from threadframe._sources.tables import Table

Place = tuple[str, str]
"""A table and a column."""


class EntityResolver:
    """Knows that `orders.product_id`, `products.product_id` and `products.name` all name one product."""

    def __init__(
        self, tables: Mapping[str, Table], joins: Sequence[JoinCandidate], index: ValueIndex
    ) -> None:
        self._tables, self._index = tables, index
        self._joined: dict[Place, list[Place]] = {}
        for join in joins:
            left, right = (join.left.table, join.left.label), (join.right.table, join.right.label)
            self._joined.setdefault(left, []).append(right)
            self._joined.setdefault(right, []).append(left)

    def is_unique(self, table: str, column: str) -> bool:
        """Whether a text or an id in this column picks one row of its table."""
        if place := self._tables[table].external if table in self._tables else None:
            return any(
                each.name == column and (each.primary or each.unique) for each in place.relation.columns
            )
        return self._index.is_unique(table, column)

    def identifiers(self, table: str) -> list[str]:
        """The columns that pick one row of a table, in the table's order."""
        columns = self._tables[table].schema if table in self._tables else ()
        return [column for column in columns if self.is_unique(table, column)]

    def kind(self, table: str, column: str) -> list[Place]:
        """The unique columns that name the same things as this one. Empty for a category."""
        tables = dict.fromkeys(place[0] for place in self._equals((table, column)) if self.is_unique(*place))
        return [(name, label) for name in tables for label in self.identifiers(name)]

    def name_column(self, table: str, *, korean: bool = False) -> str | None:
        """What people call a table's rows by: its first unique text, in their script, or else its id."""

        def preference(column: str) -> tuple[bool, bool]:
            frame = self._tables[table].frame
            first = frame[column].head(1).tolist() if column in frame else []
            return is_code_label(column), is_korean(str(first)) != korean

        return min(self.identifiers(table), key=preference, default=None)

    def other_names(self, table: str, column: str, value: str) -> dict[Place, str]:
        """The values in all the unique columns of the one thing that this value names."""
        found: dict[Place, str] = {}
        for name, label in self._equals((table, column)):
            frame = self._tables[name].frame if name in self._tables else None
            if frame is None or label not in frame or not self.is_unique(name, label):
                continue
            rows = frame.loc[frame[label].isin([self._index.cast_value(label, value)])].head(1)
            found |= {
                (name, each): str(cell) for each in self.identifiers(name) for cell in rows.get(each, ())
            }
        return found

    def title(self, table: str, column: str, value: str, *, korean: bool) -> tuple[str, str]:
        """A thing's name and its id. Either is blank if the tables do not give it."""
        known = self.other_names(table, column, value)
        ids = [text for place, text in known.items() if is_code_label(place[1])]
        if not is_code_label(column):
            return value, next(iter(ids), "")
        places = ((name, self.name_column(name, korean=korean) or "") for name, _ in known)
        return next(
            (known[place] for place in places if place in known and known[place] not in ids), ""
        ), value

    def join_key(self, table: str, column: str, value: str) -> tuple[str, str] | None:
        """The column and value by which other tables know the thing that this value names."""
        known = self.other_names(table, column, value)
        return next(((place[1], text) for place, text in known.items() if place in self._joined), None)

    def _equals(self, place: Place) -> list[Place]:
        """The column, and those that joins make equal to it."""
        found = [place]
        for each in found:
            found += [other for other in self._joined.get(each, ()) if other not in found]
        return found
