"""Charts and files in the home folder. The store holds them; these are copies, written when asked for."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from threadframe._atomic_write import atomic_file
from threadframe._errors import StoreError
from threadframe._keys import ThreadKey
from threadframe._storage import threads
from threadframe._storage.backend import StoreBackend
from threadframe._storage.threads import ThreadRow
from threadframe._storage.vault import Vault
from threadframe._turns import JournalEntry

_KINDS = ("charts", "files")


class AttachmentCache:
    def __init__(self, home: Path, database: StoreBackend, vault: Vault) -> None:
        self._home = home
        self._database = database
        self._vault = vault

    def charts(self, thread: ThreadRow, entry: JournalEntry) -> list[Path]:
        names = [f"{place + 1}.png" for place in range(entry.charts)]
        paths = [self._path("charts", thread, entry, name) for name in names]
        # A full disk costs only the copy, which is written the next time that it is asked for.
        with suppress(OSError):
            self._fill("charts", thread, entry, paths, lambda _, png: png)
        return [path for path in paths if path.exists()]

    def files(
        self,
        thread: ThreadRow,
        entry: JournalEntry,
        form: str,
        names: Sequence[str],
        write: Callable[[str, bytes], bytes],
    ) -> list[Path]:
        """Each `form` of a turn's files has a folder of its own. `write` makes one from what is stored."""
        paths = [self._path("files", thread, entry, form) / name for name in names]
        try:
            self._fill("files", thread, entry, paths, write)
        except OSError as error:
            raise StoreError(
                f"Cannot write the turn's files in {self._home} ({error.strerror or error}). They are "
                "stored, so make room there and ask for them again."
            ) from error
        return [path for path in paths if path.exists()]

    def remove(self, key: ThreadKey) -> None:
        for kind in _KINDS:
            _remove(self._folder(kind, key))

    def sweep(self, key: ThreadKey | None = None) -> None:
        """Removes the copies of turns that the store no longer has, as after erasure on another machine."""
        for kind in _KINDS:
            for folder in [self._folder(kind, key)] if key else list((self._home / kind).glob("*/*/")):
                # Listed first: a copy is only written after its turn is stored, so a new one cannot be taken.
                copies = list(folder.glob("*"))
                with self._database.read() as sql:
                    kept = tuple(
                        _prefix(*turn) for turn in threads.turns_with_attachments(sql, kind, folder.name)
                    )
                for copy in copies:
                    if not copy.name.startswith(kept):
                        _remove(copy)
                if not kept:
                    with suppress(OSError):
                        folder.rmdir()
            for owner in [] if key else list((self._home / kind).glob("*/")):
                with suppress(OSError):
                    owner.rmdir()

    def _fill(
        self,
        kind: str,
        thread: ThreadRow,
        entry: JournalEntry,
        paths: list[Path],
        write: Callable[[str, bytes], bytes],
    ) -> None:
        """One that is there stays as it is: the user may have edited it."""
        if all(path.exists() for path in paths):
            return
        with self._database.read() as sql:
            stored = threads.load_attachments(sql, kind, thread, entry)
        try:
            for path, data in zip(paths, stored, strict=False):
                if not path.exists() and (plain := self._vault.decrypt(data)) is not None:
                    content = write(path.name, plain)
                    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    # With the turn's prefix, a sweep in another thread leaves the unfinished file alone.
                    with atomic_file(path, prefix=_prefix(entry.number, entry.id)) as file:
                        file.write(content)
        finally:
            # The turn may have been erased while its copies were being written.
            self.sweep(thread.key)

    def _path(self, kind: str, thread: ThreadRow, entry: JournalEntry, ending: str) -> Path:
        return self._folder(kind, thread.key) / (_prefix(entry.number, entry.id) + ending)

    def _folder(self, kind: str, key: ThreadKey) -> Path:
        return self._home / kind / key.owner / key.digest


def _prefix(number: int, turn_id: str) -> str:
    return f"{number}-{turn_id[:6]}-"


def _remove(path: Path) -> None:
    try:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise StoreError(f"Cannot remove {path} ({error.strerror or error}). Remove it by hand.") from error
