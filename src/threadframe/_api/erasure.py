"""Erases threads, users and notes, so that their text is gone from the store's files too."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from threadframe._errors import AnalystError, StoreError
from threadframe._keys import ThreadKey
from threadframe._language.words import extract_terms
from threadframe._notices import storage, turns
from threadframe._storage import accepted_findings, notes, thread_files, threads
from threadframe._storage.attachment_cache import AttachmentCache
from threadframe._storage.backend import StoreBackend, Transaction, run_deletion
from threadframe._storage.uploads import Uploads

_SECONDS_PER_DAY = 86_400
_MIN_SHARED_TERMS = 1 / 3
"""A question that shares this much of its wording with a note is taken to have stated it."""


@dataclass(frozen=True)
class Eraser:
    """Deletes rows, cached copies and uploads, and then has the store scrub what they left behind."""

    database: StoreBackend
    copies: AttachmentCache
    uploads: Uploads
    sweep_uploads: Callable[[], None]
    locked: Callable[[ThreadKey], AbstractContextManager[None]]

    def erase_thread(self, key: ThreadKey) -> bool:
        """Erases a thread, and returns whether there was one."""
        # It scrubs even if nothing was found: this may be a second try at an erasure that could not finish.
        with self._erasing():
            return self._delete_thread(key)

    def erase_user(self, owner: str) -> int:
        """Erases a user's threads, uploads and notes, and returns the number of threads."""
        erased = 0
        with self._erasing():
            run_deletion(self.database, lambda sql: threads.mark_erasure(sql, owner))
            # Twice, since a fork that was under way has by then made another thread.
            for _ in range(2):
                with self.database.read() as sql:
                    owned = threads.owned_by(sql, owner)
                for thread in owned:
                    if self._delete_thread(thread.key):
                        erased += 1
            self.uploads.release(owner)
            run_deletion(self.database, lambda sql: thread_files.forget_user(sql, owner))
            run_deletion(self.database, lambda sql: notes.forget_user(sql, owner))
            run_deletion(self.database, lambda sql: accepted_findings.forget_user(sql, owner))
        return erased

    def erase_idle_threads(self, days: float) -> int:
        """Erases the threads that have been idle for this many days, and returns their number."""
        if isinstance(days, bool) or not isinstance(days, int | float) or not 0 <= days < math.inf:
            raise AnalystError(f"idle_days must be a number of days, 0 or more, not {days!r}.")
        cutoff = time.time() - days * _SECONDS_PER_DAY
        with self._erasing(only_if_pending=True):
            with self.database.read() as sql:
                idle = threads.idle_since(sql, cutoff)
            erased = run_deletion(self.database, lambda sql: _delete_idle_file_lists(sql, cutoff))
            for thread in idle:
                if self._delete_thread(thread.key, unless_used_after=cutoff):
                    erased += 1
            return erased

    def erase_note(self, owner: str, spellings: set[str]) -> bool:
        """Erases the note that has any of these spellings of a key, and returns whether there was one."""
        found = run_deletion(
            self.database, lambda sql: [key for key in spellings if _delete_note(sql, owner, key)]
        )
        if found:
            with self._erasing():
                run_deletion(self.database, threads.mark_scrub_pending)
        return bool(found)

    def erase_topics(self, owner: str, topics: set[str]) -> None:
        """Erases every wording that is stored under these topics."""

        def delete(sql: Transaction) -> None:
            for topic in topics:
                notes.forget_topic(sql, owner, topic)
            threads.mark_scrub_pending(sql)

        if topics:
            with self._erasing():
                run_deletion(self.database, delete)

    def _delete_thread(self, key: ThreadKey, unless_used_after: float = math.inf) -> bool:
        with self.locked(key):
            with self.database.read() as sql:
                thread = threads.find(sql, key)
                files = thread_files.find(sql, key)
            if max(thread.updated_at, files.updated_at if files else 0) > unless_used_after:
                return False
            # The thread's row goes last, so that after a crash here the thread can still be found and erased.
            self.copies.remove(key)
            self.uploads.release(key.owner, key.digest)

            def delete(sql: Transaction) -> None:
                threads.delete_checkpoints(sql, self.database.checkpoint_tables(sql), key.checkpoint_id)
                notes.forget_thread(sql, thread)
                thread_files.delete(sql, key)
                threads.delete(sql, thread)
                threads.mark_scrub_pending(sql)

            run_deletion(self.database, delete, lambda sql: threads.delete_row_batch(sql, thread))
            return bool(thread.head or files)

    @contextmanager
    def _erasing(self, *, only_if_pending: bool = False) -> Iterator[None]:
        """Runs a block that deletes rows, and then removes what those rows have left behind."""
        try:
            yield
            run_deletion(
                self.database,
                lambda sql: threads.delete_stray_checkpoints(sql, self.database.checkpoint_tables(sql)),
            )
            self.copies.sweep()
            self.sweep_uploads()
            with self.database.read() as sql:
                pending = threads.pending_scrub(sql)
            if pending or not only_if_pending:
                self.database.scrub()
                run_deletion(self.database, lambda sql: threads.clear_pending_scrub(sql, pending))
        except StoreError as error:
            # "Finished turns are kept" is no comfort to somebody who is erasing them.
            cause = error.notice.details["cause"] if storage.TURNS_KEPT.made(error.notice) else error.notice
            raise StoreError(turns.ERASURE_UNFINISHED(cause=cause)) from error


def _delete_idle_file_lists(sql: Transaction, cutoff: float) -> int:
    """Deletes the idle threads that have files but no turn, and returns their number."""
    deleted = thread_files.delete_idle(sql, cutoff)
    if deleted:
        threads.mark_scrub_pending(sql)
    return deleted


def _delete_note(sql: Transaction, owner: str, key: str) -> bool:
    """Deletes every wording of a note, and returns whether there was one. Later turns may state it anew."""
    wordings = [note for _, note in notes.on_topic(sql, owner, key)]
    if not wordings:
        return False
    note_terms = {term for note in wordings for term in extract_terms(f"{note.key} {note.text}")}
    owned = threads.owned_by(sql, owner)
    sources = [
        entry
        for note in wordings
        for thread in owned
        if note.turn and note.thread_id == thread.key.thread_id
        for entry in threads.load_turns(sql, thread, note.turn, note.turn)
    ]
    for thread in owned:
        # A fork holds the same turns.
        marks = [(entry.number, notes.ANY_TOPIC) for entry in sources if threads.has_turn(sql, thread, entry)]
        # Extraction chooses its own key, so a turn that has much of the note's wording gives no note at all.
        for entry in threads.load_turns(sql, thread, thread.extracted_through + 1):
            question_terms = set(extract_terms(entry.question))
            shorter = min(len(note_terms), len(question_terms))
            stated = len(note_terms & question_terms) >= _MIN_SHARED_TERMS * shorter
            marks.append((entry.number, notes.ANY_TOPIC if stated else notes.topic_hash(key)))
        notes.block_topics(sql, thread, marks)
    notes.forget(sql, owner, key)
    return True
