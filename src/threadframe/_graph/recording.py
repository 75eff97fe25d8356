"""The end of a turn: write it to the journal in one transaction."""

from __future__ import annotations

import time
import uuid
from dataclasses import replace
from typing import Any, cast

from langgraph.runtime import Runtime

from threadframe._background import check
from threadframe._context import focus
from threadframe._graph.context import Context
from threadframe._graph.state import State
from threadframe._memory.journal import Finished
from threadframe._records import Notice
from threadframe._turns import Carried, Entry, at_the_start

_MOST_CAUTIONS = 200


def record(state: State, runtime: Runtime[Context]) -> State:
    context, turn, workspace = runtime.context, state["turn"], state["workspace"]
    context.listener.catch_up()
    check(context.cancel)
    cautions = _cautions(state, context)
    entry = Entry(
        number=turn.number,
        question=turn.question,
        hint=turn.hint,
        # A corrected draft goes, or its number would return as fact.
        steps=tuple(replace(step, reply=step.reply.bare()) for step in turn.steps if not step.doubted),
        untraced=turn.untraced,
        id=uuid.uuid4().hex[:16],
        at=time.time(),
        today=context.today.isoformat(),
        calls=tuple(state["calls"]),
        sources=tuple(dict.fromkeys(state["sources"])),
        warnings=tuple(dict.fromkeys([*state["warnings"], *cautions.values()])),
        charts=len(workspace.charts),
    )
    named = focus.named_in(entry.answer, context.dataset.values, context.today, by="model", turn=turn.number)
    update: State = {
        "focus": focus.updated(state["focus"], named),
        "cautioned": [*state["cautioned"], *cautions][-_MOST_CAUTIONS:],
    }
    after: dict[str, Any] = {**state, **update}
    carried = cast(Carried, {name: after[name] for name in at_the_start()})
    stored = context.journal.add_turn(
        context.thread,
        Finished(entry, carried, list(workspace.changed.values()), workspace.charts, state["remembered"]),
        crowded=workspace.crowded,
        for_notes=context.engine.settings.extract_notes,
    )
    context.journal.checkpoint(context.thread.key, stored.state, [*state["history"], stored.entry])
    update["messages"] = context.listener.answer_message(stored.entry, context.dataset.guard)
    return update


def _cautions(state: State, context: Context) -> dict[str, Notice]:
    """Passes on, once a thread, each doubt about how a file was read, and a weak sandbox."""
    catalog, engine = context.dataset.catalog, context.engine
    used = [table for table in catalog.tables.values() if table.source in state["sources"]]
    doubts = [*catalog.problems, *engine.model.notices]
    for table in used:
        doubts += [
            Notice(n.kind, f"{table.source.name}: {n.message}") for n in table.notices if n.kind != "read"
        ]
    if state["turn"].cells and not (isolation := engine.sandbox.isolation()).confined:
        doubts.append(Notice("isolation", isolation.description))
    marked = {uuid.uuid5(uuid.NAMESPACE_OID, ascii(doubt)).hex[:12]: doubt for doubt in doubts}
    return {mark: doubt for mark, doubt in marked.items() if mark not in state["cautioned"]}
