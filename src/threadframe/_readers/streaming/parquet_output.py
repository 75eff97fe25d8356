"""Writes typed blocks to a Parquet file."""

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
from threadframe._notices import reading
from threadframe._readers.size_limits import MEGABYTE

FRAME_ROWS = 1_000
GROUP_ROWS = 245_760
"""Twice DuckDB's own. It gives each group to one thread, and skips groups by their ranges."""
GROUP_BYTES = 48 * MEGABYTE
PROBE_ROWS = 50_000


class ParquetOutput:
    """One table's Parquet file while it is written. Only the user's account can read it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with self._reporting_disk_errors():
            folder.mkdir(parents=True, exist_ok=True)
            handle, name = tempfile.mkstemp(".parquet", "table-", folder)
        os.close(handle)
        self.file = Path(name)
        self.rows = 0
        self._writer: parquet.ParquetWriter | None = None
        self._pending: list[pa.Table] = []
        self._first_rows: list[pa.Table] = []

    def add(self, labels: Sequence[str], values: Sequence[pa.Array]) -> None:
        """Appends a block of rows, which is written once there is enough for a row group."""
        table = pa.table(values, labels)
        if self.rows < FRAME_ROWS:
            self._first_rows.append(table[: FRAME_ROWS - self.rows])
        self.rows += len(table)
        self._pending.append(table)
        pending = pa.concat_tables(self._pending)
        if pending.nbytes >= GROUP_BYTES:
            self._write(len(pending))
        elif len(pending) >= GROUP_ROWS:
            self._write(len(pending) - len(pending) % GROUP_ROWS)

    def close(self) -> pd.DataFrame:
        """Finishes the file, and returns its first rows."""
        self._write(sum(map(len, self._pending)))
        assert self._writer is not None
        with self._reporting_disk_errors():
            self._writer.close()
        first = pa.concat_tables(self._first_rows)
        # Through floats, a long integer beside a gap would lose digits.
        frame: pd.DataFrame = first.to_pandas(integer_object_nulls=True)
        return frame

    def restart(self) -> None:
        """Forgets all rows, so that the next pass overwrites the file."""
        if self._writer:
            with suppress(OSError):
                self._writer.close()
        self._writer = None
        self._pending = []
        self._first_rows = []
        self.rows = 0

    def discard(self) -> None:
        """Removes the file."""
        self.restart()
        self.file.unlink(missing_ok=True)

    def _write(self, count: int) -> None:
        table = pa.concat_tables(self._pending)
        with self._reporting_disk_errors():
            self._writer = self._writer or parquet.ParquetWriter(
                self.file,
                table.schema,
                compression="zstd",
                use_dictionary=_repetitive_columns(table[:PROBE_ROWS]),
            )
            if count:
                self._writer.write_table(table[:count], GROUP_ROWS)
        self._pending = [table[count:]]

    @contextmanager
    def _reporting_disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = str(error.strerror or error)
            raise DataError(reading.CANNOT_WRITE_COPY(folder=str(self._folder), cause=cause)) from None


def _repetitive_columns(table: pa.Table) -> list[str]:
    """Returns the columns that are worth a dictionary. For the others it only costs time."""
    return [label for label in table.column_names if len(pc.unique(table[label])) * 4 < len(table)]
