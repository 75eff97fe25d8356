"""Looks for a question's words in the tables that are not loaded, for a bounded time."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Sequence
from functools import reduce

from sqlglot import exp

from threadframe._language.value_index import ValueLocation
from threadframe._language.words import extract_name_terms
from threadframe._sources import routing
from threadframe._sources.tables import Table
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.engine import QueryError, RelationColumn

SECONDS_A_TURN = 1.0
SMALL_ROWS = 50_000
"""A scan of so many goes unnoticed. A larger one is made only for what looks like a name."""
_MOST_TABLES = 8
_MOST_FOUND = 20
_LEAST_SECONDS = 0.02


class ExternalValueSearch:
    def __init__(
        self, duck: DuckDBPool, tables: Sequence[Table], private: Collection[tuple[str, str]]
    ) -> None:
        self._duck, self._tables, self._private = duck, tables, private
        self.begin()

    def begin(self) -> None:
        """For each turn, since a server's rows change."""
        self._seconds = SECONDS_A_TURN
        self._found: dict[str, list[ValueLocation] | None] = {}

    def equal_to(
        self, question: str, phrases: Collection[str], names: Collection[str]
    ) -> list[ValueLocation]:
        key = f"={question}"
        if phrases and key not in self._found:
            asked = set(extract_name_terms(question))
            unseen = [
                table for table in self._tables if table.external and not table.external.is_fully_sampled
            ]
            unseen.sort(
                key=lambda table: (-len(asked.intersection(extract_name_terms(table.name))), _size(table))
            )
            plans = [plan for table in unseen[:_MOST_TABLES] for plan in self._plans(table, phrases, names)]
            self._found[key] = [
                held
                for is_scan, table, labels, wanted in sorted(plans, key=lambda plan: plan[0])
                for held in self._equal(table, labels, wanted, is_scan)
            ]
        return self._found.get(key) or []

    def containing(self, key: str) -> list[ValueLocation] | None:
        """The values that hold these letters and digits in a row. None unless every column was searched."""
        if key not in self._found:
            self._found[key] = self._search(key)
        return self._found[key]

    def _plans(
        self, table: Table, phrases: Collection[str], names: Collection[str]
    ) -> Iterator[tuple[bool, Table, list[str], Collection[str]]]:
        columns = [c for c in _columns(table) if c.is_text and (table.name, c.name) not in self._private]
        cheap = [column.name for column in columns if column.indexed or _size(table) <= SMALL_ROWS]
        costly = [column.name for column in columns if column.name not in cheap]
        if cheap:
            yield False, table, cheap, phrases
        if costly and names:
            yield True, table, costly, names

    def _equal(
        self, table: Table, labels: list[str], wanted: Collection[str], is_scan: bool
    ) -> list[ValueLocation]:
        spellings = {form for text in wanted for form in (text, text.lower(), text.upper(), text.title())}
        tests = {label: in_list_condition(label, sorted(spellings)) for label in labels}
        # A scan may stop at its first row only if it need not make sure of the others.
        return self._matching(table, tests, 1 if is_scan else _MOST_FOUND) or []

    def _search(self, key: str) -> list[ValueLocation] | None:
        pattern = "[^[:alnum:]]*".join(key)
        for table in sorted(self._tables, key=_size):
            labels = [column.name for column in _columns(table) if column.may_be_text]
            dialect = routing.dialect_of(table)
            wanted = exp.Literal.string(
                pattern.replace("[:alnum:]", "a-z0-9") if dialect == "spark" else pattern
            )
            tests: dict[str, exp.Expr] = {
                label: exp.RegexpLike(this=exp.Lower(this=cast_to_text(label)), expression=wanted.copy())
                for label in labels
            }
            if tests and (found := self._matching(table, tests, 1)) != []:
                return None if any(held[:2] in self._private for held in found or ()) else found
        return []

    def _matching(self, table: Table, tests: dict[str, exp.Expr], rows: int) -> list[ValueLocation] | None:
        if self._seconds < _LEAST_SECONDS:
            return None
        shown = [exp.case().when(test.copy(), cast_to_text(label)) for label, test in tests.items()]
        query = routing.build_select([], routing.path_of(table)).where(reduce(exp.or_, tests.values()))
        query = query.select(*(each.as_(f"c{place}") for place, each in enumerate(shown)))
        start = time.monotonic()
        try:
            frame = routing.fetch(self._duck, table, query.distinct(distinct=rows > 1), rows, self._seconds)
        except QueryError:
            return None
        finally:
            self._seconds -= time.monotonic() - start
        found = zip(tests, (column.dropna().unique() for _, column in frame.items()), strict=True)
        return [(table.name, label, str(value)) for label, values in found for value in values]


def in_list_condition(label: str, texts: Sequence[str], *, cast: bool = False) -> exp.Expr:
    column = cast_to_text(label) if cast else exp.column(label, quoted=True)
    return exp.In(this=column, expressions=[exp.Literal.string(text) for text in texts])


def cast_to_text(label: str) -> exp.Expr:
    return exp.cast(exp.column(label, quoted=True), "text")


def _columns(table: Table) -> Sequence[RelationColumn]:
    return table.external.relation.columns if table.external else ()


def _size(table: Table) -> float:
    return float("inf") if table.rows is None else table.rows
