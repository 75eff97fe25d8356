"""Keeps the user's corrections of how files are read, in a settings file in threadframe's own folder."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock

from threadframe._atomic_write import write_file_atomically
from threadframe._readers.settings_file import read_settings_file
from threadframe._sources.combine.file_names import export_name_pattern


def keep_reading(path: Path, file_name: str, settings: Mapping[str, Any]) -> None:
    """Adds settings for a file, and for the later exports of its series, to the settings file at `path`."""
    with FileLock(path.with_suffix(".lock")):
        files = (
            {name: dict(entry) for name, entry in read_settings_file(path).files.items()}
            if path.exists()
            else {}
        )
        entry = files.setdefault(export_name_pattern(file_name), {})
        for name, value in settings.items():
            entry[name] = {**entry.get(name, {}), **value} if isinstance(value, Mapping) else value
        write_file_atomically(path, [tomli_w.dumps({"files": files})])
