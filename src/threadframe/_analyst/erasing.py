"""Erasure, down to the bytes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from threadframe._analyst.note_erasure import forget_for_good
from threadframe._errors import AnalystError, StoreError
from threadframe._keys import ThreadKey
from threadframe._storage import notes, threads
from threadframe._storage.copies import Copies
from threadframe._storage.database import KEPT, Database, Sql, deleting
from threadframe._storage.uploads import Uploads

_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class Eraser:
    database: Database
    copies: Copies
    uploads: Uploads
    sweep_uploads: Callable[[], None]
    locked: Callable[[ThreadKey], AbstractContextManager[None]]

    def thread(self, key: ThreadKey) -> bool:
        # It scrubs even if nothing was found: this may be a second try at an erasure that could not finish.
        with self._erasing():
            return self._delete(key)

    def user(self, owner: str) -> int:
        erased = 0
        with self._erasing():
            deleting(self.database, lambda sql: threads.mark_erasure(sql, owner))
            # Twice, since a fork that was under way has by then made another thread.
            for _ in range(2):
                with self.database.read() as sql:
                    owned = threads.owned_by(sql, owner)
                erased += sum(self._delete(thread.key) for thread in owned)
            self.uploads.release(owner)
            deleting(self.database, lambda sql: notes.forget_user(sql, owner))
        return erased

    def idle(self, days: float) -> int:
        if isinstance(days, bool) or not isinstance(days, int | float) or not 0 <= days < math.inf:
            raise AnalystError(f"idle_days must be a number of days, 0 or more, not {days!r}.")
        cutoff = time.time() - days * _SECONDS_A_DAY
        with self._erasing(only_if_owed=True):
            with self.database.read() as sql:
                idle = threads.idle_since(sql, cutoff)
            return sum(self._delete(thread.key, unless_used_after=cutoff) for thread in idle)

    def note(self, owner: str, spellings: set[str]) -> bool:
        found = deleting(
            self.database, lambda sql: sum(forget_for_good(sql, owner, spelling) for spelling in spellings)
        )
        if found:
            with self._erasing():
                deleting(self.database, threads.owe_a_scrub)
        return bool(found)

    def _delete(self, key: ThreadKey, unless_used_after: float = math.inf) -> bool:
        with self.locked(key):
            with self.database.read() as sql:
                thread = threads.find(sql, key)
            if thread.updated_at > unless_used_after:
                return False
            # The thread's row goes last, so that after a crash here the thread can still be found and erased.
            self.copies.remove(key)
            self.uploads.release(key.owner, key.digest)

            def delete(sql: Sql) -> None:
                threads.delete_checkpoints(sql, self.database.checkpoint_tables(sql), key.checkpoint_id)
                notes.forget_thread(sql, thread)
                threads.delete(sql, thread)
                threads.owe_a_scrub(sql)

            deleting(self.database, delete, lambda sql: threads.delete_some(sql, thread))
            return bool(thread.head)

    @contextmanager
    def _erasing(self, *, only_if_owed: bool = False) -> Iterator[None]:
        """Afterwards, removes what the deleted rows have left behind."""
        try:
            yield
            deleting(
                self.database,
                lambda sql: threads.delete_stray_checkpoints(sql, self.database.checkpoint_tables(sql)),
            )
            self.copies.sweep()
            self.sweep_uploads()
            with self.database.read() as sql:
                owed = threads.scrub_owed(sql)
            if owed or not only_if_owed:
                self.database.scrub()
                deleting(self.database, lambda sql: threads.note_scrub(sql, owed))
        except StoreError as error:
            cause = str(error).removesuffix(KEPT).strip()
            raise StoreError(
                f"Erasure did not finish, so some of the text may remain. {cause} Erase again."
            ) from error
