"""Looks for a question's words in the tables that are not loaded, for a bounded time."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from sqlglot import exp

from threadframe._language.value_index import ValueLocation
from threadframe._language.words import extract_name_terms
from threadframe._sources import routing
from threadframe._sources.tables import Table
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.engine import QueryError

SECONDS_PER_TURN = 1.0
SMALL_ROWS = 50_000
"""A scan of this many rows goes unnoticed. A larger table is scanned only for what looks like a name."""
_MAX_TABLES = 8
_MAX_MATCHES = 20
_MIN_QUERY_SECONDS = 0.02


class _Lookup(NamedTuple):
    """One query to make: whether any of these columns equals any of these texts."""

    table: Table
    columns: list[str]
    texts: Collection[str]
    is_scan: bool


class ExternalValueSearch:
    """Finds values in the tables that are not loaded, within one time budget for each turn."""

    def __init__(
        self, duck: DuckDBPool, tables: Sequence[Table], private: Collection[tuple[str, str]]
    ) -> None:
        self._duck = duck
        self._tables = tables
        self._private = private
        self.begin_turn()

    def begin_turn(self) -> None:
        """Starts a turn with a new time budget. It forgets what was found, since a server's rows change."""
        self._seconds_left = SECONDS_PER_TURN
        self._found: dict[str, list[ValueLocation] | None] = {}

    def equal_to(
        self, question: str, phrases: Collection[str], names: Collection[str]
    ) -> list[ValueLocation]:
        """Finds the values that equal one of a question's phrases. Private columns are not searched.

        `names` are the phrases that look like names, for which even a large table is scanned.
        """
        key = f"={question}"
        if phrases and key not in self._found:
            tables = self._likeliest_tables(question)
            lookups = [lookup for table in tables for lookup in self._plan_lookups(table, phrases, names)]
            lookups.sort(key=lambda lookup: lookup.is_scan)
            self._found[key] = [match for lookup in lookups for match in self._run_lookup(lookup)]
        return self._found.get(key) or []

    def containing(self, key: str) -> list[ValueLocation] | None:
        """Finds values with these letters and digits in a row. Returns None if the search cannot tell."""
        if key not in self._found:
            self._found[key] = self._search_substring(key)
        return self._found[key]

    def _likeliest_tables(self, question: str) -> list[Table]:
        """Picks tables with unseen rows: first those that the question names, and then the smallest."""
        terms = set(extract_name_terms(question))

        def rank(table: Table) -> tuple[int, float]:
            return -len(terms.intersection(extract_name_terms(table.name))), _row_count(table)

        unseen = [table for table in self._tables if table.external and not table.external.is_fully_sampled]
        return sorted(unseen, key=rank)[:_MAX_TABLES]

    def _plan_lookups(
        self, table: Table, phrases: Collection[str], names: Collection[str]
    ) -> Iterator[_Lookup]:
        cheap, costly = [], []
        for column in routing.engine_columns(table):
            if (
                not column.is_text
                or table.is_defined(column.name)
                or (table.name, column.name) in self._private
            ):
                continue
            if column.indexed or _row_count(table) <= SMALL_ROWS:
                cheap.append(column.name)
            else:
                costly.append(column.name)
        if cheap:
            yield _Lookup(table, cheap, phrases, is_scan=False)
        if costly and names:
            yield _Lookup(table, costly, names, is_scan=True)

    def _run_lookup(self, lookup: _Lookup) -> list[ValueLocation]:
        spellings = {
            form for text in lookup.texts for form in (text, text.lower(), text.upper(), text.title())
        }
        tests = {label: in_list_condition(label, sorted(spellings)) for label in lookup.columns}
        # A scan is slow, so it stops at its first match.
        return self._fetch_matches(lookup.table, tests, 1 if lookup.is_scan else _MAX_MATCHES) or []

    def _search_substring(self, key: str) -> list[ValueLocation] | None:
        for table in sorted(self._tables, key=_row_count):
            separators = f"[^{routing.sql_dialect(table).alphanumeric_class}]*"
            pattern = exp.Literal.string(separators.join(key))
            tests: dict[str, exp.Expr] = {}
            for column in routing.engine_columns(table):
                if column.may_be_text and not table.is_defined(column.name):
                    text = exp.Lower(this=cast_to_text(column.name))
                    tests[column.name] = exp.RegexpLike(this=text, expression=pattern.copy())
            matches = self._fetch_matches(table, tests, 1) if tests else []
            if matches is None or any(match[:2] in self._private for match in matches):
                return None
            if matches:
                return matches
        return None if any(table.definitions for table in self._tables) else []

    def _fetch_matches(
        self, table: Table, tests: dict[str, exp.Expr], rows: int
    ) -> list[ValueLocation] | None:
        """Fetches the values that pass their column's test. Returns None if time is up or the query fails."""
        if self._seconds_left < _MIN_QUERY_SECONDS:
            return None
        outputs = [exp.case().when(test.copy(), cast_to_text(label)) for label, test in tests.items()]
        query = routing.select_from(table).where(reduce(exp.or_, tests.values()))
        query = query.select(*(output.as_(f"c{position}") for position, output in enumerate(outputs)))
        start = time.monotonic()
        try:
            frame = routing.fetch(
                self._duck, table, query.distinct(distinct=rows > 1), rows, self._seconds_left
            )
        except QueryError:
            return None
        finally:
            self._seconds_left -= time.monotonic() - start
        found = zip(tests, (column.dropna().unique() for _, column in frame.items()), strict=True)
        return [(table.name, label, str(value)) for label, values in found for value in values]


def in_list_condition(label: str, texts: Sequence[str], *, cast: bool = False) -> exp.Expr:
    """Builds the test that a column, cast to text if `cast` is set, is one of these texts."""
    column = cast_to_text(label) if cast else exp.column(label, quoted=True)
    return exp.In(this=column, expressions=[exp.Literal.string(text) for text in texts])


def cast_to_text(label: str) -> exp.Expr:
    """Builds the cast of a column to text."""
    return exp.cast(exp.column(label, quoted=True), "text")


def _row_count(table: Table) -> float:
    return float("inf") if table.rows is None else table.rows
