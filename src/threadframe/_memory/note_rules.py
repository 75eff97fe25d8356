"""What may become a note, and how one is written for a model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from threadframe._errors import AnalystError
from threadframe._language.words import extract_terms
from threadframe._records import Note
from threadframe._storage.notes import note_topic
from threadframe._tracing.answer.tracer import Evidence, untraced_numbers

MAX_KEY_CHARS = 120
MAX_TEXT_CHARS = 2_000


def check_note(key: object, text: object) -> None:
    if not (isinstance(key, str) and isinstance(text, str) and note_topic(key) and text.strip()):
        raise AnalystError("A note needs a key and a text, such as 'low stock' and 'under 10 units'.")
    if len(key) > MAX_KEY_CHARS or len(text) > MAX_TEXT_CHARS:
        raise AnalystError(
            f"A note's key may have {MAX_KEY_CHARS} characters and its text {MAX_TEXT_CHARS:,}. "
            "Put longer text in a Markdown file beside the data."
        )


def is_stated_by_user(text: str, said: Sequence[str]) -> bool:
    """Whether the user's words bear a note out, so that a table's contents cannot plant one."""
    claimed = set(extract_terms(text))
    heard = {term for words in said for term in extract_terms(words)}
    invented = untraced_numbers(text, [Evidence("question", words) for words in said], settings_too=True)
    return bool(claimed) and len(claimed & heard) * 2 >= len(claimed) and not invented


def note_lines(notes: Iterable[Note]) -> list[str]:
    return [f"- {note.key}: {' '.join(note.text.split())}" for note in notes]
