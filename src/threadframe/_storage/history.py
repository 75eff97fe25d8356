"""Reads every version of what is stored, where the rest of the program reads only the newest."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from threadframe._storage.backend import Transaction
from threadframe._storage.entries import load_record
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variables import resolve_variable_data
from threadframe._turns import ThreadOrigin, ThreadState, initial_thread_state


class StateHistory:
    """A thread's working state, as each of its turns left it."""

    def __init__(self, sql: Transaction, thread: ThreadRow) -> None:
        self.changes: defaultdict[str, list[tuple[int, Any]]] = defaultdict(list)
        rows = sql.run("SELECT name, turn, body FROM tf_state WHERE thread = ? ORDER BY turn", thread.row)
        for name, turn, body in rows:
            self.changes[name].append((turn, json.loads(body)))

    def after(self, turn: int) -> ThreadState:
        """Returns the state as this turn left it."""
        stored = {}
        for name, changes in self.changes.items():
            changes_so_far = bisect_right(changes, turn, key=lambda change: change[0])
            if changes_so_far:
                _, stored[name] = changes[changes_so_far - 1]
        return initial_thread_state() | load_record(ThreadState, stored)

    @property
    def origins(self) -> list[ThreadOrigin]:
        """Every origin that the thread has had, oldest first."""
        return [load_record(ThreadOrigin, stored) for _, stored in self.changes.get("origin", ())]


def variable_versions(
    sql: Transaction, thread: ThreadRow
) -> Iterator[tuple[str, int, str, dict[str, Any], bytes]]:
    """Yields each value that a variable has had: its name, turn, kind, metadata and data."""
    rows = sql.run(
        "SELECT name, turn, kind, body, data FROM tf_variables WHERE thread = ? ORDER BY turn, name",
        thread.row,
    )
    for name, turn, kind, body, data in rows:
        metadata = json.loads(body)
        yield name, turn, kind, metadata, resolve_variable_data(sql, thread, metadata, data)


def note_versions(sql: Transaction, owner: str) -> list[list[tuple[str, str, float, str | None, int | None]]]:
    """Returns the versions of each of a user's notes, oldest first: key, text, time, thread id and turn."""
    rows = sql.run(
        "SELECT topic, label, body, said_at, ids, turn FROM tf_notes n LEFT JOIN tf_threads t "
        "ON t.thread = n.thread WHERE n.owner = ? AND definition IS NULL ORDER BY said_at, note",
        owner,
    )
    topics = defaultdict(list)
    for topic, label, body, said_at, ids, turn in rows:
        thread_id = json.loads(ids)[0] if ids else None
        topics[topic].append((label, body, said_at, thread_id, turn))
    return list(topics.values())


def changed_variables_by_turn(sql: Transaction, thread: ThreadRow) -> defaultdict[int, set[str]]:
    """Returns the names of the variables that each turn changed.

    In a store from before format 4, this goes only as far back as the old values were kept.
    """
    names = defaultdict(set)
    for turn, name in sql.run("SELECT turn, name FROM tf_variables WHERE thread = ?", thread.row):
        names[turn].add(name)
    return names
