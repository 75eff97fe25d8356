"""Counts, in SQL, the records that the files of a combined table share. overlaps.py judges the counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from threadframe._language.column_labels import (
    is_amount_label,
    is_code_label,
    is_fixed_date_label,
    is_measure_label,
)
from threadframe._sources.combine.file_names import is_plausible_day_for_name, period_in_name
from threadframe._sources.profile.column_facts import is_generic_label

SAMPLE_LINES = 10_000
"""How many rows of each file are read to find the key."""
MIN_KEY_VALUES = 10
"""Among fewer rows, any column may be unique by chance."""
MAX_KEY_CANDIDATES = 40
MAX_DATE_CANDIDATES = 3
MIN_SINGLE_DAY_SHARE = 0.95
"""The share of a key's values that must have all their lines on one day."""
_IN_SAMPLE = f"line < {SAMPLE_LINES}"
_FARTHEST_DAY = 10**9


class Period(NamedTuple):
    """A file's first and last day, counted from 1970."""

    first: int
    last: int


_NO_PERIOD = Period(0, 0)


class DayStats(NamedTuple):
    """How a file's records are spread over its period."""

    median: int
    days_with_records: int


@dataclass(frozen=True)
class StackedFiles:
    """The rows of several files as one SQL table, `stack`, whether they are loaded or not.

    Its columns are c0, c1 and so on. After them come `file` and `line`, both counted from 0.
    """

    file_names: Sequence[str]
    columns: Mapping[str, str]
    """The SQL name of each column that every file has."""
    kinds: Mapping[str, str]
    """For each of those, numpy's letter for its type."""
    run: Callable[[str], pa.Table]

    def day_sql(self, label: str | None) -> str:
        """Returns the SQL for a date column as its days since 1970. With no column, every day is 0."""
        return f"floor(epoch({self.columns[label]}) / 86400)::BIGINT" if label else "0::BIGINT"

    def aggregate_by_file(self, *measures: str, where: str = "true") -> dict[int, dict[str, Any]]:
        """Computes named SQL aggregates for each file that has rows."""
        result = self.run(f"SELECT file, {', '.join(measures)} FROM stack WHERE {where} GROUP BY file")
        return {row["file"]: row for row in result.to_pylist()}


@dataclass(frozen=True)
class FilePair:
    """Two files that hold some of the same keys on the same days. The counts are of records."""

    older: int
    newer: int
    shared: int
    identical: int
    missing: int
    """Those of the older file, well inside the newer one's period, that no later file has."""
    in_older: int
    in_newer: int
    """With `in_older`, how many each file has in the period that both cover."""


class FileDateRanges:
    """The days that each of a stack's files covers, in each of its date columns."""

    def __init__(self, stack: StackedFiles) -> None:
        self._stack = stack
        labels = [label for label, kind in stack.kinds.items() if kind == "M"]
        measures = ["count(*) AS size"]
        for label in labels:
            day = stack.day_sql(label)
            measures.append(f"[count({day}), min({day}), max({day})] AS {stack.columns[label]}")
        files = stack.aggregate_by_file(*measures)

        self.sizes: dict[int, int] = {file: row["size"] for file, row in files.items()}
        """The number of rows in each file that has any."""
        self.periods: dict[str, dict[int, Period]] = {label: {} for label in labels}
        """For each date column, the period of each file that has a date in it."""
        self._filled_counts = dict.fromkeys(labels, 0)
        for label in labels:
            for file, row in files.items():
                count, first, last = row[stack.columns[label]]
                self._filled_counts[label] += count
                if count:
                    self.periods[label][file] = Period(first, last)

    def record_date_columns(self) -> list[str]:
        """Returns the columns that may date the records, fullest first.

        A column with one date for a whole file is the last resort.
        """
        labels = [label for label in self.periods if self._may_date_records(label)]
        labels.sort(key=lambda label: -self._filled_counts[label])
        varying = [label for label in labels if self.varies_within_a_file(label)]
        return varying[:MAX_DATE_CANDIDATES] or labels[:1]

    def varies_within_a_file(self, label: str) -> bool:
        """Whether some file has several days in a column, which a stock list's date of counting has not."""
        return any(period.first < period.last for period in self.periods[label].values())

    def _may_date_records(self, label: str) -> bool:
        """Whether a column may say when each record happened.

        A hire date in January's payroll dates the employee, and not the payment.
        """
        periods = self.periods[label]
        names = self._stack.file_names
        if is_fixed_date_label(label) or not periods or len(periods) < len(self.sizes):
            return False
        if len({period_in_name(names[file]) for file in periods}) == 1:
            return True
        # One old file under a recent name proves nothing, but it does if most are so.
        plausible = [
            file
            for file, period in periods.items()
            if is_plausible_day_for_name(names[file], date_from_epoch_days(period.last))
        ]
        return 2 * len(plausible) >= len(periods)


