"""Runs a thread's cells again, with no model, and makes new turns of them. Nothing here is stored."""

from __future__ import annotations

import re
import time
import uuid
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
from threadframe._notices.notice import Notice
from threadframe._prompt.evidence import current_turn_evidence
from threadframe._prompt.request import RESULT_SHARE
from threadframe._prompt.subject import describe_subject, next_subject
from threadframe._sandbox.cell_records import CellResult
from threadframe._sandbox.cell_syntax import free_names, undefined_name
from threadframe._sources.profile.column_facts import column_facts
from threadframe._turns import (
    JournalEntry,
    Reply,
    Step,
    Subject,
    Summary,
    ThreadOrigin,
    ToolCall,
    Window,
    initial_thread_state,
)

_RESULT = re.compile(r"""(?<![\w.'"])result_\d+(?:_\d+)?\b""")
_TURNS_IN_THE_WINDOW = 20
# The old answer is never shown: its numbers, and whatever it made of them, were about other data.
_CAPTIONS = {
    "unchanged": (
        "{} has not changed since the first run. Its dates: {}.",
        "{} 파일은 처음 계산할 때와 같습니다. 날짜 범위: {}.",
    ),
    "ran": ("Computed again for {today}, with no model.", "{today} 기준으로 모델 없이 다시 계산했습니다."),
    "failed": ("Not all of this could be computed again.", "다시 계산하지 못한 부분이 있습니다."),
    "empty": (
        "This turn ran no code, so there is nothing to compute again.",
        "다시 계산할 코드가 없는 턴입니다.",
    ),
}


@dataclass(frozen=True)
class ReplayedCell:
    """One of a chosen turn's own cells."""

    step: CellRun
    cell: CellResult
    rerun_warnings: Sequence[Notice]


