"""Typed blocks to a Parquet file."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from threadframe._errors import DataError
from threadframe._readers.size_limits import MEGABYTE
from threadframe._text import clip_line

FRAME_ROWS = 1_000
GROUP_ROWS = 245_760
"""Twice DuckDB's own. It gives each group to one thread, and skips groups by their ranges."""
GROUP_BYTES = 48 * MEGABYTE
PROBE_ROWS = 50_000


class ParquetOutput:
    """One table's file, which only the user's account can read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with self._writing():
            folder.mkdir(parents=True, exist_ok=True)
            handle, name = tempfile.mkstemp(".parquet", "table-", folder)
        os.close(handle)
        self.file, self.rows = Path(name), 0
        self._writer: parquet.ParquetWriter | None = None
        self._waiting: list[pa.Table] = []
        self._first: list[pa.Table] = []

    def add(self, labels: Sequence[str], values: Sequence[pa.Array]) -> None:
        table = pa.table(values, labels)
        if self.rows < FRAME_ROWS:
            self._first.append(table[: FRAME_ROWS - self.rows])
        self.rows += len(table)
        self._waiting.append(table)
        waiting = pa.concat_tables(self._waiting)
        if waiting.nbytes >= GROUP_BYTES:
            self._write(len(waiting))
        elif len(waiting) >= GROUP_ROWS:
            self._write(len(waiting) - len(waiting) % GROUP_ROWS)

    def close(self) -> pd.DataFrame:
        """Gives the first rows."""
        self._write(sum(map(len, self._waiting)))
        assert self._writer is not None
        with self._writing():
            self._writer.close()
        first = pa.concat_tables(self._first)
        # Through floats, a long integer beside a gap would lose digits.
        frame: pd.DataFrame = first.to_pandas(integer_object_nulls=True)
        return frame

    def restart(self) -> None:
        if self._writer:
            with suppress(OSError):
                self._writer.close()
        self._writer, self._waiting, self._first, self.rows = None, [], [], 0

    def discard(self) -> None:
        self.restart()
        self.file.unlink(missing_ok=True)

    def _write(self, count: int) -> None:
        table = pa.concat_tables(self._waiting)
        with self._writing():
            self._writer = self._writer or parquet.ParquetWriter(
                self.file, table.schema, compression="zstd", use_dictionary=_repetitive(table[:PROBE_ROWS])
            )
            if count:
                self._writer.write_table(table[:count], GROUP_ROWS)
        self._waiting = [table[count:]]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(
                f"its copy cannot be written in {self._folder} ({clip_line(error.strerror or error, 80)}). "
                "Make room there, or set THREADFRAME_HOME to another folder."
            ) from None


def _repetitive(table: pa.Table) -> list[str]:
    """For the other columns a dictionary only costs time."""
    return [label for label in table.column_names if len(pc.unique(table[label])) * 4 < len(table)]
