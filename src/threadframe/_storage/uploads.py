"""Files that were dropped on the page, and the data that was chosen there for a thread's next turn.

A thread's folder holds its choice, and a folder for each batch of files. A batch lasts for as long as any
thread or choice names it, so a fork keeps the files of an original that is erased.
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

from threadframe._atomic_write import atomic_file
from threadframe._errors import AnalystError, StoreError
from threadframe._keys import ThreadKey
from threadframe._storage import threads
from threadframe._storage.backend import StoreBackend

Choice = list[str] | dict[str, str]

_ROOT = "uploads"
_CHOICE = "choice.json"
_ARRIVING = ".arriving"
_BATCH = re.compile(r"[a-z]{16}")
_ABANDONED_SECONDS = 86_400


class Uploads:
    def __init__(self, home: Path, database: StoreBackend) -> None:
        self._root = home / _ROOT
        self._database = database

    def begin(self, key: ThreadKey) -> str:
        name = "".join(secrets.choice(string.ascii_lowercase) for _ in range(16))
        with self.writing():
            folder = self._made(key) / name
            folder.mkdir(0o700)
            (folder / _ARRIVING).touch()
        return name

    def open_batch_folder(self, key: ThreadKey, batch: str) -> Path:
        """The folder of a batch that can still take files."""
        if not (_BATCH.fullmatch(batch) and (self._folder(key) / batch / _ARRIVING).exists()):
            raise AnalystError("This upload is over. Drop the files again.")
        return self._folder(key) / batch

    def files(self, key: ThreadKey, batch: str) -> list[Path]:
        return sorted(path for path in self.open_batch_folder(key, batch).iterdir() if path.name != _ARRIVING)

    def end(self, key: ThreadKey, batch: str) -> None:
        """Unless something names it by now, the next sweep takes it."""
        with suppress(AnalystError):
            (self.open_batch_folder(key, batch) / _ARRIVING).unlink()

    def choice(self, key: ThreadKey) -> Choice | None:
        try:
            chosen: Choice = json.loads((self._folder(key) / _CHOICE).read_text("ascii"))
        except (OSError, ValueError):
            return None
        return chosen

    def choose(self, key: ThreadKey, data: Choice | None) -> None:
        with self.writing():
            if data is None:
                (self._folder(key) / _CHOICE).unlink(missing_ok=True)
                return
            # With this prefix, `release` and `sweep` also remove a file that a crash left unfinished.
            with atomic_file(self._made(key) / _CHOICE, mode=0o666, prefix=_CHOICE) as file:
                file.write(json.dumps(data).encode("ascii"))

    def release(self, owner: str, digest: str = "*") -> None:
        """Gives up what a thread, or all of a user's, have chosen or are receiving."""
        with self.writing():
            for pattern in (f"{_CHOICE}*", f"*/{_ARRIVING}"):
                for path in list((self._root / owner).glob(f"{digest}/{pattern}")):
                    path.unlink(missing_ok=True)

    def sweep(self) -> bool:
        """Removes the files that nothing names, and says whether there were any."""
        with self.writing():
            for path in [*self._root.glob(f"*/*/{_CHOICE}*"), *self._root.glob(f"*/*/*/{_ARRIVING}")]:
                with suppress(FileNotFoundError):
                    if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                        path.unlink()
            # In the order in which a batch passes through them, so that one on its way is seen somewhere.
            batches = [each for each in self._root.glob("*/*/*/") if not (each / _ARRIVING).exists()]
            named = "".join(self._choices()) + (self._openings() if batches else "")
            unused = [path for batch in batches for path in _unnamed(batch, named)]
            for path in unused:
                with suppress(FileNotFoundError):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            for folder in [*self._root.glob("*/*/"), *self._root.glob("*/")]:
                with suppress(OSError):
                    folder.rmdir()
        return bool(unused)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot change {self._root} ({error.strerror or error}). Check its space and permissions."
            ) from error

    def _choices(self) -> Iterator[str]:
        for path in self._root.glob(f"*/*/{_CHOICE}"):
            with suppress(FileNotFoundError):
                yield json.dumps(json.loads(path.read_text("ascii")), ensure_ascii=False)

    def _openings(self) -> str:
        with self._database.read() as sql:
            return json.dumps(threads.data_mentioning(sql, _ROOT), ensure_ascii=False)

    def _folder(self, key: ThreadKey) -> Path:
        return self._root / key.owner / key.digest

    def _made(self, key: ThreadKey) -> Path:
        folder = self._folder(key)
        for each in (self._root, folder.parent, folder):
            each.mkdir(0o700, parents=True, exist_ok=True)
        return folder


def _unnamed(batch: Path, named: str) -> list[Path]:
    """`named` is JSON. Home may have moved since, so only the end of a path is looked for."""
    if batch.name not in named:
        return [batch]
    ends = {
        file: json.dumps(str(Path(batch.name, file.name)), ensure_ascii=False) for file in batch.iterdir()
    }
    return [file for file, end in ends.items() if end[1:] not in named]
