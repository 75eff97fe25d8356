"""`Transcript`: a stored thread, read once for an export or a rerun."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from threadframe._display.turn_view import TurnView, format_usage
from threadframe._language.words import is_korean
from threadframe._notices import interface
from threadframe._notices.notice import Language, Notice
from threadframe._privacy.guard import Guard
from threadframe._records import Definition, Turn, Usage
from threadframe._storage.history import StateHistory
from threadframe._storage.threads import ThreadRow
from threadframe._turns import JournalEntry, Outline


@dataclass(frozen=True)
class Transcript:
    """A thread's stored turns, and functions that load the larger parts of one turn."""

    thread: ThreadRow
    entries: list[JournalEntry]
    history: StateHistory
    turn: Callable[[JournalEntry], Turn]
    """Called for one turn at a time, so that a long thread's tables are not all in memory at once."""
    charts: Callable[[JournalEntry], list[bytes]]
    files: Callable[[JournalEntry], list[bytes]]
    """Loads a turn's files as they are stored."""
    names_changed: Callable[[], Mapping[int, set[str]]]
    """Loads the names of the variables that each turn changed."""
    definitions: Callable[[Sequence[Definition]], list[Definition]]
    """Loads the wordings that a turn's references stand for, with their real values."""
    guard: Guard
    """Puts private values back in place of their pseudonyms, when the files are at hand."""
    outline: Outline | None = None
    """The plan of its report, if it has one, with the real values in it."""

    def view(self, entry: JournalEntry, language: Language | None = None) -> TurnView:
        """Returns a turn as an export shows it: with charts from the store, and files by name alone."""
        return TurnView(
            self.turn(entry),
            language,
            entry=entry,
            load_charts=partial(self.charts, entry),
            file_names=[self.guard.reveal(file.stem) + file.kind for file in entry.files],
        )

    @property
    def title(self) -> str:
        return self.thread.key.thread_id

    @property
    def language(self) -> Language:
        """The language of what is said about the whole thread."""
        return majority_language(self.entries)

    @property
    def usage(self) -> Usage:
        return sum((entry.usage for entry in self.entries), Usage())

    @property
    def period(self) -> Notice:
        """A caption such as "3 turns, 2026-11-16 to 2026-11-17", in local time."""
        first = datetime.fromtimestamp(self.entries[0].at).date().isoformat()
        last = datetime.fromtimestamp(self.entries[-1].at).date().isoformat()
        if first == last:
            return interface.TURNS_ON_DAY(count=len(self.entries), day=first)
        return interface.TURNS_OVER_DAYS(count=len(self.entries), first=first, last=last)

    @property
    def subtitle(self) -> str:
        """The period and the usage, on one line."""
        return f"{self.period.text(self.language)} · {format_usage(self.usage, self.language)}"


def majority_language(entries: Sequence[JournalEntry]) -> Language:
    """Returns Korean if more than half of the questions are in Korean, and otherwise English."""
    korean = [entry for entry in entries if is_korean(entry.question)]
    return "ko" if len(korean) > len(entries) / 2 else "en"
