"""LangGraph's SQLite saver, on a connection that may be closed and opened again under it."""

from __future__ import annotations

import sqlite3
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver

from threadframe._storage.serializer import strict_serializer
from threadframe._storage.sqlite.connection import ForkSafeConnection


class ForkSafeSaver(SqliteSaver):
    def __init__(self, link: ForkSafeConnection) -> None:
        self._link = link
        with link.lock:
            super().__init__(link.connection, serde=strict_serializer())
            self.lock: Any = link.lock
            self.setup()

    @property
    def conn(self) -> sqlite3.Connection:
        return self._link.connection

    @conn.setter
    def conn(self, _: sqlite3.Connection) -> None:
        """The link has it."""
