"""The journal of finished turns, which is the only code that writes text to the store."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import lru_cache

from threadframe._keys import ThreadKey
from threadframe._memory import recall
from threadframe._memory.shown_values import MAX_SHOWN_VALUES, find_shown_pseudonyms
from threadframe._privacy.guard import Guard
from threadframe._prompt.turn_text import apply_window
from threadframe._records import Definition, Note
from threadframe._sandbox.cell_records import UnmaskedImage
from threadframe._storage import definitions, entries, inserts, notes, outlines, threads
from threadframe._storage.backend import StoreBackend, Transaction
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variable_eviction import evict_variables
from threadframe._storage.variables import StoredVariable, VariableKind
from threadframe._storage.vault import INCOMPLETE_MARKER, Vault
from threadframe._turns import (
    CACHED_TURNS,
    CellReport,
    JournalEntry,
    ModelCall,
    Outline,
    ThreadState,
    ToolOutcome,
)

_log = logging.getLogger("threadframe")

_WITHHELD = "[From before some values were made private. Compute it again if you need it.]"


@dataclass(frozen=True)
class TurnToStore:
    """A finished turn, with everything that is stored along with it."""

    entry: JournalEntry
    state: ThreadState
    variables: Sequence[StoredVariable]
    charts: Sequence[bytes]
    files: Sequence[bytes]
    notes: Sequence[tuple[str, str]]
    room_bytes: int
    """The limit on all of the thread's variables together."""
    definitions: Sequence[Definition] = ()
    """The definitions that it made, changed or removed."""
    outline: Outline | None = None
    """The outline that it gave the thread."""


@dataclass(frozen=True)
class ExtractedNotes:
    """A turn that has been read for notes, and the keys and texts that were found in it."""

    thread: ThreadRow
    entry: JournalEntry
    notes: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class PrivacyExposure:
    """Says which of a thread's turns were taken under weaker guards. Each field is a turn's number, or 0."""

    withheld: int = 0
    """Up to here, results and variables may hold pieces of private values, which no gate would know."""
    unredacted: int = 0
    """Up to here, they hold contact details. Those that are not withheld get pseudonyms as they are read."""


