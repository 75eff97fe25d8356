"""Copies a turn's charts and files from the store to the home folder, when they are asked for."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from threadframe._atomic_write import atomic_file
from threadframe._errors import StoreError
from threadframe._keys import ThreadKey
from threadframe._notices import storage
from threadframe._storage import threads
from threadframe._storage.backend import StoreBackend
from threadframe._storage.threads import ThreadRow
from threadframe._storage.vault import Vault
from threadframe._turns import JournalEntry

_KINDS = ("charts", "files")


class AttachmentCache:
    """The copies of stored charts and files, in a folder for each thread."""

    def __init__(self, home: Path, database: StoreBackend, vault: Vault) -> None:
        self._home = home
        self._database = database
        self._vault = vault

    def charts(self, thread: ThreadRow, entry: JournalEntry) -> list[Path]:
        """Returns the paths of a turn's charts, and writes any that are missing."""
        names = [f"{number}.png" for number in range(1, entry.charts + 1)]
        paths = [self._path("charts", thread, entry, name) for name in names]
        # A full disk costs only the copy, which is written the next time that it is asked for.
        with suppress(OSError):
            self._write_missing("charts", thread, entry, paths, lambda _, png: png)
        return [path for path in paths if path.exists()]

    def files(
        self,
        thread: ThreadRow,
        entry: JournalEntry,
        form: str,
        names: Sequence[str],
        render: Callable[[str, bytes], bytes],
    ) -> list[Path]:
        """Returns the paths of a turn's files, and writes any that are missing.

        Each `form` of them has a folder of its own. `render` makes a file from its name and its stored data.
        """
        paths = [self._path("files", thread, entry, form) / name for name in names]
        try:
            self._write_missing("files", thread, entry, paths, render)
        except OSError as error:
            detail = str(error.strerror or error)
            raise StoreError(storage.ATTACHMENTS_UNWRITABLE(path=str(self._home), detail=detail)) from error
        return [path for path in paths if path.exists()]

    def remove(self, key: ThreadKey) -> None:
        """Removes all of a thread's copies."""
        for kind in _KINDS:
            _remove(self._folder(kind, key))

    def sweep(self, key: ThreadKey | None = None) -> None:
        """Removes the copies of turns that the store no longer has, in one thread or in all.

        The turns may have been undone, or erased on another machine.
        """
        for kind in _KINDS:
            if key:
                self._sweep_folder(kind, self._folder(kind, key))
                continue
            for thread_folder in list((self._home / kind).glob("*/*/")):
                self._sweep_folder(kind, thread_folder)
            for owner_folder in list((self._home / kind).glob("*/")):
                with suppress(OSError):
                    owner_folder.rmdir()

    def _sweep_folder(self, kind: str, folder: Path) -> None:
        # Listed first: a copy is only written after its turn is stored, so a new one cannot be taken.
        copies = list(folder.glob("*"))
        with self._database.read() as sql:
            turns = threads.turns_with_attachments(sql, kind, folder.name)
        kept_prefixes = tuple(_turn_prefix(number, turn_id) for number, turn_id in turns)
        for copy in copies:
            if not copy.name.startswith(kept_prefixes):
                _remove(copy)
        if not kept_prefixes:
            with suppress(OSError):
                folder.rmdir()

    def _write_missing(
        self,
        kind: str,
        thread: ThreadRow,
        entry: JournalEntry,
        paths: list[Path],
        render: Callable[[str, bytes], bytes],
    ) -> None:
        """Writes the copies that are missing. One that exists stays as it is: the user may have edited it."""
        if all(path.exists() for path in paths):
            return
        with self._database.read() as sql:
            stored = threads.load_attachments(sql, kind, thread, entry)
        try:
            for path, data in zip(paths, stored, strict=False):
                if not path.exists() and (plain := self._vault.decrypt(data)) is not None:
                    content = render(path.name, plain)
                    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    # With the turn's prefix, a sweep in another thread leaves the unfinished file alone.
                    with atomic_file(path, prefix=_turn_prefix(entry.number, entry.id)) as file:
                        file.write(content)
        finally:
            # The turn may have been erased while its copies were being written.
            self.sweep(thread.key)

    def _path(self, kind: str, thread: ThreadRow, entry: JournalEntry, suffix: str) -> Path:
        return self._folder(kind, thread.key) / (_turn_prefix(entry.number, entry.id) + suffix)

    def _folder(self, kind: str, key: ThreadKey) -> Path:
        return self._home / kind / key.owner / key.digest


def _turn_prefix(number: int, turn_id: str) -> str:
    return f"{number}-{turn_id[:6]}-"


def _remove(path: Path) -> None:
    try:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise StoreError(
            storage.CANNOT_REMOVE(path=str(path), detail=str(error.strerror or error))
        ) from error
