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
        with _connections_lock:
            _connections.add(self)

    @property
    def connection(self) -> sqlite3.Connection:
        """The open connection, which is made if need be."""
        if self._closed:
            raise sqlite3.ProgrammingError("the store is closed")
        self._connection = self._connection or self._connect()
        return self._connection

    def disconnect(self, *, permanently: bool = False) -> None:
        """Closes the connection. It opens again on its next use, unless it was closed permanently."""
        with self.lock:
            if permanently:
                self._closed = True
            connection = self._connection
            self._connection = None
            if connection:
                connection.close()


_connections: weakref.WeakSet[ForkSafeConnection] = weakref.WeakSet()
_connections_lock = threading.Lock()
_locks_held_for_fork = ExitStack()


def _disconnect_before_fork() -> None:
    _locks_held_for_fork.enter_context(_connections_lock)
    for connection in list(_connections):
        _locks_held_for_fork.enter_context(connection.lock)
        connection.disconnect()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_disconnect_before_fork,
        after_in_parent=_locks_held_for_fork.close,
        after_in_child=_locks_held_for_fork.close,
    )
