"""Reruns a thread on today's files and date, to report what has changed or to store a new thread."""

from __future__ import annotations

import ast
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from pandas import DataFrame

from threadframe._api.archive import Archive
from threadframe._api.exports import read_transcript, select_turn_numbers
from threadframe._api.rerun.comparison import is_same_table
from threadframe._api.rerun.findings import find_differences
from threadframe._api.rerun.new_files import match_files
from threadframe._api.rerun.replay import ReplayedCell, RerunPlan, ThreadReplayer
from threadframe._api.rerun.settling import settle_finding
from threadframe._api.thread_origin import build_thread_origin
from threadframe._background import raise_if_cancelled
from threadframe._errors import AnalystError
from threadframe._export.cell_runs import CellRun
from threadframe._export.transcript import Transcript
from threadframe._graph.cell_runner import CellRunner
from threadframe._keys import ThreadKey
from threadframe._memory.journal import Journal, PrivacyExposure
from threadframe._memory.workspace import Workspace
from threadframe._models.tokens import estimate_tokens
from threadframe._notices import reruns, turns
from threadframe._notices.notice import Notice
from threadframe._prompt.token_meter import TokenMeter
from threadframe._records import RerunFinding, Turn
from threadframe._sandbox.cell_records import Variable
from threadframe._sandbox.codec.cell_files import FIGURE_SIGNATURES
from threadframe._sandbox.codec.results import result_frame, result_tables
from threadframe._sandbox.host.sandbox import Sandbox
from threadframe._settings import DEFAULT_BUDGET_TOKENS, Settings
from threadframe._sources.catalog import Data
from threadframe._sources.dataset import Dataset
from threadframe._sources.dataset_manager import DatasetManager
from threadframe._sources.source_manager import SourceManager
from threadframe._storage import accepted_findings, variables
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variables import StoredVariable

Status = Literal["same", "changed", "failed"]


