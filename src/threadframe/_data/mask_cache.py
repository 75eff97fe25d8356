"""Keeps the masks of a large file's contact details, so that they are not worked out at each start."""

from __future__ import annotations

import json
from pathlib import Path

import pandas as pd
from pandas import DataFrame

from threadframe._data.cache import CachedCopy
from threadframe._data.discovery import Found
from threadframe._data.tables import Table, version_of
from threadframe._privacy.masks import Masks, as_text, find_masks
from threadframe._privacy.naming import pseudonym_of
from threadframe._readers.grid import Contents, Sheet

_LEAST_CACHED_ROWS = 50_000


def masks_of(table: Table, file: Found | None, key: bytes, cache: Path | None) -> Masks:
    """The copy in `cache` goes when `file` changes, as the file's own typed copy does."""
    if not (file and cache) or len(table.frame) < _LEAST_CACHED_ROWS:
        return find_masks(table.frame, key)
    copy = CachedCopy.of_masks(cache, file, table.name)
    version = version_of(table.source.version, pseudonym_of(key, "this key"))
    if (cached := copy.read()) and cached[0] == version:
        return _from_contents(cached[1])
    masks = find_masks(table.frame, key)
    copy.write(version, _as_contents(masks))
    return masks


def _as_contents(masks: Masks) -> Contents:
    columns = DataFrame({str(place): pd.array(array, dtype="str") for place, array in masks.columns.items()})
    details = DataFrame({"name": list(masks.inside_text), "real": list(masks.inside_text.values())})
    sheets = [Sheet("columns", columns, [], {}), Sheet("details", details, [], {})]
    return Contents(sheets, prose=json.dumps(masks.by_column))


def _from_contents(contents: Contents) -> Masks:
    columns, details = (sheet.frame for sheet in contents.sheets)
    return Masks(
        {int(str(place)): as_text(column) for place, column in columns.items()},
        dict(zip(details["name"].tolist(), details["real"].tolist(), strict=True)),
        json.loads(contents.prose),
    )
