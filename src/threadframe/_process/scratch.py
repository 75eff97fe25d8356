"""The folder that one cell may write in."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from threadframe._errors import AnalystError

_PREFIX = "threadframe-cell-"


def create() -> Path:
    try:
        return Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-"))
    except OSError as error:
        raise AnalystError(
            f"Cannot write in {tempfile.tempdir or 'a temp folder'} ({error.strerror}), and cells need to. "
            "Set TMPDIR to a folder that you can write in, and start again."
        ) from error


def remove(folder: Path) -> None:
    try:
        folder.rmdir()  # Nearly every cell leaves it empty.
    except FileNotFoundError:
        pass
    except OSError:
        with contextlib.suppress(OSError, RecursionError):
            for parent, children, _ in os.walk(folder):
                for child in (Path(parent, name) for name in children):
                    if not child.is_symlink():
                        child.chmod(0o700)  # A cell can make a folder that its owner cannot enter.
            shutil.rmtree(folder, ignore_errors=True)


def sweep() -> None:
    """Remove the folders of programs that were killed together with their workers."""
    if os.name != "posix":
        return  # On Windows, the probe below would end the process.
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError, ValueError, OverflowError):
            if folder.is_symlink() or folder.stat().st_uid != os.getuid():
                continue
            try:
                os.kill(int(folder.name.removeprefix(_PREFIX).partition("-")[0]), 0)
            except ProcessLookupError:
                remove(folder)
