"""Runs one cell, and works out what its result may be trusted for."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from threadframe._graph.answer import gather_evidence
from threadframe._graph.cell_warnings import (
    cell_warnings,
    failure_hints,
    reject_unreliable_cell,
    stale_read_warnings,
    table_warnings,
)
from threadframe._graph.definition_use import definitions_read
from threadframe._graph.state import Context, State
from threadframe._memory.variable_masking import redact_cell_result
from threadframe._memory.workspace import Workspace
from threadframe._notices import definitions as definition_notices
from threadframe._notices import turns
from threadframe._notices.notice import Notice
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_text import serialize_cell_events, thread_events
from threadframe._records import (
    CellFinished,
    CellStarted,
    Definition,
    Source,
    parse_read_time,
    strip_read_time,
    version_with_read_time,
    without_definitions,
)
from threadframe._sandbox.cell_records import CellFile, CellResult, FetchedResult, MaskedTextPolicy, Variable
from threadframe._sandbox.cell_syntax import bound_names, is_one_query, repair_cell_code
from threadframe._sandbox.codec.cell_files import distinct_names
from threadframe._sandbox.codec.results import (
    format_labelled_rows,
    result_frame,
    result_row_count,
    result_tables,
)
from threadframe._sandbox.host.sandbox import Sandbox
from threadframe._sources.dataset import Dataset
from threadframe._sources.tables import AppliedDefinition
from threadframe._text import join_lines
from threadframe._tracing.answer.tracer import Evidence
from threadframe._tracing.cell.provenance import query_provenance
from threadframe._tracing.cell.verdict import judge_cell
from threadframe._turns import UNKNOWN_CONDITION, CellReport, Condition, ToolOutcome

if TYPE_CHECKING:
    from threadframe._sources.query.cell_queries import CellQueryHandler

_ALWAYS_GROUNDED = ("today", "tables")
_IMPORTED_SUMMARIES = ("module ", "function ", "class ", "ufunc ", "builtin_function_or_method ")
_MAX_LOST_NAMES = 8
_SHORT_ROWS = 3
_SHORT_BYTES = 8_000


def run_cell(state: State, context: Context, tokens: int, code: str) -> tuple[ToolOutcome, State]:
    """Runs the `run_pandas` tool, and returns its outcome and the changes to the state."""
    code = repair_cell_code(code)
    context.emit_revealed(CellStarted(code))
    runner = CellRunner(
        context.resources.sandbox, context.dataset, context.meter(state["scale"]), context.cancel
    )
    thread = {
        "focus": [asdict(item) for item in state["focus"]],
        "events": serialize_cell_events(thread_events([*state["history"], state["turn"]])),
        "today": context.today.isoformat(),
    }
    cell = runner.run(code, state["workspace"], thread)
    context.emit_revealed(CellFinished(cell.output, cell.failed))
    outcome, workspace, sources, notices = runner.process_result(
        code,
        cell,
        state["workspace"],
        tokens,
        lambda: gather_evidence(state, context),
        state["warnings"],
    )
    return outcome, {"workspace": workspace, "sources": sources, "warnings": notices}


class ProcessedCell(NamedTuple):
    """A cell's outcome, with the workspace after it, the sources that it read and its warnings."""

    outcome: ToolOutcome
    workspace: Workspace
    sources: list[Source]
    notices: list[Notice]


