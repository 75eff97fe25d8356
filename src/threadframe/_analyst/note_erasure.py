"""Keeps an erased note from being drawn again out of the turns that stated it."""

from __future__ import annotations

from threadframe._language.words import terms
from threadframe._storage import notes, threads
from threadframe._storage.database import Sql

_SHARED_WORDS = 1 / 3


def forget_for_good(sql: Sql, owner: str, key: str) -> bool:
    """Deletes every wording of a note, and returns whether there was one. Later turns may state it anew."""
    wordings = [note for _, note in notes.on_topic(sql, owner, key)]
    if not wordings:
        return False
    words = {term for note in wordings for term in terms(f"{note.key} {note.text}")}
    owned = threads.owned_by(sql, owner)
    sources = [
        entry
        for note in wordings
        for thread in owned
        if note.turn and note.thread_id == thread.key.thread_id
        for entry in threads.turns(sql, thread, note.turn, note.turn)
    ]
    for thread in owned:
        # A fork holds the same turns.
        marks = [(entry.number, notes.ANY_TOPIC) for entry in sources if threads.holds(sql, thread, entry)]
        # Extraction chooses its own key, so a turn that has much of the note's wording gives no note at all.
        for entry in threads.turns(sql, thread, thread.noted + 1) if thread.noted < thread.head else ():
            said = set(terms(entry.question))
            stated = len(words & said) >= _SHARED_WORDS * min(len(words), len(said))
            marks.append((entry.number, notes.ANY_TOPIC if stated else notes.topic_mark(key)))
        notes.bar(sql, thread, marks)
    notes.forget(sql, owner, key)
    return True
