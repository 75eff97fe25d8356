"""Keeps the files that were dropped on the page.

A thread's folder holds a folder for each batch of files. A file lasts for as long as any thread's list or any
turn names it, so a fork keeps the files of an original that is erased.
"""

from __future__ import annotations

import json
import re
import secrets
import shutil
import string
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from threadframe._errors import AnalystError, StoreError
from threadframe._keys import ThreadKey
from threadframe._notices import storage
from threadframe._storage import thread_files, threads
from threadframe._storage.backend import StoreBackend

_ROOT = "uploads"
_OLD_LIST_FILE = "choice.json"
_OPEN_MARKER = ".arriving"
_BATCH_NAME = re.compile(r"[a-z]{16}")
_ABANDONED_SECONDS = 86_400


class Uploads:
    """The `uploads` folder in the home folder."""

    def __init__(self, home: Path, database: StoreBackend) -> None:
        self._root = home / _ROOT
        self._database = database

    def begin(self, key: ThreadKey) -> str:
        """Opens a new batch of files for a thread, and returns its name."""
        name = "".join(secrets.choice(string.ascii_lowercase) for _ in range(16))
        with self.writing():
            folder = self._create_folder(key) / name
            folder.mkdir(0o700)
            (folder / _OPEN_MARKER).touch()
        return name

    def open_batch_folder(self, key: ThreadKey, batch: str) -> Path:
        """Returns the folder of a batch that can still take files, and refuses any other."""
        if not (_BATCH_NAME.fullmatch(batch) and (self._folder(key) / batch / _OPEN_MARKER).exists()):
            raise AnalystError(storage.UPLOAD_OVER())
        return self._folder(key) / batch

    def files(self, key: ThreadKey, batch: str) -> list[Path]:
        """Returns the files that an open batch has so far."""
        return sorted(
            path for path in self.open_batch_folder(key, batch).iterdir() if path.name != _OPEN_MARKER
        )

    def end(self, key: ThreadKey, batch: str) -> None:
        """Closes a batch. Unless a list or a turn names its files by now, the next sweep removes them."""
        with suppress(AnalystError):
            (self.open_batch_folder(key, batch) / _OPEN_MARKER).unlink()

    def import_old_lists(self) -> None:
        """Moves into the store the lists of files that earlier releases kept beside the uploads."""
        with self.writing():
            for path in list(self._root.glob(f"*/*/{_OLD_LIST_FILE}*")):
                # One that a crash left unfinished has a longer name.
                if path.name == _OLD_LIST_FILE:
                    with suppress(FileNotFoundError, ValueError):
                        data = json.loads(path.read_text("ascii"))
                        with self._database.write() as sql:
                            thread_files.import_list(sql, path.parent.parent.name, path.parent.name, data)
                path.unlink(missing_ok=True)

    def release(self, owner: str, digest: str = "*") -> None:
        """Closes the open batches of one thread, or of all of a user's threads, before they are erased."""
        with self.writing():
            for pattern in (f"{_OLD_LIST_FILE}*", f"*/{_OPEN_MARKER}"):
                for path in list((self._root / owner).glob(f"{digest}/{pattern}")):
                    path.unlink(missing_ok=True)

    def sweep(self) -> bool:
        """Removes the files that nothing names, and says whether there were any."""
        self.import_old_lists()
        with self.writing():
            for path in list(self._root.glob(f"*/*/*/{_OPEN_MARKER}")):
                with suppress(FileNotFoundError):
                    if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                        path.unlink()
            # A batch is first open, then in a list, then in a turn. Looking in that order cannot miss one.
            batches = [batch for batch in self._root.glob("*/*/*/") if not (batch / _OPEN_MARKER).exists()]
            references = self._references_json() if batches else ""
            unused = [path for batch in batches for path in _unreferenced(batch, references)]
            for path in unused:
                with suppress(FileNotFoundError):
                    if path.is_dir():
                        shutil.rmtree(path)
                    else:
                        path.unlink()
            for folder in [*self._root.glob("*/*/"), *self._root.glob("*/")]:
                with suppress(OSError):
                    folder.rmdir()
        return bool(unused)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turns an OSError from a change to the folder into StoreError."""
        try:
            yield
        except OSError as error:
            detail = str(error.strerror or error)
            raise StoreError(storage.UPLOADS_UNWRITABLE(path=str(self._root), detail=detail)) from error

    def _references_json(self) -> str:
        with self._database.read() as sql:
            named = [*thread_files.all_data(sql), *threads.data_mentioning(sql, _ROOT)]
        return json.dumps(named, ensure_ascii=False)

    def _folder(self, key: ThreadKey) -> Path:
        return self._root / key.owner / key.digest

    def _create_folder(self, key: ThreadKey) -> Path:
        folder = self._folder(key)
        for level in (self._root, folder.parent, folder):
            level.mkdir(0o700, parents=True, exist_ok=True)
        return folder


def _unreferenced(batch: Path, references: str) -> list[Path]:
    """Returns the batch's files that the JSON in `references` does not name, or the batch if it names none.

    The home folder may have moved since, so only the end of each path is looked for.
    """
    if batch.name not in references:
        return [batch]
    unreferenced = []
    for file in batch.iterdir():
        quoted = json.dumps(str(Path(batch.name, file.name)), ensure_ascii=False)
        if quoted.removeprefix('"') not in references:
            unreferenced.append(file)
    return unreferenced
