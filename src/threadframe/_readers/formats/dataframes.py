"""Takes in a DataFrame that the caller passed."""

from __future__ import annotations

import hashlib

import pandas as pd

from threadframe._notices import reading
from threadframe._readers.grid import ParsedTable
from threadframe._readers.names import renamed_column_notices, unique_labels
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits
from threadframe._timezone import is_utc, local_zone


def snapshot_dataframe(frame: pd.DataFrame, limits: Limits) -> tuple[ParsedTable, str]:
    """Returns a private copy with unique text labels, and its hash. Times in UTC move to the user's zone."""
    check_shape(0, frame.shape[1], limits)
    copy = frame.copy()
    notices = []
    labels = [_label_text(label) for label in copy.columns]
    index = copy.index
    if any(name is not None for name in index.names) or not pd.api.types.is_integer_dtype(index):
        # The model is told about columns, so an index that carries data must become some.
        names = ["index" if name is None else str(name) for name in index.names]
        new_levels = [level for level, name in enumerate(names) if name not in labels or name == "index"]
        if new_levels and len(copy):
            levels = pd.DataFrame({level: index.get_level_values(level) for level in new_levels})
            copy = pd.concat([levels, copy.reset_index(drop=True).set_axis(labels, axis=1)], axis=1)
            new_labels = [names[level] for level in new_levels]
            labels = new_labels + labels
            notices.append(reading.INDEX_COLUMNS(columns=tuple(new_labels)))
        copy = copy.reset_index(drop=True)
    unique = unique_labels(labels)
    notices += renamed_column_notices(labels, unique)
    copy.columns = pd.Index(unique)
    for label, dtype in copy.dtypes.items():
        if isinstance(dtype, pd.DatetimeTZDtype) and is_utc(dtype.tz) and not is_utc(local_zone()):
            copy[label] = copy[label].dt.tz_convert(local_zone())
    return ParsedTable("", copy, notices), _digest(copy)


def _label_text(label: object) -> str:
    return " ".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)


def _digest(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256(repr([(label, str(dtype)) for label, dtype in frame.dtypes.items()]).encode())
    for _, column in frame.items():
        try:
            hashes = pd.util.hash_pandas_object(column, index=False)
        except (TypeError, ValueError):
            # Lists and dicts cannot be hashed, but their text can.
            hashes = pd.util.hash_pandas_object(column.map(ascii), index=False)
        digest.update(hashes.to_numpy().tobytes())
    return digest.hexdigest()
