"""Every statement that puts a user's text in the store. Only the journal's gate may call them."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from threadframe._storage import entries, notes, terms, threads, variables, vault
from threadframe._storage.database import Sql
from threadframe._storage.entries import to_json
from threadframe._storage.threads import Thread
from threadframe._storage.variables import Stored
from threadframe._text import PSEUDONYM
from threadframe._turns import Carried, Entry

_TITLE_CHARS = 80
_NOTE_COLUMNS = "owner, topic, label, body, said_at, audience"


def add_turn(sql: Sql, thread: Thread, entry: Entry, state: Carried, indexed: Counter[str]) -> Thread:
    """With its search terms, and the parts of the state that it changed."""
    threads.check_unchanged(sql, thread)
    before = threads.carried(sql, thread)
    if not thread.row:
        thread = threads.create(sql, thread.key, _title(entry.question))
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


def _title(question: str) -> str:
    """The question's first words. A pseudonym is not cut, since half of one could not be looked up."""
    text = " ".join(question.split())
    ends = (found.end() for found in re.finditer(PSEUDONYM, text) if found.start() < _TITLE_CHARS)
    return text[: max([_TITLE_CHARS, *ends])]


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


def add_values(sql: Sql, thread: Thread, encrypted: Mapping[str, bytes]) -> None:
    """The real values that the newest turn shows. A thread holds each once."""
    held = vault.held_by(sql, thread, encrypted)
    rows = [(thread.row, thread.head, name, data) for name, data in encrypted.items() if name not in held]
    sql.run_many("INSERT INTO tf_values (thread, turn, pseudonym, data) VALUES (?, ?, ?, ?)", rows)


def add_note(sql: Sql, thread: Thread, entry: Entry, key: str, text: str) -> None:
    """A note from a turn. It is dated by the turn, so a late extraction cannot outrank a later correction."""
    audience = notes.Audience.THREAD.value if entry.anonymous else None
    sql.run(
        f"INSERT INTO tf_notes ({_NOTE_COLUMNS}, thread, turn) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(thread.key.owner, notes.topic_of(key), key, text, entry.at, audience, thread.row, entry.number),
    )


def set_note(
    sql: Sql, owner: str, key: str, text: str, audience: str | None, encrypted: Mapping[str, bytes]
) -> None:
    """A note that was set by hand, with the real values that it shows."""
    topic = notes.topic_of(key)
    sql.run(
        f"INSERT INTO tf_notes ({_NOTE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
        *(owner, topic, key, text, time.time(), audience),
    )
    ((note,),) = sql.run("SELECT max(note) FROM tf_notes WHERE owner = ? AND topic = ?", owner, topic)
    rows = [(note, name, data) for name, data in encrypted.items()]
    sql.run_many("INSERT INTO tf_values (note, pseudonym, data) VALUES (?, ?, ?)", rows)
