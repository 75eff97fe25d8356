"""Every statement that puts a user's text in the store. Only the journal's gate may call them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from threadframe._storage import entries, notes, terms, threads, variables
from threadframe._storage.database import Sql
from threadframe._storage.entries import to_json
from threadframe._storage.threads import Thread
from threadframe._storage.variables import Stored
from threadframe._turns import Carried, Entry

_TITLE_CHARS = 80


def add_turn(sql: Sql, thread: Thread, entry: Entry, state: Carried, indexed: Counter[str]) -> Thread:
    """With its search terms, and the parts of the state that it changed."""
    threads.check_unchanged(sql, thread)
    before = threads.carried(sql, thread)
    if not thread.row:
        thread = threads.create(sql, thread.key, " ".join(entry.question.split())[:_TITLE_CHARS])
    row, turn, total = thread.row, entry.number, indexed.total()
    sql.run("INSERT INTO tf_turns VALUES (?, ?, ?, ?, ?)", row, turn, entry.id, total, entries.encode(entry))
    old, new = entries.plain(Carried, before), entries.plain(Carried, state)
    sql.run_many(
        "INSERT INTO tf_state VALUES (?, ?, ?, ?)",
        [
            (row, name, turn, to_json(value))
            for name, value in new.items()
            if to_json(value) != to_json(old[name])
        ],
    )
    sql.run_many(
        "INSERT INTO tf_terms VALUES (?, ?, ?, ?, ?)",
        [(row, terms.short(term), turn, uses, total) for term, uses in indexed.items()],
    )
    sql.run(
        "UPDATE tf_threads SET head = ?, head_id = ?, term_count = term_count + ?, updated_at = ? "
        "WHERE thread = ?",
        *(turn, entry.id, total, entry.at, row),
    )
    return replace(thread, head=turn, head_id=entry.id)


def attach(sql: Sql, kind: str, thread: Thread, contents: Iterable[bytes]) -> None:
    """The newest turn's "charts" or "files"."""
    rows = [(thread.row, thread.head, place, data) for place, data in enumerate(contents)]
    sql.run_many(f"INSERT INTO tf_{kind} VALUES (?, ?, ?, ?)", rows)


def add_variables(sql: Sql, thread: Thread, changed: Iterable[Stored]) -> None:
    size = 0
    for stored in changed:
        holder = variables.holder_of(sql, thread, stored.value.data)
        body, data = variables.body_of(stored, holder), b"" if holder else stored.value.data
        sql.run(
            "INSERT INTO tf_variables VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(thread.row, stored.name, stored.turn, stored.kind.value, len(data), body, data),
        )
        size += len(data)
    variables.resize(sql, thread, size)


def add_note(sql: Sql, owner: str, key: str, text: str, source: tuple[Thread, Entry] | None = None) -> None:
    """One from a turn is dated by it, so that a late extraction cannot outrank a later correction."""
    said = (source[0].row, source[1].number, source[1].at) if source else (None, None, time.time())
    sql.run(
        "INSERT INTO tf_notes (owner, topic, label, body, thread, turn, said_at) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(owner, notes.topic_of(key), key, text, *said),
    )
