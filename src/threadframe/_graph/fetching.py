"""The start of a turn: read where the thread stands, and what bears on the question."""

from __future__ import annotations

from typing import cast

from langgraph.runtime import Runtime

from threadframe._context import focus
from threadframe._data.dataset import Dataset
from threadframe._graph.context import Context
from threadframe._graph.state import State
from threadframe._memory.workspace import Workspace
from threadframe._records import Notice
from threadframe._turns import Exchange, Versions


def fetch(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    dataset, journal, thread = context.dataset, context.journal, context.thread
    carried, history = journal.standing(thread)
    turn = Exchange(thread.head + 1, context.question)
    named = focus.named_in(turn.question, dataset.values, context.today, by="user", turn=turn.number)
    limits = context.engine.settings.limits
    return {
        **cast(State, carried),
        "turn": turn,
        "history": history,
        "notes": journal.notes(thread.key.owner),
        "matches": journal.rank(thread, turn.question),
        "workspace": Workspace(journal.database, thread, turn.question, limits, dataset.private_columns),
        "focus": focus.updated(carried["focus"], named),
        "versions": dataset.versions,
        "origin": context.opening,
        "warnings": _changes(carried["versions"], dataset),
    }


def _changes(seen: Versions, dataset: Dataset) -> list[Notice]:
    changed = [name for name, version in seen.items() if dataset.versions.get(name) != version]
    causes = [
        f"{dataset.tables[name].source.name} has changed since the last turn, and was reloaded."
        if name in dataset.tables
        else f"The table {name} is no longer among the data."
        for name in changed
    ]
    return [Notice("changed", f"{cause} Older results from it are stale.") for cause in dict.fromkeys(causes)]
