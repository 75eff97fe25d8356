"""The start of a turn: read where the thread stands, and what bears on the question."""

from __future__ import annotations

from typing import cast

from langgraph.runtime import Runtime

from threadframe._context import focus
from threadframe._data.dataset import Dataset
from threadframe._data.tables import Table
from threadframe._graph.context import Context
from threadframe._graph.doubts import doubt_about
from threadframe._graph.state import State
from threadframe._memory.workspace import Workspace
from threadframe._readers.names import listed
from threadframe._records import Notice
from threadframe._turns import Exchange, Versions


def fetch(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    dataset, journal, thread = context.dataset, context.journal, context.thread
    carried, history = journal.standing(thread)
    turn = Exchange(thread.head + 1, context.question)
    latest = focus.latest_day(carried["focus"], turn.number, dataset, context.today)
    named = focus.named_in(
        turn.question, dataset.values, context.today, by="user", turn=turn.number, latest=latest
    )
    limits = context.engine.settings.limits
    return {
        **cast(State, carried),
        "turn": turn,
        "history": history,
        "notes": journal.notes(thread, anonymous=context.anonymous),
        "matches": journal.rank(thread, turn.question),
        "workspace": Workspace(
            journal.database, thread, turn.question, limits, dataset, journal.exposure(thread)
        ),
        "focus": focus.updated(carried["focus"], named),
        "versions": dataset.versions,
        "unlisted": dataset.unlisted,
        "origin": context.opening,
        "warnings": _changes(carried["versions"], dataset),
    }


def _changes(seen: Versions, dataset: Dataset) -> list[Notice]:
    if not seen:
        return []
    tables = dataset.tables
    moved = [table for name, table in tables.items() if seen.get(name) != table.source.version]
    files = [table for table in moved if not table.members]
    # A thread from before its files were combined has nothing to learn until one of them moves.
    sources = {table.source for table in files}
    piles = [t for t in moved if t.members and (t.name in seen or sources.intersection(t.members))]
    new = dict.fromkeys(t.name if t.server else t.source.name for t in files if t.name not in seen)
    causes = [
        f"The columns of {table.name} have changed since the last turn."
        if table.server
        else f"{table.source.name} has changed since the last turn, and was reloaded."
        for table in files
        if table.name in seen
    ]
    causes += [f"The table {name} is no longer among the data." for name in seen if name not in tables]
    said = [f"New since the last turn: {listed(new, 10)}."] if new else []
    said += [_grown(pile, seen) for pile in piles]
    said += [f"{cause} Older results from it are stale." for cause in dict.fromkeys(causes)]
    # The model has these in the table's description. They are worded as a used table's are, to be said once.
    doubts = [
        doubt_about(pile, notice)
        for pile in piles
        for notice in pile.notices
        if notice.kind != "read" and notice.message in pile.remarks
    ]
    return [*(Notice("changed", text) for text in said), *doubts]


def _grown(pile: Table, seen: Versions) -> str:
    combines = f"The table {pile.name} now combines {pile.source.name}."
    if pile.name in seen:
        return f"{combines} Older results from it are stale."
    known = [member.table for member in pile.members if member.table in seen]
    return f"{combines} Results from {listed(known, 3)} cover only part of it." if known else combines
