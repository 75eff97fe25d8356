"""The one gate to the store. Every text is protected on its way in, and again on its way out to a model."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from threadframe._keys import ThreadKey
from threadframe._memory import recall
from threadframe._memory.shown_values import MAX_SHOWN_VALUES, find_shown_pseudonyms
from threadframe._privacy.guard import Guard
from threadframe._prompt.turn_text import apply_window
from threadframe._records import Note
from threadframe._sandbox.cell_records import UnmaskedImage
from threadframe._storage import entries, inserts, notes, threads
from threadframe._storage.backend import StoreBackend, Transaction
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variable_eviction import evict_variables
from threadframe._storage.variables import StoredVariable, VariableKind
from threadframe._storage.vault import INCOMPLETE_MARKER, Vault
from threadframe._turns import CellReport, JournalEntry, ModelCall, ThreadState, ToolOutcome

_log = logging.getLogger("threadframe")

T = TypeVar("T")
_WITHHELD = "[From before some values were made private. Compute it again if you need it.]"


@dataclass(frozen=True)
class TurnToStore:
    """All that a turn leaves."""

    entry: JournalEntry
    state: ThreadState
    variables: Sequence[StoredVariable]
    charts: Sequence[bytes]
    files: Sequence[bytes]
    notes: Sequence[tuple[str, str]]
    room_bytes: int
    """For all of the thread's variables."""


@dataclass(frozen=True)
class ExtractedNotes:
    """A turn that has been read for notes, and the keys and texts that were found in it."""

    thread: ThreadRow
    entry: JournalEntry
    notes: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class PrivacyExposure:
    """How far a thread's earlier turns were taken under weaker guards. Each is a turn's number, or 0."""

    withheld: int = 0
    """Up to here, results and variables may hold pieces of private values, which no gate would know."""
    unredacted: int = 0
    """Up to here, they hold contact details. Those that are not withheld get pseudonyms as they are read."""


