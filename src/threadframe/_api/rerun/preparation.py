"""Turns a stored cell into the code that asks the same question of today's data."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from pandas import DataFrame

from threadframe._api.rerun.new_files import FileMatch
from threadframe._api.rerun.periods import holds_only
from threadframe._api.rerun.refusal import StepRefused
from threadframe._api.rerun.typed_dates import AskedPeriod, DateRewriter, find_asked_period, has_typed_dates
from threadframe._api.rerun.typed_values import NewTables, ValueRewriter
from threadframe._api.rerun.value_origins import TURNS_LOOKED_BACK, ValueOrigins
from threadframe._export.cell_runs import CellRun
from threadframe._language.periods import has_explicit_date
from threadframe._notices import reruns
from threadframe._sandbox.cell_syntax import bound_names, free_names, is_query_text, modified_names
from threadframe._sources.combine.successors import combined_table_of
from threadframe._sources.dataset import Dataset
from threadframe._storage.history import StateHistory
from threadframe._text import mentions
from threadframe._turns import JournalEntry

_OPENING_COMMENT = re.compile(r"\s*(#.*)")
_READS_THE_CLOCK = re.compile(r"(?i)\btoday\b|\bnow\(|\bcurrent_date\b")
_READS_THE_LATEST = re.compile(r"(?i)\bmax\(|\.iloc\[-\d|\.tail\(")
_FIGURE = re.compile(r"\d{1,3}(?:,\d{3})+\S*")


@dataclass(frozen=True)
class PreparedCell:
    """A stored cell's code as it is to run today, with what is known of it."""

    code: str
    tables: tuple[str, ...]
    """Today's tables that it reads, itself or through variables."""
    period: AskedPeriod | None
    """The period that it picks rows by, if it does."""
    named_values: frozenset[str]
    """The values that stay because they are the user's."""


