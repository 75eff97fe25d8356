"""Run one cell, and work out what its result may be trusted for."""

from __future__ import annotations

from dataclasses import asdict

from threadframe._checks.cell.verdict import judge_cell
from threadframe._context.turns import events, for_a_cell
from threadframe._data.dataset import Dataset
from threadframe._graph.answering import evidence
from threadframe._graph.context import Context
from threadframe._graph.state import State
from threadframe._memory.workspace import Workspace
from threadframe._records import CellFinished, CellStarted, Notice, Source
from threadframe._sandbox.cells import CellResult
from threadframe._sandbox.codec.results import result_rows
from threadframe._text import lines
from threadframe._turns import CellReport, Outcome


def run_cell(state: State, context: Context, tokens: int, code: str) -> tuple[Outcome, State]:
    dataset, workspace, meter = context.dataset, state["workspace"], context.meter(state["scale"])
    context.tell(CellStarted(code))
    ran = context.engine.sandbox.run(
        code,
        tables=dataset.frames,
        version=dataset.catalog.version,
        load=workspace.load,
        variable_names=workspace.names,
        thread={
            "focus": [asdict(item) for item in state["focus"]],
            "events": for_a_cell(events([*state["history"], state["turn"]])),
            "today": context.today.isoformat(),
        },
        room_bytes=workspace.room_bytes,
        cancel=context.cancel,
    )
    # Before it is clipped: half of a private value would pass the gates.
    cell = dataset.guard.protected(ran)
    context.tell(CellFinished(cell.output, cell.failed))
    versions = {} if cell.failed else _versions_behind(cell, workspace, dataset)
    sources = [_source(table, version, dataset) for table, version in versions.items()]
    notices = [*cell.notices, *_stale_notices(sources, dataset)]
    advice = meter.clip(lines(*(f"Warning: {n.message}" for n in notices), *cell.hints), tokens // 2)
    output, clipped = meter.cut(cell.output, tokens - meter.text(advice))
    if cell.failed:
        return Outcome(output, True, CellReport(clipped=clipped, advice=advice)), {"warnings": notices}

    def grounded(name: str) -> bool:
        stored = None if name in dataset.versions else workspace.get(name)
        return stored.grounded if stored else name in dataset.versions or name == "today"

    shown = lines(output, clipped)
    verdict = judge_cell(code, shown, grounded, lambda: evidence(state, context))
    rows = result_rows(cell.result) if cell.result else 1
    after, name = workspace.keep(
        cell,
        rows,
        versions,
        lambda name: verdict.result_grounded if name is None else name in verdict.grounded,
    )
    summary = cell.result.summary if cell.result else ""
    report = CellReport(name, summary, rows, versions, bool(cell.charts), clipped, advice, bool(cell.hints))
    outcome = Outcome(output, cell=report, evidence=None if verdict.evidence == shown else verdict.evidence)
    return outcome, {"workspace": after, "sources": sources, "warnings": notices}


def _versions_behind(cell: CellResult, workspace: Workspace, dataset: Dataset) -> dict[str, str]:
    """The table versions that the cell read, itself or through variables. A stale one wins."""
    current = dataset.versions
    versions = {table: current[table] for table in cell.tables_read if table in current}
    for name in cell.variables_read:
        if stored := workspace.get(name):
            for table, version in stored.versions.items():
                if table not in versions or version != current.get(table):
                    versions[table] = version
    return versions


def _stale_notices(sources: list[Source], dataset: Dataset) -> list[Notice]:
    stale = [source for source in sources if source.version != dataset.versions.get(source.table or "")]
    return [Notice("stale", f"This uses a result computed before {source.name} changed.") for source in stale]


def _source(table: str, version: str, dataset: Dataset) -> Source:
    loaded = dataset.tables.get(table)
    return Source(loaded.source.name if loaded else table, version, table)