class RecordComparer:
    """Compares the records of a stack's files, taking `date_column`, if any, for each record's date."""

    def __init__(self, stack: StackedFiles, dates: FileDateRanges, date_column: str | None) -> None:
        self._stack = stack
        self._dates = dates
        self.date_column = date_column
        self.periods = dates.periods[date_column] if date_column else {}
        self.dates_vary = bool(date_column and dates.varies_within_a_file(date_column))
        self.order = sorted(range(len(stack.file_names)), key=self._recency)
        """The files, oldest first."""
        self._content_columns = self._find_content_columns()

    def find_key(self) -> str | None:
        """Finds the column that identifies a record. One of several lines, such as an order, has one date."""
        stack = self._stack
        labels = [label for label in self._content_columns if self._may_be_a_key(label)][:MAX_KEY_CANDIDATES]
        day = stack.day_sql(self.date_column)
        measures = ["count(*) AS size", f"count(DISTINCT {day}) AS days"]
        for label in labels:
            name = stack.columns[label]
            # Whole numbers are floats when one is missing.
            value = f"if({name} = floor({name}), {name}, NULL)" if stack.kinds[label] == "f" else name
            dated = f"count(DISTINCT ({value}, {day})) FILTER ({value} IS NOT NULL)"
            measures.append(f"[count({value}), count(DISTINCT {value}), {dated}] AS {name}")
        files = stack.aggregate_by_file(*measures, where=_IN_SAMPLE).values()
        rows = sum(file["size"] for file in files)
        days = sum(file["days"] for file in files)

        scores = {}
        for label in labels:
            counts_by_file = [file[stack.columns[label]] for file in files]
            filled, distinct, distinct_with_day = map(sum, zip(*counts_by_file, strict=True))
            # A code for the day has one date too, but no date has two of them. A refund may come later.
            keeps_to_one_day = distinct >= MIN_SINGLE_DAY_SHARE * distinct_with_day
            groups_lines = self.dates_vary and distinct > days and keeps_to_one_day
            is_plausible = 2 * filled > rows and (is_code_label(label) or distinct >= MIN_KEY_VALUES)
            if is_plausible and (distinct == filled or groups_lines):
                scores[label] = (is_code_label(label), distinct)
        return max(scores, key=scores.__getitem__, default=None)

    @cached_property
    def day_stats(self) -> dict[int, DayStats]:
        """Each file's median day, and how many of its days have a record."""
        day = self._stack.day_sql(self.date_column)
        files = self._stack.aggregate_by_file(
            f"quantile_disc({day}, 0.5) AS median", f"count(DISTINCT {day}) AS days"
        )
        return {file: DayStats(row["median"], row["days"]) for file, row in files.items()}

    def find_pairs(self, key: Sequence[str], *, by_day: bool = True) -> list[FilePair]:
        """Compares each record with the next file that has it. With no key, a record is a whole row.

        Without `by_day`, the dates are ignored, and only each file's first rows are compared.
        """
        periods = self.periods if by_day else {}
        # These lists are in order of age, and are written into the query as SQL lists.
        firsts = [periods.get(file, _NO_PERIOD).first for file in self.order]
        lasts = [periods.get(file, _NO_PERIOD).last for file in self.order]
        later_starts = [min(firsts[age + 1 :], default=_FARTHEST_DAY) for age in range(len(firsts))]
        earlier_ends = [max(lasts[:age], default=-_FARTHEST_DAY) for age in range(len(lasts))]
        # Only a day that another file covers can hold a shared record.
        if periods and all(last < start for last, start in zip(lasts, later_starts, strict=True)):
            return []
        may_be_shared = f"coalesce(day >= {later_starts}[age] OR day <= {earlier_ends}[age], true)"
        result = self._stack.run(f"""
            WITH records AS (
                SELECT age, id, day, sum(content) AS content FROM ({self._lines_sql(key, by_day=by_day)})
                WHERE {may_be_shared if by_day else _IN_SAMPLE} GROUP BY ALL),
            chained AS MATERIALIZED (
                SELECT age, day, lead(age) OVER holders AS next, content = lead(content) OVER holders AS same
                FROM records WINDOW holders AS (PARTITION BY id, day ORDER BY age)),
            days AS MATERIALIZED (
                SELECT age, day, count(*) AS size, count(*) - count(next) AS alone FROM chained GROUP BY ALL),
            pairs AS (
                SELECT age AS older, next AS newer, count(*) AS shared, count_if(same) AS identical
                FROM chained WHERE next IS NOT NULL GROUP BY ALL)
            SELECT *,
                (SELECT sum(alone) FROM days WHERE age = older AND day > {firsts}[newer]),
                (SELECT sum(size) FROM days WHERE age = older AND coalesce(day >= {firsts}[newer], true)),
                (SELECT sum(size) FROM days WHERE age = newer AND coalesce(day <= {lasts}[older], true))
            FROM pairs ORDER BY older, newer""")
        rows = zip(*(column.to_pylist() for column in result.columns), strict=True)
        return [
            FilePair(self.order[older - 1], self.order[newer - 1], *(int(count or 0) for count in counts))
            for older, newer, *counts in rows
        ]

    def repeated_rows(self, key: Sequence[str], pairs: Iterable[FilePair]) -> pa.Table:
        """Returns the `file` and `line` of each row that a pair's newer file holds again in its period."""
        values = ", ".join(
            f"({pair.older}, {pair.newer}, {self.periods.get(pair.newer, _NO_PERIOD).first})"
            for pair in pairs
        )
        return self._stack.run(f"""
            WITH lines AS NOT MATERIALIZED ({self._lines_sql(key, by_day=True)}),
            pairs(older, newer, first) AS (VALUES {values})
            SELECT DISTINCT a.file, a.line
            FROM lines a JOIN pairs ON a.file = older AND coalesce(a.day >= first, true)
            SEMI JOIN lines b ON b.file = newer AND b.id = a.id""")

    def superseded_rows(self, key: Sequence[str]) -> pa.Table:
        """Returns the `file` and `line` of each row whose key a later file has, whatever its date."""
        # Identical rows with no key and no date may as well be two months' cash sales.
        return self._stack.run(f"""
            SELECT file, line FROM ({self._lines_sql(key, by_day=False)})
            WHERE is_keyed OR {self.dates_vary} QUALIFY age < max(age) OVER (PARTITION BY id)""")

    def _lines_sql(self, key: Sequence[str], *, by_day: bool) -> str:
        """Returns a query for each row's `id`, `day`, a hash of its `content`, and its file's `age`.

        `age` is the file's position in `order`, from 1. A row with no key is identified by all its values.
        """
        columns = self._stack.columns
        content = f"hash({', '.join(columns[label] for label in self._content_columns)})"
        key_columns = [columns[label] for label in key]
        is_keyed = " OR ".join(f"{name} IS NOT NULL" for name in key_columns) or "false"
        identity = f"if({is_keyed}, hash({', '.join(key_columns)}), {content})" if key else content
        ages = [self.order.index(file) + 1 for file in range(len(self.order))]
        day = self._stack.day_sql(self.date_column if by_day else None)
        return (
            f"SELECT file, line, {ages}[file + 1] AS age, {is_keyed} AS is_keyed, {identity} AS id, "
            f"{day} AS day, {content} AS content FROM stack"
        )

    def _recency(self, file: int) -> tuple[int, tuple[int, int]]:
        """Sorts later exports last: they reach a later date, or are named for one. A tie keeps name order."""
        last_day = self.periods[file].last if file in self.periods else -_FARTHEST_DAY
        return last_day, period_in_name(self._stack.file_names[file])

    def _find_content_columns(self) -> list[str]:
        """Finds the columns that describe a record. Its line number and the day of the export do not."""
        ignored = self._find_line_number_columns()
        if self.dates_vary:
            ignored |= {label for label in self._dates.periods if not self._dates.varies_within_a_file(label)}
        return [label for label in self._stack.columns if label not in ignored] or list(self._stack.columns)

    def _find_line_number_columns(self) -> set[str]:
        """Finds the columns that only count each file's lines, upwards or downwards."""
        stack = self._stack
        candidates = {
            label: stack.columns[label]
            for label, kind in stack.kinds.items()
            if kind == "i" and is_generic_label(label)
        }
        if not candidates:
            return set()
        sizes = [self._dates.sizes.get(file, 0) for file in range(len(stack.file_names))]
        tests = [
            f"bool_and({name} IN (line, line + 1, {sizes}[file + 1] - line)) AS {name}"
            for name in candidates.values()
        ]
        files = stack.aggregate_by_file(*tests, where=_IN_SAMPLE).values()
        return {label for label, name in candidates.items() if all(file[name] for file in files)}

    def _may_be_a_key(self, label: str) -> bool:
        kind = self._stack.kinds[label]
        is_a_figure = is_amount_label(label) or is_measure_label(label)
        return kind == "O" or (kind in "iuf" and (is_code_label(label) or not is_a_figure))


def date_from_epoch_days(day: int) -> date:
    """Returns the date that is so many days after 1 January 1970."""
    return date(1970, 1, 1) + timedelta(day)
