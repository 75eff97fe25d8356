"""Runs a thread's cells again on today's files, with no model, and says which results changed."""

from __future__ import annotations

import ast
import threading
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from pandas import DataFrame

from threadframe._analyst.archive import Archive
from threadframe._analyst.exporting import read_transcript
from threadframe._data.catalog import Data, open_catalog
from threadframe._data.dataset import Dataset
from threadframe._export.comparing import same_table
from threadframe._export.steps import CellRun, steps_of, written_names
from threadframe._export.transcript import Transcript
from threadframe._keys import ThreadKey
from threadframe._memory.workspace import LAST_RESULT, RESULT_NAME
from threadframe._sandbox.cells import CellResult, Variable
from threadframe._sandbox.codec.results import result_frame
from threadframe._sandbox.host.client import Sandbox
from threadframe._sandbox.names import undefined_in
from threadframe._settings import Settings
from threadframe._storage import variables
from threadframe._storage.opening import pseudonym_key


@dataclass(frozen=True)
class Rerun:
    """One cell, then and now. Where only its printed text changed, the tables hold that text's lines."""

    turn: int
    question: str
    code: str
    status: Literal["same", "changed", "failed"]
    before: DataFrame | None
    after: DataFrame | None
    error: str = ""


def rerun(archive: Archive, key: ThreadKey, data: Data, settings: Settings) -> list[Rerun]:
    """Stores nothing."""
    transcript = read_transcript(archive, archive.existing(key))
    opening = archive.opening(key)
    # The cells were written for the thread's pseudonyms, so they need the same ones again.
    settings = replace(settings, private_columns=opening.private_columns, redact=opening.redact)
    dataset = Dataset(open_catalog(data, settings), settings, pseudonym_key(archive.database))
    today = str(settings.today or opening.today or date.today())
    sandbox = Sandbox(
        timeout_seconds=settings.cell_timeout_seconds, limits=settings.limits, cache=settings.cache
    )
    with closing(sandbox):
        replay = _Replay(sandbox, dataset, today, settings.limits.max_variables_mb * 2**20)
        return [
            _compare(step, replay.run(step), archive, transcript, dataset)
            for step in steps_of(transcript.entries, transcript.history)
        ]


class _Replay:
    """Holds the variables as the cells make them again. None comes from the store."""

    def __init__(self, sandbox: Sandbox, dataset: Dataset, today: str, limit_bytes: int) -> None:
        self._sandbox = sandbox
        self._dataset = dataset
        self._today = today
        self._limit_bytes = limit_bytes
        self._variables: dict[str, Variable] = {}
        self._lost_in: dict[str, int] = {}

    def run(self, step: CellRun) -> CellResult:
        held = sum(len(value.data) for name, value in self._variables.items() if name != LAST_RESULT)
        cell = self._sandbox.run(
            step.code,
            tables=self._dataset.frames,
            version=self._dataset.catalog.version,
            load=self._variables.get,
            variable_names=list,
            thread=(step.thread or {}) | {"today": self._today},
            room_bytes=self._limit_bytes - held,
            cancel=threading.Event(),
        )
        if cell.failed and (name := undefined_in(cell.output)) in self._lost_in:
            cause = f"It needs {name}, which turn {self._lost_in[name]} could not compute again."
            cell = replace(cell, output=cause)
        self._keep(step, cell)
        return cell

    def _keep(self, step: CellRun, cell: CellResult) -> None:
        # What a failed cell would have changed must go, or later cells would quietly use its older value.
        gone = written_names(step.code) if cell.failed else cell.deleted
        changes: dict[str, Variable | None] = {**dict.fromkeys(gone), **cell.saved}
        changes = {name: value for name, value in changes.items() if not RESULT_NAME.fullmatch(name)}
        if step.result:
            changes |= {step.result: cell.result, LAST_RESULT: cell.result}
        for name, value in changes.items():
            if value is not None:
                self._variables[name] = value
                continue
            self._variables.pop(name, None)
            if name not in self._dataset.versions:
                self._lost_in[name] = step.entry.number


def _compare(
    step: CellRun, cell: CellResult, archive: Archive, transcript: Transcript, dataset: Dataset
) -> Rerun:
    with archive.database.read() as sql:
        stored = variables.load(sql, transcript.thread, step.result) if step.result else None
    before = result_frame(stored.value) if stored else None
    after = result_frame(cell.result) if cell.result else None
    same = same_table(before, after)
    if same and not cell.failed:
        if printed := _changed_text(step, cell, dataset):
            before, after = printed
        same = not printed and (not cell.charts or set(cell.charts) <= set(transcript.charts(step.entry)))
    names = dataset.guard
    return Rerun(
        turn=step.entry.number,
        question=names.reveal(step.entry.question),
        code=names.reveal(step.code),
        status="failed" if cell.failed else "same" if same else "changed",
        before=None if before is None else names.reveal_frame(before),
        after=None if after is None else names.reveal_frame(after),
        error=names.reveal(cell.output) if cell.failed else "",
    )


def _changed_text(step: CellRun, cell: CellResult, dataset: Dataset) -> tuple[DataFrame, DataFrame] | None:
    """Only as much of a cell's output as the model saw is stored, so only that much can be compared."""
    calls = (node.func for node in ast.walk(ast.parse(step.code)) if isinstance(node, ast.Call))
    prints = any(isinstance(name, ast.Name) and name.id in ("print", "display") for name in calls)
    if cell.result and not prints:
        return None
    seen, output = step.outcome.output, dataset.guard.protect(cell.output)
    if output.startswith(seen) if step.outcome.cell and step.outcome.cell.clipped else output == seen:
        return None
    return DataFrame({"printed": seen.splitlines()}), DataFrame({"printed": output.splitlines()})
