"""The one gate to the store. Every text is protected on its way in, and again on its way out to a model."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from threadframe._context.turns import in_window
from threadframe._keys import ThreadKey
from threadframe._memory import other_threads, recall
from threadframe._privacy.guard import Guard
from threadframe._records import Note
from threadframe._storage import notes, threads, writing
from threadframe._storage.database import Database, Sql
from threadframe._storage.making_way import make_way
from threadframe._storage.threads import Thread
from threadframe._storage.variables import Stored
from threadframe._turns import Carried, CellReport, Entry, ModelCall, Outcome

_log = logging.getLogger("threadframe")

T = TypeVar("T")
_WITHHELD = "[From before some values were made private. Compute it again if you need it.]"


@dataclass(frozen=True)
class Finished:
    """All that a turn leaves."""

    entry: Entry
    state: Carried
    variables: Sequence[Stored]
    charts: Sequence[bytes]
    files: Sequence[bytes]
    notes: Sequence[tuple[str, str]]
    room_bytes: int
    """For all of the thread's variables."""


@dataclass(frozen=True)
class Drawn:
    """A turn that has been read for notes, and the keys and texts that were found in it."""

    thread: Thread
    entry: Entry
    notes: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Journal:
    database: Database
    guard: Guard

    def standing(self, thread: Thread) -> tuple[Carried, list[Entry]]:
        """The state as the last finished turn left it, and the turns in its window."""
        with self.database.read() as sql:
            state = threads.carried(sql, thread)
        window = state["window"]
        return self._read(state), in_window(self.turns(thread, window.first, thread.head), window)

    def turns(self, thread: Thread, first: int, last: int) -> list[Entry]:
        with self.database.read() as sql:
            entries, exposed = threads.turns(sql, thread, first, last), self._last_exposed(sql, thread)
        return self._read([_withheld(entry) if entry.number <= exposed else entry for entry in entries])

    def last_exposed(self, thread: Thread) -> int:
        """The last turn that was taken under a weaker guard than this one, or 0."""
        with self.database.read() as sql:
            return self._last_exposed(sql, thread)

    def numbered(self, thread: Thread, numbers: Iterable[int]) -> list[Entry]:
        return [entry for number in numbers for entry in self.turns(thread, number, number)]

    def rank(self, thread: Thread, query: str) -> list[tuple[int, float]]:
        with self.database.read() as sql:
            return recall.rank(sql, thread, query)

    def other_threads(self, thread: Thread, query: str) -> list[Thread]:
        with self.database.read() as sql:
            return other_threads.rank(sql, thread, query)

    def notes(self, owner: str) -> list[Note]:
        with self.database.read() as sql:
            return self._read(notes.current(sql, owner))

    def add_turn(self, thread: Thread, finished: Finished, *, for_notes: bool) -> Finished:
        """One transaction. Returns the turn as it was stored."""
        finished = self.guard.protected(finished)
        entry, owner = finished.entry, thread.key.owner
        with self.database.write() as sql:
            thread = _write(sql, thread, finished)
            for key, text in finished.notes:
                writing.add_note(sql, owner, key, text, (thread, entry))
            if not (for_notes and notes.extraction_allowed(sql, owner)):
                notes.mark_read(sql, thread, entry.number)
        return finished

    def add_thread(self, thread: Thread, turns: Sequence[Finished]) -> None:
        """A whole new thread, in one transaction. Its questions were read for notes where they were asked."""
        turns = self.guard.protected(list(turns))
        with self.database.write() as sql:
            for finished in turns:
                thread = _write(sql, thread, finished)
            notes.mark_read(sql, thread, thread.head)

    def checkpoint(self, key: ThreadKey, state: Carried, window: Sequence[Entry]) -> None:
        """Copies what has passed this gate for LangGraph. The journal has it, so a failure loses nothing."""
        from threadframe._context.messages import of_entry
        from threadframe._storage import checkpoints

        try:
            checkpoints.replace(
                self.database, key, [message for entry in window for message in of_entry(entry)], state
            )
        except Exception as error:
            _log.info("The checkpoint was not written, so graph.get_state is behind: %s", error)

    def set_note(self, owner: str, key: str, text: str) -> None:
        """Nothing can undo a note that has no source turn, so its older wordings go."""
        key, text = map(self.guard.admit, (key, text))
        with self.database.write() as sql:
            notes.forget(sql, owner, key)
            writing.add_note(sql, owner, key, text)

    def add_drawn(self, owner: str, batch: Sequence[Drawn], calls: Sequence[ModelCall]) -> None:
        with self.database.write() as sql:
            # While the model worked, a turn may have been undone or erased, or read by another process.
            marks = {thread.row: thread.noted for thread in threads.owned_by(sql, owner)}
            live = [
                d
                for d in batch
                if threads.holds(sql, d.thread, d.entry) and d.entry.number > marks[d.thread.row]
            ]
            for drawn in live:
                for key, text in self.guard.protected(drawn.notes):
                    writing.add_note(sql, owner, key, text, (drawn.thread, drawn.entry))
                notes.mark_read(sql, drawn.thread, drawn.entry.number)
            for call in calls if live else ():
                notes.add_call(sql, live[-1].thread, live[-1].entry.number, call)

    def _last_exposed(self, sql: Sql, thread: Thread) -> int:
        spans = threads.openings(sql, thread) if self.guard.is_active else []
        return max((last for last, opening in spans if self.guard.is_stricter_than(opening)), default=0)

    def _read(self, stored: T) -> T:
        """Before any excerpt is cut from it: half of a private value would pass the model's gate."""
        return self.guard.protected_again(stored)


def _write(sql: Sql, thread: Thread, finished: Finished) -> Thread:
    thread = writing.add_turn(
        sql, thread, finished.entry, finished.state, recall.terms_to_index(finished.entry)
    )
    writing.attach(sql, "charts", thread, finished.charts)
    writing.attach(sql, "files", thread, finished.files)
    writing.add_variables(sql, thread, finished.variables)
    make_way(sql, thread, [stored.name for stored in finished.variables], finished.room_bytes)
    return thread


def _withheld(entry: Entry) -> Entry:
    """A result may hold pieces of values that are now private, which no gate would know."""

    def outcome(old: Outcome) -> Outcome:
        return Outcome(_WITHHELD, old.failed, CellReport(versions=old.cell.versions), "") if old.cell else old

    return replace(
        entry, steps=tuple(replace(s, outcomes=tuple(map(outcome, s.outcomes))) for s in entry.steps)
    )
