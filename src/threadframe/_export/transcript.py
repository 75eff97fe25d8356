"""A thread, read once, as the writers need it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from threadframe._privacy.guard import Guard
from threadframe._records import Turn, Usage
from threadframe._storage.history import StateHistory
from threadframe._storage.threads import ThreadRow
from threadframe._text import format_count
from threadframe._turns import JournalEntry


@dataclass(frozen=True)
class Transcript:
    thread: ThreadRow
    entries: list[JournalEntry]
    history: StateHistory
    turn: Callable[[JournalEntry], Turn]
    """Called for one turn at a time, so that a long thread's tables are not all in memory at once."""
    charts: Callable[[JournalEntry], list[bytes]]
    files: Callable[[JournalEntry], list[bytes]]
    """As they are stored."""
    names_changed: Callable[[], Mapping[int, set[str]]]
    """The variables that each turn changed."""
    guard: Guard
    """Puts private values back in place of their pseudonyms, when the files are at hand."""

    def file_names(self, entry: JournalEntry) -> list[str]:
        return [self.guard.reveal(file.stem) + file.kind for file in entry.files]

    @property
    def title(self) -> str:
        return self.thread.key.thread_id

    @property
    def usage(self) -> Usage:
        return sum((entry.usage for entry in self.entries), Usage())

    @property
    def period_text(self) -> str:
        """Such as "3 turns, 2026-11-16 to 2026-11-17", in local time."""
        days = [datetime.fromtimestamp(e.at).date().isoformat() for e in (self.entries[0], self.entries[-1])]
        return f"{format_count(len(self.entries), 'turn')}, {' to '.join(dict.fromkeys(days))}"


def iso_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
