"""The private values of tables that are not loaded, of which only some can be known beforehand."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, reduce
from typing import Any

from sqlglot import exp

from threadframe._notices.notice import Notice
from threadframe._privacy.frame_text import distinct_values, may_hold_text
from threadframe._privacy.pseudonym_format import canonical_text
from threadframe._privacy.pseudonyms import (
    MIN_SHARED_KEYS,
    QualifiedColumn,
    is_same_key,
    resolve_private_columns,
)
from threadframe._privacy.redaction import MAYBE_SENSITIVE_PATTERN
from threadframe._privacy.value_matcher import PrivateValueMatcher, is_too_common
from threadframe._sources import routing
from threadframe._sources.masking.view_lineage import ViewColumnSource, view_lineage
from threadframe._sources.profile.value_search import cast_to_text, in_list_condition
from threadframe._sources.tables import SAMPLE_ROWS, Table
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.engine import QueryError

MOST_ROWS_READ = 200_000
_READING_SECONDS = 20
_SECONDS_A_QUESTION = 2
_MOST_FOUND = 200


class PrivateColumnResolver:
    """Those that were named, the keys tied to them, and the columns that repeat or derive from them."""

    def __init__(self, duck: DuckDBPool, tables: Mapping[str, Table], entries: Collection[str]) -> None:
        self._duck, self._tables = duck, tables
        self._unread: list[QualifiedColumn] = []
        named = resolve_private_columns({name: table.frame for name, table in tables.items()}, entries)
        # DuckDB numbers the second of two columns whose names differ only in case.
        named |= {
            (name, other)
            for name, label in named
            for other in tables[name].schema
            if tables[name].external and other != f"{label}_1" and other.lower() == f"{label.lower()}_1"
        }
        self.labels = self._with_keys(named)
        held = {label: self._values(label) for label in sorted(self.labels)}
        self.values = [value for values in held.values() for value in values]
        for label, values in held.items():
            self.labels |= set(self._copies(label, set(map(canonical_text, values))))
        self._unclear_views: set[str] = set()
        self._mentions: dict[QualifiedColumn, bool] = {}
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
            place = self._tables[table].external
            columns = [
                column
                for column in (place.relation.columns if place else ())
                if (table, column.name) in self.labels
                and (self._tables[table].server or (table, column.name) in self._unread)
            ]
            if columns and (left := deadline - time.monotonic()) > 0:
                tests = [
                    in_list_condition(column.name, spellings, cast=not column.is_text) for column in columns
                ]
                query = self._selecting(table, [c.name for c in columns]).where(reduce(exp.or_, tests))
                with suppress(QueryError):
                    found = routing.fetch(
                        self._duck, self._tables[table], query.distinct(), _MOST_FOUND, left
                    )
                    yield from (value for _, column in found.items() for value in distinct_values(column))

    def _add_derived_columns(self) -> None:
        """A view's column that is made from a private one is private, since it may be a piece of it."""
        views = [table for table in self._tables.values() if table.is_view]
        made_from = {
            (view.name, label): found
            for view in views
            for label, found in view_lineage(view, self._tables).items()
        }
        # A view may be made from another.
        while more := {
            label
            for label, found in made_from.items()
            if label not in self.labels and self._is_derived(label, found)
        }:
            self.labels |= more

    def _is_derived(self, label: QualifiedColumn, found: list[ViewColumnSource] | None) -> bool:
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

    def _is_text(self, label: QualifiedColumn) -> bool:
        table = self._tables[label[0]]
        if not table.external:
            return label[1] in table.frame and may_hold_text(table.frame[label[1]])
        return any(
            column.may_be_text for column in table.external.relation.columns if column.name == label[1]
        )

    def _may_mention_a_value(self, label: QualifiedColumn) -> bool:
        if label not in self._mentions:
            texts = fetch_distinct_texts(
                self._duck, self._tables[label[0]], label[1], _READING_SECONDS, contacts_only=False
            )
            self._mentions[label] = texts is None or any(
                self._matcher.spans(canonical_text(t)) for t in texts
            )
        return self._mentions[label]

    @cached_property
    def _matcher(self) -> PrivateValueMatcher:
        return PrivateValueMatcher(dict.fromkeys(map(canonical_text, self.values), "private"))

    def _with_keys(self, labels: set[QualifiedColumn]) -> set[QualifiedColumn]:
        names = {(t.server, t.external.relation.path): t.name for t in self._tables.values() if t.external}
        links = [
            {(table.name, column.name), (other, column.refers_to[-1])}
            for table in self._tables.values()
            for column in (table.external.relation.columns if table.external else ())
            if (other := names.get((table.server, column.refers_to[:-1])))
        ]
        while more := {label for link in links if link & labels for label in link} - labels:
            labels = labels | more
        return labels

    def _values(self, label: QualifiedColumn) -> list[Any]:
        table = self._tables[label[0]]
        if label[1] not in table.frame:
            return []
        if not table.external or table.external.is_fully_sampled:
            return distinct_values(table.frame[label[1]])
        with suppress(QueryError):
            query = self._selecting(table.name, [label[1]])
            found = routing.fetch(self._duck, table, query, MOST_ROWS_READ + 1, _READING_SECONDS)
            self._unread += [label] * (len(found) > MOST_ROWS_READ)
            return distinct_values(found.iloc[:, 0])
        self._unread.append(label)
        return distinct_values(table.frame[label[1]])

    def _copies(self, private: QualifiedColumn, known: set[str]) -> Iterator[QualifiedColumn]:
        """Such as a view's column under another name, or a key that nobody declared."""
        for name, table in self._tables.items():
            if name == private[0] or not (table.external or self._tables[private[0]].external):
                continue
            for label, column in table.frame.head(SAMPLE_ROWS).items():
                alike = is_same_key(label, private[1])
                texts = (
                    list(map(canonical_text, distinct_values(column)))
                    if alike or column.dtype.kind in "OU"
                    else []
                )
                shared = sum(text in known and (alike or not is_too_common(text)) for text in texts)
                if shared and shared >= MIN_SHARED_KEYS * len(texts):
                    yield name, str(label)

    def _selecting(self, table: str, labels: list[str]) -> exp.Select:
        return routing.build_select(labels, routing.path_of(self._tables[table]))


MAX_DISTINCT_TEXTS = 200_000


def fetch_distinct_texts(
    duck: DuckDBPool, table: Table, label: str, seconds: float, *, contacts_only: bool
) -> list[str] | None:
    """The column's distinct texts, or None if they are too many or take too long to read.

    With `contacts_only`, the engine leaves out those that cannot hold a contact detail, which is most.
    """
    text = cast_to_text(label)
    query = routing.build_select([], routing.path_of(table)).select(text.as_("c")).distinct()
    if contacts_only:
        query = query.where(
            exp.RegexpLike(this=text.copy(), expression=exp.Literal.string(MAYBE_SENSITIVE_PATTERN))
        )
    try:
        found = routing.fetch(duck, table, query, MAX_DISTINCT_TEXTS + 1, seconds)
    except QueryError:
        return None
    return None if len(found) > MAX_DISTINCT_TEXTS else [str(each) for each in found.iloc[:, 0].dropna()]
