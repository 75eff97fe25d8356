"""The private values of tables that are not loaded, of which only some can be known beforehand."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, reduce
from typing import Any

from sqlglot import exp

from threadframe._data import reaching
from threadframe._data.lookups import is_one_of
from threadframe._data.tables import SAMPLE_ROWS, Table
from threadframe._data.text_probe import texts_of
from threadframe._data.views import Origin, origins
from threadframe._engines.duck.host import DuckDB
from threadframe._engines.engine import QueryError
from threadframe._privacy.matching import Matcher, is_tiny
from threadframe._privacy.naming import spelling
from threadframe._privacy.pseudonyms import MIN_SHARED_KEYS, Label, is_same_key, named_private
from threadframe._privacy.rewriting import distinct, may_hold_text
from threadframe._records import Notice

MOST_ROWS_READ = 200_000
_READING_SECONDS = 20
_SECONDS_A_QUESTION = 2
_MOST_FOUND = 200


class PrivateColumns:
    """Those that were named, the keys tied to them, and the columns that repeat or derive from them."""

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
        self._unclear_views: set[str] = set()
        self._mentions: dict[Label, bool] = {}
        self._add_derived_columns()

    @property
    def is_read_whole(self) -> bool:
        return not self._unread

    @property
    def notices(self) -> list[Notice]:
        unclear = [
            Notice(
                "privacy",
                f"It is not clear what the view {name} is made from, so columns of it are kept private. "
                "If this account cannot read the view's definition, grant that (SHOW VIEW in MySQL).",
            )
            for name in sorted(self._unclear_views)
        ]
        return unclear + [
            Notice(
                "privacy",
                f"Not all values of the private column {table}.{label} could be read beforehand. The "
                "column itself stays private, but one of the other values may be missed in a document, or in "
                "the text of a long result.",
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

    def _add_derived_columns(self) -> None:
        """A view's column that is made from a private one is private, since it may be a piece of it."""
        views = [table for table in self._tables.values() if table.is_view]
        made_from = {
            (view.name, label): found
            for view in views
            for label, found in origins(view, self._tables).items()
        }
        # A view may be made from another.
        while more := {
            label
            for label, found in made_from.items()
            if label not in self.labels and self._is_derived(label, found)
        }:
            self.labels |= more

    def _is_derived(self, label: Label, found: list[Origin] | None) -> bool:
        if found is None:
            # A number can be made from a name too, but says little of it.
            if is_at_risk := self._is_text(label) or not all(map(self._is_text, self.labels)):
                self._unclear_views.add(label[0])
            return is_at_risk
        names = {column.casefold() for _, column in self.labels}
        if any((t, column) in self.labels if t else column.casefold() in names for t, column, _ in found):
            return True
        cut = ((table, column) for table, column, is_cut in found if table and is_cut)
        return self._is_text(label) and any(map(self._may_mention_a_value, filter(self._is_text, cut)))

    def _is_text(self, label: Label) -> bool:
        table = self._tables[label[0]]
        if not table.place:
            return label[1] in table.frame and may_hold_text(table.frame[label[1]])
        return any(column.may_be_text for column in table.place.relation.columns if column.name == label[1])

    def _may_mention_a_value(self, label: Label) -> bool:
        if label not in self._mentions:
            texts = texts_of(
                self._duck, self._tables[label[0]], label[1], _READING_SECONDS, contacts_only=False
            )
            self._mentions[label] = texts is None or any(self._matcher.spans(spelling(t)) for t in texts)
        return self._mentions[label]

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(dict.fromkeys(map(spelling, self.values), "private"))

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
