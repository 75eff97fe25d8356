"""Recognizes a table that a program wrote as a folder: its part files, and the keys in their paths."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from pathlib import Path
from urllib.parse import unquote

from threadframe._readers.files import (
    DELIMITED_SUFFIXES,
    DOCUMENT_SUFFIXES,
    READABLE_SUFFIXES,
    split_file_name,
)
from threadframe._readers.names import tidy_label
from threadframe._readers.values.numbers import MAX_EXACT_DIGITS
from threadframe._sql.backends.duck.inputs import PartitionColumn

_COMPLETION_MARKERS = {"_SUCCESS", "_metadata", "_common_metadata"}
# As Spark, Hadoop, Dask and DuckDB name them; Arrow; and Hive and Polars.
_PART_NAME = re.compile(r"(?:part[-.](?:[mr]-)?|data_|[0-9a-f]{32}-|(?=0\d{5}))(\d+)(?:[-_.].*)?")
_NULL_SPELLINGS = {"", "__HIVE_DEFAULT_PARTITION__", "NULL"}


def is_partition(name: str) -> bool:
    """Whether a folder is named key=value."""
    return name.find("=") > 0


def is_writer_metadata(name: str) -> bool:
    """Whether a file or folder is the writing program's own, as _SUCCESS and _temporary are."""
    return name.startswith("_") and not is_partition(name)


def is_data_file(path: Path) -> bool:
    """Whether a file's name allows it to be a part of a table."""
    if is_writer_metadata(path.name):
        return False
    if suffix := split_file_name(path)[1]:
        return suffix in READABLE_SUFFIXES - DOCUMENT_SUFFIXES
    return bool(_PART_NAME.fullmatch(path.name))


def part_files(files: Sequence[Path]) -> list[Path]:
    """Returns those of a folder's files that a program numbered as parts.

    Programs count from 0, so data_2025.csv and data_2026.csv are somebody's exports.
    """
    numbers = {path: int(match[1]) for path in files if (match := _PART_NAME.fullmatch(path.name))}
    parts = list(filter(is_data_file, numbers))
    is_marked_complete = any(path.name in _COMPLETION_MARKERS for path in files)
    return parts if is_marked_complete or (len(parts) > 1 and 0 in numbers.values()) else []


def is_single_table(paths: Sequence[Path]) -> bool:
    """Whether files, by their paths from one folder, are of one format and under the same keys."""
    keys = {tuple(name.partition("=")[0] for name in path.parts[:-1]) for path in paths}
    suffixes = {split_file_name(path)[1] for path in paths}
    return len(keys) == 1 and (suffixes <= {".parquet", ""} or suffixes <= DELIMITED_SUFFIXES)


def partitions_of(
    folder: Path, paths: Sequence[Path], columns: Collection[str]
) -> tuple[PartitionColumn, ...]:
    """Returns a column for each key in the files' paths that is not among their own `columns`."""
    taken = {column.lower() for column in columns}
    partitions = []
    for level in zip(*(path.relative_to(folder).parts[:-1] for path in paths), strict=True):
        name = tidy_label(unquote(level[0].partition("=")[0]))
        if name.lower() not in taken:
            taken.add(name.lower())
            values = tuple(map(_partition_value, level))
            partitions.append(PartitionColumn(name, _common_type(values), values))
    return tuple(partitions)


def _partition_value(folder_name: str) -> str | None:
    text = unicodedata.normalize("NFC", unquote(folder_name.partition("=")[2]))
    return None if text in _NULL_SPELLINGS else text


def _common_type(values: Iterable[str | None]) -> str:
    types = {_sql_type(value) for value in set(values) if value is not None}
    if types == {"DOUBLE", "BIGINT"}:
        return "DOUBLE"
    return types.pop() if len(types) == 1 else "VARCHAR"


def _sql_type(text: str) -> str:
    """Gives a value a type only if that would spell it the same, so that 007 stays a code."""
    for sql_type, parse in (("BIGINT", int), ("DOUBLE", float), ("DATE", date.fromisoformat)):
        try:
            if str(parse(text)) == text and text[-1].isdigit() and len(text) <= MAX_EXACT_DIGITS:
                return sql_type
        except ValueError:
            continue
    return "BOOLEAN" if text in ("true", "false") else "VARCHAR"
