"""What the model computed for a prompt's fixed opening, kept on disk so that a new process need not redo it.

An opening is the product's own worked examples. No text of a user's is ever in one.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from threadframe._atomic_write import atomic_file
from threadframe._errors import ModelError

# A file can be 200 MB. This is enough for the two prompts of two models.
_MOST_FILES = 4


class PrefixCache:
    def __init__(self, folder: Path, weights: Path) -> None:
        self.folder = folder
        stat = weights.stat()
        self._model = f"{weights}\n{stat.st_size}\n{stat.st_mtime_ns}\n{version('xllamacpp')}"
        self._ready: set[Path] = set()
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)

    def prepare(self, prompt: str, read: Callable[[str], object], slot: Callable[[str, str], object]) -> None:
        """Leaves `prompt` in the model's memory. `slot` saves that memory to a file, or restores it."""
        file = self.folder / hashlib.sha256(f"{self._model}\n{prompt}".encode(errors="replace")).hexdigest()
        if file in self._ready:
            return
        if not self._restored(file, read, slot):
            read(prompt)
            self._save(file, slot)
        self._ready.add(file)

    def _restored(
        self, file: Path, read: Callable[[str], object], slot: Callable[[str, str], object]
    ) -> bool:
        if not file.is_file():
            return False
        # Restoring overwrites the current prompt. An unlike one first moves that to the cache in memory.
        read(".")
        try:
            slot("restore", file.name)
        except ModelError:
            return False
        with suppress(OSError):
            file.touch()
        return True

    def _save(self, file: Path, slot: Callable[[str, str], object]) -> None:
        """A folder that cannot be written only costs time."""
        with suppress(OSError, ModelError):
            with atomic_file(file, mode=0o666) as partial:
                slot("save", Path(partial.name).name)
            for old in sorted(self.folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-_MOST_FILES]:
                old.unlink()
