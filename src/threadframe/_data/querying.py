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

from threadframe._data import reaching
from threadframe._data.misses import absent_values, misses
from threadframe._data.private_queries import Ran, misread_pseudonyms, needs_real_values, run_on_real_values
from threadframe._data.query_summary import conditions_of, summarize
from threadframe._data.repeats import with_repeats
from threadframe._data.tables import Table
from threadframe._engines.engine import Bounds, QueryError, Rejected, Unreachable
from threadframe._engines.frames import to_frame
from threadframe._engines.queries import constants, owners
from threadframe._engines.queries.checking import Checked, Known, check, meant
from threadframe._engines.queries.clocks import changes_its_clocks
from threadframe._language.words import fold
from threadframe._records import Notice, as_read_at
from threadframe._sandbox.cells import MAX_CONDITIONS, Fetched, Queried, Refusal
from threadframe._turns import Condition, QuerySummary
from threadframe._zone import local_zone

if TYPE_CHECKING:
    from threadframe._data.dataset import Dataset

_LEAST_PROBE_SECONDS = 10
_MOST_RECORDED = 20
_RECORDED_CHARS = 2_000
_DESCRIBE = re.compile(
    r"(?is)\s*(?:desc(?:ribe)?(?:\s+table)?|show\s+columns\s+from)\s+(?!select\b)([^;]+);?\s*"
)
_SHOW_TABLES = re.compile(r"(?is)\s*show\s+(?:all\s+)?tables(?:\s+i?like\s+'([^']*)')?\s*;?\s*")


class Queries:
    """The host's own record of what was read, so that a cell's word need not be taken for it."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._texts: list[str] = []
        self._versions: dict[str, str] = {}
        self.notices: list[Notice] = []
        self.hints: list[str] = []
        self._typed: dict[constants.Typed, None] = {}
        self._gave_data = False
        self._conditions: list[Condition] = []
        self._absent: list[Condition] = []
        self._last: QuerySummary | None = None

    def __call__(self, query: str, params: Mapping[str, object], stop: Callable[[], bool]) -> Fetched:
        try:
            return self._answer(query, params, stop)
        except QueryError as error:
            message = self._dataset.guard.protect(str(error))
            if isinstance(error, Unreachable):
                self.notices.append(Notice("unreachable", message))
                message += " Do not try again: tell the user."
        raise Refusal(message)

    def summary(self) -> Queried:
        return Queried(
            tuple(self._texts),
            self._versions,
            self._gave_data,
            tuple(self._typed),
            tuple(self._conditions[:MAX_CONDITIONS]),
            tuple(self._absent[:MAX_CONDITIONS]),
            self._last,
        )

    def _answer(self, query: str, params: Mapping[str, object], stop: Callable[[], bool]) -> Fetched:
        dataset, settings = self._dataset, self._dataset.settings
        tables = sorted(dataset.tables.values(), key=lambda table: not table.server)
        known = list(map(_known, tables))
        if (about := self._about_the_tables(query, known)) is not None:
            self._gave_data = True
            return Fetched(dataset.guard.protect_frame(about))
        checked = check(query, params, known)
        owners.qualify_join_keys(checked)
        used = [dataset.tables[table.name] for table in checked.tables]
        anywhere = [table for table in tables if table.server and _source_of(table) == checked.source][:1]
        limits, began = settings.limits, datetime.now().astimezone()
        bounds = Bounds(limits.max_query_rows, limits.max_query_mb << 20, settings.cell_timeout_seconds, stop)
        text = checked.text()
        try:
            ran = self._run(checked, used, used or anywhere, bounds)
        except Rejected as error:
            raise Rejected(" ".join([*owners.misplaced(checked, known), str(error)])) from None
        frame, took = ran.frame, (datetime.now().astimezone() - began).total_seconds()
        fetched, unchecked = with_repeats(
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
            self._versions.setdefault(table.name, as_read_at(version, began) if table.server else version)
        self.notices += [notice for notice in notices if notice not in self.notices]
        absent = absent_values(checked.tree, used, frame, dataset)
        hints = misses(checked.tree, used, absent, dataset.values)
        self.hints += [hint for hint in hints if hint not in self.hints]
        self._absent += [condition for condition in absent if condition.operator != "!="]
        self._conditions += conditions_of(checked)
        self._last = summarize(checked, frame)
        self._typed |= dict.fromkeys(constants.typed_in(checked.tree))
        self._gave_data |= bool(used) and constants.shows_data(checked.tree)
        return fetched

    def _run(self, checked: Checked, used: list[Table], holders: list[Table], bounds: Bounds) -> Ran:
        """`holders` choose the engine, which matters for a query that names no table."""
        dataset = self._dataset
        if dataset.guard.is_active and needs_real_values(dataset, checked, used):
            return run_on_real_values(dataset, checked, used, bounds)
        misread = misread_pseudonyms(dataset, checked, used)
        if misread and not dataset.guard.privacy.was_asked_for:
            raise QueryError(f"{misread[0].message} Select it whole, or search it with LIKE.")
        run = partial(reaching.run, dataset.duck, tables=holders, version=dataset.token)
        frame, notices = to_frame(run(checked.text(), bounds=bounds))
        return Ran(frame, [*notices, *misread], checked, run)

    def _about_the_tables(self, query: str, known: list[Known]) -> DataFrame | None:
        """Answered from the catalog, in the same way for every engine."""
        if found := _DESCRIBE.fullmatch(query):
            written = tuple(part.strip().strip("\"`'") for part in found[1].split("."))
            return self._dataset.guide.columns_of(meant(written, known).name)
        if found := _SHOW_TABLES.fullmatch(query):
            pattern = fold(found[1] or "%").replace("[", "[[]").replace("%", "*")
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


def _known(table: Table) -> Known:
    dialect, path = reaching.dialect_of(table), reaching.path_of(table)
    own = table.place.relation.path if table.place else ()
    columns = table.place.relation.columns if table.place else ()
    is_an_hour_out = table.server and not table.server.knows_the_zone and changes_its_clocks(local_zone())
    return Known(
        table.name,
        _source_of(table),
        dialect,
        path,
        tuple(table.schema),
        own,
        times=table.time_columns,
        months=table.month_columns,
        required=frozenset(column.name.casefold() for column in columns if column.required),
        instants=frozenset(
            c.name.casefold() for c in columns if is_an_hour_out and c.type.startswith("timestamp")
        ),
    )


def _source_of(table: Table) -> str:
    return table.source.name if table.server else "the files"


def _is_like(pattern: str, *texts: str) -> bool:
    return any(fnmatch.fnmatchcase(fold(text), pattern) for text in texts)
