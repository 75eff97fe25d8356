"""One table from its parts, loaded or in place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from threadframe._data.discovery import Found
from threadframe._data.partitions import partitions_of
from threadframe._data.stacking import COMBINED, absent_columns, stack
from threadframe._engines.duck.inputs import Partition
from threadframe._readers.grid import Sheet
from threadframe._readers.names import listed
from threadframe._records import Notice

MAX_NOTICES = 10
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "../metadata/version-hint.text": "Iceberg"}


def log_problem(folder: Found) -> str:
    """Why the folder's files are not its table, if a log says which of their rows still count."""
    kind = next((kind for name, kind in _LOGS.items() if (folder.path / name).exists()), "")
    if not kind or (kind == "Delta Lake" and _has_only_grown(folder.path / "_delta_log")):
        return ""
    return f"the files of this {kind} table may hold rows that were changed or deleted. Export it as Parquet."


def _has_only_grown(log: Path) -> bool:
    """Whether the log goes back to the table's first version, and never removed a file."""
    try:
        commits = sorted(log.glob("*.json"))
        is_whole = bool(commits) and not commits[0].stem.strip("0")
        return is_whole and not any(re.search(rb'"remove"\s*:', commit.read_bytes()) for commit in commits)
    except OSError:
        return False


def about_parts(parts: Sequence[Found], sheets: Sequence[Sheet]) -> Sheet:
    """What is said of the whole. It has no rows yet."""
    whole = Sheet("", pd.DataFrame(), [Notice("read", f"Combines {len(parts):,} files.")])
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
        whole.notices.append(replace(notice, message=f"In {listed(names, 3)}: {notice.message}"))
    if len(doubts) > MAX_NOTICES:
        whole.notices.append(Notice(COMBINED, f"Its files have {len(doubts) - MAX_NOTICES:,} more warnings."))
    return whole


def stacked(folder: Found, parts: Sequence[Found], sheets: Sequence[Sheet]) -> Sheet:
    whole = about_parts(parts, sheets)
    frames, names = [sheet.frame for sheet in sheets], [part.name for part in parts]
    whole.frame, remarks = stack(frames, names)
    whole.notices += absent_columns({name: frame.columns for name, frame in zip(names, frames, strict=True)})
    whole.notices += [Notice(COMBINED, text) for text in remarks]
    files = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    for partition in partitions_of(folder.path, [part.path for part in parts], list(whole.frame.columns)):
        whole.frame[partition.name] = _typed(partition).array.take(files)
    return whole


def _typed(partition: Partition) -> pd.Series:
    texts = pd.Series(partition.values, dtype="str")
    if partition.type in ("BIGINT", "DOUBLE"):
        return pd.to_numeric(texts)
    if partition.type == "BOOLEAN":
        return texts.map({"true": True, "false": False}).astype("boolean" if texts.hasnans else "bool")
    return texts.astype("datetime64[us]") if partition.type == "DATE" else texts
