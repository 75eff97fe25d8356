"""Checks that refuse a file or a table before it takes too much memory."""

from __future__ import annotations

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._settings import Limits

MEGABYTE = 1024 * 1024
BYTES_PER_CELL = 4


class SizeLimitError(DataError):
    """A file unpacks to more than may be loaded."""


def check_size(size_bytes: int, limits: Limits) -> None:
    """Refuses data whose decompressed size is over the limit."""
    if size_bytes > limits.max_file_mb * MEGABYTE:
        raise SizeLimitError(reading.FILE_TOO_LARGE(limit=limits.max_file_mb))


def check_shape(height: int, width: int, limits: Limits, cell_cost: int = 1) -> None:
    """Refuses a table with too many columns or cells. `cell_cost` multiplies the memory of a cell.

    Blank cells take no space in a file but do in memory, so the whole rectangle counts.
    """
    if width > limits.max_columns:
        raise DataError(reading.TOO_MANY_COLUMNS(limit=limits.max_columns))
    if height * width * BYTES_PER_CELL * cell_cost > limits.max_file_mb * MEGABYTE:
        raise SizeLimitError(reading.TOO_MANY_CELLS(height=height, width=width, limit=limits.max_file_mb))
