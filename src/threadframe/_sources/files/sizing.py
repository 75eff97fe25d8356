"""What a file would take in memory, and which files make one table, without reading them whole."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import pyarrow as pa

from threadframe._errors import DataError
from threadframe._readers.files import (
    DATABASE_SUFFIXES,
    DELIMITED_SUFFIXES,
    DUCKDB_SUFFIX,
    SQLITE_MAGIC,
    split_file_name,
)
from threadframe._readers.grid import MEGABYTE
from threadframe._readers.streaming.conversion import unpacked_size
from threadframe._readers.streaming.text_stream import TextFileStream
from threadframe._settings import Limits
from threadframe._sources.files.discovery import MAX_FILES, DataFile, InputSpec

PARQUET, TEXT_FORMAT, SQLITE_FORMAT = ".parquet", ".csv", ".sqlite"
CROWD_FACTOR = 2
"""Files of one kind are loaded until together they are this many times over the limit."""
PROBED_GROUPS = 4
PROBED_ROWS = 1_024
_FAULTS = (OSError, ValueError, DataError, pa.ArrowException)


@lru_cache(4 * MAX_FILES)
def external_format(file: DataFile) -> str:
    """Empty for a format that can only be loaded."""
    suffix = split_file_name(file.path)[1]
    if file.member or file.problem or not file.path.is_file():
        return ""
    if suffix == DUCKDB_SUFFIX:
        # Not opened here: closing a file drops the lock of a connection that the caller has to it.
        return DUCKDB_SUFFIX
    with suppress(OSError), file.path.open("rb") as stream:
        start = stream.read(16)
        if start.startswith(SQLITE_MAGIC):
            return SQLITE_FORMAT
        if start[8:12] == b"DUCK" and (suffix in DATABASE_SUFFIXES or b"\0" in start):
            return DUCKDB_SUFFIX
        if start.startswith(b"PAR1") and suffix not in DELIMITED_SUFFIXES:
            return PARQUET
    return TEXT_FORMAT if suffix in DELIMITED_SUFFIXES else ""


@lru_cache(4 * MAX_FILES)
def size_of(file: DataFile) -> int:
    """Unpacked, in bytes. It is 0 for a damaged file, whose reader will say what is wrong."""
    with suppress(*_FAULTS):
        if external_format(file) == PARQUET:
            return _parquet_size(file.path)
        if external_format(file) in (TEXT_FORMAT, SQLITE_FORMAT):
            return unpacked_size(file.path)
    return 0


def is_larger_than(files: Iterable[DataFile], megabytes: int) -> bool:
    return any(size > megabytes * MEGABYTE for size in accumulate(map(size_of, files)))


def _parquet_size(path: Path) -> int:
    """The recorded sizes leave out what dictionary and run-length encoding save, so a few rows are tried."""
    from pyarrow import parquet

    with parquet.ParquetFile(path, buffer_size=MEGABYTE, pre_buffer=False) as file:
        about, size, rows = file.metadata, 0, 0
        groups = range(about.num_row_groups)
        for group in groups[:: max(1, len(groups) // PROBED_GROUPS)]:
            if batch := next(file.iter_batches(PROBED_ROWS, [group], use_threads=False), None):
                rows += batch.num_rows
                size += sum(
                    (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes
                    for column in batch.columns
                )
        recorded = sum(about.row_group(group).total_byte_size for group in groups)
        return int(max(recorded, size * about.num_rows // max(1, rows)))


def _heading(file: DataFile) -> frozenset[object]:
    """A Parquet file's columns, or a text's first line without the digits that a title's date would add."""
    from pyarrow import parquet

    with suppress(*_FAULTS):
        if external_format(file) == PARQUET:
            with parquet.ParquetFile(file.path) as opened:
                return frozenset(opened.schema_arrow.names)
        if external_format(file) == TEXT_FORMAT:
            line = (
                TextFileStream(file.path, None).start.removeprefix(b"\xef\xbb\xbf").lstrip().splitlines()[:1]
            )
            return frozenset(re.sub(rb"\d+", b"", each) for each in line)
    return frozenset()


def has_compatible_columns(columns: Iterable[frozenset[object]]) -> bool:
    """A table may have gained columns over time, but two tables are not one."""
    kinds = set(columns)
    widest = max(kinds, key=len, default=frozenset())
    return all(kind <= widest and 2 * len(kind) >= len(widest) for kind in kinds)


def regroup_inputs(inputs: Sequence[InputSpec], limits: Limits) -> list[InputSpec]:
    """With a folder of unlike parts as its files, and with each file of a crowd marked."""
    result = []
    for each in inputs:
        # A damaged part has no heading. It stays, and keeps the table from being read without its rows.
        headings = [heading for part in each.parts if (heading := _heading(part))]
        if not each.parts or (headings and has_compatible_columns(headings)):
            result.append(each)
        elif len(each.parts) > MAX_FILES and each.file:
            problem = (
                f"it holds more than {MAX_FILES:,} files, whose columns differ. Give one of its folders."
            )
            result.append(replace(each, file=replace(each.file, parts=(), problem=problem)))
        else:
            result += [InputSpec("", part) for part in each.parts if part.path.suffix]
    files = [each.file for each in result if each.file and not each.key]
    files = [file for file in files if external_format(file) in (PARQUET, TEXT_FORMAT)]
    small = {file for file in files if not is_larger_than([file], limits.in_memory_mb)}
    if not is_larger_than(small, CROWD_FACTOR * limits.in_memory_mb):
        return result
    kinds = defaultdict(list)
    for file in files:
        kinds[_heading(file)].append(file)
    crowd = {
        file
        for heading, alike in kinds.items()
        if heading and is_larger_than(small.intersection(alike), CROWD_FACTOR * limits.in_memory_mb)
        for file in alike
    }
    return [
        InputSpec("", replace(each.file, in_oversized_group=True))
        if each.file and each.file in crowd and not each.key
        else each
        for each in result
    ]
