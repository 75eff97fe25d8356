"""Reads, copies and deletes threads and their turns, and keeps the marks that erasure needs."""

from __future__ import annotations

import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from threadframe._errors import StoreError
from threadframe._keys import ThreadKey
from threadframe._notices import storage
from threadframe._settings import PrivacySettings
from threadframe._storage import entries, outlines
from threadframe._storage.backend import Transaction
from threadframe._storage.entries import to_json
from threadframe._turns import JournalEntry, ThreadOrigin, ThreadState, initial_thread_state

_SELECT_THREADS = (
    "SELECT ids, thread, title, head, head_id, noted, term_count, variable_bytes, created_at, updated_at "
    "FROM tf_threads"
)
_ROWS_PER_BATCH = 20
# Each has `thread` and `turn`, and these other columns.
_TURN_TABLES = {
    "tf_turns": "id, term_count, body",
    "tf_state": "name, body",
    "tf_variables": "name, kind, size, body, data",
    "tf_charts": "place, png",
    "tf_files": "place, data",
    "tf_terms": "term, uses, term_count",
    "tf_values": "pseudonym, data",
    "tf_forgotten": "topic",
    "tf_definition_uses": "body",
    "tf_outlines": "body",
}


@dataclass(frozen=True)
class ThreadRow:
    """A thread's row in `tf_threads`. The defaults stand for a thread that has no turn yet, and so no row."""

    key: ThreadKey
    row: int = 0
    """The row's id, by which the other tables refer to the thread."""
    title: str = ""
    head: int = 0
    """The number of the newest turn."""
    head_id: str = "empty"
    extracted_through: int = 0
    """Turns up to this one have been read for notes."""
    term_count: int = 0
    variable_bytes: int = 0
    created_at: float = 0
    updated_at: float = 0
    erasure: str = ""
    """A mark that changes when the user is erased. Only a thread that has no row carries it."""


def find(sql: Transaction, key: ThreadKey) -> ThreadRow:
    """Returns the thread's row, or an empty one if it has no turn yet."""
    if found := _select_threads(sql, "digest = ?", key.digest):
        return found[0]
    marks = sql.run("SELECT value FROM tf_secrets WHERE name = ?", _erasure_name(key.owner))
    return ThreadRow(key, erasure=marks[0][0] if marks else "")


def mark_erasure(sql: Transaction, owner: str) -> None:
    """Records that a user is being erased, so that a first turn that is under way will not be stored.

    Such a turn has no row yet by which erasure could find it.
    """
    sql.run("DELETE FROM tf_secrets WHERE name = ?", _erasure_name(owner))
    sql.run("INSERT INTO tf_secrets VALUES (?, ?)", _erasure_name(owner), secrets.token_hex(8))


def _erasure_name(owner: str) -> str:
    # One name in 65,536, so that it names nobody.
    return f"erasure {owner[:4]}"


def mark_scrub_pending(sql: Transaction) -> None:
    """Records that deleted rows await a scrub, so that an erasure that stops is finished by the next."""
    sql.run("DELETE FROM tf_secrets WHERE name = 'scrub'")
    sql.run("INSERT INTO tf_secrets VALUES ('scrub', ?)", secrets.token_hex(8))


def pending_scrub(sql: Transaction) -> str:
    """Returns the mark of the scrub that is pending, or an empty string."""
    return "".join(mark for (mark,) in sql.run("SELECT value FROM tf_secrets WHERE name = 'scrub'"))


def clear_pending_scrub(sql: Transaction, mark: str) -> None:
    """Clears this mark after a scrub. A deletion in the meantime has left another mark, which stays."""
    sql.run("DELETE FROM tf_secrets WHERE name = 'scrub' AND value = ?", mark)


def owned_by(sql: Transaction, owner: str) -> list[ThreadRow]:
    """Returns a user's threads, the most recently used first."""
    return _select_threads(sql, "owner = ? ORDER BY updated_at DESC", owner)


def first_turn_ids(sql: Transaction, owner: str) -> list[tuple[int, str]]:
    """Returns the row id of each of a user's threads, oldest first, with the id of its first turn."""
    return sql.run(
        "SELECT t.thread, id FROM tf_threads t JOIN tf_turns u ON u.thread = t.thread "
        "WHERE owner = ? AND turn = 1 ORDER BY t.thread",
        owner,
    )


def idle_since(sql: Transaction, timestamp: float) -> list[ThreadRow]:
    """Returns the threads of all users that have not changed since this time."""
    return _select_threads(sql, "updated_at <= ?", timestamp)


