"""Starts DuckDB's processes and hands them queries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from threadframe._engines.duck.inputs import Input
from threadframe._engines.engine import Bounds
from threadframe._settings import Limits

if TYPE_CHECKING:
    import pyarrow as pa


class DuckDB:
    """Safe to share between threads and across a fork. It starts no process until one is needed."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def warm(self) -> None:
        """Starts a process in the background."""

    def run(self, query: str, inputs: Mapping[str, Input], bounds: Bounds) -> pa.Table:
        """Runs one checked query, in which each key of `inputs` is a table. Raises QueryError."""
        raise NotImplementedError

    def close(self) -> None:
        pass
