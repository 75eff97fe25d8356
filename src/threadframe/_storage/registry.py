"""Opens the store that the settings name."""

from __future__ import annotations

import stat
from pathlib import Path

from threadframe._errors import SettingsError, StoreError
from threadframe._notices import storage
from threadframe._settings import Settings
from threadframe._storage.backend import StoreBackend
from threadframe._storage.sqlite.store import SqliteDatabase


def open_database(settings: Settings) -> StoreBackend:
    """Opens the PostgreSQL store if the settings name one, or else the SQLite file in the home folder."""
    _make_private(settings.home)
    if settings.store is None:
        return SqliteDatabase(settings.home)
    try:
        from threadframe._storage.postgres.store import PostgresDatabase
    except ImportError as error:
        raise SettingsError(
            "A postgresql:// store needs the postgres extra. In the threadframe folder, run: "
            "pip install '.[postgres]'"
        ) from error
    return PostgresDatabase(settings.store)


def _make_private(home: Path) -> None:
    """Creates the home folder if need be, and lets only its owner in."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = home.stat().st_mode
        if mode & stat.S_ISVTX:
            raise StoreError(f"{home} is shared by all users. Choose a folder of its own for home.")
        if mode & 0o077:
            home.chmod(0o700)
    except OSError as error:
        raise StoreError(storage.HOME_UNUSABLE(path=str(home), detail=str(error.strerror))) from error
