"""Finds the rows that a query's joins repeated, in what it adds up and in what it returns.

Declared keys settle most joins. For the rest the engine is asked, for a bounded time.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
from pandas import DataFrame
from sqlglot import exp

from threadframe._language.column_labels import is_code_label
from threadframe._notices import cells, queries
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import (
    FetchedResult,
    RepeatedColumns,
    inflated_sum_notice,
    join_inflation,
)
from threadframe._sources import routing
from threadframe._sources.tables import Table
from threadframe._sql.analysis.join_probes import (
    JoinLookup,
    build_row_count_probe,
    find_column_equalities,
    find_join_lookups,
)
from threadframe._sql.analysis.sum_terms import (
    SumTerm,
    additive_terms,
    column_sum_terms,
    find_sum_terms,
    inline_ctes,
    is_grouped,
    summed_source_column,
)
from threadframe._sql.check.query_check import CheckedQuery
from threadframe._sql.engine import QueryError, RelationColumn
from threadframe._turns import JoinInflation

ProbeRunner = Callable[[str, float], pa.Table]
"""Runs a query where the checked one ran, for at most so many seconds."""
SMALL_ROWS = 1_000_000
"""Up to this many rows, it is quicker to ask whether a key is unique than how a whole join came out."""
_JOIN_NODES = (exp.Join, exp.Lateral)


@dataclass(frozen=True)
class _Fanout:
    """The number of rows that went into a sum, and the number of distinct source rows among them."""

    joined: int
    distinct: int

    @property
    def cause(self) -> Notice:
        return cells.QUERY_REPEATED_ROWS(matched=self.distinct, after=self.joined)


def check_join_fanout(
    frame: DataFrame, query: CheckedQuery, tables: Mapping[str, Table], run: ProbeRunner, seconds: float
) -> tuple[FetchedResult, list[Notice]]:
    """Finds the sums in a result that joins made too large, and the columns that must not be summed.

    Returns the result with both marked, and a notice if a sum could not be checked in `seconds`.
    """
    if not query.tree.find(*_JOIN_NODES):
        return FetchedResult(frame), []
    try:
        tree = inline_ctes(query)
    except QueryError:
        return FetchedResult(frame), [queries.JOINS_UNCHECKED()] if query.tree.find(exp.Sum) else []
    prober = _Prober(query, tables, run, time.monotonic() + seconds)
    inflated, notices = [], []
    for total in find_sum_terms(tree):
        try:
            if fanout := prober.measure_fanout(total):
                inflated.append(prober.describe_inflation(total, fanout))
        except QueryError:
            notices = [queries.JOINS_UNCHECKED()]
    columns = list(_repeated_columns(frame, tree, prober))
    result = FetchedResult(frame, tuple(dict.fromkeys(inflated)), tuple(columns))
    return result, [] if inflated else notices


def _repeated_columns(frame: DataFrame, tree: exp.Query, prober: _Prober) -> Iterator[RepeatedColumns]:
    """Yields the numeric columns whose values a join repeated. The worker watches for a sum of them."""
    for position, (label, column) in enumerate(frame.items()):
        if column.dtype.kind not in "iufm" or is_code_label(str(label)) or len(frame) < 2:
            continue
        for total in column_sum_terms(tree, position):
            origins = _row_origins(frame, tree, total, position)
            if origins.max() + 1 == len(frame):
                continue
            try:
                fanout = prober.measure_fanout(total)
            except QueryError:
                continue
            if fanout:
                yield RepeatedColumns([label], origins, fanout.cause)
                break


def _row_origins(frame: DataFrame, tree: exp.Query, total: SumTerm, position: int) -> np.ndarray:
    """Numbers the result's rows, with one number for all that may come from the same source row."""
    select = tree.unnest()
    if not isinstance(select, exp.Select) or total.select is not select or is_grouped(select):
        return np.zeros(len(frame), np.int32)

    def is_from_summed_rows(value: exp.Expr) -> bool:
        terms = additive_terms(total.select, value)
        return bool(terms) and all(term <= total.term for term in terms)

    equalities = list(find_column_equalities(select))
    key_positions = {position}
    for index, output in enumerate(select.selects[: frame.shape[1]]):
        value = output.unalias()
        equal_values = [other for column, other in equalities if column == value]
        if any(map(is_from_summed_rows, [value, *equal_values])):
            key_positions.add(index)
    keys = [frame.iloc[:, index] for index in key_positions]
    # A list or a struct cannot be a group's key.
    keys = [key.astype("str") if key.dtype == object else key for key in keys]
    return frame.groupby(keys, dropna=False, sort=False).ngroup().to_numpy(np.int32)


class _Prober:
    """Asks the engine about one query's joins, until its time is up."""

    def __init__(
        self, query: CheckedQuery, tables: Mapping[str, Table], run: ProbeRunner, deadline: float
    ) -> None:
        self._query = query
        self._tables = tables
        self._run = run
        self._deadline = deadline
        self._cached_first_row = cache(self._first_row)

    def measure_fanout(self, total: SumTerm) -> _Fanout | None:
        """Counts a total's repeated rows. Returns None if there are none, and raises QueryError if unsure."""
        lookups = find_join_lookups(total.select, total.term, total.groups)
        unproven = [lookup for lookup in lookups if not self._is_known_unique(lookup)]
        if all(map(self._is_unique_in_small_table, unproven)):
            return None
        probe = build_row_count_probe(total, self._primary_key, self._query.dialect)
        joined, distinct = self._cached_first_row(self._write(probe))
        return _Fanout(int(joined), int(distinct)) if distinct and joined != distinct else None

    def describe_inflation(self, total: SumTerm, fanout: _Fanout) -> JoinInflation:
        """Writes the warning for a total whose rows were repeated."""
        source, column = summed_source_column(total)
        table = self._table(source)
        return join_inflation(inflated_sum_notice(fanout.cause, column, table.name if table else ""))

    def _is_known_unique(self, lookup: JoinLookup) -> bool:
        matched = {name.casefold() for name in lookup.columns}
        keys = [[column.name] for column in self._columns(lookup.source) if column.unique]
        if primary_key := self._primary_key(lookup.source):
            keys.append(primary_key)
        return lookup.is_unique_by_grouping or any({*map(str.casefold, key)} <= matched for key in keys)

    def _is_unique_in_small_table(self, lookup: JoinLookup) -> bool:
        table = self._table(lookup.source)
        if not (table and lookup.columns) or (table.rows or 0) > SMALL_ROWS:
            return False
        if not table.external:
            keys = [label for label in table.schema if label.casefold() in map(str.casefold, lookup.columns)]
            return not table.frame[keys].dropna().duplicated().any()
        return not self._cached_first_row(self._write(lookup.build_duplicate_probe()))

    def _primary_key(self, source: exp.Expr) -> list[str]:
        return [column.name for column in self._columns(source) if column.primary]

    def _columns(self, source: exp.Expr) -> Sequence[RelationColumn]:
        table = self._table(source)
        return routing.engine_columns(table) if table else ()

    def _table(self, source: exp.Expr) -> Table | None:
        table = self._query.table_for(source)
        return self._tables[table.name] if table else None

    def _write(self, probe: exp.Select) -> str:
        return replace(self._query, tree=probe).text()

    def _first_row(self, text: str) -> tuple[int, ...]:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise QueryError("The time for probes is up.")
        return next((tuple(row.values()) for row in self._run(text, seconds).to_pylist()), ())
