"""Writes a file whole or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from threadframe._errors import AnalystError


def write_file_atomically(path: Path, pieces: Iterable[str | bytes]) -> None:
    """Until the last piece is on the disk, a file that was already at `path` stays as it was."""
    if "\0" in str(path):
        raise AnalystError(f"Cannot write {str(path)!r}: a path cannot hold a NUL. Choose another name.")
    partial = None
    try:
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".threadframe-{uuid.uuid4().hex[:12]}.part")
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            for piece in pieces:
                file.write(piece if isinstance(piece, bytes) else piece.encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise AnalystError(
            f"Cannot write {path} ({error.strerror}). Close it if it is open, or choose another path."
        ) from error
    finally:
        if partial:
            with contextlib.suppress(OSError):
                partial.unlink()
