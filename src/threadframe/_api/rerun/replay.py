"""Runs a thread's cells again, with no model, and makes new turns of them. Nothing here is stored."""

from __future__ import annotations

import re
import time
import uuid
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from threadframe._api.rerun.checks import FIXED_DATES, RerunChecks
from threadframe._export.cell_runs import (
    CellRun,
    iter_cell_runs,
    names_written_by_cell,
    required_cell_indexes,
)
from threadframe._export.transcript import Transcript
from threadframe._graph.cell_runner import CellRunner
from threadframe._graph.record import finalize_turn
from threadframe._language.words import is_korean
from threadframe._memory.journal import TurnToStore
from threadframe._memory.workspace import LAST_RESULT, RESULT_NAME, Workspace
from threadframe._models.messages import new_call_id
from threadframe._notices import turns
from threadframe._notices.notice import Language, Notice
from threadframe._prompt.evidence import current_turn_evidence
from threadframe._prompt.request import RESULT_SHARE
from threadframe._prompt.subject import describe_subject, next_subject
from threadframe._sandbox.cell_records import CellResult
from threadframe._sandbox.cell_syntax import free_names, undefined_name
from threadframe._sources.profile.column_facts import column_facts
from threadframe._turns import (
    JournalEntry,
    Reply,
    RerunSource,
    Step,
    Subject,
    Summary,
    ThreadOrigin,
    ToolCall,
    Window,
    initial_thread_state,
)

_RESULT_REFERENCE = re.compile(r"""(?<![\w.'"])result_\d+(?:_\d+)?\b""")
_TURNS_IN_THE_WINDOW = 20


@dataclass(frozen=True)
class ReplayedCell:
    """A cell that was run again."""

    original: CellRun
    result: CellResult
    rerun_warnings: Sequence[Notice]
    """The warnings about dates and numbers that are typed into it."""


