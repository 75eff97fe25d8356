"""Every statement that puts a user's text in the store. Only the journal may call them."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from threadframe._records import Definition
from threadframe._storage import (
    definitions,
    entries,
    notes,
    outlines,
    search_index,
    thread_files,
    threads,
    variables,
    vault,
)
from threadframe._storage.backend import Transaction
from threadframe._storage.entries import to_json
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variables import StoredVariable
from threadframe._text import PSEUDONYM_PATTERN
from threadframe._turns import JournalEntry, Outline, ThreadState

_TITLE_CHARS = 80
_NOTE_COLUMNS = "owner, topic, label, body, said_at, audience"


def add_turn(
    sql: Transaction, thread: ThreadRow, entry: JournalEntry, state: ThreadState, indexed: Counter[str]
) -> ThreadRow:
    """Stores a turn, its search terms and the parts of the state that it changed, and returns the thread."""
    threads.check_unchanged(sql, thread)
    previous = threads.load_state(sql, thread)
    old_state = entries.dump_record(ThreadState, previous)
    if (data := state["origin"].data) and data != previous["origin"].data:
        thread_files.follow_turn(sql, thread.key, data)
    if not thread.row:
        thread = threads.create(sql, thread.key, _title(entry.question))
    turn = entry.number
    term_count = indexed.total()
    body = entries.encode(entry)
    sql.run("INSERT INTO tf_turns VALUES (?, ?, ?, ?, ?)", thread.row, turn, entry.id, term_count, body)

    state_rows = [
        (thread.row, name, turn, to_json(value))
        for name, value in entries.dump_record(ThreadState, state).items()
        if to_json(value) != to_json(old_state[name])
    ]
    sql.run_many("INSERT INTO tf_state VALUES (?, ?, ?, ?)", state_rows)
    term_rows = [
        (thread.row, search_index.index_key(term), turn, uses, term_count) for term, uses in indexed.items()
    ]
    uses = [(thread.row, turn, definitions.encode_reference(used)) for used in entry.definitions]
    sql.run_many("INSERT INTO tf_definition_uses VALUES (?, ?, ?)", uses)
    sql.run_many("INSERT INTO tf_terms VALUES (?, ?, ?, ?, ?)", term_rows)
    sql.run(
        "UPDATE tf_threads SET head = ?, head_id = ?, term_count = term_count + ?, updated_at = ? "
        "WHERE thread = ?",
        turn,
        entry.id,
        term_count,
        entry.at,
        thread.row,
    )
    return replace(thread, head=turn, head_id=entry.id)


def _title(question: str) -> str:
    """Returns the question's first words. A pseudonym is not cut, since half of one cannot be looked up."""
    text = " ".join(question.split())
    ends = (match.end() for match in re.finditer(PSEUDONYM_PATTERN, text) if match.start() < _TITLE_CHARS)
    return text[: max([_TITLE_CHARS, *ends])]


def set_title(sql: Transaction, thread: ThreadRow, title: str, encrypted: Mapping[str, bytes]) -> None:
    """Stores a title that the user gave, with the real values behind its pseudonyms."""
    sql.run("UPDATE tf_threads SET title = ? WHERE thread = ?", title, thread.row)
    _add_values_under(sql, thread, outlines.BY_HAND, encrypted)


def add_attachments(
    sql: Transaction, kind: str, thread: ThreadRow, contents: Iterable[bytes], first_place: int = 0
) -> None:
    """Stores the newest turn's attachments of one kind, "charts" or "files"."""
    rows = [(thread.row, thread.head, place, data) for place, data in enumerate(contents, first_place)]
    sql.run_many(f"INSERT INTO tf_{kind} VALUES (?, ?, ?, ?)", rows)


def add_variables(sql: Transaction, thread: ThreadRow, changed: Iterable[StoredVariable]) -> None:
    """Stores the variables that a turn changed. A value that the thread has already is not stored again."""
    size = 0
    for stored in changed:
        holder = variables.find_duplicate_row(sql, thread, stored.value.data)
        body = variables.encode_metadata(stored, holder)
        data = b"" if holder else stored.value.data
        sql.run(
            "INSERT INTO tf_variables VALUES (?, ?, ?, ?, ?, ?, ?)",
            thread.row,
            stored.name,
            stored.turn,
            stored.kind.value,
            len(data),
            body,
            data,
        )
        size += len(data)
    variables.adjust_total_bytes(sql, thread, size)


