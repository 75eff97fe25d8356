"""Every query and change that needs no model and no source file. It imports neither pandas nor LangChain."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from threadframe._api.erasure import Eraser
from threadframe._api.info import ThreadUsage, TurnDetails
from threadframe._api.turn_outputs import TurnOutputs
from threadframe._errors import AnalystError, SettingsError, StoreError
from threadframe._keys import ThreadKey, owner_digest
from threadframe._language.words import fold_text
from threadframe._memory.journal import Journal
from threadframe._memory.note_rules import check_note
from threadframe._notices.notice import Notice
from threadframe._privacy.guard import Guard
from threadframe._privacy.pseudonym_format import pseudonym_of
from threadframe._privacy.redaction import find_sensitive
from threadframe._records import Note, ThreadInfo, Turn, Usage
from threadframe._settings import PrivacySettings, Settings
from threadframe._storage import notes, threads, variables
from threadframe._storage.attachment_cache import AttachmentCache
from threadframe._storage.backend import LockWait, Transaction, run_deletion
from threadframe._storage.registry import open_database
from threadframe._storage.threads import ThreadRow
from threadframe._storage.uploads import Uploads
from threadframe._storage.vault import KEY_FILE, Vault
from threadframe._text import replace_unstorable
from threadframe._turns import JournalEntry, ModelCall, ThreadOrigin, ThreadState

if TYPE_CHECKING:
    from threadframe._sources.dataset_manager import DatasetManager

_MOST_FOUND = 30
_OTHER_KEY = Notice(
    "privacy",
    f"A chart with private values is left out, since this home lacks the {KEY_FILE} that it was stored with. "
    "Copy that file here, or ask again.",
)


class Archive:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = open_database(settings)
        self.vault = Vault(settings.home, self.database)
        self.datasets: DatasetManager | None = None
        """Set when the files are at hand, for the values that the vault lacks."""
        self._copies = AttachmentCache(settings.home, self.database, self.vault)
        self.uploads = Uploads(settings.home, self.database)
        self._eraser = Eraser(
            self.database, self._copies, self.uploads, self.sweep_uploads, partial(self.locked, discard=True)
        )
        if settings.store:
            # Another machine may have erased a thread whose charts and files were copied here.
            with suppress(StoreError):
                self._copies.sweep()

    @property
    def journal(self) -> Journal:
        return Journal(self.database, self.vault, self.guard())

    def guard(self, key: ThreadKey | None = None) -> Guard:
        """The guard for a thread, or for what belongs to none."""
        thread = self.privacy(key) if key else PrivacySettings()
        if self.datasets:
            # These may be other files than the thread's, and lack its private columns.
            with suppress(SettingsError):
                return self.datasets.for_thread(thread).guard
        return Guard(self.settings.privacy(remote=False).joined(thread), self.vault)

    def privacy(self, key: ThreadKey) -> PrivacySettings:
        """The guards that a thread has had, all of which still hold."""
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
        wait = LockWait(self.settings.limits.lock_timeout_seconds, cancel or threading.Event())
        return self.database.lock(key.digest, wait, discard=discard)

    @contextmanager
    def both_locked(
        self, one: ThreadKey, other: ThreadKey, cancel: threading.Event | None = None
    ) -> Iterator[None]:
        with ExitStack() as locks:
            # A fixed order, so that two forks in opposite directions cannot wait for each other.
            for each in sorted({one, other}, key=lambda each: each.digest):
                locks.enter_context(self.locked(each, cancel))
            yield

    def thread(self, key: ThreadKey) -> ThreadRow:
        with self.database.read() as sql:
            return threads.find(sql, key)

    def turn_count(self, key: ThreadKey) -> int:
        return self.thread(key).head

    def head(self, key: ThreadKey) -> tuple[int, str]:
        """The last turn's number and id."""
        thread = self.thread(key)
        return thread.head, thread.head_id

    def require_existing(self, key: ThreadKey) -> ThreadKey:
        if not self.turn_count(key):
            raise AnalystError(f"There is no thread {key.thread_id!r}. `threadframe threads` lists them.")
        return key

    def require_unused(self, key: ThreadKey) -> ThreadKey:
        if self.turn_count(key):
            raise AnalystError(f"The thread {key.thread_id!r} exists already. Choose another name.")
        return key

    def threads(self, user_id: str | None) -> list[ThreadInfo]:
        with self.database.read() as sql:
            owned = threads.owned_by(sql, owner_digest(user_id))
        found = [
            ThreadInfo(t.key.thread_id, t.title, t.head, _time(t.created_at), _time(t.updated_at))
            for t in owned
        ]
        return self.guard().reveal_record(found)

    def history(self, key: ThreadKey, limit: int | None = None) -> list[Turn]:
        thread, entries = self.entries(key, limit)
        return self._turns(thread, entries)

    def questions(self, key: ThreadKey, limit: int) -> list[str]:
        return self.guard(key).reveal_record([entry.question for entry in self.entries(key, limit)[1]])

    def details(self, key: ThreadKey, limit: int, last: int | None = None) -> list[TurnDetails]:
        thread, entries = self.entries(key, limit, last)
        return [
            TurnDetails(
                turn,
                entry.id,
                _time(entry.at),
                entry.today,
                entry.cells,
                [call.model for call in entry.calls],
                max((call.usage.input_tokens for call in entry.calls), default=0),
            )
            for entry, turn in zip(entries, self._turns(thread, entries), strict=True)
        ]

    def search(self, query: str, user_id: str | None) -> list[tuple[ThreadInfo, int | None]]:
        """The threads that match, best first, each with its best turn."""
        listed = {each.thread_id: each for each in self.threads(user_id)}
        journal, asked = self.journal, self._searchable(query)
        ranked = journal.other_threads(ThreadRow(ThreadKey("", user_id)), asked)[:_MOST_FOUND]
        best = {t.key.thread_id: next((turn for turn, _ in journal.rank(t, asked)), None) for t in ranked}
        titled = {
            name: None
            for name, t in listed.items()
            if fold_text(query.strip()) in fold_text(f"{name} {t.title}")
        }
        return [(listed[name], turn) for name, turn in (titled | best).items() if name in listed]

    def recall(self, query: str, key: ThreadKey, limit: int) -> list[Turn]:
        if not isinstance(query, str):
            raise AnalystError(f"The query must be text, not {type(query).__name__}.")
        thread = self.thread(key)
        found = [turn for turn, _ in self.journal.rank(thread, self._searchable(query, key))[: _count(limit)]]
        with self.database.read() as sql:
            entries = [entry for turn in found for entry in threads.load_turns(sql, thread, turn, turn)]
        return self._turns(thread, entries)

    def thread_state(self, key: ThreadKey) -> ThreadState:
        with self.database.read() as sql:
            return threads.load_state(sql, threads.find(sql, key))

    def thread_origin(self, key: ThreadKey) -> ThreadOrigin:
        return self.thread_state(key)["origin"]

    def hidden_columns(self, key: ThreadKey) -> list[str]:
        """Those that the model saw pseudonyms in, in the thread's last turn."""
        return list(map(Guard(PrivacySettings(), self.vault).reveal, self.thread_origin(key).hidden_columns))

    def note_calls(self, key: ThreadKey) -> list[ModelCall]:
        with self.database.read() as sql:
            return notes.extraction_calls(sql, threads.find(sql, key))

    def usage(self, key: ThreadKey) -> ThreadUsage:
        turns = [entry.usage for entry in self.entries(key)[1]]
        return ThreadUsage(turns, sum((call.usage for call in self.note_calls(key)), Usage()))

    def turn(
        self, thread: ThreadRow, entry: JournalEntry, *, guard: Guard | None = None, hold_result: bool = False
    ) -> Turn:
        """The entry as a caller sees it. A result that is held outlasts the turn's undoing or erasure."""
        guard = guard or self.guard(thread.key)
        outputs = TurnOutputs(self.database, self._copies, guard, thread, entry)
        if hold_result:
            outputs.hold()
        charts = self._copies.charts(thread, entry)
        locked = [_OTHER_KEY] if len(charts) < entry.charts and self._has_locked_chart(thread, entry) else []
        turn = Turn(
            question=entry.question,
            answer=entry.answer,
            code=[cell.code for cell in entry.cells],
            charts=charts,
            sources=[guard.real_source(source) for source in entry.sources],
            warnings=[*entry.warnings, *locked],
            untraced=list(entry.untraced),
            usage=entry.usage,
            number=entry.number,
            subject=entry.subject,
            quoted=list(entry.quoted),
            _load_df=outputs.last,
            _load_results=outputs.results,
            _load_files=outputs.files,
        )
        return guard.reveal_record(turn)

    def notes(self, user_id: str | None) -> list[Note]:
        with self.database.read() as sql:
            found = notes.for_user(sql, owner_digest(user_id))
        return self.guard().reveal_record(found)

    def remember(self, key: str, text: str, user_id: str | None, *, personal: bool = True) -> None:
        """A note that is not `personal` was set by a program, and goes to its anonymous callers too."""
        check_note(key, text)
        self.journal.set_note(owner_digest(user_id), key, text, personal=personal and user_id is None)

    def forget_note(self, key: str, user_id: str | None) -> bool:
        owner, guard, topic = owner_digest(user_id), self.guard(), notes.note_topic(str(key))
        with self.database.read() as sql:
            stored = [note.key for note in notes.for_user(sql, owner)]
        shown_so = (each for each in stored if notes.note_topic(guard.reveal(each)) == topic)
        return self._eraser.note(
            owner, {replace_unstorable(str(key)), guard.protect_input(str(key)), *shown_so}
        )

    def extraction_allowed(self, user_id: str | None) -> bool:
        with self.database.read() as sql:
            return notes.is_extraction_allowed(sql, owner_digest(user_id))

    def allow_extraction(self, user_id: str | None, allowed: bool) -> None:
        with self.database.write() as sql:
            notes.set_extraction_allowed(sql, owner_digest(user_id), allowed)

    def undo(self, key: ThreadKey) -> Turn:
        with self.locked(key):
            thread, entries = self.entries(key, 1)
            if not entries:
                raise AnalystError(f"The thread {key.thread_id!r} has no turn to undo.")

            with self.database.read() as sql:
                lost = [
                    Notice("variable", variables.eviction_message(n))
                    for n in variables.lost_by_undo(sql, thread)
                ]

            # Its real values go with it.
            (last,) = entries
            undone = Turn(last.question, last.answer, warnings=lost, usage=last.usage, number=last.number)
            undone = self.guard(key).reveal_record(undone)

            def drop(sql: Transaction) -> None:
                (threads.delete_last_turn if thread.head > 1 else threads.delete)(sql, thread)
                threads.delete_checkpoints(sql, self.database.checkpoint_tables(sql), key.checkpoint_id)

            run_deletion(self.database, drop)
            self._copies.sweep(key)
            self.sweep_uploads()
            self.checkpoint(key)
        return undone

    def fork(self, key: ThreadKey, new_key: ThreadKey) -> None:
        with self.both_locked(key, new_key):
            thread = self.thread(self.require_existing(key))
            self.require_unused(new_key)
            with self.database.write() as sql:
                threads.copy(sql, thread, new_key)
            self.checkpoint(new_key)

    def erase(self, key: ThreadKey) -> bool:
        return self._eraser.thread(key)

    def erase_user(self, user_id: str | None) -> int:
        return self._eraser.user(owner_digest(user_id))

    def expire(self, idle_days: float) -> int:
        return self._eraser.idle(idle_days)

    def sweep_uploads(self) -> None:
        """Removes the uploads that no thread uses, and the typed copies that were made of them."""
        if self.uploads.sweep():
            from threadframe._sources.files import table_cache

            table_cache.remove_stale_entries(self.settings.table_copies)

    def clear_cache(self) -> int:
        from threadframe._sources.files import table_cache

        return table_cache.clear(self.settings.table_copies)

    def entries(
        self, key: ThreadKey, limit: int | None = None, last: int | None = None
    ) -> tuple[ThreadRow, list[JournalEntry]]:
        """The newest turns, or those up to `last`."""
        with self.database.read() as sql:
            thread = threads.find(sql, key)
            last = thread.head if last is None else min(last, thread.head)
            first = 1 if limit is None else max(1, last - _count(limit) + 1)
            return thread, threads.load_turns(sql, thread, first, last)

    def checkpoint(self, key: ThreadKey) -> None:
        if (thread := self.thread(key)).head:
            journal = Journal(self.database, self.vault, self.guard(key))
            journal.checkpoint(key, *journal.load_state_and_window(thread))

    def _turns(self, thread: ThreadRow, entries: list[JournalEntry]) -> list[Turn]:
        guard = self.guard(thread.key)
        return [self.turn(thread, entry, guard=guard) for entry in entries]

    def _searchable(self, query: str, key: ThreadKey | None = None) -> str:
        """The query as typed, and as a guarded turn would have stored it."""
        details = (query[span.start : span.end] for span in find_sensitive(query))
        spellings = [replace_unstorable(query), self.guard(key).protect_input(query)]
        spellings += [pseudonym_of(self.vault.pseudonym_key, detail) for detail in details]
        return " ".join(dict.fromkeys(spellings))

    def _has_locked_chart(self, thread: ThreadRow, entry: JournalEntry) -> bool:
        with self.database.read() as sql:
            stored = threads.load_attachments(sql, "charts", thread, entry)
        return any(self.vault.decrypt(chart) is None for chart in stored)


def _count(limit: object) -> int:
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 0:
        raise AnalystError(f"limit must be a whole number, 0 or more, not {limit!r}.")
    return limit


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
