"""Checks that refuse a file or a table before it takes too much memory."""

from __future__ import annotations

from threadframe._errors import DataError
from threadframe._settings import Limits

MEGABYTE = 1024 * 1024
BYTES_PER_CELL = 4


class SizeLimitError(DataError):
    """A file unpacks to more than may be loaded."""


def check_size(size_bytes: int, limits: Limits) -> None:
    if size_bytes > limits.max_file_mb * MEGABYTE:
        raise SizeLimitError(
            f"it is over the limit of {limits.max_file_mb:,} MB, counted after unpacking. "
            "Split it, or raise THREADFRAME_MAX_FILE_MB."
        )


def check_shape(height: int, width: int, limits: Limits, cost: int = 1) -> None:
    """Blank cells take no room in a file but do in memory, so the whole rectangle counts."""
    if width > limits.max_columns:
        raise DataError(
            f"it has more than the limit of {limits.max_columns:,} columns. "
            "Remove some, or raise THREADFRAME_MAX_COLUMNS."
        )
    if height * width * BYTES_PER_CELL * cost > limits.max_file_mb * MEGABYTE:
        raise SizeLimitError(
            f"its {height:,} rows by {width:,} columns would unpack past the limit of "
            f"{limits.max_file_mb:,} MB. Remove stray cells, or raise THREADFRAME_MAX_FILE_MB."
        )
