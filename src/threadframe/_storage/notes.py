"""A user's notes. A correction is a newer row on the same topic, so that undo can bring the old one back."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from enum import StrEnum

from threadframe._records import Note
from threadframe._storage.backend import Transaction
from threadframe._storage.entries import load_record, to_json
from threadframe._storage.threads import ThreadRow
from threadframe._turns import ModelCall

ANY_TOPIC = ""
_NOT_FOR_ONE_THREAD = "coalesce(audience, '') <> 'thread'"


class Audience(StrEnum):
    """Who may be sent a note of the default user's. A note with none is for all of its user's threads.

    Anonymous callers are the exception: they get only the notes that a program set, and their thread's own.
    """

    THREAD = "thread"
    """It came from an anonymous caller's turn."""
    PERSON = "person"
    """It was set in the terminal or on the page."""


def note_topic(key: str) -> str:
    """`Low stock` and `low_stock` are the same note."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", key).casefold())


def for_user(sql: Transaction, owner: str) -> list[Note]:
    """All of the user's notes, oldest first. Anonymous callers may each have one on the same topic."""
    newest = {
        (topic, note.thread_id if audience == Audience.THREAD else None): note
        for topic, audience, note in _wordings(sql, "n.owner = ?", owner)
    }
    return sorted(newest.values(), key=lambda note: note.updated_at)


def for_thread(sql: Transaction, thread: ThreadRow, *, anonymous: bool) -> list[Note]:
    """The notes that go with a question in this thread, oldest first."""
    shared = "n.thread IS NULL AND audience IS NULL" if anonymous else _NOT_FOR_ONE_THREAD
    found = _wordings(sql, f"n.owner = ? AND (n.thread = ? OR {shared})", thread.key.owner, thread.row)
    return sorted({topic: note for topic, _, note in found}.values(), key=lambda note: note.updated_at)


def on_topic(sql: Transaction, owner: str, key: str) -> list[tuple[str | None, Note]]:
    """Every wording of a note, each after its audience."""
    found = _wordings(sql, "n.owner = ? AND topic = ?", owner, note_topic(key))
    return [(audience, note) for _, audience, note in found]


def forget(sql: Transaction, owner: str, key: str, *, shared_only: bool = False) -> None:
    condition = f"owner = ? AND topic = ? AND {_NOT_FOR_ONE_THREAD if shared_only else '1 = 1'}"
    _delete(sql, condition, owner, note_topic(key))


def forget_thread(sql: Transaction, thread: ThreadRow) -> None:
    """Takes the wordings that the thread corrected too: erasing must not bring an outdated one back."""
    found = _wordings(sql, f"n.owner = ? AND {_NOT_FOR_ONE_THREAD}", thread.key.owner)
    for note in {topic: note for topic, _, note in found}.values():
        if note.thread_id == thread.key.thread_id:
            forget(sql, thread.key.owner, note.key, shared_only=True)


def forget_user(sql: Transaction, owner: str) -> None:
    _delete(sql, "owner = ?", owner)
    sql.run("DELETE FROM tf_users WHERE owner = ?", owner)


def topic_hash(key: str) -> str:
    """One of 65,536 marks for a topic, so that it tells nothing of a note that was erased."""
    return hashlib.sha256(ascii(note_topic(key)).encode()).hexdigest()[:4]


def block_topics(sql: Transaction, thread: ThreadRow, marks: Iterable[tuple[int, str]]) -> None:
    """Records that each of these turns may give no note with this `topic_mark`, or on `ANY_TOPIC`."""
    rows = [(thread.row, turn, mark) for turn, mark in marks]
    sql.run_many("INSERT INTO tf_forgotten VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)


def is_topic_blocked(sql: Transaction, thread: ThreadRow, turn: int, key: str) -> bool:
    """Whether a note from this turn under this key would bring back one that the user erased."""
    query = "SELECT 1 FROM tf_forgotten WHERE thread = ? AND turn = ? AND topic IN (?, ?)"
    return bool(sql.run(query, thread.row, turn, ANY_TOPIC, topic_hash(key)))


def is_extraction_allowed(sql: Transaction, owner: str) -> bool:
    return sql.run("SELECT extract_notes FROM tf_users WHERE owner = ?", owner) != [(0,)]


def set_extraction_allowed(sql: Transaction, owner: str, allowed: bool) -> None:
    sql.run("DELETE FROM tf_users WHERE owner = ?", owner)
    sql.run("INSERT INTO tf_users VALUES (?, ?)", owner, int(allowed))
    if not allowed:
        sql.run("UPDATE tf_threads SET noted = head WHERE owner = ?", owner)


def mark_extracted(sql: Transaction, thread: ThreadRow, turn: int) -> None:
    sql.run("UPDATE tf_threads SET noted = ? WHERE thread = ? AND noted < ?", turn, thread.row, turn)


def add_extraction_call(sql: Transaction, thread: ThreadRow, turn: int, call: ModelCall) -> None:
    sql.run("INSERT INTO tf_note_calls VALUES (?, ?, ?)", thread.row, turn, to_json(asdict(call)))


def extraction_calls(sql: Transaction, thread: ThreadRow) -> list[ModelCall]:
    """The background calls that read this thread for notes."""
    rows = sql.run("SELECT body FROM tf_note_calls WHERE thread = ? ORDER BY turn", thread.row)
    return [load_record(ModelCall, json.loads(body)) for (body,) in rows]


def _wordings(sql: Transaction, condition: str, *parameters: object) -> list[tuple[str, str | None, Note]]:
    """Each with its topic and its audience, oldest first."""
    rows = sql.run(
        "SELECT topic, audience, label, body, said_at, ids, turn FROM tf_notes n LEFT JOIN tf_threads t "
        f"ON t.thread = n.thread WHERE {condition} ORDER BY said_at, note",
        *parameters,
    )
    return [
        (
            topic,
            audience,
            Note(label, body, datetime.fromtimestamp(at, UTC), ids and json.loads(ids)[0], turn),
        )
        for topic, audience, label, body, at, ids, turn in rows
    ]


def _delete(sql: Transaction, condition: str, *parameters: object) -> None:
    sql.run(
        "DELETE FROM tf_values "
        f"WHERE thread IS NULL AND note IN (SELECT note FROM tf_notes WHERE {condition})",
        *parameters,
    )
    sql.run(f"DELETE FROM tf_notes WHERE {condition}", *parameters)