@dataclass(frozen=True)
class Journal:
    """Reads and writes a thread's turns and notes, under one privacy guard.

    Every text is protected on its way in, and again on its way out to a model.
    """

    database: StoreBackend
    vault: Vault
    guard: Guard

    def load_state_and_window(self, thread: ThreadRow) -> tuple[ThreadState, list[JournalEntry]]:
        """Returns the state as the last finished turn left it, and the turns in its window."""
        with self.database.read() as sql:
            state = threads.load_state(sql, thread)
        window = state["window"]
        history = apply_window(self.turns(thread, window.first, thread.head), window)
        return self.guard.protect_stored_record(state), history

    def turns(self, thread: ThreadRow, first: int, last: int) -> list[JournalEntry]:
        """Returns the turns from `first` to `last`, as a model may see them."""
        return self._load_turns(thread, [(first, last)])

    def exposure(self, thread: ThreadRow) -> PrivacyExposure:
        """Finds which of the thread's turns were taken under a weaker guard than this one."""
        with self.database.read() as sql:
            return self._exposure(sql, thread)

    def last_unshareable(self, thread: ThreadRow) -> int:
        """Finds the last turn that holds what the thread's guards hide and this one does not, or 0."""
        with self.database.read() as sql:
            spans = threads.privacy_spans(sql, thread)
            combined = threads.combined_privacy(sql, thread)
        if self.guard.privacy.covers(combined):
            return 0
        return max((last for last, privacy in spans if not privacy.covers(combined)), default=0)

    def covers(self, thread: ThreadRow) -> bool:
        """Whether this guard hides all that the thread's guards do."""
        with self.database.read() as sql:
            return self.guard.privacy.covers(threads.combined_privacy(sql, thread))

    def turns_by_number(self, thread: ThreadRow, numbers: Iterable[int]) -> list[JournalEntry]:
        """Returns the turns with these numbers, in the same order, as a model may see them."""
        spans = [(number, number) for number in numbers]
        return self._load_turns(thread, spans) if spans else []

    def rank_turns(self, thread: ThreadRow, query: str) -> list[tuple[int, float]]:
        """Returns the number and score of each turn that matches the query, best first."""
        query = self._add_real_values(query)
        with self.database.read() as sql:
            return recall.rank_turns(sql, thread, query)

    def rank_other_threads(self, thread: ThreadRow, query: str) -> list[ThreadRow]:
        """Returns the same user's other threads that match the query, best first."""
        query = self._add_real_values(query)
        with self.database.read() as sql:
            return recall.rank_threads(sql, thread, query)

    def notes(self, thread: ThreadRow, *, anonymous: bool) -> list[Note]:
        """Returns the notes that a model may be sent in this thread."""
        with self.database.read() as sql:
            found = notes.for_thread(sql, thread, anonymous=anonymous)
        return self.guard.protect_stored_record(found)

    def definitions(self, thread: ThreadRow, *, anonymous: bool) -> list[Definition]:
        """Returns the user's definitions that hold in this thread, as they are stored."""
        with self.database.read() as sql:
            return definitions.in_force(sql, thread, anonymous=anonymous)

    def may_give_note(self, thread: ThreadRow, turn: int, key: str) -> bool:
        """Whether a turn may be the source of a note. It may not bring back one that the user erased."""
        with self.database.read() as sql:
            return not notes.is_topic_blocked(sql, thread, turn, key)

    def add_turn(self, thread: ThreadRow, finished: TurnToStore, *, for_notes: bool) -> TurnToStore:
        """Stores a turn in one transaction, and returns it as it was stored.

        Unless it is `for_notes`, it is never read for notes.
        """
        finished, values = self._protect_for_storage(finished)
        entry = finished.entry
        with self.database.write() as sql:
            thread = _insert_turn(sql, thread, finished, values)
            for key, text in finished.notes:
                inserts.add_note(sql, thread, entry, key, text)
            if not (for_notes and notes.is_extraction_allowed(sql, thread.key.owner)):
                notes.mark_extracted(sql, thread, entry.number)
        return finished

    def add_thread(
        self, thread: ThreadRow, turns: Sequence[TurnToStore], outline: Outline | None = None
    ) -> None:
        """Stores a whole new thread, with its outline, in one transaction.

        It is not read for notes, since its questions were read in the thread where they were asked.
        """
        ready = [self._protect_for_storage(finished) for finished in turns]
        protected_outline = self._protect_outline(outline) if outline else None
        with self.database.write() as sql:
            for finished, values in ready:
                thread = _insert_turn(sql, thread, finished, values)
            notes.mark_extracted(sql, thread, thread.head)
            if protected_outline:
                inserts.set_outline(sql, thread, outlines.BY_HAND, *protected_outline)

    def set_outline(self, thread: ThreadRow, outline: Outline) -> None:
        """Stores an outline that the user set directly, in place of all others. No sections removes them."""
        outline, values = self._protect_outline(outline)
        with self.database.write() as sql:
            threads.check_unchanged(sql, thread)
            inserts.set_outline(sql, thread, outlines.BY_HAND, outline, values)

    def set_title(self, thread: ThreadRow, title: str) -> None:
        """Stores a title that the user gave, in place of the start of the first question."""
        title = self.guard.protect_input(title)
        values = self._encrypt_real_values(find_shown_pseudonyms(title))
        with self.database.write() as sql:
            threads.check_unchanged(sql, thread)
            inserts.set_title(sql, thread, title, values)

    def add_commentary(self, thread: ThreadRow, outline: Outline, calls: Sequence[ModelCall]) -> None:
        """Stores the thread's outline with its commentary. It still belongs to the turn that made it."""
        outline, values = self._protect_outline(outline)
        with self.database.write() as sql:
            threads.check_unchanged(sql, thread)
            made_in = max(outlines.versions(sql, thread.row), default=outlines.BY_HAND)
            inserts.set_outline(sql, thread, made_in, outline, values)
            for call in calls:
                notes.add_extraction_call(sql, thread, thread.head, call)

    def add_report(self, thread: ThreadRow, entry: JournalEntry, content: bytes) -> None:
        """Stores the newest turn's report. It shows real values, so under a guard it is encrypted."""
        stored = self.vault.encrypt(content) if self.guard.is_active else content
        with self.database.write() as sql:
            threads.check_unchanged(sql, thread)
            inserts.add_attachments(sql, "files", thread, [stored], len(entry.files) - 1)

    def checkpoint(self, key: ThreadKey, state: ThreadState, window: Sequence[JournalEntry]) -> None:
        """Copies the window and the state, both protected already, to LangGraph's checkpoint.

        The journal has them too, so a failure loses nothing.
        """
        from threadframe._prompt.turn_messages import entry_messages
        from threadframe._storage import checkpoints

        try:
            messages = [message for entry in window for message in entry_messages(entry)]
            checkpoints.replace(self.database, key, messages, state)
        except Exception as error:
            _log.info("The checkpoint was not written, so graph.get_state is behind: %s", error)

    def set_note(self, owner: str, key: str, text: str, *, personal: bool) -> None:
        """Stores a note that the user set directly, and deletes its older wordings.

        Those can go, since nothing can undo a note that has no source turn. A `personal` note is kept from
        anonymous callers, unless it corrects one that they were sent.
        """
        key = self.guard.protect_input(key)
        text = self.guard.protect_input(text)
        values = self._encrypt_real_values(find_shown_pseudonyms(f"{key} {text}"))
        with self.database.write() as sql:
            older = notes.on_topic(sql, owner, key)
            personal = personal and all(audience or note.thread_id for audience, note in older)
            notes.forget(sql, owner, key, shared_only=personal)
            inserts.set_note(sql, owner, key, text, notes.Audience.PERSON.value if personal else None, values)

    def set_definition(self, owner: str, definition: Definition, *, personal: bool) -> None:
        """Stores a definition that the user set directly. `personal` means what it does for a note."""
        definition = self.guard.protect_record(self.guard.protect_stored_record(definition))
        values = self._encrypt_real_values(find_shown_pseudonyms(str(definition)))
        with self.database.write() as sql:
            wordings = definitions.wordings_of(sql, owner)
            older = [(audience, old) for audience, old in wordings if old.lineage == definition.lineage]
            personal = personal and all(audience or old.thread_id for audience, old in older)
            audience = notes.Audience.PERSON.value if personal else None
            inserts.set_definition(sql, owner, definition, audience, values)

    def add_extracted_notes(
        self, owner: str, batch: Sequence[ExtractedNotes], calls: Sequence[ModelCall]
    ) -> None:
        """Stores the notes that a model found in some turns, and marks those turns as read."""
        batch = [replace(turn, notes=self.guard.protect_record(turn.notes)) for turn in batch]
        with self.database.write() as sql:
            # While the model worked, a turn may have been undone or erased, or read by another process.
            read_through = {thread.row: thread.extracted_through for thread in threads.owned_by(sql, owner)}
            pending = [
                turn
                for turn in batch
                if threads.has_turn(sql, turn.thread, turn.entry)
                and turn.entry.number > read_through[turn.thread.row]
            ]
            if not pending:
                return
            for turn in pending:
                for key, text in turn.notes:
                    if not notes.is_topic_blocked(sql, turn.thread, turn.entry.number, key):
                        inserts.add_note(sql, turn.thread, turn.entry, key, text)
                notes.mark_extracted(sql, turn.thread, turn.entry.number)
            for call in calls:
                notes.add_extraction_call(sql, pending[-1].thread, pending[-1].entry.number, call)

    def _load_turns(self, thread: ThreadRow, spans: Iterable[tuple[int, int]]) -> list[JournalEntry]:
        with self.database.read() as sql:
            stored = [
                entry for first, last in spans for entry in threads.load_turns(sql, thread, first, last)
            ]
            withheld = self._exposure(sql, thread).withheld
        stored = [self._withhold_results(entry) if entry.number <= withheld else entry for entry in stored]
        return [self._protect_entry(entry) for entry in stored]

    def _protect_entry(self, entry: JournalEntry) -> JournalEntry:
        """Protects a stored turn before any excerpt is cut, since half a private value would pass unseen.

        Every turn reads the whole window, and the guard seldom has anything to change in it. The guard
        remembers its answer for each text, so asking it is much cheaper than rebuilding the record.
        """
        if not self.guard.is_active or all(self.guard.protect(text) == text for text in _entry_texts(entry)):
            return entry
        return self.guard.protect_stored_record(entry)

    def _exposure(self, sql: Transaction, thread: ThreadRow) -> PrivacyExposure:
        if not self.guard.is_active:
            return PrivacyExposure()
        now = self.guard.privacy
        withheld = unredacted = 0
        for last, then in threads.privacy_spans(sql, thread):
            newly_redacted = now.redact and not then.redact
            if newly_redacted:
                unredacted = last
            # A turn that was left unredacted by default never left the machine. Any other may well have.
            if not then.has_columns_of(now) or (newly_redacted and (now.is_strict or then.by_default)):
                withheld = last
        return PrivacyExposure(withheld, unredacted)

    def _withhold_results(self, entry: JournalEntry) -> JournalEntry:
        def withhold(old: ToolOutcome) -> ToolOutcome:
            if not old.cell or (not old.failed and self.guard.hides_nothing_in(old.cell.versions)):
                return old
            return ToolOutcome(_WITHHELD, old.failed, CellReport(versions=old.cell.versions), evidence="")

        steps = tuple(replace(step, outcomes=tuple(map(withhold, step.outcomes))) for step in entry.steps)
        return replace(entry, steps=steps)

    def _protect_for_storage(self, finished: TurnToStore) -> tuple[TurnToStore, dict[str, bytes]]:
        """Returns the turn with no real value in the clear, and the values that it shows, encrypted."""
        finished = self.guard.protect_record(finished)
        results = [
            variable.value.data
            for variable in finished.variables
            if variable.kind in (VariableKind.VALUE, VariableKind.LIST)
        ]
        shown = find_shown_pseudonyms(
            f"{entries.encode(finished.entry)} {finished.notes} {finished.definitions}",
            [*results, *finished.files] if self.guard.has_pseudonyms else (),
        )
        charts = self._encrypt_unmasked_images(finished.charts)
        files = self._encrypt_unmasked_images(finished.files)
        return replace(finished, charts=charts, files=files), self._encrypt_real_values(shown)

    def _protect_outline(self, outline: Outline) -> tuple[Outline, dict[str, bytes]]:
        outline = self.guard.protect_record(outline)
        return outline, self._encrypt_real_values(find_shown_pseudonyms(outlines.encode(outline)))

    def _encrypt_unmasked_images(self, attachments: Sequence[bytes]) -> list[bytes]:
        return [self.vault.encrypt(data) if isinstance(data, UnmaskedImage) else data for data in attachments]

    def _encrypt_real_values(self, pseudonyms: Sequence[str]) -> dict[str, bytes]:
        values = self.vault.encrypt_values(self.guard.real_values(pseudonyms))
        if len(pseudonyms) > MAX_SHOWN_VALUES:
            values[INCOMPLETE_MARKER] = b""
        return values

    def _add_real_values(self, query: str) -> str:
        """Adds to a query the real values behind its pseudonyms.

        A turn from before a guard has the real value where a later one has its pseudonym.
        """
        real = self.guard.reveal(query)
        return query if real == query else f"{query} {real}"


