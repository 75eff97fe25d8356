"""Keeps each user's corrections of how files are read, as a settings file of layouts in the home folder."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock

from threadframe._atomic_write import write_file_atomically
from threadframe._keys import owner_digest
from threadframe._readers.settings_file import read_settings_file
from threadframe._settings import Settings
from threadframe._sources.files.table_cache import make_private_folder

_FOLDER = "readings"

Readings = dict[str, Mapping[str, Any]]
"""The settings for each layout."""


def readings_path(settings: Settings, user_id: str | None) -> Path:
    """Returns the file that holds a user's corrections, which need not exist."""
    return settings.home / _FOLDER / f"{owner_digest(user_id)}.toml"


def is_readings_file(path: Path) -> bool:
    """Whether a settings file holds some user's corrections."""
    return path.parent.name == _FOLDER and len(path.stem) == len(owner_digest(None))


def load_readings(path: Path) -> Readings:
    """Returns the corrections in a user's file."""
    return dict(read_settings_file(path).layouts) if path.exists() else {}


@contextmanager
def editing_readings(path: Path) -> Iterator[Readings]:
    """Gives a user's corrections to change, and saves them unless the block raises."""
    make_private_folder(path.parent)
    with FileLock(path.with_name(".lock")):
        readings = load_readings(path)
        yield readings
        if readings:
            write_file_atomically(path, [tomli_w.dumps({"layouts": readings})])
        else:
            path.unlink(missing_ok=True)


def erase_readings(path: Path) -> None:
    """Removes a user's corrections, once any change that is under way has ended."""
    if path.parent.exists():
        with FileLock(path.with_name(".lock")):
            path.unlink(missing_ok=True)
