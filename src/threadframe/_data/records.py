"""Measures, in SQL, which records the files of a combined table share. overlaps.py judges the counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import pyarrow as pa

from threadframe._data.facts import names_nothing
from threadframe._data.file_names import may_end_on, period_of
from threadframe._language.labels import names_a_standing_date, names_amount, names_code, names_measure

FIRST_LINES = 10_000
"""How many rows of each file are read to find the key."""
LEAST_KEY_VALUES = 10
"""Among fewer rows, any column may be unique by chance."""
MOST_CANDIDATES = 40
_EPOCH = date(1970, 1, 1)
_NEVER = 10**9
_MEASURES = ("count", "min", "max")


@dataclass(frozen=True)
class Stack:
    """The rows of several files as one SQL table, `stack`, whether they are loaded or not.

    Its columns are c0, c1 and so on. After them come `file` and `line`, both counted from 0.
    """

    places: Sequence[str]
    columns: Mapping[str, str]
    """The SQL name of each column that every file has."""
    kinds: Mapping[str, str]
    """For each of those, numpy's letter for its type."""
    ask: Callable[[str], pa.Table]


@dataclass(frozen=True)
class Pair:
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


class Records:
    """The date, the key and the order of a stack's files, as their values show them."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        dates = [label for label, kind in stack.kinds.items() if kind == "M"]
        self._dates = self._by_file(
            "count(*) AS size",
            *(f"{each}({self._day(d)}) AS {each}_{stack.columns[d]}" for d in dates for each in _MEASURES),
        )
        self.date = min(filter(self._is_own, dates), key=self._unfitness, default=None)
        """The column by which the exports were cut, if there is one."""
        self.periods = self._periods(self.date) if self.date else {}
        """Each file's first and last day."""
        self.order = sorted(range(len(stack.places)), key=self._age)
        """The files, oldest first."""
        self._compared = self._without_line_numbers()

    def find_key(self) -> str | None:
        """The column that identifies a record. A record of several lines, such as an order, has one date."""
        labels = [label for label in self._compared if self._may_be_a_key(label)][:MOST_CANDIDATES]
        day, names = self._day(self.date), [self._stack.columns[label] for label in labels]
        counts = self._by_file(
            f"count(*) AS size, count(DISTINCT {day}) AS days",
            *(
                f"[count({name}), count(DISTINCT {name}), "
                f"count(DISTINCT ({name}, {day})) FILTER ({name} IS NOT NULL)] AS {name}"
                for name in names
            ),
            where=f"line < {FIRST_LINES}",
        ).values()
        rows, days = (sum(file[name] for file in counts) for name in ("size", "days"))
        scores = {}
        for label, name in zip(labels, names, strict=True):
            filled, distinct, dated = map(sum, zip(*(file[name] for file in counts), strict=True))
            # A code for the day or the batch has one date too, but no date has two of them.
            has_lines = self.dates_vary and dated == distinct > days
            is_plausible = 2 * filled > rows and (names_code(label) or distinct >= LEAST_KEY_VALUES)
            if is_plausible and (distinct == filled or has_lines):
                scores[label] = distinct, names_code(label)
        return max(scores, key=scores.__getitem__, default=None)

    @property
    def has_two_files(self) -> bool:
        """Whether more than one of the files has rows."""
        return len(self._dates) > 1

    @property
    def dates_vary(self) -> bool:
        """Otherwise the date is that of a whole file, as a stock list's is."""
        return any(first < last for first, last in self.periods.values())

    def pairs(self, key: Sequence[str], *, by_day: bool = True) -> list[Pair]:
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
            Pair(self.order[older - 1], self.order[newer - 1], *(int(count or 0) for count in counts))
            for older, newer, *counts in rows
        ]

    def repeated(self, key: Sequence[str], pairs: Iterable[Pair]) -> pa.Table:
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
        return self._stack.ask(
            f"SELECT file, line FROM ({self._rows(key, by_day=False)}) "
            "QUALIFY age < max(age) OVER (PARTITION BY id)"
        )

    def _rows(self, key: Sequence[str], by_day: bool) -> str:
        """A row whose key is blank is identified by all of its values."""
        columns = self._stack.columns
        content = f"hash({', '.join(columns[label] for label in self._compared)})"
        names = [columns[label] for label in key]
        is_keyed = " OR ".join(f"{name} IS NOT NULL" for name in names)
        identity = f"if({is_keyed}, hash({', '.join(names)}), {content})" if key else content
        ages = [self.order.index(file) + 1 for file in range(len(self.order))]
        return (
            f"SELECT file, line, {ages}[file + 1] AS age, {identity} AS id, "
            f"{self._day(self.date if by_day else None)} AS day, {content} AS content FROM stack"
        )

    def _by_file(self, *measures: str, where: str = "true") -> dict[int, dict[str, Any]]:
        found = self._stack.ask(f"SELECT file, {', '.join(measures)} FROM stack WHERE {where} GROUP BY file")
        return {row["file"]: row for row in found.to_pylist()}

    def _day(self, label: str | None) -> str:
        return f"floor(epoch({self._stack.columns[label]}) / 86400)::BIGINT" if label else "0::BIGINT"

    def _periods(self, label: str) -> dict[int, tuple[int, int]]:
        name = self._stack.columns[label]
        dated = {file: row for file, row in self._dates.items() if row[f"count_{name}"]}
        return {file: (row[f"min_{name}"], row[f"max_{name}"]) for file, row in dated.items()}

    def _is_own(self, label: str) -> bool:
        """Whether it can date the records. A hire date in January's payroll dates the employee instead."""
        periods = self._periods(label)
        if names_a_standing_date(label) or len(periods) < len(self._dates):
            return False
        names = self._stack.places
        if len({period_of(names[file]) for file in periods}) == 1:
            return True
        # One old file under a recent name proves nothing, but it does if most are so.
        fits = [may_end_on(names[file], _EPOCH + timedelta(last)) for file, (_, last) in periods.items()]
        return 2 * sum(fits) >= len(fits)

    def _unfitness(self, label: str) -> tuple[bool, int, int]:
        """The best date varies inside a file, is seldom blank, and spans the fewest days."""
        days = sum(last - first for first, last in self._periods(label).values())
        filled = sum(row[f"count_{self._stack.columns[label]}"] for row in self._dates.values())
        return not days, -filled, days

    def _age(self, file: int) -> tuple[float, tuple[int, int]]:
        """A later export reaches a later date, or is named for one. At a tie, the names' order stands."""
        return self.periods.get(file, (0, -_NEVER))[1], period_of(self._stack.places[file])

    def _without_line_numbers(self) -> list[str]:
        """A line number starts again in each file, and says nothing about its row."""
        stack = self._stack
        bare = [label for label, kind in stack.kinds.items() if kind == "i" and names_nothing(label)]
        sizes = [self._dates.get(file, {"size": 0})["size"] for file in range(len(stack.places))]
        tests = [
            f"bool_and({name} IN (line, line + 1, {sizes}[file + 1] - line)) AS {name}"
            for name in map(stack.columns.__getitem__, bare)
        ]
        files = self._by_file(*tests, where=f"line < {FIRST_LINES}").values() if bare else ()
        counting = {label for label in bare if all(file[stack.columns[label]] for file in files)}
        return [label for label in stack.columns if label not in counting] or list(stack.columns)

    def _may_be_a_key(self, label: str) -> bool:
        kind = self._stack.kinds[label]
        # Whole numbers are floats when one is missing.
        if kind == "f" or names_code(label):
            return kind != "M" and names_code(label)
        return kind == "O" or (kind == "i" and not (names_amount(label) or names_measure(label)))
