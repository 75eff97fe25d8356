"""The first node of a turn, which loads the thread's state and says how the data has changed."""

from __future__ import annotations

from typing import cast

from langgraph.runtime import Runtime

from threadframe._graph.cell_warnings import prefix_with_source
from threadframe._graph.state import Context, State
from threadframe._memory.note_rules import merge_notes
from threadframe._memory.workspace import Workspace
from threadframe._notices import definitions as definition_notices
from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
from threadframe._prompt import focus
from threadframe._records import Definition, without_definitions
from threadframe._sources.dataset import Dataset
from threadframe._sources.tables import Table
from threadframe._turns import Exchange, TableVersions


def fetch(state: State, runtime: Runtime[Context]) -> State:
    """Loads the thread's state and recent turns, and the notes, turns and values that match the question."""
    context = runtime.context
    dataset = context.dataset
    journal = context.journal
    thread = context.thread
    thread_state, history = journal.load_state_and_window(thread)
    turn = Exchange(thread.head + 1, context.question)
    latest = focus.reference_date(thread_state["focus"], turn.number, dataset, context.today)
    mentions = focus.find_mentions(
        turn.question, dataset.values, context.today, by="user", turn=turn.number, latest=latest
    )
    limits = context.resources.settings.limits
    definitions = [definition.reference() for definition in dataset.definitions]
    defined_tables = {one.name for one in thread_state["definitions"] if not one.table}
    seen = {
        name: without_definitions(version)
        for name, version in thread_state["versions"].items()
        if name not in defined_tables
    }
    changes = _change_notices(seen, dataset.base)
    if thread.head:
        changes += _definition_notices(thread_state["definitions"], dataset.guard.protect_record(definitions))
    data_notes = dataset.guard.protect_record(dataset.catalog.notes)
    return {
        **cast(State, thread_state),
        "turn": turn,
        "history": history,
        "notes": merge_notes(data_notes, journal.notes(thread, anonymous=context.anonymous)),
        "matches": journal.rank_turns(thread, turn.question),
        "workspace": Workspace(
            journal.database, thread, turn.question, limits, dataset, journal.exposure(thread)
        ),
        "focus": focus.merge_mentions(thread_state["focus"], mentions),
        "versions": dataset.versions,
        "unlisted": dataset.unlisted,
        "origin": context.thread_origin,
        "definitions": definitions,
        "warnings": changes,
    }


def _definition_notices(seen: list[Definition], current: list[Definition]) -> list[Notice]:
    """Names the definitions that differ from those that the thread's last turn had."""
    differing = [one.name for one in (*current, *seen) if (one in current) != (one in seen)]
    return [definition_notices.NOW_DIFFERS(names=tuple(dict.fromkeys(differing)))] if differing else []


def _change_notices(seen: TableVersions, dataset: Dataset) -> list[Notice]:
    """Says how the sources' tables differ from the versions that the thread's last turn saw."""
    if not seen:
        return []
    changed = [table for name, table in dataset.tables.items() if seen.get(name) != table.source.version]
    plain_tables = [table for table in changed if not table.members]
    # A thread from before its files were combined has nothing to learn until one of them changes.
    changed_sources = {table.source for table in plain_tables}
    combined_tables = [
        table
        for table in changed
        if table.members and (table.name in seen or changed_sources.intersection(table.members))
    ]

    notices = []
    new = [
        table.name if table.server else table.source.name for table in plain_tables if table.name not in seen
    ]
    if new:
        notices.append(table_notices.NEW_SOURCES(sources=tuple(dict.fromkeys(new))))
    notices += [_combined_table_notice(table, seen) for table in combined_tables]
    # The sheets of one workbook give the same notice.
    notices += dict.fromkeys(_changed_table_notice(table) for table in plain_tables if table.name in seen)
    notices += [table_notices.TABLE_GONE(table=name) for name in seen if name not in dataset.tables]
    # The model has these in the table's description. They are worded as a used table's are, to be said once.
    for table in combined_tables:
        notices += [
            prefix_with_source(table, notice)
            for notice in table.notices
            if notice.kind != "read" and notice in table.remark_notices
        ]
    return notices


def _changed_table_notice(table: Table) -> Notice:
    if table.server:
        return table_notices.COLUMNS_CHANGED(table=table.name)
    return table_notices.FILE_CHANGED(source=table.source.name)


def _combined_table_notice(table: Table, seen: TableVersions) -> Notice:
    source = table.source.name
    if table.name in seen:
        return table_notices.COMBINED_TABLE_CHANGED(table=table.name, source=source)
    known = tuple(str(member.table) for member in table.members if member.table in seen)
    if known:
        return table_notices.COMBINED_TABLE_EXTENDS(table=table.name, source=source, members=known)
    return table_notices.COMBINED_TABLE_NEW(table=table.name, source=source)
