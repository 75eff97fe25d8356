"""Threads and their turns: the journal."""

from __future__ import annotations

import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from threadframe._errors import StoreError
from threadframe._keys import ThreadKey
from threadframe._settings import PrivacySettings
from threadframe._storage import entries
from threadframe._storage.backend import Transaction
from threadframe._storage.entries import to_json
from threadframe._turns import JournalEntry, ThreadOrigin, ThreadState, initial_thread_state

_THREAD = (
    "SELECT ids, thread, title, head, head_id, noted, term_count, variable_bytes, created_at, updated_at "
    "FROM tf_threads"
)
_ROWS_A_BITE = 20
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
}


@dataclass(frozen=True)
class ThreadRow:
    """A thread's row. The defaults stand for one that has no turn yet, and so no row."""

    key: ThreadKey
    row: int = 0
    title: str = ""
    head: int = 0
    head_id: str = "empty"
    noted: int = 0
    """Turns up to this one have been read for notes."""
    term_count: int = 0
    variable_bytes: int = 0
    created_at: float = 0
    updated_at: float = 0
    erasure: str = ""
    """Of a thread that has no row: a mark that changes when its user is erased."""


def find(sql: Transaction, key: ThreadKey) -> ThreadRow:
    if found := _threads(sql, "digest = ?", key.digest):
        return found[0]
    marks = sql.run("SELECT value FROM tf_secrets WHERE name = ?", _erasure_name(key.owner))
    return ThreadRow(key, erasure=marks[0][0] if marks else "")


def mark_erasure(sql: Transaction, owner: str) -> None:
    """A first turn that is under way has no row to be found by. This keeps it from being stored."""
    sql.run("DELETE FROM tf_secrets WHERE name = ?", _erasure_name(owner))
    sql.run("INSERT INTO tf_secrets VALUES (?, ?)", _erasure_name(owner), secrets.token_hex(8))


def _erasure_name(owner: str) -> str:
    # One name in 65,536, so that it names nobody.
    return f"erasure {owner[:4]}"


def mark_scrub_pending(sql: Transaction) -> None:
    """Noted with the deletion, so that an erasure that stops halfway is finished by the next."""
    sql.run("DELETE FROM tf_secrets WHERE name = 'scrub'")
    sql.run("INSERT INTO tf_secrets VALUES ('scrub', ?)", secrets.token_hex(8))


def pending_scrub(sql: Transaction) -> str:
    return "".join(mark for (mark,) in sql.run("SELECT value FROM tf_secrets WHERE name = 'scrub'"))


def clear_pending_scrub(sql: Transaction, mark: str) -> None:
    """What was deleted meanwhile has left another mark, which stays."""
    sql.run("DELETE FROM tf_secrets WHERE name = 'scrub' AND value = ?", mark)


def owned_by(sql: Transaction, owner: str) -> list[ThreadRow]:
    """Most recently used first."""
    return _threads(sql, "owner = ? ORDER BY updated_at DESC", owner)


def idle_since(sql: Transaction, moment: float) -> list[ThreadRow]:
    return _threads(sql, "updated_at <= ?", moment)


def load_turns(
    sql: Transaction, thread: ThreadRow, first: int = 1, last: int | None = None
) -> list[JournalEntry]:
    rows = sql.run(
        "SELECT turn, id, body FROM tf_turns WHERE thread = ? AND turn BETWEEN ? AND ? ORDER BY turn",
        *(thread.row, first, thread.head if last is None else last),
    )
    return [entries.decode(*row) for row in rows]


def has_turn(sql: Transaction, thread: ThreadRow, entry: JournalEntry) -> bool:
    """False once the turn has been undone or erased."""
    found = sql.run("SELECT id FROM tf_turns WHERE thread = ? AND turn = ?", thread.row, entry.number)
    return found == [(entry.id,)]


def load_state(sql: Transaction, thread: ThreadRow) -> ThreadState:
    """The state as the thread's last turn left it."""
    state = initial_thread_state()
    newest = "SELECT body FROM tf_state WHERE thread = ? AND name = ? ORDER BY turn DESC LIMIT 1"
    stored = {name: json.loads(body) for name in state for (body,) in sql.run(newest, thread.row, name)}
    return state | entries.load_record(ThreadState, stored)


def privacy_spans(sql: Transaction, thread: ThreadRow) -> list[tuple[int, PrivacySettings]]:
    """The guards that the thread's turns were taken under, each after the last turn that they held for."""
    rows = sql.run(
        "SELECT turn, body FROM tf_state WHERE thread = ? AND name = 'origin' ORDER BY turn", thread.row
    )
    openings = [ThreadOrigin(), *(entries.load_record(ThreadOrigin, json.loads(body)) for _, body in rows)]
    last_turns = [*(turn - 1 for turn, _ in rows), thread.head]
    return [
        (last, PrivacySettings(opening.private_columns, opening.redact, opening.by_default))
        for last, opening in zip(last_turns, openings, strict=True)
        if last
    ]


def combined_privacy(sql: Transaction, thread: ThreadRow) -> PrivacySettings:
    """Every guard that the thread has had."""
    joined = PrivacySettings()
    for _, span in privacy_spans(sql, thread):
        joined = span.joined(joined)
    return joined


