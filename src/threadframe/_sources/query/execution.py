"""Checks a query against a dataset's tables, and runs it there under the dataset's guard."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import FetchedResult
from threadframe._sources import routing
from threadframe._sources.query.join_fanout import check_join_fanout
from threadframe._sources.query.private_queries import (
    ExecutedQuery,
    needs_real_values,
    pseudonym_misuse_notices,
    run_on_real_values,
)
from threadframe._sources.tables import Table
from threadframe._sql.check.query_check import CheckedQuery, QueryableTable
from threadframe._sql.engine import QueryError, QueryLimits
from threadframe._sql.result_frames import arrow_to_frame
from threadframe._sql.rewrite.time_zones import has_offset_changes
from threadframe._sql.views import expand_views
from threadframe._timezone import local_zone

if TYPE_CHECKING:
    from threadframe._sources.dataset import Dataset

_MIN_PROBE_SECONDS = 10


def queryable_tables(dataset: Dataset) -> list[QueryableTable]:
    """Describes the dataset's tables for the check, those on servers first."""
    return [as_queryable(table) for table in sorted(dataset.tables.values(), key=lambda t: not t.server)]


def as_queryable(table: Table) -> QueryableTable:
    """Describes one table for the check."""
    columns = routing.engine_columns(table)
    fixed_offset = []
    if table.server and not table.server.has_named_time_zones and has_offset_changes(local_zone()):
        fixed_offset = [column.name.casefold() for column in columns if column.type.startswith("timestamp")]
    return QueryableTable(
        name=table.name,
        source=table.source.name if table.server else "the files",
        dialect=routing.sql_dialect(table),
        path=routing.path_of(table),
        columns=tuple(table.schema),
        database_path=table.external.relation.path if table.external else (),
        timestamp_columns=table.time_columns,
        month_label_examples=table.month_columns,
        not_null_columns=frozenset(column.name.casefold() for column in columns if column.required),
        fixed_offset_columns=frozenset(fixed_offset),
        view=table.view,
        view_keeps_rows=table.adds_columns,
    )


def query_limits(dataset: Dataset, stop: Callable[[], bool]) -> QueryLimits:
    """Returns the limits that the user's settings put on one query."""
    settings = dataset.settings
    limits = settings.limits
    return QueryLimits(limits.max_query_rows, limits.max_query_mb << 20, settings.cell_timeout_seconds, stop)


def run_query(
    dataset: Dataset, checked: CheckedQuery, limits: QueryLimits
) -> tuple[FetchedResult, list[Notice]]:
    """Runs a checked query, and returns its result and the warnings about it. Raises QueryError."""
    started = time.monotonic()
    dataset, checked = _expand_if_needed(dataset, checked)
    executed = _execute(dataset, checked, limits)
    elapsed = time.monotonic() - started
    probe_seconds = min(max(_MIN_PROBE_SECONDS, 3 * elapsed), (limits.seconds - elapsed) / 3)
    fetched, join_notices = check_join_fanout(
        executed.frame,
        executed.query,
        dataset.tables,
        lambda probe, seconds: executed.run(probe, limits=replace(limits, seconds=seconds)),
        probe_seconds,
    )
    return fetched, [*executed.notices, *join_notices]


def _tables_of(dataset: Dataset, checked: CheckedQuery) -> list[Table]:
    return [dataset.tables[table.name] for table in checked.tables]


def _expand_if_needed(dataset: Dataset, checked: CheckedQuery) -> tuple[Dataset, CheckedQuery]:
    """Writes the definitions into a query that runs on real values, so that the same rules hold for them.

    Any other query finds their results in the loaded tables.
    """
    used = _tables_of(dataset, checked)
    if not any(table.external or table.masked for table in used):
        return dataset, checked
    expanded = expand_views(checked)
    stored = _tables_of(dataset.base, expanded)
    if any(table.external for table in used) or needs_real_values(dataset.base, expanded, stored):
        return dataset.base, expanded
    return dataset, checked


def _execute(dataset: Dataset, checked: CheckedQuery, limits: QueryLimits) -> ExecutedQuery:
    used = _tables_of(dataset, checked)
    if dataset is dataset.base and dataset.guard.is_active and needs_real_values(dataset, checked, used):
        return run_on_real_values(dataset, checked, used, limits)
    misuses = pseudonym_misuse_notices(dataset, checked, used)
    if misuses and not dataset.guard.privacy.was_asked_for:
        raise QueryError(f"{misuses[0].message} Select it whole, or search it with LIKE.")
    # A query that names no table goes to the server that the check chose, by way of any table there.
    on_server = [
        table for table in dataset.tables.values() if table.server and table.source.name == checked.source
    ]
    run = partial(routing.run, dataset.duck, tables=used or on_server[:1], version=dataset.cache_key)
    frame, notices = arrow_to_frame(run(checked.text(), limits=limits))
    return ExecutedQuery(frame, [*notices, *misuses], checked, run)
