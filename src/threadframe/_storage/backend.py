"""The interface that the SQLite and PostgreSQL backends implement, and the lock queue that both use."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from threadframe._errors import Cancelled, DiskFull, StoreError
from threadframe._notices import storage

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

T = TypeVar("T")

_POLL_SECONDS = 0.02


class Transaction(Protocol):
    """An open transaction. Statements mark their parameters with `?`."""

    def run(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """Runs one statement, and returns its rows."""

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        """Runs one statement for each row of parameters."""


class StoreBackend(Protocol):
    """A database that holds the store. The SQL that runs on it is the same for every backend."""

    @property
    def saver(self) -> BaseCheckpointSaver[str]:
        """LangGraph's checkpoint saver. It opens on first use: its import outlasts most commands."""

    def read(self) -> AbstractContextManager[Transaction]:
        """Opens a transaction for reading. It works after `close` too, since a `Turn` loads lazily."""

    def write(self) -> AbstractContextManager[Transaction]:
        """Opens a transaction that is durable when the block ends. Writers take turns, across processes."""

    def write_on_full_disk(self) -> AbstractContextManager[Transaction]:
        """Opens a transaction for deleting on a disk that is full. It gives the space back to the disk."""

    def lock(self, name: str, wait: LockWait, *, discard: bool = False) -> AbstractContextManager[None]:
        """Holds a named lock, across threads and processes. `discard` leaves no trace of the name."""

    def translate_errors(self) -> AbstractContextManager[None]:
        """Turns the driver's errors, such as those from the saver, into StoreError."""

    def checkpoint_tables(self, sql: Transaction) -> list[str]:
        """Returns those of the saver's tables that exist. Each has a `thread_id` column."""

    def prune(self, checkpoint_id: str) -> None:
        """Keeps only the thread's newest checkpoint."""

    def scrub(self) -> None:
        """Removes what deleted rows left behind, as far as the backend can, and returns the space."""

    def close(self) -> None:
        """Closes the connections."""


def run_deletion(
    database: StoreBackend,
    work: Callable[[Transaction], T],
    free_space: Callable[[Transaction], bool] = lambda _: False,
) -> T:
    """Runs `work` in one write transaction, even on a full disk.

    On a full disk, `free_space` runs first, in one transaction after another, until it returns False.
    """
    with suppress(DiskFull), database.write() as sql:
        return work(sql)
    has_more = True
    while has_more:
        with database.write_on_full_disk() as sql:
            has_more = free_space(sql)
    with database.write_on_full_disk() as sql:
        return work(sql)


@dataclass(frozen=True)
class LockWait:
    """How long to queue for a lock, and what ends the wait early."""

    timeout_seconds: float
    cancel: threading.Event = field(default_factory=threading.Event)
    started_at: float = field(default_factory=time.monotonic)

    def until(self, acquired: Callable[[], bool]) -> None:
        """Polls until `acquired` returns True. It raises if the wait is cancelled or takes too long."""
        while not acquired():
            if self.cancel.wait(_POLL_SECONDS):
                raise Cancelled(storage.CANCELLED_WHILE_WAITING())
            if time.monotonic() - self.started_at > self.timeout_seconds:
                raise StoreError(storage.LOCK_TIMEOUT(seconds=f"{self.timeout_seconds:g}"))


class LockQueues:
    """Queues this process's threads for each lock, in order of arrival. Only the first asks the backend."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._queues: dict[str, deque[object]] = {}
        self._pid = os.getpid()

    @contextmanager
    def hold_front(self, name: str, wait: LockWait) -> Iterator[None]:
        """Waits to reach the front of a lock's queue, and stays there until the block ends."""
        if self._pid != os.getpid():  # The threads that were queueing stayed behind in the parent.
            self._mutex = threading.Lock()
            self._queues = {}
            self._pid = os.getpid()
        ticket = object()
        try:
            with self._mutex:
                queue = self._queues.setdefault(name, deque())
                queue.append(ticket)
            wait.until(lambda: queue[0] is ticket)
            yield
        finally:
            with self._mutex:
                if ticket in self._queues.get(name, ()):
                    self._queues[name].remove(ticket)
                if not self._queues.get(name):
                    self._queues.pop(name, None)
