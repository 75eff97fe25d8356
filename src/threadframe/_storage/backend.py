"""What a backend provides. The SQL above it is the same for both."""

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

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

T = TypeVar("T")

TURNS_KEPT_MESSAGE = "Finished turns are kept."
_POLL_SECONDS = 0.02


class Transaction(Protocol):
    """An open transaction. Statements mark their parameters with `?`."""

    def run(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]: ...

    def run_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None: ...


class StoreBackend(Protocol):
    @property
    def saver(self) -> BaseCheckpointSaver[str]:
        """Opened on first use: its import takes longer than most commands do."""

    def read(self) -> AbstractContextManager[Transaction]:
        """Works after `close` too, since a `Turn` loads its result on first use."""

    def write(self) -> AbstractContextManager[Transaction]:
        """One transaction, durable when the block ends. Writers take turns, across processes too."""

    def write_on_full_disk(self) -> AbstractContextManager[Transaction]:
        """`write`, to delete on a disk that is full. It gives the room back to the disk."""

    def lock(self, name: str, wait: LockWait, *, discard: bool = False) -> AbstractContextManager[None]:
        """Exclusive across threads and processes. `discard` leaves no trace of the name."""

    def translate_errors(self) -> AbstractContextManager[None]:
        """Turns the driver's errors, such as those from the saver, into StoreError."""

    def checkpoint_tables(self, sql: Transaction) -> list[str]:
        """Those of the saver's tables that exist. Each has a `thread_id`."""

    def prune(self, checkpoint_id: str) -> None:
        """Keeps only the thread's newest checkpoint."""

    def scrub(self) -> None:
        """Removes what deleted rows left behind, as far as the backend can, and returns the space."""

    def close(self) -> None: ...


def run_deletion(
    database: StoreBackend,
    work: Callable[[Transaction], T],
    first: Callable[[Transaction], bool] = lambda _: False,
) -> T:
    """Does `work` in one transaction, on a full disk too. There, `first` is repeated while it says to."""
    with suppress(DiskFull), database.write() as sql:
        return work(sql)
    more = True
    while more:
        with database.write_on_full_disk() as sql:
            more = first(sql)
    with database.write_on_full_disk() as sql:
        return work(sql)


@dataclass(frozen=True)
class LockWait:
    """How long to queue for a lock, and what ends the wait early."""

    timeout_seconds: float
    cancel: threading.Event = field(default_factory=threading.Event)
    began: float = field(default_factory=time.monotonic)

    def until(self, acquired: Callable[[], bool]) -> None:
        while not acquired():
            if self.cancel.wait(_POLL_SECONDS):
                raise Cancelled("The turn was cancelled while it waited for the one before it.")
            if time.monotonic() - self.began > self.timeout_seconds:
                raise StoreError(
                    f"Another turn has held this thread for {self.timeout_seconds:g} s. "
                    "Let it finish, or raise THREADFRAME_LOCK_TIMEOUT_SECONDS."
                )


class LockQueues:
    """First come, first served, among this process's threads. Only the first asks the backend for a lock."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._queues: dict[str, deque[object]] = {}
        self._process = os.getpid()

    @contextmanager
    def first(self, name: str, wait: LockWait) -> Iterator[None]:
        if self._process != os.getpid():  # The threads that were queueing stayed behind in the parent.
            self._mutex, self._queues, self._process = threading.Lock(), {}, os.getpid()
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
