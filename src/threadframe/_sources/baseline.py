"""Summarises the columns that a thread's cells read, so that a rerun can tell how newer files differ."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pandas import Series

from threadframe._language.column_labels import is_code_label, is_period_label
from threadframe._sources.dataset import Dataset
from threadframe._sources.tables import Table
from threadframe._stats_cache import cached_stat
from threadframe._text import mentions
from threadframe._turns import Exchange, JoinBaseline, TableBaseline

_MAX_VALUES = 60
_MAX_MONTHS = 24
_MAX_COLUMNS = 12
_QUIET_DAYS = 3
"""A month may end with this many days that have no rows, as over a weekend."""


def update_baselines(
    old: Mapping[str, TableBaseline], turn: Exchange, dataset: Dataset
) -> dict[str, TableBaseline]:
    """Returns a thread's baselines, with those of the tables that this turn read brought up to date."""
    baselines = dict(old)
    names = [name for name, _ in turn.tables_used if name in dataset.base.tables]
    code = " ".join([*(cell.code for cell in turn.cells), *definition_sql(turn, dataset)])
    for name in sorted(names):
        table = dataset.tables[name]
        earlier = old[name].used if name in old else ()
        used = [label for label in table.schema if label in earlier or mentions(code, label)]
        baselines[name] = table_baseline(table, used[:_MAX_COLUMNS], {*old, *names}, dataset)
    return baselines


def definition_sql(turn: Exchange, dataset: Dataset) -> list[str]:
    """Returns today's SQL of the definitions that a turn's cells read."""
    names = {reference.name for reference in turn.definitions}
    return [definition.sql for definition in dataset.definitions if definition.name in names]


def table_baseline(
    table: Table, used: Collection[str], others: Collection[str], dataset: Dataset
) -> TableBaseline:
    """Summarises these columns of a table, and their joins to `others`. An external one gives only names."""
    columns = tuple(dataset.base.tables[table.name].schema)
    if table.external:
        return TableBaseline(columns, tuple(used))
    date_column = next(
        (label for label in table.date_columns if label in used), next(iter(table.date_columns), "")
    )
    values = {}
    totals = {}
    for label in (label for label in used if label in table.frame and label not in table.masked):
        kind = table.frame[label].dtype
        if kind == "str" and label != table.file_column:
            values[label] = cached_stat(
                dataset.stats, table.name, f"values {label}", partial(_value_hashes, table, label)
            )
        elif kind.kind in "iuf" and date_column and not (is_code_label(label) or is_period_label(label)):
            compute = partial(monthly_totals, table, label, date_column)
            totals[label] = cached_stat(dataset.stats, table.name, f"totals {label} {date_column}", compute)
    joins = []
    for join in (lookup for candidate in dataset.profiler.joins for lookup in candidate.lookups()):
        if join.left.table == table.name and join.left.label in used and join.right.table in others:
            found = JoinBaseline(join.left.label, join.right.table, join.right.label)
            count = partial(_count_unmatched, table, found, dataset.tables[found.other])
            stat = f"unmatched {found} {dataset.versions[found.other]}"
            joins.append(replace(found, unmatched=cached_stat(dataset.stats, table.name, stat, count)))
    known = {label: hashes for label, hashes in values.items() if hashes}
    return TableBaseline(columns, tuple(used), known, date_column, totals, tuple(joins))


def value_hash(value: str) -> str:
    """Returns a short hash of a value, so that the store need not hold the value itself."""
    return hashlib.sha256(value.encode(errors="replace")).hexdigest()[:8]


def monthly_totals(
    table: Table, label: str, date_column: str, *, whole_only: bool = True
) -> dict[str, float]:
    """Adds up a column by month, as "2026-10". `whole_only` keeps the last few, and none under way."""
    days = table.frame[date_column].dropna()
    if days.empty:
        return {}
    sums = table.frame[label].groupby(days.dt.year * 100 + days.dt.month).sum()
    if whole_only:
        is_last_whole = days.max().days_in_month - days.max().day <= _QUIET_DAYS
        sums = (sums if is_last_whole else sums.iloc[:-1]).tail(_MAX_MONTHS)
    finite = sums[sums.abs() < float("inf")]
    months = finite.index.astype(int).tolist()
    return {
        f"{month // 100}-{month % 100:02}": float(total) for month, total in zip(months, finite, strict=True)
    }


def unmatched_keys(table: Table, join: JoinBaseline, other: Table) -> Series[Any]:
    """Returns the key of each row that the other table has no row for."""
    keys = table.frame[join.column].dropna()
    return keys[~keys.isin(other.frame[join.other_column])]


def _count_unmatched(table: Table, join: JoinBaseline, other: Table) -> int:
    return 0 if other.external else len(unmatched_keys(table, join, other))


def _value_hashes(table: Table, label: str) -> tuple[str, ...]:
    distinct = table.frame[label].dropna().unique()
    # Values that never repeat are names or notes, and new ones are no news.
    if len(distinct) > _MAX_VALUES or len(distinct) == table.frame[label].count():
        return ()
    return tuple(sorted(map(value_hash, distinct)))
