"""Writes a file whole or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from threadframe._errors import AnalystError
from threadframe._notices import storage


@contextlib.contextmanager
def atomic_file(path: Path, *, mode: int = 0o600, prefix: str = ".threadframe-") -> Iterator[BinaryIO]:
    """Opens a temporary file that takes the place of `path` if the block ends without an error.

    Its name begins with `prefix`, for a caller whose clean-up goes by names.
    """
    partial = path.with_name(f"{prefix}{uuid.uuid4().hex[:12]}.part")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_file_atomically(path: Path, pieces: Iterable[str | bytes]) -> None:
    """Writes a file that the user asked for. An older file at `path` stays until the new one is whole."""
    if "\0" in str(path):
        raise AnalystError(f"Cannot write {str(path)!r}: a path cannot hold a NUL. Choose another name.")
    try:
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(target, mode=0o666) as file:
            if target.exists():
                shutil.copymode(target, file.name)
            for piece in pieces:
                file.write(piece if isinstance(piece, bytes) else piece.encode(errors="backslashreplace"))
    except OSError as error:
        raise AnalystError(storage.FILE_UNWRITABLE(path=str(path), detail=str(error.strerror))) from error
