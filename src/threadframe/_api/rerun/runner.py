"""A thread on today's files and date, with no model: what has changed, or a new thread to go on in."""

from __future__ import annotations

import ast
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Literal

from pandas import DataFrame

from threadframe._api.archive import Archive
from threadframe._api.exports import attach_datasets, read_transcript, select_turn_numbers
from threadframe._api.rerun.checks import FIXED_DATES
from threadframe._api.rerun.comparison import is_same_table
from threadframe._api.rerun.replay import ReplayedCell, ThreadReplayer
from threadframe._api.thread_origin import build_thread_origin
from threadframe._export.transcript import Transcript
from threadframe._graph.cell_runner import CellRunner
from threadframe._keys import ThreadKey
from threadframe._memory.journal import Journal, PrivacyExposure
from threadframe._memory.workspace import Workspace
from threadframe._models.tokens import estimate_tokens
from threadframe._prompt.token_meter import TokenMeter
from threadframe._records import Turn
from threadframe._sandbox.codec.cell_files import FIGURE_SIGNATURES
from threadframe._sandbox.codec.results import result_frame, result_tables
from threadframe._sandbox.host.sandbox import Sandbox
from threadframe._settings import DEFAULT_BUDGET_TOKENS, Settings
from threadframe._sources.catalog import Data
from threadframe._sources.dataset import Dataset
from threadframe._sources.dataset_manager import DatasetManager
from threadframe._sources.source_manager import SourceManager
from threadframe._storage import variables
from threadframe._storage.threads import ThreadRow


@dataclass(frozen=True)
class CellComparison:
    """One cell, then and now. Where only its printed text changed, the tables hold that text's lines."""

    turn: int
    question: str
    code: str
    status: Literal["same", "changed", "fixed_dates", "failed"]
    before: DataFrame | None
    after: DataFrame | None
    error: str = ""
    warning: str = ""


@dataclass(frozen=True)
class Rerunner:
    archive: Archive
    data: Data
    settings: Settings
    datasets: DatasetManager
    sandbox: Sandbox
    cancel: threading.Event

    def compare(self, key: ThreadKey, turns: Iterable[int] | None) -> list[CellComparison]:
        """Stores nothing."""
        transcript = read_transcript(self.archive, self.archive.require_existing(key))
        replay, dataset = self._replay(transcript, key)
        return [
            _compared(each, self.archive, transcript, dataset)
            for _, cells in replay.turns(select_turn_numbers(transcript, turns))
            for each in cells
        ]

    def store(self, key: ThreadKey, new_key: ThreadKey, turns: Iterable[int] | None) -> list[Turn]:
        """The new thread is stored whole or not at all."""
        archive = self.archive
        with archive.both_locked(key, new_key, self.cancel):
            transcript = read_transcript(archive, archive.require_existing(key))
            new = archive.thread(archive.require_unused(new_key))
            replay, dataset = self._replay(transcript, new_key)
            finished = [turn for turn, _ in replay.turns(select_turn_numbers(transcript, turns))]
            Journal(archive.database, archive.vault, dataset.guard).add_thread(new, finished)
            archive.checkpoint(new_key)
            return archive.history(new_key)

    def _replay(self, transcript: Transcript, key: ThreadKey) -> tuple[ThreadReplayer, Dataset]:
        # The cells were written for the thread's pseudonyms, so they need the same ones again.
        settings, before = self.settings, self.archive.privacy(transcript.thread.key)
        dataset = self.datasets.for_thread(before, for_a_model=False)
        bench = CellRunner(
            self.sandbox, dataset, TokenMeter(estimate_tokens, DEFAULT_BUDGET_TOKENS), self.cancel
        )
        empty = Workspace(
            self.archive.database, ThreadRow(key), "", settings.limits, dataset, PrivacyExposure()
        )
        # With no model to follow, the new thread is as private as the old one.
        opening = build_thread_origin(
            self.data, settings, before.joined(dataset.guard.privacy), dataset.hidden_columns
        )
        return ThreadReplayer(transcript, bench, empty, settings.today or date.today(), opening), dataset


@contextmanager
def open_rerunner(archive: Archive, data: Data, settings: Settings) -> Iterator[Rerunner]:
    """For a caller who has no Service, and needs no model."""
    sandbox = Sandbox(
        timeout_seconds=settings.cell_timeout_seconds, limits=settings.limits, cache=settings.cache
    )
    with closing(sandbox), closing(SourceManager(settings)) as sources:
        datasets = attach_datasets(archive, data, settings, sources)
        yield Rerunner(archive, data, settings, datasets, sandbox, threading.Event())


def _compared(
    replayed: ReplayedCell, archive: Archive, transcript: Transcript, dataset: Dataset
) -> CellComparison:
    step, cell, names = replayed.step, replayed.cell, dataset.guard
    with archive.database.read() as sql:
        stored = variables.load(sql, transcript.thread, step.result) if step.result else None
    before = result_frame(stored.value) if stored else None
    after = result_frame(cell.result) if cell.result else None
    same = is_same_table(before, after)
    if stored and stored.cut:
        before, same = None, cell.result is not None and variables.digest_of(cell.result.data) == stored.cut
    elif stored and cell.result and not same:
        pairs = zip(result_tables(stored.value), result_tables(cell.result), strict=False)
        differing = ((old, new) for (_, old), (_, new) in pairs if not is_same_table(old, new))
        before, after = next(differing, (before, after))
    if same and not cell.failed:
        if printed := _changed_text(replayed):
            before, after = printed
        # A turn stored in format 1 has no files to compare.
        made = [
            *cell.charts,
            *(file.data for file in cell.files if step.entry.files and file.kind not in FIGURE_SIGNATURES),
        ]
        same = not printed and (
            not made or set(made) <= {*transcript.charts(step.entry), *transcript.files(step.entry)}
        )
    notices = [notice.message for notice in replayed.rerun_warnings]
    if stored and stored.cut and not same:
        notices.append(f"The whole of {stored.name} is no longer kept, so its rows were not compared.")
    dated = any(notice.kind == FIXED_DATES for notice in replayed.rerun_warnings)
    unchanged: Literal["fixed_dates", "same"] = "fixed_dates" if dated else "same"
    return CellComparison(
        turn=step.entry.number,
        question=names.reveal(step.entry.question),
        code=names.reveal(step.code),
        status="failed" if cell.failed else unchanged if same else "changed",
        before=None if before is None else names.reveal_frame(before),
        after=None if after is None else names.reveal_frame(after),
        error=names.reveal(cell.output) if cell.failed else "",
        warning=names.reveal(" ".join(notices)),
    )


def _changed_text(replayed: ReplayedCell) -> tuple[DataFrame, DataFrame] | None:
    """Only as much of a cell's output as the model saw is stored, so only that much can be compared."""
    step, cell = replayed.step, replayed.cell
    calls = (node.func for node in ast.walk(ast.parse(step.code)) if isinstance(node, ast.Call))
    prints = any(isinstance(name, ast.Name) and name.id in ("print", "display") for name in calls)
    if (cell.result or cell.files) and not prints:
        return None
    seen, output = step.outcome.output, cell.output
    if output.startswith(seen) if step.outcome.cell and step.outcome.cell.clipped else output == seen:
        return None
    return DataFrame({"printed": seen.splitlines()}), DataFrame({"printed": output.splitlines()})
