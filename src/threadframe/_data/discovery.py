"""Finding the files under the paths that the user gave, using only directory listings and stat."""

from __future__ import annotations

import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from threadframe._errors import DataError
from threadframe._readers.archives import ARCHIVE
from threadframe._readers.files import DATABASES, SUFFIXES, is_ignored, split_name
from threadframe._readers.formats.databases import write_ahead_log
from threadframe._readers.overrides import SETTINGS_FILE
from threadframe._text import without_passwords

MAX_DEPTH = 6
MAX_ENTRIES = 50_000
MAX_FILES = 2_000
# Not readable, but so likely to be data that passing over them in silence would mislead.
_REPORTED = {".numbers"}
Stamp = tuple[int, ...]


@dataclass(frozen=True)
class Found:
    path: Path
    name: str
    """The path from the folder that was given, or the bare name of a file that was given."""
    stamp: Stamp
    settings: tuple[tuple[Path, Stamp], ...]
    """The settings files above it, outermost first."""
    problem: str = ""
    member: str = ""
    """Its name inside the archive at `path`, if it is in one."""


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    if path.suffix.lower() in DATABASES:
        # New rows may be only in the log. Its ctime is left out: reading the database can touch it.
        return stamp + stamp_of(write_ahead_log(path))[:2]
    return stamp


def find_files(given: str | os.PathLike[str]) -> list[Found]:
    text = os.fspath(given)
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's raises on an unknown user)
    if not text or not stamp_of(path):
        # As a path, a URL has lost one of its slashes, and may have gained a folder before it.
        if re.search(r"\w\w:[/\\]", text):
            raise DataError(
                "A URL can name a database (postgresql://, mysql:// or sc://), given as text to the analyst. "
                "Other data must be local files: download it, and give the file's path."
            )
        raise DataError(f"{without_passwords(text)!r} does not exist or cannot be reached. Check the path.")
    if not path.is_dir():
        return [Found(path, _readable(path.name), stamp_of(path), _settings_in(path.parent))]
    walk = _Walk(path)
    walk.enter(path, ())
    return walk.found


def _readable(name: str) -> str:
    """Archives from Korean Windows unpack to names in CP949, which Python holds as lone surrogates."""
    raw = os.fsencode(name)
    for encoding in ("utf-8", "cp949"):
        try:
            return unicodedata.normalize("NFC", raw.decode(encoding))
        except UnicodeDecodeError:
            continue
    return raw.decode("latin-1")


def _settings_in(folder: Path) -> tuple[tuple[Path, Stamp], ...]:
    stamp = stamp_of(folder / SETTINGS_FILE)
    return ((folder / SETTINGS_FILE, stamp),) if stamp else ()


class _Walk:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.found: list[Found] = []
        self.entries = 0
        self.visited: set[Path] = set()

    def enter(self, folder: Path, settings: tuple[tuple[Path, Stamp], ...]) -> None:
        if (real := folder.resolve()) in self.visited:
            return
        self.visited.add(real)
        if len(folder.relative_to(self.root).parts) > MAX_DEPTH:
            self._add(folder, (), f"it lies more than {MAX_DEPTH} folders deep. Give its path directly.")
            return
        try:
            files, folders = self._list(folder)
        except OSError as error:
            self._add(folder, (), f"it cannot be listed ({error.strerror}). Check its permissions.")
            return
        settings += _settings_in(folder)
        for path in files:
            suffix = split_name(path)[1]
            if suffix in SUFFIXES or suffix == ARCHIVE:
                self._add(path, settings)
            elif suffix in _REPORTED:
                self._add(path, settings, f"{suffix} files are not opened. Export it as CSV or xlsx.")
        for path in folders:
            if not stamp_of(path / "pyvenv.cfg"):
                self.enter(path, settings)

    def _list(self, folder: Path) -> tuple[list[Path], list[Path]]:
        files: list[Path] = []
        folders: list[Path] = []
        with os.scandir(folder) as entries:
            for entry in entries:
                self.entries += 1
                self._check_bounds()
                if not is_ignored(entry.name):
                    # A link that loops makes is_dir() raise; os.path answers False.
                    is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                    (folders if is_folder else files).append(Path(entry.path))
        return sorted(files, key=lambda path: _readable(path.name)), sorted(folders)

    def _add(self, path: Path, settings: tuple[tuple[Path, Stamp], ...], problem: str = "") -> None:
        name = _readable(path.relative_to(self.root).as_posix())
        self.found.append(Found(path, name, stamp_of(path), settings, problem))
        self._check_bounds()

    def _check_bounds(self) -> None:
        if self.entries > MAX_ENTRIES or len(self.found) > MAX_FILES:
            raise DataError(
                f"{self.root} holds more than {MAX_FILES:,} data files or {MAX_ENTRIES:,} entries in all. "
                "Give a smaller folder, or the files themselves."
            )
