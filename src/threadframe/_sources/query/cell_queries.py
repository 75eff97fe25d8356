"""Answers the calls of `sql` that one cell makes."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from pandas import DataFrame

from threadframe._language.words import fold_text
from threadframe._notices.notice import Notice
from threadframe._records import version_with_read_time
from threadframe._sandbox.cell_records import MAX_CONDITIONS, CellQueries, FetchedResult, QueryRefused
from threadframe._sources import routing
from threadframe._sources.query.empty_results import absent_values, empty_match_hints
from threadframe._sources.query.join_fanout import check_join_fanout
from threadframe._sources.query.private_queries import (
    ExecutedQuery,
    needs_real_values,
    pseudonym_misuse_notices,
    run_on_real_values,
)
from threadframe._sources.query.query_summary import conditions_of, summarize_query
from threadframe._sources.tables import Table
from threadframe._sql.analysis import column_owners, result_literals
from threadframe._sql.check.query_check import CheckedQuery, QueryableTable, check_query, resolve_table
from threadframe._sql.engine import QueryError, QueryLimits, QueryRejected, SourceUnreachable
from threadframe._sql.result_frames import arrow_to_frame
from threadframe._sql.rewrite.time_zones import has_offset_changes
from threadframe._timezone import local_zone
from threadframe._turns import Condition, QuerySummary

if TYPE_CHECKING:
    from threadframe._sources.dataset import Dataset

_LEAST_PROBE_SECONDS = 10
_MOST_RECORDED = 20
_RECORDED_CHARS = 2_000
_DESCRIBE = re.compile(
    r"(?is)\s*(?:desc(?:ribe)?(?:\s+table)?|show\s+columns\s+from)\s+(?!select\b)([^;]+);?\s*"
)
_SHOW_TABLES = re.compile(r"(?is)\s*show\s+(?:all\s+)?tables(?:\s+i?like\s+'([^']*)')?\s*;?\s*")


class CellQueryHandler:
    """The host's own record of what was read, so that a cell's word need not be taken for it."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._texts: list[str] = []
        self._versions: dict[str, str] = {}
        self.notices: list[Notice] = []
        self.hints: list[str] = []
        self._typed: dict[result_literals.LiteralGroup, None] = {}
        self._gave_data = False
        self._conditions: list[Condition] = []
        self._absent: list[Condition] = []
        self._last: QuerySummary | None = None

    def __call__(self, query: str, params: Mapping[str, object], stop: Callable[[], bool]) -> FetchedResult:
        try:
            return self._answer(query, params, stop)
        except QueryError as error:
            message = self._dataset.guard.protect(str(error))
            if isinstance(error, SourceUnreachable):
                self.notices.append(Notice("unreachable", message))
                message += " Do not try again: tell the user."
        raise QueryRefused(message)

    def summary(self) -> CellQueries:
        return CellQueries(
            tuple(self._texts),
            self._versions,
            self._gave_data,
            tuple(self._typed),
            tuple(self._conditions[:MAX_CONDITIONS]),
            tuple(self._absent[:MAX_CONDITIONS]),
            self._last,
        )

    def _answer(self, query: str, params: Mapping[str, object], stop: Callable[[], bool]) -> FetchedResult:
        dataset, settings = self._dataset, self._dataset.settings
        tables = sorted(dataset.tables.values(), key=lambda table: not table.server)
        known = list(map(_known, tables))
        if (about := self._about_the_tables(query, known)) is not None:
            self._gave_data = True
            return FetchedResult(dataset.guard.protect_frame(about))
        checked = check_query(query, params, known)
        column_owners.qualify_join_keys(checked)
        used = [dataset.tables[table.name] for table in checked.tables]
        anywhere = [table for table in tables if table.server and _source_of(table) == checked.source][:1]
        limits, began = settings.limits, datetime.now().astimezone()
        bounds = QueryLimits(
            limits.max_query_rows, limits.max_query_mb << 20, settings.cell_timeout_seconds, stop
        )
        text = checked.text()
        try:
            ran = self._run(checked, used, used or anywhere, bounds)
        except QueryRejected as error:
            raise QueryRejected(
                " ".join([*column_owners.misplaced_column_hints(checked, known), str(error)])
            ) from None
        frame, took = ran.frame, (datetime.now().astimezone() - began).total_seconds()
        fetched, unchecked = check_join_fanout(
            frame,
            ran.query,
            dataset.tables,
            lambda probe, seconds: ran.run(probe, bounds=replace(bounds, seconds=seconds)),
            min(max(_LEAST_PROBE_SECONDS, 3 * took), (bounds.seconds - took) / 3),
        )
        notices = [*ran.notices, *unchecked]
        self._texts += [text[:_RECORDED_CHARS]] * (len(self._texts) < _MOST_RECORDED)
        for table in used:
            version = table.source.version
            self._versions.setdefault(
                table.name, version_with_read_time(version, began) if table.server else version
            )
        self.notices += [notice for notice in notices if notice not in self.notices]
        absent = absent_values(checked.tree, used, frame, dataset)
        hints = empty_match_hints(checked.tree, used, absent, dataset.values)
        self.hints += [hint for hint in hints if hint not in self.hints]
        self._absent += [condition for condition in absent if condition.operator != "!="]
        self._conditions += conditions_of(checked)
        self._last = summarize_query(checked, frame)
        self._typed |= dict.fromkeys(result_literals.find_result_literals(checked.tree))
        self._gave_data |= bool(used) and result_literals.has_data_in_result(checked.tree)
        return fetched

    def _run(
        self, checked: CheckedQuery, used: list[Table], holders: list[Table], bounds: QueryLimits
    ) -> ExecutedQuery:
        """`holders` choose the engine, which matters for a query that names no table."""
        dataset = self._dataset
        if dataset.guard.is_active and needs_real_values(dataset, checked, used):
            return run_on_real_values(dataset, checked, used, bounds)
        misread = pseudonym_misuse_notices(dataset, checked, used)
        if misread and not dataset.guard.privacy.was_asked_for:
            raise QueryError(f"{misread[0].message} Select it whole, or search it with LIKE.")
        run = partial(routing.run, dataset.duck, tables=holders, version=dataset.cache_key)
        frame, notices = arrow_to_frame(run(checked.text(), bounds=bounds))
        return ExecutedQuery(frame, [*notices, *misread], checked, run)

    def _about_the_tables(self, query: str, known: list[QueryableTable]) -> DataFrame | None:
        """Answered from the catalog, in the same way for every engine."""
        if found := _DESCRIBE.fullmatch(query):
            written = tuple(part.strip().strip("\"`'") for part in found[1].split("."))
            return self._dataset.profiler.columns_of(resolve_table(written, known).name)
        if found := _SHOW_TABLES.fullmatch(query):
            pattern = fold_text(found[1] or "%").replace("[", "[[]").replace("%", "*")
            rows = [
                (table.name, table.engine, table.rows, table.caption, ", ".join(labels) if found[1] else "")
                for table in self._dataset.shown.values()
                for labels in [
                    [c for c in table.schema if _is_like(pattern, c, table.descriptions.get(c, ""))]
                ]
                if labels or _is_like(pattern, table.name, table.caption)
            ]
            return DataFrame(rows, columns=["table", "engine", "about_rows", "comment", "matching_columns"])
        return None


def _known(table: Table) -> QueryableTable:
    dialect, path = routing.dialect_of(table), routing.path_of(table)
    own = table.external.relation.path if table.external else ()
    columns = table.external.relation.columns if table.external else ()
    is_an_hour_out = (
        table.server and not table.server.has_named_time_zones and has_offset_changes(local_zone())
    )
    return QueryableTable(
        table.name,
        _source_of(table),
        dialect,
        path,
        tuple(table.schema),
        own,
        timestamp_columns=table.time_columns,
        month_label_examples=table.month_columns,
        not_null_columns=frozenset(column.name.casefold() for column in columns if column.required),
        fixed_offset_columns=frozenset(
            c.name.casefold() for c in columns if is_an_hour_out and c.type.startswith("timestamp")
        ),
    )


def _source_of(table: Table) -> str:
    return table.source.name if table.server else "the files"


def _is_like(pattern: str, *texts: str) -> bool:
    return any(fnmatch.fnmatchcase(fold_text(text), pattern) for text in texts)
