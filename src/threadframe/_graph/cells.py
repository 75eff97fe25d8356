"""Run one cell, and work out what its result may be trusted for."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from threadframe._checks.cell.verdict import judge_cell
from threadframe._context.turns import Messages, clip_output, for_a_cell, is_stale
from threadframe._graph.answering import evidence
from threadframe._graph.run import Run
from threadframe._records import CellFinished, CellStarted, Notice, Source
from threadframe._sandbox.cells import CellResult
from threadframe._sandbox.codec.results import result_frame
from threadframe._storage.entries import Cell


@dataclass(frozen=True)
class Outcome:
    """What a tool call gave. `about` becomes the ToolMessage's artifact."""

    text: str
    failed: bool = False
    about: dict[str, Any] = field(default_factory=dict)


def run_cell(run: Run, messages: Messages, tokens: int, code: str) -> Outcome:
    dataset, workspace = run.dataset, run.workspace
    run.emit(CellStarted(dataset.pseudonyms.reveal(code)))
    cell = run.engine.sandbox.run(
        code,
        tables=dataset.pseudonyms.tables,
        version=dataset.catalog.version,
        load=workspace.load,
        variable_names=workspace.names,
        thread=_thread_for_cell(run),
        room_bytes=workspace.room_bytes,
        cancel=run.cancel,
    )
    whole = dataset.protect(cell.output)
    run.emit(CellFinished(dataset.pseudonyms.reveal(whole), cell.failed))
    versions = {} if cell.failed else _versions_behind(cell, run)
    notices = [*cell.notices, *_stale_notices(versions, run)]
    run.warn(*notices)
    advice = dataset.protect("\n".join([*(f"Warning: {n.message}" for n in notices), *cell.hints]))
    advice = run.meter.clip(advice, tokens // 2)
    output = clip_output(whole, tokens - run.meter.text(advice), run.meter)
    if cell.failed:
        run.cells.append(Cell(code, failed=True))
        return Outcome(_lines("Error:", output, advice), failed=True)

    def grounded(name: str) -> bool:
        stored = None if name in dataset.versions else workspace.get(name)
        return stored.grounded if stored else name in dataset.versions or name == "today"

    verdict = judge_cell(code, output, grounded, lambda: evidence(messages, run))
    frame = result_frame(cell.result) if cell.result else None
    rows = 1 if frame is None else len(frame)
    name = workspace.keep(
        cell,
        rows,
        versions,
        lambda name: verdict.result_grounded if name is None else name in verdict.grounded,
    )
    run.cells.append(Cell(code, failed=False, result=name))
    run.charts += cell.charts
    run.cite(*(_source(table, version, run) for table, version in versions.items()))

    # A stale result is marked in later turns. In this one, the user asked for it and has been warned.
    about: dict[str, Any] = {"versions": versions}
    if name and cell.result:
        about["handle"] = f"Result, kept as {name}: {dataset.protect(cell.result.summary)}"
    if verdict.evidence != output:
        about["evidence"] = _lines(verdict.evidence, advice)
    if rows != 1:
        about["rows"] = rows
    if cell.hints:
        about["advice"] = advice
    if is_stale(versions, dataset.versions):
        run.background.append(verdict.evidence)
    drawn = "The chart is shown to the user." if cell.charts else ""
    silent = "" if output or drawn else "(nothing: end the cell with an expression)"
    return Outcome(
        _lines(f"Result, kept as {name}:" if name else "Result:", output, silent, drawn, advice), about=about
    )


def _versions_behind(cell: CellResult, run: Run) -> dict[str, str]:
    """The table versions that the cell read, itself or through variables. A stale one wins."""
    current = run.dataset.versions
    versions = {table: current[table] for table in cell.tables_read if table in current}
    for name in cell.variables_read:
        if stored := run.workspace.get(name):
            for table, version in stored.versions.items():
                if table not in versions or version != current.get(table):
                    versions[table] = version
    return versions


def _stale_notices(versions: dict[str, str], run: Run) -> list[Notice]:
    return [
        Notice("stale", f"This uses a result computed before {_source(table, version, run).name} changed.")
        for table, version in versions.items()
        if version != run.dataset.versions.get(table)
    ]


def _source(table: str, version: str, run: Run) -> Source:
    loaded = run.dataset.catalog.tables.get(table)
    return Source(loaded.source.name if loaded else table, version, table)


def _thread_for_cell(run: Run) -> dict[str, Any]:
    return {
        "focus": [asdict(item) for item in run.context.focus],
        "events": for_a_cell(run.context.events),
        "today": run.today.isoformat(),
    }


def _lines(*parts: str) -> str:
    return "\n".join(part for part in parts if part)
