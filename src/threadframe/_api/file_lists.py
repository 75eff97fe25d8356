"""`FileLists`: the front ends' interface to the files that each thread is about."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from threadframe._errors import StoreError
from threadframe._keys import ThreadKey, owner_digest
from threadframe._storage import thread_files, threads
from threadframe._storage.backend import StoreBackend, Transaction
from threadframe._storage.thread_files import FileList
from threadframe._storage.thread_files import StoredData as StoredData


class FileLists:
    """The stored lists of files, one for each thread."""

    def __init__(self, database: StoreBackend) -> None:
        self._database = database

    def current(self, key: ThreadKey) -> StoredData | None:
        """Returns a thread's list, or else the data of its last turn, or None if it has neither."""
        with self._database.read() as sql:
            return _current(sql, key)

    def without_turns(self, user_id: str | None) -> list[FileList]:
        """Returns the lists of a user's threads that have files but no turn."""
        with self._database.read() as sql:
            return [found for found in thread_files.without_turns(sql, owner_digest(user_id)) if found.data]

    def change(self, key: ThreadKey, edit: Callable[[StoredData | None], StoredData]) -> None:
        """Stores what `edit` makes of the thread's current files, in one transaction.

        Other writers wait meanwhile, so `edit` must be quick, and must not use the store.
        """
        with self._database.write() as sql:
            thread_files.save(sql, key, edit(_current(sql, key)))

    @contextmanager
    def in_use(self, key: ThreadKey, default: StoredData) -> Iterator[StoredData]:
        """Gives the thread's files for one question, and keeps them on disk though the list may change."""
        with self._database.write() as sql:
            data = _current(sql, key)
            if data is None:
                data = default
            if data:
                thread_files.save(sql, key, data)
                thread_files.set_in_use(sql, key, data)
        try:
            yield data
        finally:
            # The turn's own outcome matters more, and the next question sets this mark again.
            with suppress(StoreError), self._database.write() as sql:
                thread_files.set_in_use(sql, key, None)


def _current(sql: Transaction, key: ThreadKey) -> StoredData | None:
    if stored := thread_files.find(sql, key):
        return stored.data
    return threads.load_state(sql, threads.find(sql, key))["origin"].data or None
