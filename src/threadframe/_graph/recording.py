"""The end of a turn: write it to the journal in one transaction."""

from __future__ import annotations

import time
import uuid
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from threadframe._context import focus
from threadframe._context.turns import Messages, split_turns
from threadframe._graph.fetching import with_focus
from threadframe._graph.run import Run
from threadframe._graph.state import State
from threadframe._memory.recall import terms_to_index
from threadframe._records import Notice
from threadframe._storage import notes, terms, threads, variables
from threadframe._storage.entries import Entry

_MOST_CAUTIONS = 200


def record(state: State, run: Run) -> State:
    run.check_cancelled()
    *history, current = split_turns(state["messages"])
    turn = _without_draft(current)
    cautioned = _caution(state["cautioned"], run)
    entry = Entry(
        number=run.number,
        id=uuid.uuid4().hex[:16],
        at=time.time(),
        today=run.today.isoformat(),
        messages=turn,
        cells=run.cells,
        calls=run.calls,
        sources=run.sources,
        warnings=run.warnings,
        untraced=turn[-1].response_metadata["untraced"],
        charts=len(run.charts),
    )
    named = focus.named_in(entry.answer, run.dataset.values, run.today, by="model", turn=run.number)
    update: State = {
        "question": "",
        "head": entry.id,
        "messages": [message for kept in (*history, turn) for message in kept],
        "focus": with_focus(state, named),
        "scale": state["scale"] | {run.engine.model.name: run.meter.scale},
        "cautioned": cautioned,
    }
    after: dict[str, Any] = {**state, **update}
    _write(
        entry, {name: after[name] for name, before in run.state_before.items() if after[name] != before}, run
    )
    run.entry = entry
    return update


def _write(entry: Entry, changed_state: dict[str, Any], run: Run) -> None:
    indexed = terms_to_index(entry)
    with run.engine.database.write() as sql:
        thread = threads.append(sql, run.thread, entry, indexed.total(), changed_state)
        terms.add(sql, thread, indexed)
        threads.add_charts(sql, thread, run.charts)
        variables.add(sql, thread, run.workspace.changed.values())
        if run.workspace.crowded:
            variables.drop_overwritten(sql, thread)
        for key, text in run.remembered:
            notes.add_from_turn(sql, thread, entry, key, text)
        if not (run.engine.settings.extract_notes and notes.extraction_allowed(sql, thread.key.owner)):
            notes.mark_read(sql, thread, entry.number)


def _without_draft(turn: Messages) -> Messages:
    """Drops a corrected draft and the request to correct it, or its number would return as fact."""
    steps = [
        m for m in turn[1:-1] if isinstance(m, ToolMessage) or (isinstance(m, AIMessage) and m.tool_calls)
    ]
    return [turn[0], *steps, turn[-1]]


def _caution(already: list[str], run: Run) -> list[str]:
    """Passes on, once a thread, each doubt about how a file was read, and a weak sandbox."""
    catalog = run.dataset.catalog
    used = [table for table in catalog.tables.values() if table.source in run.sources]
    doubts = [*catalog.problems, *run.engine.model.notices]
    for table in used:
        doubts += [
            Notice(n.kind, f"{table.source.name}: {n.message}") for n in table.notices if n.kind != "read"
        ]
    if run.cells and not (isolation := run.engine.sandbox.isolation()).confined:
        doubts.append(Notice("isolation", isolation.description))
    fresh = {uuid.uuid5(uuid.NAMESPACE_OID, ascii(doubt)).hex[:12]: doubt for doubt in doubts}
    fresh = {mark: doubt for mark, doubt in fresh.items() if mark not in already}
    run.warn(*fresh.values())
    return [*already, *fresh][-_MOST_CAUTIONS:]
