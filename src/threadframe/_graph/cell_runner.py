"""Run one cell, and work out what its result may be trusted for."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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
from threadframe._graph.state import Context, State
from threadframe._memory.variable_masking import redact_cell_result
from threadframe._memory.workspace import Workspace
from threadframe._notices.notice import Notice
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_text import serialize_cell_events, thread_events
from threadframe._records import CellFinished, CellStarted, Source, strip_read_time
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
from threadframe._text import join_lines
from threadframe._tracing.answer.tracer import Evidence
from threadframe._tracing.cell.provenance import query_provenance
from threadframe._tracing.cell.verdict import judge_cell
from threadframe._turns import UNKNOWN_CONDITION, CellReport, Condition, ToolOutcome

if TYPE_CHECKING:
    from threadframe._sources.query.cell_queries import CellQueryHandler

_ALWAYS_GROUNDED = ("today", "tables")
_IMPORTS = ("module ", "function ", "class ", "ufunc ", "builtin_function_or_method ")
_MOST_LOST = 8
_SHORT_ROWS = 3
_SHORT_BYTES = 8_000


def run_cell(state: State, context: Context, tokens: int, code: str) -> tuple[ToolOutcome, State]:
    code = repair_cell_code(code)
    context.emit_revealed(CellStarted(code))
    bench = CellRunner(context.engine.sandbox, context.dataset, context.meter(state["scale"]), context.cancel)
    thread = {
        "focus": [asdict(item) for item in state["focus"]],
        "events": serialize_cell_events(thread_events([*state["history"], state["turn"]])),
        "today": context.today.isoformat(),
    }
    cell = bench.run(code, state["workspace"], thread)
    context.emit_revealed(CellFinished(cell.output, cell.failed))
    outcome, workspace, sources, notices = bench.process_result(
        code,
        cell,
        state["workspace"],
        tokens,
        lambda: gather_evidence(state, context),
        state["warnings"],
    )
    return outcome, {"workspace": workspace, "sources": sources, "warnings": notices}


class Settled(NamedTuple):
    outcome: ToolOutcome
    workspace: Workspace
    sources: list[Source]
    notices: list[Notice]


@dataclass(frozen=True)
class CellRunner:
    """Where cells run, in a turn or in a rerun. It needs no model."""

    sandbox: Sandbox
    dataset: Dataset
    meter: TokenMeter
    cancel: threading.Event

    def run(self, code: str, workspace: Workspace, thread: Mapping[str, Any]) -> CellResult:
        queries = _Asked(self.dataset)
        wanted: list[str] = []

        def load(name: str) -> Variable | None:
            wanted.append(name)
            return workspace.load(name)

        ran = self.sandbox.run(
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
            on_masked_text=_on_masked_text(self.dataset),
        )
        ran = replace(ran, notices=(*workspace.eviction_notices(wanted), *ran.notices))
        if record := queries.record:
            ran = replace(
                ran,
                notices=(*ran.notices, *record.notices),
                hints=(*ran.hints, *record.hints),
                queried=record.summary(),
            )
        ran = reject_unreliable_cell(code, ran, self.dataset)
        if ran.failed:
            ran = replace(ran, hints=(*ran.hints, *failure_hints(code, ran.output, self.dataset)))
        if self.dataset.guard.privacy.is_strict:
            ran = redact_cell_result(ran, self.dataset.frames)
        # Before it is clipped: half of a private value would pass the gates.
        cell = self.dataset.guard.protect_record(ran)
        # Two addresses are both [email] now.
        names = distinct_names(file.name for file in cell.files)
        return replace(cell, files=tuple(map(CellFile.named, names, (file.data for file in cell.files))))

    def process_result(
        self,
        code: str,
        cell: CellResult,
        workspace: Workspace,
        tokens: int,
        known: Callable[[], Iterable[Evidence]],
        told: Collection[Notice],
    ) -> Settled:
        dataset, meter = self.dataset, self.meter
        versions = {} if cell.failed else _versions_behind(cell, workspace, dataset)
        sources = [
            source for table, version in versions.items() for source in _sources(table, version, dataset)
        ]
        notices = [
            *cell.notices,
            *_stale_notices(sources, dataset),
            *stale_read_warnings(sources),
            *cell_warnings(code, cell.output, versions, dataset),
            *(doubt for doubt in table_warnings(code, cell, versions, dataset) if doubt not in told),
        ]
        notices = list(dict.fromkeys(notices))
        again = {file.name for file in workspace.files} & {file.name for file in cell.files}
        replaced = [f"{name} replaces the file that an earlier cell wrote." for name in sorted(again)]
        warnings = [*(each.message for each in cell.inflated), *(notice.message for notice in notices)]
        advice = meter.clip(
            join_lines(*(f"Warning: {text}" for text in warnings), *replaced, *cell.hints), tokens // 2
        )
        output, clipped = meter.clip_with_note(cell.output, tokens - meter.count_text(advice))
        if cell.failed:
            lost = tuple(bound_names(code)[:_MOST_LOST])
            report = CellReport(clipped=clipped, advice=advice, lost=lost)
            return Settled(ToolOutcome(output, True, report), workspace, [], notices)

        def grounded(name: str) -> bool:
            stored = None if name in dataset.frames else workspace.get(name)
            return stored.grounded if stored else name in dataset.frames or name in _ALWAYS_GROUNDED

        def imported(name: str) -> bool:
            stored = None if name in dataset.frames else workspace.get(name)
            # A cell's own function that returns data needs the names that it reads.
            return bool(stored and stored.value.summary.startswith(_IMPORTS) and not stored.value.needs)

        shown = join_lines(output, clipped)
        sql = query_provenance(cell.queried.gave_data, cell.queried.result_literals) if cell.queried else None
        verdict = judge_cell(code, shown, grounded, known, imported, sql)
        rows = result_row_count(cell.result) if cell.result else 1
        tables = result_tables(cell.result) if cell.result else []
        after, name = workspace.keep(
            cell,
            max([rows, *(len(table) for _, table in tables)]),
            versions,
            lambda name: verdict.result_grounded if name is None else name in verdict.grounded,
        )
        is_short = cell.result and not tables and rows <= _SHORT_ROWS and len(cell.result.data) < _SHORT_BYTES
        short = result_frame(cell.result) if cell.result and is_short else None
        report = CellReport(
            kept_as=name,
            summary=cell.result.summary if cell.result else "",
            rows=rows,
            versions=versions,
            drew=bool(cell.charts),
            clipped=clipped,
            advice=advice,
            missed=bool(cell.hints),
            inflated=cell.inflated,
            unkept=cell.unkept,
            keys=tuple(key for key, _ in tables),
            delivered=tuple(file.name for file in cell.files),
            queries=cell.queried.texts if cell.queried else (),
            first_rows=format_labelled_rows(short) if short is not None else (),
            found_nothing=short is not None and bool(short.isna().all(axis=None)),
            conditions=_conditions(cell, versions, dataset),
            absent=cell.queried.absent if cell.queried else (),
            query=cell.queried.last if cell.queried and is_one_query(code) else None,
        )
        evident = None if verdict.evidence == shown else verdict.evidence
        return Settled(ToolOutcome(output, cell=report, evidence=evident), after, sources, notices)


def _on_masked_text(dataset: Dataset) -> MaskedTextPolicy:
    """A user who asked for no guard has no reason to doubt the figure, so there must be none."""
    if not dataset.hidden_columns:
        return "ignore"
    return "warn" if dataset.guard.privacy.was_asked_for else "refuse"


def _conditions(cell: CellResult, used: Iterable[str], dataset: Dataset) -> tuple[Condition, ...]:
    """Those of its queries, and of its selections in pandas. A column that it made itself is unknown."""
    found = list(cell.queried.conditions if cell.queried else ())
    tables = [dataset.tables[name] for name in used if name in dataset.tables]
    for condition in cell.conditions:
        table = next((table for table in tables if condition.column in table.schema), None)
        found.append(replace(condition, table=table.name) if table else UNKNOWN_CONDITION)
    return tuple(found)


def _versions_behind(cell: CellResult, workspace: Workspace, dataset: Dataset) -> dict[str, str]:
    """The table versions that the cell read, itself or through variables. A stale or an older one wins."""
    current = dataset.versions
    versions = {table: current[table] for table in cell.tables_read if table in current}
    versions |= cell.queried.versions if cell.queried else {}
    for stored in filter(None, map(workspace.get, cell.variables_read)):
        for table, version in stored.versions.items():
            both = (version, versions.get(table, version))
            versions[table] = min(both, key=lambda each: (strip_read_time(each) == current.get(table), each))
    return versions


def _stale_notices(sources: list[Source], dataset: Dataset) -> list[Notice]:
    stale = [
        source
        for source in sources
        if strip_read_time(source.version) != dataset.versions.get(source.table or "")
    ]
    return [Notice("stale", f"This uses a result computed before {source.name} changed.") for source in stale]


def _sources(table: str, version: str, dataset: Dataset) -> Sequence[Source]:
    loaded = dataset.tables.get(table)
    if loaded and loaded.members and loaded.source.version == version:
        return loaded.members
    return [Source(loaded.source.name if loaded else table, version, table)]


class _Asked:
    """Most cells make no query, and so need not wait for the SQL libraries to load."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self.record: CellQueryHandler | None = None

    def __call__(self, query: str, params: Mapping[str, object], stop: Callable[[], bool]) -> FetchedResult:
        from threadframe._sources.query.cell_queries import CellQueryHandler

        self.record = self.record or CellQueryHandler(self._dataset)
        return self.record(query, params, stop)
