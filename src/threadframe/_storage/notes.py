"""A user's notes. A correction is a newer row on the same topic, so that undo can bring the old one back."""

from __future__ import annotations

import json
import re
import unicodedata
from dataclasses import asdict
from datetime import UTC, datetime

from threadframe._records import Note
from threadframe._storage.database import Sql
from threadframe._storage.entries import to_json, typed
from threadframe._storage.threads import Thread
from threadframe._turns import ModelCall


def topic_of(key: str) -> str:
    """`Low stock` and `low_stock` are the same note."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", key).casefold())


def current(sql: Sql, owner: str) -> list[Note]:
    """Oldest first."""
    rows = sql.run(
        "SELECT topic, label, body, said_at, ids, turn FROM tf_notes n LEFT JOIN tf_threads t "
        "ON t.thread = n.thread WHERE n.owner = ? ORDER BY said_at, note",
        owner,
    )
    newest = {
        topic: Note(label, body, datetime.fromtimestamp(at, UTC), json.loads(ids)[0] if ids else None, turn)
        for topic, label, body, at, ids, turn in rows
    }
    return sorted(newest.values(), key=lambda note: note.updated_at)


def forget(sql: Sql, owner: str, key: str) -> bool:
    rows, parameters = "FROM tf_notes WHERE owner = ? AND topic = ?", (owner, topic_of(key))
    found = sql.run(f"SELECT note {rows}", *parameters)
    sql.run(f"DELETE {rows}", *parameters)
    return bool(found)


def forget_thread(sql: Sql, thread: Thread) -> None:
    """Takes the wordings that the thread corrected too: erasing must not bring an outdated one back."""
    for note in current(sql, thread.key.owner):
        if note.thread_id == thread.key.thread_id:
            forget(sql, thread.key.owner, note.key)


def forget_user(sql: Sql, owner: str) -> None:
    for table in ("tf_notes", "tf_users"):
        sql.run(f"DELETE FROM {table} WHERE owner = ?", owner)


def extraction_allowed(sql: Sql, owner: str) -> bool:
    return sql.run("SELECT extract_notes FROM tf_users WHERE owner = ?", owner) != [(0,)]


def allow_extraction(sql: Sql, owner: str, allowed: bool) -> None:
    sql.run("DELETE FROM tf_users WHERE owner = ?", owner)
    sql.run("INSERT INTO tf_users VALUES (?, ?)", owner, int(allowed))
    if not allowed:
        sql.run("UPDATE tf_threads SET noted = head WHERE owner = ?", owner)


def mark_read(sql: Sql, thread: Thread, turn: int) -> None:
    sql.run("UPDATE tf_threads SET noted = ? WHERE thread = ? AND noted < ?", turn, thread.row, turn)


def add_call(sql: Sql, thread: Thread, turn: int, call: ModelCall) -> None:
    sql.run("INSERT INTO tf_note_calls VALUES (?, ?, ?)", thread.row, turn, to_json(asdict(call)))


def calls(sql: Sql, thread: Thread) -> list[ModelCall]:
    """The background calls that read this thread for notes."""
    rows = sql.run("SELECT body FROM tf_note_calls WHERE thread = ? ORDER BY turn", thread.row)
    return [typed(ModelCall, json.loads(body)) for (body,) in rows]
