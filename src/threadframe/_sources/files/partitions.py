"""A table that a program wrote as a folder: which files are its parts, and what their folders say."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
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

_FINISHED = {"_SUCCESS", "_metadata", "_common_metadata"}
# As Spark, Hadoop, Dask and DuckDB name them; Arrow; and Hive and Polars.
_PART = re.compile(r"(?:part[-.](?:[mr]-)?|data_|[0-9a-f]{32}-|(?=0\d{5}))(\d+)(?:[-_.].*)?")
_MISSING = {"", "__HIVE_DEFAULT_PARTITION__", "NULL"}


def is_partition(name: str) -> bool:
    return name.find("=") > 0


def is_writer_metadata(name: str) -> bool:
    """Such as _SUCCESS and _temporary."""
    return name.startswith("_") and not is_partition(name)


def is_data_file(path: Path) -> bool:
    suffix = split_file_name(path)[1]
    known = suffix in READABLE_SUFFIXES - DOCUMENT_SUFFIXES or (not suffix and _PART.fullmatch(path.name))
    return bool(known) and not is_writer_metadata(path.name)


def part_files(files: Sequence[Path]) -> list[Path]:
    """Programs count from 0, so data_2025.csv and data_2026.csv are somebody's exports."""
    numbers = {path: int(found[1]) for path in files if (found := _PART.fullmatch(path.name))}
    parts = list(filter(is_data_file, numbers))
    finished = any(path.name in _FINISHED for path in files)
    return parts if finished or (len(parts) > 1 and 0 in numbers.values()) else []


def is_single_table(paths: Sequence[Path]) -> bool:
    """By their paths from its folder: they are of one format, and under the same keys."""
    keys = {tuple(name.partition("=")[0] for name in path.parts[:-1]) for path in paths}
    suffixes = {split_file_name(path)[1] for path in paths}
    return len(keys) == 1 and (suffixes <= {".parquet", ""} or suffixes <= DELIMITED_SUFFIXES)


def partitions_of(
    folder: Path, paths: Sequence[Path], columns: Collection[str]
) -> tuple[PartitionColumn, ...]:
    """Those that the files do not already have among their `columns`."""
    taken = {column.lower() for column in columns}
    found = []
    for level in zip(*(path.relative_to(folder).parts[:-1] for path in paths), strict=True):
        name = tidy_label(unquote(level[0].partition("=")[0]))
        texts = [unicodedata.normalize("NFC", unquote(each.partition("=")[2])) for each in level]
        values = tuple(None if text in _MISSING else text for text in texts)
        if name.lower() not in taken:
            taken.add(name.lower())
            kinds = {_kind(value) for value in set(values) if value is not None}
            kinds = {"DOUBLE"} if kinds == {"DOUBLE", "BIGINT"} else kinds
            found.append(PartitionColumn(name, kinds.pop() if len(kinds) == 1 else "VARCHAR", values))
    return tuple(found)


def _kind(text: str) -> str:
    """A value has a type only if that would spell it the same, so that 007 stays a code."""
    for kind, parse in (("BIGINT", int), ("DOUBLE", float), ("DATE", date.fromisoformat)):
        try:
            if str(parse(text)) == text and text[-1].isdigit() and len(text) <= MAX_EXACT_DIGITS:
                return kind
        except ValueError:
            continue
    return "BOOLEAN" if text in ("true", "false") else "VARCHAR"
