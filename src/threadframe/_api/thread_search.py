"""The search of a user's threads for what they typed.

It reads the turns themselves, since the index that recall uses has neither numbers nor parts of words.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from threadframe._api.archive import Archive
from threadframe._errors import StoreError
from threadframe._keys import ThreadKey
from threadframe._language.words import noun_candidates, stem
from threadframe._privacy.guard import Guard
from threadframe._records import ThreadInfo
from threadframe._turns import JournalEntry

_CHARS_BEFORE = 20
_CHARS_AFTER = 50


@dataclass(frozen=True)
class Hit:
    """A turn that has every word of a query. With no `turn`, it is the thread's title or id that has."""

    thread: ThreadInfo
    turn: int | None = None
    excerpt: tuple[str, str, str] | None = None
    """The text before the match, the match, and the text after it."""


def search_threads(archive: Archive, query: str, user_id: str | None) -> Iterator[Hit]:
    """Yields the hits in questions, answers and results, newest first and thread by thread."""
    patterns = [_word_pattern(word) for word in _normalise(query).split()]
    if not patterns:
        return
    guard = archive.guard()
    for thread in archive.threads(user_id):
        entries: list[JournalEntry] = []
        with suppress(StoreError):  # One damaged thread must not stop the search of the others.
            _, entries = archive.entries(ThreadKey(thread.thread_id, user_id))
        is_found = False
        for entry in reversed(entries):
            if excerpt := _find(patterns, _turn_text(entry, guard)):
                is_found = True
                yield Hit(thread, entry.number, excerpt)
        if not is_found and _find(patterns, f"{thread.title} {thread.thread_id}"):
            yield Hit(thread)


def _word_pattern(word: str) -> re.Pattern[str]:
    """Returns a pattern for a word as it was typed, or without its Korean particle or English ending."""
    forms = [form for form in (*noun_candidates(word), stem(word.lower())) if len(form) > 1]
    return re.compile("|".join(map(re.escape, [word, *forms])), re.IGNORECASE)


def _turn_text(entry: JournalEntry, guard: Guard) -> str:
    results = [
        outcome.output for _, outcome in entry.completed_calls() if outcome.cell and outcome.cell.kept_as
    ]
    return guard.reveal(" · ".join([entry.question, entry.answer, *results]))


def _find(patterns: list[re.Pattern[str]], text: str) -> tuple[str, str, str] | None:
    """Returns an excerpt around the first pattern's match, if the text matches them all."""
    text = _normalise(text)
    match = patterns[0].search(text)
    if not match or not all(pattern.search(text) for pattern in patterns[1:]):
        return None
    before, after = text[: match.start()], text[match.end() :]
    if len(before) > _CHARS_BEFORE:
        before = f"…{before[-_CHARS_BEFORE:]}"
    if len(after) > _CHARS_AFTER:
        after = f"{after[:_CHARS_AFTER]}…"
    return before, match[0], after


def _normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())
