"""Keeps the model's state for a prompt's fixed prefix on disk, so that a new process need not recompute it.

A prefix is the product's own worked examples. No text of a user's is ever in one.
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
_MAX_FILES = 4


class PrefixCache:
    """The saved prefixes of one model, each in a file that is named by a hash."""

    def __init__(self, folder: Path, weights: Path) -> None:
        self.folder = folder
        stat = weights.stat()
        self._model_key = f"{weights}\n{stat.st_size}\n{stat.st_mtime_ns}\n{version('xllamacpp')}"
        self._ready: set[Path] = set()
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)

    def prepare(
        self, prompt: str, evaluate: Callable[[str], object], slot_action: Callable[[str, str], object]
    ) -> None:
        """Puts `prompt` in the model's memory, from its file if there is one.

        `evaluate` runs a prompt through the model. `slot_action` saves the memory to a file, or restores it.
        """
        file = (
            self.folder / hashlib.sha256(f"{self._model_key}\n{prompt}".encode(errors="replace")).hexdigest()
        )
        if file in self._ready:
            return
        if not self._restore(file, evaluate, slot_action):
            evaluate(prompt)
            self._save(file, slot_action)
        self._ready.add(file)

    def _restore(
        self, file: Path, evaluate: Callable[[str], object], slot_action: Callable[[str, str], object]
    ) -> bool:
        if not file.is_file():
            return False
        # Restoring overwrites the current prompt. A different one first moves it to the cache in memory.
        evaluate(".")
        try:
            slot_action("restore", file.name)
        except ModelError:
            return False
        with suppress(OSError):
            file.touch()
        return True

    def _save(self, file: Path, slot_action: Callable[[str, str], object]) -> None:
        """Saves the model's memory and removes the oldest files. A failure to write only costs time."""
        with suppress(OSError, ModelError):
            with atomic_file(file, mode=0o666) as partial:
                slot_action("save", Path(partial.name).name)
            oldest_first = sorted(self.folder.iterdir(), key=lambda path: path.stat().st_mtime)
            for old in oldest_first[:-_MAX_FILES]:
                old.unlink()
