"""The node that ends a turn by writing it to the journal."""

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
from threadframe._records import Definition
from threadframe._sandbox.cell_syntax import repair_cell_code
from threadframe._sources.baseline import update_baselines
from threadframe._turns import FileName, JournalEntry, Step, ThreadState, ToolOutcome, initial_thread_state

_MAX_REMEMBERED_WARNINGS = 200


def record(state: State, runtime: Runtime[Context]) -> State:
    """Stores the finished turn in one transaction, and then copies the window to LangGraph's checkpoint.

    This is the last point at which the turn can be cancelled.
    """
    context = runtime.context
    turn = state["prompt"].prepare_for_storage(state["turn"])
    context.listener.catch_up()
    raise_if_cancelled(context.cancel)
    one_time_warnings = _new_one_time_warnings(state, context)
    entry = JournalEntry(
        number=turn.number,
        question=turn.question,
        hint=turn.hint,
        # A draft that was corrected is left out, or its number would return as fact.
        steps=tuple(_step_for_storage(step) for step in turn.steps if not step.doubted),
        untraced=turn.untraced,
        quoted=turn.quoted,
        id=uuid.uuid4().hex[:16],
        at=time.time(),
        today=context.today.isoformat(),
        anonymous=context.anonymous,
        calls=tuple(state["calls"]),
        subject=describe_subject(turn, context.dataset, context.today),
        sources=tuple(
            dict.fromkeys([*state["sources"], *context.dataset.document_index.cited_sources(turn.answer)])
        ),
        warnings=tuple(dict.fromkeys([*state["warnings"], *one_time_warnings.values()])),
    )
    mentions = focus.find_mentions(
        entry.answer, context.dataset.values, context.today, by="model", turn=turn.number
    )
    update: State = {
        "focus": focus.merge_mentions(state["focus"], mentions),
        "subject": next_subject(turn, state["subject"], context.dataset),
        "baselines": update_baselines(state["baselines"], turn, context.dataset),
        "cautioned": [*state["cautioned"], *one_time_warnings][-_MAX_REMEMBERED_WARNINGS:],
    }
    final_state: dict[str, Any] = {**state, **update}
    thread_state = cast(ThreadState, {name: final_state[name] for name in initial_thread_state()})
    finished = finalize_turn(entry, thread_state, state["workspace"], state["remembered"], state["defined"])
    if "outline" in state:
        entry = replace(finished.entry, files=(*finished.entry.files, state["report_file"]), has_report=True)
        finished = replace(finished, entry=entry, outline=state["outline"])
    stored = context.journal.add_turn(
        context.thread, finished, for_notes=context.resources.settings.extract_notes
    )
    context.journal.checkpoint(context.thread.key, stored.state, [*state["history"], stored.entry])
    update["messages"] = context.listener.answer_message(stored.entry, context.dataset.guard)
    return update


def finalize_turn(
    entry: JournalEntry,
    state: ThreadState,
    workspace: Workspace,
    notes: Sequence[tuple[str, str]] = (),
    definitions: Sequence[Definition] = (),
) -> TurnToStore:
    """Gathers a finished turn and what is in its workspace into what the journal stores."""
    names = tuple(FileName(file.stem, file.kind) for file in workspace.files)
    steps = tuple(
        replace(step, outcomes=tuple(map(_outcome_for_storage, step.outcomes))) for step in entry.steps
    )
    inflated = list(inflation_warnings(entry))
    charts = workspace.charts if inflated else workspace.uninflated_charts
    warnings = tuple(dict.fromkeys([*inflated, *entry.warnings]))
    entry = replace(entry, steps=steps, charts=len(charts), files=names, has_report=False, warnings=warnings)
    files = [file.data for file in workspace.files]
    changed = list(workspace.changed.values())
    return TurnToStore(entry, state, changed, charts, files, notes, workspace.room_bytes, definitions)


def _step_for_storage(step: Step) -> Step:
    """Returns the step with each cell's code as it ran, and without the model's reasoning."""
    reply = step.reply.strip_reasoning()
    calls = []
    for call, outcome in zip(reply.calls, step.outcomes, strict=True):
        if outcome.cell:
            call = replace(call, args=call.args | {"code": repair_cell_code(call.args["code"])})
        calls.append(call)
    return Step(replace(reply, calls=tuple(calls)), step.outcomes)


def _outcome_for_storage(outcome: ToolOutcome) -> ToolOutcome:
    """Returns the outcome without the fields that are for its own turn alone."""
    cell = outcome.cell and replace(outcome.cell, conditions=(), absent=(), query=None)
    return replace(outcome, cell=cell, passing="")


def _new_one_time_warnings(state: State, context: Context) -> dict[str, Notice]:
    """Returns, by hash, the warnings that a thread is given only once and that this one has not had.

    They are about the model, a file that cannot be read, or a weak sandbox.
    """
    notices = [*context.resources.model.notices, *context.dataset.problems]
    if state["turn"].cells:
        isolation = context.resources.sandbox.isolation()
        if not isolation.confined:
            notices.append(isolation.notice)
    by_hash = {uuid.uuid5(uuid.NAMESPACE_OID, ascii(notice)).hex[:12]: notice for notice in notices}
    return {key: notice for key, notice in by_hash.items() if key not in state["cautioned"]}
