"""Reads and deletes a user's notes, and keeps the record of their extraction.

A correction is a newer row on the same topic, so that undo can bring the old version back.
"""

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
    """Which threads may see a note that was stored with no user_id. A note with no audience is for all.

    Anonymous callers are the exception: they get only the notes that a program set, and their thread's own.
    """

    THREAD = "thread"
    """It came from an anonymous caller's turn."""
    PERSON = "person"
    """It was set in the terminal or on the page."""


def note_topic(key: str) -> str:
    """Normalises a note's key, so that `Low stock` and `low_stock` are the same note."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", key).casefold())


def for_user(sql: Transaction, owner: str) -> list[Note]:
    """Returns a user's notes, oldest first. Anonymous callers may each have one on the same topic."""
    newest = {
        (topic, note.thread_id if audience == Audience.THREAD else None): note
        for topic, audience, note in _load_versions(sql, "n.owner = ?", owner)
    }
    return sorted(newest.values(), key=lambda note: note.updated_at)


def for_thread(sql: Transaction, thread: ThreadRow, *, anonymous: bool) -> list[Note]:
    """Returns the notes that go with a question in this thread, oldest first."""
    versions = _load_versions(sql, visible_in_thread(anonymous), thread.key.owner, thread.row)
    newest = {topic: note for topic, _, note in versions}
    return sorted(newest.values(), key=lambda note: note.updated_at)


def visible_in_thread(anonymous: bool) -> str:
    """Returns the condition for the rows that a thread may see. It takes the owner and the thread's row."""
    shared = "n.thread IS NULL AND audience IS NULL" if anonymous else _NOT_FOR_ONE_THREAD
    return f"n.owner = ? AND (n.thread = ? OR {shared})"


def on_topic(sql: Transaction, owner: str, key: str) -> list[tuple[str | None, Note]]:
    """Returns the audience and the content of every version of a note, oldest first."""
    versions = _load_versions(sql, "n.owner = ? AND topic = ?", owner, note_topic(key))
    return [(audience, note) for _, audience, note in versions]


def forget(sql: Transaction, owner: str, key: str, *, shared_only: bool = False) -> None:
    """Deletes every version of a note. `shared_only` spares those that are for one thread alone."""
    forget_topic(sql, owner, note_topic(key), shared_only=shared_only)


def forget_topic(sql: Transaction, owner: str, topic: str, *, shared_only: bool = False) -> None:
    """Deletes every version of the note or the definition that is stored under this topic."""
    condition = "owner = ? AND topic = ?"
    if shared_only:
        condition += f" AND {_NOT_FOR_ONE_THREAD}"
    _delete(sql, condition, owner, topic)


def forget_thread(sql: Transaction, thread: ThreadRow) -> None:
    """Deletes the shared notes and definitions whose newest version came from this thread.

    Their older versions go too: erasing must not bring an outdated one back.
    """
    owner = thread.key.owner
    versions = sql.run(
        f"SELECT topic, thread FROM tf_notes WHERE owner = ? AND {_NOT_FOR_ONE_THREAD} "
        "ORDER BY said_at, note",
        owner,
    )
    for topic, newest_source in dict(versions).items():
        if newest_source == thread.row:
            forget_topic(sql, owner, topic, shared_only=True)


def forget_user(sql: Transaction, owner: str) -> None:
    """Deletes all of a user's notes and definitions, and their choice about extraction."""
    _delete(sql, "owner = ?", owner)
    sql.run("DELETE FROM tf_users WHERE owner = ?", owner)


def topic_hash(key: str) -> str:
    """Hashes a note's topic to one of 65,536 values, so that it tells nothing of a note that was erased."""
    return hashlib.sha256(ascii(note_topic(key)).encode()).hexdigest()[:4]


def block_topics(sql: Transaction, thread: ThreadRow, blocks: Iterable[tuple[int, str]]) -> None:
    """Records that each of these turns may give no note with this `topic_hash`, or on `ANY_TOPIC`."""
    rows = [(thread.row, turn, hashed_topic) for turn, hashed_topic in blocks]
    sql.run_many("INSERT INTO tf_forgotten VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)


def is_topic_blocked(sql: Transaction, thread: ThreadRow, turn: int, key: str) -> bool:
    """Whether a note from this turn under this key would bring back one that the user erased."""
    query = "SELECT 1 FROM tf_forgotten WHERE thread = ? AND turn = ? AND topic IN (?, ?)"
    return bool(sql.run(query, thread.row, turn, ANY_TOPIC, topic_hash(key)))


def is_extraction_allowed(sql: Transaction, owner: str) -> bool:
    """Whether notes may be extracted from this user's turns. They may, unless the user has said no."""
    return sql.run("SELECT extract_notes FROM tf_users WHERE owner = ?", owner) != [(0,)]


def set_extraction_allowed(sql: Transaction, owner: str, allowed: bool) -> None:
    """Records the user's choice. Turning extraction off also marks their turns so far as read."""
    sql.run("DELETE FROM tf_users WHERE owner = ?", owner)
    sql.run("INSERT INTO tf_users VALUES (?, ?)", owner, int(allowed))
    if not allowed:
        sql.run("UPDATE tf_threads SET noted = head WHERE owner = ?", owner)


def mark_extracted(sql: Transaction, thread: ThreadRow, turn: int) -> None:
    """Records that the thread has been read for notes up to this turn."""
    sql.run("UPDATE tf_threads SET noted = ? WHERE thread = ? AND noted < ?", turn, thread.row, turn)


def add_extraction_call(sql: Transaction, thread: ThreadRow, turn: int, call: ModelCall) -> None:
    """Records a background call that read this thread for notes."""
    sql.run("INSERT INTO tf_note_calls VALUES (?, ?, ?)", thread.row, turn, to_json(asdict(call)))


def extraction_calls(sql: Transaction, thread: ThreadRow) -> list[ModelCall]:
    """Returns the background calls that read this thread for notes."""
    rows = sql.run("SELECT body FROM tf_note_calls WHERE thread = ? ORDER BY turn", thread.row)
    return [load_record(ModelCall, json.loads(body)) for (body,) in rows]


def _load_versions(
    sql: Transaction, condition: str, *parameters: object
) -> list[tuple[str, str | None, Note]]:
    """Returns the topic, audience and content of each version that meets the condition, oldest first."""
    rows = sql.run(
        "SELECT topic, audience, label, body, said_at, ids, turn FROM tf_notes n LEFT JOIN tf_threads t "
        f"ON t.thread = n.thread WHERE definition IS NULL AND {condition} ORDER BY said_at, note",
        *parameters,
    )
    versions = []
    for topic, audience, label, body, said_at, ids, turn in rows:
        thread_id = json.loads(ids)[0] if ids else None
        note = Note(label, body, datetime.fromtimestamp(said_at, UTC), thread_id, turn)
        versions.append((topic, audience, note))
    return versions


def _delete(sql: Transaction, condition: str, *parameters: object) -> None:
    sql.run(
        "DELETE FROM tf_values "
        f"WHERE thread IS NULL AND note IN (SELECT note FROM tf_notes WHERE {condition})",
        *parameters,
    )
    sql.run(f"DELETE FROM tf_notes WHERE {condition}", *parameters)
