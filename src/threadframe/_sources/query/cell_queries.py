"""Answers the calls of `sql` that one cell makes."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from pandas import DataFrame

from threadframe._language.words import fold_text
from threadframe._notices.notice import Notice, map_notice_text
from threadframe._records import version_with_read_time
from threadframe._sandbox.cell_records import MAX_CONDITIONS, CellQueries, CellQueryFailed, FetchedResult
from threadframe._sources.query.empty_results import absent_values, empty_match_hints
from threadframe._sources.query.execution import query_limits, queryable_tables, run_query
from threadframe._sources.query.query_summary import conditions_of, summarize_query
from threadframe._sources.tables import Table
from threadframe._sql.analysis import column_owners, result_literals
from threadframe._sql.check.query_check import CheckedQuery, QueryableTable, check_query, resolve_table
from threadframe._sql.engine import QueryError, QueryRejected, SourceUnreachable
from threadframe._turns import Condition, QuerySummary

if TYPE_CHECKING:
    from threadframe._sources.dataset import Dataset

_MAX_RECORDED_QUERIES = 20
_MAX_RECORDED_CHARS = 2_000
_DESCRIBE = re.compile(
    r"(?is)\s*(?:desc(?:ribe)?(?:\s+table)?|show\s+columns\s+from)\s+(?!select\b)([^;]+);?\s*"
)
_SHOW_TABLES = re.compile(r"(?is)\s*show\s+(?:all\s+)?tables(?:\s+i?like\s+'([^']*)')?\s*;?\s*")


class CellQueryHandler:
    """Runs one cell's queries, and records what they read.

    The record is the host's own, so that a cell's word need not be taken for it.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._texts: list[str] = []
        self._versions: dict[str, str] = {}
        self.notices: list[Notice] = []
        self.hints: list[str] = []
        self._literals: dict[result_literals.LiteralGroup, None] = {}
        self._gave_data = False
        self._conditions: list[Condition] = []
        self._absent: list[Condition] = []
        self._last_summary: QuerySummary | None = None

    def __call__(self, query: str, params: Mapping[str, object], stop: Callable[[], bool]) -> FetchedResult:
        """Answers one call of `sql`. Raises CellQueryFailed, whose message hides any private value."""
        try:
            return self._answer(query, params, stop)
        except QueryError as error:
            protect = self._dataset.guard.protect
            message = protect(str(error))
            if isinstance(error, SourceUnreachable):
                self.notices.append(replace(map_notice_text(error.notice, protect), kind="unreachable"))
                message += " Do not try again: tell the user."
        # Outside the handler, so that the error with the real values is not chained to this one.
        raise CellQueryFailed(message)

    def summary(self) -> CellQueries:
        """Returns the record of the cell's successful queries."""
        return CellQueries(
            tuple(self._texts),
            self._versions,
            self._gave_data,
            tuple(self._literals),
            tuple(self._conditions[:MAX_CONDITIONS]),
            tuple(self._absent[:MAX_CONDITIONS]),
            self._last_summary,
        )

    def _answer(self, query: str, params: Mapping[str, object], stop: Callable[[], bool]) -> FetchedResult:
        dataset = self._dataset
        queryable = queryable_tables(dataset)
        listing = self._answer_from_catalog(query, queryable)
        if listing is not None:
            self._gave_data = True
            return FetchedResult(dataset.guard.protect_frame(listing))

        checked = check_query(query, params, queryable)
        column_owners.qualify_join_keys(checked)
        used = [dataset.tables[table.name] for table in checked.tables]
        started = datetime.now().astimezone()
        text = checked.text()
        try:
            fetched, notices = run_query(dataset, checked, query_limits(dataset, stop))
        except QueryRejected as error:
            hints = column_owners.misplaced_column_hints(checked, queryable)
            raise QueryRejected(" ".join([*hints, str(error)])) from None
        self._record_query(text, used, started, notices)
        self._record_result(checked, used, fetched.frame)
        return fetched

    def _record_query(self, text: str, used: list[Table], started: datetime, notices: list[Notice]) -> None:
        if len(self._texts) < _MAX_RECORDED_QUERIES:
            self._texts.append(text[:_MAX_RECORDED_CHARS])
        for table in used:
            version = table.source.version
            if table.server:
                version = version_with_read_time(version, started)
            self._versions.setdefault(table.name, version)
        self.notices += [notice for notice in notices if notice not in self.notices]

    def _record_result(self, checked: CheckedQuery, used: list[Table], frame: DataFrame) -> None:
        absent = absent_values(checked.tree, used, frame, self._dataset)
        hints = empty_match_hints(checked.tree, used, absent, self._dataset.values)
        self.hints += [hint for hint in hints if hint not in self.hints]
        self._absent += [condition for condition in absent if condition.operator != "!="]
        self._conditions += conditions_of(checked)
        self._last_summary = summarize_query(checked, frame, self._dataset.tables)
        self._literals |= dict.fromkeys(result_literals.find_result_literals(checked.tree))
        if used and result_literals.has_data_in_result(checked.tree):
            self._gave_data = True

    def _answer_from_catalog(self, query: str, tables: list[QueryableTable]) -> DataFrame | None:
        """Answers DESCRIBE and SHOW TABLES alike for every engine. Returns None for any other query."""
        if found := _DESCRIBE.fullmatch(query):
            parts = tuple(part.strip().strip("\"`'") for part in found[1].split("."))
            return self._dataset.profiler.columns_of(resolve_table(parts, tables).name)
        if found := _SHOW_TABLES.fullmatch(query):
            return self._show_tables(found[1])
        return None

    def _show_tables(self, like: str | None) -> DataFrame:
        """Lists the tables whose name, caption, columns or descriptions match a LIKE pattern."""
        pattern = fold_text(like or "%").replace("[", "[[]").replace("%", "*")
        rows = []
        for table in self._dataset.shown.values():
            labels = [
                label
                for label in table.schema
                if _matches_any(pattern, label, table.descriptions.get(label, ""))
            ]
            if labels or _matches_any(pattern, table.name, table.caption):
                matching_columns = ", ".join(labels) if like else ""
                rows.append((table.name, table.engine, table.rows, table.caption, matching_columns))
        return DataFrame(rows, columns=["table", "engine", "about_rows", "comment", "matching_columns"])


def _matches_any(pattern: str, *texts: str) -> bool:
    return any(fnmatch.fnmatchcase(fold_text(text), pattern) for text in texts)
