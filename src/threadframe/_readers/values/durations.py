"""Reads lengths of time that are written like a clock: 37:30:00."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from threadframe._language import column_labels
from threadframe._readers.text_arrays import TextArray, as_mask

CLOCK_PATTERN = r"^(?P<sign>-?)(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?$"
Durations = NDArray[np.timedelta64]


def durations_from_hours(hours: NDArray[Any]) -> Durations:
    """Converts hours to durations, rounded to the millisecond."""
    durations: Durations = (hours * 3_600_000.0).round().astype("timedelta64[ms]").astype("timedelta64[us]")
    return durations


def read_hours(texts: TextArray, label: str) -> NDArray[np.float64] | None:
    """Reads the cells as hours. It returns None if they may be times of day, or minutes and seconds."""
    parts = pc.extract_regex(texts, CLOCK_PATTERN)
    if parts.null_count:
        return None
    signs, *fields = parts.flatten()
    hours, minutes, seconds = (
        pc.cast(pc.utf8_lpad(field, 1, "0"), pa.float64()).to_numpy() for field in fields
    )
    has_seconds = not as_mask(pc.equal(fields[-1], "")).any()
    is_duration = has_seconds and (hours.max() > 24 or column_labels.is_duration_label(label))
    if not (is_duration or column_labels.is_hours_label(label)):
        return None
    lengths: NDArray[np.float64] = hours + minutes / 60 + seconds / 3600
    return np.where(as_mask(pc.equal(signs, "-")), -lengths, lengths)
