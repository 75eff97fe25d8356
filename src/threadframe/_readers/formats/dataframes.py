"""The caller's own DataFrames."""

from __future__ import annotations

import hashlib

import pandas as pd

from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable
from threadframe._readers.names import unique_labels
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits
from threadframe._text import format_names
from threadframe._timezone import is_utc, local_zone


def snapshot_dataframe(frame: pd.DataFrame, limits: Limits) -> tuple[ParsedTable, str]:
    """A private copy with unique text labels, and a hash of it. Times in UTC move to the user's zone."""
    check_shape(0, frame.shape[1], limits)
    copy = frame.copy()
    notices = []
    labels = [_label(label) for label in copy.columns]
    index = copy.index
    if any(name is not None for name in index.names) or not pd.api.types.is_integer_dtype(index):
        # The model is told about columns, so an index that carries data must become some.
        names = ["index" if name is None else str(name) for name in index.names]
        extra = [level for level, name in enumerate(names) if name not in labels or name == "index"]
        if extra and len(copy):
            levels = pd.DataFrame({level: index.get_level_values(level) for level in extra})
            copy = pd.concat([levels, copy.reset_index(drop=True).set_axis(labels, axis=1)], axis=1)
            labels = [names[level] for level in extra] + labels
            notices.append(
                Notice("read", f"The index became a column: {format_names(labels[: len(extra)])}.")
            )
        copy = copy.reset_index(drop=True)
    unique = unique_labels(labels)
    if renamed := [new for old, new in zip(labels, unique, strict=True) if old != new]:
        notices.append(
            Notice("read", f"Columns with a blank or repeated name became {format_names(renamed)}.")
        )
    copy.columns = pd.Index(unique)
    for label, kind in copy.dtypes.items():
        if isinstance(kind, pd.DatetimeTZDtype) and is_utc(kind.tz) and not is_utc(local_zone()):
            copy[label] = copy[label].dt.tz_convert(local_zone())
    return ParsedTable("", copy, notices), _digest(copy)


def _label(label: object) -> str:
    return " ".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)


def _digest(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256(repr([(label, str(kind)) for label, kind in frame.dtypes.items()]).encode())
    for _, column in frame.items():
        try:
            hashes = pd.util.hash_pandas_object(column, index=False)
        except (TypeError, ValueError):
            # Lists and dicts cannot be hashed, but their text can.
            hashes = pd.util.hash_pandas_object(column.map(ascii), index=False)
        digest.update(hashes.to_numpy().tobytes())
    return digest.hexdigest()
