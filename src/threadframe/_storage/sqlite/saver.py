"""LangGraph's SQLite saver, on a connection that may be closed and opened again under it."""

from __future__ import annotations

import sqlite3
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver

from threadframe._storage.serializer import strict_serializer
from threadframe._storage.sqlite.connection import ForkSafeConnection


class ForkSafeSaver(SqliteSaver):
    """A `SqliteSaver` that asks a `ForkSafeConnection` for the connection on each use."""

    def __init__(self, handle: ForkSafeConnection) -> None:
        self._handle = handle
        with handle.lock:
            super().__init__(handle.connection, serde=strict_serializer())
            self.lock: Any = handle.lock
            self.setup()

    @property
    def conn(self) -> sqlite3.Connection:
        return self._handle.connection

    @conn.setter
    def conn(self, _: sqlite3.Connection) -> None:
        """Ignores the base class's assignment, since the `ForkSafeConnection` owns the connection."""