def add_vault_values(sql: Transaction, thread: ThreadRow, encrypted: Mapping[str, bytes]) -> None:
    """Stores the real values behind the newest turn's pseudonyms. A thread holds each value once."""
    already_stored = vault.stored_pseudonyms(sql, thread, encrypted)
    rows = [
        (thread.row, thread.head, name, data)
        for name, data in encrypted.items()
        if name not in already_stored
    ]
    sql.run_many("INSERT INTO tf_values (thread, turn, pseudonym, data) VALUES (?, ?, ?, ?)", rows)


def set_outline(
    sql: Transaction, thread: ThreadRow, turn: int, outline: Outline, encrypted: Mapping[str, bytes]
) -> None:
    """Stores an outline as this turn's, in place of any from that turn on. One with no sections is not kept.

    The real values behind its pseudonyms are stored under the same turn, and so last as long as it does.
    """
    outlines.delete(sql, thread.row, turn)
    if not outline.sections:
        return
    sql.run("INSERT INTO tf_outlines VALUES (?, ?, ?)", thread.row, turn, outlines.encode(outline))
    _add_values_under(sql, thread, turn, encrypted)


def _add_values_under(sql: Transaction, thread: ThreadRow, turn: int, encrypted: Mapping[str, bytes]) -> None:
    held = sql.run("SELECT pseudonym FROM tf_values WHERE thread = ? AND turn = ?", thread.row, turn)
    rows = [(thread.row, turn, name, data) for name, data in encrypted.items() if (name,) not in held]
    sql.run_many("INSERT INTO tf_values (thread, turn, pseudonym, data) VALUES (?, ?, ?, ?)", rows)


def add_note(sql: Transaction, thread: ThreadRow, entry: JournalEntry, key: str, text: str) -> None:
    """Stores a note from a turn, dated by the turn, so that a late extraction cannot outrank a correction."""
    audience = notes.Audience.THREAD.value if entry.anonymous else None
    sql.run(
        f"INSERT INTO tf_notes ({_NOTE_COLUMNS}, thread, turn) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        thread.key.owner,
        notes.note_topic(key),
        key,
        text,
        entry.at,
        audience,
        thread.row,
        entry.number,
    )


def set_note(
    sql: Transaction, owner: str, key: str, text: str, audience: str | None, encrypted: Mapping[str, bytes]
) -> None:
    """Stores a note that was set by hand, with the real values behind its pseudonyms."""
    topic = notes.note_topic(key)
    sql.run(
        f"INSERT INTO tf_notes ({_NOTE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
        owner,
        topic,
        key,
        text,
        time.time(),
        audience,
    )
    _add_note_values(sql, owner, topic, encrypted)


def add_definition(sql: Transaction, thread: ThreadRow, entry: JournalEntry, definition: Definition) -> None:
    """Stores a definition that a turn made, changed or removed."""
    audience = notes.Audience.THREAD.value if entry.anonymous else None
    said_at = definition.updated_at.timestamp() if definition.updated_at else entry.at
    _insert_definition(sql, thread.key.owner, definition, said_at, audience, thread.row, entry.number)


def set_definition(
    sql: Transaction, owner: str, definition: Definition, audience: str | None, encrypted: Mapping[str, bytes]
) -> None:
    """Stores a definition that was set by hand, with the real values behind its pseudonyms."""
    _insert_definition(sql, owner, definition, time.time(), audience, None, None)
    _add_note_values(sql, owner, definitions.topic_of(definition), encrypted)


def _insert_definition(
    sql: Transaction,
    owner: str,
    definition: Definition,
    said_at: float,
    audience: str | None,
    thread: int | None,
    turn: int | None,
) -> None:
    sql.run(
        f"INSERT INTO tf_notes ({_NOTE_COLUMNS}, thread, turn, definition) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        owner,
        definitions.topic_of(definition),
        definition.name,
        definition.meaning,
        said_at,
        audience,
        thread,
        turn,
        to_json({"id": definition.id, "table": definition.table, "sql": definition.sql}),
    )


def _add_note_values(sql: Transaction, owner: str, topic: str, encrypted: Mapping[str, bytes]) -> None:
    ((note,),) = sql.run("SELECT max(note) FROM tf_notes WHERE owner = ? AND topic = ?", owner, topic)
    rows = [(note, name, data) for name, data in encrypted.items()]
    sql.run_many("INSERT INTO tf_values (note, pseudonym, data) VALUES (?, ?, ?)", rows)
