"""Measures, in SQL, which records the files of a combined table share. overlaps.py judges the counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import pyarrow as pa

from threadframe._language.column_labels import (
    is_amount_label,
    is_code_label,
    is_fixed_date_label,
    is_measure_label,
)
from threadframe._sources.combine.file_names import is_plausible_day_for_name, period_in_name
from threadframe._sources.profile.column_facts import is_generic_label

FIRST_LINES = 10_000
"""How many rows of each file are read to find the key."""
LEAST_KEY_VALUES = 10
"""Among fewer rows, any column may be unique by chance."""
MOST_CANDIDATES = 40
MOST_DATES = 3
ON_ONE_DAY = 0.95
"""The share of a key's values that must have all their lines on one day."""
_NEVER = 10**9
Periods = dict[int, tuple[int, int]]
"""Each file's first and last day, counted from 1970."""


@dataclass(frozen=True)
class StackedFiles:
    """The rows of several files as one SQL table, `stack`, whether they are loaded or not.

    Its columns are c0, c1 and so on. After them come `file` and `line`, both counted from 0.
    """

    places: Sequence[str]
    columns: Mapping[str, str]
    """The SQL name of each column that every file has."""
    kinds: Mapping[str, str]
    """For each of those, numpy's letter for its type."""
    ask: Callable[[str], pa.Table]

    def day(self, label: str | None) -> str:
        """The SQL for a date as its days since 1970."""
        return f"floor(epoch({self.columns[label]}) / 86400)::BIGINT" if label else "0::BIGINT"

    def by_file(self, *measures: str, where: str = "true") -> dict[int, dict[str, Any]]:
        found = self.ask(f"SELECT file, {', '.join(measures)} FROM stack WHERE {where} GROUP BY file")
        return {row["file"]: row for row in found.to_pylist()}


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
    """The days that each of a stack's files covers, in each of its columns of dates."""

    def __init__(self, stack: StackedFiles) -> None:
        self._stack = stack
        labels = [label for label, kind in stack.kinds.items() if kind == "M"]
        measures = (
            f"[count({day}), min({day}), max({day})] AS {stack.columns[label]}"
            for label in labels
            for day in [stack.day(label)]
        )
        found = stack.by_file("count(*) AS size", *measures)
        self.sizes: dict[int, int] = {file: row["size"] for file, row in found.items()}
        """The rows of each file that has any."""
        spans = {label: {file: row[stack.columns[label]] for file, row in found.items()} for label in labels}
        self._filled = {label: sum(count for count, _, _ in spans[label].values()) for label in labels}
        self.periods: dict[str, Periods] = {
            label: {file: (first, last) for file, (count, first, last) in spans[label].items() if count}
            for label in labels
        }

    def own(self) -> list[str]:
        """Those that may date the records, fullest first. The date of a whole file is the last resort."""
        labels = sorted(filter(self._may_be_own, self.periods), key=lambda label: -self._filled[label])
        return [label for label in labels if self.varies(label)][:MOST_DATES] or labels[:1]

    def varies(self, label: str) -> bool:
        """Otherwise it is the date of a whole file, as a stock list's is."""
        return any(first < last for first, last in self.periods[label].values())

    def _may_be_own(self, label: str) -> bool:
        """A hire date in January's payroll dates the employee, and not the payment."""
        periods, names = self.periods[label], self._stack.places
        if is_fixed_date_label(label) or not periods or len(periods) < len(self.sizes):
            return False
        if len({period_in_name(names[file]) for file in periods}) == 1:
            return True
        # One old file under a recent name proves nothing, but it does if most are so.
        fits = [
            is_plausible_day_for_name(names[file], date_from_epoch_days(last))
            for file, (_, last) in periods.items()
        ]
        return 2 * sum(fits) >= len(fits)


