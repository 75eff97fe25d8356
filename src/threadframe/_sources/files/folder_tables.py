"""One table from its parts, loaded or in place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable
from threadframe._sources.files.discovery import DataFile
from threadframe._sources.files.partitions import partitions_of
from threadframe._sources.files.stacking import COMBINED_NOTICE, missing_column_notices, stack_frames
from threadframe._sql.backends.duck.inputs import PartitionColumn
from threadframe._text import format_names

MAX_NOTICES = 10
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "../metadata/version-hint.text": "Iceberg"}


def transaction_log_problem(folder: DataFile) -> str:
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


def merge_part_metadata(parts: Sequence[DataFile], sheets: Sequence[ParsedTable]) -> ParsedTable:
    """What is said of the whole. It has no rows yet."""
    whole = ParsedTable("", pd.DataFrame(), [Notice("read", f"Combines {len(parts):,} files.")])
    doubts: dict[Notice, list[str]] = {}
    for part, sheet in zip(parts, sheets, strict=False):
        whole.descriptions |= sheet.descriptions
        whole.caption = whole.caption or sheet.caption
        for notice in sheet.notices:
            if notice.kind != "read":
                doubts.setdefault(notice, []).append(part.name)
    if len(captions := {sheet.caption for sheet in sheets}) > 1:
        whole.notices.append(
            Notice(COMBINED_NOTICE, f"Its files state different units: {format_names(sorted(captions))}.")
        )
    for notice, names in list(doubts.items())[:MAX_NOTICES]:
        whole.notices.append(replace(notice, message=f"In {format_names(names, 3)}: {notice.message}"))
    if len(doubts) > MAX_NOTICES:
        whole.notices.append(
            Notice(COMBINED_NOTICE, f"Its files have {len(doubts) - MAX_NOTICES:,} more warnings.")
        )
    return whole


def stack_parts(folder: DataFile, parts: Sequence[DataFile], sheets: Sequence[ParsedTable]) -> ParsedTable:
    whole = merge_part_metadata(parts, sheets)
    frames, names = [sheet.frame for sheet in sheets], [part.name for part in parts]
    whole.frame, remarks = stack_frames(frames, names)
    whole.notices += missing_column_notices(
        {name: frame.columns for name, frame in zip(names, frames, strict=True)}
    )
    whole.notices += [Notice(COMBINED_NOTICE, text) for text in remarks]
    files = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    for partition in partitions_of(folder.path, [part.path for part in parts], list(whole.frame.columns)):
        whole.frame[partition.name] = _typed(partition).array.take(files)
    return whole


def _typed(partition: PartitionColumn) -> pd.Series:
    texts = pd.Series(partition.values, dtype="str")
    if partition.type in ("BIGINT", "DOUBLE"):
        return pd.to_numeric(texts)
    if partition.type == "BOOLEAN":
        return texts.map({"true": True, "false": False}).astype("boolean" if texts.hasnans else "bool")
    return texts.astype("datetime64[us]") if partition.type == "DATE" else texts
