"""SQLite connections that are never open across a fork.

A child would believe that it held its parent's locks. Once the parent closed, and so removed the log, the
child would go on committing to a file that no longer had a name.
"""

from __future__ import annotations

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack


class ForkSafeConnection:
    """A connection that opens on use. Whoever uses it holds `lock`."""

    def __init__(self, connect: Callable[[], sqlite3.Connection]) -> None:
        self.lock = threading.RLock()
        self._connect = connect
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        with _registry:
            _links.add(self)

    @property
    def connection(self) -> sqlite3.Connection:
        if self._closed:
            raise sqlite3.ProgrammingError("the store is closed")
        self._connection = self._connection or self._connect()
        return self._connection

    def hang_up(self, *, for_good: bool = False) -> None:
        with self.lock:
            self._closed |= for_good
            connection, self._connection = self._connection, None
            if connection:
                connection.close()


_links: weakref.WeakSet[ForkSafeConnection] = weakref.WeakSet()
_registry = threading.Lock()
_held = ExitStack()


def _before_a_fork() -> None:
    _held.enter_context(_registry)
    for link in list(_links):
        _held.enter_context(link.lock)
        link.hang_up()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_a_fork, after_in_parent=_held.close, after_in_child=_held.close)