def data_mentioning(sql: Transaction, word: str) -> list[object]:
    """The data of every thread, now or earlier, that may have this word in a path."""
    rows = sql.run("SELECT DISTINCT body FROM tf_state WHERE name = 'origin' AND body LIKE ?", f"%{word}%")
    return [entries.load_record(ThreadOrigin, json.loads(body)).data for (body,) in rows]


def load_attachments(sql: Transaction, kind: str, thread: ThreadRow, entry: JournalEntry) -> list[bytes]:
    """A turn's "charts" or "files". None are left once it has been undone or erased."""
    rows = sql.run(
        f"SELECT {_TURN_TABLES[f'tf_{kind}']} FROM tf_{kind} WHERE thread = ? AND turn = ? ORDER BY place",
        *(thread.row, entry.number),
    )
    return [bytes(data) for _, data in rows] if has_turn(sql, thread, entry) else []


def turns_with_attachments(sql: Transaction, kind: str, digest: str) -> list[tuple[int, str]]:
    """The number and id of each turn that has "charts", or "files"."""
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
    _count_again(sql, thread.row, thread.head - 1)


def copy(sql: Transaction, thread: ThreadRow, key: ThreadKey) -> None:
    """A note for the thread alone is copied. The others are the user's, who has them already."""
    check_unchanged(sql, thread)
    fork = create(sql, key, thread.title)
    for table, columns in _TURN_TABLES.items():
        sql.run(
            f"INSERT INTO {table} (thread, turn, {columns}) "
            f"SELECT ?, turn, {columns} FROM {table} WHERE thread = ?",
            *(fork.row, thread.row),
        )
    columns = "owner, topic, label, body, turn, said_at, audience"
    sql.run(
        f"INSERT INTO tf_notes (thread, {columns}) "
        f"SELECT ?, {columns} FROM tf_notes WHERE thread = ? AND audience = 'thread' ORDER BY note",
        *(fork.row, thread.row),
    )
    sql.run("UPDATE tf_threads SET noted = ? WHERE thread = ?", thread.head, fork.row)
    _count_again(sql, fork.row, thread.head)


def delete(sql: Transaction, thread: ThreadRow) -> None:
    for table in (*_TURN_TABLES, "tf_notes", "tf_note_calls", "tf_threads"):
        sql.run(f"DELETE FROM {table} WHERE thread = ?", thread.row)


def delete_row_batch(sql: Transaction, thread: ThreadRow) -> bool:
    """A few of the thread's rows, for a store that has no room to log more. False when none are left."""
    for table in _TURN_TABLES:
        column = {"tf_terms": "term", "tf_values": "pseudonym"}.get(table, "turn")
        first = f"SELECT {column} FROM {table} WHERE thread = ? LIMIT {_ROWS_A_BITE}"
        if sql.run(first, thread.row):
            sql.run(f"DELETE FROM {table} WHERE thread = ? AND {column} IN ({first})", thread.row, thread.row)
            return True
    return False


def check_unchanged(sql: Transaction, thread: ThreadRow) -> None:
    """A lock can be lost, when its connection breaks or its file is deleted. This makes that harmless."""
    now = find(sql, thread.key)
    if not (now.row or thread.row) and now.erasure != thread.erasure:
        raise StoreError("This user's data was erased during the turn, so the turn was not stored.")
    if (now.row, now.head_id) != (thread.row, thread.head_id):
        raise StoreError(
            "This thread's lock was lost, and another process changed the thread meanwhile. "
            "Nothing was stored. Try again."
        )


def create(sql: Transaction, key: ThreadKey, title: str) -> ThreadRow:
    now = time.time()
    sql.run(
        "INSERT INTO tf_threads (digest, owner, ids, title, head, head_id, noted, term_count, "
        "variable_bytes, created_at, updated_at) VALUES (?, ?, ?, ?, 0, '', 0, 0, 0, ?, ?)",
        *(key.digest, key.owner, to_json([key.thread_id, key.user_id]), title, now, now),
    )
    return find(sql, key)


def _count_again(sql: Transaction, row: int, head: int) -> None:
    sql.run(
        """UPDATE tf_threads SET head = ?, updated_at = ?,
            noted = CASE WHEN noted > ? THEN ? ELSE noted END,
            head_id = (SELECT id FROM tf_turns WHERE thread = ? AND turn = ?),
            term_count = (SELECT sum(term_count) FROM tf_turns WHERE thread = ?),
            variable_bytes = (SELECT coalesce(sum(size), 0) FROM tf_variables WHERE thread = ?)
        WHERE thread = ?""",
        *(head, time.time(), head, head, row, head, row, row, row),
    )


def _threads(sql: Transaction, condition: str, value: object) -> list[ThreadRow]:
    rows = sql.run(f"{_THREAD} WHERE {condition}", value)
    return [ThreadRow(ThreadKey(*json.loads(ids)), *rest) for ids, *rest in rows]


def delete_checkpoints(sql: Transaction, tables: Sequence[str], name: str) -> None:
    for table in tables:
        sql.run(f"DELETE FROM {table} WHERE thread_id = ?", name)


def delete_stray_checkpoints(sql: Transaction, tables: Sequence[str]) -> None:
    """In format 1, a crash in a first turn could leave its question in a checkpoint that no row leads to."""
    held = {name for table in tables for (name,) in sql.run(f"SELECT DISTINCT thread_id FROM {table}")}
    for name in held - {thread.key.checkpoint_id for thread in _threads(sql, "thread > ?", 0)}:
        delete_checkpoints(sql, tables, name)
        mark_scrub_pending(sql)
