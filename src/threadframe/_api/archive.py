"""`Archive`: every query and change of the store that needs no model and no source file.

Importing it imports neither pandas nor LangChain.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from threadframe._api.erasure import Eraser
from threadframe._api.file_lists import FileLists
from threadframe._api.info import ThreadUsage
from threadframe._api.turn_outputs import TurnOutputs
from threadframe._display.turn_view import TurnView
from threadframe._errors import AnalystError, SettingsError, StoreError
from threadframe._keys import ThreadKey, owner_digest
from threadframe._memory.definition_history import DefinitionHistory
from threadframe._memory.journal import Journal
from threadframe._memory.note_rules import check_note, find_key, merge_notes
from threadframe._memory.outline_repairs import follow_repairs
from threadframe._memory.outlines import parse_outline
from threadframe._notices import definitions as definition_notices
from threadframe._notices import interface, storage
from threadframe._notices import outlines as outline_notices
from threadframe._notices.notice import Language
from threadframe._privacy.guard import Guard
from threadframe._privacy.pseudonym_format import pseudonym_of
from threadframe._privacy.redaction import find_sensitive
from threadframe._records import Definition, Note, ThreadInfo, Turn, Usage
from threadframe._settings import PrivacySettings, Settings
from threadframe._storage import notes, outlines, thread_files, threads, variables
from threadframe._storage.attachment_cache import AttachmentCache
from threadframe._storage.backend import LockWait, Transaction, run_deletion
from threadframe._storage.registry import open_database
from threadframe._storage.threads import ThreadRow
from threadframe._storage.uploads import Uploads
from threadframe._storage.vault import KEY_FILE, Vault
from threadframe._text import replace_unstorable
from threadframe._turns import JournalEntry, ModelCall, Outline, ThreadOrigin, ThreadState

if TYPE_CHECKING:
    from threadframe._sources.catalog import Catalog, Data
    from threadframe._sources.dataset_manager import DatasetManager
    from threadframe._sources.source_manager import SourceManager

_MAX_TITLE_CHARS = 120


class Archive:
    """The stored threads, notes and uploads of one home. What it returns has the real values in it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = open_database(settings)
        self.vault = Vault(settings.home, self.database)
        self._datasets: DatasetManager | None = None
        """The data that `attach_datasets` loaded, for the real values that the vault lacks."""
        self._attachments = AttachmentCache(settings.home, self.database, self.vault)
        self.uploads = Uploads(settings.home, self.database)
        self.file_lists = FileLists(self.database)
        with suppress(StoreError):  # A full disk must not keep the store from being opened and erased.
            self.uploads.import_old_lists()
        self._eraser = Eraser(
            self.database,
            self._attachments,
            self.uploads,
            self.sweep_uploads,
            partial(self.locked, discard=True),
        )
        if settings.store:
            # Another machine may have erased a thread whose charts and files were copied here.
            with suppress(StoreError):
                self._attachments.sweep()

    def attach_datasets(
        self,
        data: Data,
        sources: SourceManager,
        settings: Settings,
        catalog: Catalog | None = None,
        *,
        remote: bool = False,
    ) -> DatasetManager:
        """Loads the data, and from then on takes its guards from there, so that they know every real value.

        `catalog` is the data's, if that has been read already. `remote` says that a remote model will see it.
        """
        from threadframe._sources.dataset_manager import DatasetManager

        if catalog is None:
            catalog = sources.catalog(data)
        privacy = settings.privacy(remote=remote)
        self._datasets = DatasetManager(data, sources, catalog, settings, privacy, self.vault)
        return self._datasets

    def open_datasets(self, data: Data, settings: Settings) -> DatasetManager:
        """Does `attach_datasets` for a caller who runs no query, and so needs no open connection."""
        from threadframe._sources.source_manager import SourceManager

        with closing(SourceManager(settings)) as sources:
            return self.attach_datasets(data, sources, settings)

    @property
    def datasets(self) -> DatasetManager:
        """The data that was attached."""
        assert self._datasets, "No data is attached"
        return self._datasets

    @property
    def catalog(self) -> Catalog | None:
        """The attached data as it was last read, if there is any."""
        return self._datasets.catalog if self._datasets else None

    @property
    def data_definitions(self) -> list[Definition]:
        """The definitions that come with the attached data."""
        return self.catalog.definitions if self.catalog else []

    @property
    def journal(self) -> Journal:
        """A journal under the guard for what belongs to no thread."""
        return Journal(self.database, self.vault, self.guard())

    def guard(self, key: ThreadKey | None = None) -> Guard:
        """Returns the guard for a thread, or with no key for what belongs to none."""
        thread_privacy = self.privacy(key) if key else PrivacySettings()
        if self._datasets:
            # These may be other files than the thread's, and lack its private columns.
            with suppress(SettingsError):
                user_id = key.user_id if key else self.settings.user_id
                return self._datasets.for_thread(thread_privacy, user_id).guard
        return Guard(self.settings.privacy(remote=False).joined(thread_privacy), self.vault)

    def privacy(self, key: ThreadKey) -> PrivacySettings:
        """Returns every privacy setting that a thread has had, since all of them still hold."""
        with self.database.read() as sql:
            return threads.combined_privacy(sql, threads.find(sql, key))

    def needs_files(self, key: ThreadKey) -> bool:
        """Whether some of the thread's real values may be found only in its files."""
        # The turns of an earlier release kept none, and had a guard only if the user asked for it.
        return self.privacy(key).was_asked_for or not self.vault.has_all_values(self.thread(key))

    def close(self) -> None:
        self.database.close()

    def locked(
        self, key: ThreadKey, cancel: threading.Event | None = None, *, discard: bool = False
    ) -> AbstractContextManager[None]:
        """Holds a thread's lock, so that nothing else changes the thread meanwhile."""
        wait = LockWait(self.settings.limits.lock_timeout_seconds, cancel or threading.Event())
        return self.database.lock(key.digest, wait, discard=discard)

    @contextmanager
    def both_locked(
        self, one: ThreadKey, other: ThreadKey, cancel: threading.Event | None = None
    ) -> Iterator[None]:
        """Holds the locks of two threads."""
        with ExitStack() as locks:
            # A fixed order, so that two forks in opposite directions cannot wait for each other.
            for key in sorted({one, other}, key=lambda key: key.digest):
                locks.enter_context(self.locked(key, cancel))
            yield

    def thread(self, key: ThreadKey) -> ThreadRow:
        """Returns a thread's row, which has no turns if there is no such thread."""
        with self.database.read() as sql:
            return threads.find(sql, key)

    def turn_count(self, key: ThreadKey) -> int:
        return self.thread(key).head

    def head(self, key: ThreadKey) -> tuple[int, str]:
        """Returns the last turn's number and id."""
        thread = self.thread(key)
        return thread.head, thread.head_id

    def require_existing(self, key: ThreadKey) -> ThreadKey:
        """Returns the key, or raises if there is no such thread."""
        if not self.turn_count(key):
            raise AnalystError(interface.NO_SUCH_THREAD(thread=key.thread_id))
        return key

    def require_unused(self, key: ThreadKey) -> ThreadKey:
        """Returns the key, or raises if a thread has it already."""
        if self.turn_count(key) or self.file_lists.current(key):
            raise AnalystError(interface.THREAD_EXISTS(thread=key.thread_id))
        return key

    def threads(self, user_id: str | None) -> list[ThreadInfo]:
        """Returns a user's threads, the last used first."""
        with self.database.read() as sql:
            owned = threads.owned_by(sql, owner_digest(user_id))
        found = [
            ThreadInfo(
                t.key.thread_id, t.title, t.head, _to_datetime(t.created_at), _to_datetime(t.updated_at)
            )
            for t in owned
        ]
        return self.guard().reveal_record(found)

    def history(self, key: ThreadKey, limit: int | None = None) -> list[Turn]:
        """Returns a thread's turns, or its last `limit`, oldest first."""
        thread, entries = self.entries(key, limit)
        return self._to_turns(thread, entries)

    def questions(self, key: ThreadKey, limit: int) -> list[str]:
        """Returns a thread's last questions, oldest first."""
        return self.guard(key).reveal_record([entry.question for entry in self.entries(key, limit)[1]])

    def details(
        self, key: ThreadKey, limit: int, last: int | None = None, language: Language | None = None
    ) -> list[TurnView]:
        """Returns the views of the newest turns, or of those up to `last`."""
        thread, entries = self.entries(key, limit, last)
        guard = self.guard(key)
        return [TurnView(self.turn(thread, entry, guard=guard), language, entry=entry) for entry in entries]

    def recall(self, query: str, key: ThreadKey, limit: int) -> list[Turn]:
        """Returns the turns of a thread that match, best first."""
        if not isinstance(query, str):
            raise AnalystError(f"The query must be text, not {type(query).__name__}.")
        thread = self.thread(key)
        ranked = self.journal.rank_turns(thread, self._search_terms(query, key))[: _check_limit(limit)]
        with self.database.read() as sql:
            entries = [entry for turn, _ in ranked for entry in threads.load_turns(sql, thread, turn, turn)]
        return self._to_turns(thread, entries)

    def thread_state(self, key: ThreadKey) -> ThreadState:
        """Returns what the thread's last turn handed to the next."""
        with self.database.read() as sql:
            return threads.load_state(sql, threads.find(sql, key))

    def thread_origin(self, key: ThreadKey) -> ThreadOrigin:
        """Returns the data, date and privacy settings of the thread's last turn."""
        return self.thread_state(key)["origin"]

    def hidden_columns(self, key: ThreadKey) -> list[str]:
        """Returns the columns in which the model saw pseudonyms, in the thread's last turn."""
        guard = Guard(PrivacySettings(), self.vault)
        return [guard.reveal(column) for column in self.thread_origin(key).hidden_columns]

    def note_calls(self, key: ThreadKey) -> list[ModelCall]:
        """Returns the model calls that read the thread for notes, or wrote its commentary."""
        with self.database.read() as sql:
            return notes.extraction_calls(sql, threads.find(sql, key))

    def usage(self, key: ThreadKey) -> ThreadUsage:
        """Returns what each turn used, and what reading the thread for notes did."""
        turns = [entry.usage for entry in self.entries(key)[1]]
        return ThreadUsage(turns, sum((call.usage for call in self.note_calls(key)), Usage()))

    def turn(
        self, thread: ThreadRow, entry: JournalEntry, *, guard: Guard | None = None, hold_result: bool = False
    ) -> Turn:
        """Makes a `Turn` of a stored entry. A result that is held outlasts the turn's undoing or erasure."""
        guard = guard or self.guard(thread.key)
        outputs = TurnOutputs(self.database, self._attachments, guard, thread, entry)
        if hold_result:
            outputs.hold()
        charts = self._attachments.charts(thread, entry)
        warnings = list(entry.warnings)
        if len(charts) < entry.charts and self._has_locked_chart(thread, entry):
            warnings.append(interface.CHART_NEEDS_KEY(key_file=KEY_FILE))
        used = []
        if entry.definitions:
            history = DefinitionHistory(self.database, thread.key.owner, guard, self.data_definitions)
            used = history.as_they_were(entry.definitions)
            if changed := history.changed_names(used, thread, entry.anonymous):
                warnings.append(definition_notices.ANSWER_OUTDATED(names=changed))
        turn = Turn(
            question=entry.question,
            answer=entry.answer,
            code=[cell.code for cell in entry.cells],
            charts=charts,
            sources=[guard.real_source(source) for source in entry.sources],
            warnings=warnings,
            untraced=list(entry.untraced),
            usage=entry.usage,
            number=entry.number,
            subject=entry.subject,
            quoted=list(entry.quoted),
            definitions=used,
            _load_df=outputs.last,
            _load_results=outputs.results,
            _load_files=outputs.files,
        )
        return guard.reveal_record(turn)

    def outline(self, key: ThreadKey) -> Outline | None:
        """Returns the thread's outline, if it has one. A step that was repaired is in the old one's place."""
        outline = self.stored_outline(key)
        return outline and self.guard(key).reveal_record(outline)

    def stored_outline(self, key: ThreadKey) -> Outline | None:
        """Returns the same as `outline`, with pseudonyms where they were stored."""
        with self.database.read() as sql:
            thread = threads.find(sql, key)
            outline = outlines.load(sql, thread.row)
            if outline is None:
                return None
            entries = threads.load_turns(sql, thread)
        history = DefinitionHistory(self.database, key.owner, self.guard(key), self.data_definitions)

        def is_outdated(entry: JournalEntry) -> bool:
            return bool(history.changed_names(entry.definitions, thread, entry.anonymous))

        return follow_repairs(outline, entries, is_outdated)

    def set_outline(
        self, key: ThreadKey, sections: Iterable[Mapping[str, Any]], title: str | None = None
    ) -> Outline | None:
        """Sets the thread's outline as `Analyst.outline` does, and returns it as it is then read.

        A section keeps its commentary for as long as it shows the same results.
        """
        with self.locked(self.require_existing(key)):
            thread, entries = self.entries(key)
            new = parse_outline(sections, title, entries, key.thread_id)
            old = self.stored_outline(key) or Outline(())
            guard = self.guard(key)
            # An unchanged heading stays as it is stored, since a private value in it may have left the files.
            old_headings = ["", old.title, *(section.heading for section in old.sections)]
            stored = {guard.reveal(heading): heading for heading in old_headings}
            commentary = {(section.turn, section.results): section.commentary for section in old.sections}

            def protect(heading: str) -> str:
                if heading in stored:
                    return stored[heading]
                if guard.privacy.private_columns and not guard.has_pseudonyms:
                    raise AnalystError(outline_notices.NEEDS_FILES())
                return guard.protect_input(heading)

            protected = tuple(
                replace(
                    one, heading=protect(one.heading), commentary=commentary.get((one.turn, one.results), "")
                )
                for one in new.sections
            )
            Journal(self.database, self.vault, guard).set_outline(
                thread, Outline(protected, protect(new.title))
            )
            return self.outline(key)

    def notes(self, user_id: str | None) -> list[Note]:
        """Returns a user's notes, and those that come with the attached data."""
        return self.guard().reveal_record(self.stored_notes(user_id))

    def stored_notes(self, user_id: str | None) -> list[Note]:
        """Returns the same as `notes`, with pseudonyms where they were stored."""
        with self.database.read() as sql:
            own = notes.for_user(sql, owner_digest(user_id))
        return merge_notes(self.catalog.notes if self.catalog else [], own)

    def find_note(self, key: str, user_id: str | None) -> Note | None:
        """Returns the note that one with this key would replace."""
        by_key = {note.key: note for note in self.notes(user_id)}
        return by_key.get(find_key(key, by_key) or "")

    def remember(self, key: str, text: str, user_id: str | None, *, personal: bool = True) -> None:
        """Stores a note. One that is not `personal` was set by a program, and reaches anonymous callers."""
        check_note(key, text)
        self.journal.set_note(owner_digest(user_id), key, text, personal=personal and user_id is None)

    def forget_note(self, key: str, user_id: str | None) -> bool:
        """Erases a note, however its key was stored, and returns whether there was one."""
        key = str(key)
        owner = owner_digest(user_id)
        guard = self.guard()
        spellings = {replace_unstorable(key), guard.protect_input(key)}
        with self.database.read() as sql:
            stored_keys = [note.key for note in notes.for_user(sql, owner)]
        topic = notes.note_topic(key)
        spellings.update(stored for stored in stored_keys if notes.note_topic(guard.reveal(stored)) == topic)
        return self._eraser.erase_note(owner, spellings)

    def erase_topics(self, owner: str, topics: set[str]) -> None:
        """Erases the definitions that are stored under these topics."""
        self._eraser.erase_topics(owner, topics)

    def extraction_allowed(self, user_id: str | None) -> bool:
        """Whether the model may draw notes from this user's chats."""
        with self.database.read() as sql:
            return notes.is_extraction_allowed(sql, owner_digest(user_id))

    def allow_extraction(self, user_id: str | None, allowed: bool) -> None:
        with self.database.write() as sql:
            notes.set_extraction_allowed(sql, owner_digest(user_id), allowed)

    def undo(self, key: ThreadKey) -> Turn:
        """Deletes the last turn, and returns its question and answer with any warning about the undoing."""
        with self.locked(key):
            thread, entries = self.entries(key, 1)
            if not entries:
                raise AnalystError(interface.NOTHING_TO_UNDO(thread=key.thread_id))

            with self.database.read() as sql:
                lost = [storage.VARIABLE_EVICTED(name=name) for name in variables.lost_by_undo(sql, thread)]

            # Its real values are deleted with it, so they are looked up first.
            (last,) = entries
            undone = Turn(last.question, last.answer, warnings=lost, usage=last.usage, number=last.number)
            undone = self.guard(key).reveal_record(undone)

            def drop(sql: Transaction) -> None:
                if thread.head > 1:
                    threads.delete_last_turn(sql, thread)
                else:
                    threads.delete(sql, thread)
                threads.delete_checkpoints(sql, self.database.checkpoint_tables(sql), key.checkpoint_id)

            run_deletion(self.database, drop)
            self._attachments.sweep(key)
            self.sweep_uploads()
            self.checkpoint(key)
        return undone

    def rename(self, key: ThreadKey, title: str) -> None:
        """Gives a thread a title, which passes the guard that its questions do."""
        title = " ".join(replace_unstorable(title).split())
        if not 0 < len(title) <= _MAX_TITLE_CHARS:
            raise AnalystError(interface.BAD_TITLE(count=_MAX_TITLE_CHARS))
        with self.locked(key):
            guard = self.guard(self.require_existing(key))
            if guard.privacy.private_columns and not guard.has_pseudonyms:
                raise AnalystError(outline_notices.NEEDS_FILES())
            Journal(self.database, self.vault, guard).set_title(self.thread(key), title)

    def fork(self, key: ThreadKey, new_key: ThreadKey) -> None:
        """Copies a thread to an unused key."""
        with self.both_locked(key, new_key):
            thread = self.thread(self.require_existing(key))
            self.require_unused(new_key)
            with self.database.write() as sql:
                threads.copy(sql, thread, new_key)
                thread_files.copy(sql, key, new_key)
            self.checkpoint(new_key)

    def erase(self, key: ThreadKey) -> bool:
        """Erases a thread, and returns whether there was one."""
        return self._eraser.erase_thread(key)

    def erase_user(self, user_id: str | None) -> int:
        """Erases a user's threads, notes and corrections of files, and returns the number of threads."""
        from threadframe._sources.kept_readings import erase_readings, readings_path

        erase_readings(readings_path(self.settings, user_id))
        return self._eraser.erase_user(owner_digest(user_id))

    def expire(self, idle_days: float) -> int:
        """Erases every thread that has been idle this long, and returns their number."""
        return self._eraser.erase_idle_threads(idle_days)

    def sweep_uploads(self) -> None:
        """Removes the uploads that no thread uses, and the typed copies that were made of them."""
        if self.uploads.sweep():
            from threadframe._sources.files import table_cache

            table_cache.remove_stale_entries(self.settings.table_copies)

    def clear_cache(self) -> int:
        """Removes the cached copies of large source files, and returns their number."""
        from threadframe._sources.files import table_cache

        return table_cache.clear(self.settings.table_copies)

    def entries(
        self, key: ThreadKey, limit: int | None = None, last: int | None = None
    ) -> tuple[ThreadRow, list[JournalEntry]]:
        """Returns the thread's row and its newest turns as they are stored, or those up to `last`."""
        with self.database.read() as sql:
            thread = threads.find(sql, key)
            last = thread.head if last is None else min(last, thread.head)
            first = 1 if limit is None else max(1, last - _check_limit(limit) + 1)
            return thread, threads.load_turns(sql, thread, first, last)

    def checkpoint(self, key: ThreadKey) -> None:
        """Writes the thread's LangGraph checkpoint afresh from the journal."""
        thread = self.thread(key)
        if thread.head:
            journal = Journal(self.database, self.vault, self.guard(key))
            journal.checkpoint(key, *journal.load_state_and_window(thread))

    def _to_turns(self, thread: ThreadRow, entries: list[JournalEntry]) -> list[Turn]:
        guard = self.guard(thread.key)
        return [self.turn(thread, entry, guard=guard) for entry in entries]

    def _search_terms(self, query: str, key: ThreadKey) -> str:
        """Returns the query as it was typed, and as a guarded turn would have stored it."""
        details = (query[span.start : span.end] for span in find_sensitive(query))
        spellings = [replace_unstorable(query), self.guard(key).protect_input(query)]
        spellings += [pseudonym_of(self.vault.pseudonym_key, detail) for detail in details]
        return " ".join(dict.fromkeys(spellings))

    def _has_locked_chart(self, thread: ThreadRow, entry: JournalEntry) -> bool:
        with self.database.read() as sql:
            stored = threads.load_attachments(sql, "charts", thread, entry)
        return any(self.vault.decrypt(chart) is None for chart in stored)


def _check_limit(limit: object) -> int:
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 0:
        raise AnalystError(f"limit must be a whole number, 0 or more, not {limit!r}.")
    return limit


def _to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
