"""Charts as files in the home folder. The store holds them; these are copies, written when asked for."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from threadframe._errors import StoreError
from threadframe._keys import ThreadKey
from threadframe._storage import threads
from threadframe._storage.database import Database
from threadframe._storage.threads import Thread
from threadframe._turns import Entry


class ChartFiles:
    def __init__(self, home: Path, database: Database) -> None:
        self._root = home / "charts"
        self._database = database

    def paths(self, thread: Thread, entry: Entry) -> list[Path]:
        folder, prefix = self._folder(thread.key), _prefix(entry.number, entry.id)
        paths = [folder / f"{prefix}{place + 1}.png" for place in range(entry.charts)]
        if not all(path.exists() for path in paths):
            with self._database.read() as sql:
                charts = (
                    threads.charts(sql, thread, entry.number) if threads.holds(sql, thread, entry) else []
                )
            # A full disk costs only the copy, which is written the next time that it is asked for.
            with suppress(OSError):
                for path, content in zip(paths, charts, strict=False):
                    _write(path, content)
            # The turn may have been erased while the files were being written.
            self.sweep(thread.key)
        return [path for path in paths if path.exists()]

    def remove(self, key: ThreadKey) -> None:
        with _removing(self._folder(key)):
            shutil.rmtree(self._folder(key))

    def sweep(self, key: ThreadKey | None = None) -> None:
        """Removes the copies of turns that the store no longer has, as after erasure on another machine."""
        for folder in [self._folder(key)] if key else list(self._root.glob("*/*/")):
            # Listed first: a file is only written after its turn is stored, so a new one cannot be taken.
            files = list(folder.glob("*"))
            with self._database.read() as sql:
                kept = tuple(_prefix(*turn) for turn in threads.charted(sql, folder.name))
            for file in files:
                if not file.name.startswith(kept):
                    with _removing(file):
                        file.unlink()
            if not kept:
                with suppress(OSError):
                    folder.rmdir()
        for owner in [] if key else list(self._root.glob("*/")):
            with suppress(OSError):
                owner.rmdir()

    def _folder(self, key: ThreadKey) -> Path:
        return self._root / key.owner / key.digest


def _prefix(number: int, turn_id: str) -> str:
    return f"{number}-{turn_id[:6]}-"


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=path.stem, delete=False) as partial:
        try:
            partial.write(content)
            partial.close()
            Path(partial.name).replace(path)
        finally:
            Path(partial.name).unlink(missing_ok=True)


@contextmanager
def _removing(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        pass
    except OSError as error:
        raise StoreError(f"Cannot remove {path} ({error.strerror or error}). Remove it by hand.") from error
