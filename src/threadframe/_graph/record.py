"""The end of a turn: write it to the journal in one transaction."""

from __future__ import annotations

import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from langgraph.runtime import Runtime

from threadframe._background import raise_if_cancelled
from threadframe._graph.cell_warnings import inflation_warnings
from threadframe._graph.state import Context, State
from threadframe._memory.journal import TurnToStore
from threadframe._memory.workspace import Workspace
from threadframe._notices.notice import Notice
from threadframe._prompt import focus
from threadframe._prompt.subject import describe_subject, next_subject
from threadframe._sandbox.cell_syntax import repair_cell_code
from threadframe._turns import FileName, JournalEntry, Step, ThreadState, ToolOutcome, initial_thread_state

_MOST_CAUTIONS = 200


def record(state: State, runtime: Runtime[Context]) -> State:
    context, workspace = runtime.context, state["workspace"]
    turn = state["prompt"].prepare_for_storage(state["turn"])
    context.listener.catch_up()
    raise_if_cancelled(context.cancel)
    cautions = _cautions(state, context)
    entry = JournalEntry(
        number=turn.number,
        question=turn.question,
        hint=turn.hint,
        # A corrected draft goes, or its number would return as fact.
        steps=tuple(_as_stored(step) for step in turn.steps if not step.doubted),
        untraced=turn.untraced,
        quoted=turn.quoted,
        id=uuid.uuid4().hex[:16],
        at=time.time(),
        today=context.today.isoformat(),
        anonymous=context.anonymous,
        calls=tuple(state["calls"]),
        subject=describe_subject(turn, context.dataset, context.today),
        sources=tuple(dict.fromkeys([*state["sources"], *context.dataset.library.cited(turn.answer)])),
        warnings=tuple(dict.fromkeys([*state["warnings"], *cautions.values()])),
    )
    named = focus.find_mentions(
        entry.answer, context.dataset.values, context.today, by="model", turn=turn.number
    )
    update: State = {
        "focus": focus.merge_mentions(state["focus"], named),
        "subject": next_subject(turn, state["subject"], context.dataset),
        "cautioned": [*state["cautioned"], *cautions][-_MOST_CAUTIONS:],
    }
    after: dict[str, Any] = {**state, **update}
    carried = cast(ThreadState, {name: after[name] for name in initial_thread_state()})
    stored = context.journal.add_turn(
        context.thread,
        finalize_turn(entry, carried, workspace, state["remembered"]),
        for_notes=context.engine.settings.extract_notes,
    )
    context.journal.checkpoint(context.thread.key, stored.state, [*state["history"], stored.entry])
    update["messages"] = context.listener.answer_message(stored.entry, context.dataset.guard)
    return update


def finalize_turn(
    entry: JournalEntry, state: ThreadState, workspace: Workspace, notes: Sequence[tuple[str, str]] = ()
) -> TurnToStore:
    names = tuple(FileName(file.stem, file.kind) for file in workspace.files)
    steps = tuple(replace(step, outcomes=tuple(map(_lasting, step.outcomes))) for step in entry.steps)
    inflated = list(inflation_warnings(entry))
    charts = workspace.charts if inflated else workspace.uninflated_charts
    warnings = tuple(dict.fromkeys([*inflated, *entry.warnings]))
    entry = replace(entry, steps=steps, charts=len(charts), files=names, warnings=warnings)
    files = [file.data for file in workspace.files]
    changed = list(workspace.changed.values())
    return TurnToStore(entry, state, changed, charts, files, notes, workspace.room_bytes)


def _as_stored(step: Step) -> Step:
    """With each cell's code as it ran, and without the model's thoughts."""
    reply = step.reply.strip_reasoning()
    calls = tuple(
        replace(call, args=call.args | {"code": repair_cell_code(call.args["code"])})
        if outcome.cell
        else call
        for call, outcome in zip(reply.calls, step.outcomes, strict=True)
    )
    return Step(replace(reply, calls=calls), step.outcomes)


def _lasting(outcome: ToolOutcome) -> ToolOutcome:
    """Without what was for this turn alone."""
    cell = outcome.cell and replace(outcome.cell, conditions=(), absent=(), query=None)
    return replace(outcome, cell=cell, passing="")


def _cautions(state: State, context: Context) -> dict[str, Notice]:
    """Passes on, once a thread, a file that cannot be read, a model's notices and a weak sandbox."""
    engine, dataset = context.engine, context.dataset
    doubts = [*engine.model.notices, *dataset.problems]
    if state["turn"].cells and not (isolation := engine.sandbox.isolation()).confined:
        doubts.append(Notice("isolation", isolation.description))
    marked = {uuid.uuid5(uuid.NAMESPACE_OID, ascii(doubt)).hex[:12]: doubt for doubt in doubts}
    return {mark: doubt for mark, doubt in marked.items() if mark not in state["cautioned"]}
