"""The start of a turn: repair the state, then find what bears on the question."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from threadframe._context import focus
from threadframe._context.code_blocks.hints import hints
from threadframe._context.turns import question_message, split_turns
from threadframe._graph.guarding import protected_state
from threadframe._graph.run import Run
from threadframe._graph.state import State, journalled_defaults, restore
from threadframe._memory import recall
from threadframe._memory.notes import note_lines
from threadframe._records import Focus, Notice
from threadframe._storage import notes


def fetch(state: State, run: Run) -> State:
    dataset = run.dataset
    with run.engine.database.read() as sql:
        if state.get("head") != run.thread.head_id:
            state = restore(sql, run.thread)
        stored_notes = notes.current(sql, run.thread.key.owner)
        run.matching_turns = recall.rank(sql, run.thread, run.question)
    parts: dict[str, Any] = dict(state)
    run.state_before = {name: parts[name] for name in journalled_defaults()}
    state = protected_state(state, dataset)
    run.notes = [dataset.protect(line) for line in note_lines(stored_notes)]
    run.meter.scale = state["scale"].get(run.engine.model.name, 1.0)
    run.warn(*_changes(state["versions"], run))

    named = focus.named_in(run.question, dataset.values, run.today, by="user", turn=run.number)
    in_focus = focus.updated(focus_of(state), named)
    beside = hints(run, in_focus, split_turns(state["messages"]))
    return state | {
        "question": run.question,
        "head": "",
        "messages": [*state["messages"], question_message(run.question, run.number, **beside)],
        "focus": [asdict(item) for item in in_focus],
        "versions": dataset.versions,
        "origin": run.origin,
    }


def focus_of(state: State) -> list[Focus]:
    return [Focus(**item) for item in state["focus"]]


def with_focus(state: State, named: list[Focus]) -> list[dict[str, Any]]:
    return [asdict(item) for item in focus.updated(focus_of(state), named)]


def _changes(seen: dict[str, str], run: Run) -> list[Notice]:
    tables = run.dataset.catalog.tables
    changed = [name for name, version in seen.items() if run.dataset.versions.get(name) != version]
    messages = [
        f"{tables[name].source.name} has changed since the last turn, and was reloaded. "
        "Older results from it are stale."
        if name in tables
        else f"The table {name} is no longer among the data. Older results from it are stale."
        for name in changed
    ]
    return [Notice("changed", message) for message in messages]
