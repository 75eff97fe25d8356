"""The rules for what may become a note, and for which note it replaces."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from threadframe._errors import AnalystError
from threadframe._language.words import extract_terms
from threadframe._notices import turns
from threadframe._records import Note
from threadframe._storage.notes import note_topic
from threadframe._tracing.answer.tracer import Evidence, untraced_numbers

MAX_KEY_CHARS = 120
MAX_TEXT_CHARS = 2_000


def check_note(key: object, text: object) -> None:
    """Raises `AnalystError` if the key or the text is missing or too long."""
    if not (isinstance(key, str) and isinstance(text, str) and note_topic(key) and text.strip()):
        raise AnalystError(turns.NOTE_INCOMPLETE())
    if len(key) > MAX_KEY_CHARS or len(text) > MAX_TEXT_CHARS:
        raise AnalystError(turns.NOTE_TOO_LONG(key_limit=MAX_KEY_CHARS, text_limit=MAX_TEXT_CHARS))


def is_stated_by_user(text: str, statements: Sequence[str]) -> bool:
    """Whether the user's statements hold half of a note's terms and all of its numbers.

    This keeps a table's contents from planting a note.
    """
    note_terms = set(extract_terms(text))
    user_terms = {term for statement in statements for term in extract_terms(statement)}
    evidence = [Evidence("question", statement) for statement in statements]
    invented = untraced_numbers(text, evidence, settings_too=True)
    return bool(note_terms) and len(note_terms & user_terms) * 2 >= len(note_terms) and not invented


def merge_notes(from_data: Sequence[Note], own: Sequence[Note]) -> list[Note]:
    """Returns the notes from threadframe.toml and the user's own, oldest first. On one topic, theirs wins."""
    taken = {note_topic(note.key) for note in own}
    kept = [note for note in from_data if note_topic(note.key) not in taken]
    return sorted([*kept, *own], key=lambda note: note.updated_at)


def find_key(key: str, known: Collection[str]) -> str | None:
    """Returns the known key that is on the same topic as this one, if there is one."""
    return next((other for other in known if note_topic(other) == note_topic(key)), None)


def keys_to_store(key: str, replaces: str, known: Collection[str]) -> list[str]:
    """Returns the keys to store a new note under.

    One that replaces another takes its key, and so is a newer version of it, which undo can take back.
    If its own key is known too, that note is corrected as well.
    """
    replaced = find_key(replaces, known)
    if not replaced:
        return [key.strip()]
    return list(dict.fromkeys([replaced, find_key(key, known) or replaced]))
