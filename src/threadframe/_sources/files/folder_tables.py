"""Makes one table of a folder of part files, such as Spark writes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
from threadframe._readers.grid import ParsedTable
from threadframe._sources.files.discovery import DataFile
from threadframe._sources.files.partitions import partitions_of
from threadframe._sources.files.stacking import merge_file_warnings, missing_column_notices, stack_frames
from threadframe._sql.backends.duck.inputs import PartitionColumn

MAX_PART_WARNINGS = 10
_FORMATS_BY_LOG = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "../metadata/version-hint.text": "Iceberg"}


def transaction_log_problem(folder: DataFile) -> Notice | None:
    """Says why a folder's files are not its table, if a log records which of their rows still count."""
    log = next((name for name in _FORMATS_BY_LOG if (folder.path / name).exists()), None)
    if log is None or (log == "_delta_log" and _has_only_grown(folder.path / log)):
        return None
    return table_notices.HAS_TRANSACTION_LOG(format=_FORMATS_BY_LOG[log])


def _has_only_grown(log: Path) -> bool:
    """Whether a Delta Lake log goes back to the table's first version, and never removed a file."""
    try:
        commits = sorted(log.glob("*.json"))
        is_complete = bool(commits) and not commits[0].stem.strip("0")
        return is_complete and not any(re.search(rb'"remove"\s*:', commit.read_bytes()) for commit in commits)
    except OSError:
        return False


def merge_part_metadata(parts: Sequence[DataFile], sheets: Sequence[ParsedTable]) -> ParsedTable:
    """Returns a table with no rows yet, and the notices, descriptions and caption of all the parts."""
    whole = ParsedTable("", pd.DataFrame(), [table_notices.COMBINES_PARTS(count=len(parts))])
    pairs = list(zip(parts, sheets, strict=False))
    for _, sheet in pairs:
        whole.descriptions |= sheet.descriptions
        whole.caption = whole.caption or sheet.caption
    captions = {sheet.caption for sheet in sheets}
    if len(captions) > 1:
        whole.notices.append(table_notices.UNITS_DIFFER(units=tuple(sorted(captions))))
    warnings = merge_file_warnings((part.name, sheet.notices) for part, sheet in pairs)
    whole.notices += warnings[:MAX_PART_WARNINGS]
    if rest := warnings[MAX_PART_WARNINGS:]:
        whole.notices.append(table_notices.MORE_PART_WARNINGS(count=len(rest)))
    return whole


def stack_parts(folder: DataFile, sheets: Sequence[ParsedTable]) -> ParsedTable:
    """Stacks the loaded tables of a folder's parts, and adds a column for each key in their paths."""
    whole = merge_part_metadata(folder.parts, sheets)
    frames = [sheet.frame for sheet in sheets]
    names = [part.name for part in folder.parts]
    whole.frame, type_notices = stack_frames(frames, names)
    labels_by_file = {name: frame.columns for name, frame in zip(names, frames, strict=True)}
    whole.notices += [*missing_column_notices(labels_by_file), *type_notices]
    file_of_row = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    paths = [part.path for part in folder.parts]
    for partition in partitions_of(folder.path, paths, list(whole.frame.columns)):
        whole.frame[partition.name] = _typed_values(partition).array.take(file_of_row)
    return whole


def _typed_values(partition: PartitionColumn) -> pd.Series:
    texts = pd.Series(partition.values, dtype="str")
    if partition.type in ("BIGINT", "DOUBLE"):
        return pd.to_numeric(texts)
    if partition.type == "BOOLEAN":
        return texts.map({"true": True, "false": False}).astype("boolean" if texts.hasnans else "bool")
    return texts.astype("datetime64[us]") if partition.type == "DATE" else texts
