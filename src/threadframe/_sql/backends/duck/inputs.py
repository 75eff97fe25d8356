"""The kinds of data that a table's name can stand for in a DuckDB query."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

LINE_BITS = 40
"""A row's number among several files is its file's position, shifted by this many bits, plus its line."""


@dataclass(frozen=True)
class FrameInput:
    """A loaded table, which is sent to DuckDB's process."""

    version: str
    """A key that changes whenever the frame does, so that a process is sent each frame once."""
    frame: DataFrame = field(compare=False)


@dataclass(frozen=True)
class PartitionColumn:
    """A column that is not in the files, and has one value for each."""

    name: str
    type: str
    values: tuple[str | None, ...]


@dataclass(frozen=True)
class ParquetFiles:
    """Parquet files that are read where they are, as one table."""

    paths: tuple[Path, ...]
    partitions: tuple[PartitionColumn, ...] = ()
    uneven: bool = False
    """Whether their columns or types differ. Otherwise the first file's are taken for all."""
    zone: str = ""
    """The time zone that their times were saved in."""
    durations: tuple[tuple[str, str], ...] = ()
    """Columns, each with its unit, that Parquet holds as plain numbers."""
    excluded_rows_file: Path | None = None
    """A Parquet file with the numbers of the rows that are not to be read."""
    numbered: bool = False
    """Whether two more columns give each row's file and line, both counted from 0."""


@dataclass(frozen=True)
class DatabaseFileInput:
    """A table in a DuckDB file, or the whole file."""

    file: Path
    path: tuple[str, ...]
    """A schema and a table. If it is empty, the input's name stands for the whole database."""


DuckInput = FrameInput | ParquetFiles | DatabaseFileInput
