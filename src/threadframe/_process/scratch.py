"""Creates and removes scratch folders. A confined process may write in its own, and nowhere else."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from threadframe._errors import AnalystError
from threadframe._notices import cells

_PREFIX = "threadframe-cell-"


def create() -> Path:
    """Creates a scratch folder. Its name holds this process's id, by which `sweep` knows its owner."""
    try:
        return Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-"))
    except OSError as error:
        folder = str(tempfile.tempdir) if tempfile.tempdir else cells.A_TEMP_FOLDER()
        raise AnalystError(cells.TEMP_FOLDER_UNWRITABLE(folder=folder, reason=str(error.strerror))) from error


def remove(folder: Path) -> None:
    """Removes a scratch folder with its content, as far as that is possible."""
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
    """Removes the folders of programs that were killed together with their workers."""
    if os.name != "posix":
        return  # On Windows, the probe below would end the process.
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError, ValueError, OverflowError):
            if folder.is_symlink() or folder.stat().st_uid != os.getuid():
                continue
            owner_pid = int(folder.name.removeprefix(_PREFIX).partition("-")[0])
            try:
                os.kill(owner_pid, 0)
            except ProcessLookupError:
                remove(folder)