class RecordComparer:
    """A stack's records, as they are if `date` is their own. With None they have no date."""

    def __init__(self, stack: StackedFiles, dates: FileDateRanges, date: str | None) -> None:
        self._stack, self._dates, self.date = stack, dates, date
        self.periods = dates.periods[date] if date else {}
        self.dates_vary = bool(date and dates.varies(date))
        self.order = sorted(range(len(stack.places)), key=self._age)
        """The files, oldest first."""
        self._compared = self._columns_of_a_record()

    def find_key(self) -> str | None:
        """The column that identifies a record. A record of several lines, such as an order, has one date."""
        labels = [label for label in self._compared if self._may_be_a_key(label)][:MOST_CANDIDATES]
        day, measures = self._stack.day(self.date), []
        for label in labels:
            name = self._stack.columns[label]
            # Whole numbers are floats when one is missing.
            value = f"if({name} = floor({name}), {name}, NULL)" if self._stack.kinds[label] == "f" else name
            dated = f"count(DISTINCT ({value}, {day})) FILTER ({value} IS NOT NULL)"
            measures.append(f"[count({value}), count(DISTINCT {value}), {dated}] AS {name}")
        counts = self._stack.by_file(
            "count(*) AS size", f"count(DISTINCT {day}) AS days", *measures, where=f"line < {FIRST_LINES}"
        ).values()
        rows, days = (sum(file[name] for file in counts) for name in ("size", "days"))
        scores = {}
        for label in labels:
            by_file = (file[self._stack.columns[label]] for file in counts)
            filled, distinct, dated_ids = map(sum, zip(*by_file, strict=True))
            # A code for the day has one date too, but no date has two of them. A refund may come later.
            has_lines = self.dates_vary and days < distinct >= ON_ONE_DAY * dated_ids
            is_plausible = 2 * filled > rows and (is_code_label(label) or distinct >= LEAST_KEY_VALUES)
            if is_plausible and (distinct == filled or has_lines):
                scores[label] = is_code_label(label), distinct
        return max(scores, key=scores.__getitem__, default=None)

    @cached_property
    def spread(self) -> dict[int, tuple[int, int]]:
        """For each file, its middle day and how many days have a record."""
        day = self._stack.day(self.date)
        found = self._stack.by_file(f"quantile_disc({day}, 0.5) AS middle", f"count(DISTINCT {day}) AS days")
        return {file: (row["middle"], row["days"]) for file, row in found.items()}

    def pairs(self, key: Sequence[str], *, by_day: bool = True) -> list[FilePair]:
        """Compares each record with the next file that has it. With no key, a record is a whole row.

        Without `by_day`, the dates are ignored, and only each file's first rows are compared.
        """
        periods = self.periods if by_day else {}
        ends = [periods.get(file, (0, 0)) for file in self.order]
        # Only a day that another file covers can hold a shared record.
        later = [min((first for first, _ in ends[at + 1 :]), default=_NEVER) for at in range(len(ends))]
        earlier = [max((last for _, last in ends[:at]), default=-_NEVER) for at in range(len(ends))]
        near = f"coalesce(day >= {later}[age] OR day <= {earlier}[age], true)"
        first, last = (f"{list(each)}" for each in zip(*ends, strict=True))
        if by_day and periods and all(end < start for (_, end), start in zip(ends, later, strict=True)):
            return []
        found = self._stack.ask(f"""
            WITH records AS (
                SELECT age, id, day, sum(content) AS content FROM ({self._rows(key, by_day)})
                WHERE {near if by_day else f"line < {FIRST_LINES}"} GROUP BY ALL),
            chained AS MATERIALIZED (
                SELECT age, day, lead(age) OVER holders AS next, content = lead(content) OVER holders AS same
                FROM records WINDOW holders AS (PARTITION BY id, day ORDER BY age)),
            days AS MATERIALIZED (
                SELECT age, day, count(*) AS size, count(*) - count(next) AS alone FROM chained GROUP BY ALL),
            pairs AS (
                SELECT age AS older, next AS newer, count(*) AS shared, count_if(same) AS identical
                FROM chained WHERE next IS NOT NULL GROUP BY ALL)
            SELECT *,
                (SELECT sum(alone) FROM days WHERE age = older AND day > {first}[newer]),
                (SELECT sum(size) FROM days WHERE age = older AND coalesce(day >= {first}[newer], true)),
                (SELECT sum(size) FROM days WHERE age = newer AND coalesce(day <= {last}[older], true))
            FROM pairs ORDER BY older, newer""")
        rows = zip(*(column.to_pylist() for column in found.columns), strict=True)
        return [
            FilePair(self.order[older - 1], self.order[newer - 1], *(int(count or 0) for count in counts))
            for older, newer, *counts in rows
        ]

    def repeated(self, key: Sequence[str], pairs: Iterable[FilePair]) -> pa.Table:
        """The `file` and `line` of each row that the newer file of a pair holds again, in its own period."""
        listed = ", ".join(
            f"({pair.older}, {pair.newer}, {self.periods.get(pair.newer, (0, 0))[0]})" for pair in pairs
        )
        return self._stack.ask(f"""
            WITH lines AS NOT MATERIALIZED ({self._rows(key, by_day=True)}),
            pairs(older, newer, first) AS (VALUES {listed})
            SELECT DISTINCT a.file, a.line
            FROM lines a JOIN pairs ON a.file = older AND coalesce(a.day >= first, true)
            SEMI JOIN lines b ON b.file = newer AND b.id = a.id""")

    def superseded(self, key: Sequence[str]) -> pa.Table:
        """The `file` and `line` of each row whose key a later file has, whatever its date."""
        # Identical rows with no key and no date may as well be two months' cash sales.
        return self._stack.ask(
            f"SELECT file, line FROM ({self._rows(key, by_day=False)}) WHERE is_keyed OR {self.dates_vary} "
            "QUALIFY age < max(age) OVER (PARTITION BY id)"
        )

    def _rows(self, key: Sequence[str], by_day: bool) -> str:
        """`age` is a file's place in `order`, from 1. A row with no key is identified by all its values."""
        columns = self._stack.columns
        content = f"hash({', '.join(columns[label] for label in self._compared)})"
        names = [columns[label] for label in key]
        is_keyed = " OR ".join(f"{name} IS NOT NULL" for name in names) or "false"
        identity = f"if({is_keyed}, hash({', '.join(names)}), {content})" if key else content
        ages = [self.order.index(file) + 1 for file in range(len(self.order))]
        return (
            f"SELECT file, line, {ages}[file + 1] AS age, {is_keyed} AS is_keyed, {identity} AS id, "
            f"{self._stack.day(self.date if by_day else None)} AS day, {content} AS content FROM stack"
        )

    def _age(self, file: int) -> tuple[float, tuple[int, int]]:
        """A later export reaches a later date, or is named for one. At a tie, the names' order stands."""
        return self.periods.get(file, (0, -_NEVER))[1], period_in_name(self._stack.places[file])

    def _columns_of_a_record(self) -> list[str]:
        """A line's number, and the day on which its file was made, say nothing about it."""
        stack, dates = self._stack, self._dates
        bare = [label for label, kind in stack.kinds.items() if kind == "i" and is_generic_label(label)]
        sizes = [dates.sizes.get(file, 0) for file in range(len(stack.places))]
        tests = [
            f"bool_and({name} IN (line, line + 1, {sizes}[file + 1] - line)) AS {name}"
            for name in map(stack.columns.__getitem__, bare)
        ]
        files = stack.by_file(*tests, where=f"line < {FIRST_LINES}").values() if bare else ()
        ignored = {label for label in bare if all(file[stack.columns[label]] for file in files)}
        ignored |= {label for label in dates.periods if self.dates_vary and not dates.varies(label)}
        return [label for label in stack.columns if label not in ignored] or list(stack.columns)

    def _may_be_a_key(self, label: str) -> bool:
        kind = self._stack.kinds[label]
        is_a_figure = is_amount_label(label) or is_measure_label(label)
        return kind == "O" or (kind in "iuf" and (is_code_label(label) or not is_a_figure))


def date_from_epoch_days(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)