@dataclass(frozen=True)
class CellComparison:
    """One cell's result when it first ran and now.

    Where only its printed text changed, `before` and `after` hold that text's lines.
    """

    turn: int
    question: str
    code: str
    status: Status
    before: DataFrame | None
    after: DataFrame | None
    error: str = ""
    warning: str = ""
    """The messages of `notices`, joined."""
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Rerunner:
    """Runs stored threads again on the given data, with no model."""

    archive: Archive
    data: Data
    settings: Settings
    datasets: DatasetManager
    sandbox: Sandbox
    cancel: threading.Event

    def check(self, key: ThreadKey) -> list[RerunFinding]:
        """Compares today's files with those that a thread read. It runs no cell."""
        transcript = read_transcript(self.archive, self.archive.require_existing(key))
        dataset = self._dataset_for(transcript)
        reveal = dataset.guard.reveal_record
        return [
            RerunFinding(
                finding.id, reveal(finding.notice), reveal(tuple(one.label for one in finding.choices))
            )
            for finding in self._plan(transcript, dataset, None).findings
        ]

    def settle(self, key: ThreadKey, finding_id: str, choice: int) -> None:
        """Keeps the choice at this position for one of `check`'s findings, and reads the files again."""
        transcript = read_transcript(self.archive, self.archive.require_existing(key))
        dataset = self._dataset_for(transcript)
        findings = self._plan(transcript, dataset, None).findings
        finding = next((finding for finding in findings if finding.id == finding_id), None)
        if finding is None or choice not in range(len(finding.choices)):
            raise AnalystError(reruns.FINDING_GONE())
        personal = not transcript.entries[-1].anonymous
        settle_finding(finding, finding.choices[choice], self.archive, key, dataset, personal=personal)
        self.datasets.refresh()

    def compare(self, key: ThreadKey, turn_numbers: Iterable[int] | None) -> list[CellComparison]:
        """Runs these turns again, or all, and compares each cell's result with the old. It stores nothing."""
        transcript = read_transcript(self.archive, self.archive.require_existing(key))
        dataset = self._dataset_for(transcript)
        replayer = self._make_replayer(transcript, key, dataset, turn_numbers)
        return [
            _compare_cell(cell, self.archive, transcript, dataset)
            for _, cells in replayer.replay()
            for cell in cells
        ]

    def store(
        self,
        key: ThreadKey,
        new_key: ThreadKey,
        turn_numbers: Iterable[int] | None,
        on_step: Callable[[int, int], None] = lambda step, total: None,
    ) -> list[Turn]:
        """Runs these turns again, or all, and stores them as a new thread, whole or not at all.

        `on_step` is told the number of each new turn as it begins, and how many there are.
        """
        archive = self.archive
        with archive.both_locked(key, new_key, self.cancel):
            transcript = read_transcript(archive, archive.require_existing(key))
            new = archive.thread(archive.require_unused(new_key))
            dataset = self._dataset_for(transcript)
            replayer = self._make_replayer(transcript, new_key, dataset, turn_numbers)
            finished = [turn for turn, _ in replayer.replay(on_step)]
            raise_if_cancelled(self.cancel)
            if transcript.entries[-1].anonymous:
                # What an anonymous caller taught holds for that thread alone, so the new one needs a copy.
                own = archive.journal.definitions(transcript.thread, anonymous=True)
                finished[0] = replace(finished[0], definitions=[one for one in own if one.thread_id])
            outline = archive.stored_outline(key)
            journal = Journal(archive.database, archive.vault, dataset.guard)
            journal.add_thread(new, finished, outline and replayer.carry_over(outline))
            archive.checkpoint(new_key)
            return archive.history(new_key)

    @property
    def _today(self) -> date:
        return self.settings.today or date.today()

    def _dataset_for(self, transcript: Transcript) -> Dataset:
        # The cells were written for the thread's pseudonyms, so they need the same ones again.
        key = transcript.thread.key
        dataset = self.datasets.for_thread(self.archive.privacy(key), key.user_id, for_a_model=False)
        own = self.archive.journal.definitions(transcript.thread, anonymous=transcript.entries[-1].anonymous)
        return self.datasets.with_definitions(dataset, own, self._today, self.cancel.is_set)

    def _plan(
        self, transcript: Transcript, dataset: Dataset, turn_numbers: Iterable[int] | None
    ) -> RerunPlan:
        if turn_numbers is None and transcript.outline:
            turn_numbers = [section.turn for section in transcript.outline.sections]
        chosen = select_turn_numbers(transcript, turn_numbers)
        state = transcript.history.after(transcript.thread.head)
        read = dict.fromkeys(name for entry in transcript.entries for name, _ in sorted(entry.tables_used))
        match = match_files(read, state, dataset)
        with self.archive.database.read() as sql:
            accepted = accepted_findings.for_user(sql, transcript.thread.key.owner)
        findings = find_differences(match, state["baselines"], dataset)
        return RerunPlan(chosen, match, [finding for finding in findings if finding.id not in accepted])

    def _make_replayer(
        self, transcript: Transcript, key: ThreadKey, dataset: Dataset, turn_numbers: Iterable[int] | None
    ) -> ThreadReplayer:
        def old_result(run: CellRun) -> Variable | None:
            with self.archive.database.read() as sql:
                stored = variables.load(sql, transcript.thread, run.result) if run.result else None
            return stored.value if stored else None

        runner = CellRunner(
            self.sandbox, dataset, TokenMeter(estimate_tokens, DEFAULT_BUDGET_TOKENS), self.cancel
        )
        workspace = Workspace(
            self.archive.database, ThreadRow(key), "", self.settings.limits, dataset, PrivacyExposure()
        )
        # With no model to follow, the new thread is as private as the old one.
        privacy = self.archive.privacy(transcript.thread.key).joined(dataset.guard.privacy)
        origin = build_thread_origin(self.data, self.settings, privacy, dataset.hidden_columns)
        plan = self._plan(transcript, dataset, turn_numbers)
        return ThreadReplayer(transcript, plan, old_result, runner, workspace, self._today, origin)