class ThreadReplayer:
    """Runs the cells of one stored thread again, starting from an empty workspace."""

    def __init__(
        self,
        transcript: Transcript,
        runner: CellRunner,
        workspace: Workspace,
        today: date,
        origin: ThreadOrigin,
    ) -> None:
        self._transcript = transcript
        self._runner = runner
        self._workspace = workspace
        self._today = today
        self._origin = origin
        # A column may have been made private since. Its values in the code then become their pseudonyms.
        self._entries = runner.dataset.guard.protect_stored_record(transcript.entries)
        self._new_result_names: dict[str, str] = {}
        self._lost_in_turn: dict[str, int] = {}
        """For each variable that could not be computed again, the number of the old turn that made it."""
        self._checks = RerunChecks(self._entries, today)
        self._subject = Subject()

    def replay(self, chosen: Collection[int]) -> Iterator[tuple[TurnToStore, list[ReplayedCell]]]:
        """Yields a new turn for each chosen turn number, with the cells that the turn shows.

        A cell of another turn that they depend on runs unseen, in the first chosen turn after it.
        """
        runs = list(iter_cell_runs(self._entries, self._transcript.history))
        shown = [run.entry.number in chosen and not run.supporting for run in runs]
        changed = self._transcript.names_changed()
        variables = {name for names in changed.values() for name in names}
        written = [names_written_by_cell(run, changed, variables) for run in runs]
        waiting = deque(required_cell_indexes(runs, shown, written))
        old_entries = [entry for entry in self._entries if entry.number in chosen]
        for number, old in enumerate(old_entries, 1):
            self._workspace = self._workspace.next_turn(number, old.question)
            entry = JournalEntry(
                number=number,
                question=old.question,
                id=uuid.uuid4().hex[:16],
                at=time.time(),
                today=self._today.isoformat(),
                again=True,
                anonymous=old.anonymous,
            )
            cells = []
            while waiting and runs[waiting[0]].entry.number <= old.number:
                index = waiting.popleft()
                entry, cell = self._replay_cell(entry, runs[index], written[index], shown[index])
                if shown[index]:
                    cells.append(cell)
            if not any(notice.kind == FIXED_DATES for cell in cells for notice in cell.rerun_warnings):
                about_turn = self._checks.check_turn(old)
                cells = [replace(cell, rerun_warnings=[*cell.rerun_warnings, *about_turn]) for cell in cells]
            yield self._finish_turn(entry, old, cells), cells

    def _replay_cell(
        self, entry: JournalEntry, run: CellRun, written: set[str], is_shown: bool
    ) -> tuple[JournalEntry, ReplayedCell]:
        """Runs one cell again, and returns the new turn with that step added."""
        code = self._rename_results(run.code)
        result, failure = self._run_code(code, run)
        outcome, workspace, sources, notices = self._runner.process_result(
            code,
            result if is_shown else replace(result, charts=(), files=()),
            self._workspace,
            int(self._runner.meter.limit * RESULT_SHARE),
            lambda: current_turn_evidence(entry),
            entry.warnings,
        )
        assert outcome.cell
        if failure:
            notices.append(failure)

        # What a failed cell would have changed must go, or later cells would quietly use its older value.
        lost: set[str] = set()
        if result.failed:
            lost = written
        elif not result.result:
            lost = written & {run.result, LAST_RESULT}
        self._workspace = workspace.without(lost)
        for name in written:
            self._lost_in_turn.pop(name, None)
        self._lost_in_turn |= dict.fromkeys(lost, run.entry.number)
        if run.result and outcome.cell.kept_as:
            self._new_result_names[run.result] = outcome.cell.kept_as

        call = ToolCall(new_call_id(), "run_pandas", {"code": code})
        outcome = replace(outcome, cell=replace(outcome.cell, supporting=not is_shown))
        updated = replace(
            entry,
            steps=(*entry.steps, Step(Reply(calls=(call,)), (outcome,))),
            sources=(*entry.sources, *sources),
            warnings=(*entry.warnings, *notices),
        )
        return updated, ReplayedCell(run, result, self._checks.check_cell(run, written))

    def _rename_results(self, code: str) -> str:
        """Rewrites each `result_N` that the code reads to the name that the result has in the new thread."""
        read = free_names(code)

        def rename(match: re.Match[str]) -> str:
            name = match[0]
            return self._new_result_names.get(name, name) if name in read else name

        return _RESULT_REFERENCE.sub(rename, code)

    def _run_code(self, code: str, run: CellRun) -> tuple[CellResult, Notice | None]:
        """Runs a cell's code, and returns its result and, if it failed, a warning that says why."""
        # A result's name may now stand for another result, so a lost one must not even be looked up.
        lost_results = [
            name
            for name in free_names(run.code)
            if name in self._lost_in_turn and RESULT_NAME.fullmatch(name)
        ]
        missing: str | None
        if lost_results:
            result = CellResult("", failed=True)
            missing = lost_results[0]
        else:
            thread = (run.thread or {}) | {"today": self._today.isoformat()}
            result = self._runner.run(code, self._workspace, thread)
            if not result.failed:
                return result, None
            missing = undefined_name(result.output)
        turn = str(run.entry.number)
        if missing and missing in self._lost_in_turn:
            cause = turns.RERUN_NEEDS_LOST_VALUE(name=missing, turn=str(self._lost_in_turn[missing]))
            return replace(result, output=cause.message), turns.RERUN_CELL_FAILED(turn=turn, cause=cause)
        return result, turns.RERUN_CELL_FAILED(turn=turn, cause=result.output.partition("\n")[0])

    def _finish_turn(
        self, entry: JournalEntry, old: JournalEntry, cells: Sequence[ReplayedCell]
    ) -> TurnToStore:
        dataset = self._runner.dataset
        warnings = [*entry.warnings, *(notice for cell in cells for notice in cell.rerun_warnings)]
        if entry.number == 1:
            warnings += [*dataset.catalog.problems, *(notice for _, notice in dataset.left_out)]
        old_names = {new: name for name, new in self._new_result_names.items()}
        names = tuple(
            (cell.result, old_names[cell.result]) for cell in entry.cells if cell.result in old_names
        )
        entry = replace(
            entry,
            rerun_of=RerunSource(self._transcript.thread.key.thread_id, old.number, old.id, names),
            steps=(*entry.steps, Step(Reply(self._write_caption(entry, old, cells)))),
            sources=tuple(dict.fromkeys(entry.sources)),
            subject=describe_subject(entry, dataset, self._today),
            warnings=tuple(dict.fromkeys(warnings)),
        )
        self._subject = next_subject(entry, self._subject, dataset)
        first = max(1, entry.number - _TURNS_IN_THE_WINDOW + 1)
        state = initial_thread_state()
        state["window"] = Window(first)
        state["summary"] = Summary(through=first - 1)
        state["focus"] = [
            replace(item, turn=entry.number)
            for item in self._transcript.history.after(old.number)["focus"]
            if item.table and item.by == "user" and item.turn == old.number
        ]
        state["subject"] = self._subject
        state["versions"] = dataset.versions
        state["unlisted"] = dataset.unlisted
        state["definitions"] = [definition.reference() for definition in dataset.definitions]
        state["origin"] = self._origin
        return finalize_turn(entry, state, self._workspace)

    def _write_caption(self, entry: JournalEntry, old: JournalEntry, cells: Sequence[ReplayedCell]) -> str:
        """Writes the new turn's answer, in the question's language.

        The old answer is never shown: its numbers, and whatever it made of them, were about other data.
        """
        if not cells:
            status = turns.RERUN_HAS_NO_CODE()
        elif any(cell.result.failed for cell in cells):
            status = turns.RERUN_INCOMPLETE()
        else:
            status = turns.RERUN_DONE(today=entry.today)
        language: Language = "ko" if is_korean(entry.question) else "en"
        return "\n\n".join(notice.text(language) for notice in (status, *self._unchanged_files(entry, old)))

    def _unchanged_files(self, entry: JournalEntry, old: JournalEntry) -> Iterator[Notice]:
        """Names each dated file that is the same as before, although the turn's period has moved.

        Without a new export of that file, the period's figures would seem to have collapsed.
        """
        if old.today == entry.today or not any("today" in free_names(cell.code) for cell in entry.cells):
            return
        dataset = self._runner.dataset
        for table in (dataset.tables[name] for name in dataset.base.tables):
            is_unchanged = set(table.members or [dataset.base.tables[table.name].source]) <= set(old.sources)
            was_read = (table.name, table.source.version) in entry.tables_used
            if table.date_columns and not table.external and is_unchanged and was_read:
                span = column_facts(table, table.date_columns[0], ()).span.replace(" to ", " – ")
                if span:
                    yield turns.RERUN_FILE_UNCHANGED(source=table.source.name, table=table.name, span=span)
