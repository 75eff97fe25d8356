"""Estimates what files would take in memory, and which make one table, without reading them whole."""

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
from threadframe._notices import tables as table_notices
from threadframe._readers.files import (
    DATABASE_SUFFIXES,
    DELIMITED_SUFFIXES,
    DUCKDB_SUFFIX,
    SQLITE_MAGIC,
    split_file_name,
)
from threadframe._readers.size_limits import MEGABYTE
from threadframe._readers.streaming.conversion import unpacked_size
from threadframe._readers.streaming.text_stream import TextFileStream
from threadframe._settings import Limits
from threadframe._sources.files.discovery import MAX_FILES, DataFile, InputSpec

PARQUET_FORMAT = ".parquet"
TEXT_FORMAT = ".csv"
SQLITE_FORMAT = ".sqlite"
DUCKDB_FORMAT = DUCKDB_SUFFIX
GROUP_LIMIT_FACTOR = 2
"""Files of one kind are loaded until together they are this many times over the limit."""
PROBED_ROW_GROUPS = 4
PROBED_ROWS = 1_024
_READ_ERRORS = (OSError, ValueError, DataError, pa.ArrowException)


@lru_cache(4 * MAX_FILES)
def external_format(file: DataFile) -> str:
    """Returns the format of a file that can be queried in place, or "" for one that can only be loaded."""
    suffix = split_file_name(file.path)[1]
    if file.member or file.problem or not file.path.is_file():
        return ""
    if suffix == DUCKDB_SUFFIX:
        # Not opened here: closing a file drops the lock of a connection that the caller has to it.
        return DUCKDB_FORMAT
    with suppress(OSError), file.path.open("rb") as stream:
        start = stream.read(16)
        if start.startswith(SQLITE_MAGIC):
            return SQLITE_FORMAT
        if start[8:12] == b"DUCK" and (suffix in DATABASE_SUFFIXES or b"\0" in start):
            return DUCKDB_FORMAT
        if start.startswith(b"PAR1") and suffix not in DELIMITED_SUFFIXES:
            return PARQUET_FORMAT
    return TEXT_FORMAT if suffix in DELIMITED_SUFFIXES else ""


def is_larger_than(files: Iterable[DataFile], megabytes: int) -> bool:
    """Whether the files, unpacked, are together over a size."""
    return any(total > megabytes * MEGABYTE for total in accumulate(map(_estimate_bytes, files)))


def has_compatible_columns(column_sets: Iterable[frozenset[object]]) -> bool:
    """Whether files with these columns can be one table, which may have gained columns over time."""
    distinct = set(column_sets)
    widest = max(distinct, key=len, default=frozenset())
    return all(columns <= widest and 2 * len(columns) >= len(widest) for columns in distinct)


def regroup_inputs(inputs: Sequence[InputSpec], limits: Limits) -> list[InputSpec]:
    """Replaces each folder of unlike parts with its files, and marks the files of each oversized group."""
    specs = [spec for original in inputs for spec in _split_unlike_parts(original)]
    oversized = _find_oversized_groups([spec.file for spec in specs if spec.file and not spec.key], limits)
    for position, spec in enumerate(specs):
        if spec.file and not spec.key and spec.file in oversized:
            specs[position] = InputSpec("", replace(spec.file, in_oversized_group=True))
    return specs


def _split_unlike_parts(spec: InputSpec) -> list[InputSpec]:
    if not (spec.file and spec.parts):
        return [spec]
    # A damaged part has no header. It stays, and keeps the table from being read without its rows.
    headers = list(filter(None, map(_read_header, spec.parts)))
    if headers and has_compatible_columns(headers):
        return [spec]
    if len(spec.parts) > MAX_FILES:
        problem = table_notices.TOO_MANY_DIFFERENT_PARTS(count=MAX_FILES)
        return [replace(spec, file=replace(spec.file, parts=(), problem=problem))]
    return [InputSpec("", part) for part in spec.parts if part.path.suffix]


def _find_oversized_groups(files: Sequence[DataFile], limits: Limits) -> set[DataFile]:
    """Finds the files with one header that could each be loaded, but not all together."""
    group_limit_mb = GROUP_LIMIT_FACTOR * limits.in_memory_mb
    files = [file for file in files if external_format(file) in (PARQUET_FORMAT, TEXT_FORMAT)]
    loadable = {file for file in files if not is_larger_than([file], limits.in_memory_mb)}
    if not is_larger_than(loadable, group_limit_mb):
        return set()
    files_by_header = defaultdict(list)
    for file in files:
        files_by_header[_read_header(file)].append(file)
    oversized = set()
    for header, group in files_by_header.items():
        if header and is_larger_than(loadable.intersection(group), group_limit_mb):
            oversized.update(group)
    return oversized


@lru_cache(4 * MAX_FILES)
def _estimate_bytes(file: DataFile) -> int:
    """Estimates a file's unpacked size. It is 0 for a damaged file, whose reader will say what is wrong."""
    with suppress(*_READ_ERRORS):
        if external_format(file) == PARQUET_FORMAT:
            return _estimate_parquet_bytes(file.path)
        if external_format(file) in (TEXT_FORMAT, SQLITE_FORMAT):
            return unpacked_size(file.path)
    return 0


def _estimate_parquet_bytes(path: Path) -> int:
    """Decodes a few rows, since the recorded sizes leave out what dictionary and run-length encoding save."""
    from pyarrow import parquet

    probed_bytes = 0
    probed_rows = 0
    with parquet.ParquetFile(path, buffer_size=MEGABYTE, pre_buffer=False) as file:
        metadata = file.metadata
        groups = range(metadata.num_row_groups)
        for group in groups[:: max(1, len(groups) // PROBED_ROW_GROUPS)]:
            if batch := next(file.iter_batches(PROBED_ROWS, [group], use_threads=False), None):
                probed_rows += batch.num_rows
                probed_bytes += sum(map(_decoded_bytes, batch.columns))
        recorded_bytes = sum(metadata.row_group(group).total_byte_size for group in groups)
        return int(max(recorded_bytes, probed_bytes * metadata.num_rows // max(1, probed_rows)))


def _decoded_bytes(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return int(column.nbytes)


def _read_header(file: DataFile) -> frozenset[object]:
    """Reads a Parquet file's columns, or a text's first line without the digits of a date in its title."""
    from pyarrow import parquet

    with suppress(*_READ_ERRORS):
        if external_format(file) == PARQUET_FORMAT:
            with parquet.ParquetFile(file.path) as opened:
                return frozenset(opened.schema_arrow.names)
        if external_format(file) == TEXT_FORMAT:
            start = TextFileStream(file.path, None).start.removeprefix(b"\xef\xbb\xbf").lstrip()
            return frozenset(re.sub(rb"\d+", b"", line) for line in start.splitlines()[:1])
    return frozenset()
