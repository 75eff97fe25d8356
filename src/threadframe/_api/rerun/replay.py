"""Runs a thread's cells again, with no model, and makes new turns of them. Nothing here is stored."""

from __future__ import annotations

import time
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from pandas import DataFrame

from threadframe._api.rerun.checks import (
    check_findings,
    code_with_definitions,
    explain_failure,
    require_a_match,
)
from threadframe._api.rerun.comparison import flat_tables, is_same_table
from threadframe._api.rerun.findings import Finding
from threadframe._api.rerun.new_files import FileMatch
from threadframe._api.rerun.periods import PeriodCheck
from threadframe._api.rerun.preparation import CellPreparer, PreparedCell
from threadframe._api.rerun.refusal import StepRefused
from threadframe._export.cell_runs import (
    CellRun,
    iter_cell_runs,
    names_written_by_cell,
    required_cell_indexes,
)
from threadframe._export.transcript import Transcript
from threadframe._graph.cell_runner import CellRunner
from threadframe._graph.record import finalize_turn
from threadframe._language.periods import has_explicit_date
from threadframe._language.words import is_korean
from threadframe._memory.journal import TurnToStore
from threadframe._memory.outlines import outline_for_rerun
from threadframe._memory.workspace import LAST_RESULT, RESULT_NAME, Workspace
from threadframe._models.messages import new_call_id
from threadframe._notices import reruns, turns
from threadframe._notices.notice import Language, Notice
from threadframe._prompt.evidence import current_turn_evidence
from threadframe._prompt.request import RESULT_SHARE
from threadframe._prompt.subject import describe_subject, next_subject
from threadframe._sandbox.cell_records import CellResult, Variable
from threadframe._sandbox.cell_syntax import free_names, undefined_name
from threadframe._sandbox.codec.results import result_frame
from threadframe._sources.baseline import update_baselines
from threadframe._turns import (
    JournalEntry,
    Outline,
    Reply,
    RerunSource,
    Step,
    Subject,
    Summary,
    TableBaseline,
    ThreadOrigin,
    ToolCall,
    Window,
    initial_thread_state,
)

_TURNS_IN_THE_WINDOW = 20


@dataclass(frozen=True)
class RerunPlan:
    """The turns to run again, and what was found when today's files were compared with the old."""

    chosen: Collection[int]
    match: FileMatch
    findings: Sequence[Finding]
    """Those that the user has not accepted."""


@dataclass(frozen=True)
class ReplayedCell:
    """A cell that was run again."""

    original: CellRun
    result: CellResult
    refusal: Notice | None
    """Why it has no result, if it has none."""
    warnings: Sequence[Notice]


