"""The start of a turn: read where the thread stands, and what bears on the question."""

from __future__ import annotations

from typing import cast

from langgraph.runtime import Runtime

from threadframe._graph.cell_warnings import prefix_with_source
from threadframe._graph.state import Context, State
from threadframe._memory.workspace import Workspace
from threadframe._notices.notice import Notice
from threadframe._prompt import focus
from threadframe._sources.dataset import Dataset
from threadframe._sources.tables import Table
from threadframe._text import format_names
from threadframe._turns import Exchange, TableVersions


def fetch(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    dataset, journal, thread = context.dataset, context.journal, context.thread
    carried, history = journal.load_state_and_window(thread)
    turn = Exchange(thread.head + 1, context.question)
    latest = focus.reference_date(carried["focus"], turn.number, dataset, context.today)
    named = focus.find_mentions(
        turn.question, dataset.values, context.today, by="user", turn=turn.number, latest=latest
    )
    limits = context.resources.settings.limits
    return {
        **cast(State, carried),
        "turn": turn,
        "history": history,
        "notes": journal.notes(thread, anonymous=context.anonymous),
        "matches": journal.rank_turns(thread, turn.question),
        "workspace": Workspace(
            journal.database, thread, turn.question, limits, dataset, journal.exposure(thread)
        ),
        "focus": focus.merge_mentions(carried["focus"], named),
        "versions": dataset.versions,
        "unlisted": dataset.unlisted,
        "origin": context.thread_origin,
        "warnings": _changes(carried["versions"], dataset),
    }


def _changes(seen: TableVersions, dataset: Dataset) -> list[Notice]:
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
    said = [f"New since the last turn: {format_names(new, 10)}."] if new else []
    said += [_grown(pile, seen) for pile in piles]
    said += [f"{cause} Older results from it are stale." for cause in dict.fromkeys(causes)]
    # The model has these in the table's description. They are worded as a used table's are, to be said once.
    doubts = [
        prefix_with_source(pile, notice)
        for pile in piles
        for notice in pile.notices
        if notice.kind != "read" and notice.message in pile.remarks
    ]
    return [*(Notice("changed", text) for text in said), *doubts]


def _grown(pile: Table, seen: TableVersions) -> str:
    combines = f"The table {pile.name} now combines {pile.source.name}."
    if pile.name in seen:
        return f"{combines} Older results from it are stale."
    known = [member.table for member in pile.members if member.table in seen]
    return f"{combines} Results from {format_names(known, 3)} cover only part of it." if known else combines