def load_turns(
    sql: Transaction, thread: ThreadRow, first: int = 1, last: int | None = None
) -> list[JournalEntry]:
    """Returns the turns from `first` to `last` inclusive, or to the newest."""
    if last is None:
        last = thread.head
    rows = sql.run(
        "SELECT turn, id, body FROM tf_turns WHERE thread = ? AND turn BETWEEN ? AND ? ORDER BY turn",
        thread.row,
        first,
        last,
    )
    return [entries.decode(*row) for row in rows]


def has_turn(sql: Transaction, thread: ThreadRow, entry: JournalEntry) -> bool:
    """Whether the thread still has this turn, which may have been undone or erased."""
    found = sql.run("SELECT id FROM tf_turns WHERE thread = ? AND turn = ?", thread.row, entry.number)
    return found == [(entry.id,)]


def load_state(sql: Transaction, thread: ThreadRow) -> ThreadState:
    """Returns the state as the thread's last turn left it."""
    state = initial_thread_state()
    newest = "SELECT body FROM tf_state WHERE thread = ? AND name = ? ORDER BY turn DESC LIMIT 1"
    stored = {}
    for name in state:
        if rows := sql.run(newest, thread.row, name):
            stored[name] = json.loads(rows[0][0])
    return state | entries.load_record(ThreadState, stored)


def privacy_spans(sql: Transaction, thread: ThreadRow) -> list[tuple[int, PrivacySettings]]:
    """Returns each privacy setting that the thread has had, paired with the last turn that it held for."""
    rows = sql.run(
        "SELECT turn, body FROM tf_state WHERE thread = ? AND name = 'origin' ORDER BY turn", thread.row
    )
    origins = [ThreadOrigin(), *(entries.load_record(ThreadOrigin, json.loads(body)) for _, body in rows)]
    last_turns = [*(turn - 1 for turn, _ in rows), thread.head]
    return [
        (last, PrivacySettings(origin.private_columns, origin.redact, origin.by_default))
        for last, origin in zip(last_turns, origins, strict=True)
        if last
    ]


def combined_privacy(sql: Transaction, thread: ThreadRow) -> PrivacySettings:
    """Returns all the privacy settings that the thread has had, joined into one."""
    joined = PrivacySettings()
    for _, span in privacy_spans(sql, thread):
        joined = span.joined(joined)
    return joined


def data_mentioning(sql: Transaction, word: str) -> list[object]:
    """Returns the data that any thread has been opened with, where a path in it may hold this word."""
    rows = sql.run("SELECT DISTINCT body FROM tf_state WHERE name = 'origin' AND body LIKE ?", f"%{word}%")
    return [entries.load_record(ThreadOrigin, json.loads(body)).data for (body,) in rows]


def load_attachments(sql: Transaction, kind: str, thread: ThreadRow, entry: JournalEntry) -> list[bytes]:
    """Returns a turn's "charts" or "files". There are none once it has been undone or erased."""
    table = f"tf_{kind}"
    rows = sql.run(
        f"SELECT {_TURN_TABLES[table]} FROM {table} WHERE thread = ? AND turn = ? ORDER BY place",
        thread.row,
        entry.number,
    )
    return [bytes(data) for _, data in rows] if has_turn(sql, thread, entry) else []


def turns_with_attachments(sql: Transaction, kind: str, digest: str) -> list[tuple[int, str]]:
    """Returns the number and id of each of a thread's turns that has "charts", or "files"."""
    return sql.run(
        f"SELECT c.turn, id FROM tf_threads t JOIN tf_{kind} c ON c.thread = t.thread "
        "JOIN tf_turns u ON u.thread = c.thread AND u.turn = c.turn WHERE digest = ?",
        digest,
    )


def delete_last_turn(sql: Transaction, thread: ThreadRow) -> None:
    """Removes the newest turn of a thread that has others."""
    check_unchanged(sql, thread)
    for table in (*_TURN_TABLES, "tf_notes"):
        sql.run(f"DELETE FROM {table} WHERE thread = ? AND turn = ?", thread.row, thread.head)
    outlines.drop_sections(sql, thread.row, thread.head)
    _recount(sql, thread.row, thread.head - 1)