class ThreadReplayer:
    """Runs the cells of one stored thread again, starting from an empty workspace."""

    def __init__(
        self,
        transcript: Transcript,
        plan: RerunPlan,
        old_result: Callable[[CellRun], Variable | None],
        runner: CellRunner,
        workspace: Workspace,
        today: date,
        origin: ThreadOrigin,
    ) -> None:
        self._transcript = transcript
        self._plan = plan
        self._runner = runner
        self._dataset = dataset = runner.dataset
        self._workspace = workspace
        self._today = today
        self._origin = origin
        # A column may have been made private since. Its values in the code then become their pseudonyms.
        self._entries = dataset.guard.protect_stored_record(transcript.entries)
        self._runs = list(iter_cell_runs(self._entries, transcript.history))
        self._preparer = CellPreparer(
            self._entries,
            self._runs,
            transcript.history,
            lambda run: flat_tables(old_result(run)),
            dataset,
            plan.match,
            today,
        )
        self._periods = PeriodCheck(dataset, plan.match.unchanged, today)
        self._result_names: dict[str, str] = {}
        """The new name of each result that has been computed again."""
        self._results: dict[int, CellResult] = {}
        self._lost: dict[str, Notice] = {}
        """For each variable that could not be computed again, what a cell that needs it is refused with."""
        self._subject = Subject()
        self._baselines: dict[str, TableBaseline] = {}

    def replay(
        self, on_step: Callable[[int, int], None] = lambda step, total: None
    ) -> Iterator[tuple[TurnToStore, list[ReplayedCell]]]:
        """Yields a new turn for each chosen one, with the cells that the turn shows.

        A cell of another turn that they depend on runs unseen, in the first chosen turn after it.
        """
        runs = self._runs
        shown = [run.entry.number in self._plan.chosen and not run.supporting for run in runs]
        changed = self._transcript.names_changed()
        variables = {name for names in changed.values() for name in names}
        written = [names_written_by_cell(run, changed, variables) for run in runs]
        waiting = deque(self._required_cells(shown, written))
        old_entries = [entry for entry in self._entries if entry.number in self._plan.chosen]
        for number, old in enumerate(old_entries, 1):
            on_step(number, len(old_entries))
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
                entry, cell = self._replay_cell(entry, index, written[index], shown[index])
                if shown[index]:
                    cells.append(cell)
            yield self._finish_turn(entry, old, cells), cells

    def carry_over(self, outline: Outline) -> Outline:
        """Returns the new thread's outline, once all turns have been replayed."""

        def retitle(text: str, *numbers: int) -> str:
            return self._preparer.retitle(text, numbers, self._new_tables)

        sections = tuple(replace(one, heading=retitle(one.heading, one.turn)) for one in outline.sections)
        title = retitle(outline.title, *(section.turn for section in sections))
        numbers = {old: new for new, old in enumerate(sorted(self._plan.chosen), 1)}
        return outline_for_rerun(Outline(sections, title), numbers, self._result_names)

    def _required_cells(self, shown: list[bool], written: list[set[str]]) -> list[int]:
        """Returns the cells that are shown, and those whose variables they use or results they copied."""
        wanted = list(shown)
        examined: set[int] = set()
        while True:
            required = required_cell_indexes(self._runs, wanted, written)
            if len(required) == len(self._runs) or examined.issuperset(required):
                return required
            for index in set(required) - examined:
                examined.add(index)
                for source in self._preparer.sources_of(index):
                    wanted[source] = True

    def _replay_cell(
        self, entry: JournalEntry, index: int, written: set[str], is_shown: bool
    ) -> tuple[JournalEntry, ReplayedCell]:
        """Runs one cell again, and returns the new turn with that step added."""
        run = self._runs[index]
        code = run.code
        warnings: list[Notice] = []
        refusal = None
        result = CellResult("", failed=True)
        try:
            self._require_results(run)
            prepared = self._preparer.prepare(index, self._result_names, self._new_tables)
            code = prepared.code
            entry = replace(entry, named_values=tuple(sorted({*entry.named_values, *prepared.named_values})))
            warnings = self._check_before(prepared, run)
            result = self._run_code(code, run, self._today)
            self._check_after(prepared, run, result)
        except StepRefused as refused:
            refusal = refused.cause
            # The cell's own error is kept for whoever reads its code.
            has_own_error = result.failed and result.output and not reruns.NEEDS_LOST_STEP.made(refusal)
            result = CellResult(result.output if has_own_error else refusal.message, failed=True)
        self._results[index] = result
        outcome, workspace, sources, notices = self._runner.process_result(
            code,
            result if is_shown else replace(result, charts=(), files=()),
            self._workspace,
            int(self._runner.meter.limit * RESULT_SHARE),
            lambda: current_turn_evidence(entry),
            entry.warnings,
        )
        assert outcome.cell
        self._workspace = workspace
        self._drop_lost_values(run, written, result, refusal)
        if run.result and outcome.cell.kept_as:
            self._result_names[run.result] = outcome.cell.kept_as
        if refusal and is_shown:
            notices.append(reruns.NO_RESULT(cause=refusal))

        call = ToolCall(new_call_id(), "run_pandas", {"code": code})
        outcome = replace(outcome, cell=replace(outcome.cell, supporting=not is_shown))
        updated = replace(
            entry,
            steps=(*entry.steps, Step(Reply(calls=(call,)), (outcome,))),
            sources=(*entry.sources, *sources),
            warnings=(*entry.warnings, *notices, *warnings),
        )
        return updated, ReplayedCell(run, result, refusal, warnings)

    def _drop_lost_values(
        self, run: CellRun, written: set[str], result: CellResult, refusal: Notice | None
    ) -> None:
        """Deletes what a cell should have made and did not, or later cells would quietly use older values."""
        lost: set[str] = set()
        if result.failed:
            lost = written
        elif not result.result:
            lost = written & {run.result, LAST_RESULT}
        self._workspace = self._workspace.without(name for name in lost if not RESULT_NAME.fullmatch(name))
        for name in written:
            self._lost.pop(name, None)
        cause = refusal or reruns.CODE_FAILED()
        if not reruns.NEEDS_LOST_STEP.made(cause):
            cause = reruns.NEEDS_LOST_STEP(turn=str(run.entry.number), cause=cause)
        self._lost |= dict.fromkeys(lost, cause)

    def _new_tables(self, index: int) -> list[DataFrame] | None:
        result = self._results.get(index)
        return None if result is None or result.failed else flat_tables(result.result)

    def _require_results(self, run: CellRun) -> None:
        # A result's name may now stand for another result, so a lost one must not even be looked up.
        for name in free_names(run.code):
            if name in self._lost and RESULT_NAME.fullmatch(name):
                raise StepRefused(self._lost[name])

    def _check_before(self, cell: PreparedCell, run: CellRun) -> list[Notice]:
        """Returns the warnings for a cell that may run, or raises StepRefused."""
        texts = code_with_definitions(cell.code, run, self._dataset)
        warnings = check_findings(cell, texts, self._plan.findings)
        if cell.period:
            self._periods.require_rows(" ".join(texts.values()), cell.tables, cell.period)
        match = self._plan.match
        is_next_month = not match.unchanged.issuperset(match.successors.values()) or match.new
        if is_next_month and run.entry.today != str(self._today) and match.unchanged.issuperset(cell.tables):
            files = (self._dataset.tables[name].source.name for name in cell.tables)
            warnings += [reruns.FILE_IS_OLD(source=name, day=run.entry.today) for name in files]
        return warnings

    def _check_after(self, cell: PreparedCell, run: CellRun, result: CellResult) -> None:
        """Raises StepRefused if a cell failed, or if its result cannot be what was asked for."""
        if result.failed:
            lost = self._lost.get(undefined_name(result.output) or "")
            raise StepRefused(lost or explain_failure(cell, result, self._dataset))
        require_a_match(result, run)
        first_day = date.fromisoformat(run.entry.today)
        is_named = cell.period and not cell.period.has_moved and has_explicit_date(run.entry.question)
        if is_named and first_day != self._today and "today" in free_names(cell.code):
            # It may take no more than the year from today's date, so both dates are tried.
            as_first_run = self._run_code(cell.code, run, first_day)
            frames = [result_frame(one.result) if one.result else None for one in (result, as_first_run)]
            if not is_same_table(*frames) or (not result.result and result.saved != as_first_run.saved):
                raise StepRefused(reruns.NAMED_PERIOD_MOVED())

    def _run_code(self, code: str, run: CellRun, today: date) -> CellResult:
        return self._runner.run(code, self._workspace, (run.thread or {}) | {"today": today.isoformat()})

    def _finish_turn(
        self, entry: JournalEntry, old: JournalEntry, cells: Sequence[ReplayedCell]
    ) -> TurnToStore:
        dataset = self._dataset
        workspace = self._workspace
        warnings = list(entry.warnings)
        if (
            not cells
            and old.rerun_of
            and any(notice.kind == reruns.NO_RESULT.kind for notice in old.warnings)
        ):
            warnings.append(reruns.NO_RESULT(cause=reruns.HAD_NO_RESULT(thread=old.rerun_of.thread_id)))
        if entry.number == 1:
            warnings += [*dataset.catalog.problems, *(notice for _, notice in dataset.left_out)]
            warnings += [
                finding.notice for finding in self._plan.findings if reruns.UNREAD_FILE.made(finding.notice)
            ]
        if cells and cells[-1].refusal:
            # What only led up to the answer must not be taken for it.
            entry = _with_results_hidden(entry)
            workspace = workspace.without_attachments()
        is_complete = not any(notice.kind == reruns.NO_RESULT.kind for notice in warnings)
        old_names = [cell.original.result for cell in cells if cell.original.result in self._result_names]
        result_names = tuple((self._result_names[name], name) for name in old_names if name)
        entry = replace(
            entry,
            steps=(*entry.steps, Step(Reply(_write_caption(entry, bool(cells), is_complete)))),
            sources=tuple(dict.fromkeys(entry.sources)),
            subject=describe_subject(entry, dataset, self._today),
            warnings=tuple(dict.fromkeys(warnings)),
            rerun_of=RerunSource(self._transcript.thread.key.thread_id, old.number, old.id, result_names),
        )
        self._subject = next_subject(entry, self._subject, dataset)
        self._baselines = update_baselines(self._baselines, entry, dataset)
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
        state["baselines"] = self._baselines
        state["origin"] = self._origin
        return finalize_turn(entry, state, workspace)


def _with_results_hidden(entry: JournalEntry) -> JournalEntry:
    steps = []
    for step in entry.steps:
        (outcome,) = step.outcomes
        assert outcome.cell
        steps.append(replace(step, outcomes=(replace(outcome, cell=replace(outcome.cell, supporting=True)),)))
    return replace(entry, steps=tuple(steps))


def _write_caption(entry: JournalEntry, has_cells: bool, is_complete: bool) -> str:
    """Writes the new turn's answer, in the question's language.

    The old answer is never shown: its numbers, and whatever it made of them, were about other data.
    """
    if not is_complete:
        status = turns.RERUN_INCOMPLETE()
    elif has_cells:
        status = turns.RERUN_DONE(today=entry.today)
    else:
        status = turns.RERUN_HAS_NO_CODE()
    language: Language = "ko" if is_korean(entry.question) else "en"
    return status.text(language)