@contextmanager
def open_rerunner(archive: Archive, data: Data, settings: Settings) -> Iterator[Rerunner]:
    """Opens a `Rerunner` with a sandbox of its own, for a caller who has no `Service`."""
    sandbox = Sandbox(
        timeout_seconds=settings.cell_timeout_seconds, limits=settings.limits, cache=settings.cache
    )
    with closing(sandbox), closing(SourceManager(settings)) as sources:
        datasets = archive.attach_datasets(data, sources, settings)
        yield Rerunner(archive, data, settings, datasets, sandbox, threading.Event())


def _compare_cell(
    replayed: ReplayedCell, archive: Archive, transcript: Transcript, dataset: Dataset
) -> CellComparison:
    original = replayed.original
    cell = replayed.result
    with archive.database.read() as sql:
        stored = variables.load(sql, transcript.thread, original.result) if original.result else None
    before, after, is_same = _compare_results(stored, cell.result)
    if is_same and not cell.failed:
        if printed := _compare_printed_text(replayed):
            before, after = printed
        is_same = not printed and _has_same_attachments(replayed, transcript)

    status: Status = "same"
    if cell.failed:
        status = "failed"
    elif not is_same:
        status = "changed"
    notices = list(replayed.warnings)
    if replayed.refusal:
        notices.append(reruns.NO_RESULT(cause=replayed.refusal))
    if stored and stored.cut and not is_same:
        notices.append(turns.ROWS_NOT_COMPARED(name=stored.name))
    guard = dataset.guard
    notices = guard.reveal_record(notices)
    return CellComparison(
        turn=original.entry.number,
        question=guard.reveal(original.entry.question),
        code=guard.reveal(original.code),
        status=status,
        before=None if before is None else guard.reveal_frame(before),
        after=None if after is None else guard.reveal_frame(after),
        error=guard.reveal(cell.output) if cell.failed else "",
        warning=" ".join(notice.message for notice in notices),
        notices=tuple(notices),
    )


def _compare_results(
    stored: StoredVariable | None, result: Variable | None
) -> tuple[DataFrame | None, DataFrame | None, bool]:
    """Returns the old and the new table to show, and whether the results are the same.

    Of a result with several tables, the first that differs is shown. A result that is no longer kept whole
    is compared by its hash.
    """
    after = result_frame(result) if result else None
    if stored and stored.cut:
        return None, after, result is not None and variables.digest_of(result.data) == stored.cut
    before = result_frame(stored.value) if stored else None
    if is_same_table(before, after):
        return before, after, True
    if stored and result:
        for (_, old), (_, new) in zip(result_tables(stored.value), result_tables(result), strict=False):
            if not is_same_table(old, new):
                return old, new, False
    return before, after, False


def _compare_printed_text(replayed: ReplayedCell) -> tuple[DataFrame, DataFrame] | None:
    """Returns the old and the new lines that a cell printed, if they differ.

    Only as much of the output as the model saw is stored, so only that much can be compared.
    """
    cell = replayed.result
    nodes = ast.walk(ast.parse(replayed.original.code))
    functions = (node.func for node in nodes if isinstance(node, ast.Call))
    prints = any(
        isinstance(function, ast.Name) and function.id in ("print", "display") for function in functions
    )
    if (cell.result or cell.files) and not prints:
        return None
    old = replayed.original.outcome
    was_clipped = old.cell and old.cell.clipped
    if cell.output == old.output or (was_clipped and cell.output.startswith(old.output)):
        return None
    return DataFrame({"printed": old.output.splitlines()}), DataFrame({"printed": cell.output.splitlines()})


def _has_same_attachments(replayed: ReplayedCell, transcript: Transcript) -> bool:
    """Whether each chart and file that the cell made is among those that its turn stored."""
    entry = replayed.original.entry
    made = set(replayed.result.charts)
    if entry.files:  # A turn stored in format 1 has no files to compare.
        made.update(file.data for file in replayed.result.files if file.kind not in FIGURE_SIGNATURES)
    return not made or made <= {*transcript.charts(entry), *transcript.files(entry)}