def copy(sql: Transaction, thread: ThreadRow, key: ThreadKey) -> None:
    """Copies a thread to a new key.

    Of its notes, only those for the thread alone are copied. The others are the user's, who has them already.
    """
    check_unchanged(sql, thread)
    fork = create(sql, key, thread.title)
    for table, columns in _TURN_TABLES.items():
        sql.run(
            f"INSERT INTO {table} (thread, turn, {columns}) "
            f"SELECT ?, turn, {columns} FROM {table} WHERE thread = ?",
            fork.row,
            thread.row,
        )
    columns = "owner, topic, label, body, turn, said_at, audience, definition"
    sql.run(
        f"INSERT INTO tf_notes (thread, {columns}) "
        f"SELECT ?, {columns} FROM tf_notes WHERE thread = ? AND audience = 'thread' ORDER BY note",
        fork.row,
        thread.row,
    )
    sql.run("UPDATE tf_threads SET noted = ? WHERE thread = ?", thread.head, fork.row)
    _recount(sql, fork.row, thread.head)


def delete(sql: Transaction, thread: ThreadRow) -> None:
    """Deletes a thread's rows from all of our tables. Its checkpoints are left to `delete_checkpoints`."""
    for table in (*_TURN_TABLES, "tf_notes", "tf_note_calls", "tf_threads"):
        sql.run(f"DELETE FROM {table} WHERE thread = ?", thread.row)


def delete_row_batch(sql: Transaction, thread: ThreadRow) -> bool:
    """Deletes a few of the thread's rows, on a disk too full to log more, and says whether there were any."""
    for table in _TURN_TABLES:
        column = {"tf_terms": "term", "tf_values": "pseudonym"}.get(table, "turn")
        first = f"SELECT {column} FROM {table} WHERE thread = ? LIMIT {_ROWS_PER_BATCH}"
        if sql.run(first, thread.row):
            sql.run(f"DELETE FROM {table} WHERE thread = ? AND {column} IN ({first})", thread.row, thread.row)
            return True
    return False


def check_unchanged(sql: Transaction, thread: ThreadRow) -> None:
    """Raises StoreError if the thread has changed, or its user was erased, since `thread` was read.

    A lock can be lost, when its connection breaks or its file is deleted. This check makes that harmless.
    """
    now = find(sql, thread.key)
    if not (now.row or thread.row) and now.erasure != thread.erasure:
        raise StoreError(storage.ERASED_DURING_TURN())
    if (now.row, now.head_id) != (thread.row, thread.head_id):
        raise StoreError(storage.LOCK_LOST())


def create(sql: Transaction, key: ThreadKey, title: str) -> ThreadRow:
    """Adds the row of a thread that has no turns yet, and returns it."""
    now = time.time()
    sql.run(
        "INSERT INTO tf_threads (digest, owner, ids, title, head, head_id, noted, term_count, "
        "variable_bytes, created_at, updated_at) VALUES (?, ?, ?, ?, 0, '', 0, 0, 0, ?, ?)",
        key.digest,
        key.owner,
        to_json([key.thread_id, key.user_id]),
        title,
        now,
        now,
    )
    return find(sql, key)


def _recount(sql: Transaction, row: int, head: int) -> None:
    """Sets a thread's newest turn, and computes its totals again from its rows."""
    sql.run(
        """UPDATE tf_threads SET head = ?, updated_at = ?,
            noted = CASE WHEN noted > ? THEN ? ELSE noted END,
            head_id = (SELECT id FROM tf_turns WHERE thread = ? AND turn = ?),
            term_count = (SELECT sum(term_count) FROM tf_turns WHERE thread = ?),
            variable_bytes = (SELECT coalesce(sum(size), 0) FROM tf_variables WHERE thread = ?)
        WHERE thread = ?""",
        head,
        time.time(),
        head,
        head,
        row,
        head,
        row,
        row,
        row,
    )


def _select_threads(sql: Transaction, condition: str, value: object) -> list[ThreadRow]:
    rows = sql.run(f"{_SELECT_THREADS} WHERE {condition}", value)
    return [ThreadRow(ThreadKey(*json.loads(ids)), *rest) for ids, *rest in rows]


def delete_checkpoints(sql: Transaction, tables: Sequence[str], name: str) -> None:
    """Deletes a thread's rows from LangGraph's tables. `name` is its `checkpoint_id`."""
    for table in tables:
        sql.run(f"DELETE FROM {table} WHERE thread_id = ?", name)


def delete_stray_checkpoints(sql: Transaction, tables: Sequence[str]) -> None:
    """Deletes the checkpoints that belong to no thread.

    In format 1, a crash in a first turn could leave its question in such a checkpoint.
    """
    checkpoint_ids = {
        name for table in tables for (name,) in sql.run(f"SELECT DISTINCT thread_id FROM {table}")
    }
    in_use = {thread.key.checkpoint_id for thread in _select_threads(sql, "thread > ?", 0)}
    for name in checkpoint_ids - in_use:
        delete_checkpoints(sql, tables, name)
        mark_scrub_pending(sql)
