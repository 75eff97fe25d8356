"""LangGraph's stock saver for PostgreSQL, on our pool."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.rows import DictRow, dict_row

from threadframe._storage.postgres.connections import ConnectionPool
from threadframe._storage.serializer import strict_serializer


class PooledSaver(PostgresSaver):
    """A `PostgresSaver` that borrows a connection from a `ConnectionPool` for each operation."""

    def __init__(self, pool: ConnectionPool) -> None:
        super().__init__(None, serde=strict_serializer())  # type: ignore[arg-type]
        self._pool = pool

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[psycopg.Cursor[DictRow]]:
        with (
            self._pool.connection() as connection,
            connection.transaction() if pipeline else nullcontext(),
            connection.cursor(binary=True, row_factory=dict_row) as cursor,
        ):
            yield cursor
