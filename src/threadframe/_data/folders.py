"""One table from its parts, loaded or in place."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from threadframe._data.discovery import Found
from threadframe._data.partitions import partitions_of
from threadframe._data.piles import COMBINED
from threadframe._data.stacking import stack
from threadframe._engines.duck.inputs import Partition
from threadframe._readers.grid import Sheet
from threadframe._readers.names import listed
from threadframe._records import Notice

MAX_NOTICES = 10
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "../metadata/version-hint.text": "Iceberg"}


def added_columns(folder: Found, parts: Sequence[Found], columns: Sequence[str]) -> tuple[Partition, ...]:
    if not folder.crowd:
        return partitions_of(folder.path, [part.path for part in parts], columns)
    label = "file"
    while label in map(str.lower, columns):
        label = f"source_{label}"
    return (Partition(label, "VARCHAR", tuple(part.name for part in parts)),)


def about_parts(folder: Found, parts: Sequence[Found], sheets: Sequence[Sheet]) -> Sheet:
    """What is said of the whole. It has no rows yet."""
    whole = Sheet("", pd.DataFrame(), [Notice("read", f"Combines {len(parts):,} files.")])
    if folder.crowd:
        message = (
            f"{listed((part.name for part in parts), 3)} are together too large to load "
            "(THREADFRAME_IN_MEMORY_MB), so they are one table. Rows that two of them share count twice."
        )
        whole.notices = [Notice(COMBINED, message)]
    for name, kind in _LOGS.items():
        if (folder.path / name).exists():
            message = (
                f"The log of this {kind} table is not read, so rows that were changed or deleted may "
                "still count. Export it as plain Parquet."
            )
            whole.notices.append(Notice(COMBINED, message))
    doubts: dict[Notice, list[str]] = {}
    for part, sheet in zip(parts, sheets, strict=False):
        whole.descriptions |= sheet.descriptions
        whole.caption = whole.caption or sheet.caption
        for notice in sheet.notices:
            if notice.kind != "read":
                doubts.setdefault(notice, []).append(part.name)
    if len(captions := {sheet.caption for sheet in sheets}) > 1:
        whole.notices.append(
            Notice(COMBINED, f"Its files state different units: {listed(sorted(captions))}.")
        )
    for notice, names in list(doubts.items())[:MAX_NOTICES]:
        whole.notices.append(Notice(notice.kind, f"In {listed(names, 3)}: {notice.message}"))
    if len(doubts) > MAX_NOTICES:
        whole.notices.append(Notice(COMBINED, f"Its files have {len(doubts) - MAX_NOTICES:,} more warnings."))
    return whole


def stacked(folder: Found, parts: Sequence[Found], sheets: Sequence[Sheet]) -> Sheet:
    whole = about_parts(folder, parts, sheets)
    labels = max((sheet.frame.columns for sheet in sheets), key=len)
    frames = [sheet.frame.reindex(columns=labels) for sheet in sheets]
    whole.frame, remarks = stack(frames, [part.name for part in parts])
    if absent := [label for label in labels if any(label not in sheet.frame for sheet in sheets)]:
        remarks.append(f"Some of its files lack {listed(absent)}, which is blank in their rows.")
    whole.notices += [Notice(COMBINED, text) for text in remarks]
    files = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    for partition in added_columns(folder, parts, list(labels)):
        whole.frame[partition.name] = _typed(partition).array.take(files)
    return whole


def _typed(partition: Partition) -> pd.Series:
    texts = pd.Series(partition.values, dtype="str")
    if partition.type in ("BIGINT", "DOUBLE"):
        return pd.to_numeric(texts)
    if partition.type == "BOOLEAN":
        return texts.map({"true": True, "false": False}).astype("boolean" if texts.hasnans else "bool")
    return texts.astype("datetime64[us]") if partition.type == "DATE" else texts
