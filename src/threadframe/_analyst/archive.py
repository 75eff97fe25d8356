"""Everything that can be done with stored conversations without a model or the source files."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from pandas import DataFrame

from threadframe._data import cache
from threadframe._data.dataset import Dataset, storable
from threadframe._errors import AnalystError, StoreError
from threadframe._graph.build import Graph, build_graph, reset_checkpoint
from threadframe._keys import ThreadKey, owner_of
from threadframe._memory import recall
from threadframe._memory.notes import check_note
from threadframe._privacy.redaction import redact
from threadframe._records import Note, Notice, ThreadInfo, Turn
from threadframe._sandbox.cells import Variable
from threadframe._sandbox.codec.results import result_frame
from threadframe._settings import Settings
from threadframe._storage import notes, threads, variables
from threadframe._storage.charts import ChartFiles
from threadframe._storage.database import KEPT, Wait
from threadframe._storage.entries import Call, Entry
from threadframe._storage.opening import open_database
from threadframe._storage.threads import Thread

_SECONDS_A_DAY = 86_400


class Archive:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = open_database(settings)
        self.dataset: Callable[[], Dataset | None] = lambda: None
        """With the files at hand, pseudonyms are shown as the values that they stand for."""
        self._charts = ChartFiles(settings.home, self.database)
        if settings.store:
            # Another machine may have erased a thread whose charts were copied here.
            with suppress(StoreError):
                self._charts.sweep()

    @cached_property
    def graph(self) -> Graph:
        return build_graph(self.database)

    def close(self) -> None:
        self.database.close()

    def locked(
        self, key: ThreadKey, cancel: threading.Event | None = None, *, discard: bool = False
    ) -> AbstractContextManager[None]:
        wait = Wait(self.settings.limits.lock_timeout_seconds, cancel or threading.Event())
        return self.database.lock(key.digest, wait, discard=discard)

    def thread(self, key: ThreadKey) -> Thread:
        with self.database.read() as sql:
            return threads.find(sql, key)

    def existing(self, key: ThreadKey) -> Thread:
        thread = self.thread(key)
        if not thread.head:
            raise AnalystError(f"There is no thread {key.thread_id!r}. `threadframe threads` lists them.")
        return thread

    def threads(self, user_id: str | None) -> list[ThreadInfo]:
        with self.database.read() as sql:
            owned = threads.owned_by(sql, owner_of(user_id))
        return [
            ThreadInfo(
                t.key.thread_id, self._reveal(t.title), t.head, _time(t.created_at), _time(t.updated_at)
            )
            for t in owned
        ]

    def entries(self, key: ThreadKey, limit: int | None = None) -> tuple[Thread, list[Entry]]:
        with self.database.read() as sql:
            thread = threads.find(sql, key)
            first = 1 if limit is None else max(1, thread.head - _count(limit) + 1)
            return thread, threads.turns(sql, thread, first)

    def history(self, key: ThreadKey, limit: int | None = None) -> list[Turn]:
        thread, entries = self.entries(key, limit)
        return [self.turn(thread, entry) for entry in entries]

    def recall(self, query: str, key: ThreadKey, limit: int) -> list[Turn]:
        if not isinstance(query, str):
            raise AnalystError(f"The query must be text, not {type(query).__name__}.")
        with self.database.read() as sql:
            thread = threads.find(sql, key)
            found = [turn for turn, _ in recall.rank(sql, thread, self._admit(query))[: _count(limit)]]
            entries = threads.turns_numbered(sql, thread, found)
        return [self.turn(thread, entry) for entry in entries]

    def origin(self, key: ThreadKey) -> dict[str, Any]:
        """The thread's last `data` (paths, or None for frames), `today`, `private_columns` and `redact`."""
        with self.database.read() as sql:
            return dict(threads.state(sql, threads.find(sql, key), ["origin"]).get("origin", {}))

    def note_calls(self, key: ThreadKey) -> list[Call]:
        with self.database.read() as sql:
            return notes.calls(sql, threads.find(sql, key))

    def turn(self, thread: Thread, entry: Entry, result: Variable | None = None) -> Turn:
        """The entry as a caller sees it. `result` saves reading back what the turn has just made."""
        return Turn(
            question=self._reveal(entry.question),
            answer=self._reveal(entry.answer),
            code=[self._reveal(cell.code) for cell in entry.cells],
            charts=self._charts.paths(thread, entry),
            sources=list(entry.sources),
            warnings=[Notice(notice.kind, self._reveal(notice.message)) for notice in entry.warnings],
            untraced=list(entry.untraced),
            usage=entry.usage,
            number=entry.number,
            _load_df=partial(self._frame, thread, entry, result, self.dataset()) if entry.result else None,
        )

    def notes(self, user_id: str | None) -> list[Note]:
        with self.database.read() as sql:
            found = notes.current(sql, owner_of(user_id))
        return [
            Note(self._reveal(n.key), self._reveal(n.text), n.updated_at, n.thread_id, n.turn) for n in found
        ]

    def remember(self, key: str, text: str, user_id: str | None) -> None:
        check_note(key, text)
        with self.database.write() as sql:
            notes.replace(sql, owner_of(user_id), self._admit(key), self._admit(text))

    def forget_note(self, key: str, user_id: str | None) -> bool:
        with self.database.write() as sql:
            spellings = {storable(str(key)), self._admit(str(key))}
            found = sum(notes.forget(sql, owner_of(user_id), spelling) for spelling in spellings)
        if found:
            with _erasing():
                self.database.scrub()
        return bool(found)

    def allow_extraction(self, user_id: str | None, allowed: bool) -> None:
        with self.database.write() as sql:
            notes.allow_extraction(sql, owner_of(user_id), allowed)

    def undo(self, key: ThreadKey) -> Turn:
        with self.locked(key):
            thread, entries = self.entries(key, 1)
            if not entries:
                raise AnalystError(f"The thread {key.thread_id!r} has no turn to undo.")
            last = entries[0]
            with self.database.write() as sql:
                (threads.drop_last if thread.head > 1 else threads.delete)(sql, thread)
            reset_checkpoint(self.graph, self.database, key)
            self._charts.sweep(key)
        return Turn(
            self._reveal(last.question), self._reveal(last.answer), usage=last.usage, number=last.number
        )

    def fork(self, key: ThreadKey, new_key: ThreadKey) -> None:
        with ExitStack() as locks:
            # A fixed order, so that two forks in opposite directions cannot wait for each other.
            for each in sorted({key, new_key}, key=lambda each: each.digest):
                locks.enter_context(self.locked(each))
            thread = self.existing(key)
            if self.thread(new_key).head:
                raise AnalystError(f"The thread {new_key.thread_id!r} exists already. Choose another name.")
            with self.database.write() as sql:
                threads.copy(sql, thread, new_key)
            reset_checkpoint(self.graph, self.database, new_key)

    def erase(self, key: ThreadKey) -> bool:
        with _erasing():
            found = self._delete(key)
            # Even if nothing was found: this may be a second try at an erasure that could not finish.
            self._scrub()
        return found

    def erase_user(self, user_id: str | None) -> int:
        owner = owner_of(user_id)
        with _erasing():
            with self.database.read() as sql:
                owned = threads.owned_by(sql, owner)
            erased = sum(self._delete(thread.key) for thread in owned)
            with self.database.write() as sql:
                notes.forget_user(sql, owner)
            self._drop_stray_checkpoints()
            self._scrub()
        return erased

    def clear_cache(self) -> int:
        return cache.clear(self.settings.table_copies)

    def expire(self, idle_days: float) -> int:
        if (
            isinstance(idle_days, bool)
            or not isinstance(idle_days, int | float)
            or not 0 <= idle_days < math.inf
        ):
            raise AnalystError(f"idle_days must be a number of days, 0 or more, not {idle_days!r}.")
        cutoff = time.time() - idle_days * _SECONDS_A_DAY
        with _erasing():
            with self.database.read() as sql:
                idle = threads.idle_since(sql, cutoff)
            erased = sum(self._delete(thread.key, unless_used_after=cutoff) for thread in idle)
            self._drop_stray_checkpoints()
            self._scrub()
        return erased

    def _delete(self, key: ThreadKey, unless_used_after: float = math.inf) -> bool:
        with self.locked(key, discard=True):
            thread = self.thread(key)
            if thread.updated_at > unless_used_after:
                return False
            # The thread's row goes last, so that after a crash here the thread can still be found and erased.
            with self.database.explained():
                self.database.saver.delete_thread(key.checkpoint_id)
            self._charts.remove(key)
            with self.database.write() as sql:
                notes.forget_thread(sql, thread)
                threads.delete(sql, thread)
            return bool(thread.head)

    def _drop_stray_checkpoints(self) -> None:
        """A crash in a thread's first turn can leave its question in a checkpoint that no row leads to."""
        # In this order, since a thread's row is written before its checkpoint.
        checkpointed = self.database.checkpointed()
        with self.database.read() as sql:
            known = {thread.key.checkpoint_id for thread in threads.every(sql)}
        with self.database.explained():
            for stray in checkpointed - known:
                self.database.saver.delete_thread(stray)

    def _scrub(self) -> None:
        self._charts.sweep()
        self.database.scrub()

    def _frame(
        self, thread: Thread, entry: Entry, result: Variable | None, dataset: Dataset | None
    ) -> DataFrame | None:
        if result is None and entry.result:
            with self.database.read() as sql:
                stored = (
                    variables.load(sql, thread, entry.result) if threads.holds(sql, thread, entry) else None
                )
            result = stored.value if stored else None
        frame = result_frame(result) if result else None
        return dataset.pseudonyms.reveal_frame(frame) if dataset and frame is not None else frame

    def _admit(self, text: str) -> str:
        if dataset := self.dataset():
            return dataset.admit(text)
        return storable(redact(text) if self.settings.redact else text).strip()

    def _reveal(self, text: str) -> str:
        dataset = self.dataset()
        return dataset.pseudonyms.reveal(text) if dataset else text


@contextmanager
def _erasing() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        cause = str(error).removesuffix(KEPT).strip()
        raise StoreError(
            f"Erasure did not finish, so some of the text may remain. {cause} Erase again."
        ) from error


def _count(limit: object) -> int:
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 0:
        raise AnalystError(f"limit must be a whole number, 0 or more, not {limit!r}.")
    return limit


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
