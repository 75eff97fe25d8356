"""The one gate to the store. Every text is protected on its way in, and again on its way out to a model."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from threadframe._context.turns import in_window
from threadframe._keys import ThreadKey
from threadframe._memory import other_threads, recall
from threadframe._memory.shown_values import MOST_VALUES, pseudonyms_shown
from threadframe._privacy.guard import Guard
from threadframe._records import Note
from threadframe._sandbox.cells import RealImage
from threadframe._storage import entries, notes, threads, writing
from threadframe._storage.database import Database, Sql
from threadframe._storage.making_way import make_way
from threadframe._storage.threads import Thread
from threadframe._storage.variables import Kind, Stored
from threadframe._storage.vault import INCOMPLETE, Vault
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
class Exposure:
    """How far a thread's earlier turns were taken under weaker guards. Each is a turn's number, or 0."""

    withheld: int = 0
    """Up to here, results and variables may hold pieces of private values, which no gate would know."""
    unredacted: int = 0
    """Up to here, they hold contact details. Those that are not withheld get pseudonyms as they are read."""


@dataclass(frozen=True)
class Journal:
    database: Database
    vault: Vault
    guard: Guard

    def standing(self, thread: Thread) -> tuple[Carried, list[Entry]]:
        """The state as the last finished turn left it, and the turns in its window."""
        with self.database.read() as sql:
            state = threads.carried(sql, thread)
        window = state["window"]
        return self._read(state), in_window(self.turns(thread, window.first, thread.head), window)

    def turns(self, thread: Thread, first: int, last: int) -> list[Entry]:
        with self.database.read() as sql:
            found, withheld = threads.turns(sql, thread, first, last), self._exposure(sql, thread).withheld
        return self._read([self._withheld(each) if each.number <= withheld else each for each in found])

    def exposure(self, thread: Thread) -> Exposure:
        with self.database.read() as sql:
            return self._exposure(sql, thread)

    def last_unshareable(self, thread: Thread) -> int:
        """The last turn that holds what the thread's guards hide and this guard would let through, or 0."""
        with self.database.read() as sql:
            spans, own = threads.privacy_spans(sql, thread), threads.privacy(sql, thread)
        if self.guard.privacy.covers(own):
            return 0
        return max((last for last, then in spans if not then.covers(own)), default=0)

    def covers(self, thread: Thread) -> bool:
        """Whether this guard hides all that the thread's guards do."""
        with self.database.read() as sql:
            return self.guard.privacy.covers(threads.privacy(sql, thread))

    def numbered(self, thread: Thread, numbers: Iterable[int]) -> list[Entry]:
        return [entry for number in numbers for entry in self.turns(thread, number, number)]

    def rank(self, thread: Thread, query: str) -> list[tuple[int, float]]:
        query = self._both_ways(query)
        with self.database.read() as sql:
            return recall.rank(sql, thread, query)

    def other_threads(self, thread: Thread, query: str) -> list[Thread]:
        query = self._both_ways(query)
        with self.database.read() as sql:
            return other_threads.rank(sql, thread, query)

    def notes(self, thread: Thread, *, anonymous: bool) -> list[Note]:
        with self.database.read() as sql:
            found = notes.for_thread(sql, thread, anonymous=anonymous)
        return self._read(found)

    def may_give_note(self, thread: Thread, turn: int, key: str) -> bool:
        """False if a note from this turn would bring back one that the user erased."""
        with self.database.read() as sql:
            return not notes.barred(sql, thread, turn, key)

    def add_turn(self, thread: Thread, finished: Finished, *, for_notes: bool) -> Finished:
        """One transaction. Returns the turn as it was stored."""
        finished, values = self._for_the_store(finished)
        entry = finished.entry
        with self.database.write() as sql:
            thread = _write(sql, thread, finished, values)
            for key, text in finished.notes:
                writing.add_note(sql, thread, entry, key, text)
            if not (for_notes and notes.extraction_allowed(sql, thread.key.owner)):
                notes.mark_read(sql, thread, entry.number)
        return finished

    def add_thread(self, thread: Thread, turns: Sequence[Finished]) -> None:
        """A whole new thread, in one transaction. Its questions were read for notes where they were asked."""
        ready = [self._for_the_store(finished) for finished in turns]
        with self.database.write() as sql:
            for finished, values in ready:
                thread = _write(sql, thread, finished, values)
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

    def set_note(self, owner: str, key: str, text: str, *, personal: bool) -> None:
        """Nothing can undo a note that has no source turn, so its older wordings go.

        A `personal` note is kept from anonymous callers, unless it corrects one that they were sent.
        """
        key, text = map(self.guard.admit, (key, text))
        values = self._encrypted(pseudonyms_shown(f"{key} {text}"))
        with self.database.write() as sql:
            older = notes.on_topic(sql, owner, key)
            personal = personal and all(audience or note.thread_id for audience, note in older)
            notes.forget(sql, owner, key, shared_only=personal)
            writing.set_note(sql, owner, key, text, notes.Audience.PERSON.value if personal else None, values)

    def add_drawn(self, owner: str, batch: Sequence[Drawn], calls: Sequence[ModelCall]) -> None:
        batch = [replace(drawn, notes=self.guard.protected(drawn.notes)) for drawn in batch]
        with self.database.write() as sql:
            # While the model worked, a turn may have been undone or erased, or read by another process.
            marks = {thread.row: thread.noted for thread in threads.owned_by(sql, owner)}
            live = [
                d
                for d in batch
                if threads.holds(sql, d.thread, d.entry) and d.entry.number > marks[d.thread.row]
            ]
            for drawn in live:
                for key, text in drawn.notes:
                    if not notes.barred(sql, drawn.thread, drawn.entry.number, key):
                        writing.add_note(sql, drawn.thread, drawn.entry, key, text)
                notes.mark_read(sql, drawn.thread, drawn.entry.number)
            for call in calls if live else ():
                notes.add_call(sql, live[-1].thread, live[-1].entry.number, call)

    def _exposure(self, sql: Sql, thread: Thread) -> Exposure:
        now, withheld, unredacted = self.guard.privacy, 0, 0
        for last, then in threads.privacy_spans(sql, thread) if self.guard.is_active else ():
            newly_redacted = now.redact and not then.redact
            if newly_redacted:
                unredacted = last
            # A turn that was left unredacted by default never left the machine. Any other may well have.
            if not then.has_columns_of(now) or (newly_redacted and (now.is_strict or then.by_default)):
                withheld = last
        return Exposure(withheld, unredacted)

    def _withheld(self, entry: Entry) -> Entry:
        def outcome(old: Outcome) -> Outcome:
            if not old.cell or (not old.failed and self.guard.hides_nothing_in(old.cell.versions)):
                return old
            return Outcome(_WITHHELD, old.failed, CellReport(versions=old.cell.versions), "")

        steps = tuple(replace(step, outcomes=tuple(map(outcome, step.outcomes))) for step in entry.steps)
        return replace(entry, steps=steps)

    def _for_the_store(self, finished: Finished) -> tuple[Finished, dict[str, bytes]]:
        """The turn with no real value in the clear, and those that it shows, encrypted, by pseudonym."""
        finished = self.guard.protected(finished)
        results = [each.value.data for each in finished.variables if each.kind in (Kind.VALUE, Kind.LIST)]
        shown = pseudonyms_shown(
            f"{entries.encode(finished.entry)} {finished.notes}",
            [*results, *finished.files] if self.guard.has_pseudonyms else (),
        )
        charts, files = (
            [self.vault.encrypt(data) if isinstance(data, RealImage) else data for data in attached]
            for attached in (finished.charts, finished.files)
        )
        return replace(finished, charts=charts, files=files), self._encrypted(shown)

    def _encrypted(self, pseudonyms: Sequence[str]) -> dict[str, bytes]:
        values = self.vault.encrypt_values(self.guard.real_values(pseudonyms))
        return values | ({INCOMPLETE: b""} if len(pseudonyms) > MOST_VALUES else {})

    def _both_ways(self, query: str) -> str:
        """A turn from before a guard has the real value where a later one has its pseudonym."""
        real = self.guard.reveal(query)
        return query if real == query else f"{query} {real}"

    def _read(self, stored: T) -> T:
        """Before any excerpt is cut from it: half of a private value would pass the model's gate."""
        return self.guard.protected_again(stored)


def _write(sql: Sql, thread: Thread, finished: Finished, values: Mapping[str, bytes]) -> Thread:
    thread = writing.add_turn(
        sql, thread, finished.entry, finished.state, recall.terms_to_index(finished.entry)
    )
    writing.attach(sql, "charts", thread, finished.charts)
    writing.attach(sql, "files", thread, finished.files)
    writing.add_values(sql, thread, values)
    writing.add_variables(sql, thread, finished.variables)
    make_way(sql, thread, [stored.name for stored in finished.variables], finished.room_bytes)
    return thread
