"""Finds the private columns and values of tables that are not loaded. Only some can be read beforehand."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from typing import Any

from sqlglot import exp

from threadframe._notices import queries
from threadframe._notices.notice import Notice
from threadframe._privacy.frame_text import distinct_values, may_hold_text
from threadframe._privacy.private_fields import (
    MIN_SHARED_KEYS,
    QualifiedColumn,
    is_same_key,
    resolve_private_columns,
)
from threadframe._privacy.pseudonym_format import canonical_text
from threadframe._privacy.redaction import MAYBE_SENSITIVE_PATTERN
from threadframe._privacy.value_matcher import PrivateValueMatcher, is_too_common
from threadframe._sources import routing
from threadframe._sources.masking.view_lineage import ViewColumnSource, view_lineage
from threadframe._sources.profile.value_search import cast_to_text, in_list_condition
from threadframe._sources.tables import SAMPLE_ROWS, Table
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.engine import QueryError

MAX_ROWS_READ = 200_000
MAX_DISTINCT_TEXTS = 200_000
_READING_SECONDS = 20
_SECONDS_PER_QUESTION = 2
_MAX_MATCHES = 200


class PrivateColumnResolver:
    """Works out which columns are private, and reads their values.

    They are those that the user named, the keys tied to them, and the columns that repeat or derive from
    them.
    """

    def __init__(self, duck: DuckDBPool, tables: Mapping[str, Table], entries: Collection[str]) -> None:
        self._duck = duck
        self._tables = tables
        self._unread: list[QualifiedColumn] = []
        named = resolve_private_columns({name: table.frame for name, table in tables.items()}, entries)
        self.labels = self._with_linked_keys(named | set(self._find_case_twins(named)))
        by_column = {column: self._read_values(column) for column in sorted(self.labels)}
        self.values = [value for values in by_column.values() for value in values]
        for column, values in by_column.items():
            self.labels |= set(self._find_copies(column, set(map(canonical_text, values))))
        self._unclear_views: set[str] = set()
        self._mentions: dict[QualifiedColumn, bool] = {}
        self._add_derived_columns()

    @property
    def is_read_whole(self) -> bool:
        """Whether every value of every private column was read."""
        return not self._unread

    @property
    def notices(self) -> list[Notice]:
        """The warnings about views that could not be traced, and about columns that were not read whole."""
        unclear = [queries.UNCLEAR_VIEW(table=name) for name in sorted(self._unclear_views)]
        unread = [queries.PRIVATE_VALUES_UNREAD(table=table, column=label) for table, label in self._unread]
        return unclear + unread

    def find_late_values(self, phrases: Collection[str]) -> Iterator[Any]:
        """Yields the private values in the rows that hold one of a question's phrases in a private column.

        It finds those that were added too late, or lie too far down, to have been read beforehand.
        """
        if not phrases:
            return
        deadline = time.monotonic() + _SECONDS_PER_QUESTION
        spellings = sorted({form for text in phrases for form in (text, text.lower(), text.title())})
        for name in sorted({name for name, _ in self.labels}):
            table = self._tables[name]
            columns = [
                column
                for column in routing.engine_columns(table)
                if (name, column.name) in self.labels
                and (table.server or (name, column.name) in self._unread)
            ]
            seconds = deadline - time.monotonic()
            if not columns or seconds <= 0:
                continue
            tests = [in_list_condition(column.name, spellings, cast=not column.is_text) for column in columns]
            query = routing.select_from(table, [column.name for column in columns]).where(
                reduce(exp.or_, tests)
            )
            with suppress(QueryError):
                found = routing.fetch(self._duck, table, query.distinct(), _MAX_MATCHES, seconds)
                for _, values in found.items():
                    yield from distinct_values(values)

    def _find_case_twins(self, columns: set[QualifiedColumn]) -> Iterator[QualifiedColumn]:
        """Yields the columns whose names differ from these only in case, which DuckDB gives a number."""
        for name, label in columns:
            table = self._tables[name]
            for other in routing.engine_columns(table):
                if other.name != f"{label}_1" and other.name.lower() == f"{label.lower()}_1":
                    yield name, other.name

    def _add_derived_columns(self) -> None:
        """Makes private each view's column that is made from a private one, since it may be a piece of it."""
        views = [table for table in self._tables.values() if table.is_view]
        made_from = {
            (view.name, label): sources
            for view in views
            for label, sources in view_lineage(view, self._tables).items()
        }
        # A view may be made from another.
        while True:
            candidates = [column for column in made_from if column not in self.labels]
            derived = {column for column in candidates if self._is_derived(column, made_from[column])}
            if not derived:
                return
            self.labels |= derived

    def _is_derived(self, column: QualifiedColumn, sources: Sequence[ViewColumnSource] | None) -> bool:
        """Tells whether a view's column may come from a private one. It notes an untraceable view."""
        if sources is None:
            # A number can be made from a name too, but says little of it.
            is_at_risk = self._is_text(column) or not all(map(self._is_text, self.labels))
            if is_at_risk:
                self._unclear_views.add(column[0])
            return is_at_risk
        if any(map(self._is_private_source, sources)):
            return True
        cut = [(source.table, source.column) for source in sources if source.table and source.is_cut]
        return self._is_text(column) and any(map(self._may_mention_private_value, filter(self._is_text, cut)))

    def _is_private_source(self, source: ViewColumnSource) -> bool:
        if source.table:
            return (source.table, source.column) in self.labels
        # The account cannot read its table, so only its name can tell.
        return any(label.casefold() == source.column.casefold() for _, label in self.labels)

    def _is_text(self, column: QualifiedColumn) -> bool:
        name, label = column
        table = self._tables[name]
        if not table.external:
            return label in table.frame and may_hold_text(table.frame[label])
        return any(other.may_be_text for other in routing.engine_columns(table) if other.name == label)

    def _may_mention_private_value(self, column: QualifiedColumn) -> bool:
        if column not in self._mentions:
            name, label = column
            texts = fetch_distinct_texts(
                self._duck, self._tables[name], label, _READING_SECONDS, contacts_only=False
            )
            self._mentions[column] = texts is None or any(
                map(self._matcher.spans, map(canonical_text, texts))
            )
        return self._mentions[column]

    @cached_property
    def _matcher(self) -> PrivateValueMatcher:
        return PrivateValueMatcher(dict.fromkeys(map(canonical_text, self.values), "private"))

    def _with_linked_keys(self, columns: set[QualifiedColumn]) -> set[QualifiedColumn]:
        """Adds the columns that foreign keys tie to these, in either direction and at any distance."""
        tables = self._tables.values()
        names = {
            (table.server, table.external.relation.path): table.name for table in tables if table.external
        }
        links = []
        for table in tables:
            for column in routing.engine_columns(table):
                if other := names.get((table.server, column.refers_to[:-1])):
                    links.append({(table.name, column.name), (other, column.refers_to[-1])})
        while linked := {column for link in links if link & columns for column in link} - columns:
            columns = columns | linked
        return columns

    def _read_values(self, column: QualifiedColumn) -> list[Any]:
        """Reads a column's distinct values, and notes it as unread if some may be missing."""
        name, label = column
        table = self._tables[name]
        if label not in table.frame:
            return []
        if not table.external or table.external.is_fully_sampled:
            return distinct_values(table.frame[label])
        query = routing.select_from(table, [label])
        try:
            found = routing.fetch(self._duck, table, query, MAX_ROWS_READ + 1, _READING_SECONDS)
        except QueryError:
            self._unread.append(column)
            return distinct_values(table.frame[label])
        if len(found) > MAX_ROWS_READ:
            self._unread.append(column)
        return distinct_values(found.iloc[:, 0])

    def _find_copies(self, private: QualifiedColumn, private_texts: set[str]) -> Iterator[QualifiedColumn]:
        """Yields the columns of other tables that repeat a private one, such as an undeclared key."""
        private_table, private_label = private
        for name, table in self._tables.items():
            if name == private_table or not (table.external or self._tables[private_table].external):
                continue
            for label, column in table.frame.head(SAMPLE_ROWS).items():
                is_named_alike = is_same_key(label, private_label)
                if not is_named_alike and column.dtype.kind not in "OU":
                    continue
                texts = list(map(canonical_text, distinct_values(column)))
                shared = [
                    text
                    for text in texts
                    if text in private_texts and (is_named_alike or not is_too_common(text))
                ]
                if shared and len(shared) >= MIN_SHARED_KEYS * len(texts):
                    yield name, str(label)


def fetch_distinct_texts(
    duck: DuckDBPool, table: Table, label: str, seconds: float, *, contacts_only: bool
) -> list[str] | None:
    """Returns a column's distinct texts, or None if they are too many or take too long to read.

    With `contacts_only`, the engine leaves out those that cannot hold a contact detail, which is most.
    """
    text = cast_to_text(label)
    query = routing.select_from(table).select(text.as_("c")).distinct()
    if contacts_only:
        query = query.where(
            exp.RegexpLike(this=text.copy(), expression=exp.Literal.string(MAYBE_SENSITIVE_PATTERN))
        )
    try:
        found = routing.fetch(duck, table, query, MAX_DISTINCT_TEXTS + 1, seconds)
    except QueryError:
        return None
    return None if len(found) > MAX_DISTINCT_TEXTS else [str(value) for value in found.iloc[:, 0].dropna()]
