"""The private values of tables that are not loaded, of which only some can be known beforehand."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

from sqlglot import exp

from threadframe._data import reaching
from threadframe._data.lookups import is_one_of
from threadframe._data.tables import SAMPLE_ROWS, Table
from threadframe._engines.duck.host import DuckDB
from threadframe._engines.engine import QueryError
from threadframe._privacy.matching import is_tiny
from threadframe._privacy.pseudonyms import MIN_SHARED_KEYS, Label, is_same_key, named_private, spelling
from threadframe._privacy.rewriting import distinct
from threadframe._records import Notice

MOST_ROWS_READ = 200_000
_READING_SECONDS = 20
_SECONDS_A_QUESTION = 2
_MOST_FOUND = 200


class PrivateColumns:
    """Those that were named, the keys that are tied to them, and the columns that repeat their values."""

    def __init__(self, duck: DuckDB, tables: Mapping[str, Table], entries: Collection[str]) -> None:
        self._duck, self._tables = duck, tables
        self._unread: list[Label] = []
        named = named_private({name: table.frame for name, table in tables.items()}, entries)
        # DuckDB numbers the second of two columns whose names differ only in case.
        named |= {
            (name, other)
            for name, label in named
            for other in tables[name].schema
            if tables[name].place and other != f"{label}_1" and other.lower() == f"{label.lower()}_1"
        }
        self.labels = self._with_keys(named)
        held = {label: self._values(label) for label in sorted(self.labels)}
        self.values = [value for values in held.values() for value in values]
        for label, values in held.items():
            self.labels |= set(self._copies(label, set(map(spelling, values))))

    @property
    def notices(self) -> list[Notice]:
        return [
            Notice(
                "privacy",
                f"Not all values of the private column {table}.{label} could be read beforehand. The "
                "column itself stays private, but one of the other values may be missed in a question, a "
                "document or another column's text, and old turns may show it as its pseudonym.",
            )
            for table, label in self._unread
        ]

    def among(self, phrases: Collection[str]) -> Iterator[Any]:
        """Those that are private values, but came too late or lie too far down to have been read."""
        deadline = time.monotonic() + _SECONDS_A_QUESTION
        spellings = sorted({form for text in phrases for form in (text, text.lower(), text.title())})
        for table in sorted({name for name, _ in self.labels}) if spellings else ():
            place = self._tables[table].place
            columns = [
                column
                for column in (place.relation.columns if place else ())
                if (table, column.name) in self.labels
                and (self._tables[table].server or (table, column.name) in self._unread)
            ]
            if columns and (left := deadline - time.monotonic()) > 0:
                tests = [is_one_of(column.name, spellings, cast=not column.is_text) for column in columns]
                query = self._selecting(table, [c.name for c in columns]).where(reduce(exp.or_, tests))
                with suppress(QueryError):
                    found = reaching.fetch(
                        self._duck, self._tables[table], query.distinct(), _MOST_FOUND, left
                    )
                    yield from (value for _, column in found.items() for value in distinct(column))

    def _with_keys(self, labels: set[Label]) -> set[Label]:
        names = {(t.server, t.place.relation.path): t.name for t in self._tables.values() if t.place}
        links = [
            {(table.name, column.name), (other, column.refers_to[-1])}
            for table in self._tables.values()
            for column in (table.place.relation.columns if table.place else ())
            if (other := names.get((table.server, column.refers_to[:-1])))
        ]
        while more := {label for link in links if link & labels for label in link} - labels:
            labels = labels | more
        return labels

    def _values(self, label: Label) -> list[Any]:
        table = self._tables[label[0]]
        if label[1] not in table.frame:
            return []
        if not table.place or table.place.is_whole:
            return distinct(table.frame[label[1]])
        with suppress(QueryError):
            query = self._selecting(table.name, [label[1]])
            found = reaching.fetch(self._duck, table, query, MOST_ROWS_READ + 1, _READING_SECONDS)
            self._unread += [label] * (len(found) > MOST_ROWS_READ)
            return distinct(found.iloc[:, 0])
        self._unread.append(label)
        return distinct(table.frame[label[1]])

    def _copies(self, private: Label, known: set[str]) -> Iterator[Label]:
        """Such as a view's column under another name, or a key that nobody declared."""
        for name, table in self._tables.items():
            if name == private[0] or not (table.place or self._tables[private[0]].place):
                continue
            for label, column in table.frame.head(SAMPLE_ROWS).items():
                alike = is_same_key(label, private[1])
                texts = list(map(spelling, distinct(column))) if alike or column.dtype.kind in "OU" else []
                shared = sum(text in known and (alike or not is_tiny(text)) for text in texts)
                if shared and shared >= MIN_SHARED_KEYS * len(texts):
                    yield name, str(label)

    def _selecting(self, table: str, labels: list[str]) -> exp.Select:
        return reaching.selecting(labels, reaching.path_of(self._tables[table]))
