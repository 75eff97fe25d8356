"""Reads a user's definitions, and the record of which turns used which.

A definition is stored as a note that has SQL, so undo, fork and erasure treat the two alike. Each wording is
a row of its own, and is kept so that an old answer can show the one that it used. A wording with no SQL
records that the definition was removed in a conversation.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import UTC, datetime

from threadframe._keys import ThreadKey
from threadframe._records import Definition
from threadframe._storage import notes
from threadframe._storage.backend import Transaction
from threadframe._storage.entries import dump_record, load_record, to_json
from threadframe._storage.threads import ThreadRow


def topic_of(definition: Definition) -> str:
    """Returns the topic that a definition's wordings share. No note's topic has a space, as this does."""
    return f"definition {definition.lineage}"


def in_force(sql: Transaction, thread: ThreadRow, *, anonymous: bool) -> list[Definition]:
    """Returns the definitions that hold in a thread, oldest first."""
    wordings = _load(sql, notes.visible_in_thread(anonymous), thread.key.owner, thread.row)
    return _not_removed({definition.lineage: definition for _, definition in wordings}.values())


def for_user(sql: Transaction, owner: str) -> list[Definition]:
    """Returns a user's definitions, oldest first. Anonymous callers may each have their own of one name."""
    newest = {
        (definition.lineage, definition.thread_id if audience == notes.Audience.THREAD else None): definition
        for audience, definition in wordings_of(sql, owner)
    }
    return _not_removed(newest.values())


def wordings_of(sql: Transaction, owner: str) -> list[tuple[str | None, Definition]]:
    """Returns the audience and the content of every wording of a user's definitions, oldest first."""
    return _load(sql, "n.owner = ?", owner)


def encode_reference(definition: Definition) -> str:
    """Returns the text by which `tf_definition_uses` names a definition."""
    return to_json(dump_record(Definition, definition, brief=True))


def uses_by(sql: Transaction, owner: str) -> list[tuple[ThreadKey, int, Definition]]:
    """Returns each use of a definition in a user's threads, as a thread, a turn and a reference."""
    rows = sql.run(
        "SELECT ids, turn, body FROM tf_definition_uses u JOIN tf_threads t ON t.thread = u.thread "
        "WHERE owner = ? ORDER BY updated_at DESC, t.thread, turn",
        owner,
    )
    references = {body: load_record(Definition, json.loads(body)) for body in {body for _, _, body in rows}}
    return [(ThreadKey(*json.loads(ids)), turn, references[body]) for ids, turn, body in rows]


def _not_removed(newest: Iterable[Definition]) -> list[Definition]:
    return sorted((one for one in newest if one.sql), key=lambda one: str(one.updated_at))


def _load(sql: Transaction, condition: str, *parameters: object) -> list[tuple[str | None, Definition]]:
    rows = sql.run(
        "SELECT audience, label, body, said_at, ids, turn, definition FROM tf_notes n LEFT JOIN tf_threads t "
        f"ON t.thread = n.thread WHERE definition IS NOT NULL AND {condition} ORDER BY said_at, note",
        *parameters,
    )
    wordings = []
    for audience, name, meaning, said_at, ids, turn, fields in rows:
        definition = Definition(
            name,
            meaning=meaning,
            updated_at=datetime.fromtimestamp(said_at, UTC),
            thread_id=json.loads(ids)[0] if ids else None,
            turn=turn,
            **json.loads(fields),
        )
        wordings.append((audience, definition))
    return wordings
