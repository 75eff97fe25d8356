"""Runs definitions on a dataset, and makes the dataset that has their columns and tables.

A definition runs as a cell's query would, so it passes the same check and the same rules for private values.
A loaded table gains real columns. Any other gains a view, which is written into each query that reads it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby

from pandas import DataFrame
from sqlglot import exp

from threadframe._notices import definitions as notices
from threadframe._notices.notice import Notice, map_notice_text
from threadframe._privacy.frame_text import pseudonyms_in
from threadframe._records import Definition, Source, version_with_definitions, without_definitions
from threadframe._sources.dataset import Dataset
from threadframe._sources.definitions.planning import (
    Application,
    find_clock_calls,
    iter_rounds,
    plan_applications,
)
from threadframe._sources.query.execution import as_queryable, query_limits, queryable_tables, run_query
from threadframe._sources.tables import AppliedDefinition, ExternalTable, Table, version_hash
from threadframe._sql.check.query_check import CheckedQuery, check_query
from threadframe._sql.engine import QueryError, Relation, RelationColumn, SourceUnreachable
from threadframe._sql.syntax import quote_name
from threadframe._text import PSEUDONYM_PATTERN

_ROW_NUMBER = '"row of the table"'
_MAX_COLUMN_BYTES = 1 << 40
_SQL_TYPES = {"b": "boolean", "i": "bigint", "u": "bigint", "f": "double", "M": "timestamp", "m": "interval"}


class Evaluator:
    """Applies the definitions of threadframe.toml, and then a user's `own`, to one dataset."""

    def __init__(
        self, base: Dataset, own: Sequence[Definition], today: date, stop: Callable[[], bool]
    ) -> None:
        definitions = base.guard.protect_stored_record([*base.catalog.definitions, *own])
        self.dataset = base
        self._base = base
        self._today = today
        self._limits = query_limits(base, stop)
        self.applications = plan_applications(
            [(definition, self.runnable_sql(definition)) for definition in definitions], base.tables
        )
        self.stages: dict[Application, Dataset] = {}
        """The dataset that each definition ran on, in which its name still means the source's column."""
        self.is_complete = True
        """False if a server was out of reach or the caller gave up, so that another try may do better."""
        self._applied: dict[Application, AppliedDefinition] = {}

    def run(self) -> Dataset:
        """Returns the dataset with every definition that runs, and a notice for each that is left out."""

        def batch_key(item: Application) -> tuple[str, str]:
            return item.target, item.definition.table or ""

        for ready in iter_rounds(self.applications):
            for item in ready:
                item.problem = item.problem or self._problem_with_inputs(item)
            runnable = sorted((item for item in ready if not item.problem), key=batch_key)
            for _, batch in groupby(runnable, batch_key):
                self._apply_batch(list(batch))
        for item in self.applications:
            self._report_if_left_out(item)
        return self.dataset

    def check(self, query: str, renamed: Mapping[str, str], dataset: Dataset) -> CheckedQuery:
        """Checks a query in which each key of `renamed` stands for another table. Raises QueryError."""
        stand_ins = {name: source for name, source in renamed.items() if name != source and "." not in name}
        tables = [table for table in queryable_tables(dataset) if table.name not in stand_ins]
        tables += [
            replace(as_queryable(dataset.tables[source]), name=name, database_path=())
            for name, source in stand_ins.items()
        ]
        checked = check_query(query, {}, tables)
        for clock in find_clock_calls(checked.tree):
            clock.replace(exp.cast(exp.Literal.string(self._today.isoformat()), "date"))
        real = (dataset.tables[stand_ins.get(table.name, table.name)] for table in checked.tables)
        return replace(checked, tables=tuple(map(as_queryable, real)))

    def fetch(self, checked: CheckedQuery, dataset: Dataset, rows: int = 0) -> DataFrame:
        """Runs a query, or raises QueryError if its figures cannot be right. `rows` raises the limits."""
        limits = self._limits
        if rows:
            limits = replace(limits, rows=max(rows, limits.rows), bytes=_MAX_COLUMN_BYTES)
        fetched, warnings = run_query(dataset, checked, limits)
        faults = [inflation.notice for inflation in fetched.inflated if inflation.notice]
        faults += [warning for warning in warnings if warning.kind == "masked"]
        if faults:
            raise QueryError(faults[0])
        return fetched.frame

    def runnable_sql(self, definition: Definition) -> str:
        """Returns the SQL with pseudonyms for just those values that this dataset hides."""
        guard = self._base.guard
        return guard.protect_stored_record(guard.reveal_record(definition)).sql

    def _problem_with_inputs(self, item: Application) -> Notice | None:
        if failed := next((need for need in item.needs if need.problem), None):
            return notices.NEEDS_LEFT_OUT(name=failed.definition.name)
        pseudonyms = set(re.findall(PSEUDONYM_PATTERN, item.definition.sql))
        if pseudonyms - self._base.guard.real_values(pseudonyms).keys():
            return notices.UNKNOWN_PRIVATE_VALUE()
        others = (self.dataset.tables[name] for name in item.tables.values() if name != item.target)
        return next((table.overlap_notice for table in others if table.overlap_notice), None)

    def _apply_batch(self, batch: list[Application]) -> None:
        """Runs definitions of one table in one query. If that fails, it halves them to find the faulty."""
        try:
            table = self._make_table(batch[0]) if batch[0].makes_table else self._add_columns(batch)
        except QueryError as error:
            is_passing = isinstance(error, SourceUnreachable) or self._limits.stop()
            self.is_complete = self.is_complete and not is_passing
            if len(batch) > 1 and not is_passing:
                self._apply_batch(batch[: len(batch) // 2])
                self._apply_batch(batch[len(batch) // 2 :])
                return
            for item in batch:
                item.problem = self.explain(item, error)
            return
        self.stages |= dict.fromkeys(batch, self.dataset)
        self.dataset = self.dataset.with_table(self._record_definitions(table, batch))

    def explain(self, item: Application, error: QueryError) -> Notice:
        """Names the missing columns if that is the cause, and otherwise gives the engine's own words."""
        if not item.makes_table and set(item.tables.values()) == {item.target}:
            known = {label.casefold() for label in self.dataset.tables[item.target].schema}
            if missing := [name for name in item.bare_columns if name.casefold() not in known]:
                return notices.MISSING_COLUMNS(table=item.target, columns=tuple(missing))
        return notices.DOES_NOT_RUN(cause=map_notice_text(error.notice, self._base.guard.protect))

    def _add_columns(self, batch: list[Application]) -> Table:
        first = batch[0]
        table = self.dataset.tables[first.target]
        renamed = {name: source for item in batch for name, source in item.tables.items()}
        source = quote_name(first.dialect, str(first.definition.table))
        outputs = {}
        for item in batch:
            label = column_label(table, item.definition.name)
            outputs[label] = f"(\n{item.sql}\n) AS {quote_name(first.dialect, label)}"
        unchanged = {label: quote_name(first.dialect, label) for label in table.schema}
        view = self.check(
            f"SELECT {', '.join((unchanged | outputs).values())} FROM {source}", renamed, self.dataset
        )

        height = len(table.frame)
        selected = ", ".join(outputs.values())
        if table.external:
            query = f"SELECT {selected} FROM {source} LIMIT {height}"
        else:
            numbered = f"SELECT *, row_number() OVER () AS {_ROW_NUMBER} FROM {source}"
            query = f"SELECT {selected} FROM ({numbered}) AS {source} ORDER BY {_ROW_NUMBER}"
        values = self.fetch(self.check(query, renamed, self.dataset), self.dataset, height)
        if len(values) != height and not table.external:
            raise QueryError(notices.NOT_ROW_BY_ROW())
        values = values.set_axis(list(outputs), axis=1).reindex(range(height)).set_axis(table.frame.index)
        frame = table.frame.copy(deep=False)
        for label in outputs:
            frame[label] = values[label]

        external = table.external
        if external:
            columns = {column.name: column for column in external.relation.columns}
            columns |= {column.name: column for column in _describe_columns(values)}
            external = replace(external, relation=replace(external.relation, columns=tuple(columns.values())))
        meanings = {
            label: "; ".join(filter(None, [item.definition.meaning, table.descriptions.get(label)]))
            for label, item in zip(outputs, batch, strict=True)
        }
        return replace(
            table,
            frame=frame,
            external=external,
            view=view,
            adds_columns=True,
            descriptions={**table.descriptions, **meanings},
            masked=(*(label for label in table.masked if label not in outputs), *self._masked_labels(values)),
        )

    def _make_table(self, item: Application) -> Table:
        view = self.check(item.sql, item.tables, self.dataset)
        sources = [self.dataset.tables[table.name] for table in view.tables]
        in_place = next((table for table in sources if table.external), None)
        external = None
        if in_place and in_place.external:
            no_rows = f"SELECT * FROM (\n{item.sql}\n) AS defined LIMIT 0"
            frame = self.fetch(self.check(no_rows, item.tables, self.dataset), self.dataset)
            relation = Relation((item.target,), _describe_columns(frame))
            external = ExternalTable(relation, in_place.external.location)
        else:
            frame = self.fetch(view, self.dataset, max((len(table.frame) for table in sources), default=0))
        # Tables on one server share their source's name, by which a query finds its engine.
        source_name = in_place.source.name if in_place and in_place.server else item.target
        return Table(
            item.target,
            frame,
            Source(source_name, "", item.target),
            notices=(),
            descriptions={},
            masked=self._masked_labels(frame),
            external=external,
            view=view,
        )

    def _masked_labels(self, frame: DataFrame) -> tuple[str, ...]:
        if not self._base.guard.has_pseudonyms:
            return ()
        return tuple(str(label) for label in frame.columns if pseudonyms_in(frame[[label]]))

    def _record_definitions(self, table: Table, batch: list[Application]) -> Table:
        """Lists the definitions in their table, whose version then depends on them and what they read."""
        for item in batch:
            needs = [self._applied[need] for need in item.needs]
            builds_on = [earlier for need in needs for earlier in (*need.builds_on, need.definition)]
            reads = [*item.tables.values(), *(name for need in needs for name in need.reads)]
            self._applied[item] = AppliedDefinition(
                item.definition,
                tuple(dict.fromkeys(builds_on)),
                tuple(name for name in dict.fromkeys(reads) if name in self._base.tables),
            )
        applied = (*table.definitions, *(self._applied[item] for item in batch))
        definitions = {known for one in applied for known in (one.definition, *one.builds_on)}
        files = sorted({self._base.versions[name] for one in applied for name in one.reads})
        texts = sorted((known.name, known.sql) for known in definitions)
        own = without_definitions(table.source.version) or version_hash(files)
        moves_daily = any(item.reads_the_date for item in self._applied if item.definition in definitions)
        day = self._today.isoformat() if moves_daily else ""
        version = version_with_definitions(own, version_hash(texts, files, day))
        return replace(table, source=replace(table.source, version=version), definitions=applied)

    def _report_if_left_out(self, item: Application) -> None:
        """Tells the user once, and again with each answer that may use the column that was to be cleaned."""
        if not item.problem:
            return
        name = item.definition.name
        notice = notices.LEFT_OUT(name=name, cause=item.problem)
        table = None if item.makes_table else self.dataset.tables.get(item.target)
        if table and (label := column_label(table, name)) in table.schema:
            table = replace(table, notices=(*table.notices, replace(notice, column=label)))
            self.dataset = self.dataset.with_table(table)
        if item.target not in self._base.unlisted:
            self.dataset = self.dataset.with_left_out(item.definition, notice)


def column_label(table: Table, name: str) -> str:
    """Returns a definition's name as the table spells it, if the table has such a column already."""
    return next((label for label in table.schema if label.casefold() == name.casefold()), name)


def _describe_columns(frame: DataFrame) -> tuple[RelationColumn, ...]:
    return tuple(
        RelationColumn(str(label), _SQL_TYPES.get(dtype.kind, "text"))
        for label, dtype in frame.dtypes.items()
    )
