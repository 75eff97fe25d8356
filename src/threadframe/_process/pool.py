"""A bounded pool of child processes, each of which serves one caller at a time."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Generic, Protocol, TypeVar

from threadframe._background import POLL_SECONDS
from threadframe._errors import AnalystError


class Pooled(Protocol):
    """A handle on a child process. Making one is cheap, since it starts its process on first use."""

    def close(self) -> None:
        """Ends the process for good, even while another thread uses it."""

    def disown(self) -> None:
        """Lets go of the process in a fork of the host, and leaves it running."""


P = TypeVar("P", bound=Pooled)
_pools: weakref.WeakSet[ProcessPool[Any]] = weakref.WeakSet()


class ProcessPool(Generic[P]):
    """Lends out up to `size` processes. It is safe to share between threads, and a fork gets its own."""

    def __init__(self, create: Callable[[], P], size: int) -> None:
        self.closed = False
        self._create = create
        self._size = size
        self._owner_pid = os.getpid()
        self._changed = threading.Condition()
        self._all: list[P] = []
        # A stack, so that the warmest process is taken and the others start only under load.
        self._idle: list[P] = []
        _pools.add(self)

    @property
    def processes(self) -> list[P]:
        """Every process, idle or not."""
        with self._lock():
            return list(self._all)

    @contextlib.contextmanager
    def lease(self, while_waiting: Callable[[], None]) -> Iterator[P]:
        """Lends a process. While all are busy it keeps calling `while_waiting`, which raises to give up."""
        with self._lock():
            while not (self.closed or self._ensure_idle()):
                self._changed.wait(POLL_SECONDS)
                while_waiting()
            if self.closed:
                raise AnalystError("This analyst is closed. Open a new one.")
            process = self._idle.pop()
        try:
            yield process
        finally:
            with self._lock():
                if process in self._all:
                    self._idle.append(process)
                self._changed.notify()

    def prepare_next(self, prepare: Callable[[P], object]) -> None:
        """Calls `prepare` with the process that would be lent next, if one is free, under the lock."""
        with self._lock():
            if not self.closed and self._ensure_idle():
                prepare(self._idle[-1])

    def discard(self, process: P) -> None:
        """Ends a lent process that cannot be used again, which makes room for a new one."""
        process.close()
        with self._lock():
            if process in self._all:
                self._all.remove(process)

    def clear(self) -> None:
        """Ends every process. The pool starts new ones if it is used again."""
        with self._lock():
            processes = self._all
            self._all = []
            self._idle = []
        for process in processes:
            process.close()

    def close(self) -> None:
        """Ends every process, and lends no more."""
        with self._lock():
            self.closed = True
            self._changed.notify_all()
        for process in self.processes:
            process.close()

    def _ensure_idle(self) -> bool:
        """Adds a process if none is idle and there is room. Returns whether one is idle."""
        if not self._idle and len(self._all) < self._size:
            process = self._create()
            self._all.append(process)
            self._idle.append(process)
        return bool(self._idle)

    def _lock(self) -> threading.Condition:
        self._reset_if_forked()  # A server that is written in C may fork without running Python's hooks.
        return self._changed

    def _reset_if_forked(self) -> None:
        if self._owner_pid == os.getpid():
            return
        for process in self._all:
            process.disown()
        self._changed = threading.Condition()
        self._all = []
        self._idle = []
        self._owner_pid = os.getpid()


def _reset_pools() -> None:
    for pool in list(_pools):
        pool._reset_if_forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_pools)