class ThreadReplayer:
    def __init__(
        self, transcript: Transcript, bench: CellRunner, empty: Workspace, today: date, opening: ThreadOrigin
    ) -> None:
        self._transcript, self._bench, self._today, self._opening = transcript, bench, today, opening
        self._workspace = empty
        # A column may have been made private since. Its values in the code then become their pseudonyms.
        self._entries = bench.dataset.guard.protect_stored_record(transcript.entries)
        self._renamed: dict[str, str] = {}
        self._lost_in: dict[str, int] = {}
        self._leftovers = RerunChecks(self._entries, today)
        self._subject = Subject()

    def turns(self, chosen: Collection[int]) -> Iterator[tuple[TurnToStore, list[ReplayedCell]]]:
        """A cell that only an earlier turn showed runs in the first chosen turn after it."""
        steps = list(iter_cell_runs(self._entries, self._transcript.history))
        shown = [step.entry.number in chosen and not step.supporting for step in steps]
        changed = self._transcript.names_changed()
        variables = {name for names in changed.values() for name in names}
        made = [names_written_by_cell(step, changed, variables) for step in steps]
        waiting = required_cell_indexes(steps, shown, made)[::-1]
        for number, old in enumerate((entry for entry in self._entries if entry.number in chosen), 1):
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
            while waiting and steps[waiting[-1]].entry.number <= old.number:
                place = waiting.pop()
                entry, cell = self._run(entry, steps[place], made[place], shown[place])
                cells += [cell] * shown[place]
            if not any(notice.kind == FIXED_DATES for each in cells for notice in each.rerun_warnings):
                more = self._leftovers.of_turn(old)
                cells = [replace(each, rerun_warnings=[*each.rerun_warnings, *more]) for each in cells]
            yield self._finish(entry, old, cells), cells

    def _run(
        self, entry: JournalEntry, step: CellRun, made: set[str], shown: bool
    ) -> tuple[JournalEntry, ReplayedCell]:
        bench, uses = self._bench, free_names(step.code)
        code = _RESULT.sub(
            lambda found: self._renamed.get(found[0], found[0]) if found[0] in uses else found[0], step.code
        )
        # A result's name may now stand for another result, so a lost one must not even be looked up.
        missing = next((name for name in uses if name in self._lost_in and RESULT_NAME.fullmatch(name)), None)
        cell = CellResult("", failed=True)
        if not missing:
            cell = bench.run(code, self._workspace, (step.thread or {}) | {"today": entry.today})
            missing = undefined_name(cell.output) if cell.failed else None
        if missing in self._lost_in:
            cause = f"It needs {missing}, which turn {self._lost_in[missing]} could not compute again."
            cell = replace(cell, output=cause)
        tokens = int(bench.meter.limit * RESULT_SHARE)
        kept = cell if shown else replace(cell, charts=(), files=())
        outcome, workspace, sources, notices = bench.process_result(
            code, kept, self._workspace, tokens, lambda: current_turn_evidence(entry), entry.warnings
        )
        assert outcome.cell
        # What a failed cell would have changed must go, or later cells would quietly use its older value.
        lost = made if cell.failed else made & {step.result, LAST_RESULT} if not cell.result else set()
        self._workspace = workspace.without(lost)
        self._lost_in = {n: t for n, t in self._lost_in.items() if n not in made} | dict.fromkeys(
            lost, step.entry.number
        )
        if step.result and outcome.cell.kept_as:
            self._renamed[step.result] = outcome.cell.kept_as
        if cell.failed:
            cause = cell.output.partition("\n")[0]
            notices.append(
                Notice("rerun", f"A cell of turn {step.entry.number} failed when it was run again. {cause}")
            )
        call = ToolCall(new_call_id(), "run_pandas", {"code": code})
        ran = Step(
            Reply(calls=(call,)), (replace(outcome, cell=replace(outcome.cell, supporting=not shown)),)
        )
        entry = replace(
            entry,
            steps=(*entry.steps, ran),
            sources=(*entry.sources, *sources),
            warnings=(*entry.warnings, *notices),
        )
        return entry, ReplayedCell(step, cell, self._leftovers.of_cell(step, made))

    def _finish(self, entry: JournalEntry, old: JournalEntry, cells: Sequence[ReplayedCell]) -> TurnToStore:
        dataset = self._bench.dataset
        state = "failed" if any(each.cell.failed for each in cells) else "ran" if cells else "empty"
        caption = _CAPTIONS[state][is_korean(entry.question)].format(today=entry.today)
        caption = "\n\n".join([caption, *self._not_renewed(entry, old)])
        doubts = dataset.catalog.problems if entry.number == 1 else ()
        entry = replace(
            entry,
            steps=(*entry.steps, Step(Reply(caption))),
            sources=tuple(dict.fromkeys(entry.sources)),
            subject=describe_subject(entry, dataset, self._today),
            warnings=tuple(
                dict.fromkeys(
                    [*entry.warnings, *(notice for each in cells for notice in each.rerun_warnings), *doubts]
                )
            ),
        )
        named = self._transcript.history.after(old.number)["focus"]
        carried = initial_thread_state()
        first = max(1, entry.number - _TURNS_IN_THE_WINDOW + 1)
        carried["window"], carried["summary"] = Window(first), Summary(through=first - 1)
        carried["focus"] = [
            replace(f, turn=entry.number)
            for f in named
            if f.table and f.by == "user" and f.turn == old.number
        ]
        self._subject = carried["subject"] = next_subject(entry, self._subject, dataset)
        carried["versions"], carried["origin"] = dataset.versions, self._opening
        carried["unlisted"] = dataset.unlisted
        return finalize_turn(entry, carried, self._workspace)

    def _not_renewed(self, entry: JournalEntry, old: JournalEntry) -> Iterator[str]:
        """Without the new export, a period that has moved would seem to have collapsed."""
        if old.today == entry.today or not any("today" in free_names(cell.code) for cell in entry.cells):
            return
        for table in self._bench.dataset.tables.values():
            files = set(table.members or [table.source])
            if (
                table.date_columns
                and not table.external
                and files <= set(old.sources)
                and (table.name, table.source.version) in entry.tables_used
            ):
                span = column_facts(table, table.date_columns[0], ()).span.replace(" to ", " – ")
                if span:
                    yield _CAPTIONS["unchanged"][is_korean(entry.question)].format(table.source.name, span)
