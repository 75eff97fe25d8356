"""Reads and changes the list of files that was chosen for a thread on the page.

The list belongs to no turn, so a thread can have one before its first question, and undo leaves it alone.
A thread with no list uses the data of its last turn.
"""

from __future__ import annotations

import json
import time
from dataclasses import dataclass

from threadframe._keys import ThreadKey
from threadframe._storage.backend import Transaction

StoredData = list[str] | dict[str, str]

# An imported list is named after its digest until it is changed, so it can be opened under either id.
_OF_THREAD = "owner = ? AND (digest = ? OR name = ?)"
_HAS_NO_TURNS = "digest NOT IN (SELECT digest FROM tf_threads)"


@dataclass(frozen=True)
class FileList:
    """A thread's row in `tf_thread_files`."""

    thread_id: str
    data: StoredData
    in_use: StoredData | None
    """The data that the page's running question began with, which the list may no longer name."""
    created_at: float
    updated_at: float


def find(sql: Transaction, key: ThreadKey) -> FileList | None:
    """Returns a thread's list, if it has one."""
    return next(iter(_select(sql, _OF_THREAD, *_identify(key))), None)


def owned_by(sql: Transaction, owner: str) -> list[FileList]:
    """Returns the lists of all of a user's threads."""
    return _select(sql, "owner = ?", owner)


def without_turns(sql: Transaction, owner: str) -> list[FileList]:
    """Returns the lists of a user's threads that have no turn."""
    return _select(sql, f"owner = ? AND {_HAS_NO_TURNS}", owner)


def all_data(sql: Transaction) -> list[StoredData | None]:
    """Returns the data that any list names, or that a running question uses."""
    return [json.loads(body) for row in sql.run("SELECT data, in_use FROM tf_thread_files") for body in row]


def save(sql: Transaction, key: ThreadKey, data: StoredData) -> None:
    """Makes `data` the thread's list."""
    if not find(sql, key):
        _insert(sql, key.owner, key.digest, key.thread_id, data)
        return
    sql.run(
        f"UPDATE tf_thread_files SET digest = ?, name = ?, data = ?, updated_at = ? WHERE {_OF_THREAD}",
        key.digest,
        json.dumps(key.thread_id),
        json.dumps(data),
        time.time(),
        *_identify(key),
    )


def import_list(sql: Transaction, owner: str, digest: str, data: StoredData) -> None:
    """Stores a list that an earlier release kept in a file, which did not record the thread's id."""
    _insert(sql, owner, digest, digest, data)


def set_in_use(sql: Transaction, key: ThreadKey, data: StoredData | None) -> None:
    """Records the data that a question on the page began with, or with None that the question has ended."""
    sql.run(f"UPDATE tf_thread_files SET in_use = ? WHERE {_OF_THREAD}", json.dumps(data), *_identify(key))


def follow_turn(sql: Transaction, key: ThreadKey, data: StoredData) -> None:
    """Updates a thread's list after a turn in the terminal or in Python has moved it to other data."""
    stored = find(sql, key)
    if stored and data != stored.in_use:
        save(sql, key, data)


def copy(sql: Transaction, key: ThreadKey, new_key: ThreadKey) -> None:
    """Gives a fork the list of its original."""
    delete(sql, new_key)
    if stored := find(sql, key):
        save(sql, new_key, stored.data)


def delete(sql: Transaction, key: ThreadKey) -> None:
    """Deletes a thread's list."""
    sql.run(f"DELETE FROM tf_thread_files WHERE {_OF_THREAD}", *_identify(key))


def forget_user(sql: Transaction, owner: str) -> None:
    """Deletes all of a user's lists."""
    sql.run("DELETE FROM tf_thread_files WHERE owner = ?", owner)


def delete_idle(sql: Transaction, timestamp: float) -> int:
    """Deletes the lists that have no turn and no change since this time, and returns their number."""
    condition = f"updated_at <= ? AND {_HAS_NO_TURNS}"
    idle = _select(sql, condition, timestamp)
    sql.run(f"DELETE FROM tf_thread_files WHERE {condition}", timestamp)
    return len(idle)


def _identify(key: ThreadKey) -> tuple[str, str, str]:
    return key.owner, key.digest, json.dumps(key.thread_id)


def _insert(sql: Transaction, owner: str, digest: str, thread_id: str, data: StoredData) -> None:
    now = time.time()
    sql.run(
        "INSERT INTO tf_thread_files VALUES (?, ?, ?, ?, 'null', ?, ?) ON CONFLICT DO NOTHING",
        digest,
        owner,
        json.dumps(thread_id),
        json.dumps(data),
        now,
        now,
    )


def _select(sql: Transaction, condition: str, *values: object) -> list[FileList]:
    rows = sql.run(
        f"SELECT name, data, in_use, created_at, updated_at FROM tf_thread_files WHERE {condition}", *values
    )
    return [
        FileList(json.loads(name), json.loads(data), json.loads(in_use), created_at, updated_at)
        for name, data, in_use, created_at, updated_at in rows
    ]