@dataclass(frozen=True)
class CellRunner:
    """Runs cells on a dataset, for a turn or for a rerun. It needs no model."""

    sandbox: Sandbox
    dataset: Dataset
    meter: TokenMeter
    cancel: threading.Event

    def run(self, code: str, workspace: Workspace, thread: Mapping[str, Any]) -> CellResult:
        """Runs code in the sandbox, and returns its result with private values hidden.

        `thread` is what the code may know of the conversation: its focus, its events and today's date.
        """
        queries = _LazyQueryHandler(self.dataset)
        requested: list[str] = []

        def load(name: str) -> Variable | None:
            requested.append(name)
            return workspace.load(name)

        cell = self.sandbox.run(
            code,
            tables=self.dataset.frames,
            version=self.dataset.version,
            load=load,
            variable_names=workspace.names,
            thread=thread,
            room_bytes=workspace.room_bytes,
            file_bytes=workspace.file_bytes,
            unlisted=self.dataset.unlisted,
            cancel=self.cancel,
            answer=queries,
            real_texts=self.dataset.guard.real_texts,
            on_masked_text=_masked_text_policy(self.dataset),
        )
        cell = replace(cell, notices=(*workspace.eviction_notices(requested), *cell.notices))
        if handler := queries.handler:
            cell = replace(
                cell,
                notices=(*cell.notices, *handler.notices),
                hints=(*cell.hints, *handler.hints),
                queried=handler.summary(),
            )
        cell = reject_unreliable_cell(code, cell, self.dataset)
        if cell.failed:
            cell = replace(cell, hints=(*cell.hints, *failure_hints(code, cell.output, self.dataset)))
        if self.dataset.guard.privacy.is_strict:
            cell = redact_cell_result(cell, self.dataset.frames)
        # This comes before any clipping, since half of a private value would not be recognised.
        cell = self.dataset.guard.protect_record(cell)
        # Two file names may have become one, as two addresses both become [email].
        names = distinct_names(file.name for file in cell.files)
        files = tuple(CellFile.named(name, file.data) for name, file in zip(names, cell.files, strict=True))
        return replace(cell, files=files)

    def process_result(
        self,
        code: str,
        cell: CellResult,
        workspace: Workspace,
        tokens: int,
        known_evidence: Callable[[], Iterable[Evidence]],
        earlier_warnings: Collection[Notice],
    ) -> ProcessedCell:
        """Works out a cell's sources and warnings, clips its output to `tokens`, and keeps its variables.

        `known_evidence` gives what can support a number that is typed into the code. A warning about a
        table is not repeated if it is among the turn's `earlier_warnings`.
        """
        dataset = self.dataset
        versions = {} if cell.failed else _table_versions_read(cell, workspace, dataset)
        applied = definitions_read(code, cell, versions, dataset)
        versions = _versions_behind(applied, versions, dataset) | versions
        definitions = () if cell.failed else _definitions_used(applied, cell, workspace)
        sources = [
            source
            for table, version in versions.items()
            for source in _table_sources(table, version, dataset)
        ]
        # A doubt about a column bears on a cell that reads it through a definition.
        all_code = join_lines(
            code, *(known.sql for one in applied for known in (one.definition, *one.builds_on))
        )
        about_tables = table_warnings(all_code, cell, versions, dataset)
        notices = [
            *cell.notices,
            *_stale_notices(versions, dataset),
            *stale_read_warnings(sources),
            *cell_warnings(code, cell.output, versions, dataset),
            *(notice for notice in about_tables if notice not in earlier_warnings),
        ]
        notices = list(dict.fromkeys(notices))
        advice = self.meter.clip(_write_advice(cell, notices, workspace), tokens // 2)
        output, clipped = self.meter.clip_with_note(cell.output, tokens - self.meter.count_text(advice))
        if cell.failed:
            lost = tuple(bound_names(code)[:_MAX_LOST_NAMES])
            report = CellReport(clipped=clipped, advice=advice, lost=lost)
            return ProcessedCell(ToolOutcome(output, failed=True, cell=report), workspace, [], notices)

        def is_grounded(name: str) -> bool:
            if name in dataset.frames:
                return True
            stored = workspace.get(name)
            return stored.grounded if stored else name in _ALWAYS_GROUNDED

        def is_imported(name: str) -> bool:
            stored = None if name in dataset.frames else workspace.get(name)
            # A cell's own function that returns data needs the names that it reads.
            return bool(
                stored and stored.value.summary.startswith(_IMPORTED_SUMMARIES) and not stored.value.needs
            )

        shown = join_lines(output, clipped)
        queried = cell.queried
        provenance = query_provenance(queried.gave_data, queried.result_literals) if queried else None
        verdict = judge_cell(code, shown, is_grounded, known_evidence, is_imported, provenance)
        rows = result_row_count(cell.result) if cell.result else 1
        tables = result_tables(cell.result) if cell.result else []
        updated, result_name = workspace.with_cell(
            cell,
            max([rows, *(len(table) for _, table in tables)]),
            versions,
            lambda name: verdict.result_grounded if name is None else name in verdict.grounded,
            definitions,
        )
        short_result = None
        if cell.result and not tables and rows <= _SHORT_ROWS and len(cell.result.data) < _SHORT_BYTES:
            short_result = result_frame(cell.result)
        report = CellReport(
            kept_as=result_name,
            summary=cell.result.summary if cell.result else "",
            rows=rows,
            versions=versions,
            drew=len(cell.charts),
            clipped=clipped,
            advice=advice,
            missed=bool(cell.hints),
            inflated=cell.inflated,
            unkept=cell.unkept,
            keys=tuple(key for key, _ in tables),
            delivered=tuple(file.name for file in cell.files),
            queries=queried.texts if queried else (),
            first_rows=format_labelled_rows(short_result) if short_result is not None else (),
            found_nothing=short_result is not None and bool(short_result.isna().all(axis=None)),
            definitions=definitions,
            conditions=_selection_conditions(cell, versions, dataset),
            absent=queried.absent if queried else (),
            query=queried.last if queried and is_one_query(code) else None,
        )
        evidence = None if verdict.evidence == shown else verdict.evidence
        return ProcessedCell(ToolOutcome(output, cell=report, evidence=evidence), updated, sources, notices)


def _write_advice(cell: CellResult, notices: Sequence[Notice], workspace: Workspace) -> str:
    """Writes the warnings and hints that the model is sent after a cell's output."""
    lines = [f"Warning: {inflation.message}" for inflation in cell.inflated]
    lines += [f"Warning: {notice.message}" for notice in notices]
    rewritten = {file.name for file in workspace.files} & {file.name for file in cell.files}
    lines += [f"{name} replaces the file that an earlier cell wrote." for name in sorted(rewritten)]
    return join_lines(*lines, *cell.hints)


def _masked_text_policy(dataset: Dataset) -> MaskedTextPolicy:
    """Decides what happens when a cell takes a pseudonym apart as if it were the real text.

    A user who asked for no guard has no reason to doubt the figure, so the cell must give none.
    """
    if not dataset.hidden_columns:
        return "ignore"
    return "warn" if dataset.guard.privacy.was_asked_for else "refuse"


def _selection_conditions(cell: CellResult, used: Iterable[str], dataset: Dataset) -> tuple[Condition, ...]:
    """Collects the conditions of a cell's queries and pandas selections. One on its own column is unknown."""
    found = list(cell.queried.conditions if cell.queried else ())
    tables = [dataset.tables[name] for name in used if name in dataset.tables]
    for condition in cell.conditions:
        table = next((table for table in tables if condition.column in table.schema), None)
        found.append(replace(condition, table=table.name) if table else UNKNOWN_CONDITION)
    return tuple(found)


def _table_versions_read(cell: CellResult, workspace: Workspace, dataset: Dataset) -> dict[str, str]:
    """Finds the table versions that a cell read, itself or through variables. A stale or older one wins."""
    current = dataset.versions
    versions = {table: current[table] for table in cell.tables_read if table in current}
    if cell.queried:
        versions |= cell.queried.versions
    for stored in filter(None, map(workspace.get, cell.variables_read)):
        for table, version in stored.versions.items():
            candidates = [version, versions.get(table, version)]
            stale = [other for other in candidates if strip_read_time(other) != current.get(table)]
            versions[table] = min(stale or candidates)
    return versions


def _versions_behind(
    applied: Sequence[AppliedDefinition], read: Mapping[str, str], dataset: Dataset
) -> dict[str, str]:
    """Returns the versions of the tables that these definitions read. A server's were read with the cell."""
    read_at = min(filter(None, map(parse_read_time, read.values())), default=None)
    versions = {}
    for name in (name for one in applied for name in one.reads):
        version = dataset.versions[name]
        versions[name] = (
            version_with_read_time(version, read_at) if read_at and dataset.tables[name].server else version
        )
    return versions


def _definitions_used(
    applied: Sequence[AppliedDefinition], cell: CellResult, workspace: Workspace
) -> tuple[Definition, ...]:
    """Returns references to the definitions that a cell read, itself or through variables."""
    own = [known.reference() for one in applied for known in (*one.builds_on, one.definition)]
    stored = filter(None, map(workspace.get, cell.variables_read))
    inherited = [reference for variable in stored for reference in variable.definitions]
    if not (cell.tables_read or cell.queried):
        # What a variable holds was computed with the wording of its own time.
        names = {reference.name for reference in inherited}
        own = [reference for reference in own if reference.name not in names]
    return tuple(dict.fromkeys([*inherited, *own]))


def _stale_notices(versions: Mapping[str, str], dataset: Dataset) -> Iterator[Notice]:
    for table, version in versions.items():
        used = strip_read_time(version)
        current = dataset.versions.get(table, "")
        if without_definitions(used) != without_definitions(current):
            for source in _table_sources(table, version, dataset):
                yield turns.STALE_RESULT(source=source.name, table=table)
        elif used != current:
            yield definition_notices.STALE_RESULT(table=table)


def _table_sources(table: str, version: str, dataset: Dataset) -> Sequence[Source]:
    """Returns the files or the database behind a table. For a defined table, those that it read are cited."""
    version = without_definitions(version)
    loaded = dataset.base.tables.get(table)
    if not loaded and table in dataset.tables:
        return []
    if loaded and loaded.members and loaded.source.version == version:
        return loaded.members
    return [Source(loaded.source.name if loaded else table, version, table)]


class _LazyQueryHandler:
    """Answers a cell's queries. The SQL libraries load at the first one, since most cells make none."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self.handler: CellQueryHandler | None = None

    def __call__(self, query: str, params: Mapping[str, object], stop: Callable[[], bool]) -> FetchedResult:
        from threadframe._sources.query.cell_queries import CellQueryHandler

        self.handler = self.handler or CellQueryHandler(self._dataset)
        return self.handler(query, params, stop)
