"""Finds the rows that a query's joins repeated, in what it adds up and in what it returns.

Declared keys settle most joins. For the rest the engine is asked, for a bounded time.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
from pandas import DataFrame
from sqlglot import exp

from threadframe._language.column_labels import is_code_label
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import FetchedResult, RepeatedColumns, inflated_sum_warning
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

Run = Callable[[str, float], pa.Table]
"""Runs a query where the checked one ran, for at most so many seconds."""
SMALL_ROWS = 1_000_000
"""Whether a key is unique in so many rows is quicker to ask than how a whole join came out."""
_JOINING = (exp.Join, exp.Lateral)
_UNCHECKED = Notice(
    "unchecked",
    "It could not be checked whether the query's joins repeat the rows that it adds up. "
    "To be sure, add them up before the join.",
)


@dataclass(frozen=True)
class Growth:
    """How many rows went into a sum, and how many different ones."""

    joined: int
    own: int

    @property
    def cause(self) -> str:
        return f"The query's joins turned {self.own:,} matching rows into {self.joined:,}"


def check_join_fanout(
    frame: DataFrame, query: CheckedQuery, tables: Mapping[str, Table], run: Run, seconds: float
) -> tuple[FetchedResult, list[Notice]]:
    """The result of `query`, with its sums that are too large and its columns that must not be summed."""
    if not query.tree.find(*_JOINING):
        return FetchedResult(frame), []
    try:
        tree = inline_ctes(query)
    except QueryError:
        return FetchedResult(frame), [_UNCHECKED] if query.tree.find(exp.Sum) else []
    prober = _Prober(query, tables, run, time.monotonic() + seconds)
    inflated, notices = [], []
    for total in find_sum_terms(tree):
        try:
            if growth := prober.growth(total):
                inflated.append(prober.inflation(total, growth))
        except QueryError:
            notices = [_UNCHECKED]
    columns = list(_repeated_columns(frame, tree, prober))
    return FetchedResult(frame, tuple(dict.fromkeys(inflated)), tuple(columns)), [] if inflated else notices


def _repeated_columns(frame: DataFrame, tree: exp.Query, prober: _Prober) -> Iterator[RepeatedColumns]:
    """The worker watches these, since the cell may go on to add them up."""
    for position, (label, column) in enumerate(frame.items()):
        if column.dtype.kind not in "iufm" or is_code_label(str(label)) or len(frame) < 2:
            continue
        for total in column_sum_terms(tree, position):
            origins = _origins(frame, tree, total, position)
            if origins.max() + 1 == len(frame):
                continue
            try:
                growth = prober.growth(total)
            except QueryError:
                continue
            if growth:
                yield RepeatedColumns([label], origins, growth.cause)
                break


def _origins(frame: DataFrame, tree: exp.Query, total: SumTerm, position: int) -> np.ndarray:
    """A number for each row of the result, the same where the result does not show two source rows apart."""
    select = tree.unnest()
    if not isinstance(select, exp.Select) or total.select is not select or is_grouped(select):
        return np.zeros(len(frame), np.int32)
    matches, alike = list(find_column_equalities(select)), {position}
    for place, output in enumerate(select.selects[: frame.shape[1]]):
        values = [output.unalias(), *(other for column, other in matches if column == output.unalias())]
        if any(
            terms and all(term <= total.term for term in terms)
            for terms in map(partial(additive_terms, select), values)
        ):
            alike.add(place)
    keys = [frame.iloc[:, place] for place in alike]
    # A list or a struct cannot be a group's key.
    keys = [key.astype("str") if key.dtype == object else key for key in keys]
    return frame.groupby(keys, dropna=False, sort=False).ngroup().to_numpy(np.int32)


class _Prober:
    """Asks about one query's joins, until its time is up."""

    def __init__(self, query: CheckedQuery, tables: Mapping[str, Table], run: Run, deadline: float) -> None:
        self._query, self._tables, self._run, self._deadline = query, tables, run, deadline
        self._ask = cache(self._first_row)

    def growth(self, total: SumTerm) -> Growth | None:
        """None if each row goes into the total once. Raises QueryError if that cannot be told."""
        doubtful = [
            each
            for each in find_join_lookups(total.select, total.term, total.groups)
            if not self._is_key(each)
        ]
        if all(map(self._is_unique_in_a_small_table, doubtful)):
            return None
        joined, own = self._ask(
            self._text(build_row_count_probe(total, self._primary_key, self._query.dialect))
        )
        return Growth(int(joined), int(own)) if own and joined != own else None

    def inflation(self, total: SumTerm, growth: Growth) -> JoinInflation:
        source, column = summed_source_column(total)
        table = self._table(source)
        return inflated_sum_warning(growth.cause, column, f"{table.name}." if table else "")

    def _is_key(self, lookup: JoinLookup) -> bool:
        matched = {name.casefold() for name in lookup.columns}
        keys = [[each.name] for each in self._columns(lookup.source) if each.unique]
        keys += filter(None, [self._primary_key(lookup.source)])
        return lookup.is_unique_by_grouping or any({*map(str.casefold, key)} <= matched for key in keys)

    def _is_unique_in_a_small_table(self, lookup: JoinLookup) -> bool:
        table = self._table(lookup.source)
        if not (table and lookup.columns) or (table.rows or 0) > SMALL_ROWS:
            return False
        if not table.external:
            keys = [label for label in table.schema if label.casefold() in map(str.casefold, lookup.columns)]
            return not table.frame[keys].dropna().duplicated().any()
        return not self._ask(self._text(lookup.build_duplicate_probe()))

    def _primary_key(self, source: exp.Expr) -> list[str]:
        return [column.name for column in self._columns(source) if column.primary]

    def _columns(self, source: exp.Expr) -> Sequence[RelationColumn]:
        table = self._table(source)
        return table.external.relation.columns if table and table.external else ()

    def _table(self, source: exp.Expr) -> Table | None:
        known = self._query.table_for(source) if isinstance(source, exp.Table) else None
        return self._tables[known.name] if known else None

    def _text(self, probe: exp.Select) -> str:
        return replace(self._query, tree=probe).text()

    def _first_row(self, text: str) -> tuple[int, ...]:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise QueryError("The time for probes is up.")
        return next((tuple(row.values()) for row in self._run(text, seconds).to_pylist()), ())