@dataclass(frozen=True)
class Journal:
    database: StoreBackend
    vault: Vault
    guard: Guard

    def load_state_and_window(self, thread: ThreadRow) -> tuple[ThreadState, list[JournalEntry]]:
        """The state as the last finished turn left it, and the turns in its window."""
        with self.database.read() as sql:
            state = threads.load_state(sql, thread)
        window = state["window"]
        return self._read(state), apply_window(self.turns(thread, window.first, thread.head), window)

    def turns(self, thread: ThreadRow, first: int, last: int) -> list[JournalEntry]:
        with self.database.read() as sql:
            found, withheld = (
                threads.load_turns(sql, thread, first, last),
                self._exposure(sql, thread).withheld,
            )
        return self._read([self._withheld(each) if each.number <= withheld else each for each in found])

    def exposure(self, thread: ThreadRow) -> PrivacyExposure:
        with self.database.read() as sql:
            return self._exposure(sql, thread)

    def last_unshareable(self, thread: ThreadRow) -> int:
        """The last turn that holds what the thread's guards hide and this guard would let through, or 0."""
        with self.database.read() as sql:
            spans, own = threads.privacy_spans(sql, thread), threads.combined_privacy(sql, thread)
        if self.guard.privacy.covers(own):
            return 0
        return max((last for last, then in spans if not then.covers(own)), default=0)

    def covers(self, thread: ThreadRow) -> bool:
        """Whether this guard hides all that the thread's guards do."""
        with self.database.read() as sql:
            return self.guard.privacy.covers(threads.combined_privacy(sql, thread))

    def turns_by_number(self, thread: ThreadRow, numbers: Iterable[int]) -> list[JournalEntry]:
        return [entry for number in numbers for entry in self.turns(thread, number, number)]

    def rank(self, thread: ThreadRow, query: str) -> list[tuple[int, float]]:
        query = self._both_ways(query)
        with self.database.read() as sql:
            return recall.rank_turns(sql, thread, query)

    def other_threads(self, thread: ThreadRow, query: str) -> list[ThreadRow]:
        query = self._both_ways(query)
        with self.database.read() as sql:
            return recall.rank_threads(sql, thread, query)

    def notes(self, thread: ThreadRow, *, anonymous: bool) -> list[Note]:
        with self.database.read() as sql:
            found = notes.for_thread(sql, thread, anonymous=anonymous)
        return self._read(found)

    def may_give_note(self, thread: ThreadRow, turn: int, key: str) -> bool:
        """False if a note from this turn would bring back one that the user erased."""
        with self.database.read() as sql:
            return not notes.is_topic_blocked(sql, thread, turn, key)

    def add_turn(self, thread: ThreadRow, finished: TurnToStore, *, for_notes: bool) -> TurnToStore:
        """One transaction. Returns the turn as it was stored."""
        finished, values = self._for_the_store(finished)
        entry = finished.entry
        with self.database.write() as sql:
            thread = _write(sql, thread, finished, values)
            for key, text in finished.notes:
                inserts.add_note(sql, thread, entry, key, text)
            if not (for_notes and notes.is_extraction_allowed(sql, thread.key.owner)):
                notes.mark_extracted(sql, thread, entry.number)
        return finished

    def add_thread(self, thread: ThreadRow, turns: Sequence[TurnToStore]) -> None:
        """A whole new thread, in one transaction. Its questions were read for notes where they were asked."""
        ready = [self._for_the_store(finished) for finished in turns]
        with self.database.write() as sql:
            for finished, values in ready:
                thread = _write(sql, thread, finished, values)
            notes.mark_extracted(sql, thread, thread.head)

    def checkpoint(self, key: ThreadKey, state: ThreadState, window: Sequence[JournalEntry]) -> None:
        """Copies what has passed this gate for LangGraph. The journal has it, so a failure loses nothing."""
        from threadframe._prompt.turn_messages import entry_messages
        from threadframe._storage import checkpoints

        try:
            checkpoints.replace(
                self.database, key, [message for entry in window for message in entry_messages(entry)], state
            )
        except Exception as error:
            _log.info("The checkpoint was not written, so graph.get_state is behind: %s", error)

    def set_note(self, owner: str, key: str, text: str, *, personal: bool) -> None:
        """Nothing can undo a note that has no source turn, so its older wordings go.

        A `personal` note is kept from anonymous callers, unless it corrects one that they were sent.
        """
        key, text = map(self.guard.protect_input, (key, text))
        values = self._encrypted(find_shown_pseudonyms(f"{key} {text}"))
        with self.database.write() as sql:
            older = notes.on_topic(sql, owner, key)
            personal = personal and all(audience or note.thread_id for audience, note in older)
            notes.forget(sql, owner, key, shared_only=personal)
            inserts.set_note(sql, owner, key, text, notes.Audience.PERSON.value if personal else None, values)

    def add_extracted_notes(
        self, owner: str, batch: Sequence[ExtractedNotes], calls: Sequence[ModelCall]
    ) -> None:
        batch = [replace(drawn, notes=self.guard.protect_record(drawn.notes)) for drawn in batch]
        with self.database.write() as sql:
            # While the model worked, a turn may have been undone or erased, or read by another process.
            marks = {thread.row: thread.noted for thread in threads.owned_by(sql, owner)}
            live = [
                d
                for d in batch
                if threads.has_turn(sql, d.thread, d.entry) and d.entry.number > marks[d.thread.row]
            ]
            for drawn in live:
                for key, text in drawn.notes:
                    if not notes.is_topic_blocked(sql, drawn.thread, drawn.entry.number, key):
                        inserts.add_note(sql, drawn.thread, drawn.entry, key, text)
                notes.mark_extracted(sql, drawn.thread, drawn.entry.number)
            for call in calls if live else ():
                notes.add_extraction_call(sql, live[-1].thread, live[-1].entry.number, call)

    def _exposure(self, sql: Transaction, thread: ThreadRow) -> PrivacyExposure:
        now, withheld, unredacted = self.guard.privacy, 0, 0
        for last, then in threads.privacy_spans(sql, thread) if self.guard.is_active else ():
            newly_redacted = now.redact and not then.redact
            if newly_redacted:
                unredacted = last
            # A turn that was left unredacted by default never left the machine. Any other may well have.
            if not then.has_columns_of(now) or (newly_redacted and (now.is_strict or then.by_default)):
                withheld = last
        return PrivacyExposure(withheld, unredacted)

    def _withheld(self, entry: JournalEntry) -> JournalEntry:
        def outcome(old: ToolOutcome) -> ToolOutcome:
            if not old.cell or (not old.failed and self.guard.hides_nothing_in(old.cell.versions)):
                return old
            return ToolOutcome(_WITHHELD, old.failed, CellReport(versions=old.cell.versions), "")

        steps = tuple(replace(step, outcomes=tuple(map(outcome, step.outcomes))) for step in entry.steps)
        return replace(entry, steps=steps)

    def _for_the_store(self, finished: TurnToStore) -> tuple[TurnToStore, dict[str, bytes]]:
        """The turn with no real value in the clear, and those that it shows, encrypted, by pseudonym."""
        finished = self.guard.protect_record(finished)
        results = [
            each.value.data
            for each in finished.variables
            if each.kind in (VariableKind.VALUE, VariableKind.LIST)
        ]
        shown = find_shown_pseudonyms(
            f"{entries.encode(finished.entry)} {finished.notes}",
            [*results, *finished.files] if self.guard.has_pseudonyms else (),
        )
        charts, files = (
            [self.vault.encrypt(data) if isinstance(data, UnmaskedImage) else data for data in attached]
            for attached in (finished.charts, finished.files)
        )
        return replace(finished, charts=charts, files=files), self._encrypted(shown)

    def _encrypted(self, pseudonyms: Sequence[str]) -> dict[str, bytes]:
        values = self.vault.encrypt_values(self.guard.real_values(pseudonyms))
        return values | ({INCOMPLETE_MARKER: b""} if len(pseudonyms) > MAX_SHOWN_VALUES else {})

    def _both_ways(self, query: str) -> str:
        """A turn from before a guard has the real value where a later one has its pseudonym."""
        real = self.guard.reveal(query)
        return query if real == query else f"{query} {real}"

    def _read(self, stored: T) -> T:
        """Before any excerpt is cut from it: half of a private value would pass the model's gate."""
        return self.guard.protect_stored_record(stored)


def _write(
    sql: Transaction, thread: ThreadRow, finished: TurnToStore, values: Mapping[str, bytes]
) -> ThreadRow:
    thread = inserts.add_turn(
        sql, thread, finished.entry, finished.state, recall.terms_to_index(finished.entry)
    )
    inserts.add_attachments(sql, "charts", thread, finished.charts)
    inserts.add_attachments(sql, "files", thread, finished.files)
    inserts.add_vault_values(sql, thread, values)
    inserts.add_variables(sql, thread, finished.variables)
    evict_variables(sql, thread, [stored.name for stored in finished.variables], finished.room_bytes)
    return thread