class CellPreparer:
    """Rewrites the cells of one thread: their tables, the values that they copied, their dates and titles."""

    def __init__(
        self,
        entries: Sequence[JournalEntry],
        runs: Sequence[CellRun],
        history: StateHistory,
        old_tables: Callable[[CellRun], list[DataFrame]],
        dataset: Dataset,
        match: FileMatch,
        today: date,
    ) -> None:
        self._entries = entries
        self._runs = runs
        self._dataset = dataset
        self._match = match
        self._today = today
        self._origins = ValueOrigins(entries, runs, history, old_tables, dataset)
        self._reserved = frozenset(
            name for table in dataset.tables.values() for name in (table.name, *table.schema)
        )
        self._period_of = cache(
            lambda number: find_asked_period(entries, number, today, dataset.profiler.last_day)
        )
        self._dated_turns = self._find_dated_turns()

    def sources_of(self, index: int) -> set[int]:
        """Returns the earlier cells whose results a cell copied values from."""
        rewriter = self._value_rewriter(index, None)
        code = self._runs[index].code
        rewriter.visit(ast.parse(code))
        rewriter.relabel(_opening_comment(code))
        return rewriter.sources

    def prepare(self, index: int, result_names: Mapping[str, str], new_tables: NewTables) -> PreparedCell:
        """Rewrites a cell. `result_names` are the new names of earlier results. Raises StepRefused."""
        run = self._runs[index]
        tree = ast.parse(run.code)
        original = ast.dump(tree)
        period = self._period_of(run.entry.number)
        is_dated = run.entry.number in self._dated_turns
        tables = self._choose_tables(run, None if is_dated else period)

        values = self._value_rewriter(index, new_tables)
        values.visit(tree)
        dates = DateRewriter(run.entry, period, self._today, has_same_data=self._has_same_data(run))
        dates.rewrite(tree, self._reserved - _dated(self._reserved, period) | values.followed)
        if period and period.entry is run.entry and period.has_moved and not is_dated:
            self._require_file_of_period(tables, period)
        comment = _opening_comment(run.code)
        title = dates.relabel(values.relabel(comment))
        if not self._has_same_data(run):
            title = _FIGURE.sub(lambda found: found[0] if found[0] in run.entry.question else "", title)

        read = free_names(run.code)
        _rename(tree, {old: new for old, new in result_names.items() if old in read}, {})
        renamed = {old: new for old, new in tables.items() if old != new}
        columns = {label for name in tables.values() for label in self._dataset.tables[name].schema}
        _rename(tree, renamed, {old: new for old, new in renamed.items() if old not in columns})
        code = run.code.replace(comment, title, 1)
        if ast.dump(tree) != original:
            # Its other comments are lost, and may have been about last time's figures.
            code = f"{title}\n{ast.unparse(tree)}".strip()
        stays = {text for text in values.kept if self._was_named(text, run.entry)} | dates.kept
        return PreparedCell(
            code,
            tuple(tables.values()),
            period if is_dated and not values.followed_a_date else None,
            frozenset(stays),
        )

    def retitle(self, title: str, turns: Collection[int], new_tables: NewTables) -> str:
        """Moves the names and the months in a report's title or heading, which is about these turns."""
        cells = [index for index, run in enumerate(self._runs) if run.entry.number in turns]
        if not (title and cells):
            return title
        periods = {index: self._period_of(self._runs[index].entry.number) for index in cells}
        index = next((index for index, period in periods.items() if period and period.has_moved), cells[-1])
        run = self._runs[index]
        dates = DateRewriter(run.entry, periods[index], self._today, has_same_data=self._has_same_data(run))
        try:
            return dates.relabel(self._value_rewriter(cells[-1], new_tables).relabel(title))
        except StepRefused:
            return ""

    def _value_rewriter(self, index: int, new_tables: NewTables | None) -> ValueRewriter:
        run = self._runs[index]
        period = self._period_of(run.entry.number)
        return ValueRewriter(
            self._origins,
            index,
            reserved=self._reserved,
            is_arithmetic=not _versions(run)
            and not set(free_names(run.code)) - {"round", "print", "abs", "pd", "np"},
            follows_dates=not (period and period.then and period.entry is run.entry),
            new_tables=new_tables,
        )

    def _was_named(self, text: str, entry: JournalEntry) -> bool:
        earlier = self._entries[max(0, entry.number - TURNS_LOOKED_BACK) : entry.number]
        return any(self._origins.is_named_by_user(text, turn) for turn in earlier)

    def _has_same_data(self, run: CellRun) -> bool:
        current = self._dataset.versions
        return all(
            current.get(name) == version and self._match.successors.get(name) == name
            for name, version in _versions(run).items()
        )

    def _choose_tables(self, run: CellRun, period: AskedPeriod | None) -> dict[str, str]:
        """Returns today's table for each that a cell read.

        A cell that answered about a `period` with no test of any date took a whole file for that period.
        """
        chosen = {}
        for name in _versions(run):
            if doubt := self._match.doubted.get(name):
                raise StepRefused(reruns.MAY_BE_REPLACED(table=name, source=doubt.source.name))
            if name not in self._match.successors:
                raise StepRefused(reruns.TABLE_GONE(table=name))
            chosen[name] = self._match.successors[name]
            combined = combined_table_of(chosen[name], self._dataset.tables)
            if period and period.now and combined and combined.name != name and not combined.holds_snapshots:
                members = [self._dataset.tables[str(member.table)] for member in combined.members]
                of_period = [member.name for member in members if holds_only(member, period.now)]
                if len(of_period) == 1:
                    chosen[name] = of_period[0]
                elif not period.has_moved and name in self._dataset.tables:
                    chosen[name] = name
        return chosen

    def _require_file_of_period(self, chosen: Mapping[str, str], period: AskedPeriod) -> None:
        """Refuses a step that ignores its question's period, unless a table holds just that period."""
        dated = [
            self._dataset.tables[name] for name in chosen.values() if self._dataset.tables[name].date_columns
        ]
        if dated and not any(holds_only(table, period.now) for table in dated):
            raise StepRefused(reruns.PERIOD_NOT_FOLLOWED())

    def _find_dated_turns(self) -> set[int]:
        """Finds the turns with a cell that picks rows by date: typed, today's or the data's latest."""
        date_columns = {label for table in self._dataset.tables.values() for label in table.date_columns}
        dated_variables: set[str] = set()
        turns = set()
        for run in self._runs:
            code = ast.unparse(tree := ast.parse(run.code))
            names_a_date = any(mentions(code, label) for label in date_columns)
            if (
                has_typed_dates(tree)
                or _READS_THE_CLOCK.search(code)
                or (names_a_date and _READS_THE_LATEST.search(code))
                or dated_variables.intersection(free_names(run.code))
            ):
                turns.add(run.entry.number)
                dated_variables |= modified_names(run.code) | {run.result or "", "last_result"}
            else:
                dated_variables -= {*bound_names(run.code), "last_result"}
        return turns


def _versions(run: CellRun) -> dict[str, str]:
    return run.outcome.cell.versions if run.outcome.cell else {}


def _opening_comment(code: str) -> str:
    found = _OPENING_COMMENT.match(code)
    return found[1] if found else ""


def _dated(names: frozenset[str], period: AskedPeriod | None) -> set[str]:
    """Returns the columns that are named for a month, if the period has moved. A cell then means another."""
    return set(filter(has_explicit_date, names)) if period and period.has_moved else set()


def _rename(tree: ast.Module, variables: Mapping[str, str], in_texts: Mapping[str, str]) -> None:
    """Renames variables, and the tables in queries and in `tables[...]`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = variables.get(node.id, node.id)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and variables:
            text = node.value
            if is_query_text(text):
                # A table that has a column of its own name is renamed only where a table must stand.
                text = re.sub(
                    r"(?i)((?:\bfrom|\bjoin)\s+[\"`]?)(\w+)",
                    lambda found: found[1] + variables.get(found[2], found[2]),
                    text,
                )
                node.value = re.sub(r"\w+", lambda found: in_texts.get(found[0], found[0]), text)
            else:
                node.value = in_texts.get(text, text)