def _insert_turn(
    sql: Transaction, thread: ThreadRow, finished: TurnToStore, values: Mapping[str, bytes]
) -> ThreadRow:
    thread = inserts.add_turn(
        sql, thread, finished.entry, finished.state, recall.terms_to_index(finished.entry)
    )
    inserts.add_attachments(sql, "charts", thread, finished.charts)
    inserts.add_attachments(sql, "files", thread, finished.files)
    inserts.add_vault_values(sql, thread, values)
    for definition in finished.definitions:
        inserts.add_definition(sql, thread, finished.entry, definition)
    if finished.outline:
        # Its words are in the turn's call too, so the turn holds their real values.
        inserts.set_outline(sql, thread, thread.head, finished.outline, {})
    inserts.add_variables(sql, thread, finished.variables)
    evict_variables(sql, thread, [stored.name for stored in finished.variables], finished.room_bytes)
    return thread


@lru_cache(CACHED_TURNS)
def _entry_texts(entry: JournalEntry) -> frozenset[str]:
    return frozenset(_iter_texts(entry))


def _iter_texts(value: object) -> Iterator[str]:
    """Yields every text in a record, whether or not a guard would look at it."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _iter_texts(item)
    elif isinstance(value, dict):
        yield from _iter_texts(list(value.values()))
    elif is_dataclass(value):
        yield from _iter_texts(vars(value))
